"""`rbm-pgm score`: the log-likelihood of data."""

import math
from argparse import ArgumentParser, Namespace
from typing import Any

import rbm_pgm as rp
from rbm_pgm._support.text import Table
from rbm_pgm.cli.data import add_data, add_missing, read_file
from rbm_pgm.cli.models import add_model, model_for_data
from rbm_pgm.cli.outputs import OutputPath, add_json, report
from rbm_pgm.cli.rows import check_row_file, save_rows
from rbm_pgm.cli.running import add_inference, by_annealing, estimate_fields, posterior_for
from rbm_pgm.model.inputs import wanted_by

EXAMPLES = ("model.npz data.csv -o rows.csv", "large.npz data.csv --approximate --seed 0")


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add_missing(parser)
    add_json(parser)
    add_inference(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=OutputPath,
        metavar="FILE",
        help="write each row's value to a .csv or .npy file",
    )


def run(arguments: Namespace) -> None:
    rbm = model_for_data(arguments)
    check_row_file(arguments.output)
    cells = read_file(arguments, arguments.data, wanted_by(rbm)).cells
    posterior = posterior_for(arguments, rbm)
    log_z = by_annealing(rp.ais, arguments, posterior) if arguments.approximate else None
    values: Any = rp.log_likelihood(posterior, cells, missing=arguments.missing, log_z=log_z)
    if log_z is None:
        record: dict[str, Any] = {
            "engine": posterior.engine,
            "exact": True,
            "log_z": posterior.log_z,
        }
    else:
        values, record = values.value, estimate_fields(log_z)
    stderr = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    record |= {"rows": len(values), "mean_log_likelihood": values.mean(), "stderr": stderr}
    if arguments.output:
        heading = "estimated_log_likelihood" if arguments.approximate else "log_likelihood"
        save_rows(arguments.output, [heading], values[:, None])

    log_z, mean = f"{record['log_z']:.15g}", f"{values.mean():.12g}"
    if arguments.approximate:
        doubt = f" ± {record['log_z_stderr']:.2g} (an AIS estimate, not exact)"
        log_z, mean = f"{record['log_z']:.8g}{doubt}", f"{values.mean():.8g}{doubt}"
    lines = [("log Z", log_z), ("rows", str(len(values))), ("mean log-likelihood", mean)]
    lines += [("standard error over rows", f"{stderr:.4g}")] * (len(values) > 1)
    report(arguments, record, lambda: Table(("engine", record["engine"]), lines))
