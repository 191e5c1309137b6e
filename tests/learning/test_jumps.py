"""The Metropolis–Hastings jump, and how rows are put into minibatches."""

import numpy as np
import pytest
from scipy.stats import chisquare

import rbm_pgm as rp
from benchmarks.tables import clusters
from rbm_pgm._support.arrays import aligned_zeros, all_states
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.learning.training.jumps import jump, new_jumps
from rbm_pgm.learning.training.minibatches import new_minibatches, next_minibatch
from rbm_pgm.model.inputs import rows_for
from rbm_pgm.sampling.kernel.layout import pack_weights

CHAINS = 30_000
LEVEL = 1e-4


def hidden_law(rbm):
    states = all_states(rbm.shape[1])
    fields = states @ rbm.weights.T + rbm.visible_bias
    log_weights = states @ rbm.hidden_bias + np.logaddexp(0, fields).sum(axis=1)
    return np.exp(log_weights - np.logaddexp.reduce(log_weights))


def after_jumps(rbm, indices, rows, turns, rng):
    """The indices of the chains' hidden states after jumps alone, with `rows` as the batch."""
    packed, n = pack_weights(rbm), rbm.shape[1]
    hidden, fields = (
        aligned_zeros((CHAINS, 16), np.int8),
        aligned_zeros((len(rows), 16), np.float32),
    )
    hidden[:, :n], fields[:, :n] = all_states(n)[indices], rows @ rbm.weights + rbm.hidden_bias
    jumps = new_jumps(packed, CHAINS, rng)
    for _ in range(turns):
        jump(packed, jumps, fields, hidden)
    assert not hidden[:, n:].any()
    return hidden[:, :n] @ (1 << np.arange(n)[::-1])


def p_value(indices, law):
    counts, expected = np.bincount(indices, minlength=len(law)), law * len(indices)
    cells = np.where(expected < 10, expected.argmax(), np.arange(len(law)))
    observed, expected = np.bincount(cells, counts), np.bincount(cells, expected)
    return chisquare(observed[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize(
    ("shape", "scale", "batch"), [((7, 4), 1.0, 5), ((40, 5), 0.4, 100), ((19, 3), 0.7, 1)]
)
def test_a_jump_leaves_the_exact_distribution_unchanged(shape, scale, batch):
    rng, rbm = np.random.default_rng(0), rp.RBM.random(*shape, rng=1, scale=scale)
    law, rows = hidden_law(rbm), rng.random((batch, shape[0])) < 0.3
    before = rng.choice(len(law), CHAINS, p=law)
    after = after_jumps(rbm, before, rows, 12, rng)
    assert (after != before).mean() > 0.1
    assert p_value(after, law) > LEVEL
    # The test can tell the model from a slightly colder one.
    assert p_value(after, hidden_law(rbm.tempered(1.1))) < LEVEL


@pytest.mark.parametrize("first", [0b10, 0b11])
def test_jumps_weigh_modes_that_gibbs_steps_never_leave(first):
    """Two clusters at odds of 1 to 3. Only a broadened component lets a chain leave 11."""
    side = np.repeat([1.0, -1.0], 20)
    rbm = rp.RBM(np.outer(side, [8.0, -8.0]), np.zeros(40), [0.0, np.log(3)])
    rows, rng = np.array([side > 0, side < 0]), np.random.default_rng(0)
    after = after_jumps(rbm, np.full(CHAINS, first), rows, 90, rng)
    assert hidden_law(rbm)[0b01] == pytest.approx(0.75)
    assert p_value(after, hidden_law(rbm)) > LEVEL


def test_jumps_learn_the_clusters_that_pcd_loses():
    data, test, truth = clusters(5, 0.02)
    scores = {
        method: rp.log_likelihood(rp.train(data, 12, method, 0, monitor=False).rbm, test).mean()
        for method in ("pcd", "jump")
    }
    assert scores["pcd"] < truth - 10
    assert scores["jump"] > truth - 1


def epochs_of(rbm, data, weights, batch_size, epochs):
    """The rows of each epoch, in the order of their batches."""
    rng, packed = np.random.default_rng(0), pack_weights(rbm)
    examples = Examples.of(rows_for(None, data, weights, "marginalize"))
    batches, rows = new_minibatches(packed, examples, batch_size, rng), []
    for update in range(epochs * batches.per_epoch):
        size = len(next_minibatch(packed, batches, update))
        rows.append(batches.batch.visible.states[:size, : rbm.shape[0]].copy())
    return np.concatenate(rows).reshape(epochs, -1, rbm.shape[0])


def test_an_epoch_draws_each_row_by_its_weight():
    rbm, places = rp.RBM.random(23, 2, rng=0), np.eye(23)
    even = epochs_of(rbm, places, None, 5, 4).argmax(axis=2)
    assert (np.sort(even) == np.arange(23)).all()
    assert len(np.unique(even, axis=0)) == 4
    weights = np.arange(1, 24) ** 2 / 7
    counts, expected = (
        epochs_of(rbm, places, weights, 12, 400).sum(axis=1),
        23 * weights / weights.sum(),
    )
    assert np.abs(counts - expected).max() < 1
    assert np.abs(counts.mean(axis=0) - expected).max() < 5 * 0.5 / np.sqrt(400)


def test_gaps_are_drawn_given_the_cells_that_are_there():
    rbm, count = rp.RBM.random(5, 3, rng=2), 20_000
    rows = epochs_of(rbm, np.tile([np.nan, 1, np.nan, 0, np.nan], (count, 1)), None, 100, 8)[-1]
    assert (rows[:, [1, 3]] == [1, 0]).all()
    law = rp.infer(rbm, {"v1": 1, "v3": 0}).table(["v0", "v2", "v4"]).ravel()
    assert p_value(rows[:, ::2] @ [4, 2, 1], law) > LEVEL
