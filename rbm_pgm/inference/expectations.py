"""The statistics that a model expects, given any evidence: the negative phase of the gradient."""

import numpy as np

from rbm_pgm._support.budget import Computation, Cost, cheapest, in_turn
from rbm_pgm.engines.base import MOMENTS
from rbm_pgm.inference.question import Question
from rbm_pgm.model.couplings import from_matrix
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import derive
from rbm_pgm.model.records import Marginals
from rbm_pgm.model.reductions import held_at_zero


def model_statistics(posterior: Question, ambient: bool = False) -> Gradient:
    """E[v ⊗ h], E[v] and E[h]. Pairs off the mask are NaN unless `ambient`."""
    if not ambient or posterior.rbm.couplings.is_complete:
        visible, hidden, pairs = Marginals(posterior.rbm, *posterior.moments[1:])
        return Gradient(pairs, visible, hidden)
    cost, run = _on_all_pairs(posterior)
    posterior.budget.require(cost, "the ambient gradient", "leave out ambient=True")
    return run()


def statistics_cost(posterior: Question, ambient: bool = False) -> Cost:
    """What `model_statistics` takes."""
    if not ambient or posterior.rbm.couplings.is_complete:
        return posterior.cost(MOMENTS)
    return _on_all_pairs(posterior).cost


def _on_all_pairs(posterior: Question) -> Computation[Gradient]:
    """The cheaper of one inference with the mask removed, and one for each unit of a layer."""
    rbm, units = posterior.rbm, _free_units_of_smaller_layer(posterior)
    complete = from_matrix(rbm.weights, np.ones(rbm.shape, dtype=bool))
    dense = posterior.replace(rbm=derive(rbm, couplings=complete))
    per_pass = in_turn([posterior.cost(MOMENTS), Cost(posterior.clamping_effort, 0.0, "")])
    return cheapest(
        posterior.budget,
        Computation(dense.cost(MOMENTS), lambda: model_statistics(dense)),
        Computation(per_pass.times(len(units) + 1), lambda: _by_conditioning(posterior, units)),
    )


def _by_conditioning(posterior: Question, units: list[int]) -> Gradient:
    """E[x y] = E[y] − P(x = 0) E[y | x = 0], for each x in `units`."""
    rbm, m, means = posterior.rbm, posterior.rbm.shape[0], posterior.moments.units
    pairs = np.outer(means[:m], means[m:])
    for unit in units:
        if 0 < means[unit] < 1:
            if_off = posterior.replace(rbm=held_at_zero(rbm, unit)).moments.units
            products = means - (1 - means[unit]) * if_off
            if unit < m:
                pairs[unit] = products[m:]
            else:
                pairs[:, unit - m] = products[:m]
    return Gradient(pairs, means[:m], means[m:])


def _free_units_of_smaller_layer(posterior: Question) -> list[int]:
    free, m = np.flatnonzero(posterior.observed == FREE), posterior.rbm.shape[0]
    return min(free[free >= m].tolist(), free[free < m].tolist(), key=len)
