"""Rows of binary data in any container, checked and converted a block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array, distinct_rows, slices
from rbm_pgm._support.checks import real_array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.model.cells import is_word, mean_no_and_yes, sorted_states
from rbm_pgm.model.columns import WantedUnits, are_default_labels
from rbm_pgm.model.containers import LabelledTable, in_order_of
from rbm_pgm.model.table_reader import TableReader

_BLOCK_CELLS = 1 << 18
_FEWEST_BLOCK_ROWS = 64


class Rows:
    """One row or many, from anything that `LabelledTable` takes, as states of some units.

    Parameters
    ----------
    wanted
        The units that the columns stand for. None takes every column.
    row_weights
        Non-negative weights, one a row.
    allow_missing, probabilities
        As in `TableReader`.
    label
        What messages call the data.
    row_by_row
        Each row gets its own answer, so a column of counts does no harm.

    Attributes
    ----------
    names
        The labels of all the data's columns, unless it has none or they are 0, 1, 2, ….
    state_names
        With no model: by column, the two words that it holds.
    weights, shares
        The weights in the rows' order, or None; and each row's share of the total.
    """

    def __init__(
        self,
        data: Any,
        wanted: WantedUnits | None = None,
        row_weights: Any = None,
        allow_missing: bool = False,
        label: str = "data",
        *,
        probabilities: bool = False,
        row_by_row: bool = False,
    ) -> None:
        self.table = table = LabelledTable(data, label)
        self.single, self.count, self.index = table.single, table.count, table.index
        self.allow_missing, wanted = allow_missing, wanted or WantedUnits()
        self.width = table.width if wanted.units is None else len(wanted.units)
        if self.count == 0 or (self.single and table.width == 0 and wanted.units != ()):
            raise InputError(f"{label} has no rows")
        self.names = None if are_default_labels(table.labels or ()) else table.labels
        row_weights = in_order_of(self.index, row_weights, "row_weights")
        self.weights = weights = _checked_weights(row_weights, self.count)
        self.shares = np.ones(self.count) if weights is None else weights / weights.max()
        self.shares /= self.shares.sum()
        _check_doubtful_labels(table, wanted, label)
        try:
            self.reader = TableReader(
                table,
                wanted,
                allow_missing,
                probabilities=probabilities,
                refuse_counts=row_weights is None and not row_by_row,
            )
        except InputError as error:
            shape = f" of shape {table.given_shape}" if len(table.given_shape) > 2 else ""
            raise InputError(f"{label}{shape}: {error}") from None
        self.state_names = self._find_state_names(data) if wanted.state_names is None else {}

    def blocks(self, cells_per_row: int = 0) -> Iterator[tuple[slice, Array]]:
        """Checked float64 blocks and their ranges, with fewer rows each if they grow wider."""
        for rows in self._row_ranges(cells_per_row):
            yield rows, self._checked(rows).astype(np.float64, copy=False)

    def states(self, rows: slice) -> Array:
        """A run of rows, checked, as int8 with −1 for a missing cell."""
        cells = self._checked(rows)
        if cells.dtype.kind == "f":
            cells = (cells == 1).view(np.int8) - np.isnan(cells).view(np.int8)
        return cells.astype(np.int8, copy=False)

    def to_array(self, dtype: Any = np.int8) -> Array:
        """All the rows. A missing cell is NaN or, in an integer type, −1."""
        array = np.empty((self.count, self.width), dtype)
        for rows in self._row_ranges(0):
            array[rows] = self._checked(rows) if array.dtype.kind == "f" else self.states(rows)
        return array

    def distinct(self) -> tuple[Array, Array]:
        """The distinct rows as int8, and each one's share of the total weight."""
        rows = self.to_array()
        first, inverse = distinct_rows(rows)
        return rows[first], np.bincount(inverse, self.shares)

    def _find_state_names(self, data: Any) -> dict[int, tuple[str, str]]:
        """Text is read once to find the words of each column, and by those names from then on."""
        if self.table.cells(slice(1), self.reader.columns).dtype.kind not in "biuf":
            for rows in self._row_ranges(0):
                self._checked(rows)
        # A categorical column knows both its words, even if these rows have only one.
        for position, pair in self.reader.state_names.items():
            if None in pair and getattr(data, "ndim", 0) == 2 and hasattr(data, "iloc"):
                words = tuple(getattr(data.dtypes.iloc[position], "categories", ()))
                if len(words) == 2 and all(map(is_word, words)):
                    self.reader.state_names[position] = words
        self.reader.settle_state_names()
        names = {k: sorted_states(pair) for k, pair in sorted(self.reader.state_names.items())}
        self.reader.state_names = names
        # `load_data` has turned yes and no into 1 and 0, and left the words with the frame.
        noted = data.attrs.get("state_names", {}) if hasattr(data, "iloc") else {}
        pairs = enumerate(map(noted.get, self.table.labels or ()))
        return {k: tuple(pair) for k, pair in pairs if pair and mean_no_and_yes(pair)} | names

    def _row_ranges(self, cells_per_row: int) -> Iterator[slice]:
        step = max(_FEWEST_BLOCK_ROWS, _BLOCK_CELLS // max(self.width, cells_per_row, 1))
        return slices(self.count, step)

    def _checked(self, rows: slice) -> Array:
        reader = self.reader
        return reader.states(self.table.block(rows, reader.columns, reader.count_columns))


def _check_doubtful_labels(table: LabelledTable, wanted: WantedUnits, label: str) -> None:
    labels, units = table.labels or [], wanted.units or ()
    if table.has_range_labels and labels != list(units) and set(labels) == set(units):
        raise InputError(
            f"{label} has pandas's default labels, and the units are named {listing(units)}; pass "
            f"{label}.rename(columns=str) to go by name, or {label}.to_numpy() to go by position"
        )
    index = table.index if table.index is not None and table.count == len(units) > 1 else ()
    if len(index) and set(index) == set(units) != set(labels):
        raise InputError(f"the rows of {label} are labelled with the units' names; pass {label}.T")


def _checked_weights(row_weights: Any, count: int) -> Array | None:
    if row_weights is None:
        return None
    weights = np.atleast_1d(real_array(row_weights, "row_weights")).astype(np.float64)
    if weights.shape != (count,):
        raise InputError(f"row_weights has shape {weights.shape}, for {count} rows")
    wrong = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if wrong.size:
        raise InputError(
            f"row_weights[{wrong[0]}] is {weights[wrong[0]]}; each must be finite and not negative"
        )
    if not weights.any():
        raise InputError("row_weights are all 0")
    return weights
