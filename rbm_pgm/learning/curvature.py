"""The Hessian of the log-likelihood, and the Fisher information.

The parameters multiply the statistics t = (v ⊗ h, v, h), whose mean given v is s(v). So

    Hessian = mean over the rows of Cov[t | v]  −  Cov[t]
    Fisher  = Cov[s(v)]  =  Cov[t] − E Cov[t | v]

Cov[t | v] has a closed form. Cov[t] comes from the second line if the visible layer is small.
Otherwise E[v_i h_j v_k h_l] = P(h_j = h_l = 1) E[v_i v_k | h_j = h_l = 1], which takes one
covariance for each pair of units in the smaller layer.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array, state_blocks
from rbm_pgm._support.budget import (
    Budget,
    Cost,
    budget_or_default,
    in_turn,
    power_of_two,
    require_room,
)
from rbm_pgm._support.progress import tracked
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import MOMENTS, Task
from rbm_pgm.inference.question import Question, ask
from rbm_pgm.model.conditionals import hidden_means, visible_law
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM, with_known_layers
from rbm_pgm.model.statistics import free_parameters, statistics_of_each

# Long enough for a matrix product at full speed.
_BLOCK_BITS = 10


def likelihood_hessian(
    rbm: RBM,
    data: Any,
    row_weights: Any = None,
    *,
    engine: str = "auto",
    budget: Budget | None = None,
) -> Array:
    """The exact matrix of second derivatives of the mean log-likelihood.

    Parameters
    ----------
    rbm : RBM
        The model.
    data : array, DataFrame or scipy sparse matrix
        One complete row of the visible units, or many.
    row_weights : array, optional
        The rows' weights in the mean.
    engine : str, default "auto"
        As in `infer`.
    budget : Budget, optional
        The most that the work may cost.

    Returns
    -------
    ndarray
        Symmetric, in the order of `rbm.ravel()`. The rows and columns of weights off the mask
        are 0.

    Raises
    ------
    InputError
        If a cell is not a state, or the columns do not fit the model.
    TooLargeError
        If the matrix or the work is beyond the budget.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> hessian = rp.likelihood_hessian(rp.RBM([[0.0]], [0], [0]), [1])
    >>> (16 * hessian).round().astype(int).tolist()
    [[1, -2, 2], [-2, -4, 0], [2, 0, 0]]
    """
    rows, prior = rows_for(rbm, data, row_weights), ask(rbm, engine=engine, budget=budget)
    job, (m, n) = "the Hessian", rbm.shape
    _require_room_for_matrix(rbm, job, prior.budget)
    listed, by_pairs = _listing_cost(rbm), _pairs_cost(prior)
    by_listing = engine == "auto" and listed.rank(prior.budget) <= by_pairs.rank(prior.budget)
    effort = rows.count * n * (m + 1) * (rates.ARRAY_ENTRY + m * rates.MULTIPLY_ADD_VECTOR / 2)
    of_data = Cost(effort, 0.0, f"{rows.count:,} rows", speed=rates.blas_speed())
    cost = in_turn([listed if by_listing else by_pairs, of_data])
    prior.budget.require(cost, job, "use a model with a smaller layer, or fewer rows")
    if by_listing:
        law = visible_law(rbm)
        matrix = _fisher(rbm, law)
        _add_conditional_covariance(matrix, rbm, _weighted_states(rbm, law))
    else:
        matrix = _covariance_by_pairs(prior, cost.seconds)
    matrix *= -1.0
    blocks = ((block, rows.shares[place]) for place, block in rows.blocks(n))
    _add_conditional_covariance(matrix, rbm, blocks)
    return _on_free_parameters(matrix, rbm)


def fisher_information(rbm: RBM, *, budget: Budget | None = None) -> Array:
    """The Fisher information of the visible units' law: E[∇log p(v) ∇log p(v)ᵀ].

    Parameters
    ----------
    rbm : RBM
        A model with up to about 25 visible units, since their states are listed.
    budget : Budget, optional
        The most that the work may cost.

    Returns
    -------
    ndarray
        Symmetric, in the order of `rbm.ravel()`. The rows and columns of weights off the mask
        are 0.

    Raises
    ------
    TooLargeError
        If the matrix or the work is beyond the budget.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> (16 * rp.fisher_information(rp.RBM([[0.0]], [0], [0]))).round().astype(int).tolist()
    [[1, 2, 0], [2, 4, 0], [0, 0, 0]]
    """
    with_known_layers(rbm)
    job, budget = "the Fisher information", budget_or_default(budget)
    _require_room_for_matrix(rbm, job, budget)
    ways = "estimate it as −rp.likelihood_hessian(rbm, rows), with rows drawn from the model"
    budget.require(_listing_cost(rbm), job, ways)
    return _on_free_parameters(_fisher(rbm, visible_law(rbm)), rbm)


def _parameter_count(rbm: RBM) -> int:
    return (rbm.shape[0] + 1) * (rbm.shape[1] + 1) - 1


def _require_room_for_matrix(rbm: RBM, job: str, budget: Budget) -> None:
    what = f"{job}, over {_parameter_count(rbm):,} parameters,"
    require_room(8.0 * _parameter_count(rbm) ** 2, what, "use a smaller model", budget)


def _listing_cost(rbm: RBM) -> Cost:
    m, size = rbm.shape[0], _parameter_count(rbm)
    per_state = size * (rates.FRESH_ENTRY + size * rates.MULTIPLY_ADD_VECTOR / 2)
    passes = power_of_two(max(m - _BLOCK_BITS, 0)) + 1
    effort = power_of_two(m) * per_state + passes * size * size * 2 * rates.ARRAY_ENTRY
    memory = rates.CALL_BYTES + 8.0 * size * (2 * size + (4 << _BLOCK_BITS)) + 24 * power_of_two(m)
    return Cost(effort, memory, f"2^{m} states × {size:,}² entries", speed=rates.blas_speed())


def _weighted_states(rbm: RBM, law: Array) -> Iterator[tuple[Array, Array]]:
    return ((states, law[place]) for place, states in state_blocks(rbm.shape[0], _BLOCK_BITS))


def _fisher(rbm: RBM, law: Array) -> Array:
    matrix, means = np.zeros((_parameter_count(rbm),) * 2), np.zeros(_parameter_count(rbm))
    blocks, count = _weighted_states(rbm, law), len(law) >> _BLOCK_BITS
    for states, probabilities in tracked(blocks, "Fisher", count, _listing_cost(rbm).seconds):
        statistics = statistics_of_each(rbm, states)
        means += probabilities @ statistics
        statistics *= np.sqrt(probabilities)[:, None]
        matrix += statistics.T @ statistics
    matrix -= np.outer(means, means)
    return matrix


def _block_indices(rbm: RBM, by_visible: bool = False) -> list[Array]:
    """The indices in t of h_j · (v, 1) for each hidden unit j, and last those of v.

    With `by_visible`, the layers change roles.
    """
    m, n = rbm.shape
    table = np.full((m + 1, n + 1), -1)
    table[:m, :n] = np.arange(m * n).reshape(m, n)
    table[:m, n], table[m, :n] = m * n + np.arange(m), m * n + m + np.arange(n)
    return [line[line >= 0] for line in (table if by_visible else table.T)]


def _add_conditional_covariance(
    matrix: Array, rbm: RBM, weighted_blocks: Iterable[tuple[Array, Array]]
) -> None:
    """Add Σ share · Cov[t | v]. It joins only the statistics of one and the same hidden unit."""
    m, n = rbm.shape
    sums = np.zeros((n, m + 1, m + 1))
    for block, shares in weighted_blocks:
        on, bordered = hidden_means(rbm, block), np.column_stack([block, np.ones(len(block))])
        for total, roots in zip(sums, np.sqrt(on.T * (1 - on.T) * shares), strict=True):
            scaled = bordered * roots[:, None]
            total += scaled.T @ scaled
    for places, total in zip(_block_indices(rbm), sums, strict=False):
        matrix[np.ix_(places, places)] += total


def _smaller_and_larger(rbm: RBM) -> tuple[range, tuple[int, ...]]:
    m, n = rbm.shape
    visible, hidden = range(m), range(m, m + n)
    return (visible, tuple(hidden)) if m < n else (hidden, tuple(visible))


def _given_on(prior: Question, units: Iterable[int]) -> Question:
    observed = prior.observed.copy()
    observed[list(units)] = 1
    return prior.replace(observed=observed)


def _pairs_cost(prior: Question) -> Cost:
    """The cost of `_covariance_by_pairs`, taking the first pair of units as typical."""
    (smaller, larger), size, costs = _smaller_and_larger(prior.rbm), _parameter_count(prior.rbm), []
    for held in range(min(len(smaller), 2) + 1):
        given = _given_on(prior, smaller[:held])
        own = [given.cost(Task("covariance", larger)), given.cost(MOMENTS)]
        own.append(Cost(prior.clamping_effort, 48.0 * len(larger) ** 2, ""))
        costs.append(in_turn(own).times(math.comb(len(smaller), held)))
    total = in_turn([*costs, Cost(size * size * rates.TRANSCENDENTAL_ENTRY, 0.0, "")])
    memory = total.memory + 8.0 * size * size + 8.0 * (prior.rbm.shape[0] + 1) * size
    return total._replace(memory=memory, work=f"a covariance for each pair of {len(smaller)} units")


def _covariance_by_pairs(prior: Question, seconds: float) -> Array:
    """Cov[t], from one conditional covariance for each pair of units in the smaller layer."""
    rbm, (smaller, larger) = prior.rbm, _smaller_and_larger(prior.rbm)
    places = _block_indices(rbm, by_visible=rbm.shape[0] < rbm.shape[1])
    matrix = np.empty((_parameter_count(rbm), _parameter_count(rbm)))
    # With y the larger layer, t is made of the blocks x · (y, 1) for each unit x of the smaller
    # layer, and of y itself. Each block's factor, x or 1, is held as a set of units.
    factors, means = [*({unit} for unit in smaller), set()], np.empty(_parameter_count(rbm))
    pairs = list(combinations_with_replacement(range(len(factors)), 2))
    # A block's means are found with its own covariance, so the pairs (j, j) go first.
    pairs.sort(key=lambda pair: pair[0] != pair[1])
    for j, k in tracked(pairs, "Hessian", len(pairs), seconds):
        given, rows, columns = _given_on(prior, factors[j] | factors[k]), places[j], places[k]
        first = np.append(given.moments.units[list(larger)], 1.0)
        second = np.pad(given.covariance(larger), (0, 1)) + np.outer(first, first)
        probability = math.exp(given.log_z_without_constant - prior.log_z_without_constant)
        if j == k:
            means[rows] = probability * first[: len(rows)]
        block = probability * second[: len(rows), : len(columns)]
        block -= np.outer(means[rows], means[columns])
        matrix[np.ix_(rows, columns)], matrix[np.ix_(columns, rows)] = block, block.T
    return matrix


def _on_free_parameters(matrix: Array, rbm: RBM) -> Array:
    fixed = ~free_parameters(rbm)
    matrix[fixed], matrix[:, fixed] = 0.0, 0.0
    return matrix
