"""`rbm-pgm plan`: what each engine would cost."""

from argparse import ArgumentParser, Namespace

import rbm_pgm as rp
from rbm_pgm.cli.models import add_evidence, add_model, network_and_evidence
from rbm_pgm.cli.outputs import add_json, report
from rbm_pgm.cli.running import add_budget, budget_of
from rbm_pgm.inference.planning import TASKS

EXAMPLES = ("example --task marginals",)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_budget(parser)
    add_json(parser)
    add = parser.add_argument
    add("--task", choices=TASKS, default="log_z", help="the answer to cost (default: log_z)")


def run(arguments: Namespace) -> None:
    network, evidence = network_and_evidence(arguments)
    made = rp.plan(network.rbm, evidence, task=arguments.task, budget=budget_of(arguments))
    costs = {name: {"seconds": cost.seconds, **cost._asdict()} for name, cost in made.costs.items()}
    report(arguments, {"task": made.task, "engine": made.engine, "costs": costs}, lambda: made)
