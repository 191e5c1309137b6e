"""Rows whose gaps differ: each unit's softplus term is tabulated once, for all the rows.

A state's log weight given a row is linear in which units are the row's gaps, and in the row's
fields. So a tile's log weights, for all rows, are one matrix product. It is all done in logs,
and holds at any size of weight.
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from rbm_pgm._support.arrays import Array, all_states, bits_of
from rbm_pgm._support.budget import power_of_two
from rbm_pgm.engines import compiling, rates
from rbm_pgm.inference.tables import hidden_sweep
from rbm_pgm.inference.tables.hidden_sweep import TILE_BITS, HiddenSweep, SweepMethod, Tile
from rbm_pgm.inference.tables.listing import field_effort
from rbm_pgm.inference.tables.method import RowResults
from rbm_pgm.model.inputs import FREE

_MOST_HIDDEN = 24
_MOST_ROWS = 2048
# Log weights are clipped at this, as arithmetic that underflows is slow.
_LEAST_LOG = -300.0


def _pass_efforts(units: int, n: int, rows: int) -> tuple[float, float]:
    """The effort to weigh every state in numpy, and in the kernel."""
    calls = power_of_two(max(n - TILE_BITS, 0)) * rates.TILE_CALL
    entries, terms = power_of_two(n) * (units + rows), power_of_two(n) * units * rows
    plain = entries * rates.OWN_GAPS_PLAIN_ENTRY + terms * rates.MULTIPLY_ADD_VECTOR
    compiled = entries * rates.OWN_GAPS_COMPILED_ENTRY_VECTOR
    compiled += terms * rates.OWN_GAPS_COMPILED_TERM_VECTOR
    return calls + plain, calls + compiled if n >= TILE_BITS else math.inf


class PlainTiles:
    """Weighs the states of a tile, given which units are each row's `gaps`.

    `fields` (unit, state) and `row_logs` (row, state) are what the tile's own hidden units add to
    the units' fields and to the rows' log weights.
    """

    def __init__(self, gaps: Array, fields: Array, row_logs: Array) -> None:
        self._gaps, self._fields, self._row_logs = gaps.astype(np.float64), fields, row_logs

    def weigh(self, offsets: Array, rows: Array | slice) -> tuple[Array, Array, Array]:
        """Each row's weights over their peak, that peak's log, and those weights' total.

        `offsets` are what the other hidden units add to the fields.
        """
        fields = self._fields + offsets[:, None]
        factors = np.log(np.exp(-np.abs(fields)) + 1.0)
        factors += np.maximum(fields, 0.0, out=fields)
        logs = self._gaps[rows] @ factors
        logs += self._row_logs[rows]
        peaks = logs.max(axis=1)
        logs -= peaks[:, None]
        weights = np.exp(np.maximum(logs, _LEAST_LOG, out=logs), out=logs)
        return weights, peaks, weights.sum(axis=1)


class OwnGapsSweep(HiddenSweep):
    """For rows that observe no hidden unit. It works in logs, so none of them underflows."""

    def __init__(self, results: RowResults, rows: Array, threads: int, seconds: float) -> None:
        super().__init__(results, rows, threads, seconds)
        self._gaps = self.states[:, self.units] == FREE
        self._tile_logs = np.empty((1 << (self.n - self.tile_bits), len(rows)))
        low, states = slice(self.n - self.tile_bits, None), all_states(self.tile_bits).T
        tables = self._gaps, self.couplings[:, low] @ states, self.fields[:, low] @ states
        plain, compiled = _pass_efforts(len(self.units), self.n, len(rows))
        if compiling.is_worthwhile(plain, compiled):
            from rbm_pgm.inference.tables.own_gaps_kernel import CompiledTiles

            self._weigh = CompiledTiles(*tables).weigh
        else:
            self._weigh = PlainTiles(*tables).weigh

    def log_weights(self) -> Array:
        return reduce(np.logaddexp, self.over(self.runs(), self._weigh_run))

    def tiles(self, run: range, log_weights: Array) -> Iterator[Tile]:
        shares = np.exp(self._tile_logs[run.start : run.stop] - log_weights)
        for tile, is_significant in zip(run, self.significant(shares), strict=True):
            if is_significant.any():
                rows = hidden_sweep.rows_where(is_significant)
                weights, log_scales, _ = self._weigh_tile(tile, rows)
                weights *= np.exp(np.maximum(log_scales - log_weights[rows], _LEAST_LOG))[:, None]
                yield Tile(tile, rows, weights, gaps=self._gaps)

    def _weigh_run(self, run: range) -> Array:
        for tile in run:
            _, log_scales, totals = self._weigh_tile(tile, slice(None))
            self._tile_logs[tile] = log_scales + np.log(totals)
        return np.logaddexp.reduce(self._tile_logs[run.start : run.stop])

    def _weigh_tile(self, tile: int, rows: Array | slice) -> tuple[Array, Array, Array]:
        first = bits_of(tile << self.tile_bits, self.n).astype(np.float64)
        weights, peaks, totals = self._weigh(self.couplings @ first + self.biases, rows)
        return weights, peaks + self.fields[rows] @ first, totals


class OwnGaps(SweepMethod):
    sweep = OwnGapsSweep

    def sweep_efforts(self, rows: Array, best: Array) -> tuple[Array, Array]:
        n, efforts, labels = self.rbm.shape[1], np.full(len(rows), np.inf), np.zeros_like(rows)
        # Each row's weight in each tile is kept between the passes, which limits a group's rows.
        most = min(_MOST_ROWS, hidden_sweep.KEPT_ENTRIES >> max(n - TILE_BITS, 0))
        # Rows for which another method is cheaper drop out. That raises the others' shares of the
        # sweep, so this repeats until the sweep is the cheapest for all that are left.
        remaining = np.arange(len(rows) if n <= _MOST_HIDDEN else 0)
        while len(remaining):
            effort = self._row_effort(min(len(remaining), most))
            if (is_cheaper := best[remaining] > effort).all():
                efforts[remaining] = effort
                labels[remaining] = np.arange(len(remaining)) % -(-len(remaining) // most)
                break
            remaining = remaining[is_cheaper]
        return efforts, labels

    def _row_effort(self, count: int) -> float:
        """The effort for each row in a group of this many."""
        m, n = self.rbm.shape
        plain, compiled = _pass_efforts(m, n, count)
        effort = min(plain, compiled + compiling.LOADING_EFFORT)
        if self.request.moments:
            effort = 2 * effort + hidden_sweep.mean_effort(n, m)
            effort += count * hidden_sweep.row_mean_effort(n, m)
        return (rates.OWN_GAPS_CALL + effort) / count + 3 * field_effort(self.rbm)
