"""The exact log-likelihood and its gradient."""

import dataclasses
from numbers import Real
from typing import Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array, sigmoid, softplus_sum
from rbm_pgm._support.budget import Budget, Cost
from rbm_pgm._support.errors import InputError
from rbm_pgm.engines.base import LOG_Z, MOMENTS
from rbm_pgm.inference.expectations import model_statistics, statistics_cost
from rbm_pgm.inference.posterior import Posterior, prior_of
from rbm_pgm.inference.question import Question, ask
from rbm_pgm.inference.tables import listing
from rbm_pgm.inference.tables.blocks import DataTable, TableJob, summing_gaps
from rbm_pgm.inference.tables.method import Request, RowResults
from rbm_pgm.model.conditionals import free_energies
from rbm_pgm.model.estimate import Estimate
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM, without_constant
from rbm_pgm.model.rows import Rows
from rbm_pgm.model.statistics import add_statistics, data_statistics, on_edges, summed_statistics

# log p(v) ≤ 0. A value above 0 by more than these margins shows that a given log Z is wrong.
_MOST_STANDARD_ERRORS = 5.0
_ROUNDING = 1e-6


def log_likelihood(
    rbm: RBM | Posterior,
    data: Any,
    row_weights: Any = None,
    *,
    missing: str = "error",
    log_z: float | Estimate[float] | None = None,
    engine: str = "auto",
    budget: Budget | None = None,
) -> Array | Estimate[Array]:
    """log p(v) for each row of `data`.

    Parameters
    ----------
    rbm : RBM or Posterior
        The model. `infer(rbm, ...)` brings its engine, budget, threads and executor, and its log Z.
    data : array, DataFrame or scipy sparse matrix
        One row of the visible units, or many.
    row_weights : array, optional
        Each value is multiplied by its weight over the mean weight, so that `.mean()` is the
        weighted mean that `likelihood_gradient` differentiates.
    missing : {"error", "marginalize"}, default "error"
        "marginalize" sums missing cells (NaN) out exactly, and gives log p of the others.
    log_z : float or Estimate, optional
        The model's log Z, if it is known already or is beyond exact reach, as from `ais`.
    engine : str, default "auto"
        As in `infer`. One that is named also answers each row that has missing cells, by itself.
    budget : Budget, optional
        The most that log Z may cost, and the most that the missing cells may.

    Returns
    -------
    ndarray or Estimate
        One value a row; a single number for a single row. If `log_z` is an `Estimate`, so is the
        result. All rows then share one error, which does not shrink in their mean.

    Raises
    ------
    InputError
        If a cell is not a state, the columns do not fit the model, or a row outweighs `log_z`.
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM([[np.log(3)], [np.log(3)]], [0, 0], [0])
    >>> np.exp(rp.log_likelihood(rbm, [[1, 1], [1, np.nan]], missing="marginalize")).round(9)
    array([0.5, 0.7])
    """
    prior = prior_of(rbm, engine, budget)
    rows = rows_for(prior.rbm, data, row_weights, missing)
    if log_z is None:
        values = row_log_likelihoods(prior, rows)
    else:
        values = _log_likelihoods_given(prior, rows, log_z)
    scales = np.ones(rows.count) if row_weights is None else rows.shares * rows.count
    place = 0 if rows.single else slice(None)
    values = (values * scales)[place]
    if not isinstance(log_z, Estimate):
        return values
    estimate: Estimate[Any] = log_z
    return dataclasses.replace(estimate, value=values, stderr=(log_z.stderr * scales)[place])


def likelihood_gradient(
    rbm: RBM,
    data: Any,
    row_weights: Any = None,
    *,
    ambient: bool = False,
    missing: str = "error",
    engine: str = "auto",
    budget: Budget | None = None,
) -> Gradient:
    """The exact gradient of the mean log-likelihood.

    Parameters
    ----------
    rbm : RBM
        The model.
    data : array, DataFrame or scipy sparse matrix
        One row of the visible units, or many.
    row_weights : array, optional
        The rows' weights in the mean.
    ambient : bool, default False
        Give the derivative at every pair. Otherwise it is 0 off the mask.
    missing : {"error", "marginalize"}, default "error"
        "marginalize" sums missing cells (NaN) out exactly.
    engine : str, default "auto"
        As in `log_likelihood`.
    budget : Budget, optional
        The most that the model's marginals may cost, and the most that the missing cells may.

    Returns
    -------
    Gradient

    Raises
    ------
    InputError
        If a cell is not a state, or the columns do not fit the model.
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> rp.likelihood_gradient(rp.RBM([[np.log(3)]], [0], [0]), [1]).weights.round(9)
    array([[0.25]])
    """
    rows = rows_for(rbm, data, row_weights, missing)
    prior = ask(rbm, engine=engine, budget=budget)
    prior.afford(MOMENTS, "the gradient", "estimate the model's marginals with rp.approximate")
    prior.budget.require(statistics_cost(prior, ambient), "the gradient", "leave out ambient=True")
    positive = (
        row_terms(prior, rows, ambient)[1] if rows.allow_missing else data_statistics(rbm, rows)
    )
    return on_edges(rbm, positive - model_statistics(prior, ambient), ambient)


