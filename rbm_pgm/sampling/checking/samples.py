"""The samples as the checks see them: two layers of free units, summed in blocks of draws.

Every array here has a row for each unit and a column for each draw, the reverse of users' tables,
so that sparse products and lists of pairs read memory in order.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.machine import available_threads
from rbm_pgm._support.parallel import ordered_map
from rbm_pgm.model.names import Names
from rbm_pgm.model.rbm import RBM
from rbm_pgm.sampling.kernel.layout import chain_dtype

# A block of draws has about this many cells, but never fewer than this many draws.
_BLOCK_CELLS, _NARROWEST_BLOCK = 1 << 20, 8
# Fewer cells than this are done before threads would have started.
_CELLS_FOR_THREADS = 1 << 22
# Each thread holds a set of sums over all pairs, so their number bounds the memory.
_MOST_THREADS = 4
# Odds beyond exp(30) are never met in a sample, and products of their chances would underflow.
_LARGEST_LOG_ODDS = 30.0

T = TypeVar("T")
# For one block of draws and by any key: the sums under test, then any other sums that go with them.
Terms: TypeAlias = Mapping[Hashable, Sequence[Any]]
# All pairs of 1,448 units. Their sums take about as long as the rest of a dense model's check.
_MOST_PAIRS = 1 << 21


class BatchSums(NamedTuple):
    """Sums over all the draws, their variances by the method of batch means, and any other sums."""

    total: Array
    variance: Array
    others: Sequence[Array] = ()


def sigmoid_in_place(log_odds: Array) -> Array:
    """σ, in place and in the dtype given. Small chances keep their relative precision."""
    np.negative(log_odds, out=log_odds)
    np.clip(log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS, out=log_odds)
    np.exp(log_odds, out=log_odds)
    log_odds += 1
    return np.reciprocal(log_odds, out=log_odds)


@dataclass(frozen=True)
class LayerSamples:
    """One layer's int8 states, and the parameters of its law given the other layer."""

    names: Names
    states: Array
    weights: Any
    bias: Array

    def at(self, place: slice) -> Array:
        """The states of some draws, as floats."""
        return self.states[:, place].astype(self.bias.dtype)

    def fields(self, other: Array) -> Array:
        """The units' log odds, given states of the other layer."""
        fields = self.weights @ other
        fields += self.bias
        return fields


