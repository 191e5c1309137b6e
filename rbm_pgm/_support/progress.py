"""Progress bars, on a terminal only."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def progress(
    label: str, total: float, expected_seconds: float = math.inf
) -> Iterator[Callable[[float], object]]:
    """A function that advances a bar, which shows on a terminal once a second has passed."""
    if expected_seconds < 0.5 or not (sys.stderr and sys.stderr.isatty()):
        yield lambda _: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(desc=label, total=total, delay=1.0, leave=False, bar_format=layout) as bar:
        yield bar.update


def tracked(items: Iterable[T], label: str, count: int, seconds: float = math.inf) -> Iterator[T]:
    """The items, of which there are `count`, under a bar for work that takes about `seconds`."""
    with progress(label, count, seconds) as advance:
        for item in items:
            yield item
            advance(1)
