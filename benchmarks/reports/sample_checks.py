"""How often `check_samples` rejects sound samplers, and faulty ones.

`python -m benchmarks.reports.sample_checks [sound] [faulty] [held-out] [annealed] [RUNS]`. Without
a word it runs everything. The held-out kinds had no part in the design of the checks.
"""

import sys
from functools import cache, partial

import networkx as nx
import numpy as np

import rbm_pgm as rp
from benchmarks import samplers
from benchmarks.harness import on_graph
from benchmarks.samplers import gibbs, metropolis, record
from rbm_pgm.model.inputs import observed_states
from rbm_pgm.sampling.checking.modes import reference_marginals
from rbm_pgm.sampling.checking.reading import read_samples
from rbm_pgm.sampling.checking.run import MARGINALS_BUDGET, run_checks

LEVEL, MODELS_A_KIND, FIRST_SEED = 0.01, 4, 100
marginals_of = cache(
    partial(reference_marginals, budget=MARGINALS_BUDGET, rng=np.random.default_rng(0))
)


def check(rbm, visible, hidden=None, evidence=None):
    """As `check_samples`, but each model's marginals are found once."""
    rng, free = np.random.default_rng(0), rp.clamp(rbm, evidence)
    samples = read_samples(rbm, observed_states(rbm, evidence), visible, hidden, False, rng)
    return run_checks(free, samples, marginals_of(free), LEVEL, rng)


def magnet(m, n, coupling):
    return rp.from_ising(np.full((m, n), coupling), np.zeros(m), np.zeros(n))


def dense(rng, scale=1.0):
    return rp.RBM.random(16, 8, rng, scale=scale)


def frozen(rng):
    rbm = dense(rng)
    return rbm.replace(visible_bias=rng.choice([-1, 1], 16) * rng.uniform(3, 14, 16))


def lattice(rng):
    rbm = on_graph(nx.grid_2d_graph(8, 8))
    return rp.RBM.random(*rbm.shape, rng, scale=1.5, mask=rbm.mask)


def rare_excursions(rng):
    """Pairs of units that hold each other on, seldom and for some dozens of steps."""
    biases = rng.uniform(-9.5, -7.5, (2, 6))
    return rp.RBM(np.diag(rng.uniform(10, 12, 6)), *biases)


def example(rng):
    return rp.example_model().tempered(rng.uniform(0.5, 0.8))


def exact(rbm, runs, rng, draws=10_000, evidence=None):
    posterior = rp.infer(rbm, evidence)
    return ((*posterior.sample(draws, rng), evidence) for _ in range(runs))


def chains(rbm, runs, rng, sampler=gibbs, count=1, draws=10_000, **thinning):
    """Each run is some chains, started from exact samples."""
    start = rp.infer(rbm).sample(runs * count, rng)
    layers = record(sampler(rbm, start, rng), draws, **thinning)
    return zip(*(np.split(layer, runs) for layer in layers), strict=True)


def observed(rbm, runs, rng):
    evidence = {str(name): int(rng.integers(2)) for name in rng.choice(rbm.names, 6, replace=False)}
    return exact(rbm, runs, rng, evidence=evidence)


def interleaved(rbm, runs, rng):
    for run in chains(rbm, runs, rng, metropolis, count=50, draws=400, every=4):
        yield [layer.transpose(1, 0, 2).reshape(20_000, -1) for layer in run]


def uneven_metropolis(rbm, start, rng):
    rates = 30 ** rng.random(len(rbm.names))
    return metropolis(rbm, start, rng, rates / rates.sum())


def independence_metropolis(rbm, start, rng):
    return samplers.independence_metropolis(rbm, start, rng, rp.infer(rbm).marginals.units)


