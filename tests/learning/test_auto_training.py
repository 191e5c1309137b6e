"""What `method="auto"` chooses, and its guard against overfitting."""

import math

import numpy as np
import pytest
from oracle import close, random_rows

import rbm_pgm as rp
from benchmarks.tables import clusters, independent_score, pooled_score
from rbm_pgm._support.arrays import all_states
from rbm_pgm.learning.training import weight_decay
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.learning.training.weight_decay import within_one_standard_error
from rbm_pgm.model.inputs import rows_for

BARS = rp.bars_and_stripes(3)


def score(run, rows):
    """Exact, or by annealing if both layers are wide."""
    if min(run.rbm.shape) <= 24:
        return rp.log_likelihood(run.rbm, rows).mean()
    return -run.rbm.free_energy(rows).mean() - rp.ais(run.rbm, rng=0, steps=3000).value


def examples_of(data, weights=None):
    return Examples.of(rows_for(None, data, weights, "marginalize"))


@pytest.mark.parametrize(
    ("shape", "options", "method"),
    [
        ((784, 16), {}, "exact"),
        ((12, 200), {}, "exact"),
        ((112, 24), {}, "jump"),
        ((9, 4), {"batch_size": 100}, "jump"),
        ((9, 4), {"learning_rate": 0.1}, "jump"),
        ((784, 16), {"budget": rp.Budget(seconds=1)}, "jump"),
    ],
)
def test_the_exact_gradient_is_taken_where_it_is_cheap(shape, options, method, monkeypatch):
    for threads in ("1", "64"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        run = rp.train(random_rows(5, shape[0]), shape[1], epochs=1, monitor=False, **options)
        assert run.method == method
        assert f"by {method}" in str(run)


@pytest.mark.parametrize("options", [{}, {"batch_size": 100}])
def test_clusters_are_learnt(options):
    data, test, truth = clusters(2, 0.02)
    assert score(rp.train(data, 12, rng=0, **options), test) > truth - 0.5


@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 30}, {"batch_size": 30, "n_hidden": 32}],
    ids=["exact", "jump", "jump without log Z"],
)
@pytest.mark.parametrize("rows", [15, 300])
def test_noise_is_not_learnt_and_structure_is(rows, options):
    options = {"n_hidden": 6, "rng": 0} | options
    rng = np.random.default_rng(rows)
    data, test = np.split(rng.random((rows + 3000, 40)) < rng.random(40), [rows])
    run, baseline = rp.train(data, **options), independent_score(data, test)
    assert score(run, test) > baseline - 0.2
    assert math.isinf(run.weight_decay)
    assert f'use method="{run.method}"' in str(run)
    if run.rbm.shape[1] == 6:
        assert score(rp.train(data, method=run.method, **options), test) < baseline - 0.2

    data, test, _ = clusters(3, 0.1, 500, 40)
    assert score(rp.train(data[:rows], **options), test) > independent_score(data[:rows], test) + 3


def test_a_short_run_is_not_mistaken_for_one_with_nothing_to_learn():
    data, test, _ = clusters(3, 0.1, 100, 40)
    run = rp.train(data, 6, rng=0, batch_size=100, epochs=60)
    assert score(run, test) > independent_score(data, test) + 3


def test_twenty_rows_of_nltcs_beat_independent_columns(outside):
    data, test = (rp.load_data(outside / f"tables/nltcs.{p}.data.gz") for p in ("train", "test"))
    assert score(rp.train(data[:20], rng=0), test) > -9.3


@pytest.mark.parametrize("options", [{}, {"learning_rate": 0.5}])
def test_a_column_that_never_varies_is_not_taken_as_certain(options):
    data = np.hstack([clusters(2, 0.1, 50, 10).train, np.zeros((50, 1), dtype=bool)])
    run = rp.train(data, 2, rng=0, **options)
    assert math.isfinite(run.weight_decay)
    assert rp.infer(run.rbm).marginals.visible[-1] == pytest.approx(
        examples_of(data).pooled_means[-1], rel=0.2
    )
    assert examples_of(data).pooled_means[-1] > 0.002


def test_a_handful_of_rows_is_fitted_as_it_is_and_says_so():
    run = rp.train(BARS, 6, rng=0)
    assert score(run, BARS) > -3.6
    assert "no guard against overfitting" in str(run)


def test_a_given_weight_decay_or_start_is_not_second_guessed():
    noise = random_rows(20, 10)
    given = rp.train(noise, 4, rng=0, weight_decay=1e-3)
    assert given.weight_decay == 1e-3
    assert score(given, noise) > independent_score(noise, noise) + 1
    continued = rp.train(noise, start=given.rbm, rng=0)
    assert score(continued, noise) >= score(given, noise)
    assert "none was held out" in str(continued)


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_auto_returns_the_best_model_and_the_others_the_last(method):
    data, test, _ = clusters(3, 0.15, 40, 20)
    run = rp.train(data, 8, method, rng=0, weight_decay=0, epochs=60, validation=test)
    curve = run.history.set_index("epoch")["validation_log_likelihood"]
    assert 0 < run.best_epoch == curve.idxmax() < 60
    assert run.epoch == (run.best_epoch if method == "auto" else 60)
    close(score(run, test), curve[run.epoch])
    lines = [line.split()[:2] for line in str(run).splitlines()]
    assert ["best", str(run.best_epoch)] in lines
    assert ["last", "60"] in lines


