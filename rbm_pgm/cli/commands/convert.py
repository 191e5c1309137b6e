"""`rbm-pgm convert`: a model in another format."""

from argparse import ArgumentParser, Namespace

import rbm_pgm as rp
from rbm_pgm._support.text import listing
from rbm_pgm.cli.models import add_model, model_with_pins
from rbm_pgm.cli.outputs import OutputPath, note
from rbm_pgm.io.models import check_destination, losses

EXAMPLES = ("example example.uai", "W.txt model.npz --visible-bias a.txt --hidden-bias b.txt")


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "output", type=OutputPath, metavar="OUT", help=".npz, which loses nothing, .graphml or .uai"
    )


def run(arguments: Namespace) -> None:
    check_destination(arguments.output)
    whole, pins = model_with_pins(arguments)
    rbm = rp.clamp(whole, pins)
    rp.save(rbm, arguments.output)
    if pins:
        note(f"clamped out the pinned units {listing(pins)} ({len(pins)} in all)")
    if lost := losses(rbm, arguments.output):
        note(f"{arguments.output} does not keep {', nor '.join(lost)}; .npz keeps everything")
