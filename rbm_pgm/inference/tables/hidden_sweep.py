"""What the two sweeps over the hidden states share, for rows that observe no hidden unit.

The log weight of h given a row is h · (the row's fields) + Σ softplus(field of a gap given h).
The states are cut into *tiles*, within which only the last few units vary. A *run* is a range of
tiles, and is one thread's job at a time. A first pass finds each row's total weight. A second finds
the moments. It visits a tile only for the rows that have weight in it, and a row with many observed
cells has weight in few.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from rbm_pgm._support.arrays import Array, all_states, bits_of, sigmoid, subset_sums
from rbm_pgm._support.budget import Cost, power_of_two
from rbm_pgm._support.parallel import ordered_map
from rbm_pgm._support.progress import tracked
from rbm_pgm.engines import rates
from rbm_pgm.engines.sweep.slabs import MAX_SWEPT_UNITS
from rbm_pgm.inference.tables.listing import batches, observed_ones, observed_terms, weight_rows
from rbm_pgm.inference.tables.method import Method, RowResults
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.statistics import add_statistics

# How many hidden units vary within a tile.
TILE_BITS = 8
# Picking rows out costs more than it saves unless it leaves out this share of them.
_WORTH_SKIPPING = 0.1
# Two fields within this range can be exponentiated apart, and their sum's sigmoid found from that.
_SEPARABLE_FIELD = 300.0
# The most entries that a sweep keeps from its first pass for its second.
KEPT_ENTRIES = 1 << 23
# All the tiles that are skipped for a row hold less than this share of its weight.
_SKIPPED_SHARE = 1e-11
# Starting threads pays only for a pass longer than this.
_THREADED_EFFORT = 0.01
# If listing a row's gaps takes less effort than this, no sweep is considered for it.
_QUICK_EFFORT = 2e-6
# A run has up to 2^7 tiles. A small sweep has shorter runs, so that threads have 2^3 of them to
# share, but none is under 2^3 tiles, as each run has sums of its own to set up.
_RUN_BITS, _LEAST_RUN_BITS, _RUN_COUNT_BITS = 7, 3, 3

T = TypeVar("T")
Count = TypeVar("Count", float, Array)


def mean_effort(n: int, means: Count) -> Count:
    """The effort to find this many gaps' means given every hidden state."""
    calls = power_of_two(n - TILE_BITS) * rates.TILE_CALL
    return means * power_of_two(n) * rates.TILE_MEAN_ENTRY + calls


def row_mean_effort(n: int, means: Count) -> Count:
    """The most that a row adds to `mean_effort`: less if its weight lies in few tiles."""
    return (means + n) * power_of_two(n) * rates.TILE_MEAN_TERM_VECTOR


def rows_where(wanted: Array) -> Array | slice:
    """An index that picks at least the wanted rows."""
    rows = np.flatnonzero(wanted)
    return rows if len(rows) < (1 - _WORTH_SKIPPING) * len(wanted) else slice(None)


class Tile(NamedTuple):
    """The rows that have weight in a tile. P(state | row) is weights[row, state] · factors[state].

    `gaps` says which of the units are gaps in each row of the sweep; None if all rows agree.
    """

    number: int
    rows: Array | slice
    weights: Array
    factors: Array | float = 1.0
    gaps: Array | None = None


class GapMeans:
    """P(unit = 1 | h) for the visible units with these weights and biases."""

    def __init__(self, weights: Array, biases: Array, tile_bits: int) -> None:
        self._weights, self._biases, self._tile_bits = weights, biases, tile_bits
        self.count, self.n = weights.shape
        self._fields = subset_sums(weights[:, self.n - tile_bits :].T)
        separable = np.abs(self._fields).max(initial=0) <= _SEPARABLE_FIELD
        self._odds_against = np.exp(-self._fields) if separable else None

    def of_tile(self, tile: int) -> tuple[Array, Array]:
        """The tile's states with a last column of ones, and the means given each."""
        first = bits_of(tile << self._tile_bits, self.n).astype(np.float64)
        states = np.tile(np.append(first, 1.0), (1 << self._tile_bits, 1))
        states[:, self.n - self._tile_bits : -1] = all_states(self._tile_bits)
        fields = self._weights @ first + self._biases
        if self._odds_against is None:
            return states, sigmoid(self._fields + fields)
        # Past the clip, every state of the tile leaves the mean within e^−300 of 0 or 1.
        odds = np.exp(fields.clip(-2 * _SEPARABLE_FIELD, 2 * _SEPARABLE_FIELD))
        means = self._odds_against + odds
        return states, np.divide(odds, means, out=means)


