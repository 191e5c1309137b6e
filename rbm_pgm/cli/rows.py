"""Writing a table of rows: as CSV on standard output, as JSON, or to a file."""

import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array, slices
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import is_gzipped, suffix_of, writing
from rbm_pgm._support.text import for_spreadsheet, printable
from rbm_pgm.cli.outputs import OutputPath, add_json, report
from rbm_pgm.model.cells import UNREADABLE, cell_number, cell_text, is_word

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ","}
_FORMATS = ".csv, .tsv or .txt (gzipped or not), or .npy"
_ODD_NAME = re.compile(r'^[\s#\ufeff]|[,;|\t"\r\n]|\s$')
_NEEDS_QUOTES = re.compile(r'[,\t"\r\n]')
_BLOCK_CELLS = 1 << 18


def add_row_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=OutputPath,
        metavar="FILE",
        help=f"write the rows to {_FORMATS} (default: CSV on standard output)",
    )
    add_json(parser)


def check_row_file(path: str | None) -> None:
    """Fail before the work if rows could not be written in the format that is named."""
    if path and suffix_of(path) not in _SEPARATORS and not path.lower().endswith(".npy"):
        raise InputError(f"{path}: rows are written to {_FORMATS}")


def write_rows(
    arguments: Namespace,
    names: Sequence[str],
    cells: Array,
    record: Mapping[str, Any] | None = None,
    others: Mapping[int, Array] | None = None,
) -> None:
    """Send the rows where the options say. `record` holds any further fields for --json.

    `others` has, by their positions, columns of any type that replace those of `cells`.
    """
    fields = {**(record or {}), "columns": list(names)}
    if arguments.output:
        save_rows(arguments.output, names, cells, others)
        done = f"wrote {len(cells):,} × {len(names):,} cells to {printable(arguments.output)}"
        report(arguments, fields | {"output": arguments.output}, lambda: done)
    elif arguments.json:
        report(arguments, fields | {"rows": _mixed(cells, others, slice(None))}, str)
    else:
        # Escapes are for a terminal alone. Redirected, the names must read back as they are.
        escape = printable if sys.stdout.isatty() else str
        sys.stdout.writelines(_text(names, cells, others, ",", escape))


def save_rows(
    path: str, names: Sequence[str], cells: Array, others: Mapping[int, Array] | None = None
) -> None:
    """Write a file that `check_row_file` has accepted. Floats keep every digit."""
    with writing(path, is_gzipped(path)) as file:
        if suffix_of(path) == ".npy":
            np.save(file, cells)
        else:
            texts = _text(names, cells, others, _SEPARATORS[suffix_of(path)], str)
            file.writelines(text.encode(errors="backslashreplace") for text in texts)


def _text(
    names: Sequence[str],
    cells: Array,
    others: Mapping[int, Array] | None,
    separator: str,
    escape: Callable[[str], str],
) -> Iterator[str]:
    def written(cell: Any) -> str:
        text = "" if cell is None else escape(cell_text(cell))
        text = for_spreadsheet(text) if cell_number(text) == UNREADABLE else text
        return _quoted(text) if _NEEDS_QUOTES.search(text) else text

    # If the header could be taken for data, a title or a comment, or cut elsewhere, it is quoted.
    is_plain = all(map(is_word, names)) and UNREADABLE in map(cell_number, names)
    is_plain &= not any(map(_ODD_NAME.search, names)) and (
        len(names) > 1 or "".join(names).isidentifier()
    )
    headings = (for_spreadsheet(escape(name)) for name in names)
    yield separator.join(headings if is_plain else map(_quoted, headings)) + "\n"
    texts = {k: np.array(list(map(written, kept)), object) for k, kept in (others or {}).items()}
    for rows in slices(len(cells) if len(names) else 0, _BLOCK_CELLS // max(len(names), 1)):
        yield _lines(_mixed(cells, texts, rows), separator)


def _mixed(cells: Array, others: Mapping[int, Array] | None, rows: slice) -> Array:
    block = cells[rows].astype(object) if others else cells[rows]
    for position, column in (others or {}).items():
        block[:, position] = column[rows]
    return block


def _lines(cells: Array, separator: str) -> str:
    """Most cells are 0 or 1, which are laid out as bytes. The others fill slots left for them."""
    others = (cells != 0) & (cells != 1)
    layout = np.full((*cells.shape, 2), ord(separator), dtype=np.uint8)
    layout[:, :, 0] = np.where(others, np.uint8(ord("?")), (cells == 1) + np.uint8(ord("0")))
    layout[:, -1, 1] = ord("\n")
    return layout.tobytes().decode().replace("?", "%s") % tuple(cells[others].tolist())


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))
