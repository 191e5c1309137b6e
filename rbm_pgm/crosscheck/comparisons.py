"""Everything that the cross-check compares. To check something new, add a row to `COMPARISONS`."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import rbm_pgm as rp
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.budget import Cost, power_of_two
from rbm_pgm.crosscheck.case import LONG_CHAIN, Case
from rbm_pgm.crosscheck.user import User
from rbm_pgm.crosscheck.witness import Witness
from rbm_pgm.engines import rates
from rbm_pgm.engines.base import LOG_Z, MOMENTS, Task

# Each task comes with its evidence.
Tasks: TypeAlias = list[tuple[Array, Task]]
# The most that the chance of a false alarm can be, for one engine's samples.
_FALSE_ALARM = 1e-10
# A witness's probabilities are known only to within this.
_ACCURACY = 1e-10


def _probe_cost(case: Case) -> Cost:
    """Energies and conditionals take little beside the model itself, and are always compared."""
    return Cost(0.0, 0.0, "a few states")


def _graph_cost(case: Case) -> Cost:
    size = len(case.observed) + case.rbm.n_edges
    return Cost(size * rates.GRAPH_ITEM, size * rates.GRAPH_ITEM_BYTES, f"{size:,} nodes and edges")


def _network_cost(case: Case) -> Cost:
    size = len(case.observed) + case.rbm.n_edges
    return Cost(size * rates.NETWORK_ITEM, size * rates.NETWORK_ITEM_BYTES, f"{size:,} factors")


def _joint_cost(case: Case) -> Cost:
    """A few passes over the joint table."""
    m, n = case.rbm.shape
    entries = power_of_two(m + n) + (m + n) * power_of_two(max(m, n))
    work = f"a table of 2^{m} × 2^{n} entries"
    return Cost(4 * entries * rates.TRANSCENDENTAL_ENTRY, 64 * entries, work)


def _chain_cost(case: Case) -> Cost:
    """The joint table, and the transition matrix on each side."""
    m, n = case.rbm.shape
    joint, entries = _joint_cost(case), power_of_two(2 * m)
    work = f"tables of 2^{m} × 2^{max(m, n)} entries"
    products = 2 * power_of_two(n) + LONG_CHAIN * min(len(case.starts), power_of_two(m))
    per_entry = products * rates.MULTIPLY_ADD_VECTOR + 4 * rates.TRANSCENDENTAL_ENTRY
    return Cost(joint.effort + entries * per_entry, joint.memory + 40 * entries, work)


def _sum_tasks(case: Case) -> Tasks:
    """Log Z, the marginals and the MAP state. An engine must afford all three to take part."""
    return [(case.observed, task) for task in (LOG_Z, MOMENTS, case.map_task)]


def _evidence_tasks(case: Case) -> Tasks:
    return [(case.unobserved, LOG_Z)]


def _sample_tasks(case: Case) -> Tasks:
    return [(case.observed, Task("sample", draws=case.draws))]


def _table_tasks(case: Case) -> Tasks:
    return [(case.observed, Task("joint", case.free_table_units))]


def _prior_tasks(case: Case) -> Tasks:
    return [(case.unobserved, MOMENTS)]


def _gap_tasks(case: Case) -> Tasks:
    rows = (row for table in case.tables_with_gaps for row in table.rows)
    return _prior_tasks(case) + [(case.given_row(row), MOMENTS) for row in rows]


def _label_tasks(case: Case) -> Tasks:
    return [(observed, LOG_Z) for pair in case.one_hot_pairs for observed in pair]


def largest_gap(case: Case, users: Sequence[Any], witnesses: Sequence[Any]) -> float:
    """The largest difference between two answers; infinite if one is NaN or of another shape."""
    answers = [np.asarray(answer, dtype=np.float64) for answer in (*users, *witnesses)]
    if len({answer.shape for answer in answers}) > 1:
        return math.inf
    with np.errstate(invalid="ignore"):
        gaps = np.asarray(reduce(np.maximum, answers))
        gaps -= reduce(np.minimum, answers)
    gap = float(gaps.max(initial=0))
    return math.inf if math.isnan(gap) else gap


def significant_gap(case: Case, frequencies: Sequence[Any], probabilities: Sequence[Any]) -> float:
    """The largest difference of a frequency from its probability that chance cannot explain.

    In N independent draws, the frequency f of an event of probability p has N·KL(f ‖ p) > t with
    a chance of at most 2·exp(−t), by Chernoff's bound. The union bound covers all the events.
    """
    f, p = np.array(frequencies), np.clip(probabilities[0], _ACCURACY, 1 - _ACCURACY)
    with np.errstate(divide="ignore", invalid="ignore"):
        on, off = f * np.log(f / p), (1 - f) * np.log((1 - f) / (1 - p))
    divergence = np.where(f == 0, 0, on) + np.where(f == 1, 0, off)
    plausible = case.draws * divergence <= math.log(2 * max(len(p), 1) / _FALSE_ALARM)
    return largest_gap(case, [np.where(plausible, p, f)], [np.broadcast_to(p, f.shape)])


class Category(NamedTuple):
    """What some comparisons have in common.

    Attributes
    ----------
    subject
        Their heading in the report.
    cost
        The tasks that they give an engine or, if they need no engine, their whole cost.
    applies
        Whether they make sense for a case.
    each_engine
        Whether the user's side is asked once for each fast engine, and not only with "auto".
    """

    subject: str
    cost: Callable[[Case], Tasks | Cost]
    applies: Callable[[Case], bool] = lambda case: True
    each_engine: bool = True


class Comparison(NamedTuple):
    """One quantity: what a user calls for it, and how a witness computes it.

    A quantity `in_logs` is rounded in proportion to its own size, and so is its tolerance.
    """

    name: str
    user: Callable[[User], Any]
    witness: Callable[[Witness], Any]
    in_logs: bool = False
    distance: Callable[[Case, Sequence[Any], Sequence[Any]], float] = largest_gap


# Engines are selected for the comparisons in this order, so log Z is the first that needs any.
COMPARISONS: dict[Category, list[Comparison]] = {
    Category("model", _probe_cost): [
        Comparison(
            "energy",
            lambda user: user.rbm.energy(*user.case.probe_layers),
            Witness.energies,
            in_logs=True,
        ),
    ],
    Category("model", _probe_cost, Case.has_known_layers): [
        Comparison(
            "free energy",
            lambda user: user.rbm.free_energy(user.case.probe_layers[0]),
            Witness.free_energies,
            in_logs=True,
        ),
        Comparison(
            "p(h | v)",
            lambda user: user.rbm.hidden_given(user.case.probe_layers[0]),
            lambda witness: witness.definition.hidden_means(witness.case.probe_layers[0]),
        ),
        Comparison(
            "p(v | h)",
            lambda user: user.rbm.visible_given(user.case.probe_layers[1]),
            lambda witness: witness.definition.visible_means(witness.case.probe_layers[1]),
        ),
    ],
    Category("model", _probe_cost, lambda case: case.network.has_added): [
        Comparison(
            "network energy",
            lambda user: user.case.energies(user.case.probe_states),
            Witness.network_energies,
            in_logs=True,
        ),
    ],
    Category("networkx graph", _graph_cost): [
        Comparison("graph's layers", User.layers_and_degrees, Witness.layers_and_degrees),
        Comparison("graph's energy", User.graph_energies, Witness.energies, in_logs=True),
    ],
    Category("pgmpy network", _probe_cost): [
        Comparison("log factors", User.log_factor_energies, Witness.energies, in_logs=True),
    ],
    Category("pgmpy network", _network_cost): [
        Comparison("stock factors", User.stock_factor_energies, Witness.energies, in_logs=True),
    ],
    Category("sums", _sum_tasks): [
        Comparison("log Z", lambda user: user.posterior.log_z, Witness.log_z, in_logs=True),
        Comparison("MAP energy", User.map_energy, Witness.map_energy, in_logs=True),
    ],
    Category("sums", _sum_tasks, Case.is_rbm): [
        Comparison("entropy", lambda user: user.posterior.entropy, Witness.entropy, in_logs=True),
    ],
    Category("sums", _evidence_tasks): [
        Comparison(
            "log evidence",
            lambda user: user.posterior.log_evidence,
            Witness.log_evidence,
            in_logs=True,
        ),
    ],
    Category("marginals", _sum_tasks, Case.is_rbm): [
        Comparison(
            "visible marginals",
            lambda user: user.posterior.marginals.visible,
            lambda witness: witness.moments.units[: witness.definition.m],
        ),
        Comparison(
            "hidden marginals",
            lambda user: user.posterior.marginals.hidden,
            lambda witness: witness.moments.units[witness.definition.m :],
        ),
        Comparison("pair marginals", User.pair_marginals, lambda witness: witness.moments.edges),
    ],
    Category("marginals", _sum_tasks, lambda case: case.network.has_added): [
        Comparison(
            "marginals",
            lambda user: user.posterior.marginals.units[user.case.own_units],
            lambda witness: witness.moments.units[witness.case.own_units],
        ),
    ],
    Category("marginals", _sample_tasks): [
        Comparison(
            "samples",
            User.sample_frequencies,
            lambda witness: witness.statistics(witness.moments),
            distance=significant_gap,
        ),
    ],
    # A most probable state is compared by its probability, since there may be ties.
    Category("queries", _table_tasks, Case.has_free_units): [
        Comparison("joint table", User.table, Witness.table),
        Comparison("query", User.query, Witness.table),
        Comparison("marginal MAP", User.marginal_map, lambda witness: witness.table().max()),
        Comparison(
            "covariance",
            lambda user: user.posterior.covariance(user.case.table_names).to_numpy(),
            Witness.covariance,
        ),
    ],
    Category("stock pgmpy", _sum_tasks, Case.has_free_units, each_engine=False): [
        Comparison("stock log Z", lambda user: user.stock_query[0], Witness.log_z, in_logs=True),
    ],
    Category("stock pgmpy", _table_tasks, Case.has_free_units, each_engine=False): [
        Comparison(
            "stock table", lambda user: user.stock_query[1], lambda witness: witness.free_table
        ),
    ],
    Category("CD-k", _chain_cost, Case.has_visible_layer): [
        Comparison(
            "transition matrix",
            lambda user: rp.transition_matrix(user.rbm, budget=user.case.budget),
            lambda witness: witness.joint.matrix,
        ),
        Comparison(
            "chain law",
            lambda user: user.of_chain(rp.chain_law, [1, LONG_CHAIN]),
            lambda witness: [witness.joint.law(1), witness.joint.law(LONG_CHAIN)],
        ),
        Comparison(
            "expected CD-1",
            lambda user: user.flat(user.of_chain(rp.expected_cd, 1)),
            lambda witness: witness.joint.expected_cd(1),
        ),
        Comparison(
            f"expected CD-{LONG_CHAIN}",
            lambda user: user.flat(user.of_chain(rp.expected_cd, LONG_CHAIN)),
            lambda witness: witness.joint.expected_cd(LONG_CHAIN),
        ),
        Comparison(
            "CD variance",
            User.cd_variances,
            lambda witness: [witness.joint.cd_variance(k) for k in (1, LONG_CHAIN)],
        ),
    ],
    Category("information", _joint_cost, Case.has_visible_layer): [
        Comparison(
            "visible entropy",
            lambda user: user.posterior.visible_entropy,
            lambda witness: witness.joint.information(witness.case.observed)[0],
        ),
        Comparison(
            "mutual information",
            lambda user: user.posterior.mutual_information,
            lambda witness: witness.joint.information(witness.case.observed)[1],
        ),
        Comparison(
            "KL divergence",
            lambda user: rp.kl_divergence(
                user.rbm, user.rbm + user.direction, budget=user.case.budget
            ),
            lambda witness: witness.joint.divergence(witness.case.direction),
        ),
    ],
    # A matrix is compared by its product with a random vector.
    Category("derivatives", _joint_cost, Case.has_visible_layer): [
        Comparison(
            "statistics",
            lambda user: user.flat(rp.statistics(user.rbm, user.case.starts_as_given)),
            lambda witness: witness.joint.mean_statistics(0),
        ),
        Comparison(
            "Hessian",
            lambda user: user.applied(user.of_complete_rows(rp.likelihood_hessian)),
            lambda witness: witness.joint.hessian_times(witness.case.direction),
        ),
        Comparison(
            "Fisher information",
            lambda user: user.applied(rp.fisher_information(user.rbm, budget=user.case.budget)),
            lambda witness: witness.joint.fisher_times(witness.case.direction),
        ),
    ],
    Category("derivatives", _prior_tasks, Case.suits_torch, each_engine=False): [
        Comparison(
            "torch's log Z",
            lambda user: user.by_torch[0],
            lambda witness: witness.prior.log_z,
            in_logs=True,
        ),
        Comparison(
            "torch's gradient",
            lambda user: user.by_torch[1],
            lambda witness: witness.statistics(witness.prior),
        ),
    ],
    Category("data", _prior_tasks, lambda case: len(case.complete) > 0): [
        Comparison(
            "likelihood",
            lambda user: np.atleast_1d(user.of_complete_rows(rp.log_likelihood)),
            Witness.likelihoods,
            in_logs=True,
        ),
        Comparison(
            "gradient",
            lambda user: user.flat(user.of_complete_rows(rp.likelihood_gradient)),
            Witness.gradient,
        ),
    ],
    Category("missing cells", _gap_tasks, Case.has_data): [
        Comparison(
            "likelihood with gaps",
            User.likelihoods_with_gaps,
            Witness.likelihoods_with_gaps,
            in_logs=True,
        ),
        Comparison("gradient with gaps", User.gradients_with_gaps, Witness.gradients_with_gaps),
        Comparison("imputed cells", User.imputed_cells, Witness.imputed_cells),
    ],
    Category("prediction", _gap_tasks, Case.has_data): [
        Comparison("predictions", lambda user: user.target_means, Witness.target_means),
        Comparison(
            "likeliest target",
            User.probability_of_predicted_target,
            lambda witness: np.maximum(witness.target_means(), 1 - witness.target_means()),
        ),
    ],
    Category("prediction", _label_tasks, lambda case: case.has_data() and case.definition.m > 1): [
        Comparison(
            "one-hot predictions",
            lambda user: user.label_means,
            lambda witness: witness.label_means,
        ),
        Comparison(
            "likeliest label",
            User.probability_of_predicted_label,
            lambda witness: witness.label_means.max(axis=1),
        ),
    ],
}
