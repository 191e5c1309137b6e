"""Any binary pairwise network, as the marginal of an RBM that has some more hidden units.

An edge J·x·y between two visible variables is replaced by a hidden unit h with the weights w and
w·sign(J), and minus half their sum as its bias. Summing h out leaves a table over x and y whose
coupling is 2·log cosh(w/2), so w = 2·arccosh(exp(|J|/2)). Maximising over h leaves the coupling
w itself. The rest of that table is taken out of the two biases and the constant.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbm_pgm._support.arrays import Array, sigmoid
from rbm_pgm.adapters.pairwise import (
    HIDDEN,
    NotLayeredError,
    PairwiseModel,
    edges_within,
    independent_nodes,
    sides_by_name,
)
from rbm_pgm.model.couplings import sparse_matrix
from rbm_pgm.model.inputs import unit_indices
from rbm_pgm.model.names import Names
from rbm_pgm.model.rbm import RBM, with_biases
from rbm_pgm.model.records import Marginals


@dataclass(frozen=True, eq=False)
class Embedding:
    """A network and the RBMs that answer for it. They number their units alike, added ones last.

    Attributes
    ----------
    layered
        The network without the edges that lie within its visible layer.
    variables
        The network's own names, in its source's order.
    ends, couplings
        The two visible units of each of those edges, and its J.
    """

    layered: RBM
    variables: Names
    ends: Array
    couplings: Array

    @classmethod
    def of_rbm(cls, rbm: RBM) -> "Embedding":
        """An RBM, which needs no more units."""
        return cls(rbm, rbm.names, np.empty((0, 2), dtype=np.intp), np.empty(0))

    @property
    def has_added(self) -> bool:
        return len(self.couplings) > 0

    @cached_property
    def units(self) -> Array:
        """The unit of each of `variables`."""
        return np.array(unit_indices(self.layered.names, self.variables), dtype=np.intp)

    @cached_property
    def rbm(self) -> RBM:
        """The RBM that has the network's log Z, and its distribution as a marginal."""
        return self._with_units(self._weights, lambda fields: np.logaddexp(0.0, fields))

    @cached_property
    def map_rbm(self) -> RBM:
        """The RBM whose best state is the network's, and has the same energy."""
        return self._with_units(np.abs(self.couplings), lambda fields: np.maximum(0.0, fields))

    def covers(self, *names: Iterable[str]) -> bool:
        """Whether these name every variable, so that a marginal MAP is the MAP of `map_rbm`."""
        return set().union(*names).issuperset(self.variables)

    def entropy(self, log_z: float, marginals: Marginals) -> float:
        """The entropy of the network's own variables, from the marginals of `rbm`."""
        units, edges = marginals.units, marginals.edges
        size, layered = len(units), self.layered
        keys = self.rbm.edge_units @ np.array([size, 1])
        own = edges[keys.searchsorted(layered.edge_units @ np.array([size, 1]))]
        first, added = self.ends[:, 0], np.arange(len(self.variables), size)
        # E[h·x] is P(x = 1) · P(h = 1 | x alone is on), plus E[x·y] times the change that y
        # makes to that probability, which is sign(J) · tanh(w/2) / 2.
        alone = np.where(self.couplings < 0, sigmoid(self._weights), 0.5)
        excess = edges[keys.searchsorted(first * size + added)] - alone * units[first]
        change = np.maximum(np.tanh(self._weights / 2) / 2, np.finfo(float).tiny)
        gain = np.abs(self.couplings) / change @ excess + layered.edge_weights @ own
        gain += layered.biases @ units[: len(self.variables)]
        return max(float(log_z - layered.log_constant - gain), 0.0)

    @cached_property
    def _weights(self) -> Array:
        """2·arccosh(exp(|J|/2)), in a form that neither overflows nor loses a tiny J."""
        sizes = np.abs(self.couplings)
        return sizes + 2 * np.log1p(np.sqrt(-np.expm1(-sizes)))

    def _with_units(self, sizes: Array, eliminated: Callable[[Array], Array]) -> RBM:
        """`eliminated` gives the log weight that a unit leaves behind, from its field."""
        layered, (m, n), count = self.layered, self.layered.shape, len(sizes)
        if not count:
            return layered
        weights = np.stack([sizes, np.where(self.couplings < 0, -sizes, sizes)], axis=1)
        bias = -weights.sum(axis=1) / 2
        both_off = eliminated(bias)
        gains = eliminated(bias[:, None] + weights) - both_off[:, None]
        rows = np.append(layered.edges[0], self.ends)
        columns = np.append(layered.edges[1], n + np.arange(count).repeat(2))
        values = np.append(layered.edge_weights, weights)
        return RBM(
            sparse_matrix((m, n + count), (rows, columns), values),
            layered.visible_bias - np.bincount(self.ends.ravel(), gains.ravel(), m),
            np.append(layered.hidden_bias, bias),
            log_constant=layered.log_constant - math.fsum(both_off),
            visible_names=layered.visible_names,
            hidden_names=[*layered.hidden_names, *self._added_names()],
            state_names=layered.state_names,
            layers_guessed=layered.layers_guessed,
        )

    def _added_names(self) -> Iterator[str]:
        names, taken = self.layered.names, set(self.variables)
        for first, second in self.ends.tolist():
            name = f"{names[first]}~{names[second]}"
            while name in taken:
                name += "_"
            taken.add(name)
            yield name


def rbm_of(network: PairwiseModel, add_hidden: bool) -> RBM:
    """The RBM that a reader returns."""
    return embed(network).rbm if add_hidden else network.to_rbm()


def embed(network: PairwiseModel, compact: bool = False) -> Embedding:
    """The network with a hidden unit for each edge that breaks its two layers.

    If it has none, nothing is added. Otherwise its variables are visible unless stated not to be.
    With `compact`, for a caller to whom layers mean nothing, many are made hidden instead: that
    adds fewer units, and leaves fewer for the sweep to list.
    """
    with suppress(NotLayeredError):
        return replace(Embedding.of_rbm(network.to_rbm()), variables=network.names)
    size, loops = len(network.names), network.pairs[:, 0] == network.pairs[:, 1]
    pairs, weights = network.pairs[~loops], network.weights[~loops]
    sides = network.stated_sides()
    is_hidden = (sides_by_name(network.names) if sides is None else sides) == HIDDEN
    guessed = False
    if network.chosen is not None:
        network.check_hidden_layer(is_hidden, pairs)
    elif edges_within(is_hidden, pairs).any():
        is_hidden[:] = False
    if compact and network.chosen is None and not is_hidden.any():
        is_hidden, guessed = independent_nodes(size, pairs), True
    layers = network.layers(is_hidden, guessed)
    order, within = np.append(layers.visible, layers.hidden), edges_within(~is_hidden, pairs)
    # Parallel edges become one unit.
    keys = np.sort(order.argsort()[pairs[within]], axis=1) @ np.array([size, 1])
    keys, inverse = np.unique(keys, return_inverse=True)
    couplings = np.bincount(inverse, weights[within], len(keys))
    # A loop is a bias, as x·x = x.
    layered = network.rbm_with_layers(layers)
    looped = np.bincount(network.pairs[loops, 0], network.weights[loops], size)
    layered = with_biases(layered, layered.biases + looped[order])
    return Embedding(layered, network.names, np.stack(np.divmod(keys, size), axis=1), couplings)