def test_without_validation_rows_the_training_rows_decide():
    run = rp.train(BARS, 4, rng=0, learning_rate=8.0, decay=False, epochs=100)
    assert run.epoch < 100
    close(score(run, BARS), run.history["train_log_likelihood"].max())
    blind = rp.train(BARS, 4, rng=0, learning_rate=8.0, decay=False, epochs=100, monitor=False)
    assert (blind.epoch, blind.best_epoch) == (100, None)


def test_ctrl_c_during_the_trials_keeps_the_start(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("scipy.optimize.minimize", interrupt)
    run = rp.train(random_rows(30, 6), 3, rng=0)
    assert (run.interrupted, run.epoch) == (True, 0)


def test_folds_hold_out_each_observation_once():
    counts = np.array([1, 12, 3, 1, 5, 1])
    examples, held = examples_of(np.eye(6), counts), np.zeros(6)
    for kept, out in examples.folds(5, np.random.default_rng(0)):
        assert out.counts.sum() in (4, 5)
        close(kept.counts @ kept.cells + out.counts @ out.cells, counts)
        held += out.counts @ out.cells
    close(held, counts)


def test_the_rule_keeps_what_is_within_one_standard_error_of_the_best():
    """The differences have a standard error of 1, however much the rows themselves vary."""
    rows, noise = 100 * np.arange(5.0), np.sqrt(2) * np.arange(-2, 3)
    scores = {1: rows, 2: rows - 0.99 + noise, 3: rows - 1.01 + noise, 4: rows - 0.1}
    assert within_one_standard_error(scores, np.ones(5), 5) == [1, 2]


def test_both_estimates_of_log_z_agree_with_the_exact_one():
    data = clusters(3, 0.1, 200, 30).train
    rbm, rng = rp.train(data, 6, "exact", 0, weight_decay=0.01).rbm, np.random.default_rng(0)
    for estimate in (weight_decay.annealed_log_z, weight_decay.mixture_log_z):
        assert estimate(rbm, examples_of(data), rng) == pytest.approx(rp.infer(rbm).log_z, abs=0.2)


def test_mean_field_bounds_the_sum_over_gaps_and_is_exact_without_them():
    rbm, rows = rp.RBM.random(6, 3, rng=0, scale=0.5), random_rows(20, 6).astype(float)
    rows[10:, ::2] = np.nan
    exact = rp.log_likelihood(rbm, rows, missing="marginalize", log_z=100.0) + 100
    slack = exact - weight_decay.mean_field_bound(rbm, rows)
    close(slack[:10], np.zeros(10))
    assert ((slack[10:] > 0) & (slack[10:] < 0.2)).all()


@pytest.mark.parametrize(
    ("count", "epochs"), [(1000, None), (5000, None), (5000, 2000), (1_000_000, None)]
)
def test_the_plateau_of_parity_is_crossed(count, epochs):
    rows = all_states(6)[all_states(6).sum(axis=1) % 2 == 0]
    counts = np.random.default_rng(0).multinomial(count, np.full(32, 1 / 32))
    run = rp.train(rows, rng=0, row_weights=counts, epochs=epochs)
    assert score(run, rows) > -5 * np.log(2) - 0.1


def test_millions_of_rows_are_fitted_to_their_sampling_error():
    """That is a KL of about 43 parameters over twice the rows. A second optimum has twice that."""
    rows, count = all_states(10), 3_000_000
    truth = rp.log_likelihood(rp.RBM.random(10, 3, rng=1), rows)
    counts = np.random.default_rng(0).multinomial(count, np.exp(truth))
    run = rp.train(rows, 3, rng=0, row_weights=counts)
    assert np.exp(truth) @ (truth - rp.log_likelihood(run.rbm, rows)) < 3 * 43 / (2 * count)
    options = {"start": run.rbm, "weight_decay": run.weight_decay, "row_weights": counts}
    further = rp.train(rows, method="exact", epochs=2000, **options).history["train_log_likelihood"]
    assert count * (further.iloc[-1] - further.iloc[0]) < 5
    assert run.choices[-1].startswith("Converged")


def test_a_run_says_why_it_stopped():
    for options, reason in (
        ({"learning_rate": 0.1}, "the limit of work, 10,000 epochs"),
        ({"epochs": 3}, "the limit that was given, 3 epochs"),
        ({"callback": lambda *_: True}, "callback ended the run after 1 epoch."),
    ):
        assert reason in rp.train(BARS, 2, rng=0, **options).choices[-1]


def test_very_sparse_columns_do_as_well_as_one_pooled_mean():
    data, test = np.split(np.random.default_rng(0).random((3100, 500)) < 0.001, [100])
    pooled = pooled_score(data, test)
    assert independent_score(data, test) < pooled - 1
    assert score(rp.train(data, 4, rng=0), test) > pooled - 0.1


def test_validation_rows_are_used_or_the_run_says_why_not():
    data, test, _ = clusters(3, 0.1, 200, 40)
    options = {"n_hidden": 40, "rng": 0, "epochs": 200}
    many, few = (str(rp.train(data, validation=rows, **options)) for rows in (test, test[:20]))
    assert "on the validation rows" in many
    assert "on held-out rows" in few
    assert "validation rows are not in the history" in few
    assert "validation rows are not" not in str(rp.train(data, 2, epochs=1, validation=test))


def test_a_wide_hidden_layer_is_put_to_use(outside):
    data, test = (
        rp.load_data(outside / f"tables/mushrooms.{p}.data.gz") for p in ("train", "test")
    )
    rbm = rp.train(data, 64, rng=0, weight_decay=7e-4).rbm
    assert rp.log_likelihood(rbm, test, log_z=rp.ais(rbm, rng=0)).value.mean() > -11.7
