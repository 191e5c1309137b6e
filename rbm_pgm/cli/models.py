"""The options that name a model, say how to read it, and give evidence about it."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Iterator

import rbm_pgm as rp
from rbm_pgm._support.checks import MAX_UNITS
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.adapters.contents import ORIENTATIONS, Keys
from rbm_pgm.adapters.embedding import Embedding, embed
from rbm_pgm.adapters.pairwise import NotLayeredError
from rbm_pgm.cli.outputs import InputPath
from rbm_pgm.io.models import load_with_pins
from rbm_pgm.io.uai import read_evidence
from rbm_pgm.model.inputs import merge_evidence
from rbm_pgm.model.names import Names, StateNames, meaning
from rbm_pgm.model.rbm import RBM, with_known_layers

EXAMPLE = "example"
_RANGE = re.compile(r"([a-z]+)(\d{1,9})(?:-|\.\.)\1?(\d{1,9})")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", type=InputPath, metavar="MODEL", help=f"a model file, or the word {EXAMPLE}"
    )
    add_model_reading(parser)


def add_model_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the model").add_argument
    add("--format", metavar="ENDING", help="such as pt or npz, if the model file's own misleads")
    add("--visible", metavar="UNITS", help="the visible layer, such as x0-x19 or a,b,c")
    add("--add-hidden", action="store_true", help="make hidden units of edges within a layer")
    add("--keys", nargs=3, metavar=("WEIGHTS", "VISIBLE_BIAS", "HIDDEN_BIAS"), help="array names")
    for layer in ("visible", "hidden"):
        add(
            f"--{layer}-bias",
            type=InputPath,
            metavar="FILE",
            help="where MODEL is the weights alone",
        )
    add("--orientation", choices=ORIENTATIONS, help="of a square matrix")
    add("--spins", action="store_true", help="the arrays are those of ±1 units")
    add(
        "--ignore-arrays",
        action="extend",
        type=comma_list,
        metavar="NAMES",
        help="other arrays to leave aside, though they could be part of the model",
    )


def model_with_pins(arguments: Namespace) -> tuple[RBM, dict[str, int]]:
    """The model with every unit kept, and the evidence that its file implies."""
    visible = None if arguments.visible is None else list(unit_list(arguments.visible))
    files = None, arguments.visible_bias, arguments.hidden_bias
    if arguments.keys and any(files):
        raise InputError("--keys is for one file of named arrays, and the biases' files for three")
    arrays = dict(zip(Keys._fields, arguments.keys or files, strict=True))
    arrays |= {"orientation": arguments.orientation, "spins": arguments.spins or None}
    arrays["ignore"] = arguments.ignore_arrays
    if arguments.model != EXAMPLE:
        return load_with_pins(
            arguments.model, visible, arrays, arguments.add_hidden, arguments.format
        )
    if arguments.format or any(arrays.values()):
        raise InputError(
            f"{EXAMPLE} is no file of arrays; of these options, only --visible applies"
        )
    rbm = rp.example_model()
    return rbm if visible is None else rp.with_visible(rbm, visible), {}


def model_for_data(arguments: Namespace) -> RBM:
    return with_known_layers(rp.clamp(*model_with_pins(arguments)))


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def unit_list(text: str) -> Iterator[str]:
    """The names in a list such as a,b,c or x0-x19."""
    for item in comma_list(text):
        if (span := _RANGE.fullmatch(item)) and 0 <= int(span[3]) - int(span[2]) < MAX_UNITS:
            yield from (f"{span[1]}{k}" for k in range(int(span[2]), int(span[3]) + 1))
        else:
            yield item


def add_evidence(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-e",
        "--evidence",
        action="append",
        default=[],
        metavar="UNIT=STATE",
        help="observe a unit as 0, 1 or a state's name; repeat it, or separate by commas",
    )
    add("--evidence-file", type=InputPath, metavar="FILE", help="a UAI evidence file")


def model_and_evidence(arguments: Namespace) -> tuple[RBM, dict[str, int]]:
    """For a command that works on the RBM itself."""
    rbm, pins = model_with_pins(arguments)
    return rbm, _evidence(arguments, rbm.names, rbm.state_names, pins)


def network_and_evidence(
    arguments: Namespace, for_data: bool = False
) -> tuple[Embedding, dict[str, int]]:
    """For a command that takes any pairwise network, and speaks only of its own variables.

    `for_data` keeps those of a network that is no RBM visible, so that rows can be scored.
    """
    try:
        # Units that the reader added could not be told from the network's own.
        rbm, pins = model_with_pins(Namespace(**{**vars(arguments), "add_hidden": False}))
        network = Embedding.of_rbm(rbm)
    except NotLayeredError as error:
        network, pins = embed(error.network, compact=not for_data), error.network.pins
    return network, _evidence(arguments, network.variables, network.layered.state_names, pins)


def _evidence(
    arguments: Namespace, names: Names, states: StateNames, known: dict[str, int]
) -> dict[str, int]:
    for path in filter(None, (arguments.evidence_file, getattr(arguments, "evidence_path", None))):
        known = read_evidence(path, names, known)
    return merge_evidence(known.items(), _observations(arguments.evidence, names, states))


def _observations(texts: list[str], names: Names, states: StateNames) -> Iterator[tuple[str, int]]:
    known = set(names)
    for text in texts:
        # A comma separates observations, unless it is part of the name of a unit or a state.
        whole = _split(text, known)
        is_one = whole is not None and _state(whole[1], states.get(whole[0])) is not None
        for item in [text] if is_one else text.split(","):
            if "=" not in item:
                raise InputError(f"evidence is written UNIT=STATE, such as v0=1, not {item!r}")
            if (parts := _split(item, known)) is None:
                name = item.rpartition("=")[0].strip()
                raise InputError(f"unknown unit {name!r}; the units are {listing(names)}")
            name, written = parts
            if (state := _state(written, states.get(name))) is None:
                own = ", nor {!r} or {!r}".format(*states[name]) if name in states else ""
                raise InputError(
                    f"the evidence gives {name!r} the state {written!r}, not 0 or 1{own}"
                )
            yield name, state


def _split(item: str, known: Collection[str]) -> tuple[str, str] | None:
    """The unit and its state, either of which may have an equals sign in its name."""
    for place in reversed([place for place, sign in enumerate(item) if sign == "="]):
        for name in item[:place], item[:place].strip():
            if name in known:
                return name, item[place + 1 :]
    return None


def _state(written: str, own: tuple[object, object] | None) -> int | None:
    """0 or 1, from that digit or from one of the unit's own names for its states."""
    names, text = [str(name) for name in own or ()], written.strip()
    for spelling, listed in (written, names), (text.casefold(), [n.casefold() for n in names]):
        if listed.count(spelling) == 1:
            return listed.index(spelling)
    # Names with a fixed meaning have other spellings, such as +1 for 1.
    if text in ("0", "1") or list(map(meaning, names)) == [0, 1]:
        return meaning(text)
    return None
