"""The inner loops of `quadrature`. Vectors run across nodes."""

from typing import Any

from rbm_pgm._compiled.jit import inlined, kernel
from rbm_pgm._compiled.lanes import WIDE, absolute, lane_max, lane_sum, load, multiply_add
from rbm_pgm._support.arrays import Array

NODES_PER_CALL = WIDE

# No factor is larger than 1, so a product below this is dropped. No factor is so small that the
# product without it, which the sums for the units take, could reach float64's resolution.
_VANISHED = 1e-45
_UNITS_BETWEEN_CHECKS = 32


@inlined
def _factor(mean: float, cosines: Array, sines: Array, unit: int) -> tuple[Any, Any]:
    """1 − p + p·exp(iωw)."""
    real = multiply_add(load(cosines, unit * WIDE, WIDE), mean, 1.0 - mean)
    return real, load(sines, unit * WIDE, WIDE) * mean


@kernel
def integrate_tile(
    law: Array, on: Array, cosines: Array, sines: Array, start: Array, sums: Array
) -> None:
    """Add Σ_h law(h) Σ_nodes Im(start · Π_i factor_i) to the last of `sums`.

    If `sums` has an entry for each unit too, that gets the same sum with the unit's factor cut
    down to its term for state 0.
    """
    units = on.shape[1]
    for state in range(len(law)):
        real, imaginary = load(start, 0, WIDE) * law[state], load(start, WIDE, WIDE) * law[state]
        vanished = False
        for unit in range(units):
            if unit % _UNITS_BETWEEN_CHECKS == 0:
                vanished = lane_max(absolute(real) + absolute(imaginary)) < _VANISHED
                if vanished:
                    break
            x, y = _factor(on[state, unit], cosines, sines, unit)
            real, imaginary = real * x - imaginary * y, multiply_add(real, y, imaginary * x)
        if vanished:
            continue
        sums[-1] += lane_sum(imaginary)
        for unit in range(len(sums) - 1):
            x, y = _factor(on[state, unit], cosines, sines, unit)
            without = (imaginary * x - real * y) / multiply_add(x, x, y * y)
            sums[unit] += (1.0 - on[state, unit]) * lane_sum(without)
