"""Stochastic gradient ascent on minibatches.

Methods differ only in their *negative phase*, which stands in for the model's own statistics. The
loops are compiled, since a call from Python takes as long as a small update does.
"""

import math

import numpy as np

from rbm_pgm._compiled.jit import kernel
from rbm_pgm._support.arrays import Array, aligned_zeros
from rbm_pgm._support.budget import Budget, require_room
from rbm_pgm._support.errors import ConvergenceError
from rbm_pgm._support.progress import progress
from rbm_pgm.learning.cd.expected import expected_cd
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.learning.training.history import Monitor
from rbm_pgm.learning.training.jumps import Jumps, jump, new_jumps
from rbm_pgm.learning.training.lbfgs import centre
from rbm_pgm.learning.training.methods import TrainingSettings
from rbm_pgm.learning.training.minibatches import gather_rows, new_minibatches, next_minibatch
from rbm_pgm.learning.training.updates import (
    CentredGradient,
    Workspace,
    apply_update,
    estimate_gradient,
)
from rbm_pgm.model.conditionals import draw_hidden, hidden_means
from rbm_pgm.model.rbm import RBM, derive
from rbm_pgm.sampling.kernel import layout
from rbm_pgm.sampling.kernel.draws import draw
from rbm_pgm.sampling.kernel.fields import sum_fields
from rbm_pgm.sampling.kernel.layout import Chains, PackedWeights, new_chains, padded, padded_copy
from rbm_pgm.sampling.kernel.steps import Ladder, new_ladder, sweep_replicas

# There are as many chains as `batch_size`, even if the table has fewer rows, up to this many.
_ENOUGH_CHAINS = 1000
# No useful model has parameters this large unless it started with them.
_DIVERGED = 1000.0
# For each unit of a chain: its state, field and statistic, in both phases and in a jump.
_BYTES_PER_UNIT = 48
# Compiled code does not hear Ctrl-C, so it returns after this many multiplications or updates.
_PRODUCTS_PER_CALL, _UPDATES_PER_CALL = 1e9, 1000


