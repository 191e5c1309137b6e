"""pgmpy's own variable elimination, in log space: a witness.

Evidence goes through pgmpy's `evidence=`, and marginals come from products and quotients of the
factors that its elimination made. Nothing here knows that the model has layers.

Where the tables would be too large, a few units are conditioned on (cutset conditioning): the
elimination runs once for each of their states, as evidence, and the results are combined.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property, reduce
from itertools import product
from operator import mul
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Budget, Cost
from rbm_pgm._support.progress import progress
from rbm_pgm.adapters.pgmpy.log_network import LogNetwork, log_network
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import LOG_Z, MAP, MOMENTS, Moments, Solver, Task
from rbm_pgm.engines.ordering import search as ordering
from rbm_pgm.engines.ordering.order import MAX_WIDTH, Elimination
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM

if TYPE_CHECKING:
    from rbm_pgm.engines.pgmpy.log_factor import LogFactor


# Tables are cut down to fit in this many bytes, where that does not even double the time.
MODEST_MEMORY = 1.5e9
_MOST_CONDITIONED = 16

T = TypeVar("T")
Advance = Callable[[float], object]


class _Cutset(NamedTuple):
    """The units that are conditioned on, and the order of elimination for the others."""

    units: list[int]
    order: Elimination


class _Eliminated(NamedTuple):
    """One elimination, given the evidence and one state of the cutset."""

    observed: Array
    result: LogFactor
    messages: list[LogFactor]
    unit_of: dict[int, int]
    advance: Advance


class PgmpyElimination(Solver):
    """Runs `VariableElimination.query` on the adapter's factors, kept in logs."""

    name = "pgmpy"

    def __init__(self, rbm: RBM, observed: Array, budget: Budget) -> None:
        self._rbm, self._observed, self._budget = rbm, observed, budget

    @cached_property
    def _network(self) -> LogNetwork:
        return log_network(self._rbm)

    def cost(self, task: Task) -> Cost:
        if task.kind == "covariance":
            return self.cost(MOMENTS).times(len(task.units) + 1)
        cutset = self._cutset(task)
        if cutset is None:
            return Cost(math.inf, math.inf, f"no order found within width {MAX_WIDTH}")
        return self._cost(task, cutset)

    def log_z(self) -> float:
        logs = [log for log, _ in self._solve(LOG_Z, lambda run: None)]
        return float(np.logaddexp.reduce(logs)) + self._network.log_constant

    def moments(self) -> Moments:
        log_z, means = self._mean(MOMENTS, self._marginals)
        return Moments(log_z, *np.split(means, [len(self._observed)]))

    def covariance(self, units: tuple[int, ...]) -> Array:
        means, rows = self.moments().units[list(units)], []
        for unit, mean in zip(units, means, strict=True):
            observed = self._observed.copy()
            observed[unit] = 1
            if_on = PgmpyElimination(self._rbm, observed, self._budget).moments().units[list(units)]
            rows.append(mean * (if_on - means))
        return np.array(rows)

    def joint(self, units: tuple[int, ...]) -> Array:
        return self._mean(Task("joint", units), lambda run: _shares(run.result.values[..., 0]))[1]

    def map(self) -> Array:
        return self._best(MAP)

    def marginal_map(self, units: tuple[int, ...]) -> Array:
        return self._best(Task("marginal_map", units))[list(units)]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        # Reservoir sampling: each run replaces each draw with probability equal to its share of
        # the total weight so far.
        states, seen = np.empty((count, len(self._observed)), dtype=np.int8), -math.inf

        def draw(run: _Eliminated) -> None:
            nonlocal seen
            seen = np.logaddexp(seen, _log_weight(run))
            rows = np.flatnonzero(rng.random(count) < math.exp(_log_weight(run) - seen))
            states[rows] = _backtrack(run, len(rows), lambda size: rng.logistic(size=size))

        list(self._solve(Task("sample", draws=count), draw))
        return states

    def _best(self, task: Task) -> Array:
        found = self._solve(task, lambda run: _backtrack(run, 1, np.zeros)[0])
        return max(found, key=lambda weighed: weighed[0])[1]

    def _mean(self, task: Task, answer: Callable[[_Eliminated], Array]) -> tuple[float, Array]:
        """Log Z, and the runs' answers averaged by their weights."""
        runs = self._solve(task, answer)
        total, mean = next(runs)
        for log, found in runs:
            kept, added = _shares(np.array([total, log]))
            total, mean = np.logaddexp(total, log), kept * mean + added * found
        return float(total) + self._network.log_constant, mean

    def _marginals(self, run: _Eliminated) -> Array:
        """The marginals of the units, and then of the edges."""
        units, unit_of = run.observed.astype(np.float64), run.unit_of
        both: dict[tuple[int, int], float] = {}
        # For each message whose own bucket is yet to come, the marginal of its variables.
        above: dict[LogFactor, LogFactor] = {}
        for message in reversed(run.messages):
            variable, parts = _source(message)
            belief = reduce(mul, sorted(parts, key=lambda part: part.values.size))
            # Large logs leave the first quotient's sum off 1 by their rounding. The entropy
            # would multiply that by all the weights, so it is normalised once more.
            belief = belief.divide(message)
            belief = belief.divide(belief.without(variable))
            if message in above:
                belief = belief * above.pop(message)
            marginal = cache(belief.onto)
            above |= {part: marginal(tuple(part.variables)) for part in parts if part.source}
            table = np.exp(belief.values - belief.values.max())
            on, unit = table[1].ravel() / table.sum(), unit_of[variable]
            for other in message.variables[:-1]:
                off_half, on_half = on.reshape(2, -1)
                both[min(unit, unit_of[other]), max(unit, unit_of[other])] = on_half.sum()
                on = off_half + on_half
            units[unit] = on.item()
            run.advance(2 * message.values.size)
        # An edge that is in no bucket has an observed end, which is independent of the other.
        pairs = self._network.edges.tolist()
        return np.append(units, [both.get((i, j), units[i] * units[j]) for i, j in pairs])

    def _cost(self, task: Task, cutset: _Cutset) -> Cost:
        order, runs, passes = cutset.order, 1 << len(cutset.units), _pass_count(task)
        factors = self._rbm.n_edges + len(self._observed)
        per_run = passes * order.entries * rates.PGMPY_ENTRY + factors * rates.PGMPY_FACTOR
        per_draw = (factors + sum(map(len, order.scopes))) * rates.TRANSCENDENTAL_ENTRY
        effort = runs * (rates.PGMPY_CALL + per_run) + task.draws * per_draw * (1 + math.log(runs))
        memory = rates.PGMPY_BYTES + rates.PGMPY_FACTOR_BYTES * factors
        memory += (8 + 4 * passes) * order.entries + (96 + 32 * passes) * 2.0**order.width
        memory += task.draws * (3.0 * len(self._observed) + 64)
        work = f"{order.entries:.3g} table entries at width {order.width}"
        return Cost(effort, memory, work + f", {runs} times" * (runs > 1), rates.PGMPY_START)

    def _cutset(self, task: Task) -> _Cutset | None:
        """Units are added one by one, each time the one that is in the most table entries."""
        free, edges = self._observed == FREE, self._network.edges
        units, joined = np.flatnonzero(free).tolist(), task.kind == "joint"
        order = ordering.find_order(units, edges[free[edges].all(axis=1)], task.units, joined)
        if order is None:
            return None
        # A table needs its own units free, and a maximum may not be taken inside a sum.
        asked = set(task.units)
        eligible = asked if task.kind == "marginal_map" else set(units) - asked
        cutset: _Cutset | None = _Cutset([], order)
        chosen, whole = _Cutset([], order), self._cost(task, _Cutset([], order))
        while cutset is not None:
            cost = self._cost(task, cutset)
            is_affordable = self._cost(task, chosen).memory <= self._budget.usable_memory
            if is_affordable and cost.effort > 2 * whole.effort:
                break
            if cost.memory <= min(self._budget.usable_memory, MODEST_MEMORY):
                return cutset
            if not is_affordable and cost.memory <= self._budget.usable_memory:
                chosen = cutset
            cutset = _with_one_more(cutset, eligible)
        return chosen

    def _solve(self, task: Task, answer: Callable[[_Eliminated], T]) -> Iterator[tuple[float, T]]:
        """For each state of the cutset, its log weight and the answer given that state."""
        cutset = self._cutset(task)
        assert cutset is not None, "a task is run only if its cost is finite"
        entries = _pass_count(task) * cutset.order.entries * 2 ** len(cutset.units)
        with progress("pgmpy", entries) as advance:
            for states in product((0, 1), repeat=len(cutset.units)):
                observed = self._observed.copy()
                observed[cutset.units] = states
                run = self._eliminate(task, observed, cutset.order.units, advance)
                yield _log_weight(run), answer(run)
                del run  # Its tables go before the next run makes its own.

    def _eliminate(
        self, task: Task, observed: Array, order: list[int], advance: Advance
    ) -> _Eliminated:
        from rbm_pgm.adapters.pgmpy.classes import DiscreteMarkovNetwork, VariableElimination
        from rbm_pgm.engines.pgmpy.log_factor import LogFactor, Tape

        # Variables are numbered in order of elimination, and from 1, as pgmpy takes 0 for none.
        fixed = np.flatnonzero(observed != FREE).tolist()
        unit_of = dict(enumerate(order + fixed, start=1))
        variable = {unit: number for number, unit in unit_of.items()}
        # pgmpy drops a factor once it has no variables, so each also has this one-state anchor.
        anchor = len(unit_of) + 1
        maximised = {"map": order, "marginal_map": task.units}.get(task.kind, ())
        tape = Tape(frozenset(variable[unit] for unit in maximised), advance=advance)

        network = DiscreteMarkovNetwork()
        network.add_node(anchor)
        network.factors.append(LogFactor([anchor], np.zeros(1), tape))
        for units, logs in self._network.factors():
            scope = [variable[unit] for unit in units]
            if scope[0] > scope[-1]:
                scope, logs = scope[::-1], logs.T
            network.add_edge(*[*scope, anchor][:2])
            network.factors.append(LogFactor([*scope, anchor], logs[..., None], tape))

        kept = [variable[unit] for unit in task.units] if task.kind == "joint" else []
        result = VariableElimination(network).query(
            [*kept, anchor],
            evidence={variable[unit]: int(observed[unit]) for unit in fixed},
            elimination_order=list(range(1, len(order) - len(kept) + 1)),
            show_progress=False,
        )
        # The factors point at the tape, so this frees them without waiting for the collector.
        messages, tape.messages, network.factors = tape.messages, [], []
        return _Eliminated(observed, result, messages, unit_of, advance)


