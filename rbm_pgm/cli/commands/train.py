"""`rbm-pgm train`: fit a model."""

import math
import os
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from itertools import chain, count
from typing import Any

import rbm_pgm as rp
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import open_text, reading, suffix_of
from rbm_pgm._support.text import printable
from rbm_pgm.cli.advice import for_command
from rbm_pgm.cli.data import add_data, add_missing, read_file, read_frame
from rbm_pgm.cli.models import add_model_reading, model_for_data
from rbm_pgm.cli.outputs import (
    InputPath,
    OutputPath,
    add_json,
    check_picture,
    note,
    report,
    save_picture,
)
from rbm_pgm.cli.running import add_budget, budget_of
from rbm_pgm.cli.status import INTERRUPTED
from rbm_pgm.io.models import check_destination
from rbm_pgm.learning.training.methods import METHOD_NAMES
from rbm_pgm.model.cells import cell_number
from rbm_pgm.model.columns import WantedUnits
from rbm_pgm.model.rbm import RBM

EXAMPLES = (
    "data.csv -o model.npz --hidden 8 --seed 0",
    "data.csv -o model.npz --missing marginalize --method jump --epochs 50",
)
_PASSED_ON = (
    "method",
    "missing",
    "epochs",
    "batch_size",
    "learning_rate",
    "weight_decay",
    "k",
    "temperatures",
)
_REPORTED = ("interrupted", "method", "weight_decay", "epoch", "best_epoch", "choices")


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_missing(parser)
    add_model_reading(parser)
    add_budget(parser)
    add_json(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        required=True,
        type=OutputPath,
        metavar="MODEL",
        help=".npz keeps everything",
    )
    add("--hidden", "--n-hidden", type=int, dest="n_hidden", help="hidden units (default: 16)")
    add(
        "--method",
        choices=METHOD_NAMES,
        default="auto",
        help="the learning rule; auto (the default) takes exact where that is cheap and else "
        "jump, guards against overfitting, and keeps the best model",
    )
    add(
        "--row-weights",
        type=InputPath,
        metavar="FILE",
        help="a text file with each row's weight on a line of its own",
    )
    add(
        "--epochs", type=int, help="default: chosen by auto; else 10,000 updates or 500 exact steps"
    )
    add("--batch-size", type=int, help="rows for each update (default: 100)")
    add("--learning-rate", type=float, help="default: set from the spread of the data")
    add("--weight-decay", type=float, help="default: chosen by auto, and 1e-4 for other methods")
    add("-k", type=int, default=1, help="Gibbs steps for each update (default: 1)")
    add("--temperatures", type=int, help="replicas of each chain, for pt (default: 10)")
    add("--seed", type=int, help="makes the run repeatable")
    add("--start", dest="model", type=InputPath, metavar="MODEL", help="a model to continue from")
    add("--validation", type=InputPath, metavar="DATA", help="rows to score and not to train on")
    add("--plot", type=OutputPath, metavar="PICTURE", help="draw the exact likelihood by epoch")


def run(arguments: Namespace) -> int:
    check_destination(arguments.output)
    if arguments.plot:
        check_picture(arguments.plot)
    start = model_for_data(arguments) if arguments.model else None
    data = read_frame(arguments, arguments.data, start)
    held_out = _validation(arguments, data, start) if arguments.validation else None
    training = rp.train(
        data,
        arguments.n_hidden,
        rng=arguments.seed,
        row_weights=_row_weights(arguments, len(data)) if arguments.row_weights else None,
        start=start,
        validation=held_out,
        monitor=True if arguments.plot else None,
        budget=budget_of(arguments),
        **{name: getattr(arguments, name) for name in _PASSED_ON},
    )
    output, picture = arguments.output, arguments.plot
    if training.interrupted:
        output, picture = _unused_name(output), picture and _unused_name(picture)
    rp.save(training.rbm, output)
    if output != arguments.output:
        note(f"interrupted: {arguments.output} is unchanged, and the model so far is in {output}")
    if picture:
        save_picture(rp.plot_history(training), picture)
    choices = tuple(for_command(choice, arguments) for choice in training.choices)
    training = replace(training, choices=choices)
    record = {"model": output} | {name: getattr(training, name) for name in _REPORTED}
    record["history"] = training.history.to_dict("records")
    report(arguments, record, lambda: f"{training}\n\nwrote {printable(output)}")
    return INTERRUPTED if training.interrupted else 0


def _unused_name(path: str) -> str:
    """`path` if no file has it, and else one beside it, such as model.interrupted-1.npz."""
    stem_length = path.lower().rindex(suffix_of(path))
    others = (f"{path[:stem_length]}.interrupted-{k}{path[stem_length:]}" for k in count(1))
    return next(name for name in chain([path], others) if not os.path.lexists(name))


def _validation(arguments: Namespace, data: Any, start: RBM | None) -> Any:
    """Its words are read by those of the training data, as it may have only one of a pair."""
    types = data.dtypes.items() if start is None else ()
    states = {str(k): tuple(dtype.categories) for k, dtype in types if dtype == "category"}
    if not states:
        return read_frame(arguments, arguments.validation, start)
    wanted = WantedUnits(list(map(str, data.columns)), states)
    return read_file(arguments, arguments.validation, wanted).cells


def _row_weights(arguments: Namespace, rows: int) -> list[float]:
    if arguments.counts is not None:
        raise InputError("--counts and --row-weights both weigh the rows; leave one of them out")
    weights = []
    with reading(arguments.row_weights), open_text(arguments.row_weights) as file:
        for number, line in enumerate(file, 1):
            if text := line.strip():
                # A comma could mark decimals, thousands, or the end of a first column.
                weights.append(math.nan if "," in text else cell_number(text))
                if not 0 <= weights[-1] < math.inf:
                    raise InputError(
                        f"line {number} holds {text[:30]!r}; each line must be one number, "
                        "not negative, with no comma in it and no heading above it"
                    )
        if len(weights) != rows:
            raise InputError(f"it has {len(weights)} weights, and {arguments.data} has {rows} rows")
    return weights
