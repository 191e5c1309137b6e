"""Likelihood, gradient, missing cells, and contrastive divergence."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracle import close, data_law, dense_chain, models, moved, random_rows, states
from scipy.special import softmax

import rbm_pgm as rp
from rbm_pgm.learning.cd import chain, spectrum
from rbm_pgm.learning.cd.expected import one_step_statistics
from rbm_pgm.model.conditionals import visible_law
from rbm_pgm.model.rows import Rows
from rbm_pgm.model.statistics import on_edges

MILD = (0.3, 1.0, 3.0)


def test_the_known_table():
    rbm = rp.RBM([[math.log(3)]], [0], [0])
    close(rp.log_likelihood(rbm, [1]), math.log(2 / 3))
    close(rp.likelihood_gradient(rbm, [1]).ravel(), [1 / 4, 1 / 3, 1 / 12])
    close(rp.expected_cd(rbm, [1], 1).ravel(), [15 / 64, 5 / 16, 5 / 64])
    close(rp.expected_cd(rbm, [1], 2).ravel(), [255 / 1024, 85 / 256, 85 / 1024])


@given(models(smallest=1))
def test_the_chain_matches_its_definition(rbm):
    data, weights, ks = random_rows(6, rbm.shape[0]), np.arange(6.0), [3, 1, 400, 3]
    p, expected_k, s = dense_chain(rbm)
    k_matrix = rp.transition_matrix(rbm)
    close(k_matrix, expected_k)
    close(k_matrix.sum(axis=1), 1)
    close(p @ k_matrix, p)
    start = data_law(data, weights)
    laws = [start @ np.linalg.matrix_power(expected_k, k) for k in ks]
    close(rp.chain_law(rbm, data, ks, weights), laws)
    close([g.ravel() for g in rp.expected_cd(rbm, data, ks, weights)], (start - laws) @ s)
    close(rp.spectral_gap(rbm), 1 - np.sort(np.linalg.eigvals(expected_k).real)[-2], 1e3)


@pytest.mark.parametrize("shape", [(17, 2), (2, 17), (11, 12)])
def test_the_chain_across_blocks(shape):
    rbm, data = rp.RBM.random(*shape, rng=1), random_rows(3000, shape[0])
    v, h = map(states, shape)
    logs = v @ rbm.weights @ h.T + (v @ rbm.visible_bias)[:, None] + h @ rbm.hidden_bias
    law = data_law(data)
    for _ in range(2):
        law = softmax(logs, axis=0) @ (law @ softmax(logs, axis=1))
    close(rp.chain_law(rbm, data, 2), law)


def test_a_half_step_whose_tables_are_too_large_to_keep():
    rbm = rp.RBM.random(21, 7, rng=0)
    close(chain.HalfStep(rbm)(visible_law(rbm)), visible_law(rbm.T))


@given(models((0.3,), smallest=1), st.sampled_from([60, 10**12]))
def test_cd_tends_to_the_gradient_when_mixing_is_fast(rbm, k):
    data = random_rows(3, rbm.shape[0])
    close(rp.expected_cd(rbm, data, k).ravel(), rp.likelihood_gradient(rbm, data).ravel())


@given(st.integers(0, 1000))
def test_cd1_is_not_the_gradient_of_anything(seed):
    rbm, steps = rp.RBM.random(3, 2, seed, scale=1.5), np.eye(11) * 1e-5

    def asymmetry(rule):
        at = [
            [rule(moved(rbm, sign * step), [1, 0, 1]).ravel() for step in steps] for sign in (1, -1)
        ]
        jacobian = np.subtract(*at) / 2e-5
        return np.abs(jacobian - jacobian.T).max()

    assert asymmetry(rp.likelihood_gradient) < 1e-8
    assert asymmetry(rp.expected_cd) > 1e-5


@pytest.mark.parametrize("scale", [0.0, 0.5, 5.0, 50.0, 1000.0])
def test_the_quadrature_matches_the_dense_answer(scale):
    rbm, data = rp.RBM.random(9, 4, rng=2, scale=scale), random_rows(8, 9)
    # Halved, some visible unit is a fair coin for some h: the factor that can vanish.
    for model in (rbm, rbm.replace(visible_bias=-rbm.weights[:, 0])):
        _, k_matrix, s = dense_chain(model)
        found = on_edges(model, one_step_statistics(model, Rows(data)))
        close(found.ravel(), data_law(data) @ k_matrix @ s)


@pytest.mark.filterwarnings("error")
def test_the_bias_report_of_a_model_without_parameters():
    report = rp.cd_bias(rp.RBM(np.zeros((0, 0)), [], []), np.zeros((2, 0)), [1])
    assert report["bias_norm"].item() == 0
    assert np.isnan(report["sign_agreement"].item())


def test_the_bias_report():
    rbm, data = rp.RBM.random(5, 3, rng=0, scale=2), random_rows(6, 5)
    report = rp.cd_bias(rbm, data, [4, 1])
    p, k_matrix, s = dense_chain(rbm)
    start = data_law(data)
    update, gradient = (start - start @ k_matrix) @ s, (start - p) @ s
    assert report["k"].tolist() == [4, 1]
    expected = [
        np.linalg.norm(update - gradient),
        np.abs(update - gradient).max(),
        update @ gradient / np.linalg.norm(update) / np.linalg.norm(gradient),
        np.mean(np.sign(update) == np.sign(gradient)),
        np.abs(start @ k_matrix - p).sum() / 2,
    ]
    close(report.iloc[1, 1:6].to_numpy(float), expected)
    assert (report["max_bias"] <= report["total_variation"]).all()
    wide = rp.cd_bias(rp.RBM.random(90, 3, 0), random_rows(4, 90), [1])
    assert wide["total_variation"].isna().all()
    assert wide["bias_norm"].item() > 0


@pytest.mark.parametrize("coupling", [0.0, 0.05, 0.135, 3.0])
def test_the_matrix_free_gap_matches_the_dense_one(coupling):
    noise = rp.RBM.random(13, 12, rng=0, scale=coupling / 10)
    rbm = rp.from_ising(noise.weights + coupling * 2.2, noise.visible_bias, noise.hidden_bias)
    small = rp.clamp(rbm, {"h0": 0, "h1": 1, "h2": 0, "h3": 1})
    root = np.sqrt(dense_chain(small.T)[0])
    dense = 1 - np.linalg.eigvalsh(spectrum._symmetric_kernel(small))[-2]
    assert abs(1 - spectrum._second_by_lanczos(small, root, 400) - dense) < 1e-13
    assert 0 <= rp.spectral_gap(rbm) <= rp.spectral_gap(small) + 1e-13


def test_a_gap_of_1e_minus_7_has_its_digits():
    """Independent pairs of units: the slowest pair's two-state chain sets the gap."""
    weights = np.array([35.0, 34.0, 33.5, 20, 10, 5, 3, 2, 1, 1, 1, 1])
    rbm = rp.RBM(np.diag(weights), -weights / 2, -weights / 2)
    flip = 1 / (1 + math.exp(35 / 2))
    assert rp.spectral_gap(rbm) == pytest.approx(4 * flip * (1 - flip), rel=1e-6)


