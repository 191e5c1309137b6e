"""The exact law of the block Gibbs chain, without its transition matrix.

A product distribution over a layer is the outer product of the tables of its two halves. So a half
step, q′ = Σ_x q(x) p(·|x), is one matrix product, blocked over x, with every entry in [0, 1].
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array, all_states, product_table, slices, state_blocks
from rbm_pgm._support.budget import Budget, Cost, budget_or_default, power_of_two
from rbm_pgm._support.checks import whole_number
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.progress import progress
from rbm_pgm.engines import rates
from rbm_pgm.model.conditionals import hidden_fields
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM, with_known_layers
from rbm_pgm.model.rows import Rows

_MAX_KEPT_BYTES = 300e6
# With this many units or fewer, long runs are shortened by squaring a dense kernel.
_MAX_DENSE_UNITS = 24


def transition_matrix(rbm: RBM, *, budget: Budget | None = None) -> Array:
    """The matrix of one block Gibbs step, K[v, v′] = Σ_h p(h|v) p(v′|h).

    Parameters
    ----------
    rbm : RBM
        A model with up to about 14 visible units.
    budget : Budget, optional
        The most that the work may cost.

    Returns
    -------
    ndarray
        Of shape (2^m, 2^m), over visible states in `itertools.product` order.

    Raises
    ------
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> (16 * rp.transition_matrix(rp.RBM([[np.log(3)]], [0], [0]))).round(9).tolist()
    [[6.0, 10.0], [5.0, 11.0]]
    """
    m, n = with_known_layers(rbm).shape
    entries = power_of_two(2 * m)
    effort = power_of_two(n) * (
        entries * rates.MULTIPLY_ADD_VECTOR + power_of_two(m) * rates.TRANSCENDENTAL_ENTRY
    )
    budget_or_default(budget).require(
        Cost(
            effort + entries * rates.FRESH_ENTRY,
            16 * entries + rates.DENSE_CHAIN_BYTES,
            f"2^{m} × 2^{m} entries",
        ),
        "the transition matrix",
        "use rp.chain_law or rp.expected_cd, which do without it, or rp.sampled_cd",
    )
    fields = hidden_fields(rbm, all_states(m))
    off = -np.logaddexp(0, fields).sum(axis=1, keepdims=True)
    matrix = np.zeros((1 << m, 1 << m))
    for _, hidden in state_blocks(n, 9):
        matrix += np.exp(fields @ hidden.T + off) @ product_table(hidden_fields(rbm.T, hidden).T).T
    return matrix / matrix.sum(axis=1, keepdims=True)


def chain_law(
    rbm: RBM,
    data: Any,
    k: int | Sequence[int] = 1,
    row_weights: Any = None,
    *,
    budget: Budget | None = None,
) -> Array:
    """q_k: the exact law of the visible layer after k Gibbs steps from a row drawn from the data.

    Parameters
    ----------
    rbm : RBM
        A model that is small in both layers.
    data : table of zeros and ones
        The rows at which the chain starts.
    k : int or list of int, default 1
        Gibbs steps. With 0, the law is that of the data.
    row_weights : array, optional
        Non-negative, one a row.
    budget : Budget, optional
        The most that the work may cost.

    Returns
    -------
    ndarray
        A vector over visible states in `itertools.product` order; one a row if `k` is a list.

    Raises
    ------
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> rp.chain_law(rp.RBM([[np.log(3)]], [0], [0]), [1], [0, 1]).round(9).tolist()
    [[0.0, 1.0], [0.3125, 0.6875]]
    """
    rows, ks = rows_for(rbm, data, row_weights), step_counts(k, least=0)
    ways = "draw from it with rp.gibbs(rbm, start=data, steps=k), or use rp.sampled_cd"
    budget_or_default(budget).require(chain_cost(rbm, rows, ks), "the chain's law", ways)
    laws = {}
    if any(ks):
        laws = dict(chain_laws(rbm, HalfStep(rbm).from_rows(rows), [k for k in ks if k]))
    if 0 in ks:
        distinct, shares = rows.distinct()
        indices = distinct @ (1 << np.arange(rows.width, dtype=np.int64)[::-1])
        laws[0] = np.bincount(indices, shares, 1 << rows.width)
    return np.array([laws[k] for k in ks]) if np.ndim(k) else laws[ks[0]]


def step_counts(k: Any, least: int = 1) -> list[int]:
    """One k or several, checked."""
    several = isinstance(k, list | tuple | range) or (isinstance(k, np.ndarray) and k.ndim > 0)
    ks = [whole_number(each, "k", least) for each in (k if several else [k])]
    if not ks:
        raise InputError("k must hold at least one positive integer")
    return ks


class HalfStep:
    """Takes a law over a model's visible states to the law of the hidden states drawn from it.

    Several laws may be given as the rows of a matrix.
    """

    def __init__(self, rbm: RBM) -> None:
        self._rbm, self._half = rbm, rbm.shape[1] // 2
        # Long enough for a matrix product at full speed, short enough to stay in cache.
        self.block_bits = max(10, 16 - self._half) - 3 * (rbm.shape[0] > 64)

    def __call__(self, law: Array) -> Array:
        fits = _table_entries(*self._rbm.shape) * 8 <= _MAX_KEPT_BYTES
        blocks = self._kept if fits else self._all_tables()
        return self._mix((law[..., place], *tables) for place, tables in blocks)

    def from_rows(self, rows: Rows) -> Array:
        """The law of the hidden states, if the visible state is a row of the data."""
        distinct, shares = rows.distinct()
        blocks = slices(len(distinct), 1 << self.block_bits)
        return self._mix((shares[b], *self._tables(distinct[b].astype(np.float64))) for b in blocks)

    def _mix(self, blocks: Iterable[tuple[Array, Array, Array]]) -> Array:
        parts = ((first * shares[..., None, :]) @ second.T for shares, first, second in blocks)
        total = reduce(operator.iadd, parts)
        return total.reshape(*total.shape[:-2], -1)

    def _tables(self, states: Array) -> tuple[Array, Array]:
        # The transpose of `hidden_fields`, which is the layout that `product_table` reads.
        fields = self._rbm.weights.T @ states.T + self._rbm.hidden_bias[:, None]
        return product_table(fields[: self._half]), product_table(fields[self._half :])

    def _all_tables(self) -> Iterator[tuple[slice, tuple[Array, Array]]]:
        for place, states in state_blocks(self._rbm.shape[0], self.block_bits):
            yield place, self._tables(states)

    @cached_property
    def _kept(self) -> list[tuple[slice, tuple[Array, Array]]]:
        return list(self._all_tables())


def chain_laws(rbm: RBM, hidden_law: Array, ks: list[int]) -> Iterator[tuple[int, Array]]:
    """(k, q_k) for each distinct k in increasing order, given the law after the first half step."""
    up, down, count = HalfStep(rbm), HalfStep(rbm.T), hidden_law.size >> rbm.shape[1]
    done, law = 1, down(hidden_law)
    with progress("chain", max(ks), running_effort(rbm, ks, count)) as advance:
        for k in sorted(set(ks)):
            if _squaring_effort(rbm, k - done, count) < (k - done) * step_effort(rbm, count):
                if rbm.shape[0] <= rbm.shape[1]:
                    law = _by_squaring(rbm, law, k - done)
                else:
                    law = down(_by_squaring(rbm.T, up(law), k - done - 1))
            else:
                for _ in range(k - done):
                    law = down(up(law))
                    advance(1)
            done, law = k, law / law.sum(axis=-1, keepdims=True)
            yield k, law


def _by_squaring(rbm: RBM, law: Array, steps: int) -> Array:
    power = transition_matrix(rbm)
    for bit in range(steps.bit_length()):
        if steps >> bit & 1:
            law = law @ power
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return law


def _squaring_effort(rbm: RBM, steps: int, laws: int) -> float:
    if sum(rbm.shape) > _MAX_DENSE_UNITS or steps < 2:
        return np.inf
    states, product = 2.0 ** min(rbm.shape), rates.MULTIPLY_ADD_VECTOR
    building = 2.0 ** sum(rbm.shape) * (rates.TRANSCENDENTAL_ENTRY + states * product)
    squaring = steps.bit_length() * states**2 * (states + laws) * product
    return rates.CHAIN_SQUARING_CALL + building + squaring + step_effort(rbm, laws)


def _table_entries(source: int, target: int) -> float:
    return power_of_two(source) * (power_of_two(target // 2) + power_of_two((target + 1) // 2))


def mixing_effort(cases: float, units: int, laws: int = 1) -> float:
    """The effort to mix that many product distributions over a layer, once for each law."""
    tables = _table_entries(0, units) * rates.CHAIN_TABLE_ENTRY + units * rates.FRESH_ENTRY
    per_law = power_of_two(units) * rates.MULTIPLY_ADD_VECTOR
    # The laws share the tables. Each further one only scales that of half the layer.
    scaling = (laws - 1) * power_of_two(units // 2) * rates.ARRAY_ENTRY
    return rates.CHAIN_CALL + cases * (tables + laws * per_law + scaling)


def step_effort(rbm: RBM, laws: int = 1) -> float:
    m, n = rbm.shape
    return mixing_effort(power_of_two(m), n, laws) + mixing_effort(power_of_two(n), m, laws)


def step_memory(rbm: RBM) -> float:
    m, n = rbm.shape
    kept = sum(min(_table_entries(*shape) * 8, _MAX_KEPT_BYTES) for shape in ((m, n), (n, m)))
    blocks = 24 * (_table_entries(10, m) + _table_entries(10, n))
    return rates.CHAIN_BYTES + kept + blocks + 32 * (power_of_two(m) + power_of_two(n))


def running_effort(rbm: RBM, ks: list[int], laws: int = 1) -> float:
    """The effort of `chain_laws`, for this many laws at once."""
    stepping = min(max(ks), 10**100) * step_effort(rbm, laws)
    return min(stepping, len(ks) * _squaring_effort(rbm, max(ks), laws))


def chain_cost(rbm: RBM, rows: Rows, ks: list[int]) -> Cost:
    m, n = rbm.shape
    effort = running_effort(rbm, ks) + mixing_effort(min(rows.count, power_of_two(m)), n)
    effort += len(ks) * power_of_two(m) * (m + n) * rates.CHAIN_STATISTIC
    memory = step_memory(rbm) + 16 * len(ks) * power_of_two(m)
    return Cost(
        effort, memory, f"k = {max(ks)} over 2^{m} × 2^{n} states", speed=rates.blas_speed()
    )
