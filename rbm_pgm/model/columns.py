"""Which column of a table belongs to which unit.

Labelled columns are matched to units by name. Position is used only if the table has no labels,
or if the model's units were never named and the labels are not theirs.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.model.cells import folded
from rbm_pgm.model.names import StateNames, numbered

_ADDED = re.compile(r"x\d+~x\d+")
COUNT_LABELS = ("count", "counts", "freq", "frequency", "num_occurrences", "shots")
_NON_UNIT_LABEL = re.compile(
    rf"(?i:(.*[ _.])?id|index|label|target|class|{'|'.join(COUNT_LABELS)})|.*[a-z]I[dD]"
)


class WantedUnits(NamedTuple):
    """The units that a table is read for."""

    units: Sequence[str] | None = None  # None takes every column.
    state_names: StateNames | None = None  # None finds them in the data, as there is no model.
    pinned: Mapping[str, int] = MappingProxyType({})
    model_names: Sequence[str] = ()  # Those of both layers.
    unread: Collection[str] = ()  # These count as missing, whether or not they have a column.
    absent: bool = False  # Whether any unit may lack a column, where columns go by name.


def as_list(given: Any) -> list[Any]:
    """The names or positions in an argument that takes one of them, several, or None."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def are_default_labels(labels: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2, …, as pandas labels columns that have no names."""
    return all(label == str(position) for position, label in enumerate(labels))


def were_never_named(wanted: WantedUnits) -> bool:
    """Whether the package numbered the units: v0, v1, …, or h0, …, or x0, … in both layers."""
    units, pinned = tuple(wanted.units or ()), wanted.pinned
    if units == numbered("v", len(units)):
        return True
    # A hidden unit that was added between two of a UAI file's has a name such as x0~x1.
    everyone = {name for name in (*wanted.model_names, *pinned) if not _ADDED.fullmatch(name)}
    if wanted.model_names and everyone == set(numbered("x", len(everyone))):
        return True
    generated: set[str] = set()
    for letter in "vh":
        free = _numbered(wanted.model_names or units, letter)
        layer = numbered(letter, len(free) + len(_numbered(pinned, letter)))
        generated.update(free if free == [name for name in layer if name not in pinned] else ())
    return generated.issuperset(units)


def goes_by_position(labels: Sequence[str] | None, wanted: WantedUnits) -> bool:
    """The rule at the top of this module."""
    if not labels:
        return True
    if are_default_labels(labels):
        return not {*labels, *wanted.unread}.issuperset(wanted.units or ())
    if not were_never_named(wanted):
        return False
    if list(labels) == [f"{labels[0][:1].upper()}{k + 1}" for k in range(len(labels))]:
        return True  # R's V1, V2, … are not v1, v2, ….
    # Labels such as 2, 0, 1 or ("site", "v2") say that the columns are in another order.
    words = set(re.findall(r"\w+", " ".join(labels).casefold()))
    is_shuffled = set(labels) == set(map(str, range(len(labels))))
    return not is_shuffled and words.isdisjoint([*wanted.model_names, *(wanted.units or ())])


def find_columns(
    table: Any, skipped: Collection[int], wanted: WantedUnits, leave_out: str
) -> tuple[Sequence[str], Sequence[int]]:
    """The units to be read, then any pinned ones that have a column; and those columns.

    `leave_out` is the advice for a column too many.
    """
    kept: Sequence[int] = range(table.width)
    kept = [column for column in kept if column not in skipped] if skipped else kept
    if (units := wanted.units) is None:
        return (), kept
    labels = table.labels and [table.labels[column] for column in kept]
    if not wanted.unread and (labels == list(units) if labels else len(kept) == len(units)):
        return units, kept
    unread = set(wanted.unread)
    read = [unit for unit in units if unit not in unread]
    if table.has_order and goes_by_position(labels, wanted):
        layouts = (units, read, _layer_with_pinned(units, wanted.pinned))
        if (layout := next((names for names in layouts if len(names) == len(kept)), None)) is None:
            raise InputError(_wrong_width(labels, len(kept), wanted, leave_out))
        found = {unit: position for position, unit in enumerate(layout)}
    else:
        found = match_names(labels, [*units, *wanted.pinned])
        absent = [unit for unit in read if unit not in found]
        if absent and not _may_lack(labels, found, wanted):
            raise InputError(_no_column(labels, absent, wanted, leave_out, table.has_order))
    present = [unit for unit in (*read, *wanted.pinned) if unit in found]
    columns = [kept[found[unit]] for unit in present]
    return present, kept if columns == list(kept) else columns


