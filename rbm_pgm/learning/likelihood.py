"""The exact log-likelihood and its gradient."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rbm_pgm.core.arrays import Array
from rbm_pgm.core.budget import Budget
from rbm_pgm.core.checks import one_of
from rbm_pgm.core.model import RBM, check_model
from rbm_pgm.core.records import Gradient
from rbm_pgm.core.rows import Rows
from rbm_pgm.engines.base import Task
from rbm_pgm.inference.posterior import Posterior, infer
from rbm_pgm.learning.missing import incomplete_rows
from rbm_pgm.views.statistics import data_statistics, on_edges, statistics

MISSING = ("error", "marginalize")
# A field this far below 0 leaves a unit no chance of 1 that float64 can hold.
_SHUT = 800.0


def log_likelihood(
    rbm: RBM,
    data: Any,
    row_weights: Any = None,
    *,
    missing: str = "error",
    engine: str = "auto",
    budget: Budget | None = None,
) -> Any:
    """log p(v) for each row of `data`; a single number for a single row.

    Parameters
    ----------
    data
        Zeros and ones: an array, lists, a DataFrame or a scipy sparse matrix.
    row_weights
        Each value is multiplied by its weight over the mean weight, so that `.mean()` is the
        weighted mean that `likelihood_gradient` differentiates.
    missing
        "error", or "marginalize" to sum NaN cells out exactly.
    """
    rows = rows_for(rbm, data, row_weights, missing)
    values = row_log_likelihoods(infer(rbm, engine=engine, budget=budget), rows)
    if row_weights is not None:
        values *= rows.shares * rows.count
    return values[0] if rows.single else values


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
    """The gradient of the (weighted) mean log-likelihood. Arguments are as in `log_likelihood`.

    It is 0 off the mask, unless `ambient` asks for the derivative at every pair.
    """
    rows = rows_for(rbm, data, row_weights, missing)
    prior = infer(rbm, engine=engine, budget=budget)
    prior._afford(Task("moments"))
    if rows.allow_missing:
        positive = statistics(rbm, _complete_rows(rbm, rows))
        for places, posterior in incomplete_rows(prior, rows, Task("moments")):
            positive += model_statistics(posterior, ambient) * rows.shares[places].sum()
    else:
        positive = data_statistics(rbm, rows)
    return on_edges(rbm, positive - model_statistics(prior, ambient), ambient)


def rows_for(rbm: RBM, data: Any, row_weights: Any = None, missing: str = "error") -> Rows:
    """`data` as rows of the model's visible units."""
    allow_missing = one_of(missing, "missing", MISSING) == "marginalize"
    return Rows(data, check_model(rbm).visible_names, row_weights, allow_missing)


def row_log_likelihoods(prior: Posterior, rows: Rows) -> Array:
    prior._afford(Task("log_z"))
    return log_weights_of_rows(prior, rows) - prior.log_z


def log_weights_of_rows(prior: Posterior, rows: Rows) -> Array:
    """log Z + log p(v) for each row: all of the likelihood that does not need Z."""
    values = np.empty(rows.count)
    for place, block in rows.blocks(prior.rbm.shape[1]):
        values[place] = -prior.rbm._free_energy(block)
    if rows.allow_missing:
        for places, posterior in incomplete_rows(prior, rows, Task("log_z")):
            values[places] = posterior.log_z
    return values


def model_statistics(posterior: Posterior, ambient: bool = False) -> Gradient:
    """E[v ⊗ h], E[v] and E[h]. Pairs off the mask are NaN unless `ambient`."""
    rbm = posterior.rbm
    if ambient and rbm.n_edges < rbm.mask.size:
        return _ambient_statistics(posterior)
    visible, hidden, pairs = posterior.marginals
    return Gradient(pairs, visible, hidden)


def _ambient_statistics(posterior: Posterior) -> Gradient:
    """By one pass with every edge allowed, or by one for each unit of the smaller layer."""
    rbm, task = posterior.rbm, Task("moments")
    m, n = rbm.shape
    dense = posterior._like(rbm._derive(mask=np.ones((m, n), dtype=bool)))
    one_pass, dense_pass = posterior._cost(task), dense._cost(task)
    passes = one_pass._replace(seconds=one_pass.seconds * (min(m, n) + 1))
    if dense_pass.seconds <= passes.seconds and posterior.budget.allows(dense_pass):
        return model_statistics(dense)
    posterior.budget.require(passes, "the ambient gradient", "ask for the free gradient")

    means = posterior._moments.units
    smaller, larger = (slice(m), slice(m, None)) if m < n else (slice(m, None), slice(m))
    pairs = np.outer(means[smaller], means[larger])
    reach = np.abs(rbm.weights).sum(axis=1 if m < n else 0)
    for row, unit in enumerate(range(m + n)[smaller]):
        if 0 < means[unit] < 1:
            # Holding the unit at 0 by its bias, not by evidence, keeps the mask and so the order.
            biases = rbm.biases
            biases[unit] = -(reach[row] + _SHUT)
            shut = posterior._like(rbm._derive(visible_bias=biases[:m], hidden_bias=biases[m:]))
            pairs[row] = means[larger] - (1 - means[unit]) * shut._moments.units[larger]
    return Gradient(pairs if m < n else pairs.T, means[:m], means[m:])


def _complete_rows(rbm: RBM, rows: Rows) -> Iterator[tuple[Array, Array]]:
    for place, block in rows.blocks(rbm.shape[1]):
        complete = ~np.isnan(block).any(axis=1)
        yield block[complete], rows.shares[place][complete]
