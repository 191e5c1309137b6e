"""What a piece of work costs, and what it may cost."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from numbers import Real
from typing import Generic, NamedTuple, TypeVar

from rbm_pgm._support.errors import InputError, TooLargeError
from rbm_pgm._support.machine import machine_memory
from rbm_pgm._support.text import CENTURY_SECONDS, byte_size, duration

# Nobody waits longer than a month, so a larger budget is no way forward for such a job.
_LONGEST_WAIT_SECONDS = 30 * 86400.0
# A method that must load a library is compared with others as if this many calls shared the wait.
CALLS_PER_PROCESS = 500

T = TypeVar("T")


class Cost(NamedTuple):
    """An estimate, made before the work.

    Attributes
    ----------
    effort
        A count of the work, as the seconds that one core of a fixed reference processor takes.
        It is the same on every machine, so it alone may choose between methods.
    memory
        A bound on the bytes taken.
    work
        The work in words.
    start_up
        The seconds that loading the libraries for the work takes, once in a process.
    speed
        How many of those reference cores this machine, with its threads, is worth for the work.
    seconds
        The time on this machine, without the start-up. It is only to report and to refuse.
    """

    effort: float
    memory: float
    work: str
    start_up: float = 0.0
    speed: float = 1.0

    @property
    def seconds(self) -> float:
        return self.effort / self.speed

    @property
    def amortised(self) -> float:
        """The effort, with the start-up spread over the calls that a process makes."""
        return self.effort + self.start_up / CALLS_PER_PROCESS

    def rank(self, budget: "Budget") -> tuple[bool, float]:
        """The key by which the best of several methods is the least."""
        return self.memory > budget.usable_memory, self.amortised

    def times(self, count: float) -> "Cost":
        """The cost of doing the work that many times, one after another."""
        return self._replace(effort=self.effort * count)

    @property
    def is_within_reach(self) -> bool:
        """Whether a larger budget would let this machine do the work."""
        return self.seconds <= _LONGEST_WAIT_SECONDS and self.memory <= machine_memory()

    def __str__(self) -> str:
        if self.seconds > CENTURY_SECONDS:
            return f"over a century ({self.work})" if math.isfinite(self.seconds) else self.work
        return f"about {duration(self.seconds)} and {byte_size(self.memory)} ({self.work})"


class Computation(NamedTuple, Generic[T]):
    """Work that has not started: its cost, and the function that does it."""

    cost: Cost
    run: Callable[..., T]


def cheapest(budget: "Budget", *options: Computation[T]) -> Computation[T]:
    """The option of least effort, among those that fit in memory if any does."""
    return min(options, key=lambda option: option.cost.rank(budget))


def in_turn(costs: Iterable[Cost]) -> Cost:
    """The cost of several jobs, one after another. It is described by the longest."""
    costs = list(costs) or [Cost(0.0, 0.0, "nothing")]
    effort, seconds = sum(cost.effort for cost in costs), sum(cost.seconds for cost in costs)
    return Cost(
        effort,
        max(cost.memory for cost in costs),
        max(costs).work,
        max(cost.start_up for cost in costs),
        effort / seconds if 0 < seconds < math.inf else 1.0,
    )


def power_of_two(exponent: int) -> float:
    """2^exponent as a float, saturating far beyond any budget so that costs stay finite."""
    return 2.0 ** min(exponent, 900)


@dataclass(frozen=True)
class Budget:
    """The most that one exact result may cost. Work estimated beyond it is refused unstarted.

    Parameters
    ----------
    seconds : float, default 600
        `math.inf` lifts the limit.
    memory : float, optional
        In bytes. Half of the machine's memory by default.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM.random(784, 45, rng=0, scale=0.1)
    >>> print(rp.plan(rbm).engine, rp.plan(rbm, budget=rp.Budget(seconds=1e8)).engine)
    None sweep
    """

    seconds: float = 600.0
    memory: float = field(default_factory=lambda: machine_memory() / 2)

    def __post_init__(self) -> None:
        for name, value in (("seconds", self.seconds), ("memory", self.memory)):
            if not isinstance(value, Real) or not float(value) > 0:
                raise InputError(f"the budget's {name} must be a positive number, not {value!r}")

    @property
    def usable_memory(self) -> float:
        """No budget can give more memory than this process may take."""
        return min(self.memory, machine_memory())

    def allows(self, cost: Cost) -> bool:
        """Whether work of this cost may start."""
        fits = cost.memory <= self.usable_memory
        return fits and cost.seconds <= self.seconds and math.isfinite(cost.seconds)

    def require(self, cost: Cost, job: str, alternatives: str) -> None:
        """Raise `TooLargeError`, with the cost and the ways forward, unless `cost` is allowed."""
        if self.allows(cost):
            return
        if math.isinf(cost.seconds):
            raise TooLargeError(f"{job} is out of reach: {cost}. Ways forward: {alternatives}")
        if cost.is_within_reach:
            alternatives += f"; or {self.enough_for(cost)}"
        raise TooLargeError(
            f"{job} needs {cost}; the budget is {duration(self.seconds)} and "
            f"{byte_size(self.usable_memory)}. Ways forward: {alternatives}"
        )

    def enough_for(self, cost: Cost) -> str:
        """Advice on the argument that would allow the work, with room for a second step as long."""
        keywords = []
        if cost.seconds > self.seconds:
            keywords.append(f"seconds={math.ceil(2 * cost.seconds)}")
        if cost.memory > self.memory:
            keywords.append(f"memory={math.ceil(cost.memory / 1e9)}e9")
        return f"raise the budget with budget=rp.Budget({', '.join(keywords)})"


# Making a budget takes a few percent of the time of a small call.
_default_budget = cache(Budget)


def budget_or_default(budget: Budget | None) -> Budget:
    if budget is None:
        return _default_budget()
    if not isinstance(budget, Budget):
        raise InputError(f"budget must be an rp.Budget, such as Budget(3600), not {budget!r}")
    return budget


def require_room(size: float, what: str, alternative: str, budget: Budget | None = None) -> None:
    """Refuse arrays of `size` bytes, before they are made, if the budget has no room for them."""
    memory = budget_or_default(budget).usable_memory
    if size > memory:
        raise TooLargeError(
            f"{what} would take {byte_size(size)}, and the budget is {byte_size(memory)}; "
            + alternative
        )
