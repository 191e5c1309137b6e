"""What follows from a layer's fields: states, means and sums.

The length of `streams`, `cells` or `out` sets how many chains a function works on. The tempered
log odds are β · fields[chain] + (1 − β) · base[base_rows[chain]], for padded rows `base` in the
fields' dtype, or β · fields[chain] if `base` is None. Log odds keep that precision, and the chances
that come from them are float32.
"""

import math
from typing import Any

from rbm_pgm._compiled.functions import decay_single
from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import (
    double,
    first_lanes,
    lane_product,
    lane_sum,
    load,
    load_states,
    maximum,
    multiply_add,
    single,
    spread,
    store,
    store_positive,
    where_positive,
)
from rbm_pgm._compiled.streams import VECTOR_STRIDE, uniforms
from rbm_pgm._support.arrays import VECTOR, Array
from rbm_pgm.sampling.kernel.layout import Layer

LOG2_E = math.log2(math.e)
# This many factors of at most 2 fit in a float64, and so share one logarithm.
_FACTORS = 63 * VECTOR


@inlined
def _log_odds(layer: Layer, chain: int, unit: int, beta: float, base: Any, base_rows: Any) -> Any:
    width = layer.fields.shape[1]
    fields = load(layer.fields, chain * width + unit, VECTOR)
    if base is None:
        return fields * beta
    return multiply_add(
        fields, beta, load(base, base_rows[chain] * width + unit, VECTOR) * (1 - beta)
    )


@inlined
def _rarer_odds(log_odds: Any) -> Any:
    """exp(−|x|), the odds of a unit's less likely state."""
    return decay_single(single(log_odds) * LOG2_E)


@kernel
def draw(layer: Layer, streams: Array) -> None:
    """Draw the states from the fields."""
    draw_tempered(layer, streams, 1.0, None, None)


@kernel
def draw_tempered(layer: Layer, streams: Array, beta: float, base: Any, base_rows: Any) -> None:
    """Draw the states from the tempered log odds."""
    for chain in range(len(streams)):
        _draw_chain(layer, streams, chain, beta, base, base_rows)


@kernel
def draw_at_betas(layer: Layer, streams: Array, betas: Array) -> None:
    """Draw each chain's states from its fields times its own β."""
    for chain in range(len(streams)):
        _draw_chain(layer, streams, chain, betas[chain], None, None)


@inlined
def _draw_chain(
    layer: Layer, streams: Array, chain: int, beta: float, base: Any, base_rows: Any
) -> None:
    width, position = layer.fields.shape[1], streams[chain]
    for unit in range(0, width, VECTOR):
        log_odds = single(_log_odds(layer, chain, unit, beta, base, base_rows))
        odds, chance = _rarer_odds(log_odds), uniforms(position)
        position += VECTOR_STRIDE
        # Small uniforms are the finest, so they pick the rarer state, whichever that is.
        likelier = multiply_add(chance, odds, chance) - odds
        on = where_positive(log_odds, likelier, 0.0 - likelier)
        store_positive(layer.states, chain * width + unit, first_lanes(on, layer.units - unit))
    streams[chain] = position


@kernel
def restore_clamped(layer: Layer, cells: Array) -> None:
    """Put back the clamped states: those of the padded int8 rows `cells` that are not negative."""
    states = layer.states
    for chain in range(len(cells)):
        for unit in range(layer.units):
            cell, drawn = cells[chain, unit], states[chain, unit]
            states[chain, unit] = drawn if cell < 0 else cell


@inlined
def _means(layer: Layer, chain: int, unit: int) -> Any:
    log_odds = single(load(layer.fields, chain * layer.fields.shape[1] + unit, VECTOR))
    odds = _rarer_odds(log_odds)
    return first_lanes(where_positive(log_odds, 1.0, odds) / (odds + 1.0), layer.units - unit)


@kernel
def to_means(layer: Layer, out: Array) -> None:
    """Each unit's chance of 1, as padded rows with 0 in the padding. `out` may be the fields."""
    width = layer.fields.shape[1]
    for chain in range(len(out)):
        for unit in range(0, width, VECTOR):
            store(out, chain * width + unit, _means(layer, chain, unit))


@kernel
def add_means(layer: Layer, totals: Array) -> None:
    """Add each unit's chance of 1 to the padded float64 rows `totals`."""
    width = layer.fields.shape[1]
    for chain in range(len(totals)):
        for unit in range(0, width, VECTOR):
            offset = chain * width + unit
            store(totals, offset, load(totals, offset, VECTOR) + double(_means(layer, chain, unit)))


@kernel
def softplus_sums(layer: Layer, beta: float, base: Any, base_rows: Any, out: Array) -> None:
    """Σ log(1 + exp(x)) over each chain's tempered log odds."""
    for chain in range(len(out)):
        out[chain] = 0.0
        for first in range(0, layer.units, _FACTORS):
            total, product = spread(0.0, VECTOR), spread(1.0, VECTOR)
            for unit in range(first, min(first + _FACTORS, layer.units), VECTOR):
                left = layer.units - unit
                log_odds = _log_odds(layer, chain, unit, beta, base, base_rows)
                total = total + double(first_lanes(maximum(log_odds, 0.0), left))
                odds = double(first_lanes(_rarer_odds(log_odds), left))
                product = multiply_add(product, odds, product)
            out[chain] += lane_sum(total) + math.log(lane_product(product))


@kernel
def plain_softplus_sums(layer: Layer, out: Array) -> None:
    """Σ log(1 + exp(x)) over each chain's fields."""
    softplus_sums(layer, 1.0, None, None, out)


@inlined
def active_sum(states: Array, terms: Array, base: Any) -> Any:
    """The sum of `terms`, less any `base`, over the units that are on. Each is a padded row."""
    total = spread(0.0, VECTOR)
    for unit in range(0, len(states), VECTOR):
        values = load(terms, unit, VECTOR)
        if base is not None:
            values = values - load(base, unit, VECTOR)
        total = multiply_add(double(values), double(load_states(states, unit)), total)
    return lane_sum(total)
