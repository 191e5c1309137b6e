"""The contract of questions about tables: every method and engine agrees with the oracle."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from oracle import ENGINES, Oracle, close, models, random_rows

import rbm_pgm as rp
from rbm_pgm.inference.question import ask
from rbm_pgm.inference.tables.blocks import BlockPlan
from rbm_pgm.inference.tables.listing import Listing
from rbm_pgm.inference.tables.method import Request
from rbm_pgm.inference.tables.one_by_one import OneByOne
from rbm_pgm.inference.tables.own_gaps import OwnGaps
from rbm_pgm.inference.tables.prediction import likeliest_targets, target_means
from rbm_pgm.inference.tables.shared_gaps import SharedGaps

BATCHED = (Listing, SharedGaps, OwnGaps)


def prefer(patch, preferred):
    """Make a method win wherever it applies, as small models would always be listed."""
    ran, run = set(), preferred.run

    def costlier(row_efforts):
        def biased(self, rows, best):
            efforts, labels = row_efforts(self, rows, best)
            return efforts + 1.0, labels

        return biased

    for other in {*BATCHED, OneByOne} - {preferred}:
        patch.setattr(other, "row_efforts", costlier(other.row_efforts))
    patch.setattr(preferred, "run", lambda *arguments: ran.add(preferred) or run(*arguments))
    return ran


@pytest.fixture(params=[*ENGINES, *BATCHED[1:]], ids=lambda x: getattr(x, "__name__", x))
def engine(request):
    """The `engine` argument for each engine, and for each batched method."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param in ENGINES:
            yield request.param
        else:
            chosen = prefer(patch, request.param)
            yield "auto"
            assert request.param in chosen


def with_gaps(width, seed):
    """Rows that share their gaps, have their own, repeat, are complete, and are empty."""
    rows = np.where(random_rows(8, width, seed), np.nan, random_rows(8, width, seed + 1))
    rows[1:3] = np.where(np.isnan(rows[0]), np.nan, random_rows(2, width, seed + 2))
    rows[3], rows[4], rows[5] = rows[6], np.nan, random_rows(1, width, seed)
    return rows


def oracles(rbm, rows, unread=()):
    for row in rows:
        cells = zip(rbm.names, row, strict=False)
        yield Oracle(rbm, {name: x for name, x in cells if x >= 0 and name not in unread})


def log_table(oracle, targets):
    """The log weight of each state of the targets, which holds where probabilities underflow."""
    logs = np.full((2,) * len(targets), -np.inf)
    for state, log in oracle.log_weights.items():
        place = tuple(state[oracle.rbm.names.index(name)] for name in targets)
        logs[place] = np.logaddexp(logs[place], float(log))
    return logs


