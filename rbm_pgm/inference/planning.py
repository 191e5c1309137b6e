"""What each engine would cost, before any work."""

import math
from dataclasses import dataclass
from typing import Any

from rbm_pgm._support.budget import Budget, Cost
from rbm_pgm._support.checks import one_of
from rbm_pgm._support.text import Printable, Table, byte_size, duration
from rbm_pgm.engines.base import LOG_Z, MAP, MOMENTS
from rbm_pgm.engines.registry import CHOICES
from rbm_pgm.inference.question import ask
from rbm_pgm.model.inputs import Evidence
from rbm_pgm.model.rbm import RBM

TASKS = {"log_z": LOG_Z, "marginals": MOMENTS, "map": MAP}


@dataclass(frozen=True, repr=False)
class Plan(Printable):
    """The costs of one task.

    Attributes
    ----------
    costs : dict
        For "auto" and each engine: `.seconds` once its libraries are loaded, `.start_up` to load
        them, `.memory` in bytes, and `.work` in words.
    engine : str or None
        What "auto" picks, or None if that is beyond the budget.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> print(rp.plan(rp.RBM.random(60, 60, rng=0)).engine)
    None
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
        limit = f"{duration(self.budget.seconds)} and {byte_size(self.budget.usable_memory)}"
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
    """What each engine would cost, without running any of them.

    Parameters
    ----------
    rbm : RBM
        The model.
    evidence : mapping, optional
        As in `infer`.
    task : {"log_z", "marginals", "map"}
        The answer to cost.
    budget : Budget, optional
        Decides what is affordable.
    threads, executor : optional
        As in `infer`.

    Returns
    -------
    Plan

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> made = rp.plan(rp.RBM.random(784, 25, rng=0, scale=0.1))
    >>> made.engine, made.costs["sweep"].work
    ('sweep', '2^25 states × 784 units')
    """
    question = ask(rbm, evidence, budget=budget, threads=threads, executor=executor)
    asked = TASKS[one_of(task, "task", TASKS)]
    solvers = {name: question.replace(engine=name).solver for name in CHOICES}
    costs = {name: solver.cost(asked) for name, solver in solvers.items()}
    affordable = question.budget.allows(costs["auto"])
    picked = solvers["auto"].engine_for(asked) if affordable else None
    return Plan(task, costs, picked, question.budget)
