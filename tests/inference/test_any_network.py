"""Networks that are not bipartite, in Python and through `query` and `solve`."""

import json
import math
from itertools import combinations

import dimod
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracle import close, states
from pgmpy_networks import networks
from scipy.special import entr, logsumexp, softmax

import rbm_pgm as rp
from rbm_pgm.adapters.embedding import embed
from rbm_pgm.adapters.pairwise import PairwiseModel
from rbm_pgm.inference.question import ask


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def weighted(graph, seed=0, scale=1.0):
    rng, graph = np.random.default_rng(seed), nx.convert_node_labels_to_integers(graph)
    for _, attributes in graph.nodes(data=True):
        attributes.clear()
    nx.set_edge_attributes(
        graph, {edge: scale * rng.uniform(-1, 1) for edge in graph.edges}, "weight"
    )
    nx.set_node_attributes(graph, {node: scale * rng.uniform(-1, 1) for node in graph}, "bias")
    return graph


def log_weights(graph, bits=None):
    bits = states(len(graph)) if bits is None else bits
    logs = bits @ [bias for _, bias in graph.nodes(data="bias")]
    return logs + sum(w * bits[..., u] * bits[..., v] for u, v, w in graph.edges(data="weight"))


def save_uai(graph, path="n.uai"):
    scopes = [f"1 {node}" for node in graph] + [f"2 {u} {v}" for u, v in graph.edges]
    tables = [f"2 1 {math.exp(bias)!r}" for _, bias in graph.nodes(data="bias")]
    tables += [f"4 1 1 1 {math.exp(weight)!r}" for *_, weight in graph.edges(data="weight")]
    with open(path, "w") as file:
        print("MARKOV", len(graph), *"2" * len(graph), len(scopes), *scopes, *tables, file=file)


@given(
    st.integers(0, 2**32),
    st.sampled_from([0.0, 1e-300, 1e-17, 1e-8, 1.0, 40.0, 1000.0]),
    st.booleans(),
)
def test_an_embedding_has_the_networks_answers(seed, scale, compact):
    graph = weighted(nx.gnp_random_graph(6, 0.7, seed), seed, scale)
    model = PairwiseModel(graph)
    model.bias += [bias for _, bias in graph.nodes(data="bias")]
    model.add_edges(list(graph.edges), [weight for *_, weight in graph.edges(data="weight")])
    network, logs = embed(model, compact), log_weights(graph)
    question, log_z = ask(network.rbm), logsumexp(logs)
    close(question.log_z, log_z, log_z)
    close(question.table(network.units.tolist()).ravel(), softmax(logs))
    close(
        network.entropy(question.log_z, rp.Posterior(question).marginals),
        entr(softmax(logs)).sum(),
        log_z,
    )
    best = rp.infer(network.map_rbm).map()
    close(log_weights(graph, np.append(*best)[network.units]), logs.max(), log_z)
    close(-network.map_rbm.energy(*best), logs.max(), log_z)


@given(networks(bipartite=False))
def test_a_pgmpy_network_keeps_its_z(network):
    rbm = rp.from_markov_network(network, add_hidden=True)
    close(rp.infer(rbm).log_z, math.log(network.get_partition_function()))


def test_every_reader_gives_a_model_whose_free_energy_is_the_networks():
    graph = weighted(nx.triangular_lattice_graph(2, 3))
    save_uai(graph)
    nx.write_graphml(graph, "n.graphml")
    linear = {node: -bias for node, bias in graph.nodes(data="bias")}
    bqm = dimod.BQM("BINARY")
    bqm.add_linear_from(linear)
    bqm.add_quadratic_from((u, v, -w) for u, v, w in graph.edges(data="weight"))
    for read, source in [
        (rp.from_graph, graph),
        (rp.from_dimod, bqm),
        (rp.from_dimod, bqm.change_vartype("SPIN", inplace=False)),
        (rp.load, "n.uai"),
        (rp.load, "n.graphml"),
    ]:
        with pytest.raises(rp.InputError, match=r"odd cycle of length 3: .*; pass add_hidden=True"):
            read(source)
        rbm = read(source, add_hidden=True)
        assert (rbm.shape, rbm.layers_guessed) == ((len(graph), len(graph.edges)), False)
        close(-rbm.free_energy(states(len(graph))), log_weights(graph))


