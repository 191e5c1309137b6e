"""Printing results and writing pictures."""

import json
import math
import os
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from rbm_pgm.core.errors import InputError
from rbm_pgm.core.extras import require
from rbm_pgm.core.files import check_writable, suffix_of, writing
from rbm_pgm.core.records import Estimate

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def report(arguments: Namespace, record: dict[str, Any], text: Callable[[], object]) -> None:
    """Print the record as JSON if that was asked for, and else the text."""
    print(json.dumps(_plain(record), allow_nan=False) if arguments.json else text())


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def estimate_fields(estimate: Estimate[float]) -> dict[str, Any]:
    return {
        "engine": "ais",
        "exact": False,
        "log_z": estimate.value,
        "log_z_stderr": estimate.stderr,
        "effective_sample_size": estimate.ess,
    }


def check_output(path: str, *inputs: str | None) -> None:
    """Fail before the work if its result could not be written, or would replace an input."""
    check_writable(path)
    for source in filter(None, inputs):
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise InputError(f"{path}: is also an input, and would be lost; choose another name")


def check_picture(path: str) -> None:
    if suffix_of(path) not in _PICTURES or not path.lower().endswith(_PICTURES):
        raise InputError(f"{path}: a picture's name ends in one of {', '.join(_PICTURES)}")
    check_writable(path)
    require("matplotlib", "plot").use("agg")


def save_picture(ax: Any, path: str) -> None:
    with writing(path) as file:
        ax.figure.savefig(file, format=suffix_of(path)[1:], dpi=150)
    require("matplotlib.pyplot", "plot").close(ax.figure)
