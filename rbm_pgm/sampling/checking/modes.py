"""The checks that see the weights of modes, which a chain can get wrong with a correct kernel."""

import math
from typing import Literal, NamedTuple

import numpy as np

from rbm_pgm._support.arrays import Array, normalise, sigmoid, softplus_sum
from rbm_pgm._support.budget import Budget, budget_or_default
from rbm_pgm._support.errors import ConvergenceError, TooLargeError
from rbm_pgm._support.text import byte_size, duration
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import MOMENTS
from rbm_pgm.inference.question import ask
from rbm_pgm.model.conditionals import visible_log_weights
from rbm_pgm.model.rbm import RBM
from rbm_pgm.sampling.annealing.adaptive import DEFAULT_WORK
from rbm_pgm.sampling.approximation import approximate
from rbm_pgm.sampling.checking.findings import CheckScores, z_scores
from rbm_pgm.sampling.checking.mixing import Mixing
from rbm_pgm.sampling.checking.samples import BatchSums, Samples, Terms, across_layers

# Models of up to this many edges can afford the larger population, which sees smaller faults.
_SMALL_MODEL_EDGES = 50_000
_CHAINS_IF_SMALL, _CHAINS_IF_LARGE = 1000, 256
# The visible states are listed if there are at most 2^20, and 2^26 terms in their free energies.
_MOST_LISTED_UNITS = 20
_MOST_LISTED_TERMS = 1 << 26
# The likeliest states are tested one by one, and the others as one lump.
_MOST_TESTED_STATES = 4096
# The distances that exact samples would show are averaged over this many sets of them.
_EXACT_SAMPLE_SETS = 10


class Reference(NamedTuple):
    """The means of the units and of the edges, and their standard errors."""

    kind: Literal["exact", "approximate"]
    units: Array
    edges: Array
    unit_errors: Array | float = 0.0
    edge_errors: Array | float = 0.0


def reference_marginals(rbm: RBM, budget: Budget, rng: np.random.Generator) -> Reference | str:
    """The best marginals that the budget allows, or why there are none.

    Costs are those of one core of a fixed processor, so that no machine changes a verdict.
    """
    cost = ask(rbm, budget=budget, threads=1).cost(MOMENTS)._replace(speed=1.0)
    if budget.allows(cost):
        # This machine's own cost, on all its threads, must not make the work a refusal.
        roomy = Budget(math.inf, max(budget.memory, budget_or_default(None).memory))
        exact = ask(rbm, budget=roomy).moments
        return Reference("exact", exact.units, exact.edges)
    if estimated := _estimated(rbm, budget, rng):
        return estimated
    default, exact_needs = budget_or_default(None), "are out of reach"
    if default.allows(cost):
        exact_needs = f"need about {duration(cost.seconds)} and {byte_size(cost.memory)}"
    reason = f"the exact marginals {exact_needs}, and annealing did not settle within the budget"
    if budget.seconds >= default.seconds and budget.memory >= default.memory:
        return reason
    return f"{reason}; allow more with budget=rp.Budget()"


def _estimated(rbm: RBM, budget: Budget, rng: np.random.Generator) -> Reference | None:
    chains = _CHAINS_IF_SMALL if rbm.n_edges <= _SMALL_MODEL_EDGES else _CHAINS_IF_LARGE
    memory = rates.ANNEALING_BYTES + rates.ANNEALING_CELL_BYTES * chains * sum(rbm.shape)
    if memory + rates.MARGINAL_EDGE_BYTES * rbm.n_edges > budget.memory:
        return None
    # A budget without a limit gets the default one, since annealing may never settle.
    effort = (budget.seconds if math.isfinite(budget.seconds) else Budget.seconds) / DEFAULT_WORK
    try:
        found = approximate(rbm, rng=rng, chains=chains, effort=effort).marginals
    except (ConvergenceError, TooLargeError):
        return None
    value, errors = found.value, found.stderr
    return Reference("approximate", value.units, value.edges, errors.units, errors.edges)


class Distance(NamedTuple):
    """How far the visible rows' frequencies are from the model's law.

    Attributes
    ----------
    value : float
        For these samples.
    exact_samples : float
        Its mean for as many independent exact samples.
    """

    value: float
    exact_samples: float


def energies_and_mirrors(draws: Samples) -> tuple[Array, Array]:
    """The free energy of each visible row, and of that row with every unit flipped.

    They leave out `log_constant`.
    """
    visible, hidden = draws.visible, draws.hidden
    # The hidden fields of a row and of its mirror image always add up to this.
    both = hidden.fields(np.ones_like(visible.bias)) + hidden.bias

    def of_block(place: slice) -> Array:
        states = visible.at(place)
        fields, gain = hidden.fields(states), visible.bias[:, 0] @ states
        mirrored = softplus_sum((both - fields).T) + draws.rbm.visible_bias.sum() - gain
        return -np.array([softplus_sum(fields.T) + gain, mirrored])

    own, mirrored = np.hstack(list(draws.map(of_block, list(draws.blocks()))))
    return own, mirrored


