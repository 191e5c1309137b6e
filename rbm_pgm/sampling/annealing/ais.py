"""`ais`: an estimate of log Z, and the checks of the arguments that `approximate` shares."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.budget import require_room
from rbm_pgm._support.errors import ConvergenceError, InputError, TooLargeError
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm.engines import rates
from rbm_pgm.model.estimate import Estimate
from rbm_pgm.model.inputs import Evidence, observed_states
from rbm_pgm.model.rbm import RBM, check_model
from rbm_pgm.model.reductions import clamp_states
from rbm_pgm.sampling.annealing.adaptive import AdaptiveAnnealing
from rbm_pgm.sampling.annealing.bases import Base
from rbm_pgm.sampling.annealing.population import Population
from rbm_pgm.sampling.annealing.smc import OutOfWorkError, Sampler

# Five times the effective number that a result needs.
_LEAST_CHAINS = 256
# Limits on the arguments. A cell is one unit of one chain, and a chain's weights count as 100 more.
_MAX_STEPS, _MAX_CHAIN_CELLS, _CELLS_PER_CHAIN = 10_000_000, 1 << 28, 100


def ais(
    rbm: RBM,
    evidence: Evidence = None,
    rng: checks.Seed = None,
    *,
    seconds: float | None = None,
    chains: int = 200,
    steps: int | None = None,
    effort: float = 1.0,
    threads: int | None = None,
) -> Estimate[float]:
    """Estimate log Z, given any evidence, by annealed importance sampling. This is not exact.

    The chains are resampled as they go, and the error comes from their ancestry. Runs grow longer
    until many independent chains share the weight, and no other run has found mass that they lack.
    A mode that neither the chains nor the search for modes can find goes unseen.

    Parameters
    ----------
    rbm : RBM
        The model.
    evidence : mapping, optional
        The state of any units of either layer, by name.
    rng : int or numpy Generator, optional
        The source of randomness. A seed fixes the result, whatever the load or the threads.
    seconds : float, optional
        Give up after this time, not counting the first call's compilation. It changes no result.
    chains : int, default 200
        The error falls as its square root, and the time grows in proportion. Unless `steps` is
        given, it is raised to 256, and on a cold lattice to 20 for each unit.
    steps : int, optional
        Make one plain run of this length from the uniform base, with no resampling, diagnostics or
        time limit. Its standard error is that of its weights alone, and can be far too small.
    effort : float, default 1
        Multiplies the work allowed, which by default is at most about 200 seconds of one core.
    threads : int, optional
        One a core by default.

    Returns
    -------
    Estimate
        Of the log of the sum of exp(−E) over the states that agree with the evidence.

    Raises
    ------
    ConvergenceError
        If the work or the time runs out first. Its `best` is the estimate so far, if there is one.
    TooLargeError
        If the chains or the steps are past their limits.

    References
    ----------
    R. M. Neal (2001), Annealed importance sampling. Statistics and Computing 11, 125–139.
    R. Salakhutdinov and I. Murray (2008), On the quantitative analysis of deep belief networks.
    ICML.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> estimate = rp.ais(rp.RBM.random(60, 60, rng=0, scale=0.2), rng=0)
    >>> estimate.stderr < 0.05
    True
    """
    model = clamp_states(rbm, observed_states(check_model(rbm), evidence))
    if steps is None:
        return trusted_population(model, rng, chains, effort, seconds, threads).log_z_estimate
    sampler, chains = _checked(model, rng, chains, threads)
    if (steps := checks.whole_number(steps, "steps")) > _MAX_STEPS:
        raise TooLargeError(f"{steps:,} steps are past the limit of {_MAX_STEPS:,}")
    run = sampler.anneal(Base.uniform(model), chains, steps, resample=False).population
    return run.estimate(run.log_z, math.hypot(run.spread, run.rounding))


def smaller_layer_hidden(rbm: RBM) -> RBM:
    """The model, transposed if need be: the search knows modes by their hidden means."""
    return rbm if rbm.shape[1] <= rbm.shape[0] else rbm.T


def trusted_population(
    rbm: RBM, rng: Any, chains: int, effort: float, seconds: float | None, threads: int | None
) -> Population:
    """Chains of `smaller_layer_hidden(rbm)` that pass the diagnostics, or `ConvergenceError`."""
    rbm = smaller_layer_hidden(rbm)
    sampler, chains = _checked(rbm, rng, chains, threads, _LEAST_CHAINS)
    if checks.finite_number(effort, "effort") <= 0:
        raise InputError(f"effort must be above 0, not {effort!r}")
    limit = math.inf if seconds in (None, math.inf) else checks.finite_number(seconds, "seconds", 0)
    if not rbm.n_edges:
        # Independent units are their own base.
        return sampler.anneal(Base(rbm.biases[None], np.ones(1)), chains, 1).population
    annealing = AdaptiveAnnealing(sampler, chains, effort, limit)
    try:
        with single_threaded_blas():
            return annealing.run()
    except OutOfWorkError:
        cause = f"within the work allowed, as {annealing.objection}; allow more with "
        cause += f"effort={4 * effort:g}, or observe more units"
    except TimeoutError:
        cause = f"within {limit:g} s; allow more with seconds=, or leave that out"
    best = annealing.best.log_z_estimate if annealing.best else None
    so_far = f". The best log Z so far, probably too low, is {best.value:.6g}" if best else ""
    raise ConvergenceError(f"annealing did not settle {cause}{so_far}", best)


def _checked(
    rbm: RBM, rng: checks.Seed, chains: int, threads: int | None, least_chains: int = 2
) -> tuple[Sampler, int]:
    """A sampler, and a number of chains whose states fit in memory."""
    chains, units = max(checks.whole_number(chains, "chains", 2), least_chains), sum(rbm.shape)
    if chains > (most := _MAX_CHAIN_CELLS // (units + _CELLS_PER_CHAIN)):
        advice = f"chains={most}" if most >= least_chains else "evidence on more units"
        limit = f"the limit of {_MAX_CHAIN_CELLS:,} cells"
        raise TooLargeError(f"{chains:,} chains of {units:,} units are past {limit}; pass {advice}")
    require_room(rates.ANNEALING_CELL_BYTES * chains * units, f"{chains:,} chains", "run fewer")
    threads = None if threads is None else checks.whole_number(threads, "threads")
    return Sampler(rbm, checks.generator(rng), threads), chains
