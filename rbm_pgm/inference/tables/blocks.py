"""A table of any length, a block of rows at a time, with the cheapest method for each row."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from rbm_pgm._support.arrays import Array, groups, slices
from rbm_pgm._support.budget import Computation, Cost, in_turn, require_room
from rbm_pgm._support.progress import tracked
from rbm_pgm.engines import rates
from rbm_pgm.inference.question import Question
from rbm_pgm.inference.tables.listing import Listing
from rbm_pgm.inference.tables.method import (
    UNWANTED,
    DistinctRows,
    LayerStates,
    Method,
    Request,
    RowResults,
    layers_of,
)
from rbm_pgm.inference.tables.one_by_one import OneByOne
from rbm_pgm.inference.tables.own_gaps import OwnGaps
from rbm_pgm.inference.tables.shared_gaps import SharedGaps
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rows import Rows

_BLOCK_CELLS = 1 << 22
_BLOCK_ROWS = 1 << 14
# Finding a block's cost takes a quarter as long as the quickest work on it. So the cost of the
# whole table is found in advance only if its first blocks suggest that it takes longer than this.
_SHORT_JOB_SECONDS = 5.0

T = TypeVar("T")


class RowSource(Protocol):
    """int8 rows of 0, 1 and `FREE`, over all units or over the visible ones. An array is one."""

    def __len__(self) -> int: ...

    def __getitem__(self, place: slice, /) -> Array: ...


@dataclass(frozen=True)
class DataTable:
    """Users' rows as a `RowSource`, converted as they are read."""

    rows: Rows

    def __len__(self) -> int:
        return self.rows.count

    def __getitem__(self, place: slice, /) -> Array:
        return self.rows.states(place)


