"""`python -m benchmarks.reports.estimates [WORD...]`: estimated costs against measured ones.

There is a case for each engine and task, and for each public function that a budget can refuse.
Each runs in a process of its own. Its estimate is the largest cost that its budget was asked about
and allowed.
"""

import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import networkx as nx
import numpy as np
import scipy.sparse

import rbm_pgm as rp
from benchmarks.harness import model, on_graph, peak_megabytes, random_rows
from benchmarks.jobs.sparse import chimera, local_fields

ENGINE_CASES = [
    ("sweep", "300×27", (300, 27, 0.2)),
    ("sweep", "30×29", (30, 29, 2)),
    ("sweep", "20×20000", (20, 20000, 0.05)),
    ("sweep", "500×22, scale 200", (500, 22, 200)),
    ("tree", "23×23 grid", lambda: on_graph(nx.grid_2d_graph(23, 23))),
    ("tree", "Chimera 5×5", lambda: chimera(5)),
    ("tree", "5×5 fields", lambda: local_fields(22, 5, 2)),
    ("tree", "200×19", (200, 19, 1)),
    ("pgmpy", "500×14", (500, 14, 1)),
    ("pgmpy", "19×19 grid", lambda: on_graph(nx.grid_2d_graph(19, 19))),
    ("enumeration", "200×19", (200, 19, 1)),
]


def answer_of(engine, task, rbm, budget):
    answer = getattr(rp.infer(rbm, engine=engine, budget=budget), task)
    return answer() if callable(answer) else answer


def banded(m, n, offsets):
    mask = scipy.sparse.diags_array([1.0] * len(offsets), offsets=offsets, shape=(m, n))
    return lambda: rp.RBM.random(m, n, rng=0, mask=mask)


def slowly_mixing():
    couplings = np.random.default_rng(0).normal(size=(16, 12))
    return rp.from_ising(1.5 * couplings, np.zeros(16), np.zeros(12))


def on_rows(function, count, gaps=0.0, **options):
    """A call on random rows, with this share of their cells missing."""

    def call(rbm, budget):
        rows = random_rows(count, rbm.shape[0])
        is_missing = np.random.default_rng(1).random(rows.shape) < gaps
        rows = np.where(is_missing, np.nan, rows) if gaps else rows
        return function(rbm, rows, **options, budget=budget)

    return call


def posterior(question):
    return lambda rbm, budget: question(rp.infer(rbm, budget=budget))


def torch_gradient(rbm, budget):
    import torch

    arrays = rbm.weights, rbm.visible_bias, rbm.hidden_bias
    rp.torch_log_z(*(torch.tensor(x, requires_grad=True) for x in arrays), budget=budget).backward()


def drop_in(rbm, budget):
    inference = rp.RBMInference(rp.to_markov_network(rbm), budget=budget)
    return inference.query(rbm.names[:5], joint=False)


