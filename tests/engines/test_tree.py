"""Sparse masks: orders, the choice of engine, and long models."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from oracle import close, from_networkx
from scipy.special import logsumexp

import rbm_pgm as rp
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import LOG_Z, Settings, Task
from rbm_pgm.engines.ordering import search as ordering
from rbm_pgm.engines.ordering.order import follow, neighbours_of
from rbm_pgm.engines.tree.solver import Tree
from rbm_pgm.inference.question import ask


def chimera(side):
    graph = nx.Graph()
    for row, column, a in np.ndindex(side, side, 4):
        graph.add_edges_from(((row, column, 0, a), (row, column, 1, b)) for b in range(4))
        if row:
            graph.add_edge((row, column, 0, a), (row - 1, column, 0, a))
        if column:
            graph.add_edge((row, column, 1, a), (row, column - 1, 1, a))
    return graph


def order_of(graph, seed=0):
    """With the units numbered at random."""
    label = dict(zip(graph, np.random.default_rng(seed).permutation(len(graph)), strict=True))
    edges = np.array([(label[u], label[v]) for u, v in graph.edges], dtype=np.int64)
    order = ordering.find_order(range(len(graph)), edges)
    assert order == follow(neighbours_of(range(len(graph)), edges), order.units)
    return order, label, edges


@pytest.mark.parametrize(
    ("graph", "most_entries"), [(nx.grid_2d_graph(20, 20), 6e7), (nx.balanced_tree(3, 5), 1000)]
)
def test_orders_are_good_whatever_the_numbering(graph, most_entries):
    assert order_of(graph)[0].entries < most_entries


@pytest.mark.parametrize(("side", "missing"), [(4, 0), (5, 0), (5, 0.04), (6, 0), (6, 0.04)])
def test_chimera_orders_are_about_as_good_as_chain_by_chain(side, missing):
    graph, rng = chimera(side), np.random.default_rng(side)
    graph.remove_nodes_from([node for node in list(graph) if rng.random() < missing])
    order, label, edges = order_of(graph)
    # Each column's vertical chains one at a time, and then its other units.
    by_chains = sorted(graph, key=lambda node: (node[1], node[2], node[3], node[0]))
    known = follow(neighbours_of(range(len(graph)), edges), [label[node] for node in by_chains])
    assert order.entries <= 1.3 * known.entries
    assert missing or order.width == 4 * side


def test_one_graph_always_gets_one_order():
    first = order_of(chimera(5))[0]
    ordering._best_order.cache_clear()
    assert order_of(chimera(5))[0] == first


def test_messages_over_one_scope_do_not_wait_in_memory_together():
    chip, dense = from_networkx(chimera(7)), rp.RBM.random(784, 20, rng=0)
    assert rp.plan(chip).costs["tree"].memory < 6e9
    assert rp.plan(dense).costs["tree"].memory < 3e8


@pytest.mark.parametrize("scale", [0.3, 1000.0])
def test_messages_over_one_scope_give_the_right_answers(scale):
    rbm = rp.RBM.random(21, 17, rng=0, scale=scale)
    found, truth = rp.infer(rbm, engine="tree"), rp.infer(rbm, engine="sweep")
    close(found.log_z, truth.log_z, truth.log_z)
    close(found.marginals.edges, truth.marginals.edges, truth.log_z / 1e3)
    close(rbm.energy(*found.map()), rbm.energy(*truth.map()), truth.log_z)
    for units in (["v3"], ["v20", "h1", "v0"]):
        close(found.table(units), truth.table(units), truth.log_z / 1e3)
        assert found.marginal_map(units) == truth.marginal_map(units)


def with_little_memory(rbm, share):
    """A budget with room for log Z, and for this share of the odds."""
    least, whole = (rp.plan(rbm, task=task).costs["tree"].memory for task in ("log_z", "map"))
    return rp.Budget(memory=least + share * (whole - least))


@pytest.mark.parametrize(
    ("graph", "share", "scale"),
    [
        (nx.grid_2d_graph(18, 18), 0.3, 300.0),
        (nx.grid_2d_graph(12, 100), 0.2, 1.0),
        (chimera(5), 0.08, 1.0),
        (nx.hexagonal_lattice_graph(15, 14), 0.5, 300.0),
    ],
)
def test_recomputing_gives_the_same_answers_and_draws(graph, share, scale):
    rbm = from_networkx(graph, scale=scale)
    budget = with_little_memory(rbm, share)
    for task in ("marginals", "map"):
        cost = rp.plan(rbm, task=task, budget=budget).costs["tree"]
        assert "recomputed" in cost.work
        assert budget.allows(cost)
    assert "recomputed" not in rp.plan(rbm, task="marginals").costs["tree"].work
    found, kept = rp.infer(rbm, engine="tree", budget=budget), rp.infer(rbm, engine="tree")
    assert np.array_equal(found.marginals.units, kept.marginals.units)
    assert np.array_equal(found.marginals.edges, kept.marginals.edges)
    assert found.log_z == kept.log_z
    assert np.array_equal(np.hstack(found.map()), np.hstack(kept.map()))
    assert np.array_equal(np.hstack(found.sample(20, rng=1)), np.hstack(kept.sample(20, rng=1)))


def test_recomputing_gives_the_same_marginal_map():
    rbm = from_networkx(nx.grid_2d_graph(18, 18))
    names, task = rbm.names[:3], Task("marginal_map", (0, 1, 2))
    budget = rp.Budget(memory=ask(rbm).cost(task).memory - 5e7)
    assert "recomputed" in ask(rbm, budget=budget).cost(task).work
    table = rp.infer(rbm).table(names)
    best = rp.infer(rbm, budget=budget).marginal_map(names)
    assert table[tuple(best.values())] == table.max()


def test_recomputing_takes_no_more_memory_than_planned():
    rbm = from_networkx(nx.grid_2d_graph(20, 20))
    budget = with_little_memory(rbm, 0.3)
    rp.infer(rbm, budget=budget).map()  # This loads the kernels, which the plan counts apart.
    tracemalloc.start()
    marginals = rp.infer(rbm, budget=budget).marginals
    taken = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert marginals.units.size == 400
    assert taken <= budget.memory - rates.NUMBA_BYTES


def test_a_refusal_advises_the_little_memory_that_recomputing_needs():
    rbm = from_networkx(nx.grid_2d_graph(26, 26))
    with pytest.raises(rp.TooLargeError, match=r"memory=[2-6]e9"):
        rp.infer(rbm, budget=rp.Budget(memory=1e9)).map()
    assert rp.plan(rbm, task="marginals", budget=rp.Budget(memory=6e9)).engine == "tree"


def test_a_long_chain_with_large_weights_matches_its_transfer_matrices():
    rng, graph = np.random.default_rng(0), nx.path_graph(1500)
    weights, biases = rng.uniform(-60, 60, 1499), rng.uniform(-30, 30, 1500)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    nx.set_node_attributes(graph, dict(enumerate(biases)), "bias")
    message = np.array([0, biases[0]])
    for weight, bias in zip(weights, biases[1:], strict=True):
        message = logsumexp(message[:, None] + [[0, bias], [0, bias + weight]], axis=0)
    p = rp.infer(rp.from_graph(graph))
    assert p.engine == "tree"
    assert p.log_z > 5000
    close(p.log_z, logsumexp(message), p.log_z)
    close(p.marginals.hidden[-1], np.exp(message[1] - logsumexp(message)))


@pytest.mark.parametrize("graph", [nx.grid_2d_graph(11, 12), chimera(3)])
def test_lattices_agree_with_pgmpy(graph):
    rbm = from_networkx(graph, scale=20)
    check = rp.crosscheck(rbm, {rbm.names[5]: 1})
    assert check.ok
    assert {"tree", "pgmpy"} <= set(check.engines)
    assert check.errors["pair marginals"] < 1e-10


def test_marginal_map_over_more_units_than_a_table_could_hold():
    rbm = from_networkx(nx.path_graph(120))
    best = rp.infer(rbm).marginal_map(rbm.visible_names)
    assert best == rp.infer(rbm, engine="pgmpy").marginal_map(rbm.visible_names)
    row = np.array(list(best.values()))
    assert rbm.free_energy(row) <= rbm.free_energy(row ^ np.eye(60, dtype=int)).min()


def test_auto_picks_for_each_component():
    parts = nx.disjoint_union(nx.path_graph(200), nx.complete_bipartite_graph(9, 9))
    rbm = from_networkx(nx.Graph(parts.edges))
    p = rp.infer(rbm)
    assert p.engine == "sweep+tree"
    close(p.log_z, rp.infer(rbm, engine="pgmpy").log_z)


def test_the_order_is_searched_for_once_a_mask(monkeypatch):
    rbm = from_networkx(nx.grid_2d_graph(9, 13))
    first = rp.infer(rbm).log_z
    monkeypatch.setattr(ordering, "minimum_degree", None)
    assert rp.infer(rbm.replace(weights=rbm.weights * 2)).log_z != first
    rp.likelihood_gradient(rbm, np.zeros(rbm.shape[0]), ambient=True)


@pytest.mark.parametrize("scale", [1.0, 300.0])
def test_tables_shared_among_threads_are_right_and_the_same_for_any_number(scale):
    """Dense enough for cut tables, with both large children and small ones that are copied."""
    core = nx.bipartite.random_graph(24, 21, 0.8, seed=0)
    core.add_edges_from((f"leaf{unit}", unit) for unit in range(24, 45))
    rbm = from_networkx(core, scale=scale)
    plan = Tree(rbm, Settings())._prepare(LOG_Z).schedule
    assert plan.parts.max() > 4
    assert (plan.copies_at >= 0).any()
    one, three = (rp.infer(rbm, engine="tree", threads=count) for count in (1, 3))
    assert one.log_z == three.log_z
    assert np.array_equal(one.marginals.edges, three.marginals.edges)
    truth = rp.infer(rbm, engine="sweep", budget=rp.Budget(np.inf))
    close(one.marginals.units, truth.marginals.units)
    close(one.marginals.edges, truth.marginals.edges)
    close(one.log_z, truth.log_z, truth.log_z)
    close(rbm.energy(*three.map()), rbm.energy(*truth.map()), truth.log_z)


def test_orders_kept_for_later_are_bounded_in_size():
    searched = []
    remembered = ordering.for_recent_graphs(lambda units, _: searched.append(len(units)) or [units])
    for size in (40_000, 40_001, 40_000, 40_002, 40_000, 40_001, 10**6, 10**6, 40_000):
        remembered(range(size), np.array([[0, 1]]))
    assert searched == [40_000, 40_001, 40_002, 40_001, 10**6, 40_000]


def test_a_hopeless_piece_spares_the_search_of_a_large_graph(monkeypatch):
    sizes, sound = [], ordering.minimum_degree
    monkeypatch.setattr(ordering, "minimum_degree", lambda g: sizes.append(len(g)) or sound(g))
    wide, narrow = nx.random_regular_graph(4, 50_000, seed=0), nx.ladder_graph(25_000)
    assert ordering.find_order(range(50_000), np.array(wide.edges)) is None
    assert sizes == [5000]
    assert ordering.find_order(range(50_000), np.array(narrow.edges)).width == 2


def test_a_strip_too_long_for_annealing_still_gets_a_front():
    strip = nx.convert_node_labels_to_integers(nx.grid_2d_graph(700, 16))
    assert ordering.find_order(range(len(strip)), np.array(strip.edges)).width < 21


def test_a_budget_above_the_machines_memory_plans_for_what_there_is(monkeypatch):
    monkeypatch.setattr("rbm_pgm._support.budget.machine_memory", lambda: 6e8)
    rbm = from_networkx(nx.grid_2d_graph(22, 22))
    assert rp.plan(rbm, task="marginals", budget=rp.Budget(memory=np.inf)).engine == "tree"
