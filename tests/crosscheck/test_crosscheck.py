"""The cross-check catches planted faults."""

import re
import subprocess
import sys
from functools import cached_property, partial
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from oracle import Oracle, close, from_networkx, questions, random_rows
from pgmpy.factors import factor_product
from scipy.stats import binom

import rbm_pgm as rp
from rbm_pgm._support.budget import Cost, require_room
from rbm_pgm.adapters.embedding import Embedding
from rbm_pgm.adapters.pgmpy import log_network as logs
from rbm_pgm.adapters.pgmpy.classes import DiscreteFactor, DiscreteMarkovNetwork
from rbm_pgm.crosscheck.comparisons import COMPARISONS, significant_gap
from rbm_pgm.engines.enumeration import Enumeration
from rbm_pgm.engines.pgmpy.solver import PgmpyElimination
from rbm_pgm.engines.sweep.solver import Sweep
from rbm_pgm.engines.tree.solver import Tree
from rbm_pgm.inference.question import Question
from rbm_pgm.inference.tables import hidden_sweep, listing, own_gaps, shared_gaps
from rbm_pgm.inference.tables.prediction import TargetStates
from rbm_pgm.model import conditionals, inputs, reductions, statistics
from rbm_pgm.model.rows import Rows

RBM, EVIDENCE = rp.RBM.random(6, 4, rng=0), {"v0": 1, "h2": 1}
_DEAR = Cost(1e9, 1, "dear")


def failing(check):
    assert not check.ok
    return {name for name, error in check.errors.items() if error > check.tolerances[name]}


def test_all_engines_agree_on_a_small_model():
    check = rp.crosscheck(RBM, EVIDENCE, data=random_rows(4, 6))
    assert check.ok
    assert check.max_error < 1e-12
    assert check.engines == ("sweep", "tree", "pgmpy", "enumeration")
    assert {"log Z", "pair marginals", "MAP energy", "gradient"} <= check.errors.keys()
    assert {"log evidence", "joint table", "stock log Z"} <= check.errors.keys()
    assert not check.unchecked


@pytest.mark.parametrize("engine", [Sweep, Tree, PgmpyElimination, Enumeration])
@pytest.mark.parametrize(
    ("method", "fault", "caught_in"),
    [
        ("log_z", lambda value: value + 1e-8, "log Z"),
        ("log_z", lambda value: np.nan, "log Z"),
        ("moments", lambda value: value._replace(edges=value.edges + 1e-8), "pair marginals"),
        ("moments", lambda value: value._replace(units=value.units * 0.999), "gradient"),
        ("map", lambda value: value ^ (np.arange(len(value)) == 1), "MAP energy"),
    ],
)
def test_a_fault_in_an_engine_is_caught(monkeypatch, engine, method, fault, caught_in):
    sound = getattr(engine, method)
    monkeypatch.setattr(engine, method, lambda self: fault(sound(self)))
    assert caught_in in failing(rp.crosscheck(RBM, EVIDENCE, data=random_rows(4, 6)))


def test_large_terms_that_cancel_raise_no_false_alarm():
    weights = np.random.default_rng(0).uniform(1.5, 3, (400, 10))
    rbm = rp.RBM(weights, -weights.sum(axis=1) / 2, -weights.sum(axis=0) / 2)
    first, again = rp.crosscheck(rbm), rp.crosscheck(rbm)
    assert first.ok
    assert first.errors == again.errors


def test_huge_biases_that_cancel_the_weights_raise_no_false_alarm():
    weights = np.random.default_rng(0).uniform(900, 1000, (300, 8))
    rbm = rp.RBM(weights, -weights.sum(axis=1) / 2, -weights.sum(axis=0) / 2)
    check = rp.crosscheck(rbm, data=random_rows(3, 300))
    assert check.ok
    assert check.tolerances["visible marginals"] < 1e-8


def spoil(monkeypatch, owner, name, fault):
    """Pass what a function or property gives through `fault`, wherever it has been imported."""
    sound = getattr(owner, name)
    if isinstance(sound, property | cached_property):
        getter = sound.fget if isinstance(sound, property) else sound.func
        monkeypatch.setattr(owner, name, property(lambda self: fault(getter(self))))
        return
    modules = [module for key, module in sys.modules.items() if key.startswith("rbm_pgm")]
    for holder in [owner, *(module for module in modules if vars(module).get(name) is sound)]:
        monkeypatch.setattr(holder, name, lambda *a, **k: fault(sound(*a, **k)))


