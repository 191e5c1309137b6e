"""`rbm-pgm plot`: a picture of a model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import rbm_pgm as rp
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import printable
from rbm_pgm.cli.models import add_evidence, add_model, model_and_evidence
from rbm_pgm.cli.outputs import OutputPath, check_picture, save_picture
from rbm_pgm.cli.running import add_budget, posterior_for
from rbm_pgm.engines.base import MOMENTS

EXAMPLES = ("example -e v0=1", "example --kind weights --image-shape 3x3 -o filters.png")


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_budget(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=OutputPath,
        metavar="PICTURE",
        help=".png, .svg or .pdf (default: NAME-KIND.png)",
    )
    add(
        "--kind",
        choices=("graph", "weights", "marginals"),
        default="graph",
        help="what to draw (default: graph)",
    )
    add("--image-shape", metavar="HxW", help="show the visible layer as an image, such as 28x28")


def run(arguments: Namespace) -> None:
    path = arguments.output or f"{Path(arguments.model).name.split('.')[0]}-{arguments.kind}.png"
    check_picture(path)
    shape = None
    if arguments.image_shape:
        sides = arguments.image_shape.lower().replace(",", "x").split("x")
        if arguments.kind == "graph" or not all(map(str.isdecimal, sides)):
            raise InputError("--image-shape is written 28x28, with --kind weights or marginals")
        shape = tuple(map(int, sides))
    posterior = posterior_for(arguments, *model_and_evidence(arguments))
    if arguments.kind == "weights":
        ax = rp.plot_weights(posterior.rbm, shape)
    elif arguments.kind == "marginals":
        advice = "observe more units; draw --kind graph or weights"
        posterior.question.afford(MOMENTS, advice=advice)
        ax = rp.plot_marginals(posterior, image_shape=shape)
    else:
        ax = rp.plot_graph(posterior)
    save_picture(ax, path)
    print(f"wrote {printable(path)}")
