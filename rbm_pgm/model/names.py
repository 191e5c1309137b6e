"""The names of the units, and of their two states."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing

Names: TypeAlias = tuple[str, ...]
State: TypeAlias = str | int | float | bool
StateNames: TypeAlias = Mapping[str, tuple[State, State]]

# Names whose meaning is fixed, in any letter case. Data may use them for any unit, so no model
# may give one of them the other meaning.
MEANINGS = {
    **dict.fromkeys(("1", "+1", "1.0", "yes", "true", "on"), 1),
    **dict.fromkeys(("0", "0.0", "-1", "−1", "-1.0", "no", "false", "off"), 0),
}


@lru_cache(maxsize=16)
def numbered(prefix: str, count: int) -> Names:
    return tuple(f"{prefix}{index}" for index in range(count))


def check_label_order(arrays: dict[str, Any]) -> None:
    """Arrays are paired by position, so refuse any with the same pandas labels in two orders."""
    orders: dict[frozenset[str], tuple[str, list[list[str]]]] = {}
    for name, array in arrays.items():
        axes = [list(map(str, axis)) for axis in getattr(array, "axes", ())]
        for labels in axes:
            first, its_axes = orders.setdefault(frozenset(labels), (name, axes))
            if labels not in its_axes:
                raise InputError(
                    f"{name} has the labels {listing(labels)}, and {first} has them in another "
                    "order; put them in the same order"
                )


def checked_names(visible: Any, hidden: Any, m: int, n: int) -> tuple[Names, Names]:
    """Distinct strings for both layers, made up for a layer that has none."""

    def given(names: Any, label: str, count: int) -> Names:
        if names is None:
            return ()
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise InputError(f"{label} must be a list of strings, not {names!r}")
        names = tuple(names)
        if len(names) != count:
            raise InputError(f"{label} has {len(names)} names for {count} units")
        for index, name in enumerate(names):
            if not isinstance(name, str) or not name:
                raise InputError(f"{label}[{index}] is {name!r}, not a non-empty string")
        return tuple(map(str, names))

    def generated(prefix: str, count: int) -> Names:
        while taken and not taken.keys().isdisjoint(numbered(prefix, count)):
            prefix += "_"
        return numbered(prefix, count)

    visible, hidden = given(visible, "visible_names", m), given(hidden, "hidden_names", n)
    taken = Counter(visible + hidden)
    if repeated := [name for name, count in taken.items() if count > 1]:
        raise InputError(f"unit names must be distinct, but {listing(repeated)} is repeated")
    return visible or generated("v", m), hidden or generated("h", n)


def meaning(name: object) -> int | None:
    """The state that a name stands for wherever it is used, if it has such a meaning."""
    return MEANINGS.get(str(name).strip().casefold())


def in_state_order(names: Sequence[Any]) -> tuple[Any, Any]:
    """Two names as those of states 0 and 1: by their meanings, and else as they are listed."""
    first, second = names
    ranks = [0.5 if meaning(name) is None else float(meaning(name) == 1) for name in names]
    return (second, first) if ranks[0] > ranks[1] else (first, second)


def checked_state_names(given: Any, units: Collection[str]) -> dict[str, tuple[State, State]]:
    """A copy in plain Python values, without the units whose states are simply 0 and 1."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"state_names must map unit names to two names each, not be {given!r}")
    known, checked = set(units) if given else set(), {}
    for unit, names in given.items():
        if unit not in known:
            raise InputError(f"state_names has {unit!r}, but the units are {listing(units)}")
        pair = _checked_pair(unit, names)
        if pair != (0, 1) or isinstance(pair[0], bool):
            checked[unit] = pair
    return checked


def state_index(state: Any, names: tuple[State, State] | None, unit: str) -> int:
    """0 or 1, from that number or from one of the unit's own names for its states."""
    if names and isinstance(state, str | Real | np.bool_) and state in names:
        return names.index(state)
    if isinstance(state, Real | np.bool_) and state in (0, 1):
        return int(state == 1)
    own = f", nor {names[0]!r} or {names[1]!r}" if names else ""
    raise InputError(f"the evidence gives {unit!r} the state {state!r}, not 0 or 1{own}")


def _checked_pair(unit: str, names: Any) -> tuple[State, State]:
    listed = list(names) if isinstance(names, Sequence | np.ndarray) else []
    listed = [name.item() if isinstance(name, np.generic) else name for name in listed]
    plain = all(isinstance(name, str | int | float) and name == name for name in listed)
    if isinstance(names, str) or len(listed) != 2 or not plain or listed[0] == listed[1]:
        raise InputError(
            f"state_names[{unit!r}] must be two different strings or numbers, not {names!r}"
        )
    pair = listed[0], listed[1]
    if in_state_order(pair) != pair:
        raise InputError(
            f"state_names[{unit!r}] is {pair!r}, but these are the names of 0 and of 1, and in "
            f"data and evidence they mean the reverse; give them as {pair[::-1]!r}, with "
            f"parameters for which 1 is {pair[0]!r}"
        )
    if meaning(pair[0]) is not None and meaning(pair[0]) == meaning(pair[1]):
        raise InputError(f"state_names[{unit!r}] is {pair!r}, which both mean {meaning(pair[0])}")
    return pair
