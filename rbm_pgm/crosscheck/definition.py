"""The user's arguments as the witnesses read them, and the model's definition.

This repeats the package's own parsing and arithmetic on purpose, in the plainest way. A fault in
anything that both sides shared would make them wrong alike, and pass every comparison.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from rbm_pgm._support.arrays import Array
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM

_BLOCK_CELLS = 1 << 18


class Definition:
    """Made from the stored weights and biases, and from none of the lists derived from them.

    Attributes
    ----------
    rows, columns, weights
        The edges, row by row.
    """

    def __init__(self, rbm: RBM) -> None:
        self.matrix, (self.m, self.n) = rbm.couplings.operator, rbm.shape
        self.names = [*rbm.visible_names, *rbm.hidden_names]
        self.biases = np.append(rbm.visible_bias, rbm.hidden_bias)
        self.constant, self._state_names = rbm.log_constant, rbm.state_names
        self.is_dense = isinstance(self.matrix, np.ndarray)
        if self.is_dense:
            self.rows, self.columns = np.nonzero(rbm.mask)
            self.weights = self.matrix[self.rows, self.columns]
        else:
            listed = self.matrix.tocoo()
            self.rows, self.columns, self.weights = listed.row, listed.col, listed.data
        self.parameter_l1_norm = float(np.abs(self.biases).sum() + np.abs(self.weights).sum())

    def states_of(self, name: str) -> tuple[Any, ...]:
        """The names of a unit's states 0 and 1."""
        return self._state_names.get(name, (0, 1))

    def observed(self, evidence: Mapping[str, Any]) -> Array:
        """0, 1 or `FREE` for each unit."""
        states = np.full(len(self.names), FREE, dtype=np.int8)
        for unit, name in enumerate(self.names):
            if name in evidence:
                named = self.states_of(name)
                states[unit] = (
                    named.index(evidence[name]) if evidence[name] in named else evidence[name]
                )
        return states

    def plain_rows(self, data: Any) -> Array | None:
        """The data as an array, if it is only 0, 1 and NaN in the units' columns; else None."""
        if hasattr(data, "iloc"):
            columns, visible = list(getattr(data, "columns", ())), self.names[: self.m]
            if sorted(map(repr, columns)) != sorted(map(repr, visible)):
                return None
            data = data[visible]
        elif not _is_bare(data):
            return None
        cells = np.atleast_2d(data)
        plain = cells.dtype.kind in "biuf" and cells.shape[1:] == (self.m,)
        return cells if plain and ((cells == 0) | (cells == 1) | (cells != cells)).all() else None

    def hidden_fields(self, visible: Array) -> Array:
        """How much −E gains when each hidden unit turns on."""
        return visible.astype(np.float64) @ self.matrix + self.biases[self.m :]

    def hidden_means(self, visible: Array) -> Array:
        return expit(self.hidden_fields(visible))

    def visible_means(self, hidden: Array) -> Array:
        return expit(hidden.astype(np.float64) @ self.matrix.T + self.biases[: self.m])

    def summed_statistics(self, visible: Array, hidden: Array) -> Array:
        """The sum over rows of v_i h_j for each edge, and then of each unit."""
        if self.is_dense:
            pairs = (visible.T @ hidden)[self.rows, self.columns]
        else:
            pairs = np.zeros(len(self.rows))
            for v, h in zip(visible, hidden, strict=True):
                pairs += v[self.rows] * h[self.columns]
        return np.concatenate([pairs, visible.sum(axis=0), hidden.sum(axis=0)])

    def log_weights(self, states: Array, summed: int = 0) -> Array:
        """−E for rows of all units, with the last `summed` hidden units summed out."""
        visible, kept = states[:, : self.m].astype(np.float64), self.n - summed
        fields = self.hidden_fields(visible)
        hidden = (fields[:, :kept] * states[:, self.m :][:, :kept]).sum(axis=1)
        hidden += np.logaddexp(0, fields[:, kept:]).sum(axis=1)
        return visible @ self.biases[: self.m] + hidden + self.constant

    def summed_over_hidden(self, rows: Array) -> tuple[Array, Array]:
        """For complete visible rows: each one's log weight, and their mean statistics."""
        logs, sums = [], np.zeros(len(self.rows) + self.m + self.n)
        step = max(1, _BLOCK_CELLS // (self.m + self.n + 1))
        for start in range(0, len(rows), step):
            visible = rows[start : start + step].astype(np.float64)
            logs.append(self.log_weights(visible, summed=self.n))
            sums += self.summed_statistics(visible, self.hidden_means(visible))
        return np.concatenate(logs), sums / len(rows)


def _is_bare(data: Any) -> bool:
    """Whether it has no labels or mask that `np.array` would drop."""
    bare = list, tuple, np.ndarray
    if type(data) in (list, tuple):
        return all(type(row) in bare or np.isscalar(row) for row in data)
    return type(data) in bare
