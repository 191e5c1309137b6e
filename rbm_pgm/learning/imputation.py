"""Filling in the missing cells of a table."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Budget
from rbm_pgm._support.errors import InputError
from rbm_pgm.inference.posterior import Posterior, prior_of
from rbm_pgm.inference.tables.blocks import DataTable, unit_means
from rbm_pgm.model.estimate import Estimate
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM

if TYPE_CHECKING:
    import pandas as pd

Filled: TypeAlias = "Array | pd.DataFrame"


def impute(
    rbm: RBM | Posterior,
    data: Any,
    *,
    method: str = "exact",
    rng: checks.Seed = None,
    chains: int | None = None,
    steps: int | None = None,
    engine: str = "auto",
    budget: Budget | None = None,
) -> Filled | Estimate[Filled]:
    """`data` as floats, with each missing cell (NaN) replaced by its posterior probability of 1.

    Parameters
    ----------
    rbm : RBM or Posterior
        The model. `infer(rbm, ...)` brings its engine, budget, threads and executor.
    data : array, DataFrame or other table
        Rows of the visible units.
    method : {"exact", "gibbs"}, default "exact"
        "gibbs" estimates the probabilities from Gibbs chains, at any size.
    rng : int or numpy Generator, optional
        For "gibbs": the source of randomness.
    chains, steps : int, optional
        For "gibbs": the chains of each row, and their length.
    engine : str, default "auto"
        For "exact": "auto" answers many rows together. An engine named as in `infer` answers each
        by itself.
    budget : Budget, optional
        For "exact": the most that the whole table may cost.

    Returns
    -------
    table or Estimate
        The same kind of table, with the labels, order and shape of `data`, and its other columns as
        they were. With "gibbs" that is the `.value` of an `Estimate`, whose `.unsettled` marks the
        rows on which the chains disagree.

    Raises
    ------
    InputError
        If a cell is neither a state nor missing, or the columns do not fit the model.
    TooLargeError
        If the exact work is beyond the budget.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM([[np.log(3)], [np.log(3)]], [0, 0], [0])
    >>> rp.impute(rbm, [[1, np.nan], [np.nan, np.nan]]).round(3).tolist()
    [[1.0, 0.714], [0.7, 0.7]]
    """
    exact = checks.one_of(method, "method", ("exact", "gibbs")) == "exact"
    if exact and not (rng is None and chains is None and steps is None):
        raise InputError('rng, chains and steps are for method="gibbs"; add it, or leave them out')
    if not exact and not (engine == "auto" and budget is None):
        raise InputError('engine and budget are for method="exact"; leave them out with "gibbs"')
    prior = prior_of(rbm, engine, budget)
    rbm = prior.rbm
    rows = rows_for(rbm, data, missing="marginalize", row_by_row=True)
    units, columns = rows.reader.units, rows.reader.columns
    if exact:
        advice = 'take an estimate with rp.impute(..., method="gibbs")'
        filled = unit_means(prior, DataTable(rows), np.arange(rows.width), advice)
        return rows.table.with_values(with_pinned(filled, rbm, units), columns)

    from rbm_pgm.sampling.inpainting import impute_by_gibbs

    estimate = impute_by_gibbs(rbm, rows, checks.generator(rng), chains, steps)
    value = rows.table.with_values(with_pinned(estimate.value, rbm, units), columns)
    errors = np.zeros((rows.count, rows.table.width))
    errors[:, columns[: rows.width]] = estimate.stderr
    stderr = rows.table.with_values(errors, rows.table.columns)
    return dataclasses.replace(estimate, value=value, stderr=stderr)


def with_pinned(filled: Array, rbm: RBM, units: Sequence[str]) -> Array:
    """The visible units' cells, and then a column for each pinned unit at the end of `units`."""
    pins = [rbm.pinned[unit] for unit in units[filled.shape[1] :]]
    return np.hstack([filled, np.tile(pins, (len(filled), 1))]) if pins else filled
