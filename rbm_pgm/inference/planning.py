"""What each engine would cost, before any work."""

import math
from dataclasses import dataclass
from typing import Any

from rbm_pgm.core.budget import Budget, Cost
from rbm_pgm.core.checks import one_of
from rbm_pgm.core.model import RBM
from rbm_pgm.core.text import Printable, Table, byte_size, duration
from rbm_pgm.core.units import Evidence
from rbm_pgm.engines.base import Task
from rbm_pgm.inference.posterior import ENGINES, Posterior, infer

TASKS = {"log_z": Task("log_z"), "marginals": Task("moments"), "map": Task("map")}


@dataclass(frozen=True, repr=False)
class Plan(Printable):
    """The costs of one task.

    Attributes
    ----------
    costs
        For "auto" and each engine: `.seconds` once loaded, `.memory` in bytes and `.work`.
    engine
        What "auto" picks, or None if that is beyond the budget.
    """

    task: str
    costs: dict[str, Cost]
    engine: str | None
    budget: Budget

    def _sections(self) -> list[str | Table]:
        rows = [
            (
                name,
                duration(cost.seconds),
                byte_size(cost.memory) if math.isfinite(cost.seconds) else "",
                "yes" if self.budget.allows(cost) else "no",
                cost.work,
            )
            for name, cost in self.costs.items()
        ]
        limit = f"{duration(self.budget.seconds)} and {byte_size(self.budget.memory)}"
        verdict = f"auto picks {self.engine}" if self.engine else "no engine is affordable"
        header = ("engine", "time", "memory", "affordable", "work")
        return [f"{self.task}: {verdict}, on a budget of {limit}", Table(header, rows)]


def plan(
    rbm: RBM,
    evidence: Evidence = None,
    *,
    task: str = "log_z",
    budget: Budget | None = None,
    threads: int | None = None,
    executor: Any = None,
) -> Plan:
    """Each engine's work, time and memory for "log_z", "marginals" or "map". Runs none of them."""
    posterior = infer(rbm, evidence, budget=budget, threads=threads, executor=executor)
    return plan_for(posterior, task)


def plan_for(posterior: Posterior, task: str) -> Plan:
    asked = TASKS[one_of(task, "task", TASKS)]
    solvers = {name: posterior._like(engine=name)._solver for name in ("auto", *ENGINES)}
    costs = {name: solver.cost(asked) for name, solver in solvers.items()}
    affordable = posterior.budget.allows(costs["auto"])
    picked = solvers["auto"].engine_for(asked) if affordable else None
    return Plan(task, costs, picked, posterior.budget)
