"""`rbm-pgm compare`: the KL divergence between two models, in both directions."""

from argparse import ArgumentParser, Namespace

import rbm_pgm as rp
from rbm_pgm._support.text import Table
from rbm_pgm.cli.models import add_model_reading, model_for_data
from rbm_pgm.cli.outputs import InputPath, add_json, report
from rbm_pgm.cli.running import add_budget, budget_of

EXAMPLES = ("teacher.npz student.npz", "first.pt second.pt --json")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=InputPath, metavar="P", help="a model file, or the word example")
    add("other", type=InputPath, metavar="Q", help="another, read with the same options")
    add_model_reading(parser)
    add_budget(parser)
    add_json(parser)
    add("--threads", type=int, metavar="N", help="(default: one a core)")


def run(arguments: Namespace) -> None:
    p = model_for_data(arguments)
    # An error about a file is put in the command's terms by the path in `arguments.model`.
    arguments.model = arguments.other
    q = model_for_data(arguments)
    options = {"budget": budget_of(arguments), "threads": arguments.threads}
    forward, backward = rp.kl_divergence(p, q, **options), rp.kl_divergence(q, p, **options)
    rows = [("KL(P ‖ Q)", f"{forward:.12g}"), ("KL(Q ‖ P)", f"{backward:.12g}")]
    record = {"kl_p_q": forward, "kl_q_p": backward}
    report(arguments, record, lambda: Table(("divergence", "nats"), rows))
