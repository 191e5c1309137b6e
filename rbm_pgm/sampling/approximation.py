"""`approximate`: log Z, marginals and samples of a model of any size, from one population."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import Array, frozen, places_in
from rbm_pgm._support.budget import power_of_two, require_room
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm._support.text import Printable, Table, excerpt
from rbm_pgm.model.conditionals import hidden_means
from rbm_pgm.model.estimate import Estimate
from rbm_pgm.model.inputs import FREE, Evidence, named_evidence, observed_states, unit_indices
from rbm_pgm.model.rbm import RBM, check_model
from rbm_pgm.model.records import Marginals, States
from rbm_pgm.model.reductions import clamp_states
from rbm_pgm.sampling.annealing.adaptive import DEFAULT_CHAINS
from rbm_pgm.sampling.annealing.ais import smaller_layer_hidden, trusted_population
from rbm_pgm.sampling.annealing.population import Population, systematic_picks
from rbm_pgm.sampling.gibbs import run_chains

# Draws that are copies of one chain are made to differ by this many Gibbs steps.
_DECORRELATION_STEPS = 100
# Probabilities err together when a mode is misweighed, so one unlucky run misses nearly all of
# them. Their errors are widened by this factor to make such runs rare.
_JOINT_WIDENING = 1.25
# The memory for each unit of a draw and for each entry of a table, with their temporaries.
_BYTES_PER_DRAWN_CELL, _BYTES_PER_ENTRY = 8, 64
# States are made float64 this many at a time.
_BLOCK_CELLS = 1 << 20


def approximate(
    rbm: RBM,
    evidence: Evidence = None,
    rng: checks.Seed = None,
    *,
    chains: int = DEFAULT_CHAINS,
    effort: float = 1.0,
    seconds: float | None = None,
    threads: int | None = None,
) -> Approximation:
    """Estimates with error bars, for a model of any size. They are not exact.

    Chains are annealed as in `ais`. Their weights give each mode its due, which plain Gibbs chains
    do not.

    Parameters
    ----------
    rbm : RBM
        The model.
    evidence : mapping, optional
        The state of any units of either layer, by name.
    rng : int or numpy Generator, optional
        The source of randomness. A seed fixes the result, whatever the load or the threads.
    chains : int, default 1000
        The least number of chains in the population, which has 256 or more, and on a cold lattice
        thousands. The errors fall as its square root.
    effort : float, default 1
        Multiplies the work allowed for finding a run that can be trusted.
    seconds : float, optional
        Give up after this time, not counting the first call's compilation. It changes no result.
    threads : int, optional
        One a core by default.

    Returns
    -------
    Approximation

    Raises
    ------
    ConvergenceError
        If the work or the time runs out first. Its `best` is the log Z so far, if there is one.
    TooLargeError
        If the chains are past their limit.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> a = rp.approximate(rp.RBM.random(60, 60, rng=0, scale=0.2), {"v0": 1}, rng=0)
    >>> a.log_z.stderr < 0.05, a.marginals.value.visible[0].item()
    (True, 1.0)
    """
    observed = observed_states(check_model(rbm), evidence)
    model = clamp_states(rbm, observed)
    population = trusted_population(model, rng, chains, effort, seconds, threads)
    return Approximation(rbm, observed, model, population, threads)


class Approximation(Printable):
    """An RBM's distribution given evidence, as weighted chains. Made by `approximate`.

    Attributes
    ----------
    rbm : RBM
    evidence : dict
        The observed units and their states, as 0 and 1.
    log_z : Estimate of a float
        The log of the sum of exp(−E) over the states that agree with the evidence.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM.random(12, 8, rng=0)
    >>> marginals, exact = rp.approximate(rbm, rng=0).marginals, rp.infer(rbm).marginals
    >>> bool((abs(marginals.value.units - exact.units) < 4 * marginals.stderr.units).all())
    True
    """

    def __init__(
        self, rbm: RBM, observed: Array, clamped: RBM, population: Population, threads: int | None
    ) -> None:
        self.rbm, self.evidence = rbm, named_evidence(rbm, observed)
        self.log_z = population.log_z_estimate
        self._observed, self._population, self._threads = observed, population, threads
        self._model = smaller_layer_hidden(clamped)
        # The unit of `rbm` that each of the population's columns stands for.
        self._is_transposed = self._model is not clamped
        self._free = np.roll(
            np.flatnonzero(observed == FREE), -clamped.shape[0] * self._is_transposed
        )

    @cached_property
    def marginals(self) -> Estimate[Marginals]:
        """P(unit = 1) for every unit, and E[v_i h_j] on the edges. Observed units have no error."""
        units = np.stack([self._observed, np.zeros(len(self._observed))])
        with single_threaded_blas():
            found = np.array(self._population.probabilities(self._marginal_sums))
        units[:, self._free] = found[:, : len(self._free)]
        means, errors = units
        first, second = self.rbm.edge_units.T
        # With an end observed, an edge's mean is a multiple of the other end's.
        edges = np.stack([means[first] * means[second], np.zeros(len(first))])
        edges[1] = means[first] * errors[second] + errors[first] * means[second]
        inner = np.flatnonzero((self._observed[first] == FREE) & (self._observed[second] == FREE))
        if self._is_transposed:
            inner = inner[np.lexsort((first[inner], second[inner]))]
        edges[:, inner] = found[:, len(self._free) :]
        units[1] *= _JOINT_WIDENING
        edges[1] *= _JOINT_WIDENING
        value, stderr = (Marginals(self.rbm, *parts) for parts in zip(units, edges, strict=True))
        return self._population.estimate(value, stderr, is_probability=True)

    def table(self, units: Iterable[str]) -> Estimate[Array]:
        """The joint probabilities of some units.

        Parameters
        ----------
        units : list of str
            Any units of either layer, observed or not.

        Returns
        -------
        Estimate
            Of an array with one axis of length 2 for each unit, in the order asked.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> a = rp.approximate(rp.example_model(), {"v0": 1}, rng=0)
        >>> a.table(["v0", "h0"]).value.sum(axis=1).round(9).tolist()
        [0.0, 1.0]
        """
        asked = np.array(unit_indices(self.rbm.names, units), dtype=np.intp)
        if not len(asked):
            raise InputError("name at least one unit")
        size = power_of_two(len(asked)) * _BYTES_PER_ENTRY
        require_room(size, f"a table of 2^{len(asked)} entries", "ask for fewer units")
        states, table = self._observed[asked], np.zeros((2,) * (1 + len(asked)))
        possible = tuple(slice(None) if state == FREE else state for state in states)
        free = asked[states == FREE]
        if len(free):
            table[(slice(None), *possible)] = self._joint(places_in(self._free, free))
        else:
            table[(0, *possible)] = 1.0
        table[1] *= _JOINT_WIDENING
        value, stderr = frozen(table)
        return self._population.estimate(value, stderr, is_probability=True)

    def sample(self, count: int, rng: checks.Seed = None) -> States:
        """Approximate draws: chains picked by their weights, and moved on by 100 Gibbs steps.

        All draws share the population's error. However many are taken, they tell the modes'
        weights no better than `log_z.ess` independent ones would.

        Parameters
        ----------
        count : int
            How many.
        rng : int or numpy Generator, optional
            The source of randomness.

        Returns
        -------
        States
            One draw a row.

        Raises
        ------
        TooLargeError
            If the draws would not fit in memory.

        Examples
        --------
        >>> import rbm_pgm as rp
        >>> a = rp.approximate(rp.example_model(), {"v0": 1}, rng=0)
        >>> a.sample(4, rng=0).visible[:, 0].tolist()
        [1, 1, 1, 1]
        """
        count, generator = checks.whole_number(count, "count", 0), checks.generator(rng)
        size = _BYTES_PER_DRAWN_CELL * count * (len(self._observed) + 1)
        require_room(size, f"{count:,} draws", "ask for fewer at a time")
        states = np.tile(self._observed, (count, 1))
        if count:
            picks = generator.permutation(
                systematic_picks(self._population.shares, count, generator)
            )
            first = self._population.states[picks, : self._model.shape[0]]
            states[:, self._free] = run_chains(
                self._model, first, _DECORRELATION_STEPS, generator, self._threads
            )
        return States(self.rbm, states)

    def _marginal_sums(self, chains: Array) -> Array:
        """Over some chains, the weighted sums of each unit's and each edge's conditional mean.

        A mean given the other layer varies less than the state. An edge's is P(v_i = 1 | h) h_j.
        """
        model, (rows, columns) = self._model, self._model.edges
        sums = np.zeros(len(self._free) + model.n_edges)
        for part in np.array_split(chains, -(-len(chains) * len(self._free) // _BLOCK_CELLS) or 1):
            shares, states = self._population.shares[part], self._population.states[part]
            visible, hidden = np.split(states.astype(np.float64), [model.shape[0]], axis=1)
            chances = shares[:, None] * hidden_means(model.T, hidden)
            if isinstance(model.couplings.operator, np.ndarray):
                edges = (chances.T @ hidden)[model.mask]
            else:
                edges = np.einsum("ce,ce->e", chances[:, rows], hidden[:, columns])
            sums += np.concatenate(
                [chances.sum(axis=0), shares @ hidden_means(model, visible), edges]
            )
        return sums

    def _joint(self, columns: Array) -> tuple[Array, Array]:
        """The joint probabilities of some of the population's columns, and their errors."""
        population, shape = self._population, (2,) * len(columns)
        cells = np.ravel_multi_index(tuple(population.states[:, columns].T), shape)
        # Only the cells that some chain is in are summed, and one more that stands for the rest.
        seen, places = np.unique(cells, return_inverse=True)
        found = population.probabilities(
            lambda chains: np.bincount(places[chains], population.shares[chains], len(seen) + 1)
        )
        value, stderr = (np.full(shape, each[-1]) for each in found)
        value.flat[seen], stderr.flat[seen] = found[0][:-1], found[1][:-1]
        return value, stderr

    def _sections(self) -> list[str | Table]:
        (m, n), log_z = self.rbm.shape, self.log_z
        title = f"Approximation of a {m}×{n} RBM, {len(self.evidence)} observed, not exact: "
        title += f"log Z = {log_z.value:.8g} ± {log_z.stderr:.2g}"
        columns = self.marginals.value.units, self.marginals.stderr.units
        header = "P(unit = 1)", "standard error"
        return [title, excerpt("unit", self.rbm.names, header, lambda i, j: f"{columns[j][i]:.3g}")]
