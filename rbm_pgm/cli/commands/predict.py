"""`rbm-pgm predict`: target units' probabilities, or their likeliest state, for each row."""

from argparse import ArgumentParser, Namespace

from rbm_pgm.cli.data import add_data, read_file
from rbm_pgm.cli.models import add_model, model_for_data, unit_list
from rbm_pgm.cli.rows import add_row_output, check_row_file, write_rows
from rbm_pgm.cli.running import add_budget, add_engine, posterior_for
from rbm_pgm.inference.tables.prediction import predictions
from rbm_pgm.model.inputs import unit_indices, wanted_by

EXAMPLES = (
    "model.npz patients.csv --targets flu,cold",
    "model.npz digits.csv --targets v784-v793 --one-hot --likeliest -o labels.csv",
)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add = parser.add_argument
    add(
        "-t",
        "--targets",
        required=True,
        action="append",
        metavar="UNITS",
        help="the units to predict, such as a,b,c or v784-v793; their columns are not read",
    )
    add("--one-hot", action="store_true", help="exactly one target is on, as with class labels")
    add(
        "--likeliest",
        action="store_true",
        help="give the targets' likeliest joint state, and not each one's probability of 1",
    )
    add_row_output(parser)
    add_budget(parser)
    add_engine(parser, checkpoint=False)


def run(arguments: Namespace) -> None:
    check_row_file(arguments.output)
    rbm = model_for_data(arguments)
    # A name may itself hold a comma, or look like a range.
    lists = ([text] if text in rbm.names else unit_list(text) for text in arguments.targets)
    names = [name for listed in lists for name in listed]
    unit_indices(rbm.names, names)  # A misspelt target would be reported as a wrong column.
    cells = read_file(arguments, arguments.data, wanted_by(rbm, names), allow_missing=True).cells
    # `rp.predict` would load pandas for its result, which doubles the time on a small file.
    prior = posterior_for(arguments, rbm).question
    answers = predictions(prior, cells, names, arguments.one_hot, arguments.likeliest)
    write_rows(arguments, names, answers.cells, {"exact": True})
