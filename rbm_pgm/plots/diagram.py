"""The bipartite diagram."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError, TooLargeError, require
from rbm_pgm.inference.posterior import Posterior, infer
from rbm_pgm.model.inputs import FREE, Evidence
from rbm_pgm.model.rbm import RBM
from rbm_pgm.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EDGES = 1500
_POINTS_PER_INCH = 72
# The rest of the width is for the colour bars.
_DIAGRAM_SHARE = 0.86
# In points: the room that a letter and a line need, and a disc's least and largest size.
_LETTER_POINTS = 5.0
_LINE_POINTS = 8.5
_SMALLEST_DISC = 4
_LARGEST_DISC = 20


def plot_graph(model: RBM | Posterior, evidence: Evidence = None, ax: Axes | None = None) -> Axes:
    """Visible units left and hidden right, shaded by marginal, with edges coloured by weight.

    Observed units are squares with an orange rim. Of more than 1,500 edges, the strongest are
    drawn. Where the marginals are out of reach the units are unshaded. The title says so.

    Parameters
    ----------
    model : RBM or Posterior
        A posterior brings its own evidence, and what it has computed.
    evidence : mapping, optional
        As in `infer`.
    ax : matplotlib Axes, optional
        Where to draw; a new figure by default.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rp.plot_graph(rp.example_model(), {"v0": 1}).get_title()
    'RBM 9×6'
    """
    posterior = as_posterior(model, evidence)
    rbm, (m, n) = posterior.rbm, posterior.rbm.shape
    ax = canvas.axes_or_new(ax, (6.4, float(np.clip(0.3 * max(m, n), 4.4, 8))))
    heights = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in (m, n)])
    points = np.column_stack([np.arange(m + n) >= m, heights])
    title = [f"RBM {m}×{n}"]
    # Discs and names are sized for the room that these axes have, which in a subplot is less.
    width, height = np.array(ax.bbox.size) * _POINTS_PER_INCH / ax.figure.dpi

    if rbm.n_edges > _MOST_EDGES:
        title.append(f"the strongest {_MOST_EDGES:,} of {rbm.n_edges:,} edges")
    _draw_edges(ax, points, rbm)
    try:
        shades = posterior.marginals.units
    except TooLargeError:
        shades = np.zeros(m + n)
        title.append("marginals out of reach")
    _draw_units(
        ax, points, shades, posterior.question.observed != FREE, height / np.repeat([m, n], [m, n])
    )

    margins = []
    for side, names in enumerate((rbm.visible_names, rbm.hidden_names)):
        places, texts = canvas.labels(names, max(2, int(height / _LINE_POINTS)))
        margins.append(_LARGEST_DISC + _LETTER_POINTS * max(map(len, texts), default=0))
        for place, text in zip(places, texts, strict=True):
            ax.annotate(
                text,
                points[side * m + place],
                xytext=(16 if side else -16, 0),
                textcoords="offset points",
                ha="left" if side else "right",
                va="center",
                fontsize=9 if height / max(m, n) >= 13 else 7,
                **canvas.LITERAL,
            )
    # Above their columns, where they cannot be read as the ends of a colour bar.
    ax.set_xticks([0, 1], ["visible", "hidden"], fontsize=9, style="italic")
    ax.xaxis.tick_top()
    span = max(_DIAGRAM_SHARE * width - sum(margins), width / 4)
    ax.set_xlim(
        -margins[0] / span, (span + margins[1]) / span + (1 - _DIAGRAM_SHARE) * width / span
    )
    ax.set(ylim=(1.02, -0.02), yticks=[], frame_on=False)
    ax.tick_params(length=0)
    ax.set_title(", ".join(title), fontsize=10)
    return ax


def _draw_edges(ax: Axes, points: Array, rbm: RBM) -> None:
    strongest = np.argsort(np.abs(rbm.edge_weights))[-_MOST_EDGES:]
    weights, scale = rbm.edge_weights[strongest], canvas.weight_scale(rbm.edge_weights)
    thickness = np.clip(18 / np.sqrt(len(strongest) + 1), 0.4, 3)
    edges = require("matplotlib.collections", "plot").LineCollection(
        points[rbm.edge_units[strongest]],
        array=weights,
        cmap="coolwarm",  # Its middle is grey, so an edge of weight 0 still shows.
        norm=scale,
        linewidths=thickness * (0.3 + np.abs(weights) / scale.vmax),
        zorder=1,
    )
    ax.add_collection(edges)
    _colour_bar(ax, edges, "weight", bottom=0.54)


def _draw_units(ax: Axes, points: Array, shades: Array, observed: Array, spacing: Array) -> None:
    def draw(chosen: Array, **style: Any) -> Any:
        style |= {"c": shades[chosen], "cmap": canvas.MARGINAL_COLOURS, "vmin": 0, "vmax": 1}
        return ax.scatter(points[chosen, 0], points[chosen, 1], zorder=2, **style)

    roomy, areas = spacing >= _SMALLEST_DISC, np.minimum(0.8 * spacing, _LARGEST_DISC) ** 2
    free, fixed, orange = roomy & ~observed, roomy & observed, canvas.OBSERVED_COLOUR
    discs = draw(free, s=areas[free], edgecolors="0.2", linewidths=0.8)
    draw(fixed, s=areas[fixed], marker="s", edgecolors=orange, linewidths=2.2)
    if not roomy.all():
        # Discs would hide each other, so a crowded layer is a strip, with its observed beside it.
        draw(~roomy, s=250, marker="_", linewidths=0.8)
        x, y = points[~roomy & observed].T
        ax.scatter(x + np.where(x, 0.04, -0.04), y, s=25, marker="_", color=orange)
    _colour_bar(ax, discs, "P(unit = 1)", bottom=0.04)


def _colour_bar(ax: Axes, drawn: Any, label: str, bottom: float) -> None:
    """The two bars share a strip inside the axes, so that they fit any layout of subplots."""
    bar = ax.figure.colorbar(drawn, cax=ax.inset_axes((_DIAGRAM_SHARE + 0.02, bottom, 0.02, 0.42)))
    bar.set_label(label, fontsize=8)
    bar.ax.tick_params(labelsize=7)


def as_posterior(model: RBM | Posterior, evidence: Evidence) -> Posterior:
    if not isinstance(model, Posterior):
        return infer(model, evidence)
    if evidence:
        raise InputError("a posterior already has its evidence")
    return model
