"""Files of arrays that other programs write. Models and data are both read from them."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import from_bfloat16
from rbm_pgm._support.errors import InputError, require
from rbm_pgm._support.files import (
    PathLike,
    check_cell_room,
    is_gzipped,
    open_text,
    read_npz,
    suffix_of,
)
from rbm_pgm.adapters.contents import Contents, check_depth
from rbm_pgm.io.pickles import read_pickle, unpickled

_SAFETENSORS_TYPES = {"BOOL": "?", "C64": "<c8", "BF16": "<u2"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}"
    for kind, sizes in (("F", (2, 4, 8)), ("I", (1, 2, 4, 8)), ("U", (1, 2, 4, 8)))
    for size in sizes
}
_SCIPY_SPARSE_KEYS = {"format", "shape", "data"}
# How files start. This only picks the format that an error offers; it never chooses a reader.
_SIGNATURES = {
    "pt": rb"PK.*?/data\.pkl|\x80\x02\x8a\x0a",
    "npz": rb"PK.*?\.npy",
    "npy": rb"\x93NUMPY",
    "pkl": rb"\x80[\x02-\x05]",
    "mat": rb"MATLAB \d",
    "parquet": b"PAR1",
    "h5": rb"\x89HDF",
    "json": rb"\s*\{",
}
_HDF5_VERSION = 2  # The major version that scipy gives a v7.3 file.


def ending_of(path: PathLike, format: str | None) -> str:
    """The ending that names the format: the file's own, unless `format` overrides it."""
    own = suffix_of(path)
    return own if format is None else "." + str(format).lower().removeprefix(".")


@contextmanager
def offering_format(path: PathLike, ending: str) -> Iterator[None]:
    """To the error for a file that does not parse, add how to name another format."""
    try:
        yield
    except InputError as error:
        if not Path(path).is_file():
            raise
        with open(path, "rb") as file:
            start = file.read(256)
        found = next((f for f, sign in _SIGNATURES.items() if re.match(sign, start, re.S)), None)
        is_other = found and _READERS[f".{found}"] is not _READERS.get(ending)
        if is_other or (error.__cause__ and not found):
            lead = f"it starts like a .{found} file, so" if found else "if its ending misleads,"
            error.args = (f'{error}; {lead} pass format="{found or "…"}"',)
        raise


def _read_safetensors(path: PathLike) -> dict[str, Any]:
    library = require("safetensors", "safetensors")
    with library.safe_open(path, "np") as file:
        contents: dict[str, Any] = dict(file.metadata() or {})
    for key, tensor in library.deserialize(Path(path).read_bytes()):
        if (kind := tensor["dtype"]) not in _SAFETENSORS_TYPES:
            raise InputError(f"{key!r} is of type {kind}, which is not read; save it as float32")
        array = np.frombuffer(tensor["data"], _SAFETENSORS_TYPES[kind]).reshape(tensor["shape"])
        contents[key] = from_bfloat16(array) if kind == "BF16" else array
    return contents


def _read_json(path: PathLike) -> Any:
    with open_text(path) as file:
        return json.load(file)


class _Group(Mapping[str, Any]):
    """The members and attributes of an HDF5 group. Links to other files are not followed."""

    def __init__(self, group: Any) -> None:
        self._h5py, self._group = require("h5py", "hdf5"), group
        links = ((key, group.get(key, getlink=True)) for key in group)
        self._members = dict.fromkeys(
            k for k, link in links if isinstance(link, self._h5py.HardLink)
        )
        self._keys = self._members | dict.fromkeys(group.attrs)

    def __getitem__(self, key: str) -> Any:
        if key not in self._members:
            return self._group.attrs[key]
        item = self._group[key]
        if isinstance(item, self._h5py.Group):
            return _Group(item)
        return None if getattr(item, "external", 0) or getattr(item, "is_virtual", 0) else item

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


@contextmanager
def _open_hdf5(path: PathLike) -> Iterator[Mapping[str, Any]]:
    """Data sets are read only when asked for, as they may be of any size."""
    with require("h5py", "hdf5").File(path, "r") as file:
        yield _Group(file)


def read_npy(path: PathLike) -> Any:
    """An array or, where numpy has pickled Python objects, what `unpickled` makes of them."""
    with open(path, "rb") as file:
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            if "Python objects" not in str(error):
                raise
        next(line for line in file if b"'descr'" in line)  # The header's end.
        return unpickled(file)


def _read_mat(path: PathLike) -> dict[str, Any]:
    """Arrays come out as MATLAB shows them, and structs and cell arrays as dicts."""
    from scipy.io import loadmat, matlab

    with open(path, "rb") as file:
        if matlab.matfile_version(file)[0] != _HDF5_VERSION:
            return {key: _nested(value) for key, value in loadmat(file).items() if key[:2] != "__"}
    with require("h5py", "hdf5").File(path, "r") as file:
        return _from_hdf5(file, 0)


