"""The sweep engine."""

import math
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from rbm_pgm.core.arrays import Array, bits_of, normalise
from rbm_pgm.core.budget import NUMBA_BYTES, NUMBA_START_SECONDS, Cost, power_of_two
from rbm_pgm.core.model import RBM
from rbm_pgm.engines.base import Moments, Settings, Solver, Task
from rbm_pgm.engines.sweep import jobs, tables
from rbm_pgm.engines.sweep.layout import MAX_SWEPT_UNITS, MIN_COMPILED_BITS, layout_for
from rbm_pgm.engines.sweep.runner import run_job, worker_count
from rbm_pgm.views.gibbs import draw_visible

# Seconds a term on one core, as measured with AVX-512.
_PLAIN_TERM = 2.5e-9
_TABULATED_TERM = 2.4e-11
_LOG_TERM = 4e-10
_MAX_TERM = 6e-11
# Measured in tabulated terms: a state's own cost, and a term's share of the moments.
_STATE_TERMS = 26
_MOMENT_TERMS = 3.0

J = TypeVar("J", bound=jobs.Job)


class Sweep(Solver):
    """Sums the larger layer in closed form for each state of the smaller."""

    name = "sweep"

    def __init__(self, rbm: RBM, settings: Settings) -> None:
        self._given, self._settings = rbm, settings
        self._swapped = rbm.shape[1] > rbm.shape[0]
        self._rbm = rbm.T if self._swapped else rbm

    def cost(self, task: Task) -> Cost:
        m, n = self._rbm.shape
        work = f"2^{n} states × {m} units"
        if self._compiles(task):
            layout, workers = layout_for(m, n), worker_count(self._settings)
            workers = min(workers, layout.blocks)
            seconds = NUMBA_START_SECONDS * self._settings.start_up_share
            memory = NUMBA_BYTES + 8.0 * m * ((4 << layout.low) + 8 * n)
            memory += workers * (4e6 + 400.0 * m * (layout.slabs_a_batch + n))
            seconds += self._compiled_seconds(task) / workers
        else:
            workers, seconds, memory = 1, self._plain_seconds(task), 2e7 + 80.0 * m * n
        if task.units and not self._needs_no_table(task):
            summed = len(self._split(task.units)[0])
            entries = power_of_two(summed) * 5e-11 + power_of_two((summed + 1) // 2) * 3e-9
            seconds += power_of_two(n) * (summed * 8e-9 + entries) / workers
            seconds += power_of_two(len(task.units)) * 4e-8 + power_of_two(summed + n - 15) * 2e-8
            memory += 40 * power_of_two(len(task.units)) + 80 * workers * power_of_two(summed)
        if task.draws:
            seconds += task.draws * (m + n + 20) * 5e-9
            memory += task.draws * (2.0 * m + 20 * n + 40)
        if n > MAX_SWEPT_UNITS:
            years = f"10^{n * math.log10(2) + math.log10(m * _TABULATED_TERM / 3.156e7):.0f}"
            return Cost(math.inf, memory, f"{work}, about {years} years on one core")
        return Cost(seconds, memory, work)

    def log_z(self) -> float:
        return normalise(self._block_masses)[0] + self._rbm.log_constant

    def moments(self) -> Moments:
        m, n = self._rbm.shape
        total = self._run(jobs.MomentSums, Task("moments"))[1]
        means = total[1:].reshape(n + 1, m + 1) / total[-1]
        log_z = float(total[0]) + math.log(total[-1]) + self._rbm.log_constant
        if not self._swapped:
            means = means.T
        units = np.concatenate([means[:-1, -1], means[-1, :-1]])
        return Moments(log_z, units, means[:-1, :-1][self._given.mask])

    def joint(self, units: tuple[int, ...]) -> Array:
        summed, swept = self._split(units)
        order = [*swept.values(), *sorted(set(range(self._rbm.shape[1])) - set(swept.values()))]
        rbm = self._rbm._derive(
            weights=self._rbm.weights[:, order], hidden_bias=self._rbm.hidden_bias[order]
        )
        task = Task("joint", units)
        job = jobs.Joint(rbm, self._compiles(task), len(swept), list(summed.values()))
        table = normalise(run_job(job, self._settings, self.cost(task).seconds))[1]
        axes = [*swept, *summed]
        return table.reshape((2,) * len(units)).transpose([axes.index(unit) for unit in units])

    def map(self) -> Array:
        job, total = self._run(jobs.Peak, Task("map"))
        hidden = bits_of(job.best_state(total), self._rbm.shape[1])
        visible = self._rbm.weights @ hidden + self._rbm.visible_bias > 0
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
        return self._as_given(draw_visible(self._rbm, hidden, rng), hidden)

    @cached_property
    def _block_masses(self) -> Array:
        return self._run(jobs.Mass, Task("log_z"))[1]

    def _run(self, kind: type[J], task: Task, *arguments: Any) -> tuple[J, Array]:
        job = kind(self._rbm, self._compiles(task), *arguments)
        seconds = self.cost(task).seconds if job.layout.blocks > 1 else 0.0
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

    def _compiles(self, task: Task) -> bool:
        if self._rbm.shape[1] < MIN_COMPILED_BITS:
            return False
        start_up = NUMBA_START_SECONDS * self._settings.start_up_share
        return self._plain_seconds(task) > start_up + 3e-4

    def _plain_seconds(self, task: Task) -> float:
        m, n = self._rbm.shape
        passes = 2 if task.kind in ("moments", "sample", "map") else 1
        return 1e-4 + power_of_two(n) * (m + 16) * _PLAIN_TERM * passes

    def _compiled_seconds(self, task: Task) -> float:
        m, n = self._rbm.shape
        a_state = _STATE_TERMS * _TABULATED_TERM
        if task.kind == "map":
            a_state += m * _MAX_TERM
        else:
            tabulated = tables.count_tabulated(np.sort(tables.reach_of(self._rbm)))
            a_state += tabulated * _TABULATED_TERM + (m - tabulated) * _LOG_TERM
        if task.kind == "moments":
            a_state += (m + _STATE_TERMS) * _TABULATED_TERM * _MOMENT_TERMS
        if task.kind == "sample":
            a_state *= 2
        return 5e-4 + m * 2e-6 + power_of_two(n) * a_state
