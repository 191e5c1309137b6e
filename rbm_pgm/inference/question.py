"""A model with its evidence, and the engine, budget and settings that answer for it.

This is what the package itself calls. Units are indices and evidence is an array. `Posterior` is
the same thing for users, by name.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array, frozen
from rbm_pgm._support.budget import Budget, Cost, budget_or_default, power_of_two, require_room
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import PathLike
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import LOG_Z, MAP, MOMENTS, Moments, Settings, Solver, Task
from rbm_pgm.engines.registry import CHOICES, FAST, solver_for
from rbm_pgm.engines.sweep.checkpoint import Checkpoint
from rbm_pgm.model.inputs import FREE, Evidence, named_evidence, observed_states
from rbm_pgm.model.rbm import RBM, check_model, without_constant

_JOB_NAMES = {
    "log_z": "log Z",
    "moments": "finding the marginals",
    "covariance": "the covariance",
    "joint": "the joint table",
    "map": "the MAP state",
    "marginal_map": "the marginal MAP state",
    "sample": "sampling",
}
# A cluster is suggested only if it would need at most this many times the present workers.
_LARGEST_CLUSTER = 1e4

T = TypeVar("T")


def ask(
    rbm: RBM,
    evidence: Evidence = None,
    engine: str = "auto",
    *,
    budget: Budget | None = None,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Question:
    """The question that the arguments of `infer` pose, checked."""
    observed = observed_states(check_model(rbm), evidence)
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise InputError(f"executor must be a Dask Client or an Executor, not {executor!r}")
    settings = Settings(
        threads=None if threads is None else checks.whole_number(threads, "threads"),
        executor=executor,
        checkpoint=None if checkpoint is None else Checkpoint(checkpoint, rbm, observed),
    )
    engine = checks.one_of(engine, "engine", CHOICES)
    return Question(rbm, observed, engine, budget_or_default(budget), settings)


@dataclass(frozen=True, eq=False)
class Question:
    """Each answer is found when first asked for, if the budget allows it, and is then kept.

    Attributes
    ----------
    observed
        For each unit, 0, 1 or `FREE`.
    known
        What has been computed so far, by task or by name.
    """

    rbm: RBM
    observed: Array
    engine: str
    budget: Budget
    settings: Settings
    known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def replace(self, **changes: Any) -> Question:
        """This question with some fields changed, and nothing computed."""
        return dataclasses.replace(self, **changes)

    @property
    def evidence(self) -> dict[str, int]:
        return named_evidence(self.rbm, self.observed)

    @property
    def prior(self) -> Question:
        """The same model without evidence."""
        if (self.observed == FREE).all():
            return self
        return self.cached(
            "prior", lambda: self.replace(observed=np.full_like(self.observed, FREE))
        )

    @property
    def solver(self) -> Solver:
        """The engine, bound to the model without its `log_constant`."""
        arguments = without_constant(self.rbm), self.observed, self.settings, self.budget
        return self.cached("solver", lambda: solver_for(self.engine, *arguments))

    @property
    def engine_used(self) -> str:
        """The engine that finds log Z; "sweep+tree" if components differ."""
        return self.solver.engine_for(MOMENTS if MOMENTS in self.known else LOG_Z)

    def cost(self, task: Task) -> Cost:
        return self.cached(("cost", task), lambda: self.solver.cost(task))

    @property
    def clamping_effort(self) -> float:
        """The effort to clamp new evidence and split the model, which a loop pays each time."""
        sizes = len(self.observed) * rates.CLAMPED_UNIT + self.rbm.n_edges * rates.CLAMPED_EDGE
        return rates.CLAMPING_CALL + sizes

    def afford(self, task: Task, job: str = "", advice: str = "") -> Solver:
        """The solver, or `TooLargeError` with the ways forward if the task is beyond the budget.

        A caller that needs the task for a `job` of its own gives the `advice` that suits that.
        """
        cost = self.cost(task)
        if not self.budget.allows(cost):
            ways = [advice] if advice else list(self._ways_forward(task, cost))
            ways[:0] = self._other_engine(task)
            (m, n), engine = self.rbm.shape, self.solver.engine_for(task)
            job = f"{job or _JOB_NAMES[task.kind]} of this {m}×{n} model by {engine}"
            self.budget.require(cost, job, "; ".join(ways))
        return self.solver

    @property
    def log_z(self) -> float:
        return self.log_z_without_constant + self.rbm.log_constant

    @property
    def log_z_without_constant(self) -> float:
        """Use this where the constant would cancel, as in a ratio of two sums."""
        return self.cached(LOG_Z, lambda: float(self.afford(LOG_Z).log_z()))

    @property
    def moments(self) -> Moments:
        log_z, units, edges = self.cached(MOMENTS, self._find_moments)
        return Moments(log_z + self.rbm.log_constant, units, edges)

    @property
    def entropy(self) -> float:
        """H(v, h) = log Z + E[energy]."""
        log_z, units, edges = self.cached(MOMENTS, self._find_moments)
        minus_energy = (self.rbm.biases * units).sum() + (self.rbm.edge_weights * edges).sum()
        return max(float(log_z - minus_energy), 0.0)

    def covariance(self, units: Sequence[int]) -> Array:
        """The covariance matrix of distinct units. An observed unit has none with any."""
        size, free = len(units), self._free(units)
        what = f"the covariance of {size:,} units"
        require_room(32.0 * size * size, what, "name fewer units", self.budget)
        matrix, task = np.zeros((size, size)), Task("covariance", free)
        if free:
            places = np.flatnonzero(self.observed[list(units)] == FREE)
            found = self.cached(task, lambda: self.afford(task).covariance(free))
            matrix[np.ix_(places, places)] = (found + found.T) / 2
        return matrix

    def table(self, units: Sequence[int]) -> Array:
        """The joint probabilities of distinct units, observed or not, one axis each."""
        entries, free = power_of_two(len(units)), self._free(units)
        self.budget.require(
            Cost(entries * rates.ARRAY_ENTRY, entries * 32, f"2^{len(units)} entries"),
            _JOB_NAMES["joint"],
            "ask for fewer units, or for their marginals or samples",
        )

        def compute() -> Array:
            table = np.zeros((2,) * len(units))
            states = self.observed[list(units)]
            place = tuple(slice(None) if state == FREE else state for state in states)
            table[place] = self.afford(Task("joint", free)).joint(free) if free else 1.0
            return frozen(table)

        return self.cached(Task("joint", tuple(units)), compute)

    def map(self) -> Array:
        """A state of all units that has the lowest energy."""
        return self.cached(MAP, lambda: frozen(self.afford(MAP).map()))

    def marginal_map(self, units: Sequence[int]) -> Array:
        """The likeliest state of distinct units, observed or not, with the others summed out."""
        state, free = self.observed.copy(), self._free(units)
        if free:
            task = Task("marginal_map", free)
            state[list(free)] = self.cached(task, lambda: self.afford(task).marginal_map(free))
        return state[list(units)]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws of all units, one int8 row each."""
        if count == 0:
            return np.empty((0, len(self.observed)), dtype=np.int8)
        return self.afford(Task("sample", draws=count)).sample(count, rng)

    def _find_moments(self) -> Moments:
        log_z, units, edges = self.afford(MOMENTS).moments()
        self.known.setdefault(LOG_Z, float(log_z))
        # Rounding can leave a probability just outside [0, 1], or an observed one off its state.
        units = np.where(self.observed == FREE, _within_unit_range(units), self.observed)
        return Moments(log_z, frozen(units), frozen(_within_unit_range(edges)))

    def _free(self, units: Sequence[int]) -> tuple[int, ...]:
        return tuple(unit for unit in units if self.observed[unit] == FREE)

    def cached(self, key: Any, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is called only the first time."""
        # Not functools.cached_property: before Python 3.12 it locks all instances together.
        if key not in self.known:
            self.known[key] = compute()
        return self.known[key]

    def _other_engine(self, task: Task) -> list[str]:
        """Advice to name an engine: one that "auto" passed over may be faster on many threads."""
        for engine in ("auto", *FAST):
            if self.budget.allows(self.replace(engine=engine).cost(task)):
                return [f'use engine="{engine}"']
        return []

    def _ways_forward(self, task: Task, cost: Cost) -> Iterator[str]:
        """Advice for a refusal, limited to what would work for this task on this model."""
        if task.draws and self.budget.allows(self.cost(task._replace(draws=1))):
            yield "ask for fewer draws at a time"
            return
        first_alone = task._replace(units=task.units[:1])
        if len(task.units) > 1 and self.budget.allows(self.cost(first_alone)):
            yield "ask about fewer units"
        if 2 * np.count_nonzero(self.rbm.edge_weights) < self.rbm.n_edges:
            yield "leave out the edges of weight 0, with rbm.replace(mask=rbm.weights != 0)"
        yield "observe more units"
        is_sweep = self.solver.engine_for(task) == "sweep"
        shareable = is_sweep and cost.memory <= self.budget.usable_memory
        if shareable and cost.seconds <= _LARGEST_CLUSTER * self.budget.seconds:
            yield "share the sweep over a cluster with rp.infer(..., executor=client)"
        if task.kind in ("log_z", "moments", "joint", "sample"):
            call = "rp.ais or rp.approximate" if task.kind == "log_z" else "rp.approximate"
            yield f"take an estimate with {call}"


def _within_unit_range(probabilities: Array) -> Array:
    return np.minimum(np.maximum(probabilities, 0.0), 1.0)
