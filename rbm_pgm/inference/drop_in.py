"""`RBMInference`: the fast engines behind the interface of pgmpy's `VariableElimination`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Budget
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.adapters.embedding import embed
from rbm_pgm.adapters.pairwise import PairwiseModel
from rbm_pgm.adapters.pgmpy.classes import (
    DiscreteFactor,
    DiscreteMarkovNetwork,
    FactorGraph,
    Inference,
    stock_factor,
)
from rbm_pgm.adapters.pgmpy.factors import NetworkStates, log_tables, read_factors
from rbm_pgm.inference.question import Question, ask
from rbm_pgm.inference.tables.prediction import likeliest_targets, target_means
from rbm_pgm.model.inputs import FREE, merge_evidence, observed_states
from rbm_pgm.model.rbm import RBM, with_biases
from rbm_pgm.model.records import States

NetworkEvidence = Mapping[Hashable, Any] | None


class RBMInference(Inference):
    """Exact queries on any binary, pairwise pgmpy network, in its own names.

    Unlike `VariableElimination` on a Markov network, results are normalised and virtual evidence
    is applied. Any answer raises `TooLargeError` if it is beyond the budget.

    Parameters
    ----------
    model : pgmpy DiscreteMarkovNetwork or FactorGraph
        It need not be bipartite. It is read once, here.
    engine : str, default "auto"
        As in `infer`.
    budget : Budget, optional
        As in `infer`.

    Attributes
    ----------
    rbm : RBM
        What the engines run on. It has more units than the network if that has an odd cycle.

    Raises
    ------
    InputError
        If a variable is not binary, a factor spans more than two, or a pair's table holds a zero.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> network = rp.to_markov_network(rp.RBM([[np.log(3)]], [0], [0]))
    >>> rp.RBMInference(network).query(["v0"], evidence={"h0": 1}).values.round(9).tolist()
    [0.25, 0.75]
    """

    def __init__(
        self,
        model: DiscreteMarkovNetwork | FactorGraph,
        engine: str = "auto",
        budget: Budget | None = None,
    ) -> None:
        pairwise, self._states = read_factors(model)
        # The base class's `check_model` is not called: all that matters has just been checked,
        # and it takes time quadratic in the degree.
        self.model, self.variables = model, pairwise.nodes
        self._network, self._pins = embed(pairwise, compact=True), pairwise.pins
        self._units = dict(zip(pairwise.nodes, self._network.units.tolist(), strict=True))
        self.rbm = self._network.rbm
        self._prior = ask(self.rbm, engine=engine, budget=budget)

    def query(
        self,
        variables: Iterable[Hashable],
        evidence: NetworkEvidence = None,
        virtual_evidence: Iterable[DiscreteFactor] | None = None,
        elimination_order: Any = "greedy",
        joint: bool = True,
        show_progress: bool = True,
    ) -> DiscreteFactor | dict[Hashable, DiscreteFactor]:
        """The distribution of some variables given the evidence.

        Parameters
        ----------
        variables : list
            Unobserved variables.
        evidence : mapping, optional
            The state of any others, by the network's names.
        virtual_evidence : list of TabularCPD or DiscreteFactor, optional
            Each multiplies the model by its values over one variable.
        joint : bool, default True
            If false, give each variable's own marginal. All take one pass.
        elimination_order, show_progress : optional
            Accepted and not used.

        Returns
        -------
        DiscreteFactor, or a dict of one for each variable

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> inference = rp.RBMInference(rp.to_markov_network(rp.example_model()))
        >>> inference.query(["h0", "v1"], {"v0": 1}).variables
        ['h0', 'v1']
        """
        variables = self._checked(variables, evidence)
        if not variables:
            raise InputError("variables must hold at least one variable")
        question = self._question(self.rbm, evidence, virtual_evidence)
        units = [self._units[variable] for variable in variables]
        if joint:
            return self._factor(variables, question.table(units))
        return {
            variable: self._factor([variable], np.array([1 - mean, mean]))
            for variable, mean in zip(variables, question.moments.units[units], strict=True)
        }

    def map_query(
        self,
        variables: Iterable[Hashable] | None = None,
        evidence: NetworkEvidence = None,
        virtual_evidence: Iterable[DiscreteFactor] | None = None,
        elimination_order: Any = "MinFill",
        show_progress: bool = True,
    ) -> dict[Hashable, Any]:
        """The likeliest joint state of some variables, with the other ones summed out.

        Parameters
        ----------
        variables : list, optional
            By default all that are unobserved.
        evidence, virtual_evidence, elimination_order, show_progress : optional
            As in `query`.

        Returns
        -------
        dict
            Each variable's state, by the network's names.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> rbm = rp.RBM([[2.0]], [-1.0], [0], state_names={"v0": ("no", "yes")})
        >>> rp.RBMInference(rp.to_markov_network(rbm)).map_query(evidence={"h0": 1})
        {'v0': 'yes'}
        """
        seen = evidence or {}
        variables = self._checked(() if variables is None else variables, evidence)
        variables = variables or [variable for variable in self._units if variable not in seen]
        units = [self._units[variable] for variable in variables]
        if self._network.covers(map(str, variables), map(str, seen), self._pins):
            best = self._question(self._network.map_rbm, evidence, virtual_evidence).map()[units]
        else:
            best = self._question(self.rbm, evidence, virtual_evidence).marginal_map(units)
        return {v: self._states.ordered[v][state] for v, state in zip(variables, best, strict=True)}

    def max_marginal(
        self,
        variables: Iterable[Hashable] | None = None,
        evidence: NetworkEvidence = None,
        elimination_order: Any = "MinFill",
        show_progress: bool = True,
    ) -> float:
        """The probability, given the evidence, of the likeliest state of all the variables.

        Parameters
        ----------
        variables : list, optional
            As in pgmpy, the others are maximised over too, so the choice changes nothing.
        evidence, elimination_order, show_progress : optional
            As in `query`.

        Returns
        -------
        float
            Normalised, like every result here. pgmpy gives the state's weight.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> network = rp.to_markov_network(rp.RBM([[np.log(3)]], [0], [0]))
        >>> round(rp.RBMInference(network).max_marginal(["v0"]), 9)
        0.5
        """
        self._checked(() if variables is None else variables, evidence)
        rbm = self._network.map_rbm
        energy = float(rbm.energy(*States(rbm, self._question(rbm, evidence).map())))
        return math.exp(min(-energy - self._question(self.rbm, evidence).log_z, 0.0))

    def predict(
        self, data: pd.DataFrame, *, stochastic: bool = False, seed: checks.Seed = None
    ) -> pd.DataFrame:
        """Complete each row with the likeliest joint state of all that it lacks.

        Parameters
        ----------
        data : DataFrame
            Columns for some of the variables. Cells are the names of states, or missing.
        stochastic : bool, default False
            Take an exact draw for each row, in place of its likeliest state.
        seed : int or numpy Generator, optional
            The source of randomness for that.

        Returns
        -------
        DataFrame
            The rows and columns of `data`, then a column for each other variable.

        Raises
        ------
        InputError
            If a column or a state is unknown, or there is nothing to predict.

        Examples
        --------
        >>> import pandas as pd
        >>> import rbm_pgm as rp
        >>> network = rp.to_markov_network(rp.RBM([[2.0]], [0], [-1.0]))
        >>> rp.RBMInference(network).predict(pd.DataFrame({"v0": [0, 1]})).to_dict("list")
        {'v0': [0, 1], 'h0': [0, 1]}
        """
        rows = self._rows(data)
        if not rows.incomplete:
            raise InputError("nothing to predict: drop a column of the data, or leave cells empty")
        if stochastic:
            return rows.completed(rows.drawn(self._prior, checks.generator(seed)))
        return rows.completed(rows.likeliest(self._prior.replace(rbm=self._network.map_rbm)))

    def predict_probability(self, data: pd.DataFrame) -> pd.DataFrame:
        """For each row, the marginal of each variable that has no column.

        Parameters
        ----------
        data : DataFrame
            As in `predict`. Missing cells are summed out.

        Returns
        -------
        DataFrame
            With the index of `data`, and a column "variable_state" for each of their states.

        Raises
        ------
        InputError
            If a column or a state is unknown, or every variable has a column.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import rbm_pgm as rp
        >>> inference = rp.RBMInference(rp.to_markov_network(rp.RBM([[np.log(3)]], [0], [0])))
        >>> inference.predict_probability(pd.DataFrame({"v0": [0, 1]})).round(9).to_dict("list")
        {'h0_0': [0.5, 0.25], 'h0_1': [0.5, 0.75]}
        """
        rows = self._rows(data)
        if not rows.absent:
            raise InputError("nothing to predict: drop the columns whose probabilities you want")
        return rows.probabilities(self._prior)

    def _rows(self, data: pd.DataFrame) -> _NetworkRows:
        return _NetworkRows(data, self._states, self._units, self._question(self.rbm, {}).observed)

    def _checked(self, variables: Any, evidence: Any) -> list[Hashable]:
        if isinstance(variables, str) or not isinstance(variables, Iterable):
            raise InputError(f"variables must be a list, not {variables!r}")
        if evidence is not None and not isinstance(evidence, Mapping):
            raise InputError(f"evidence must map variables to states, not be {evidence!r}")
        variables = list(variables)
        for variable in [*variables, *(evidence or {})]:
            self._check_known(variable)
        if both := [variable for variable in variables if variable in (evidence or {})]:
            raise InputError(f"{listing(both)} cannot be in both variables and evidence")
        if len(set(variables)) < len(variables):
            raise InputError(f"a variable is named twice in {listing(variables)}")
        return variables

    def _check_known(self, variable: Hashable) -> None:
        if not isinstance(variable, Hashable) or variable not in self._units:
            raise InputError(f"unknown variable {variable!r}; there are {listing(self._units)}")

    def _question(self, rbm: RBM, evidence: NetworkEvidence, virtual: Any = None) -> Question:
        observations = [
            (rbm.names[self._units[variable]], self._states.index(variable, state))
            for variable, state in (evidence or {}).items()
        ]
        if virtual:
            soft = self._soft_terms(virtual if isinstance(virtual, Iterable) else [virtual])
            rbm = with_biases(rbm, rbm.biases + soft.bias)
            observations += soft.pins.items()
        merged = merge_evidence(self._pins.items(), observations)
        return self._prior.replace(rbm=rbm, observed=observed_states(rbm, merged))

    def _soft_terms(self, factors: Iterable[Any]) -> PairwiseModel:
        soft = PairwiseModel(self.rbm.names)
        for factor in factors:
            if not isinstance(factor, DiscreteFactor) or list(factor.cardinality) != [2]:
                raise InputError(
                    "virtual evidence must be a list of TabularCPD or DiscreteFactor objects, "
                    f"each over one binary variable, not {factor!r}"
                )
            (variable,) = factor.variables
            self._check_known(variable)
            self._states.check(factor, variable)
            soft.add_tables([self._units[variable]], log_tables([factor], 1, self._states), 1)
        return soft

    def _factor(self, variables: list[Hashable], table: Array) -> DiscreteFactor:
        listed, ordered = self._states.listed, self._states.ordered
        reversed_axes = tuple(k for k, v in enumerate(variables) if listed[v] != ordered[v])
        return stock_factor(
            variables, np.flip(table, reversed_axes), {v: listed[v] for v in variables}
        )


class _NetworkRows:
    """The rows of a table as evidence.

    Attributes
    ----------
    observed
        One int8 row over all units for each of the table's. It includes the pinned units.
    absent
        The variables that have no column.
    incomplete
        The variables that have a missing cell, and then the absent ones.
    """

    def __init__(
        self, data: pd.DataFrame, states: NetworkStates, units: Mapping[Hashable, int], pins: Array
    ) -> None:
        _check_columns(data, units)
        self._data, self._states, self._units = data, states, units
        self.observed = np.tile(pins, (len(data), 1))
        with_gaps = []
        for variable, column in data.items():
            cells, pin = self._cells(variable, column), pins[units[variable]]
            if pin == FREE:
                self.observed[:, units[variable]] = cells
            elif len(impossible := np.flatnonzero((cells != FREE) & (cells != pin))):
                row = data.index.tolist()[impossible[0]]
                raise InputError(
                    f"row {row!r} is impossible: a factor gives the state "
                    f"{states.ordered[variable][1 - pin]!r} of {variable!r} weight 0"
                )
            if (cells == FREE).any():
                with_gaps.append(variable)
        self.absent = [variable for variable in units if variable not in data.columns]
        self.incomplete = with_gaps + self.absent

    def likeliest(self, prior: Question) -> Array:
        """`observed`, completed with each row's MAP state."""
        filled, free = self.observed.copy(), np.flatnonzero((self.observed == FREE).any(axis=0))
        if len(free):
            filled[:, free] = likeliest_targets(prior, self.observed, free.tolist())
        return filled

    def drawn(self, prior: Question, rng: np.random.Generator) -> Array:
        """`observed`, completed with an independent draw for each row."""
        filled = self.observed.copy()
        distinct, inverse = np.unique(self.observed, axis=0, return_inverse=True)
        for row, places in pd.Series(inverse.ravel()).groupby(inverse.ravel()).indices.items():
            filled[places] = prior.replace(observed=distinct[row]).sample(len(places), rng)
        return filled

    def completed(self, filled: Array) -> pd.DataFrame:
        """The table with every variable, from rows over all units."""
        variables = [*self._data.columns, *self.absent]
        columns = (
            pd.Series(self._states.ordered[variable]).array.take(filled[:, self._units[variable]])
            for variable in variables
        )
        table = pd.DataFrame(dict(enumerate(columns)), self._data.index)
        return table.set_axis(pd.Index(variables, tupleize_cols=False), axis=1)

    def probabilities(self, prior: Question) -> pd.DataFrame:
        """A column for each state of each absent variable."""
        targets = [self._units[variable] for variable in self.absent]
        means, labels, columns = target_means(prior, self.observed, targets), [], []
        for variable, on in zip(self.absent, means.T, strict=True):
            for state in self._states.listed[variable]:
                labels.append(f"{variable}_{state}")
                columns.append(on if self._states.index(variable, state) else 1 - on)
        return pd.DataFrame(np.column_stack(columns), self._data.index, labels)

    def _cells(self, variable: Hashable, column: pd.Series) -> Array:
        codes, distinct = pd.factorize(column)
        indices = []
        for code, state in enumerate(distinct.tolist()):
            try:
                indices.append(self._states.index(variable, state))
            except InputError as error:
                row = self._data.index.tolist()[(codes == code).argmax()]
                raise InputError(f"row {row!r}: {error}") from None
        # A missing cell has the code −1, and so takes the last of these.
        return np.array([*indices, FREE], dtype=np.int8)[codes]


def _check_columns(data: pd.DataFrame, known: Mapping[Hashable, int]) -> None:
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"data must be a pandas DataFrame whose columns are variables, "
            f"not {type(data).__name__}"
        )
    if unknown := [column for column in data.columns if column not in known]:
        raise InputError(
            f"the data has columns that are not in the model, {listing(unknown)}; drop or rename "
            f"them. The variables are {listing(known)}"
        )
    if data.columns.has_duplicates:
        repeated = data.columns[data.columns.duplicated()]
        raise InputError(f"the data has two columns for {listing(repeated)}; drop one")
