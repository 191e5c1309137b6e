"""What the first lines of a delimited file say: the separator, the header, where data starts.

A line is set aside only if it cannot be data. Where it could be either, the user is asked.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import from_spreadsheet, listing
from rbm_pgm.model.cells import cell_number, folded, is_word, word_state
from rbm_pgm.model.columns import WantedUnits, match_names
from rbm_pgm.model.table_reader import TABLE_SHAPE

COMMENT = "# "
# A quote opens a cell only at its start, so that the one in 5" does not.
QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+(?P<closed>"?)')


class DataOptions(NamedTuple):
    """How to read a file of data. `load_data` describes most of them."""

    threshold: float | None = None
    header: bool | None = None
    ignore: Sequence[int | str] = ()
    counts: int | str | None = None
    key: str | None = None
    transpose: bool = False
    format: str | None = None
    wanted: WantedUnits = WantedUnits()
    allow_missing: bool = True
    keep_others: bool = False  # Also return the columns that are no units, as they stand.
    named_only: bool = False  # Read the wanted units that the labels name or, if none, all columns.


class FileLayout(NamedTuple):
    separator: str  # A space stands for any run of white space.
    skipped: int  # How many of the lines given are not data.
    width: int
    columns: range  # Those that are neither an index nor left by trailing separators.
    labels: list[str] | None = None


def split(text: str, separator: str) -> list[str]:
    """The cells of one row. Outer spaces are kept only inside quotes."""
    if separator == " ":
        text = text.strip().replace("\t", " ")
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    stripped = list(map(str.strip, cells))
    if '"' not in text or stripped == cells:
        return stripped
    return [c if '"{}"'.format(c.replace('"', '""')) in text else c.strip() for c in cells]


def find_layout(lines: Sequence[tuple[int, str]], options: DataOptions) -> FileLayout:
    """Interpret the first non-blank lines, each given with its number."""
    texts = [text for _, text in lines]
    while texts and not texts[-1].strip(' \t\r\n;,|"'):
        texts.pop()
    if not texts:
        raise InputError("it has no rows")
    comments = next((k for k, text in enumerate(texts) if not text.startswith(COMMENT)), 0)
    separator = _separator([text.rstrip() for text in texts[comments:]])
    rows = [split(text.removeprefix(COMMENT), separator) for text in texts[:comments]]
    rows += [split(text, separator) for text in texts[comments:]]
    width = Counter(map(len, reversed(rows[comments:]))).most_common(1)[0][0]
    first_rows, header = _FirstRows(rows, width, options), options.header
    has_comment_header = comments and header is not False and first_rows.heads_table(comments - 1)
    top = comments - 1 if has_comment_header else comments
    untitled = (k for k in range(top, len(rows)) if any(rows[k]) and not first_rows.is_title(k))
    first = next(untitled, None)
    if first is None:
        raise InputError("it has no rows")
    if header is None:
        is_named = first < comments or _is_alone_in_quotes(texts[first:], rows[first], width)
        header = is_named or first_rows.is_header(first, lines[first][0])
    if header:
        labels = _labels(texts[first], separator, width, first < comments, options)
        # R gives its row names no heading.
        if len(labels) == width - 1 and _has_row_names(texts[first + 1 :], rows[first + 1 :]):
            labels = ["", *labels]
        columns = _headed(labels, width, lines[first][0])
        return FileLayout(separator, first + 1, width, columns, labels)
    # An empty last column comes from trailing separators, unless the model has a unit for it.
    filled = [row for row in rows[first:] if any(row)]
    is_padded = not any(row[-1] for row in filled) and not first_rows.has_width_of_units
    is_padded &= any(row[-2:-1] != [""] for row in filled)
    if is_padded and len(filled) == 1 and not options.wanted.units:
        doubt = f"line {lines[first][0]} ends in a separator, which could mark a missing cell"
        raise InputError(f"{doubt}; write NA after it, or delete it")
    # Rows of bare separators are blank lines above a title, and otherwise left as data.
    skipped = next((k + 1 for k in reversed(range(first)) if any(rows[k])), 0)
    return FileLayout(separator, skipped, width, range(width - is_padded))


def _separator(texts: Sequence[str]) -> str:
    """The one that cuts the most lines into equally many cells, if that is half of them."""
    texts = [QUOTED_CELL.sub("", text) if '"' in text else text for text in texts]
    counts = Counter((mark, text.count(mark)) for mark in "\t;,|" for text in texts)
    best = max(counts, key=lambda pair: counts[pair] * (pair[1] > 0))[0]
    return best if 2 * sum(best in text for text in texts) >= len(texts) else " "


class _FirstRows:
    """Tells titles and headers from data, by comparing each cell with the column below it."""

    def __init__(self, rows: list[list[str]], width: int, options: DataOptions) -> None:
        given = map(str, [*options.ignore, options.counts])
        self._aside = {int(column) % width for column in given if re.fullmatch(r"-?\d+", column)}
        self._rows, self._width, self._is_grey = rows, width, options.threshold is not None
        self._units, states = options.wanted.units or (), options.wanted.state_names or {}
        self._states = {folded(name) for pair in states.values() for name in pair}
        self.has_width_of_units = len(self._units) == width - len(self._aside)
        self._type, self._kinds = cache(self._type_of), cache(self._kinds_in)

    def is_title(self, index: int) -> bool:
        """Text that fills one cell, or too many, or too few above a header."""
        row = self._rows[index]
        filled, *below = (sum(map(bool, other)) for other in self._rows[index:])
        # The header ",a" has one heading too, above an index and a column.
        is_lone = filled == 1 and max(below, default=0) > 2 - bool(row[0])
        is_lone |= len(row) == 1 < self._width
        is_too_wide = len(row) > self._width + 1 > 2
        is_above_header = filled != self._width and self._is_text(index + 1)
        # A title may stand wholly in a column that is to be ignored.
        is_aside = self._kinds(index).total() == 0 and any(map(is_word, row))
        return (is_lone or is_too_wide or is_above_header) and (is_aside or self._is_text(index))

    def heads_table(self, index: int) -> bool:
        """Whether the last comment above a table names its columns, as numpy's savetxt has it."""
        row, kinds = self._rows[index], self._kinds(index)
        fits = len(row) == self._width or not set(self._units).isdisjoint(row)
        return fits and kinds["data"] < len(row) - len(self._aside) and not self._is_text(index + 1)

    def is_header(self, index: int, line: int) -> bool:
        """Whether the table's first row is its header. If it could be data too, ask."""
        if self._is_text(index):
            return True
        kinds = self._kinds(index)
        row = [cell for column, cell in enumerate(self._rows[index]) if column not in self._aside]
        is_distinct = len(set(map(folded, row))) == len(row)
        names_units = is_distinct and 0 < len(match_names(row, self._units)) == len(self._units)
        # Rising whole numbers may be years or items, and 0, 1, 2, … are pandas's labels.
        numbers = list(map(cell_number, row if row[:1] != [""] else row[1:])) if is_distinct else []
        rising = len(numbers) > 2 and all(a < b < math.inf for a, b in pairwise(numbers))
        rising = rising and not any(number % 1 for number in numbers) and numbers != [-1, 0, 1]
        counting = rising and numbers[0] in (0, 1) and numbers[-1] - numbers[0] < len(numbers)
        if (names_units and kinds["data"] < len(row)) or (counting and not self._is_grey):
            return True
        has_new_word = kinds["text"] and is_distinct and all(map(is_word, row))
        is_misfit = kinds["name"] or kinds["either"] or has_new_word or kinds["odd"] > kinds["data"]
        is_doubtful = names_units or rising or is_misfit
        # Rows of unequal length are no table either way, and get that error.
        below = filter(any, self._rows[index + 1 :])
        if is_doubtful and all(len(other) == self._width for other in below):
            doubt = f"line {line} could be a header or data ({listing(row)})"
            raise InputError(f"{doubt}; pass header=True or header=False")
        return False

    def _is_text(self, index: int) -> bool:
        kinds = self._kinds(index) if index < len(self._rows) else Counter()
        return not kinds["data"] and kinds["name"] + kinds["text"] > 0

    def _kinds_in(self, index: int) -> Counter[str]:
        """How many cells are of each kind, judged by the columns below.

        "data" could belong to its column. A "name" is text above states. "text" is above other
        text, and so says nothing. An "odd" cell is a number or a word such as "no" above neither.
        One of the kind "either" could be a name or data.
        """
        below = [row for row in self._rows[index + 1 :] if len(row) == self._width]
        columns = list(zip(*below, strict=True))
        return Counter(
            self._kind(cell, set(columns[k]) if k < len(columns) else set())
            for k, cell in enumerate(self._rows[index])
            if k not in self._aside and self._type(cell) != "missing"
        )

    def _kind(self, cell: str, below: set[str]) -> str:
        own, types = self._type(cell), set(map(self._type, below)) - {"missing"}
        if own == "text" and len(cell) == 1 and types == {"y or n"} and len(below) == 1:
            return "either"  # As M above F and F, which could be a heading or the other state.
        if own == "text":
            recurs = folded(cell) in map(folded, below) and "state" not in types
            return "name" if "text" not in types else "data" if recurs else "text"
        if own == "y or n" and types == {"state"} and not any(map(is_word, below)):
            return "name"  # As y above 0 and 1.
        if own != "number" and types == {"text"}:  # As F above M.
            return "text" if own != "state" and len(below) > 1 else "data"
        fits = own == "state" or own in types or (own != "number" and not below)
        return "data" if fits else "odd"

    def _type_of(self, cell: str) -> str:
        number = cell_number(cell)
        if folded(cell) in self._states or (cell and not cell.strip("01")):
            return "state"
        if is_word(cell) or math.isinf(number):
            return "text" if word_state(cell) is None else "yes or no" if cell[1:] else "y or n"
        if math.isnan(number):
            return "missing"
        return "state" if self._is_grey or abs(number) in (0, 1) else "number"


