"""Which comparisons are made, and by which engines. All is decided before any engine runs."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Budget, Cost, in_turn
from rbm_pgm.crosscheck.case import Case
from rbm_pgm.crosscheck.comparisons import Category, Tasks
from rbm_pgm.engines.base import LOG_Z, MAP, MOMENTS, Settings, Solver, Task
from rbm_pgm.engines.decomposed import Decomposed
from rbm_pgm.engines.pgmpy.solver import MODEST_MEMORY
from rbm_pgm.engines.registry import CHOICES, FAST, WITNESSES, solver_for
from rbm_pgm.model.inputs import FREE

CLOSED_FORM = "closed form"
_NO_ENGINES = "no check of the engines is affordable"
# The limits on optional work when the user gives no budget. The first two are for all of one
# engine's work. A fast engine that is asked by name only repeats "auto", and so gets less.
_ENGINE_LIMIT = Budget(60.0, MODEST_MEMORY)
_FAST_ENGINE_LIMIT = Budget(10.0, 5e8)
# This is for one comparison that needs no engine.
_COMPARISON_LIMIT = Budget(10.0, MODEST_MEMORY)
# No engine lists the states of more units than this within a minute.
_MOST_UNITS_ADVISED = 32

# An engine, some evidence, and a task.
_Assignment: TypeAlias = tuple[str, bytes, Task]


class Selection:
    """The required comparisons may take the whole budget. The others must be modest in cost.

    Attributes
    ----------
    engines
        For each comparison that is made, the engines that take part, "auto" among them. The list
        is empty if the comparison needs none.
    skipped, unchecked
        The reason for each engine, and for each comparison, that is left out.
    advice
        If a required comparison is left out: why, and what would make it affordable.
    auto_runs
        The engine that "auto" uses for log Z.
    """

    def __init__(self, case: Case, categories: Mapping[str, Category], has_budget: bool) -> None:
        """`categories` is by comparison's name. `has_budget` is whether the user gave one."""
        self._case = case
        self.engines: dict[str, list[str]] = {}
        self.unchecked: dict[str, str] = {}
        self.advice = ""
        self._solvers: dict[tuple[str, bytes], Solver] = {}
        self._planned: set[_Assignment] = set()
        self._spent, self._required_memory = dict.fromkeys(CHOICES, 0.0), 0.0
        # The default budget's memory is a ceiling, and not a request to fill it.
        stated = case.budget.memory != Budget().memory
        memory = case.budget.memory if stated else min(case.budget.memory, MODEST_MEMORY)
        self._users_limit = Budget(case.budget.seconds, memory) if has_budget else None

        automatic = self._solver("auto", case.observed)
        closed = isinstance(automatic, Decomposed) and automatic.is_closed_form
        self.auto_runs = CLOSED_FORM if closed else automatic.engine_for(LOG_Z)
        self.skipped = dict.fromkeys(FAST if closed else (), "the evidence leaves it no edge")
        self._candidates = [engine for engine in CHOICES if engine not in self.skipped]
        for name, category in categories.items():
            work = category.cost(case)
            if not isinstance(work, Cost):
                self._select_engines(name, work, category.each_engine)
            elif reason := self._reason_to_skip(work, _COMPARISON_LIMIT):
                self.unchecked[name] = reason
            else:
                self.engines[name] = []

    def _select_engines(self, name: str, tasks: Tasks, each_engine: bool) -> None:
        is_log_z = name == self._case.required[0]
        if not self._candidates:
            self.unchecked[name] = _NO_ENGINES
            return
        asked = [e for e in self._candidates if each_engine or e not in FAST]
        added = {engine: self._added_costs(engine, tasks) for engine in asked}
        totals = {engine: in_turn(added[engine].values()) for engine in asked}
        limits = {e: _FAST_ENGINE_LIMIT if e in FAST else _ENGINE_LIMIT for e in asked}
        reasons = {e: self._reason_to_skip(totals[e], limits[e], self._spent[e]) for e in asked}
        # A comparison takes "auto", which is what users get, and at least one witness.
        witnesses = [engine for engine in asked if engine in WITNESSES]
        witness = min(
            witnesses, key=lambda e: (bool(reasons[e]), not self._allows(added[e]), totals[e])
        )
        for engine in filter(reasons.__getitem__, ("auto", witness)):
            if name in self._case.required and self._allows(added[engine]):
                # Required work may take the whole budget, and does not count as optional time.
                reasons[engine] = ""
                self._required_memory = max(self._required_memory, totals[engine].memory)
                self._spent[engine] -= totals[engine].seconds
            else:
                self.unchecked[name] = reasons[engine]
        chosen = [] if name in self.unchecked else [e for e in asked if not reasons[e]]
        if name in self.unchecked and name in self._case.required:
            self.advice = self.advice or self._advice(is_log_z, witness, totals)
        if is_log_z:
            # An engine that does not find log Z takes no part in any later comparison.
            self.unchecked |= {} if chosen else {name: _NO_ENGINES}
            self._candidates = chosen
            through_auto = ("auto", self.auto_runs) if chosen else ("auto",)
            self.skipped |= {e: reasons[e] for e in asked if reasons[e] and e not in through_auto}
        for engine in chosen:
            self.engines.setdefault(name, []).append(engine)
            self._planned |= added[engine].keys()
            self._spent[engine] += totals[engine].seconds

    def _added_costs(self, engine: str, tasks: Tasks) -> dict[_Assignment, Cost]:
        """The cost of each task that the engine has not been given already."""
        added = {}
        for observed, task in tasks:
            if engine in WITNESSES and task.kind == "sample":
                task = MOMENTS  # Samples are compared with a witness's marginals.
            elif engine not in WITNESSES and task == self._case.map_task:
                task = MAP  # The user's side takes the plain MAP state of `network.map_rbm`.
            if (key := (engine, observed.tobytes(), task)) not in self._planned:
                added[key] = self._solver(engine, observed).cost(task)
        return added

    def _solver(self, engine: str, observed: Array) -> Solver:
        if (key := (engine, observed.tobytes())) not in self._solvers:
            case = self._case
            self._solvers[key] = solver_for(engine, case.rbm, observed, Settings(), case.budget)
        return self._solvers[key]

    def _allows(self, tasks: dict[_Assignment, Cost]) -> bool:
        return all(map(self._case.budget.allows, tasks.values()))

    def _reason_to_skip(self, cost: Cost, by_default: Budget, spent: float = 0.0) -> str:
        """Why optional work is left out, or "" if it fits with the seconds already `spent`."""
        total, budget = cost._replace(effort=cost.effort + spent * cost.speed), self._case.budget
        if not budget.allows(total):
            return f"beyond the budget: {total}"
        limit = self._users_limit or by_default
        modest = Budget(limit.seconds, max(limit.memory, self._required_memory))
        return "" if modest.allows(total) else f"{total}; to run it, {modest.enough_for(total)}"

    def _advice(self, for_log_z: bool, witness: str, totals: dict[str, Cost]) -> str:
        case, both = self._case, in_turn([totals["auto"], totals[witness]])
        ways = [case.budget.enough_for(both)] if both.is_within_reach else []
        other_way = self._evidence_that_helps() if for_log_z else []
        if case.data is not None:
            other_way.append("leave out the data")
        ways += [" and ".join(other_way)] if other_way else []
        job = "log Z and the marginals" if for_log_z else "the likelihood, which ignores evidence"
        advice = f". To make it a check, {'; or '.join(ways)}" if ways else ""
        return f"for {job}, the cheapest witness needs {totals[witness]}{advice}"

    def _evidence_that_helps(self) -> list[str]:
        """How much of the smaller layer to observe, for the check to be quick."""
        case, free = self._case, np.flatnonzero(self._case.observed == FREE)
        layers = {
            "hidden": free[free >= case.definition.m],
            "visible": free[free < case.definition.m],
        }
        layer = min(layers, key=lambda name: len(layers[name]))
        quick = Budget(min(case.budget.seconds, _ENGINE_LIMIT.seconds), case.budget.memory)
        for kept in range(min(len(layers[layer]) - 1, _MOST_UNITS_ADVISED), -1, -1):
            observed = case.observed.copy()
            observed[layers[layer][kept:]] = 0
            solver = solver_for("enumeration", case.rbm, observed, Settings(), case.budget)
            if quick.allows(solver.cost(MOMENTS).times(2)):
                return [f"observe {len(layers[layer]) - kept} more {layer} units with evidence="]
        return []
