"""CSV and its kin, parsed by pandas a block of lines at a time, on all cores."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from rbm_pgm.core.arrays import Array
from rbm_pgm.core.budget import available_threads
from rbm_pgm.core.errors import InputError, TooLargeError
from rbm_pgm.core.rows import match_columns
from rbm_pgm.io.cells import CellRules, as_numbers
from rbm_pgm.io.preamble import WHITE_SPACE, Line, Preamble, read_preamble, split

MAX_LINE = 1 << 25
_BLOCK_CHARACTERS = 1 << 23
_PREAMBLE_LINES = 20
_MOST_THREADS = 4


class DelimitedFile:
    """The rows of an open text file. `names` are the headings of the columns read, if any."""

    def __init__(
        self, file: IO[str], rules: CellRules, header: bool | None, units: Sequence[str] | None
    ) -> None:
        lines = _lines(file)
        head = list(islice(lines, _PREAMBLE_LINES))
        filled = [line for line in head if line.text.strip(' \t\n;,"')]
        if not filled:
            raise InputError("it has no rows")
        shown = head[: head.index(filled[-1]) + 1]
        self._rules = rules
        self._form = _selected(read_preamble(shown, header, rules.threshold is not None), units)
        self._lines = chain(head[self._form.skipped :], lines)
        self.names = self._form.names
        self.first_bare_line: int | None = None

    def blocks(self) -> Iterator[Array]:
        threads = min(available_threads(), _MOST_THREADS)
        pending: deque[Future[Array]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for index, lines in enumerate(self._line_blocks()):
                pending.append(pool.submit(self._parse, lines, index == 0))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _line_blocks(self) -> Iterator[list[Line]]:
        separator, width = self._form.separator, self._form.width
        block, size, last_bare = [], 0, None
        for line in self._lines:
            if not line.text.strip(f' \n"{separator}'):
                last_bare = last_bare or line.number
                continue
            # Bare rows after the last row of data are a spreadsheet's padding and nothing more.
            self.first_bare_line = self.first_bare_line or last_bare
            if (
                line.text.count(separator) != width - 1
                or '"' in line.text
                or separator == WHITE_SPACE
            ):
                plain = separator == WHITE_SPACE and '"' not in line.text
                cells = len(line.text.split() if plain else split(line.text, separator))
                if cells != width:
                    raise InputError(
                        f"line {line.number} has {cells} cells, where others have {width}"
                    )
            block.append(line)
            size += len(line.text)
            if size > _BLOCK_CHARACTERS:
                yield block
                block, size = [], 0
        if block:
            yield block

    def _parse(self, lines: list[Line], is_first: bool) -> Array:
        import pandas as pd

        form, text = self._form, "".join(line.text for line in lines)
        frame = pd.read_csv(
            io.BytesIO((text if form.separator == "," else text.replace(",", ".")).encode()),
            sep=r"\s+" if form.separator == WHITE_SPACE else form.separator,
            header=None,
            skipinitialspace=True,
            low_memory=False,
        )
        if frame.shape != (len(lines), form.width) or "\0" in text:
            raise InputError(f"after line {lines[0].number}, a stray quote or NUL breaks the rows")
        if form.columns != list(range(form.width)):
            frame = frame.iloc[:, form.columns]
        if is_first and self._rules.threshold is not None:
            _refuse_index(frame, self.names)

        def place(row: int, column: int) -> str:
            heading = f" ({self.names[column]!r})" if self.names else ""
            return f"line {lines[row].number}, column {form.columns[column] + 1}{heading}"

        return self._rules.apply(frame, place)


def _lines(file: IO[str]) -> Iterator[Line]:
    """The lines that are not blank, numbered from 1."""
    for number, text in enumerate(iter(lambda: file.readline(MAX_LINE), ""), start=1):
        if len(text) == MAX_LINE:
            raise TooLargeError(f"line {number} is past the limit of {MAX_LINE:,} characters")
        if text.strip(" \n"):
            yield Line(number, text)


def _selected(form: Preamble, units: Sequence[str] | None) -> Preamble:
    """Keep the columns that the units call for, or else all that have a heading."""
    if form.names is None:
        return form
    chosen = match_columns(form.names, units) if units else None
    if chosen is None:
        chosen = list(range(max(k for k, name in enumerate(form.names) if name) + 1))
    names = [form.names[k] for k in chosen]
    if "" in names:
        raise InputError(f"column {form.columns[names.index('')] + 1} has no heading")
    return form._replace(columns=[form.columns[k] for k in chosen], names=names)


def _refuse_index(frame: Any, names: list[str] | None) -> None:
    """A threshold would turn row numbers into zeros and ones like anything else."""
    first = as_numbers(frame.iloc[:, :1])[:, 0].astype(np.float64)
    counts = len(first) > 2 and np.isfinite(first).all() and (np.diff(first) == 1).all()
    if counts or (names and names[0].lower() in ("id", "index")):
        raise InputError("the first column looks like an index; remove it, or blank its heading")
