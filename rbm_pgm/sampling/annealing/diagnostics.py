"""Whether a run can be trusted. These are pure functions of populations.

An *event* here is a unit being on, a unit being off, or any state at all. Every run's estimate of
an event's mass is unbiased. By Markov's inequality it is then seldom much too high, however poor
the run, though it is often much too low. So every run sets lower bounds that a result must meet.
"""

import math

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm.sampling.annealing.population import Population

# With fewer effective families the error of log Z would be above 0.15, and itself poorly known.
LEAST_FAMILIES = 50
# Two figures contradict if their intervals of this many standard errors do not overlap. That is
# about 5 errors of their difference, which allows for comparing thousands of events.
_ALLOWANCE = 3.5

FEW_FAMILIES = "a few chains hold most of the weight"


def objection(
    result: Population,
    annealed: Population,
    held: Population,
    log_bounds: Array,
    search_is_finished: bool,
) -> str:
    """Why a result cannot be trusted, or nothing.

    It was made from `held`, which is `annealed` after more steps at β = 1.
    """
    if result.ess < LEAST_FAMILIES:
        return FEW_FAMILIES
    if _misses_mass(result, log_bounds):
        return "some runs find mass that the others miss"
    if _is_drifting(annealed, held, result):
        return "the chains are still moving to other modes"
    # Chains that cannot reach some listed modes would not reach unlisted ones either.
    if not search_is_finished and _misses_mass(held, log_bounds):
        return "there are more narrow modes than it can list or reach"
    return ""


def log_lower_bounds(run: Population) -> Array:
    """For each event, a log mass that the truth is very unlikely to be below.

    A mass with the relative error r is multiplied by (1 − r)^3.5. So one family alone, which has
    r = 1 and may just be lucky, proves nothing.
    """
    on, errors = run.means(run.units_on)
    shares = _of_events(on).clip(np.finfo(float).eps)
    relative_errors = np.concatenate([errors, errors, [0]]) / shares + run.spread
    with np.errstate(divide="ignore"):
        discounts = _ALLOWANCE * np.log1p(-relative_errors.clip(max=1))
    return run.log_z - run.rounding + np.log(shares) + discounts


def _misses_mass(population: Population, log_bounds: Array) -> bool:
    """Whether some event's mass is clearly below its lower bound."""
    on, errors = population.probabilities(population.units_on)
    most_shares = _of_events(on) + _ALLOWANCE * np.concatenate([errors, errors, [0]])
    most_log_z = population.log_z + _ALLOWANCE * population.stderr
    return bool((most_log_z + np.log(most_shares) < log_bounds).any())


def _is_drifting(before: Population, after: Population, result: Population) -> bool:
    """Whether a marginal changed during steps at β = 1, by enough to matter to `result`.

    That shows a mode which formed too late for the chains to fill it, however many there are.
    """
    change, errors = after.means(lambda chains: after.units_on(chains) - before.units_on(chains))
    is_clear = np.abs(change) > _ALLOWANCE * math.sqrt(2) * np.hypot(errors, 1 / after.ess)
    moved = np.abs(change[is_clear]).max(initial=0) * math.exp(min(after.log_z - result.log_z, 0))
    # The result has these chains first, and may count only some of them.
    counted = result.shares[: len(after.shares)].sum()
    return bool(min(moved, counted) > 1 / result.ess)


def is_frozen(run: Population, hidden_units: int) -> bool:
    """Whether over a quarter of the hidden units have one state in 99% of the chains.

    In cold glasses 70% or more do, and in models of MNIST none. Up to 32 are allowed in any case,
    since the flips and the search for modes can try the other states of so few.
    """
    marginals = run.means(run.units_on)[0][-hidden_units:]
    frozen = np.minimum(marginals, 1 - marginals) < 0.01
    return bool(frozen.sum() > max(len(frozen) / 4, 32))


def _of_events(on: Array) -> Array:
    return np.concatenate([on, 1 - on, [1.0]])
