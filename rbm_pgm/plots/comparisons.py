"""A model beside data: their correlations, and the chain's law on its way from one to the other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.arrays import Array, bits_of
from rbm_pgm._support.errors import InputError, require
from rbm_pgm.inference.posterior import Posterior
from rbm_pgm.learning.cd.chain import chain_law, step_counts
from rbm_pgm.model.conditionals import visible_law
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows
from rbm_pgm.plots import canvas
from rbm_pgm.plots.diagram import as_posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More points than this are drawn as one image, even in a vector format.
_MOST_VECTOR_POINTS = 5000
_MOST_STATES = 40
_MOST_LABELLED_UNITS = 12


def plot_correlations(
    model: RBM | Posterior, data: Any, row_weights: Any = None, ax: Axes | None = None
) -> Axes:
    """The model's exact covariance of each pair of visible units, against that in the data.

    A model that has learned the data's two-point correlations has every point on the diagonal.

    Parameters
    ----------
    model : RBM or Posterior
        A posterior brings its evidence and its budget.
    data : table of zeros and ones
        Rows of the visible units. Where cells are missing, each pair uses the rows that have both.
    row_weights : array, optional
        Non-negative, one a row.
    ax : matplotlib Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib Axes

    Raises
    ------
    TooLargeError
        If the covariance is beyond the budget.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> ax = rp.plot_correlations(rp.example_model(), rp.bars_and_stripes(3))
    >>> len(ax.collections[0].get_offsets())
    36
    """
    question = as_posterior(model, None).question
    rows = rows_for(question.rbm, data, row_weights, missing="marginalize")
    if rows.width < 2:
        raise InputError("correlations need at least two visible units")
    exact, pairs = question.covariance(range(rows.width)), np.triu_indices(rows.width, 1)
    of_model, of_data = exact[pairs], _covariance(rows)[pairs]
    is_known = ~np.isnan(of_data)
    if not is_known.any():
        raise InputError("correlations need a row in which two units are observed")
    of_model, of_data = of_model[is_known], of_data[is_known]

    ax = canvas.axes_or_new(ax, (5, 5))
    crowded = len(of_data) > _MOST_VECTOR_POINTS
    size, alpha = (2, 0.3) if crowded else (14, 0.8)
    ax.scatter(of_data, of_model, s=size, alpha=alpha, linewidths=0, rasterized=crowded)
    ax.axline((0, 0), slope=1, color="0.4", linewidth=0.8, zorder=0)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel="covariance in the data", ylabel="exact covariance in the model")
    distance = np.sqrt(np.mean((of_model - of_data) ** 2))
    ax.set_title(f"{len(of_data):,} pairs, root mean square difference {distance:.2g}", fontsize=10)
    return ax


def plot_chain_law(
    rbm: RBM,
    data: Any,
    ks: Sequence[int] = (0, 1, 5, 25),
    row_weights: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """q_k for several k, as it leaves the data and approaches the model's own law p.

    States are in falling order of p. Of more than 40, those likeliest under any of the laws are
    drawn. The legend has each law's total variation from p, over all states.

    Parameters
    ----------
    rbm : RBM
        A model that is small in both layers.
    data : table of zeros and ones
        The rows at which the chain starts.
    ks : list of int, default (0, 1, 5, 25)
        The numbers of Gibbs steps.
    row_weights : array, optional
        Non-negative, one a row.
    ax : matplotlib Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib Axes

    Raises
    ------
    TooLargeError
        If the chain's law is beyond the budget.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> ax = rp.plot_chain_law(rp.example_model(), rp.bars_and_stripes(3), [0, 1, 10])
    >>> len(ax.lines)
    3
    """
    ks = step_counts(ks, least=0)
    laws, target = chain_law(rbm, data, ks, row_weights), visible_law(rbm)
    shown = np.argsort(-np.maximum(laws.max(axis=0), target), kind="stable")[:_MOST_STATES]
    shown = shown[np.argsort(-target[shown], kind="stable")]

    ax, places = canvas.axes_or_new(ax, (7.5, 4.4)), np.arange(len(shown))
    ax.bar(places, target[shown], color="0.82", label="p, the model's law")
    colours = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0.85, 0, len(ks)))
    for k, law, colour in zip(ks, laws, colours, strict=True):
        label = f"k = {k}: total variation {np.abs(law - target).sum() / 2:.2g} from p"
        ax.plot(places, law[shown], "o", markersize=3.5, color=colour, label=label)
    ax.set_xticks([])
    if rbm.shape[0] <= _MOST_LABELLED_UNITS:
        states = ["".join(map(str, bits)) for bits in bits_of(shown, rbm.shape[0])]
        ax.set_xticks(places, states, rotation=90, fontsize=6, family="monospace")
    among = f", {len(shown)} of {len(target):,}" if len(shown) < len(target) else ""
    ax.set(xlabel=f"visible states{among}", ylabel="probability after k Gibbs steps")
    ax.legend(frameon=False, fontsize=9)
    return ax


def _covariance(rows: Rows) -> Array:
    """For each pair, over the rows in which both are observed; NaN if there are none."""
    both, first, total = np.zeros((3, rows.width, rows.width))
    for place, block in rows.blocks():
        roots = np.sqrt(rows.shares[place])[:, None]
        on, seen = (block == 1) * roots, ~np.isnan(block) * roots
        both += on.T @ on
        first += on.T @ seen
        total += seen.T @ seen
    with np.errstate(invalid="ignore"):
        return both / total - first * first.T / total**2
