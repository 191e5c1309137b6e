"""`rbm-pgm impute`: a table with its missing cells filled in."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

import rbm_pgm as rp
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import suffix_of
from rbm_pgm._support.text import listing
from rbm_pgm.cli.data import add_data, read_file
from rbm_pgm.cli.models import add_model, model_for_data
from rbm_pgm.cli.outputs import OutputPath, note
from rbm_pgm.cli.rows import add_row_output, check_row_file, save_rows, write_rows
from rbm_pgm.cli.running import add_approximate, add_budget, add_engine, budget_of, posterior_for
from rbm_pgm.io.data.tables import BinaryTable
from rbm_pgm.learning.imputation import with_pinned
from rbm_pgm.model.inputs import wanted_by

EXAMPLES = (
    "model.npz gaps.csv -o filled.csv",
    "large.npz gaps.csv -o filled.csv --approximate --seed 0 --errors errors.csv",
)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add_row_output(parser)
    add_budget(parser)
    add_engine(parser, checkpoint=False)
    add_approximate(parser, anneals=False)
    add = parser.add_argument_group("with --approximate").add_argument
    add("--chains", type=int, metavar="N", help="Gibbs chains for each row")
    add("--steps", type=int, metavar="N", help="their length (default: longer until they agree)")
    add("--errors", type=OutputPath, metavar="FILE", help="write each cell's standard error here")


def run(arguments: Namespace) -> None:
    check_row_file(arguments.output)
    check_row_file(arguments.errors)
    for option in ("seed", "chains", "steps", "errors"):
        if vars(arguments)[option] is not None and not arguments.approximate:
            raise InputError(f"--{option} is for --approximate; add that, or leave it out")
    if arguments.approximate and (arguments.engine != "auto" or budget_of(arguments)):
        raise InputError(
            "--engine and the budget are for exact work; with --approximate, leave them out, and "
            "set the work with --chains and --steps"
        )
    rbm = model_for_data(arguments)
    table = read_file(
        arguments, arguments.data, wanted_by(rbm), allow_missing=True, keep_others=True
    )
    record: dict[str, Any] = {"exact": True}
    if arguments.approximate:
        work = {"chains": arguments.chains, "steps": arguments.steps}
        estimate: Any = rp.impute(rbm, table.cells, method="gibbs", rng=arguments.seed, **work)
        filled, record = estimate.value, _report_errors(arguments, estimate, table)
    else:
        filled = rp.impute(posterior_for(arguments, rbm), table.cells)
    names, cells, others = _as_given(with_pinned(filled, rbm, table.units), table, arguments.output)
    write_rows(arguments, names, cells, record, others)


def _as_given(
    cells: Array, table: BinaryTable, path: str | None
) -> tuple[list[str], Array, dict[int, Array]]:
    """The names, cells and other columns to write, laid out as in the data's file."""
    units = dict(zip(table.columns, table.units, strict=True))
    # With no labels to go by, a .npy file must have just the units, in the model's order.
    is_bare = suffix_of(path or "") == ".npy"
    if is_bare and table.labels:
        return list(table.units), cells, {}
    columns = sorted([*units, *(() if is_bare else table.others)])
    labels = table.labels or [units.get(k, f"column_{k}") for k in range(max(columns) + 1)]
    position = {column: k for k, column in enumerate(table.columns)}
    if columns != list(table.columns):
        cells = cells[:, [position.get(column, 0) for column in columns]]
    others = {k: table.others[column] for k, column in enumerate(columns) if column not in units}
    return [labels[column] for column in columns], cells, others


def _report_errors(
    arguments: Namespace, estimate: rp.Estimate, table: BinaryTable
) -> dict[str, Any]:
    """Write and print what is known of an estimate's errors, and give the fields for --json."""
    unsettled = [] if estimate.unsettled is None else np.flatnonzero(estimate.unsettled).tolist()
    largest = estimate.stderr.max(initial=0.0)
    if arguments.errors:
        errors = np.pad(estimate.stderr, [(0, 0), (0, len(table.units) - table.cells.shape[1])])
        save_rows(arguments.errors, *_as_given(errors, table, arguments.errors))
    note(
        f"the filled cells are Gibbs estimates, not exact; standard errors are up to {largest:.2g}"
    )
    if unsettled:
        note(
            f"the chains disagree on {len(unsettled):,} of {len(table.cells):,} rows, whose errors "
            f"cannot be trusted: {listing(unsettled)}, counting from 0; try more --steps"
        )
    record = {"exact": False, "chains": estimate.chains, "steps": estimate.steps}
    return record | {"largest_stderr": largest, "unsettled_rows": unsettled}
