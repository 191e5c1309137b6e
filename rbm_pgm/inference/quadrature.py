"""Means of σ(x) and of softplus(x) for a field x = c + u·v, where v is a wide visible layer.

    σ(x) = ½ + ∫₀^∞ sin(ωx) / sinh(πω) dω
    softplus(x) = x/2 + log 2 + ∫₀^∞ (1 − cos ωx) / (ω sinh πω) dω

Given h, the characteristic function E[exp(iωx)] is a product over the visible units. So the means
are integrals over ω of such products, and the 2^m states of v are never listed.

By Poisson summation, the midpoint rule with spacing 2π/T is off by at most 2·exp(|x| − T), and
stopping at Ω adds at most (2/π)·exp(−πΩ). T and Ω below make each of these less than `_ERROR` for
every x that the field can reach.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rbm_pgm._support.arrays import Array, state_blocks
from rbm_pgm._support.budget import Cost, power_of_two
from rbm_pgm._support.parallel import thread_pool
from rbm_pgm._support.progress import progress
from rbm_pgm.engines import rates
from rbm_pgm.model.conditionals import hidden_means
from rbm_pgm.model.rbm import RBM

_ERROR = 1e-15
_LAST_NODE = math.log(2 / (math.pi * _ERROR)) / math.pi
_BLOCK_CELLS = 1 << 20


class Quadrature:
    """v is drawn from `rbm` given h, and the fields are those of the hidden units of `other`."""

    def __init__(self, rbm: RBM, other: RBM, threads: int) -> None:
        self._rbm, self._other, self._threads = rbm, other, threads
        weights = other.couplings.operator
        middle = other.hidden_bias + weights.sum(axis=0) / 2
        largest = np.abs(middle) + abs(weights).sum(axis=0) / 2
        self._spacings = 2 * math.pi / (largest + math.log(2 / _ERROR))

    def cost(self, with_pairs: bool) -> Cost:
        """The cost of `sigmoids` if `with_pairs`, and else that of `softplus_sum`."""
        m, n = self._rbm.shape
        nodes = float(np.ceil(_LAST_NODE / self._spacings).sum())
        per_term = rates.QUADRATURE_TERM_VECTOR / (1 if with_pairs else 2)
        effort = nodes * m * (power_of_two(n) * per_term + rates.QUADRATURE_PHASE)
        memory = rates.NUMBA_BYTES + 24 * power_of_two(n) + 8.0 * m * self._other.shape[1]
        memory += rates.QUADRATURE_UNIT_BYTES * m + rates.QUADRATURE_NODE_BYTES * nodes
        work = f"2^{n} states × {m} units × {nodes:.0f} quadrature nodes"
        return Cost(effort, memory, work, rates.NUMBA_START, rates.vector_speed(self._threads))

    def sigmoids(self, law: Array) -> tuple[Array, Array, Array]:
        """E[v ⊗ σ(x)], E[v] and E[σ(x)], if h has this law."""
        visible, sums = self._integrals(law, lambda nodes: 1 / np.sinh(math.pi * nodes), True)
        # The sums are E[(1 − v_i)(σ − ½)] for each i, and last E[σ − ½].
        return visible[:, None] / 2 + sums[-1] - sums[:-1], visible, 0.5 + sums[-1]

    def softplus_sum(self, law: Array) -> tuple[Array, float]:
        """E[v], and E[softplus(x)] summed over the fields, if h has this law."""

        def density(nodes: Array) -> Array:
            return 1 / (nodes * np.sinh(math.pi * nodes))

        # The cosine is the imaginary part of i·exp(iωx).
        visible, cosines = self._integrals(law, lambda nodes: 1j * density(nodes), False)
        ones = [density(nodes).sum() * self._spacings[unit] for unit, nodes in self._tiles()]
        fields = visible @ self._other.couplings.operator + self._other.hidden_bias
        return visible, math.fsum([*(fields / 2 + math.log(2) - cosines[0]), *ones])

    def _tiles(self) -> list[tuple[int, Array]]:
        """Each field's nodes, as many at a time as the kernel's vectors hold."""
        from rbm_pgm.inference.quadrature_kernel import NODES_PER_CALL

        return [
            (unit, (first + 0.5 + np.arange(NODES_PER_CALL)) * spacing)
            for unit, spacing in enumerate(self._spacings)
            for first in range(0, math.ceil(_LAST_NODE / spacing), NODES_PER_CALL)
        ]

    def _integrals(
        self, law: Array, density: Callable[[Array], Array], with_pairs: bool
    ) -> tuple[Array, Array]:
        """E[v], and for each field a column of the kernel's sums: ∫ density(ω) E[exp(iωx)] dω."""
        from rbm_pgm.inference.quadrature_kernel import integrate_tile

        (m, n), other, tiles = self._rbm.shape, self._other, self._tiles()
        visible, sums = np.zeros(m), np.zeros((m * with_pairs + 1, other.shape[1]))

        def of_tile(law: Array, on: Array, tile: tuple[int, Array]) -> Array:
            (unit, nodes), part = tile, np.zeros(len(sums))
            phases = np.outer(other.weights[:, unit], nodes)
            start = np.exp(1j * other.hidden_bias[unit] * nodes) * density(nodes)
            start = np.stack([start.real, start.imag]) * self._spacings[unit]
            integrate_tile(law, on, np.cos(phases), np.sin(phases), start, part)
            return part

        with (
            thread_pool(self._threads) as on_threads,
            progress("quadrature", len(tiles) * len(law), self.cost(with_pairs).seconds) as advance,
        ):
            for place, hidden in state_blocks(n, (_BLOCK_CELLS // max(m, 1)).bit_length()):
                on = hidden_means(self._rbm.T, hidden)
                visible += law[place] @ on
                parts = on_threads(partial(of_tile, law[place], on), tiles)
                for (unit, _), part in zip(tiles, parts, strict=True):
                    sums[:, unit] += part
                    advance(len(hidden))
        return visible, sums
