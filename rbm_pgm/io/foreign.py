"""Models that other programs have saved as arrays. Each way leads to `from_arrays`."""

import io
import math
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rbm_pgm._support.checks import check_size
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import PathLike, open_text, reading
from rbm_pgm.adapters.named_arrays import from_arrays
from rbm_pgm.io.archives import ending_of, is_text, read_array
from rbm_pgm.io.data.delimited import TextTable
from rbm_pgm.io.data.layout import DataOptions
from rbm_pgm.model.cells import cell_number, cell_numbers, shown
from rbm_pgm.model.rbm import RBM

_RBMS_UPDATE = re.compile(r"update_\d+")
_JULIA_KEYS = {"weights", "visible_par", "hidden_par", "visible_type", "hidden_type"}
_STANDARDIZED_KEYS = ("offset_v", "offset_h", "scale_v", "scale_h")


def from_checkpoint(named: Any, options: dict[str, Any]) -> RBM:
    """`from_arrays`, with what is known of the packages whose layouts can be recognised."""
    if not isinstance(named, Mapping):
        named = dict(enumerate(named if isinstance(named, list) else [named]))
    updates = [key for key in named if _RBMS_UPDATE.fullmatch(str(key))]
    if updates and isinstance(named[updates[0]], Mapping):
        named = _rbms_update(named, updates, str(options.get("weights")))
        options = {"orientation": "visible-hidden", **options}
    elif _JULIA_KEYS.issubset(named):
        named = _julia_layers(named)
        named = _unstandardized(named) if named.keys() >= set(_STANDARDIZED_KEYS) else named
        keys = {"visible_bias": "visible_par", "hidden_bias": "hidden_par"}
        options = {"weights": "weights", **keys, "orientation": "hidden-visible", **options}
    return from_arrays(named, **options)


def _rbms_update(named: Mapping[str, Any], updates: list[str], weights: str) -> dict[str, Any]:
    """The latest of the models that the rbms package saved, unless the key names another."""
    chosen = re.split("[./]", weights.strip("/"))[0]
    if chosen not in updates:
        chosen = max(updates, key=lambda name: int(name.removeprefix("update_")))
    update = named[chosen]
    update = {"params": update["params"]} if "params" in update else update
    return {chosen: update, "model_type": named.get("model_type")}


def _julia_layers(named: Mapping[str, Any]) -> dict[str, Any]:
    """RestrictedBoltzmannMachines.jl gives a layer any number of axes, and one for parameters."""
    m, n = (math.prod(named[key].shape[:-1]) for key in ("visible_par", "hidden_par"))
    check_size(m, n)
    shapes = {"weights": (n, m), "visible_par": (m,), "hidden_par": (n,)}
    fitting = (key for key, shape in shapes.items() if named[key].size == math.prod(shape))
    return {**named, **{key: np.reshape(named[key], shapes[key]) for key in fitting}}


def _unstandardized(named: dict[str, Any]) -> dict[str, Any]:
    """In a `StandardizedRBM`, the weights join (v − offset) / scale to (h − offset) / scale."""
    offset_v, offset_h, scale_v, scale_h = (np.ravel(named.pop(k)) for k in _STANDARDIZED_KEYS)
    if (len(scale_h), len(scale_v)) != named["weights"].shape:
        raise InputError("its scales do not fit its weights")
    weights = named["weights"] / np.outer(scale_h, scale_v)
    return named | {
        "weights": weights,
        "visible_par": named["visible_par"] - offset_h @ weights,
        "hidden_par": named["hidden_par"] - weights @ offset_v,
        "log_constant": offset_h @ weights @ offset_v,
        "rbm_type": None,
    }


def from_three_files(path: PathLike, format: str | None, options: dict[str, Any]) -> RBM:
    """The weights are in `path`, and the options `visible_bias` and `hidden_bias` are paths."""
    if "weights" in options or not {"visible_bias", "hidden_bias"} <= options.keys():
        raise InputError(
            f"{os.fspath(path)}: a file of one array is taken for the weights; "
            'give just the files of the two biases, as in visible_bias="a.txt", hidden_bias="b.txt"'
        )
    paths = {"visible_bias": options["visible_bias"], "hidden_bias": options["hidden_bias"]}
    arrays = {key: _one_array(file, format) for key, file in {"weights": path, **paths}.items()}
    if _have_default_headers(*arrays.values()):
        arrays = {key: array[1:] for key, array in arrays.items()}
    with reading(path):
        return from_arrays(arrays, **{k: v for k, v in options.items() if k not in paths})


def _have_default_headers(weights: Any, *biases: Any) -> bool:
    """Whether each starts with pandas's 0, 1, 2, …, and the shapes fit only without that row."""
    tables = weights, *biases
    if not all(
        isinstance(table, np.ndarray) and table.ndim == 2 and table.size for table in tables
    ):
        return False
    is_numbered = all((table[0] == np.arange(table.shape[1])).all() for table in tables)
    return is_numbered and sum(map(len, biases)) == sum(weights.shape) + 1


def _one_array(path: PathLike, format: str | None) -> Any:
    """An array or, where a text file has labels, a DataFrame."""
    ending = ending_of(path, format)
    with reading(path):
        if not is_text(ending):
            return read_array(path, ending)
        with open_text(path) as file:
            # Comments become empty lines, so that the others keep their numbers.
            text = re.sub(r"(?m)^[#%].*", "", file.read())
        # A first row of numbers is not taken for a header here: the biases' lengths will tell.
        table = TextTable(io.StringIO(text), DataOptions(threshold=0, header=False))
        if not all(
            math.isfinite(cell_number(cell)) for cell in table.sample[0][: len(table.columns)]
        ):
            table = TextTable(io.StringIO(text), DataOptions(threshold=0, header=True))
        parts, index = [np.empty((0, len(table.columns)))], []
        for cells, extra, place in table.blocks(table.columns, range(table.columns.start)):
            parts.append(cells if cells.dtype.kind in "if" else cell_numbers(cells))
            index += [label.strip() for label in (extra[0] if table.columns.start else ())]
            if len(wrong := np.argwhere(~np.isfinite(parts[-1]))):
                row, column = wrong[0]
                value = shown(cells[row].tolist()[column])
                found = f"{place(row, table.columns[column])} holds {value!r}"
                raise InputError(f"{found}, which is not a finite number")
        if table.labels is None:
            return np.concatenate(parts)
        import pandas as pd

        labels = [table.labels[column] for column in table.columns]
        return pd.DataFrame(np.concatenate(parts), index or None, labels)
