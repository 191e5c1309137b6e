"""Printing results and writing pictures, without harm to the files that a command reads.

Every argument that names a file has `InputPath` or `OutputPath` as its `type`.
"""

import json
import math
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from rbm_pgm._support.errors import InputError, require
from rbm_pgm._support.files import check_writable, suffix_of, writing
from rbm_pgm._support.text import printable

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def note(message: str) -> None:
    """One line on standard error."""
    print(f"rbm-pgm: {printable(message)}", file=sys.stderr)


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


def check_picture(path: str) -> None:
    if suffix_of(path) not in _PICTURES or not path.lower().endswith(_PICTURES):
        raise InputError(f"{path}: a picture's name ends in one of {', '.join(_PICTURES)}")
    require("matplotlib", "plot").use("agg")


def save_picture(ax: Any, path: str) -> None:
    with writing(path) as file:
        ax.figure.savefig(file, format=suffix_of(path)[1:], dpi=150)
    require("matplotlib.pyplot", "plot").close(ax.figure)


class InputPath(str):
    """A file that the command reads."""


class OutputPath(str):
    """A file that the command writes."""


def named_paths(arguments: Namespace) -> list[str]:
    return [
        value for value in vars(arguments).values() if isinstance(value, InputPath | OutputPath)
    ]


def check_outputs(arguments: Namespace) -> None:
    """Fail before the work if a result could not be written, or would replace another file used."""
    outputs = [path for path in named_paths(arguments) if isinstance(path, OutputPath)]
    inputs = [path for path in named_paths(arguments) if isinstance(path, InputPath)]
    for place, output in enumerate(outputs):
        if any(_is_same_file(output, source) for source in inputs if os.path.exists(source)):
            raise InputError(f"{output}: is also an input, and would be lost; choose another name")
        if any(_is_same_file(output, other) for other in outputs[:place]):
            raise InputError(f"{output}: would be written twice; choose another name for one")
        check_writable(output)


def _is_same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))
