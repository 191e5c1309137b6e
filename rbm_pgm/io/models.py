"""`load` and `save`: a model file of any format, told by its ending."""

import gzip
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import PathLike, check_writable, is_gzipped, reading, suffix_of, writing
from rbm_pgm.adapters.networkx import from_graph, to_graph
from rbm_pgm.adapters.pairwise import Visible, with_visible
from rbm_pgm.io.archives import ARCHIVES, PICKLES, ending_of, offering_format, read_npy
from rbm_pgm.io.foreign import from_checkpoint, from_three_files
from rbm_pgm.io.native import from_native, is_native, write_native
from rbm_pgm.io.uai import read_uai, write_uai
from rbm_pgm.model.columns import as_list
from rbm_pgm.model.names import numbered
from rbm_pgm.model.rbm import RBM, check_model
from rbm_pgm.model.reductions import clamp

_TEXT = (".uai", ".graphml", ".txt", ".csv", ".tsv", ".dat")
_ENDINGS = (*ARCHIVES, ".npy", *_TEXT)
# A parser would read a carriage return as a line feed.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def _read_graphml(path: PathLike, visible: Visible, add_hidden: bool = False) -> RBM:
    import networkx as nx

    with gzip.open(path) if is_gzipped(path) else open(path, "rb") as file:
        graph = nx.read_graphml(file)
    return from_graph(graph, visible, add_hidden=add_hidden)


def _write_graphml(rbm: RBM, path: PathLike) -> None:
    import networkx as nx

    states = (str(name) for pair in rbm.state_names.values() for name in pair)
    if name := next(filter(_NOT_IN_XML.search, (*rbm.names, *states)), None):
        raise InputError(f"XML cannot hold a character of the name {name!r}; use .npz")
    with writing(path, is_gzipped(path)) as file:
        nx.write_graphml_xml(to_graph(rbm), file)


_WRITERS: dict[str, Callable[[RBM, PathLike], None]] = {
    ".npz": write_native,
    ".graphml": _write_graphml,
    ".uai": write_uai,
}


def load(
    path: PathLike,
    *,
    format: str | None = None,
    visible: Visible = None,
    add_hidden: bool = False,
    weights: str | None = None,
    visible_bias: PathLike | None = None,
    hidden_bias: PathLike | None = None,
    orientation: str | None = None,
    spins: bool = False,
    ignore: Iterable[str] | str | None = None,
) -> RBM:
    """Read a model from a file, whose ending names its format. Nothing that it names is run.

    Parameters
    ----------
    path : str or path
        .npz, .uai, .graphml, .mat, .safetensors, .h5, .json, or a file of pickle, joblib or torch;
        or the weights alone, in .npy, .txt or .csv.
    format : str, optional
        The ending that the file should have, such as "pt", if its own is misleading.
    visible : list of str, optional
        The visible units, in order, for a file that does not say.
    add_hidden : bool, default False
        Read a pairwise network that is not bipartite, by turning edges into hidden units.
    weights : str, optional
        The key of the weights in a file of named arrays, if it is none of the usual ones.
    visible_bias, hidden_bias : str or path, optional
        Likewise the biases' keys or, where `path` holds the weights alone, their files.
    orientation : {"visible-hidden", "hidden-visible"}, optional
        The first if a square matrix has a row for each visible unit.
    spins : bool, default False
        The arrays are the parameters of ±1 units.
    ignore : list of str, optional
        The keys of other arrays that are to be left aside, as in `from_arrays`.

    Returns
    -------
    RBM
        Units that a UAI file pins are clamped out, and listed in its `pinned`.

    Raises
    ------
    InputError
        If the file is damaged, holds another kind of model, or could be read in two ways. The
        message says what to pass.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> np.savez("theirs.npz", J=np.ones((2, 3)), f=np.zeros(3), g=np.zeros(2))
    >>> rp.load("theirs.npz", weights="J", visible_bias="f", hidden_bias="g").shape
    (3, 2)
    """
    keys = {"weights": weights, "visible_bias": visible_bias, "hidden_bias": hidden_bias}
    arrays: dict[str, Any] = {**keys, "orientation": orientation, "spins": bool(spins) or None}
    arrays["ignore"] = as_list(ignore) or None
    return clamp(*load_with_pins(path, visible, arrays, add_hidden, format))


