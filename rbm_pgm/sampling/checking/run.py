"""`check_samples`: the checks that a model's size allows, run and put together."""

from numbers import Real
from typing import Any

import numpy as np

from rbm_pgm._support.budget import Budget, budget_or_default
from rbm_pgm._support.checks import Seed, generator
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm.model.inputs import Evidence, observed_states
from rbm_pgm.model.rbm import RBM, check_model
from rbm_pgm.model.reductions import clamp_states
from rbm_pgm.sampling.checking import modes
from rbm_pgm.sampling.checking.findings import bonferroni
from rbm_pgm.sampling.checking.mixing import measure_mixing
from rbm_pgm.sampling.checking.modes import Reference, reference_marginals
from rbm_pgm.sampling.checking.reading import SampleRows, read_samples
from rbm_pgm.sampling.checking.report import SampleCheck
from rbm_pgm.sampling.checking.residuals import check_residuals
from rbm_pgm.sampling.checking.samples import Samples, across_layers, make_samples, within_layer
from rbm_pgm.sampling.checking.temperature import check_temperature

# What the marginals may cost on one core. It is fixed, so that no machine changes a verdict.
MARGINALS_BUDGET = Budget(seconds=10.0, memory=1e9)
DEFAULT_LEVEL = 0.01


def check_samples(
    rbm: RBM,
    visible: Any,
    hidden: Any = None,
    evidence: Evidence = None,
    level: float = DEFAULT_LEVEL,
    *,
    independent: bool = False,
    budget: Budget | None = None,
    rng: Seed = 0,
) -> SampleCheck:
    """Test whether rows could have come from a model, at any size.

    Each unit is tested against its law given the other layer, which needs no Z. The marginals,
    and with them the weights of the modes, are compared with the exact ones or else with those of
    `approximate`. If the budget allows neither, the verdict says that only local tests were made.

    Parameters
    ----------
    rbm : RBM
        The model that the sampler should follow.
    visible : array, DataFrame, States or dimod.SampleSet
        Rows in time order, or (chains, draws, units), with any burn-in left out. Cells are 0/1,
        ±1 or state names. It may hold the hidden units too, by name or after the visible ones.
        A `SampleSet`'s counts are taken as independent draws.
    hidden : array or DataFrame, optional
        The hidden states of the same draws. Without them, states are drawn from p(h | v).
    evidence : mapping, optional
        The units that the sampler holds fixed. Their columns may be left out.
    level : float, default 0.01
        The most often that a sound sampler is to be rejected.
    independent : bool, default False
        Take the rows as independent draws whose order means nothing, as when they are sorted.
    budget : Budget, optional
        What the marginals may cost on one core; 10 seconds and 1 GB by default.
    rng : int or numpy Generator, default 0
        For the hidden states that are not given, for annealing, and for the exact samples used in
        comparison.

    Returns
    -------
    SampleCheck
        With `.ok`, `.rejected`, `.verdict`, `.p_value`, `.beta`, `.ess` and `.worst`. Neither ok
        nor rejected means inconclusive: under 200 effective samples, or a chain that is stuck.

    Raises
    ------
    InputError
        If the rows do not fit the model, or a cell is not a state of its unit.

    References
    ----------
    J. Besag, "Statistical analysis of non-lattice data", The Statistician 24 (1975).

    C. J. Geyer, "Practical Markov chain Monte Carlo", Statistical Science 7 (1992).

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM.random(8, 4, rng=0)
    >>> visible, hidden = rp.infer(rbm).sample(20_000, rng=1)
    >>> rp.check_samples(rbm, visible, hidden).verdict
    'consistent'
    >>> weights = rbm.weights.copy()
    >>> weights[2, 1] += 0.5
    >>> check = rp.check_samples(rbm.replace(weights=weights), visible, hidden)
    >>> check.verdict, "v2" in check.worst[0].units
    ('rejected', True)
    """
    budget = MARGINALS_BUDGET if budget is None else budget
    observed = observed_states(check_model(rbm), evidence)
    if isinstance(level, bool) or not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must be a number between 0 and 1, such as 0.01, not {level!r}")
    budget, rng = budget_or_default(budget), generator(rng)
    samples = read_samples(rbm, observed, visible, hidden, independent, rng)
    free = clamp_states(rbm, observed)
    reference = reference_marginals(free, budget, rng)
    return run_checks(free, samples, reference, float(level), rng)


@single_threaded_blas()
def run_checks(
    rbm: RBM,
    samples: SampleRows,
    reference: Reference | str,
    level: float,
    rng: np.random.Generator,
) -> SampleCheck:
    """For a model without evidence, and rows that are already checked."""
    draws = make_samples(rbm, samples.visible, samples.hidden, samples.chains, rng)
    energies, mirrors = modes.energies_and_mirrors(draws)
    mixing = measure_mixing(draws, energies)
    residuals = check_residuals(draws, mixing)
    of_beta, beta = check_temperature(
        draws, mixing.batches, residuals.inflation, residuals.residual_time
    )
    scored = [samples.evidence, of_beta, *residuals.scored]
    scored.append(modes.check_mirror(draws, mixing, energies, mirrors))

    unchecked, means, divergence, variation = _unchecked_faults(draws), None, None, None
    if isinstance(reference, str):
        unchecked["the weights of modes, but for mirror images"] = reference
    else:
        of_marginals, sample_means = modes.check_marginals(draws, mixing, reference)
        scored, means = scored + of_marginals, (reference.units, sample_means)
    if modes.can_list_states(rbm):
        of_states, divergence, variation = modes.check_states(draws, mixing)
        scored.append(of_states)
    elif rbm.shape[0]:
        unchecked["faults that show only in three or more units"] = "too many states to list"

    checks, worst = bonferroni(scored, len(mixing.batches), level)
    return SampleCheck(
        level=level,
        beta=beta,
        ess=mixing.ess,
        chains=draws.chains,
        draws=draws.count,
        moves=mixing.moves,
        checks=checks,
        worst=worst,
        unchecked=unchecked,
        kl_divergence=divergence,
        total_variation=variation,
        response=residuals.response,
        free_energies=energies.reshape(draws.chains, -1) - rbm.log_constant,
        means=means,
        reference=None if isinstance(reference, str) else reference.kind,
    )


def _unchecked_faults(draws: Samples) -> dict[str, str]:
    faults = {}
    if draws.hidden_is_drawn and draws.rbm.shape[1]:
        faults["the sampler's hidden states"] = "they were not given, and were drawn from p(h | v)"
    if across_layers(draws.rbm).listed is not None:
        faults["visible and hidden units without an edge"] = "there are too many such pairs"
    if any(within_layer(len(layer.names)).listed is not None for layer, _ in draws.tested):
        faults["independence, but of each unit and the next"] = "a layer has too many pairs"
    return faults