def statistics(rbm: RBM, rows: Any, row_weights: Any = None) -> Gradient:
    """The mean of s(v) = (v ⊗ E[h|v], v, E[h|v]) over some rows.

    Every learning rule is this for the data, minus this for rows that stand in for the model.

    Parameters
    ----------
    rbm : RBM
        The model.
    rows : array, DataFrame or scipy sparse matrix
        One complete row of the visible units, or many.
    row_weights : array, optional
        The rows' weights in the mean.

    Returns
    -------
    Gradient
        It is 0 off the mask.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rp.statistics(rp.RBM([[0.0]], [0], [0]), [[1], [0]]).ravel().tolist()
    [0.25, 0.5, 0.5]
    """
    return on_edges(rbm, data_statistics(rbm, rows_for(rbm, rows, row_weights, label="rows")))


def row_log_likelihoods(prior: Question, rows: Rows) -> Array:
    """log p(v) for each row. Log Z is checked against the budget before any work."""
    if rows.allow_missing and not prior.budget.allows(prior.cost(LOG_Z)):
        # An estimate of log Z is no way forward if the missing cells are out of reach too.
        _gaps_job(prior, rows, Request()).afford()
    advice = "take an estimate with rp.log_likelihood(rbm, data, log_z=rp.ais(rbm))"
    prior.afford(LOG_Z, advice=advice)
    log_weights = log_weights_of_rows(prior.replace(rbm=without_constant(prior.rbm)), rows)
    return log_weights - prior.log_z_without_constant


def _log_likelihoods_given(prior: Question, rows: Rows, log_z: float | Estimate[float]) -> Array:
    """Each row's log-likelihood, if the model's log Z is this."""
    value, stderr = (log_z.value, log_z.stderr) if isinstance(log_z, Estimate) else (log_z, 0.0)
    if not isinstance(value, Real):
        raise InputError(
            f"log_z must be a number, or an Estimate of one such as rp.ais(rbm), not {log_z!r}"
        )
    value = checks.finite_number(value, "log_z")
    values = log_weights_of_rows(prior, rows) - value
    if values.max() > _MOST_STANDARD_ERRORS * stderr + _ROUNDING * max(abs(value), 1.0):
        raise InputError(
            f"this model's log Z cannot be {value:.8g}: row {values.argmax()}, counting from 0, "
            f"alone has the log weight {values.max() + value:.8g}; find it with no evidence"
        )
    return values


def log_weights_of_rows(prior: Question, rows: Rows) -> Array:
    """log Z + log p(v) for each row: all of the likelihood that does not need Z."""
    values = np.empty(rows.count)
    if rows.allow_missing:
        for place, work in _gaps_job(prior, rows, Request()):
            values[place] = work.run().log_weights
    else:
        for place, block in rows.blocks(prior.rbm.shape[1]):
            values[place] = -free_energies(prior.rbm, block)
    return values


def row_terms(prior: Question, rows: Rows, ambient: bool = False) -> tuple[float, Gradient]:
    """The weighted means of `log_weights_of_rows` and of E[(v ⊗ h, v, h) | row], in one pass."""
    values, total = np.empty(rows.count), summed_statistics(prior.rbm, ())
    if rows.allow_missing:
        request = Request(statistics=True, ambient=ambient)
        for place, work in _gaps_job(prior, rows, request):
            values[place] = work.run(rows.shares[place], total).log_weights
    else:
        for place, block in rows.blocks(prior.rbm.shape[1]):
            constants, fields = listing.observed_terms(prior.rbm, block)
            add_statistics(total, block, sigmoid(fields), rows.shares[place])
            values[place] = constants + softplus_sum(fields)
    return float(rows.shares @ values), total


def row_terms_cost(prior: Question, rows: Rows) -> Cost:
    """What `row_terms` would take. It leaves out the model's own `prior.cost(MOMENTS)`."""
    if rows.allow_missing:
        return _gaps_job(prior, rows, Request(statistics=True)).cost()
    per_row = float(listing.row_effort(prior.rbm, np.array(0), moments=True))
    return Cost(rows.count * per_row, listing.memory(prior.rbm, 0), f"{rows.count:,} rows")


def _gaps_job(prior: Question, rows: Rows, request: Request) -> TableJob[RowResults]:
    estimate = "rp.approximate(rbm, evidence), with a row's seen cells as the evidence"
    return summing_gaps(prior, DataTable(rows), request, f"take an estimate with {estimate}")
