"""Missing cells estimated by Gibbs chains, on the smaller RBM that each row's seen cells leave.

A cell's estimate is the mean of the chances that it was drawn with, which varies less than the mean
of the draws. Its error comes from the spread between the chains, which start far apart.
Importing this module loads numba.
"""

import math
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import require_room
from rbm_pgm._support.progress import tracked
from rbm_pgm.model.conditionals import hidden_fields
from rbm_pgm.model.estimate import Estimate
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows
from rbm_pgm.sampling.kernel.draws import draw, plain_softplus_sums
from rbm_pgm.sampling.kernel.fields import update_fields
from rbm_pgm.sampling.kernel.layout import (
    Chains,
    PackedWeights,
    chain_dtype,
    layer_weights,
    new_chains,
    new_streams,
)
from rbm_pgm.sampling.kernel.steps import advance
from rbm_pgm.sampling.kernel.threads import in_chunks, over_chains, step_seconds

_DEFAULT_CHAINS = 16
# By default the chains of a row double in length, through these, for as long as they disagree.
_DEFAULT_LENGTHS = (128, 256, 512, 1024)
# Chains start at some of this many times as many pilot chains, which have taken this many steps.
_PILOTS_PER_CHAIN, _PILOT_STEPS = 8, 2
# A pilot's state is worth starting from unless it is this much less likely than the best one.
_NEGLIGIBLE_NATS = 10.0
# For each unit of each chain: the states and fields of its pilots, and its float64 totals.
_BYTES_PER_CELL = 10 * _PILOTS_PER_CHAIN + 48
# Chains disagree once this share of some unit's variance lies between them and not within them.
_DISAGREEMENT = 0.5
# Added to each variance, so that a unit which is all but fixed cannot disagree.
_NEGLIGIBLE_VARIANCE = 1e-3
# The errors allow for this many excursions to other states, too rare to have been sampled.
_UNSEEN_EXCURSIONS = 2.0


class _RowMeans(NamedTuple):
    value: Array
    stderr: Array
    steps: int
    unsettled: bool


def impute_by_gibbs(
    rbm: RBM,
    rows: Rows,
    rng: "np.random.Generator",
    chains: int | None = None,
    steps: int | None = None,
) -> Estimate[Array]:
    """Each visible unit's probability of 1 in each row. `chains` and `steps` are for one row."""
    chains = _DEFAULT_CHAINS if chains is None else chains
    count = checks.whole_number(chains, "chains", minimum=2)
    lengths: tuple[int, ...] = _DEFAULT_LENGTHS
    if steps is not None:
        lengths = (checks.whole_number(steps, "steps", minimum=4),)
    require_room(_BYTES_PER_CELL * count * sum(rbm.shape), f"{count:,} chains a row", "run fewer")
    what = f"the estimates for {rows.count:,} rows"
    require_room(16.0 * rows.count * rows.width, what, "fill fewer rows at a time")

    value = rows.to_array(np.float64)
    stderr, unsettled = np.zeros(value.shape), np.zeros(rows.count, bool)
    incomplete = np.flatnonzero(np.isnan(value.sum(axis=1)))
    seeds, stop = new_streams(len(incomplete), rng), Event()
    weights = rbm.couplings.operator.astype(chain_dtype(rbm))

    def fill(place: slice) -> int:
        row, generator = incomplete[place.start], np.random.default_rng(seeds[place.start])
        gaps = np.isnan(value[row])
        packed = _over_gaps(rbm, weights, value[row], gaps)
        means = _visible_means(packed, count, lengths, generator, stop)
        value[row, gaps], stderr[row, gaps], length, unsettled[row] = means
        return length

    used_lengths = over_chains(fill, len(incomplete), math.inf, 1, stop)
    longest = max(tracked(used_lengths, "Gibbs imputation", len(incomplete)), default=0)
    return Estimate(value, stderr, count, longest, unsettled=unsettled, is_probability=True)


