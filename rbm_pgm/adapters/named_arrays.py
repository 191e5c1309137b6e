"""A model from named arrays, whatever file or package they came from."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.checks import one_of
from rbm_pgm._support.errors import InputError
from rbm_pgm.adapters.contents import (
    ORIENTATIONS,
    Contents,
    check_letters,
    choose_keys,
    group_of,
    leaf_of,
    lies_transposed,
    opened,
)
from rbm_pgm.adapters.other_parts import other_parts
from rbm_pgm.adapters.spins import spins_to_units
from rbm_pgm.model.columns import as_list
from rbm_pgm.model.names import check_label_order
from rbm_pgm.model.parameters import is_scipy_sparse
from rbm_pgm.model.rbm import RBM


def from_arrays(
    arrays: Any,
    *,
    weights: str | None = None,
    visible_bias: str | None = None,
    hidden_bias: str | None = None,
    orientation: str | None = None,
    spins: bool = False,
    ignore: Iterable[str] | str | None = None,
) -> RBM:
    """The RBM in a mapping of arrays or tensors, or in a torch module.

    A mask and a stated type of unit are honoured wherever they lie. Any other floating-point entry
    beside the three arrays is an error, unless its name says that it belongs to training.

    Parameters
    ----------
    arrays : mapping or torch.nn.Module
        It may be nested, as checkpoints are.
    weights, visible_bias, hidden_bias : str, optional
        The keys, if they are none of the usual ones. Nested keys are joined by dots.
    orientation : {"visible-hidden", "hidden-visible"}, optional
        The first if the matrix has a row for each visible unit. Needed only for a square matrix:
        otherwise the biases' lengths decide.
    spins : bool, default False
        The parameters are those of ±1 units.
    ignore : list of str, optional
        The keys of other entries that are to be left aside. Among arrays that are no mask, `*`
        stands for any text.

    Returns
    -------
    RBM

    Raises
    ------
    InputError
        If it is in doubt which array is which, or whether the model is a binary RBM. The message
        says what to pass.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> state = {"rbm": {"W": [[1.0, 0.5, -1.5]], "v_bias": [0, 0, 0], "h_bias": [0.25]}}
    >>> rp.from_arrays(state).shape
    (3, 1)
    """
    arrays = opened(arrays)
    if not isinstance(arrays, Mapping):
        raise InputError(f"expected a mapping of names to arrays, not {type(arrays).__name__}")
    if orientation is not None:
        one_of(orientation, "orientation", ORIENTATIONS)
    contents = Contents(arrays)
    keys = choose_keys(contents, (weights, visible_bias, hidden_bias))
    spin_layers, mask, constant = other_parts(contents, keys, [*map(str, as_list(ignore))], spins)
    if visible_bias is None and hidden_bias is None:
        check_letters(contents, keys, orientation)
    check_label_order({repr(key): contents.arrays[key] for key in keys})

    if leaf_of(keys.weights) == "components_":  # scikit-learn's has a row for each hidden unit.
        is_square = len(set(contents.shape(keys.weights))) == 1
        orientation = orientation or ("hidden-visible" if is_square else None)
    a, b = (_vector(contents, key) for key in keys[1:])
    matrix = contents.arrays[keys.weights]
    if mask is not None or not is_scipy_sparse(matrix):
        matrix = contents.read(keys.weights)
    if matrix.ndim < 2 and 1 in (a.size, b.size) and mask is None:
        matrix, orientation = matrix.reshape((-1, 1) if b.size == 1 else (1, -1)), None
    # Code that has a mask applies it as it runs, and leaves any weights off it in the file.
    matrices = [matrix] if mask is None else [np.where(mask, matrix, 0), mask]
    if lies_transposed(keys.weights, matrices, a.size, b.size, orientation):
        matrices = [matrix.T for matrix in matrices]
    rbm = RBM(matrices[0], a, b, *matrices[1:], log_constant=constant)
    rbm = spins_to_units(rbm, *spin_layers) if any(spin_layers) else rbm
    names = _feature_names(contents, group_of(keys.weights) + "feature_names_in_")
    return rbm.replace(visible_names=names, hidden_names=None) if names else rbm


def _feature_names(contents: Contents, key: str) -> list[str]:
    """The names of the columns that a scikit-learn estimator was fitted to."""
    listed = [string for k, string in contents.strings.items() if key in (k, group_of(k)[:-1])]
    return list(contents.arrays.get(key, listed))


def _vector(contents: Contents, key: str) -> Array:
    """A bias, which may be stored as one row or one column, as MATLAB does."""
    shape = contents.shape(key)
    if math.prod(shape) != max(shape, default=1):
        raise InputError(f"{key!r} has shape {shape}, but a bias is one row or one column")
    return contents.read(key).ravel()
