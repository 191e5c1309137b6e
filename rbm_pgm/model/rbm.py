"""The binary restricted Boltzmann machine."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array, frozen
from rbm_pgm._support.budget import require_room
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import Printable, Table, listing
from rbm_pgm.model.columns import WantedUnits
from rbm_pgm.model.conditionals import free_energies, hidden_fields, hidden_means
from rbm_pgm.model.couplings import Couplings, EdgeCouplings, from_matrix, sparse_matrix
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.names import (
    Names,
    State,
    StateNames,
    check_label_order,
    checked_names,
    checked_state_names,
)
from rbm_pgm.model.parameters import (
    checked_couplings,
    checked_mask,
    checked_parameters,
    edges_of_mask,
    is_scipy_sparse,
)
from rbm_pgm.model.rows import Rows

_PLAIN_FIELDS = ("log_constant", "visible_names", "hidden_names", "state_names", "layers_guessed")
_FIELDS = ("couplings", "visible_bias", "hidden_bias", "pinned", *_PLAIN_FIELDS)
EDGE_ARRAYS = ("edge_rows", "edge_columns", "edge_weights")


class RBM(Printable):
    """An immutable binary RBM with energy E(v, h) = −a·v − b·h − vᵀWh − log_constant.

    Parameters
    ----------
    weights : (m, n) array or scipy sparse matrix
        W. It must be 0 off the mask.
    visible_bias : (m,) array
        a.
    hidden_bias : (n,) array
        b.
    mask : (m, n) array or scipy sparse matrix of booleans, optional
        The allowed edges, which may have weight 0. By default every pair is allowed, or for
        sparse weights every stored entry.
    log_constant : float, default 0
        Added to log Z. It changes no probability.
    visible_names, hidden_names : lists of str, optional
        Distinct names; v0, v1, … and h0, h1, … by default.
    state_names : mapping, optional
        For any unit, the names of its states 0 and 1, such as ``{"cough": ("no", "yes")}``.
        Evidence and data may then use them.
    layers_guessed : bool, default False
        True if the model's source did not say which layer is visible.

    Attributes
    ----------
    pinned : mapping
        The state of each unit that `clamp` or `load` has taken out of this model.

    Raises
    ------
    InputError
        If shapes disagree, a value is not finite, or a name is repeated.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM([[1.0], [-2.0]], [0.0, 0.5], [0.25])
    >>> float(rbm.energy([1, 1], [1]))
    0.25
    """

    __module__ = "rbm_pgm"  # So a pickle has the public name, and survives a move of this file.

    couplings: Couplings
    visible_bias: Array
    hidden_bias: Array
    log_constant: float
    visible_names: Names
    hidden_names: Names
    state_names: StateNames
    pinned: Mapping[str, int]
    layers_guessed: bool

    def __init__(
        self,
        weights: Any,
        visible_bias: Any,
        hidden_bias: Any,
        mask: Any = None,
        *,
        log_constant: float = 0.0,
        visible_names: Iterable[str] | None = None,
        hidden_names: Iterable[str] | None = None,
        state_names: Mapping[str, Sequence[State]] | None = None,
        layers_guessed: bool = False,
    ) -> None:
        biases = {"visible_bias": visible_bias, "hidden_bias": hidden_bias}
        check_label_order({"weights": weights, "mask": mask, **biases})
        couplings = checked_couplings(weights, mask)
        m, n = couplings.shape
        visible, hidden = checked_names(visible_names, hidden_names, m, n)
        fields = {
            "couplings": couplings,
            "visible_bias": checked_parameters(visible_bias, "visible_bias", (m,)),
            "hidden_bias": checked_parameters(hidden_bias, "hidden_bias", (n,)),
            "log_constant": checks.finite_number(log_constant, "log_constant"),
            "visible_names": visible,
            "hidden_names": hidden,
            "state_names": checked_state_names(state_names, visible + hidden),
            "pinned": {},
            "layers_guessed": bool(layers_guessed),
        }
        self._set_fields(fields)

    @classmethod
    def random(
        cls,
        n_visible: int,
        n_hidden: int,
        rng: checks.Seed = None,
        *,
        scale: float = 1.0,
        mask: Any = None,
    ) -> RBM:
        """A model with normal weights and biases.

        Parameters
        ----------
        n_visible, n_hidden : int
            The layers' sizes.
        rng : int or numpy Generator, optional
            The source of randomness.
        scale : float, default 1
            The standard deviation.
        mask : (m, n) array or scipy sparse matrix of booleans, optional
            The allowed edges.

        Returns
        -------
        RBM

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> rp.RBM.random(3, 3, rng=0, mask=np.eye(3)).n_edges
        3
        """
        m = checks.whole_number(n_visible, "n_visible", 0)
        n = checks.whole_number(n_hidden, "n_hidden", 0)
        scale, draw = checks.finite_number(scale, "scale", 0), checks.generator(rng).normal
        if is_scipy_sparse(mask):
            edges = edges_of_mask(mask, (m, n))
            weights = sparse_matrix((m, n), edges, draw(0, scale, len(edges[0])))
        else:
            checks.check_size(m, n)
            allowed = True if mask is None else checked_mask(mask, (m, n))
            weights = np.where(allowed, draw(0, scale, (m, n)), 0.0)
        return cls(weights, draw(0, scale, m), draw(0, scale, n), mask)

    def replace(self, **changes: Any) -> RBM:
        """A new model with some of the constructor's arguments changed.

        Parameters
        ----------
        **changes : optional
            Any arguments of `RBM`. A renamed unit keeps the names of its states.

        Returns
        -------
        RBM

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> rp.RBM.random(2, 1, rng=0).replace(hidden_names=["cause"]).names
        ('v0', 'v1', 'cause')
        """
        arguments = {name: getattr(self, name) for name in _FIELDS}
        couplings, pinned = arguments.pop("couplings"), arguments.pop("pinned")
        if isinstance(couplings, EdgeCouplings) and changes.get("mask", True) is not None:
            mask = sparse_matrix(self.shape, self.edges, np.ones(self.n_edges, dtype=bool))
            arguments |= {"weights": couplings.operator, "mask": mask}
        else:
            arguments |= {"weights": self.weights, "mask": self.mask}
        model = RBM(**{**arguments, "state_names": None, **changes})
        carried = self.state_names if "state_names" not in changes else {}
        if carried and model.shape == self.shape:
            renamed = dict(zip(self.names, model.names, strict=True))
            carried = {renamed[unit]: names for unit, names in carried.items()}
        return derive(
            model,
            state_names=model.state_names or checked_state_names(carried, model.names),
            pinned={unit: pinned[unit] for unit in pinned.keys() - model.names} if pinned else {},
        )

    def tempered(self, beta: float) -> RBM:
        """The model at inverse temperature β, whose energy is β times this one's.

        Parameters
        ----------
        beta : float
            Multiplies every parameter, `log_constant` included.

        Returns
        -------
        RBM

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> round(rp.infer(rp.RBM.random(3, 2, rng=0).tempered(0)).z)
        32
        """
        beta = checks.finite_number(beta, "beta")
        return self.replace(
            weights=self.couplings.operator * beta,
            visible_bias=self.visible_bias * beta,
            hidden_bias=self.hidden_bias * beta,
            log_constant=self.log_constant * beta,
        )

    def ravel(self) -> Array:
        """All parameters in one new vector, in the order of `Gradient.ravel`.

        Returns
        -------
        ndarray
            The weights row by row, those off the mask too, then the visible and the hidden biases.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> rp.RBM([[1, 2]], [3], [4, 5]).ravel().tolist()
        [1.0, 2.0, 3.0, 4.0, 5.0]
        """
        return np.append(self.weights, self.biases)

    def with_parameters(self, vector: Any) -> RBM:
        """The model with other parameters. `rbm + gradient` is the same for a step from these.

        Parameters
        ----------
        vector : array
            In the order of `ravel`. Entries off the mask are not used: those weights stay 0.

        Returns
        -------
        RBM
            With this model's mask, names and `log_constant`.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> rbm = rp.RBM([[1, 0]], [3], [4, 5], mask=[[1, 0]])
        >>> rbm.with_parameters(rbm.ravel() + 1).weights.tolist()
        [[2.0, 0.0]]
        """
        m, n = self.shape
        vector = checked_parameters(vector, "vector", (m * n + m + n,))
        weights, visible_bias, hidden_bias = np.split(vector, [m * n, m * n + m])
        couplings = self.couplings.with_matrix(weights.reshape(m, n))
        return derive(self, couplings=couplings, visible_bias=visible_bias, hidden_bias=hidden_bias)

    def __add__(self, step: Gradient) -> RBM:
        if not isinstance(step, Gradient):
            return NotImplemented
        if step.weights.shape != self.shape:
            raise InputError(f"the gradient has shape {step.weights.shape}, not {self.shape}")
        if step.names not in (None, self.names):
            raise InputError(
                f"the gradient is for the units {listing(step.names or ())}, and this model has "
                f"{listing(self.names)}"
            )
        return self.with_parameters(self.ravel() + step.ravel())

    __radd__ = __add__

    def __sub__(self, step: Gradient) -> RBM:
        return self + -step if isinstance(step, Gradient) else NotImplemented

    @property
    def weights(self) -> Array:
        """W as a dense (m, n) array. A sparse model makes it when asked, within the budget."""
        return self.couplings.matrix

    @property
    def mask(self) -> Array:
        """The allowed edges as a dense (m, n) array of booleans, made as `weights` is."""
        return self.couplings.mask

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of visible and of hidden units."""
        return self.couplings.shape

    @cached_property
    def names(self) -> Names:
        """All units' names, visible first. Inside the package a unit is its index here."""
        return self.visible_names + self.hidden_names

    @property
    def n_edges(self) -> int:
        """The number of allowed edges."""
        return self.couplings.count

    @property
    def edges(self) -> tuple[Array, Array]:
        """The row and the column in `weights` of each allowed edge, row by row."""
        return self.couplings.edges

    @cached_property
    def edge_units(self) -> Array:
        """The edges, in the same order, as rows of two indices into `names`."""
        rows, columns = self.edges
        return frozen(np.stack([rows, columns + self.shape[0]], axis=1, dtype=np.int64))

    @property
    def edge_weights(self) -> Array:
        """The weights of the edges, in the same order."""
        return self.couplings.values

    @property
    def biases(self) -> Array:
        """All units' biases, visible first."""
        return np.concatenate([self.visible_bias, self.hidden_bias])

    @cached_property
    def T(self) -> RBM:
        """The same distribution with the layers swapped. Units keep their names."""
        return derive(
            self,
            couplings=self.couplings.transposed(),
            visible_bias=self.hidden_bias,
            hidden_bias=self.visible_bias,
            visible_names=self.hidden_names,
            hidden_names=self.visible_names,
        )

    @cached_property
    def _without_constant(self) -> RBM:
        return derive(self, log_constant=0.0)

    def energy(self, v: Any, h: Any) -> Array:
        """E(v, h).

        Parameters
        ----------
        v, h : one row or many
            States of the two layers. One row of a layer may go with many of the other.

        Returns
        -------
        ndarray
            One value a row; a single number for single rows.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> rp.RBM([[2.0]], [0.5], [0.0]).energy([[1], [1]], [[0], [1]]).tolist()
        [-0.5, -2.5]
        """
        visible, hidden = _layer_rows(self, v, "v"), _layer_rows(self.T, h, "h")
        if visible.count != hidden.count and 1 not in (visible.count, hidden.count):
            raise InputError(f"v has {visible.count} rows and h has {hidden.count}")
        if visible.index is not None and not visible.index.equals(hidden.index):
            check_label_order({"v": v, "h": h})
        if hidden.count > visible.count:
            return self.T.energy(h, v)
        partners = np.broadcast_to(hidden.to_array(), (visible.count, hidden.width))
        energies = np.empty(visible.count)
        for place, block in visible.blocks(hidden.width):
            coupling = (hidden_fields(self, block) * partners[place]).sum(axis=1)
            energies[place] = -(coupling + block @ self.visible_bias) - self.log_constant
        return energies[0] if visible.single and hidden.single else energies

    def free_energy(self, v: Any) -> Array:
        """F(v) = −log Σ_h exp(−E(v, h)).

        Parameters
        ----------
        v : one row or many
            States of the visible layer.

        Returns
        -------
        ndarray
            One value a row; a single number for a single row.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> float(rp.RBM([[0.0]], [0.0], [100.0]).free_energy([1]))
        -100.0
        """
        return _for_rows(free_energies, self, v, "v")

    def hidden_given(self, v: Any) -> Array:
        """P(h_j = 1 | v).

        Parameters
        ----------
        v : one row or many
            States of the visible layer, or probabilities for a mean-field step.

        Returns
        -------
        ndarray
            One row of probabilities for each row of `v`.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> rp.RBM([[np.log(3)]], [0], [0]).hidden_given([[0], [1]]).round(2).tolist()
        [[0.5], [0.75]]
        """
        return _for_rows(hidden_means, self, v, "v", probabilities=True)

    def visible_given(self, h: Any) -> Array:
        """P(v_i = 1 | h).

        Parameters
        ----------
        h : one row or many
            States of the hidden layer, or probabilities for a mean-field step.

        Returns
        -------
        ndarray
            One row of probabilities for each row of `h`.

        Examples
        --------
        >>> import numpy as np
        >>> import rbm_pgm as rp
        >>> rp.RBM([[np.log(3)], [0]], [0, 0], [0]).visible_given([1]).round(2).tolist()
        [0.75, 0.5]
        """
        return _for_rows(hidden_means, self.T, h, "h", probabilities=True)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"an RBM is immutable; make a new one with rbm.replace({name}=...)")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("an RBM is immutable")

    def __getstate__(self) -> dict[str, Any]:
        """Only arrays and built-in types, under the names that they have in a .npz file."""
        state = {name: getattr(self, name) for name in _FIELDS}
        state |= {"state_names": dict(self.state_names), "pinned": dict(self.pinned)}
        if isinstance(state.pop("couplings"), EdgeCouplings):
            return state | dict(zip(EDGE_ARRAYS, (*self.edges, self.edge_weights), strict=True))
        return state | {"weights": self.weights, "mask": self.mask}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = dict(state)
        if "weights" in fields:
            fields["couplings"] = from_matrix(fields.pop("weights"), fields.pop("mask"))
        elif "edge_weights" in fields:
            shape = len(fields["visible_bias"]), len(fields["hidden_bias"])
            fields["couplings"] = EdgeCouplings(shape, *map(fields.pop, EDGE_ARRAYS))
        self._set_fields(fields)

    def _set_fields(self, fields: dict[str, Any]) -> None:
        biases = frozen(fields["visible_bias"]), frozen(fields["hidden_bias"])
        names = fields["visible_names"], fields["hidden_names"]
        sizes = {tuple(map(len, biases)), tuple(map(len, names)), fields["couplings"].shape}
        assert len(sizes) == 1, f"the biases, names and weights are of different layers: {sizes}"
        self.__dict__.update(fields)
        for name in ("state_names", "pinned"):
            if not isinstance(fields[name], MappingProxyType):
                self.__dict__[name] = MappingProxyType(fields[name])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RBM)
            and all(getattr(self, name) == getattr(other, name) for name in _PLAIN_FIELDS)
            and self.pinned == other.pinned
            and all(map(np.array_equal, _numbers(self), _numbers(other)))
        )

    def __hash__(self) -> int:
        return hash((self.names, self.log_constant, tuple(self.hidden_bias.tolist())))

    def _sections(self) -> list[str | Table]:
        def span(values: Array) -> str:
            return f"{values.min():.4g} to {values.max():.4g}" if values.size else ""

        m, n = self.shape
        notes = f", log_constant {self.log_constant:.6g}" if self.log_constant else ""
        notes += ", visible layer guessed" if self.layers_guessed else ""
        rows = [
            ("visible_bias", str(m), span(self.visible_bias), listing(self.visible_names, 4)),
            ("hidden_bias", str(n), span(self.hidden_bias), listing(self.hidden_names, 4)),
            ("weights", str(self.n_edges), span(self.edge_weights), ""),
        ]
        return [f"RBM {m}×{n}{notes}", Table(("", "count", "range", "units"), rows)]


