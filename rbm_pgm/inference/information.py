"""The divergence between two models, and the entropy of one layer.

With p(v) = exp(−F_p(v)) / Z_p, both come from means of a free energy:

    H(v) = E_p[F_p] + log Z_p
    KL(p ‖ q) = E_p[F_q] + log Z_q − H(v)

The means are sums over the visible states if those are few. Otherwise they are sums over the hidden
states, of integrals that `quadrature` evaluates.
"""

import math
from collections.abc import Sequence

import numpy as np

from rbm_pgm._support.arrays import Array, all_states, bits_of, normalise, softplus_sum
from rbm_pgm._support.budget import Budget, Computation, Cost, cheapest, in_turn, power_of_two
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.parallel import ordered_map
from rbm_pgm._support.progress import tracked
from rbm_pgm._support.text import listing
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import LOG_Z, MOMENTS
from rbm_pgm.inference.quadrature import Quadrature
from rbm_pgm.inference.question import Question, ask
from rbm_pgm.model.conditionals import hidden_fields, visible_law
from rbm_pgm.model.inputs import FREE
from rbm_pgm.model.rbm import RBM, with_known_layers, without_constant
from rbm_pgm.model.reductions import clamp_states, flip_visible, restrict

# The fields of a block of listed states fit in the level 2 cache.
_BLOCK_CELLS = 1 << 16
_WAYS = "use a model with a smaller layer, or observe more units"


def kl_divergence(
    p: RBM, q: RBM, *, budget: Budget | None = None, threads: int | None = None
) -> float:
    """KL(p ‖ q) = Σ_v p(v) log(p(v) / q(v)), between two models' laws of their visible units.

    Either the visible layer must be small, or both hidden layers must be.

    Parameters
    ----------
    p, q : RBM
        Their visible units are matched by name and, where both name a unit's states, those are
        matched by name too. The hidden layers may differ in size.
    budget : Budget, optional
        The most that the work may cost.
    threads : int, optional
        One a core by default.

    Returns
    -------
    float
        In nats.

    Raises
    ------
    InputError
        If the models' visible units, or the names of their states, differ.
    TooLargeError
        If the work is beyond the budget.

    Examples
    --------
    >>> import numpy as np
    >>> import rbm_pgm as rp
    >>> fair, loaded = rp.RBM([[0.0]], [0], [0]), rp.RBM([[np.log(3)]], [0], [0])
    >>> round(np.exp(2 * rp.kl_divergence(fair, loaded)).item(), 9)  # (1/2)² / (2/3 · 1/3)
    1.125
    """
    q = _in_terms_of(with_known_layers(p), with_known_layers(q))
    first, second = (_free_part(ask(rbm, budget=budget, threads=threads)) for rbm in (p, q))
    means = _mean_free_energies(first, [first.rbm, second.rbm])
    cost = in_turn([means.cost, first.cost(LOG_Z), second.cost(LOG_Z)])
    first.budget.require(cost, "the KL divergence", "use models with smaller hidden layers")
    own, other = means.run()
    return max(math.fsum([other, second.log_z, -own, -first.log_z]), 0.0)


def visible_entropy(question: Question) -> float:
    with_known_layers(question.rbm)
    free = _free_part(question)
    means = _mean_free_energies(free, [free.rbm])
    free.budget.require(in_turn([means.cost, free.cost(LOG_Z)]), "the visible entropy", _WAYS)
    return max(means.run()[0] + free.log_z, 0.0)


def mutual_information(question: Question) -> float:
    """H(v) + H(h) − H(v, h)."""
    free = _free_part(question)
    layers = [_mean_free_energies(free.replace(rbm=rbm), [rbm]) for rbm in (free.rbm, free.rbm.T)]
    cost = in_turn([free.cost(MOMENTS), *(means.cost for means in layers)])
    free.budget.require(cost, "the mutual information", _WAYS)
    terms = [-free.entropy, 2 * free.log_z, *(means.run()[0] for means in layers)]
    return max(math.fsum(terms), 0.0)


def _free_part(question: Question) -> Question:
    """The question about the model of the unobserved units alone."""
    rbm = without_constant(clamp_states(question.rbm, question.observed))
    settings = question.settings._replace(checkpoint=None)
    return question.replace(
        rbm=rbm, observed=np.full(sum(rbm.shape), FREE, np.int8), settings=settings
    )


