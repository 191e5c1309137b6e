"""An RBM's Markov network in logs, and as float64 potentials whose product is exp(−E).

Every pgmpy network and UAI file is made from these.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm.model.rbm import RBM

# exp of anything larger overflows, and of its negative loses digits.
_MAX_LOG = 708.0
# While the positive parameters sum to less, no partial product of the plain tables overflows,
# and one that underflows is below the rounding of Z.
_SAFE_LOG = 600.0
_BALANCING_ROUNDS = 50


class LogNetwork(NamedTuple):
    """A graph with one table of logs a node and one an edge. With the constant they sum to −E.

    Attributes
    ----------
    edges : (edges, 2) array
        The two nodes of each edge, visible first. A node is an index into `rbm.names`.
    node_tables : (nodes, 2) array
    edge_tables : (edges, 2, 2) array
        The axes follow `edges`.
    log_constant : float
    """

    edges: Array
    node_tables: Array
    edge_tables: Array
    log_constant: float

    def scopes(self) -> list[list[int]]:
        """The nodes of each factor: first every node alone, then every edge."""
        return [[node] for node in range(len(self.node_tables))] + self.edges.tolist()

    def factors(self) -> Iterator[tuple[list[int], Array]]:
        """Each factor's scope and its table of logs."""
        return zip(self.scopes(), [*self.node_tables, *self.edge_tables], strict=True)


def log_network(rbm: RBM) -> LogNetwork:
    """The tables [0, bias] and [[0, 0], [0, weight]], which hold parameters of any size."""
    nodes, edges = np.zeros((len(rbm.names), 2)), np.zeros((rbm.n_edges, 2, 2))
    nodes[:, 1], edges[:, 1, 1] = rbm.biases, rbm.edge_weights
    return LogNetwork(rbm.edge_units, nodes, edges, rbm.log_constant)


class Potentials(NamedTuple):
    """`units` is (m + n, 2). `edges` is (edges, 2, 2), with axes visible and hidden."""

    units: Array
    edges: Array


def potentials(network: LogNetwork, names: Sequence[str]) -> Potentials:
    """The exponentials of the tables where that is safe, with the constant spread over them."""
    units, edges, constant = network.node_tables, network.edge_tables, network.log_constant
    parameters = np.append(units[:, 1], edges[:, 1, 1])
    if np.abs(parameters).max(initial=0) > _MAX_LOG:
        index = np.abs(parameters).argmax()
        scope = tuple(names[unit] for unit in network.scopes()[index])
        raise _too_large(f"{scope}", parameters[index])
    candidates = [Potentials(units + constant / max(len(units), 1), edges)]
    growth = parameters.clip(min=0).sum() + abs(constant) + len(units) * np.log(2)
    if growth > _SAFE_LOG and len(units):
        candidates.insert(0, _balanced(network))
    for logs in candidates:
        fits = all(np.abs(tables).max(initial=0) <= _MAX_LOG for tables in logs)
        if fits and (len(units) or not constant):
            return Potentials(*map(np.exp, logs))
    raise _too_large("log_constant", constant)


def _balanced(network: LogNetwork) -> Potentials:
    """The same product, from tables that peak together and at the same height.

    Large weights usually come with large biases of the other sign, and a partial product that
    has met only one kind leaves float64's range although Z does not. Max-sum diffusion moves
    each bias onto the edges that it offsets.
    """
    # With the edges on the last axis, each entry of all the tables is one contiguous array.
    units, entries = network.node_tables.copy(), network.edge_tables.transpose(1, 2, 0).copy()
    sides = list(zip(network.edges.T.copy(), (entries, entries.swapaxes(0, 1)), strict=True))
    holders = 1 + np.bincount(network.edges.ravel(), minlength=len(units))
    for _ in range(_BALANCING_ROUNDS):
        for ends, (off, on) in sides:
            gains = np.maximum(*on) - np.maximum(*off)
            shares = (units[:, 1] + np.bincount(ends, gains, len(units))) / holders
            moved = shares[ends] - gains
            on += moved
            units[:, 1] -= np.bincount(ends, moved, len(units))
    edges = entries.transpose(2, 0, 1)
    unit_peaks, edge_peaks = units.max(axis=1), entries.max(axis=(0, 1))
    total = unit_peaks.sum() + edge_peaks.sum() + network.log_constant
    height = total / (len(units) + len(edges))
    return Potentials(
        units + (height - unit_peaks)[:, None], edges + (height - edge_peaks)[:, None, None]
    )


def _too_large(place: str, log: float) -> InputError:
    return InputError(
        f"the potential for {place} would be exp({log:g}), which float64 cannot hold; "
        f"rp.infer and the .npz and .graphml formats work in logs "
        "and take this model"
    )
