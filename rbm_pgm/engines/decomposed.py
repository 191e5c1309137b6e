"""The fast engines on any model: clamp, split, solve each component, and scatter the answers."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np

from rbm_pgm._support.arrays import Array, sigmoid, softplus_sum
from rbm_pgm._support.budget import Budget, Cost, in_turn, power_of_two
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import LOG_Z, MAP, MOMENTS, Moments, Settings, Solver, Task, answer_bytes
from rbm_pgm.model import reductions
from rbm_pgm.model.conditionals import draw_hidden
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM, derive

Engines: TypeAlias = Sequence[Callable[[RBM, Settings], Solver]]


class _Component:
    """A connected part, and the choice of engine for each task on it."""

    def __init__(
        self, units: Array, rbm: RBM, engines: Engines, settings: Settings, budget: Budget
    ) -> None:
        self.units, self.rbm, self._budget = units, rbm, budget
        self._solvers = [engine(rbm, settings) for engine in engines]
        self._chosen: dict[Task, tuple[Solver, Cost]] = {}

    def choose(self, task: Task) -> tuple[Solver, Cost]:
        if task not in self._chosen:
            first, *others = self._solvers
            best = first, first.cost(task)
            for solver in others:
                # The tree engine's cost takes a search for an order, so skip it if it cannot win.
                if self._rank(best) > (False, solver.least_effort()):
                    best = min(best, (solver, solver.cost(task)), key=self._rank)
            self._chosen[task] = best
        return self._chosen[task]

    def _rank(self, option: tuple[Solver, Cost]) -> tuple[bool, float]:
        return option[1].rank(self._budget)


class Decomposed(Solver):
    """The cheapest of some fast engines, for each component and each task."""

    def __init__(
        self, rbm: RBM, observed: Array, engines: Engines, settings: Settings, budget: Budget
    ) -> None:
        self.name = engines[0](rbm, settings).name
        self._rbm, self._observed = rbm, observed
        settings = settings._replace(memory=budget.usable_memory)
        free = np.flatnonzero(observed == FREE)
        clamped = reductions.clamp_states(rbm, observed)
        self._constant = clamped.log_constant
        self._components = [
            _Component(free[units], part, engines, settings, budget)
            for units, part in reductions.components(clamped)
        ]
        self._is_one_component = any(len(part.units) == len(observed) for part in self._components)
        # Units left without an edge need no engine.
        self._lone, self._lone_bias = free[:0], np.empty(0)
        if not self._is_one_component:
            lone = np.ones(len(observed), dtype=bool)
            for part in self._components:
                lone[part.units] = False
            self._lone, self._lone_bias = free[lone[free]], clamped.biases[lone[free]]

    @property
    def is_closed_form(self) -> bool:
        """Whether the evidence leaves no edge, and so nothing for an engine to do."""
        return not self._components

    def cost(self, task: Task) -> Cost:
        costs = [part.choose(own)[1] for part, own in self._tasks(task)]
        size = len(self._observed)
        scattering = size * rates.TRANSCENDENTAL_ENTRY
        scattering += task.draws * (len(self._lone) * rates.FRESH_ENTRY + size * rates.ARRAY_ENTRY)
        if task.kind == "joint":
            scattering += power_of_two(len(task.units)) * rates.FRESH_ENTRY
        total = in_turn([*costs, Cost(scattering, rates.CALL_BYTES, "")])
        work = max(costs).work if costs else "independent units"
        work += f", the largest of {len(costs)} components" if len(costs) > 1 else ""
        return total._replace(memory=total.memory + answer_bytes(self._rbm, task), work=work)

    def engine_for(self, task: Task) -> str:
        used = {part.choose(own)[0].name for part, own in self._tasks(task)}
        return "+".join(sorted(used)) or self.name

    def log_z(self) -> float:
        return self._log_z([solver.log_z() for _, solver, _ in self._solvers(LOG_Z)])

    def moments(self) -> Moments:
        solved = [(part, solver.moments()) for part, solver, _ in self._solvers(MOMENTS)]
        log_z = self._log_z([moments.log_z for _, moments in solved])
        if self._is_one_component:
            return solved[0][1]._replace(log_z=log_z)
        units = self._observed.astype(np.float64)
        units[self._lone] = sigmoid(self._lone_bias)
        for part, moments in solved:
            units[part.units] = moments.units
        # An edge outside the components has an observed end, which is independent of the other.
        first, second = self._rbm.edge_units.T
        edges, keys = units[first] * units[second], first * len(units) + second
        for part, moments in solved:
            first, second = part.units[part.rbm.edge_units.T]
            edges[keys.searchsorted(first * len(units) + second)] = moments.edges
        return Moments(log_z, units, edges)

    def covariance(self, units: tuple[int, ...]) -> Array:
        asked, variances = np.array(units), np.zeros(len(self._observed))
        variances[self._lone] = sigmoid(self._lone_bias) * sigmoid(-self._lone_bias)
        matrix, place = np.diag(variances[asked]), np.empty(len(variances), dtype=np.intp)
        place[asked] = np.arange(len(asked))
        for part, solver, own in self._solvers(Task("covariance", units)):
            places = place[part.units[list(own.units)]]
            matrix[np.ix_(places, places)] = solver.covariance(own.units)
        return matrix

    def joint(self, units: tuple[int, ...]) -> Array:
        asked = np.isin(self._lone, units)
        axes = self._lone[asked].tolist()
        tables = [sigmoid(np.array([-bias, bias])) for bias in self._lone_bias[asked]]
        for part, solver, own in self._solvers(Task("joint", units)):
            tables.append(solver.joint(own.units))
            axes += part.units[list(own.units)].tolist()
        return reduce(np.multiply.outer, tables).transpose([axes.index(unit) for unit in units])

    def map(self) -> Array:
        state = self._map_outside_components()
        for part, solver, _ in self._solvers(MAP):
            state[part.units] = solver.map()
        return state

    def marginal_map(self, units: tuple[int, ...]) -> Array:
        state = self._map_outside_components()
        for part, solver, own in self._solvers(Task("marginal_map", units)):
            if own.kind == "map":
                state[part.units] = solver.map()
            else:
                state[part.units[list(own.units)]] = solver.marginal_map(own.units)
        return state[list(units)]

    def sample(self, count: int, rng: "np.random.Generator") -> Array:
        solvers = list(self._solvers(Task("sample", draws=count)))
        draws = [solver.sample(count, rng) for _, solver, _ in solvers]
        if self._is_one_component:
            return draws[0]
        fixed = np.flatnonzero(self._observed != FREE)
        draws += [self._draw_lone(count, rng)]
        draws += [np.broadcast_to(self._observed[fixed], (count, len(fixed)))]
        columns = np.concatenate([*(part.units for part, _, _ in solvers), self._lone, fixed])
        return np.concatenate(draws, axis=1).take(columns.argsort(), axis=1)

    def _draw_lone(self, count: int, rng: "np.random.Generator") -> Array:
        no_edges = np.empty((0, len(self._lone)))
        lone = derive(
            RBM(no_edges, [], np.zeros(len(self._lone))), hidden_bias=self._lone_bias.copy()
        )
        return draw_hidden(lone, np.empty((count, 0)), rng)

    def _log_z(self, of_components: list[float]) -> float:
        lone = float(softplus_sum(self._lone_bias.copy())) if len(self._lone) else 0.0
        return math.fsum([*of_components, lone, self._constant])

    def _map_outside_components(self) -> Array:
        state = self._observed.copy()
        state[self._lone] = self._lone_bias > 0
        return state

    def _solvers(self, task: Task) -> Iterator[tuple[_Component, Solver, Task]]:
        return ((part, part.choose(own)[0], own) for part, own in self._tasks(task))

    def _tasks(self, task: Task) -> Iterator[tuple[_Component, Task]]:
        """The components that a task concerns, each with its own share of the task."""
        if not task.units:
            yield from ((part, task) for part in self._components)
            return
        shares: dict[int, list[int]] = {}
        for unit in task.units:
            if unit in self._places:
                index, place = self._places[unit]
                shares.setdefault(index, []).append(place)
        for index, units in shares.items():
            part = self._components[index]
            nothing_summed = task.kind == "marginal_map" and len(units) == len(part.units)
            yield part, MAP if nothing_summed else task._replace(units=tuple(units))

    @cached_property
    def _places(self) -> dict[int, tuple[int, int]]:
        return {
            unit: (index, place)
            for index, part in enumerate(self._components)
            for place, unit in enumerate(part.units.tolist())
        }
