"""One run of annealed importance sampling.

The path is log f_β = base·x + β·U(x), from independent units with log odds `base` to the model,
where U = −E − base·x. Each half of a Gibbs step has a β of its own and adds Δβ·U to the chain's
log weight. U comes from fields that the step needs anyway, so a step is two matrix products.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from rbm_pgm.core.arrays import Array, normalise, sigmoid, softplus_sum
from rbm_pgm.core.model import RBM
from rbm_pgm.views.gibbs import chain_dtype, draw, fields, to_means

_BINS = 32
UNIFORM_PACE = np.linspace(0.0, 1.0, _BINS + 1)


class Run(NamedTuple):
    log_weights: Array  # Each is an unbiased estimate of Z, in logs.
    steps: int
    rounding: float  # The error that the chains' precision can add to a log weight.
    means: Array  # P(unit = 1) for each chain at its end.
    pace: Array  # The β at equal shares of a run that would spread the weights least.


def anneal(
    rbm: RBM,
    base: Array,
    chains: int,
    steps: int,
    pace: Array,
    rng: "np.random.Generator",
    deadline: float = math.inf,
) -> Run | None:
    """Run the chains through β interpolated from `pace`. None if the deadline comes first."""
    (m, n), dtype = rbm.shape, chain_dtype(rbm)
    base = base.astype(dtype)
    shift = (rbm.biases - base).astype(dtype)
    # The extra column makes the product that gives the hidden fields give shift·v as well.
    forward = np.column_stack([rbm.weights, shift[:m]]).astype(dtype)
    backward = np.ascontiguousarray(forward[:, :n].T)
    forward_bias = np.append(shift[m:], 0).astype(dtype)
    hidden = draw(np.tile(sigmoid(base[m:]), (chains, 1)).astype(dtype), rng)
    visible_means = np.zeros((chains, m))
    sums = np.zeros((_BINS, chains))

    def beta_at(half_steps: int) -> float:
        place = min(half_steps / (2 * steps) * _BINS, _BINS)
        bin_ = min(int(place), _BINS - 1)
        return float(pace[bin_] + (pace[bin_ + 1] - pace[bin_]) * (place - bin_))

    for step in range(steps):
        if time.monotonic() > deadline:
            return None
        before, middle, after = (beta_at(2 * step + half) for half in range(3))
        odds = fields(hidden * before, backward, base[:m] + before * shift[:m])
        visible_means = to_means(odds)
        extended = fields(draw(visible_means, rng), forward, forward_bias)
        pulls = extended[:, :n]
        redrawn = draw(to_means(pulls * middle + base[m:]), rng)
        mixed = hidden * (middle - before) + redrawn * (after - middle)
        gain = np.einsum("ij,ij->i", pulls, mixed, dtype=np.float64)
        sums[step * _BINS // steps] += gain + extended[:, n].astype(np.float64) * (after - before)
        hidden = redrawn

    log_weights = softplus_sum(base.astype(np.float64)) + sums.sum(axis=0) + rbm.log_constant
    size = np.abs(rbm.weights).sum() + np.abs(shift).sum() + np.abs(log_weights).max()
    rounding = float(np.finfo(dtype).eps * size / math.sqrt(max(m + n, 1)))
    return Run(log_weights, steps, rounding, np.hstack([visible_means, hidden]), _repaced(pace, sums))


def _repaced(pace: Array, sums: Array) -> Array:
    """Give each stretch of β steps in proportion to the spread that it added to the weights."""
    spread = sums.std(axis=1)
    share = np.diff(pace) / 4 + spread / max(spread.sum(), 1e-300)
    return np.interp(UNIFORM_PACE, np.append(0, share.cumsum() / share.sum()), pace)


def summarise(log_weights: Array) -> tuple[float, float, float]:
    """log Z, its standard error, and the effective sample size."""
    total, shares = normalise(log_weights)
    count, ess = len(shares), 1 / float(shares @ shares)
    stderr = math.sqrt(max(count / ess - 1, 0) / (count - 1))
    return total - math.log(count), stderr, ess
