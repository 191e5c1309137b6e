"""The command's arguments."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from rbm_pgm import __version__
from rbm_pgm.core.errors import InputError
from rbm_pgm.inference.planning import TASKS
from rbm_pgm.inference.posterior import ENGINES
from rbm_pgm.interop.arrays import ORIENTATIONS

EXAMPLE = "example"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


class _Command(_Parser):
    """Lets options stand between positional arguments, as in `query MODEL -e v0=1 h0`."""

    _inside = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:  # type: ignore[override]
        if self._inside:
            return super().parse_known_args(args, namespace)
        self._inside = True
        return self.parse_known_intermixed_args(args, namespace)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="rbm-pgm", description="Exact answers about binary RBMs.")
    parser.add_argument("--version", action="version", version=f"rbm-pgm {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=_Command)

    def command(name: str, module: str, summary: str, *groups: Callable[[Any], None]) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=f"{module}:{name.replace('-', '_')}")
        for group in groups:
            group(sub)
        return sub.add_argument

    asking = (_model, _evidence, _budget, _json)
    add = command("crosscheck", "inference", "run the engines side by side", *asking, _table)
    add("--data", help="also compare the likelihood gradient of these rows")

    add = command(
        "query", "inference", "log Z with all marginals, or a joint table", *asking, _engine
    )
    add("units", nargs="*", metavar="UNIT", help="the units of the joint table")

    add = command("plan", "inference", "what each engine would cost", *asking)
    add("--task", choices=TASKS, default="log_z")

    add = command("solve", "inference", "answer in the UAI result format", *asking, _engine, _ais)
    add("evidence_path", nargs="?", metavar="EVIDENCE", help="a UAI evidence file")
    add("--task", type=str.upper, choices=("PR", "MAR", "MAP"), default="PR")

    add = command("convert", "files", "write a model in another format", _model)
    add("output", metavar="OUT", help=".npz, .uai, .uai.gz or .graphml")

    scoring = (_model, _data, _table, _budget, _json)
    add = command("score", "learning", "the exact log-likelihood of data", *scoring, _engine, _ais)
    add("--missing", choices=("error", "marginalize"), default="error")
    add("-o", "--output", help="write each row's value to this .csv file")

    add = command("cd-bias", "learning", "expected CD-k against the gradient", *scoring)
    add("-k", "--ks", action="append", metavar="K[,K...]", help="Gibbs steps (default: 1,2,5,10)")
    add("--plot", metavar="PICTURE", help="draw the bias against k")

    add = command("train", "learning", "fit a model", _data, _table, _reading, _budget, _json)
    add("-o", "--output", required=True, metavar="MODEL", help=".npz keeps everything")
    add("--hidden", "--n-hidden", type=int, dest="n_hidden", help="hidden units (default: 16)")
    add("--method", choices=("pcd", "cd", "expected-cd", "exact"), default="pcd")
    add("--epochs", type=int, help="default: enough for 10,000 updates")
    add("--batch-size", type=int, help="default: 100")
    add("--learning-rate", type=float, help="default: set from the spread of the data")
    add("--weight-decay", type=float, help="default: 1e-4")
    add("-k", type=int, help="Gibbs steps for each update (default: 1)")
    add("--seed", type=int, help="makes the run repeatable")
    add("--start", dest="model", metavar="MODEL", help="a model to continue from")
    add("--validation", metavar="DATA", help="rows to score and not to train on")
    add("--plot", metavar="PICTURE", help="draw the exact likelihood by epoch")

    add = command("plot", "files", "draw a model", _model, _evidence, _budget)
    add("-o", "--output", metavar="PICTURE", help=".png, .svg or .pdf (default: NAME-KIND.png)")
    add("--kind", choices=("graph", "weights", "marginals"), default="graph")
    add("--image-shape", metavar="HxW", help="show the visible layer as an image, such as 28x28")
    return parser


def _model(parser: Any) -> None:
    parser.add_argument("model", metavar="MODEL", help=f"a model file, or the word {EXAMPLE}")
    _reading(parser)


def _reading(parser: Any) -> None:
    add = parser.add_argument_group("reading the model").add_argument
    add("--visible", metavar="UNITS", help="the visible layer, such as x0-x19 or a,b,c")
    add("--keys", nargs=3, metavar=("WEIGHTS", "VISIBLE_BIAS", "HIDDEN_BIAS"), help="array names")
    add("--orientation", choices=ORIENTATIONS, help="of a square matrix")
    add("--spins", action="store_true", help="the arrays are those of ±1 units")


def _evidence(parser: Any) -> None:
    add = parser.add_argument
    add("-e", "--evidence", action="append", default=[], metavar="UNIT=STATE", help="repeatable")
    add("--evidence-file", metavar="FILE", help="a UAI evidence file")


def _data(parser: Any) -> None:
    parser.add_argument("data", metavar="DATA", help="CSV, TSV, .npy or .parquet")


def _table(parser: Any) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    add("--threshold", type=float, help="read values above this as 1, and the rest as 0")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")


def _budget(parser: Any) -> None:
    add = parser.add_argument_group("budget").add_argument
    add("--max-seconds", type=float, help="default: 600")
    add("--max-memory", type=float, metavar="GB", help="default: half of the machine's")


def _engine(parser: Any) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--engine", choices=("auto", *ENGINES), default="auto")
    add("--threads", type=int, help="default: one a core")
    add("--scheduler", metavar="ADDRESS", help="run the sweep on this Dask cluster")
    add("--checkpoint", metavar="FILE", help="keep the sweep's progress here, and resume from it")


def _ais(parser: Any) -> None:
    parser.add_argument(
        "--ais", action="store_true", help="estimate log Z, which is then not exact"
    )
    parser.add_argument("--seed", type=int, help="for --ais")


def _json(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