# For each kind: how a model is made, and how runs are drawn from it.
SOUND = {
    "exact": (dense, exact),
    "one long chain": (partial(dense, scale=1.8), chains),
    "500 chains of 20 draws": (partial(dense, scale=1.8), partial(chains, count=500, draws=20)),
    "nearly frozen units": (frozen, chains),
    "evidence": (dense, observed),
    "sparse mask": (lattice, partial(chains, count=4, draws=2500)),
    "50 chains interleaved": (dense, interleaved),
}
SOUND_HELD_OUT = {
    "Metropolis, every flip kept": (dense, partial(chains, sampler=metropolis, draws=30_000)),
    "Metropolis at uneven rates": (frozen, partial(chains, sampler=uneven_metropolis, every=4)),
    "independence Metropolis": (dense, partial(chains, sampler=independence_metropolis)),
    "parallel tempering on a magnet": (
        lambda rng: magnet(10, 6, rng.uniform(0.3, 0.5)),
        partial(chains, sampler=samplers.tempering, burn_in=200),
    ),
    "a magnet that seldom turns": (lambda rng: magnet(10, 6, rng.uniform(0.2, 0.26)), chains),
    "rare long excursions": (rare_excursions, chains),
    "the example model": (example, chains),
    "400 exact draws": (dense, partial(exact, draws=400)),
}
# For each fault: the sampler, and the units to blame.
FAULTY = {
    "β = 1.03": (samplers.too_cold, ()),
    "β = 0.97": (samplers.too_hot, ()),
    "one weight off by 0.5": (samplers.wrong_weight, ("v3", "h2")),
    "two units share a random number": (samplers.shared_number, ("v3", "v7")),
    "a 4-bit generator": (samplers.four_bits, ()),
    "a 4-bit generator, centred": (partial(samplers.four_bits, offset=0.5), ()),
    "both layers updated at once": (samplers.both_at_once, ()),
    "probabilities fed back": (samplers.probabilities_fed_back, ()),
}
FAULTY_HELD_OUT = {
    "one bias off by 0.2": (samplers.wrong_bias, ("v3",)),
    "one unit at β = 1.25": (samplers.one_cold_unit, ("v3",)),
    "one hidden unit shown a step late": (samplers.stale_unit, ("h2",)),
    "weights rounded to eighths": (samplers.rounded_weights, ()),
    "probit for logistic": (samplers.probit, ()),
    "fields clipped at ±3": (samplers.clipped_fields, ()),
    "0.5% of units misread": (samplers.misread, ()),
    "random numbers used for two steps": (samplers.numbers_used_twice, ()),
    "both layers use the same numbers": (samplers.reseeded_each_step, ()),
    "one step from a random state": (samplers.restarted, ()),
}


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*cells):
    print()
    show(*cells)
    show(*["---"] * len(cells))


def count(checks, holds):
    """With both layers, and then with the visible layer alone."""
    return " / ".join(str(sum(map(holds, side))) for side in zip(*checks, strict=True))


def covers(check, beta=1.0):
    return check.beta.interval[0] <= beta <= check.beta.interval[1]


