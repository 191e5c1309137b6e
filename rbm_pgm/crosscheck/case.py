"""What one cross-check asks about: the user's arguments, and the units, states and rows chosen."""

from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Budget
from rbm_pgm.adapters.embedding import Embedding
from rbm_pgm.crosscheck.definition import Definition
from rbm_pgm.engines.base import MAP, Task
from rbm_pgm.inference.question import ask
from rbm_pgm.model.inputs import FREE, Evidence, rows_for

# Expected CD-k is compared for k = 1 and for this k.
LONG_CHAIN = 10

_TABLE_UNITS = 3
# Random states all leave a given edge off with a chance of (3/4)^64, or 1e-8.
_PROBE_STATES = 64
_STARTS_WITHOUT_DATA = 4
# So many draws show any error of 0.1 in a marginal. A large model gets fewer, to bound their size.
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_DRAWN_CELLS = 3000, 100, 5_000_000
_COMPARED_USER_ROWS = 4
# Enough rows for a sweep that they share to be the cheapest method on most dense models.
_ROWS_PER_GAP_PATTERN = 8


class TableWithGaps(NamedTuple):
    """A table as it was given, the same as an array, and the indices of the rows to compare.

    The method that answers a row depends on the rest of its table, and a witness takes one
    inference a row. So the user's side answers the whole table, and a few rows are compared.
    """

    data: Any
    cells: Array
    compared: Array

    @property
    def rows(self) -> Array:
        return self.cells[self.compared]

    def shortened(self) -> "TableWithGaps":
        """The compared rows alone."""
        return TableWithGaps(self.rows, self.rows, np.arange(len(self.compared)))


