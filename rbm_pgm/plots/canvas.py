"""What all the pictures share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError, require
from rbm_pgm._support.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WEIGHT_COLOURS = "RdBu_r"
MARGINAL_COLOURS = "Greys"
OBSERVED_COLOUR = "#e69f00"
# A name is never mathematics or TeX, whatever signs it has.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_LABEL = 24


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def labels(names: Sequence[str], most: int = 32) -> tuple[list[int], list[str]]:
    """As many of the names as can be read, with their places."""
    places = list(range(0, len(names), max(1, math.ceil(len(names) / most))))
    texts = (printable(names[place]) for place in places)
    return places, [t if len(t) <= _LONGEST_LABEL else t[: _LONGEST_LABEL - 1] + "…" for t in texts]


def weight_scale(weights: Array) -> Any:
    """A colour scale that is symmetric about 0."""
    limit = np.abs(weights).max(initial=0) or 1.0
    return require("matplotlib.colors", "plot").Normalize(-limit, limit)


def checked_image_shape(image_shape: Sequence[int], pixels: int) -> tuple[int, int]:
    if len(image_shape) != 2 or min(image_shape) < 1 or math.prod(image_shape) != pixels:
        raise InputError(f"an image of shape {tuple(image_shape)} does not have {pixels} pixels")
    return image_shape[0], image_shape[1]
