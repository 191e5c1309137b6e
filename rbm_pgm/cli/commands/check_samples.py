"""`rbm-pgm check-samples`: whether the rows of a file could have come from a model."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

import numpy as np

import rbm_pgm as rp
from rbm_pgm._support.arrays import slices
from rbm_pgm._support.checks import whole_number
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import reading
from rbm_pgm.cli import status
from rbm_pgm.cli.advice import for_command
from rbm_pgm.cli.data import add_data, read_file
from rbm_pgm.cli.models import add_evidence, add_model, model_and_evidence
from rbm_pgm.cli.outputs import InputPath, OutputPath, add_json, check_picture, report, save_picture
from rbm_pgm.io.archives import ending_of, is_text, offering_format, read_array
from rbm_pgm.model.columns import WantedUnits, were_never_named
from rbm_pgm.model.names import Names
from rbm_pgm.model.rbm import RBM
from rbm_pgm.sampling.checking.report import SampleCheck
from rbm_pgm.sampling.checking.run import DEFAULT_LEVEL, MARGINALS_BUDGET

EXAMPLES = (
    "model.npz samples.csv",
    "model.npz visible.csv --hidden hidden.csv --chains 100 --plot check.png",
)
_STATUSES = {
    "consistent": status.DONE,
    "rejected": status.CHECK_FAILED,
    "inconclusive": status.NOT_CHECKED,
}


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add_evidence(parser)
    add_json(parser)
    add = parser.add_argument
    add("--hidden", type=InputPath, metavar="FILE", help="the hidden states, if DATA lacks them")
    add("--plot", type=OutputPath, metavar="PICTURE", help="also draw it, as .png, .svg or .pdf")
    add(
        "--level",
        type=float,
        default=DEFAULT_LEVEL,
        help="reject below this p-value (default: %(default)s)",
    )
    add(
        "--seed",
        type=int,
        default=0,
        help="for annealing, and hidden states not given (default: 0)",
    )
    order = parser.add_mutually_exclusive_group().add_argument
    order("--chains", type=int, metavar="N", help="the rows are N chains, one after another")
    order(
        "--independent",
        action="store_true",
        help="the rows are independent draws in any order, as they are with --counts",
    )
    limit = parser.add_argument_group(
        "limits on the marginals, exact or else annealed, that the rows are compared with"
    ).add_argument
    limit(
        "--max-seconds",
        type=float,
        default=MARGINALS_BUDGET.seconds,
        metavar="S",
        help="seconds of one core (default: %(default)g)",
    )
    limit(
        "--max-memory",
        type=float,
        default=MARGINALS_BUDGET.memory / 1e9,
        metavar="GB",
        help="gigabytes (default: %(default)g)",
    )


def run(arguments: Namespace) -> int:
    if arguments.plot:
        check_picture(arguments.plot)
    if arguments.counts is not None and (arguments.chains is not None or arguments.hidden):
        raise InputError("rows with --counts are independent draws, and all in one file")
    rbm, evidence = model_and_evidence(arguments)
    visible = _samples(arguments, arguments.data, rbm, rbm.visible_names)
    hidden = arguments.hidden and _samples(arguments, arguments.hidden, rbm, rbm.hidden_names)
    check = rp.check_samples(
        rbm,
        visible,
        hidden,
        evidence=evidence,
        level=arguments.level,
        independent=arguments.independent or arguments.counts is not None,
        budget=rp.Budget(arguments.max_seconds, arguments.max_memory * 1e9),
        rng=whole_number(arguments.seed, "--seed", 0),
    )
    reasons = {name: for_command(reason, arguments) for name, reason in check.unchecked.items()}
    check = replace(check, unchecked=reasons)
    report(arguments, _record(check), lambda: check)
    if arguments.plot:
        save_picture(rp.plot_sample_check(check), arguments.plot)
    return _STATUSES[check.verdict]


def _samples(arguments: Namespace, path: str, rbm: RBM, layer: Names) -> Any:
    """A file's rows in the form that `check_samples` takes. Pandas is loaded only for odd names."""
    ending = ending_of(path, arguments.data_format)
    with offering_format(path, ending), reading(path):
        array = None if is_text(ending) else read_array(path, ending, arguments.key)
        if getattr(array, "ndim", 0) > 2:
            given = arguments.chains, arguments.counts, arguments.threshold, arguments.ignore
            if arguments.transpose or any(option is not None for option in given):
                raise InputError(
                    "it is read as (chains, draws, units), so --chains, --counts, --threshold, "
                    "--transpose and --ignore do not apply"
                )
            return array
    wanted = WantedUnits(rbm.names, rbm.state_names, rbm.pinned, rbm.names)
    found = read_file(arguments, path, wanted, named_only=True)
    table, names = found.cells, found.units[: found.cells.shape[1]]
    if found.labels and not names and not were_never_named(wanted._replace(units=layer)):
        names = [found.labels[column] for column in found.columns]  # For the error that lists them.
    if names and (rbm.layers_guessed or tuple(names) not in (layer, rbm.names)):
        import pandas as pd

        table = pd.DataFrame(table, columns=names, copy=False)
    if arguments.chains is None:
        return table
    length, left = divmod(len(table), whole_number(arguments.chains, "--chains"))
    if left:
        raise InputError(f"{path}: its {len(table)} rows are not {arguments.chains} equal chains")
    if isinstance(table, np.ndarray):
        return table.reshape(arguments.chains, length, -1)
    return [table[chain] for chain in slices(len(table), length)]


def _record(check: SampleCheck) -> dict[str, Any]:
    plain = "verdict ok rejected p_value level reason ess chains draws reference unchecked"
    distances = {"kl_divergence": check.kl_divergence, "total_variation": check.total_variation}
    return {
        **{name: getattr(check, name) for name in plain.split()},
        "beta": check.beta.value,
        "beta_stderr": check.beta.stderr,
        **{name: distance and distance._asdict() for name, distance in distances.items()},
        "checks": {name: found._asdict() for name, found in check.checks.items()},
        "worst": [found._asdict() for found in check.worst],
    }
