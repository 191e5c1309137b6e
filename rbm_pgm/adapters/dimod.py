"""An RBM as a dimod binary quadratic model, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.checks import finite_number, one_of
from rbm_pgm._support.errors import InputError, require
from rbm_pgm._support.text import listing
from rbm_pgm.adapters.embedding import rbm_of
from rbm_pgm.adapters.pairwise import PairwiseModel, Visible
from rbm_pgm.adapters.spins import SPIN_STATES
from rbm_pgm.model.rbm import RBM, check_model

if TYPE_CHECKING:
    from dimod import BinaryQuadraticModel


def from_dimod(
    bqm: BinaryQuadraticModel, visible: Visible = None, *, add_hidden: bool = False
) -> RBM:
    """The RBM with the energies of a binary quadratic model.

    Parameters
    ----------
    bqm : dimod.BinaryQuadraticModel
        BINARY or SPIN. The units of a SPIN model have the states (−1, 1).
    visible : list of variables, optional
        The visible layer, in the order wanted; see `from_graph`.
    add_hidden : bool, default False
        Take a model on any graph, such as Pegasus, by adding hidden units; see `from_graph`.

    Returns
    -------
    RBM
        Its units are named `str(variable)`.

    Raises
    ------
    InputError
        If a bias is not finite, or an interaction breaks the layers.

    Examples
    --------
    >>> import dimod
    >>> import rbm_pgm as rp
    >>> rbm = rp.from_dimod(dimod.BQM.from_ising({}, {("a", "b"): -1.0}), visible=["a"])
    >>> rp.infer(rbm, {"b": -1}).marginals.visible.round(4).tolist()
    [0.1192]
    """
    if not isinstance(bqm, require("dimod", "dimod").BinaryQuadraticModel):
        raise InputError(f"expected a dimod BinaryQuadraticModel, not {type(bqm).__name__}")
    network, states = PairwiseModel(bqm.variables, visible), np.array([0.0, 1.0])
    if bqm.vartype.name == "SPIN":
        states = np.array(SPIN_STATES, dtype=np.float64)
        network.state_names = dict.fromkeys(network.names, SPIN_STATES)
    linear, (first, second, quadratic), offset = bqm.to_numpy_vectors(network.nodes)
    terms = (np.arange(len(linear))[:, None], linear), (np.stack([first, second], 1), quadratic)
    for (scopes, biases), products in zip(terms, (states, np.outer(states, states)), strict=True):
        biases = np.asarray(biases, dtype=np.float64)
        if not np.isfinite(biases).all():
            row = np.isfinite(biases).argmin()
            scope = listing(network.nodes[variable] for variable in scopes[row])
            raise InputError(f"the bias of ({scope}) is {biases[row]}; it must be finite")
        network.add_tables(scopes, np.outer(-biases, products), products.ndim)
    network.constants.append(-finite_number(float(offset), "the offset"))
    return rbm_of(network, add_hidden)


def to_dimod(rbm: RBM, vartype: Any = "BINARY") -> BinaryQuadraticModel:
    """A binary quadratic model with the same energies.

    Parameters
    ----------
    rbm : RBM
        The model.
    vartype : {"BINARY", "SPIN"} or dimod.Vartype, default "BINARY"
        Whether the states 0 and 1 are called so, or −1 and 1.

    Returns
    -------
    dimod.BinaryQuadraticModel
        Its variables are the units' names. It has no layers, and no other names for states.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> float(rp.to_dimod(rp.RBM([[2.0]], [0.5], [0.0])).energy({"v0": 1, "h0": 1}))
    -2.5
    """
    vartype = one_of(getattr(vartype, "name", vartype), "vartype", ("BINARY", "SPIN"))
    bqm = require("dimod", "dimod").BinaryQuadraticModel.from_numpy_vectors(
        -check_model(rbm).biases,
        (*rbm.edge_units.T.copy(), -rbm.edge_weights),
        -rbm.log_constant,
        "BINARY",
        variable_order=rbm.names,
    )
    return bqm.change_vartype(vartype)
