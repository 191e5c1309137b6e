"""The rows that a model is fitted to, with their weights and gaps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbm_pgm._support.arrays import Array, normalise, slices
from rbm_pgm._support.budget import Budget, require_room
from rbm_pgm._support.errors import InputError
from rbm_pgm.model.conditionals import hidden_means
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM, derive
from rbm_pgm.model.rows import Rows

# The table, a fold of it, its distinct rows and their sorting.
_BYTES_PER_CELL = 4
_BLOCK_CELLS = 1 << 18
_ROWS_FOR_HIDDEN_MEANS = 300
# Whole numbers past this are not told apart by float64, so they are no counts.
_LARGEST_COUNT = 2.0**52
# The pseudo-counts of the rarer state over which `pooled_means` averages.
_PSEUDO_COUNTS = np.geomspace(0.03, 30, 16)


@dataclass(frozen=True, eq=False)
class Examples:
    """Checked rows. Row r stands for `counts[r]` observations, each of weight `weights[r]`.

    Attributes
    ----------
    cells
        int8, with `FREE` for a missing cell.
    """

    cells: Array
    counts: Array
    weights: Array

    @classmethod
    def of(cls, rows: Rows, budget: Budget | None = None) -> Examples:
        """From rows whose weights, if they are whole numbers, are taken as counts."""
        if rows.width == 0:
            raise InputError("data has no columns")
        size, shape = _BYTES_PER_CELL * rows.count * rows.width, f"{rows.count:,} × {rows.width:,}"
        require_room(size, f"training on {shape} cells", "train on a part at a time", budget)
        ones = np.ones(rows.count)
        given = ones if rows.weights is None else rows.weights
        are_counts = given.max() <= _LARGEST_COUNT / rows.count and not (given % 1).any()
        examples = cls(rows.to_array(), *((given, ones) if are_counts else (ones, rows.shares)))
        return examples.with_counts(examples.counts * (rows.shares > 0))

    def with_counts(self, counts: Array) -> Examples:
        """The same rows in other numbers, without those that are left with none."""
        kept = slice(None) if counts.all() else counts > 0
        return Examples(self.cells[kept], counts[kept], self.weights[kept])

    @cached_property
    def shares(self) -> Array:
        """Each row's share of the total weight."""
        total = self.counts * self.weights
        return total / total.sum()

    @cached_property
    def size(self) -> float:
        """How many equal observations these are worth (Kish's effective sample size)."""
        weights = self.weights / self.weights.max()
        return float((self.counts @ weights) ** 2 / (self.counts @ weights**2))

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.cells.min() == FREE)

    @cached_property
    def column_counts(self) -> tuple[Array, Array]:
        """For each column, how many of the `size` observations show a 1, and how many a 0."""
        ones, gaps = np.zeros((2, self.cells.shape[1]))
        for rows in slices(len(self.cells), _BLOCK_CELLS // self.cells.shape[1]):
            block, shares = self.cells[rows], self.shares[rows]
            ones += np.einsum("r,rc->c", shares, block == 1)
            if self.has_gaps:
                gaps += np.einsum("r,rc->c", shares, block == FREE)
        return self.size * ones, self.size * np.maximum(1 - ones - gaps, 0)

    @cached_property
    def means(self) -> Array:
        """Each column's chance of 1, smoothed with a pseudo-count of ½ for each state."""
        ones, zeros = self.column_counts
        return (ones + 0.5) / (ones + zeros + 1)

    @property
    def variance(self) -> float:
        """The sum of the columns' variances."""
        return float(self.means @ (1 - self.means))

    @cached_property
    def pooled_means(self) -> Array:
        """Each column's chance of 1, if all those chances come from one beta distribution.

        That prior has the mean of the whole table, and its strength is averaged over a grid. With
        few rows or few ones, this predicts far better than a fixed pseudo-count does.
        """
        from scipy.special import betaln

        ones, zeros = self.column_counts
        mean = (ones.sum() + 0.5) / (ones.sum() + zeros.sum() + 1)
        strengths = _PSEUDO_COUNTS[:, None] / min(mean, 1 - mean)
        alpha, beta = strengths * mean, strengths * (1 - mean)
        log_evidence = (betaln(ones + alpha, zeros + beta) - betaln(alpha, beta)).sum(axis=1)
        return normalise(log_evidence)[1] @ ((ones + alpha) / (ones + zeros + strengths))

    @property
    def smoothing(self) -> Array:
        """What the visible biases' gradient gains if `pooled_means` replace the plain means."""
        ones, zeros = self.column_counts
        return (self.pooled_means * (ones + zeros) - ones) / self.size

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Rows drawn by their weights, with each gap at its column's mean."""
        return self._filled(rng.choice(len(self.cells), count, p=self.shares))

    def hidden_means(self, rbm: RBM) -> Array:
        """The mean of E[h | v], over some of the rows if there are many."""
        # Steps of a large prime reach every row of a short table, and match no long one's period.
        count = len(self.cells)
        taken = np.arange(min(count, _ROWS_FOR_HIDDEN_MEANS)) * (2**31 - 1) % count
        return np.average(hidden_means(rbm, self._filled(taken)), 0, self.shares[taken])

    def _filled(self, rows: Array) -> Array:
        return np.where(self.cells[rows] == FREE, self.means, self.cells[rows])

    def rows(self) -> Rows:
        """All the rows, for the exact likelihood."""
        return _as_rows(self.cells, self.shares)

    @cached_property
    def distinct_rows(self) -> Rows:
        """The same with each row once, which is enough for a mean."""
        return _as_rows(*self.rows().distinct())

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[tuple[Examples, Examples]]:
        """Split the observations into `count` parts, and yield (the rest, the part) for each."""
        order = rng.permutation(len(self.cells))
        cumulative = np.concatenate([[0], self.counts[order].cumsum()])
        for fold in range(count):
            held = np.empty(len(order))
            held[order] = np.diff((cumulative + fold) // count)
            yield self.with_counts(self.counts - held), self.with_counts(held)


def _as_rows(cells: Array, shares: Array) -> Rows:
    if cells.min() != FREE:
        return Rows(cells.view(bool), row_weights=shares)
    values = np.where(cells == FREE, np.float32(np.nan), cells)
    return Rows(values, row_weights=shares, allow_missing=True)


def with_means(rbm: RBM, means: Array) -> RBM:
    """New biases, which give these visible means and hidden means of ½ if weights are small."""
    weights = rbm.couplings.operator
    visible_bias = np.log(means) - np.log1p(-means) - weights @ np.full(rbm.shape[1], 0.5)
    return derive(rbm, visible_bias=visible_bias, hidden_bias=-(means @ weights))
