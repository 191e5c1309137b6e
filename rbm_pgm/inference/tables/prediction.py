"""`predict_proba` and `predict`: some target units, given each row of a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, all_states
from rbm_pgm._support.budget import Budget, Computation, Cost, in_turn, require_room
from rbm_pgm._support.errors import InputError
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import Task
from rbm_pgm.inference.posterior import Posterior, prior_of
from rbm_pgm.inference.question import Question
from rbm_pgm.inference.tables import listing, one_by_one
from rbm_pgm.inference.tables.blocks import (
    BlockPlan,
    DataTable,
    RowSource,
    TableJob,
    empty_answers,
    summing_gaps,
    unit_means,
)
from rbm_pgm.inference.tables.method import DistinctRows, Request, layers_of
from rbm_pgm.model.conditionals import hidden_fields
from rbm_pgm.model.inputs import FREE, rows_for, unit_indices
from rbm_pgm.model.rbm import RBM, without_constant

if TYPE_CHECKING:
    import pandas as pd

# With more targets than this, an engine's marginal MAP is faster than listing all their states.
_MOST_LISTED_TARGETS = 10
_JOB = "predicting the targets"
_APPROXIMATE = "take an estimate with rp.approximate, with a row's seen cells as the evidence"
_IMPUTE = 'take an estimate with rp.impute(..., method="gibbs"), on rows whose targets are missing'


def predict_proba(
    rbm: RBM | Posterior,
    data: Any,
    targets: Iterable[str] | str,
    one_hot: bool = False,
    *,
    engine: str = "auto",
    budget: Budget | None = None,
) -> pd.DataFrame:
    """The exact P(target = 1 | row), for each row of `data` and each target.

    Missing cells (NaN), and units that a DataFrame has no column for, are summed out. Where the
    targets are few and are a row's only gaps, the hidden layer may be of any size.

    Parameters
    ----------
    rbm : RBM or Posterior
        The model. `infer(rbm, ...)` brings its engine, budget, threads and executor.
    data : array, DataFrame or scipy sparse matrix
        Rows of the visible units. The targets' own columns may be there or not, and are never read.
    targets : str or list of str
        Units of either layer.
    one_hot : bool, default False
        Take it as given that exactly one target is on. Each row then sums to 1, as a classifier's
        p(label | pixels) does.
    engine : str, default "auto"
        "auto" answers many rows together. An engine named as in `infer` answers each by itself.
    budget : Budget, optional
        The most that the whole table may cost.

    Returns
    -------
    DataFrame
        A column for each target, and the index of `data` if it has one.

    Raises
    ------
    InputError
        If a target is unknown, a cell is not a state, or the columns do not fit the model.
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM([[np.log(3)], [np.log(3)]], [0, 0], [0])
    >>> rp.predict_proba(rbm, [[0], [1], [np.nan]], "v1").round(3)
          v1
    0  0.667
    1  0.714
    2  0.700
    """
    prior = prior_of(rbm, engine, budget)
    return predictions(prior, data, targets, one_hot, likeliest=False).to_frame()


def predict(
    rbm: RBM | Posterior,
    data: Any,
    targets: Iterable[str] | str,
    one_hot: bool = False,
    *,
    engine: str = "auto",
    budget: Budget | None = None,
) -> pd.DataFrame:
    """The likeliest joint state of the targets given each row of `data`, the rest summed out.

    That need not be the state in which each target is likeliest on its own.

    Parameters
    ----------
    rbm : RBM or Posterior
        The model. `infer(rbm, ...)` brings its engine, budget, threads and executor.
    data : array, DataFrame or scipy sparse matrix
        Rows of the visible units, as in `predict_proba`.
    targets : str or list of str
        Units of either layer.
    one_hot : bool, default False
        Choose among the states with exactly one target on. `.idxmax(axis=1)` then names it.
    engine : str, default "auto"
        As in `predict_proba`.
    budget : Budget, optional
        The most that the whole table may cost.

    Returns
    -------
    DataFrame
        Zeros and ones as int32: a column for each target, and the index of `data` if it has one.

    Raises
    ------
    InputError
        If a target is unknown, a cell is not a state, or the columns do not fit the model.
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM([[4], [-4], [4]], [-2, 2, -2], [-2], visible_names=["x", "low", "high"])
    >>> rp.predict(rbm, [[0], [1]], ["low", "high"], one_hot=True).idxmax(axis=1).tolist()
    ['low', 'high']
    """
    prior = prior_of(rbm, engine, budget)
    return predictions(prior, data, targets, one_hot, likeliest=True).to_frame()


class Predictions(NamedTuple):
    """A result before pandas is loaded, which the command can do without."""

    cells: Array
    row_labels: Any
    targets: list[str]

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.cells, self.row_labels, self.targets, copy=False)


def predictions(
    prior: Question, data: Any, targets: Any, one_hot: bool, likeliest: bool
) -> Predictions:
    """All of `predict`, if `likeliest`, or of `predict_proba`, except making the DataFrame."""
    if not isinstance(one_hot, bool | np.bool_):
        raise InputError(f"one_hot must be True or False, not {one_hot!r}")
    rbm, units = prior.rbm, unit_indices(prior.rbm.names, targets)
    if not units:
        raise InputError("targets must name at least one unit")
    if one_hot and len(units) == 1:
        raise InputError(
            "with one_hot=True a lone target is always on; name every label, "
            "or leave one_hot=True out"
        )
    names = [rbm.names[unit] for unit in units]
    rows = rows_for(rbm, data, missing="marginalize", targets=names, row_by_row=True)
    answer = likeliest_targets if likeliest else target_means
    cells = answer(prior, DataTable(rows), units, one_hot)
    return Predictions(cells.astype(np.int32) if likeliest else cells, rows.index, names)


def target_means(
    prior: Question, table: RowSource, targets: Sequence[int], one_hot: bool = False
) -> Array:
    """P(target = 1 | row), as rows × targets; with `one_hot`, given that exactly one is on.

    Targets are distinct units of either layer. One that a row observes keeps its state.
    """
    units = np.array(targets, dtype=np.int64)
    if not one_hot:
        advice = _IMPUTE if (units < prior.rbm.shape[0]).all() else _APPROXIMATE
        return unit_means(prior, table, units, advice)
    plan = partial(_log_weights, TargetStates(prior, units, one_hot))
    means = empty_answers(prior, table, units)
    for place, work in TableJob(prior, table, plan, _JOB, _APPROXIMATE, len(units)):
        logs = work.run()
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        means[place] = weights / weights.sum(axis=1, keepdims=True)
    return means


def likeliest_targets(
    prior: Question, table: RowSource, targets: Sequence[int], one_hot: bool = False
) -> Array:
    """The targets' likeliest joint state as int8 rows, with the other gaps summed out."""
    units, listed = np.array(targets, dtype=np.int64), None
    if one_hot or len(units) <= _MOST_LISTED_TARGETS:
        listed = TargetStates(prior, units, one_hot)

    def plan(prior: Question, rows: Array) -> Computation[Array]:
        if not one_hot and prior.engine == "auto" and _are_independent(prior.rbm, rows, units):
            block = BlockPlan(prior, rows, Request(units))
            return Computation(block.cost, lambda: block.run().means > 0.5)
        if listed is None:
            return _marginal_maps(units, prior, rows)
        cost, log_weights = _log_weights(listed, prior, rows)
        by_listing = Computation(cost, lambda: listed.states[log_weights().argmax(axis=1)])
        if one_hot or cost.effort < len(rows) * prior.clamping_effort:
            return by_listing
        by_engine = _marginal_maps(units, prior, rows)
        return by_engine if by_engine.cost.effort < cost.effort else by_listing

    best = empty_answers(prior, table, units, np.int8)
    copies = 1 if listed is None else len(listed.states)
    advice = "ask for each target's own probability with rp.predict_proba"
    simpler = None if one_hot else (summing_gaps(prior, table, Request(units), ""), advice)
    for place, work in TableJob(prior, table, plan, _JOB, _APPROXIMATE, copies, simpler):
        best[place] = work.run()
    return best