SMALL = models(smallest=1, largest=3)
SEEDS = st.integers(0, 1000)
FEWER = settings(max_examples=settings().max_examples // 2)


@FEWER
@given(SMALL, SEEDS)
def test_likelihood_gradient_and_imputation(engine, rbm, seed):
    m, data, weights = rbm.shape[0], with_gaps(rbm.shape[0], seed), np.arange(8) / 28
    truths, prior = list(oracles(rbm, data)), Oracle(rbm)
    options = {"missing": "marginalize", "engine": engine}
    expected = [truth.log_z - prior.log_z for truth in truths]
    close(rp.log_likelihood(rbm, data, **options), expected, prior.log_z)
    close(rp.impute(rbm, data, engine=engine), [truth.means()[:m] for truth in truths])
    flat = [np.append(each.pairs(), each.means()) for each in (*truths, prior)]
    gradient = rp.likelihood_gradient(rbm, data, weights, ambient=True, **options)
    close(gradient.ravel(), weights @ flat[:-1] - flat[-1])


@FEWER
@given(SMALL, SEEDS, st.data())
def test_predictions(engine, rbm, seed, draws):
    targets = draws.draw(st.lists(st.sampled_from(rbm.names), min_size=1, max_size=3, unique=True))
    data = with_gaps(rbm.shape[0], seed)
    truths = list(oracles(rbm, data, unread=targets))
    means = [[truth.table([name])[1] for name in targets] for truth in truths]
    close(rp.predict_proba(rbm, data, targets, engine=engine), means)
    logs = [log_table(truth, targets) for truth in truths]
    best = rp.predict(rbm, data, targets, engine=engine).to_numpy()
    for table, state in zip(logs, best, strict=True):
        close(table[tuple(state)], table.max(), table.max())
    if len(targets) > 1:
        labels = np.array([table[tuple(np.eye(len(targets), dtype=int))] for table in logs])
        shares = np.exp(labels - np.logaddexp.reduce(labels, axis=1, keepdims=True))
        close(rp.predict_proba(rbm, data, targets, one_hot=True, engine=engine), shares)
        best = rp.predict(rbm, data, targets, one_hot=True, engine=engine).to_numpy()
        close(shares[best == 1], shares.max(axis=1))


@FEWER
@given(SMALL, SEEDS, st.sampled_from(["both", "hidden"]))
def test_rows_that_see_either_layer(engine, rbm, seed, seen):
    states = np.nan_to_num(with_gaps(sum(rbm.shape), seed), nan=-1).astype(np.int8)
    if seen == "hidden":
        states[:, : rbm.shape[0]] = -1
    prior, truths = ask(rbm, engine=engine), list(oracles(rbm, states))
    units = list(range(len(rbm.names)))[::-1]
    close(target_means(prior, states, units), [truth.means()[::-1] for truth in truths])
    for truth, state in zip(truths, likeliest_targets(prior, states, units[::2]), strict=True):
        table = log_table(truth, rbm.names[::-2])
        close(table[tuple(state)], table.max(), table.max())


def answers(rbm, data, **options):
    weights, gaps = np.arange(len(data)), {"missing": "marginalize", **options}
    return [
        rp.log_likelihood(rbm, data, **gaps),
        rp.impute(rbm, data, **options),
        rp.likelihood_gradient(rbm, data, weights, **gaps).ravel(),
        rp.predict_proba(rbm, data, ["h9", "v0", "h1"], **options),
        rp.predict_proba(rbm, data, ["v0", "v1", "v2"], one_hot=True, **options),
    ]


@pytest.mark.parametrize("scale", [0.05, 1.0, 6.0, 80.0, 1000.0])
@pytest.mark.parametrize("method", BATCHED, ids=lambda method: method.__name__)
def test_many_slabs_agree_with_one_inference_a_row(method, scale, monkeypatch):
    rng, shape = np.random.default_rng(1), (22, 16)
    rbm = rp.RBM(*(rng.uniform(-scale, scale, size) for size in (shape, *shape)))
    data = with_gaps(22, seed=3)
    data[1:3] = np.where(np.isnan(data[0]), np.nan, [[0], [1]])
    expected = answers(rbm, data, engine="sweep")
    chosen = prefer(monkeypatch, method)
    found = answers(rbm, data)
    assert method in chosen
    close(found[0], expected[0], rp.infer(rbm).log_z)
    for ours, theirs in zip(found[1:], expected[1:], strict=True):
        close(ours, theirs)


@pytest.mark.parametrize("method", BATCHED[1:], ids=lambda method: method.__name__)
def test_threads_change_no_digit(method, monkeypatch):
    prefer(monkeypatch, method)
    rbm = rp.RBM.random(12, 20, rng=0)
    states = np.where(np.arange(12) < 5, -1, random_rows(30, 12).astype(np.int8))
    costs = [BlockPlan(ask(rbm, threads=k), states, Request(np.arange(32))).cost for k in (1, 3)]
    assert costs[1].seconds < costs[0].seconds
    one, three = (target_means(ask(rbm, threads=count), states, range(32)) for count in (1, 3))
    assert np.array_equal(one, three)


@pytest.mark.parametrize(
    ("shape", "gaps", "method"),
    [
        ((784, 500), random_rows(200, 784, density=0.002), Listing),
        ((784, 20), np.tile(np.arange(784) < 392, (200, 1)), SharedGaps),
        ((784, 12), random_rows(200, 784), OwnGaps),
        ((784, 26), random_rows(2, 784), OneByOne),
    ],
)
def test_each_kind_of_table_gets_its_method(shape, gaps, method):
    rbm = rp.RBM.random(*shape, rng=0, scale=0.1)
    states = np.where(gaps, -1, random_rows(len(gaps), 784, 5).astype(np.int8))
    assert {type(group.method) for group in BlockPlan(ask(rbm), states, Request()).groups} == {
        method
    }


def test_a_table_of_several_blocks_gives_each_row_its_own_answers():
    rbm, data = rp.RBM.random(7, 10, rng=0), with_gaps(7, seed=3)
    copies = np.random.default_rng(0).integers(len(data), size=40_000)
    few, many = answers(rbm, data), answers(rbm, data[copies])
    for once, repeated in zip(few, many, strict=True):
        if len(once) == len(data):
            close(repeated, np.asarray(once)[copies])
    weighted = rp.likelihood_gradient(rbm, data, np.bincount(copies), missing="marginalize")
    close(
        rp.likelihood_gradient(rbm, data[copies], missing="marginalize").ravel(), weighted.ravel()
    )


def test_the_budget_counts_the_passes_of_an_ambient_gradient():
    mask = sum(np.eye(300, 240, k) for k in (-60, -1, 0, 1))
    rbm, data = rp.RBM.random(300, 240, rng=0, mask=mask), np.full((10, 300), np.nan)
    data[:, :10], options = np.eye(10), {"missing": "marginalize", "budget": rp.Budget(5)}
    with pytest.raises(rp.TooLargeError, match="ambient"):
        rp.likelihood_gradient(rbm, data, ambient=True, **options)
    one = rp.plan(rbm, task="marginals").costs["auto"].seconds
    with pytest.raises(rp.TooLargeError, match="missing cells of 10 rows"):
        rp.likelihood_gradient(
            rbm, data, ambient=True, missing="marginalize", budget=rp.Budget(400 * one)
        )


def test_a_small_table_loads_no_slow_library():
    program = """
import sys, numpy as np, rbm_pgm as rp
data = np.random.default_rng(0).choice([0, 1, np.nan], (8, 60))
rp.impute(rp.RBM.random(60, 6, rng=0), data)
assert not {"joblib", "numba", "numpy.ma", "pandas", "scipy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