class TileSums:
    """Over some tiles, each row's E[(h, 1)], and its gaps' means.

    Given the rows' `shares`, it holds `pairs`, Σ share · E[gap ⊗ (h, 1)], in place of those means.
    """

    def __init__(
        self, means: GapMeans, rows: int, shares: Array | None, tiles: Iterable[Tile]
    ) -> None:
        self._n, width = means.n, means.n + 1 + (means.count if shares is None else 0)
        self._sums, self.pairs = np.zeros((rows, width)), np.zeros((means.count, means.n + 1))
        products = np.empty((rows, width))
        for tile in tiles:
            states, given_state = means.of_tile(tile.number)
            terms = np.hstack([states, given_state]) if shares is None else states.copy()
            terms *= tile.factors
            scratch = products[: len(tile.weights)]
            self._sums[tile.rows] += np.matmul(tile.weights, terms, out=scratch)
            if shares is None:
                continue
            if tile.gaps is None:
                given_state *= (shares[tile.rows] @ tile.weights)[:, None]
            else:
                given_state *= tile.weights.T @ (tile.gaps[tile.rows] * shares[tile.rows, None])
            self.pairs += given_state.T @ terms

    def add(self, other: "TileSums") -> None:
        self._sums += other._sums
        self.pairs += other.pairs

    def row_means(self, rows: Array) -> tuple[Array, Array]:
        """These rows' E[h] and their gaps' means, once every tile has been added."""
        hidden, totals, gaps = np.split(self._sums[rows], [self._n, self._n + 1], axis=1)
        return hidden / totals, gaps / totals


def _run_bits(n: int) -> int:
    bits = max(n - TILE_BITS, 0)
    return min(max(bits - _RUN_COUNT_BITS, _LEAST_RUN_BITS), _RUN_BITS, bits)


class SweepMethod(Method):
    """The costs of a `HiddenSweep`, and running one on each group of rows."""

    sweep: "type[HiddenSweep]"

    def row_efforts(self, rows: Array, best: Array) -> tuple[Array, Array]:
        n, efforts, labels = self.rbm.shape[1], np.full(len(rows), np.inf), np.zeros_like(rows)
        suited = (self.hidden_gaps[rows] == n) & (self.gaps[rows] > 0) & (best > _QUICK_EFFORT)
        if suited.any() and 0 < n <= MAX_SWEPT_UNITS:
            efforts[suited], labels[suited] = self.sweep_efforts(rows[suited], best[suited])
        return efforts, labels

    @abstractmethod
    def sweep_efforts(self, rows: Array, best: Array) -> tuple[Array, Array]:
        """`row_efforts`, for rows that have gaps and observe no hidden unit."""

    def cost(self, rows: Array, effort: float) -> Cost:
        (m, n), count, threads = self.rbm.shape, len(rows), self._threads(effort)
        # Each thread has a copy of the rows, a tile's tables, and its run's sums.
        tile = 1 << min(n, TILE_BITS)
        per_thread = count * (4 * m + 4 * tile) + 5 * tile * (m + n)
        entries = (threads + 1) * per_thread + 8 * m * n + min(count * 2.0**n / tile, KEPT_ENTRIES)
        work = f"2^{n} states × {count:,} rows"
        # A sweep that takes longer than loading numba will have loaded it.
        memory = 8.0 * entries + rates.NUMBA_BYTES * (effort > rates.NUMBA_START)
        return Cost(effort, memory, work, speed=rates.vector_speed(threads))

    def run(self, results: RowResults, rows: Array, cost: Cost) -> Array:
        threads = self._threads(cost.effort)
        return rows[~self.sweep(results, self.distinct.first[rows], threads, cost.seconds).answer()]

    def _threads(self, effort: float) -> int:
        n = self.rbm.shape[1]
        runs = 1 << (max(n - TILE_BITS, 0) - _run_bits(n))
        return min(self.prior.settings.local_threads(), runs) if effort > _THREADED_EFFORT else 1


