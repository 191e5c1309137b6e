"""The other side of the cross-check: each quantity from the definitions and a witness's sums.

Nothing here passes through `Question`, `Posterior` or the learning rules.
"""

from __future__ import annotations

import math
from functools import cached_property
from itertools import chain, product

import numpy as np
from scipy.special import entr, logsumexp, softmax

from rbm_pgm._support.arrays import Array
from rbm_pgm.crosscheck.case import Case
from rbm_pgm.crosscheck.definition import Definition
from rbm_pgm.engines.base import MAP, Moments, Solver
from rbm_pgm.engines.registry import WITNESSES
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import derive


class Witness:
    """Works with one witness engine, which starts only when a sum over states is needed."""

    def __init__(self, case: Case, engine: str) -> None:
        self.case, self.definition, self._engine = case, case.definition, engine

    def energies(self) -> Array:
        return -self.definition.log_weights(self.case.probe_states)

    def free_energies(self) -> Array:
        return -self.definition.log_weights(self.case.probe_states, summed=self.definition.n)

    def network_energies(self) -> Array:
        """From the user's own pairwise terms, for a network that is not bipartite."""
        network, states = self.case.network, self.case.probe_states
        within_layers = states[:, network.ends].prod(axis=2) @ network.couplings
        return (
            -Definition(network.layered).log_weights(states[:, self.case.own_units]) - within_layers
        )

    def layers_and_degrees(self) -> Array:
        """What `User.layers_and_degrees` should find."""
        model, size = self.definition, len(self.definition.names)
        degrees = np.bincount(np.append(model.rows, model.columns + model.m), minlength=size)
        return np.concatenate([[True, size], np.arange(size) >= model.m, degrees])

    @cached_property
    def joint(self) -> JointTable:
        return JointTable(self.definition, self.case.starts)

    def log_z(self) -> float:
        return self._log_z

    @cached_property
    def moments(self) -> Moments:
        return self._solver.moments()

    def statistics(self, moments: Moments) -> Array:
        """The means of the edges, and then of the units."""
        return np.append(moments.edges, moments.units)

    def entropy(self) -> float:
        model = self.definition
        terms = np.append(model.weights, model.biases) * self.statistics(self.moments)
        return self.moments.log_z - model.constant - math.fsum(terms)

    def map_energy(self) -> float:
        case = self.case
        if case.map_task == MAP:
            best = self._solver.map()
        else:
            best = case.observed.clip(min=0)
            best[list(case.map_task.units)] = self._solver.marginal_map(case.map_task.units)
        return case.energies(best[None])[0]

    def log_evidence(self) -> float:
        return self._log_z - self._prior_solver.log_z() if self.case.evidence else 0.0

    @cached_property
    def free_table(self) -> Array:
        return self._solver.joint(self.case.free_table_units)

    def table(self) -> Array:
        """`free_table`, with an axis for the observed unit too."""
        table = np.zeros((2,) * len(self.case.table_units))
        states = self.case.observed[list(self.case.table_units)]
        table[tuple(slice(None) if state == FREE else state for state in states)] = self.free_table
        return table

    def covariance(self) -> Array:
        probabilities = self.table().ravel()
        states = np.array(list(product((0, 1), repeat=len(self.case.table_units))))
        centred = states - probabilities @ states
        return centred.T * probabilities @ centred

    def likelihoods(self) -> Array:
        return self._of_complete_rows[0] - self.prior.log_z

    def gradient(self) -> Array:
        return self._of_complete_rows[1] - self.statistics(self.prior)

    def likelihoods_with_gaps(self) -> Array:
        return np.array([row.log_z for row in chain(*self._given_rows)]) - self.prior.log_z

    def gradients_with_gaps(self) -> Array:
        means = [np.mean(list(map(self.statistics, rows)), axis=0) for rows in self._given_rows]
        return (np.array(means) - self.statistics(self.prior)).ravel()

    def imputed_cells(self) -> Array:
        return np.array([row.units[: self.definition.m] for row in chain(*self._given_rows)])

    def target_means(self) -> Array:
        return np.array([row.units[self.definition.m - 1] for row in self._given_rows[-1]])

    @cached_property
    def label_means(self) -> Array:
        # A large constant would take the last digits of these differences.
        rbm, engine = derive(self.case.rbm, log_constant=0.0), WITNESSES[self._engine]
        pairs, budget = self.case.one_hot_pairs, self.case.budget
        logs = np.array([[engine(rbm, each, budget).log_z() for each in pair] for pair in pairs])
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def _of_complete_rows(self) -> tuple[Array, Array]:
        return self.definition.summed_over_hidden(self.case.complete)

    @cached_property
    def _given_rows(self) -> list[list[Moments]]:
        """For each table with gaps, the moments given each of its compared rows."""
        return [
            [self._given(self.case.given_row(row)).moments() for row in table.rows]
            for table in self.case.tables_with_gaps
        ]

    @cached_property
    def prior(self) -> Moments:
        return self._prior_solver.moments() if self.case.evidence else self.moments

    @cached_property
    def _log_z(self) -> float:
        return self._solver.log_z()

    @cached_property
    def _solver(self) -> Solver:
        return self._given(self.case.observed)

    @cached_property
    def _prior_solver(self) -> Solver:
        return self._given(self.case.unobserved)

    def _given(self, observed: Array) -> Solver:
        return WITNESSES[self._engine](self.case.rbm, observed, self.case.budget)