class Case:
    """The user's arguments, with what is chosen from them to ask about.

    Attributes
    ----------
    network
        The model, with any hidden units that were added to make it an RBM. They come last.
    table_units
        A few neighbouring free units, from both layers where there are any, and an observed one.
    complete
        The data's complete rows, in the order of the units.
    tables_with_gaps
        The user's own table if it has missing cells, and last a copy in which some are blanked.
    required
        The comparisons without which there is no check. The first is log Z.
    """

    def __init__(
        self, network: Embedding, evidence: Evidence, data: Any, budget: Budget | None
    ) -> None:
        self.network, rbm = network, network.rbm
        self.budget = ask(rbm, evidence, budget=budget).budget  # This checks the arguments.
        self.rbm, self.definition, self.data = rbm, Definition(rbm), data
        self.evidence = {} if evidence is None else dict(evidence.items())
        self.observed = self.definition.observed(self.evidence)
        self.unobserved = np.full_like(self.observed, FREE)
        self.table_units = self._choose_table_units()
        self.table_names = [self.definition.names[unit] for unit in self.table_units]
        draws = _MOST_DRAWN_CELLS // max(len(self.observed), 1)
        self.draws = max(min(draws, _MOST_DRAWS), _FEWEST_DRAWS)
        self.required, self.complete = ["log Z"], np.empty((0, rbm.shape[0]))
        self.tables_with_gaps: list[TableWithGaps] = []
        if data is not None:
            rows = rows_for(rbm, data, missing="marginalize")
            plain = self.definition.plain_rows(data)
            cells = rows.to_array(np.float32) if plain is None else plain
            incomplete = (cells != cells).any(axis=1)
            self.complete, self.tables_with_gaps = cells, [_blanked_table(cells)]
            if incomplete.any():
                self.complete = cells[~incomplete]
                self.tables_with_gaps.insert(0, _users_table(data, cells))
            self.required.append("likelihood" if len(self.complete) else "likelihood with gaps")

    def is_rbm(self) -> bool:
        return not self.network.has_added

    def has_known_layers(self) -> bool:
        return self.is_rbm() and not self.rbm.layers_guessed

    def has_visible_layer(self) -> bool:
        return self.has_known_layers() and self.definition.m > 0

    def has_free_units(self) -> bool:
        return bool(self.table_units)

    def has_data(self) -> bool:
        return self.data is not None and self.definition.m > 0

    def suits_torch(self) -> bool:
        return self.is_rbm() and self.definition.is_dense and find_spec("torch") is not None

    @property
    def starts(self) -> Array:
        """The rows from which chains start: the complete ones, or else a few fixed random ones."""
        return self.complete if len(self.complete) else self.probe_layers[0][:_STARTS_WITHOUT_DATA]

    @property
    def starts_as_given(self) -> Any:
        """The same rows, in the user's own container if they are the whole of it."""
        return self.data if len(self.tables_with_gaps) == 1 else self.starts

    @property
    def own_units(self) -> slice:
        """The units of the user's network, without those that were added."""
        return slice(len(self.network.variables))

    @cached_property
    def map_task(self) -> Task:
        """A witness's task for the MAP state of `own_units`, with any added units summed out."""
        free = tuple(np.flatnonzero(self.observed[self.own_units] == FREE).tolist())
        return Task("marginal_map", free) if self.network.has_added and free else MAP

    def energies(self, states: Array) -> Array:
        """The energy of each state of all units, with any added units summed out."""
        added = len(self.observed) - len(self.network.variables)
        return -self.definition.log_weights(states, summed=added)

    @property
    def free_table_units(self) -> tuple[int, ...]:
        return tuple(unit for unit in self.table_units if self.observed[unit] == FREE)

    @cached_property
    def probe_states(self) -> Array:
        """States of all units at which energies are compared, enough to meet every edge."""
        shape = _PROBE_STATES, len(self.observed)
        return np.random.default_rng(0).integers(0, 2, shape, dtype=np.int8)

    @cached_property
    def direction(self) -> Array:
        """A random direction in parameter space: an entry for each edge, then for each unit."""
        size = len(self.definition.rows) + len(self.observed)
        return np.random.default_rng(0).uniform(-1, 1, size)

    @property
    def probe_layers(self) -> list[Array]:
        """The visible and the hidden part of `probe_states`."""
        return np.split(self.probe_states, [self.definition.m], axis=1)

    @property
    def one_hot_pairs(self) -> list[list[Array]]:
        """For each compared row of the blanked table, its evidence with each of two labels."""
        rows = self.tables_with_gaps[-1].rows
        return [[self.given_row(np.append(row[:-2], on)) for on in np.eye(2)] for row in rows]

    def given_row(self, row: Array) -> Array:
        """A row's cells as evidence."""
        seen = np.where(np.isnan(row), FREE, row).astype(np.int8)
        return np.append(seen, self.unobserved[self.definition.m :])

    def _choose_table_units(self) -> tuple[int, ...]:
        model, free = self.definition, self.observed == FREE
        free[len(self.network.variables) :] = False
        ends = np.column_stack([model.columns + model.m, model.rows])
        # Hidden first and out of order, so that a table with its axes mixed up is caught.
        neighbours = ends[free[ends].all(axis=1)][:_TABLE_UNITS].ravel().tolist()
        others = np.flatnonzero(free)[::-1][:_TABLE_UNITS].tolist()
        chosen = list(dict.fromkeys(neighbours + others))[:_TABLE_UNITS]
        observed = np.flatnonzero(self.observed != FREE)[:1].tolist()
        return (chosen[0], *observed, *chosen[1:]) if chosen else ()


def _users_table(data: Any, cells: Array) -> TableWithGaps:
    """The user's table, compared on rows from those with the fewest gaps to those with the most."""
    counts = (cells != cells).sum(axis=1)
    ranked = np.argsort(counts, kind="stable")
    complete, incomplete = np.split(ranked, [np.count_nonzero(counts == 0)])
    spread = incomplete[np.linspace(0, len(incomplete) - 1, _COMPARED_USER_ROWS).astype(int)]
    return TableWithGaps(data, cells, np.union1d(complete[:1], spread))


def _blanked_table(cells: Array) -> TableWithGaps:
    """Rows of the data with cells blanked in three ways, to reach each method for tables.

    Some rows lack the same half of their cells, some a random half, and the rest only the last two,
    which all rows lack because they serve as targets. One row of each kind is compared.
    """
    taken = np.linspace(0, len(cells) - 1, _ROWS_PER_GAP_PATTERN).astype(int)
    made = np.tile((cells[taken] == 1).astype(np.float64), (3, 1))
    same, own, _ = np.split(made, 3)
    same[:, cells.shape[1] // 2 :] = np.nan
    own[np.random.default_rng(0).random(own.shape) < 0.5] = np.nan
    made[:, -2:] = np.nan
    return TableWithGaps(made, made, np.arange(len(taken) - 1, len(made), len(taken)))
