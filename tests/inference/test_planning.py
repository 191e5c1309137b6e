"""The plan and the budget tell the truth."""

import json
import subprocess
import sys

import numpy as np
import pytest

import rbm_pgm as rp

RBM = rp.RBM.random(6, 4, rng=0)


def test_the_plan_follows_the_evidence_and_the_budget():
    rbm = rp.RBM.random(60, 50, rng=0)
    assert rp.plan(rbm).engine is None
    assert rp.plan(rbm, budget=rp.Budget(seconds=np.inf)).engine == "sweep"
    clamped = rp.plan(rbm, {f"v{i}": 0 for i in range(50)})
    assert clamped.engine == "sweep"
    assert "2^10 states × 50 units" in str(clamped)


@pytest.mark.parametrize("budget", [rp.Budget(seconds=1e-6), rp.Budget(memory=1000)])
def test_the_budget_is_applied_on_access(budget):
    p = rp.infer(RBM, budget=budget)
    with pytest.raises(rp.TooLargeError, match="Ways forward"):
        _ = p.log_z


def test_huge_results_are_refused():
    p = rp.infer(rp.RBM.random(100, 2, rng=0))
    for ask in (lambda: p.query(p.rbm.names), lambda: p.sample(10**12)):
        with pytest.raises(rp.TooLargeError):
            ask()


def test_small_jobs_load_nothing_heavy():
    program = """
import sys, rbm_pgm as rp
from rbm_pgm.cli.main import main
rbm = rp.RBM.random(6, 4, 0)
p = rp.infer(rbm, {"v0": 1})
p.log_z, p.marginals, p.map(), p.sample(3), rp.likelihood_gradient(rbm, [0] * 6)
rp.expected_cd(rbm, [0] * 6), rp.plan(rbm), main(["query", "example", "v0", "h1"])
heavy = {"pgmpy", "numba", "pandas", "sklearn", "matplotlib"} & set(sys.modules)
assert not heavy, heavy
"""
    subprocess.run([sys.executable, "-c", program], check=True)


LAVISH, WIDE = rp.Budget(1e12, 1e18), rp.RBM.random(50, 20_000, rng=0)
ROWS = np.broadcast_to(np.zeros(50, np.uint8), (20_000_000, 50))


@pytest.mark.parametrize(
    "call",
    [
        lambda: rp.infer(rp.example_model(), budget=LAVISH).sample(10**12),
        lambda: rp.transition_matrix(rp.RBM.random(20, 2, rng=0), budget=LAVISH),
        lambda: rp.infer(WIDE, budget=LAVISH).table(WIDE.names[:40]),
        lambda: WIDE.hidden_given(ROWS),
        lambda: rp.predict_proba(WIDE, ROWS, WIDE.hidden_names[:9000], one_hot=True),
        lambda: rp.predict(WIDE, ROWS, WIDE.hidden_names),
    ],
)
def test_an_answer_too_large_for_the_machine_is_refused_under_any_budget(call):
    with pytest.raises(rp.TooLargeError):
        call()


def test_the_command_reports_seconds_in_json(command):
    costs = json.loads(command("plan", "example", "--json")[1])["costs"]
    expected = rp.plan(rp.example_model()).costs
    assert {name: cost["seconds"] for name, cost in costs.items()} == pytest.approx(
        {name: cost.seconds for name, cost in expected.items()}
    )


def test_a_dense_matrix_of_mostly_zeros_is_told_about_the_mask():
    rbm = rp.RBM(np.eye(60) + np.eye(60, k=1), np.zeros(60), np.zeros(60))
    with pytest.raises(rp.TooLargeError, match=r"rbm.replace\(mask=rbm.weights != 0\)"):
        rp.infer(rbm).map()
    assert rp.infer(rbm.replace(mask=rbm.weights != 0)).map().visible.all()