class JointTable:
    """A table has a row for each visible state, and a column for each hidden one.

    The data are `rows`, each as likely as another, and the Gibbs chain starts from them. A vector
    of parameters has an entry for each edge, and then one for each unit. The parameters multiply
    t = (v ⊗ h, v, h), and s(v) = E[t | v].
    """

    def __init__(self, model: Definition, rows: Array) -> None:
        self._model, self._visible, self._hidden = model, _states(model.m), _states(model.n)
        self._logs = self._table(np.append(model.weights, model.biases))
        places = (rows == 1) @ 2 ** np.arange(model.m)[::-1]
        self._counts = np.bincount(places, minlength=len(self._visible))
        self._laws = [self._counts / len(rows)]

    def information(self, observed: Array) -> tuple[float, float]:
        """H(v), and I(v; h) = H(v) + H(h) − H(v, h), given some evidence."""
        layers = (
            (self._visible, observed[: self._model.m]),
            (self._hidden, observed[self._model.m :]),
        )
        agree = [((states == seen) | (seen == FREE)).all(axis=1) for states, seen in layers]
        joint = softmax(self._logs[np.ix_(*agree)], axis=None)
        visible, hidden = entr(joint.sum(axis=1)).sum(), entr(joint.sum(axis=0)).sum()
        return visible, visible + hidden - entr(joint).sum()

    def divergence(self, step: Array) -> float:
        """KL(p ‖ q) over the visible units, where q is the model with `step` added."""
        tables = self._logs, self._logs + self._table(step)
        log_p, log_q = (logsumexp(logs, axis=1) - logsumexp(logs, axis=None) for logs in tables)
        return float(np.exp(log_p) @ (log_p - log_q))

    def hessian_times(self, vector: Array) -> Array:
        """(mean over the rows of Cov[t | v] − Cov[t]) · vector."""
        along, joint = self._table(vector), softmax(self._logs, axis=None)
        centred = along - (self._hidden_given * along).sum(axis=1, keepdims=True)
        of_data = self.law(0)[:, None] * self._hidden_given * centred
        return self._sum_of_statistics(of_data - joint * (along - (joint * along).sum()))

    def fisher_times(self, vector: Array) -> Array:
        """E[∇log p(v) · (∇log p(v) · vector)]."""
        along, joint = self._table(vector), softmax(self._logs, axis=None)
        scores = (self._hidden_given * along).sum(axis=1, keepdims=True) - (joint * along).sum()
        return self._sum_of_statistics(joint * scores)

    @cached_property
    def matrix(self) -> Array:
        """K(v, v′) = Σ_h p(h | v) p(v′ | h)."""
        return self._hidden_given @ softmax(self._logs, axis=0).T

    def law(self, k: int) -> Array:
        """q_k = q_0 K^k."""
        while len(self._laws) <= k:
            self._laws.append(self._laws[-1] @ self.matrix)
        return self._laws[k]

    def mean_statistics(self, k: int) -> Array:
        """Σ_v q_k(v) s(v)."""
        return self._sum_of_statistics(self.law(k)[:, None] * self._hidden_given)

    def expected_cd(self, k: int) -> Array:
        return self.mean_statistics(0) - self.mean_statistics(k)

    def cd_variance(self, k: int) -> float:
        """The total variance of the mean of s(v) over one chain of k steps from each row."""
        model, means = self._model, self._hidden_given @ self._hidden
        pairs = self._visible[:, model.rows] * means[:, model.columns]
        statistics, laws = np.hstack([pairs, self._visible, means]), self.matrix[self._counts > 0]
        for _ in range(k - 1):
            laws = laws @ self.matrix
        variances = (laws @ statistics**2 - (laws @ statistics) ** 2).sum(axis=1)
        return float(self._counts[self._counts > 0] @ variances / self._counts.sum() ** 2)

    @cached_property
    def _hidden_given(self) -> Array:
        return softmax(self._logs, axis=1)

    def _table(self, parameters: Array) -> Array:
        """parameters · t for every joint state."""
        model, (visible, hidden) = self._model, (self._visible, self._hidden)
        weights, a, b = np.split(parameters, np.cumsum([len(model.rows), model.m]))
        matrix = np.zeros((model.m, model.n))
        matrix[model.rows, model.columns] = weights
        return (visible @ matrix + b) @ hidden.T + (visible @ a)[:, None]

    def _sum_of_statistics(self, table: Array) -> Array:
        """Σ table(v, h) · t."""
        pairs = (self._visible.T @ table @ self._hidden)[self._model.rows, self._model.columns]
        units = table.sum(axis=1) @ self._visible, table.sum(axis=0) @ self._hidden
        return np.concatenate([pairs, *units])


def _states(units: int) -> Array:
    return np.indices((2,) * units, dtype=np.float64).reshape(units, 1 << units).T
