"""`rbm-pgm crosscheck`: what users get, beside what the witnesses work out."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

import rbm_pgm as rp
from rbm_pgm.cli import status
from rbm_pgm.cli.advice import for_command
from rbm_pgm.cli.data import add_data_reading, read_file
from rbm_pgm.cli.models import add_evidence, add_model, network_and_evidence
from rbm_pgm.cli.outputs import InputPath, add_json, report
from rbm_pgm.cli.running import add_budget, budget_of
from rbm_pgm.model.inputs import wanted_by

EXAMPLES = ("example", "example -e v0=1 --json")


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_budget(parser)
    add_json(parser)
    add_data_reading(parser)
    add = parser.add_argument
    add(
        "--data", type=InputPath, help="also compare the likelihood of these rows, and its gradient"
    )


def run(arguments: Namespace) -> int:
    network, evidence = network_and_evidence(arguments, for_data=bool(arguments.data))
    data = None
    if arguments.data:
        data = read_file(
            arguments, arguments.data, wanted_by(network.rbm), allow_missing=True
        ).cells
    check = rp.crosscheck(network, evidence, data, budget=budget_of(arguments))
    skipped = {name: for_command(reason, arguments) for name, reason in check.skipped.items()}
    check = replace(check, skipped=skipped, advice=for_command(check.advice, arguments))
    summary = {
        key: getattr(check, key) for key in ("ok", "verdict", "max_error", "engines", "failed")
    }
    report(arguments, summary | vars(check), lambda: check)
    return status.DONE if check.ok else status.NOT_CHECKED if check.agree else status.CHECK_FAILED