class TargetStates:
    """The joint states of the targets that compete: all of them, or those with a single 1."""

    def __init__(self, prior: Question, units: Array, one_hot: bool) -> None:
        self._rbm, self.units, self._one_hot = prior.rbm, units, one_hot
        if one_hot:
            size = 32.0 * len(units) * sum(prior.rbm.shape)
            require_room(size, f"{len(units):,} one-hot targets", "ask for fewer", prior.budget)
        self.states = np.eye(len(units), dtype=np.int8) if one_hot else all_states(len(units))

    def log_weights(self, rows: Array) -> Array:
        """Rows × states, for visible targets and for rows that observe the rest of the layer.

        A row's hidden fields are found once, and each state of the targets only shifts them.
        """
        rbm, logs = self._rbm, np.empty((len(rows), len(self.states)))
        for batch in listing.batches(rbm, len(rows)):
            fields, part = hidden_fields(rbm, listing.observed_ones(rows[batch])), logs[batch]
            for chunk in listing.chunks(rbm, len(fields), len(self.states)):
                own = fields[chunk].T.copy()
                part[chunk] = np.vstack([shifts.sums(own) for shifts in self._shifts]).T
        return logs + self._summed(rbm.visible_bias[self.units])

    @cached_property
    def _shifts(self) -> list[listing.Shifts]:
        """What each state adds to the hidden fields, in parts that stay in cache."""
        shifts = self._summed(listing.weight_rows(self._rbm, self.units))
        parts = listing.chunks(self._rbm, len(shifts), 1)
        return [listing.Shifts(shifts[part]) for part in parts]

    def _summed(self, terms: Array) -> Array:
        """For each state, the sum of the terms of its units that are on."""
        return terms if self._one_hot else self.states @ terms


