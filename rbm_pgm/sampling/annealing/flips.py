"""Metropolis flips of single units, and of the groups of units in which two modes differ.

A unit or a group with many strong weights is mirrored by the other layer, and so block Gibbs
never changes it. A flip with the other layer summed out crosses that barrier in one step.
"""

import math
from collections import Counter

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm.model.rbm import RBM

# Gibbs changes a unit about once in exp(I) steps, if the other layer has I nats of information on
# its state. Above this I, proposing flips of one unit in a hundred changes it more often than that.
_LEAST_INFORMATION = 4.0
# The units of lattices and of annealers' graphs have at most 6 neighbours of like strength.
_HUB_DEGREE = 8.0
# Each proposal costs about as much as a Gibbs step, and each group makes the others' turns rarer.
FLIPS_PER_STEP, _MOST_GROUPS = 2, 48
# With a fitted base, a layer with more groups than this gets no flips. On a 784×500 model of MNIST
# they doubled the time of a step, and were not needed.
_MOST_FITTED_GROUPS = 150

# The groups of units to be flipped in the visible and in the hidden layer.
Flips = tuple[list[Array], ...]
NO_FLIPS: Flips = [], []


def unit_totals(rbm: RBM, of_edges: Array) -> Array:
    """For each unit, the sum of a value over its edges."""
    return np.bincount(rbm.edge_units.ravel(), np.repeat(of_edges, 2), sum(rbm.shape))


def hubs(rbm: RBM) -> Array:
    """Which units have many neighbours, counted as (Σ|w|)² / Σw² so as to pass over weak ones."""
    weights = rbm.edge_weights
    return unit_totals(rbm, np.abs(weights)) ** 2 > _HUB_DEGREE * unit_totals(rbm, weights**2)


class FlipFinder:
    """The hubs that Gibbs steps seldom change: alone in either layer, or as hidden groups."""

    def __init__(self, rbm: RBM) -> None:
        self._rbm, is_hub, m = rbm, hubs(rbm), rbm.shape[0]
        is_stuck = is_hub & (unit_totals(rbm, _information(rbm.edge_weights)) > _LEAST_INFORMATION)
        self._singles = [list(np.argwhere(layer)) for layer in np.split(is_stuck, [m])]
        self._is_hidden_hub = is_hub[m:]
        self._sightings: Counter[tuple[int, ...]] = Counter()
        self._information: dict[tuple[int, ...], float] = {}

    def learn(self, changes: Array) -> None:
        """Take note of rows of changes in the hidden means, each from one mode to another."""
        signs = np.rint(changes) * self._is_hidden_hub
        signs = signs[np.count_nonzero(signs, axis=1) > 1]
        information = _information(signs @ self._rbm.couplings.operator.T).sum(axis=1)
        for row, nats in zip(signs, information.round(), strict=True):
            if nats > _LEAST_INFORMATION:
                group = tuple(np.flatnonzero(row).tolist())
                self._sightings[group] += 1
                self._information[group] = nats

    def proposals(self, is_base_fitted: bool) -> Flips:
        """The groups to flip in each layer."""
        # A group that is seen only once is likely a medley of unrelated changes.
        repeated = [group for group, count in self._sightings.items() if count > 1]
        repeated.sort(key=lambda group: (1 - self._sightings[group]) * self._information[group])
        visible, hidden = self._singles
        groups = list(map(np.array, repeated[:_MOST_GROUPS]))
        most = _MOST_FITTED_GROUPS if is_base_fitted else math.inf
        return tuple(each if len(each) <= most else [] for each in (visible, hidden + groups))


def _information(changes: Array) -> Array:
    """The information in a unit's state about a change x in its field: min(x²/8, ln 2) nats."""
    return np.minimum(changes**2 / 8, math.log(2))
