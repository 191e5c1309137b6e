"""Annealing: the sampler, its diagnostics, and `ais`."""

import tracemalloc
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from oracle import from_networkx
from scipy.special import gammaln, logsumexp

import rbm_pgm as rp
from rbm_pgm._support import parallel
from rbm_pgm.sampling.annealing import diagnostics, smc
from rbm_pgm.sampling.annealing.bases import Base, lattice_couplings
from rbm_pgm.sampling.annealing.population import Population, systematic_picks


def hidden_mode():
    """Most of the mass is in a state that no slow cooling of the rest would find."""
    return rp.RBM(np.full((200, 6), 2.0), np.zeros(200), np.full(6, -375.0))


def narrow_blocks(blocks, m, n, size, group=1, between=0.0):
    """In each block, each of n groups of hidden units, on alone, is a narrow mode with the mass of
    the broad one in which none is on. The mask is full."""
    rng = np.random.default_rng(0)
    signs = [rng.choice([-size, size], (m, n)) for _ in range(blocks)]
    bias = np.concatenate([m * np.log(2) - np.logaddexp(0, each).sum(axis=0) for each in signs])
    weights = np.repeat(scipy.linalg.block_diag(*signs), group, axis=1) / group
    weights += rng.normal(0, between, weights.shape) * (weights == 0)
    return rp.RBM(weights, np.zeros(blocks * m), np.repeat(bias, group) / group)


def ring(n, scale=1.0):
    """Sparse enough for the Metropolis kernel."""
    mask = np.eye(n, dtype=bool) | np.roll(np.eye(n, dtype=bool), 1, axis=1)
    return rp.RBM.random(n, n, rng=0, scale=scale, mask=mask)


def without_zeros(rbm):
    return rbm.replace(mask=rbm.weights != 0)


def assert_covers(estimate, truth, widest=0.25):
    assert abs(estimate.value - truth) < 4 * estimate.stderr < 4 * widest


@pytest.mark.parametrize(
    ("rbm", "evidence"),
    [
        (rp.RBM.random(12, 30, rng=0), {"v0": 1, "h3": 0}),
        (rp.from_ising(np.full((10, 10), 0.5), np.full(10, 0.03), np.zeros(10)), None),
        (from_networkx(nx.grid_2d_graph(8, 8)), None),
        (hidden_mode(), None),
        (rp.RBM.random(5, 4, rng=0, scale=1000), None),
        (rp.RBM.random(3, 2, rng=0), {"h0": 1, "h1": 0}),
        (rp.RBM.random(1, 1, rng=0), {"h0": 1, "v0": 1}),
    ],
)
def test_ais_finds_log_z(rbm, evidence):
    estimate = rp.ais(rbm, evidence, rng=0)
    assert_covers(estimate, rp.infer(rbm, evidence).log_z)
    assert estimate.interval[0] < estimate.value < estimate.interval[1]
    assert estimate.ess > 10


@pytest.mark.parametrize(
    "rbm",
    [
        without_zeros(narrow_blocks(5, 30, 2, 6.0)),
        narrow_blocks(5, 30, 2, 6.0),
        narrow_blocks(5, 30, 2, 6.0, between=0.01).T,
        narrow_blocks(4, 30, 2, 6.0, group=3),
    ],
)
def test_ais_counts_every_narrow_mode(rbm):
    assert_covers(rp.ais(rbm, rng=0), rp.infer(rbm).log_z, 0.05)


def test_ais_counts_two_hundred_narrow_modes_of_a_dense_model():
    """States with two hidden units on weigh less than exp(−100) of the others."""
    assert_covers(rp.ais(narrow_blocks(1, 100, 200, 8.0), rng=0), np.log(201 * 2.0**100), 0.05)


@pytest.mark.parametrize("group", [1, 4])
def test_flips_cross_between_more_modes_than_can_be_listed(group):
    rbm = narrow_blocks(8, 25, 2, 6.0, group)
    assert_covers(rp.ais(rbm, rng=0, chains=100), rp.infer(without_zeros(rbm)).log_z)


def test_two_broad_phases_that_no_flip_joins_are_both_weighed():
    """Only the number k of active hidden units matters, and it is near 0 or near 100."""
    k, weight, visible_bias, hidden_bias = np.arange(101), 0.09, -3.5, -5.4
    log_masses = gammaln(101) - gammaln(k + 1) - gammaln(101 - k) + hidden_bias * k
    log_masses += 100 * np.logaddexp(0, visible_bias + weight * k)
    rbm = rp.RBM(np.full((100, 100), weight), np.full(100, visible_bias), np.full(100, hidden_bias))
    assert_covers(rp.ais(rbm, rng=0), logsumexp(log_masses), 0.05)


