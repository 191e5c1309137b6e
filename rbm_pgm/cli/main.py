"""The entry point: run one command, and turn errors into one line and an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from rbm_pgm.cli.parser import build_parser
from rbm_pgm.core.errors import RBMError
from rbm_pgm.core.text import printable

BAD_INPUT = 2
INTERRUPTED = 130
_BROKEN_PIPE = 141


def run() -> NoReturn:
    """`main` as a whole process."""
    # Imports make a great many objects that never become garbage. Collecting over them, as they
    # load and again on the way out, is a fifth of a short command's time.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `rbm-pgm` with these arguments, and return its exit status."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = build_parser().parse_args(argv)
        # Imported by name, so that a command pays only for the modules that it uses.
        module, function = arguments.handler.split(":")
        status = getattr(import_module(f"rbm_pgm.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except RBMError as error:
        print(f"rbm-pgm: {printable(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("rbm-pgm: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    return status or 0
