"""One inference for each row: for a named engine, and where no batched method is cheaper."""

from collections.abc import Callable, Iterator

import numpy as np

from rbm_pgm._support.arrays import Array, groups
from rbm_pgm._support.budget import Cost, in_turn
from rbm_pgm._support.progress import tracked
from rbm_pgm.engines.base import LOG_Z, MOMENTS
from rbm_pgm.inference.expectations import model_statistics, statistics_cost
from rbm_pgm.inference.question import Question
from rbm_pgm.inference.tables.method import DistinctRows, Method, RowResults
from rbm_pgm.model.inputs import FREE

# Rows with this many gaps in each layer are out of reach unless the model is sparse, and then
# finding the cost of one takes a search for an order.
_MANY_GAPS = 40


class OneByOne(Method):
    """It can answer any row, so it gets all those to which no other method applies."""

    def row_efforts(self, rows: Array, best: Array) -> tuple[Array, Array]:
        efforts = np.full(len(rows), np.inf)
        # Skip the rows that are done sooner than a model is clamped, and those with no other
        # method, which come here anyway.
        contested = np.flatnonzero((best > self.prior.clamping_effort) & np.isfinite(best))
        for places, cost in row_costs(self.prior, self.distinct, rows[contested], self._cost_given):
            efforts[contested[places]] = cost.amortised
        return efforts, np.zeros_like(rows)

    def cost(self, rows: Array, effort: float) -> Cost:
        costs = row_costs(self.prior, self.distinct, rows, self._cost_given)
        return in_turn(cost.times(len(places)) for places, cost in costs)

    def run(self, results: RowResults, rows: Array, cost: Cost) -> Array:
        places = self.distinct.first[rows]
        questions = each_question(self.prior, self.distinct.states[places], cost.seconds)
        for place, question in zip(places, questions, strict=True):
            if (total := results.statistics) is not None:
                part = model_statistics(question, self.request.ambient) * results.shares[place]
                total.map(np.add, part, total)
            if self.request.units is not None:
                results.means[place] = question.moments.units[self.request.units]
            results.log_weights[place] = question.log_z
        return rows[:0]

    def _cost_given(self, question: Question) -> Cost:
        if self.request.statistics:
            return statistics_cost(question, self.request.ambient)
        return question.cost(MOMENTS if self.request.moments else LOG_Z)


def row_costs(
    prior: Question, distinct: DistinctRows, rows: Array, cost_given: Callable[[Question], Cost]
) -> Iterator[tuple[Array, Cost]]:
    """Groups of rows that cost about the same: their places in `rows`, and the worst one's cost.

    The cost doubles with each gap in the layer that has fewer, and grows slowly with the others.
    """
    fewer, more = np.sort([gaps[rows] for gaps in distinct.gaps], axis=0)
    for places in groups(np.where(fewer <= _MANY_GAPS, fewer, _MANY_GAPS + np.frexp(fewer)[1])):
        worst = rows[places[(fewer + more)[places].argmax()]]
        cost = cost_given(_given(prior, distinct.states[distinct.first[worst]]))
        yield places, in_turn([cost, Cost(prior.clamping_effort, 0.0, cost.work)])


def each_question(prior: Question, states: Array, seconds: float) -> Iterator[Question]:
    """The question given each row, under a progress bar."""
    return (_given(prior, row) for row in tracked(states, "rows", len(states), seconds))


def _given(prior: Question, row: Array) -> Question:
    """The question with a row, over all units or over the visible ones, as its evidence."""
    observed = np.full_like(prior.observed, FREE)
    observed[: len(row)] = row
    # A checkpoint is for long passes, and would be rewritten for every row.
    return prior.replace(observed=observed, settings=prior.settings._replace(checkpoint=None))