def doubled_last_factor(network):
    network.factors[-1].values[1, 1] *= 2
    return network


def with_attribute(key, value):
    def fault(graph):
        graph.nodes["h1"][key] = value
        return graph

    return fault


def with_axes_swapped(factor):
    factor.values = factor.values.swapaxes(0, -1)
    return factor


def hidden_rows_shuffled(draws):
    """Every unit's own marginal stays right."""
    return draws.visible, draws.hidden[::-1]


# For each row of the table of comparisons, a fault that it has to catch.
FAULTS = {
    "energy": (rp.RBM, "energy", lambda x: x + 1e-8),
    "free energy": (rp.RBM, "free_energy", lambda x: x + 1e-8),
    "p(h | v)": (rp.RBM, "hidden_given", lambda x: x * (1 - 1e-8)),
    "p(v | h)": (rp.RBM, "visible_given", lambda x: x * (1 - 1e-8)),
    "network energy": (Embedding, "_weights", lambda weights: 1.01 * weights),
    "graph's layers": (rp, "to_graph", with_attribute("bipartite", 0)),
    "graph's energy": (rp, "to_graph", with_attribute("bias", 0.0)),
    "log factors": (logs, "log_network", lambda n: n._replace(log_constant=1)),
    "stock factors": (rp, "to_markov_network", doubled_last_factor),
    "log Z": (Question, "log_z", lambda x: x + 1e-7),
    "entropy": (rp.Posterior, "entropy", lambda _: 1.0),
    "MAP energy": (rp.Posterior, "map", lambda s: (s.visible, 1 - s.hidden)),
    "log evidence": (rp.Posterior, "log_evidence", lambda x: x / 2),
    "visible marginals": (rp.Posterior, "marginals", lambda m: m.map(np.sqrt)),
    "hidden marginals": (rp.Posterior, "marginals", lambda m: m.map(np.ones_like)),
    "pair marginals": (rp.Posterior, "marginals", lambda m: m.map(np.zeros_like)),
    "marginals": (rp.Posterior, "marginals", lambda m: m.map(np.sqrt)),
    "samples": (rp.Posterior, "sample", lambda s: (s.visible, np.roll(s.hidden, 1, axis=1))),
    "joint table": (rp.Posterior, "table", lambda t: t.swapaxes(0, -1)),
    "query": (rp.Posterior, "query", with_axes_swapped),
    "marginal MAP": (rp.Posterior, "marginal_map", lambda s: dict.fromkeys(s, 0)),
    "covariance": (rp.Posterior, "covariance", lambda c: 4 * c),
    "stock log Z": (rp, "to_markov_network", doubled_last_factor),
    "stock table": (rp, "to_markov_network", doubled_last_factor),
    "transition matrix": (rp, "transition_matrix", np.transpose),
    "chain law": (rp, "chain_law", lambda laws: laws[::-1]),
    "expected CD-1": (rp, "expected_cd", lambda g: g * (1 + 1e-6)),
    "expected CD-10": (rp, "expected_cd", lambda g: g * (1 + 1e-6)),
    "CD variance": (rp, "cd_bias", lambda frame: frame * (1 + 1e-6)),
    "visible entropy": (rp.Posterior, "visible_entropy", lambda x: x + 1e-8),
    "mutual information": (rp.Posterior, "mutual_information", lambda x: x + 1e-8),
    "KL divergence": (rp, "kl_divergence", lambda x: x + 1e-8),
    "statistics": (rp, "statistics", lambda g: g * (1 + 1e-6)),
    "Hessian": (rp, "likelihood_hessian", lambda matrix: matrix + 1e-7 * np.eye(len(matrix))),
    "Fisher information": (rp, "fisher_information", np.triu),
    "torch's log Z": (rp, "torch_log_z", lambda x: x * (1 + 1e-6)),
    "torch's gradient": (rp, "torch_log_z", lambda x: x * 2 - x.detach()),
    "likelihood": (conditionals, "hidden_fields", lambda x: x * 1.001),
    "gradient": (rp, "likelihood_gradient", lambda g: -g),
    "likelihood with gaps": (rp, "log_likelihood", lambda x: x[::-1]),
    "gradient with gaps": (rp, "likelihood_gradient", lambda g: g * 0.999),
    "imputed cells": (rp, "impute", np.round),
    "predictions": (rp, "predict_proba", lambda frame: 1 - frame),
    "likeliest target": (rp, "predict", lambda frame: 1 - frame),
    "one-hot predictions": (TargetStates, "log_weights", lambda logs: logs * 1.001),
    "likeliest label": (rp, "predict", lambda frame: 1 - frame),
}
INNER_FAULTS = {
    "evidence flipped": (inputs, "state_index", lambda state: 1 - state, "log Z"),
    "evidence on other units": (inputs, "observed_states", lambda x: np.roll(x, 1), "log Z"),
    "edge weights": (rp.RBM, "edge_weights", lambda w: w[::-1], "log Z"),
    "biases": (rp.RBM, "biases", lambda b: b[::-1], "log Z"),
    "components": (reductions, "components", lambda _: iter(()), "log Z"),
    "rows": (Rows, "blocks", lambda blocks: ((at, 1 - b) for at, b in blocks), "likelihood"),
    "data statistics": (statistics, "data_statistics", lambda g: g * 7, "gradient"),
    "listing": (listing, "sum_over_subsets", lambda x: (x[0] * 1.001, x[1]), "imputed cells"),
}


