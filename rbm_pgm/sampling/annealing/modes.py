"""The search for modes: the fixed points of mean field, each known by its hidden means.

It is an iterated local search. Listed modes are disturbed, and mean field takes them to rest again.

The *basin* of a mode is the set of states from which mean field leads to it. Basins do not overlap,
so Z is the mass of some basins, each from the chains that started at its mode, plus the mass of all
other states, from a broad run: one that started at the uniform or the fitted base.
"""

import math
from dataclasses import replace

import numpy as np

from rbm_pgm._support.arrays import Array, normalise, sigmoid, softplus_sum
from rbm_pgm.engines import rates
from rbm_pgm.model.conditionals import free_energies, hidden_fields
from rbm_pgm.model.rbm import RBM
from rbm_pgm.sampling.annealing.bases import Base
from rbm_pgm.sampling.annealing.flips import FlipFinder, hubs
from rbm_pgm.sampling.annealing.population import Population
from rbm_pgm.sampling.annealing.smc import Sampler

# Mean field stops once no mean moves by this much in a round, or after this many rounds.
_AT_REST, _MOST_ROUNDS = 0.01, 30
# Hidden means within this distance are one mode. Modes that differ in one unit are about 1 apart.
_SAME_MODE = 0.5
# The list's length, and the float64 cells in it or in a batch of starts, are limited by memory.
_MOST_MODES, _LARGEST_BATCH, _MOST_CELLS = 1024, 128, 1 << 21
# A full list of modes this far below the heaviest holds 1024 · exp(−16), or 0.01%, of its mass.
_DEPTH_NATS = 16.0
# A *push* moves one unit's value towards its other state by 1, which is a flip, or by up to this.
# A long push changes the other layer's fields as much as if that many similar units had flipped.
_STRONGEST_PUSH = 64
# The search has finished once this many batches in a row each add less than this share of the mass.
_QUIET_BATCHES, _QUIET_SHARE = 3, 1e-3

UNLISTED = -1
# A mode's chains can weigh its basin only if they stay in it, as rare ones with huge weights have
# to make up for those that leave. This share of at least this many must stay in the pilot run.
_LEAST_STAYING, _CHAINS_PER_MODE = 0.9, 4


