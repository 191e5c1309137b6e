"""Rows with few gaps in the visible layer: list the gaps' states, at any size of hidden layer.

Rows with equally many gaps are taken together, wherever those gaps are.

The hidden layer is summed in closed form. Its unit j contributes 1 + exp(field + shift), where the
field depends on the row and the shift on the state of the gaps.
Arrays have the axes (state, hidden unit, row), which keeps numpy's inner loops long.

Scaled by exp(−max(field, 0)), that factor is off + on · exp(shift), with off = exp(−max(field, 0))
and on = exp(min(field, 0)). So the terms need no exponential of their own. Each lies within about
e^±|shift| of 1, so many share one logarithm. Where shifts are too large, each is taken in logs.
"""

import math
from collections.abc import Iterator

import numpy as np

from rbm_pgm._support.arrays import Array, all_states, sigmoid, slices, softplus_sum, subset_sums
from rbm_pgm._support.budget import Cost
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm.engines import rates
from rbm_pgm.inference.tables.method import Method, RowResults
from rbm_pgm.model.conditionals import hidden_fields
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.statistics import add_statistics

# Past either of these, an engine is quicker even for one row.
MOST_GAPS = 14
MOST_TERMS = 1 << 22
_BATCH_CELLS = 1 << 19
_CHUNK_TERMS = 1 << 16
# The log of the widest product that float64 holds, less room for a field that has underflowed.
_LOG_RANGE = 600.0


def row_effort(rbm: RBM, gaps: Array, moments: bool) -> Array:
    """The effort for rows with these numbers of gaps; infinite where there are too many."""
    n, states = rbm.shape[1], 2.0 ** np.minimum(gaps, MOST_GAPS)
    effort = states * (n * rates.LISTED_TERM_VECTOR + rates.LISTED_STATE)
    effort += (gaps + 1) * (n * rates.LISTED_STEP)
    effort = (effort + field_effort(rbm)) * (rates.LISTED_MOMENTS_FACTOR if moments else 1.0)
    fits = (gaps <= MOST_GAPS) & (states * n <= MOST_TERMS)
    return np.where(fits, effort, np.inf)


def field_effort(rbm: RBM) -> float:
    """The effort that `observed_terms` takes for one row."""
    dense = rbm.shape[0] * rbm.shape[1] * rates.MULTIPLY_ADD_VECTOR
    return rbm.shape[0] * rates.ARRAY_ENTRY + min(dense, rbm.n_edges * rates.ARRAY_ENTRY)


def memory(rbm: RBM, gaps: int) -> float:
    terms = max(_CHUNK_TERMS, rbm.shape[1] << gaps, gaps << gaps)
    return 8.0 * (6 * terms + 4 * max(_BATCH_CELLS, *rbm.shape))


def observed_ones(states: Array) -> Array:
    """The rows as floats, with 0 for their gaps."""
    return (states == 1).astype(np.float64)


def observed_terms(rbm: RBM, on: Array) -> tuple[Array, Array]:
    """a·v + log_constant, and the hidden fields b + Wᵀv, for rows with 0 in their gaps."""
    return on @ rbm.visible_bias + rbm.log_constant, hidden_fields(rbm, on)


def weight_rows(rbm: RBM, units: Array) -> Array:
    """The dense rows of W for an array of visible units, along a new last axis."""
    rows = rbm.couplings.operator[units.ravel()]
    rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return rows.reshape(*units.shape, rbm.shape[1])


def _batch_rows(rbm: RBM) -> int:
    """As many rows as stay in cache or, if W does not, enough to pay for reading it."""
    cells = min(max(rbm.n_edges, _CHUNK_TERMS), _BATCH_CELLS)
    return cells // max(*rbm.shape, 1)


def batches(rbm: RBM, rows: int) -> Iterator[slice]:
    """Runs of rows that share one product with the weights."""
    return slices(rows, _batch_rows(rbm))


