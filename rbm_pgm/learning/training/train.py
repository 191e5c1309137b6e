"""`train`: from its arguments to the settings, a run and its record."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import numpy as np

from rbm_pgm._support import checks
from rbm_pgm._support.budget import Budget, budget_or_default
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.parallel import single_threaded_blas
from rbm_pgm._support.text import listing
from rbm_pgm.inference.question import Question, ask
from rbm_pgm.learning.training.auto import AutoSettings
from rbm_pgm.learning.training.examples import Examples, with_means
from rbm_pgm.learning.training.history import Monitor, Training, what_to_record
from rbm_pgm.learning.training.methods import METHOD_NAMES, METHODS, TrainingSettings, given_options
from rbm_pgm.model.columns import were_never_named
from rbm_pgm.model.inputs import rows_for, wanted_by
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows
from rbm_pgm.model.statistics import check_room_for_gradient

_DEFAULT_HIDDEN = 16
# Small random weights break the symmetry between the hidden units.
_FIRST_WEIGHT_SCALE = 0.01


def train(
    data: Any,
    n_hidden: int | None = None,
    method: str = "auto",
    rng: checks.Seed = None,
    *,
    row_weights: Any = None,
    missing: str = "error",
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    decay: bool = True,
    k: int = 1,
    temperatures: int | None = None,
    weight_decay: float | None = None,
    centred: bool = True,
    mask: Any = None,
    start: RBM | None = None,
    validation: Any = None,
    monitor: bool | None = None,
    callback: Callable[[int, RBM], object] | None = None,
    budget: Budget | None = None,
) -> Training:
    """Fit an RBM to rows of zeros and ones. Ctrl-C ends the run and keeps the model so far.

    Parameters
    ----------
    data : array, lists, DataFrame or scipy sparse matrix
        One row for each observation. Columns' names become the visible units' names.
        A column of two words, such as no and yes or blue and red, gives its unit's `state_names`.
    n_hidden : int, optional
        That of `start` or `mask` by default, else 16.
    method : {"auto", "exact", "jump", "pcd", "pt", "cd", "expected-cd"}, default "auto"
        "exact" is L-BFGS on the exact gradient over all rows. "jump" is PCD whose chains can jump
        between modes, "pt" is parallel tempering, and "expected-cd" is CD without sampling noise.
        These all return their last model, and name in `choices` any option they have no use for.
        "auto" takes "exact" if that is cheap and there is no `batch_size` or `learning_rate`, and
        else "jump". It guards against overfitting, and returns the best model in its history.
        If it takes "exact" and has neither `validation` nor `start`, it returns the last.
    rng : int or numpy Generator, optional
        The source of randomness.
    row_weights : (rows,) array, optional
        Non-negative weights. "auto" takes whole numbers as counts of observations. A Series is
        matched to a DataFrame's rows by index.
    missing : {"error", "marginalize"}, default "error"
        Whether NaN cells are refused, or summed out: exactly by "exact", and else by chains.
    epochs : int, optional
        Passes over the data. By default enough for 10,000 updates, or 500 L-BFGS iterations;
        "auto" goes on to convergence or to a limit of work, and `choices` says which.
    batch_size : int, optional
        Rows for each update, and the number of persistent chains; 100 by default.
    learning_rate : float, optional
        The first step size, on the mean update of a batch. By default it is set from the spread
        of the data.
    decay : bool, default True
        Let the learning rate fall linearly to 0.
    k : int, default 1
        Gibbs steps for each update.
    temperatures : int, optional
        For "pt", the replicas of each chain, at evenly spaced β from 1 to 0; 10 by default.
    weight_decay : float, optional
        λ in the penalty λ/2 · ΣW². By default "auto" chooses it, and the others take 1e-4.
    centred : bool, default True
        Take steps in coordinates in which each unit is measured from its mean.
    mask : (m, n) array or scipy sparse matrix of booleans, optional
        The allowed edges. The other weights stay exactly 0.
    start : RBM, optional
        A model to continue from. It supplies the mask, and the names of units and states.
    validation : rows, optional
        Rows to score in the history and not to train on. They decide which epoch is best.
        Where "auto" cross-validates the weight decay, 200 or more of them replace its folds.
    monitor : bool, optional
        Whether the history has exact likelihoods. By default it does if they are cheap.
    callback : callable, optional
        Called as `callback(epoch, rbm)` after each epoch. Returning True ends the run.
    budget : Budget, optional
        The limit on each exact step, and on a whole exact run if `epochs` is not given.

    Returns
    -------
    Training
        The model as `.rbm`, with the history and what was chosen.

    Raises
    ------
    InputError
        If a cell is neither 0 nor 1, or an argument is out of range.
    TooLargeError
        If an exact method, or `monitor=True`, is beyond the budget.
    ConvergenceError
        If the parameters diverge.

    References
    ----------
    Hinton (2002). Training products of experts by minimizing contrastive divergence.

    Tieleman (2008). Training restricted Boltzmann machines using approximations to the likelihood
    gradient.

    Desjardins and others (2010). Parallel tempering for training of restricted Boltzmann machines.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> run = rp.train([[0, 0, 0], [1, 1, 1]], n_hidden=2, row_weights=[300, 100], rng=0)
    >>> rp.infer(run.rbm).marginals.visible.round(2).tolist()
    [0.25, 0.25, 0.25]
    """
    is_auto = checks.one_of(method, "method", METHOD_NAMES) == "auto"
    generator, budget = checks.generator(rng), budget_or_default(budget)
    if not (callback is None or callable(callback)):
        raise InputError(f"callback must be a function of an epoch and a model, not {callback!r}")
    rows = rows_for(start, data, row_weights, missing)
    examples = Examples.of(rows, budget)
    if start is None:
        rbm = new_model(examples, rows.names, n_hidden, mask, generator)
        rbm = rbm.replace(state_names={rbm.names[k]: pair for k, pair in rows.state_names.items()})
    else:
        rbm = _continued_model(start, rows, n_hidden, mask)
    check_room_for_gradient(rbm)
    held_out, scored = None, [examples]
    if validation is not None:
        held_out = Examples.of(rows_for(rbm, validation, None, missing, "validation"))
        scored.append(held_out)
    prior, choices = ask(rbm, budget=budget), _state_choices(rbm, rows)

    given = given_options(
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        decay=decay,
        k=k,
        temperatures=temperatures,
        weight_decay=weight_decay,
        centred=centred,
    )
    auto = AutoSettings(prior, start is None, examples, given) if is_auto else None
    settings = auto.settings if auto else METHODS[method].settings(examples, given)
    choices += [auto.reason] if auto else []
    for name in settings.method.unused(given):
        choices.append(f"Did not use {name}={given[name]}, as this method has no such setting.")
    if epochs is None:
        _afford_default_run(prior, examples, settings)
    tables, spacing = what_to_record(prior, scored, settings, monitor)
    if held_out and not tables:
        why = "the likelihood is expensive at this size" if monitor is None else "monitor=False"
        choices.append(f"The validation rows are not in the history and chose no epoch, as {why}.")

    record, interrupted = Monitor(prior, tables, spacing, callback), False
    try:
        with all_blas_single_threaded():
            if auto and weight_decay is None:
                choices.append(auto.choose_weight_decay(held_out, generator))
                settings = auto.settings
            if math.isinf(settings.weight_decay):
                independent = prior.replace(rbm=with_means(rbm, examples.pooled_means))
                record = Monitor(independent, tables, spacing, callback)
            else:
                settings.method.fit(prior, examples, settings, generator, record)
                record.record()
                choices.append(_why_it_stopped(record, settings, epochs is None))
    except KeyboardInterrupt:
        interrupted = True
        record.record(exact=False)
    # L-BFGS ends at its best penalised likelihood, and an earlier step that fits better has only
    # overshot. But a user's own start may fit better than the penalty allows, and is then kept.
    is_plain_lbfgs = not settings.method.has_batches and validation is None and start is None
    return record.result(settings, choices, interrupted, is_auto and not is_plain_lbfgs)


def all_blas_single_threaded() -> AbstractContextManager[None]:
    """L-BFGS and numba use scipy's own copy of BLAS, which can be limited only once loaded."""
    import_module("scipy.linalg")
    return single_threaded_blas()


