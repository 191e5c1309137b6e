"""The commands that take data: score, cd-bias and train."""

import math
from argparse import Namespace
from typing import Any

import rbm_pgm as rp
from rbm_pgm.cli import inputs
from rbm_pgm.cli.main import INTERRUPTED
from rbm_pgm.cli.outputs import check_output, check_picture, estimate_fields, report, save_picture
from rbm_pgm.core.errors import InputError
from rbm_pgm.core.files import is_gzipped, suffix_of, writing
from rbm_pgm.core.text import Table, printable
from rbm_pgm.engines.base import Task
from rbm_pgm.io.models import check_destination
from rbm_pgm.learning.likelihood import log_weights_of_rows, rows_for

_TRAINING_OPTIONS = ("n_hidden", "epochs", "batch_size", "learning_rate", "weight_decay", "k")


def score(arguments: Namespace) -> None:
    rbm = inputs.model_for_data(arguments)
    if arguments.output:
        if suffix_of(arguments.output) not in (".csv", ".tsv", ".txt"):
            raise InputError(f"{arguments.output}: the rows' values go to .csv, .tsv or .txt")
        check_output(arguments.output, arguments.data, arguments.model)
    with inputs.posterior(arguments, rbm, {}) as prior:
        if not arguments.ais:
            prior._afford(Task("log_z"))
        rows = rows_for(rbm, inputs.data(arguments, arguments.data, rbm), None, arguments.missing)
        record: dict[str, Any] = (
            estimate_fields(inputs.ais(arguments, prior))
            if arguments.ais
            else {"engine": prior.engine, "exact": True, "log_z": prior.log_z}
        )
        values = log_weights_of_rows(prior, rows) - record["log_z"]
    stderr = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    record |= {"rows": len(values), "mean_log_likelihood": values.mean(), "stderr": stderr}
    if arguments.output:
        heading = "estimated_log_likelihood" if arguments.ais else "log_likelihood"
        with writing(arguments.output, is_gzipped(arguments.output)) as file:
            file.write("\n".join([heading, *map(repr, values.tolist()), ""]).encode())

    log_z, mean = f"{record['log_z']:.15g}", f"{values.mean():.12g}"
    if arguments.ais:
        doubt = f" ± {record['log_z_stderr']:.2g} (an AIS estimate, not exact)"
        log_z, mean = f"{record['log_z']:.8g}{doubt}", f"{values.mean():.8g}{doubt}"
    lines = [("log Z", log_z), ("rows", str(len(values))), ("mean log-likelihood", mean)]
    lines += [("standard error over rows", f"{stderr:.4g}")] * (len(values) > 1)
    report(arguments, record, lambda: Table(("engine", record["engine"]), lines))


def cd_bias(arguments: Namespace) -> None:
    rbm, options = inputs.model_for_data(arguments), {}
    if arguments.ks:
        words = [word.strip() for word in ",".join(arguments.ks).split(",")]
        options["ks"] = [int(word) if word.isdecimal() else word for word in words]
    if arguments.plot:
        check_picture(arguments.plot)
    data = inputs.data(arguments, arguments.data, rbm)
    bias = rp.cd_bias(rbm, data, **options, budget=inputs.budget(arguments))
    if arguments.plot:
        save_picture(rp.plot_cd_bias(bias), arguments.plot)
    rows = [(str(k), *(f"{x:.6g}" for x in rest)) for k, *rest in bias.itertuples(index=False)]
    report(arguments, {"rows": bias.to_dict("records")}, lambda: Table(list(bias.columns), rows))


def train(arguments: Namespace) -> int:
    check_destination(arguments.output)
    if arguments.plot:
        check_picture(arguments.plot)
    start = inputs.model_for_data(arguments) if arguments.model else None
    options = {
        key: value for key in _TRAINING_OPTIONS if (value := vars(arguments)[key]) is not None
    }
    training = rp.train(
        inputs.named_data(arguments, arguments.data, start),
        method=arguments.method,
        rng=arguments.seed,
        start=start,
        validation=inputs.named_data(arguments, arguments.validation, start)
        if arguments.validation
        else None,
        monitor=True if arguments.plot else None,
        budget=inputs.budget(arguments),
        **options,
    )
    rp.save(training.rbm, arguments.output)
    if arguments.plot:
        save_picture(rp.plot_history(training), arguments.plot)
    record = {"model": arguments.output, "interrupted": training.interrupted}
    record["history"] = training.history.to_dict("records")
    report(arguments, record, lambda: f"{training}\n\nwrote {printable(arguments.output)}")
    return INTERRUPTED if training.interrupted else 0
