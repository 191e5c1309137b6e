"""Text for terminals and notebooks. Users' names pass through here to stay inert."""

import html
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

CENTURY_SECONDS = 36525 * 86400.0
# Control characters, line separators, marks that reorder text, and what is no character at all.
_CONTROLS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def printable(text: str) -> str:
    """`text` with control characters written as escapes, so that no terminal obeys them."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def for_spreadsheet(text: str) -> str:
    """`text` as a cell that no spreadsheet runs. `from_spreadsheet` gives it back."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_spreadsheet(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    shown = [repr(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most] + ["…"] * (len(shown) > most))


def brief(value: object) -> str:
    """A value for a message: its repr if that is one short line, and else its type."""
    text = repr(value)
    return (
        text if len(text) <= 60 and "\n" not in text else f"a value of type {type(value).__name__}"
    )


def _scaled(value: float, units: Sequence[tuple[float, str]]) -> str:
    if math.isinf(value):
        return "out of reach"
    size, unit = next((pair for pair in units if value >= pair[0]), units[-1])
    return f"{value / size:.3g} {unit}"


def duration(seconds: float) -> str:
    """A time in the largest unit that suits it. Over a century is out of reach."""
    units = ((86400, "days"), (3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
    year = CENTURY_SECONDS / 100, "years"
    return _scaled(seconds if seconds < CENTURY_SECONDS else math.inf, (year, *units))


def byte_size(count: float) -> str:
    """An amount of memory in the largest unit that suits it."""
    return _scaled(count, ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")))


@dataclass(frozen=True)
class Table:
    """Rows of text under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            inner = (f'<{tag} style="text-align:left">{_inert(cell)}</{tag}>' for cell in cells)
            return f"<tr>{''.join(inner)}</tr>"

        body = "".join(line("td", row) for row in self.rows)
        return f"<table>{line('th', self.header)}{body}</table>"


def excerpt(
    corner: str, rows: Sequence[object], columns: Sequence[str], cell: Callable[[int, int], str]
) -> Table:
    """A table of `cell(row, column)` under these labels, less the middle of a large one."""

    def shown(count: int, most: int) -> list[int | None]:
        ends = [*range(most // 2), None, *range(count - most // 2, count)]
        return ends if count > most + 1 else list(range(count))

    def line(label: object, text: Callable[[int], str]) -> list[str]:
        return [str(label), *("…" if j is None else text(j) for j in shown(len(columns), 16))]

    body = [
        line("…", lambda _: "…") if i is None else line(rows[i], partial(cell, i))
        for i in shown(len(rows), 24)
    ]
    return Table(line(corner, columns.__getitem__), body)


def _inert(text: str) -> str:
    return html.escape(printable(text))


class Printable:
    """Shows a subclass's `_sections` in a terminal and in a notebook."""

    def _sections(self) -> Sequence[str | Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            str(part) if isinstance(part, Table) else printable(part) for part in self._sections()
        )

    def _repr_html_(self) -> str:
        body = "".join(
            part.html() if isinstance(part, Table) else f"<p>{_inert(part)}</p>"
            for part in self._sections()
        )
        # Without these classes a notebook would typeset a name that has dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