def network_with_odd_cycles():
    graph, rng = nx.triangular_lattice_graph(2, 3), np.random.default_rng(0)
    network = DiscreteMarkovNetwork(graph.edges)
    network.add_factors(
        *(DiscreteFactor(edge, (2, 2), rng.uniform(0.1, 3, 4)) for edge in graph.edges)
    )
    return network


@pytest.mark.parametrize("name", [row.name for rows in COMPARISONS.values() for row in rows])
def test_every_comparison_catches_its_fault(monkeypatch, name):
    arguments = RBM, EVIDENCE, random_rows(4, 6)
    if name in ("network energy", "marginals"):
        arguments = (network_with_odd_cycles(),)
    if name.startswith("torch"):
        pytest.importorskip("torch")
    sound = rp.crosscheck(*arguments)  # This also loads every module to be spoiled.
    assert sound.ok
    assert name in sound.errors
    spoil(monkeypatch, *FAULTS[name])
    assert name in failing(rp.crosscheck(*arguments))


@pytest.mark.parametrize("fault", INNER_FAULTS)
def test_a_fault_in_any_layer_is_caught(monkeypatch, fault):
    *where, caught_in = INNER_FAULTS[fault]
    data = random_rows(4, 6)
    assert rp.crosscheck(RBM, EVIDENCE, data).ok
    spoil(monkeypatch, *where)
    assert caught_in in failing(rp.crosscheck(RBM.replace(), EVIDENCE, data))


def test_samples_whose_layers_do_not_belong_together_are_caught(monkeypatch):
    spoil(monkeypatch, rp.Posterior, "sample", hidden_rows_shuffled)
    assert failing(rp.crosscheck(rp.example_model())) == {"samples"}


def test_a_query_with_other_state_names_is_caught(monkeypatch):
    rbm = RBM.replace(state_names=dict.fromkeys(RBM.names, ("cold", "hot")))
    assert rp.crosscheck(rbm).ok
    sound = rp.Posterior.query
    monkeypatch.setattr(rp.Posterior, "query", lambda _, names: sound(rp.infer(RBM), names))
    assert failing(rp.crosscheck(rbm)) == {"query"}


def test_an_edge_within_a_layer_of_the_graph_is_caught(monkeypatch):
    spoil(monkeypatch, rp, "to_graph", lambda graph: nx.compose(graph, nx.Graph([("v0", "v1")])))
    assert "graph's layers" in failing(rp.crosscheck(RBM))


@pytest.mark.parametrize("p", [1e-6, 1e-3, 0.1, 0.5])
def test_the_chance_that_right_samples_are_rejected_is_as_stated(p):
    case, counts = SimpleNamespace(draws=3000), np.arange(3001)
    rejected = [significant_gap(case, [[count / 3000]], [[p]]) > 0 for count in counts]
    assert 1e-14 < binom.pmf(counts[rejected], 3000, p).sum() < 1e-10


def test_the_function_keeps_its_name_when_its_package_is_imported_first():
    program = "import rbm_pgm.crosscheck.report, rbm_pgm as rp; assert callable(rp.crosscheck)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(("length", "scale"), [(140, 1), (140, 900), (900, 1)])
def test_reversed_edge_weights_are_caught_beyond_enumeration(monkeypatch, length, scale):
    """The tree and pgmpy engines both read that list, and so agree with each other."""
    chain = from_networkx(nx.path_graph(length), scale=scale)
    assert rp.crosscheck(chain).ok
    spoil(monkeypatch, rp.RBM, "edge_weights", lambda weights: weights[::-1])
    assert "log factors" in failing(rp.crosscheck(chain))


