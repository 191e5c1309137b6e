"""Sampled CD-k, with a standard error."""

from threading import Event
from typing import Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array, sigmoid
from rbm_pgm._support.errors import TooLargeError
from rbm_pgm._support.progress import tracked
from rbm_pgm.model.estimate import Estimate
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.statistics import check_room_for_gradient, on_edges
from rbm_pgm.sampling.kernel.layout import new_streams, pack_weights
from rbm_pgm.sampling.kernel.threads import chains_per_block, over_chains, step_seconds

_DEFAULT_TOTAL_CHAINS = 1000
_MAX_TOTAL_CHAINS = 10**12
# Each block yields two whole gradients, so it should hold many chains.
_PAIRS_PER_BLOCK = 256
# Threads are not used if each would hold gradients of more entries than this.
_MAX_THREADED_WEIGHTS = 1 << 22
# A pseudo-count of events, with which a 95% interval holds however rare the events are.
_UNSEEN = 2.0
# The rounding error of a block's float32 sums: relative to their terms, and absolute.
_ROUNDING = 1e-5
_LEAST_ERROR = 1e-12


def sampled_cd(
    rbm: RBM,
    data: Any,
    k: int = 1,
    rng: checks.Seed = None,
    row_weights: Any = None,
    *,
    chains: int | None = None,
    ambient: bool = False,
) -> Estimate[Gradient]:
    """An unbiased estimate of `expected_cd`, at any size, with binary states in both layers.

    The standard error is that of the chains for these rows. It comes from the differences between
    pairs of chains started at the same row, so the spread between rows does not enter it. It
    includes a term for transitions too rare to have been sampled, so an entry that seldom varies
    does not claim to be exact.

    Parameters
    ----------
    rbm : RBM
        The model.
    data : array-like or DataFrame
        Rows of the visible units, at which the chains start.
    k : int, default 1
        The Gibbs steps of each chain.
    rng : int or numpy Generator, optional
        The source of randomness. A seed gives the same result on any number of threads.
    row_weights : array-like, optional
        A weight that is not negative for each row.
    chains : int, optional
        Chains for each row, rounded up to an even number. By default 2, or more so that there are
        a thousand in all. A row of more than the mean weight gets more, in proportion.
    ambient : bool, default False
        Give the update at every pair of units, and not 0 off the mask.

    Returns
    -------
    Estimate
        Its `value` and `stderr` are each a `Gradient`, and `chains` is the number run in all.

    Raises
    ------
    InputError
        If the rows do not fit the model, or an argument is not valid.
    TooLargeError
        If a dense gradient would not fit in memory, or there would be over 10¹² chains.

    References
    ----------
    G. E. Hinton (2002), Training products of experts by minimizing contrastive divergence,
    Neural Computation 14(8), 1771–1800.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm, data = rp.example_model(), rp.bars_and_stripes(3)
    >>> sampled = rp.sampled_cd(rbm, data, k=1, rng=0)
    >>> (sampled.value - rp.expected_cd(rbm, data, k=1)).norm() < 2 * sampled.stderr.norm()
    True
    """
    rows = rows_for(rbm, data, row_weights)
    k, generator = checks.whole_number(k, "k"), checks.generator(rng)
    pairs = _pairs_of_rows(rows.shares, chains)
    check_room_for_gradient(rbm)
    total, shares = 2 * int(pairs.sum()), rows.shares / (2 * pairs)
    update, variance = _run(rbm, rows.to_array(), pairs, shares, k, generator)
    stderr = (variance + _unseen_variance(rbm, total, float(shares.max()))).map(np.sqrt)
    return Estimate(on_edges(rbm, update, ambient), on_edges(rbm, stderr, ambient), total, k)


def _pairs_of_rows(shares: Array, chains: int | None) -> Array:
    """How many pairs of chains start at each row. Heavier rows get more, in proportion."""
    count = len(shares)
    wanted = -(-_DEFAULT_TOTAL_CHAINS // count) if chains is None else chains
    pairs = (checks.whole_number(wanted, "chains") + 1) // 2
    if 2 * pairs * count > _MAX_TOTAL_CHAINS:
        raise TooLargeError(
            f"{wanted:,} chains for each of {count:,} rows are past the limit of "
            f"{_MAX_TOTAL_CHAINS:,} in all; run fewer"
        )
    # Rounded first, so that rows of equal weight get just the number asked for.
    return np.ceil(pairs * np.maximum(shares * count, 1).round(6)).astype(np.int64)


def _run(
    rbm: RBM, starts: Array, pairs: Array, shares: Array, k: int, rng: "np.random.Generator"
) -> tuple[Gradient, Gradient]:
    """The update and its variance, given the `pairs` of chains of each row, and their shares."""
    from rbm_pgm.learning.cd.paired_chains import paired_sums

    (m, n), packed, ends = rbm.shape, pack_weights(rbm), pairs.cumsum()
    count, seed, stop = int(ends[-1]), int(new_streams(1, rng)[0]), Event()
    # In units of the largest, the squares of the shares stay within float32's range.
    unit = float(shares.max())
    relative = (shares / unit).astype(np.float32)

    def work(place: slice) -> tuple[Gradient, Gradient]:
        owners = ends.searchsorted(np.arange(place.start, place.stop), side="right")
        generator = np.random.default_rng([seed, place.start])
        return paired_sums(packed, starts[owners], relative[owners], k, generator, stop)

    update = variance = Gradient(np.zeros((m, n)), np.zeros(m), np.zeros(n))
    seconds = 2 * (k + 1) * step_seconds(packed)
    block = max(_PAIRS_PER_BLOCK, chains_per_block(packed, count) // 2)
    parts = over_chains(work, count, seconds * (m * n <= _MAX_THREADED_WEIGHTS), block, stop)
    for mean, spread in tracked(parts, "sampled CD", -(-count // block), count * seconds):
        update, variance = update + mean, variance + spread
    return update * unit, variance * unit**2


def _unseen_variance(rbm: RBM, chains: int, share: float) -> Gradient:
    """The variance that paired chains cannot show: rounding, and transitions too rare to sample.

    It is that of `_UNSEEN` more events, each of which moves a unit of one chain across its whole
    range. It is less where the weights bound a unit's mean, so that fewer events are possible.
    """
    (least, most), (lowest, highest) = _mean_bounds(rbm.T), _mean_bounds(rbm)
    ons = np.minimum(chains * most, _UNSEEN) * share**2
    flips = np.minimum(chains * (1 - least) * share**2, ons)
    ranges, rounding = (highest - lowest) ** 2, (_ROUNDING * highest + _LEAST_ERROR) ** 2
    weights = np.maximum(np.outer(flips, highest**2), np.outer(ons, ranges)) + rounding
    return Gradient(weights, flips + _ROUNDING**2, _UNSEEN * share**2 * ranges + rounding)


def _mean_bounds(rbm: RBM) -> tuple[Array, Array]:
    """The least and the greatest value of P(h_j = 1 | v) over all v."""
    weights = rbm.couplings.operator
    total, size = weights.sum(axis=0), abs(weights).sum(axis=0)
    middle = rbm.hidden_bias + total / 2
    return sigmoid(middle - size / 2), sigmoid(middle + size / 2)