def _afford_default_run(start: Question, examples: Examples, settings: TrainingSettings) -> None:
    """Each step has the budget to itself, but nobody should wait for days unasked."""
    method = settings.method
    if method.exact_cost is None:
        return
    step = method.exact_cost(start, examples, settings)
    count = method.steps if method.has_batches else settings.epochs
    ways = "set epochs=; " if start.budget.allows(step) else ""
    ways += 'use fewer hidden units; use method="auto"'
    job = f"training by {method.name} for the default {count:,} steps"
    start.budget.require(step.times(count), job, ways)


def _why_it_stopped(record: Monitor, settings: TrainingSettings, is_default: bool) -> str:
    epochs = f"{record.last[0]:,} epoch{'s' * (record.last[0] != 1)}"
    if record.was_stopped:
        return f"The callback ended the run after {epochs}."
    if record.last[0] < settings.epochs:
        return f"Converged after {epochs}."
    if is_default:
        return f"Stopped at the limit of work, {epochs}; set epochs= to go further."
    return f"Stopped at the limit that was given, {epochs}."


def new_model(
    examples: Examples,
    names: Sequence[str] | None,
    n_hidden: int | None,
    mask: Any,
    rng: np.random.Generator,
) -> RBM:
    """Nearly independent columns, each with its own mean."""
    if n_hidden is None:
        n_hidden = _DEFAULT_HIDDEN if np.ndim(mask) != 2 else np.shape(mask)[1]
    shape = examples.cells.shape[1], checks.whole_number(n_hidden, "n_hidden")
    noise = RBM.random(*shape, rng, scale=_FIRST_WEIGHT_SCALE, mask=mask)
    return with_means(noise.replace(visible_names=names, hidden_names=None), examples.means)


def _continued_model(start: RBM, rows: Rows, n_hidden: int | None, mask: Any) -> RBM:
    """`start`, with the columns' names if it has none of its own."""
    if n_hidden not in (None, start.shape[1]):
        raise InputError(
            f"n_hidden={n_hidden} was passed, but the starting model has {start.shape[1]} hidden "
            "units; leave one of them out"
        )
    is_in_order = list(rows.reader.columns) == list(range(rows.width)) and not start.pinned
    if is_in_order and len(rows.names or ()) == rows.width and were_never_named(wanted_by(start)):
        start = start.replace(visible_names=rows.names)
    return start if mask is None else start.replace(mask=mask)


def _state_choices(rbm: RBM, rows: Rows) -> list[str]:
    """For `Training.choices`: which word of each two-valued column became which state."""
    units: dict[tuple[str, str], list[str]] = {}
    for column, pair in rows.state_names.items():
        units.setdefault(pair, []).append(rbm.names[column])
    return [
        f"In {listing(names)}, state 0 is {off!r} and state 1 is {on!r}."
        for (off, on), names in units.items()
    ]
