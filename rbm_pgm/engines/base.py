"""The interface that every engine implements."""

import math
from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, bits_of
from rbm_pgm._support.budget import Cost
from rbm_pgm._support.machine import available_threads
from rbm_pgm.engines import rates
from rbm_pgm.model.rbm import RBM


class Task(NamedTuple):
    """The name of a `Solver` method, the units that it is asked about, and how many draws."""

    kind: Literal["log_z", "moments", "covariance", "joint", "map", "marginal_map", "sample"]
    units: tuple[int, ...] = ()
    draws: int = 0


LOG_Z, MOMENTS, MAP = Task("log_z"), Task("moments"), Task("map")


class Settings(NamedTuple):
    """Where and how work runs. Only the sweep uses an executor or a checkpoint."""

    threads: int | None = None
    executor: Any = None
    checkpoint: Any = None
    memory: float = math.inf  # The budget's, for an engine that can trade time for memory.

    def local_threads(self) -> int:
        return self.threads or available_threads()


class Moments(NamedTuple):
    """Log Z, P(unit = 1) for all units, and E[v_i h_j] in the order of `rbm.edges`."""

    log_z: float
    units: Array
    edges: Array


def answer_bytes(rbm: RBM, task: Task) -> float:
    """The memory that handing an answer to the user takes, beyond what the engine takes."""
    # Draws are gathered as int8 and handed out as int32.
    edges = rbm.n_edges if task.kind == "moments" else 0
    return 7.0 * task.draws * sum(rbm.shape) + rates.MARGINAL_EDGE_BYTES * edges


class Solver(ABC):
    """An engine bound to one model. Units are indices into `rbm.names`.

    The *witnesses*, pgmpy and enumeration, are there to check the others, and so handle evidence
    themselves. A fast engine takes a connected model without evidence.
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
    def covariance(self, units: tuple[int, ...]) -> Array:
        """The covariance matrix of `units`, in the order given."""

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

    def least_effort(self) -> float:
        """A floor on any task's amortised cost, for an engine whose `cost` itself takes work."""
        return 0.0

    def engine_for(self, task: Task) -> str:
        """The name of what would do the task."""
        return self.name
