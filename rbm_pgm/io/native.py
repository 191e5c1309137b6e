"""The package's own .npz format, which loses nothing. docs/formats.md describes it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import PathLike, writing
from rbm_pgm._support.text import listing
from rbm_pgm.adapters.contents import CLASS_KEY
from rbm_pgm.model.couplings import sparse_matrix
from rbm_pgm.model.rbm import EDGE_ARRAYS, RBM, derive

_VERSION_KEY = "rbm_pgm_version"
VERSION = 2

_BIASES = ("visible_bias", "hidden_bias")
_MATRICES = ("weights", "mask")
_SCALARS = ("log_constant", "layers_guessed")
_NAMES = ("visible_names", "hidden_names")
# These are JSON, because numpy's string arrays drop trailing NULs and pad all to the longest.
_TEXTS = {1: _NAMES, 2: (*_NAMES, "state_names", "pinned")}


def write_native(rbm: RBM, path: PathLike) -> None:
    contents = rbm.__getstate__()
    contents |= {key: json.dumps(contents[key]) for key in _TEXTS[VERSION]}
    save = np.savez if rbm.couplings.is_complete else np.savez_compressed
    contents[_VERSION_KEY] = VERSION
    with writing(path) as file:
        save(file, **contents)


def is_native(arrays: Mapping[str, Any]) -> bool:
    """Whether it is ours, even if it has lost its version."""
    return _VERSION_KEY in arrays or all(key in arrays for key in _SCALARS)


def from_native(arrays: Mapping[str, Array]) -> RBM:
    if _VERSION_KEY not in arrays:
        raise InputError(f"the file lacks {_VERSION_KEY!r}")
    version = arrays[_VERSION_KEY].item()
    if version not in _TEXTS:
        raise InputError(
            f"it has format version {version!r}, and this release reads up to {VERSION}; "
            "upgrade rbm_pgm"
        )
    couplings = EDGE_ARRAYS if EDGE_ARRAYS[0] in arrays else _MATRICES
    needed = couplings + _BIASES + _SCALARS + _TEXTS[version]
    if absent := [key for key in needed if key not in arrays]:
        raise InputError(f"the file lacks {listing(absent)}")
    fields: dict[str, Any] = {key: arrays[key] for key in couplings + _BIASES}
    fields |= {key: arrays[key].item() for key in _SCALARS}
    fields |= {key: json.loads(arrays[key].item()) for key in _TEXTS[version]}
    return _checked_model(fields)


def from_pickled_fields(state: dict[str, Any]) -> RBM:
    """The model whose `__getstate__` gave this."""
    fields = {key: state[key] for key in _BIASES + _SCALARS + _TEXTS[2]}
    if "couplings" not in state:
        return _checked_model(fields | {k: state[k] for k in _MATRICES + EDGE_ARRAYS if k in state})
    # Version 0.2 pickled the couplings as an object, whose arguments are here by number.
    given = state["couplings"]
    if given[CLASS_KEY] == "DenseCouplings":
        return _checked_model(fields | dict(zip(_MATRICES, (given[0], given[1]), strict=True)))
    return _checked_model(
        fields | dict(zip(EDGE_ARRAYS, (given[1], given[2], given[3]), strict=True))
    )


def _checked_model(fields: dict[str, Any]) -> RBM:
    if EDGE_ARRAYS[0] in fields:
        rows, columns, values = map(fields.pop, EDGE_ARRAYS)
        shape = len(fields["visible_bias"]), len(fields["hidden_bias"])
        rows, columns = (ends.astype(np.int64, casting="safe") for ends in (rows, columns))
        fields["weights"] = sparse_matrix(shape, (rows, columns), values)
    pinned = fields.pop("pinned", {})
    rbm = RBM(**fields)
    if not set(pinned.values()) <= {0, 1} or not pinned.keys().isdisjoint(rbm.names):
        raise InputError("'pinned' must give 0 or 1 for units that are not in the model")
    return derive(rbm, pinned=pinned)