def test_a_cold_lattice_is_right_where_a_few_long_chains_agree_on_a_wrong_state(outside):
    rbm = rp.load(outside / "uai/Grids_15.uai").tempered(2.5)
    assert_covers(rp.ais(rbm, rng=0), 1600.1010800875556)


def test_a_lattice_is_known_by_its_weights_and_not_by_its_mask():
    lattice = from_networkx(nx.grid_2d_graph(6, 6))
    signs = np.sign(lattice.weights)
    noise = np.random.default_rng(0).normal(0, 0.01, signs.shape)
    degrees = np.append(abs(signs).sum(axis=1), abs(signs).sum(axis=0))
    found = lattice_couplings(rp.RBM(20 * signs + noise, *np.zeros((2, 18))))
    np.testing.assert_allclose(found, 5 * degrees, atol=0.1)
    assert not lattice_couplings(hidden_mode())[:200].any()


def test_a_hopeless_model_is_refused_within_the_work(monkeypatch):
    samplers, make = [], smc.Sampler.__init__
    monkeypatch.setattr(
        smc.Sampler, "__init__", lambda self, *rest: samplers.append(self) or make(self, *rest)
    )
    with pytest.raises(rp.ConvergenceError, match=r"allow more with effort=0\.04") as caught:
        rp.ais(rp.RBM.random(150, 150, rng=0, scale=10), rng=0, effort=0.01)
    assert isinstance(caught.value.best, rp.Estimate) and samplers[0].work <= 0.01 * 200


def test_work_too_small_for_any_run_is_refused_before_one_starts():
    with pytest.raises(rp.ConvergenceError, match="too little") as caught:
        rp.ais(rp.RBM.random(300, 300, rng=0), effort=1e-4)
    assert caught.value.best is None


def test_a_large_sparse_model_takes_a_few_bytes_for_each_unit_of_each_chain():
    path = scipy.sparse.diags_array([1.0, 1.0], offsets=[0, 1], shape=(50_000, 50_000))
    rbm = rp.RBM(path, np.zeros(50_000), np.zeros(50_000))
    rp.ais(rp.example_model(), steps=1)
    tracemalloc.start()
    rp.ais(rbm, rng=0, chains=256, steps=16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 256 * 100_000


def test_one_base_alone_misses_the_hidden_mode():
    rbm = hidden_mode()
    assert rp.ais(rbm, rng=0, steps=1000).value < rp.infer(rbm).log_z - 5


@pytest.mark.parametrize("rbm", [rp.RBM.random(6, 4, rng=0), ring(21, 0.4)])
def test_the_weights_of_a_plain_run_are_unbiased(rbm):
    estimate = rp.ais(rbm, rng=0, steps=3, chains=200_001)
    assert_covers(estimate, rp.infer(rbm).log_z, 0.0125)
    assert (estimate.chains, estimate.steps) == (200_001, 3)


def test_resampling_and_flips_from_any_base_leave_the_weights_unbiased():
    rbm, rng = rp.RBM.random(6, 4, rng=0, scale=3), np.random.default_rng(0)
    base = Base(rng.normal(0, 0.5, (1, 10)), np.ones(1))
    flips = [np.array([1]), np.array([0, 4])], [np.array([0, 1, 3])]
    run = smc.Sampler(rbm, rng, None).anneal(base, 50_000, 24, flips=flips).population
    exact, (means, errors) = rp.infer(rbm), run.probabilities(run.units_on)
    assert len(np.unique(run.ancestors)) < 45_000
    assert_covers(run.log_z_estimate, exact.log_z, 0.02)
    assert (abs(means - exact.marginals.units) < 4 * errors).all()


def test_the_error_from_ancestry_is_the_spread_between_runs():
    rbm, rng = rp.RBM.random(20, 12, rng=0, scale=2), np.random.default_rng(0)
    sampler, truth = smc.Sampler(rbm, rng, None), rp.infer(rbm).log_z
    runs = [sampler.anneal(Base.uniform(rbm), 1000, 64).population for _ in range(100)]
    scores = np.array([(run.log_z - truth) / run.spread for run in runs])
    # The root mean square of 100 normal scores has a standard error of 0.07.
    assert 0.72 < np.sqrt(np.mean(scores**2)) < 1.28
    assert max(len(np.unique(run.ancestors)) for run in runs) < 800


def test_systematic_picks_are_within_one_of_their_due():
    shares = np.array([0, 0.305, 0.0, 0.004, 0.691, 0])
    counts = np.bincount(systematic_picks(shares, 100, np.random.default_rng(0)), minlength=6)
    assert (abs(counts - 100 * shares) < 1).all() and not counts[shares == 0].any()


def population(on, log_z=0.0, families=1000):
    """1,000 chains of equal weight, with one unit that is on in the first `on` of them."""
    states = (np.arange(1000) < on).astype(np.int8)[:, None]
    return Population(np.full(1000, log_z - np.log(1000)), states, np.arange(1000) % families, 1, 0)


def test_pooled_runs_count_by_their_chains_and_keep_their_own_families():
    first, second = population(1000), population(0, np.log(2))
    both = first.pooled(second).pooled(first)
    assert both.log_z == pytest.approx(np.log(4 / 3)) and len(both.family_shares) == 3000
    assert both.means(both.units_on)[0] == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("result", "annealed", "other", "words"),
    [
        (population(300), population(300), population(300, 0.005), None),
        (population(300), population(300), population(1000, 5.0, families=1), None),
        (population(300, families=40), population(300), population(300), "a few chains"),
        (population(300), population(300), population(300, 1.0), "mass that the others miss"),
        (population(0), population(0), population(1000, -2.0), "mass that the others miss"),
        (population(300), population(100), population(300), "still moving"),
    ],
)
def test_the_diagnostics_object_to_just_the_faulty_runs(result, annealed, other, words):
    bounds = diagnostics.log_lower_bounds(other)
    objection = diagnostics.objection(result, annealed, result, bounds, search_is_finished=True)
    assert words in objection if words else not objection


