"""From arguments to models, evidence, budgets and data."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import rbm_pgm as rp
from rbm_pgm.cli.parser import EXAMPLE
from rbm_pgm.core.checks import MAX_UNITS
from rbm_pgm.core.errors import InputError
from rbm_pgm.core.extras import require
from rbm_pgm.core.model import RBM
from rbm_pgm.core.units import merge_evidence, observed_states
from rbm_pgm.engines.base import ONE_CALL
from rbm_pgm.inference.posterior import Posterior, settings_for
from rbm_pgm.io.models import load_with_pins
from rbm_pgm.io.tables import read_table
from rbm_pgm.io.uai import read_evidence

_RANGE = re.compile(r"([a-z]+)(\d{1,9})(?:-|\.\.)\1?(\d{1,9})")
_CONNECT_SECONDS = 10


def model_with_pins(arguments: Namespace) -> tuple[RBM, dict[str, int]]:
    visible = None if arguments.visible is None else list(_unit_list(arguments.visible))
    if arguments.model == EXAMPLE:
        if arguments.keys or arguments.orientation or arguments.spins:
            raise InputError("--keys, --orientation and --spins are for files of named arrays")
        rbm = rp.example_model()
        return rbm if visible is None else rp.with_visible(rbm, visible), {}
    keys = dict(zip(("weights", "visible_bias", "hidden_bias"), arguments.keys or (), strict=False))
    options = {**keys, "orientation": arguments.orientation, "spins": arguments.spins}
    return load_with_pins(arguments.model, visible, options)


def model_and_evidence(arguments: Namespace) -> tuple[RBM, dict[str, int]]:
    rbm, evidence = model_with_pins(arguments)
    for path in filter(None, (arguments.evidence_file, getattr(arguments, "evidence_path", None))):
        evidence = read_evidence(path, rbm, evidence)
    return rbm, merge_evidence(evidence.items(), _observations(arguments.evidence, rbm))


def model_for_data(arguments: Namespace) -> RBM:
    return with_known_layers(rp.clamp(*model_with_pins(arguments)))


def with_known_layers(rbm: RBM) -> RBM:
    if rbm.layers_guessed:
        raise InputError(
            "the model's file does not say which layer is visible, and a likelihood depends on "
            "it; name the visible units with --visible, such as --visible x0-x19"
        )
    return rbm


def data(arguments: Namespace, path: str, rbm: RBM) -> Any:
    """The cells alone, in the order of the model's units, which spares loading pandas."""
    allow_missing = getattr(arguments, "missing", "error") == "marginalize"
    options = arguments.threshold, arguments.header, rbm.visible_names, allow_missing
    return read_table(path, *options)[1]


def named_data(arguments: Namespace, path: str, rbm: RBM | None) -> Any:
    options = {"threshold": arguments.threshold, "header": arguments.header}
    units = rbm.visible_names if rbm else None
    return rp.load_data(path, **options, units=units, allow_missing=False)


def budget(arguments: Namespace) -> rp.Budget | None:
    limits = {}
    if arguments.max_seconds is not None:
        limits["seconds"] = arguments.max_seconds
    if arguments.max_memory is not None:
        limits["memory"] = arguments.max_memory * 1e9
    return rp.Budget(**limits) if limits else None


def ais(arguments: Namespace, posterior: Posterior) -> rp.Estimate[float]:
    """Log Z as --ais asks for it, with --max-seconds as its time."""
    time = {} if arguments.max_seconds is None else {"seconds": arguments.max_seconds}
    return rp.ais(posterior.rbm, posterior.evidence, arguments.seed, **time)


@contextmanager
def posterior(arguments: Namespace, rbm: RBM, evidence: dict[str, int]) -> Iterator[Posterior]:
    """As `infer`, for a process that asks once, and so pays all of any start-up."""
    observed, given = observed_states(rbm, evidence), vars(arguments).get
    with ExitStack() as stack:
        client = stack.enter_context(_client(given("scheduler"))) if given("scheduler") else None
        settings = settings_for(rbm, observed, given("threads"), client, given("checkpoint"))
        settings = settings._replace(start_up_share=ONE_CALL)
        yield Posterior(rbm, observed, given("engine", "auto"), budget(arguments), settings)


def _client(address: Any) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def _unit_list(text: str) -> Iterator[str]:
    for item in map(str.strip, text.split(",")):
        if (span := _RANGE.fullmatch(item)) and 0 <= int(span[3]) - int(span[2]) < MAX_UNITS:
            yield from (f"{span[1]}{k}" for k in range(int(span[2]), int(span[3]) + 1))
        else:
            yield item


def _observations(texts: list[str], rbm: RBM) -> Iterator[tuple[str, int]]:
    names = set(rbm.names)
    for text in texts:
        # A comma separates observations, unless it is part of a unit's name.
        for item in [text] if text.rpartition("=")[0] in names else text.split(","):
            name, equals, state = item.rpartition("=")
            if not equals:
                raise InputError(f"evidence is written UNIT=STATE, such as v0=1, not {item!r}")
            if state.strip() not in ("0", "1"):
                raise InputError(f"the evidence gives {name!r} the state {state!r}, not 0 or 1")
            yield name if name in names else name.strip(), int(state)
