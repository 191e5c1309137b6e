"""The compiled sweep, at the shapes and weights where its tables change form."""

import os
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracle import close, states
from scipy.special import expit, logsumexp, softmax
from scipy.stats import chi2

import rbm_pgm as rp
from rbm_pgm.engines import rates


def by_definition(rbm):
    """Hidden states, their log weights and visible fields, in extended precision."""
    hidden = states(rbm.shape[1])
    fields = (hidden @ rbm.weights.T + rbm.visible_bias).astype(np.longdouble)
    return hidden, np.logaddexp(0, fields).sum(axis=1) + hidden @ rbm.hidden_bias, fields


def compile_sweeps(patch, compiled):
    """Make the numpy route look far slower than the kernels, or far faster."""
    patch.setattr(rates, "SWEEP_PLAIN_CALL", 10.0 if compiled else 0.0)
    patch.setattr(rates, "SWEEP_PLAIN_TERM", 0.0)
    patch.setattr(rates, "SWEEP_PLAIN_STATE", 0.0)


@pytest.fixture(params=["compiled", "plain"])
def route(request, monkeypatch):
    compile_sweeps(monkeypatch, request.param == "compiled")


def check_against_definition(rbm):
    hidden, logs, fields = by_definition(rbm)
    log_z, p = float(logsumexp(logs)), softmax(logs).astype(float)
    on = expit(fields.astype(float))
    found = rp.infer(rbm, engine="sweep")
    close(found.log_z, log_z, log_z)
    # Weights near 1000 leave the log weights themselves some 1e-11 of rounding.
    scale = np.abs(logs).max() / 1e4
    close(found.marginals.visible, p @ on, scale)
    close(found.marginals.hidden, p @ hidden, scale)
    close(found.marginals.pairs, (on.T * p) @ hidden, scale)
    best = float((fields.clip(min=0).sum(axis=1) + hidden @ rbm.hidden_bias).max())
    close(-rbm.energy(*found.map()), best, best)
    likeliest = found.marginal_map(rbm.hidden_names[::-1])
    assert list(likeliest.values())[::-1] == hidden[logs.argmax()].tolist()
    close(rp.infer(rbm.T, engine="sweep").marginals.pairs, found.marginals.pairs.T, scale)


@pytest.mark.parametrize("shape", [(7, 7), (9, 8), (97, 9), (201, 11), (17, 16), (23, 17)])
@pytest.mark.parametrize("scale", [0.01, 1.0, 12.0, 50.0, 1000.0])
def test_every_shape_and_scale(route, shape, scale):
    check_against_definition(rp.RBM.random(*shape, rng=5, scale=scale))


def test_units_of_every_reach_in_one_model(route):
    rng = np.random.default_rng(0)
    reach = rng.choice([0.0, 0.1, 3.0, 30.0, 100.0, 1000.0], (150, 1))
    weights = -np.abs(rng.normal(size=(150, 9))) * reach
    biases = rng.choice([-900.0, -40.0, 0.0, 5.0], 150)
    check_against_definition(rp.RBM(weights, biases, rng.normal(size=9) + 20))


def test_large_terms_that_cancel_leave_a_small_log_z_exact(route):
    rbm = rp.RBM(np.full((3000, 8), -35.0), np.full(3000, -500.0), np.linspace(-1, 1, 8))
    p = rp.infer(rbm)
    close(p.log_z, np.logaddexp(0, rbm.hidden_bias).sum())
    on = expit(rbm.hidden_bias)
    close(p.entropy, -(on * np.log(on) + (1 - on) * np.log(1 - on)).sum())


@given(st.integers(0, 1000), st.sampled_from([0.5, 10.0, 100.0, 1000.0]))
def test_kernels_match_fifty_digits(seed, scale):
    rbm = rp.RBM.random(8, 7, seed, scale=scale)
    z = mpmath.fsum(
        mpmath.exp(mpmath.fdot(h, rbm.hidden_bias))
        * mpmath.fprod(
            1 + mpmath.exp(mpmath.fdot(h, w) + a)
            for w, a in zip(rbm.weights, rbm.visible_bias, strict=True)
        )
        for h in states(7)
    )
    with pytest.MonkeyPatch.context() as patch:
        compile_sweeps(patch, True)
        close(rp.infer(rbm).log_z, float(mpmath.log(z)), float(mpmath.log(z)) / 1000)


@pytest.mark.parametrize(
    ("visible", "hidden"),
    [
        ([], [17]),
        ([4], []),
        ([4], [3, 0]),
        ([9, 0, 2, 11, 5], [5, 1, 16, 2, 9]),
        ([], list(range(18))[::-1]),
        ([7], list(range(18))),
    ],
)
def test_joint_tables_across_slabs(visible, hidden):
    rbm = rp.RBM.random(19, 18, rng=2, scale=0.7)
    names = [f"h{j}" for j in hidden] + [f"v{i}" for i in visible]
    bits, logs, fields = by_definition(rbm)
    on, expected = expit(fields[:, visible].astype(float)), []
    cell = (bits[:, hidden] @ 2 ** np.arange(len(hidden))[::-1]).astype(int)
    for state in states(len(visible)):
        chance = np.where(state, on, 1 - on).prod(axis=1)
        expected.append(np.bincount(cell, softmax(logs).astype(float) * chance))
    close(rp.infer(rbm).table(names).ravel(), np.transpose(expected).ravel())


def test_samples_across_blocks_and_slabs_fit_the_table():
    rbm = rp.RBM.random(24, 23, rng=1, scale=0.3)
    p, count = rp.infer(rbm), 30_000
    draws = p.sample(count, rng=4)
    units = np.column_stack([draws.hidden[:, [0, 2, 6, 9, 22]], draws.visible[:, 3]])
    expected = p.table(["h0", "h2", "h6", "h9", "h22", "v3"]).ravel() * count
    found = np.bincount(units @ 2 ** np.arange(6)[::-1], minlength=64)
    assert chi2.sf(((found - expected) ** 2 / expected).sum(), 63) > 1e-4
    assert abs(np.corrcoef(draws.hidden[1:, 0], draws.hidden[:-1, 0])[0, 1]) < 4.5 / count**0.5


def test_a_processor_without_avx512_gives_the_same_answers(tmp_path):
    program = """
import networkx as nx, numpy as np, rbm_pgm as rp
from rbm_pgm._compiled.lanes import WIDE
assert WIDE == 8
for scale in (1, 40):
    rbm = rp.RBM.random(99, 16, 0, scale=scale)
    p, q = rp.infer(rbm, engine="sweep"), rp.infer(rbm, engine="tree")
    assert abs(p.log_z - q.log_z) < 1e-10 * abs(p.log_z)
    assert np.abs(p.marginals.pairs - q.marginals.pairs).max() < 1e-10
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=True)
