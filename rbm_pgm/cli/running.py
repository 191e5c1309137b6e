"""The options that say how an answer is found: exactly or as an estimate, where, at what cost."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

import rbm_pgm as rp
from rbm_pgm.cli.outputs import OutputPath
from rbm_pgm.engines.registry import CHOICES
from rbm_pgm.model.estimate import Estimate
from rbm_pgm.model.inputs import Evidence
from rbm_pgm.model.rbm import RBM


def add_budget(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("budget").add_argument
    add(
        "--max-seconds",
        type=float,
        metavar="S",
        help="refuse work estimated to take longer (default: 600)",
    )
    add(
        "--max-memory",
        type=float,
        metavar="GB",
        help="refuse work that needs more (default: half of the machine's)",
    )


def add_engine(parser: ArgumentParser, checkpoint: bool = True) -> None:
    add = parser.add_argument_group("running").add_argument
    add(
        "--engine", choices=CHOICES, default="auto", help="the exact method (default: the cheapest)"
    )
    add("--threads", type=int, metavar="N", help="for the fast engines (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run the sweep on this Dask cluster")
    if checkpoint:
        meaning = "keep the sweep's progress here, and resume from it"
        add("--checkpoint", type=OutputPath, metavar="FILE", help=meaning)


def add_inference(parser: ArgumentParser) -> None:
    """For a command that answers exactly, or with --approximate by annealing."""
    add_budget(parser)
    add_engine(parser)
    add_approximate(parser)


def budget_of(arguments: Namespace) -> rp.Budget | None:
    limits = {}
    if arguments.max_seconds is not None:
        limits["seconds"] = arguments.max_seconds
    if arguments.max_memory is not None:
        limits["memory"] = arguments.max_memory * 1e9
    return rp.Budget(**limits) if limits else None


def posterior_for(arguments: Namespace, rbm: RBM, evidence: Evidence = None) -> "rp.Posterior":
    """`rp.infer`, with those of its options that the command has."""
    names = vars(arguments).keys() & {"engine", "threads", "executor", "checkpoint"}
    options = {name: getattr(arguments, name) for name in names}
    return rp.infer(rbm, evidence, budget=budget_of(arguments), **options)


def add_approximate(parser: ArgumentParser, anneals: bool = True) -> None:
    """--approximate and --seed, and the options of annealing if the estimate comes from that."""
    add = parser.add_argument_group("estimating").add_argument
    add(
        "--approximate",
        "--ais",
        action="store_true",
        help="give an estimate, which is not exact, at any size",
    )
    add("--seed", type=_seed, help="makes the run repeatable")
    if anneals:
        add(
            "--effort",
            type=float,
            default=1.0,
            metavar="X",
            help="allow an estimate this many times the usual work (default: 1)",
        )
        add("--chains", type=int, metavar="N", help="more chains give smaller errors, in more time")


def by_annealing(
    function: Callable[..., Any], arguments: Namespace, posterior: "rp.Posterior"
) -> Any:
    """`rp.ais` or `rp.approximate` in place of a posterior, with the options of --approximate."""
    options = {"effort": arguments.effort, "seconds": arguments.max_seconds}
    options |= {} if arguments.chains is None else {"chains": arguments.chains}
    given = posterior.rbm, posterior.evidence, arguments.seed
    return function(*given, threads=arguments.threads, **options)


def estimate_fields(estimate: Estimate[float]) -> dict[str, Any]:
    return {
        "engine": "ais",
        "exact": False,
        "log_z": estimate.value,
        "log_z_stderr": estimate.stderr,
        "effective_sample_size": estimate.ess,
    }


def _seed(text: str) -> int:
    if not text.strip().isdecimal():
        raise ArgumentTypeError(f"must be a whole number, 0 or more, not {text!r}")
    return int(text)
