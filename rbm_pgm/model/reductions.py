"""Evidence is a smaller RBM, and components multiply."""

from collections.abc import Iterator

import numpy as np

from rbm_pgm._support.arrays import Array, groups
from rbm_pgm.model.inputs import FREE, Evidence, named_evidence, observed_states
from rbm_pgm.model.rbm import RBM, check_model, derive, with_biases, without_constant

# A field this far below 0 leaves a unit a chance of 1 that is lost in float64's rounding.
_NEGLIGIBLE_LOG_ODDS = 45.0


def clamp(rbm: RBM, evidence: Evidence) -> RBM:
    """The model of the unobserved units alone.

    Parameters
    ----------
    rbm : RBM
        The model.
    evidence : mapping
        The state of any units of either layer, by name.

    Returns
    -------
    RBM
        Its Z is the sum over the states that agree with the evidence. It lists the units taken
        out in `pinned`, so that data which contradict them are refused.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM([[np.log(2)], [np.log(2)]], [0, 0], [0])
    >>> smaller = rp.clamp(rbm, {"v0": 1})
    >>> smaller.names, round(rp.infer(smaller).z, 9)
    (('v1', 'h0'), 8.0)
    """
    observed = observed_states(check_model(rbm), evidence)
    pinned = {**rbm.pinned, **named_evidence(rbm, observed)}
    return derive(clamp_states(rbm, observed), pinned=pinned) if pinned else rbm


def clamp_states(rbm: RBM, observed: Array) -> RBM:
    """Move observed units into their neighbours' biases and `log_constant`."""
    free = observed == FREE
    if free.all():
        return rbm
    on_visible, on_hidden = np.split(observed == 1, [rbm.shape[0]])
    visible_bias = rbm.visible_bias + rbm.T.couplings.column_sums(on_hidden)
    hidden_bias = rbm.hidden_bias + rbm.couplings.column_sums(on_visible)
    constant = visible_bias[on_visible].sum() + rbm.hidden_bias[on_hidden].sum()
    shifted = derive(rbm, visible_bias=visible_bias, hidden_bias=hidden_bias)
    return restrict(shifted, np.flatnonzero(free), rbm.log_constant + float(constant))


def held_at_zero(rbm: RBM, unit: int) -> RBM:
    """The model with a unit held at 0 by its bias. Unlike evidence, that keeps the mask."""
    biases, touches = rbm.biases, (rbm.edge_units == unit).any(axis=1)
    biases[unit] = -(rbm.edge_weights[touches].clip(min=0).sum() + _NEGLIGIBLE_LOG_ODDS)
    return with_biases(rbm, biases)


def flip_visible(rbm: RBM, flipped: Array) -> RBM:
    """The same law, with states 0 and 1 exchanged in the visible units that a mask picks."""
    signs = np.where(flipped, -1.0, 1.0)
    return derive(
        rbm,
        couplings=rbm.couplings.with_values(rbm.edge_weights * signs[rbm.edges[0]]),
        visible_bias=rbm.visible_bias * signs,
        hidden_bias=rbm.hidden_bias + rbm.couplings.column_sums(flipped),
        log_constant=rbm.log_constant + float(rbm.visible_bias[flipped].sum()),
        state_names={},
    )


def restrict(rbm: RBM, units: Array, log_constant: float = 0.0) -> RBM:
    """The model of some distinct units alone. Each layer has them in the order given."""
    m = rbm.shape[0]
    visible, hidden = units[units < m], units[units >= m] - m
    visible_names = tuple(map(rbm.visible_names.__getitem__, visible.tolist()))
    hidden_names = tuple(map(rbm.hidden_names.__getitem__, hidden.tolist()))
    named = filter(rbm.state_names.__contains__, visible_names + hidden_names)
    return derive(
        rbm,
        couplings=rbm.couplings.select(visible, hidden),
        visible_bias=rbm.visible_bias[visible],
        hidden_bias=rbm.hidden_bias[hidden],
        log_constant=log_constant,
        visible_names=visible_names,
        hidden_names=hidden_names,
        state_names={name: rbm.state_names[name] for name in named} if rbm.state_names else {},
    )


def component_labels(size: int, first: Array, second: Array) -> Array:
    """A number for each node of a graph, equal exactly within a connected component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def components(rbm: RBM) -> Iterator[tuple[Array, RBM]]:
    """The units and the model of each connected component with an edge. They omit the constant."""
    m, n = rbm.shape
    if rbm.n_edges == 0:
        return
    labels = None
    if rbm.n_edges < m * n:
        labels = component_labels(m + n, *rbm.edge_units.T)
    if labels is None or not labels.any():
        yield np.arange(m + n), without_constant(rbm)
        return
    joined = np.flatnonzero(np.bincount(labels)[labels] > 1)
    for places in groups(labels[joined]):
        yield joined[places], restrict(rbm, joined[places])
