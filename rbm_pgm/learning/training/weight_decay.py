"""Choosing the weight decay λ by cross-validation, with the one-standard-error rule.

With N rows, the penalty λ/2 · ΣW² on the mean log-likelihood is a normal prior of precision λN on
each weight. Short runs try a grid of λ, and independent columns stand for λ = ∞. The choice is the
strongest λ whose held-out log-likelihood is within one standard error of the best.

The search starts near a precision of 1, and goes each way until the scores clearly fall.

The held-out log-likelihood is exact where that is cheap, and else roughly estimated. The estimates
serve only to compare weight decays, and are never reported. The pseudo-likelihood would be cheaper,
but it cannot see mass that a model puts far from the data, and on one-hot columns it rewards little
but the largest weights.
"""

import bisect
import itertools
import math
from dataclasses import replace

import numpy as np

from rbm_pgm._support.arrays import Array, normalise, sigmoid, softplus_sum
from rbm_pgm.inference.question import Question
from rbm_pgm.learning.likelihood import log_weights_of_rows
from rbm_pgm.learning.training.examples import Examples, with_means
from rbm_pgm.learning.training.history import likelihood_is_cheap
from rbm_pgm.learning.training.methods import TrainingSettings
from rbm_pgm.model.conditionals import free_energies, hidden_fields, hidden_means
from rbm_pgm.model.rbm import RBM
from rbm_pgm.sampling.annealing.bases import Base
from rbm_pgm.sampling.annealing.smc import Sampler

WEAKEST_PRECISION, _FIRST_PRECISION, _GRID_FACTOR = 0.15, 1.0, 3.0
# Weight decay also keeps a model within reach of its chains, however many rows there are. With less
# than this their results can be erratic, so the search does not start there.
_FIRST_DECAY_WITH_CHAINS = 5e-4
_FOLDS = 5
# Only as many of the folds are used as it takes to hold out this many rows.
HELD_OUT_ROWS = 200
# A smaller difference in nats a row counts as a tie, whatever its standard error.
_TIE = 0.01
# A model whose rows' scores are this close to those of independent columns has learned nothing.
_NO_WEIGHTS = 0.1
_ANNEALED_CHAINS, _ANNEALING_STEPS = 64, 1500
_MIXTURE_COMPONENTS = 500
_MEAN_FIELD_ROUNDS = 10


def cross_validate(
    start: Question,
    examples: Examples,
    validation: Examples | None,
    trial: TrainingSettings,
    rng: np.random.Generator,
) -> float:
    """λ by `trial` runs from `start`, a new model. Any `validation` rows replace the folds."""
    count = min(math.ceil(_FOLDS * HELD_OUT_ROWS / examples.size), _FOLDS)
    splits = itertools.islice(examples.folds(_FOLDS, rng), count)
    folds = [(examples, validation)] if validation else list(splits)
    weights = np.concatenate([held.counts * held.weights for _, held in folds])
    size = sum(held.size for _, held in folds)
    scores = {math.inf: np.concatenate([_independent_scores(*fold) for fold in folds])}

    def add_trial(decay: float) -> None:
        settings, parts = replace(trial, weight_decay=decay), []
        for kept, held in folds:
            first = start.replace(rbm=with_means(start.rbm, kept.pooled_means))
            model = start.replace(rbm=trial.method.fit(first, kept, settings, rng))
            parts.append(_held_out_log_likelihoods(model, kept, held, rng))
        scores[decay] = np.concatenate(parts)

    def contenders() -> list[float]:
        return within_one_standard_error(scores, weights, size)

    weaker, stronger = _grid(examples, has_chains=trial.method.has_batches)
    for decay in stronger:
        add_trial(decay)
        # Stronger decays matter until one is beaten by a weaker, or leaves the weights at 0.
        is_beaten = decay not in contenders() and min(contenders()) < decay
        if (
            is_beaten
            or weights @ np.abs(scores[decay] - scores[math.inf]) < _NO_WEIGHTS * weights.sum()
        ):
            break
    for decay in weaker:
        if min(scores) not in contenders():
            break
        add_trial(decay)
    means = {decay: float(weights @ score) for decay, score in scores.items()}
    return _towards_peak(max(contenders()), means)


def _towards_peak(decay: float, means: dict[float, float]) -> float:
    """Move up to half a step, to the top of the parabola in log λ through its two neighbours.

    The grid is coarse and each trial is noisy, so three of them place the best λ better than one.
    """
    tried = sorted(means)[:-1]  # Without λ = ∞.
    if decay not in tried[1:-1]:
        return decay
    place = tried.index(decay)
    weaker, middle, stronger = (means[each] for each in tried[place - 1 : place + 2])
    curvature = 2 * middle - weaker - stronger
    steps = (stronger - weaker) / (2 * curvature) if curvature > 0 else 0.0
    return decay * _GRID_FACTOR ** min(max(steps, -0.5), 0.5)


