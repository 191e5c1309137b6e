"""The loop that doubles the length of the runs until one passes the diagnostics.

Runs start at the uniform base, and move to a fitted one only if that proves hopeless. A run whose
weight is shared by enough families is held at β = 1, joined to a run from the listed modes, and
returned unless the diagnostics object.
"""

import numpy as np

from rbm_pgm.sampling.annealing import diagnostics
from rbm_pgm.sampling.annealing.bases import Base, lattice_couplings
from rbm_pgm.sampling.annealing.flips import Flips, hubs
from rbm_pgm.sampling.annealing.modes import Basins, ModeSearch
from rbm_pgm.sampling.annealing.population import Population
from rbm_pgm.sampling.annealing.smc import LINEAR_SCHEDULE, OutOfWorkError, Sampler

# The work allowed, in seconds of one core, for up to this many chains.
DEFAULT_WORK, DEFAULT_CHAINS = 200.0, 1000
# The first two runs only tune the schedule and the flips. `_MOST_STEPS` stops the doubling on a
# tiny model, which would never reach the limit of work.
_FIRST_STEPS, _LEAST_STEPS, _MOST_STEPS = 256, 1024, 65_536
# On a 784×500 model of MNIST, runs from a fitted base were low by up to 1 nat after 1,024 steps,
# 0.4 after 4,096 and 0.16 after 8,192, which is still above their standard error. Only hubs make
# such slow changes of mode, so other models are spared this length.
_LEAST_FITTED_STEPS = 16_384
# No lattice orders while each unit's Σ|J| is below 1 (Dobrushin's condition). A square one orders
# at 4 × 0.44 (Onsager's critical coupling).
_WARM_COUPLING, _COLD_COUPLING = 1.0, 1.76
# The state that wins on a lattice of 400 units may be one that a chain in a thousand holds when it
# freezes. This gives it 8 chains.
_CHAINS_PER_FROZEN_UNIT = 20
# Until this much work is spent, which a user hardly notices, the effective number of families must
# reach half the chains asked for. After that it must reach a twentieth, and never under 50.
_CHEAP_WORK = 2.5
# From then on, a uniform run that needs more steps than this for each effective family is hopeless:
# to reach 50 families it would need over 5,000 steps.
_HOPELESS_STEPS_PER_FAMILY = 100


class AdaptiveAnnealing:
    """Ever longer runs, within `effort` times the default work and `seconds` of the clock.

    Attributes
    ----------
    best, objection
        The run that has found the most mass, and why the last one was not accepted.
    """

    def __init__(self, sampler: Sampler, chains: int, effort: float, seconds: float) -> None:
        sampler.most_seconds = seconds
        sampler.most_work = effort * DEFAULT_WORK * max(1, chains / DEFAULT_CHAINS)
        self._sampler, self._search, self._asked = sampler, ModeSearch(sampler), chains
        self._most_steps = _MOST_STEPS * max(effort, 1)
        self._event_log_bounds = np.full(2 * sum(sampler.rbm.shape) + 1, -np.inf)
        self.best: Population | None = None
        self.objection = "that is too little for runs of any use on so large a model"

    def run(self) -> Population:
        """The first population that passes. Raises `OutOfWorkError` if there is none."""
        sampler, rbm = self._sampler, self._sampler.rbm
        base, schedule, couplings = Base.uniform(rbm), LINEAR_SCHEDULE, lattice_couplings(rbm)
        on_lattice, has_hubs = couplings > _COLD_COUPLING, hubs(rbm).any()
        chains, steps = self._chains_for(int(on_lattice.sum())), _FIRST_STEPS
        may_fit, is_fitted = bool(np.median(couplings) < _WARM_COUPLING), False
        while steps <= self._most_steps:
            flips = self._search.flips.proposals(is_fitted)
            least_steps = _LEAST_FITTED_STEPS if is_fitted and has_hubs else _LEAST_STEPS
            # No run is started unless one that could be accepted is within the work.
            sampler.require(chains * max(steps, least_steps) * sampler.step_work(flips))
            count = chains if steps >= _LEAST_STEPS else self._asked
            run, _, schedule = sampler.anneal(base, count, steps, schedule, flips)
            self._record(run)
            if steps >= least_steps:
                self.objection = diagnostics.FEW_FAMILIES
            if steps >= least_steps and 1 < (shortfall := diagnostics.LEAST_FAMILIES / run.ess) < 2:
                # More chains now cost less than a longer run. They aim at 1.5 times the least.
                more = int(count * min(1.5 * shortfall - 1, 1))
                run = run.pooled(sampler.anneal(base, more, steps, schedule, flips).population)
            if may_fit and steps >= _LEAST_STEPS and diagnostics.is_frozen(run, rbm.shape[1]):
                # Few chains, or a fitted base, may be hiding other states. Treat it as a lattice.
                base, chains = Base.uniform(rbm), max(chains, self._chains_for(rbm.shape[1]))
                may_fit = is_fitted = False
            elif steps >= least_steps and (result := self._checked(run, flips)):
                return result
            self._search.extend(run.states)
            is_hopeless = (
                sampler.work > _CHEAP_WORK and steps > _HOPELESS_STEPS_PER_FAMILY * run.ess
            )
            # One short run is enough to refit a fitted base.
            steps = max(2 * steps, least_steps) if is_fitted else 2 * steps
            if is_fitted or (may_fit and is_hopeless):
                base, is_fitted = Base.fitted(self.best or run, on_lattice), True
        raise OutOfWorkError

    def _checked(self, annealed: Population, flips: Flips) -> Population | None:
        """The result that a run leads to, or None with an `objection`."""
        sampler, search = self._sampler, self._search
        wanted = self._asked / (2 if sampler.work < _CHEAP_WORK else 20)
        if annealed.ess < max(wanted, diagnostics.LEAST_FAMILIES):
            return None
        self.objection = "too little was left to check the last run"
        basins = Basins(sampler, search, self._asked, annealed.steps)
        if basins.pilot:
            self._record(basins.pilot)
        held = sampler.run_at_beta_one(annealed, flips)
        result = basins.joined(held)
        self.objection = diagnostics.objection(
            result, annealed, held, self._event_log_bounds, search.is_finished
        )
        return None if self.objection else result

    def _chains_for(self, frozen_units: int) -> int:
        """Added chains must leave the work for a series of runs that reaches 4,096 steps."""
        most = int(DEFAULT_WORK / (2 * 4096 * self._sampler.step_work()))
        return max(self._asked, min(_CHAINS_PER_FROZEN_UNIT * frozen_units, most))

    def _record(self, run: Population) -> None:
        self._event_log_bounds = np.maximum(
            self._event_log_bounds, diagnostics.log_lower_bounds(run)
        )
        self.best = max(self.best or run, run, key=lambda each: each.log_z - each.spread)