def chunks(rbm: RBM, rows: int, states: int) -> Iterator[slice]:
    """Runs of rows whose terms, for this many states each, stay in cache."""
    return slices(rows, _CHUNK_TERMS // (states * max(rbm.shape[1], 1)))


class Listing(Method):
    def row_efforts(self, rows: Array, best: Array) -> tuple[Array, Array]:
        gaps = self.gaps[rows]
        by_gaps = row_effort(self.rbm, np.arange(gaps.max(initial=0) + 1), self.request.moments)
        efforts = by_gaps[gaps]
        if self.prior.engine != "auto":
            # An engine that the user named answers every row but the complete ones.
            is_complete = (gaps == 0) & (self.hidden_gaps[rows] == self.rbm.shape[1])
            efforts[~(is_complete & self.request.closed_form)] = np.inf
        return efforts, gaps

    def cost(self, rows: Array, effort: float) -> Cost:
        gaps = int(self.gaps[rows[0]])
        work = f"2^{gaps} states × {self.rbm.shape[1]} units a row"
        return Cost(effort, memory(self.rbm, gaps), work, speed=rates.vector_speed())

    def run(self, results: RowResults, rows: Array, cost: Cost) -> Array:
        places = self.distinct.first[rows]
        for batch in batches(self.rbm, len(rows)):
            _Batch(results, places[batch], int(self.gaps[rows[0]])).answer()
        return rows[:0]


class _Batch:
    """Rows with equally many gaps. `_gap_units` has a column of those units for each row."""

    def __init__(self, results: RowResults, rows: Array, gaps: int) -> None:
        self._results, self._rows, self._states = results, rows, all_states(gaps)
        rbm = results.rbm
        visible, hidden = results.visible.states[rows], results.hidden.states[rows]
        units = np.flatnonzero(visible == FREE) % rbm.shape[0]
        self._gap_units = units.reshape(len(rows), gaps).T
        self._on = observed_ones(visible)
        self._constants, self._fields = observed_terms(rbm, self._on)
        self._gap_biases = rbm.visible_bias[self._gap_units]
        if (observed := hidden != FREE).any():
            # An observed hidden unit adds h_j · field_j, which is linear in the gaps' states. A
            # field of −∞ then takes it out of the sum over the hidden layer.
            hidden_on = observed_ones(hidden)
            self._constants += (self._fields * hidden_on).sum(axis=1)
            visible_fields = hidden_fields(rbm.T, hidden_on)
            self._gap_biases = visible_fields[np.arange(len(rows)), self._gap_units]
            self._fields[observed] = -np.inf

    def answer(self) -> None:
        results, rows, n = self._results, self._rows, self._results.rbm.shape[1]
        with_hidden = results.statistics is not None or bool(results.hidden.wanted.any())
        gap_means, hidden_means = np.empty(self._gap_units.shape), np.empty((len(rows), n))
        with single_threaded_blas():
            for chunk in chunks(results.rbm, len(rows), len(self._states)):
                posterior, given_state = self._posterior(chunk, with_hidden)
                gap_means[:, chunk] = self._states.T @ posterior
                if given_state is not None:
                    given_state *= posterior[:, None]
                    hidden_means[chunk] = given_state.sum(axis=0).T
                    if results.statistics is not None:
                        self._add_pairs_of_gaps(results.statistics.weights, chunk, given_state)

        if results.visible.wanted.any():
            slots, places = np.nonzero(results.visible.wanted[self._gap_units])
            columns = results.visible.columns[self._gap_units[slots, places]]
            results.means[rows[places], columns] = np.minimum(gap_means[slots, places], 1.0)
        if len(units := np.flatnonzero(results.hidden.wanted)):
            results.record(results.hidden, rows, units, hidden_means[:, units])
        if (total := results.statistics) is not None:
            add_statistics(total, self._on, hidden_means, results.shares[rows])
            gap_means *= results.shares[rows]
            np.add.at(total.visible_bias, self._gap_units.ravel(), gap_means.ravel())

    def _posterior(self, chunk: slice, with_hidden: bool) -> tuple[Array, Array | None]:
        """P(state of the gaps | row), and E[h | state, row]. Records the rows' log weights."""
        steps = weight_rows(self._results.rbm, self._gap_units[:, chunk]).transpose(0, 2, 1).copy()
        fields = self._fields[chunk].T.copy()
        weights, given_state = sum_over_subsets(fields, steps, with_hidden)
        weights += self._states @ self._gap_biases[:, chunk]
        peaks = weights.max(axis=0)
        weights -= peaks
        np.exp(weights, out=weights)
        totals = weights.sum(axis=0)
        self._results.log_weights[self._rows[chunk]] = (
            self._constants[chunk] + peaks + np.log(totals)
        )
        weights /= totals
        return weights, given_state

    def _add_pairs_of_gaps(self, pairs: Array, chunk: slice, joint: Array) -> None:
        """`joint` is P(state of the gaps, h_j = 1 | row)."""
        n, gaps = pairs.shape[1], self._gap_units[:, chunk]
        both = (self._states.T @ joint.reshape(len(joint), -1)).reshape(len(gaps), *joint.shape[1:])
        both *= self._results.shares[self._rows[chunk]]
        places = gaps[:, None] * n + np.arange(n)[:, None]
        np.add.at(pairs.reshape(-1), places.ravel(), both.ravel())


def sum_over_subsets(fields: Array, steps: Array, with_means: bool) -> tuple[Array, Array | None]:
    """Σ_j softplus(field + shift), where the shifts are the sums of every subset of `steps`.

    Returns those (state, row) sums and, if asked, each hidden unit's mean given each state.
    """
    largest_shift = np.abs(steps).sum(axis=0).max(initial=0.0)
    if largest_shift > _LOG_RANGE:
        return _in_logs(subset_sums(steps) + fields, with_means)
    on = np.empty((1 << len(steps), *fields.shape))
    np.exp(np.minimum(fields, 0.0), out=on[0])
    for bit, growth in enumerate(np.exp(steps[::-1])):
        np.multiply(on[: 1 << bit], growth, out=on[1 << bit : 2 << bit])
    return _in_products(fields, on, largest_shift, with_means)


class Shifts:
    """Shifts of the hidden fields, one row a state, that are the same for every row of data."""

    def __init__(self, shifts: Array) -> None:
        self._shifts, self._largest_shift = shifts[:, :, None], np.abs(shifts).max(initial=0.0)
        self._growth = np.exp(self._shifts) if self._largest_shift <= _LOG_RANGE else None

    def sums(self, fields: Array) -> Array:
        """Σ_j softplus(field + shift), for each state and row."""
        if self._growth is None:
            return _in_logs(self._shifts + fields, False)[0]
        on = self._growth * np.exp(np.minimum(fields, 0.0))
        return _in_products(fields, on, self._largest_shift, False)[0]


def _in_logs(fields: Array, with_means: bool) -> tuple[Array, Array | None]:
    means = sigmoid(fields) if with_means else None
    return softplus_sum(fields.transpose(0, 2, 1)), means


def _in_products(
    fields: Array, on: Array, largest_shift: float, with_means: bool
) -> tuple[Array, Array | None]:
    scales = np.maximum(fields, 0.0)
    factors = np.add(on, np.exp(-scales), out=None if with_means else on)
    means = np.divide(on, factors, out=on) if with_means else None
    # Each fold multiplies one half of the units into the other, and so doubles the range.
    log_range = largest_shift + math.log(2)
    while factors.shape[1] > 1 and 2 * log_range <= _LOG_RANGE:
        half = factors.shape[1] // 2
        factors[:, :half] *= factors[:, -half:]
        factors, log_range = factors[:, :-half], 2 * log_range
    return np.log(factors).sum(axis=1) + scales.sum(axis=0), means