def test_a_network_with_odd_cycles_is_checked_on_its_own_variables():
    network = network_with_odd_cycles()
    check = rp.crosscheck(network, {(0, 0): 1})
    assert check.ok
    assert {"marginals", "MAP energy", "network energy"} <= check.errors.keys()
    assert check.log_z["tree"] == pytest.approx(
        np.log(factor_product(*network.factors).reduce([((0, 0), 1)], False).values.sum())
    )


def test_only_what_ran_is_listed():
    check = rp.crosscheck(RBM, dict.fromkeys(RBM.visible_names, 1))
    assert check.ok
    assert check.engines == ("closed form", "pgmpy", "enumeration")
    assert check.skipped.keys() == {"sweep", "tree"}


def test_data_with_gaps_and_named_states_are_checked():
    rbm = RBM.replace(state_names={"v0": ("no", "yes"), "h1": ("cold", "hot")})
    data = np.where(random_rows(9, 6, seed=1, density=0.8), random_rows(9, 6), np.nan)
    check = rp.crosscheck(rbm, {"v0": "yes", "h1": "cold"}, data)
    assert check.ok
    assert not check.unchecked
    assert check.log_z["pgmpy"] == pytest.approx(Oracle(RBM, {"v0": 1, "h1": 0}).log_z)


def test_a_likelihood_beyond_reach_is_not_called_checked():
    rbm = rp.RBM.random(60, 60, rng=0)
    evidence = dict.fromkeys(rbm.names[3:-3], 1)
    check = rp.crosscheck(rbm, evidence)
    assert check.ok
    assert "beyond the budget" in check.unchecked["log evidence"]
    assert "NOT CHECKED" in rp.crosscheck(rbm, evidence, random_rows(2, 60)).verdict


@given(questions())
def test_right_engines_always_pass(question):
    rbm, evidence = question
    assert rp.crosscheck(rbm, evidence, random_rows(3, rbm.shape[0])).ok


def test_a_fault_in_clamping_is_caught(monkeypatch):
    sound = reductions.clamp_states
    monkeypatch.setattr(reductions, "clamp_states", lambda *a: sound(*a).replace(log_constant=0))
    assert "log Z" in failing(rp.crosscheck(RBM, EVIDENCE))


def test_without_a_witness_no_engine_runs(monkeypatch):
    monkeypatch.setattr(Sweep, "log_z", lambda _: pytest.fail("an engine ran"))
    for witness in (PgmpyElimination, Enumeration):
        monkeypatch.setattr(witness, "cost", lambda *_: _DEAR)
    check = rp.crosscheck(rp.RBM.random(60, 4, rng=0))
    assert check.engines == ()
    assert check.agree
    assert not check.ok
    assert "beyond the budget" in check.skipped["pgmpy"]


def test_beyond_reach_the_model_is_still_checked_and_the_evidence_advised_makes_a_check():
    rbm, budget = rp.RBM.random(70, 60, rng=0), rp.Budget(seconds=0.5)
    check = rp.crosscheck(rbm, budget=budget)
    assert (check.ok, check.agree, check.engines) == (False, True, ())
    assert {"energy", "p(h | v)", "graph's energy", "stock factors"} <= check.errors.keys()
    count = int(re.search(r"observe (\d+) more hidden units", check.verdict)[1])
    assert rp.crosscheck(rbm, dict.fromkeys(rbm.hidden_names[:count], 1), budget=budget).ok


def test_a_fault_is_reported_even_without_a_witness(monkeypatch):
    spoil(monkeypatch, *FAULTS["p(v | h)"])
    assert "FAILED" in rp.crosscheck(rp.RBM.random(70, 60, rng=0)).verdict


def test_the_budget_advised_makes_a_check():
    rbm = rp.RBM.random(300, 16, rng=0)
    verdict = rp.crosscheck(rbm, budget=rp.Budget(seconds=0.01)).verdict
    seconds = int(re.search(r"rp.Budget\(seconds=(\d+)\)", verdict)[1])
    assert rp.crosscheck(rbm, budget=rp.Budget(seconds)).ok


def test_an_engine_that_needs_much_memory_runs_only_if_that_is_asked_for(monkeypatch):
    monkeypatch.setattr(Tree, "cost", lambda *_: Cost(1, 2.5e9, "large"))
    assert "memory=3e9" in rp.crosscheck(RBM, budget=rp.Budget(3600)).skipped["tree"]
    assert "tree" in rp.crosscheck(RBM, budget=rp.Budget(memory=3e9)).engines


