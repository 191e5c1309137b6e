"""The spectral gap of the block Gibbs chain.

The chain is reversible, so K is similar to M Mᵀ, with M[v, h] = p(v, h) / √(p(v) p(h)). Its
eigenvalues are real and not negative, and Mᵀ M, over the smaller layer, has the same non-zero ones.
"""

import numpy as np

from rbm_pgm._support.arrays import Array, all_states, normalise, state_blocks
from rbm_pgm._support.budget import Budget, Cost, budget_or_default, power_of_two
from rbm_pgm._support.errors import ConvergenceError
from rbm_pgm._support.progress import tracked
from rbm_pgm.engines import rates
from rbm_pgm.learning.cd.chain import HalfStep, step_effort, step_memory
from rbm_pgm.model.conditionals import hidden_fields, visible_log_weights
from rbm_pgm.model.rbm import RBM, check_model

# Lanczos's method takes about 14 steps on a chain that mixes at once, and 6 more for each unit of
# the weights' root mean square. The most seen was 220.
_FEWEST_STEPS, _STEPS_PER_WEIGHT, _MOST_STEPS = 14, 6, 400
_TOLERANCE = 1e-13
_MIN_LANCZOS_UNITS = 7
# The half steps divide by √p. Rarer states than this would be lost to underflow, and a rare
# state can still be a trap that decides the gap.
_MIN_LOG_PROBABILITY = -1200.0
_JOB, _WAYS = "the spectral gap", "use a smaller model"


def spectral_gap(rbm: RBM, *, budget: Budget | None = None) -> float:
    """1 − λ₂ of the transition matrix K. The bias of CD-k decays like (1 − gap)^k.

    Parameters
    ----------
    rbm : RBM
        A model that is small in both layers.
    budget : Budget, optional
        The most that the work may cost.

    Returns
    -------
    float
        Its absolute error is about 1e-13, so a gap of 1e-7 has some six correct digits.

    Raises
    ------
    TooLargeError
        If the work is beyond the budget.
    ConvergenceError
        If the eigensolver does not settle within the budget.

    References
    ----------
    J. S. Liu, W. H. Wong and A. Kong, "Covariance structure of the Gibbs sampler with applications
    to the comparisons of estimators and augmentation schemes", Biometrika 81 (1994), 27–40.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> round(rp.spectral_gap(rp.RBM([[np.log(3)]], [0], [0])), 9)
    0.9375
    """
    rbm = rbm if check_model(rbm).shape[0] >= rbm.shape[1] else rbm.T
    budget, (m, n) = budget_or_default(budget), rbm.shape
    if n == 0:
        return 1.0
    large, small, work = power_of_two(m), power_of_two(n), f"2^{m} × 2^{n} states"
    per_entry = rates.SPECTRUM_ENTRY + small * rates.MULTIPLY_ADD_VECTOR / 2
    effort = large * (small * per_entry + rates.SPECTRUM_STATE)
    effort += small * small * small * rates.SPECTRUM_EIGENVALUES
    memory = rates.DENSE_CHAIN_BYTES + small * (32 * small + rates.SPECTRUM_STATE_BYTES)
    dense = Cost(effort, memory, work, speed=rates.blas_speed())
    memory = step_memory(rbm) + 8 * _MOST_STEPS * small + 24 * large
    step = Cost(step_effort(rbm) + rates.SPECTRUM_LANCZOS_STEP, memory, work, speed=dense.speed)
    typical_weight = np.linalg.norm(rbm.edge_weights) / np.sqrt(m * n)
    lanczos = step.times(min(_FEWEST_STEPS + _STEPS_PER_WEIGHT * typical_weight, _MOST_STEPS))
    if n >= _MIN_LANCZOS_UNITS and lanczos.rank(budget) < dense.rank(budget):
        budget.require(lanczos, _JOB, _WAYS)
        logs = [_normalised(visible_log_weights(model)) for model in (rbm, rbm.T)]
        if min(log.min() for log in logs) > _MIN_LOG_PROBABILITY:
            steps = int(min(budget.seconds / step.seconds, _MOST_STEPS))
            if (second := _second_by_lanczos(rbm, np.exp(logs[1] / 2), steps)) is not None:
                return float(np.clip(1 - second, 0, 1))
            if steps < _MOST_STEPS:
                advice = budget.enough_for(step.times(_MOST_STEPS))
                raise ConvergenceError(f"the gap was not found in {steps} Lanczos steps; {advice}")
    budget.require(dense, _JOB, _WAYS)
    return float(np.clip(1 - np.linalg.eigvalsh(_symmetric_kernel(rbm))[-2], 0, 1))


def _normalised(logs: Array) -> Array:
    return logs - normalise(logs)[0]


def _second_by_lanczos(rbm: RBM, root: Array, steps: int) -> float | None:
    """λ₂, as the top eigenvalue among the vectors orthogonal to the first eigenvector, √p.

    The method is never restarted, since a slow chain has many eigenvalues close to 1.
    """
    from scipy.linalg import eigh_tridiagonal

    up, down, basis = HalfStep(rbm), HalfStep(rbm.T), np.empty((steps + 2, len(root)))
    basis[0], vector = root / np.linalg.norm(root), np.random.default_rng(0).normal(size=len(root))
    diagonal: list[float] = []
    lengths: list[float] = []
    for step in tracked(range(1, steps + 2), "spectral gap", steps):
        for _ in range(2):  # Once would leave rounding errors that grow.
            vector -= basis[:step] @ vector @ basis[:step]
        lengths.append(float(np.linalg.norm(vector)))
        if diagonal:
            last = (len(diagonal) - 1,) * 2
            [top], ritz = eigh_tridiagonal(diagonal, lengths[1:-1], False, "i", last)
            # The error is at most the residual, and at most 1 − top since top ≤ λ₂ ≤ 1.
            if min(lengths[-1] * abs(ritz[-1, 0]), 1 - top) < _TOLERANCE:
                return float(top)
        basis[step] = vector / lengths[-1]
        vector = up(down(root * basis[step])) / root
        diagonal.append(vector @ basis[step])
    return None


def _symmetric_kernel(rbm: RBM) -> Array:
    """Mᵀ M, from blocks of M made in logs as √(p(h|v) p(v|h)), so no state is too rare."""
    hidden = all_states(rbm.shape[1])
    back = hidden_fields(rbm.T, hidden)
    kernel = np.zeros((len(hidden), len(hidden)))
    for _, visible in state_blocks(rbm.shape[0], max(9, 16 - rbm.shape[1])):
        logs = _log_conditional(hidden_fields(rbm, visible), hidden)
        block = np.exp((logs + _log_conditional(back, visible).T) / 2)
        kernel += block.T @ block
    return kernel


def _log_conditional(fields: Array, states: Array) -> Array:
    """log p(state | case) at [case, state], as a sum of terms of one sign: nothing cancels."""
    return -np.logaddexp(0, -fields) @ states.T - np.logaddexp(0, fields) @ (1 - states.T)