def _is_alone_in_quotes(texts: Sequence[str], row: list[str], width: int) -> bool:
    """Whether each cell of the first line is quoted, and none below. Odd names are written so."""
    is_quoted = len(row) == width and texts[0].count('"') >= 2 * width
    return is_quoted and len(texts) > 1 and not any('"' in text for text in texts[1:])


def _labels(
    text: str, separator: str, width: int, is_comment: bool, options: DataOptions
) -> list[str]:
    """numpy starts a header with "# ". In "# of kids", the sign is part of a name."""
    separator = separator if width > 1 else "\x1f"  # A lone heading may hold spaces.
    labels = split(text, separator)
    is_name = len(labels[0].split()) > 2 or labels[0] in (options.wanted.units or ())
    labels = split(text.removeprefix(COMMENT), separator) if is_comment and not is_name else labels
    return list(map(from_spreadsheet, labels))


def _has_row_names(texts: Sequence[str], rows: list[list[str]]) -> bool:
    firsts = [row[0] for row in rows]
    quoted = all(text[0] == '"' for text in texts) and len(set(firsts)) == len(firsts)
    numbered = len(rows) > 1 and firsts == [str(k + 1) for k in range(len(rows))]
    return numbered or (quoted and not {"0", "1"}.issuperset(firsts))


def _headed(labels: list[str], width: int, line: int) -> range:
    if len(labels) != width:
        raise InputError(
            f"line {line} has {len(labels)} headings, but the rows have {width} cells; "
            f"remove the line if it is a title. {TABLE_SHAPE}"
        )
    if repeated := [label for label, count in Counter(labels).items() if count > 1 and label]:
        raise InputError(
            f"line {line} repeats the heading {listing(repeated)}; if it is data, pass header=False"
        )
    end = max((column + 1 for column, label in enumerate(labels) if label), default=width)
    return range(int(end > 1 and labels[0].lower() in ("", "unnamed: 0")), end)
