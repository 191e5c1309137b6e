"""Sharing out blocks of chains between threads."""

from collections.abc import Callable, Iterator
from threading import Event
from typing import TypeVar

from rbm_pgm._support.arrays import VECTOR
from rbm_pgm._support.machine import available_threads
from rbm_pgm._support.parallel import ordered_map
from rbm_pgm.engines import rates
from rbm_pgm.sampling.kernel.layout import PackedWeights, padded

Result = TypeVar("Result")

_LEAST_DENSE_BLOCK = 64
# A block of this many units in all stays in a core's own cache.
_CACHED_CELLS = 1 << 16
_LEAST_BLOCKS = 4
# Less work than this does not repay starting threads.
_THREADED_SECONDS = 2e-3
_STRETCH_SECONDS = 0.05


def over_chains(
    job: Callable[[slice], Result],
    count: int,
    seconds_each: float,
    block: int,
    stop: Event | None = None,
    threads: int | None = None,
) -> Iterator[Result]:
    """`job` on `count` chains in near equal slices of at most `block`, with the results in order.

    The slices never depend on the number of threads, and so neither does a sum over the results.
    `seconds_each` is a rough time for one chain, which only decides whether threads are started.
    An error or Ctrl-C waits for the slices under way, and sets `stop` so that long ones can end.
    `threads` is the most to use, by default one a core.
    """
    blocks = -(-count // block)
    places = (slice(count * k // blocks, count * (k + 1) // blocks) for k in range(blocks))
    worthwhile = blocks > 1 and count * seconds_each > _THREADED_SECONDS
    threads = min(threads or available_threads(), blocks) if worthwhile else 1
    return ordered_map(job, places, threads, stop.set if stop else None)


def chains_per_block(packed: PackedWeights, count: int) -> int:
    """A size of block that stays in cache, and that leaves work for a few threads."""
    cells = sum(len(weights.bias) for weights in packed)
    # A matrix is fetched once for a whole block, and an edge once for a vector of chains.
    largest = max(
        _CACHED_CELLS // max(cells, 1), _LEAST_DENSE_BLOCK if packed.to_hidden.rows.size else VECTOR
    )
    return min(largest, padded(-(-max(count, 1) // _LEAST_BLOCKS)))


def step_seconds(packed: PackedWeights) -> float:
    """A rough time for one step of one chain."""
    seconds = rates.GIBBS_CHAIN
    for weights in packed:
        seconds += len(weights.bias) * rates.GIBBS_UNIT + weights.rows.size * rates.GIBBS_WEIGHT
        seconds += len(weights.values) * rates.GIBBS_EDGE
    return seconds


def in_chunks(steps: int, seconds_per_step: float, stop: Event) -> Iterator[int]:
    """`steps` in parts short enough that Ctrl-C is not kept waiting, until `stop` is set."""
    most = max(1, int(_STRETCH_SECONDS / seconds_per_step))
    for done in range(0, steps, most):
        if stop.is_set():
            return
        yield min(most, steps - done)
