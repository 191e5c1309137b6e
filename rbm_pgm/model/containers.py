"""Every container of data as one kind of table, and a result in the container that it came in."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, slices
from rbm_pgm._support.budget import require_room
from rbm_pgm._support.checks import real_array
from rbm_pgm._support.errors import InputError
from rbm_pgm.model.cells import cell_text
from rbm_pgm.model.records import States

SAMPLE_ROWS = 20  # How many rows at the top of a file decide how it is read.


class Block(NamedTuple):
    """Some rows of a table, in memory or in a file.

    Attributes
    ----------
    cells
        The columns that are to become states.
    extra
        Other columns that were asked for, such as counts, by their numbers.
    place
        For messages: where a row of the block meets a column of the table.
    """

    cells: Array
    extra: dict[int, Array]
    place: Callable[[int, int], str]


class LabelledTable:
    """A user's data with two axes, left where it is until a block of it is asked for.

    Attributes
    ----------
    labels
        The columns' labels as text, or None.
    index
        The rows' labels as a pandas index, or None.
    single
        Whether it was given as one row.
    has_order
        Whether the order of the columns means anything. That of a sampler's variables does not.
    has_range_labels
        Whether pandas numbered the columns, as it does for a DataFrame made from an array.
    """

    bare_line: int | None = None  # As in a text file's table.

    def __init__(self, data: Any, name: str = "") -> None:
        self._given, self._prefix = data, f"{name}: " if name else ""
        self.has_order = not is_sample_set(data) or _has_numbered_variables(data)
        data = _pandas_or_array(data, name or "it")
        self.given_shape, self.single = tuple(data.shape), data.ndim == 1
        self.labels: list[str] | None = None
        self.index, self.has_range_labels = None, False
        if hasattr(data, "iloc"):
            data = data.to_frame().T if self.single else data
            labels = data.columns.get_level_values(0) if data.columns.nlevels == 1 else data.columns
            self.labels = list(map(cell_text, labels.tolist()))
            self.has_range_labels = _is_range(labels)
            if hasattr(self._given, "iloc") or not (self.single or _is_range(data.index)):
                self.index = data.index
        elif data.ndim != 2:  # One row, or images.
            data = data.reshape((1, -1) if self.single else (len(data), math.prod(data.shape[1:])))
        self._data = data.tocsr() if hasattr(data, "tocsr") else data
        self.count, self.width = map(int, data.shape)
        self.columns = range(self.width)

    @property
    def sample(self) -> Array:
        return self.cells(slice(SAMPLE_ROWS), self.columns)

    def cells(self, rows: slice, columns: Sequence[int]) -> Array:
        """Those rows of those columns."""
        chosen = slice(None) if columns == self.columns else list(columns)
        if hasattr(self._data, "iloc"):
            frame = self._data.iloc[rows]
            return _frame_cells(frame.iloc[:, chosen] if isinstance(chosen, list) else frame)
        block = self._data[rows]
        return (block.toarray() if hasattr(block, "toarray") else block)[:, chosen]

    def block(self, rows: slice, columns: Sequence[int], extra: Sequence[int] = ()) -> Block:
        extra_cells = {column: self.cells(rows, [column])[:, 0] for column in extra}
        return Block(self.cells(rows, columns), extra_cells, partial(self._place, rows.start or 0))

    def blocks(
        self, columns: Sequence[int], extra: Sequence[int] = (), as_text: bool = False
    ) -> Iterator[Block]:
        step = (1 << 22) // max(self.width, 1) + 1
        return (self.block(rows, columns, extra) for rows in slices(self.count, step))

    def with_values(self, values: Array, columns: Sequence[int]) -> Any:
        """The data in the container that it came in, but with `values` in these columns."""
        given, data = self._given, self._data
        if len(columns) == self.width and columns != self.columns:
            values, columns = values[:, np.argsort(columns)], self.columns
        if self.labels is None:
            array = values.reshape(self.given_shape)
            return given.copy(data=array) if _is_xarray(given) else array
        if (native := _with_named_columns(given, data.columns[columns], values.T)) is not None:
            return native
        if len(columns) == self.width:
            frame = type(data)(values, data.index, data.columns, copy=False)
        else:
            (frame := data.copy()).isetitem(list(columns), values)
        if _is_xarray(given):
            return given.copy(data=frame.to_numpy().reshape(given.shape))
        return frame.iloc[0].rename(getattr(given, "name", None)) if self.single else frame

    def _place(self, first_row: int, row: int, column: int) -> str:
        label = f" ({self.labels[column]!r})" if self.labels and not self.has_range_labels else ""
        return f"{self._prefix}row {first_row + row}, column {column}{label}, counting from 0,"


def is_sample_set(data: Any) -> bool:
    """Whether it is a dimod `SampleSet`, found without loading dimod."""
    return hasattr(type(data), "record") and hasattr(type(data), "variables")


def as_pandas(data: Any) -> Any:
    """A container that has labels as a DataFrame or, for one row, a Series. Any other is None."""
    if hasattr(data, "iloc"):
        return data
    is_list = isinstance(data, list | tuple) and len(data) > 0
    is_labelled = _is_labelled_row(data) or (is_list and _is_labelled_row(data[0]))
    if not (is_labelled or is_sample_set(data) or _fields(data) or hasattr(data, "to_pandas")):
        return None
    import pandas as pd

    if is_sample_set(data):
        return _repeated_samples(data)
    if hasattr(data, "get_columns"):  # polars's own conversion would need pyarrow.
        return pd.DataFrame({column.name: column.to_numpy() for column in data.get_columns()})
    if hasattr(data, "to_pandas"):
        return data.to_pandas() if getattr(data, "ndim", 1) in (1, 2) else None
    if _fields(data):
        frame = pd.DataFrame({field: data[field].ravel() for field in _fields(data)})
        return frame if data.ndim else frame.iloc[0]
    if not _is_labelled_row(data):
        is_foreign = _is_xarray(data[0]) or _fields(data[0])
        return pd.DataFrame(list(map(as_pandas, data) if is_foreign else data))
    items = data._asdict() if hasattr(data, "_asdict") else dict(data)
    return pd.DataFrame(items) if any(map(np.ndim, items.values())) else pd.Series(items)


def in_order_of(index: Any, labelled: Any, name: str) -> Any:
    """Something that goes with the rows of a table, in their order if both have an index."""
    if index is None or not (hasattr(labelled, "iloc") or getattr(labelled, "indexes", None)):
        return labelled
    labelled = as_pandas(labelled)
    if labelled.index.equals(index):
        return labelled
    if not (labelled.index.is_unique and index.isin(labelled.index).all()):
        raise InputError(
            f"the index of {name} does not have each label of the data's index exactly once; give "
            f"them the same index, or pass {name}.to_numpy() to go by position"
        )
    return labelled.reindex(index)


def _pandas_or_array(data: Any, name: str) -> Any:
    if hasattr(data, "tocsr") or (type(data) is np.ndarray and data.ndim and not _fields(data)):
        return data
    if isinstance(data, str | os.PathLike):
        raise InputError(f"{name} is a string or a path; read a file with rp.load_data first")
    if isinstance(data, States):
        raise InputError(f"{name} holds the states of both layers; pass its .visible")
    if wide := [field for field in _fields(data) if data.dtype[field].shape]:
        raise InputError(f"{name} has whole rows in one field; pass {name}[{wide[0]!r}]")
    try:
        if (labelled := as_pandas(data)) is not None:
            return labelled
        needs_conversion = hasattr(data, "filled") or hasattr(data, "detach")
        array = real_array(data, name) if needs_conversion else np.asarray(data)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name} has rows of unequal width, or no two axes: {error}") from error
    if array.ndim == 0:
        raise InputError(
            f"{name} must be one row or a table of rows, such as an array or a DataFrame, "
            f"not {type(data).__name__}"
        )
    # As objects, numbers stay numbers beside a stray string.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def _with_named_columns(data: Any, labels: Any, columns: Array) -> Any:
    """For a container that keeps each column apart, a copy with new ones. For others, None."""
    new = dict(zip(labels, columns, strict=True))
    if hasattr(data, "get_columns"):  # polars
        return data.with_columns(type(data)(new))
    if hasattr(type(data), "from_pydict"):  # Arrow
        return type(data).from_pydict(
            {name: new.get(name, data[name]) for name in data.schema.names}
        )
    if hasattr(type(data), "data_vars"):  # xarray's Dataset
        return data.assign({k: data[k].copy(data=v.reshape(data[k].shape)) for k, v in new.items()})
    if fields := _fields(data):
        arrays = [new.get(field, data[field]).reshape(data.shape) for field in fields]
        return np.rec.fromarrays(arrays, names=fields)  # type: ignore[call-overload]
    return None


def _repeated_samples(samples: Any) -> Any:
    """Each sample as often as it occurred. Samplers list the variables in any order."""
    import pandas as pd

    record = samples.record
    size = float(record.num_occurrences.sum()) * record.sample[:1].nbytes
    require_room(size, "the samples, repeated by their counts,", "pass fewer of them")
    labels = pd.Index(list(samples.variables), tupleize_cols=False)
    frame = pd.DataFrame(record.sample.repeat(record.num_occurrences, axis=0), columns=labels)
    return frame.sort_index(axis=1) if _has_numbered_variables(samples) else frame


def _frame_cells(frame: Any) -> Array:
    """Left to find a common type for several, pandas may turn a gap into True."""
    types = set(frame.dtypes)
    if len(types) == 1 and isinstance(next(iter(types)), np.dtype):
        return frame.to_numpy()
    if all(dtype.kind in "biuf" for dtype in types):
        return frame.to_numpy(np.float64, na_value=np.nan)
    return frame.to_numpy(object)


def _has_numbered_variables(samples: Any) -> bool:
    return all(isinstance(variable, Integral) for variable in samples.variables)


def _is_labelled_row(data: Any) -> bool:
    if hasattr(data, "iloc") or _is_xarray(data):
        return data.ndim == 1
    return isinstance(data, Mapping | np.void) or hasattr(data, "_asdict")


def _is_xarray(data: Any) -> bool:
    return type(data).__name__ == "DataArray"


def _is_range(index: Any) -> bool:
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def _fields(data: Any) -> tuple[str, ...]:
    """The names in a record array, or in one of its records."""
    return (data.dtype.names or ()) if isinstance(data, np.ndarray | np.void) else ()
