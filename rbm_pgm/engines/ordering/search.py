"""The search for a good elimination order.

The minimum-degree order is good on trees and small graphs, and is kept if its tables are small.
Otherwise it and a few orders from `_fronts` are improved by simulated annealing, in rounds. After
each round the worse half is dropped and each of the others gets twice as many operations
(successive halving). The search goes on only while it has cost a small share of what the best order
so far would. It counts operations, not time, so that one graph always gets one order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import combinations
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm.engines.ordering.order import (
    MAX_WIDTH,
    Elimination,
    copied,
    follow,
    minimum_degree,
    neighbours_of,
    with_few_waiting_messages,
)

# Starting the search takes about as long as this many table entries for each unit.
_ENTRIES_PER_UNIT = 20_000
# An operation takes about as long as a table entry. With C the best order's cost, the search stops
# once its operations pass min(_LEAST_SHARE · C + what the last round saved, _LARGEST_SHARE · C).
_LEAST_SHARE, _LARGEST_SHARE = 0.05, 0.5
# The first round makes some tens of rotations for each unit.
_FIRST_OPERATIONS_PER_UNIT = 5000.0
# About two seconds, and a tenth of that for a graph that is still too wide.
_MOST_OPERATIONS, _MOST_OPERATIONS_IF_TOO_WIDE = 4e9, 4e8
# The runs start at these inverse temperatures in turn. A cold run polishes a lattice's order, and
# only a hot one frees that of a Pegasus graph from a poor start.
_FIRST_BETAS = (4.0, 2.0, 1.0)
# An order's cost is its entries plus this many times its widest table, which decides the memory.
# Without that, a Chimera graph would save a tenth of the work by taking 8 times the memory.
_WIDEST_TABLE_PENALTY = 8
# Annealing keeps a bit for each pair of units.
_MOST_ANNEALED_UNITS = 10_000
# A graph this large is tried on a piece first, to give up sooner.
_LARGE_GRAPH, _PIECE = 50_000, 5000
# The test for a dense core is only a shortcut, so it gives up after this many rounds.
_PEELING_ROUNDS = 20
# An order takes up to 2 kB a unit, and each new evidence makes a new graph. So the limit on those
# that are kept is on their total size, with each counted as this much larger for its overheads.
_MOST_KEPT_UNITS, _OVERHEAD_UNITS = 100_000, 100
# A larger graph is slow to embed, and is only within reach if it is long and thin.
_MOST_EMBEDDED_UNITS = 5000
# A lattice's two axes and its two diagonals.
_FRONT_DIRECTIONS = 4
# Each halves the error on a square lattice.
_INVERSE_ITERATIONS = 30
# A slight tilt makes the front advance one unit at a time, without mixing a lattice's columns.
_TILT = 1e-3


class _ScoredOrder(NamedTuple):
    cost: float
    width: int
    units: Array


def for_recent_graphs(function: Callable[..., Any]) -> Any:
    """Cache a function of (units, edges, ...), as a loop asks about one mask again and again."""

    def key(units: Hashable, edges: Array, *others: Hashable) -> Hashable:
        return units, edges.astype(np.int64).tobytes(), others

    def size(order: Sequence[Any] | None) -> int:
        """The last result is kept however large it is, and a failure counts as a large one."""
        units = len(order[0]) if order else _MOST_KEPT_UNITS // 10
        return min(units + _OVERHEAD_UNITS, _MOST_KEPT_UNITS)

    return cached(LRUCache(_MOST_KEPT_UNITS, size), key, Lock())(function)


def fewest_entries(units: int, edges: int) -> float:
    """A lower bound for any order: each edge adds a unit to some message, and 2^x is convex."""
    return units * 2.0 ** min(edges / max(units, 1), 900)


def find_order(
    units: Sequence[int], edges: Array, last: Sequence[int] = (), joined: bool = False
) -> Elimination | None:
    """A good order for a graph, or None if every one tried is wider than `MAX_WIDTH`.

    The units in `last` come last, in the order given if they are `joined` into one table.
    """
    if len(edges) > MAX_WIDTH * len(units) or (joined and len(last) > MAX_WIDTH):
        return None
    best = _best_order(tuple(units), edges)
    if best is None or not last:
        return best
    kept = set(last)
    first = [unit for unit in best.units if unit not in kept]
    neighbours = neighbours_of(units, edges)
    if joined:
        for unit in last:
            neighbours[unit] |= kept - {unit}
        return follow(neighbours, first + list(last))
    found = [follow(copied(neighbours), first + [u for u in best.units if u in kept])]
    # Removing the others first joins the kept units anew, so they get an order of their own too.
    head = follow(copied(neighbours), first + list(last), len(first))
    if head is not None:
        pairs = {pair for scope in head.scopes for pair in combinations(sorted(scope & kept), 2)}
        pairs |= {(u, v) for u in last for v in neighbours[u] & kept if u < v}
        tail = find_order(sorted(kept), np.array(sorted(pairs), dtype=np.int64).reshape(-1, 2))
        found.append(tail and follow(neighbours, first + tail.units))
    return min(filter(None, found), key=lambda order: order.entries, default=None)


@for_recent_graphs
def _best_order(units: tuple[int, ...], edges: Array) -> Elimination | None:
    if _has_dense_core(edges) or (len(units) >= _LARGE_GRAPH and _has_hopeless_piece(edges)):
        return None
    greedy = minimum_degree(neighbours_of(units, edges))
    if len(greedy.units) == len(units) and greedy.entries <= _ENTRIES_PER_UNIT * len(units):
        return greedy
    # From here on the units are numbered from 0.
    names = np.sort(units)
    pairs = names.searchsorted(edges)
    starts = _starting_orders(len(names), pairs, names.searchsorted(greedy.units))
    if len(units) > _MOST_ANNEALED_UNITS:
        found = (follow(neighbours_of(units, edges), names[order].tolist()) for order in starts)
        return min(filter(None, found), key=lambda order: order.entries, default=None)
    best = follow(neighbours_of(units, edges), names[_annealed(list(starts), pairs)].tolist())
    if best is None or best.entries <= _ENTRIES_PER_UNIT * len(units):
        return best
    return follow(neighbours_of(units, edges), with_few_waiting_messages(best))


def _starting_orders(count: int, edges: Array, greedy: Array) -> Iterator[Array]:
    """The minimum-degree order, as far as it got, and each front in a few forms."""
    larger, smaller = _layers(count, edges)
    for number, front in enumerate(_fronts(count, edges)):
        # A layer's units are cheap to eliminate first, and then never enter the front's table.
        for head in (larger,) if number else (larger, smaller, greedy):
            yield np.append(head, front[~np.isin(front, head)])
        # A front can be narrower at its start than at its end, so also try starting at both ends.
        yield np.append(front[: count // 2], front[count // 2 :][::-1])


def _annealed(starts: list[Array], edges: Array) -> Array:
    from rbm_pgm.engines.ordering.rotations import anneal

    count, (first, second) = len(starts[0]), np.vstack([edges, edges[:, ::-1]]).T
    adjacent = np.zeros((count, -(-count // 64)), dtype=np.uint64)
    bits = np.uint64(1) << (second & 63).astype(np.uint64)
    np.bitwise_or.at(adjacent, (first, second >> 6), bits)

    def improved(order: Array, operations: float, seed: int) -> _ScoredOrder:
        order, widths = anneal(
            order, adjacent, operations, _FIRST_BETAS[seed % len(_FIRST_BETAS)], seed
        )
        tables = 2.0 ** np.minimum(widths, 900)
        return _ScoredOrder(
            tables.sum() + _WIDEST_TABLE_PENALTY * tables.max(), widths.max(), order
        )

    by_cost = attrgetter("cost")
    pool = sorted((improved(order, 0.0, 0) for order in starts), key=by_cost)
    spent, saved = 0.0, pool[0].cost
    operations = min(_FIRST_OPERATIONS_PER_UNIT * count, _LARGEST_SHARE * saved // len(pool))
    for number in range(64):
        spent += operations * len(pool)
        best = pool[0]
        most = _MOST_OPERATIONS if best.width <= MAX_WIDTH else _MOST_OPERATIONS_IF_TOO_WIDE
        worthwhile = min(_LEAST_SHARE * best.cost + saved, _LARGEST_SHARE * best.cost)
        if spent > min(worthwhile, most):
            break
        tried = [improved(old.units, operations, number + k) for k, old in enumerate(pool)]
        pool = sorted(map(partial(min, key=by_cost), pool, tried), key=by_cost)
        pool = pool[: max(len(_FIRST_BETAS), len(pool) // 2)]
        operations, saved = 2 * operations, best.cost - pool[0].cost
    return pool[0].units


def _has_dense_core(edges: Array) -> bool:
    """Whether some units all have over `MAX_WIDTH` neighbours among themselves."""
    for _ in range(_PEELING_ROUNDS):
        kept = (np.bincount(edges.ravel())[edges] > MAX_WIDTH).all(axis=1)
        if kept.all():
            return len(edges) > 0
        edges = edges[kept]
    return False


def _has_hopeless_piece(edges: Array) -> bool:
    """Whether the units around the best connected one are too wide even without the others."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order

    degrees = np.bincount(edges.ravel(), minlength=1)
    links = coo_array((np.ones(len(edges)), edges.T), shape=(len(degrees),) * 2)
    piece = np.sort(breadth_first_order(links, degrees.argmax(), directed=False)[0][:_PIECE])
    return find_order(piece.tolist(), edges[np.isin(edges, piece).all(axis=1)]) is None