@dataclass(frozen=True)
class TableJob(Generic[T]):
    """The same question about every row of a table.

    Attributes
    ----------
    plan
        Gives the work on a block of rows, with its cost.
    name, advice
        For a refusal: the job, and the ways forward that work for any rows, such as an estimate.
    copies
        How many copies the work makes of each row. Blocks are shorter by that factor.
    simpler
        Another job to suggest if it is within the budget, and the words for that.
    """

    prior: Question
    table: RowSource
    plan: Callable[[Question, Array], Computation[T]]
    name: str
    advice: str
    copies: int = 1
    simpler: tuple[TableJob[Any], str] | None = None

    def cost(self) -> Cost:
        return in_turn(self._costs(self.prior, self._places()))

    def afford(self) -> None:
        """`TooLargeError`, with the ways forward, if the job is beyond the budget."""
        self._require(self._costs(self.prior, self._places()))

    def __iter__(self) -> Iterator[tuple[slice, Computation[T]]]:
        """Each block's slice and work. Raises `TooLargeError` early if the table is over budget."""
        places, budget = self._places(), self.prior.budget
        costs: list[Cost] = []
        seconds = np.inf if len(places) > 1 else 0.0
        for index, place in enumerate(tracked(places, "table", len(places), seconds)):
            work = self.plan(self.prior, self.table[place])
            if len(costs) == index:
                costs.append(work.cost)
                projected = in_turn(costs).times(len(places) / len(costs))
                if projected.seconds > _SHORT_JOB_SECONDS or not budget.allows(projected):
                    costs += self._costs(self.prior, places[index + 1 :])
                    self._require(costs)
            yield place, work

    def _places(self) -> list[slice]:
        step = min(_BLOCK_CELLS // max(sum(self.prior.rbm.shape), 1), _BLOCK_ROWS)
        return list(slices(len(self.table), step // self.copies))

    def _costs(self, prior: Question, places: list[slice]) -> list[Cost]:
        return [self.plan(prior, self.table[place]).cost for place in places]

    def _require(self, costs: list[Cost]) -> None:
        total, count = in_turn(costs), len(self.table)
        if not self.prior.budget.allows(total):
            job = f"{self.name} of {count:,} row{'s' * (count > 1)}"
            self.prior.budget.require(total, job, "; ".join(self._ways_forward(costs)))

    def _ways_forward(self, costs: list[Cost]) -> Iterator[str]:
        """Advice for a refusal, limited to what would work."""
        prior, places = self.prior, self._places()
        auto = prior.replace(engine="auto")
        if prior.engine != "auto" and prior.budget.allows(in_turn(self._costs(auto, places))):
            yield 'leave the choice to engine="auto"'
        if len(self.table) > 1:
            place = places[costs.index(max(costs, key=lambda cost: cost.rank(prior.budget)))]
            block = self.table[place]
            gaps = (block == FREE).sum(axis=1)
            if prior.budget.allows(self.plan(prior, block[[gaps.argmax()]]).cost):
                yield "pass fewer rows at a time"
            elif prior.budget.allows(self.plan(prior, block[[gaps.argmin()]]).cost):
                worst = place.start + gaps.argmax()
                yield f"leave out the rows with the most gaps, such as row {worst}, counting from 0"
        if self.simpler and prior.budget.allows(self.simpler[0].cost()):
            yield self.simpler[1]
        yield self.advice


def summing_gaps(
    prior: Question, table: RowSource, request: Request, advice: str
) -> TableJob[RowResults]:
    """The job that finds each row's log weight, and whatever else is requested."""

    def plan(prior: Question, states: Array) -> Computation[RowResults]:
        block = BlockPlan(prior, states, request)
        return Computation(block.cost, block.run)

    return TableJob(prior, table, plan, "summing out the missing cells", advice)


def empty_answers(prior: Question, table: RowSource, units: Array, dtype: Any = float) -> Array:
    """An array of rows × units, if the budget has room for it."""
    size = 8.0 * len(table) * len(units)
    require_room(size, "the answers", "pass fewer rows at a time", prior.budget)
    return np.empty((len(table), len(units)), dtype)


def unit_means(prior: Question, table: RowSource, units: Array, advice: str) -> Array:
    """P(unit = 1 | row), as rows × units."""
    means = empty_answers(prior, table, units)
    for place, work in summing_gaps(prior, table, Request(units), advice):
        work.run(means=means[place])
    return means


class _MethodRows(NamedTuple):
    method: Method
    rows: Array
    cost: Cost


class BlockPlan:
    """How a block of rows will be answered. Nothing is computed until `run`."""

    def __init__(self, prior: Question, states: Array, request: Request) -> None:
        self._prior, self._request, units = prior, request, request.units
        self._distinct = distinct = DistinctRows(prior.rbm, states)
        rows = np.arange(len(distinct.first))
        if units is not None and (units < states.shape[1]).all():
            observed = states if len(units) == states.shape[1] else states[:, units]
            rows = rows[(observed == FREE).any(axis=1)[distinct.first]]
        self.groups = list(self._choose(rows, [Listing, SharedGaps, OwnGaps]))
        reading = states.size * rates.TABLE_CELL + len(states) * rates.TABLE_ROW
        costs = [group.cost for group in self.groups]
        self.cost = in_turn([Cost(reading, 0.0, "reading the rows"), *costs])

    def run(
        self,
        shares: Array | None = None,
        statistics: Gradient | None = None,
        means: Array | None = None,
    ) -> RowResults:
        """The answers. Each row's statistics, times its share, are added to `statistics`."""
        results = self._blank_results(shares, statistics, means)

        def run_all(chosen: list[_MethodRows]) -> list[Array]:
            return [
                method.run(results.T if method.swapped else results, rows, cost)
                for method, rows, cost in chosen
            ]

        if count := sum(map(len, left := run_all(self.groups))):
            # A sweep of shared gaps leaves the rows whose weights would underflow in it.
            others = list(self._choose(np.sort(np.concatenate(left)), [Listing, OwnGaps]))
            job = f"summing out the gaps of {count:,} rows at weights this large"
            cost = in_turn(group.cost for group in others)
            self._prior.budget.require(cost, job, "pass fewer rows at a time")
            run_all(others)
        firsts = self._distinct.first[self._distinct.numbers]
        repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
        results.log_weights[repeats] = results.log_weights[firsts[repeats]]
        results.means[repeats] = results.means[firsts[repeats]]
        return results

    def _choose(self, rows: Array, kinds: list[type[Method]]) -> Iterator[_MethodRows]:
        """Give each row to the method that takes the least effort for it."""
        prior, distinct = self._prior, self._distinct
        # Unless some row observes a hidden unit, swapping the layers gains nothing over the sweeps.
        swaps = (False, True) if (distinct.gaps[1] < prior.rbm.shape[1]).any() else (False,)
        if prior.engine != "auto":
            kinds, swaps = kinds[:1], swaps[:1]
        methods = [kind(prior, distinct, self._request, swap) for kind in kinds for swap in swaps]
        methods.append(one_by_one := OneByOne(prior, distinct, self._request))
        best, labels = np.full(len(rows), np.inf), np.zeros_like(rows)
        chosen = np.full(len(rows), len(methods) - 1)
        for number, method in enumerate(methods):
            efforts, own_labels = method.row_efforts(rows, best)
            wins = efforts < best
            best[wins], chosen[wins], labels[wins] = efforts[wins], number, own_labels[wins]
        for places in groups(labels * len(methods) + chosen):
            method, own, effort = methods[chosen[places[0]]], rows[places], best[places].sum()
            own = own[distinct.first[own].argsort()]  # For locality in memory.
            cost = method.cost(own, float(effort))
            # Under a tight budget, an engine may still have room for one row at a time.
            if cost.memory > prior.budget.usable_memory:
                method, cost = one_by_one, one_by_one.cost(own, effort)
            yield _MethodRows(method, own, cost)

    def _blank_results(
        self, shares: Array | None, statistics: Gradient | None, means: Array | None
    ) -> RowResults:
        rbm, distinct, units = self._prior.rbm, self._distinct, self._request.units
        (m, n), count = rbm.shape, len(distinct.states)
        visible, hidden = layers_of(rbm, distinct.states)
        columns = np.full(m + n, UNWANTED)
        if means is None:
            means = np.empty((count, 0 if units is None else len(units)))
        if units is not None:
            columns[units] = np.arange(len(units))
            # Observed units keep their states. If the rows hold only the visible layer, a hidden
            # unit's index is clipped to a wrong column here, and a method overwrites that.
            if distinct.states.size:
                means[:] = distinct.states.take(units, axis=1, mode="clip")
        pooled = np.zeros(count)
        if shares is not None:
            pooled[distinct.first] = np.bincount(distinct.numbers, shares)
        layers = LayerStates(visible, columns[:m]), LayerStates(hidden, columns[m:])
        return RowResults(rbm, *layers, np.full(count, np.nan), means, pooled, statistics)