def test_a_slow_engine_runs_only_if_needed_or_paid_for(monkeypatch):
    monkeypatch.setattr(Enumeration, "cost", lambda *_: Cost(100, 1, "slow"))
    assert "budget=rp.Budget(seconds=" in rp.crosscheck(RBM).skipped["enumeration"]
    assert "enumeration" in rp.crosscheck(RBM, budget=rp.Budget()).engines
    monkeypatch.setattr(PgmpyElimination, "cost", lambda *_: _DEAR)
    assert rp.crosscheck(RBM).engines == ("sweep", "tree", "enumeration")


@pytest.mark.parametrize(
    ("owner", "name", "fault", "caught_in"),
    [
        (
            shared_gaps.SharedGapsSweep,
            "log_weights",
            lambda logs: logs + 1e-6,
            "likelihood with gaps",
        ),
        (own_gaps.OwnGapsSweep, "log_weights", lambda logs: logs + 1e-6, "likelihood with gaps"),
        (hidden_sweep.TileSums, "row_means", lambda x: (x[0], x[1] * 0.999), "imputed cells"),
        (hidden_sweep.TileSums, "row_means", lambda x: (x[0] * 0.999, x[1]), "gradient with gaps"),
    ],
)
def test_a_fault_in_a_batched_sweep_is_caught(monkeypatch, owner, name, fault, caught_in):
    rbm, data = rp.RBM.random(40, 9, rng=0), random_rows(600, 40).astype(float)
    data[100:, 10:] = np.nan
    data[:100][random_rows(100, 40, seed=1) == 1] = np.nan
    spoil(monkeypatch, owner, name, fault)
    assert caught_in in failing(rp.crosscheck(rbm, data=data))


@pytest.mark.parametrize(
    ("function", "caught_in"),
    [("impute", "imputed cells"), ("likelihood_gradient", "gradient with gaps")],
)
def test_a_fault_that_only_the_users_long_table_meets_is_caught(monkeypatch, function, caught_in):
    data = np.where(random_rows(500, 6, seed=1, density=0.7), random_rows(500, 6), np.nan)
    sound = getattr(rp, function)

    def spoiled(rbm, rows, *others, **options):
        return sound(rbm, rows, *others, **options) * (0.999 if len(rows) == len(data) else 1.0)

    monkeypatch.setattr(rp, function, spoiled)
    assert failing(rp.crosscheck(RBM, data=data)) == {caught_in}


@pytest.mark.parametrize("seconds", [3e-4, 1e-3, 0.02])
def test_a_tight_budget_leaves_parts_out_and_raises_nothing(seconds):
    data = np.where(random_rows(500, 6, seed=1, density=0.7), random_rows(500, 6), np.nan)
    assert rp.crosscheck(RBM, EVIDENCE, data, budget=rp.Budget(seconds)).agree


def test_a_gradient_too_large_to_hold_leaves_the_likelihood_checked(monkeypatch):
    chain = from_networkx(nx.path_graph(600))
    data = random_rows(3, 300)
    assert "gradient" in rp.crosscheck(chain, data=data).errors
    monkeypatch.setattr(statistics, "require_room", partial(require_room, budget=rp.Budget(1, 1)))
    check = rp.crosscheck(chain, data=data)
    assert check.ok
    assert {"likelihood", "imputed cells"} <= check.errors.keys()
    assert "gradient" not in check.errors
    assert "dense 300×300 gradient" in check.unchecked["gradient"]


def test_rows_that_all_have_gaps_are_not_called_checked_unless_compared(monkeypatch):
    def refuse(*_, **__):
        raise rp.TooLargeError("too many")

    monkeypatch.setattr(rp, "log_likelihood", refuse)
    assert "NOT CHECKED" in rp.crosscheck(RBM, data=[[1, 0, 1, 1, 0, np.nan]]).verdict


def test_a_huge_constant_changes_no_prediction_and_raises_no_false_alarm():
    shifted, data = RBM.replace(log_constant=1e12), random_rows(4, 6).astype(float)
    data[:, 0] = np.nan
    assert rp.crosscheck(shifted, EVIDENCE, data).ok
    close(*(rp.predict_proba(rbm, data, ["v4", "v5"], one_hot=True) for rbm in (shifted, RBM)))
