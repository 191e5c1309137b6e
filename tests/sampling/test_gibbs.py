"""Plain chains follow the exact law of their steps."""

import os
import subprocess
import sys
from threading import Event

import numpy as np
import pytest
from oracle import data_law, dense_chain, random_rows
from scipy.sparse import coo_array
from scipy.stats import binom

import rbm_pgm as rp
from rbm_pgm.engines import rates
from rbm_pgm.sampling.kernel import threads


def assert_drawn_from(law, rows):
    """No state's count is in a tail of chance 1e-7."""
    counts, total = np.rint(data_law(rows) * len(rows)), len(rows)
    assert np.minimum(binom.cdf(counts, total, law), binom.sf(counts - 1, total, law)).min() > 1e-7


@pytest.mark.parametrize("steps", [1, 2, 70])
@pytest.mark.parametrize("huge", [0, 1e7])
def test_chains_have_the_law_of_the_exact_transitions(steps, huge):
    rbm = rp.RBM.random(4, 3, rng=0, scale=1.5)
    # Two huge terms cancel, which float32 could not follow.
    v0, h0 = np.eye(4)[0], np.eye(3)[0]
    weights = rbm.weights + np.outer(v0, h0) * huge
    rbm = rp.RBM(weights, rbm.visible_bias + v0 * huge, rbm.hidden_bias - h0 * huge)
    start = [1, 0, 1, 1]
    law = data_law([start]) @ np.linalg.matrix_power(dense_chain(rbm)[1], steps)
    states = rp.gibbs(rbm, rng=0, chains=100_000, steps=steps, start=start)
    assert_drawn_from(law, states.visible)


def test_chains_with_evidence_reach_the_joint_posterior():
    rbm, evidence = rp.RBM.random(4, 3, rng=1), {"v1": 1, "h2": 0}
    states = rp.gibbs(rbm, evidence, rng=0, chains=50_000, steps=40, start=[0, 0, 0, 0])
    assert_drawn_from(rp.infer(rbm, evidence).table(rbm.names).ravel(), np.hstack(states))


def test_a_large_sparse_model_runs_on_its_edges():
    block, copies = rp.RBM.random(3, 2, rng=2, scale=2.0), 30_000
    copy, i, j = np.indices((copies, 3, 2)).reshape(3, -1)
    weights = coo_array((block.weights[i, j], (3 * copy + i, 2 * copy + j)))
    rbm = rp.RBM(weights, np.tile(block.visible_bias, copies), np.tile(block.hidden_bias, copies))
    visible = rp.gibbs(rbm, rng=0, chains=3, steps=3).visible
    law = np.full(8, 1 / 8) @ np.linalg.matrix_power(dense_chain(block)[1], 3)
    assert_drawn_from(law, visible.reshape(-1, 3))


def test_a_wide_model_reaches_its_exact_marginals():
    rbm, count = rp.RBM.random(300, 10, rng=3, scale=0.1), 4000
    exact = rp.infer(rbm).marginals
    visible, hidden = rp.gibbs(rbm, rng=0, chains=count, steps=70)
    z = (visible.T @ hidden / count - exact.pairs) / np.sqrt(
        exact.pairs * (1 - exact.pairs) / count
    )
    assert np.abs(z).max() < 5


def test_a_seed_fixes_the_states_on_any_number_of_threads(monkeypatch):
    rbm = rp.RBM.random(150, 70, rng=0, scale=0.3)
    expected = np.hstack(rp.gibbs(rbm, rng=5, steps=150))
    # Chains that look this slow are run a few steps at a time.
    monkeypatch.setattr(rates, "GIBBS_CHAIN", 1e-4)
    for count in (1, 3):
        monkeypatch.setattr(threads, "available_threads", lambda count=count: count)
        assert np.array_equal(np.hstack(rp.gibbs(rbm, rng=5, steps=150)), expected)
    assert not np.array_equal(np.hstack(rp.gibbs(rbm, rng=6, steps=150)), expected)


def test_a_processor_with_narrow_vectors_draws_the_same_states(tmp_path):
    program = """
import numpy as np, rbm_pgm as rp
dense = rp.RBM.random(203, 70, rng=0, scale=0.3)
bands = np.eye(300) + np.eye(300, k=7)
sparse = rp.RBM(bands, np.zeros(300), np.zeros(300), bands > 0)
# One for each route to the fields.
runs = [(dense, 2), (dense, 200), (sparse, 20)]
found = str([rp.gibbs(rbm, rng=0, chains=count, steps=2).visible.tolist() for rbm, count in runs])
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command, here = [sys.executable, "-c", program + "print(found)"], {}
    exec(program, here)
    assert (
        subprocess.check_output(command, env=os.environ | settings, text=True).strip()
        == here["found"]
    )


def test_an_error_stops_the_blocks_under_way(monkeypatch):
    monkeypatch.setattr(threads, "available_threads", lambda: 2)
    stop, started, told = Event(), Event(), []

    def work(place):
        if place.start == 0:
            started.wait(10)
            raise KeyError
        started.set()
        told.append(stop.wait(10))

    with pytest.raises(KeyError):
        list(threads.over_chains(work, 2, 1.0, 1, stop))
    assert told == [True]
    assert list(threads.in_chunks(100, 1.0, stop)) == []


def test_each_chain_starts_at_its_own_row():
    rbm = rp.RBM(np.eye(5) * 200, np.full(5, -100), np.full(5, -100))
    rows = random_rows(70, 5)
    states = rp.gibbs(rbm, rng=0, steps=3, start=rows)
    assert np.array_equal(states.visible, rows)
    for start in (states, states.to_frame().iloc[:, ::-1]):
        assert np.array_equal(rp.gibbs(rbm, rng=0, start=start).hidden, rows)
    assert rp.gibbs(rbm, rng=0, steps=1, start=rows[0]).visible.shape == (100, 5)
    guessed = rbm.replace(layers_guessed=True)
    assert np.array_equal(rp.gibbs(guessed, start=states).visible, rows)


@pytest.mark.parametrize("held", ["visible_names", "hidden_names", "names"])
def test_whole_layers_can_be_held(held):
    rbm = rp.RBM.random(3, 2, rng=0)
    evidence = dict.fromkeys(getattr(rbm, held), 1)
    states = rp.gibbs(rbm, evidence, rng=0, chains=20_000, steps=1)
    assert_drawn_from(rp.infer(rbm, evidence).table(rbm.names).ravel(), np.hstack(states))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps must be a positive"),
        ({"chains": 2.5}, "chains must be a positive"),
        ({"start": [0, 1]}, "start.*2 columns for 3 units"),
        ({"start": [0, 1, 0.5]}, "start: row 0, column 2"),
        ({"start": np.zeros((4, 3)), "chains": 5}, "4 rows for 5 chains"),
        ({"evidence": {"v9": 1}}, "unknown unit"),
        ({"chains": 10**13}, "run fewer chains"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(rp.RBMError, match=message):
        rp.gibbs(rp.RBM.random(3, 2, rng=0), **options)
