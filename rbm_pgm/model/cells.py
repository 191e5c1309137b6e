"""What a cell of data means: a number, a word such as "yes", or a name of its unit's state."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm.model.names import meaning

MISSING_WORDS = frozenset(("", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "?"))
# Until it is checked, a cell is a float: NaN if it is missing, and this if it means nothing.
UNREADABLE = math.inf
# Text of this type can be compared as one integer a cell, which is many times faster.
SHORT_TEXT = np.dtype("S8")
# Unlike whole words, letters have no fixed meaning: a unit may have the states M and F.
_LETTERS = {"n": 0, "y": 1, "f": 0, "t": 1}


def cell_text(cell: Any) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def shown(cell: Any) -> Any:
    """A cell for a message."""
    with suppress(ValueError):  # A file's short cells come as bytes, numbers too.
        cell = float(cell) if isinstance(cell, bytes) else cell
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return int(cell)
    return cell_text(cell).strip()[:30] if isinstance(cell, str | bytes) else cell


def folded(cell: Any) -> str:
    """A cell's text, less what does not matter: letter case, outer spaces and quotes."""
    return unicodedata.normalize("NFC", cell_text(cell)).strip().strip('"').casefold()


def word_state(cell: Any) -> int | None:
    """The state that a word such as "yes" or "F" stands for, where the unit has no other names."""
    return _LETTERS.get(folded(cell), meaning(folded(cell)))


def cell_number(cell: Any, threshold: float | None = None) -> float:
    """The number for a cell. A threshold turns numbers into 0 and 1, and leaves words alone."""
    try:
        is_number = isinstance(cell, Real | np.bool_)
        number = float(cell if is_number else folded(cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        state = math.nan if folded(cell) in MISSING_WORDS else word_state(cell)
        return UNREADABLE if state is None else state
    if threshold is None or not math.isfinite(number) or isinstance(cell, bool | np.bool_):
        return number
    return float(number > threshold)


def is_word(cell: Any) -> bool:
    """Whether it is text that is neither a number nor a missing cell."""
    is_text = isinstance(cell, str | bytes)
    return is_text and (cell_number(cell) == UNREADABLE or _is_yes_or_no(cell))


def is_bit_string(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) > 1 and not cell.strip("01")


def is_spin(names: Sequence[Any]) -> bool:
    return names[0] in (-1, "-1", "−1")


def mean_no_and_yes(names: Sequence[Any]) -> bool:
    """Whether these names of the states 0 and 1 would be read as those in any column."""
    return list(map(word_state, names)) == [0, 1]


def named_number(cell: Any, names: Sequence[Any], threshold: float | None = None) -> float:
    """The number for a cell of a unit that has its own names for 0 and 1, which come first."""
    spellings: list[Callable[[Any], Any]] = [cell_text, folded]
    if math.isfinite(cell_number(cell)) and abs(cell_number(cell)) not in (0, 1):
        spellings.append(cell_number)  # 5.0 is the state named 5.
    for spelling in spellings if cell is not None and str(cell) not in ("nan", "<NA>") else ():
        if (own := list(map(spelling, names))).count(spelling(cell)) == 1:
            return own.index(spelling(cell))
    # Beside the names M and F, neither T nor "no" has a clear meaning.
    is_reversed = word_state(names[0]) == 1 or word_state(names[1]) == 0
    is_doubtful = folded(cell) in _LETTERS or (is_reversed and _is_yes_or_no(cell))
    return UNREADABLE if is_doubtful else cell_number(cell, threshold)


def word_number(cell: Any, words: Sequence[str | None]) -> float:
    """The number for a cell of a column that may hold only these two words."""
    if mean_no_and_yes(words):
        return named_number(cell, words)
    own = [word and folded(word) for word in words]
    if folded(cell) in own:
        return own.index(folded(cell))
    return math.nan if folded(cell) in MISSING_WORDS else UNREADABLE


def names_from(first: str, second: str | None = None) -> tuple[Any, Any] | None:
    """The names of states 0 and 1 for a column that starts with these words, if it has any.

    A file is read once, so `first` must keep the state that it had before `second` was seen.
    """
    if (state := word_state(first)) is None:
        return first, second
    # Two words of one meaning, such as yes and true, name no pair of states. Two single letters,
    # such as F and N, may be categories, and so they do.
    if second is None or (word_state(second) == state and len(first + second) > 2):
        return None
    return (second, first) if state else (first, second)


def sorted_states(names: Sequence[str]) -> tuple[str, str]:
    """Two words as the names of 0 and 1: by their meanings, and else in alphabetical order."""
    rank = {0: 0, None: 1, 1: 2}
    first, second = sorted(names, key=lambda name: (rank[word_state(name)], folded(name)))
    return first, second


def distinct_cells(column: Array) -> Iterable[Any]:
    """A column's values, in the order of their first cells."""
    with suppress(TypeError):  # A cell such as a list cannot be looked up.
        return dict.fromkeys(column.tolist())
    return column


def cell_numbers(cells: Array, number_of: Callable[[Any], float] = cell_number) -> Array:
    """The number for each of an array of cells. Cells repeat, so each is worked out only once."""
    if cells.dtype == SHORT_TEXT:
        codes = cells.view(np.uint64)
        # With so few distinct values, sorting finds them much faster than np.unique's hashing.
        ordered = np.sort(codes, axis=None)
        distinct = np.append(ordered[:-1][ordered[:-1] != ordered[1:]], ordered[-1:])
        known = np.array(list(map(number_of, distinct.view(SHORT_TEXT).tolist())), np.float64)
        known = known.astype(np.int8) if np.isin(known, (-1, 0, 1)).all() else known
        return known.take(distinct.searchsorted(codes))
    flat = cells.ravel().tolist()
    with suppress(TypeError):  # A cell such as a list cannot be looked up.
        number_of = {cell: number_of(cell) for cell in set(flat)}.__getitem__
    return np.fromiter(map(number_of, flat), np.float64, len(flat)).reshape(cells.shape)


def _is_yes_or_no(cell: Any) -> bool:
    return folded(cell).isalpha() and word_state(cell) is not None