def load_with_pins(
    path: PathLike,
    visible: Visible,
    arrays: dict[str, Any],
    add_hidden: bool = False,
    format: str | None = None,
) -> tuple[RBM, dict[str, int]]:
    """The model with every unit kept, and the evidence that the file itself implies."""
    ending = ending_of(path, format)
    given = {name: value for name, value in arrays.items() if value is not None}
    with offering_format(path, ending):
        with reading(path):
            os.stat(path)
            if ending not in _ENDINGS:
                known = ", ".join(_ENDINGS)
                raise InputError(f"unknown model format {ending!r}; format= takes {known}")
            if is_gzipped(path) and ending not in (*_TEXT, *PICKLES, ".json"):
                raise InputError(f"a {ending} file is not read gzipped; unzip it")
            if ending in (".uai", ".graphml"):
                _refuse_array_options(given)
            if ending == ".graphml":
                return _read_graphml(path, visible, add_hidden), {}
            rbm = _from_archive(path, ending, given)
        if ending == ".uai":
            return read_uai(path, visible=visible, add_hidden=add_hidden)
        rbm = rbm or from_three_files(path, format, given)
    return rbm if visible is None else with_visible(rbm, visible), {}


def _from_archive(path: PathLike, ending: str, options: dict[str, Any]) -> RBM | None:
    """The model in a file of named arrays. A .npy file is one only if it holds a pickled dict."""
    pickled = read_npy(path) if ending == ".npy" else None
    if ending not in ARCHIVES and (pickled is None or hasattr(pickled, "dtype")):
        return None
    with ARCHIVES[ending](path) if pickled is None else nullcontext(pickled) as named:
        if isinstance(named, RBM) or (isinstance(named, Mapping) and is_native(named)):
            _refuse_array_options(options)
            return named if isinstance(named, RBM) else from_native(named)
        return from_checkpoint(named, options)


def _refuse_array_options(options: dict[str, Any]) -> None:
    if options:
        raise InputError(f"this format describes itself, so {next(iter(options))}= does not apply")


def save(rbm: RBM, path: PathLike) -> None:
    """Write a model. An existing file is replaced only once the new one is whole.

    Parameters
    ----------
    rbm : RBM
        The model.
    path : str or path
        .npz loses nothing. .graphml loses only `pinned`. .uai keeps the distribution and Z, but
        no names and no layers. The last two may have .gz added.

    Raises
    ------
    InputError
        If the ending is another, or the file cannot be written.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rp.save(rp.example_model(), "model.npz")
    >>> rp.load("model.npz") == rp.example_model()
    True
    """
    check_model(rbm)
    check_destination(path)(rbm, path)


def check_destination(path: PathLike) -> Callable[[RBM, PathLike], None]:
    """The writer for this path, or what `save` would raise about the path itself."""
    ending = suffix_of(path)
    if ending not in _WRITERS or (is_gzipped(path) and ending not in _TEXT):
        known = ", ".join(_WRITERS)
        raise InputError(f"{os.fspath(path)}: cannot write this format; use one of {known}")
    check_writable(path)
    return _WRITERS[ending]


def losses(rbm: RBM, path: PathLike) -> list[str]:
    """In words, what this model has that a file of this format would not give back."""
    ending, is_renamed = suffix_of(path), set(rbm.names) != set(numbered("x", len(rbm.names)))
    is_lost = {
        "the units' names (they become x0, x1, …)": ending == ".uai" and is_renamed,
        "which layer is visible": ending == ".uai" and not rbm.layers_guessed,
        "the names of states": ending == ".uai" and rbm.state_names,
        "which units were pinned": ending != ".npz" and rbm.pinned,
    }
    return [part for part, lost in is_lost.items() if lost]
