"""The passes that a sweep can make. Each is a function of one block and a way to fold results."""

import math
import threading
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array, bits_of, normalise, product_table, slices, subset_sums
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm.engines.sweep.slabs import Slabs, partition_for
from rbm_pgm.model.rbm import RBM

# Arrays of this many entries stay in the level 2 cache.
_CHUNK_ENTRIES = 1 << 16
# For a covariance each state costs the square of the units. So the lightest states are left out
# while their share of Z stays below this, which is less than the rounding of the others' sum.
_NEGLIGIBLE_SHARE = 1e-15
# Enough for a matrix product at full speed.
_STATES_PER_PRODUCT = 1024
_LARGEST_EXPONENT = 300.0


class Job(ABC):
    """A pass over the hidden states of a model. Blocks may run anywhere, and fold in order."""

    def __init__(self, rbm: RBM, compiled: bool) -> None:
        self.rbm, self.compiled = rbm, compiled
        self.partition = partition_for(*rbm.shape)
        self.cancelled = False
        self._preparing = threading.Lock()

    def cancel(self) -> None:
        self.cancelled = True

    @property
    def identity(self) -> str | None:
        """What tells this pass from others on one model, or None if it cannot be resumed.

        Checkpoints store it, so renaming a subclass would make saved progress unreadable.
        """
        return type(self).__name__

    @abstractmethod
    def empty(self) -> Array:
        """The total before any block."""

    @abstractmethod
    def run(self, block: int) -> Array:
        """One block's part. Once `cancelled` is set it may raise `InterruptedError`."""

    @abstractmethod
    def fold(self, total: Array, block: int, part: Array) -> None:
        """Add the next block's part to the total."""

    @property
    def slabs(self) -> Slabs:
        if self.cancelled:
            raise InterruptedError
        with self._preparing:
            return self._slabs

    @cached_property
    def _slabs(self) -> Slabs:
        if not self.compiled:
            return Slabs(self.rbm, self.partition)
        from rbm_pgm.engines.sweep.compiled import CompiledSlabs

        return CompiledSlabs(self.rbm, self.partition)

    def slab_totals(self, block: int, maximise: bool = False) -> Array:
        batches = self.partition.batches(block)
        return np.concatenate([self.slabs.totals(batch, maximise) for batch in batches])

    def __getstate__(self) -> dict[str, Any]:
        """A worker builds its own tables, for its own processor."""
        return {k: v for k, v in self.__dict__.items() if k not in ("_slabs", "_preparing")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _preparing=threading.Lock())


class Mass(Job):
    """The log weight of each block."""

    def empty(self) -> Array:
        return np.zeros(self.partition.blocks)

    def run(self, block: int) -> Array:
        return np.array(normalise(self.slab_totals(block))[0])

    def fold(self, total: Array, block: int, part: Array) -> None:
        total[block] = part


class Peak(Job):
    """The best slab so far, as (its best state's log weight, its place in its block, its block)."""

    maximise = True

    def empty(self) -> Array:
        return np.array([-math.inf, 0, 0])

    def run(self, block: int) -> Array:
        peaks = self.slab_totals(block, maximise=True)
        return np.array([peaks.max(), peaks.argmax(), block])

    def fold(self, total: Array, block: int, part: Array) -> None:
        if part[0] > total[0]:
            total[:] = part

    def best_state(self, total: Array) -> int:
        slab = self.partition.slabs(int(total[2]))[int(total[1])]
        within = int(self.slabs.shares(slab, self.maximise)[1].argmax())
        return slab << self.partition.slab_bits | within


class HiddenPeak(Peak):
    """As `Peak`, with the visible layer summed out."""

    maximise = False

    def run(self, block: int) -> Array:
        weighed = (self.slabs.shares(slab) for slab in self.partition.slabs(block))
        peaks = np.array([total + math.log(shares.max()) for total, shares in weighed])
        return np.array([peaks.max(), peaks.argmax(), block])


class MomentSums(Job):
    """A log scale, followed by Σ weight · (h, 1) ⊗ (v, 1) in units of that scale, flat."""

    def empty(self) -> Array:
        m, n = self.rbm.shape
        total = np.zeros(1 + (n + 1) * (m + 1))
        total[0] = -math.inf
        return total

    def run(self, block: int) -> Array:
        first, *others = self.partition.batches(block)
        total = self._batch(first)
        for batch in others:
            self.fold(total, block, self._batch(batch))
        return total

    def _batch(self, slabs: range) -> Array:
        return np.append(*self.slabs.moments(slabs))

    def fold(self, total: Array, block: int, part: Array) -> None:
        scale = max(total[0], part[0])
        total[1:] *= math.exp(total[0] - scale)
        total[1:] += part[1:] * math.exp(part[0] - scale)
        total[0] = scale


