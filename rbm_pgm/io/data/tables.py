"""`load_data`: a table of zeros and ones from a file."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.checks import finite_number
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import PathLike, check_cell_room, open_text, reading
from rbm_pgm._support.text import listing
from rbm_pgm.io.archives import ARCHIVES, ending_of, is_text, offering_format, read_array
from rbm_pgm.io.data.delimited import TextTable
from rbm_pgm.io.data.layout import DataOptions
from rbm_pgm.model import cells as cell
from rbm_pgm.model.columns import (
    WantedUnits,
    are_default_labels,
    as_list,
    goes_by_position,
    match_names,
    non_unit_columns,
)
from rbm_pgm.model.containers import Block, LabelledTable
from rbm_pgm.model.inputs import wanted_by
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.table_reader import TableReader

if TYPE_CHECKING:
    import pandas as pd

Column: TypeAlias = int | str
AnyTable: TypeAlias = TextTable | LabelledTable

_BITS = re.compile("[01]{2,}")
_BITS_BUT_NOT_GREY = re.compile("0[01]+|[01]{4,}")  # 100 and 11 could be grey values too.
_MOST_BESIDE_BITS = 3  # Columns such as a count and an energy.
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}[.,]\d{3}\s*")  # 1.000 could be one or a thousand.


class BinaryTable(NamedTuple):
    """What was read. `units`, `columns` and `state_names` are as in `TableReader`."""

    cells: Array  # uint8, or float32 with NaN if some are missing.
    units: Sequence[str]
    columns: Sequence[int]
    state_names: dict[int, Any]  # Empty if a model gave them.
    labels: list[str] | None  # Those of all the file's columns.
    index: Any
    others: dict[int, Array]  # By column, the cells that `DataOptions.keep_others` asks for.


def load_data(
    path: PathLike,
    *,
    threshold: float | None = None,
    header: bool | None = None,
    ignore: Iterable[Column] | Column | None = None,
    counts: Column | None = None,
    key: str | None = None,
    transpose: bool = False,
    format: str | None = None,
    units: RBM | Sequence[str] | None = None,
    allow_missing: bool = True,
) -> "pd.DataFrame":
    """Read a table of 0 and 1, −1 and +1, words such as yes and no, or bit strings.

    Parameters
    ----------
    path : str or path
        .npy, .npz, .mat, .h5, .parquet, tensors, or delimited text, gzipped or not.
    threshold : float, optional
        Read grey values: 1 above the threshold, else 0.
    header : bool, optional
        Whether a text file's first row holds names. Needed only where that is ambiguous.
    ignore : list of int or str, optional
        Columns to leave out, by heading or by position. The first is 0, and the last −1.
    counts : int or str, optional
        The column that says how often each row occurred. The row is repeated that often.
    key : str, optional
        The array to read, in a file that holds several.
    transpose : bool, default False
        The file has a row for each unit, as a spike raster or a table of genes does. `ignore`
        still counts the file's own columns.
    format : str, optional
        The ending that the file should have, such as "csv" or "npy", if its own is misleading.
    units : RBM or list of str, optional
        Read just these units' columns. Given a model, cells may be its names for states.
    allow_missing : bool, default True
        If False, a missing cell is an error that gives its line in the file.

    Returns
    -------
    DataFrame
        uint8, or float32 with NaN where cells are missing, under the file's labels. With no model,
        a column of two other words, such as red and blue, is categorical; and where a column held
        yes and no, `attrs["state_names"]` has those words. `train` keeps both as names of states.

    Raises
    ------
    InputError
        With the place and the option that settles it, if anything is in doubt.

    Examples
    --------
    >>> import pathlib, rbm_pgm as rp
    >>> _ = pathlib.Path("shots.csv").write_text("bits,n\\n011,2\\n100,1\\n")
    >>> rp.load_data("shots.csv", counts="n").to_numpy().tolist()
    [[0, 1, 1], [0, 1, 1], [1, 0, 0]]
    """
    # pandas's header=0 says that there is one, where False here says that there is none.
    if not isinstance(header, bool | np.bool_ | None):
        raise InputError(f"header must be True, False or None, not {header!r}")
    names = None if isinstance(units, RBM) else [*map(str, as_list(units))] or None
    wanted = wanted_by(units) if isinstance(units, RBM) else WantedUnits(names)
    given = threshold, header, as_list(ignore), counts, key, bool(transpose), format
    return as_frame(read_table(path, DataOptions(*given, wanted, allow_missing)))


def as_frame(table: BinaryTable) -> "pd.DataFrame":
    import pandas as pd

    labels = table.labels and [table.labels[k] for k in table.columns[: table.cells.shape[1]]]
    columns = None if are_default_labels(labels or ()) else labels
    frame, noted = pd.DataFrame(table.cells, table.index, columns, copy=False), {}
    for position, names in table.state_names.items():
        if cell.mean_no_and_yes(names):
            noted[str(frame.columns[position])] = tuple(names)
        else:
            codes = frame.iloc[:, position].fillna(-1).astype(np.int8)
            words = pd.Categorical.from_codes(codes, names)
            frame.isetitem(position, words.reorder_categories(cell.sorted_states(names)))
    frame.attrs = {"state_names": noted} if noted else {}
    return frame


def read_table(path: PathLike, options: DataOptions) -> BinaryTable:
    """`load_data` without a DataFrame, and so without loading pandas."""
    threshold = None if options.threshold is None else finite_number(options.threshold, "threshold")
    ending = ending_of(path, options.format)
    with offering_format(path, ending), reading(path):
        if options.key is not None and ending not in ARCHIVES:
            raise InputError("it holds one table, so key= does not apply")
        if options.transpose and options.counts is not None:
            raise InputError("a table that is transposed has no column of counts; leave that out")
        if is_text(ending):
            with open_text(path, newline="") as file:
                table = _binary_table(TextTable(file, options), options)
        else:
            array = read_array(path, ending, options.key)
            if options.transpose and getattr(array, "ndim", 0) > 2:  # Images, along the last axis.
                array = array.reshape(-1, array.shape[-1])
            table = _binary_table(LabelledTable(array), options)
        if threshold is not None and len(table.cells) > 1 and np.ptp(table.cells) == 0:
            raise InputError(f"every cell is on the same side of the threshold {threshold:g}")
    return table


def _binary_table(table: AnyTable, options: DataOptions) -> BinaryTable:
    """Bit strings and transposed tables are first made into a plain table in memory."""
    counted = [] if options.counts is None else [_locate(options.counts, table)]
    aside = {*counted, *(_locate(column, table) for column in options.ignore)}
    if not (columns := [column for column in table.columns if column not in aside]):
        raise InputError("no column is left to read")
    if length := _bit_length(table, columns, options):
        blocks = table.blocks(columns, counted, as_text=True)
        bits = _joined([_repeated(_bits(b, columns[0], length), b, counted) for b in blocks])
        plain = LabelledTable(bits.T if options.transpose else bits)
        return _states(plain, set(), [], options._replace(threshold=None, ignore=(), counts=None))
    if options.transpose:
        return _states(_transposed(table, columns), set(), [], options)
    return _states(table, set(range(table.width)).difference(columns), counted, options)


def _states(
    table: AnyTable, skipped: set[int], counted: list[int], options: DataOptions
) -> BinaryTable:
    reader = TableReader(
        table,
        _named_units(table, skipped, options.wanted) if options.named_only else options.wanted,
        options.allow_missing,
        refuse_counts=not (counted or options.keep_others),
        threshold=options.threshold,
        skipped=skipped,
        ignore_advice=partial(_ignore_advice, options),
    )
    columns = reader.columns
    labels = table.labels and [table.labels[column] for column in columns]
    if labels and "" in labels:
        raise InputError(f"column {columns[labels.index('')] + 1} has no heading; give it one")
    # Before `table.columns` there may be an index, which is always kept.
    kept = range(table.columns.stop if options.keep_others else table.columns.start)
    others: dict[int, list[Array]] = {k: [] for k in sorted({*kept} - {*columns, *counted})}
    # A state with a name such as "01" would, as a number, be another state.
    names = {name for pair in reader.state_names.values() for name in pair}
    as_text = any(cell.word_state(n) is None and abs(cell.cell_number(n)) in (0, 1) for n in names)
    parts: list[Array] = []
    for block in table.blocks(columns, [*counted, *reader.count_columns, *others], as_text):
        if options.threshold is not None and not parts and not options.transpose:
            is_numbers = block.cells.dtype.kind in "biuf"
            numbers = block.cells if is_numbers else cell.cell_numbers(block.cells)
            if odd := [columns[k] for k in non_unit_columns(numbers, labels)]:
                doubt = f"{block.place(0, odd[0])} looks like an index, label or count"
                raise InputError(f"{doubt}; {_ignore_advice(options, odd)}")
        states = reader.states(block)
        has_gaps = states.dtype.kind == "f" and np.isnan(states).any()
        if counted and has_gaps and (empty := np.isnan(states).all(axis=1)).any():
            place = block.place(int(empty.argmax()), columns[0])
            raise InputError(f"{place} is in a row with no data; delete the row")
        states = states.astype(np.float32 if has_gaps else np.uint8, copy=False)
        parts.append(_repeated(states, block, counted, sum(part.nbytes for part in parts)))
        for column, texts in others.items():
            other = block.extra[column] if options.keep_others else _integers(block.extra[column])
            texts.append(_repeated(other, block, counted))
    cells, other_cells = _joined(parts), {k: _joined(texts) for k, texts in others.items()}
    unread = max(cells.shape[1] - len(columns), 0)  # Units with no column are missing throughout.
    if table.bare_line and cells.dtype.kind == "f" and np.isnan(cells).sum() > unread * len(cells):
        doubt = f"line {table.bare_line} could be an empty row or a row of missing cells"
        raise InputError(f"{doubt}; delete it, or write NA in its cells")
    reader.settle_state_names()
    words = reader.state_names if options.wanted.state_names is None else {}
    index = None if counted else other_cells.get(0) if table.columns.start else table.index
    return BinaryTable(cells, reader.units, columns, words, table.labels, index, other_cells)


def _named_units(table: AnyTable, skipped: set[int], wanted: WantedUnits) -> WantedUnits:
    labels = [label for k, label in enumerate(table.labels or ()) if k not in skipped]
    found = match_names(labels, wanted.units or ())
    is_by_name = found.keys() == set(labels) or not goes_by_position(labels, wanted)
    return wanted._replace(units=list(found) if found and is_by_name else None)


def _joined(parts: list[Array]) -> Array:
    if not any(map(len, parts)):
        raise InputError("it has no rows")
    return np.concatenate(parts)


def _integers(labels: Array) -> Array:
    """Row labels as integers, where they are."""
    with suppress(ValueError, OverflowError):
        return labels.astype(np.int64)
    return labels


def _ignore_advice(options: DataOptions, columns: list[int], may_count: bool = True) -> str:
    """The advice for leaving these columns out, or some that the user must pick."""
    if options.transpose:
        return "remove the lines of the file that are no units"
    more: Sequence[Column] = columns or ("…",)
    advice = f"pass ignore={[*options.ignore, *more]} for an index or labels".replace("'…'", "…")
    is_counted = options.counts is not None
    return f"{advice}, or counts={more[0]} for counts" if may_count and not is_counted else advice


def _locate(column: Column, table: AnyTable) -> int:
    labels, width = table.labels or [], table.columns.stop
    if isinstance(column, str) and (found := match_names(labels, [column])):
        return found[column]
    if re.fullmatch(r"-?\d+", str(column)) and -width <= int(column) < width:
        return int(column) % width
    named = f", headed {listing(labels)}" if labels else ""
    raise InputError(f"there is no column {column!r}; they are 0 to {width - 1}{named}")


def _transposed(table: AnyTable, columns: list[int]) -> LabelledTable:
    """The rows' labels name the units. They are an index, or a first column of distinct words."""
    firsts = [row[0] for row in table.sample]
    is_names = all(cell.is_word(first) and cell.word_state(first) is None for first in firsts)
    is_names = is_names and columns[0] == 0 and len(set(firsts)) == len(firsts)
    names_column = [0] if is_names or table.columns.start else []
    columns = [column for column in columns if column not in names_column]
    blocks = list(table.blocks(columns, names_column))
    turned = LabelledTable(_joined([block.cells for block in blocks]).T, "once transposed")
    names = _joined([block.extra[0] for block in blocks]) if names_column else table.index
    turned.labels = None if names is None else [cell.cell_text(name).strip() for name in names]
    turned.index = table.labels and [table.labels[column] for column in columns]
    turned.bare_line = table.bare_line
    return turned


