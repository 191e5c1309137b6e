"""Rows with the same gaps: one sweep of the hidden states serves them all.

A state's weight given a row is the product of the gaps' part, which is the same for every row,
and of the row's own part, which is a product over the hidden units. Within a slab of the sweep
engine, split those units into high and low. The weight is then

    A[high, row] · G[high, low] · B[low, row],

so the sum over the low units is the matrix product G B, for all rows at once.
"""

import math
from collections.abc import Iterator

import numpy as np

from rbm_pgm._support.arrays import Array, bits_of, product_table, softplus_sum
from rbm_pgm._support.budget import power_of_two
from rbm_pgm.engines import compiling, rates
from rbm_pgm.engines.sweep.jobs import Mass
from rbm_pgm.engines.sweep.slabs import MIN_COMPILED_BITS, partition_for
from rbm_pgm.inference.tables import hidden_sweep
from rbm_pgm.inference.tables.hidden_sweep import HiddenSweep, SweepMethod, Tile
from rbm_pgm.inference.tables.listing import field_effort
from rbm_pgm.inference.tables.method import RowResults
from rbm_pgm.model.rbm import derive
from rbm_pgm.model.reductions import restrict

# Entries of G and B below this are dropped, as products that underflow are slow.
_DROPPED = 1e-150
# A, G and B each sum to 1, so what is dropped is far below the rounding of a sum above this.
_LOG_TRUSTED = math.log(_DROPPED) + 40.0


def _gap_efforts(gaps: Array, n: int) -> tuple[Array, Array]:
    """The effort to find G in numpy, and in the sweep engine's kernels."""
    plain = power_of_two(n) * (gaps * rates.SWEEP_PLAIN_TERM + rates.SWEEP_PLAIN_STATE)
    per_state = rates.SWEEP_STATE_VECTOR + gaps * rates.SWEEP_TABULATED_TERM_VECTOR
    call = rates.SWEEP_COMPILED_CALL if n >= MIN_COMPILED_BITS else math.inf
    return plain, call + gaps * rates.SWEEP_TABLES_PER_UNIT + power_of_two(n) * per_state


class SharedGapsSweep(HiddenSweep):
    """For rows that all have the same gaps. A row whose weight underflows is left unanswered."""

    def __init__(self, results: RowResults, rows: Array, threads: int, seconds: float) -> None:
        super().__init__(results, rows, threads, seconds)
        # With the rows' mean field in G, only their differences widen the range of A and B.
        centre = self.fields.mean(axis=0)
        plain, compiled = _gap_efforts(np.array(len(self.units)), self.n)
        compiles = compiling.is_worthwhile(float(plain), float(compiled))
        gaps_alone = restrict(results.rbm, np.append(self.units, results.rbm.shape[0] + self.order))
        sweep = Mass(derive(gaps_alone, hidden_bias=centre), compiles)
        self._slabs, partition = sweep.slabs, sweep.partition
        cuts = [partition.top, self.n - self.tile_bits]
        self._top, high, low = np.split((self.fields - centre).T, cuts)
        self._high, self._low = product_table(high), product_table(low)
        self._low[self._low < _DROPPED] = 0.0
        self._log_scales = softplus_sum(np.vstack([high, low]).T)

    def log_weights(self) -> Array:
        log_weights, ceilings = np.full((2, len(self.rows)), -np.inf)
        slabs = range(0, self.runs().stop, len(self._high))
        for log_scales, totals in self.over(slabs, self._totals):
            with np.errstate(divide="ignore"):
                np.logaddexp(log_weights, log_scales + np.log(totals), out=log_weights)
            np.logaddexp(ceilings, log_scales, out=ceilings)
        return np.where(log_weights > ceilings + _LOG_TRUSTED, log_weights, np.nan)

    def tiles(self, run: range, log_weights: Array) -> Iterator[Tile]:
        log_scales, high, gaps_part = self._factors(run)
        high, low = high * np.exp(log_scales - log_weights), self._low.T.copy()
        is_significant = self.significant(high * (gaps_part @ self._low))
        for place in np.flatnonzero(is_significant.any(axis=1)).tolist():
            rows = hidden_sweep.rows_where(is_significant[place])
            weights = low[rows] * (high[place] * is_significant[place])[rows, None]
            yield Tile(run[place], rows, weights, gaps_part[place, :, None])

    def _factors(self, run: range) -> tuple[Array, Array, Array]:
        """For tiles of one slab: the log of what turns A · G · B into weights, A, and G."""
        slab, first = divmod(run.start, len(self._high))
        log_total, gaps_part = self._slabs.shares(slab)
        gaps_part[gaps_part < _DROPPED] = 0.0
        log_scales = log_total + self._log_scales + bits_of(slab, len(self._top)) @ self._top
        part = slice(first, first + len(run))
        return log_scales, self._high[part], gaps_part.reshape(len(self._high), -1)[part]

    def _totals(self, run: range) -> tuple[Array, Array]:
        log_scales, high, gaps_part = self._factors(run)
        return log_scales, np.einsum("hr,hr->r", high, gaps_part @ self._low)


class SharedGaps(SweepMethod):
    sweep = SharedGapsSweep

    def sweep_efforts(self, rows: Array, best: Array) -> tuple[Array, Array]:
        n, gaps, units = self.rbm.shape[1], self.gaps[rows], self.request.units
        plain, compiled = _gap_efforts(gaps, n)
        per_group = np.minimum(plain, compiled + compiling.LOADING_EFFORT)
        per_group += power_of_two(partition_for(1, n).top) * rates.SHARED_GAPS_SLAB_CALL
        per_row = np.full(len(rows), power_of_two(n) * rates.SHARED_GAPS_ROW_STATE_VECTOR)
        if self.request.moments:
            means = gaps if units is None else np.minimum(gaps, len(units))
            per_group = 2 * per_group + hidden_sweep.mean_effort(n, means)
            per_row = 2 * per_row + hidden_sweep.row_mean_effort(n, means)
        patterns = self.distinct.patterns(rows, self.swapped)
        sizes = np.bincount(patterns)[patterns]
        efforts = (per_group + rates.SHARED_GAPS_CALL) / sizes + per_row
        efforts += rates.SHARED_GAPS_ROW + field_effort(self.rbm)
        # A row on its own is better left to an engine, which can split a sparse model.
        return np.where(sizes > 1, efforts, np.inf), patterns
