"""`infer`, and the lazy answers that it returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from rbm_pgm.core import checks
from rbm_pgm.core.arrays import Array
from rbm_pgm.core.budget import Budget, Cost, budget_or_default, power_of_two
from rbm_pgm.core.errors import InputError, RBMError
from rbm_pgm.core.files import PathLike
from rbm_pgm.core.model import RBM, check_model
from rbm_pgm.core.records import Marginals, States
from rbm_pgm.core.text import Printable, Table
from rbm_pgm.core.units import FREE, Evidence, observed_states, unit_indices
from rbm_pgm.engines.base import Moments, Settings, Solver, Task
from rbm_pgm.engines.elimination import PgmpyElimination
from rbm_pgm.engines.enumeration import Enumeration
from rbm_pgm.engines.sweep.checkpoint import Checkpoint
from rbm_pgm.inference.decomposed import Decomposed

WITNESSES = ("pgmpy", "enumeration")
ENGINES = ("sweep", "tree", *WITNESSES)

_JOB_NAMES = {
    "log_z": "log Z",
    "moments": "finding the marginals",
    "joint": "the joint table",
    "map": "the MAP state",
    "marginal_map": "the marginal MAP state",
    "sample": "sampling",
}
_LOG_FLOAT_RANGE = math.log(np.finfo(float).tiny), math.log(np.finfo(float).max)

T = TypeVar("T")


def infer(
    rbm: RBM,
    evidence: Evidence = None,
    engine: str = "auto",
    *,
    budget: Budget | None = None,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Posterior:
    """Exact answers about `rbm`, each computed when first asked for.

    Parameters
    ----------
    evidence
        The state, 0 or 1, of any units of either layer, by name.
    engine
        "auto", "sweep", "tree", "pgmpy" or "enumeration".
    budget
        The most that one answer may cost; ten minutes and half the memory by default.
    threads
        The sweep's threads; one a core by default.
    executor
        A `dask.distributed.Client` or a `concurrent.futures.Executor` for the sweep's blocks.
        It is used when an answer is first asked for, so it must still be open then.
    checkpoint
        A file in which the sweep keeps its progress, and from which it resumes.

    Examples
    --------
    >>> rbm = RBM(np.full((2, 2), np.log(2)), [0, 0], [0, 0])
    >>> round(infer(rbm).z, 9)
    47.0
    """
    observed = observed_states(check_model(rbm), evidence)
    settings = settings_for(rbm, observed, threads, executor, checkpoint)
    return Posterior(rbm, observed, engine, budget, settings)


def settings_for(
    rbm: RBM, observed: Array, threads: int | None, executor: Any, checkpoint: PathLike | None
) -> Settings:
    """The arguments of `infer` that say where work runs, checked."""
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise InputError(f"executor must be a Dask Client or an Executor, not {executor!r}")
    return Settings(
        threads=None if threads is None else checks.whole_number(threads, "threads"),
        executor=executor,
        checkpoint=None if checkpoint is None else Checkpoint(checkpoint, rbm, observed),
    )


class Posterior(Printable):
    """An RBM's distribution given evidence. Made by `infer`.

    Any answer raises `TooLargeError` if it is beyond the budget.
    """

    def __init__(
        self, rbm: RBM, observed: Array, engine: str, budget: Budget | None, settings: Settings
    ) -> None:
        self.rbm, self.budget = rbm, budget_or_default(budget)
        self._observed, self._settings = observed, settings
        self._engine = checks.one_of(engine, "engine", ("auto", *ENGINES))
        self._kept: dict[Any, Any] = {}

    @property
    def evidence(self) -> dict[str, int]:
        """The observed units and their states."""
        fixed = np.flatnonzero(self._observed != FREE)
        return {self.rbm.names[unit]: int(self._observed[unit]) for unit in fixed}

    @property
    def engine(self) -> str:
        """The engine that finds log Z; "sweep+tree" if components differ."""
        return self._solver.engine_for(Task("moments" if "moments" in self._kept else "log_z"))

    @property
    def log_z(self) -> float:
        """The log of the sum of exp(−E) over the states that agree with the evidence."""
        return self._once("log_z", lambda: float(self._afford(Task("log_z")).log_z()))

    @property
    def z(self) -> float:
        """exp(log_z). Raises `RBMError` if float64 cannot hold it."""
        if not _LOG_FLOAT_RANGE[0] <= self.log_z <= _LOG_FLOAT_RANGE[1]:
            raise RBMError(f"Z is exp({self.log_z:.12g}), which float64 cannot hold; use log_z")
        return math.exp(self.log_z)

    @property
    def log_evidence(self) -> float:
        """The log probability of the evidence. It needs the model's log Z without evidence."""
        return 0.0 if self._prior is self else min(-self._prior.log_z + self.log_z, 0.0)

    @property
    def marginals(self) -> Marginals:
        """P(unit = 1) for every unit, observed ones too, and E[v_i h_j] on the edges."""

        def arrange() -> Marginals:
            units, m = self._moments.units, self.rbm.shape[0]
            pairs = np.full(self.rbm.shape, np.nan)
            pairs[self.rbm.edges] = self._moments.edges
            return Marginals(*map(_frozen, (units[:m], units[m:], pairs)))

        return self._once("marginals", arrange)

    @property
    def entropy(self) -> float:
        """The entropy of the unobserved units, in nats."""
        log_z, units, edges = self._moments
        gain = (self.rbm.biases * units).sum() + (self.rbm.edge_weights * edges).sum()
        return max(float(log_z - self.rbm.log_constant - gain), 0.0)

    def table(self, units: Iterable[str]) -> Array:
        """The joint probabilities of `units` as an array, one axis each, in the order asked."""
        asked, free = self._asked(units)
        entries = power_of_two(len(asked))
        self.budget.require(
            Cost(entries * 1e-9, entries * 32, f"2^{len(asked)} entries"),
            _JOB_NAMES["joint"],
            "ask for fewer units, or use marginals or sample",
        )

        def compute() -> Array:
            table = np.zeros((2,) * len(asked))
            states = self._observed[asked]
            place = tuple(slice(None) if state == FREE else state for state in states)
            table[place] = self._afford(Task("joint", free)).joint(free) if free else 1.0
            return _frozen(table)

        return self._once(("joint", *asked), compute)

    def query(self, units: Iterable[str]) -> Any:
        """The joint of `units` as a normalised pgmpy `DiscreteFactor`, axes in the order asked."""
        names = [self.rbm.names[unit] for unit in self._asked(units)[0]]
        table = self.table(names)

        from rbm_pgm.views.pgmpy_classes import stock_factor

        return stock_factor(names, table)

    def map(self) -> States:
        """A joint state of the lowest energy among those that agree with the evidence."""
        return self._layers(self._once("map", lambda: _frozen(self._afford(Task("map")).map())))

    def marginal_map(self, units: Iterable[str]) -> dict[str, int]:
        """The likeliest state of `units`, with the other units summed out."""
        asked, free = self._asked(units)
        state, task = self._observed.copy(), Task("marginal_map", free)
        if free:
            state[list(free)] = self._once(task, lambda: self._afford(task).marginal_map(free))
        return {self.rbm.names[unit]: int(state[unit]) for unit in asked}

    def sample(self, count: int, rng: checks.Seed = None) -> States:
        """Independent exact draws, one a row."""
        count, generator = checks.whole_number(count, "count", 0), checks.generator(rng)
        if count == 0:
            return self._layers(np.empty((0, len(self._observed)), dtype=np.int8))
        return self._layers(self._afford(Task("sample", draws=count)).sample(count, generator))

    @property
    def _prior(self) -> Posterior:
        """The same model without evidence."""
        if (self._observed == FREE).all():
            return self
        return self._once("prior", lambda: self._like(observed=np.full_like(self._observed, FREE)))

    @property
    def _solver(self) -> Solver:
        return self._once("solver", self._make_solver)

    def _make_solver(self) -> Solver:
        if self._engine == "enumeration":
            return Enumeration(self.rbm, self._observed)
        if self._engine == "pgmpy":
            return PgmpyElimination(self.rbm, self._observed, self._settings)
        return Decomposed(self.rbm, self._observed, self._engine, self._settings, self.budget)

    @property
    def _moments(self) -> Moments:
        def compute() -> Moments:
            log_z, units, edges = self._afford(Task("moments")).moments()
            self._kept.setdefault("log_z", float(log_z))
            # Rounding can leave a probability a hair outside [0, 1], or an observed one off it.
            units = np.where(self._observed == FREE, _within_unit_range(units), self._observed)
            return Moments(log_z, units, _within_unit_range(edges))

        return self._once("moments", compute)

    def _afford(self, task: Task) -> Solver:
        solver, cost = self._solver, self._solver.cost(task)
        if not self.budget.allows(cost):
            m, n = self.rbm.shape
            ways = "observe more units, compare engines with rp.plan, give infer an executor"
            self.budget.require(
                cost,
                f"{_JOB_NAMES[task.kind]} of this {m}×{n} model by {solver.engine_for(task)}",
                ways + ", estimate log Z with rp.ais (--ais)",
            )
        return solver

    def _once(self, key: Any, compute: Callable[[], T]) -> T:
        # Not functools.cached_property: before Python 3.12 it locks all instances together.
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]

    def _like(
        self, rbm: RBM | None = None, observed: Array | None = None, engine: str | None = None
    ) -> Posterior:
        """A posterior with the same budget and settings, and nothing computed."""
        observed = self._observed if observed is None else observed
        return Posterior(
            rbm or self.rbm, observed, engine or self._engine, self.budget, self._settings
        )

    def _cost(self, task: Task) -> Cost:
        return self._solver.cost(task)

    def _asked(self, units: Iterable[str]) -> tuple[list[int], tuple[int, ...]]:
        """The units' indices, and those of them that are not observed."""
        asked = unit_indices(self.rbm.names, units)
        if not asked:
            raise InputError("name at least one unit")
        return asked, tuple(unit for unit in asked if self._observed[unit] == FREE)

    def _layers(self, states: Array) -> States:
        return States(states[..., : self.rbm.shape[0]], states[..., self.rbm.shape[0] :])

    def _sections(self) -> list[str | Table]:
        m, n = self.rbm.shape
        known = f", log Z = {self.log_z:.12g}" if "log_z" in self._kept else ""
        observed = int((self._observed != FREE).sum())
        return [f"Posterior of a {m}×{n} RBM, {observed} observed, engine {self._engine}{known}"]


def _within_unit_range(probabilities: Array) -> Array:
    return np.minimum(np.maximum(probabilities, 0.0), 1.0)


def _frozen(array: Array) -> Array:
    """Results are kept and handed out again, so a caller must not be able to change one."""
    array.flags.writeable = False
    return array
