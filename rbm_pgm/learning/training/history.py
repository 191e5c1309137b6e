"""The record of a training run, with the exact likelihood wherever that is cheap."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbm_pgm._support.budget import Cost, in_turn
from rbm_pgm._support.text import Printable, Table
from rbm_pgm.engines.base import LOG_Z
from rbm_pgm.inference.question import Question
from rbm_pgm.learning.likelihood import row_log_likelihoods, row_terms_cost
from rbm_pgm.learning.training.examples import Examples
from rbm_pgm.learning.training.methods import TrainingSettings, is_cheap
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.rows import Rows

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("epoch", "seconds", "train_log_likelihood", "validation_log_likelihood")
# Efforts: of one likelihood that counts as cheap, and of all those in a history by default.
_CHEAP_LIKELIHOOD, _MONITORING_EFFORT = 0.1, 1.5
_FEWEST_RECORDS, _MOST_RECORDS = 15, 200


@dataclass(frozen=True, repr=False, eq=False)
class Training(Printable):
    """What `train` returns. Printed, it shows the choices made and the best and last epochs.

    Attributes
    ----------
    rbm : RBM
        The trained model.
    history : DataFrame
        `epoch`, `seconds`, `train_log_likelihood` and `validation_log_likelihood`: exact means,
        or NaN where not computed. It has the start, the end, and at most 200 epochs between.
    interrupted : bool
        Whether Ctrl-C ended the run.
    method : str
        The method that was used, which is never "auto".
    weight_decay : float
        The weight decay that was used. It is infinite if "auto" kept to independent columns.
    epoch : int
        The epoch that `rbm` is from.
    best_epoch : int or None
        The epoch in `history` with the highest likelihood: of the validation rows if there are
        any, and else of the training rows. None if no likelihood is known.
    choices : tuple of str
        A sentence each: the states of two-valued columns, what "auto" chose and why, any options
        that had no effect, and why the run stopped.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> run = rp.train(rp.bars_and_stripes(3), n_hidden=6, rng=0)
    >>> run.method, run.rbm.shape
    ('exact', (9, 6))
    """

    rbm: RBM
    history: pd.DataFrame
    interrupted: bool
    method: str
    weight_decay: float
    epoch: int
    best_epoch: int | None
    choices: tuple[str, ...]

    def _sections(self) -> list[str | Table]:
        known = self.history.dropna(axis="columns", how="all").set_index("epoch")
        shown = {"start": 0, "best": self.best_epoch, "last": known.index[-1]}
        rows = [
            [name, str(epoch), *(f"{value:.6g}".replace("nan", "") for value in known.loc[epoch])]
            for name, epoch in shown.items()
            if epoch is not None
        ]
        state, (m, n) = "Interrupted training" if self.interrupted else "Training", self.rbm.shape
        title = f"{state} of a {m}×{n} RBM by {self.method}; the model is from epoch {self.epoch}"
        return [title, Table(("", "epoch", *known.columns), rows), *self.choices]


class Monitor:
    """Watches a run: gathers its history, keeps its best and last models, and tells `callback`.

    `tables` has the training rows and then any validation rows, or nothing if no likelihood is
    wanted. The last of them decides which model is best. `spacing` is the epochs between rows.
    `see` is due after `every` epochs, and keeps the epoch and its model as `last`.
    """

    def __init__(
        self,
        start: Question,
        tables: list[Rows],
        spacing: int,
        callback: Callable[[int, RBM], object] | None,
    ) -> None:
        self._start, self._tables, self._callback = start, tables, callback
        self._spacing, self.every = spacing, 1 if callback else spacing
        self._began = time.perf_counter()
        self._rows: dict[int, tuple[float, ...]] = {}
        self.last: tuple[int, RBM] = 0, start.rbm
        self._best: tuple[int, RBM] | None = None
        self._best_score = -math.inf
        self.was_stopped = False
        self.record()

    def see(self, epoch: int, rbm: RBM) -> bool:
        """Take the model of an epoch, and say whether to stop."""
        self.last = epoch, rbm
        if epoch % self._spacing == 0:
            self.record()
        answer = self._callback(epoch, rbm) if self._callback else None
        self.was_stopped = isinstance(answer, bool | np.bool_) and bool(answer)
        return self.was_stopped

    def record(self, exact: bool = True) -> None:
        """Give the last model a row, unless its epoch has one."""
        epoch, rbm = self.last
        if epoch in self._rows:
            return
        prior, tables = self._start.replace(rbm=rbm), self._tables if exact else []
        means = [float(rows.shares @ row_log_likelihoods(prior, rows)) for rows in tables]
        row = epoch, time.perf_counter() - self._began, *means, math.nan, math.nan
        self._rows[epoch] = row[: len(COLUMNS)]
        if means and means[-1] >= self._best_score:
            self._best, self._best_score = self.last, means[-1]

    def result(
        self, settings: TrainingSettings, choices: list[str], interrupted: bool, wants_best: bool
    ) -> Training:
        import pandas as pd

        epoch, rbm = self._best if wants_best and self._best else self.last
        history = pd.DataFrame(list(self._rows.values()), columns=COLUMNS)
        used, best = (settings.method.name, settings.weight_decay), self._best and self._best[0]
        return Training(rbm, history, interrupted, *used, epoch, best, tuple(choices))


def what_to_record(
    start: Question, tables: list[Examples], settings: TrainingSettings, asked: bool | None
) -> tuple[list[Rows], int]:
    """`tables` and `spacing` for a `Monitor`, where `asked` is the option `monitor`."""
    if asked:
        job = "the likelihood of a {}×{} model".format(*start.rbm.shape)
        start.budget.require(
            start.cost(LOG_Z), job, "use fewer hidden units; leave out monitor=True"
        )
    is_exact = not settings.method.has_batches  # Beside an exact gradient, a likelihood is cheap.
    wanted = (is_exact or likelihood_is_cheap(start)) if asked is None else asked
    rows, records = [table.distinct_rows for table in tables if wanted], _MOST_RECORDS
    if asked is None and rows:
        affordable = round(_MONITORING_EFFORT / _likelihood_cost(start, *rows).effort)
        records = min(max(affordable, _FEWEST_RECORDS), _MOST_RECORDS)
        rows = rows if is_exact or likelihood_is_cheap(start, *rows) else []
    return rows, math.ceil(settings.epochs / records)


def likelihood_is_cheap(start: Question, *tables: Rows) -> bool:
    """Whether log Z, and the sums over any gaps in the tables, can be found again and again."""
    return is_cheap(_likelihood_cost(start, *tables), _CHEAP_LIKELIHOOD, start.budget)


def _likelihood_cost(start: Question, *tables: Rows) -> Cost:
    gaps = [row_terms_cost(start, rows) for rows in tables if rows.allow_missing]
    return in_turn([start.cost(LOG_Z), *gaps])
