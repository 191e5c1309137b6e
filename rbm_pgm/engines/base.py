"""The interface that every engine implements."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

import numpy as np

from rbm_pgm.core.arrays import Array, bits_of
from rbm_pgm.core.budget import Cost, available_threads

# The share of a library's start-up time that one call is charged when routes are compared.
# It is fixed by the kind of caller, never by what happens to be loaded, so that the same call
# always takes the same route and gives the same bits.
ONE_CALL = 1.0
SOME_CALLS = 0.002
MANY_CALLS = 0.0


class Task(NamedTuple):
    """A question for an engine: the name of a `Solver` method, and the size of its arguments."""

    kind: Literal["log_z", "moments", "joint", "map", "marginal_map", "sample"]
    units: tuple[int, ...] = ()
    draws: int = 0


class Settings(NamedTuple):
    """Where and how work runs. Only the sweep uses threads, an executor or a checkpoint."""

    threads: int | None = None
    executor: Any = None
    checkpoint: Any = None
    start_up_share: float = SOME_CALLS

    def local_threads(self) -> int:
        return self.threads or available_threads()


class Moments(NamedTuple):
    """Log Z, P(unit = 1) for all units, and E[v_i h_j] in the order of `rbm.edges`."""

    log_z: float
    units: Array
    edges: Array


class Solver(ABC):
    """An engine bound to one model. Units are indices into `rbm.names`.

    A witness takes a model with its evidence. A fast engine takes a connected model without.
    The units passed to a method are distinct and unobserved, and there is at least one.
    """

    name: str

    @abstractmethod
    def cost(self, task: Task) -> Cost:
        """What the task would take, found quickly and without taking it."""

    @abstractmethod
    def log_z(self) -> float:
        """The log of the total weight of the states that agree with the evidence."""

    @abstractmethod
    def moments(self) -> Moments:
        """All unit and edge marginals."""

    @abstractmethod
    def joint(self, units: tuple[int, ...]) -> Array:
        """The normalised table of `units`, one axis each, in the order given."""

    @abstractmethod
    def map(self) -> Array:
        """A state of all units that has the lowest energy."""

    @abstractmethod
    def sample(self, count: int, rng: "np.random.Generator") -> Array:
        """Independent draws of all units, one int8 row each."""

    def marginal_map(self, units: tuple[int, ...]) -> Array:
        """The likeliest state of `units`, with the others summed out."""
        return bits_of(self.joint(units).argmax(), len(units))

    def engine_for(self, task: Task) -> str:
        """The name of what would do the task."""
        return self.name
