"""The weights and the mask, kept as matrices or, where few pairs are joined, as a list of edges.

Which of the two a model has depends on its shape and its number of edges alone. Nothing here
checks values: `parameters` does that for what users give.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array, frozen, places_in
from rbm_pgm._support.budget import require_room

# Below this many pairs the matrices are small, and spare loading scipy.sparse.
_SMALL_MATRIX = 1 << 16
# A product with the edges beats one with the matrix once this many pairs share one edge.
_PAIRS_PER_EDGE = 16


class Couplings(ABC):
    """Immutable weights between two layers. Edges are always in order, row by row.

    Attributes
    ----------
    count
        The number of edges.
    edges, values
        Each edge's row and column, and its weight.
    operator
        W for `@`, `.T`, `abs` and `.sum(axis)`: an array or a scipy CSR array, whichever is kept.
    matrix, mask
        Dense arrays. A list of edges makes them when first asked, if the budget has room.
    """

    shape: tuple[int, int]
    count: int
    edges: tuple[Array, Array]
    values: Array
    operator: Any
    matrix: Array
    mask: Array

    @property
    def is_complete(self) -> bool:
        """Whether every pair is an edge."""
        return self.count == self.shape[0] * self.shape[1]

    @abstractmethod
    def transposed(self) -> Couplings:
        """The same edges, with the layers swapped."""

    @abstractmethod
    def select(self, rows: Array, columns: Array) -> Couplings:
        """The edges between these distinct rows and columns, renumbered in the order given."""

    @abstractmethod
    def with_values(self, values: Array) -> Couplings:
        """The same edges, with these weights."""

    @abstractmethod
    def with_matrix(self, matrix: Array) -> Couplings:
        """The same edges, with their weights from a float64 matrix, which may be kept."""

    @abstractmethod
    def column_sums(self, rows: Array) -> Array:
        """The sum of the rows of W that a boolean array picks."""


class DenseCouplings(Couplings):
    """A weight matrix that is 0 off a boolean mask."""

    def __init__(self, matrix: Array, mask: Array, count: int) -> None:
        self.operator = self.matrix = frozen(matrix)
        self.mask, self.shape, self.count = frozen(mask), matrix.shape, count

    @cached_property
    def edges(self) -> tuple[Array, Array]:  # type: ignore[override]
        rows, columns = np.divmod(np.flatnonzero(self.mask), max(self.shape[1], 1))
        return frozen(rows), frozen(columns)

    @property
    def values(self) -> Array:  # type: ignore[override]
        return self.matrix[self.mask]

    def transposed(self) -> Couplings:
        return DenseCouplings(self.matrix.T, self.mask.T, self.count)

    def select(self, rows: Array, columns: Array) -> Couplings:
        if np.array_equal(columns, np.arange(self.shape[1])):
            return from_matrix(self.matrix[rows], self.mask[rows])
        return from_matrix(self.matrix[rows[:, None], columns], self.mask[rows[:, None], columns])

    def with_values(self, values: Array) -> Couplings:
        matrix = np.zeros(self.shape)
        matrix[self.mask] = values
        return DenseCouplings(matrix, self.mask, self.count)

    def with_matrix(self, matrix: Array) -> Couplings:
        matrix = matrix if self.is_complete else np.where(self.mask, matrix, 0.0)
        return DenseCouplings(matrix, self.mask, self.count)

    def column_sums(self, rows: Array) -> Array:
        return self.matrix[rows].sum(axis=0)

    def __reduce__(self) -> tuple[Any, ...]:
        # Copies and pickles leave out the arrays that were cached.
        return DenseCouplings, (self.matrix, self.mask, self.count)


class EdgeCouplings(Couplings):
    """Distinct edges in order, with their weights."""

    def __init__(self, shape: tuple[int, int], rows: Array, columns: Array, values: Array) -> None:
        self.shape, self.count = shape, len(values)
        self.edges, self.values = (frozen(rows), frozen(columns)), frozen(values)

    @cached_property
    def row_starts(self) -> Array:
        """Where each row's edges begin, and last where they all end."""
        return frozen(self.edges[0].searchsorted(np.arange(self.shape[0] + 1)))

    @cached_property
    def operator(self) -> Any:  # type: ignore[override]
        from scipy.sparse import csr_array

        return csr_array((self.values, self.edges[1], self.row_starts), self.shape, copy=True)

    @cached_property
    def matrix(self) -> Array:  # type: ignore[override]
        return frozen(on_pairs(self, self.values, 0.0, "the weights", "edge_weights"))

    @cached_property
    def mask(self) -> Array:  # type: ignore[override]
        return frozen(on_pairs(self, True, False, "the mask", "edges"))

    def transposed(self) -> Couplings:
        return from_edges(self.shape[::-1], self.edges[1], self.edges[0], self.values)

    def select(self, rows: Array, columns: Array) -> Couplings:
        # Only the chosen rows' edges are visited, so splitting into components takes linear time.
        starts = self.row_starts[rows]
        degrees = self.row_starts[rows + 1] - starts
        visited = np.arange(degrees.sum()) + np.repeat(starts + degrees - degrees.cumsum(), degrees)
        places = places_in(columns, self.edges[1][visited])
        kept = places >= 0
        new_rows = np.repeat(np.arange(len(rows)), degrees)[kept]
        shape = len(rows), len(columns)
        return from_edges(shape, new_rows, places[kept], self.values[visited[kept]])

    def with_values(self, values: Array) -> Couplings:
        return EdgeCouplings(self.shape, *self.edges, values)

    def with_matrix(self, matrix: Array) -> Couplings:
        return self.with_values(matrix[self.edges])

    def column_sums(self, rows: Array) -> Array:
        return np.bincount(self.edges[1], self.values * rows[self.edges[0]], self.shape[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return EdgeCouplings, (self.shape, *self.edges, self.values)


def from_matrix(matrix: Array, mask: Array) -> Couplings:
    """From a float64 matrix that is 0 off a boolean mask. Both may be kept, and made read-only."""
    dense = DenseCouplings(matrix, mask, int(np.count_nonzero(mask)))
    if _is_sparse(dense.shape, dense.count):
        return EdgeCouplings(dense.shape, *dense.edges, matrix[dense.edges])
    return dense


def from_edges(shape: tuple[int, int], rows: Array, columns: Array, values: Array) -> Couplings:
    """From edges in any order. The weights of a repeated edge add."""
    if shape[0] * shape[1] <= _SMALL_MATRIX:
        matrix, mask = np.zeros(shape), np.zeros(shape, dtype=bool)
        np.add.at(matrix, (rows, columns), values)
        mask[rows, columns] = True
        return from_matrix(matrix, mask)
    keys, inverse = np.unique(rows.astype(np.int64) * shape[1] + columns, return_inverse=True)
    summed = np.bincount(inverse, values, len(keys)).astype(np.float64, copy=False)
    listed = EdgeCouplings(shape, *np.divmod(keys, max(shape[1], 1)), summed)
    if _is_sparse(shape, listed.count):
        return listed
    return DenseCouplings(listed.matrix, listed.mask, listed.count)


def on_pairs(couplings: Couplings, values: Any, elsewhere: Any, what: str, instead: str) -> Array:
    """An (m, n) array with `values` on the edges, if the default budget has room for it."""
    m, n = couplings.shape
    size = m * n * np.asarray(elsewhere).itemsize
    require_room(size, f"{what} as a dense {m}×{n} array", f"use .{instead}, which lists the edges")
    # Zeros take no memory until they are written to.
    array = np.full((m, n), elsewhere) if elsewhere else np.zeros((m, n), type(elsewhere))
    array[couplings.edges] = values
    return array


def _is_sparse(shape: tuple[int, int], count: int) -> bool:
    return shape[0] * shape[1] > max(_SMALL_MATRIX, _PAIRS_PER_EDGE * count)


def sparse_matrix(shape: tuple[int, int], edges: tuple[Array, Array], values: Array) -> Any:
    """A scipy matrix for `RBM` that stores just these edges, zeros included. Repeated ones add."""
    from scipy.sparse import coo_array

    return coo_array((values, edges), shape=shape)
