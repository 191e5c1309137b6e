"""UAI model, evidence and query files."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import PathLike, is_gzipped, reading, writing
from rbm_pgm.adapters.embedding import rbm_of
from rbm_pgm.adapters.pairwise import Visible
from rbm_pgm.adapters.pgmpy.log_network import log_network, potentials
from rbm_pgm.io.uai_model import Tokens, parse_model, read_text
from rbm_pgm.model.inputs import FREE, Evidence, merge_evidence, observed_states
from rbm_pgm.model.rbm import RBM, check_model

# A file's variable, or a hidden unit added between two of them.
_FILE_NAME = re.compile(r"x(0|[1-9][0-9]{0,17})|x[0-9]+~x[0-9]+")


def read_uai(
    model_path: PathLike,
    evidence_path: PathLike | None = None,
    *,
    visible: Visible = None,
    add_hidden: bool = False,
) -> tuple[RBM, dict[str, int]]:
    """A model and its evidence, from UAI files.

    Parameters
    ----------
    model_path : path
        MARKOV or BAYES, with binary variables and factors over at most two. It may be gzipped.
    evidence_path : path, optional
        An evidence file, in either of its two forms.
    visible : list of str, optional
        The visible layer, in the order wanted. The format has no layers, so they are else guessed.
    add_hidden : bool, default False
        Take a model that is not bipartite, by adding hidden units; see `from_graph`.

    Returns
    -------
    rbm : RBM
        Its units are named x0, x1, … in the file's order, and all are kept.
    evidence : dict
        The file's observations, and each unit that a zero in a unary table pins.

    Raises
    ------
    InputError
        If a file is damaged, the model is not of this kind, or the evidence contradicts a pin.
    TooLargeError
        If a file holds more than 300 million characters.

    Examples
    --------
    >>> import pathlib
    >>> import rbm_pgm as rp
    >>> _ = pathlib.Path("pair.uai").write_text("MARKOV 2  2 2  1  2 0 1  4 1 2 3 4")
    >>> _ = pathlib.Path("pair.evid").write_text("1  0 1")
    >>> rbm, evidence = rp.read_uai("pair.uai", "pair.evid")
    >>> evidence, round(rp.infer(rbm, evidence).z, 9)
    ({'x0': 1}, 7.0)
    """
    with reading(model_path):
        network = parse_model(read_text(model_path), visible)
        rbm = rbm_of(network, add_hidden)
    if evidence_path is None:
        return rbm, network.pins
    return rbm, read_evidence(evidence_path, network.names, network.pins)


def read_evidence(path: PathLike, names: Sequence[str], known: dict[str, int]) -> dict[str, int]:
    """`known` with a file's observations added. The variables are numbered by `file_order`."""
    with reading(path):
        numbers = _integers(path, "the evidence")
        # The older form starts with a count of samples, which makes the length even.
        if numbers and len(numbers) % 2 == 0 and numbers[0] == 1:
            numbers = numbers[1:]
        claimed, *pairs = numbers or [0]
        if len(pairs) != 2 * claimed:
            raise InputError(
                f"the evidence announces {claimed:,} observations, but {len(pairs):,} numbers "
                "follow; the file is truncated, or holds more than one sample"
            )
        variables, states = pairs[::2], pairs[1::2]
        for variable, state in zip(variables, states, strict=True):
            if state > 1:
                raise InputError(f"variable {variable} has the state {state}, not 0 or 1")
        return merge_evidence(known.items(), zip(_named(variables, names), states, strict=True))


def read_query(path: PathLike, names: Sequence[str]) -> list[str]:
    """The variables of a marginal MAP task, in the order of its query file."""
    with reading(path):
        claimed, *variables = _integers(path, "the query") or [0]
        if len(variables) != claimed:
            raise InputError(
                f"the query announces {claimed:,} variables, but {len(variables):,} follow; "
                "a query file holds their count and then their numbers"
            )
        if repeated := [variable for variable, count in Counter(variables).items() if count > 1]:
            raise InputError(f"the query has the variable {repeated[0]} twice")
        return _named(variables, names)


def write_uai(
    rbm: RBM, model_path: PathLike, evidence: Evidence = None, evidence_path: PathLike | None = None
) -> None:
    """Write a model, and any evidence, as UAI files. A name that ends in .gz is gzipped.

    The format has no names, for units or states, and no layers. Variables are numbered visible
    first, unless the units are x0, x1, …, which keep their order.

    Parameters
    ----------
    rbm : RBM
        The model.
    model_path : path
        Where it is written.
    evidence : mapping, optional
        The state of any units, by name.
    evidence_path : path, optional
        Where that is written.

    Raises
    ------
    InputError
        If a potential does not fit in float64, or evidence has no file of its own.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> rp.write_uai(rp.RBM.random(2, 1, rng=0), "model.uai", {"h0": 1}, "model.evid")
    >>> rp.read_uai("model.uai", "model.evid")[1]
    {'x2': 1}
    """
    observed, order = observed_states(check_model(rbm), evidence), file_order(rbm.names)
    if evidence and evidence_path is None:
        raise InputError("evidence needs an evidence_path to be written to")
    if evidence_path is not None and os.path.realpath(evidence_path) == os.path.realpath(
        model_path
    ):
        raise InputError("evidence_path is the model's own path; give the evidence another")
    logs = log_network(rbm)
    tables, pairs = potentials(logs, rbm.names), np.argsort(order)[logs.edges].tolist()
    header = ["MARKOV", str(len(order)), " ".join("2" * len(order)), str(len(order) + len(pairs))]
    lines = chain(
        header,
        (f"1 {variable}" for variable in range(len(order))),
        (f"2 {i} {j}" for i, j in pairs),
        map(_table_text, tables.units[order].tolist()),
        map(_table_text, tables.edges.reshape(-1, 4).tolist()),
    )
    with writing(model_path, is_gzipped(model_path)) as file:
        file.write("\n".join([*lines, ""]).encode())
        if evidence_path is not None:
            seen = [f"{k} {state}" for k, state in enumerate(observed[order]) if state != FREE]
            with writing(evidence_path, is_gzipped(evidence_path)) as evidence_file:
                evidence_file.write(" ".join([str(len(seen)), *seen]).encode() + b"\n")


def file_order(names: Sequence[str]) -> list[int]:
    """The places in `names` of a UAI file's variables 0, 1, …"""
    matches = list(map(_FILE_NAME.fullmatch, names))
    if not all(matches):
        return list(range(len(names)))
    numbers = [int(match[1]) if match and match[1] else math.inf for match in matches]
    return sorted(range(len(names)), key=numbers.__getitem__)


def _integers(path: PathLike, what: str) -> list[int]:
    tokens = Tokens(read_text(path))
    return tokens.integers(tokens.left, what)


def _named(variables: list[int], names: Sequence[str]) -> list[str]:
    for variable in variables:
        if variable >= len(names):
            raise InputError(f"unknown variable {variable}; the model has 0 to {len(names) - 1}")
    order = file_order(names)
    return [names[order[variable]] for variable in variables]


def _table_text(table: list[float]) -> str:
    return f"\n{len(table)}\n{' '.join(map(_positional, table))}"


def _positional(value: float) -> str:
    """All the digits and no exponent, which pgmpy's reader would drop."""
    text = repr(value)
    return np.format_float_positional(value, trim="0") if "e" in text else text
