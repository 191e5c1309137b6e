"""The interface of a method for rows with gaps: its rows, what is asked of it, and its results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, distinct_rows
from rbm_pgm._support.budget import Cost
from rbm_pgm.inference.question import Question
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM

UNWANTED = -1


class Request(NamedTuple):
    """What to find besides each row's log weight.

    Attributes
    ----------
    units
        Each row's P(unit = 1) for these units. A row that observes them all is given to no method,
        and its log weight stays NaN.
    statistics
        Whether to find the rows' weighted E[v ⊗ h], E[v] and E[h]. That excludes `units`, and
        the rows must leave the hidden layer free.
    ambient
        Whether those statistics must cover the pairs off the mask.
    closed_form
        Whether a complete visible row is summed in closed form even if an engine is named.
    """

    units: Array | None = None
    statistics: bool = False
    ambient: bool = False
    closed_form: bool = True

    @property
    def moments(self) -> bool:
        return self.units is not None or self.statistics


class LayerStates(NamedTuple):
    """For each row the units' states (0, 1 or `FREE`), and each unit's column in the means."""

    states: Array
    columns: Array

    @property
    def wanted(self) -> Array:
        return self.columns != UNWANTED


class RowResults(NamedTuple):
    """The methods fill in the rows that they are given.

    Attributes
    ----------
    log_weights
        For each row, the log of the total weight of the states that agree with it.
    means
        Rows × wanted units. Observed cells hold their states from the start.
    shares
        Each row's share of the data. A repeated row has all of it at its first place.
    statistics
        The sum so far of share × expected statistics, or None if that is not wanted.
    """

    rbm: RBM
    visible: LayerStates
    hidden: LayerStates
    log_weights: Array
    means: Array
    shares: Array
    statistics: Gradient | None

    @property
    def T(self) -> RowResults:
        """The same answers with the layers swapped, so that each method is written for one."""
        assert self.statistics is None
        return self._replace(rbm=self.rbm.T, visible=self.hidden, hidden=self.visible)

    def record(self, layer: LayerStates, rows: Array, units: Array, means: Array) -> None:
        """Write the means of wanted units of a layer, except where a row observes the unit."""
        observed = layer.states[rows][:, units]
        # Rounding can leave a probability just above 1.
        values = np.where(observed == FREE, np.minimum(means, 1.0), observed)
        self.means[rows[:, None], layer.columns[units]] = values


def layers_of(rbm: RBM, states: Array) -> tuple[Array, Array]:
    """Both layers' states, from rows over all units or over the visible ones alone."""
    m, n = rbm.shape
    if states.shape[1] == m:
        return states, np.broadcast_to(np.int8(FREE), (len(states), n))
    return states[:, :m], states[:, m:]


class DistinctRows:
    """A block's distinct rows, which are numbered from 0.

    Attributes
    ----------
    first
        For each distinct row, its first place in the block.
    numbers
        For each row of the block, its number among the distinct ones.
    gaps
        For each distinct row, how many gaps it has in the visible and in the hidden layer.
    """

    def __init__(self, rbm: RBM, states: Array) -> None:
        (m, n), self.states = rbm.shape, states
        free = states == FREE
        visible, hidden = np.packbits(free[:, :m], axis=1), np.packbits(free[:, m:], axis=1)
        self.first, self.numbers = distinct_rows(
            np.hstack([np.packbits(states == 1, axis=1), visible, hidden])
        )
        self._packed = visible[self.first], hidden[self.first]
        counts = [np.bitwise_count(bits).sum(axis=1, dtype=np.int64) for bits in self._packed]
        self.gaps = counts[0], counts[1] + (m + n - states.shape[1])

    def patterns(self, rows: Array, layer: int) -> Array:
        """For some distinct rows, labels that are equal where their gaps in a layer are."""
        return distinct_rows(self._packed[layer][rows])[1]


class Method(ABC):
    """A way to answer some of a block's distinct rows, which are given by their numbers.

    `prior` is the model without evidence, with the engine and the budget to use.

    Each method is written for gaps in the visible layer. If `swapped`, it serves the hidden layer,
    and `rbm`, `gaps` and the results that it is given have their layers exchanged.
    """

    def __init__(
        self, prior: Question, distinct: DistinctRows, request: Request, swapped: bool = False
    ) -> None:
        self.prior, self.distinct, self.request, self.swapped = prior, distinct, request, swapped
        self.rbm = prior.rbm.T if swapped else prior.rbm
        self.gaps, self.hidden_gaps = distinct.gaps[swapped], distinct.gaps[not swapped]

    @abstractmethod
    def row_efforts(self, rows: Array, best: Array) -> tuple[Array, Array]:
        """The effort for each row, and labels that are equal for rows that would be run together.

        A row's effort includes its share of the work that is done once for its group. It is
        infinite where the method does not apply. `best` is each row's least effort by the methods
        tried so far, and a method may skip the estimate, and give infinity, where it cannot win.
        """

    @abstractmethod
    def cost(self, rows: Array, effort: float) -> Cost:
        """The cost of running a group of rows, whose efforts add up to `effort`."""

    @abstractmethod
    def run(self, results: RowResults, rows: Array, cost: Cost) -> Array:
        """Fill in a group's results. Returns the rows that are left for another method."""