def sound(kinds, runs):
    head("Sound sampler", "Runs", "Rejected", "Inconclusive", "β covered", "Median ESS")
    for seed, (name, (make_model, make_runs)) in enumerate(kinds.items(), start=FIRST_SEED):
        rng, checks = np.random.default_rng(seed), []
        for _ in range(MODELS_A_KIND):
            rbm = make_model(rng)
            for v, h, *evidence in make_runs(rbm, runs // MODELS_A_KIND, rng):
                checks.append((check(rbm, v, h, *evidence), check(rbm, v, None, *evidence)))
        rejected = count(checks, lambda check: check.rejected)
        inconclusive = count(checks, lambda check: check.verdict == "inconclusive")
        ess = np.median([both.ess for both, _ in checks])
        show(name, len(checks), rejected, inconclusive, count(checks, covers), f"{ess:,.0f}")


def faulty(kinds, runs):
    """50,000 draws of 64×24 models, as 100 chains after a burn-in."""
    head("Fault", "Runs", "Rejected", "Units named first")
    models = [rp.RBM.random(64, 24, seed, scale=s) for seed, s in enumerate((0.2, 0.3, 0.4, 0.5))]
    for seed, (name, (sampler, guilty)) in enumerate(kinds.items(), start=FIRST_SEED):
        rng, checks = np.random.default_rng(seed), []
        for rbm in models * (runs // len(models)):
            start = [rng.random((100, units)) < 0.5 for units in rbm.shape]
            v, h = record(sampler(rbm, start, rng), 500, burn_in=100)
            checks.append((check(rbm, v, h), check(rbm, v)))
        named = count(checks, lambda c, guilty=guilty: set(guilty) <= set(c.worst[0].units))
        show(
            name, len(checks), count(checks, lambda check: check.rejected), named if guilty else ""
        )


def one_mode(runs):
    head("One chain in one mode of a ferromagnet", "Runs", "Rejected")
    for m, n, coupling in ((8, 8, 0.6), (64, 24, 0.08), (64, 24, 1.0), (200, 100, 0.02)):
        rbm, rng = magnet(m, n, coupling), np.random.default_rng(0)
        layers = record(gibbs(rbm, [np.ones((runs, m)), np.ones((runs, n))], rng), 5000, 20)
        checks = [(check(rbm, v, h), check(rbm, v)) for v, h in zip(*layers, strict=True)]
        rejected = count(checks, lambda check: check.rejected)
        show(f"{m}×{n}, J = {coupling}", runs, rejected)


def past_exact_reach(runs):
    """Two 30×30 magnets. The first is held up by a field, and the second is free to turn."""
    head("Chains, against annealed marginals", "Runs", "Rejected", "Only local tests")
    rng, found = np.random.default_rng(FIRST_SEED), {}
    for _ in range(runs):
        one, field = magnet(30, 30, rng.uniform(0.08, 0.2)), np.repeat([1.0, 0.0], 30)
        biases = np.tile(one.visible_bias, 2) + field, np.tile(one.hidden_bias, 2)
        rbm = rp.RBM(np.kron(np.eye(2), one.weights), *biases)
        for name, up in (("right weights", 0.5), ("70% in one mode", 0.7), ("one mode", 1.0)):
            start = np.ones((5000, 60))
            start[:, 30:] = rng.random((5000, 1)) < up
            states = rp.gibbs(rbm, rng=rng, steps=20, start=start)
            found.setdefault(name, []).append((check(rbm, *states), check(rbm, states.visible)))
    for name, checks in found.items():
        show(name, runs, count(checks, lambda c: c.rejected), count(checks, lambda c: c.is_local))


def other_temperatures(runs):
    head("Exact samples at β", "Runs", "β covered", "Median standard error")
    for beta in (0.3, 0.97, 2.0):
        rng, checks = np.random.default_rng(0), []
        for rbm in (dense(rng) for _ in range(MODELS_A_KIND)):
            for v, h, _ in exact(rbm.tempered(beta), runs // MODELS_A_KIND, rng, draws=4000):
                checks.append((check(rbm, v, h), check(rbm, v)))
        errors = np.median([[check.beta.stderr for check in pair] for pair in checks], axis=0)
        covered = count(checks, partial(covers, beta=beta))
        show(beta, len(checks), covered, " / ".join(f"{error:.3f}" for error in errors))


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if not word.isdecimal()] or [
        "sound",
        "faulty",
        "held-out",
        "annealed",
    ]
    runs = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 200)
    print("Counts are with both layers given / with the visible layer alone.")
    if "sound" in words:
        sound(SOUND, runs)
        other_temperatures(runs)
    if "faulty" in words:
        faulty(FAULTY, runs // 5)
        one_mode(runs // 10)
    if "held-out" in words:
        sound(SOUND_HELD_OUT, runs)
        faulty(FAULTY_HELD_OUT, runs // 5)
    if "annealed" in words:
        past_exact_reach(runs // 10)
