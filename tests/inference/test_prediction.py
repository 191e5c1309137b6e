"""Questions about tables as users ask them: labels, sizes, budgets, estimates and commands."""

import io
import json
import re
import runpy
import tracemalloc
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from oracle import Oracle, close, from_networkx, random_rows
from scipy import sparse

import rbm_pgm as rp
from rbm_pgm.engines import rates
from rbm_pgm.engines.enumeration import Enumeration
from rbm_pgm.inference.question import ask
from rbm_pgm.learning.likelihood import row_terms, row_terms_cost
from rbm_pgm.model.inputs import rows_for

RBM = rp.RBM.random(4, 3, rng=0).replace(visible_names=["a", "b", "=c", "d"])
GAPS = pd.DataFrame(
    [[1, np.nan, 0, 1], [0, 1, np.nan, np.nan], [1, 1, 0, 0]], list("xyx"), RBM.visible_names
)
WIDE = rp.RBM.random(60, 60, rng=0, scale=0.1)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_absent_columns_are_summed_out_and_the_index_is_kept():
    found = rp.predict_proba(RBM, GAPS[["d", "a"]], ["=c", "h1"])
    assert found.index.equals(GAPS.index)
    assert list(found) == ["=c", "h1"]
    close(found.iloc[0], Oracle(RBM, {"a": 1, "d": 1}).means()[[2, 5]])
    assert rp.predict(RBM, GAPS, "b").index.equals(GAPS.index)


def test_the_targets_columns_are_never_read():
    expected = rp.predict_proba(RBM, GAPS.drop(columns="b"), "b")
    for data in (GAPS, GAPS.assign(b="?!"), GAPS.to_numpy(), GAPS.to_numpy()[:, [0, 2, 3]]):
        close(rp.predict_proba(RBM, data, "b"), expected)


def test_the_likeliest_joint_state_is_not_each_targets_likeliest():
    rbm = rp.RBM([[-np.log(4)]], [np.log(3)], [np.log(4)])
    assert rp.predict(rbm, [[np.nan]], "v0").to_numpy().tolist() == [[1]]
    assert rp.predict(rbm, [[np.nan]], ["v0", "h0"]).to_numpy().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("targets", "one_hot", "message"),
    [
        ([], False, "at least one"),
        ("z", False, "unknown unit 'z'"),
        (["a", "a"], False, "named twice"),
        ("a", True, "lone target"),
        (["a", "b"], "tree", "one_hot must be"),
    ],
)
def test_bad_targets(targets, one_hot, message):
    with pytest.raises(rp.InputError, match=message):
        rp.predict(RBM, GAPS, targets, one_hot)


def test_a_misspelt_heading_is_not_summed_out():
    with pytest.raises(rp.InputError, match="misspelt"):
        rp.predict_proba(RBM, GAPS.rename(columns={"d": "dd"}), "a")


@pytest.mark.parametrize("scale", [0.1, 3.0, 300.0])
def test_few_targets_are_exact_beside_2000_hidden_units(scale):
    rbm, data = rp.RBM.random(30, 2000, rng=0, scale=scale), random_rows(4, 30)
    states = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    logs = np.array([-rbm.free_energy(np.c_[np.tile(s, (4, 1)), data[:, 2:]]) for s in states]).T
    for one_hot, kept in ((False, slice(None)), (True, slice(1, 3))):
        shares = np.exp(logs[:, kept] - np.logaddexp.reduce(logs[:, kept], axis=1, keepdims=True))
        close(rp.predict_proba(rbm, data, ["v0", "v1"], one_hot), shares @ states[kept])
        assert np.array_equal(
            rp.predict(rbm, data, ["v0", "v1"], one_hot), states[kept][shares.argmax(1)]
        )


def test_the_likeliest_hidden_layer_of_complete_rows():
    data = random_rows(500, 60)
    found = rp.predict(WIDE, data, WIDE.hidden_names, budget=rp.Budget(seconds=0.05))
    assert np.array_equal(found, WIDE.hidden_given(data) > 0.5)


