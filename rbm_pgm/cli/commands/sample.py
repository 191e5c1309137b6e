"""`rbm-pgm sample`: draws from a model, exact unless an estimate is asked for."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

import rbm_pgm as rp
from rbm_pgm._support.checks import whole_number
from rbm_pgm._support.errors import InputError
from rbm_pgm.cli.models import add_evidence, add_model, network_and_evidence
from rbm_pgm.cli.outputs import note
from rbm_pgm.cli.rows import add_row_output, check_row_file, write_rows
from rbm_pgm.cli.running import add_inference, by_annealing, estimate_fields, posterior_for

EXAMPLES = (
    "example -n 5 --seed 0",
    "example -e v0=1 --hidden",
    "example --approximate",
    "example --temperatures 10",
)


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_row_output(parser)
    add_inference(parser)
    add = parser.add_argument
    add("-n", "--count", type=int, default=10, metavar="N", help="how many draws (default: 10)")
    add(
        "--hidden",
        action="store_true",
        help="write the hidden units too (always, if the file does not say which they are)",
    )
    add = parser.add_argument_group(
        "Gibbs chains, one for each draw, which are not exact"
    ).add_argument
    add("--steps", type=int, metavar="N", help="run each chain this long (default: 1000)")
    add("--temperatures", type=int, metavar="T", help="use parallel tempering with T replicas")


def run(arguments: Namespace) -> None:
    count = whole_number(arguments.count, "--count")
    check_row_file(arguments.output)
    network, evidence = network_and_evidence(arguments)
    record: dict[str, Any] = {"exact": True}
    of_chains = {
        name: whole_number(value, f"--{name}")
        for name in ("steps", "temperatures")
        if (value := getattr(arguments, name)) is not None
    }
    posterior = posterior_for(arguments, network.rbm, evidence)
    if of_chains:
        if arguments.approximate:
            option = f"--{next(iter(of_chains))}"
            raise InputError(f"--approximate anneals and {option} runs Gibbs chains; give one")
        ends = rp.gibbs(network.rbm, evidence, arguments.seed, count, **of_chains)
        states, record = np.hstack(ends, dtype=np.int8), {"engine": "gibbs", "exact": False}
        note("the last states of Gibbs chains, not exact draws; check-samples tests them")
    elif arguments.approximate:
        approximation = by_annealing(rp.approximate, arguments, posterior)
        # The draws get a stream of their own, as annealing starts from the seed itself.
        rng = np.random.default_rng(arguments.seed).spawn(1)[0]
        states = np.hstack(approximation.sample(count, rng), dtype=np.int8)
        record = estimate_fields(approximation.log_z)
        worth = f"{approximation.log_z.ess:.0f} independent ones"
        note(f"approximate draws, not exact, from annealed chains that are worth {worth}")
    else:
        states = np.hstack(posterior.sample(count, arguments.seed), dtype=np.int8)
    rbm, units = network.layered, network.units
    if not (arguments.hidden or rbm.layers_guessed):
        units = units[units < rbm.shape[0]]
    names = [rbm.names[unit] for unit in units]
    write_rows(arguments, names, states[:, units], record | {"evidence": evidence})
