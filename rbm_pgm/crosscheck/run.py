"""`crosscheck`: gather both sides' answers, and compare them."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from rbm_pgm._support.budget import Budget
from rbm_pgm._support.errors import TooLargeError
from rbm_pgm.adapters.embedding import Embedding, embed
from rbm_pgm.adapters.pgmpy.factors import read_factors
from rbm_pgm.crosscheck.case import Case
from rbm_pgm.crosscheck.comparisons import COMPARISONS, Comparison
from rbm_pgm.crosscheck.report import Crosscheck
from rbm_pgm.crosscheck.selection import Selection
from rbm_pgm.crosscheck.user import NotCheckable, User
from rbm_pgm.crosscheck.witness import Witness
from rbm_pgm.engines.registry import CHOICES, WITNESSES
from rbm_pgm.inference.question import ask
from rbm_pgm.model.inputs import Evidence, merge_evidence
from rbm_pgm.model.rbm import RBM, check_model

if TYPE_CHECKING:
    from rbm_pgm.adapters.pgmpy.classes import DiscreteMarkovNetwork

TOLERANCE = 1e-10
# Large parameters that cancel leave a rounding error of this share of their L1 norm, in any engine.
_ROUNDING = 8 * np.finfo(np.float64).eps


def crosscheck(
    rbm: RBM | DiscreteMarkovNetwork | Embedding,
    evidence: Evidence = None,
    data: Any = None,
    *,
    budget: Budget | None = None,
) -> Crosscheck:
    """Compare what a user gets with what independent witnesses work out.

    One side calls the public functions, with each fast engine. The other starts again from the
    stored parameters and the named evidence, and uses the definitions, pgmpy's variable elimination
    and plain enumeration. They are compared on the model's energies and conditionals, its networkx
    graph and pgmpy network, the answers of `infer` and, where that is affordable, the Gibbs chain
    and expected CD-k. The chance that right samples fail their test is below 1e-9.

    Parameters
    ----------
    rbm : RBM or pgmpy DiscreteMarkovNetwork
        The model, or any binary pairwise network. One that is no RBM gets hidden units as with
        `add_hidden=True`, and is compared on its own variables.
    evidence : mapping, optional
        As in `infer`.
    data : table of zeros and ones, optional
        Also compare the likelihood and its gradient and, on a few rows with missing cells, those
        with `impute` and the predictions. The chains of CD-k then start from these rows. Evidence
        plays no part in any of that.
    budget : Budget, optional
        Run every engine whose work fits in its time. By default, a witness that needs over a
        minute is run only if there is no check without it, and a second fast engine gets ten
        seconds and 0.5 GB. Optional work keeps to 1.5 GB, unless the budget states its own memory.

    Returns
    -------
    Crosscheck

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> check = rp.crosscheck(rp.example_model(), {"v0": 1}, rp.bars_and_stripes(3))
    >>> check.ok, check.max_error < 1e-12
    (True, True)
    """
    case = Case(*_as_network(rbm, evidence, data), data, budget)
    applicable = {
        category: rows for category, rows in COMPARISONS.items() if category.applies(case)
    }
    comparisons = [row for rows in applicable.values() for row in rows]
    categories = {row.name: category for category, rows in applicable.items() for row in rows}
    selection = Selection(case, categories, has_budget=budget is not None)
    results = _Results(case, selection.unchecked)
    results.compare_without_engines([c for c in comparisons if selection.engines.get(c.name) == []])

    log_z, seconds = {}, {}
    for engine in CHOICES:
        own = [row for row in comparisons if engine in selection.engines.get(row.name, ())]
        began = time.perf_counter()
        results.ask(engine, own)
        # "auto" is no engine. It is listed by what it ran, unless that has a row of its own.
        if own and (engine != "auto" or selection.auto_runs not in selection.engines["log Z"]):
            name = selection.auto_runs if engine == "auto" else engine
            log_z[name], seconds[name] = results.log_z[engine], time.perf_counter() - began
    for row in comparisons:
        results.compare(row)

    compared = [row for row in comparisons if row.name in results.errors]
    missing = [name for name in case.required if name not in results.errors]
    subjects: dict[str, list[str]] = {category.subject: [] for category in COMPARISONS}
    for name, category in categories.items():
        subjects[category.subject].append(name)
    return Crosscheck(
        errors={row.name: results.errors[row.name] for row in compared},
        tolerances={row.name: results.tolerance(row) for row in compared},
        log_z=log_z,
        seconds=seconds,
        skipped=selection.skipped,
        unchecked=results.unchecked,
        witnessed=not missing,
        advice=selection.advice or "; ".join(results.unchecked[name] for name in missing),
        subjects=subjects,
    )


class _Results:
    """The answers so far, and the disagreement on each quantity that has been compared."""

    def __init__(self, case: Case, unchecked: dict[str, str]) -> None:
        self._case, self.unchecked = case, dict(unchecked)
        self.errors: dict[str, float] = {}
        self.log_z: dict[str, float] = {}
        self._sizes: dict[str, float] = {}
        self._answers: dict[str, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))

    def compare_without_engines(self, rows: list[Comparison]) -> None:
        """Each is compared at once, so that large answers are not kept."""
        user, witness = User(self._case, "auto"), Witness(self._case, "enumeration")
        for row in rows:
            if self._ask_user(row, user):
                self._answers[row.name][1].append(row.witness(witness))
            self.compare(row)

    def ask(self, engine: str, rows: list[Comparison]) -> None:
        side = (Witness if engine in WITNESSES else User)(self._case, engine)
        for row in rows:
            if isinstance(side, User):
                self._ask_user(row, side)
            elif self._answers[row.name][0]:
                self._answers[row.name][1].append(row.witness(side))
            if row.name == "log Z":
                self.log_z[engine] = self._answers[row.name][engine in WITNESSES][-1]

    def compare(self, row: Comparison) -> None:
        users, witnesses = self._answers.pop(row.name, ([], []))
        if users and witnesses:
            self.unchecked.pop(row.name, None)
            self.errors[row.name] = row.distance(self._case, users, witnesses)
            self._sizes[row.name] = _size(users + witnesses) if row.in_logs else 0.0

    def tolerance(self, row: Comparison) -> float:
        """1e-10 · max(1, |log Z − log_constant|). For a log, |log Z| and its own size count too."""
        model, log_z = self._case.definition, list(self.log_z.values())
        size = max(1.0, _size([value - model.constant for value in log_z]))
        if row.in_logs:
            size = max(size, _size(log_z), self._sizes[row.name])
        return TOLERANCE * size + _ROUNDING * model.parameter_l1_norm

    def _ask_user(self, row: Comparison, user: User) -> bool:
        try:
            self._answers[row.name][0].append(row.user(user))
        except (TooLargeError, NotCheckable) as refusal:
            # Drop the message's advice, which is for a direct caller of the refusing function.
            self.unchecked[row.name] = str(refusal).partition("; ")[0]
            return False
        return True


def _size(answers: list[Any]) -> float:
    """The least magnitude of any answer, so that a wildly wrong one cannot widen a tolerance."""
    sizes = (float(np.abs(answer).max(initial=0)) for answer in answers)
    return min(filter(math.isfinite, sizes), default=0.0)


def _as_network(model: Any, evidence: Evidence, data: Any) -> tuple[Embedding, Evidence]:
    if isinstance(model, Embedding):
        return model, evidence
    if not hasattr(model, "get_factors"):
        return Embedding.of_rbm(check_model(model)), evidence
    pairwise = read_factors(model)[0]
    network = embed(pairwise, compact=data is None)
    if hasattr(evidence, "items"):
        evidence = {str(variable): state for variable, state in dict(evidence or {}).items()}
    if pairwise.pins:
        given = ask(network.rbm, evidence).evidence
        evidence = merge_evidence(pairwise.pins.items(), given.items())
    return network, evidence
