"""The commands that write a model another way: convert and plot."""

import sys
from argparse import Namespace
from pathlib import Path

import rbm_pgm as rp
from rbm_pgm.cli import inputs
from rbm_pgm.cli.outputs import check_output, check_picture, save_picture
from rbm_pgm.core.errors import InputError
from rbm_pgm.core.text import listing, printable
from rbm_pgm.io.models import check_destination


def convert(arguments: Namespace) -> None:
    check_destination(arguments.output)
    check_output(arguments.output, arguments.model)
    rbm, pins = inputs.model_with_pins(arguments)
    rp.save(rp.clamp(rbm, pins), arguments.output)
    if pins:
        print(f"rbm-pgm: clamped out the {len(pins)} pinned units {listing(pins)}", file=sys.stderr)


def plot(arguments: Namespace) -> None:
    path = arguments.output or f"{Path(arguments.model).name.split('.')[0]}-{arguments.kind}.png"
    check_picture(path)
    shape = None
    if arguments.image_shape:
        sides = arguments.image_shape.lower().replace(",", "x").split("x")
        if arguments.kind == "graph" or not all(map(str.isdecimal, sides)):
            raise InputError("--image-shape is written 28x28, with --kind weights or marginals")
        shape = tuple(map(int, sides))
    with inputs.posterior(arguments, *inputs.model_and_evidence(arguments)) as posterior:
        if arguments.kind == "weights":
            ax = rp.plot_weights(posterior.rbm, shape)
        elif arguments.kind == "marginals":
            ax = rp.plot_marginals(posterior, image_shape=shape)
        else:
            ax = rp.plot_graph(posterior)
    save_picture(ax, path)
    print(f"wrote {printable(path)}")
