"""Metropolis–Hastings jumps, which let persistent chains move between modes.

A chain at h proposes h′ from q, an equal mixture of the laws p(h | v) for some visible states v. It
accepts with probability p(h′) q(h) / p(h) q(h′), where p is the model's hidden marginal, known up
to Z. The mixture never depends on the chains, so the model's distribution is left unchanged.

Most of the v are rows of the batch. A chain can only leave a state that q can reach, so some
components are broadened by a limit on their log odds. The other v are those of pilot chains: short
Gibbs chains from random states. They find the spurious modes that grow far from all the data, which
the gradient can only remove if some chain visits them.
"""

import math
from typing import NamedTuple

import numpy as np

from rbm_pgm._compiled.functions import decay_single
from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import lane_max, lane_sum, load, maximum, single, spread
from rbm_pgm._compiled.streams import uniform
from rbm_pgm._support.arrays import VECTOR, Array
from rbm_pgm.sampling.kernel.draws import LOG2_E, active_sum, draw, plain_softplus_sums
from rbm_pgm.sampling.kernel.fields import sum_fields
from rbm_pgm.sampling.kernel.layout import (
    Chains,
    Layer,
    LayerWeights,
    PackedWeights,
    layer_weights,
    new_chains,
    new_layer,
    new_streams,
    padded,
)

# One chain in this many is offered a jump in each round.
_CHAINS_PER_JUMP = 3
_MOST_COMPONENTS, _COMPONENTS_PER_PILOT = 48, 4
# A pilot chain starts again after this many steps.
_PILOT_STEPS = 24
# Each component's log odds are limited, so that its draws are expected to differ from its likeliest
# state in at least this many units. Every fourth component is the broad one.
_EXPECTED_FLIPS = (0.01, 0.01, 0.01, 2.0)

# An update's work is its chains times their visible units, with this many more for overheads.
_UNITS_OF_OVERHEAD = 48
# With less work than these, a round in each update, or in every second one, would add more than
# half to the time.
_SMALL_UPDATES = (7000, 1000)


class Jumps(NamedTuple):
    """The working arrays for a round of jumps."""

    interval: int  # Updates from one round to the next.
    rounds: Array  # One number, which counts the rounds, and so says whose turn it is.
    pilots: Chains
    limits: Array  # On the size of each component's log odds.
    components: Layer  # Their log odds.
    densities: LayerWeights  # From hidden states to their log probability under each component.
    terms: Layer  # The log probability of each state in `pairs` under each component.
    pairs: Chains  # The proposed states, and then the present ones.
    sums: Array


def new_jumps(packed: PackedWeights, chains: int, rng: np.random.Generator) -> Jumps:
    """The working arrays for a share of that many chains to jump."""
    to_hidden, count = packed.to_hidden, 2 * math.ceil(chains / _CHAINS_PER_JUMP)
    components, dtype = padded(min(chains, _MOST_COMPONENTS)), to_hidden.bias.dtype
    chances = np.minimum(np.resize(_EXPECTED_FLIPS, components) / max(to_hidden.units, 1), 0.5)
    densities = layer_weights(np.zeros((to_hidden.units, components)), np.zeros(components), dtype)
    work = chains * (to_hidden.given + _UNITS_OF_OVERHEAD)
    return Jumps(
        1 + sum(work < bound for bound in _SMALL_UPDATES),
        # A random first turn, so that many runs of one update reach every chain.
        rng.integers(_CHAINS_PER_JUMP, size=1),
        new_chains(packed, new_streams(components // _COMPONENTS_PER_PILOT, rng)),
        np.log(1 / chances - 1).astype(dtype),
        new_layer(to_hidden, components),
        densities,
        new_layer(densities, count),
        new_chains(packed, new_streams(count, rng)),
        np.zeros(max(count, components)),
    )


@kernel
def jump(packed: PackedWeights, jumps: Jumps, data_fields: Array, hidden: Array) -> None:
    """Offer a jump to the chains whose turn it is, among those with the `hidden` states.

    `data_fields` has the hidden log odds of some rows.
    """
    turn = jumps.rounds[0]
    jumps.rounds[0] += 1
    _move_pilots(packed, jumps.pilots, turn)
    _set_components(jumps, data_fields)
    visible, pairs, streams = jumps.pairs
    count, width, components = len(streams) // 2, hidden.shape[1], jumps.components.fields
    for pair in range(count):
        component, chain = int(uniform(streams, pair) * len(components)), turn * count + pair
        for unit in range(width):
            pairs.fields[pair, unit] = components[component, unit]
            pairs.states[count + pair, unit] = hidden[chain % len(hidden), unit]
    draw(pairs, streams[:count])

    # The log of p(h) / q(h), up to a constant, for the proposed and the present states alike.
    ratios = jumps.sums[: 2 * count]
    sum_fields(packed.to_visible, pairs.states, visible)
    plain_softplus_sums(visible, ratios)
    sum_fields(jumps.densities, pairs.states, jumps.terms)
    for row in range(2 * count):
        ratios[row] += active_sum(pairs.states[row], packed.to_hidden.bias, None)
        ratios[row] -= _log_sum_exp(jumps.terms.fields, row)

    for pair in range(count):
        if math.log(uniform(streams, pair)) < ratios[pair] - ratios[count + pair]:
            chain = (turn * count + pair) % len(hidden)
            for unit in range(width):
                hidden[chain, unit] = pairs.states[pair, unit]


@inlined
def _move_pilots(packed: PackedWeights, pilots: Chains, turn: int) -> None:
    """One Gibbs step each. Those that have had all their steps take it from fair coins."""
    visible, hidden, streams = pilots
    for pilot in range(len(streams)):
        # They start again at evenly spaced rounds, so that all ages are present.
        if (turn + pilot * _PILOT_STEPS // len(streams)) % _PILOT_STEPS == 0:
            hidden.fields[pilot] = 0
    draw(hidden, streams)
    sum_fields(packed.to_visible, hidden.states, visible)
    draw(visible, streams)
    sum_fields(packed.to_hidden, visible.states, hidden)


@inlined
def _set_components(jumps: Jumps, data_fields: Array) -> None:
    """log q(h) under a component with log odds x is h · x − Σ softplus(x), a field of h."""
    fields, densities, count = jumps.components.fields, jumps.densities, len(jumps.limits)
    of_pilots = jumps.pilots.hidden.fields
    for component in range(count):
        source, row = of_pilots, component
        if component >= len(of_pilots):
            source, row = data_fields, component % len(data_fields)
        limit = jumps.limits[component]
        for unit in range(fields.shape[1]):
            fields[component, unit] = min(max(source[row, unit], -limit), limit)
    for unit in range(jumps.components.units):
        for component in range(count):
            densities.rows[unit, component] = fields[component, unit]
    plain_softplus_sums(jumps.components, jumps.sums[:count])
    for component in range(count):
        densities.bias[component] = -jumps.sums[component]


@inlined
def _log_sum_exp(values: Array, row: int) -> float:
    start, width = row * values.shape[1], values.shape[1]
    peaks = load(values, start, VECTOR)
    for offset in range(start + VECTOR, start + width, VECTOR):
        peaks = maximum(peaks, load(values, offset, VECTOR))
    peak, total = lane_max(peaks), spread(np.float32(0), VECTOR)
    for offset in range(start, start + width, VECTOR):
        total = total + decay_single(single(load(values, offset, VECTOR) - peak) * LOG2_E)
    return peak + math.log(lane_sum(total))
