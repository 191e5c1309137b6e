"""How the swept states are cut up, and the arithmetic on one piece in plain numpy.

A state's index is its bits, first unit slowest: top bits, then high bits, then low bits. A *slab*
is all states that share their top bits; its weights fit in the level 2 cache. A *block* is a run
of slabs: the unit of work for a thread or a worker, and of progress for a checkpoint. A *batch*
is as much of a block as one call of a kernel takes. The cut depends on the model's shape alone, so
the answer does not depend on who does the work.

    |<------------- top ------------->|<--- high --->|<--- low --->|
    |<-- which block -->|<--- slab -->|<----- within the slab ---->|
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rbm_pgm._support.arrays import (
    Array,
    all_states,
    bits_of,
    normalise,
    sigmoid,
    slices,
    softplus_sum,
)
from rbm_pgm.model.rbm import RBM

# The kernels hold up to 4 high × 32 low states in registers, which takes this many units.
MIN_COMPILED_BITS = 7
MAX_SWEPT_UNITS = 62

SLAB_BITS = 15
_MIN_LOW_BITS = 5
_MAX_LOW_TABLE_BITS = 21
_MAX_BLOCK_COUNT_BITS = 14
# In terms, one term being one state times one summed unit. A core does about 2^35 a second.
_SHORT_BLOCK_BITS = 25
_LONG_BLOCK_BITS = 33
_BATCH_BITS = 29
_CHUNK_TERMS = 1 << 15


class Partition(NamedTuple):
    top: int
    high: int
    low: int
    blocks: int
    slabs_per_block: int
    slabs_per_batch: int

    @property
    def slab_bits(self) -> int:
        return self.high + self.low

    def slabs(self, block: int) -> range:
        return range(block * self.slabs_per_block, (block + 1) * self.slabs_per_block)

    def batches(self, block: int) -> Iterator[range]:
        """The block in runs short enough that Ctrl-C takes effect between two of them."""
        for first in self.slabs(block)[:: self.slabs_per_batch]:
            yield range(first, first + self.slabs_per_batch)

    def summed_over(self, slabs: range, totals: Array, means: Array) -> tuple[float, Array]:
        """`Slabs.moments`, from each slab's log weight and its E[(its own bits, 1) ⊗ (v, 1)]."""
        scale = totals.max()
        if len(slabs) > 1:
            means *= np.exp(totals - scale)[:, None, None]
        if not self.top:
            return scale, means[0]
        top_bits = bits_of(np.array(slabs), self.top).astype(np.float64)
        # einsum, as a matrix product would wake BLAS threads to compete with ours.
        return scale, np.vstack([np.einsum("st,sv->tv", top_bits, means[:, -1]), means.sum(axis=0)])


@lru_cache(maxsize=256)
def partition_for(summed: int, swept: int) -> Partition:
    slab_bits = min(swept, SLAB_BITS)
    # Finishing a state costs about as much as 32 more terms.
    unit_bits = (summed + 32).bit_length()
    low = min((slab_bits + 1) // 2, _MAX_LOW_TABLE_BITS - unit_bits)
    low = min(max(low, _MIN_LOW_BITS), slab_bits)
    top, term_bits = swept - slab_bits, swept + unit_bits
    # Up to 64 short blocks keep threads busy; past that, blocks grow to amortise a task's cost.
    count_bits = max(min(term_bits - _SHORT_BLOCK_BITS, 6), term_bits - _LONG_BLOCK_BITS, 0)
    count_bits = min(count_bits, top, _MAX_BLOCK_COUNT_BITS)
    batch_bits = min(top - count_bits, max(_BATCH_BITS - slab_bits - unit_bits, 0))
    return Partition(
        top, slab_bits - low, low, 1 << count_bits, 1 << (top - count_bits), 1 << batch_bits
    )


class Slabs:
    """The arithmetic on slabs, for a model whose hidden layer is swept. Omits `log_constant`.

    It follows the definition, in numpy, for models that are solved sooner than numba loads. With
    `maximise`, every sum over states or over a visible unit becomes a maximum.
    """

    def __init__(self, rbm: RBM, partition: Partition) -> None:
        self._rbm, self._partition = rbm, partition
        self._top, self._states = partition.top, all_states(partition.slab_bits)

    def totals(self, slabs: range, maximise: bool = False) -> Array:
        """The log of each slab's weight."""
        return np.array([self.shares(slab, maximise)[0] for slab in slabs])

    def shares(self, slab: int, maximise: bool = False) -> tuple[float, Array]:
        """The log of the slab's weight, and each state's weight relative to it."""
        bias, top = self._rbm.hidden_bias, self._top
        scores = self._states @ bias[top:]
        if top:
            scores += bits_of(slab, top) @ bias[:top]
        for _, fields in self._fields(slab):
            scores += np.maximum(fields, 0).sum(axis=1) if maximise else softplus_sum(fields)
        return (scores.max(), np.exp(scores - scores.max())) if maximise else normalise(scores)

    def moments(self, slabs: range) -> tuple[float, Array]:
        """A log scale, and Σ weight · (h, 1) ⊗ (v, 1) over the slabs, in units of that scale."""
        totals = np.empty(len(slabs))
        moments = np.zeros((len(slabs), self._states.shape[1] + 1, self._rbm.shape[0] + 1))
        for index, slab in enumerate(slabs):
            totals[index], shares = self.shares(slab)
            weighted = np.concatenate([self._states.T * shares, shares[None]])
            moments[index, :, -1] = weighted.sum(axis=1)
            for units, fields in self._fields(slab):
                moments[index, :, :-1][:, units] = weighted @ sigmoid(fields)
        return self._partition.summed_over(slabs, totals, moments)

    def _fields(self, slab: int) -> Iterator[tuple[slice, Array]]:
        """The visible fields of the slab's states, a few units at a time to stay in cache."""
        weights, bias, top = self._rbm.weights, self._rbm.visible_bias, self._top
        if top:
            bias = bias + weights[:, :top] @ bits_of(slab, top)
        for units in slices(len(bias), max(4, _CHUNK_TERMS // len(self._states))):
            # Laid out unit by unit, so that numpy's inner loops run over the states.
            fields = weights[units, top:] @ self._states.T
            fields += bias[units, None]
            yield units, fields.T
