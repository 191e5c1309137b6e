"""The verdicts of check_samples on sound and faulty samplers, and its measures."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from oracle import Oracle, close, data_law, questions
from scipy.optimize import brentq
from scipy.sparse import diags_array
from scipy.special import expit

import rbm_pgm as rp
from rbm_pgm.engines import rates
from rbm_pgm.sampling.checking import modes, samples

MODEL = rp.RBM.random(12, 8, rng=0, scale=0.8)
NO_MARGINALS = rp.Budget(1e-9)


def exact(rbm=MODEL, count=20_000, seed=1):
    return rp.infer(rbm).sample(count, rng=seed)


def gibbs(rbm, chains, length, seed=0, fault=None, start=None):
    """Both layers as (chains, draws, units), from exact samples by default."""
    rng, states = np.random.default_rng(seed), []
    v, h = start or exact(rbm, chains, seed)
    for _ in range(length):
        for_h, for_v = rng.random(h.shape), rng.random(v.shape)
        if fault == "shared number":
            for_v[:, 7] = for_v[:, 3]
        if fault == "four bits":
            for_h, for_v = ((np.floor(16 * numbers) + 0.5) / 16 for numbers in (for_h, for_v))
        before, h = h, for_h < expit(v @ rbm.weights + rbm.hidden_bias)
        v = expit((before if fault == "at once" else h) @ rbm.weights.T + rbm.visible_bias)
        states.append((for_v < v, h))
        v = v if fault == "fed back" else for_v < v
    return [np.stack(layer, axis=1) for layer in zip(*states, strict=True)]


def magnet(m, n, coupling):
    return rp.from_ising(np.full((m, n), coupling), np.zeros(m), np.zeros(n))


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize(("chains", "length"), [(1, 4000), (4, 1000), (400, 10), (4000, 1)])
def test_a_sound_sampler_is_consistent(chains, length, layers):
    check = rp.check_samples(MODEL, *gibbs(MODEL, chains, length)[:layers])
    assert (check.verdict, check.ok, check.rejected, bool(check)) == (
        "consistent",
        True,
        False,
        True,
    )
    assert abs(check.beta.value - 1) < 4 * check.beta.stderr < 0.1
    assert (check.chains, check.draws) == (chains, 4000)


@given(questions())
def test_exact_samples_of_any_odd_model_are_not_rejected(question):
    rbm, evidence = question
    states = rp.infer(rbm, evidence).sample(600, rng=0)
    for layers in (states, states[:1]):
        check = rp.check_samples(rbm, *layers, evidence=evidence, level=1e-4)
        assert not check.rejected and 0 <= check.p_value <= 1 and 1 <= check.ess <= 600
        assert all(math.isfinite(found.score) for found in check.checks.values())
        assert check.verdict in str(check)


def test_p_values_are_not_too_small_on_sticky_chains_with_rare_units():
    rbm = rp.RBM.random(6, 3, rng=2, scale=1.5).replace(visible_bias=[-9, -7, -5, 0, 5, 8])
    rng, p_values = np.random.default_rng(0), []
    for v, h in zip(*gibbs(rbm, 60, 600), strict=True):
        repeats = rng.geometric(0.15, len(v))
        p_values.append(rp.check_samples(rbm, v.repeat(repeats, 0), h.repeat(repeats, 0)).p_value)
    assert min(p_values) > 0.01
    assert np.mean(np.less(p_values, 0.2)) <= 0.2


@pytest.mark.parametrize(
    ("fault", "failed"),
    [
        ("shared number", "independence"),
        ("four bits", "response"),
        ("at once", "weights"),
        ("fed back", "temperature"),
    ],
)
def test_a_faulty_kernel_is_rejected_without_z(fault, failed):
    check = rp.check_samples(MODEL, *gibbs(MODEL, 100, 300, fault=fault), budget=NO_MARGINALS)
    assert (check.verdict, check.ok, bool(check)) == ("rejected", False, False)
    assert check.checks[failed].p_value < 0.01 and "marginals" not in check.checks
    assert "budget=rp.Budget()" in str(check.unchecked)
    if fault == "shared number":
        assert check.worst[0].units == ("v3", "v7") and check.worst[0].score > 0


@pytest.mark.parametrize("error", [-0.6, 0.6])
@pytest.mark.parametrize("edge", [(3, 2), (7, 0), (10, 4)])
def test_a_wrong_weight_is_named_with_its_sign(edge, error):
    weights = MODEL.weights.copy()
    weights[edge] += error
    worst = rp.check_samples(MODEL, exact(MODEL.replace(weights=weights), 50_000)).worst[0]
    assert worst.units == (f"v{edge[0]}", f"h{edge[1]}")
    assert worst.p_value < 0.01 and worst.score * error > 0


def test_a_wrong_weight_to_a_unit_that_is_nearly_always_on_names_both_units():
    weights = MODEL.weights.copy()
    weights[0, 7] += 0.6
    worst = rp.check_samples(MODEL, exact(MODEL.replace(weights=weights), 50_000)).worst
    assert {*worst[0].units, *worst[1].units} == {"v0", "h7"}


def test_a_wrong_bias_is_named_alone():
    shifted = MODEL.replace(hidden_bias=MODEL.hidden_bias + 0.4 * np.eye(8)[5])
    assert rp.check_samples(MODEL, exact(shifted)).worst[0][:2] == (("h5",), "biases")


def test_a_fault_in_three_units_shows_in_whole_states():
    rows = np.random.default_rng(0).integers(0, 2, (5000, 4))
    rows[:, 2] = rows[:, 0] ^ rows[:, 1]
    check = rp.check_samples(rp.RBM(np.zeros((4, 1)), np.zeros(4), [0]), rows)
    assert [name for name, found in check.checks.items() if found.p_value < 0.01] == ["states"]


@pytest.mark.parametrize("budget", [None, NO_MARGINALS])
@pytest.mark.parametrize("coupling", [0.2, 5.0])
def test_a_chain_that_keeps_to_one_mode_is_rejected(coupling, budget):
    rbm = magnet(22, 12, coupling)
    layers = gibbs(rbm, 1, 2000, start=(np.ones((1, 22)), np.ones((1, 12))))
    check = rp.check_samples(rbm, *layers, budget=budget)
    assert check.rejected and "mixes slowly" in check.reason
    assert rp.check_samples(rbm, *gibbs(rbm, 500, 2)).p_value > 0.01


def test_rounding_in_the_free_energy_of_equal_rows_is_not_taken_for_a_slow_chain():
    assert rp.check_samples(magnet(8, 8, 0.6), np.ones((5000, 8))).rejected


def test_modes_that_are_not_mirror_images_need_the_exact_marginals():
    one = magnet(11, 6, 0.35)
    pair = rp.RBM(
        np.kron(np.eye(2), one.weights), np.tile(one.visible_bias, 2), np.tile(one.hidden_bias, 2)
    )
    # A field on each magnet makes one of the four modes far likelier than its mirror image.
    pair = pair.replace(visible_bias=pair.visible_bias + np.repeat([1.0, 0.0], 11))
    layers = gibbs(pair, 1, 2000, start=(np.ones((1, 22)), np.ones((1, 12))))
    assert rp.check_samples(pair, *layers).rejected
    blind = rp.check_samples(pair, *layers, budget=NO_MARGINALS)
    assert not blind.rejected and "weights of modes" in str(blind)
    assert blind.is_local and "only local tests" in str(blind).splitlines()[0]


def large_pair_of_magnets():
    """Out of exact reach. The second magnet is free to turn, and the first is not."""
    one = magnet(30, 30, 0.1)
    biases = np.tile(one.visible_bias, 2) + np.repeat([0.5, 0.0], 30), np.tile(one.hidden_bias, 2)
    return rp.RBM(np.kron(np.eye(2), one.weights), *biases)


@pytest.mark.parametrize(("second_is_up", "verdict"), [(1.0, "rejected"), (0.5, "consistent")])
def test_past_exact_reach_the_modes_are_weighed_by_annealing(second_is_up, verdict):
    rbm, start = large_pair_of_magnets(), np.ones((2000, 60))
    start[:, 30:] = np.random.default_rng(0).random((2000, 1)) < second_is_up
    states = rp.gibbs(rbm, rng=0, steps=20, start=start)
    check = rp.check_samples(rbm, states)
    assert (check.verdict, check.reference, check.is_local) == (verdict, "approximate", False)
    assert "only local" not in str(check) and "estimated by annealing" in str(check)
    blind = rp.check_samples(rbm, states, budget=rp.Budget(0.01))
    assert blind.ok and "only local tests" in str(blind).splitlines()[0]


def test_many_draws_are_not_rejected_for_the_errors_of_annealing():
    rbm = rp.RBM.random(60, 60, rng=0, scale=0.2)
    check = rp.check_samples(rbm, rp.gibbs(rbm, rng=0, chains=50_000, steps=30))
    assert check.ok and check.reference == "approximate"


def test_the_processor_does_not_choose_the_marginals(monkeypatch):
    rbm, rng = rp.RBM.random(24, 20, rng=0), np.random.default_rng(0)
    monkeypatch.setattr(rates, "vector_lanes", lambda: 8)
    seconds = rp.plan(rbm, task="marginals", threads=1).costs["sweep"].seconds
    monkeypatch.setattr(rates, "vector_lanes", lambda: 2)
    assert modes.reference_marginals(rbm, rp.Budget(1.1 * seconds), rng).kind == "exact"


@pytest.mark.parametrize(
    "rows",
    [
        lambda v: v[0],
        lambda v: v[:2],
        lambda v: v[:60],
        lambda v: v[:20].repeat(500, axis=0),
        lambda v: np.tile(v[:20], (500, 1)),
        lambda v: v[:500, None].repeat(20, axis=1),
        lambda v: v[None, :20].repeat(500, axis=0),
        lambda v: np.vstack([v[:5000], v[:1].repeat(5000, axis=0)]),
    ],
    ids=["1", "2", "60", "repeated", "recycled", "stuck chains", "copied chains", "gets stuck"],
)
def test_too_little_information_is_inconclusive(rows):
    check = rp.check_samples(MODEL, rows(exact().visible))
    assert (check.verdict, check.ok, check.rejected) == ("inconclusive", False, False)
    assert "a verdict takes" in str(check)


def test_constant_rows_are_never_consistent():
    frozen = rp.RBM(np.ones((3, 2)), [40, -40, 40], [40, -40])
    check = rp.check_samples(frozen, exact(frozen, 5000))
    assert (check.verdict, check.ess, check.beta.value) == ("inconclusive", 1, math.inf)
    stuck = rp.check_samples(MODEL, np.zeros((5000, 12)))
    assert (stuck.verdict, stuck.ess) == ("rejected", 1)


def test_a_few_rows_can_be_enough_to_reject():
    assert rp.check_samples(MODEL, exact(MODEL.tempered(-1), 150)).rejected


@pytest.mark.parametrize("repeats", [1, 10])
def test_the_effective_sample_size_counts_distinct_draws(repeats):
    check = rp.check_samples(MODEL, exact(count=4000).visible.repeat(repeats, axis=0))
    assert check.ok and 3000 < check.ess <= 4400


def test_independent_chains_count_for_at_least_one_sample_each():
    """However slow: here a rare unit is on throughout three chains, which happen to adjoin."""
    rbm = rp.RBM([[24.0], [0.0]], [-14.3, 0], [-14.3])
    v, h = gibbs(rbm, 300, 5, start=(np.zeros((300, 2)), np.zeros((300, 1))))
    v[10:13, :, 0] = h[10:13] = 1
    assert rp.check_samples(rbm, v, h).ess >= 300


def test_chains_laid_side_by_side_are_not_taken_for_independent_draws():
    rbm = magnet(8, 6, 0.3)
    visible = gibbs(rbm, 40, 400)[0]
    right = rp.check_samples(rbm, visible)
    for wrong in (visible.transpose(1, 0, 2), visible.transpose(1, 0, 2).reshape(-1, 8)):
        check = rp.check_samples(rbm, wrong)
        assert not check.rejected and check.ess < 2 * right.ess < 1000


@pytest.mark.parametrize("beta", [-1.0, 0.0, 0.5, 1.0, 1.03, 3.0])
def test_beta_is_the_maximum_of_the_pseudo_likelihood(beta):
    v, h = exact(MODEL.tempered(beta), 3000)
    fields = np.hstack([h @ MODEL.weights.T, v @ MODEL.weights]) + MODEL.biases
    best = brentq(lambda b: ((np.hstack([v, h]) - expit(b * fields)) * fields).sum(), -9, 9)
    found = rp.check_samples(MODEL, v, h).beta
    assert abs(found.value - best) < 2e-5 and abs(found.value - beta) < 4 * found.stderr


@pytest.mark.parametrize("beta", [0.4, 0.9, 2.0])
def test_beta_from_visible_rows_alone_is_not_drawn_towards_one(beta):
    found = rp.check_samples(MODEL, exact(MODEL.tempered(beta), 40_000).visible).beta
    assert abs(found.value - beta) < 4 * found.stderr < 0.04 * beta


@pytest.mark.parametrize("scale", [0.01, 1000.0])
def test_beta_does_not_depend_on_the_models_units(scale):
    states = exact(count=3000)
    found, plain = (rp.check_samples(rbm, states).beta for rbm in (MODEL.tempered(scale), MODEL))
    assert found.value * scale == pytest.approx(plain.value, rel=2e-5)


def test_beta_is_undetermined_where_the_model_has_no_energy():
    check = rp.check_samples(MODEL.tempered(0), exact(MODEL.tempered(0), 2000))
    assert check.ok and math.isnan(check.beta.value) and "undetermined" in str(check)


def test_the_distances_are_those_of_the_definitions():
    rbm = rp.RBM.random(4, 2, rng=3).replace(log_constant=2.5)
    law, rows = (
        Oracle(rbm).table(rbm.visible_names).ravel(),
        exact(rbm.tempered(0.5), 20_000).visible,
    )
    seen, check = data_law(rows), rp.check_samples(rbm, rows)
    close(check.kl_divergence.value, (seen * np.log(seen / law)).sum())
    close(check.total_variation.value, np.abs(seen - law).sum() / 2)
    # 2N·KL of exact samples is chi-squared with 15 degrees of freedom; this is a mean of ten.
    assert abs(40_000 * check.kl_divergence.exact_samples - 15) < 4 * math.sqrt(30 / 10)
    np.testing.assert_allclose(check.free_energies[0], rbm.free_energy(rows), atol=1e-5)


def test_huge_weights_do_no_harm():
    rbm = rp.from_ising(np.eye(6) * 250, np.linspace(-0.5, 0.5, 6), np.zeros(6))
    v, h = exact(rbm, 5000)
    assert rp.check_samples(rbm, v, h).ok and rp.check_samples(rbm, v).ok
    h = h.copy()
    h[::20, 4] ^= 1
    assert rp.check_samples(rbm, v, h).worst[0].units in (("v4", "h4"), ("v4",), ("h4",))


def test_the_samplers_own_seed_does_not_tie_it_to_the_hidden_draws():
    rbm = rp.RBM.random(6, 6, rng=0, scale=0.0).replace(visible_bias=np.linspace(-1, 1, 6))
    for shape, order in (((5000, 6), (0, 1)), ((6, 5000), (1, 0))):
        numbers = np.random.default_rng(0).random(shape, np.float32).transpose(order)
        assert rp.check_samples(rbm, numbers < expit(rbm.visible_bias)).ok


def test_the_same_input_gives_the_same_report_on_any_number_of_threads(monkeypatch):
    rbm, asked = rp.RBM.random(200, 10, rng=0, scale=0.2), []
    visible = exact(rbm, 21_000).visible
    monkeypatch.setattr(samples, "available_threads", lambda: 1)
    alone = rp.check_samples(rbm, visible)
    monkeypatch.setattr(samples, "available_threads", lambda: asked.append(3) or 3)
    shared = rp.check_samples(rbm, visible)
    assert asked, "the job is too small for threads"
    assert (shared.checks, shared.worst) == (alone.checks, alone.worst)
    assert shared.beta.value == alone.beta.value != rp.check_samples(rbm, visible, rng=1).beta.value


def test_a_large_sparse_model_is_checked_in_sparse_memory():
    mask = diags_array([True, True], offsets=[0, 1], shape=(6000, 6000), dtype=bool)
    rbm = rp.RBM.random(6000, 6000, rng=0, scale=0.5, mask=mask)
    v, h = (layer.astype(np.int8) for layer in exact(rbm, 400))
    tracemalloc.start()
    try:
        check = rp.check_samples(rbm, v, h)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # One dense float32 matrix of the pairs would take 144 MB.
    assert check.ok and peak < 100e6
    assert check.checks["weights"].tests == 2 * rbm.n_edges and "without an edge" in str(check)
    v[:, 4321] = h[:, 4322]
    assert rp.check_samples(rbm, v, h).worst[0].units == ("v4321", "h4322")