def test_a_result_that_needs_the_list_of_modes_needs_the_search_to_finish():
    broad = population(0)
    joined = replace(population(500, np.log(2)), broad=broad)
    arguments = joined, broad, broad, diagnostics.log_lower_bounds(joined)
    assert not diagnostics.objection(*arguments, search_is_finished=True)
    assert "more narrow modes" in diagnostics.objection(*arguments, search_is_finished=False)


def test_two_chains_are_not_trusted_to_judge_their_own_weights():
    rbm = rp.RBM.random(30, 20, rng=0, scale=2)
    assert_covers(rp.ais(rbm, rng=0, chains=2), rp.infer(rbm).log_z)


@pytest.mark.parametrize("rbm", [rp.RBM.random(40, 30, rng=0, scale=0.5), ring(40)])
def test_a_seed_fixes_the_result_whatever_the_threads_and_the_time_allowed(rbm):
    first, second = rp.ais(rbm, rng=1, threads=3), rp.ais(rbm, rng=1, threads=1, seconds=600)
    assert (first.value, first.stderr) == (second.value, second.stderr)
    assert rp.ais(rbm, rng=2).value != first.value


@pytest.mark.parametrize("name", ["solve", "query", "sample"])
def test_the_commands_threads_reach_the_chains(name, command, monkeypatch):
    pools, make = [], parallel.thread_pool
    monkeypatch.setattr(parallel, "thread_pool", lambda n, stop: pools.append(n) or make(n, stop))
    words = name, "example", "--approximate", "--seed", 0, "--chains", 2000
    assert command(*words, "--threads", 1)[0] == 0 and max(pools) == 1
    assert command(*words, "--threads", 3)[0] == 0 and max(pools) == 3


def test_ais_out_of_time_raises_with_its_best(monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr(smc, "monotonic", lambda: next(ticks))
    with pytest.raises(
        rp.ConvergenceError, match="within 400 s; allow more with seconds="
    ) as caught:
        rp.ais(rp.RBM.random(300, 300, rng=0, scale=3), rng=0, seconds=400)
    assert isinstance(caught.value.best, rp.Estimate)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"chains": 1}, rp.InputError, "chains must be an integer of at least 2"),
        ({"chains": 10**9}, rp.TooLargeError, "pass chains=2334221"),
        ({"steps": 10**8}, rp.TooLargeError, "steps are past the limit"),
        ({"threads": 0}, rp.InputError, "threads must be a positive integer"),
        ({"effort": 0}, rp.InputError, "effort must be above 0"),
        ({"seconds": -1}, rp.InputError, "seconds must be a finite number"),
    ],
)
def test_bad_options_are_named(options, error, words):
    with pytest.raises(error, match=words):
        rp.ais(rp.example_model(), **options)
