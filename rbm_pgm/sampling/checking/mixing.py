"""The autocorrelation of the draws, their effective number, and batches that are independent."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rbm_pgm._support.arrays import Array, slices
from rbm_pgm.sampling.checking.samples import LayerSamples, Samples

# With 64 batches, a variance by batch means has a relative noise of √(2/63), or 18%.
_MOST_BATCHES = 64
# A batch of one chain's draws is this many autocorrelation times long, or more.
_TIMES_PER_BATCH = 8
# Autocorrelation is expensive to measure for every unit. Units are ranked by how their means vary
# between this many stretches of draws, each at least this long, and only the first few measured.
_STRETCHES, _SHORTEST_STRETCH, _SLOW_UNITS = 256, 4, 4
# The chance that any unit of independent draws is ranked as slow.
_SCREENING_RISK = 0.05
# A rare unit's variance gets this pseudo-count, as so few events may fall in one stretch by chance.
_PSEUDO_COUNT = 5
_SCREENED_CELLS = 1 << 22
# Equal rows' free energies can differ by this many roundings of the sum of the parameters' sizes.
_ROUNDINGS = 8
# A correlation at a long lag, or between chains, counts if it passes this many standard errors and
# could not be made by this many coincidences of rare events.
_CLEAR_ERRORS = 9.0
_COINCIDENCES = 8.0


@dataclass(frozen=True)
class Mixing:
    """What the order of the draws shows.

    Attributes
    ----------
    time
        The integrated autocorrelation time of the slowest quantity, at least 1.
    ess
        The effective sample size: the draws divided by that time, or fewer if nothing moves.
    long_lag_time
        The largest part of any such time that comes from long lags, as when rows are used again
        or chains are interleaved. Batch means cannot see that part.
    moves
        How many draws differ from the one before.
    batches
        Spans of draws that are nearly independent of each other.
    """

    time: float
    ess: float
    long_lag_time: float
    moves: int
    batches: list[slice]


def measure_mixing(draws: Samples, free_energies: Array) -> Mixing:
    """From the free energy, the number of units on in each layer, and the slowest units."""
    sizes = np.abs(draws.rbm.biases).sum() + abs(draws.hidden.weights).sum()
    rounding = _ROUNDINGS * np.finfo(draws.hidden.bias.dtype).eps * sizes
    series = [free_energies] if np.ptp(free_energies) > rounding else []
    for layer in (draws.visible, draws.hidden):
        series += [layer.states.sum(axis=0, dtype=np.int32), *layer.states[_slowest(layer)]]
    tables = [(one - one.mean()).reshape(draws.chains, -1) for one in series if np.ptp(one)]
    times = [_autocorrelation_time(table) for table in tables]
    within_chains = min(max(map(sum, times), default=1.0), draws.length)
    long_lag_time = max((far for _, far in times), default=0.0)
    across_chains = max(map(_time_across_chains, tables, map(sum, times)), default=1.0)
    time = min(within_chains * across_chains, draws.count)
    moves = _moves(draws)
    # A chain that never moves has no autocorrelation to measure. Its rows are tested as they stand,
    # which rejects it if it is frozen in one mode, but they count as one sample.
    ess = draws.count / time
    if not moves:
        ess = min(ess, draws.chains if draws.length > 1 else 1)
    return Mixing(
        float(time),
        float(ess),
        float(long_lag_time),
        moves,
        _batches(draws, time, across_chains == 1),
    )


def _slowest(layer: LayerSamples) -> Array:
    """The units whose means over stretches vary more than chance allows, else the most variable.

    Among thousands of units some look slow by chance. Picking those would bias the ESS low.
    """
    from scipy.special import chdtri

    units, count = layer.states.shape
    length = max(count // _STRETCHES, min(count, _SHORTEST_STRETCH))
    stretches = count // length
    by_chance = chdtri(max(stretches - 1, 1), _SCREENING_RISK / max(units, 1)) / stretches
    ranks = np.zeros(units)
    for part in slices(units, _SCREENED_CELLS // count):
        states = layer.states[part, : stretches * length]
        means = states.reshape(len(states), -1, length).sum(axis=2, dtype=np.int32) / length
        variance = means.mean(axis=1) * (1 - means.mean(axis=1))
        slowness = length * means.var(axis=1) / (variance + _PSEUDO_COUNT / count)
        ranks[part] = np.where(slowness > by_chance, slowness, variance)
    return np.argsort(-ranks, kind="stable")[:_SLOW_UNITS]


def _autocorrelation_time(centred: Array) -> tuple[float, float]:
    """Geyer's initial monotone sequence estimate, and what clear peaks beyond its end add.

    All chains are centred on one mean, so chains that disagree count as slow.
    """
    length = centred.shape[1]
    if length == 1:
        return 1.0, 0.0
    size = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, size)
    sums = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), size)
    paired = (sums[: length + length % 2] / sums[0]).reshape(-1, 2).sum(axis=1)
    end = int(np.argmax(np.append(paired, 0.0) <= 0))
    near = max(2 * np.minimum.accumulate(paired[:end]).sum() - 1, 1.0)
    return near, 2 * paired[end:][paired[end:] > _by_chance(centred, near)].sum()


def _time_across_chains(centred: Array, time: float) -> float:
    """The autocorrelation time from chain to chain: 1, but for copies or swapped axes."""
    correlation = (centred[1:] * centred[:-1]).sum() / np.square(centred).sum()
    is_clear = correlation > _by_chance(centred, time)
    return sum(_autocorrelation_time(centred.T)) if is_clear else 1.0


def _by_chance(centred: Array, time: float) -> float:
    """A bound on the correlation of unrelated parts of a series with this autocorrelation time."""
    squares = np.square(centred)
    largest_share = squares.max() / squares.sum()
    return _CLEAR_ERRORS * np.sqrt(time / centred.size) + _COINCIDENCES * time * largest_share


def _moves(draws: Samples) -> int:
    """How many draws differ from the one before in their chain, or in all if chains have one."""
    moved = np.zeros(draws.count, dtype=bool)
    for place in draws.blocks(slice(1, None)):
        for layer, _ in draws.tested:
            before = layer.states[:, place.start - 1 : place.stop - 1]
            moved[place] |= (layer.states[:, place] != before).any(axis=0)
    if draws.length > 1:
        moved[:: draws.length] = False
    return int(moved.sum())


def _batches(draws: Samples, time: float, chains_are_independent: bool) -> list[slice]:
    """Groups of whole chains if there are enough, as those are independent; else equal spans."""
    long_enough = int(draws.count / time / _TIMES_PER_BATCH)
    independent_chains = draws.chains if chains_are_independent else 1
    count = min(max(independent_chains, long_enough, 2), _MOST_BATCHES, draws.count)
    unit_of_length = draws.length if draws.chains >= count else 1
    ends = [k * (draws.count // unit_of_length) // count * unit_of_length for k in range(count + 1)]
    return [slice(*span) for span in pairwise(ends)]
