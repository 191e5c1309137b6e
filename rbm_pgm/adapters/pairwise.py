"""A binary pairwise network, as every source of graphs and factors is read, and its RBM.

Variables are numbers here, and `pairs` has one row of two variables for each edge.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.model.couplings import sparse_matrix
from rbm_pgm.model.inputs import unit_indices
from rbm_pgm.model.names import Names
from rbm_pgm.model.rbm import RBM, check_model, derive
from rbm_pgm.model.reductions import component_labels

Visible: TypeAlias = Iterable[Hashable] | None

_MOST_CYCLE_NODES_SHOWN = 15
VISIBLE, HIDDEN, UNSTATED = 0, 1, -1

_LAYER_NAME = re.compile(r"[vh][0-9]{1,18}")


class Layers(NamedTuple):
    """The nodes of each layer in the order of its units, and whether the split is a guess."""

    visible: Array
    hidden: Array
    guessed: bool


class NotLayeredError(InputError):
    """An edge lies within a layer. `network` is what was read, for a caller that can add units."""

    network: "PairwiseModel"


class PairwiseModel:
    """The terms of −E over numbered variables, and what their source says about layers.

    Attributes
    ----------
    pairs, weights
        Each row of `pairs` adds its weight · x · y. A pair may recur, either way round.
    pins
        The variables, by name, that a zero in a unary table holds in one state.
    state_names
        As in `RBM`.
    chosen
        The visible variables in order, if the user has named them.
    sides
        For each variable, VISIBLE or HIDDEN where the source says which, and else UNSTATED.
    sides_guessed
        Whether the source says that its sides are a guess.
    in_order
        Whether the source vouches for its order, so that names such as v0 are not sorted.
    """

    def __init__(self, nodes: Iterable[Hashable], visible: Visible = None) -> None:
        self.nodes = list(nodes)
        self.names = tuple(map(str, self.nodes))
        if len(set(self.names)) < len(self.names):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(
                f"two variables have the same name as text: {listing(repeated)}; rename one"
            )
        self.bias = np.zeros(len(self.nodes))
        self.pairs, self.weights = np.empty((0, 2), dtype=np.intp), np.empty(0)
        self.constants: list[float] = []
        self.pins: dict[str, int] = {}
        self.state_names: dict[str, Any] = {}
        self.chosen = None if visible is None else _chosen_nodes(self.names, visible)
        self.sides = np.full(len(self.nodes), UNSTATED)
        self.sides_guessed = self.in_order = False

    def add_edges(self, pairs: Any, weights: Any) -> None:
        """Add weight · x · y for each pair."""
        self.pairs = np.concatenate([self.pairs, np.asarray(pairs, dtype=np.intp).reshape(-1, 2)])
        self.weights = np.concatenate([self.weights, np.asarray(weights, dtype=np.float64)])

    def add_tables(self, scopes: Any, logs: Any, arity: int) -> None:
        """Add factors over `arity` variables, from their log tables, last variable fastest."""
        logs = np.array(logs, dtype=np.float64).reshape(-1, 1 << arity)
        scopes = np.asarray(scopes, dtype=np.intp).reshape(len(logs), arity)
        if arity == 1:
            self._take_pins(scopes[:, 0], logs)
        if (is_bad := ~np.isfinite(logs).all(axis=1)).any():
            row = is_bad.argmax()
            zero = np.isneginf(logs[row]).any()
            cause = "a zero, which no finite weight gives" if zero else "a negative, inf or NaN"
            scope = listing(self.names[variable] for variable in scopes[row])
            raise InputError(f"the table over ({scope}) holds {cause}")
        self.constants.append(math.fsum(logs[:, 0]))
        for axis in range(arity):
            gains = logs[:, 1 << (arity - 1 - axis)] - logs[:, 0]
            self.bias += np.bincount(scopes[:, axis], gains, len(self.bias))
        if arity == 2:
            self.add_edges(scopes, (logs[:, 3] - logs[:, 2]) - (logs[:, 1] - logs[:, 0]))

    def _take_pins(self, variables: Array, logs: Array) -> None:
        for row, ruled_out in np.argwhere(np.isneginf(logs)).tolist():
            name, state = self.names[variables[row]], 1 - ruled_out
            if self.pins.setdefault(name, state) != state or np.isneginf(logs[row, state]):
                raise InputError(f"the tables of {name!r} give both its states weight 0")
            logs[row, ruled_out] = logs[row, state]

    def to_rbm(self) -> RBM:
        """The RBM with just these variables, or `NotLayeredError`."""
        own, other = _two_sides(len(self.names), self.pairs)
        if len(odd := np.flatnonzero(own == other)):
            cycle = [self.names[node] for node in _odd_cycle(len(own), self.pairs, odd[0])]
            raise self._not_layered(
                f"not an RBM: the graph is not bipartite, as it has an odd cycle of length "
                f"{len(cycle)}: {listing(cycle, _MOST_CYCLE_NODES_SHOWN)}; pass"
            )
        sides = self.stated_sides()
        if sides is None:
            sides = sides_by_name(self.names)
            if (sides[self.pairs[:, 0]] == sides[self.pairs[:, 1]]).any():
                sides[:] = UNSTATED
        is_hidden, guessed = _assign_layers(sides, own, other)
        self.check_hidden_layer(is_hidden, self.pairs)
        if len(within := self.pairs[edges_within(~is_hidden, self.pairs)]):
            cause = _share_an_edge(self.names, within[0], "visible")
            raise self._not_layered(f"{cause}; make one of them hidden, or pass")
        return self.rbm_with_layers(self.layers(is_hidden, guessed))

    def stated_sides(self) -> Array | None:
        """The sides that the user gave, or else those that the source did, if any."""
        if self.chosen is None:
            return self.sides if (self.sides != UNSTATED).any() else None
        sides = np.full(len(self.names), HIDDEN)
        sides[self.chosen] = VISIBLE
        return sides

    def check_hidden_layer(self, is_hidden: Array, pairs: Array) -> None:
        """Refuse an edge between two hidden variables."""
        if len(within := pairs[edges_within(is_hidden, pairs)]):
            cause = _share_an_edge(self.names, within[0], "hidden")
            if self.chosen is None:
                raise self._not_layered(f"{cause}; make one of them visible, or pass")
            raise InputError(f"{cause}; add one of them to visible=")

    def layers(self, is_hidden: Array, guessed: bool) -> Layers:
        """The two layers, each in the order of its units."""
        visible, hidden = np.flatnonzero(~is_hidden), np.flatnonzero(is_hidden)
        if not self.in_order:
            visible, hidden = by_number(self.names, visible), by_number(self.names, hidden)
        if self.chosen is None:
            return Layers(visible, hidden, guessed or self.sides_guessed)
        return Layers(np.array(self.chosen, dtype=np.intp), hidden, False)

    def rbm_with_layers(self, layers: Layers) -> RBM:
        """The RBM of the biases, the constant, and those edges that join the two layers."""
        order, m = np.append(layers.visible, layers.hidden), len(layers.visible)
        ends = np.sort(order.argsort()[self.pairs], axis=1)
        joins = (ends[:, 0] < m) & (ends[:, 1] >= m)
        edges, names = (ends[joins, 0], ends[joins, 1] - m), np.array(self.names, dtype=object)
        named = filter(self.state_names.__contains__, names[order])
        return RBM(
            sparse_matrix((m, len(layers.hidden)), edges, self.weights[joins]),
            self.bias[layers.visible],
            self.bias[layers.hidden],
            log_constant=math.fsum(self.constants),
            visible_names=names[layers.visible],
            hidden_names=names[layers.hidden],
            state_names={name: self.state_names[name] for name in named},
            layers_guessed=layers.guessed,
        )

    def _not_layered(self, lead: str) -> NotLayeredError:
        error = NotLayeredError(
            f"{lead} add_hidden=True, which turns each edge within a layer into a hidden unit "
            "and keeps the distribution"
        )
        error.network = self
        return error


def _share_an_edge(names: Sequence[str], pair: Array, layer: str) -> str:
    return f"{names[pair[0]]!r} and {names[pair[1]]!r} share an edge, but both would be {layer}"


def with_visible(rbm: RBM, visible: Iterable[Hashable]) -> RBM:
    """The same distribution with exactly these units, in this order, as its visible layer.

    Parameters
    ----------
    rbm : RBM
        The model.
    visible : list of str
        One end of every edge. A set, which has no order, leaves the units in theirs.

    Returns
    -------
    RBM
        Its layers are no longer a guess. It keeps `state_names` and `pinned`.

    Raises
    ------
    InputError
        If a name is unknown, or an edge would lie within a layer.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rp.with_visible(rp.RBM.random(3, 2, rng=0), ["h1", "h0"]).names
    ('h1', 'h0', 'v0', 'v1', 'v2')
    """
    model = PairwiseModel(check_model(rbm).names)
    model.chosen = _chosen_nodes(model.names, visible)
    model.bias, model.constants, model.in_order = rbm.biases, [rbm.log_constant], True
    model.state_names = dict(rbm.state_names)
    model.add_edges(rbm.edge_units, rbm.edge_weights)
    is_hidden = ~np.isin(np.arange(len(model.names)), model.chosen)
    if len(within := model.pairs[np.equal(*is_hidden[model.pairs.T])]):
        layer = "hidden" if is_hidden[within[0, 0]] else "visible"
        cause = _share_an_edge(rbm.names, within[0], layer)
        raise InputError(f"{cause}; name one end of every edge as visible")
    return derive(model.rbm_with_layers(model.layers(is_hidden, False)), pinned=dict(rbm.pinned))


def _chosen_nodes(names: Names, visible: Iterable[Hashable]) -> list[int]:
    """The nodes that a `visible` argument names, in its order. A set has none of its own."""
    if not isinstance(visible, Iterable):
        raise InputError(f"visible must be a list of names, not {visible!r}")
    nodes = unit_indices(names, visible if isinstance(visible, str) else map(str, visible))
    if isinstance(visible, set | frozenset):
        return by_number(names, np.sort(np.array(nodes, dtype=np.intp))).tolist()
    return nodes


def by_number(names: Names, nodes: Array) -> Array:
    """The nodes sorted, if they are all named like v0 or all like h0, and else as they are."""
    own = [names[node] for node in nodes.tolist()]
    if all(map(_LAYER_NAME.fullmatch, own)) and len({name[0] for name in own}) == 1:
        return nodes[np.argsort([int(name[1:]) for name in own], kind="stable")]
    return nodes


def sides_by_name(names: Names) -> Array:
    """What names such as v0 and h0 say, if all are of that form."""
    if all(map(_LAYER_NAME.fullmatch, names)):
        return np.array([HIDDEN if name[0] == "h" else VISIBLE for name in names], dtype=int)
    return np.full(len(names), UNSTATED)


def edges_within(layer: Array, pairs: Array) -> Array:
    """Whether each edge has both ends among the nodes that a boolean array picks."""
    return layer[pairs[:, 0]] & layer[pairs[:, 1]]


def _two_sides(size: int, pairs: Array) -> tuple[Array, Array]:
    """For each node, a label for its own side of its component, and one for the other side.

    These are the components of the bipartite double cover, in which each node has two copies and
    each edge crosses between them. The copies are connected only if there is an odd cycle.
    """
    if size == 0:
        return np.zeros(0, dtype=int), np.zeros(0, dtype=int)
    first, second = pairs.T
    links = np.append(first, first + size), np.append(second + size, second)
    own, other = component_labels(2 * size, *links).reshape(2, size)
    return own, other


def _assign_layers(sides: Array, own: Array, other: Array) -> tuple[Array, bool]:
    """Which nodes of a bipartite graph are hidden, and whether any component had to be guessed.

    The first node with a stated side orients its component. With none, the first node is visible.
    """
    unstated = sides == UNSTATED
    order = np.argsort(unstated, kind="stable")
    leaders = order[np.unique(np.minimum(own, other)[order], return_index=True)[1]]
    hidden_labels = np.where(sides[leaders] == HIDDEN, own[leaders], other[leaders])
    is_hidden = np.where(unstated, np.isin(own, hidden_labels), sides == HIDDEN)
    return is_hidden, bool(unstated[leaders].any())


def _odd_cycle(size: int, pairs: Array, start: int) -> list[int]:
    """The nodes along an odd cycle near `start`, whose component must have one."""
    from scipy.sparse.csgraph import dijkstra

    ends = pairs[:, 0].astype(np.int32), pairs[:, 1].astype(np.int32)
    graph = sparse_matrix((size, size), ends, np.ones(len(pairs))).tocsr()
    depth, parent = dijkstra(graph, False, start, return_predecessors=True, unweighted=True)
    # An edge between two nodes at one depth closes an odd cycle through their common ancestor.
    level = np.where(depth[ends[0]] == depth[ends[1]], depth[ends[0]], np.inf)
    left, right = ([node] for node in sorted(pairs[level.argmin()].tolist()))
    while left[-1] != right[-1]:
        left.append(int(parent[left[-1]]))
        right.append(int(parent[right[-1]]))
    return left[::-1] + right[:-1]


def independent_nodes(size: int, pairs: Array) -> Array:
    """A large set of nodes that share no edge, as booleans. Those of low degree go first."""
    ends, partners = pairs.ravel(), pairs[:, ::-1].ravel()
    degrees = np.bincount(ends, minlength=size)
    neighbours, stops = partners[ends.argsort(kind="stable")], degrees.cumsum()
    taken = np.ones(size, dtype=bool)
    for node in degrees.argsort(kind="stable").tolist():
        if taken[node]:
            taken[neighbours[stops[node] - degrees[node] : stops[node]]] = False
    return taken