def _bit_length(table: AnyTable, columns: list[int], options: DataOptions) -> int:
    """The length of the bit strings, if the data is one column of those, and else 0."""
    pattern = _BITS if options.threshold is None else _BITS_BUT_NOT_GREY
    for column in columns if len(columns) <= _MOST_BESIDE_BITS + 1 else ():
        cells = [row[column].strip() for row in table.sample if isinstance(row[column], str)]
        strings = [text for text in cells if text and not text.strip("01")]
        if 2 * len(strings) >= len(cells) and any(map(pattern.fullmatch, strings)):
            if len(columns) == 1:
                return max(map(len, strings))
            if strings == cells and len(set(map(len, strings))) == 1 < len(set(strings)):
                way = _ignore_advice(options, [k for k in columns if k != column])
                raise InputError(f"it has other columns beside bit strings; {way}")
    return 0


def _bits(block: Block, column: int, length: int) -> Array:
    strings = [str(text).strip() for text in block.cells[:, 0]]
    for row, string in enumerate(strings):
        if len(string) != length or not _BITS.fullmatch(string):
            found = f"{block.place(row, column)} holds {cell.shown(string)!r}"
            raise InputError(f"{found}, where other rows are strings of {length} bits")
    return np.frombuffer("".join(strings).encode(), np.uint8).reshape(-1, length) - ord("0")


def _repeated(rows: Array, block: Block, counted: list[int], size: int = 0) -> Array:
    """Each row as often as its count says, if there is room beside `size` bytes of others."""
    if not counted:
        check_cell_room(size + rows.nbytes)
        return rows
    texts = block.extra[counted[0]]
    counts = cell.cell_numbers(texts, _count)
    if (wrong := ~np.isfinite(counts) | (counts != np.abs(counts.round()))).any():
        row = int(wrong.argmax())
        found = f"{block.place(row, counted[0])} holds {cell.shown(texts.tolist()[row])!r}"
        raise InputError(f"{found}; a count is a whole number of 0 or more, in plain digits")
    check_cell_room(size + rows[:1].nbytes * counts.sum())
    return rows.repeat(counts.astype(np.intp), axis=0)


def _count(text: Any) -> float:
    return np.nan if isinstance(text, str) and _GROUPED.fullmatch(text) else cell.cell_number(text)
