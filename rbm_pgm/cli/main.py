"""The entry point: run one command, and turn errors into one line and an exit status."""

import argparse
import gc
import os
import signal
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from rbm_pgm import __version__
from rbm_pgm._support.errors import InputError, RBMError, require
from rbm_pgm.cli import status
from rbm_pgm.cli.advice import for_command
from rbm_pgm.cli.outputs import check_outputs, note
from rbm_pgm.engines import compiling

# Each is a module of `commands`, which is imported only if it is the one that runs.
COMMANDS = {
    "crosscheck": "run the engines side by side",
    "query": "log Z with all marginals, or a joint table",
    "plan": "what each engine would cost",
    "solve": "answer in the UAI result format",
    "info": "describe a model, and say what is within exact reach",
    "convert": "write a model in another format",
    "sample": "draw from a model",
    "check-samples": "test whether rows could have come from a model",
    "score": "the exact log-likelihood of data",
    "predict": "the probabilities of target units, for each row of data",
    "impute": "fill in the missing cells of data",
    "compare": "the KL divergence between two models",
    "cd-bias": "expected CD-k against the gradient",
    "train": "fit a model",
    "plot": "draw a picture of a model",
}
_CONNECT_SECONDS = 10


def run() -> NoReturn:
    """`main` as a whole process."""
    # Imports make a great many objects that never become garbage. Collecting over them, as they
    # load and again on the way out, is a fifth of a short command's time.
    gc.set_threshold(200_000)
    compiling.put_off_loading()
    # By default SIGTERM ends a process on the spot, which would leave a half-written file behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(status.TERMINATED))
    outcome = main()
    gc.freeze()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            # Python would fail to write the same text on its way out, and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(outcome)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `rbm-pgm` with these arguments, and return its exit status."""
    arguments = Namespace()
    try:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="backslashreplace")
            if not sys.stdout.isatty():
                # On Windows it would be in the locale's encoding, and every line end changed.
                sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
        command, arguments = parse(sys.argv[1:] if argv is None else argv)
        check_outputs(arguments)
        with _dask_client(arguments) as arguments.executor:
            outcome = command(arguments)
        sys.stdout.flush()
    except RBMError as error:
        return _fail(status.BAD_INPUT, for_command(str(error), arguments))
    except KeyboardInterrupt:
        return _fail(status.INTERRUPTED, "interrupted")
    except BrokenPipeError:
        return status.BROKEN_PIPE
    # Left to Python, any other failure would exit with 1, which says that a check failed.
    except (OSError, MemoryError) as error:
        return _fail(
            status.UNEXPECTED_FAILURE, f"could not finish: {str(error) or 'out of memory'}"
        )
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        return _fail(status.UNEXPECTED_FAILURE, f"unexpected failure in {where}: {error!r}")
    return outcome or status.DONE


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def parse(words: Sequence[str]) -> tuple[Callable[[Namespace], int | None], Namespace]:
    """The function that runs the command, and its arguments."""
    program = _Parser(prog="rbm-pgm", description="Exact answers about binary RBMs.")
    program.add_argument("--version", action="version", version=f"rbm-pgm {__version__}")
    listed = program.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        listed.add_parser(name, help=summary)
    name = program.parse_args(words[:1]).command

    module = import_module(f"rbm_pgm.cli.commands.{name.replace('-', '_')}")
    examples = "".join(f"\n  rbm-pgm {name} {example}" for example in module.EXAMPLES)
    parser = _Parser(
        prog=f"rbm-pgm {name}",
        description=COMMANDS[name],
        epilog=f"examples:{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    module.add_arguments(parser)
    # Options may stand between positional arguments, as in `query MODEL -e v0=1 h0`.
    return module.run, parser.parse_intermixed_args(words[1:])


def _fail(outcome: int, message: str) -> int:
    with suppress(OSError):
        note(message)
    return outcome


def _dask_client(arguments: Namespace) -> AbstractContextManager[Any]:
    """A client of the cluster that --scheduler names, or else None."""
    if not (address := getattr(arguments, "scheduler", None)):
        return nullcontext()
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
