"""CSV and its kin, read a block of rows at a time.

numpy's `loadtxt` parses each block. It is several times faster than pandas on wide tables, and a
command need not wait for pandas to load.
"""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError, TooLargeError
from rbm_pgm.io.data.layout import COMMENT, QUOTED_CELL, DataOptions, find_layout, split
from rbm_pgm.model.cells import SHORT_TEXT
from rbm_pgm.model.containers import SAMPLE_ROWS, Block
from rbm_pgm.model.table_reader import TABLE_SHAPE

MAX_LINE = 1 << 25
_BLOCK_CHARACTERS = 1 << 20
_THOUSANDS = re.compile(r"\b[1-9]\d{0,2},\d{3}\b")
# Integers are parsed fastest, but before version 2.3 numpy would cut 0.5 down to one.
_INTEGERS = [np.int16] if np.lib.NumpyVersion(np.__version__) >= "2.3.0" else []


class TextTable:
    """An open text file, with the attributes and the `blocks` of a `LabelledTable`.

    Attributes
    ----------
    columns
        Those that may hold data. Before them there may be an index.
    bare_line
        The first line that was passed over for holding only separators.
    """

    has_order, index = True, None

    def __init__(self, file: IO[str], options: DataOptions) -> None:
        self._threshold, batches = options.threshold, _batches(file)
        first: dict[int, str] = {}
        while len(first) < SAMPLE_ROWS and (rows := next(batches, None)):
            first |= {line: text for line, text in rows.items() if text.strip(" \r\n")}
        head = list(islice(first.items(), SAMPLE_ROWS))
        self._separator, skipped, self.width, self.columns, self.labels = find_layout(head, options)
        self._batches = chain([dict(islice(first.items(), skipped, None))], batches)
        cells = (split(text, self._separator) for _, text in head[skipped:])
        self.sample = [row for row in cells if len(row) == self.width and any(row)]
        self.bare_line: int | None = None

    def blocks(
        self, columns: Sequence[int], extra: Sequence[int] = (), as_text: bool = False
    ) -> Iterator[Block]:
        """The `extra` columns come as text. The others do with `as_text`, or if they are that."""
        trailing = range(self.columns.stop, self.width)
        for rows in filter(None, map(self._filled, self._batches)):
            cells, texts = self._parsed(rows, columns, [*extra, *trailing], as_text)
            place = partial(self._place, list(rows))
            for column in trailing:
                if any(filled := [bool(text.strip()) for text in texts[column]]):
                    raise InputError(
                        f"{place(filled.index(True), column)} has a value in a last column that "
                        "starts empty and has no heading; give it one, or write NA in its gaps"
                    )
            yield Block(cells, texts, place)

    def _filled(self, rows: dict[int, str]) -> dict[int, str]:
        filler = f' \t\r\n"{self._separator}'
        for line in [line for line, text in rows.items() if not text.strip(filler)]:
            if rows.pop(line).strip(" \r\n"):
                self.bare_line = self.bare_line or line
        return rows

    def _place(self, lines: list[int], row: int, column: int) -> str:
        label = f" ({self.labels[column]!r})" if self.labels else ""
        return f"line {lines[row]}, column {column + 1}{label}"

    def _parsed(
        self, rows: dict[int, str], columns: Sequence[int], extra: list[int], as_text: bool
    ) -> tuple[Array, dict[int, Array]]:
        """The cells of `columns` in the first type that holds them, and those of `extra`."""
        delimiter, is_whole = self._separator.strip(" ") or None, columns == range(self.width)
        parse: Any = partial(np.loadtxt, comments=None, delimiter=delimiter, quotechar='"', ndmin=2)
        lines = list(rows.values()) if as_text else self._with_decimal_points(rows)
        text = "".join(lines)
        dtypes: list[Any] = [np.float64, SHORT_TEXT] if text.isascii() else [np.float64]
        # A few short spellings, such as 0.0 and 1.0, are looked up faster than they are parsed.
        if self._threshold is None and len(text) < SHORT_TEXT.itemsize * len(lines) * self.width:
            dtypes.reverse()
        # Other columns must be parsed too, or a row of another length would pass unnoticed.
        unread = {} if is_whole else dict.fromkeys(set(range(self.width)) - set(columns), bool)
        for dtype in [object] if as_text else [*_INTEGERS, *dtypes, object]:
            with suppress(ValueError):
                cells = parse(lines, dtype, converters=unread)
                # Text that fills its last byte may have been cut short.
                is_cut = dtype is SHORT_TEXT and cells[..., None].view(np.uint8)[..., -1].any()
                if cells.shape == (len(lines), self.width) and not is_cut:
                    texts = parse(rows.values(), object, usecols=extra).T if extra else ()
                    cells = cells if is_whole else cells[:, columns]
                    return cells, dict(zip(extra, texts, strict=True))
        # numpy takes no space before a quote, and does not say which line has another length.
        split_rows = [split(text, self._separator) for text in rows.values()]
        for line, row in zip(rows, split_rows, strict=True):
            if len(row) != self.width:
                found = f"line {line} has {len(row)} cells, where others have {self.width}"
                raise InputError(f"{found}. {TABLE_SHAPE}")
        cells = np.array(split_rows, dtype=object)
        return cells[:, columns], {column: cells[:, column] for column in extra}

    def _with_decimal_points(self, rows: dict[int, str]) -> list[str]:
        if self._threshold is None or self._separator == ",":
            return list(rows.values())
        for line, text in rows.items() if self._threshold >= 1 else ():
            if "," in text and (cell := _THOUSANDS.search(text)):
                doubt = f"the comma in {cell[0]} could mark decimals or thousands"
                raise InputError(f"line {line}: {doubt}; save it with a point or without")
        return [text.replace(",", ".") for text in rows.values()]


def _batches(file: IO[str]) -> Iterator[dict[int, str]]:
    """Whole rows, each under the number of its first line. A quoted cell may span lines."""
    next_line = 1
    while text := file.read(_BLOCK_CHARACTERS) + _line(file):
        rows = dict(enumerate(io.StringIO(text, newline=""), next_line))
        next_line += len(rows)
        for line in [k for k, row in rows.items() if row.count('"') % 2] if '"' in text else ():
            parts, size = [rows.get(line, "")], 0
            while _leaves_quote_open(f'"{parts[-1]}' if size else parts[0]):
                parts.append(rows.pop(line + len(parts), "") or _line(file))
                if not parts[-1] or (size := size + len(parts[-1])) > MAX_LINE:
                    raise InputError(f"line {line} opens a quote that is never closed")
            if size:
                rows[line], next_line = "".join(parts), max(next_line, line + len(parts))
        yield rows


def _line(file: IO[str]) -> str:
    if len(text := file.readline(MAX_LINE)) == MAX_LINE:
        raise TooLargeError(f"a line is past the limit of {MAX_LINE:,} characters")
    return text


def _leaves_quote_open(line: str) -> bool:
    return not line.startswith(COMMENT) and "" in QUOTED_CELL.findall(line)