def test_the_error_names_a_real_cycle():
    graph = nx.Graph([(7, 0), (0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (8, 9)])
    nx.set_edge_attributes(graph, 1.0, "weight")
    with pytest.raises(rp.InputError, match="length 5: '0', '1', '2', '3', '4';"):
        rp.from_graph(graph)


def test_only_edges_that_break_the_layers_become_units():
    rbm = rp.RBM.random(3, 2, rng=0).replace(state_names={"v0": ("no", "yes")})
    graph, bits = nx.MultiGraph(rp.to_graph(rbm)), states(3)
    assert rp.from_graph(graph, add_hidden=True) == rbm
    graph.add_weighted_edges_from([("v0", "v2", 1.0), ("v2", "v0", -3.0), ("v1", "v1", 0.5)])
    found = rp.from_graph(graph, add_hidden=True)
    assert (found.hidden_names, found.state_names) == (("h0", "h1", "v0~v2"), rbm.state_names)
    lateral = -2 * bits[:, 0] * bits[:, 2] + 0.5 * bits[:, 1]
    close(found.free_energy(bits), rbm.free_energy(bits) - lateral)
    with pytest.raises(rp.InputError, match="both would be hidden; add one of them to visible="):
        rp.from_graph(graph, ["h0", "h1"], add_hidden=True)
    assert rp.from_graph(graph, ["h1", "v2", "h0"], add_hidden=True).shape == (3, 4)
    graph.add_edge("h0", "h1", weight=1.0)
    assert rp.from_graph(graph, add_hidden=True).visible_names == rbm.names


def test_an_added_unit_never_takes_a_variables_name():
    graph = nx.Graph(combinations(["a", "b", "a~b"], 2))
    nx.set_edge_attributes(graph, 1.0, "weight")
    assert rp.from_graph(graph, add_hidden=True).hidden_names[0] == "a~b_"


def test_a_spin_glass_on_a_pegasus_graph():
    graphs = pytest.importorskip("dwave.graphs")
    bqm = dimod.generators.uniform(graphs.pegasus_graph(2), "SPIN", low=-1, seed=0)
    rbm = rp.from_dimod(bqm, add_hidden=True)
    sampler = pytest.importorskip("dwave.samplers").TreeDecompositionSampler()
    truth = sampler.sample(bqm, beta=1.0, marginals=True).info
    close(rp.infer(rbm).log_z, truth["log_partition_function"], 100)


GRAPH = weighted(nx.wheel_graph(6), seed=4, scale=2.0)
WEIGHTS = np.exp(log_weights(GRAPH)).reshape((2,) * 6)


def solved(command, *arguments):
    status, printed, error = command("solve", *arguments)
    assert status == 0, error
    task, line = printed.splitlines()
    return task, [float(word) for word in line.split()]


def test_solve_speaks_of_the_networks_variables(command, tmp_path):
    save_uai(GRAPH)
    (tmp_path / "n.evid").write_text("1 5 1")
    weights = WEIGHTS * [0, 1]
    close(solved(command, "n.uai", "n.evid")[1], [math.log10(weights.sum())])
    means = weights.ravel() @ states(6) / weights.sum()
    expected = [6, *(number for p in means for number in (2, 1 - p, p))]
    for option in [], ["--add-hidden"], ["--visible", "x5,x0-x4"]:
        close(solved(command, "n.uai", "n.evid", "--task", "MAR", *option)[1], expected)
    best = list(np.unravel_index(weights.argmax(), weights.shape))
    for task in "MAP", "MPE":
        assert solved(command, "n.uai", "n.evid", "--task", task.lower()) == (task, [6, *best])
    record = json.loads(command("solve", "n.uai", "n.evid", "--task", "MPE", "--json")[1])
    close(record["log10_weight"], math.log10(weights.max()))

    for asked in [3, 0], [2], [4, 3, 2, 1, 0], []:
        (tmp_path / "n.query").write_text(" ".join(map(str, [len(asked), *asked])))
        table = np.einsum(weights, range(6), asked)
        pairs = zip(asked, np.unravel_index(table.argmax(), table.shape), strict=True)
        expected = "MMAP", [len(asked), *(number for pair in pairs for number in pair)]
        assert solved(command, "n.uai", "n.evid", "n.query", "--task", "MMAP") == expected
    (tmp_path / "n.query").write_text("1 5")
    given = "-e", "x5=0", "--query-file", "n.query"
    assert solved(command, "n.uai", *given, "--task", "MMAP")[1] == [1, 5, 0]


def test_marginal_map_is_not_part_of_the_map(command, tmp_path):
    rp.save(rp.RBM([[-np.log(4)]], [np.log(3)], [np.log(4)]), "m.uai")
    (tmp_path / "q").write_text("1 0\n")
    assert solved(command, "m.uai", "--task", "MPE")[1] == [2, 0, 1]
    assert solved(command, "m.uai", "--query-file", "q", "--task", "MMAP")[1] == [1, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "query", "message"),
    [
        ("solve n.uai --task MMAP", "", "--query-file"),
        ("solve n.uai --task MMAP --query-file q", "2 0", "announces 2 variables, but 1"),
        ("solve n.uai --task MMAP --query-file q", "1 6", "unknown variable 6"),
        ("solve n.uai --task MMAP --query-file q", "2 1 1", "variable 1 twice"),
        ("solve n.uai --task MPE --approximate", "", "leave it out for MPE"),
        ("solve n.uai q", "1 6 0", "the model has 0 to 5"),
        ("query n.uai x0~x1", "", "the units are 'x0', 'x1', 'x2', 'x3', 'x4', 'x5'\n"),
        ("query n.uai -e x0~x1=1", "", "unknown unit 'x0~x1'"),
        ("query n.uai -e x0=-1", "", "not 0 or 1"),
        ("convert n.uai n.npz", "", "; pass --add-hidden"),
    ],
)
def test_a_bad_task_names_the_cause(command, tmp_path, arguments, query, message):
    save_uai(GRAPH)
    (tmp_path / "q").write_text(query)
    status, _, error = command(*arguments.split())
    assert (status, message in error) == (2, True), error


