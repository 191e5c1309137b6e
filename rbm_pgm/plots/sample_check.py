"""The picture of a `SampleCheck`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError, require
from rbm_pgm.plots import canvas
from rbm_pgm.sampling.checking.report import SampleCheck, beta_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PASSED, _FAILED, _GUIDE = "#0072b2", "#d55e00", "#555555"
# A bin is drawn if it has this many units on and this many off, as seen or as expected.
_FEWEST_EVENTS = 10
_MOST_TRACES = 5
_TRACE_POINTS = 100
# Bars stop at this multiple of the limit, so that one huge score does not hide the others.
_LONGEST_BAR = 4


def plot_sample_check(check: SampleCheck, figure: Figure | None = None) -> Figure:
    """The verdict on some samples, with what lies behind it.

    The panels show how units respond to their fields, the free energy over time, the units' means
    against the model's where those are known, each check's score, and the worst units.

    Parameters
    ----------
    check : SampleCheck
        From `check_samples`.
    figure : matplotlib Figure, optional
        An empty figure to draw on; a new one by default.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    MissingExtraError
        If matplotlib is not installed.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM.random(8, 4, rng=0)
    >>> check = rp.check_samples(rbm, rp.infer(rbm).sample(5000, rng=1))
    >>> rp.plot_sample_check(check).savefig("check.png")
    """
    if not isinstance(check, SampleCheck):
        raise InputError(f"expected the result of rp.check_samples, not {type(check).__name__}")
    if figure is None:
        figure = require("matplotlib.pyplot", "plot").figure(figsize=(11, 7), layout="constrained")
    upper = [_response, _trace] if check.means is None else [_response, _trace, _means]
    rows = figure.add_gridspec(2, 1)
    for place, panels in enumerate((upper, [_checks, _worst])):
        row = figure.add_subfigure(rows[place])
        for ax, panel in zip(row.subplots(1, len(panels)), panels, strict=True):
            panel(ax, check)
            ax.spines[["top", "right"]].set_visible(False)
    verdict = check.verdict.capitalize() + (" (only local tests)" if check.is_local else "")
    figure.suptitle(
        f"{verdict}: p = {check.p_value:.2g}, β = {beta_in_words(check.beta)}, "
        f"effective sample size {check.ess:,.0f} of {check.draws:,}",
        color=_FAILED if check.rejected else "black",
        fontweight="bold",
    )
    return figure


def _response(ax: Axes, check: SampleCheck) -> None:
    """The error in log odds: flat at 0 if sound, and of slope β − 1 at another temperature."""
    cases, expected, observed = check.response
    events = cases * np.maximum(*(np.minimum(share, 1 - share) for share in (expected, observed)))
    cases, expected, observed = (part[events >= _FEWEST_EVENTS] for part in check.response)

    def log_odds(share: Array) -> Array:
        # Half an event on each side keeps a bin that is never on within the picture.
        return np.log(cases * share + 0.5) - np.log(cases * (1 - share) + 0.5)

    errors = 2 / np.sqrt(events[events >= _FEWEST_EVENTS])
    fields, colour = log_odds(expected), _colour(check, "response")
    ax.errorbar(fields, log_odds(observed) - fields, errors, fmt=".", color=colour, elinewidth=0.6)
    ax.axhline(0, color=_GUIDE, linewidth=1)
    ax.set(xlabel="log odds by the model", ylabel="log odds seen − model's")
    ax.set_title("Response to the field")


def _trace(ax: Axes, check: SampleCheck) -> None:
    chains = check.free_energies
    if chains.shape[1] == 1:
        chains = chains.T
    shown, window = chains[:_MOST_TRACES], max(1, chains.shape[1] // _TRACE_POINTS)
    starts = np.arange(chains.shape[1] // window) * window
    means = shown[:, : len(starts) * window].reshape(len(shown), -1, window).mean(axis=2)
    ax.plot(starts, means.T, linewidth=0.8)
    which = f", {len(shown)} of {len(chains):,} chains" if len(shown) < len(chains) else ""
    averaged = f", mean of {window:,} draws" if window > 1 else ""
    ax.set(xlabel="draw", ylabel=f"free energy{averaged}", title=f"Trace{which}")


def _means(ax: Axes, check: SampleCheck) -> None:
    assert check.means is not None
    ax.plot([0, 1], [0, 1], color=_GUIDE, linewidth=1)
    ax.plot(*check.means, ".", color=_colour(check, "marginals"), rasterized=True)
    ax.set(xlabel=f"{check.reference} mean", ylabel="mean of the samples", title="Marginals")


def _checks(ax: Axes, check: SampleCheck) -> None:
    bars = [(name, found.score, found.limit) for name, found in check.checks.items()]
    _bars(ax, bars, "Checks")


def _worst(ax: Axes, check: SampleCheck) -> None:
    bars = [
        (
            f"{' & '.join(canvas.labels(found.units)[1])} ({found.check})",
            abs(found.score),
            check.checks[found.check].limit,
        )
        for found in check.worst
    ]
    _bars(ax, bars, "Worst units and pairs")


def _bars(ax: Axes, bars: list[tuple[str, float, float]], title: str) -> None:
    """Each score as a multiple of its limit, so that one line divides pass from fail."""
    lengths = [min(score / limit, _LONGEST_BAR) for _, score, limit in bars]
    colours = [_FAILED if length > 1 else _PASSED for length in lengths]
    drawn = ax.barh(range(len(bars)), lengths, color=colours)
    ax.bar_label(drawn, [f"{score:.1f}" for _, score, _ in bars], padding=3)
    ax.axvline(1, color=_GUIDE, linestyle="--", linewidth=1, zorder=0)
    ax.set_yticks(range(len(bars)), [label for label, _, _ in bars], **canvas.LITERAL)
    ax.invert_yaxis()
    ax.set(xlim=(0, 1.15 * max([1.0, *lengths])), title=title)
    ax.set_xlabel("score ÷ the score that rejects (labels: standard errors)")


def _colour(check: SampleCheck, name: str) -> str:
    failed = name in check.checks and check.checks[name].p_value < check.level
    return _FAILED if failed else _PASSED
