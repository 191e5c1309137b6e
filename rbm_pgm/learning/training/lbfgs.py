"""Maximum likelihood by L-BFGS on the exact gradient, in centred coordinates."""

import math

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.progress import progress
from rbm_pgm.inference.expectations import model_statistics
from rbm_pgm.inference.question import Question
from rbm_pgm.learning.likelihood import row_terms
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.learning.training.history import Monitor
from rbm_pgm.learning.training.methods import TrainingSettings
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.rbm import RBM, derive
from rbm_pgm.model.statistics import on_edges

# scipy's tests of convergence: a relative fall in the loss, and the gradient's largest entry.
_LEAST_GAIN, _LEAST_GRADIENT = 1e-12, 1e-7
_EVALUATIONS_PER_ITERATION = 20
# The gain that is compared with the settings' tolerance is that of this many iterations.
_WINDOW = 50


def centre(gradient: Gradient, visible_offset: Array, hidden_offset: Array) -> Gradient:
    """The gradient with respect to the parameters of units that are measured from the offsets.

    `updates` gives the centred form of the energy.
    """
    weights = gradient.weights - np.outer(visible_offset, gradient.hidden_bias)
    weights -= np.outer(gradient.visible_bias, hidden_offset)
    return Gradient(weights, gradient.visible_bias, gradient.hidden_bias)


def maximise_likelihood(
    start: Question,
    examples: Examples,
    settings: TrainingSettings,
    rng: np.random.Generator,
    monitor: Monitor | None,
) -> RBM:
    """The last model. An epoch is an iteration, and there are fewer if L-BFGS converges."""
    from scipy.optimize import OptimizeResult, minimize

    first, mask, rows = start.rbm, start.rbm.mask, examples.distinct_rows
    visible_offset = examples.means * settings.centred
    hidden_offset = examples.hidden_means(first) * settings.centred
    smoothing = examples.smoothing if settings.smoothed else np.zeros(first.shape[0])
    weight_decay, iterations = settings.weight_decay, math.ceil(settings.epochs)
    visible = slice(first.n_edges, first.n_edges + first.shape[0])

    def model_at(change: Array) -> RBM:
        """The start, after a change in the centred parameters."""
        weights = np.zeros(first.shape)
        weights[mask] = change[: visible.start]
        return derive(
            first,
            couplings=first.couplings.with_matrix(first.weights + weights),
            visible_bias=first.visible_bias + change[visible] - weights @ hidden_offset,
            hidden_bias=first.hidden_bias + change[visible.stop :] - visible_offset @ weights,
        )

    def loss(change: Array) -> tuple[float, Array]:
        rbm = model_at(change)
        prior, weights = start.replace(rbm=rbm), rbm.edge_weights
        negative = model_statistics(prior)
        log_weight, positive = row_terms(prior, rows)
        gradient = centre(on_edges(rbm, positive - negative), visible_offset, hidden_offset)
        penalty = float(weight_decay / 2 * weights @ weights - smoothing @ change[visible])
        parts = gradient.weights[mask] - weight_decay * weights, gradient.visible_bias + smoothing
        return prior.log_z - log_weight + penalty, -np.concatenate([*parts, gradient.hidden_bias])

    losses: list[float] = []

    def after_iteration(intermediate_result: OptimizeResult) -> None:  # scipy goes by this name.
        losses.append(intermediate_result.fun)
        advance(1)
        if monitor and monitor.see(len(losses), model_at(intermediate_result.x)):
            raise StopIteration
        if len(losses) > _WINDOW and losses[-1 - _WINDOW] - losses[-1] < settings.tolerance:
            raise StopIteration

    options = {"ftol": _LEAST_GAIN, "gtol": _LEAST_GRADIENT, "maxiter": iterations}
    options["maxfun"] = _EVALUATIONS_PER_ITERATION * (iterations + 1)
    origin = np.zeros(first.n_edges + sum(first.shape))
    origin[: first.n_edges] = rng.normal(0, settings.start_noise, first.n_edges)
    with progress("training", iterations) as advance:
        result = minimize(
            loss, origin, jac=True, method="L-BFGS-B", callback=after_iteration, options=options
        )
    return model_at(result.x)