def _in_terms_of(p: RBM, q: RBM) -> RBM:
    """`q` with its visible units in p's order, and with p's meaning of their states 0 and 1."""
    if set(p.visible_names) != set(q.visible_names):
        message = (
            f"the visible units differ: the first model has {listing(p.visible_names)}, and the "
            f"second has {listing(q.visible_names)}"
        )
        if p.shape[0] == q.shape[0]:
            message += "; if they are the same in the same order, rename one model's with "
            message += "rbm.replace(visible_names=...)"
        raise InputError(message)
    place = {name: unit for unit, name in enumerate(q.names)}
    q = restrict(q, np.array([place[name] for name in p.visible_names + q.hidden_names], np.intp))
    is_reversed = np.zeros(p.shape[0], dtype=bool)
    for unit, name in enumerate(p.visible_names):
        ours, theirs = p.state_names.get(name), q.state_names.get(name)
        if ours and theirs and ours != theirs:
            if ours != theirs[::-1]:
                raise InputError(
                    f"{name!r} has the states {ours!r} in the first model and {theirs!r} in the "
                    "second; give both the same with rbm.replace(state_names=...)"
                )
            is_reversed[unit] = True
    return flip_visible(q, is_reversed) if is_reversed.any() else q


def _mean_free_energies(question: Question, models: Sequence[RBM]) -> Computation[list[float]]:
    """The cheaper way to find E_p[F_q] for each model q. The first of them is p, the question's."""
    (m, n), threads = question.rbm.shape, question.settings.local_threads()
    fields = sum(model.shape[1] for model in models)
    effort = power_of_two(m) * (fields * rates.LISTED_FIELD + len(models) * rates.LISTED_STATE)
    work = f"2^{m} states × {fields} units"
    memory = rates.CALL_BYTES + 64.0 * threads * max(_BLOCK_CELLS, fields)
    listed = Cost(effort, memory, work, speed=threads)
    quadratures = [Quadrature(question.rbm, model, threads) for model in models]
    hidden_law = Cost(power_of_two(n) * m * rates.LISTED_FIELD, 24 * power_of_two(n), "")
    integrated = in_turn([hidden_law, *(each.cost(with_pairs=False) for each in quadratures)])

    def by_quadrature() -> list[float]:
        law = visible_law(question.rbm.T)
        sums = [each.softplus_sum(law) for each in quadratures]
        return [-(v @ q.visible_bias + total) for q, (v, total) in zip(models, sums, strict=True)]

    by_listing = Computation(listed, lambda: _by_listing(models, threads, listed.seconds))
    return cheapest(question.budget, by_listing, Computation(integrated, by_quadrature))


def _by_listing(models: Sequence[RBM], threads: int, seconds: float) -> list[float]:
    """Sum over the visible states, in blocks within which only the last `low` units vary."""
    m, widest = models[0].shape[0], max(model.shape[1] for model in models)
    low = min(m, max((_BLOCK_CELLS // max(widest, 1)).bit_length() - 1, 0))
    states = np.pad(all_states(low), ((0, 0), (m - low, 0)))
    # Those units' part of the hidden fields, and of a·v, is the same in every block.
    shared = [(hidden_fields(q, states).T.copy(), states @ q.visible_bias) for q in models]

    def of_block(block: int) -> tuple[float, Array]:
        """The block's log weight, and the means of −F within it."""
        first = bits_of(block << low, m).astype(np.float64)
        logs = [
            softplus_sum((fields + (first @ q.couplings.operator)[:, None]).T)
            + (linear + first @ q.visible_bias)
            for q, (fields, linear) in zip(models, shared, strict=True)
        ]
        log_weight, shares = normalise(logs[0])
        return log_weight, logs @ shares

    blocks, peak, sums = range(1 << (m - low)), -math.inf, np.zeros(len(models) + 1)
    parts = ordered_map(of_block, blocks, min(threads, len(blocks)))
    for log_weight, means in tracked(parts, "visible states", len(blocks), seconds):
        sums *= math.exp(min(peak - log_weight, 0.0))
        peak = max(peak, log_weight)
        sums += np.append(means, 1.0) * math.exp(log_weight - peak)
    return (-sums[:-1] / sums[-1]).tolist()
