"""The attributes of a graph that say which layer a node is in, and where in that layer."""

from numbers import Real
from typing import Any

import numpy as np

from rbm_pgm._support.errors import InputError
from rbm_pgm.adapters.pairwise import HIDDEN, VISIBLE, PairwiseModel, by_number
from rbm_pgm.model.rbm import RBM

STATE_KEYS = ("state_0", "state_1")


def fill_graph(graph: Any, rbm: RBM) -> None:
    """Add the nodes, edges and attributes of `to_graph` to an empty graph of any class."""
    import networkx as nx

    (m, n), names = rbm.shape, np.array(rbm.names, dtype=object)
    graph.graph["log_constant"] = rbm.log_constant
    if rbm.layers_guessed:
        graph.graph["layers_guessed"] = True
    layers = np.arange(m), np.arange(m, m + n)
    if any((by_number(rbm.names, layer) != layer).any() for layer in layers):
        graph.graph["in_order"] = True
    nodes = [
        {"bipartite": HIDDEN if unit >= m else VISIBLE, "bias": bias}
        for unit, bias in enumerate(rbm.biases.tolist())
    ]
    # pgmpy's own versions of these two methods take no attributes.
    nx.Graph.add_nodes_from(graph, zip(rbm.names, nodes, strict=True))
    for name, states in rbm.state_names.items():
        graph.nodes[name].update(zip(STATE_KEYS, states, strict=True))
    weights = ({"weight": weight} for weight in rbm.edge_weights.tolist())
    nx.Graph.add_edges_from(graph, zip(*names[rbm.edge_units.T], weights, strict=True))


def node_attributes(graph: Any) -> list[dict[str, Any]]:
    """Those of each node, with a GraphML file's defaults, which networkx does not apply."""
    defaults = graph.graph.get("node_default", {})
    return [defaults | attributes for _, attributes in graph.nodes(data=True)]


def read_layers(network: PairwiseModel, graph: Any) -> None:
    """Note what a graph with the network's nodes says about their layers."""
    network.in_order = bool(graph.graph.get("in_order"))
    if network.chosen is not None:
        return
    network.sides_guessed = bool(graph.graph.get("layers_guessed"))
    for place, attributes in enumerate(node_attributes(graph)):
        side = attributes.get("bipartite")
        if isinstance(side, Real | np.bool_) and side in (VISIBLE, HIDDEN):
            network.sides[place] = side
        elif side is not None:
            raise InputError(
                f"node {network.nodes[place]!r} has bipartite={side!r}, not 0 or 1; "
                f"name the visible nodes with visible="
            )
