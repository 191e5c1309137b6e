"""The bipartite diagram."""

from typing import Any

import numpy as np

from rbm_pgm.core.errors import InputError, TooLargeError
from rbm_pgm.core.extras import require
from rbm_pgm.core.model import RBM
from rbm_pgm.core.units import FREE, Evidence
from rbm_pgm.inference.posterior import Posterior, infer
from rbm_pgm.plots import canvas

_MOST_EDGES = 1500


def plot_graph(model: RBM | Posterior, evidence: Evidence = None, ax: Any = None) -> Any:
    """Visible units left and hidden right, shaded by marginal, with edges coloured by weight.

    Observed units are squares with an orange rim. Of more than 1,500 edges, the strongest are
    drawn. Where the marginals are out of reach the units are unshaded. The title says so.
    """
    posterior = as_posterior(model, evidence)
    rbm, (m, n) = posterior.rbm, posterior.rbm.shape
    ax = canvas.axes_or_new(ax, (6.4, float(np.clip(0.3 * max(m, n), 4.4, 8))))
    heights = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in (m, n)])
    points = np.column_stack([np.arange(m + n) >= m, heights])
    title = [f"RBM {m}×{n}"]

    strongest = np.argsort(np.abs(rbm.edge_weights))[-_MOST_EDGES:]
    weights, scale = rbm.edge_weights[strongest], canvas.weight_scale(rbm.edge_weights)
    if len(strongest) < rbm.n_edges:
        title.append(f"the strongest {len(strongest):,} of {rbm.n_edges:,} edges")
    thickness = float(np.clip(18 / np.sqrt(len(strongest) + 1), 0.4, 3))
    lines = require("matplotlib.collections", "plot").LineCollection
    segments, widths = (
        points[rbm.edge_units[strongest]],
        thickness * (0.3 + np.abs(weights) / scale.vmax),
    )
    # The middle of this map is grey, so an edge of weight 0 still shows.
    edges = lines(segments, array=weights, cmap="coolwarm", norm=scale, linewidths=widths, zorder=1)
    ax.add_collection(edges)
    ax.figure.colorbar(edges, ax=ax, label="weight", shrink=0.7)

    try:
        shades = np.concatenate(posterior.marginals[:2])
    except TooLargeError:
        shades = np.zeros(m + n)
        title.append("marginals out of reach")
    observed = posterior._observed != FREE
    areas = np.repeat([np.clip(260 / max(count, 1), 2.0, 22) ** 2 for count in (m, n)], (m, n))
    for chosen, marker, rim, width in (
        (~observed, "o", "0.2", 0.8),
        (observed, "s", canvas.OBSERVED_COLOUR, 2.2),
    ):
        nodes = ax.scatter(
            *points[chosen].T,
            s=areas[chosen],
            c=shades[chosen],
            cmap=canvas.MARGINAL_COLOURS,
            vmin=0,
            vmax=1,
            marker=marker,
            edgecolors=rim,
            linewidths=width * np.where(areas[chosen] > 10, 1, 0.2),
            zorder=2,
        )
    ax.figure.colorbar(nodes, ax=ax, label="P(unit = 1)", location="bottom", shrink=0.5, pad=0.02)

    for side, names in enumerate((rbm.visible_names, rbm.hidden_names)):
        for place, text in zip(*canvas.labels(names), strict=True):
            ax.annotate(
                text,
                points[side * m + place],
                xytext=(16 if side else -16, 0),
                textcoords="offset points",
                ha="left" if side else "right",
                va="center",
                fontsize=9 if max(m, n) <= 20 else 7,
                **canvas.LITERAL,
            )
    ax.set_xticks([0, 1], ["visible", "hidden"])
    ax.set(xlim=(-0.15, 1.15), ylim=(1.02, -0.02), yticks=[], frame_on=False)
    ax.tick_params(length=0)
    ax.set_title(", ".join(title), fontsize=10)
    return ax


def as_posterior(model: RBM | Posterior, evidence: Evidence) -> Posterior:
    if not isinstance(model, Posterior):
        return infer(model, evidence)
    if evidence:
        raise InputError("a posterior already has its evidence")
    return model