class HiddenSweep(ABC):
    """A sweep for some rows of a block. The hidden units are taken in `order`.

    Attributes
    ----------
    units
        The visible units that are a gap in some row; `couplings` and `biases` are theirs.
    fields
        What each row's observed cells add to the hidden fields, plus the hidden biases.
    tile_bits
        How many hidden units vary within a tile.
    """

    def __init__(self, results: RowResults, rows: Array, threads: int, seconds: float) -> None:
        self.results, self.rows, self._seconds = results, rows, seconds
        self._threads = threads
        self.states = results.visible.states[rows]
        self.units = np.flatnonzero(self.states.min(axis=0) == FREE)
        self._constants, fields = np.empty(len(rows)), np.empty((len(rows), results.rbm.shape[1]))
        for batch in batches(results.rbm, len(rows)):
            on = observed_ones(self.states[batch])
            self._constants[batch], fields[batch] = observed_terms(results.rbm, on)
        # With the units whose fields vary most across rows first, a row's weight is in few tiles.
        self.order = np.argsort(-fields.var(axis=0), kind="stable")
        self.fields, self.n = fields[:, self.order], len(self.order)
        self.couplings = weight_rows(results.rbm, self.units)[:, self.order]
        self.biases = results.rbm.visible_bias[self.units]
        self.tile_bits = min(self.n, TILE_BITS)

    @abstractmethod
    def log_weights(self) -> Array:
        """Each row's log weight, less `log_constant` and its observed a·v; NaN on underflow."""

    @abstractmethod
    def tiles(self, run: range, log_weights: Array) -> Iterator[Tile]:
        """The run's tiles, each with the rows for which it is `significant`."""

    def answer(self) -> Array:
        """Fill in the results. Returns which rows that was possible for."""
        results, log_weights = self.results, self.log_weights()
        done = ~np.isnan(log_weights)
        results.log_weights[self.rows[done]] = (self._constants + log_weights)[done]
        if done.any() and (results.statistics is not None or results.means.size):
            # A weight of +∞ leaves a row no share in any tile.
            self._find_moments(np.where(done, log_weights, np.inf), done)
        return done

    def significant(self, shares: Array) -> Array:
        """Which (tile, row) pairs of a run to visit, given each row's share of weight in each."""
        ordered = np.sort(shares, axis=0)
        skipped = ordered.cumsum(axis=0) <= _SKIPPED_SHARE / len(self.runs())
        return shares >= np.where(skipped, np.inf, ordered).min(axis=0)

    def runs(self) -> range:
        """The first tile of each run. The cut depends on the number of hidden units alone."""
        return range(0, 1 << (self.n - self.tile_bits), 1 << _run_bits(self.n))

    def over(self, runs: range, function: Callable[[range], T]) -> Iterator[T]:
        """The function of each run, in order, so that sums do not depend on the threads."""
        tiles = (range(first, first + runs.step) for first in runs)
        parts = ordered_map(function, tiles, min(self._threads, len(runs)))
        return tracked(parts, "hidden states", len(runs), self._seconds)

    def _find_moments(self, log_weights: Array, done: Array) -> None:
        results, total = self.results, self.results.statistics
        needed = results.visible.wanted[self.units] | (total is not None)
        means = GapMeans(self.couplings[needed], self.biases[needed], self.tile_bits)
        shares = None if total is None else results.shares[self.rows]

        def of_tiles(tiles: Iterable[Tile]) -> TileSums:
            return TileSums(means, len(self.rows), shares, tiles)

        sums = of_tiles(())
        for part in self.over(self.runs(), lambda run: of_tiles(self.tiles(run, log_weights))):
            sums.add(part)
        rows, restored = self.rows[done], np.argsort(self.order)
        hidden, gaps = sums.row_means(done)
        hidden = hidden[:, restored]
        if total is None:
            results.record(results.visible, rows, self.units[needed], gaps)
            units = np.flatnonzero(results.hidden.wanted)
            results.record(results.hidden, rows, units, hidden[:, units])
        else:
            add_statistics(total, observed_ones(self.states[done]), hidden, results.shares[rows])
            total.weights[self.units] += sums.pairs[:, restored]
            total.visible_bias[self.units] += sums.pairs[:, -1]
