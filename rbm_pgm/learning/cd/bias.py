"""How far the CD-k update is from the gradient: its bias and its variance.

With one chain from each row r, of weight w_r, the update is Σ_r w_r (s(v_r) − s(v_r^k)). The chains
are independent, so its total variance is Σ_r w_r² (E|s(v_r^k)|² − |E s(v_r^k)|²). That needs the
law of each row's own chain or, if those are fewer, of the chain from each hidden state.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.arrays import Array, distinct_rows, product_table, slices, state_blocks
from rbm_pgm._support.budget import Budget, Cost, power_of_two
from rbm_pgm._support.progress import tracked
from rbm_pgm.engines import rates
from rbm_pgm.inference.expectations import model_statistics
from rbm_pgm.inference.question import ask
from rbm_pgm.learning.cd.chain import chain_laws, running_effort, step_counts, step_memory
from rbm_pgm.learning.cd.expected import negative_phases
from rbm_pgm.model.conditionals import hidden_fields, visible_law
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows
from rbm_pgm.model.statistics import data_statistics, free_parameters, statistics_of_each

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_KS = (1, 2, 5, 10)
# An entry this small is rounding, and has no sign to agree on.
_ZERO = 1e-13
# The chains of a batch have at most this many states in all, unless one has more by itself.
_BATCH_STATES = 1 << 20
_BLOCK_BITS = 10


def cd_bias(
    rbm: RBM,
    data: Any,
    ks: Any = DEFAULT_KS,
    row_weights: Any = None,
    *,
    budget: Budget | None = None,
) -> pd.DataFrame:
    """Expected CD-k against the exact gradient, over the free parameters.

    Parameters
    ----------
    rbm : RBM
        The model.
    data : table of zeros and ones
        The rows at which the chains start.
    ks : list of int, default (1, 2, 5, 10)
        The numbers of Gibbs steps.
    row_weights : array, optional
        Non-negative, one a row.
    budget : Budget, optional
        The most that the chain, the gradient or the variance may cost.

    Returns
    -------
    DataFrame
        One row for each k, with these columns.

        k
            The number of Gibbs steps.
        bias_norm, max_bias
            The Euclidean norm and the largest absolute entry of CD-k − gradient.
        cosine
            Between CD-k and the gradient; NaN if either is 0.
        sign_agreement
            The share of the parameters in which the two have the same sign.
        total_variation
            Between q_k and p. It bounds `max_bias`. NaN if the visible layer is too wide to list.
        variance
            The variance of the update with one chain from each row, summed over the parameters.
            It takes an exact chain for each distinct row, and is NaN if that is beyond the budget.
        mse
            The update's mean squared distance from the gradient: `variance` + `bias_norm`².

    Raises
    ------
    TooLargeError
        If the work is beyond the budget.

    References
    ----------
    A. Fischer and C. Igel, "Bounding the bias of contrastive divergence learning", Neural
    Computation 23 (2011), 664–673.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> report = rp.cd_bias(rp.RBM([[np.log(3)]], [0], [0]), [1], ks=[1, 2])
    >>> (1 / report["max_bias"]).round().tolist()
    [48.0, 768.0]
    """
    import pandas as pd

    rows, ks = rows_for(rbm, data, row_weights), step_counts(ks)
    prior = ask(rbm, budget=budget)
    phases = negative_phases(rbm, rows, ks, prior.budget, want_laws=True)
    free = free_parameters(rbm)
    positive = data_statistics(rbm, rows)
    gradient = (positive - model_statistics(prior)).ravel()[free]
    stationary, report, variances = None, {}, _update_variances(rbm, rows, ks, prior.budget)
    for k, negative, law in phases:
        update, distance = (positive - negative).ravel()[free], math.nan
        if law is not None:
            stationary = visible_law(rbm) if stationary is None else stationary
            distance = np.abs(law - stationary).sum() / 2
        signs = [np.sign(vector) * (np.abs(vector) > _ZERO) for vector in (update, gradient)]
        cosine, lengths = math.nan, np.linalg.norm(update) * np.linalg.norm(gradient)
        if all(map(np.any, signs)):
            cosine = np.clip(update @ gradient / lengths, -1, 1)
        report[k] = {
            "k": k,
            "bias_norm": np.linalg.norm(update - gradient),
            "max_bias": np.abs(update - gradient).max(initial=0),
            "cosine": cosine,
            "sign_agreement": np.mean(signs[0] == signs[1]) if len(update) else math.nan,
            "total_variation": distance,
            "variance": variances[k],
            "mse": variances[k] + np.sum((update - gradient) ** 2),
        }
    return pd.DataFrame([report[k] for k in ks])


def _update_variances(rbm: RBM, rows: Rows, ks: list[int], budget: Budget) -> dict[int, float]:
    """The variance for each k, summed over the free parameters; NaN if it is beyond the budget."""
    ks, batch = sorted(set(ks)), max(_BATCH_STATES >> max(rbm.shape), 1)
    if not budget.allows(_cost(rbm, ks, 1, batch)):
        return dict.fromkeys(ks, np.nan)
    cells = rows.to_array()
    first, numbers = distinct_rows(cells)
    fields, squared_shares = hidden_fields(rbm, cells[first]), np.bincount(numbers, rows.shares**2)
    hidden_states = 1 << rbm.shape[1]
    starts, from_hidden_states = min(len(first), hidden_states), hidden_states < len(first)
    if not budget.allows(cost := _cost(rbm, ks, starts, batch)):
        return dict.fromkeys(ks, np.nan)

    parts = []
    for start in tracked(range(0, starts, batch), "variance", -(-starts // batch), cost.seconds):
        if from_hidden_states:
            hidden_laws = np.eye(min(batch, starts - start), hidden_states, start)
        else:
            hidden_laws = product_table(fields[start : start + batch].T).T
        parts.append(_moments(rbm, hidden_laws, ks))
    moments, variances = np.concatenate(parts, axis=1), np.zeros(len(ks))
    for place in slices(len(first), batch):
        own = (
            product_table(fields[place].T).T @ moments if from_hidden_states else moments[:, place]
        )
        variances += (own[..., -1] - (own[..., :-1] ** 2).sum(axis=2)) @ squared_shares[place]
    return dict(zip(ks, variances.clip(min=0).tolist(), strict=True))


def _moments(rbm: RBM, hidden_laws: Array, ks: list[int]) -> Array:
    """E[s], and last E|s|², for each k and for each law after the first half step."""
    laws = np.array([law for _, law in chain_laws(rbm, hidden_laws, ks)])
    free = free_parameters(rbm)
    total = np.zeros((*laws.shape[:2], free.sum() + 1))
    for place, states in state_blocks(rbm.shape[0], _BLOCK_BITS):
        statistics = statistics_of_each(rbm, states)[:, free]
        total += laws[..., place] @ np.column_stack([statistics, (statistics**2).sum(axis=1)])
    return total


def _cost(rbm: RBM, ks: list[int], starts: int, batch: int) -> Cost:
    (m, n), batches, batch = rbm.shape, -(-starts // batch), min(batch, starts)
    entries = power_of_two(m) * (m + 1) * (n + 1)
    per_entry = rates.FRESH_ENTRY + len(ks) * batch * rates.MULTIPLY_ADD_VECTOR
    effort = batches * (running_effort(rbm, ks, batch) + entries * per_entry)
    # A half step holds a block of states, times half of the other layer's, for each law.
    laws = batch * ((2 * len(ks) + 2) * power_of_two(m) + 4 * power_of_two(n) + (1 << 18))
    memory = step_memory(rbm) + 8 * laws + 24.0 * len(ks) * starts * (m + 1) * (n + 1)
    return Cost(effort, memory, f"{starts:,} chains", speed=rates.blas_speed())
