"""Users' names of units, evidence and rows of data, checked against a model."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.checks import one_of
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.model.columns import WantedUnits
from rbm_pgm.model.names import state_index
from rbm_pgm.model.rbm import RBM, visible_units, with_known_layers
from rbm_pgm.model.rows import Rows

Evidence: TypeAlias = Mapping[str, Any] | None

# Inside the package, evidence is an int8 array over all units that holds 0, 1 or this.
FREE = -1
MISSING = ("error", "marginalize")


def unit_indices(known: tuple[str, ...], names: Iterable[str] | str) -> list[int]:
    """The index in `known` of each name. A lone string is one name."""
    if not isinstance(names, Iterable):
        raise InputError(f"units must be a list of names, not {names!r}")
    names = [names] if isinstance(names, str) else list(names)
    index = {name: place for place, name in enumerate(known)} if names else {}
    for name in names:
        if not isinstance(name, str) or name not in index:
            way = (
                f"names are strings, so pass {str(name)!r}"
                if str(name) in index
                else f"the units are {listing(known)}"
            )
            raise InputError(f"unknown unit {name!r}; {way}")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the unit {repeated[0]!r} is named twice")
    return [index[name] for name in names]


def observed_states(rbm: RBM, evidence: Evidence) -> Array:
    """Evidence as an array over all units."""
    observed = np.full(sum(rbm.shape), FREE, dtype=np.int8)
    if evidence is None:
        return observed
    if not hasattr(evidence, "items"):
        raise InputError(f"evidence must map unit names to states, not be {evidence!r}")
    pairs = list(evidence.items())
    units = unit_indices(rbm.names, [name for name, _ in pairs])
    for unit, (name, state) in zip(units, pairs, strict=True):
        observed[unit] = state_index(state, rbm.state_names.get(name), name)
    return observed


def named_evidence(rbm: RBM, observed: Array) -> dict[str, int]:
    """The reverse of `observed_states`, with the states as 0 and 1."""
    return {rbm.names[unit]: int(observed[unit]) for unit in np.flatnonzero(observed != FREE)}


def merge_evidence(*sources: Iterable[tuple[str, int]]) -> dict[str, int]:
    """One mapping from several lists of observations, which must not contradict each other."""
    merged: dict[str, int] = {}
    for source in sources:
        for name, state in source:
            if merged.setdefault(name, state) != state:
                raise InputError(f"contradictory evidence: {name!r} is held at both 0 and 1")
    return merged


def rows_for(
    rbm: RBM | None,
    data: Any,
    row_weights: Any = None,
    missing: str = "error",
    label: str = "data",
    *,
    targets: Collection[str] = (),
    row_by_row: bool = False,
) -> Rows:
    """`data` as rows of the model's visible units or, with no model yet, as it stands.

    `targets` is as in `wanted_by`, and the other arguments are as in `Rows`.
    """
    allow_missing = one_of(missing, "missing", MISSING) == "marginalize"
    wanted = None if rbm is None else wanted_by(rbm, targets)
    return Rows(data, wanted, row_weights, allow_missing, label, row_by_row=row_by_row)


def wanted_by(rbm: RBM, targets: Collection[str] = ()) -> WantedUnits:
    """What a table is read for, if it is data for this model.

    If there are `targets` to predict, their columns are not read, and any unit may lack a column.
    """
    wanted = visible_units(with_known_layers(rbm))
    if not targets:
        return wanted
    return wanted._replace(unread=set(targets).intersection(rbm.visible_names), absent=True)
