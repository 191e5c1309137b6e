"""Takes the kernels through the buckets: small ones in runs, and large ones shared by threads."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from rbm_pgm._support.arrays import Array, aligned
from rbm_pgm._support.parallel import OrderedMap
from rbm_pgm.engines.tree.recompute import UpwardStep, waiting_messages
from rbm_pgm.engines.tree.schedule import CHUNK_BITS, Schedule

# A run of buckets is short enough for progress and interrupts.
_ENTRIES_PER_RUN = 1 << 24


class Runner:
    """The arrays and the threads of one task. `advance` is told of the entries that are done.

    Attributes
    ----------
    schedule
        The schedule, with the places where messages and odds lie after the last upward step.
    linear
        Whether the tables hold weights, or their logs to base 2.
    memory
        The stacks of messages, followed by the room for odds and checkpoints.
    peaks
        The largest entry of each part of each message.
    """

    def __init__(
        self,
        schedule: Schedule,
        linear: bool,
        room: int,
        threads: int,
        on_threads: OrderedMap,
        advance: Callable[[float], object],
    ) -> None:
        self._original, self.linear, self._threads = schedule, linear, threads
        self._on_threads, self._advance = on_threads, advance
        self.schedule = schedule._replace(message_at=schedule.message_at.copy())
        self.memory = aligned(schedule.stack_size + room)
        self.peaks = np.empty(schedule.part_start[-1])
        self._scratch = aligned(threads * 3 << CHUNK_BITS).reshape(threads, 3, -1)

    def upward(self, step: UpwardStep, terms: tuple[Array, Array, Array]) -> None:
        """Call `kernels.upward`, children first, with its `bias`, `coupling` and `maximised`."""
        from rbm_pgm.engines.tree.kernels import upward

        schedule, (start, kept, stop, at) = self._original, step
        at += schedule.stack_size
        self.schedule.message_at[start:stop] = schedule.message_at[start:stop]
        if kept < stop:
            odds_at = schedule.odds_at + (at - schedule.odds_at[kept])
            self.schedule = self.schedule._replace(odds_at=odds_at)
        else:
            # These are written straight into the checkpoint, and later read from there.
            waiting = waiting_messages(schedule, start, stop)
            sizes = schedule.odds_at[waiting + 1] - schedule.odds_at[waiting]
            self.schedule.message_at[waiting] = at + sizes.cumsum() - sizes
        arrays = *terms, _low_offsets(), self.memory, self.peaks
        for first, last, odds in ((start, kept, self.memory[:0]), (kept, stop, self.memory)):
            for run in self._runs(first, last):
                self._call(upward, self.schedule, run, *arrays, odds)

    def downward(self, step: UpwardStep, stack: Array, ones: Array) -> None:
        """Call `kernels.downward`, parents first, for the buckets whose odds the step kept."""
        from rbm_pgm.engines.tree.kernels import downward

        schedule = self._original._replace(odds_at=self.schedule.odds_at)
        for run in reversed(self._runs(step.kept, step.stop)):
            copied = list(_copies(schedule, run[0], stack))
            for _, copies in copied:
                copies[:] = 0.0
            self._call(downward, schedule, run, self.memory, _low_offsets(), stack, ones)
            for table, copies in copied:
                copies.sum(axis=0, out=table)

    def _runs(self, start: int, stop: int) -> list[tuple[int, int]]:
        """A bucket that has several parts is a run by itself."""
        entries = self._original.odds_at
        shared = start + np.flatnonzero(self._original.parts[start:stop] > 1)
        even = entries.searchsorted(range(entries[start], entries[stop], _ENTRIES_PER_RUN))
        cuts = {*even.tolist(), *shared.tolist(), *(shared + 1).tolist(), stop}
        return list(pairwise(sorted(cuts)))

    def _call(
        self, kernel: Callable[..., None], schedule: Schedule, run: tuple[int, int], *arrays: Array
    ) -> None:
        threads = min(self._threads, int(schedule.parts[run[0]]))
        rest = threads, self.linear, self._scratch, *arrays
        apply: OrderedMap = self._on_threads if threads > 1 else map
        list(apply(lambda thread: kernel(schedule, *run, thread, *rest), range(threads)))
        self._advance(schedule.odds_at[run[1]] - schedule.odds_at[run[0]])


@cache
def _low_offsets() -> Array:
    """At [mask, index], the bits of `index` that `mask` selects, packed together."""
    mask, index = np.ogrid[: 1 << CHUNK_BITS, : 1 << CHUNK_BITS]
    packed = np.zeros((len(mask), len(mask)), dtype=np.uint8)
    for bit in reversed(range(CHUNK_BITS)):
        packed = np.where(mask >> bit & 1, packed << 1 | index >> bit & 1, packed)
    return packed.astype(np.uint8)


def _copies(schedule: Schedule, bucket: int, stack: Array) -> Iterator[tuple[Array, Array]]:
    """The table of each child that the bucket's parts have copies of, and those copies as rows."""
    if (parts := schedule.parts[bucket]) == 1:
        return
    for link in range(schedule.child_start[bucket], schedule.child_start[bucket + 1]):
        if schedule.copies_at[link] >= 0:
            child = schedule.child[link]
            size = 1 << schedule.width[child]
            copies = stack[schedule.copies_at[link] :][: parts * size].reshape(parts, size)
            yield stack[schedule.message_at[child] :][:size], copies
