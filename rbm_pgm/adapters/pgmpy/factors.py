"""The factors of a pgmpy Markov network or factor graph, read as a pairwise model."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.checks import real_array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.adapters.pairwise import PairwiseModel, Visible
from rbm_pgm.model.names import State, in_state_order
from rbm_pgm.model.rbm import RBM

Naming: TypeAlias = tuple[Any, ...]

# Also what a factor made without names has. pgmpy matches those to named states by position.
NUMBERED = (0, 1)


def _naming_in(factor: Any, variable: Hashable) -> Naming:
    return tuple(factor.state_names.get(variable, NUMBERED))


class NetworkStates:
    """The states of each variable.

    Attributes
    ----------
    ordered
        The names of what are states 0 and 1 in an RBM.
    listed
        The same names as pgmpy's results list them, which may be the other way round.
    """

    def __init__(self, variables: Iterable[Hashable], factors: Iterable[Any]) -> None:
        namings: dict[Hashable, list[Naming]] = {variable: [] for variable in variables}
        for factor in factors:
            for variable in factor.variables:
                namings[variable].append(_naming_in(factor, variable))
        self.ordered: dict[Hashable, Naming] = {}
        self.listed: dict[Hashable, Naming] = {}
        for variable, found in namings.items():
            _check_agreement(variable, list(dict.fromkeys(found)))
            named = [naming for naming in found if naming != NUMBERED] or found or [NUMBERED]
            self.ordered[variable], self.listed[variable] = in_state_order(named[0]), named[-1]

    def is_reversed(self, factor: Any, variable: Hashable) -> bool:
        """Whether a factor that agrees with the network's has the variable's state 1 first."""
        naming = _naming_in(factor, variable)
        return (self.listed[variable] if naming == NUMBERED else naming) != self.ordered[variable]

    def check(self, factor: Any, variable: Hashable) -> None:
        """Refuse a factor from outside the network if its states cannot be matched."""
        naming, listed = _naming_in(factor, variable), self.listed[variable]
        if naming != NUMBERED and set(naming) != set(listed):
            raise _different_names(variable, listed, naming)
        _check_agreement(variable, list(dict.fromkeys([listed, naming])))

    def index(self, variable: Hashable, state: Any) -> int:
        """0 or 1, for one of the variable's states."""
        if isinstance(state, np.ndarray) or state not in self.ordered[variable]:
            raise InputError(
                f"{variable!r} has no state {state!r}; its states are {list(self.listed[variable])}"
            )
        return self.ordered[variable].index(state)

    def for_rbm(self) -> dict[str, list[State]]:
        """`ordered` as an RBM's `state_names`, in which any name but a number becomes text."""
        return {
            str(variable): list(map(_plain, naming)) for variable, naming in self.ordered.items()
        }


def _plain(name: Any) -> State:
    name = name.item() if isinstance(name, np.generic) else name
    return name if type(name) in (int, float, bool) else str(name)


def _check_agreement(variable: Hashable, distinct: Sequence[Naming]) -> None:
    if len(distinct) < 2:
        return
    named = [naming for naming in distinct if naming != NUMBERED]
    for naming in named[1:]:
        if naming != named[0][::-1]:
            raise _different_names(variable, named[0], naming)
    if NUMBERED in distinct and NUMBERED[::-1] in distinct:
        raise InputError(
            f"the factors list the states of {variable!r} as both [0, 1] and [1, 0], and one made "
            "without names has [0, 1] too; list them in the same order in all"
        )
    if NUMBERED in distinct and len(named) > 1:
        raise InputError(
            f"the factors list the states of {variable!r} as both {list(named[0])} and "
            f"{list(named[1])}, so the one without names could mean either; give it state_names"
        )


def _different_names(variable: Hashable, first: Naming, second: Naming) -> InputError:
    return InputError(
        f"the factors name the states of {variable!r} {list(first)} and {list(second)}; "
        "use the same names in all"
    )


def read_factors(source: Any, visible: Visible = None) -> tuple[PairwiseModel, NetworkStates]:
    """Only factors count: an edge without one has weight 0, and a node without one bias 0."""
    from rbm_pgm.adapters.pgmpy.classes import DiscreteMarkovNetwork, FactorGraph

    if isinstance(source, DiscreteMarkovNetwork):
        network, edges = PairwiseModel(source, visible), source.edges
    elif isinstance(source, FactorGraph):
        network, edges = PairwiseModel(_variable_nodes(source), visible), ()
    else:
        raise InputError(
            f"expected a pgmpy DiscreteMarkovNetwork or FactorGraph, not {type(source).__name__}"
            + _way_to_convert(source)
        )
    index = {node: place for place, node in enumerate(network.nodes)}
    for factor in source.factors:
        _check_scope(factor, index)
    states = NetworkStates(network.nodes, source.factors)
    for arity in range(3):
        factors = [factor for factor in source.factors if len(factor.variables) == arity]
        scopes = [index[variable] for factor in factors for variable in factor.variables]
        network.add_tables(scopes, log_tables(factors, arity, states), arity)
    ends = [index[node] for edge in edges for node in edge]
    network.add_edges(ends, np.zeros(len(ends) // 2))
    return network, states


def log_tables(factors: Sequence[Any], arity: int, states: NetworkStates) -> Array:
    """The logs of the values of factors over `arity` variables, with state 0 first on each axis."""
    values = [
        f.values if type(f.values) is np.ndarray else real_array(f.values, "a factor's values")
        for f in factors
    ]
    tables = real_array(values, "the factors' values").astype(np.float64)
    tables = tables.reshape(len(factors), *(2,) * arity)
    for axis in range(arity):
        flipped = np.flatnonzero([states.is_reversed(f, f.variables[axis]) for f in factors])
        tables[flipped] = np.flip(tables[flipped], 1 + axis)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(tables)


def _variable_nodes(graph: Any) -> list[Hashable]:
    """A factor's node is the factor itself, or a label such as `to_factor_graph` makes."""
    from rbm_pgm.adapters.pgmpy.classes import DiscreteFactor

    scopes = {frozenset(factor.variables) for factor in graph.factors}
    in_scopes, added, variables = frozenset().union(*scopes), set(map(id, graph.factors)), []
    for node, neighbours in graph.adjacency():
        if isinstance(node, DiscreteFactor):
            is_known = id(node) in added or node in graph.factors
        elif node in in_scopes or not neighbours:
            variables.append(node)
            continue
        else:
            is_known = frozenset(neighbours) in scopes
        if not is_known:
            raise InputError(
                f"the graph has the node {node!r}, but no factor that it stands for or is in; "
                "pass that factor to add_factors"
            )
    return variables


def _way_to_convert(source: Any) -> str:
    if hasattr(source, "to_markov_model"):
        return "; convert it with its to_markov_model()"
    if isinstance(source, RBM):
        return "; ask rp.infer about an RBM, or convert it with rp.to_markov_network"
    return "; read a plain graph with rp.from_graph" if hasattr(source, "adjacency") else ""


def _check_scope(factor: Any, known: Collection[Hashable]) -> None:
    for variable, cardinality in zip(factor.variables, factor.values.shape, strict=True):
        if variable not in known:
            raise InputError(f"a factor has the variable {variable!r}, which is not in the graph")
        if cardinality != 2:
            raise InputError(
                f"not an RBM: the variable {variable!r} is not binary: it has {cardinality} states"
            )
    if len(factor.variables) > 2:
        raise InputError(
            f"not an RBM: a factor spans {len(factor.variables)} variables, "
            f"{listing(factor.variables)}, and at most two are allowed"
        )
