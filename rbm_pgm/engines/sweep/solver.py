"""The sweep engine."""

import math
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from rbm_pgm._support.arrays import Array, bits_of, normalise
from rbm_pgm._support.budget import Cost, in_turn, power_of_two
from rbm_pgm.engines import compiling, rates
from rbm_pgm.engines.base import LOG_Z, MAP, MOMENTS, Moments, Settings, Solver, Task
from rbm_pgm.engines.sweep import jobs, tables
from rbm_pgm.engines.sweep.runner import run_job, worker_count
from rbm_pgm.engines.sweep.slabs import MAX_SWEPT_UNITS, MIN_COMPILED_BITS, partition_for
from rbm_pgm.model.conditionals import draw_hidden, hidden_fields
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.reductions import restrict

# The kernels' threads and tables make them the better choice only past this effort in numpy.
_LEAST_COMPILED_EFFORT = 3e-4

J = TypeVar("J", bound=jobs.Job)


class Sweep(Solver):
    """Sums the larger layer in closed form for each state of the smaller."""

    name = "sweep"

    def __init__(self, rbm: RBM, settings: Settings) -> None:
        self._given, self._settings = rbm, settings
        self._swapped = rbm.shape[1] > rbm.shape[0]

    @cached_property
    def _rbm(self) -> RBM:
        """The model with its smaller layer hidden, which is the one that is swept."""
        return self._given.T if self._swapped else self._given

    def cost(self, task: Task) -> Cost:
        m, n = self._rbm.shape
        work = f"2^{n} states × {m} units"
        if n > MAX_SWEPT_UNITS:
            return Cost(math.inf, math.inf, work)
        if self._may_compile(task):
            partition, start_up = partition_for(m, n), rates.NUMBA_START
            workers = (
                min(worker_count(self._settings), partition.blocks) if partition.blocks > 1 else 1
            )
            memory = rates.NUMBA_BYTES + 8.0 * m * ((4 << partition.low) + 8 * n)
            # The workers of a cluster bring their own memory.
            memory += min(workers, self._settings.local_threads()) * (
                rates.SWEEP_WORKER_BYTES
                + rates.SWEEP_SLAB_UNIT_BYTES * m * (partition.slabs_per_batch + n)
            )
            effort, speed = self._compiled_effort(task), rates.vector_speed(workers)
        else:
            workers, speed, start_up = 1, 1.0, 0.0
            effort, memory = self._plain_effort(task), rates.SWEEP_PLAIN_BYTES + 80.0 * m * n
        if task.kind == "covariance":
            columns = len(self._split(task.units)[0]) + n + 1
            per_state = columns * columns / 2 * rates.MULTIPLY_ADD_VECTOR
            per_state += columns * rates.SWEEP_PLAIN_TERM + rates.SWEEP_PLAIN_STATE
            effort += power_of_two(n) * per_state
            memory += workers * columns * (64.0 * columns + rates.SWEEP_COVARIANCE_UNIT_BYTES)
        elif task.units and not self._needs_no_table(task):
            summed, entries = len(self._split(task.units)[0]), power_of_two(len(task.units))
            per_state = summed * rates.SWEEP_JOINT_UNIT
            per_state += power_of_two(summed) * rates.SWEEP_JOINT_PRODUCT
            per_state += power_of_two((summed + 1) // 2) * rates.SWEEP_JOINT_HALF
            effort += power_of_two(n) * per_state + entries * rates.SWEEP_JOINT_ENTRY
            effort += power_of_two(summed + partition_for(m, n).top) * rates.SWEEP_JOINT_MERGE
            memory += 40 * entries + 80 * workers * power_of_two(summed)
        memory += task.draws * (2.0 * m + 20 * n + 40)
        drawing = Cost(task.draws * (m + n + 20) * rates.TRANSCENDENTAL_ENTRY, 0.0, work)
        return in_turn([Cost(effort, memory, work, start_up, speed), drawing])

    def log_z(self) -> float:
        return normalise(self._block_masses)[0] + self._rbm.log_constant

    def moments(self) -> Moments:
        m, n = self._rbm.shape
        total = self._run(jobs.MomentSums, MOMENTS)[1]
        means = total[1:].reshape(n + 1, m + 1) / total[-1]
        log_z = float(total[0]) + math.log(total[-1]) + self._rbm.log_constant
        if not self._swapped:
            means = means.T
        units = np.concatenate([means[:-1, -1], means[-1, :-1]])
        return Moments(log_z, units, means[:-1, :-1][self._given.mask])

    def covariance(self, units: tuple[int, ...]) -> Array:
        summed, swept = self._split(units)
        log_mass, task = normalise(self._block_masses)[0], Task("covariance", units)
        sums = self._run(jobs.SecondMoments, task, log_mass, list(summed.values()))[1]
        column = {unit: place for place, unit in enumerate(summed)}
        column |= {unit: len(summed) + index for unit, index in swept.items()}
        columns = [column[unit] for unit in units]
        means = sums[-1, columns] / sums[-1, -1]
        matrix = sums[np.ix_(columns, columns)] / sums[-1, -1] - np.outer(means, means)
        # The sums hold E[σ²] where a summed unit meets itself, and E[v²] is E[σ].
        np.fill_diagonal(matrix, means * (1 - means))
        return matrix

    def joint(self, units: tuple[int, ...]) -> Array:
        summed, swept = self._split(units)
        order = [*swept.values(), *sorted(set(range(self._rbm.shape[1])) - set(swept.values()))]
        m = self._rbm.shape[0]
        rbm = restrict(self._rbm, np.append(np.arange(m), m + np.array(order)))
        task = Task("joint", units)
        job = jobs.Joint(rbm, self._compiles(task), len(swept), list(summed.values()))
        table = normalise(run_job(job, self._settings, self.cost(task).seconds))[1]
        axes = [*swept, *summed]
        return table.reshape((2,) * len(units)).transpose([axes.index(unit) for unit in units])

    def map(self) -> Array:
        job, total = self._run(jobs.Peak, MAP)
        hidden = bits_of(job.best_state(total), self._rbm.shape[1])
        visible = hidden_fields(self._rbm.T, hidden) > 0
        return self._as_given(visible, hidden)

    def marginal_map(self, units: tuple[int, ...]) -> Array:
        task = Task("marginal_map", units)
        if not self._needs_no_table(task):
            return super().marginal_map(units)
        job, total = self._run(jobs.HiddenPeak, task)
        hidden = bits_of(job.best_state(total), self._rbm.shape[1])
        return hidden[list(self._split(units)[1].values())]

    def sample(self, count: int, rng: "np.random.Generator") -> Array:
        counts = rng.multinomial(count, normalise(self._block_masses)[1])
        task = Task("sample", draws=count)
        indices = self._run(jobs.Draws, task, counts, int(rng.integers(1 << 63)))[1]
        hidden = bits_of(rng.permutation(indices), self._rbm.shape[1])
        return self._as_given(draw_hidden(self._rbm.T, hidden, rng), hidden)

    @cached_property
    def _block_masses(self) -> Array:
        return self._run(jobs.Mass, LOG_Z)[1]

    def _run(self, kind: type[J], task: Task, *arguments: Any) -> tuple[J, Array]:
        job = kind(self._rbm, self._compiles(task), *arguments)
        seconds = self.cost(task).seconds if job.partition.blocks > 1 else 0.0
        return job, run_job(job, self._settings, seconds)

    def _as_given(self, visible: Array, hidden: Array) -> Array:
        layers = (hidden, visible) if self._swapped else (visible, hidden)
        return np.concatenate(layers, axis=-1, dtype=np.int8)

    def _split(self, units: tuple[int, ...]) -> tuple[dict[int, int], dict[int, int]]:
        """The units of the summed and of the swept layer, each with its index in its layer."""
        m = self._given.shape[0]
        visible = {unit: unit for unit in units if unit < m}
        hidden = {unit: unit - m for unit in units if unit >= m}
        return (hidden, visible) if self._swapped else (visible, hidden)

    def _needs_no_table(self, task: Task) -> bool:
        """Whether the task is the likeliest state of exactly the swept layer."""
        swept = len(self._split(task.units)[1])
        return task.kind == "marginal_map" and len(task.units) == swept == self._rbm.shape[1]

    def _may_compile(self, task: Task) -> bool:
        is_long = self._plain_effort(task) > _LEAST_COMPILED_EFFORT + compiling.LOADING_EFFORT
        return is_long and self._rbm.shape[1] >= MIN_COMPILED_BITS

    def _compiles(self, task: Task) -> bool:
        efforts = self._plain_effort(task), _LEAST_COMPILED_EFFORT
        return self._may_compile(task) and compiling.is_worthwhile(*efforts)

    def _plain_effort(self, task: Task) -> float:
        m, n = self._rbm.shape
        passes = 2 if task.kind in ("moments", "covariance", "sample", "map") else 1
        per_state = m * rates.SWEEP_PLAIN_TERM + rates.SWEEP_PLAIN_STATE
        return rates.SWEEP_PLAIN_CALL + power_of_two(n) * per_state * passes

    def _compiled_effort(self, task: Task) -> float:
        m, n = self._rbm.shape
        per_state = rates.SWEEP_STATE_VECTOR
        if task.kind == "map":
            per_state += m * rates.SWEEP_MAX_TERM_VECTOR
        else:
            tabulated = tables.count_tabulated(np.sort(tables.half_ranges(self._rbm)))
            per_state += tabulated * rates.SWEEP_TABULATED_TERM_VECTOR
            per_state += (m - tabulated) * rates.SWEEP_LOG_TERM_VECTOR
        if task.kind == "moments":
            per_state += rates.SWEEP_MOMENT_STATE_VECTOR + m * rates.SWEEP_MOMENT_TERM_VECTOR
        if task.kind in ("sample", "covariance"):
            per_state *= 2
        setting_up = rates.SWEEP_COMPILED_CALL + m * rates.SWEEP_TABLES_PER_UNIT
        return setting_up + power_of_two(n) * per_state
