"""Weights and marginals, as images or as charts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.errors import require
from rbm_pgm.inference.posterior import Posterior
from rbm_pgm.model.inputs import FREE, Evidence
from rbm_pgm.model.rbm import RBM, check_model
from rbm_pgm.plots import canvas
from rbm_pgm.plots.diagram import as_posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OFF_MASK_COLOUR = "0.7"
# Past this, bars would touch, and one outline draws far faster than a rectangle for each.
_MOST_BARS = 100
_MOST_NAMED_TILES = 144
_LAYER_COLOURS = {"visible": "#0072b2", "hidden": "#009e73"}


def plot_weights(
    rbm: RBM, image_shape: Sequence[int] | None = None, ax: Axes | None = None
) -> Axes:
    """A heat map of W, or with `image_shape` one filter for each hidden unit. Grey is no edge.

    Parameters
    ----------
    rbm : RBM
        The model.
    image_shape : (height, width), optional
        Shows the visible layer as an image. Up to 144 filters carry their units' names.
    ax : matplotlib Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rp.plot_weights(rp.example_model(), image_shape=(3, 3)).get_title()
    'Weights of each hidden unit, row by row'
    """
    weights = np.where(check_model(rbm).mask, rbm.weights, np.nan)
    ax = canvas.axes_or_new(ax, (6.4, 5.4))
    colours = require("matplotlib", "plot").colormaps[canvas.WEIGHT_COLOURS]
    style = {
        "cmap": colours.with_extremes(bad=_OFF_MASK_COLOUR),
        "norm": canvas.weight_scale(rbm.weights),
    }
    if image_shape is None:
        image = ax.imshow(weights, aspect="auto", interpolation="nearest", **style)
        ax.set_yticks(*canvas.labels(rbm.visible_names), fontsize=8, **canvas.LITERAL)
        ax.set_xticks(*canvas.labels(rbm.hidden_names), fontsize=8, rotation=90, **canvas.LITERAL)
        ax.set(xlabel="hidden", ylabel="visible", title="Weights")
    else:
        (height, width), n = canvas.checked_image_shape(image_shape, rbm.shape[0]), rbm.shape[1]
        across = math.ceil(math.sqrt(n)) or 1
        # Each tile has a margin above it for its unit's name, if there is room to read them all.
        margin = math.ceil(height * across / 30) if n <= _MOST_NAMED_TILES else 1
        tiles = np.full((math.ceil(n / across) * across, height + margin, width + 1), np.nan)
        tiles[:n, margin:, :-1] = weights.T.reshape(n, height, width)
        sheet = tiles.reshape(-1, across, *tiles.shape[1:]).swapaxes(1, 2)
        image = ax.imshow(
            sheet.reshape(-1, across * (width + 1))[:, :-1], interpolation="nearest", **style
        )
        if n <= _MOST_NAMED_TILES:
            for unit, name in zip(*canvas.labels(rbm.hidden_names, n or 1), strict=True):
                row, column = divmod(unit, across)
                corner = column * (width + 1) - 0.5, row * (height + margin) + margin - 0.5
                ax.text(*corner, name, va="bottom", fontsize=7, clip_on=True, **canvas.LITERAL)
        ax.set(xticks=[], yticks=[], title="Weights of each hidden unit, row by row")
    ax.figure.colorbar(image, ax=ax, label="weight", shrink=0.8)
    return ax


def plot_marginals(
    model: RBM | Posterior,
    evidence: Evidence = None,
    image_shape: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """P(unit = 1) as bars, or with `image_shape` the visible layer as an image.

    Observed units are marked in orange.

    Parameters
    ----------
    model : RBM or Posterior
        A posterior brings its own evidence, and what it has computed.
    evidence : mapping, optional
        As in `infer`.
    image_shape : (height, width), optional
        Shows the visible layer as an image.
    ax : matplotlib Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> len(rp.plot_marginals(rp.example_model(), {"v0": 1}).patches)
    15
    """
    posterior = as_posterior(model, evidence)
    rbm, (visible, hidden) = posterior.rbm, posterior.marginals[:2]
    observed, m = posterior.question.observed != FREE, len(visible)
    ax = canvas.axes_or_new(ax)
    if image_shape is not None:
        shape = canvas.checked_image_shape(image_shape, m)
        image = ax.imshow(visible.reshape(shape), cmap=canvas.MARGINAL_COLOURS, vmin=0, vmax=1)
        tint = np.zeros((*shape, 4))
        colour = require("matplotlib.colors", "plot").to_rgba(canvas.OBSERVED_COLOUR, 0.25)
        tint[observed[:m].reshape(shape)] = colour
        ax.imshow(tint)
        ax.figure.colorbar(image, ax=ax, label="P(unit = 1)", shrink=0.8)
        ax.set(xticks=[], yticks=[], title="Visible marginals")
        return ax

    # Each layer has at least a third of the width, so that a small one can still be read.
    share = float(np.clip(m / max(len(observed), 1), 1 / 3, 2 / 3))
    layers = (
        ("visible", rbm.visible_names, visible, 0, share),
        ("hidden", rbm.hidden_names, hidden, share + 0.03, 1 - share),
    )
    centres: list[Any] = []
    ticks: list[float] = []
    texts: list[str] = []
    for label, names, means, left, span in layers:
        width = span / max(len(names), 1)
        centres.append(left + width * (np.arange(len(names)) + 0.5))
        style: dict[str, Any] = {"label": label, "color": _LAYER_COLOURS[label]}
        if len(names) < _MOST_BARS:
            ax.bar(centres[-1], means, 0.8 * width, **style)
        else:
            ax.stairs(means, left + width * np.arange(len(names) + 1), fill=True, **style)
        places, shown = canvas.labels(names, round(45 * span))
        ticks, texts = [*ticks, *centres[-1][places]], texts + shown
    if observed.any():
        points = np.concatenate(centres)[observed], posterior.question.observed[observed]
        ax.scatter(
            *points, marker="s", s=16, color=canvas.OBSERVED_COLOUR, label="observed", zorder=3
        )
    ax.set_xticks(ticks, texts, rotation=90, fontsize=8, **canvas.LITERAL)
    ax.set(ylim=(-0.02, 1.14), xlim=(-0.01, 1.04), ylabel="P(unit = 1)", title="Marginals")
    ax.legend(loc="upper center", ncols=3, frameon=False)
    return ax
