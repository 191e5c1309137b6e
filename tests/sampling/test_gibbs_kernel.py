"""The parts of the Gibbs kernel, each against plain numpy."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

from rbm_pgm._compiled.jit import kernel
from rbm_pgm._compiled.streams import uniform
from rbm_pgm.sampling.kernel import draws
from rbm_pgm.sampling.kernel.fields import sum_fields, update_fields
from rbm_pgm.sampling.kernel.layout import layer_weights, new_layer, new_streams, padded


def layer_with(fields, dtype=np.float32):
    chains, units = fields.shape
    layer = new_layer(layer_weights(np.zeros((1, units)), np.zeros(units), dtype), chains)
    layer.fields[:, :units] = fields
    return layer


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("given", "wanted"), [(1, 1), (0, 3), (3, 0), (16, 33), (70, 203)])
def test_fields_follow_the_states_without_drifting(given, wanted, sparse):
    rng, chains = np.random.default_rng(0), 70
    matrix, bias = rng.normal(size=(given, wanted)), rng.normal(size=wanted)
    matrix *= rng.random(matrix.shape) < 0.7
    weights = layer_weights(csr_array(matrix) if sparse else matrix, bias, np.float32)
    layer, states = new_layer(weights, chains), np.zeros((chains, padded(given)), np.int8)
    rates = np.linspace(0, 1, chains)[:, None] ** 3
    for step in range(1000):
        # Many changes take the route by subsets, and few the route by changes.
        states[:, :given] ^= rng.random((chains, given)) < (0.5 if step in (2, 9) else rates / 5)
        update_fields(weights, states, layer)
        if step in (0, 1, 2, 3, 73, 999):
            exact = states[:, :given] @ matrix + bias
            np.testing.assert_allclose(layer.fields[:, :wanted], exact, rtol=0, atol=5e-5)
    weights.bias[:wanted] += 1
    sum_fields(weights, states[:5], layer)
    exact[:5] += 1
    np.testing.assert_allclose(layer.fields[:, :wanted], exact, rtol=0, atol=5e-5)


def splitmix(position, count):
    words = np.uint64(position) + np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    words = (words ^ words >> 30) * 0xBF58476D1CE4E5B9
    words = (words ^ words >> 27) * 0x94D049BB133111EB
    return words ^ words >> 31


def test_streams_are_splitmix64():
    assert splitmix(0, 1)[0] == 0xE220A8397B1DCDAF
    streams, next_uniform = np.array([5, 0], np.uint64), kernel(lambda s: uniform(s, 1))
    found = [next_uniform(streams) for _ in range(3)]
    np.testing.assert_allclose(found, splitmix(0, 3) / 2**64, rtol=0, atol=2**-52)


@pytest.mark.parametrize("beta", [1.0, 0.3, 0.0])
def test_a_draw_takes_the_rarer_state_when_its_uniform_is_below_that_chance(beta):
    rng, units = np.random.default_rng(1), 1001
    fields = rng.normal(size=(20, units)) * 10.0 ** rng.integers(-1, 4, (20, 1))
    base, picks = rng.normal(size=(3, padded(units))).astype(np.float32), rng.integers(3, size=20)
    layer, streams = layer_with(fields), new_streams(20, rng)
    words = [splitmix(position, padded(units)) for position in streams]
    for chances in np.split(np.array(words).view(np.uint32) / 2**32, 2, axis=1):
        if beta == 1:
            draws.draw(layer, streams)
        else:
            draws.draw_tempered(layer, streams, beta, base, picks)
        log_odds = beta * fields + (1 - beta) * base[picks, :units]
        rarer = chances[:, :units] < expit(-np.abs(log_odds))
        assert np.array_equal(layer.states[:, :units], rarer ^ (log_odds > 0))
        assert not layer.states[:, units:].any()


@pytest.mark.parametrize("units", [5, 2500])
def test_means_and_sums(units):
    rng = np.random.default_rng(2)
    layer = layer_with(rng.normal(size=(4, units)) * np.array([[0], [1], [10], [500]]))
    fields, sums = layer.fields[:, :units].astype(np.float64), np.empty(4)
    means = np.ones_like(layer.fields)
    draws.to_means(layer, means)
    np.testing.assert_allclose(means[:, :units], expit(fields), rtol=1e-5, atol=1e-20)
    assert not means[:, units:].any()
    totals = np.ones(means.shape)
    draws.add_means(layer, totals)
    assert np.array_equal(totals, 1 + means.astype(np.float64))

    base, picks = rng.normal(size=(2, padded(units))).astype(np.float32), np.array([1, 0, 0, 1])
    draws.softplus_sums(layer, 0.25, base, picks, sums)
    tempered = fields / 4 + base[picks, :units] * 0.75
    np.testing.assert_allclose(sums, np.logaddexp(0, tempered).sum(axis=1), rtol=2e-7)
    draws.plain_softplus_sums(layer, sums)
    np.testing.assert_allclose(sums, np.logaddexp(0, fields).sum(axis=1), rtol=2e-7)

    cells = np.full(layer.states.shape, -1, np.int8)
    cells[:, :units] = rng.integers(-1, 2, (4, units))
    draws.draw(layer, new_streams(4, rng))
    expected = np.where(cells < 0, layer.states, cells)
    draws.restore_clamped(layer, cells)
    assert np.array_equal(layer.states, expected)
