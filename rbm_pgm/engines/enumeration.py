"""The plain sum over states: a witness, kept short enough to be right by inspection.

Only the unobserved units vary. If they are few, all their joint states are listed. Otherwise those
of the smaller layer are, and each unit of the other layer is summed over its own two states:

    log weight(x) = −E(x, with the summed units at 0) + Σ_summed log(1 + exp(field given x))
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Budget, Cost, power_of_two
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm._support.progress import progress
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import Moments, Solver, Task
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM

_MOST_JOINT_UNITS = 16
_MOST_LISTED_UNITS = 62
# The arrays of a block of states fit in the level 2 cache.
_BLOCK_CELLS = 1 << 16


class Enumeration(Solver):
    """Weighs every state of the listed units that agrees with the evidence."""

    name = "enumeration"

    def __init__(self, rbm: RBM, observed: Array, budget: Budget) -> None:
        self._rbm, self._observed, self._m = rbm, observed, rbm.shape[0]
        free = np.flatnonzero(observed == FREE)
        self._listed, self._summed = free, free[:0]
        if len(free) > _MOST_JOINT_UNITS:
            layers = free[free >= self._m], free[free < self._m]
            self._listed, self._summed = sorted(layers, key=len)

    def log_z(self) -> float:
        return self._law[0]

    def moments(self) -> Moments:
        free = np.append(self._listed, self._summed)
        means, products = self._expectations(self._listed, self._summed, len(self._listed))
        units = self._observed.astype(np.float64)
        units[free] = means
        place = np.full(len(units), -1)
        place[free] = np.arange(len(free))
        # An observed unit is independent of all others. Of two free ends, one is always listed.
        ends = self._rbm.edge_units
        edges, (first, second) = units[ends].prod(axis=1), np.sort(place[ends], axis=1).T
        edges[first >= 0] = products[first[first >= 0], second[first >= 0]]
        return Moments(self.log_z(), units, edges)

    def covariance(self, units: tuple[int, ...]) -> Array:
        listed, summed, places = self._split(units)
        means, products = self._expectations(listed, summed, len(units))
        np.fill_diagonal(products, means)
        return (products - np.outer(means, means))[np.ix_(places, places)]

    def joint(self, units: tuple[int, ...]) -> Array:
        listed, summed, places = self._split(units)
        table = np.zeros((1 << len(listed), 1 << len(summed)))
        for indices, given_state in self._conditional_means(listed, summed, table.shape[1]):
            rows = self._law[1][indices, None]
            for on in given_state[:, len(listed) :].T:
                rows = np.stack([rows * (1 - on[:, None]), rows * on[:, None]], axis=2)
                rows = rows.reshape(len(indices), -1)
            cells = given_state[:, : len(listed)] @ 2.0 ** np.arange(len(listed))[::-1]
            np.add.at(table, cells.astype(np.intp), rows)
        return table.reshape((2,) * len(units)).transpose(places)

    def map(self) -> Array:
        best, state = -math.inf, self._observed.copy()
        if not len(self._summed):
            state[self._listed] = self._bits(self._law[1].argmax(axis=0, keepdims=True))[0]
            return state
        for _, bits, fields in self._blocks(self._summed):
            logs = self._log_weights(bits) + np.maximum(fields, 0).sum(axis=1)
            if logs.max() > best:
                best, row = logs.max(), logs.argmax()
                state[self._listed], state[self._summed] = bits[row], fields[row] > 0
        return state

    def sample(self, count: int, rng: "np.random.Generator") -> Array:
        bits = self._bits(rng.choice(len(self._law[1]), count, p=self._law[1]))
        fields = bits @ self._weights(self._listed, self._summed) + self._biases[self._summed]
        states = np.tile(self._observed, (count, 1))
        states[:, self._listed] = bits
        states[:, self._summed] = fields > rng.logistic(size=fields.shape)
        return states

    def cost(self, task: Task) -> Cost:
        listed, summed, asked = len(self._listed), len(self._summed), len(task.units)
        work = f"2^{listed} states" + (f" × {summed} units" if summed else "")
        if listed > _MOST_LISTED_UNITS:
            return Cost(math.inf, math.inf, work)
        cells, terms, entries = 2.0 * (listed + 8), float(summed), (listed + 8.0) * summed
        if task.kind == "moments":
            cells, terms, entries = 2 * cells, 2 * terms, 3 * entries
        elif task.kind == "covariance":
            cells, terms, entries = 2 * cells + asked**2 / 50, terms + asked, entries + 3 * asked**2
        elif task.kind == "map":
            terms /= 3
        elif asked:
            table_columns = power_of_two(int(np.isin(task.units, self._summed).sum()))
            cells, entries = 2 * cells + 8 * table_columns, entries + 4 * power_of_two(asked)
        drawn = task.draws * (len(self._observed) + 8.0)
        per_state = cells * rates.ENUMERATION_CELL_VECTOR + terms * rates.ENUMERATION_TERM_VECTOR
        effort = power_of_two(listed) * per_state
        effort += rates.ENUMERATION_CALL + (drawn + entries) * rates.TRANSCENDENTAL_ENTRY
        kept = 0 if task.kind == "map" else power_of_two(listed + bool(task.draws))
        memory = rates.ENUMERATION_BYTES + 8 * (kept + 3 * entries + 3 * drawn)
        memory += rates.MARGINAL_EDGE_BYTES * self._rbm.n_edges
        return Cost(effort, memory, work, speed=rates.vector_speed())

    @cached_property
    def _law(self) -> tuple[float, Array]:
        """Log Z, and the probability of each listed state."""
        logs = np.empty(1 << len(self._listed))
        for indices, bits, fields in self._blocks(self._summed):
            logs[indices] = self._log_weights(bits) + _sum_of_softplus(fields)
        peak = logs.max()
        logs -= peak
        weights = np.exp(logs, out=logs)
        total = weights.sum()
        weights /= total
        # −E of the state in which only the observed units are on.
        on = (self._observed == 1).astype(np.float64)
        own = np.append(self._rbm.visible_bias, self._rbm.hidden_bias)
        observed = math.fsum(on * (own + self._biases) / 2)
        return math.fsum([peak, math.log(total), observed, self._rbm.log_constant]), weights

    def _split(self, units: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """The listed ones, the summed ones, and each unit's place among those two together."""
        asked, is_summed = np.array(units), np.isin(units, self._summed)
        return asked[~is_summed], asked[is_summed], is_summed.argsort(kind="stable").argsort()

    def _expectations(self, listed: Array, summed: Array, first: int) -> tuple[Array, Array]:
        """E[x] for these units, and E[x y] for x among the `first` of them and y another."""
        size = len(listed) + len(summed)
        law, means, products = self._law[1], np.zeros(size), np.zeros((first, size))
        for indices, given_state in self._conditional_means(listed, summed):
            means += law[indices] @ given_state
            products += (law[indices, None] * given_state[:, :first]).T @ given_state
        return means, products

    def _conditional_means(
        self, listed: Array, summed: Array, width: int = 0
    ) -> Iterator[tuple[Array, Array]]:
        """P(unit = 1) given each listed state. Given such a state, all units are independent."""
        columns = self._listed.searchsorted(listed)
        for indices, bits, fields in self._blocks(summed, width):
            with np.errstate(over="ignore"):
                chances = 1 / (1 + np.exp(-fields))
            yield indices, np.hstack([bits.take(columns, axis=1), chances])

    def _blocks(self, summed: Array, width: int = 0) -> Iterator[tuple[Array, Array, Array]]:
        """The listed states in blocks: their indices, their bits, and these units' fields."""
        weights, biases = self._weights(self._listed, summed), self._biases[summed]
        count = 1 << len(self._listed)
        step = max(1, _BLOCK_CELLS // max(1, len(self._listed) + len(summed), width))
        with single_threaded_blas(), progress("enumeration", count) as advance:
            for start in range(0, count, step):
                indices = np.arange(start, min(start + step, count))
                bits = self._bits(indices)
                yield indices, bits, bits @ weights + biases
                advance(len(indices))

    def _bits(self, indices: Array) -> Array:
        """The states with these indices. Listed unit k is bit k of the index."""
        bits = np.unpackbits(indices.astype("<u8").view(np.uint8), bitorder="little")
        return bits.reshape(-1, 64)[:, : len(self._listed)].astype(np.float64)

    def _log_weights(self, bits: Array) -> Array:
        """What the listed units add to −E. Each edge between two of them is met from both ends."""
        within = np.einsum("su,su->s", bits @ self._among_listed, bits) / 2
        return bits @ self._biases[self._listed] + within

    @cached_property
    def _among_listed(self) -> Array:
        return self._weights(self._listed, self._listed)

    @cached_property
    def _biases(self) -> Array:
        """Each unit's bias, plus its weights to the observed units that are on."""
        rbm, matrix = self._rbm, self._rbm.couplings.operator
        visible, hidden = np.split((self._observed == 1).astype(np.float64), [self._m])
        return np.append(rbm.visible_bias + matrix @ hidden, rbm.hidden_bias + visible @ matrix)

    def _weights(self, rows: Array, columns: Array) -> Array:
        """The weights between two lists of units, which are 0 within a layer."""
        weights, m = np.zeros((len(rows), len(columns))), self._m
        for first, second, target in ((rows, columns, weights), (columns, rows, weights.T)):
            part = self._rbm.couplings.operator[first[first < m]][:, second[second >= m] - m]
            dense = part if isinstance(part, np.ndarray) else part.toarray()
            target[np.ix_(first < m, second >= m)] = dense
        return weights


def _sum_of_softplus(fields: Array) -> Array:
    """Σ log(1 + exp(x)) over each row, as Σ max(x, 0) + log Π (1 + exp(−|x|))."""
    factors = 1 + np.exp(-np.abs(fields))
    # A factor is at most 2, so a product of a thousand cannot overflow.
    products = (factors[:, k : k + 1000].prod(axis=1) for k in range(0, fields.shape[1], 1000))
    return np.maximum(fields, 0).sum(axis=1) + sum(map(np.log, products))
