"""Expected CD-k: what the sampled update averages to. It is not the gradient."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, TypeAlias, overload

from rbm_pgm._support.arrays import Array, state_blocks
from rbm_pgm._support.budget import Budget, Computation, Cost, budget_or_default, cheapest, in_turn
from rbm_pgm._support.machine import available_threads
from rbm_pgm.inference.quadrature import Quadrature
from rbm_pgm.learning.cd.chain import HalfStep, chain_cost, chain_laws, mixing_effort, step_counts
from rbm_pgm.model.gradient import Gradient
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows
from rbm_pgm.model.statistics import data_statistics, on_edges, summed_statistics

_STATE_BLOCK_BITS = 12

# For each k: k, the negative phase Σ_v q_k(v) s(v), and the chain's law q_k if it was listed.
Phases: TypeAlias = Iterator[tuple[int, Gradient, Array | None]]


@overload
def expected_cd(
    rbm: RBM,
    data: Any,
    k: int = 1,
    row_weights: Any = None,
    *,
    ambient: bool = False,
    budget: Budget | None = None,
) -> Gradient: ...
@overload
def expected_cd(
    rbm: RBM,
    data: Any,
    k: Sequence[int],
    row_weights: Any = None,
    *,
    ambient: bool = False,
    budget: Budget | None = None,
) -> list[Gradient]: ...
def expected_cd(
    rbm: RBM,
    data: Any,
    k: int | Sequence[int] = 1,
    row_weights: Any = None,
    *,
    ambient: bool = False,
    budget: Budget | None = None,
) -> Gradient | list[Gradient]:
    """The exact mean of the CD-k update, with no sampling noise.

    CD-1 reaches wide visible layers such as 784×10. A larger k needs both layers small.

    Parameters
    ----------
    rbm : RBM
        The model.
    data : table of zeros and ones
        The rows at which the chains start.
    k : int or list of int, default 1
        Gibbs steps. For a list, the chain is run once.
    row_weights : array, optional
        Non-negative, one a row.
    ambient : bool, default False
        Give the update at every pair of units, not 0 off the mask.
    budget : Budget, optional
        The most that the work may cost.

    Returns
    -------
    Gradient or list of Gradient
        The mean over the rows; one for each k if `k` is a list.

    Raises
    ------
    TooLargeError
        If the work is beyond the budget. `sampled_cd` works at any size.

    References
    ----------
    G. E. Hinton, "Training products of experts by minimizing contrastive divergence", Neural
    Computation 14 (2002), 1771–1800.

    Examples
    --------
    >>> import math
    >>> import rbm_pgm as rp
    >>> update = rp.expected_cd(rp.RBM([[math.log(3)]], [0], [0]), [1], k=1)
    >>> round(update.weights.item() * 64, 9)
    15.0
    """
    rows, ks = rows_for(rbm, data, row_weights), step_counts(k)
    phases = negative_phases(rbm, rows, ks, budget_or_default(budget))
    positive = data_statistics(rbm, rows)
    updates = {k: on_edges(rbm, positive - negative, ambient) for k, negative, _ in phases}
    return updates[ks[0]] if isinstance(k, Integral) else [updates[k] for k in ks]


def cheapest_route(rbm: RBM, rows: Rows, ks: list[int], budget: Budget) -> Computation[Phases]:
    """The negative phases by the exact law of the chain or, for k = 1, by quadrature."""
    by_chain = _by_chain(rbm, rows, ks)
    if max(ks) > 1:
        return by_chain
    m, n = rbm.shape
    first_half = Cost(mixing_effort(rows.count, n), 3.0 * rows.count * m, f"2^{n} states")
    cost = in_turn([first_half, Quadrature(rbm, rbm, available_threads()).cost(with_pairs=True)])
    by_quadrature = Computation[Phases](
        cost, lambda: iter([(1, one_step_statistics(rbm, rows), None)])
    )
    return cheapest(budget, by_chain, by_quadrature)


def negative_phases(
    rbm: RBM, rows: Rows, ks: list[int], budget: Budget, want_laws: bool = False
) -> Phases:
    """Run the cheapest route or, if the laws are wanted and affordable, the chain."""
    cost, run = cheapest_route(rbm, rows, ks, budget)
    if not budget.allows(cost):
        ways = "use rp.sampled_cd, which works at any size"
        if max(ks) > 1 and budget.allows(cheapest_route(rbm, rows, [1], budget).cost):
            ways += "; ask for k = 1 alone"
        budget.require(cost, f"expected CD-{max(ks)}", ways)
    if want_laws and budget.allows((by_chain := _by_chain(rbm, rows, ks)).cost):
        return by_chain.run()
    return run()


def _by_chain(rbm: RBM, rows: Rows, ks: list[int]) -> Computation[Phases]:
    def run() -> Phases:
        for k, law in chain_laws(rbm, HalfStep(rbm).from_rows(rows), ks):
            blocks = state_blocks(rbm.shape[0], _STATE_BLOCK_BITS)
            yield k, summed_statistics(rbm, ((v, law[place]) for place, v in blocks)), law

    return Computation(chain_cost(rbm, rows, ks), run)


def one_step_statistics(rbm: RBM, rows: Rows) -> Gradient:
    """Σ q_1 s, without listing the visible states."""
    quadrature = Quadrature(rbm, rbm, available_threads())
    return Gradient(*quadrature.sigmoids(HalfStep(rbm).from_rows(rows)))
