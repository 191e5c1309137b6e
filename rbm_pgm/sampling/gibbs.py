"""Block Gibbs chains, plain or with parallel tempering."""

from threading import Event
from typing import Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.arrays import VECTOR, Array
from rbm_pgm._support.budget import require_room
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.progress import progress
from rbm_pgm.model.inputs import FREE, Evidence, observed_states, rows_for
from rbm_pgm.model.rbm import RBM, check_model, derive
from rbm_pgm.model.records import States
from rbm_pgm.model.reductions import clamp_states
from rbm_pgm.sampling.kernel.layout import new_chains, new_streams, pack_weights
from rbm_pgm.sampling.kernel.threads import chains_per_block, in_chunks, over_chains, step_seconds

_DEFAULT_CHAINS = 100
# The int32 result, and the int8 arrays that it is made from.
_BYTES_PER_CELL = 7
# The state and field of a unit, in each of a few threads.
_BYTES_PER_REPLICA_CELL = 40


def gibbs(
    rbm: RBM,
    evidence: Evidence = None,
    rng: checks.Seed = None,
    chains: int | None = None,
    steps: int = 1000,
    start: Any = None,
    temperatures: int = 1,
) -> States:
    """Run independent block Gibbs chains on a model of any size, and return where they end.

    Nothing is claimed about mixing: a chain may never leave the mode that it first falls into.
    `infer(rbm).sample` gives exact draws, `approximate(rbm).sample` weighs the modes of larger
    models, and `check_samples` tests draws.

    Parameters
    ----------
    rbm : RBM
        The model.
    evidence : mapping, optional
        Units of either layer to hold, by name. They are held whatever `start` says of them.
    rng : int or numpy Generator, optional
        The source of randomness. A seed gives the same states on any number of threads.
    chains : int, optional
        By default 100, or one for each row of a table given as `start`.
    steps : int, default 1000
        Each draws the hidden layer given the visible, and then the visible given the hidden.
    start : array-like, DataFrame or States, optional
        The visible units' first state: one row for all the chains, or one row for each. An earlier
        result continues its chains. By default each unit starts as a fair coin.
    temperatures : int, default 1
        With more than 1, each chain uses parallel tempering: it has this many replicas, at evenly
        spaced β from 1 to 0, and neighbours may swap after each step. That lets it cross between
        modes. Every replica begins at the chain's start, and the one at β = 1 is returned.

    Returns
    -------
    States
        The last state of each chain, one a row, with the observed units in their places.

    Raises
    ------
    InputError
        If an argument is not valid, or `start` has neither one row nor `chains` rows.
    TooLargeError
        If the states would not fit in memory.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rbm = rp.RBM.random(784, 500, rng=0, scale=0.05)
    >>> states = rp.gibbs(rbm, {"v0": 1}, rng=0, chains=4, steps=50)
    >>> states.hidden.shape, states.visible[:, 0].tolist()
    ((4, 500), [1, 1, 1, 1])
    >>> rp.gibbs(rbm, rng=1, steps=50, start=states).visible.shape
    (4, 784)

    Two modes of equal weight, which plain chains do not cross between:

    >>> magnet = rp.RBM([[8.0] * 4] * 4, [-16.0] * 4, [-16.0] * 4)
    >>> for count in (1, 10):
    ...     ends = rp.gibbs(magnet, rng=0, chains=2000, start=[1] * 4, temperatures=count)
    ...     print(ends.visible.mean().round(1))
    1.0
    0.5
    """
    observed = observed_states(check_model(rbm), evidence)
    steps, generator = checks.whole_number(steps, "steps"), checks.generator(rng)
    first, count = _starts(rbm, start, chains)
    temperatures, units = checks.whole_number(temperatures, "temperatures"), len(observed)
    what = f"a chain at {temperatures:,} temperatures"
    require_room(_BYTES_PER_REPLICA_CELL * temperatures * (units + 2 * VECTOR), what, "use fewer")
    what, size = f"{count:,} chains of {units:,} units", _BYTES_PER_CELL * units + 8 * temperatures
    require_room(count * size, what, "run fewer chains at a time")

    free, smaller = observed == FREE, clamp_states(rbm, observed)
    if first is None:
        first = generator.integers(0, 2, (count, smaller.shape[0]), dtype=np.int8)
    else:
        first = np.broadcast_to(first[:, free[: rbm.shape[0]]], (count, smaller.shape[0]))
    ends = run_chains(smaller, first, steps, generator, temperatures=temperatures)
    if free.all():
        return States(rbm, ends)
    states = np.tile(observed, (count, 1))
    states[:, free] = ends
    return States(rbm, states)


def _starts(rbm: RBM, start: Any, chains: int | None) -> tuple[Array | None, int]:
    """The rows of `start`, and how many chains to run."""
    count = _DEFAULT_CHAINS if chains is None else checks.whole_number(chains, "chains")
    if start is None:
        return None, count
    if isinstance(start, States):
        # Its layers are the model's own, so it does not matter if they were guessed.
        rbm, start = derive(rbm, layers_guessed=False), start.visible
    rows = rows_for(rbm, start, label="start")
    if chains is None and not rows.single:
        count = rows.count
    if rows.count not in (1, count):
        raise InputError(
            f"start has {rows.count} rows for {count} chains; give one row for all the chains or "
            "one for each, or leave out chains"
        )
    return rows.to_array(), count


def run_chains(
    rbm: RBM,
    first: Array,
    steps: int,
    rng: "np.random.Generator",
    threads: int | None = None,
    temperatures: int = 1,
) -> Array:
    """The int8 states of all units after `steps` steps from each visible row of `first`."""
    from rbm_pgm.sampling.kernel.steps import new_ladder, sweep_replicas

    (m, n), packed, count = rbm.shape, pack_weights(rbm), len(first)
    streams, ends = new_streams(count * temperatures, rng), np.empty((count, m + n), np.int8)
    seconds, stop = temperatures * step_seconds(packed), Event()

    def work(place: slice) -> None:
        size = place.stop - place.start
        replicas = new_chains(packed, streams.reshape(temperatures, count)[:, place].ravel())
        replicas.visible.states[:, :m] = np.tile(first[place], (temperatures, 1))
        ladder = new_ladder(size, temperatures)
        for chunk in in_chunks(steps, seconds * size, stop):
            sweep_replicas(packed, replicas, ladder, chunk)
            report(chunk * size)
        coldest = ladder.replicas[0]
        ends[place, :m] = replicas.visible.states[coldest, :m]
        ends[place, m:] = replicas.hidden.states[coldest, :n]

    with progress("Gibbs chains", count * steps, count * steps * seconds) as report:
        block = max(chains_per_block(packed, count * temperatures) // temperatures, 1)
        list(over_chains(work, count, steps * seconds, block, stop, threads))
    return ends