class ModeSearch:
    """A list of the heaviest modes, which grows. It works best if the hidden layer is the smaller.

    Attributes
    ----------
    hidden_means, log_bounds
        For each mode, heaviest first: its means, and mean field's lower bound on its log mass.
    flips
        Learns the groups of units in which the modes differ.
    """

    def __init__(self, sampler: Sampler) -> None:
        rbm, self._operator = sampler.rbm, sampler.operator
        self._rbm, self._rng, self._sampler = rbm, sampler.rng, sampler
        is_dense = isinstance(self._operator, np.ndarray)
        per_weight = rates.MODE_ROUND_PER_PAIR if is_dense else rates.MODE_ROUND_PER_EDGE
        per_round = rates.MODE_ROUND_PER_UNIT * sum(rbm.shape) + per_weight * self._operator.size
        self.descent_work = _MOST_ROUNDS * per_round
        rows = max(1, _MOST_CELLS // sum(rbm.shape))
        self._room, self._batch = min(_MOST_MODES, rows), min(_LARGEST_BATCH, rows)
        self._turns = [self._rng.permutation(size) for size in rbm.shape]
        self._pushes = self._quiet_batches = 0
        self.hidden_means, self.log_bounds = np.empty((0, rbm.shape[1])), np.empty(0)
        self.flips = FlipFinder(rbm)

    @property
    def is_finished(self) -> bool:
        """Whether each unit has been pushed, and the search no longer finds new mass."""
        return self._pushes >= max(self._rbm.shape) and self._quiet_batches >= _QUIET_BATCHES

    @property
    def work_per_round(self) -> float:
        """Enough to push each unit of a 784×20 model, and later a twentieth of all the work."""
        return 0.8 + self._sampler.work / 20

    def extend(self, states: Array) -> None:
        """List the modes of some chains' states, and search on for one round or to the end."""
        some = states[:: math.ceil(len(states) / self._batch)]
        self._add(self._descend(some[:, self._rbm.shape[0] :]))
        limit = self._sampler.work + self.work_per_round
        while self._sampler.work < limit and not self.is_finished:
            # Light modes are picked more often than their mass says, as they may lead to others.
            chances = normalise(self.log_bounds / 2)[1]
            parents = self.hidden_means[self._rng.choice(len(chances), self._batch, p=chances)]
            visible = self._disturbed(self._visible_given(parents), self._turns[0])
            starts = [self._hidden_given(visible), self._disturbed(parents, self._turns[1])]
            self._pushes += self._batch - self._batch // 4
            ends = self._descend(np.vstack(starts))
            is_heavy = self._add(ends)
            self.flips.learn((ends - np.tile(parents, (2, 1)))[is_heavy])

    def basins_of(self, states: Array) -> Array:
        """For each state, the place of the mode that mean field leads it to, or `UNLISTED`."""
        batches = np.array_split(
            states[:, self._rbm.shape[0] :], len(states) // self._batch // 4 + 1
        )
        return np.concatenate([self._places(self._descend(batch)) for batch in batches])

    def _add(self, ends: Array) -> Array:
        """List the new modes among these, and return which rows are heavy enough to be listed."""
        # Rounded, so that modes which are equal by symmetry keep their order on any processor.
        bounds = _log_bounds(self._rbm, ends).round(6)
        is_repeat = np.tril(_squared_distances(ends, ends) < _SAME_MODE**2, -1).any(axis=1)
        is_new = ~is_repeat & (self._places(ends) == UNLISTED)
        all_bounds = np.append(self.log_bounds, bounds[is_new])
        new_share = normalise(all_bounds)[1][len(self.log_bounds) :].sum()
        self._quiet_batches = self._quiet_batches + 1 if new_share < _QUIET_SHARE else 0
        floor = all_bounds.max() - _DEPTH_NATS
        kept = np.argsort(-all_bounds, kind="stable")[: self._room]
        kept = kept[all_bounds[kept] >= floor]
        self.hidden_means = np.vstack([self.hidden_means, ends[is_new]])[kept]
        self.log_bounds = all_bounds[kept]
        return bounds >= floor

    def _places(self, ends: Array) -> Array:
        is_near = _squared_distances(ends, self.hidden_means) < _SAME_MODE**2
        return np.where(is_near, np.arange(is_near.shape[1]), UNLISTED).max(
            axis=1, initial=UNLISTED
        )

    def _disturbed(self, means: Array, turns: Array) -> Array:
        """A quarter of the rows made random, and in the rest a unit or two pushed over."""
        rng, (count, size) = self._rng, means.shape
        starts, rows = means.copy(), np.arange(count // 4, count)
        starts[: count // 4] = rng.random((count // 4, size)) < rng.random((count // 4, 1))
        in_turn = turns.take(self._pushes + np.arange(len(rows)), mode="wrap")
        for pushed, units in ((rows, in_turn), (rows[::2], rng.choice(size, len(rows[::2])))):
            # A third of the pushes have length 1, and the rest are uniform in their logarithm.
            strengths = _STRONGEST_PUSH ** rng.uniform(-0.5, 1, len(pushed)).clip(0)
            starts[pushed, units] += np.where(means[pushed, units] < 0.5, strengths, -strengths)
        return starts

    def _descend(self, starts: Array) -> Array:
        """The hidden means at which mean field comes to rest, from each row of hidden values."""
        hidden = starts.astype(np.float64)

        def descend(block: slice) -> None:
            moving = np.arange(block.start, block.stop)
            for _ in range(_MOST_ROUNDS):
                before = hidden[moving]
                after = hidden[moving] = self._hidden_given(self._visible_given(before))
                moving = moving[np.abs(after - before).max(axis=1) > _AT_REST]
                if not len(moving):
                    break

        self._sampler.in_blocks(descend, len(hidden), self.descent_work, self._batch)
        return hidden

    def _hidden_given(self, visible: Array) -> Array:
        return sigmoid(visible @ self._operator + self._rbm.hidden_bias)

    def _visible_given(self, hidden: Array) -> Array:
        return sigmoid(hidden @ self._operator.T + self._rbm.visible_bias)


def _log_bounds(rbm: RBM, hidden: Array) -> Array:
    """Mean field's lower bound on the log mass about each row of hidden means."""
    log_odds = hidden_fields(rbm, sigmoid(hidden_fields(rbm.T, hidden)))
    means = sigmoid(log_odds)
    entropy = softplus_sum(log_odds.copy()) - (means * log_odds).sum(axis=1)
    return entropy - free_energies(rbm.T, means)


def _squared_distances(first: Array, second: Array) -> Array:
    return (first**2).sum(axis=1)[:, None] - 2 * first @ second.T + (second**2).sum(axis=1)


class Basins:
    """The basins that keep their chains, as found by `pilot`, a first run from the modes."""

    def __init__(self, sampler: Sampler, search: ModeSearch, chains: int, broad_steps: int) -> None:
        self._sampler, self._search, count = sampler, search, len(search.log_bounds)
        # These runs start near their goal, and long ones let chains leave their basins.
        self._steps = int(4 * broad_steps**0.5)
        # Half of the chains go by mass, and half to as many of the heaviest modes as work allows.
        per_chain = self._steps * sampler.step_work() + search.descent_work
        affordable = search.work_per_round / per_chain
        tried = min(count, int(max(chains, affordable)) // (2 * _CHAINS_PER_MODE))
        shares = (normalise(search.log_bounds)[1] + (np.arange(count) < tried) / tried) / 2
        self.pilot, modes = self._run(shares, max(chains, 2 * _CHAINS_PER_MODE * tried))
        self._masses = np.zeros(count)
        # Only hubs make narrow modes. On a lattice, basins would just hide the broad run's error.
        if self.pilot and hubs(sampler.rbm).any():
            staying = np.bincount(modes, np.isfinite(self.pilot.log_weights), count)
            started = np.bincount(modes, minlength=count).clip(_CHAINS_PER_MODE)
            is_kept = staying > _LEAST_STAYING * started
            self._masses = is_kept * np.bincount(modes, self.pilot.shares, count)

    def joined(self, broad: Population) -> Population:
        """The broad run's chains that are in no kept basin, and a fresh run for those basins."""
        is_kept = self._masses > 0
        if not is_kept.any():
            return broad
        # A tenth is spread evenly, in case the pilot misjudged a mode.
        shares = 0.9 * self._masses / self._masses.sum() + 0.1 * is_kept / is_kept.sum()
        if not (inside := self._run(shares, len(broad.states))[0]):
            return broad
        is_inside = np.isin(self._search.basins_of(broad.states), np.flatnonzero(is_kept))
        outside = replace(broad, log_weights=np.where(is_inside, -np.inf, broad.log_weights))
        return replace(outside.plus(inside), broad=broad)

    def _run(self, shares: Array, chains: int) -> tuple[Population | None, Array]:
        """A run that counts the chains that stay in their basins, if any, and each one's mode."""
        base = Base.at_modes(self._sampler.rbm, self._search.hidden_means, shares)
        run, modes, _ = self._sampler.anneal(base, chains, self._steps, resample=False)
        stayed = self._search.basins_of(run.states) == modes
        log_weights = np.where(stayed, run.log_weights - np.log(shares[modes]), -np.inf)
        return replace(run, log_weights=log_weights) if stayed.any() else None, modes
