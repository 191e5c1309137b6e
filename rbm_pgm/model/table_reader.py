"""From a table's cells to its units' states. Files and tables in memory both go through here."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.model import cells as cell
from rbm_pgm.model.columns import COUNT_LABELS, WantedUnits, find_columns, non_unit_columns
from rbm_pgm.model.containers import Block
from rbm_pgm.model.names import meaning

TABLE_SHAPE = (
    "Units are binary, and a table has one row for each case and one column for each unit."
)


class TableReader:
    """Finds the units' columns in one table, and turns its blocks into zeros and ones.

    Parameters
    ----------
    table
        Anything with the `labels`, `width` and `has_order` of a `LabelledTable`.
    allow_missing, probabilities
        Let missing cells through, as NaN; let numbers between 0 and 1 through.
    refuse_counts
        Whether a column of counts that is left aside would make the result wrong.
    threshold, skipped, ignore_advice
        For a file: the threshold, the columns that are not data, and a function that words the
        advice to leave out more of them. A table in memory has none, and gets advice for pandas.

    Attributes
    ----------
    units, columns
        The units that have a column, pinned ones last, and those columns. With no model, every
        column is read. A *position* is an index into these.
    count_columns
        Other columns whose labels say that they count the rows. Blocks must bring them as `extra`.
    state_names
        By position, the names of states 0 and 1: the model's or, with none, the words seen so far.
    """

    def __init__(
        self,
        table: Any,
        wanted: WantedUnits,
        allow_missing: bool = False,
        *,
        probabilities: bool = False,
        refuse_counts: bool = False,
        threshold: float | None = None,
        skipped: Collection[int] = (),
        ignore_advice: Callable[[list[int], bool], str] | None = None,
    ) -> None:
        self._allow_missing, self._probabilities = allow_missing, probabilities
        self._labels, self._threshold, self._ignore_advice = table.labels, threshold, ignore_advice
        self._wanted, self._has_model = wanted, wanted.state_names is not None
        leave_out = ignore_advice([], True) if ignore_advice else "drop any index, label or count"
        self.units, self.columns = find_columns(table, skipped, wanted, leave_out)
        self.count_columns = [
            column
            for column, label in enumerate(table.labels or () if refuse_counts else ())
            if label.strip().lower() in COUNT_LABELS and column not in {*skipped, *self.columns}
        ]
        names = wanted.state_names or {}
        named = enumerate(self.units if names else ())
        self.state_names: dict[int, Any] = {k: names[unit] for k, unit in named if unit in names}
        self._pins = [unit for unit in self.units if unit in wanted.pinned] if wanted.pinned else []
        self._is_spin, self._has_zero = np.zeros((2, len(self.columns)), dtype=bool)
        self._is_spin[[k for k, pair in self.state_names.items() if cell.is_spin(pair)]] = True
        self._first_minus: dict[bool, str] = {}  # Its place, among spins and among other units.
        self._first_words: dict[int, dict[str, str]] = {}
        self._seen_row = np.empty(0)
        self._unnamed: Sequence[int] = () if self._has_model else range(len(self.columns))

    def states(self, block: Block) -> Array:
        """The wanted units' cells as 0, 1 or NaN. They are not copied if they are that already."""
        for column in self.count_columns:
            if len(rows := np.flatnonzero(cell.cell_numbers(block.extra[column]) != 1)):
                way = "repeat each row that often, or pass the column as row_weights, or drop it"
                way = self._ignore_advice([column], True) if self._ignore_advice else way
                raise InputError(f"{block.place(rows[0], column)} may count its row; {way}")
        states = self._checked(self._numbers(block.cells), block)
        # Beside 0, −1 may mark a gap or a third state. Only a spin's own −1 is beyond doubt.
        for is_spin, place in self._first_minus.items():
            if (self._has_zero[self._is_spin] if is_spin else self._has_zero).any():
                raise InputError(
                    f"{place} holds -1, and other cells hold 0; a table is of 0 and 1, or of "
                    "-1 and +1. If -1 marks a missing cell, make it NaN"
                )
        states = self._without_pins(states, block) if self._pins else states
        if states.shape[1] >= len(units := self._wanted.units or ()):
            return states
        spread, read = np.full((len(states), len(units)), np.nan, np.float32), set(self.units)
        spread[:, [unit in read for unit in units]] = states
        return spread

    def settle_state_names(self) -> None:
        """After the last block: look for no more names, and refuse a column of a single word."""
        self._unnamed = ()
        for position, pair in self.state_names.items():
            if None in pair:
                model = "units=rbm" if self._ignore_advice else "start=rbm"
                raise InputError(
                    f"column {self._label(position)!r} has only the value {pair[0]!r}, so its "
                    f"other state has no name. {TABLE_SHAPE} Read it with a model that names both "
                    f"({model}), or {self._leave_out([], False)}"
                )

    def _numbers(self, cells: Array) -> Array:
        """Each cell as a number, after any threshold and names of states, but not yet checked."""
        threshold, is_text, numbers = self._threshold, cells.dtype.kind not in "biuf", cells
        if is_text:
            numbers = cell.cell_numbers(cells, partial(cell.cell_number, threshold=threshold))
            self._find_names(cells)
        elif threshold is not None:
            is_finite, above = np.isfinite(cells), cells > threshold
            numbers = above if is_finite.all() else np.where(is_finite, above, cells)
        columns_with: dict[Any, list[int]] = {}
        for position, pair in self.state_names.items():
            columns_with.setdefault(pair, []).append(position)
        for pair, positions in columns_with.items():
            has_numbers = not (self._has_model and all(map(cell.is_word, pair)))
            if (is_text or has_numbers) and list(map(meaning, pair)) != [0, 1]:
                named = partial(cell.named_number, names=pair, threshold=threshold)
                read = named if self._has_model else partial(cell.word_number, words=pair)
                numbers = numbers.astype(np.float64, copy=numbers is cells)
                numbers[:, positions] = cell.cell_numbers(cells[:, positions], read)
        return numbers

    def _find_names(self, cells: Array) -> None:
        """Search the columns that have no names yet, bar those that only repeat an earlier cell."""
        is_same = np.zeros(cells.shape[1], dtype=bool)
        if self._unnamed and cells.dtype == self._seen_row.dtype == cell.SHORT_TEXT:
            is_same = (cells.view(np.uint64) == self._seen_row.view(np.uint64)).all(axis=0)
        self._unnamed = [
            k for k in self._unnamed if is_same[k] or self._lacks_names(k, cells[:, k])
        ]
        self._seen_row = cells[0].copy()

    def _lacks_names(self, position: int, column: Array) -> bool:
        """Name a column's states after its first two words. Say if it needs another block."""
        words = self._first_words.setdefault(position, {})
        for value in cell.distinct_cells(column):
            if cell.is_word(value):
                words.setdefault(cell.folded(value), cell.cell_text(value).strip())
            elif not np.isnan(cell.cell_number(value)):
                return False
            if len(words) == 2:
                break
        if words and (pair := cell.names_from(*words.values())):
            self.state_names[position] = pair
        return len(words) < 2

    def _checked(self, numbers: Array, block: Block) -> Array:
        if _are_bits(numbers, self._allow_missing):
            if not self._has_zero.all():
                self._has_zero |= (numbers == 0).any(axis=0)
            return numbers
        minus, is_missing = numbers == -1, np.isnan(numbers)
        low = (numbers >= 0) & (numbers < 1) if self._probabilities else numbers == 0
        if (wrong := ~(low | minus | (numbers == 1) | is_missing)).any():
            raise InputError(self._not_binary(block, numbers, wrong))
        if is_missing.any() and not self._allow_missing:
            raise InputError(
                f"{self._place(block, is_missing)} is missing; scoring and training sum such "
                'cells out with missing="marginalize", and impute fills them in'
            )
        self._has_zero |= low.any(axis=0)
        for is_spin in {False, True} - self._first_minus.keys():
            if (found := minus & (self._is_spin == is_spin)).any():
                self._first_minus[is_spin] = self._place(block, found)
        return np.maximum(numbers, 0)

    def _without_pins(self, states: Array, block: Block) -> Array:
        free, pinned = states.shape[1] - len(self._pins), self._wanted.pinned
        ruled_out = [np.nan] * free + [1 - pinned[unit] for unit in self._pins]
        if (contradicts := states == ruled_out).any():
            unit = self.units[contradicts.argmax() % len(self.units)]
            raise InputError(
                f"{self._place(block, contradicts)} holds {1 - pinned[unit]}, but the model pins "
                f"{unit!r} at {pinned[unit]}, so the row is impossible; leave out such rows"
            )
        return states[:, :free]

    def _not_binary(self, block: Block, numbers: Array, wrong: Array) -> str:
        """The error for the first wrong cell, with its column's values and the ways forward."""
        row, position = divmod(int(wrong.argmax()), wrong.shape[1])
        column = list(map(cell.shown, block.cells[:, position].tolist()))
        present = [value for value in column if not np.isnan(cell.cell_number(value))]
        values = list({str(value): value for value in present}.values())
        values.sort(key=lambda value: (cell.cell_number(value), str(value)))
        own = self.state_names.get(position) if self._has_model else None
        lead = (
            f"{self._place(block, wrong)} holds {column[row]!r}, which is not "
            + ("between 0 and 1" if self._probabilities else "0 or 1")
            + (f", nor {own[0]!r} or {own[1]!r}" if own else "")
            + f"; the column has the values {listing(values)}. {TABLE_SHAPE}"
        )
        if not self._ignore_advice and all(map(cell.is_bit_string, values)):
            return f"{lead} Split bit strings into cells, as with [list(bits) for bits in data]"
        bad, width = np.flatnonzero(wrong.any(axis=0)).tolist(), wrong.shape[1]
        if way := self._threshold_advice(numbers, bad):
            return f"{lead} If the values are amounts, {way}"
        if self._has_model:
            naming = f", or name its states, as in rbm.replace(state_names={{unit: {(*values,)}}})"
            return f"{lead} Correct the cell{naming if len(values) == 2 else ''}"
        has_words = bool(np.isinf(numbers[row, position]))
        ways = ["recode the column as 0 and 1" if len(values) == 2 else "correct the cell"]
        if 2 < len(values) < len(present) and (has_words or len(bad) < width):
            gaps = ", dummy_na=True" if len(present) < len(column) else ""
            encode = f"pd.get_dummies(data, columns=[{self._label(position)!r}]{gaps})"
            ways.append(f"give each of several categories a column of its own, with {encode}")
        if len(bad) < width:
            ways.append(self._leave_out(bad, not has_words))
        can_be_mended = len(values) <= 2 or len(ways) > 1
        return f"{lead} You can {'; or '.join(ways)}" if can_be_mended else lead.removesuffix(".")

    def _threshold_advice(self, numbers: Array, bad: list[int]) -> str | None:
        """A threshold applies if one would split every column that varies, bar a few others."""
        aside = set(np.flatnonzero(np.isinf(numbers).any(axis=0)).tolist())
        if not self._has_model:
            labels = self._labels and [self._labels[column] for column in self.columns]
            aside.update(non_unit_columns(numbers, labels))
        if aside.issuperset(bad) or 2 * len(aside) >= numbers.shape[1]:
            return None
        amounts = np.delete(numbers, list(aside), axis=1)
        lowest, highest = np.fmin.reduce(amounts), np.fmax.reduce(amounts)
        if (varies := lowest < highest).any() and lowest[varies].max() >= highest[varies].min():
            return None
        distinct = np.unique(amounts[np.isfinite(amounts)])
        threshold = f"{distinct.mean():g}" if len(distinct) == 2 else "T"
        # Unlike `data > threshold`, heaviside keeps the missing cells missing.
        way = (
            f"threshold={threshold}"
            if self._ignore_advice
            else f"np.heaviside(data - {threshold}, 0)"
        )
        first = f"{self._leave_out(aside, True)}; then " if aside and not self._has_model else ""
        return f"{first}read those above a threshold as 1 and the rest as 0, with {way}"

    def _leave_out(self, positions: Collection[int], may_count: bool) -> str:
        """The advice for leaving out these columns, and any that hold a single word."""
        positions = sorted({*positions, *(k for k, s in self.state_names.items() if None in s)})
        if self._ignore_advice:
            return self._ignore_advice([self.columns[k] for k in positions], may_count)
        return f"drop {listing(map(self._label, positions))}"

    def _label(self, position: int) -> str | int:
        return self._labels[self.columns[position]] if self._labels else self.columns[position]

    def _place(self, block: Block, found: Array) -> str:
        """Where the first of the cells that `found` marks is."""
        row, position = divmod(int(found.argmax()), found.shape[1])
        return block.place(row, self.columns[position])


def _are_bits(numbers: Array, allow_missing: bool) -> bool:
    """Whether all are 0, 1 or allowed to be missing, as they nearly always are."""
    if numbers.dtype.kind != "f":
        return numbers.min(initial=0) >= 0 and numbers.max(initial=0) <= 1
    others = numbers.size - np.count_nonzero(numbers == 0) - np.count_nonzero(numbers == 1)
    return not others or (allow_missing and others == np.isnan(numbers).sum())