__test__ = {"RBM": RBM}  # doctest would pass over a class that names another module.


def derive(rbm: RBM, **changes: Any) -> RBM:
    """`rbm` with other fields, which the package has made itself and hands over without a copy.

    The fields are the attributes that the class declares. Their sizes are checked against each
    other, and `Couplings` are whole in themselves, so the result is always a valid model.
    """
    derived = object.__new__(RBM)
    derived._set_fields({name: rbm.__dict__[name] for name in _FIELDS} | changes)
    return derived


def without_constant(rbm: RBM) -> RBM:
    """`rbm` with `log_constant` 0. It cancels from every probability, but would take digits."""
    return rbm._without_constant if rbm.log_constant else rbm


def with_biases(rbm: RBM, biases: Array) -> RBM:
    """`derive` for all units' biases in one float64 array, visible first."""
    return derive(rbm, visible_bias=biases[: rbm.shape[0]], hidden_bias=biases[rbm.shape[0] :])


def check_model(rbm: Any) -> RBM:
    """`rbm`, if it is one."""
    if isinstance(rbm, RBM):
        return rbm
    # Users' own classes are often called RBM too, so the message gives the module.
    kind = f"{type(rbm).__module__}.{type(rbm).__qualname__}".removeprefix("builtins.")
    for attribute in ("rbm", "rbm_"):  # A Training, a Posterior or a fitted estimator.
        if isinstance(getattr(rbm, attribute, None), RBM):
            raise InputError(f"expected an RBM, not {type(rbm).__name__}; pass its .{attribute}")
    signs = (call for attribute, call in _CONVERTERS.items() if hasattr(rbm, attribute))
    call = "load" if isinstance(rbm, str | os.PathLike) else next(signs, None)
    way = f"convert it with rp.{call}(...)" if call else "make one with rp.RBM or rp.load"
    raise InputError(f"expected an rbm_pgm.RBM, not {kind}; {way}")


