"""Tempered sequential Monte Carlo, also known as population annealing.

Chains move from a base q to the model f = exp(−E) through f^β · q^(1 − β), and gather importance
weights as in AIS. When the weights grow uneven, heavy chains are copied and light ones dropped.
docs/algorithms.md has the formulas.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, normalise, softplus_sum
from rbm_pgm._support.progress import progress
from rbm_pgm.engines import rates
from rbm_pgm.model.rbm import RBM
from rbm_pgm.sampling.annealing.bases import Base
from rbm_pgm.sampling.annealing.flips import FLIPS_PER_STEP, NO_FLIPS, Flips
from rbm_pgm.sampling.annealing.population import Population, effective_size, systematic_picks
from rbm_pgm.sampling.kernel import layout
from rbm_pgm.sampling.kernel.threads import chains_per_block, over_chains, step_seconds

# Systematic resampling adds little noise, so it is done early: when the effective sample size
# falls to this share of the chains.
_RESAMPLING_THRESHOLD = 0.8
# A run is cut into stages, between which it may be resampled. Setting up a stage costs about as
# much as two steps. A short run gets shorter stages, so that it still has a few dozen.
_SHORTEST_STAGE, _LONGEST_STAGE = 8, 32
# This share of the steps is spread evenly in β, for modes that no chain has felt yet.
_EVEN_SHARE = 0.25
# A log weight is taken to be off by this many roundings of its size: of the weights, the fields,
# their differences from the base, and the sum.
_ROUNDINGS = 4

# A schedule lists the β reached at equal shares of a run's steps.
LINEAR_SCHEDULE = np.linspace(0.0, 1.0, 65)


class OutOfWorkError(Exception):
    """The next job would take a sampler past its `most_work`."""


class Run(NamedTuple):
    """The outcome of annealing, and a schedule that would have spread its weights less."""

    population: Population
    components: Array  # The component of the base that each chain started from.
    better_schedule: Array


class Sampler:
    """Anneals chains on one model, and adds up its `work`.

    Work is in seconds of one core, computed from the model's size at fixed rates. The clock can end
    a call after `most_seconds`, but decides nothing else, and so a seed fixes the result.
    """

    def __init__(self, rbm: RBM, rng: "np.random.Generator", threads: int | None) -> None:
        self.rbm, self.rng, self.work, self._threads = rbm, rng, 0.0, threads
        self.most_work = self.most_seconds = self._deadline = math.inf
        self.operator = layout.fastest_operator(rbm)
        self._packed = layout.pack_weights(rbm, operator=self.operator)
        self._dtype = self._packed.to_hidden.bias.dtype

    def step_work(self, flips: Flips = NO_FLIPS) -> float:
        """The work of one step of one chain."""
        work = rates.ANNEALING_STEP_FACTOR * step_seconds(self._packed)
        for groups, summed_units in zip(flips, self.rbm.shape[::-1], strict=True):
            per_flip = rates.ANNEALING_FLIP + rates.ANNEALING_FLIP_PER_UNIT * summed_units
            work += min(FLIPS_PER_STEP, len(groups)) * per_flip
        return work

    def require(self, work: float) -> None:
        if self.work + work > self.most_work:
            raise OutOfWorkError

    def in_blocks(self, job: Callable[[slice], None], count: int, work: float, block: int) -> None:
        """Do a job of this work a chain, on threads. Raises `OutOfWorkError` or `TimeoutError`."""
        self.require(count * work)
        for _ in over_chains(job, count, work, block, threads=self._threads):
            # The clock starts after the first block, by when the kernels are compiled.
            self._deadline = min(self._deadline, monotonic() + self.most_seconds)
            if monotonic() >= self._deadline:
                raise TimeoutError
        self.work += count * work

    def anneal(
        self,
        base: Base,
        chains: int,
        steps: int,
        schedule: Array = LINEAR_SCHEDULE,
        flips: Flips = NO_FLIPS,
        resample: bool = True,
    ) -> Run:
        """Take chains from the base to the model. Without resampling this is plain AIS."""
        components = systematic_picks(base.shares, chains, self.rng)
        log_base_sums = softplus_sum(base.log_odds.astype(self._dtype).astype(np.float64))
        log_starts = log_base_sums[components] + self.rbm.log_constant - math.log(chains)
        # These are draws from the uniform base. From any other, the first step draws them anew.
        states = self.rng.integers(2, size=(chains, sum(self.rbm.shape)), dtype=np.int8)
        ancestors, log_weights = np.arange(chains), np.zeros(chains)

        stage_steps = min(max(steps // _LONGEST_STAGE, _SHORTEST_STAGE), _LONGEST_STAGE)
        times, ends, spreads = np.linspace(0, 1, len(schedule)), [0.0], []
        size = 1 + np.abs(base.log_odds).max(initial=0)
        move, work = self._mover(base, flips), chains * steps * self.step_work(flips)
        with progress(f"Annealing {chains:,} chains, {steps:,} steps", steps, work) as advance:
            for first in range(0, steps, stage_steps):
                log_total, shares = normalise(log_weights)
                if resample and effective_size(shares) < _RESAMPLING_THRESHOLD * chains:
                    picks = systematic_picks(shares, chains, self.rng)
                    states, ancestors = states[picks], ancestors[picks]
                    log_weights = np.full(chains, log_total - math.log(chains))
                marks = np.arange(first, min(first + stage_steps, steps) + 1)
                betas = np.interp(marks / steps, times, schedule)
                gains = move(states, components[ancestors], betas)
                log_weights += gains
                ends.append(betas[-1])
                spreads.append(gains.std())
                size += np.abs(gains).max()
                advance(len(marks) - 1)

        rounding = np.finfo(self._dtype).eps * size + np.spacing(np.abs(log_starts).max())
        log_weights += log_starts[ancestors]
        population = Population(log_weights, states, ancestors, steps, _ROUNDINGS * float(rounding))
        return Run(population, components[ancestors], _equalised(np.array(ends), np.array(spreads)))

    def run_at_beta_one(self, population: Population, flips: Flips) -> Population:
        """The population after a sixteenth as many steps again at β = 1, which change no weight."""
        states, move = population.states.copy(), self._mover(Base.uniform(self.rbm), flips)
        for _ in range(0, population.steps // 16, _LONGEST_STAGE):
            move(states, np.zeros(len(states), np.intp), np.ones(_LONGEST_STAGE + 1))
        return replace(population, states=states)

    def _mover(self, base: Base, flips: Flips) -> Callable[[Array, Array, Array], Array]:
        """A function that moves states in place through some β, and returns Δ log weight."""
        from rbm_pgm.sampling.kernel.tempering import LayerPath, temper, temper_sparse

        (m, n), packed, step_work = self.rbm.shape, self._packed, self.step_work(flips)
        paths: tuple[LayerPath, ...] = ()
        bases = np.split(base.log_odds, [m], axis=1)
        for rows, weights, groups in zip(bases, packed[::-1], flips, strict=True):
            starts, units = np.cumsum([0, *map(len, groups)]), np.concatenate([[], *groups])
            rows, per_step = layout.padded_copy(rows, self._dtype), min(FLIPS_PER_STEP, len(groups))
            paths += (LayerPath(rows, weights, starts, units.astype(np.intp), per_step),)
        is_sparse = self._dtype == np.float32 and not isinstance(self.operator, np.ndarray)
        by_metropolis = is_sparse and not base.log_odds.any() and not any(flips)

        def move(states: Array, components: Array, betas: Array) -> Array:
            count, work = len(states), (len(betas) - 1) * step_work
            streams, gains = layout.new_streams(count, self.rng), np.zeros(count)

            def metropolis(block: slice) -> None:
                temper_sparse(packed, states[block], betas, streams[block], gains[block])

            def gibbs(block: slice) -> None:
                visible, hidden, _ = chains = layout.new_chains(packed, streams[block])
                hidden.states[:, :n] = states[block, m:]
                temper(chains, paths, components[block], betas, gains[block])
                states[block, :m], states[block, m:] = visible.states[:, :m], hidden.states[:, :n]

            job = metropolis if by_metropolis else gibbs
            self.in_blocks(job, count, work, chains_per_block(packed, count))
            return gains

        return move


def _equalised(ends: Array, spreads: Array) -> Array:
    """The schedule that gives each stage steps in proportion to the spread of its log weights.

    A stage adds a variance of about spread²/steps, and this choice minimises the sum of those.
    """
    spreads = spreads + np.finfo(float).tiny
    shares = _EVEN_SHARE * np.diff(ends) + (1 - _EVEN_SHARE) * spreads / spreads.sum()
    return np.interp(LINEAR_SCHEDULE, np.append(0, shares.cumsum() / shares.sum()), ends)
