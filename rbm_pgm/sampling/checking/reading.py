"""Users' samples as rows of the free units, in chains."""

import math
from typing import Any, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm.model.columns import WantedUnits, match_names
from rbm_pgm.model.containers import LabelledTable, as_pandas, in_order_of, is_sample_set
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM, with_known_layers
from rbm_pgm.model.records import States
from rbm_pgm.model.rows import Rows
from rbm_pgm.sampling.checking.findings import CheckScores


class SampleRows(NamedTuple):
    """Checked int8 rows of each layer's free units, chain after chain.

    Attributes
    ----------
    hidden
        None if it was not given.
    evidence
        The tests that the observed units which came with the rows keep their states.
    """

    visible: Array
    hidden: Array | None
    chains: int
    evidence: CheckScores


def read_samples(
    rbm: RBM,
    observed: Array,
    visible: Any,
    hidden: Any,
    independent: bool,
    rng: np.random.Generator,
) -> SampleRows:
    """The arguments of `check_samples`, checked."""
    if isinstance(visible, States) and hidden is None:
        visible, hidden = visible
    visible_units, hidden_units = np.split(np.arange(len(observed)), [rbm.shape[0]])
    also = hidden_units if hidden is None else hidden_units[:0]
    units, rows, chains = _read(rbm, observed, visible, visible_units, also, "visible")
    if hidden is not None:
        if (
            getattr(visible, "ndim", 0) == 2
            and hasattr(visible, "iloc")
            and len(hidden) == len(rows)
        ):
            hidden = in_order_of(visible.index, hidden, "hidden")
        more = _read(rbm, observed, hidden, hidden_units, hidden_units[:0], "hidden")
        if (len(rows), chains) != (len(more.rows), more.chains):
            raise InputError(
                f"visible has {len(rows)} rows in {chains} chains, and hidden has "
                f"{len(more.rows)} in {more.chains}; give the two layers of the same draws"
            )
        units, rows = np.concatenate([units, more.units]), np.hstack([rows, more.rows])
    if independent or is_sample_set(visible):
        # Such rows are often sorted or grouped, which would look like a slow chain.
        rows, chains = rng.permutation(rows), len(rows)

    is_free = observed[units] == FREE
    evidence = _evidence_tests(rbm, observed, units[~is_free], rows[:, ~is_free])
    free_rows = rows if is_free.all() else rows[:, is_free]
    layers = np.split(free_rows, [np.count_nonzero(observed[visible_units] == FREE)], axis=1)
    return SampleRows(layers[0], layers[1] if layers[1].size else None, chains, evidence)


class _Columns(NamedTuple):
    units: Array
    rows: Array
    chains: int


def _read(rbm: RBM, observed: Array, data: Any, layer: Array, also: Array, label: str) -> _Columns:
    """A table of one layer, with or without its observed units, and perhaps of `also` too."""
    table, chains = _unstacked(data, label)
    contents = LabelledTable(table, label)
    labels, width = set(contents.labels or ()), contents.width
    is_named = np.array([name in labels for name in rbm.names], dtype=bool)
    is_free = observed == FREE
    if match_names(contents.labels or (), [rbm.names[unit] for unit in also[is_free[also]]]):
        layer = np.concatenate([layer, also])
    if is_named.any():
        units = layer[(is_named | is_free)[layer]]
    else:
        layouts = layer, layer[is_free[layer]], np.union1d(layer, also)
        units = next((layout for layout in layouts if len(layout) == width), layer)
        if chains and len(units) != width:
            raise InputError(
                f"{label} has shape {np.shape(data)}, which is read as (chains, draws, units), "
                f"but the layer has {len(layer)} units; flatten each image to one row"
            )
    if not is_named[is_free].all():
        with_known_layers(rbm)
    wanted = WantedUnits(
        [rbm.names[unit] for unit in units], rbm.state_names, rbm.pinned, rbm.names
    )
    return _Columns(units, Rows(table, wanted, label=label).to_array(), chains or 1)


def _unstacked(data: Any, label: str) -> tuple[Any, int | None]:
    """A table of rows and, if it came with an axis of chains, their number."""
    if getattr(data, "ndim", 0) == 3 and hasattr(data, "dims"):
        data = list(data)  # Each chain of an xarray keeps the units' labels.
    first = data[0] if isinstance(data, list | tuple) and data else None
    if isinstance(first, States) or is_sample_set(first):
        raise InputError(
            f"{label} is a list of results; stack their arrays as (chains, draws, units), or join "
            "sample sets with dimod.concatenate"
        )
    if isinstance(data, tuple) and len(data) == 2 and getattr(first, "ndim", 0) > 1:
        raise InputError(
            f"{label} is a pair of tables; pass two layers as two arguments, or chains in a list"
        )
    if _is_table(first):
        if len(lengths := {len(chain) for chain in data}) > 1:
            raise InputError(
                f"{label} has chains of {min(lengths)} to {max(lengths)} draws; cut them to one "
                "length, or join them into one table"
            )
        frames = [frame for frame in map(as_pandas, data) if frame is not None]
        if not frames:
            arrays = (c.detach().cpu().numpy() if hasattr(c, "detach") else c for c in data)
            return [row for chain in arrays for row in chain], len(data)
        if len(frames) < len(data):
            raise InputError(
                f"{label} is a list of chains, which must be all DataFrames or all arrays"
            )
        import pandas as pd

        return pd.concat(frames, ignore_index=True), len(data)
    shape = tuple(getattr(data, "shape", ()))
    if len(shape) > 3:
        flatten = "flatten each image to one row"
        raise InputError(f"{label} has shape {shape}, not (chains, draws, units); {flatten}")
    if len(shape) < 3:
        return data, None
    array = data if hasattr(data, "reshape") else np.asarray(data)
    return array.reshape(math.prod(shape[:2]), shape[2]), shape[0]


def _is_table(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and isinstance(item[0], list | tuple | np.ndarray)
    return getattr(as_pandas(item), "ndim", getattr(item, "ndim", 0)) == 2


def _evidence_tests(rbm: RBM, observed: Array, units: Array, rows: Array) -> CheckScores:
    """One row in which an observed unit has the other state is proof enough."""
    strayed = (rows != observed[units]).any(axis=0)
    scores = np.where(strayed, np.where(observed[units], -np.inf, np.inf), 0.0)
    return CheckScores("evidence", len(units), scores, lambda place: (rbm.names[units[place]],))