class StochasticAscent:
    """One run. Its chains begin at the hidden states `chains`, or else at rows of the data.

    The last methods are the negative phases. Each makes one update for each of `rates`, starting
    with the update numbered `first`.
    """

    def __init__(
        self,
        start: RBM,
        examples: Examples,
        settings: TrainingSettings,
        rng: np.random.Generator,
        budget: Budget | None = None,
        chains: Array | None = None,
    ) -> None:
        self.settings, self.budget, self._start = settings, budget, start
        self._limit = max(_DIVERGED, 2 * _largest_parameter(start))
        count = min(settings.batch_size, max(len(examples.cells), _ENOUGH_CHAINS))
        replicas, (m, n) = count * settings.temperatures, map(padded, start.shape)
        size = _BYTES_PER_UNIT * replicas * (m + n)
        require_room(size, f"{replicas:,} chains", "lower batch_size", budget)
        self._products_per_update = max(m * n * replicas * settings.k, 1)

        dtype = np.float64 if settings.method.exact_cost else layout.chain_dtype(start)
        packed = layout.pack_weights(start, dtype, start.weights)
        shapes = (m, n), (m,), (n,), (n,), (2 * count, m), (2 * count, n)
        self.workspace = Workspace(
            packed,
            padded_copy(start.mask[: 0 if start.couplings.is_complete else None], dtype),
            settings.weight_decay,
            padded_copy(examples.smoothing if settings.smoothed else 0 * examples.means, dtype),
            padded_copy(examples.means * settings.centred, dtype),
            padded_copy(examples.hidden_means(start) * settings.centred, dtype),
            settings.centred,
            CentredGradient(*(aligned_zeros(shape, dtype) for shape in shapes)),
            new_minibatches(packed, examples, count, rng),
            layout.new_chains(packed, layout.new_streams(replicas, rng)),
            settings.k,
        )
        self.jumps = new_jumps(packed, count, rng)
        self.ladder = new_ladder(count, settings.temperatures)
        self.ladder.sweeps[0] = rng.integers(2)  # So that runs of one update try every pair.
        chains = draw_hidden(start, examples.sample(count, rng), rng) if chains is None else chains
        self._hidden = self.workspace.chains.hidden.states[:, : start.shape[1]]
        self._hidden[:] = chains[np.arange(replicas) % len(chains)]

    def hidden_states(self) -> Array:
        """Where the chains are now, coldest first, for a later run to begin at."""
        return self._hidden[self.ladder.replicas.ravel()]

    def run(self, monitor: Monitor | None = None) -> RBM:
        """The model after all the epochs, or after the one at which `monitor` says to stop."""
        settings, per_epoch = self.settings, self.workspace.batches.per_epoch
        update = getattr(self, str(settings.method.negative_phase))
        done, total = 0, math.ceil(settings.epochs * per_epoch)
        between_reports = total if monitor is None else monitor.every * per_epoch
        per_call = min(math.ceil(_PRODUCTS_PER_CALL / self._products_per_update), _UPDATES_PER_CALL)
        try:
            with progress("training", total) as advance:
                while True:
                    report_at = min(done + between_reports, total)
                    while done < report_at:
                        updates = np.arange(done, min(done + per_call, report_at))
                        rates = settings.learning_rate * (1 - updates / total * settings.decay)
                        update(done, rates)
                        done += len(updates)
                        advance(len(updates))
                    rbm = self.model()
                    if (monitor and monitor.see(done // per_epoch, rbm)) or done == total:
                        return rbm
        except KeyboardInterrupt:
            if monitor is not None:
                monitor.last = done // per_epoch, self.model()
            raise

    def model(self) -> RBM:
        """The current model. Raises `ConvergenceError` if the parameters have diverged."""
        (to_hidden, to_visible), (m, n) = self.workspace.packed, self._start.shape
        rbm = derive(
            self._start,
            couplings=self._start.couplings.with_matrix(to_hidden.rows[:, :n].astype(np.float64)),
            visible_bias=to_visible.bias[:m].astype(np.float64),
            hidden_bias=to_hidden.bias[:n].astype(np.float64),
        )
        if not (largest := _largest_parameter(rbm)) <= self._limit:
            raise ConvergenceError(
                f"training diverged: a parameter reached {largest:.3g}; lower "
                f"learning_rate from {self.settings.learning_rate:g}"
            )
        return rbm

    def chains_from_batch(self, first: int, rates: Array) -> None:
        """Contrastive divergence: k Gibbs steps from each row of the batch."""
        _gibbs_updates(self.workspace, False, None, first, rates)

    def persistent_chains(self, first: int, rates: Array) -> None:
        """k Gibbs steps from where the last update left the chains."""
        _gibbs_updates(self.workspace, True, None, first, rates)

    def jumping_chains(self, first: int, rates: Array) -> None:
        """Persistent chains, some of which are first offered a jump to another mode."""
        _gibbs_updates(self.workspace, True, self.jumps, first, rates)

    def tempered_chains(self, first: int, rates: Array) -> None:
        """k sweeps of parallel tempering. The gradient uses the replicas at β = 1."""
        coldest = new_chains(
            self.workspace.packed, np.zeros(self.ladder.replicas.shape[1], np.uint64)
        )
        _tempered_updates(self.workspace, self.ladder, coldest, first, rates)

    def exact_law_of_chains(self, first: int, rates: Array) -> None:
        """The exact mean of contrastive divergence."""
        work = self.workspace
        for update, rate in enumerate(rates, first):
            rbm, shares = self.model(), next_minibatch(work.packed, work.batches, update)
            (m, n), gradient = rbm.shape, work.gradient
            rows = work.batches.batch.visible.states[: len(shares), :m]
            offsets = work.visible_offset[:m], work.hidden_offset[:n]
            mean = centre(expected_cd(rbm, rows, work.k, shares, budget=self.budget), *offsets)
            gradient.weights[:m, :n] = mean.weights
            gradient.visible[:m], gradient.hidden[:n] = mean.visible_bias, mean.hidden_bias
            gradient.hidden_shift[:n] = shares @ hidden_means(rbm, rows) - offsets[1]
            apply_update(work, rate)


def _largest_parameter(rbm: RBM) -> float:
    """Its size, or NaN if any parameter is."""
    parts = (rbm.weights, rbm.biases)
    return float(np.max([(part.max(initial=0), -part.min(initial=0)) for part in parts]))


@kernel
def _gibbs_updates(
    work: Workspace, persistent: bool, jumps: Jumps | None, first: int, rates: Array
) -> None:
    packed, (visible, hidden, streams) = work.packed, work.chains
    equal_shares = np.full(len(streams), 1 / len(streams))
    for step, rate in enumerate(rates):
        data_shares = next_minibatch(packed, work.batches, first + step)
        data_fields = work.batches.batch.hidden.fields[: len(data_shares)]
        shares = equal_shares if persistent else data_shares
        count = len(shares)
        if not persistent:
            gather_rows(data_fields, np.arange(count), hidden.fields)
            draw(hidden, streams[:count])
        if jumps is not None and (first + step) % jumps.interval == 0:
            jump(packed, jumps, data_fields, hidden.states)
        for _ in range(work.k):
            sum_fields(packed.to_visible, hidden.states[:count], visible)
            draw(visible, streams[:count])
            sum_fields(packed.to_hidden, visible.states[:count], hidden)
            draw(hidden, streams[:count])
        estimate_gradient(work, data_shares, work.chains, shares)
        apply_update(work, rate)


@kernel
def _tempered_updates(
    work: Workspace, ladder: Ladder, coldest: Chains, first: int, rates: Array
) -> None:
    packed, (visible, hidden, streams) = work.packed, work.chains
    equal_shares = np.full(len(coldest.streams), 1 / len(coldest.streams))
    # With the layers exchanged a sweep ends on h given v, whose fields the gradient needs.
    exchanged = PackedWeights(packed.to_visible, packed.to_hidden), Chains(hidden, visible, streams)
    for step, rate in enumerate(rates):
        data_shares = next_minibatch(packed, work.batches, first + step)
        visible.ages[:], hidden.ages[:] = 0, 0  # The weights have changed, so sum afresh.
        sweep_replicas(*exchanged, ladder, work.k)
        gather_rows(visible.states, ladder.replicas[0], coldest.visible.states)
        gather_rows(hidden.fields, ladder.replicas[0], coldest.hidden.fields)
        estimate_gradient(work, data_shares, coldest, equal_shares)
        apply_update(work, rate)
