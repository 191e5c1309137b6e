"""Block Gibbs steps, plain or with parallel tempering.

In parallel tempering, each chain has T replicas, at evenly spaced β from 1 down to 0.

A sweep is a Gibbs step of every replica under exp(−β E), and then a round of swaps. Two replicas at
neighbouring β and β′ swap with probability min(1, exp((β − β′)(E − E′))), which leaves the
distribution at every β unchanged. Even and odd pairs take turns, so that a replica tends to keep
moving one way along the ladder.

Replicas swap their β and keep their states, so nothing is copied and their fields stay valid.
With T = 1 a sweep is a plain Gibbs step.
"""

import math
from typing import NamedTuple

import numpy as np

from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.streams import uniform
from rbm_pgm._support.arrays import Array
from rbm_pgm.sampling.kernel.draws import active_sum, add_means, draw, draw_at_betas
from rbm_pgm.sampling.kernel.fields import update_fields
from rbm_pgm.sampling.kernel.layout import Chains, PackedWeights

# Totals for no chain, so that one compiled loop serves with them and without.
_NO_TOTALS = np.zeros((0, 0))


class Ladder(NamedTuple):
    """Which replica is at which temperature. Each replica is one row of a `Chains`."""

    betas: Array  # Each replica's present β.
    replicas: Array  # (T, chains): the replicas at each β, from 1 down to 0.
    sweeps: Array  # One number: the sweeps so far.


def new_ladder(chains: int, temperatures: int) -> Ladder:
    """A ladder on which the replicas begin in order of temperature, coldest first."""
    return Ladder(
        np.linspace(1, 0, temperatures).repeat(chains),
        np.arange(chains * temperatures).reshape(temperatures, chains),
        np.zeros(1, np.int64),
    )


@kernel
def sweep_replicas(packed: PackedWeights, replicas: Chains, ladder: Ladder, sweeps: int) -> None:
    """Draw h given v and v given h in every replica and then offer swaps, `sweeps` times."""
    visible, hidden, streams = replicas
    betas = ladder.betas
    for _ in range(sweeps):
        update_fields(packed.to_hidden, visible.states, hidden)
        draw_at_betas(hidden, streams, betas)
        update_fields(packed.to_visible, hidden.states, visible)
        draw_at_betas(visible, streams, betas)
        for rung in range(ladder.sweeps[0] % 2, len(ladder.replicas) - 1, 2):
            colder, hotter = ladder.replicas[rung], ladder.replicas[rung + 1]
            for chain in range(len(colder)):
                cold, hot = colder[chain], hotter[chain]
                energy_gap = _energy(packed, replicas, cold) - _energy(packed, replicas, hot)
                if math.log(uniform(streams, cold)) < (betas[cold] - betas[hot]) * energy_gap:
                    betas[cold], betas[hot] = betas[hot], betas[cold]
                    colder[chain], hotter[chain] = hot, cold
        ladder.sweeps[0] += 1


@inlined
def _energy(packed: PackedWeights, replicas: Chains, row: int) -> float:
    """E = −b·h − v·(a + Wh), where a + Wh are the visible fields."""
    visible, hidden, _ = replicas
    hidden_part = active_sum(hidden.states[row], packed.to_hidden.bias, None)
    return -hidden_part - active_sum(visible.states[row], visible.fields[row], None)


def advance(
    packed: PackedWeights,
    chains: Chains,
    steps: int,
    visible_totals: Array = _NO_TOTALS,
    hidden_totals: Array = _NO_TOTALS,
) -> None:
    """Draw h given v and then v given h, `steps` times. The hidden fields end a draw behind.

    The chances that each draw is made with are added to any totals: padded float64 rows.
    """
    _advance(packed, chains, steps, visible_totals, hidden_totals)


@kernel
def _advance(
    packed: PackedWeights, chains: Chains, steps: int, visible_totals: Array, hidden_totals: Array
) -> None:
    visible, hidden, streams = chains
    for _ in range(steps):
        update_fields(packed.to_hidden, visible.states, hidden)
        add_means(hidden, hidden_totals)
        draw(hidden, streams)
        update_fields(packed.to_visible, hidden.states, visible)
        add_means(visible, visible_totals)
        draw(visible, streams)
