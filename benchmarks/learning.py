"""Likelihood, CD, training and AIS."""

import math

import numpy as np
from scipy.special import expit

import rbm_pgm as rp
from benchmarks import harness
from benchmarks.harness import Result, agree, best_time, digits, job, model, our_time, random_rows
from rbm_pgm.core.arrays import all_states


def conditional_table(fields, states):
    table = fields @ states.T
    table -= np.logaddexp(0, fields).sum(axis=1, keepdims=True)
    return np.exp(table, out=table)


def dense_cd(rbm, data, k):
    v, h = map(all_states, rbm.shape)
    up = conditional_table(v @ rbm.weights + rbm.hidden_bias, h)
    down = conditional_table(h @ rbm.weights.T + rbm.visible_bias, v)
    start = law = np.bincount(data @ 2 ** np.arange(v.shape[1])[::-1], minlength=len(v)) / len(data)
    for _ in range(k):
        law = law @ up @ down
    return (v.T * (start - law)) @ expit(v @ rbm.weights + rbm.hidden_bias)


@job("expected CD-10, 14×13")
def cd_against_dense():
    rbm, data, found = model((14, 13, 1)), random_rows(100, 14), []
    ours = our_time(lambda: found.append(rp.expected_cd(rbm, data, 10).weights))
    peer = best_time(lambda: found.append(dense_cd(rbm, data, 10)))
    agree(found[0], found[-1])
    return Result(ours, peer, "dense numpy", faster=20)


@job("expected CD-10, 16×16")
def cd_against_products():
    rbm, data = model((16, 16, 1)), random_rows(100, 16)
    ours = our_time(lambda: rp.expected_cd(rbm, data, 10))
    left, right = np.random.default_rng(0).random((2, 256, 65536))
    peer = best_time(lambda: [left @ right.T for _ in range(20)])
    return Result(ours, peer, "its 20 bare products", within=3)


@job("expected CD-2, 18×18", 18, 18)
@job("expected CD-2, 6×24", 6, 24)
@job("expected CD-2, 24×6", 24, 6)
def cd_reach(m, n):
    rbm, data = model((m, n, 0.5)), random_rows(100, m)
    return Result(our_time(lambda: rp.expected_cd(rbm, data, 2)))


def numpy_quadrature(rbm, data):
    h, weights = all_states(rbm.shape[1]), rbm.weights
    fields = data @ weights + rbm.hidden_bias
    law, on = conditional_table(fields, h).mean(axis=0), expit(h @ weights.T + rbm.visible_bias)
    pairs = np.repeat((law @ on)[:, None] / 2, h.shape[1], axis=1)
    for j, (w, b) in enumerate(zip(weights.T, rbm.hidden_bias, strict=True)):
        spacing = 2 * math.pi / (max(b + w[w > 0].sum(), -b - w[w < 0].sum()) + 36)
        for node in np.arange(spacing / 2, 11, spacing):
            turned = on * np.exp(1j * node * w)
            factors = turned + (1 - on)
            whole = law * np.exp(1j * node * b) * factors.prod(axis=1)
            pairs[:, j] += (whole @ (turned / factors)).imag * spacing / math.sinh(math.pi * node)
    return data.T @ expit(fields) / len(data) - pairs


@job("expected CD-1, trained 784×10, 5,000 rows")
def wide_cd():
    rbm, data, found = model("models/mnist_10.npz"), digits(), []
    ours = our_time(lambda: found.append(rp.expected_cd(rbm, data).weights))
    peer = best_time(lambda: found.append(numpy_quadrature(rbm, data)))
    agree(found[0], found[-1])
    return Result(ours, peer, "the quadrature in numpy", faster=10)


@job("gradient, 6×4, one row")
def tiny_gradient():
    rbm, row = model((6, 4, 1)), random_rows(1, 6)[0]
    weights, a, b = rbm.weights, rbm.visible_bias, rbm.hidden_bias

    def enumerate_all():
        states = (np.arange(1024)[:, None] >> np.arange(10) & 1).astype(float)
        v, h = states[:, :6], states[:, 6:]
        logs = v @ a + h @ b + ((v @ weights) * h).sum(axis=1)
        p, means = np.exp(logs - logs.max()), expit(row @ weights + b)
        p /= p.sum()
        return np.outer(row, means) - (v.T * p) @ h, row - p @ v, means - p @ h

    ours = our_time(lambda: rp.likelihood_gradient(rbm, row), most=5000)
    agree(rp.likelihood_gradient(rbm, row).weights, enumerate_all()[0])
    return Result(ours, best_time(enumerate_all, most=5000), "numpy enumeration", within=5)


@job("`log_likelihood`, a million rows of 784 bytes")
def many_rows():
    rbm, data = model("models/mnist_20.npz"), random_rows(1_000_000, 784)
    ours = our_time(lambda: rp.log_likelihood(rbm, data))
    tenth = best_time(lambda: rp.log_likelihood(rbm, data[:100_000]))
    note = f"{harness.PEAKS[-1] - data.nbytes / 1e6:.0f} MB beyond the data"
    return Result(ours, tenth, "a tenth of the rows", within=11, note=note)


@job("`impute`, 1,000 half-missing digits, 784×16")
def missing():
    data = np.where(random_rows(1000, 784), digits()[:1000], np.nan)
    rbm = rp.train(digits(), 16, rng=0, epochs=10).rbm
    return Result(our_time(lambda: rp.impute(rbm, data)))


@job("PCD epoch, 500 hidden, batch 100", 500, 100)
@job("PCD epoch, 64 hidden, batch 10", 64, 10)
@job("PCD epoch, 16 hidden, batch 100", 16, 100)
def pcd(hidden, batch):
    data, epochs, found = digits(), 5, {}

    def ours():
        options = {"epochs": epochs, "batch_size": batch, "monitor": False}
        found["ours"] = rp.train(data, hidden, rng=0, **options).rbm

    def theirs():
        estimator = BernoulliRBM(hidden, batch_size=batch, n_iter=epochs, random_state=0)
        found["theirs"] = rp.from_sklearn(estimator.fit(data))

    seconds = our_time(ours) / epochs
    from sklearn.neural_network import BernoulliRBM

    peer = best_time(theirs) / epochs
    scores = [mean_log_likelihood(rbm, data) for rbm in found.values()]
    note = "log-likelihood {} against {}".format(*scores)
    return Result(seconds, peer, "scikit-learn", faster=2, note=note)


def mean_log_likelihood(rbm, data):
    if rbm.shape[1] <= 25:
        return f"{rp.log_likelihood(rbm, data).mean():.1f}"
    try:
        log_z = rp.ais(rbm, rng=0, seconds=10)
    except rp.ConvergenceError as error:
        log_z = error.best
    return f"{-rbm.free_energy(data).mean() - log_z.value:.0f} (AIS)"


@job("AIS, 100 chains × 1,000 steps, 784×500")
def annealing():
    rbm = model("models/mnistvh_CD25.npz")
    ours = our_time(lambda: rp.ais(rbm, rng=0, chains=100, steps=1000))
    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.partition_function.ais import compute_partition_function_ais

    parameters = rbm.weights, rbm.visible_bias, rbm.hidden_bias
    theirs = BBRBM(*(torch.tensor(x, dtype=torch.float32) for x in parameters))
    peer = best_time(lambda: compute_partition_function_ais(100, 1000, theirs))
    return Result(ours, peer, "rbms, float32", faster=3)
