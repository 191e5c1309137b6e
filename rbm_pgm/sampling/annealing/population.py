"""Weighted chains, and the estimates and errors that follow from their ancestry.

A *family* is all the chains that descend from one first chain. Families are nearly independent
however often chains were copied, and so errors come from the spread between them: H. P. Chan and
T. L. Lai (2013), "A general theory of particle filters in hidden Markov models and some
applications". docs/algorithms.md has the formulas.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbm_pgm._support.arrays import Array, normalise
from rbm_pgm.model.estimate import Estimate, Value

# Families are merged into this many batches for the errors of means, which then have a relative
# noise of 1/√(2 · 128), or 6%.
_BATCHES = 128
# Few families understate their own spread, so errors grow by 1 + this / their effective number n.
# Student's t asks for 2/n at 3 errors, and the weights' skew for more.
_FEW_FAMILIES = 5.0
# A region that none of n families visited may hold 4/n of the mass, as exp(−4) is about 2%. That
# is two standard errors of this size over n.
_UNVISITED = 2.0


def effective_size(shares: Array) -> float:
    """How many equal weights are worth as much as these, which sum to 1 (Kish's formula)."""
    return float(1 / np.square(shares).sum())


def systematic_picks(shares: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` indices in ascending order, each as near `count` × its share times as can be."""
    nonzero, marks = np.flatnonzero(shares), (rng.random() + np.arange(count)) / count
    return nonzero[shares[nonzero].cumsum()[:-1].searchsorted(marks)]


@dataclass(frozen=True, eq=False)
class Population:
    """Chains whose weights add up to an estimate of Z, or of the mass of any set of states.

    Attributes
    ----------
    log_weights, states, ancestors
        For each chain: its log weight, a row of int8 states, and the number of its family.
    steps
        The length of the run.
    rounding
        What the chains' precision can add to a log weight.
    broad
        If a run from the modes has been added, the run that it was added to. Only that one's
        families have searched all states, and so they limit the effective number.
    """

    log_weights: Array
    states: Array
    ancestors: Array
    steps: int
    rounding: float
    broad: Population | None = None

    @cached_property
    def log_z(self) -> float:
        return normalise(self.log_weights)[0]

    @cached_property
    def shares(self) -> Array:
        return normalise(self.log_weights)[1]

    @cached_property
    def family_shares(self) -> Array:
        return np.bincount(self.ancestors, self.shares, len((self.broad or self).states))

    @cached_property
    def ess(self) -> float:
        """The effective number of families."""
        own = effective_size(self.family_shares)
        return min(own, self.broad.ess) if self.broad else own

    @property
    def spread(self) -> float:
        """The standard error of log Z that the families show."""
        return math.sqrt(len(self.family_shares) * self.family_shares.var(ddof=1))

    @property
    def stderr(self) -> float:
        """The standard error of log Z, with what the families cannot show."""
        widened = self.spread * (1 + _FEW_FAMILIES / self.ess)
        return math.hypot(widened, _UNVISITED / self.ess, self.rounding)

    @property
    def log_z_estimate(self) -> Estimate[float]:
        return self.estimate(self.log_z, self.stderr)

    def plus(self, other: Population) -> Population:
        """The chains of both, with the sum of their masses.

        Family k of each becomes one family, so that each still estimates an equal part of the sum.
        """
        return Population(
            np.append(self.log_weights, other.log_weights),
            np.vstack([self.states, other.states]),
            np.append(self.ancestors, other.ancestors),
            self.steps,
            max(self.rounding, other.rounding),
        )

    def pooled(self, other: Population) -> Population:
        """The mean of this and an independent run, each weighted by its number of chains."""
        counts = np.array([len(self.states), len(other.states)])
        both = self.plus(replace(other, ancestors=other.ancestors + counts[0]))
        log_shares = np.log(counts / counts.sum()).repeat(counts)
        return replace(both, log_weights=both.log_weights + log_shares)

    def estimate(
        self, value: Value, stderr: Value, is_probability: bool = False
    ) -> Estimate[Value]:
        chains = len(self.family_shares)
        return Estimate(value, stderr, chains, self.steps, self.ess, is_probability=is_probability)

    def means(self, weighted_sum: Callable[[Array], Array]) -> tuple[Array, Array]:
        """The means of some quantities, and the standard errors that the families show.

        `weighted_sum` takes the indices of some chains, and sums share × the quantities over them.
        """
        nonzero = np.flatnonzero(self.shares)
        batch_of = self.ancestors[nonzero] % _BATCHES
        batches = [nonzero[batch_of == batch] for batch in np.unique(batch_of)]
        mean = sum(map(weighted_sum, batches), np.zeros(()))
        squares = ((weighted_sum(each) - mean * self.shares[each].sum()) ** 2 for each in batches)
        return mean, np.sqrt(sum(squares))

    def probabilities(self, weighted_sum: Callable[[Array], Array]) -> tuple[Array, Array]:
        """As `means`, for quantities from 0 to 1, with what the families cannot show."""
        mean, spread = self.means(weighted_sum)
        mean = mean.clip(0, 1)
        # The spread comes from the families that hold the rarer state, which may be few.
        holders = np.minimum(mean, 1 - mean) ** 2 / (spread**2 + np.finfo(float).eps)
        widened = spread * (1 + _FEW_FAMILIES / np.maximum(holders, _FEW_FAMILIES))
        return mean, np.hypot(widened, _UNVISITED / self.ess * np.maximum(mean, 1 - mean))

    def units_on(self, chains: Array) -> Array:
        """For each unit, the share of the weight in those of these chains that have it on."""
        return np.einsum("c,cu->u", self.shares[chains], self.states[chains])