def test_a_trap_too_rare_for_float64_still_sets_the_gap():
    rbm = rp.RBM(np.full((9, 9), 100.0), np.full(9, -100.0), np.full(9, -100.0))
    assert rp.spectral_gap(rbm) < 1e-13


@pytest.mark.parametrize("k", [0, -1, 1.5, "1", True, None, [], [1, 0]])
@pytest.mark.parametrize("function", [rp.expected_cd, rp.sampled_cd, rp.cd_bias])
def test_k_must_be_a_positive_integer(function, k):
    with pytest.raises(rp.InputError, match=r"k must.*positive integer"):
        function(rp.RBM.random(2, 2, 0), [0, 1], k)


@pytest.mark.parametrize(
    ("shape", "k"), [((784, 10), 2), ((784, 500), 1), ((30, 30), 1), ((5, 2000), 3)]
)
def test_cd_beyond_reach_points_to_sampling(shape, k):
    rbm, row = rp.RBM.random(*shape, rng=0), np.zeros(shape[0])
    for function in (rp.expected_cd, rp.chain_law, rp.cd_bias):
        with pytest.raises(rp.TooLargeError, match="sampled_cd"):
            function(rbm, row, k)
    for function in (rp.transition_matrix, rp.spectral_gap):
        with pytest.raises(rp.TooLargeError):
            function(rbm)
    assert rp.sampled_cd(rbm, row, k, chains=2).value.weights.shape == shape


def test_the_law_after_no_steps_is_that_of_the_data():
    rbm, data, weights = rp.RBM.random(4, 2, 0), random_rows(9, 4), np.arange(9.0)
    close(rp.chain_law(rbm, data, 0, weights), data_law(data, weights))
    close(rp.chain_law(rbm, data, [2, 0]), [rp.chain_law(rbm, data, 2), data_law(data)])
    with pytest.raises(rp.InputError, match="at least 0"):
        rp.chain_law(rbm, data, -1)
