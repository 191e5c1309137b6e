"""Parallel tempering keeps the exact law, and crosses between modes."""

import json

import numpy as np
import pytest
from oracle import data_law
from scipy.stats import binom

import rbm_pgm as rp
from rbm_pgm.sampling.kernel.layout import new_chains, new_streams, pack_weights
from rbm_pgm.sampling.kernel.steps import new_ladder, sweep_replicas


def least_tail(law, rows):
    """The smallest chance of a count as far out as some state's."""
    counts, total = np.rint(data_law(rows) * len(rows)), len(rows)
    return np.minimum(binom.cdf(counts, total, law), binom.sf(counts - 1, total, law)).min()


def joint_law(rbm):
    return rp.infer(rbm).table(list(rbm.names)).ravel()


def ferromagnet(size, coupling, field):
    return rp.from_ising(np.full((size, size), coupling), np.full(size, field), np.zeros(size))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("sweeps", [1, 2, 7])
def test_sweeps_leave_the_law_at_every_temperature_unchanged(sweeps, dtype):
    rbm, count, rng = rp.RBM.random(3, 2, rng=0, scale=2), 50_000, np.random.default_rng(0)
    models, packed = [rbm.tempered(beta) for beta in (1, 2 / 3, 1 / 3, 0)], pack_weights(rbm, dtype)
    replicas, ladder = new_chains(packed, new_streams(4 * count, rng)), new_ladder(count, 4)
    for model, rows in zip(models, ladder.replicas, strict=True):
        replicas.visible.states[rows, :3] = rp.infer(model).sample(count, rng).visible
    sweep_replicas(packed, replicas, ladder, sweeps)
    assert (ladder.replicas[0] >= count).mean() > 0.1
    states = np.hstack([replicas.visible.states[:, :3], replicas.hidden.states[:, :2]])
    for model, rows in zip(models, ladder.replicas, strict=True):
        assert least_tail(joint_law(model), states[rows]) > 1e-7
    assert least_tail(joint_law(rbm.tempered(0.9)), states[ladder.replicas[0]]) < 1e-7


@pytest.mark.parametrize("field", [0.0, 0.05])
def test_the_sides_of_a_ferromagnet_get_their_weights_from_a_start_on_one(field):
    rbm, count = ferromagnet(10, 0.3, field), 4000
    law = rp.infer(rbm).table(list(rbm.visible_names))
    up = law[np.indices(law.shape).sum(axis=0) > 5].sum()

    def share_up(temperatures):
        ends = rp.gibbs(rbm, None, 0, count, 500, start=[0] * 10, temperatures=temperatures)
        return (ends.visible.sum(axis=1) > 5).mean()

    assert share_up(1) < 0.02
    assert abs(share_up(10) - up) < 5 * np.sqrt(up * (1 - up) / count)


def test_evidence_is_held_and_threads_change_nothing(monkeypatch):
    rbm, evidence, ends = rp.RBM.random(4, 3, rng=1, scale=2), {"v1": 1, "h2": 0}, []
    for threads in ("1", "4"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        ends.append(np.hstack(rp.gibbs(rbm, evidence, 0, 20_000, 40, temperatures=3)))
    assert np.array_equal(*ends)
    assert least_tail(rp.infer(rbm, evidence).table(list(rbm.names)).ravel(), ends[0]) > 1e-7


def test_a_bad_number_of_temperatures_is_refused():
    with pytest.raises(rp.InputError, match="temperatures"):
        rp.gibbs(rp.example_model(), temperatures=0)
    with pytest.raises(rp.TooLargeError, match="temperatures"):
        rp.gibbs(rp.example_model(), chains=1, temperatures=10**12)


def test_the_command_runs_the_same_chains(command):
    start = "sample", "example", "-n", 6, "--seed", 3, "--temperatures", 4, "--steps", 9
    status, output, error = command(*start, "--json")
    ends = rp.gibbs(rp.example_model(), rng=3, chains=6, steps=9, temperatures=4)
    record = json.loads(output)
    assert (status, record["exact"], record["rows"]) == (0, False, ends.visible.tolist())
    assert "not exact" in error
    assert command(*start, "--approximate")[0] == 2