class SecondMoments(Job):
    """Σ_h p(h) x(h) x(h)ᵀ, where x(h) = (E[v | h] for the units in `visible`, h, 1).

    Given h the visible units are independent, so off the diagonal this is the second moment of
    (v, h, 1). `log_mass` is log Z.
    """

    def __init__(self, rbm: RBM, compiled: bool, log_mass: float, visible: list[int]) -> None:
        super().__init__(rbm, compiled)
        self.log_mass, self.visible = log_mass, visible
        self.width = len(visible) + rbm.shape[1] + 1

    @property
    def identity(self) -> str:
        return f"SecondMoments {self.visible}"

    def empty(self) -> Array:
        return np.zeros((self.width, self.width))

    def run(self, block: int) -> Array:
        part, rows = self.empty(), np.empty((_STATES_PER_PRODUCT, self.width))
        # Times (h, 1), these give minus each unit's field.
        terms = -np.column_stack([self.rbm.weights, self.rbm.visible_bias])[self.visible].T
        with single_threaded_blas():
            for slab in self.partition.slabs(block):
                states, roots = self._heavy_states(slab)
                for chosen in slices(len(states), len(rows)):
                    if self.cancelled:
                        raise InterruptedError
                    filled = self._fill(rows, states[chosen], roots[chosen], terms)
                    part += filled.T @ filled
        return part

    def fold(self, total: Array, block: int, part: Array) -> None:
        total += part

    def _heavy_states(self, slab: int) -> tuple[Array, Array]:
        """The indices of the slab's states that matter, and the roots of their probabilities."""
        total, shares = self.slabs.shares(slab)
        probabilities = shares * math.exp(total - self.log_mass)
        ascending = np.sort(probabilities)
        light = ascending.cumsum().searchsorted(_NEGLIGIBLE_SHARE / (1 << self.partition.top))
        least = ascending[light] if light < len(ascending) else np.inf
        kept = np.flatnonzero(probabilities >= least)
        return kept + (slab << self.partition.slab_bits), np.sqrt(probabilities[kept])[:, None]

    def _fill(self, rows: Array, states: Array, roots: Array, terms: Array) -> Array:
        """√p(h) · x(h) for each state, in the first of `rows`."""
        rows, count = rows[: len(states)], len(self.visible)
        bits = np.ones((len(states), len(terms)))
        bits[:, :-1] = bits_of(states, len(terms) - 1)
        np.multiply(bits, roots, out=rows[:, count:])
        for piece in slices(len(states), _CHUNK_ENTRIES // max(count, 1)):
            # Bounded, so that no product is subnormal: those are a hundred times slower.
            against = (bits[piece] @ terms).clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
            np.exp(against, out=against)
            against += 1.0
            np.divide(roots[piece], against, out=rows[piece, :count])
        return rows


class Joint(Job):
    """The log weights of the first `kept` hidden units (rows) and of `visible` units (columns)."""

    def __init__(self, rbm: RBM, compiled: bool, kept: int, visible: list[int]) -> None:
        super().__init__(rbm, compiled)
        self.kept, self.visible = kept, visible

    @property
    def identity(self) -> str:
        return f"Joint {self.kept} {self.visible}"

    def empty(self) -> Array:
        return np.full((1 << self.kept, 1 << len(self.visible)), -math.inf)

    def run(self, block: int) -> Array:
        slabs, top = self.partition.slabs(block), self.partition.top
        rows = max(1, (1 << self.kept) // self.partition.blocks)
        part = np.full((rows, 1 << len(self.visible)), -math.inf)
        weights = self.rbm.weights[self.visible].T
        fields = subset_sums(weights[top:]) + self.rbm.visible_bias[self.visible]
        for index, slab in enumerate(slabs):
            total, shares = self.slabs.shares(slab)
            table = self._table(shares, fields, bits_of(slab, top) @ weights[:top])
            with np.errstate(divide="ignore"):
                _add_logs(part, index * rows // len(slabs), np.log(table) + total)
        return part

    def _table(self, shares: Array, fields: Array, top_field: Array) -> Array:
        """Σ share(h) · p(visible units | h) over a slab, for each state of its kept units.

        p is the outer product of the tables of the units' two halves, so this is a matrix product.
        """
        rows, half = 1 << max(0, self.kept - self.partition.top), len(self.visible) // 2
        if not self.visible:
            return shares.reshape(rows, -1).sum(axis=1, keepdims=True)
        table = np.zeros((rows, 1 << half, 1 << (len(self.visible) - half)))
        run = len(shares) // rows
        step = max(16, _CHUNK_ENTRIES // table.shape[2])
        for start in range(0, len(shares), step):
            if self.cancelled:
                raise InterruptedError
            chunk = (fields[start : start + step] + top_field).T
            first = product_table(chunk[:half]) * shares[start : start + step]
            second = product_table(chunk[half:])
            groups = max(1, chunk.shape[1] // run)
            left = first.reshape(len(first), groups, -1).transpose(1, 0, 2)
            right = second.reshape(len(second), groups, -1).transpose(1, 2, 0)
            table[start // run :][:groups] += left @ right
        return table.reshape(rows, -1)

    def fold(self, total: Array, block: int, part: Array) -> None:
        _add_logs(total, block * len(total) // self.partition.blocks, part)


def _add_logs(total: Array, first_row: int, part: Array) -> None:
    rows = total[first_row : first_row + len(part)]
    np.logaddexp(rows, part, out=rows)


class Draws(Job):
    """The indices of `counts[block]` states drawn within each block, in order of block."""

    def __init__(self, rbm: RBM, compiled: bool, counts: Array, seed: int) -> None:
        super().__init__(rbm, compiled)
        self.counts, self.ends, self.seed = counts, counts.cumsum(), seed

    @property
    def identity(self) -> None:
        return None

    def empty(self) -> Array:
        return np.empty(self.ends[-1], dtype=np.int64)

    def run(self, block: int) -> Array:
        drawn, slabs = [np.empty(0, dtype=np.int64)], self.partition.slabs(block)
        if self.counts[block]:
            rng = np.random.default_rng([self.seed, block])
            odds = normalise(self.slab_totals(block))[1] if len(slabs) > 1 else [1.0]
            counts = rng.multinomial(self.counts[block], odds)
            for index in np.flatnonzero(counts):
                shares = self.slabs.shares(slabs[index])[1]
                within = rng.choice(len(shares), counts[index], p=shares)
                drawn.append(within + (slabs[index] << self.partition.slab_bits))
        return np.concatenate(drawn)

    def fold(self, total: Array, block: int, part: Array) -> None:
        total[self.ends[block] - len(part) : self.ends[block]] = part
