"""Improves an elimination order by simulated annealing on its elimination tree.

In that tree a unit's parent is the first unit of its scope to be eliminated. A *rotation* lets a
unit u and its parent v change places. The children of u whose scopes hold v move to v, and u gets
v's old scope, so only one table changes its size. Rotations connect all orders of a graph.

A rotation is accepted by the Metropolis rule, with the log of the two tables' total size as its
energy. That is local, so that narrow parts of the order improve as fast as the widest.

Sets of units are rows of bits. An *operation* is the work on one word of such a row.
"""

import math
from typing import Any

import numpy as np

from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import count_bits
from rbm_pgm._support.arrays import Array

# At this inverse temperature hardly any rise in energy is accepted.
_LAST_BETA = 40.0
# Reaching a row takes about as long as working on this many words.
_WORDS_PER_ROW = 12
_NONE = -1


@inlined
def _bit(unit: int) -> Any:
    return np.uint64(1) << np.uint64(unit & 63)


@inlined
def _holds(rows: Array, row: int, unit: int) -> bool:
    return bool(rows[row, unit >> 6] & _bit(unit))


@inlined
def _add(rows: Array, target: int, source: int) -> None:
    for word in range(rows.shape[1]):
        rows[target, word] |= rows[source, word]


@inlined
def _size(rows: Array, row: int) -> int:
    size = 0
    for word in range(rows.shape[1]):
        size += count_bits(np.int64(rows[row, word]))
    return size


@inlined
def _adopt(tree: Array, parent: int, child: int) -> None:
    """A row of `tree` holds a unit's parent, its first child and its next sibling."""
    tree[child, 0], tree[child, 2] = parent, tree[parent, 1]
    tree[parent, 1] = child


@inlined
def _build(order: Array, adjacent: Array, scopes: Array, tree: Array) -> None:
    """Fill in the scopes and the tree of an order. The row after the last unit's is the root."""
    root = len(order)
    for unit in order:
        scopes[root, unit >> 6] |= _bit(unit)
    for place, unit in enumerate(order):
        # Until the end, the root's row holds the units that are still to be eliminated.
        scopes[root, unit >> 6] &= ~_bit(unit)
        for word in range(scopes.shape[1]):
            scopes[unit, word] = (scopes[unit, word] | adjacent[unit, word]) & scopes[root, word]
        later = place + 1
        while later < root and not _holds(scopes, unit, order[later]):
            later += 1
        parent = order[later] if later < root else root
        _adopt(tree, parent, unit)
        if parent != root:
            _add(scopes, parent, unit)


@inlined
def _propose(u: int, v: int, adjacent: Array, scopes: Array, tree: Array) -> int:
    """Put v's scope after the rotation in the last row of `scopes`. Returns the rows visited."""
    spare, visited = len(adjacent), 2
    for word in range(scopes.shape[1]):
        scopes[spare, word] = adjacent[v, word] & scopes[v, word]
    for parent in (u, v):
        child = tree[parent, 1]
        while child != _NONE:
            if child != u and _holds(scopes, child, v):
                _add(scopes, spare, child)
            child, visited = tree[child, 2], visited + 1
    scopes[spare, v >> 6] &= ~_bit(v)
    scopes[spare, u >> 6] |= _bit(u)
    return visited


@inlined
def _rotate(u: int, v: int, scopes: Array, tree: Array) -> None:
    above = tree[v, 0]
    firsts = tree[u, 1], tree[v, 1], tree[above, 1]
    tree[u, 1] = tree[v, 1] = tree[above, 1] = _NONE
    for old_parent, first in zip((u, v, above), firsts):  # noqa: B905 (numba has no `strict`)
        child = first
        while child != _NONE:
            following = tree[child, 2]
            if child != u and child != v:
                moves = old_parent == u and _holds(scopes, child, v)
                _adopt(tree, v if moves else old_parent, child)
            child = following
    _adopt(tree, above, u)
    _adopt(tree, u, v)
    for word in range(scopes.shape[1]):
        scopes[u, word], scopes[v, word] = scopes[v, word], scopes[-1, word]


@inlined
def _children_first(tree: Array, order: Array) -> None:
    """The tree's levels from the deepest up, which is an order that has this tree."""
    unread = written = len(order)
    parent = len(order)
    while written:
        child = tree[parent, 1]
        while child != _NONE:
            written -= 1
            order[written], child = child, tree[child, 2]
        unread -= 1
        parent = order[unread]


@kernel
def anneal(
    order: Array, adjacent: Array, operations: float, first_beta: float, seed: int
) -> tuple[Array, Array]:
    """A new order, and the size of each unit's scope. β rises geometrically as it goes."""
    count, words = adjacent.shape
    scopes, tree = np.zeros((count + 1, words), np.uint64), np.full((count + 1, 3), _NONE)
    _build(order, adjacent, scopes, tree)
    sizes = np.array([_size(scopes, unit) for unit in range(count)])
    # log(2^a + 2^b) − log(2^b), at a − b + count.
    differences = (np.arange(2 * count + 1) - count) * math.log(2)
    energies = np.logaddexp(0.0, differences)
    thresholds = -np.log((np.arange(1024) + 0.5) / 1024)
    state, spent = np.uint64(seed), 0.0
    while spent < operations:
        beta, visited = first_beta * (_LAST_BETA / first_beta) ** (spent / operations), 1
        for _ in range(count):
            # Knuth's 64-bit linear congruential generator, of which the high bits are used.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            u = np.int64((state >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
            v = tree[u, 0]
            if v == count:
                continue
            visited += _propose(u, v, adjacent, scopes, tree)
            size, offset = _size(scopes, count), count - sizes[v]
            rise = energies[size + offset] - energies[sizes[u] + offset]
            if beta * rise < thresholds[state >> np.uint64(22) & np.uint64(1023)]:
                _rotate(u, v, scopes, tree)
                sizes[u], sizes[v] = sizes[v], size
        spent += visited * (words + _WORDS_PER_ROW)
    found = np.empty(count, np.int64)
    _children_first(tree, found)
    return found, sizes
