"""`rbm-pgm query`: log Z with all marginals, or a joint table."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

import rbm_pgm as rp
from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError, RBMError
from rbm_pgm._support.text import Table
from rbm_pgm.adapters.embedding import Embedding
from rbm_pgm.cli.models import add_evidence, add_model, network_and_evidence
from rbm_pgm.cli.outputs import add_json, report
from rbm_pgm.cli.running import add_inference, by_annealing, estimate_fields, posterior_for
from rbm_pgm.model.couplings import EdgeCouplings
from rbm_pgm.model.inputs import unit_indices
from rbm_pgm.model.records import Marginals

EXAMPLES = ("example -e v0=1", "example v2 h0 -e v0=1,v1=1", "example --approximate --seed 0")

_MOST_PRINTED_UNITS = 20
# Past this many pairs, those of a sparse model are listed by edge, not as a matrix of nulls.
_MOST_PAIRS_AS_MATRIX = 1_000_000
_LAYERS = ("visible", "hidden")
_NOT_EXACT = "These are estimates by annealed importance sampling, not exact."


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_json(parser)
    add_inference(parser)
    add = parser.add_argument
    add("units", nargs="*", metavar="UNIT", help="the units of the joint table")


def run(arguments: Namespace) -> None:
    if len(arguments.units) > _MOST_PRINTED_UNITS:
        raise InputError(
            f"a printed table has at most {_MOST_PRINTED_UNITS} units; "
            "name fewer, or none for the marginal of every unit"
        )
    network, evidence = network_and_evidence(arguments)
    unit_indices(network.variables, arguments.units)
    posterior = posterior_for(arguments, network.rbm, evidence)
    if arguments.units:
        _print_joint(arguments, posterior)
    elif arguments.approximate:
        _print_estimates(arguments, network, posterior)
    else:
        _print_marginals(arguments, network, posterior)


def _print_joint(arguments: Namespace, posterior: rp.Posterior) -> None:
    units, named = arguments.units, posterior.rbm.state_names
    record = {"exact": not arguments.approximate, "units": units, "evidence": posterior.evidence}
    record["state_names"] = {unit: named[unit] for unit in units if unit in named}
    if arguments.approximate:
        estimate = by_annealing(rp.approximate, arguments, posterior).table(units)
        table, errors = estimate.value.ravel(), estimate.stderr.ravel()
        record["probabilities_stderr"] = errors
    else:
        table, errors = posterior.table(units).ravel(), None

    def text() -> str:
        states = product(*(map(str, named.get(unit, (0, 1))) for unit in units))
        columns = _figures("probability", table, errors)
        rows = [(*state, *cells) for state, *cells in zip(states, *columns.values(), strict=True)]
        printed = Table((*units, *columns), rows)
        return f"{_NOT_EXACT}\n\n{printed}" if arguments.approximate else str(printed)

    report(arguments, record | {"probabilities": table}, text)


def _print_marginals(arguments: Namespace, network: Embedding, posterior: rp.Posterior) -> None:
    marginals = posterior.marginals
    record = {"engine": posterior.engine, "exact": True, "log_z": posterior.log_z, "z": None}
    with suppress(RBMError):
        record["z"] = posterior.z
    entropy = (
        network.entropy(posterior.log_z, marginals) if network.has_added else posterior.entropy
    )
    record |= {"entropy": entropy} | _givens(posterior)

    def text() -> str:
        totals = [("log Z", f"{posterior.log_z:.15g}"), ("entropy", f"{entropy:.12g}")]
        units = _unit_table(network, posterior, marginals.units, None)
        return f"{Table(('engine', posterior.engine), totals)}\n\n{units}"

    report(arguments, record | (_fields(network, marginals) if arguments.json else {}), text)


def _print_estimates(arguments: Namespace, network: Embedding, posterior: rp.Posterior) -> None:
    approximation = by_annealing(rp.approximate, arguments, posterior)
    log_z, marginals = approximation.log_z, approximation.marginals
    record = estimate_fields(log_z) | _givens(posterior)
    if arguments.json:
        record |= _fields(network, marginals.value)
        errors = _fields(network, marginals.stderr)
        record |= {f"{key}_stderr": value for key, value in errors.items()}

    def text() -> str:
        total = f"log Z  {log_z.value:.10g}  (standard error {log_z.stderr:.2g})"
        units = _unit_table(network, posterior, marginals.value.units, marginals.stderr.units)
        return f"{_NOT_EXACT}\n\n{total}\n\n{units}"

    report(arguments, record, text)


def _givens(posterior: rp.Posterior) -> dict[str, Any]:
    return {"evidence": posterior.evidence, "state_names": dict(posterior.rbm.state_names)}


def _layers(network: Embedding) -> tuple[Array, ...]:
    """The units of the network's own variables, by layer. With none stated, all are visible."""
    if network.has_added and network.layered.layers_guessed:
        return network.units, network.units[:0]
    return tuple(np.split(np.arange(len(network.variables)), [network.layered.shape[0]]))


def _fields(network: Embedding, marginals: Marginals) -> dict[str, Any]:
    rbm, names = network.rbm, np.array(network.rbm.names, dtype=object)
    fields: dict[str, Any] = {
        layer: dict(zip(names[units], marginals.units[units].tolist(), strict=True))
        for layer, units in zip(_LAYERS, _layers(network), strict=True)
    }
    # The edges of a model with added units are not the network's.
    if network.has_added:
        return fields
    pairs = rbm.shape[0] * rbm.shape[1]
    if isinstance(rbm.couplings, EdgeCouplings) and pairs > _MOST_PAIRS_AS_MATRIX:
        edges = zip(*names[rbm.edge_units.T], marginals.edges.tolist(), strict=True)
        return fields | {"edges": list(edges)}
    return fields | {"pairs": marginals.pairs}


def _unit_table(
    network: Embedding, posterior: rp.Posterior, means: Array, errors: Array | None
) -> Table:
    rbm, evidence, layers = network.rbm, posterior.evidence, _layers(network)
    units = np.concatenate(layers)
    names = [rbm.names[unit] for unit in units.tolist()]
    columns: dict[str, Sequence[str]] = {"unit": names}
    if len(layers[1]) or not network.has_added:
        columns["layer"] = np.repeat(_LAYERS, list(map(len, layers))).tolist()
    columns |= _figures("P(unit = 1)", means[units], None if errors is None else errors[units])
    if rbm.state_names:
        for state in 0, 1:
            own = (rbm.state_names.get(name, (0, 1))[state] for name in names)
            columns[f"state {state}"] = list(map(str, own))
    columns[""] = ["observed" if name in evidence else "" for name in names]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def _figures(title: str, values: Array, errors: Array | None) -> dict[str, Sequence[str]]:
    """A column of exact values, or one of estimates beside their standard errors."""
    if errors is None:
        return {title: [f"{value:.12g}" for value in values.tolist()]}
    return {
        title: [f"{value:.5g}" for value in values.tolist()],
        "standard error": [f"{error:.2g}" for error in errors.tolist()],
    }