def check_mirror(draws: Samples, mixing: Mixing, energies: Array, mirrors: Array) -> CheckScores:
    """A row against its mirror image, whose relative weight is known without Z.

    Given that a draw is one of the two, it should be the other with a known chance. That chance
    times any unit's spin averages 0, but not for a chain that keeps to one side of a magnet.
    """
    chances, names = sigmoid(energies - mirrors), draws.visible.names

    def terms(place: slice) -> Terms:
        spins = 2 * draws.visible.at(place) - 1
        return {"mirror": [spins @ chances[place].astype(spins.dtype)]}

    sums = draws.batch_sums(mixing.batches, terms)["mirror"]
    by_model = mixing.time * (chances * (1 - chances)).sum()
    found = z_scores(sums.total, sums.variance, by_model, mixing.time)
    return CheckScores("mirror", len(names), found, lambda unit: (names[unit],))


def check_marginals(
    draws: Samples, mixing: Mixing, reference: Reference
) -> tuple[list[CheckScores], Array]:
    """The tests of every unit's and edge's mean, and the units' means."""
    rbm, pairs = draws.rbm, across_layers(draws.rbm)

    def terms(place: slice) -> Terms:
        visible, hidden = draws.visible.at(place), draws.hidden.at(place)
        units = np.concatenate([visible.sum(axis=1), hidden.sum(axis=1)])
        return {"units": [units], "edges": [pairs.products(visible, hidden)]}

    def edge_names(edge: int) -> tuple[str, ...]:
        return tuple(rbm.names[unit] for unit in rbm.edge_units[edge])

    sums = draws.batch_sums(mixing.batches, terms)
    units, edges = sums["units"], sums["edges"]
    if pairs.listed is None:
        edges = BatchSums(edges.total[rbm.edges], edges.variance[rbm.edges])
    of_units = _count_scores(units, reference.units, draws, mixing, reference.unit_errors)
    of_edges = _count_scores(edges, reference.edges, draws, mixing, reference.edge_errors)
    return [
        CheckScores("marginals", len(of_units), of_units, lambda unit: (rbm.names[unit],)),
        CheckScores("marginals", len(of_edges), of_edges, edge_names),
    ], units.total / draws.count


def can_list_states(rbm: RBM) -> bool:
    m, n = rbm.shape
    return 0 < m <= _MOST_LISTED_UNITS and n << m <= _MOST_LISTED_TERMS


def check_states(draws: Samples, mixing: Mixing) -> tuple[CheckScores, Distance, Distance]:
    """The tests of whole visible states, the KL divergence and the total variation."""
    log_law = visible_log_weights(draws.rbm)
    log_z, law = normalise(log_law)
    log_law -= log_z
    seen = np.zeros(draws.count, dtype=np.int32)
    for unit in draws.visible.states:
        seen = 2 * seen + unit

    tested = min(len(law), _MOST_TESTED_STATES)
    cells = np.full(len(law), tested - 1)
    cells[np.argpartition(-law, tested - 1)[:tested]] = np.arange(tested)

    def terms(place: slice) -> Terms:
        return {"states": [np.bincount(cells[seen[place]], minlength=tested)]}

    sums = draws.batch_sums(mixing.batches, terms)["states"]
    found = _count_scores(sums, np.bincount(cells, law), draws, mixing)

    rng, cumulative = np.random.default_rng(draws.seed), law.cumsum()[:-1]
    ideal = (
        cumulative.searchsorted(np.sort(rng.random(draws.count))) for _ in range(_EXACT_SAMPLE_SETS)
    )
    reference = np.mean([_distances(states, log_law) for states in ideal], axis=0).tolist()
    divergence, variation = map(Distance, _distances(seen, log_law), reference)
    return CheckScores("states", tested, found), divergence, variation


def _distances(states: Array, log_law: Array) -> tuple[float, float]:
    """KL(frequencies ‖ law) and the total variation. Both need only the states that were seen."""
    distinct, counts = np.unique(states, return_counts=True)
    shares, logs = counts / len(states), log_law[distinct]
    divergence = max((shares * (np.log(shares) - logs)).sum(), 0.0)
    return float(divergence), float(np.maximum(shares - np.exp(logs), 0).sum())


def _count_scores(
    counts: BatchSums, chances: Array, draws: Samples, mixing: Mixing, errors: Array | float = 0.0
) -> Array:
    """The z-scores of counts of events, taken to be as autocorrelated as the slowest quantity.

    Their chances are known to within these standard errors, whose variance adds to the counts'.
    """
    expected, of_chances = draws.count * chances, (draws.count * errors) ** 2
    by_model = mixing.time * expected * (1 - chances) + of_chances
    return z_scores(counts.total - expected, counts.variance + of_chances, by_model, mixing.time)