def _nested(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or not value.dtype.hasobject:
        return value
    if value.dtype.names is None:
        return dict(enumerate(map(_nested, value.ravel())))
    structs = [{name: _nested(item[name]) for name in value.dtype.names} for item in value.ravel()]
    return structs[0] if len(structs) == 1 else structs


def _from_hdf5(item: Any, depth: int) -> Any:
    """Version 7.3 is HDF5 with the axes reversed, in which cells are references."""
    check_depth(depth)
    if "MATLAB_sparse" in item.attrs:
        from scipy.sparse import csc_array

        data, rows, starts = (np.asarray(item.get(key, [])) for key in ("data", "ir", "jc"))
        matrix = csc_array(
            (data, rows, starts), (int(item.attrs["MATLAB_sparse"]), len(starts) - 1)
        )
        matrix.check_format()
        return matrix
    if hasattr(item, "keys"):
        keys = (k for k in item if k[0] != "#" and not hasattr(item.get(k, getlink=True), "path"))
        return {key: _from_hdf5(item[key], depth + 1) for key in keys}
    if item.attrs.get("MATLAB_empty") or item.external or item.is_virtual:
        return None
    check_cell_room(item.nbytes)
    array = np.asarray(item).T
    if array.dtype.hasobject:
        return {k: _from_hdf5(item.file[cell], depth + 1) for k, cell in enumerate(array.ravel())}
    is_text = item.attrs.get("MATLAB_class") in (b"char", "char")
    return "".join(map(chr, array.ravel())) if is_text else array


def _read_parquet(path: PathLike) -> Any:
    with require("pyarrow.parquet", "parquet").ParquetFile(path) as file:
        check_cell_room(file.metadata.num_rows * file.metadata.num_columns)
        return file.read()


Opener = Callable[[PathLike], AbstractContextManager[Any]]


def _whole(read: Callable[[PathLike], Any]) -> Opener:
    return lambda path: nullcontext(read(path))


PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt", ".bin", ".tar")
# Files of named arrays, by their endings.
ARCHIVES: dict[str, Opener] = {
    ".npz": _whole(lambda path: read_npz(path, unpickled)),
    ".mat": _whole(_read_mat),
    ".json": _whole(_read_json),
    ".safetensors": _whole(_read_safetensors),
    **dict.fromkeys((".h5", ".hdf5"), _open_hdf5),
    **dict.fromkeys(PICKLES, _whole(read_pickle)),
}
# Files of one array or table.
_SINGLE = {".npy": read_npy, ".parquet": _read_parquet, ".pq": _read_parquet}
_READERS: dict[str, Any] = ARCHIVES | _SINGLE
# Text has too many endings to list, so these are the others that are known not to be text.
_NOT_READ = re.compile(r"\.(xlsx?|ods|feather|zip|gzip|bz2|xz)")


def is_text(ending: str) -> bool:
    return not (ending in _READERS or _NOT_READ.fullmatch(ending))


def read_array(path: PathLike, ending: str, key: str | None = None) -> Any:
    """The one array or table in a file that is not text, or in an archive the one with this key."""
    Path(path).stat()
    # A table in JSON has labels beside its cells, which would be lost.
    if ending not in _READERS or ending == ".json" or (is_gzipped(path) and ending not in PICKLES):
        others = ", ".join(other for other in _READERS if other != ".json")
        raise InputError(f"this format is not read; use CSV, gzipped or not, or one of {others}")
    array = _SINGLE[ending](path) if ending in _SINGLE else _archived_array(path, ending, key)
    if not hasattr(array, "shape"):
        raise InputError("it holds Python objects; save an array of numbers")
    # A list of strings is a column, of bit strings, and not a row.
    is_strings = isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype.kind in "SUO"
    return array.astype(str)[:, None] if is_strings else array


def _archived_array(path: PathLike, ending: str, key: str | None) -> Any:
    with ARCHIVES[ending](path) as named:
        if ending == ".npz" and key is None and named.keys() > _SCIPY_SPARSE_KEYS:
            from scipy.sparse import load_npz

            return load_npz(path)
        contents = Contents(named)
        tables = [name for name in contents.arrays if math.prod(contents.shape(name)) > 1]
        listed = [name for name in tables if name.rpartition(".")[2].isdigit()]
        is_list = len(listed) > 2 and len(set(map(contents.shape, listed))) == 1
        if is_list and (key is None or key not in contents.arrays) and len(tables) == len(listed):
            raise InputError(
                f"it holds a list of {len(listed)} arrays of shape {contents.shape(listed[0])}, "
                "which may be images or batches; save one matrix, with a row for each case"
            )
        if key is None and (len(tables) != 1 or contents.unread):
            raise InputError(f"say which array to read with key=. Found: {contents}")
        key = tables[0] if key is None else contents.key_for(key)
        check_cell_room(math.prod(contents.shape(key)))
        array = contents.arrays[key]
        return array[()] if isinstance(named, _Group) else array
