"""`rbm-pgm solve`: an answer in the UAI result format."""

import math
from argparse import ArgumentParser, Namespace
from typing import Any, TypeAlias

import numpy as np

import rbm_pgm as rp
from rbm_pgm._support.errors import InputError
from rbm_pgm.adapters.embedding import Embedding
from rbm_pgm.cli.models import add_evidence, add_model, network_and_evidence
from rbm_pgm.cli.outputs import InputPath, add_json, note, report
from rbm_pgm.cli.running import add_inference, by_annealing, estimate_fields, posterior_for
from rbm_pgm.io.uai import file_order, read_query
from rbm_pgm.model.inputs import unit_indices

EXAMPLES = ("example --task MAR", "example --task MPE -e v0=1")

# The fields of the JSON record, and the words of the result's second line.
Answer: TypeAlias = tuple[dict[str, Any], list[object]]

_LN10 = math.log(10)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_json(parser)
    add_inference(parser)
    add = parser.add_argument
    add("evidence_path", nargs="?", type=InputPath, metavar="EVIDENCE", help="a UAI evidence file")
    add("query_path", nargs="?", type=InputPath, metavar="QUERY", help="a UAI query file, for MMAP")
    add("--query-file", type=InputPath, metavar="FILE", help="QUERY, where there is no EVIDENCE")
    add(
        "--task",
        type=str.upper,
        choices=_TASKS,
        default="PR",
        help="log10 Z (the default), the marginals, the best state under either of its names, "
        "or the best state of the query's variables",
    )


def run(arguments: Namespace) -> None:
    task = arguments.task
    if arguments.approximate and task not in ("PR", "MAR"):
        raise InputError(f"--approximate estimates --task PR or MAR; leave it out for {task}")
    if task == "MMAP" and bool(arguments.query_path) == bool(arguments.query_file):
        raise InputError(
            "--task MMAP needs one query file: give it after the evidence file, "
            "or with --query-file"
        )
    fields, words = _TASKS[task](arguments, *network_and_evidence(arguments))
    record = {"task": task, "exact": True} | fields
    report(arguments, record, lambda: f"{task}\n{' '.join(map(str, words))}")


def _partition(arguments: Namespace, network: Embedding, evidence: dict[str, int]) -> Answer:
    posterior = posterior_for(arguments, network.rbm, evidence)
    if arguments.approximate:
        estimate = by_annealing(rp.ais, arguments, posterior)
        fields = estimate_fields(estimate)
        # The result format has no room for this.
        note(f"an AIS estimate, not exact; standard error {estimate.stderr / _LN10:.2g}")
    else:
        fields = {"log_z": posterior.log_z}
    log10_z = fields["log_z"] / _LN10
    return fields | {"log10_z": log10_z}, [f"{log10_z:#.15g}"]


def _marginals(arguments: Namespace, network: Embedding, evidence: dict[str, int]) -> Answer:
    units = network.units[file_order(network.variables)]
    posterior = posterior_for(arguments, network.rbm, evidence)
    if arguments.approximate:
        estimate = by_annealing(rp.approximate, arguments, posterior).marginals
        means, errors = estimate.value.units[units], estimate.stderr.units[units]
        fields = {"exact": False, "marginals": means, "marginals_stderr": errors}
        note(f"AIS estimates, not exact; largest standard error {errors.max(initial=0):.2g}")
    else:
        means = posterior.marginals.units[units]
        fields = {"marginals": means}
    return fields, [len(units), *(f"2 {1 - p:.15g} {p:.15g}" for p in means.tolist())]


def _best_state(arguments: Namespace, network: Embedding, evidence: dict[str, int]) -> Answer:
    rbm, units = network.map_rbm, network.units[file_order(network.variables)]
    best = posterior_for(arguments, rbm, evidence).map()
    state = np.concatenate(best)[units].tolist()
    return {"state": state, "log10_weight": -rbm.energy(*best) / _LN10}, [len(units), *state]


def _best_of_query(arguments: Namespace, network: Embedding, evidence: dict[str, int]) -> Answer:
    asked = read_query(arguments.query_path or arguments.query_file, network.variables)
    if network.covers(asked, evidence):
        best = posterior_for(arguments, network.map_rbm, evidence).map()
        state = np.concatenate(best)[unit_indices(network.layered.names, asked)].tolist()
    else:
        marginal_map = posterior_for(arguments, network.rbm, evidence).marginal_map
        state = list(marginal_map(asked).values()) if asked else []
    in_file = tuple(network.variables[place] for place in file_order(network.variables))
    numbers = unit_indices(in_file, asked)
    pairs = (f"{number} {value}" for number, value in zip(numbers, state, strict=True))
    return {"variables": numbers, "state": state}, [len(asked), *pairs]


_TASKS = {
    "PR": _partition,
    "MAR": _marginals,
    "MAP": _best_state,
    "MPE": _best_state,
    "MMAP": _best_of_query,
}
