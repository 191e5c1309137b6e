"""`rbm-pgm info`: what a model file holds, and what is within exact reach."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.text import Table, byte_size, duration, listing
from rbm_pgm.cli.models import add_model, model_with_pins
from rbm_pgm.cli.outputs import add_json, report
from rbm_pgm.cli.running import add_budget, posterior_for
from rbm_pgm.engines.base import Task
from rbm_pgm.inference.planning import TASKS
from rbm_pgm.inference.question import Question
from rbm_pgm.model.rbm import RBM
from rbm_pgm.model.reductions import clamp, component_labels

EXAMPLES = ("example", "model.uai --json")

_TASK_NAMES = {"log_z": "log Z and likelihoods", "marginals": "marginals", "map": "the MAP state"}
_NAMES_SHOWN = 4


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_budget(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    rbm = clamp(*model_with_pins(arguments))
    question = posterior_for(arguments, rbm).question
    reach = {name: _reach(question, task) for name, task in TASKS.items()}
    parameters = {
        "weights": rbm.edge_weights,
        "visible_bias": rbm.visible_bias,
        "hidden_bias": rbm.hidden_bias,
    }
    sizes = _component_sizes(rbm)
    record = {
        "shape": rbm.shape,
        "edges": rbm.n_edges,
        "layers_guessed": rbm.layers_guessed,
        "visible_names": rbm.visible_names,
        "hidden_names": rbm.hidden_names,
        "state_names": dict(rbm.state_names),
        "pinned": dict(rbm.pinned),
        "ranges": {name: _range(values) for name, values in parameters.items()},
        "log_constant": rbm.log_constant,
        "components": len(sizes),
        "largest_component": int(sizes.max(initial=0)),
        "exact": reach,
    }
    report(arguments, record, lambda: f"{_description(record)}\n\n{_reach_table(reach)}")


def _range(values: Array) -> tuple[float, float] | None:
    return (float(values.min()), float(values.max())) if values.size else None


def _component_sizes(rbm: RBM) -> Array:
    if rbm.n_edges and rbm.couplings.is_complete:
        return np.array([sum(rbm.shape)])
    return np.bincount(component_labels(sum(rbm.shape), *rbm.edge_units.T))


def _reach(question: Question, task: Task) -> dict[str, Any]:
    cost = question.cost(task)
    is_affordable = question.budget.allows(cost)
    return {
        "within_budget": is_affordable,
        "engine": question.solver.engine_for(task) if is_affordable else None,
        "seconds": cost.seconds,
        "memory": cost.memory,
    }


def _description(record: dict[str, Any]) -> Table:
    m, n = record["shape"]
    guessed = "guessed; name the visible units with --visible"
    pairs = Counter(record["state_names"].values())
    states = [
        f"{pair[0]!r} and {pair[1]!r} for {count:,} units"
        for pair, count in pairs.most_common(_NAMES_SHOWN)
    ]
    rows = [
        ("visible units", f"{m:,}  {listing(record['visible_names'], _NAMES_SHOWN)}"),
        ("hidden units", f"{n:,}  {listing(record['hidden_names'], _NAMES_SHOWN)}"),
        ("layers", guessed if record["layers_guessed"] else "known"),
        ("edges", f"{record['edges']:,} of {m * n:,} pairs"),
        (
            "components",
            f"{record['components']:,}; the largest has {record['largest_component']:,} units",
        ),
        ("names of 0 and 1", "; ".join(states + ["…"] * (len(pairs) > len(states))) or "none"),
    ]
    if pinned := record["pinned"]:
        shown = listing((f"{unit}={state}" for unit, state in pinned.items()), _NAMES_SHOWN)
        rows.append(("pinned and taken out", f"{len(pinned):,}  {shown}"))
    ranges = ((name, span) for name, span in record["ranges"].items() if span)
    rows += [(name, f"{low:.4g} to {high:.4g}") for name, (low, high) in ranges]
    rows.append(("log_constant", f"{record['log_constant']:.6g}"))
    return Table(("shape", f"{m}×{n}"), rows)


def _reach_table(reach: dict[str, dict[str, Any]]) -> str:
    rows = [
        (
            _TASK_NAMES[task],
            f"yes, by {cost['engine']}" if cost["within_budget"] else "no",
            duration(cost["seconds"]),
            byte_size(cost["memory"]) if cost["within_budget"] else "",
        )
        for task, cost in reach.items()
    ]
    table = str(Table(("exactly", "within the budget", "time", "memory"), rows))
    if reach["marginals"]["within_budget"]:
        return table
    return f"{table}\n\nquery and score give estimates with --approximate"