def test_a_lattice_with_many_gaps_and_many_targets():
    rbm = from_networkx(nx.grid_2d_graph(4, 50))
    data = np.where(random_rows(3, 100, seed=1, density=0.8), np.nan, random_rows(3, 100))
    targets = [*rbm.visible_names[:12], *rbm.hidden_names[:4]]
    data[:, :12] = np.nan
    for row, filled, best in zip(
        data, rp.impute(rbm, data), rp.predict(rbm, data, targets).to_numpy(), strict=True
    ):
        seen = {name: x for name, x in zip(rbm.visible_names, row, strict=True) if x == x}
        close(filled, rp.infer(rbm, seen).marginals.visible)
        assert dict(zip(targets, best, strict=True)) == rp.infer(rbm, seen).marginal_map(targets)


def test_a_sparse_model_of_60000_units_is_never_made_dense():
    size, rng = 30_000, np.random.default_rng(0)
    weights = sparse.diags_array([rng.normal(size=size), rng.normal(size=size - 1)], offsets=[0, 1])
    rbm, data = rp.RBM(weights, np.zeros(size), np.zeros(size)), random_rows(3, size)
    data[:, 7] = 0
    odds = rbm.free_energy(data) - rbm.free_energy(data | (np.arange(size) == 7))
    close(rp.predict_proba(rbm, data, "v7")["v7"], 1 / (1 + np.exp(-odds)))
    assert "matrix" not in vars(rbm.couplings)


def test_memory_does_not_grow_with_the_rows():
    gaps = random_rows(200_000, 60, seed=1, density=0.02)
    data = np.where(gaps, np.nan, random_rows(200_000, 60))

    def peak(count):
        tracemalloc.start()
        rp.predict_proba(WIDE, data[:count], "v0")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(100)
    assert peak(200_000) < 1.5 * peak(20_000) + 16 * 200_000 < data.nbytes


def test_a_named_engine_does_the_work_once_for_each_distinct_row(monkeypatch):
    calls, moments = [], Enumeration.moments
    monkeypatch.setattr(Enumeration, "moments", lambda self: calls.append(1) or moments(self))
    rp.impute(RBM, pd.concat([GAPS, GAPS]), engine="enumeration")
    assert len(calls) == 2
    monkeypatch.setattr(Enumeration, "log_z", lambda self: 0.0)
    assert (rp.predict_proba(RBM, GAPS, ["a", "b"], True, engine="enumeration") == 0.5).all(
        axis=None
    )


def refusal(call, *arguments, **options):
    with pytest.raises(rp.TooLargeError) as refused:
        call(*arguments, **options)
    return str(refused.value)


def test_refusals_give_advice_that_works():
    data = random_rows(9, 60).astype(float)
    data[6] = np.nan
    assert "row 18006" in refusal(rp.impute, WIDE, np.vstack([np.zeros((18_000, 60)), data]))
    message = refusal(rp.impute, WIDE, data[6])
    assert 'method="gibbs"' in message
    assert "rows" not in message
    message = refusal(rp.impute, WIDE, data)
    assert "such as row 6" in message
    assert "fewer rows" not in message
    assert "rp.approximate" in refusal(rp.predict, WIDE, data, "v0")
    assert "log_z=rp.ais(rbm)" in refusal(rp.log_likelihood, WIDE, data[0])
    assert "log_z=" not in refusal(rp.log_likelihood, WIDE, data, missing="marginalize")
    assert "predict_proba" not in refusal(rp.predict, WIDE, data, WIDE.hidden_names)
    two_gaps = np.where(np.arange(60) < 2, np.nan, data[0])
    assert "predict_proba" in refusal(rp.predict, WIDE, two_gaps, WIDE.hidden_names[:50])
    assert "observe" not in refusal(rp.likelihood_gradient, WIDE, data[0])
    options = {"engine": "enumeration", "budget": rp.Budget(seconds=1e-3)}
    assert 'engine="auto"' in refusal(rp.predict, WIDE, data[:5], "v0", **options)


