"""An RBM as a pgmpy Markov network, and back."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from rbm_pgm._support.budget import require_room
from rbm_pgm._support.errors import InputError
from rbm_pgm.adapters.attributes import fill_graph, read_layers
from rbm_pgm.adapters.embedding import rbm_of
from rbm_pgm.adapters.pairwise import Visible
from rbm_pgm.adapters.pgmpy.factors import NUMBERED, read_factors
from rbm_pgm.adapters.pgmpy.log_network import log_network, potentials
from rbm_pgm.model.rbm import RBM, check_model

if TYPE_CHECKING:
    from rbm_pgm.adapters.pgmpy.classes import DiscreteMarkovNetwork, FactorGraph

# Measured, for an edge with its factor.
_EDGE_BYTES = 1500.0


def to_markov_network(rbm: RBM) -> DiscreteMarkovNetwork:
    """A pgmpy network with one stock factor a unit and one an edge.

    Parameters
    ----------
    rbm : RBM
        The model.

    Returns
    -------
    pgmpy.models.DiscreteMarkovNetwork
        Its factors multiply to exp(−E), and have the model's `state_names`. Its graph has the
        attributes of `to_graph`.

    Raises
    ------
    InputError
        If a potential does not fit in float64, as for a weight beyond ±708.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> network = rp.to_markov_network(rp.RBM(np.full((2, 2), np.log(2)), [0, 0], [0, 0]))
    >>> len(network.factors), round(float(network.get_partition_function()), 9)
    (8, 47.0)
    """
    size = _EDGE_BYTES * check_model(rbm).n_edges
    require_room(size, f"a network of {rbm.n_edges:,} edges", "ask rp.infer, which needs none")
    logs = log_network(rbm)
    tables = potentials(logs, rbm.names)

    from rbm_pgm.adapters.pgmpy.classes import DiscreteMarkovNetwork, stock_factors

    network = DiscreteMarkovNetwork(latents=[])
    states = {name: rbm.state_names.get(name, NUMBERED) for name in rbm.names}
    names = np.array(rbm.names, dtype=object)
    with _collector_paused():
        fill_graph(network, rbm)
        # `add_factors` would list all the nodes again for each factor.
        network.factors += stock_factors(names[:, None].tolist(), tables.units, states)
        network.factors += stock_factors(names[logs.edges].tolist(), tables.edges, states)
    return network


def from_markov_network(
    network: DiscreteMarkovNetwork | FactorGraph,
    visible: Visible = None,
    *,
    add_hidden: bool = False,
) -> RBM:
    """The RBM of a binary, pairwise network with positive tables. It has the same log Z.

    Parameters
    ----------
    network : pgmpy DiscreteMarkovNetwork or FactorGraph
        Scopes may be repeated or reversed.
    visible : list of nodes, optional
        The visible layer, in the order wanted; see `from_graph`.
    add_hidden : bool, default False
        Take a network that is not bipartite, by adding hidden units; see `from_graph`.

    Returns
    -------
    RBM
        Its units are named `str(node)`, and keep the names of their states. Of 1/0, yes/no,
        true/false, on/off and +1/−1 the first is state 1, in whichever order they are listed. Of
        other names it is the second.

    Raises
    ------
    InputError
        If a variable is not binary, a factor spans more than two or holds a zero, or an edge
        breaks the layers.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> from pgmpy.factors.discrete import DiscreteFactor
    >>> from pgmpy.models import DiscreteMarkovNetwork
    >>> network = DiscreteMarkovNetwork([("a", "b")])
    >>> states = {"a": ["yes", "no"], "b": ["yes", "no"]}
    >>> network.add_factors(DiscreteFactor(["a", "b"], [2, 2], [4, 4, 1, 1], states))
    >>> rbm = rp.from_markov_network(network, visible=["a"])
    >>> rbm.state_names["a"], rp.infer(rbm).marginals.visible.round(9).tolist()
    (('no', 'yes'), [0.8])
    """
    pairwise, states = read_factors(network, visible)
    pairwise.state_names = states.for_rbm()
    # The two sides of a factor graph, which has more nodes than variables, are not layers.
    if len(network) == len(pairwise.nodes):
        read_layers(pairwise, network)
    if pairwise.pins:
        name, state = next(iter(pairwise.pins.items()))
        raise InputError(
            f"a table of {name!r} holds a zero, which no finite bias gives; make it positive and "
            f"pass the evidence {{{name!r}: {pairwise.state_names[name][state]!r}}} instead, "
            "or use rp.RBMInference, which does so by itself"
        )
    return rbm_of(pairwise, add_hidden)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Python would search the growing heap of factors for garbage, for most of the time taken."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