LABELS, SUMMED = [f"v{k}" for k in range(100, 4100)], {"missing": "marginalize"}
LIBRARIES = {"torch": "torch", "RBMInference": "rbm_pgm.adapters.pgmpy.classes"}
CASES = {
    f"{engine}, {label}, {task}": (source, partial(answer_of, engine, task))
    for engine, label, source in ENGINE_CASES
    for task in ("log_z", "marginals", "map")
} | {
    "`covariance`, 300×18": ((300, 18, 0.1), posterior(lambda p: p.covariance())),
    "`table`, 100×22": ((100, 22, 0.3), posterior(lambda p: p.table(p.rbm.names[:6]))),
    "`sample`, 784×22": ((784, 22, 0.1), posterior(lambda p: p.sample(100_000))),
    "`visible_entropy`, 22×40": ((22, 40, 0.3), posterior(lambda p: p.visible_entropy)),
    "`mutual_information`, 300×11": ((300, 11, 0.3), posterior(lambda p: p.mutual_information)),
    "`kl_divergence`, 500×10": (
        (500, 10, 0.3),
        lambda p, budget: rp.kl_divergence(p, p.tempered(0.5), budget=budget),
    ),
    "`RBMInference`, 100×26": ((100, 26, 0.3), drop_in),
    "`log_likelihood`, 300×16, gaps": (
        (300, 16, 0.2),
        on_rows(rp.log_likelihood, 2000, 0.5, **SUMMED),
    ),
    "`likelihood_gradient`, 100×15, gaps": (
        (100, 15, 0.2),
        on_rows(rp.likelihood_gradient, 30_000, 0.07, **SUMMED),
    ),
    "`likelihood_gradient`, ambient, gaps": (
        banded(300, 240, [-1, 0, 1]),
        on_rows(rp.likelihood_gradient, 10, 0.8, ambient=True, **SUMMED),
    ),
    "`impute`, 300×14": ((300, 14, 0.1), on_rows(rp.impute, 2000, 0.5)),
    "`predict`, 8 targets": (
        (200, 300, 0.1),
        on_rows(rp.predict, 5000, targets=[f"v{k}" for k in range(8)]),
    ),
    "`predict_proba`, 4,000 labels": (
        (4100, 300, 0.05),
        on_rows(rp.predict_proba, 200, targets=LABELS, one_hot=True),
    ),
    "`predict_proba`, a ladder of 40,000": (
        banded(20_000, 20_000, [-1, 0, 1]),
        on_rows(rp.predict_proba, 60, targets=["v5", "v6", "v900"]),
    ),
    "`likelihood_hessian`, 300×12": ((300, 12, 0.1), on_rows(rp.likelihood_hessian, 1000)),
    "`fisher_information`, 19×15": ((19, 15, 0.3), rp.fisher_information),
    "`torch_log_z`, 784×24": ((784, 24, 0.1), torch_gradient),
    "`transition_matrix`, 11×12": ((11, 12, 1), rp.transition_matrix),
    "`chain_law`, 15×15": ((15, 15, 1), on_rows(rp.chain_law, 100, k=10)),
    "`expected_cd`, 500×11": ((500, 11, 0.3), on_rows(rp.expected_cd, 1000)),
    "`cd_bias`, 13×12": ((13, 12, 1), on_rows(rp.cd_bias, 40)),
    "`spectral_gap`, slowly mixing 16×12": (slowly_mixing, rp.spectral_gap),
    "`spectral_gap`, 16×14": ((16, 14, 1), rp.spectral_gap),
    "`spectral_gap`, weak 15×14": ((15, 14, 0.05), rp.spectral_gap),
    "`spectral_gap`, ferromagnet 15×14": (
        lambda: rp.from_ising(np.full((15, 14), 0.3), np.zeros(15), np.zeros(14)),
        rp.spectral_gap,
    ),
    "`spectral_gap`, cold ladder 14×14": (
        lambda: banded(14, 14, [-1, 0, 1])().tempered(6),
        rp.spectral_gap,
    ),
    "`marginal_map`, 100×22": (
        (100, 22, 0.3),
        posterior(lambda p: p.marginal_map(p.rbm.names[:8])),
    ),
    "`train`, exact, 60×14": (
        (60, 1, 1),
        on_rows(lambda _, rows, budget: rp.train(rows, 14, "exact", 0, budget=budget), 2000),
    ),
}


class RecordingBudget(rp.Budget):
    allowed: ClassVar = []

    def allows(self, cost):
        if is_allowed := super().allows(cost):
            self.allowed.append(cost)
        return is_allowed


def measure(name):
    (source, call), budget = CASES[name], RecordingBudget()
    rbm = model(source)
    # A process has these once, whatever it asks. Those that an engine needs are in its estimate.
    for library in ("pandas", *(module for key, module in LIBRARIES.items() if key in name)):
        import_module(library)
    before = resident_megabytes()
    call(rbm, budget=budget)
    memory, cost = peak_megabytes() - before, max(budget.allowed)
    most_memory = max(each.memory for each in budget.allowed)
    # The first call has loaded the libraries, which an estimate counts apart.
    began, _ = time.perf_counter(), call(rbm, budget=budget)
    seconds = time.perf_counter() - began
    times = f"{seconds:.2f} s | {cost.seconds / seconds:.2f}"
    print(f"| {name} | {times} | {memory:.0f} MB | {most_memory / 1e6:.0f} MB |")


def resident_megabytes():
    """The memory now in use, which also becomes the high-water mark."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()


if sys.argv[1:2] == ["--one"]:
    measure(sys.argv[2])
else:
    print("| Case | Time | Estimated over measured | Memory | Estimated |", flush=True)
    for name in CASES:
        if any(word in name for word in sys.argv[1:] or [""]):
            subprocess.run([sys.executable, "-m", __spec__.name, "--one", name], check=True)