def test_the_budget_covers_all_the_blocks_together(monkeypatch):
    monkeypatch.setattr(rates, "vector_lanes", lambda: 8)  # The budget below is for this speed.
    data, budget = random_rows(50_000, 60), rp.Budget(seconds=0.4)
    targets = WIDE.visible_names[:6]
    message = refusal(rp.predict_proba, WIDE, data, targets, budget=budget)
    assert "50,000 rows" in message
    assert "pass fewer rows" in message
    rp.predict_proba(WIDE, data[:16_000], targets, budget=budget)
    enough = rp.Budget(int(re.search(r"seconds=(\d+)", message)[1]))
    assert len(rp.predict_proba(WIDE, data, targets, budget=enough)) == 50_000
    # This has room for the answers, but not for the work.
    assert "memory=" in refusal(rp.predict, WIDE, data, targets, budget=rp.Budget(memory=3e6))


def test_rows_are_taken_singly_where_memory_is_short():
    rbm = rp.RBM.random(2000, 4, rng=0, scale=0.1)
    data = np.where(np.arange(2000) < 1000, np.nan, random_rows(300, 2000))
    close(rp.impute(rbm, data, budget=rp.Budget(memory=2.5e7)), rp.impute(rbm, data))


def test_impute_keeps_other_columns_and_the_shape_of_images():
    frame = GAPS.iloc[:, ::-1].assign(id=list("pqr"))
    filled = rp.impute(RBM, frame)
    assert filled["id"].tolist() == list("pqr")
    assert filled.index.equals(frame.index)
    assert filled.columns.equals(frame.columns)
    images = rp.impute(RBM, GAPS.to_numpy().reshape(3, 2, 2))
    close(images, filled[list(GAPS)].to_numpy().reshape(3, 2, 2))
    assert GAPS.isna().any(axis=None)


def test_impute_by_gibbs_is_an_estimate_laid_out_like_the_data():
    frame = GAPS.iloc[:, ::-1].assign(id=7)
    found, exact = rp.impute(RBM, frame, method="gibbs", rng=0), rp.impute(RBM, frame)
    assert ((found.value - exact).abs() <= 5 * found.stderr + 1e-6).all(axis=None)
    assert ((found.stderr > 0) <= frame.isna()).all(axis=None)
    assert rp.impute(RBM, GAPS.to_numpy()[0], method="gibbs", rng=0).stderr.shape == (4,)
    for options in ({"rng": 0}, {"method": "gibbs", "engine": "tree"}, {"method": "mean"}):
        with pytest.raises(rp.InputError, match="method"):
            rp.impute(RBM, GAPS, **options)


def test_an_estimate_of_log_z_carries_its_error_to_the_likelihood():
    log_z, gaps = Oracle(RBM).log_z, {"missing": "marginalize"}
    exact = rp.log_likelihood(RBM, GAPS, [1, 2, 3], **gaps)
    close(rp.log_likelihood(RBM, GAPS, [1, 2, 3], log_z=log_z, **gaps), exact)
    estimate = rp.Estimate(log_z + 0.25, 0.125, chains=10, steps=20)
    found = rp.log_likelihood(RBM, GAPS, [1, 2, 3], log_z=estimate, **gaps)
    close(found.value, exact - 0.25 * np.array([0.5, 1, 1.5]))
    close(found.stderr, 0.125 * np.array([0.5, 1, 1.5]))
    one = rp.log_likelihood(WIDE, np.zeros(60), log_z=rp.Estimate(90.0, 0.5, 10, 20))
    close([one.value, one.stderr], [-WIDE.free_energy(np.zeros(60)) - 90, 0.5])
    for wrong, message in ((-50.0, "cannot be -50"), (found, "a number"), (np.nan, "finite")):
        with pytest.raises(rp.InputError, match=message):
            rp.log_likelihood(RBM, GAPS, log_z=wrong, **gaps)


@pytest.mark.parametrize("missing", ["error", "marginalize"])
def test_the_one_pass_that_training_takes(missing):
    data = GAPS if missing == "marginalize" else GAPS.fillna(0)
    prior, rows = ask(RBM), rows_for(RBM, data, [1, 2, 3], missing)
    value, statistics = row_terms(prior, rows)
    close(value - prior.log_z, rp.log_likelihood(RBM, data, [1, 2, 3], missing=missing).mean())
    close(statistics.ravel(), row_terms(ask(RBM, engine="enumeration"), rows)[1].ravel())
    assert 0 < row_terms_cost(prior, rows).seconds < 0.01