@dataclass(frozen=True)
class Samples:
    """Chains of equal length, one after another.

    Attributes
    ----------
    rbm
        The model of the free units.
    hidden_is_drawn
        Whether the hidden states were not given. They are then drawn from p(h | v), and not tested.
    seed
        The seed of those draws.
    """

    rbm: RBM
    visible: LayerSamples
    hidden: LayerSamples
    chains: int
    hidden_is_drawn: bool
    seed: int

    @property
    def count(self) -> int:
        return self.visible.states.shape[1]

    @property
    def length(self) -> int:
        """The draws in one chain."""
        return self.count // self.chains

    @property
    def tested(self) -> list[tuple[LayerSamples, LayerSamples]]:
        """Each layer that the user's sampler drew, with the other."""
        both = [(self.visible, self.hidden), (self.hidden, self.visible)]
        return both[:1] if self.hidden_is_drawn else both

    def blocks(self, span: slice = slice(None)) -> Iterator[slice]:
        """A span of draws, in pieces of bounded size."""
        listed_edges = 0 if isinstance(self.visible.weights, np.ndarray) else self.rbm.n_edges
        step = max(_NARROWEST_BLOCK, _BLOCK_CELLS // max(len(self.rbm.names), listed_edges, 1))
        start, stop, _ = span.indices(self.count)
        return (slice(first, min(first + step, stop)) for first in range(start, stop, step))

    def map(self, function: Callable[[slice], T], spans: Sequence[slice]) -> Iterator[T]:
        """`function` of each span, in order, on threads if the job is large."""
        if self.count * len(self.rbm.names) < _CELLS_FOR_THREADS:
            return map(function, spans)
        return ordered_map(function, spans, min(available_threads(), _MOST_THREADS))

    def batch_sums(
        self, batches: Sequence[slice], terms: Callable[[slice], Terms]
    ) -> dict[Hashable, BatchSums]:
        """Add up `terms` of every block. The order is fixed, so threads change no bit."""

        def of_batch(batch: slice) -> Terms:
            first, *rest = self.blocks(batch)
            sums = {key: list(parts) for key, parts in terms(first).items()}
            for place in rest:
                for key, parts in terms(place).items():
                    sums[key] = [kept + part for kept, part in zip(sums[key], parts, strict=True)]
            return sums

        sizes = [batch.stop - batch.start for batch in batches]
        totals: dict[Hashable, list[Array]] = {}
        for size, sums in zip(sizes, self.map(of_batch, batches), strict=True):
            for key, parts in sums.items():
                squares = np.square(parts[0], dtype=np.float64)
                squares *= sum(sizes) / size
                if key not in totals:
                    totals[key] = [np.zeros(np.shape(part)) for part in (squares, *parts)]
                for total, part in zip(totals[key], (squares, *parts), strict=True):
                    total += part
        freedom = max(len(sizes) - 1, 1)
        return {
            key: BatchSums(total, np.maximum(squares - total**2, 0) / freedom, others)
            for key, (squares, total, *others) in totals.items()
        }

    def draw_hidden(self, chances: Array, place: slice) -> Array:
        """Booleans with these chances. One place always gets the same random numbers."""
        rng = np.random.default_rng([self.seed, place.start])
        return rng.random(chances.shape, chances.dtype) < chances


def make_samples(
    rbm: RBM, visible: Array, hidden: Array | None, chains: int, rng: np.random.Generator
) -> Samples:
    """From checked rows of the free units. Hidden states that are not given are drawn."""
    dtype = chain_dtype(rbm)

    def layer(model: RBM, rows: Array) -> LayerSamples:
        weights, bias = model.couplings.operator.astype(dtype), model.visible_bias.astype(dtype)
        return LayerSamples(
            model.visible_names, np.ascontiguousarray(rows.T), weights, bias[:, None]
        )

    # A new seed is drawn, because the sampler under test may have used the one that was given.
    seed = int(rng.integers(1 << 63))
    if hidden is not None:
        return Samples(rbm, layer(rbm, visible), layer(rbm.T, hidden), chains, False, seed)
    blank = np.empty((rbm.shape[1], len(visible)), np.int8).T
    draws = Samples(rbm, layer(rbm, visible), layer(rbm.T, blank), chains, True, seed)

    def draw(place: slice) -> Array:
        return draws.draw_hidden(
            sigmoid_in_place(draws.hidden.fields(draws.visible.at(place))), place
        )

    states = np.hstack(list(draws.map(draw, list(draws.blocks())))).view(np.int8)
    return replace(draws, hidden=replace(draws.hidden, states=states))


@dataclass(frozen=True)
class Pairs:
    """Pairs of a first and a second unit. Values for them are a matrix, or follow `listed`."""

    shape: tuple[int, int]
    listed: tuple[Array, Array] | None = None

    def products(self, first: Array, second: Array) -> Array:
        """For each pair, the sum over draws of its two units' values multiplied."""
        if self.listed is None:
            return first @ second.T
        return np.einsum("pd,pd->p", first[self.listed[0]], second[self.listed[1]])

    def of_first(self, values: Array) -> Array:
        """A value for each first unit, laid out to go with the pairs."""
        return values[:, None] if self.listed is None else values[self.listed[0]]

    def swapped(self) -> Pairs:
        return Pairs(self.shape[::-1], self.listed and self.listed[::-1])

    def units(self, cell: int) -> tuple[int, int]:
        """The pair at a flat index of such values."""
        if self.listed is None:
            return divmod(cell, self.shape[1])
        return int(self.listed[0][cell]), int(self.listed[1][cell])


def across_layers(rbm: RBM) -> Pairs:
    """Each visible unit with each hidden one; in a large sparse model, only the edges."""
    m, n = rbm.shape
    is_dense = isinstance(rbm.couplings.operator, np.ndarray)
    return Pairs((m, n), None if is_dense or m * n <= _MOST_PAIRS else rbm.edges)


def within_layer(units: int) -> Pairs:
    """Each unit of a layer with each other; in a wide layer, only with the next."""
    if units * units <= _MOST_PAIRS:
        return Pairs((units, units))
    return Pairs((units, units), (np.arange(units - 1), np.arange(1, units)))