def non_unit_columns(numbers: Array, labels: Sequence[str] | None) -> list[int]:
    """Columns that are an index, labels or counts, which a threshold would spoil.

    One has a label such as "id", or numbers the rows, or is among at most two columns of whole
    numbers in a table that is otherwise binary.
    """
    if named := [k for k, label in enumerate(labels or ()) if _NON_UNIT_LABEL.fullmatch(label)]:
        return named
    first = np.sort(numbers[:, 0].astype(np.float64))
    if len(first) > 2 and np.isfinite(first).all() and (np.diff(first) == 1).all():
        return [0]
    is_odd = np.isfinite(numbers) & (np.abs(numbers) != 1) & (numbers != 0)
    odd = np.flatnonzero(is_odd.any(axis=0))
    if len(odd) > min(2, numbers.shape[1] // 2) or len(numbers) < 2:
        return []
    found = numbers[:, odd]
    # Rare large values in a column that is often 0 are amounts, as with numbers of spikes.
    is_steady = (is_odd[:, odd].mean(axis=0) > 0.5) | (found.min(axis=0) >= 1)
    is_whole = (found == found.round()).all() and np.delete(numbers, odd, axis=1).any()
    return odd[is_steady].tolist() if is_whole else []


def match_names(labels: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The column for each name that has one. Failing an exact match, case and spaces may differ."""
    columns: dict[tuple[bool, str], list[int]] = {}
    known, found = set(names) if labels else set(), {}
    for column, label in enumerate(labels):
        key = (True, label) if label in known else (False, _loose(label))
        columns.setdefault(key, []).append(column)
    taken: set[int] = set()
    for name in dict.fromkeys(names) if labels else ():
        if matches := columns.get((True, name)) or columns.get((False, _loose(name))):
            if len(matches) > 1 or matches[0] in taken:
                raise InputError(f"there is not exactly one column for {name!r}")
            found[name] = matches[0]
            taken.add(matches[0])
    return found


def _loose(name: str) -> str:
    """numpy writes "# " before a header, and an apostrophe marks text for a spreadsheet."""
    return folded(" ".join(name.removeprefix("# ").split()).removeprefix("'"))


def _may_lack(labels: Sequence[str], found: Mapping[str, int], wanted: WantedUnits) -> bool:
    """Whether units may go without a column. Not if another column could be theirs, misspelt."""
    if not wanted.absent or len(found) < len(labels) or found.keys() <= set(wanted.unread):
        return False
    # In part of a table, V1 could be v1 or, counting from one as R does, v0.
    return found.keys() == set(labels) or "v0" in found or not were_never_named(wanted)


def _no_column(
    labels: Sequence[str], absent: list[str], wanted: WantedUnits, leave_out: str, has_order: bool
) -> str:
    units, ways = wanted.units or (), "rename the columns after the units"
    if not has_order:
        ways = "rename the variables with relabel_variables"
    elif len(labels) == len(units) == len(absent):
        ways += ", or put them in the units' order and pass data.to_numpy()"
    elif wanted.absent:
        ways += f" if they are misspelt, and else {leave_out}"
    return (
        f"there is no column for the units {listing(absent)}; the columns are {listing(labels)}, "
        f"and the units are {listing(units)}; {ways}"
    )


def _numbered(names: Iterable[str], letter: str) -> list[str]:
    return [name for name in names if name[:1] == letter and name[1:].isdecimal()]


def _layer_with_pinned(units: Sequence[str], pinned: Collection[str]) -> Sequence[str]:
    """The layer as it was before units were pinned, where the units' numbers tell."""
    if not (pinned and units and len(_numbered(units, units[0][0])) == len(units)):
        return units
    layer = sorted([*units, *_numbered(pinned, units[0][0])], key=lambda name: int(name[1:]))
    return layer if [name for name in layer if name not in pinned] == list(units) else units


def _wrong_width(
    labels: Sequence[str] | None, width: int, wanted: WantedUnits, leave_out: str
) -> str:
    count, pinned = len(wanted.units or ()), wanted.pinned
    message = f"the width is wrong: {width} columns for {count} units"
    if labels and not are_default_labels(labels):
        message += (
            f"; the columns are {listing(labels)}, and the units are {listing(wanted.units or ())}"
        )
    if count < width <= count + len(pinned):
        return f"{message}; the model pins {listing(pinned)}, so head each column with its unit"
    message += "; if each column is a case, transpose it (for a file, transpose=True)"
    return f"{message}, and else {leave_out}" if width > count else message
