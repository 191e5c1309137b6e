"""The commands that ask about one model: crosscheck, query, plan and solve."""

import math
import sys
from argparse import Namespace
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

import rbm_pgm as rp
from rbm_pgm.cli import inputs
from rbm_pgm.cli.outputs import estimate_fields, report
from rbm_pgm.core.errors import InputError, RBMError
from rbm_pgm.core.text import Table
from rbm_pgm.inference.planning import plan_for
from rbm_pgm.inference.posterior import Posterior
from rbm_pgm.io.uai import file_order

_DISAGREE, _NOT_CHECKED = 1, 3
_MOST_PRINTED_UNITS = 20


def crosscheck(arguments: Namespace) -> int:
    rbm, evidence = inputs.model_and_evidence(arguments)
    data = None
    if arguments.data:
        data = inputs.data(arguments, arguments.data, inputs.with_known_layers(rbm))
    check = rp.crosscheck(rbm, evidence, data, budget=inputs.budget(arguments))
    summary = {key: getattr(check, key) for key in ("ok", "verdict", "max_error", "engines")}
    report(arguments, summary | vars(check), lambda: check)
    return 0 if check.ok else _NOT_CHECKED if check.agree else _DISAGREE


def plan(arguments: Namespace) -> None:
    with inputs.posterior(arguments, *inputs.model_and_evidence(arguments)) as posterior:
        made = plan_for(posterior, arguments.task)
    costs = {name: cost._asdict() for name, cost in made.costs.items()}
    report(arguments, {"task": made.task, "engine": made.engine, "costs": costs}, lambda: made)


def query(arguments: Namespace) -> None:
    if len(arguments.units) > _MOST_PRINTED_UNITS:
        raise InputError(f"a printed table has at most {_MOST_PRINTED_UNITS} units; use rp.infer")
    with inputs.posterior(arguments, *inputs.model_and_evidence(arguments)) as posterior:
        if arguments.units:
            _print_joint(arguments, posterior)
        else:
            _print_marginals(arguments, posterior)


def _print_joint(arguments: Namespace, posterior: Posterior) -> None:
    units, table = arguments.units, posterior.table(arguments.units).ravel()

    def text() -> Table:
        rows = zip(product("01", repeat=len(units)), table, strict=True)
        return Table((*units, "probability"), [(*state, f"{p:.12g}") for state, p in rows])

    report(
        arguments, {"units": units, "evidence": posterior.evidence, "probabilities": table}, text
    )


def _print_marginals(arguments: Namespace, posterior: Posterior) -> None:
    rbm, evidence, (visible, hidden, pairs) = posterior.rbm, posterior.evidence, posterior.marginals
    record: dict[str, Any] = {"engine": posterior.engine, "log_z": posterior.log_z, "z": None}
    with suppress(RBMError):
        record["z"] = posterior.z
    record |= {"entropy": posterior.entropy, "evidence": evidence}
    record["visible"] = dict(zip(rbm.visible_names, visible.tolist(), strict=True))
    record["hidden"] = dict(zip(rbm.hidden_names, hidden.tolist(), strict=True))

    def text() -> str:
        rows = [
            (name, layer, f"{mean:.12g}", "observed" if name in evidence else "")
            for layer in ("visible", "hidden")
            for name, mean in record[layer].items()
        ]
        totals = [("log Z", f"{posterior.log_z:.15g}"), ("entropy", f"{posterior.entropy:.12g}")]
        marginals = Table(("unit", "layer", "P(unit = 1)", ""), rows)
        return f"{Table(('engine', posterior.engine), totals)}\n\n{marginals}"

    report(arguments, record | {"pairs": pairs}, text)


def solve(arguments: Namespace) -> None:
    rbm, evidence = inputs.model_and_evidence(arguments)
    task, order = arguments.task, file_order(rbm)
    if arguments.ais and task != "PR":
        raise InputError("--ais estimates log Z, so it goes with --task PR alone")
    record: dict[str, Any] = {"task": task, "exact": True}
    with inputs.posterior(arguments, rbm, evidence) as posterior:
        if task == "MAR":
            record["marginals"] = posterior._moments.units[order]
            words = [len(order), *(f"2 {1 - p:.15g} {p:.15g}" for p in record["marginals"])]
        elif task == "MAP":
            record["state"] = np.concatenate(posterior.map())[order]
            record["log10_weight"] = -rbm.energy(*posterior.map()) / math.log(10)
            words = [len(order), *record["state"]]
        else:
            record |= (
                _estimated(arguments, posterior) if arguments.ais else {"log_z": posterior.log_z}
            )
            record["log10_z"] = record["log_z"] / math.log(10)
            words = [f"{record['log10_z']:#.15g}"]
    report(arguments, record, lambda: f"{task}\n{' '.join(map(str, words))}")


def _estimated(arguments: Namespace, posterior: Posterior) -> dict[str, Any]:
    estimate = inputs.ais(arguments, posterior)
    # The result format has no room for this.
    error = estimate.stderr / math.log(10)
    print(f"rbm-pgm: an AIS estimate, not exact; standard error {error:.2g}", file=sys.stderr)
    return estimate_fields(estimate)
