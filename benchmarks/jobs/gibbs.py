"""Gibbs chains, inpainting and sampled CD, against float32 loops in torch, and against thrml."""

import time
import warnings
from functools import partial

import numpy as np

import rbm_pgm as rp
from benchmarks.harness import Result, best_time, digits, job, model, our_time
from benchmarks.jobs.sparse import chimera
from benchmarks.sharing import side_by_side

CHAINS, STEPS = 200, 200
TRAINED = "models/mnistvh_CD25.npz"


def torch_chains(rbm):
    """A float32 loop with a chain in each column, and sparse products if the model is sparse."""
    import torch

    weights, a, b = (
        torch.tensor(x, dtype=torch.float32)
        for x in (rbm.weights, rbm.visible_bias[:, None], rbm.hidden_bias[:, None])
    )
    up, down = weights.T.contiguous(), weights
    if not rbm.mask.all():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support")
        up, down = up.to_sparse_csr(), down.to_sparse_csr()

    def draw(bias, matrix, given):
        means = torch.addmm(bias, matrix, given).sigmoid_()
        return torch.rand_like(means).lt_(means)

    def run():
        visible = torch.rand(len(a), CHAINS).round_()
        for _ in range(STEPS):
            visible = draw(a, down, draw(b, up, visible))
        return visible.T.numpy()

    return run


def thrml_chains(rbm, steps):
    import jax
    from thrml import Block, SamplingSchedule, SpinNode, sample_states
    from thrml.models import IsingEBM, IsingSamplingProgram

    m, nodes = rbm.shape[0], [SpinNode() for _ in rbm.names]
    edges = [(nodes[i], nodes[j]) for i, j in rbm.edge_units]
    # In spins s = 2x − 1.
    sums = np.concatenate([rbm.weights.sum(axis=1), rbm.weights.sum(axis=0)])
    parameters = rbm.biases / 2 + sums / 4, rbm.edge_weights / 4, 1.0
    ising = IsingEBM(nodes, edges, *map(jax.numpy.array, parameters))
    blocks = [Block(nodes[m:]), Block(nodes[:m])]
    program = IsingSamplingProgram(ising, blocks, clamped_blocks=[])

    def chain(key):
        *keys, key = jax.random.split(key, 3)
        start = [jax.random.bernoulli(k, 0.5, (len(b),)) for k, b in zip(keys, blocks, strict=True)]
        schedule = SamplingSchedule(steps, 1, 1)
        return sample_states(key, program, schedule, start, [], blocks[1:])[0][0]

    compiled, keys = jax.jit(jax.vmap(chain)), jax.random.split(jax.random.key(0), CHAINS)
    return lambda: np.asarray(compiled(keys))


def same_means(ours, theirs):
    """Both are chains of one length from fair coins, so their laws are equal."""
    assert np.abs(ours.mean(axis=0) - theirs.mean(axis=0)).max() < 5 * np.sqrt(0.5 / CHAINS)


@job("Gibbs chains, 200 × 200 steps, Chimera 16×16", lambda: chimera(16), STEPS)
@job("Gibbs chains, 200 × 200 steps, random 784×500", (784, 500, 0.05), 2)
@job("Gibbs chains, 200 × 200 steps, trained 784×500", TRAINED, 2)
def chains(source, thrml_steps):
    """thrml is slow on dense models, where it is timed on a few steps and scaled."""
    rbm = model(source)
    ours = our_time(lambda: rp.gibbs(rbm, rng=0, chains=CHAINS, steps=STEPS), seconds=0.5)
    peers = {}
    for name, run, steps in (
        ("torch, float32", torch_chains(rbm), STEPS),
        ("thrml", thrml_chains(rbm, thrml_steps), thrml_steps),
    ):
        same_means(rp.gibbs(rbm, rng=0, chains=CHAINS, steps=steps).visible, run())
        peers[name] = best_time(run, seconds=0.5) * STEPS / steps
    fastest = min(peers, key=peers.get)
    note = "; ".join(f"{name} {seconds:.2g} s" for name, seconds in peers.items())
    return Result(ours, peers[fastest], fastest, faster=3, note=note)