def _fronts(count: int, edges: Array) -> Iterator[Array]:
    """Orders in which a single front moves across the graph, which suit lattices.

    One is breadth first (Cuthill and McKee's), and the others follow a spectral embedding.
    """
    from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

    adjacency = _adjacency(count, edges)
    yield reverse_cuthill_mckee(adjacency, symmetric_mode=True)
    component = connected_components(adjacency, directed=False)[1]
    in_largest = component == np.bincount(component).argmax()
    largest, others = np.flatnonzero(in_largest), np.flatnonzero(~in_largest)
    for along in _coordinates(adjacency[largest][:, largest]):
        yield np.append(others, largest[np.argsort(along, kind="stable")])


def _layers(count: int, edges: Array) -> tuple[Array, Array]:
    """The two sides of a bipartite graph, with each component's larger side in the first."""
    from scipy.sparse.csgraph import connected_components, dijkstra

    adjacency = _adjacency(count, edges)
    component = connected_components(adjacency, directed=False)[1]
    firsts = np.unique(component, return_index=True)[1]
    is_odd = dijkstra(adjacency, indices=firsts, unweighted=True, min_only=True) % 2 == 1
    odd_are_more = 2 * np.bincount(component, is_odd) > np.bincount(component)
    in_larger = is_odd == odd_are_more[component]
    return np.flatnonzero(in_larger), np.flatnonzero(~in_larger)