def within_one_standard_error(
    scores: dict[float, Array], weights: Array, size: float
) -> list[float]:
    """The keys whose scores, for `size` observations, are about as good in their mean as the best.

    The error is that of the differences row by row, since all are scored on the same rows.
    """
    best = max(scores.values(), key=lambda score: weights @ score)

    def is_as_good(key: float) -> bool:
        loss = np.average(best - scores[key], weights=weights)
        variance = np.average((best - scores[key] - loss) ** 2, weights=weights)
        return bool(loss <= max(math.sqrt(variance / max(size - 1, 1)), _TIE))

    return list(filter(is_as_good, scores))


def _grid(examples: Examples, has_chains: bool) -> tuple[list[float], list[float]]:
    """The decays below the first one to try, in falling order; and the others, in rising order."""
    # Past a quarter of the total variance, the best weights are all 0.
    weakest, strongest = WEAKEST_PRECISION / examples.size, examples.variance / 4
    count = max(math.ceil(math.log(strongest / weakest, _GRID_FACTOR)), 1)
    grid = [weakest * _GRID_FACTOR**step for step in range(count)]
    first = max(_FIRST_PRECISION / examples.size, _FIRST_DECAY_WITH_CHAINS * has_chains)
    place = min(bisect.bisect(grid, first), count - 1)
    return grid[:place][::-1], grid[place:]


def _independent_scores(kept: Examples, held: Examples) -> Array:
    means = kept.pooled_means
    on, off = np.log(means), np.log1p(-means)
    return np.concatenate(
        [(rows == 1) @ on + (rows == 0) @ off for _, rows in held.rows().blocks()]
    )


def _held_out_log_likelihoods(
    model: Question, kept: Examples, held: Examples, rng: np.random.Generator
) -> Array:
    """log p(v) for each row of `held`, under a model that was fitted to `kept`."""
    rbm, rows = model.rbm, held.rows()
    if held.has_gaps and not likelihood_is_cheap(model, rows):
        log_weights = np.concatenate([mean_field_bound(rbm, block) for _, block in rows.blocks()])
    else:
        log_weights = log_weights_of_rows(model, rows)
    if likelihood_is_cheap(model):
        return log_weights - model.log_z
    # An importance sampler errs low when it misses a mode, so the larger estimate is the better.
    return log_weights - max(annealed_log_z(rbm, kept, rng), mixture_log_z(rbm, kept, rng))


def annealed_log_z(rbm: RBM, examples: Examples, rng: np.random.Generator) -> float:
    """By annealed importance sampling from independent columns. It can miss narrow modes."""
    log_odds = np.append(np.log(examples.means / (1 - examples.means)), np.zeros(rbm.shape[1]))
    base, sampler = Base(log_odds[None], np.ones(1)), Sampler(rbm, rng, threads=1)
    return sampler.anneal(base, _ANNEALED_CHAINS, _ANNEALING_STEPS).population.log_z


def mixture_log_z(rbm: RBM, examples: Examples, rng: np.random.Generator) -> float:
    """By importance sampling from a mixture of p(h | v) over rows v. It sees only their modes."""
    fields = hidden_fields(rbm, examples.sample(_MIXTURE_COMPONENTS, rng))
    hidden = (rng.random(fields.shape) < sigmoid(fields)).astype(np.float64)
    log_components = hidden @ fields.T - softplus_sum(fields)
    # With as many draws as components, the mixture's 1 / count cancels that of the mean.
    log_density_sums = np.logaddexp.reduce(log_components, axis=1)
    return normalise(-free_energies(rbm.T, hidden) - log_density_sums)[0]


def mean_field_bound(rbm: RBM, rows: Array) -> Array:
    """A lower bound on log Σ exp(−F(v)) over each row's NaN cells: −F(μ) + H(μ), for means μ."""
    from scipy.special import entr

    gaps = np.isnan(rows)
    means = np.where(gaps, hidden_means(rbm.T, np.full(rbm.shape[1], 0.5)), rows)
    for _ in range(_MEAN_FIELD_ROUNDS):
        means = np.where(gaps, hidden_means(rbm.T, hidden_means(rbm, means)), rows)
    return (entr(means) + entr(1 - means)).sum(axis=1) - free_energies(rbm, means)