# For another kind of model: an attribute that gives it away, and the function that reads it.
_CONVERTERS = {
    "state_dict": "from_arrays",
    "get_factors": "from_markov_network",
    "adjacency": "from_graph",
    "vartype": "from_dimod",
    "intercept_hidden_": "from_sklearn",
    "keys": "from_arrays",
}


def with_known_layers(rbm: Any) -> RBM:
    """`rbm`, for a question whose answer depends on which layer is visible."""
    if check_model(rbm).layers_guessed:
        raise InputError(
            "the model's source does not say which layer is visible, and this answer depends on "
            "it; name the visible units with rp.with_visible(rbm, names)"
        )
    return rbm


def visible_units(rbm: RBM) -> WantedUnits:
    return WantedUnits(rbm.visible_names, rbm.state_names, rbm.pinned, rbm.names)


def _layer_rows(rbm: RBM, data: Any, label: str, probabilities: bool = False) -> Rows:
    """`data` as complete rows of the model's visible units. For hidden rows, pass `rbm.T`."""
    return Rows(data, visible_units(rbm), label=label, probabilities=probabilities, row_by_row=True)


def _for_rows(
    function: Callable[..., Array], rbm: RBM, data: Any, label: str, probabilities: bool = False
) -> Array:
    rows = _layer_rows(with_known_layers(rbm), data, label, probabilities)
    shape = rows.count, *function(rbm, np.empty((0, rows.width))).shape[1:]
    require_room(8.0 * np.prod(shape, dtype=float), "the answers", "pass fewer rows at a time")
    values = np.empty(shape)
    for place, block in rows.blocks(rbm.shape[1]):
        values[place] = function(rbm, block)
    return values[0] if rows.single else values


def _numbers(rbm: RBM) -> tuple[Array, ...]:
    couplings = rbm.couplings
    if isinstance(couplings, EdgeCouplings):
        return rbm.biases, rbm.edge_units, couplings.values
    return rbm.biases, couplings.mask, couplings.matrix
