"""Files of named arrays that other packages write. Each reader leads to `from_arrays`."""

import pickle
import re
from collections.abc import Callable
from typing import Any

from rbm_pgm.core.errors import InputError
from rbm_pgm.core.extras import require
from rbm_pgm.core.files import PathLike
from rbm_pgm.core.model import RBM
from rbm_pgm.interop.arrays import from_arrays

_RBMS_UPDATE = re.compile(r"update_\d+")
_RBMS_SPINS = {"BBRBM": False, "IIRBM": True}


def _read_mat(path: PathLike, options: dict[str, Any]) -> RBM:
    from scipy.io import loadmat, matlab

    with open(path, "rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            raise InputError("it is in MATLAB's v7.3 format; save it again with -v7")
        return from_arrays({k: _struct(v) for k, v in loadmat(file).items()}, **options)


def _struct(value: Any) -> Any:
    """A MATLAB struct as a mapping."""
    names = getattr(getattr(value, "dtype", None), "names", None)
    return (
        {name: _struct(value[name].item()) for name in names}
        if names and value.size == 1
        else value
    )


def _read_safetensors(path: PathLike, options: dict[str, Any]) -> RBM:
    return from_arrays(require("safetensors.numpy", "safetensors").load_file(path), **options)


def _read_torch(path: PathLike, options: dict[str, Any]) -> RBM:
    try:
        state = require("torch", "torch").load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            "it holds more than tensors, and nothing is unpickled; "
            "save it with torch.save(model.state_dict(), path)"
        ) from error
    return from_arrays(state, **options)


def _read_hdf5(path: PathLike, options: dict[str, Any]) -> RBM:
    h5py = require("h5py", "hdf5")

    def contents(group: Any, depth: int = 0) -> dict[str, Any]:
        """What the file itself holds: links to other files are not followed."""
        items = {
            k: group[k] for k in group if isinstance(group.get(k, getlink=True), h5py.HardLink)
        }
        return {
            key: contents(item, depth + 1) if isinstance(item, h5py.Group) else item
            for key, item in items.items()
            if depth < 6 and not (getattr(item, "external", None) or getattr(item, "is_virtual", 0))
        }

    with h5py.File(path, "r") as file:
        updates = sorted(filter(_RBMS_UPDATE.fullmatch, file), key=lambda name: int(name[7:]))
        if not updates:
            return from_arrays(contents(file), **options)
        kind = file["model_type"].asstr()[()] if "model_type" in file else "BBRBM"
        if kind not in _RBMS_SPINS:
            raise InputError(f"it holds an rbms model of type {kind!r}, which is not a binary RBM")
        options = {"orientation": "visible-hidden", "spins": _RBMS_SPINS[kind], **options}
        latest = file[updates[-1]]
        group = file if "weights" in options else latest.get("params", latest)
        return from_arrays(contents(group), **options)


READERS: dict[str, Callable[[PathLike, dict[str, Any]], RBM]] = {
    ".mat": _read_mat,
    ".safetensors": _read_safetensors,
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".bin"), _read_torch),
    **dict.fromkeys((".h5", ".hdf5"), _read_hdf5),
}
