"""`rbm-pgm cd-bias`: expected CD-k against the gradient."""

from argparse import ArgumentParser, Namespace

import rbm_pgm as rp
from rbm_pgm._support.text import Table
from rbm_pgm.cli.data import add_data, read_file
from rbm_pgm.cli.models import add_model, model_for_data
from rbm_pgm.cli.outputs import OutputPath, add_json, check_picture, report, save_picture
from rbm_pgm.cli.running import add_budget, budget_of
from rbm_pgm.model.inputs import wanted_by

EXAMPLES = ("model.npz data.csv -k 1,2,10",)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add_budget(parser)
    add_json(parser)
    add = parser.add_argument
    add("-k", "--ks", action="append", metavar="K[,K...]", help="Gibbs steps (default: 1,2,5,10)")
    add("--plot", type=OutputPath, metavar="PICTURE", help="draw the bias against k")


def run(arguments: Namespace) -> None:
    rbm, options = model_for_data(arguments), {}
    if arguments.ks:
        words = [word.strip() for word in ",".join(arguments.ks).split(",")]
        options["ks"] = [int(word) if word.isdecimal() else word for word in words]
    if arguments.plot:
        check_picture(arguments.plot)
    data = read_file(arguments, arguments.data, wanted_by(rbm)).cells
    bias = rp.cd_bias(rbm, data, **options, budget=budget_of(arguments))
    if arguments.plot:
        save_picture(rp.plot_cd_bias(bias), arguments.plot)
    rows = [(str(k), *(f"{x:.6g}" for x in rest)) for k, *rest in bias.itertuples(index=False)]
    report(arguments, {"rows": bias.to_dict("records")}, lambda: Table(list(bias.columns), rows))
