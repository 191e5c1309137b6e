"""The tree engine."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, aligned, sigmoid, slices
from rbm_pgm._support.budget import Cost, in_turn
from rbm_pgm._support.parallel import thread_pool
from rbm_pgm._support.progress import progress, tracked
from rbm_pgm.engines import compiling, rates
from rbm_pgm.engines.base import LOG_Z, MAP, MOMENTS, Moments, Settings, Solver, Task, answer_bytes
from rbm_pgm.engines.ordering import search as ordering
from rbm_pgm.engines.ordering.order import MAX_WIDTH
from rbm_pgm.engines.tree.recompute import UpwardStep, steps_within
from rbm_pgm.engines.tree.runner import Runner
from rbm_pgm.engines.tree.schedule import Schedule, schedule_for
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.reductions import held_at_zero

_THRESHOLDS_PER_CALL = 1 << 19
# exp(±this) is a normal float64, with room for the product of odds and a small chance.
_LARGEST_LOG = 640.0
_LN2 = math.log(2)
# With fewer entries than this, keeping all the odds is faster than planning to recompute some.
_FEW_ENTRIES = 1 << 27


class _Prepared(NamedTuple):
    schedule: Schedule
    linear: bool  # Whether the tables hold weights, or their logs to base 2.


class Tree(Solver):
    """Bucket elimination: exponential in the width of the order, not in the size of a layer."""

    name = "tree"

    def __init__(self, rbm: RBM, settings: Settings) -> None:
        self._rbm, self._settings = rbm, settings
        self._size = sum(rbm.shape)
        # A task is costed and then run, and both need its schedule.
        self._last_prepared: tuple[object, _Prepared | None] | None = None
        self._passes: dict[Task, tuple[list[UpwardStep], int]] = {}

    def least_effort(self) -> float:
        """The least effort to find an order and to run it. `cost` leaves the search out."""
        size, edges = self._size, self._rbm.n_edges
        search = size * rates.ORDER_UNIT + edges * rates.ORDER_EDGE
        return (
            compiling.LOADING_EFFORT
            + search
            + ordering.fewest_entries(size, edges) * rates.TREE_SUM
        )

    def cost(self, task: Task) -> Cost:
        if task.kind == "covariance":
            return self.cost(MOMENTS).times(len(task.units) + 1)
        if (prepared := self._prepare(task)) is None:
            return Cost(math.inf, math.inf, f"no order found within width {MAX_WIDTH}")
        schedule, linear = prepared
        (steps, room), sizes = self._passes_for(task, schedule), np.diff(schedule.odds_at)
        in_logs = task.kind != "map" and not linear
        per_entry = rates.TREE_SUM + in_logs * rates.TREE_LOG_SUM_VECTOR
        efforts = sizes * (per_entry + np.diff(schedule.child_start) * rates.TREE_MESSAGE_VECTOR)
        # Writing the odds takes half a pass more, and the way down a whole one.
        extra = {"log_z": 0.0, "joint": 0.0, "moments": 1.5}.get(task.kind, 0.5)
        passes = np.full(self._size, extra)
        for step in steps:
            passes[step.start : step.stop] += 1
        efforts *= passes
        threads = np.minimum(schedule.parts, self._threads(schedule))
        speed = efforts.sum() / (efforts / threads).sum() * rates.vector_speed()
        memory = self._memory_beside_room(task, schedule, recomputes=len(steps) > 1) + 8.0 * room
        serial = rates.TREE_CALL + (memory - rates.NUMBA_BYTES) / 8 * rates.TREE_KEPT
        serial += self._size * (task.draws * rates.TREE_DRAW + rates.TREE_UNIT)
        if task.kind == "joint":
            serial += 2.0 ** len(task.units) * rates.TRANSCENDENTAL_ENTRY
        work = f"{schedule.odds_at[-1]:.3g} table entries at width {schedule.width.max()}"
        work += ", in part recomputed" if len(steps) > 1 else ""
        shared = Cost(float(efforts.sum()), memory, work, rates.NUMBA_START, float(speed))
        return in_turn([shared, Cost(serial, memory, work)])

    def log_z(self) -> float:
        with self._running(LOG_Z) as (runner, stretches):
            list(stretches)
        return self._log_z(runner)

    def moments(self) -> Moments:
        with self._running(MOMENTS) as (runner, stretches):
            schedule = runner.schedule
            ones, stack = np.zeros(schedule.ones_at[-1]), runner.memory
            if self._recomputes(MOMENTS):
                stack = aligned(schedule.stack_size)  # The upward steps go on using their own.
            for step in stretches:
                runner.downward(step, stack, ones)
        # Each bucket's sums over its parts: one for each unit of its scope, then its own.
        own = np.repeat(np.arange(self._size), np.diff(schedule.ones_at))
        bit = (np.arange(len(ones)) - schedule.ones_at[own]) % (schedule.width[own] + 1)
        is_pair = bit < schedule.width[own]
        pairs = np.bincount((schedule.scope_start[own] + bit)[is_pair], ones[is_pair])
        edges, real = np.empty(self._rbm.n_edges), schedule.scope_edge >= 0
        edges[schedule.scope_edge[real]] = pairs[real]
        units = np.bincount(schedule.unit[own[~is_pair]], ones[~is_pair])
        return Moments(self._log_z(runner), units, edges)

    def covariance(self, units: tuple[int, ...]) -> Array:
        """Cov[x, y] = P(x = 0) (E[y] − E[y | x = 0]), which takes one inference for each x."""
        asked = list(units)
        means, matrix = self.moments().units[asked], np.empty((len(units), len(units)))
        for row, unit in enumerate(tracked(units, "covariance", len(units))):
            if_off = Tree(held_at_zero(self._rbm, unit), self._settings).moments().units[asked]
            matrix[row] = (1 - means[row]) * (means - if_off)
        return matrix

    def joint(self, units: tuple[int, ...]) -> Array:
        with self._running(Task("joint", units)) as (runner, stretches):
            list(stretches)
        table = np.ones(1)
        for bucket in range(self._size - 1, self._size - 1 - len(units), -1):
            odds = runner.memory[runner.schedule.odds_at[bucket] :][: len(table)]
            odds = np.log(odds) if runner.linear else odds * _LN2
            table = np.stack([table * sigmoid(-odds), table * sigmoid(odds)], axis=1).ravel()
        return table.reshape((2,) * len(units))

    def map(self) -> Array:
        return self._backtrack(MAP, 1, np.zeros)[0]

    def marginal_map(self, units: tuple[int, ...]) -> Array:
        return self._backtrack(Task("marginal_map", units), 1, np.zeros)[0, list(units)]

    def sample(self, count: int, rng: "np.random.Generator") -> Array:
        def thresholds(shape: tuple[int, int]) -> Array:
            return rng.logistic(0, 1 / _LN2, shape)

        return self._backtrack(Task("sample", draws=count), count, thresholds)

    def _backtrack(self, task: Task, count: int, thresholds: Callable[..., Array]) -> Array:
        from rbm_pgm.engines.tree.kernels import backtrack

        states = np.empty((count, self._size), dtype=np.int8)
        blocks = [states[rows] for rows in slices(count, _THRESHOLDS_PER_CALL // self._size)]
        with self._running(task) as (runner, stretches):
            drawn = (thresholds((self._size, len(block))) for block in blocks)
            cutoffs: Iterable[Array] = (np.exp2(x, out=x) if runner.linear else x for x in drawn)
            if self._recomputes(task):
                cutoffs = list(cutoffs)  # Each stretch uses its own part of every block's.
            for step in stretches:
                for block, own in zip(blocks, cutoffs, strict=True):
                    backtrack(runner.schedule, step.kept, step.stop, runner.memory, own, block)
        return states

    @contextmanager
    def _running(self, task: Task) -> Iterator[tuple[Runner, Iterator[UpwardStep]]]:
        """A runner, and the stretches of buckets, last first, each as its odds become ready."""
        rbm, prepared = self._rbm, self._prepare(task)
        assert prepared is not None, "a task is run only if its cost is finite"
        schedule, linear = prepared
        logs = rbm.biases, np.append(rbm.edge_weights, 0.0)[schedule.scope_edge]
        bias, coupling = (np.exp(term) if linear else term / _LN2 for term in logs)
        maximised = np.full(self._size, task.kind == "map")
        if task.kind == "marginal_map":
            maximised = np.isin(schedule.unit, task.units)

        def stretches() -> Iterator[UpwardStep]:
            for step in steps:
                runner.upward(step, (bias, coupling, maximised))
                if step.kept < step.stop:
                    yield step

        (steps, room), threads = self._passes_for(task, schedule), self._threads(schedule)
        entries = sum(int(schedule.odds_at[s.stop] - schedule.odds_at[s.start]) for s in steps)
        entries += int(schedule.odds_at[-1]) if task == MOMENTS else 0
        with (
            thread_pool(threads) as on_threads,
            progress("tree", entries, entries * rates.TREE_SUM) as advance,
        ):
            runner = Runner(schedule, linear, room, threads, on_threads, advance)
            yield runner, stretches()

    def _log_z(self, runner: Runner) -> float:
        peaks = np.maximum.reduceat(runner.peaks, runner.schedule.part_start[:-1])
        return math.fsum(np.log(peaks) if runner.linear else peaks * _LN2) + self._rbm.log_constant

    def _threads(self, schedule: Schedule) -> int:
        most_parts = int(schedule.parts.max())
        return min(self._settings.local_threads(), most_parts) if most_parts > 1 else 1

    def _passes_for(self, task: Task, schedule: Schedule) -> tuple[list[UpwardStep], int]:
        """The task's steps, and the *room*: the entries for odds and checkpoints that they need.

        A single step keeps all the odds that are needed. Several recompute them.
        """
        if task not in self._passes:
            needed = {"log_z": 0, "joint": len(task.units)}.get(task.kind, self._size)
            kept = self._size - needed
            room = int(schedule.odds_at[-1] - schedule.odds_at[kept])
            # What is left of the budget's memory, once the caller has the answer's.
            spare = self._settings.memory - answer_bytes(self._rbm, task)
            fits = self._memory_beside_room(task, schedule, recomputes=False) + 8 * room <= spare
            found = None
            if kept == 0 and not (fits and room <= _FEW_ENTRIES):
                spare -= self._memory_beside_room(task, schedule, recomputes=True)
                # If nothing fits, cost the steps for a small room, so that the refusal asks for
                # little memory.
                little = 4 << int(schedule.width.max())
                found = steps_within(schedule, spare / 8) or steps_within(schedule, little)
            self._passes[task] = found or ([UpwardStep(0, kept, self._size, 0)], room)
        return self._passes[task]

    def _recomputes(self, task: Task) -> bool:
        return len(self._passes[task][0]) > 1

    def _memory_beside_room(self, task: Task, schedule: Schedule, recomputes: bool) -> float:
        stacks = 2 if recomputes and task == MOMENTS else 1
        memory = rates.NUMBA_BYTES + 8.0 * stacks * schedule.stack_size
        memory += self._size * (rates.TREE_UNIT_BYTES + task.draws * (10.0 if recomputes else 2.0))
        return memory + (40 * 2.0 ** len(task.units) if task.kind == "joint" else 0.0)

    def _fits_float64(self, schedule: Schedule) -> bool:
        """Whether tables without logs can neither overflow nor underflow, whatever the states."""
        size = self._size
        sizes = np.append(np.abs(self._rbm.edge_weights), 0.0)[schedule.scope_edge]
        buckets, parent = np.arange(size), np.repeat(np.arange(size), np.diff(schedule.child_start))
        upward = np.bincount(buckets.repeat(schedule.width), sizes, size)
        downward = np.bincount(schedule.scope_unit, sizes, size)[schedule.unit]
        # A message varies by no more than the weights on the edges that leave its subtree.
        running = np.append(0.0, (upward - downward).cumsum())
        leaving = running[buckets + 1] - running[buckets - schedule.descendants]
        # A bucket's entries span its own terms and its children's variation. A child is stored
        # before it is scaled by its peak, so the last line allows for the children's whole spans.
        own = upward + np.abs(self._rbm.biases)[schedule.unit] + _LN2
        spans = own + np.bincount(parent, leaving[schedule.child], size)
        return bool((own + np.bincount(parent, spans[schedule.child], size)).max() < _LARGEST_LOG)

    def _prepare(self, task: Task) -> _Prepared | None:
        # The unit eliminated last is the slowest bit of a joint table.
        key = task.units[::-1], task.kind == "joint"
        if (last := self._last_prepared) is None or last[0] != key:
            schedule = None
            if self._rbm.n_edges <= MAX_WIDTH * self._size:
                schedule = _schedule_of_mask(range(self._size), self._rbm.edge_units, *key)
            prepared = schedule and _Prepared(schedule, self._fits_float64(schedule))
            self._last_prepared = last = key, prepared
        return last[1]


@ordering.for_recent_graphs
def _schedule_of_mask(
    units: range, edges: Array, last: tuple[int, ...], joined: bool
) -> Schedule | None:
    order = ordering.find_order(units, edges, last, joined)
    return order and schedule_for(order, edges, set(last if joined else ()))