def _log_weights(targets: TargetStates, prior: Question, rows: Array) -> Computation[Array]:
    """The log weight of each state of the targets, as rows × states, up to a constant for each row.

    A row with other gaps is copied once for each state, and the copies' gaps are summed out.
    """
    rbm, (m, n), units, states = prior.rbm, prior.rbm.shape, targets.units, targets.states
    rows = np.hstack(layers_of(rbm, rows)) if (units >= m).any() else rows.copy()
    observed_targets, count = rows[:, units], len(states)
    rows[:, units] = 0
    visible, hidden = layers_of(rbm, rows)
    is_complete = (visible != FREE).all(axis=1) & (hidden == FREE).all(axis=1)
    is_complete &= prior.engine == "auto"
    complete, copies = visible[is_complete], rows[~is_complete].repeat(count, axis=0)
    copies.reshape(-1, count, rows.shape[1])[:, :, units] = states
    others = BlockPlan(prior.replace(rbm=without_constant(rbm)), copies, Request(closed_form=False))

    def run() -> Array:
        logs = np.empty((len(rows), count))
        logs[~is_complete] = others.run().log_weights.reshape(-1, count)
        if len(complete):
            logs[is_complete] = targets.log_weights(complete)
        if (observed_targets != FREE).any():
            on, off = observed_targets == 1, observed_targets == 0
            logs[on @ (states.T == 0) | off @ (states.T == 1)] = -np.inf
        return logs

    per_row = listing.field_effort(rbm) + (count + 4) * n * rates.LISTED_TERM_VECTOR
    memory = 32.0 * count * n + listing.memory(rbm, 0)
    work = f"{count} states × {n} units a row"
    of_complete = Cost(per_row * len(complete), memory, work, speed=rates.vector_speed())
    return Computation(in_turn([of_complete, others.cost]), run)


def _are_independent(rbm: RBM, states: Array, units: Array) -> bool:
    """Whether the units lie in one layer, and every row observes all of the other."""
    (visible, hidden), are_hidden = layers_of(rbm, states), units >= rbm.shape[0]
    if are_hidden.all():
        return bool((visible != FREE).all())
    return not are_hidden.any() and bool((hidden != FREE).all())


def _marginal_maps(units: Array, prior: Question, rows: Array) -> Computation[Array]:
    """Ask an engine for the targets' likeliest state, given each distinct row."""

    def cost_given(question: Question) -> Cost:
        free = tuple(units[question.observed[units] == FREE].tolist())
        return question.cost(Task("marginal_map", free)) if free else Cost(0.0, 0.0, "no targets")

    def run() -> Array:
        questions = one_by_one.each_question(prior, rows[distinct.first], total.seconds)
        best = np.array([question.marginal_map(units.tolist()) for question in questions])
        return best[distinct.numbers]

    distinct = DistinctRows(prior.rbm, rows)
    costs = one_by_one.row_costs(prior, distinct, np.arange(len(distinct.first)), cost_given)
    total = in_turn(cost.times(len(places)) for places, cost in costs)
    return Computation(total, run)