def _with_one_more(cutset: _Cutset, eligible: set[int]) -> _Cutset | None:
    entries: Counter[int] = Counter()
    for scope in cutset.order.scopes:
        entries.update(dict.fromkeys(scope & eligible, 1 << len(scope)))
    if not entries or len(cutset.units) == _MOST_CONDITIONED:
        return None
    chosen = max(sorted(entries), key=entries.__getitem__)
    units, scopes = cutset.order
    others = [scope - {chosen} for unit, scope in zip(units, scopes, strict=True) if unit != chosen]
    return _Cutset([*cutset.units, chosen], Elimination([u for u in units if u != chosen], others))


def _backtrack(run: _Eliminated, count: int, thresholds: Callable[[int], Array]) -> Array:
    """Undo the elimination: a unit is 1 if its log odds given the later ones pass a threshold."""
    states = np.repeat(run.observed[:, None], count, axis=1)
    for message in reversed(run.messages):
        variable, parts = _source(message)
        log_odds = np.zeros(count)
        for part in parts:
            given = (*(states[run.unit_of[other]] for other in part.variables[1:-1]), 0)
            log_odds += part.values[1][given] - part.values[0][given]
        states[run.unit_of[variable]] = log_odds > thresholds(count)
    return states.T


def _pass_count(task: Task) -> int:
    """The way back down, which finds the marginals, takes twice as long as the elimination."""
    return 3 if task.kind == "moments" else 1


def _log_weight(run: _Eliminated) -> float:
    logs = run.result.values
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))


def _shares(logs: Array) -> Array:
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def _source(message: LogFactor) -> tuple[int, tuple[LogFactor, ...]]:
    assert message.source is not None
    return message.source
