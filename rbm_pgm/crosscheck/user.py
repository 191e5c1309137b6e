"""One side of the cross-check: what a user gets from the public functions and from stock pgmpy."""

import dataclasses
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

import rbm_pgm as rp
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Cost
from rbm_pgm._support.checks import real_array
from rbm_pgm._support.errors import InputError, TooLargeError
from rbm_pgm.adapters.pgmpy.log_network import log_network
from rbm_pgm.crosscheck.case import LONG_CHAIN, Case, TableWithGaps
from rbm_pgm.engines import rates
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.inputs import FREE

# A table that would take longer than this is cut down to the rows that are compared.
_WHOLE_TABLE_SECONDS = 10.0
# Past this, pgmpy's search for its default order takes several seconds.
_MOST_ELIMINATED_FACTORS = 1500
# Stock pgmpy works without logs. That is safe while no partial sum can exceed exp(this), nor exceed
# Z by that factor.
_SAFE_LOG = 650.0
# The comparison is optional, so its elimination may take only this many reference seconds.
_MOST_EFFORT = 10.0
# With no more free units than this, any order is quicker than finding out what it costs.
_FEW_UNITS = 16


class User:
    """Asks one engine, with the arguments as they were given. Any call may be refused for size."""

    def __init__(self, case: Case, engine: str) -> None:
        self.case, self.rbm, self._engine = case, case.rbm, engine
        self._options: dict[str, Any] = {"engine": engine, "budget": case.budget}

    @cached_property
    def posterior(self) -> "rp.Posterior":
        return rp.infer(self.rbm, self.case.evidence, **self._options)

    @cached_property
    def graph(self) -> Any:
        return rp.to_graph(self.rbm)

    @cached_property
    def network(self) -> Any:
        try:
            return rp.to_markov_network(self.rbm)
        except InputError as error:
            raise NotCheckable("a potential does not fit in float64") from error

    @cached_property
    def stock_query(self) -> tuple[float, Array]:
        """log Z and the joint table of the case's free units, by pgmpy's unchanged `query`."""
        from rbm_pgm.adapters.pgmpy.classes import VariableElimination, config

        case, network, log_z = self.case, self.network, self.posterior.log_z
        asked = [case.definition.names[unit] for unit in case.free_table_units]
        if len(network.factors) > _MOST_ELIMINATED_FACTORS:
            raise NotCheckable(f"the network has over {_MOST_ELIMINATED_FACTORS:,} factors")
        if config.get_backend() != "numpy" or np.dtype(config.get_dtype()) != np.float64:
            raise NotCheckable("pgmpy is not configured for numpy's float64")
        highest = sum(max(np.log(_values(factor).max()), 0) for factor in network.factors)
        if highest + len(network) * math.log(2) - min(log_z, 0) > _SAFE_LOG:
            raise NotCheckable("its plain potentials might overflow or underflow")
        if len(network) - len(case.evidence) > _FEW_UNITS:
            cost = _stock_query_cost(network, asked, case.evidence.keys())
            if cost.effort > _MOST_EFFORT or not case.budget.allows(cost):
                raise NotCheckable(f"its default order needs {cost}")

        states = network.states
        observed = zip(case.definition.names, case.observed.tolist(), strict=True)
        evidence = {name: states[name][state] for name, state in observed if state != FREE}
        result = VariableElimination(network).query(asked, evidence, show_progress=False)
        table = result.values.transpose([result.variables.index(name) for name in asked])
        return float(np.log(table.sum())), table / table.sum()

    def layers_and_degrees(self) -> Array:
        """Whether the graph is bipartite as labelled, its size, and its layers and degrees."""
        import networkx as nx

        graph, names = self.graph, self.case.definition.names
        layers, degrees = dict(graph.nodes(data="bipartite", default=np.nan)), dict(graph.degree)
        visible = {node for node, layer in layers.items() if layer == 0}
        bipartite = nx.is_bipartite(graph) and nx.bipartite.is_bipartite_node_set(graph, visible)
        of_units = [values.get(name, np.nan) for values in (layers, degrees) for name in names]
        return np.array([bipartite, len(graph), *of_units], dtype=np.float64)

    def graph_energies(self) -> Array:
        """The probe states' energies, from the attributes of the graph, its nodes and its edges."""
        import networkx as nx

        graph, names, m = self.graph, self.case.definition.names, self.case.definition.m
        biases = dict(graph.nodes(data="bias", default=np.nan))
        logs = self.case.probe_states @ np.array([biases.get(name, np.nan) for name in names])
        if 0 < m < len(names):
            visible, hidden = self.case.probe_layers
            weights = nx.bipartite.biadjacency_matrix(graph, names[:m], names[m:], dtype=np.float64)
            logs += (visible @ weights * hidden).sum(axis=1)
        return -logs - graph.graph.get("log_constant", np.nan)

    def stock_factor_energies(self) -> Array:
        """Minus the log of the product of the network's factors, at each probe state."""
        states = dict(zip(self.case.definition.names, self.case.probe_states.T, strict=True))
        # A sum of so many terms would lose digits in float64.
        logs = np.zeros(len(self.case.probe_states), dtype=np.longdouble)
        for factor in self.network.factors:
            logs += np.log(_values(factor))[tuple(states[name] for name in factor.variables)]
        return -logs

    def log_factor_energies(self) -> Array:
        """The probe states' energies, from the log tables behind pgmpy networks and UAI files."""
        edges, node_tables, edge_tables, constant = log_network(self.rbm)
        nodes, links = np.arange(len(node_tables)), np.arange(len(edges))
        logs = [
            node_tables[nodes, state].sum() + edge_tables[links, *state[edges].T].sum()
            for state in self.case.probe_states
        ]
        return -np.array(logs) - constant

    def pair_marginals(self) -> Array:
        model, marginals = self.case.definition, self.posterior.marginals
        return marginals.pairs[model.rows, model.columns] if model.is_dense else marginals.edges

    def map_energy(self) -> float:
        case, posterior = self.case, self.posterior
        if case.network.has_added:
            posterior = rp.infer(case.network.map_rbm, case.evidence, **self._options)
        best = np.concatenate(posterior.map())
        agrees = ((best == case.observed) | (case.observed == FREE)).all()
        return case.energies(best[None])[0] if agrees else math.nan

    def sample_frequencies(self) -> Array:
        """How often both ends of each edge are on, and then each unit."""
        draws = self.posterior.sample(self.case.draws, rng=0)
        sums = self.case.definition.summed_statistics(*(x.astype(np.float64) for x in draws))
        return sums / self.case.draws

    def table(self) -> Array:
        return self.posterior.table(self.case.table_names)

    def query(self) -> Any:
        names = self.case.table_names
        factor = self.posterior.query(names)
        states = {name: list(self.case.definition.states_of(name)) for name in names}
        is_labelled = list(factor.variables) == names and factor.state_names == states
        return _values(factor) if is_labelled else math.nan

    def marginal_map(self) -> float:
        """The probability of the marginal MAP state."""
        best = self.posterior.marginal_map(self.case.table_names)
        return self.table()[tuple(best[name] for name in self.case.table_names)]

    def of_chain(self, function: Callable[..., Any], k: Any) -> Any:
        return function(self.rbm, self.case.starts_as_given, k, budget=self.case.budget)

    def of_complete_rows(self, function: Callable[..., Any]) -> Any:
        return function(self.rbm, self.case.starts_as_given, **self._options)

    def flat(self, gradient: Gradient) -> Array:
        """A gradient's entries for the edges, and then for the units."""
        on_edges = gradient.weights[self.case.definition.rows, self.case.definition.columns]
        return np.concatenate([on_edges, gradient.visible_bias, gradient.hidden_bias])

    @cached_property
    def direction(self) -> Gradient:
        model, weights = self.case.definition, np.zeros(self.rbm.shape)
        on_edges, *biases = np.split(self.case.direction, np.cumsum([len(model.rows), model.m]))
        weights[model.rows, model.columns] = on_edges
        return Gradient(weights, biases[0], biases[1])

    def applied(self, matrix: Array) -> Array:
        """The product of a matrix over the parameters with `direction`, in the order of `flat`."""
        product = self.rbm.with_parameters(matrix @ self.direction.ravel())
        return np.append(product.edge_weights, product.biases)

    def cd_variances(self) -> Array:
        variances = self.of_chain(rp.cd_bias, [1, LONG_CHAIN])["variance"].to_numpy()
        if np.isnan(variances).all():
            raise TooLargeError("beyond the budget")
        return variances

    @cached_property
    def by_torch(self) -> tuple[float, Array]:
        """Log Z, and its derivatives."""
        import torch

        arrays = self.rbm.weights, self.rbm.visible_bias, self.rbm.hidden_bias
        tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
        log_z = rp.torch_log_z(tensors[0], tensors[1], tensors[2], self.rbm.mask, **self._options)
        derivatives = (each.numpy() for each in torch.autograd.grad(log_z, tensors))
        return log_z.item() + self.rbm.log_constant, self.flat(Gradient(*derivatives))

    def likelihoods_with_gaps(self) -> Array:
        def of_table(table: TableWithGaps, **options: Any) -> Array:
            values = rp.log_likelihood(self.rbm, table.data, missing="marginalize", **options)
            return np.atleast_1d(values)[table.compared]

        return self._of_tables(of_table)

    def imputed_cells(self) -> Array:
        def of_table(table: TableWithGaps, **options: Any) -> Array:
            return np.asarray(rp.impute(self.rbm, table.cells, **options))[table.compared]

        return self._of_tables(of_table)

    def gradients_with_gaps(self) -> Array:
        def of_table(table: TableWithGaps, **options: Any) -> Array:
            # The other rows are still answered, but count for nothing.
            weights = np.bincount(table.compared, minlength=len(table.cells))
            options["missing"] = "marginalize"
            return self.flat(rp.likelihood_gradient(self.rbm, table.data, weights, **options))

        return self._of_tables(of_table)

    @cached_property
    def target_means(self) -> Array:
        return self._predicted(rp.predict_proba, targets=1)[:, 0]

    def probability_of_predicted_target(self) -> Array:
        is_on = self._predicted(rp.predict, targets=1)[:, 0] == 1
        return np.where(is_on, self.target_means, 1 - self.target_means)

    @cached_property
    def label_means(self) -> Array:
        return self._predicted(rp.predict_proba, targets=2)

    def probability_of_predicted_label(self) -> Array:
        return (self._predicted(rp.predict, targets=2) * self.label_means).sum(axis=1)

    def _predicted(self, function: Callable[..., Any], targets: int) -> Array:
        """A prediction of the last visible unit, or of the last two as a one-hot label."""
        table = self.case.tables_with_gaps[-1]
        table = table if self._engine == "auto" else table.shortened()
        names, one_hot = self.rbm.visible_names[-targets:], targets > 1
        found = function(self.rbm, table.cells, names, one_hot, **self._options)
        return found.to_numpy()[table.compared]

    def _of_tables(self, answer: Callable[..., Array]) -> Array:
        """The answers for the compared rows of all the tables with gaps."""
        budget = self.case.budget
        brief = dataclasses.replace(budget, seconds=min(budget.seconds, _WHOLE_TABLE_SECONDS))

        def of_table(table: TableWithGaps) -> Array:
            # A named engine answers each row by itself, so other rows would add nothing.
            if self._engine == "auto":
                with suppress(TooLargeError):
                    return answer(table, budget=brief)
            return answer(table.shortened(), **self._options)

        return np.concatenate([of_table(table) for table in self.case.tables_with_gaps])


class NotCheckable(Exception):
    """Stock pgmpy cannot do this here. The message says why."""


def _values(factor: Any) -> Array:
    return real_array(factor.values, "a factor's values")


def _stock_query_cost(network: Any, asked: list[str], observed: Collection[str]) -> Cost:
    """The cost of the contraction that `query` hands to opt_einsum. Its order can be hopeless."""
    from opt_einsum import contract_path

    number = {name: place for place, name in enumerate(network)}
    operands: list[Any] = []
    for factor in network.factors:
        scope = [number[name] for name in factor.variables if name not in observed]
        operands += [np.empty((2,) * len(scope)), scope]
    path = contract_path(*operands, [number[name] for name in asked], optimize="greedy")[1]
    largest = float(path.largest_intermediate)
    effort = float(path.opt_cost) * rates.FRESH_ENTRY
    return Cost(effort, 32 * largest, f"a table of {largest:.3g} entries")