@job("parallel tempering, 10 temperatures, Chimera 16×16", lambda: chimera(16))
@job("parallel tempering, 10 temperatures, random 20×20", (20, 20, 1.0))
@job("parallel tempering, 10 temperatures, random 784×500", (784, 500, 0.05))
@job("parallel tempering, 10 temperatures, trained 784×500", TRAINED)
def tempering(source):
    """The peer has as many plain chains as there are replicas."""
    run = partial(rp.gibbs, model(source), rng=0, steps=STEPS)
    ours = our_time(partial(run, chains=CHAINS, temperatures=10))
    return Result(ours, best_time(partial(run, chains=10 * CHAINS)), "plain chains", within=1.5)


def torch_inpainting(rbm, data, chains, steps):
    """The means of the lower halves, with the upper halves folded into the hidden biases."""
    import torch

    half = data.shape[1] // 2
    pulls = np.repeat(data[:, :half] @ rbm.weights[:half] + rbm.hidden_bias, chains, axis=0)
    weights, a, b = (
        torch.tensor(x, dtype=torch.float32)
        for x in (rbm.weights[half:], rbm.visible_bias[half:], pulls)
    )
    torch.manual_seed(0)
    visible, total = torch.zeros(len(b), half), torch.zeros(len(b), half)
    for step in range(steps):
        means = torch.addmm(b, visible, weights).sigmoid_()
        means = torch.addmm(a, torch.rand_like(means).lt_(means), weights.T).sigmoid_()
        visible = torch.rand_like(means).lt_(means)
        if step >= steps // 4:
            total += means
    return total.reshape(len(data), chains, half).mean(dim=1).numpy() / (steps - steps // 4)


@job("Gibbs inpainting of 1,000 half digits, 784×500")
def inpainting():
    """Accuracy is the distance to long chains on the first rows, which the loop is timed on.

    The loop runs 16 chains a row, as the default does, and its steps grow until it is as accurate.
    """
    rbm, data, judged = model(TRAINED), digits()[:1000].astype(float), 64
    data[:, 392:] = np.nan
    reference = rp.impute(rbm, data[:judged], method="gibbs", rng=1, steps=4000).value[:, 392:]

    def error(means):
        return np.sqrt(np.mean((means - reference) ** 2))

    began = time.perf_counter()
    estimate = rp.impute(rbm, data, method="gibbs", rng=0)
    ours, reached = time.perf_counter() - began, error(estimate.value[:judged, 392:])
    for steps in (64, 128, 192, 256, 384, 512, 768):
        began = time.perf_counter()
        theirs = error(torch_inpainting(rbm, data[:judged], 16, steps))
        peer = (time.perf_counter() - began) * len(data) / judged
        if theirs <= reached:
            break
    note = f"rms error {reached:.3f}, and the loop's {theirs:.3f} after {steps} steps; "
    note += f"{estimate.unsettled.sum()} rows unsettled"
    return Result(ours, peer, "torch, float32", faster=3, note=note)


@job("sampled CD-10, 5,000 digits, 784×500", 10)
@job("sampled CD-1, 5,000 digits, 784×500", 1)
def sampled_cd(k):
    rbm, data = model(TRAINED), digits()
    return Result(our_time(lambda: rp.sampled_cd(rbm, data, k, rng=0), seconds=0.5))


@job("two at once: sampled CD-10", "rp.sampled_cd(rbm, data > 0, 10, rng=0, chains=200)")
@job("two at once: Gibbs inpainting", "rp.impute(rbm, data, method='gibbs', rng=0)")
@job("two at once: Gibbs chains", "rp.gibbs(rbm, rng=0, steps=3000)")
def two_at_once(statement):
    setup = f"rbm = harness.model({TRAINED!r})\n"
    setup += "data = rp.gibbs(rbm, rng=0).visible.astype(float)\ndata[:, 392:] = np.nan"
    return side_by_side(setup, statement)