def _adjacency(count: int, edges: Array) -> Any:
    from scipy.sparse import coo_array

    links = coo_array((np.ones(len(edges)), edges.T.astype(np.int32)), shape=(count, count))
    return (links + links.T).tocsr()


def _coordinates(adjacency: Any) -> Iterator[Array]:
    """Mixtures of the two smoothest eigenvectors of a connected graph's Laplacian.

    Inverse iteration finds them from a fixed start. Where two eigenvalues are equal, a Lanczos
    solver would let rounding choose the vectors, and so give each processor its own order.
    """
    from scipy.sparse import eye_array
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import splu

    size = adjacency.shape[0]
    if not 8 <= size <= _MOST_EMBEDDED_UNITS:
        return
    x, y = np.random.default_rng(0).random((2, size))
    with single_threaded_blas():
        # The shift is below any second eigenvalue, and makes the matrix invertible.
        solve = splu((laplacian(adjacency) + eye_array(size) / size**2).tocsc()).solve
        for _ in range(_INVERSE_ITERATIONS):
            x, y = solve(x), solve(y)
            x, y = x - x.mean(), y - y.mean()
            x /= np.linalg.norm(x)
            y -= (x @ y) * x
            y /= np.linalg.norm(y)
    # The first eigenvector runs along an oblong lattice. Those of a square one come mixed at any
    # angle, and its axes are where the fourth moment is least.
    axis = np.angle(-np.sum((x + 1j * y) ** 4)) / 4
    for angle in (
        0.0,
        *(axis + turn * math.pi / _FRONT_DIRECTIONS for turn in range(_FRONT_DIRECTIONS)),
    ):
        # Units that a symmetry puts at one point must tie, and not be ordered by rounding errors.
        yield (x * math.cos(angle + _TILT) + y * math.sin(angle + _TILT)).round(8)