@pytest.fixture
def files():
    rp.save(RBM, "m.npz")
    GAPS.iloc[:, ::-1].to_csv("gaps.csv", index=False)
    GAPS[["a"]].to_csv("a.csv", index=False)


@pytest.mark.usefixtures("files")
def test_the_predict_command(command):
    status, text, _ = command("predict", "m.npz", "a.csv", "-t", "=c,d", "-t", "h0-h1")
    found = pd.read_csv(io.StringIO(text))
    assert (status, list(found)) == (0, ["'=c", "d", "h0", "h1"])
    close(found, rp.predict_proba(RBM, GAPS[["a"]], ["=c", "d", "h0", "h1"]))
    options = "-t", "b,d", "--one-hot", "--likeliest", "--json"
    record = json.loads(command("predict", "m.npz", "gaps.csv", *options)[1])
    assert record["rows"] == rp.predict(RBM, GAPS, ["b", "d"], True).to_numpy().tolist()
    assert "--one-hot" in command("predict", "m.npz", "a.csv", "-t", "b", "--one-hot")[2]


@pytest.mark.usefixtures("files")
def test_the_impute_command(command):
    exact = rp.impute(RBM, GAPS).to_numpy()
    assert command("impute", "m.npz", "gaps.csv", "-o", "filled.csv")[::2] == (0, "")
    close(pd.read_csv("filled.csv"), exact[:, ::-1])
    options = "--approximate", "--seed", 0, "--errors", "errors.npy", "--json"
    status, text, warning = command("impute", "m.npz", "gaps.csv", *options)
    assert (status, json.loads(text)["exact"]) == (0, False)
    assert "not exact" in warning
    assert (
        abs(np.flip(json.loads(text)["rows"], 1) - exact) <= 5 * np.load("errors.npy") + 1e-6
    ).all()
    for option in ("--steps", "--seed"):
        assert "--approximate" in command("impute", "m.npz", "gaps.csv", option, 10)[2]
    assert "also an input" in command("impute", "m.npz", "gaps.csv", "-o", "gaps.csv")[2]


def test_a_refused_command_names_the_flag_that_works(command):
    rp.save(WIDE, "wide.npz")
    np.save("empty.npy", np.full((2, 60), np.nan))
    status, _, message = command("impute", "wide.npz", "empty.npy")
    assert (status, "--approximate" in message, "rp." in message) == (2, True, False)
    assert command("impute", "wide.npz", "empty.npy", "--approximate", "--seed", 0)[0] == 0


def test_the_example_classifies_digits():
    example = Path(__file__).parents[2] / "examples" / "classify_digits.py"
    assert runpy.run_path(str(example))["accuracy"] > 0.9


ON_TABLES = [
    partial(rp.log_likelihood, missing="marginalize"),
    partial(rp.predict, targets=["v0", "h1"]),
    partial(rp.predict_proba, targets=["v0", "h1"]),
    rp.impute,
]


@pytest.mark.parametrize("function", ON_TABLES)
def test_a_posterior_brings_its_settings_to_a_table(function):
    rbm, data = rp.RBM.random(5, 3, rng=0), [[1, 0, np.nan, 1, np.nan], [0, 0, 1, np.nan, 1]]
    close(function(rp.infer(rbm, threads=1), data), function(rbm, data))
    with pytest.raises(rp.TooLargeError):
        function(rp.infer(rbm, budget=rp.Budget(1e-9)), data)
    with pytest.raises(rp.InputError, match="rows are the evidence"):
        function(rp.infer(rbm, {"v1": 1}), data)
    with pytest.raises(rp.InputError, match="its own engine and budget"):
        function(rp.infer(rbm), data, engine="tree")


def test_a_posteriors_log_z_is_found_once_for_many_tables(monkeypatch):
    posterior, log_z, calls = (
        rp.infer(rp.example_model(), engine="enumeration"),
        Enumeration.log_z,
        [],
    )
    monkeypatch.setattr(Enumeration, "log_z", lambda self: calls.append(1) or log_z(self))
    for rows in np.split(rp.bars_and_stripes(3), 2):
        rp.log_likelihood(posterior, rows)
    assert len(calls) == 1