@pytest.mark.parametrize("path", ["n.uai", "n.graphml"])
def test_query_speaks_of_the_networks_variables(command, path):
    save_uai(GRAPH)
    nx.write_graphml(nx.relabel_nodes(GRAPH, "x{}".format), "n.graphml")
    law = (WEIGHTS * [1, 0]).ravel()
    record = json.loads(command("query", path, "-e", "x5=0", "--json")[1])
    assert (list(record["visible"]), record["hidden"]) == ([f"x{k}" for k in range(6)], {})
    assert "pairs" not in record
    close(list(record["visible"].values()), law @ states(6) / law.sum())
    close([record["log_z"], record["entropy"]], [math.log(law.sum()), entr(law / law.sum()).sum()])
    assert "~" not in command("query", path)[1]
    joint = json.loads(command("query", path, "x4", "x1", "--json")[1])["probabilities"]
    close(joint, np.einsum(WEIGHTS, range(6), [4, 1]).ravel() / WEIGHTS.sum())


def test_estimates_say_what_they_are(command):
    save_uai(GRAPH)
    asked, law = ("n.uai", "--approximate", "--seed", 0), WEIGHTS.ravel() / WEIGHTS.sum()

    def estimated(*arguments):
        record = json.loads(command(*arguments, "--json")[1])
        assert record["exact"] is False
        return record

    def covers(values, errors, truth):
        assert 0 < np.max(errors) < 0.05
        assert (np.abs(np.subtract(values, truth)) <= 5 * np.array(errors)).all()

    record = estimated("query", *asked)
    covers(record["log_z"], record["log_z_stderr"], math.log(WEIGHTS.sum()))
    covers(*(list(record[key].values()) for key in ("visible", "visible_stderr")), law @ states(6))
    record = estimated("solve", *asked, "--task", "MAR")
    covers(record["marginals"], record["marginals_stderr"], law @ states(6))
    record = estimated("query", *asked, "x0")
    covers(record["probabilities"], record["probabilities_stderr"], law.reshape(2, -1).sum(axis=1))
    assert "not exact" in command("solve", *asked, "--task", "MAR")[2]
    for units in [], ["x0"]:
        printed = command("query", *asked, *units)[1]
        assert "not exact" in printed
        assert "standard error" in printed


def test_the_command_takes_and_prints_the_names_of_states(command):
    names = {"cough": ("no", "yes"), "a,b=c": ("<5", ">=5, or so"), "size": (2, 1)}
    rbm = rp.RBM.random(3, 1, rng=0).replace(visible_names=list(names), state_names=names)
    rp.save(rbm, "m.graphml")

    def evidence(*texts):
        options = (word for text in texts for word in ("-e", text))
        return json.loads(command("query", "m.graphml", *options, "--json")[1])["evidence"]

    assert evidence("cough=Yes, size = 2,h0=1") == {"cough": 1, "size": 0, "h0": 1}
    assert evidence("a,b=c=>=5, or so", "cough=0") == {"a,b=c": 1, "cough": 0}
    assert "nor 'no' or 'yes'" in command("query", "m.graphml", "-e", "cough=maybe")[2]
    lines = command("query", "m.graphml", "cough", "size")[1].splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["no", "2"], ["no", "1"]]
    assert ">=5, or so" in command("query", "m.graphml")[1]


def test_query_lists_the_pairs_of_a_large_sparse_model_by_edge(command, monkeypatch):
    save_uai(weighted(nx.path_graph(2100)))
    monkeypatch.setattr("rbm_pgm.model.records.on_pairs", None)
    record = json.loads(command("query", "n.uai", "--json")[1])
    assert (len(record["edges"]), record["edges"][0][:2]) == (2099, ["x0", "x1"])
    close([p for *_, p in record["edges"]], rp.infer(rp.load("n.uai")).marginals.edges)


def test_a_published_segmentation(command, outside):
    model = outside / "uai" / "Segmentation_11.uai"
    for task in "PR", "MAR":
        published = model.with_suffix(f".uai.{task}").read_text().split()[1:]
        # The published figures have six digits.
        found = solved(command, model, "--task", task)[1]
        np.testing.assert_allclose(found, np.array(published, dtype=float), rtol=1e-5, atol=1e-6)
    record = json.loads(command("solve", model, "--task", "MPE", "--json")[1])
    rbm, best = rp.load(model, add_hidden=True), np.array(record["state"])
    close(-rbm.free_energy(best), record["log10_weight"] * math.log(10), 100)
    assert (rbm.free_energy(best ^ np.eye(len(best), dtype=int)) >= rbm.free_energy(best)).all()


def test_the_triangle(command, outside):
    close(10 ** solved(command, outside / "inputs" / "triangle.uai")[1][0], 28)