def _over_gaps(rbm: RBM, weights: Any, cells: Array, gaps: Array) -> PackedWeights:
    """The model of a row's gaps and the hidden units. `weights` are in the chains' dtype."""
    weights, hidden_bias = weights[gaps], hidden_fields(rbm, np.where(gaps, 0.0, cells))
    # In a sparse model, most hidden units may have no edge to a gap.
    if not isinstance(weights, np.ndarray):
        joined = np.unique(weights.indices)
        weights, hidden_bias = weights[:, joined], hidden_bias[joined]
    return PackedWeights(
        layer_weights(weights, hidden_bias, weights.dtype),
        layer_weights(weights.T, rbm.visible_bias[gaps], weights.dtype),
    )


def _visible_means(
    packed: PackedWeights,
    count: int,
    lengths: tuple[int, ...],
    rng: "np.random.Generator",
    stop: Event,
) -> _RowMeans:
    """Run `count` chains to the first of `lengths` at which they agree, or else to the last.

    Each length is twice the one before. The first quarter of the steps is left out of the means.
    """
    chains = _dispersed_chains(packed, count, rng)
    layers, seconds = chains[:2], count * step_seconds(packed)

    def totals(steps: int) -> Array:
        sums = [np.zeros(layer.fields.shape) for layer in layers]
        for chunk in in_chunks(steps, seconds, stop):
            advance(packed, chains, chunk, *sums)
        return np.hstack([each[:, : layer.units] for each, layer in zip(sums, layers, strict=True)])

    for chunk in in_chunks(lengths[0] // 4, seconds, stop):
        advance(packed, chains, chunk)
    later = totals(lengths[0] // 2 - lengths[0] // 4)
    for length in lengths:
        earlier, later, kept = later, totals(length - length // 2), length - length // 4
        means = (earlier + later) / kept
        mean, between = means.mean(axis=0), means.var(axis=0)
        variance = mean * (1 - mean)
        # For the slowest unit this is about 1 / the effective sample size of one chain.
        between_share = float((between / (variance + _NEGLIGIBLE_VARIANCE)).max())
        if between_share < _DISAGREEMENT:
            break

    # Widened so that the usual 95% interval is Student's.
    widening = stdtrit(count - 1, 0.975) / ndtri(0.975)
    squared = between / (count - 1) * widening**2
    # An excursion may last one step and turn any unit, or as long as the slowest unit takes.
    squared += (_UNSEEN_EXCURSIONS / count) ** 2 * (1 / kept**2 + between_share**2 * variance)
    if between_share >= _DISAGREEMENT:
        # Where the chains ended up says nothing of the modes' weights: any of them may be right.
        squared += between
    units = chains.visible.units
    return _RowMeans(mean[:units], np.sqrt(squared[:units]), length, between_share >= _DISAGREEMENT)


def _dispersed_chains(packed: PackedWeights, count: int, rng: "np.random.Generator") -> Chains:
    """Chains whose hidden starts range from about one unit on to about one unit off.

    Every other one starts instead at one of the likeliest states that many such pilots have found,
    so that a narrow mode with much mass is not missed.
    """
    total = count * _PILOTS_PER_CHAIN
    visible, hidden, streams = pilots = new_chains(packed, new_streams(total, rng))
    hidden.fields[:] = np.linspace(-1, 1, total)[:, None] * math.log(hidden.units + 1)
    draw(hidden, streams)
    update_fields(packed.to_visible, hidden.states, visible)
    draw(visible, streams)
    advance(packed, pilots, _PILOT_STEPS)

    log_masses = np.empty(total)
    plain_softplus_sums(visible, log_masses)
    log_masses += hidden.states @ packed.to_hidden.bias
    # Pilots of equal mass are taken to be in one state.
    deficits, distinct = np.unique(log_masses.max() - log_masses, return_index=True)
    picks = np.linspace(0, total - 1, count).astype(np.intp)
    picks[1:-1:2] = np.resize(distinct[deficits < _NEGLIGIBLE_NATS], len(picks[1:-1:2]))
    chains = new_chains(packed, streams[:count])
    chains.visible.states[:] = visible.states[picks]
    return chains
