"""Training on tables with row weights and missing cells, in Python and by the command."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from oracle import close, random_rows

import rbm_pgm as rp
from benchmarks.tables import clusters
from rbm_pgm._support.arrays import all_states

PAIR, COUNTS = np.array([[0, 0, 0], [1, 1, 1], [1, 0, 1]]), np.array([700, 300, 0])


def with_gaps(data, share):
    return np.where(np.random.default_rng(0).random(data.shape) < share, np.nan, data)


@pytest.mark.parametrize("method", ["auto", "exact", "jump", "expected-cd"])
def test_rows_count_by_their_weights(method):
    rows, weights = all_states(2), np.array([500, 100, 100, 300])
    rate = 1.5 if method == "expected-cd" else None
    run = rp.train(rows, 2, method, rng=0, row_weights=weights, epochs=1500, learning_rate=rate)
    assert np.abs(np.exp(rp.log_likelihood(run.rbm, rows)) - weights / 1000).max() < 0.02
    known = run.history.set_index("epoch")["train_log_likelihood"]
    close(known[run.epoch], rp.log_likelihood(run.rbm, rows, weights).mean())


def test_counts_are_repeated_rows_and_other_weights_are_not():
    counted = rp.train(PAIR, 2, rng=0, row_weights=COUNTS)
    repeated = rp.train(PAIR.repeat(COUNTS, axis=0), 2, rng=0)
    assert counted.weight_decay == pytest.approx(repeated.weight_decay)
    likelihoods = [rp.log_likelihood(run.rbm, PAIR[:2]) for run in (counted, repeated)]
    np.testing.assert_allclose(*likelihoods, atol=1e-3)
    assert "counts of 1,000 observations" in str(counted)
    assert "too few" in str(rp.train(PAIR, 2, rng=0, row_weights=COUNTS / 1000))


def test_exact_training_over_gaps_ends_where_the_gradient_vanishes():
    data, weights = with_gaps(random_rows(60, 5, density=0.3), 0.3), np.linspace(0.1, 2, 60)
    options = {"row_weights": weights, "missing": "marginalize"}
    rbm = rp.train(data, 2, "exact", rng=0, weight_decay=0.01, **options).rbm
    gradient = rp.likelihood_gradient(rbm, data, **options)
    assert np.abs(gradient.weights - 0.01 * rbm.weights).max() < 1e-5
    assert np.abs(gradient.visible_bias).max() < 1e-5


def test_chains_over_gaps_come_close_to_complete_data():
    data, test, truth = clusters(4, 0.05, width=60)
    run = rp.train(with_gaps(data, 0.5), 16, rng=0, missing="marginalize")
    assert run.method == "jump"
    assert rp.log_likelihood(run.rbm, test).mean() > truth - 0.7


@pytest.mark.parametrize("method", ["auto", "exact", "jump", "cd", "expected-cd"])
def test_a_row_or_a_column_may_be_all_gaps(method):
    data = with_gaps(np.tile(PAIR[:2], (10, 2)), 0.1)
    data[3], data[:, 2] = np.nan, np.nan
    run = rp.train(data, 2, method, 0, missing="marginalize", epochs=300, validation=data[:5])
    assert (
        run.history["train_log_likelihood"].iloc[-1] > run.history["train_log_likelihood"][0] + 0.5
    )
    assert np.isfinite(run.history.to_numpy()).all()
    with pytest.raises(rp.InputError, match='missing="marginalize"'):
        rp.train(data, 2, method)


def test_the_command_takes_weights_and_gaps(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(with_gaps(np.tile(PAIR, (9, 1)), 0.2), columns=["a", "b", "c"])
    frame.to_csv("gaps.csv", index=False, na_rep="NA")
    weights = np.linspace(0.5, 2, len(frame))
    np.savetxt("weights.txt", weights)
    start = ["train", "gaps.csv", "-o", "m.npz", "--hidden", 2, "--seed", 1]
    assert "--missing marginalize" in command(*start)[2]

    start += ["--missing", "marginalize", "--row-weights", "weights.txt"]
    status, output, _ = command(*start, "--json")
    run = rp.train(frame, 2, rng=1, row_weights=weights, missing="marginalize")
    record = json.loads(output)
    assert (status, rp.load("m.npz")) == (0, run.rbm)
    assert (record["method"], record["best_epoch"]) == (run.method, run.best_epoch)

    wrong = {"1\n2\n": "2 weights", "w\n1\n": "line 1", "1\n-1\n": "line 2", "1\n1,000\n": "comma"}
    for text, message in wrong.items():
        (tmp_path / "weights.txt").write_text(text)
        status, _, error = command(*start)
        assert (status, message in error, "weights.txt" in error) == (2, True, True)


def test_a_batch_of_the_whole_table_uses_the_weights_exactly():
    start, rows, weights = rp.RBM.random(3, 2, rng=0), all_states(3), np.arange(1, 9) ** 2 / 7
    plain = {"learning_rate": 1.0, "weight_decay": 0, "centred": False, "epochs": 1}
    step = rp.expected_cd(start, rows, 1, weights)
    for seed in (0, 1):
        rbm = rp.train(
            rows, None, "expected-cd", seed, start=start, row_weights=weights, **plain
        ).rbm
        close(rbm.weights - start.weights, step.weights)
        close(rbm.visible_bias - start.visible_bias, step.visible_bias)


def test_ctrl_c_never_replaces_a_model(command, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("scipy.optimize.minimize", interrupt)
    np.savetxt("d.csv", random_rows(30, 4), "%d", ",")
    rp.save(rp.example_model(), "m.npz")
    for name in ("m.interrupted-1.npz", "m.interrupted-2.npz"):
        status, output, error = command("train", "d.csv", "-o", "m.npz", "--hidden", 2, "--json")
        assert (status, json.loads(output)["model"], name in error) == (130, name, True)
        assert (rp.load(name).shape, rp.load("m.npz")) == ((4, 2), rp.example_model())
    assert command("train", "d.csv", "-o", "new.npz", "--hidden", 2)[0] == 130
    assert rp.load("new.npz").shape == (4, 2)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_sigterm_during_the_write_leaves_no_file(tmp_path):
    program = """
import os, signal
from rbm_pgm.cli.main import run
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
run()
"""
    np.savetxt(tmp_path / "d.csv", PAIR, "%d", ",")
    arguments = "train", tmp_path / "d.csv", "-o", tmp_path / "m.npz", "--epochs", "1"
    assert subprocess.run([sys.executable, "-c", program, *arguments]).returncode == 143
    assert os.listdir(tmp_path) == ["d.csv"]


def test_the_command_trains_by_parallel_tempering(command, tmp_path):
    np.savetxt(tmp_path / "d.csv", PAIR, "%d", ",")
    options = "--method", "pt", "--temperatures", 3, "--epochs", 5, "--seed", 0
    assert command("train", tmp_path / "d.csv", "-o", tmp_path / "m.npz", *options)[0] == 0
    assert (
        rp.load(tmp_path / "m.npz") == rp.train(PAIR, None, "pt", 0, epochs=5, temperatures=3).rbm
    )
