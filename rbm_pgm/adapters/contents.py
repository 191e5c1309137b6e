"""What a checkpoint holds, by dotted keys, and which three arrays are the weights and biases."""

import math
import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from numbers import Number
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rbm_pgm._support.checks import check_size, real_array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.model.rbm import RBM

MAX_DEPTH = 64
MAX_ENTRIES = 300_000  # A list of numbers is one entry, and one more for every 256 of them.
CLASS_KEY = "__class__"  # Among an object's attributes, the name of its class.
UNREAD = object()  # In place of numbers that could not be rebuilt from a pickle.

_MOST_LISTED = 30
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")
ORIENTATIONS = ("visible-hidden", "hidden-visible")

# As other code names them, in any letter case and with any underscores. docs/formats.md has more.
_LAYER_BIAS = "({0})(b|bias|biases)|(b|bias|biases|intercept)({0})"
_KNOWN_NAMES = (
    re.compile("w|weights?|weightmatrix|vishid|components|kernel"),
    re.compile(_LAYER_BIAS.format("v|vis|visible") + "|a|v"),
    re.compile(_LAYER_BIAS.format("h|hid|hidden|hidrec") + "|b|h"),
)
# An optimiser keeps arrays of the parameters' shapes, often under their very names.
_OPTIMISER = re.compile("optim|adam|momentum|velocit|grad|exp_avg", re.I)


class Contents:
    """A nested mapping, flattened. Arrays that are not in memory yet stay so until they are read.

    Attributes
    ----------
    arrays
        Numbers, of any shape.
    strings
        Single strings, such as the type of a layer.
    unread
        The keys of entries that are `UNREAD`, or a whole `RBM`.
    """

    def __init__(self, nested: Any) -> None:
        self.arrays: dict[str, Any] = {}
        self.strings: dict[str, str] = {}
        self.unread: list[str] = []
        self._entries = 0
        self._add("", nested, 0)

    def shape(self, key: str) -> tuple[int, ...]:
        return tuple(self.arrays[key].shape)

    def matrix_shape(self, key: str) -> tuple[int, ...]:
        """The shape, less any axes of length 1 if there are more than two."""
        shape = self.shape(key)
        return shape if len(shape) <= 2 else tuple(size for size in shape if size != 1)

    def key_for(self, name: str) -> str:
        """The key of an array that the user has named, maybe by its HDF5 path."""
        if dotted(name) not in self.arrays:
            raise InputError(f"there is no array {name!r}. Found: {self}")
        return dotted(name)

    def read(self, key: str) -> Any:
        """An array of real numbers with at most two axes."""
        shape = self.matrix_shape(key)
        if len(shape) > 2:
            raise InputError(f"{key!r} has shape {shape}: more than two axes")
        check_size(*(*shape, 1, 1)[:2])
        return real_array(self.arrays[key], repr(key)).reshape(shape)

    def number(self, key: str) -> float:
        """The value of an entry that is one number, and else NaN."""
        return float(self.read(key).item()) if math.prod(self.shape(key)) == 1 else math.nan

    def described(self, keys: Any) -> str:
        shown = (f"{key} {self.shape(key)}" if key in self.arrays else key for key in keys)
        return listing(shown, _MOST_LISTED) or "nothing"

    def __str__(self) -> str:
        largest = sorted(self.arrays, key=lambda key: not self.shape(key))
        way = "if you trust the file, open it in Python and take them from there"
        unread = f"; not read: {listing(self.unread)}; {way}" if self.unread else ""
        return self.described(largest) + unread

    def _add(self, key: str, value: Any, depth: int) -> None:
        self._count(depth)
        value = self._listed(value, depth) if isinstance(value, list | tuple) else opened(value)
        if isinstance(value, Mapping):
            for name, item in _items(value):
                self._add(f"{key}.{dotted(name)}" if depth else dotted(name), item, depth + 1)
        elif value is UNREAD or isinstance(value, RBM):
            self.unread.append(key)
        elif (string := _as_string(value)) is not None:
            self.strings[key] = string
        elif isinstance(value, int | float | complex):
            self.arrays[key] = np.asarray(value)
        elif getattr(value, "shape", None) is not None:
            self.arrays[key] = value

    def _listed(self, items: Any, depth: int) -> Any:
        """Nested lists of numbers are one array. Any other list is a group, numbered from 0."""
        with suppress(TypeError, RuntimeError):
            if self._has_only_numbers(items, depth):
                with suppress(ValueError):
                    if (array := np.asarray(items)).dtype.kind in "biufc":
                        return array
        return dict(enumerate(items))

    def _has_only_numbers(self, items: Any, depth: int) -> bool:
        self._count(depth, len(items))
        if all(issubclass(kind, Number) for kind in set(map(type, items))):
            return True
        if all(isinstance(item, list | tuple) for item in items):
            return all(self._has_only_numbers(item, depth + 1) for item in items)
        sizes = [len(item) if getattr(item, "ndim", 0) == 1 else 256 for item in items]
        self._count(depth, sum(sizes))
        return all(isinstance(item, Number) or getattr(item, "ndim", 2) < 2 for item in items)

    def _count(self, depth: int, numbers: int = 0) -> None:
        """What is shared is counted each time, so that a small file cannot take long."""
        check_depth(depth)
        self._entries += 1 + numbers // 256
        if self._entries > MAX_ENTRIES:
            raise InputError(f"it has over {MAX_ENTRIES:,} entries; save the model's arrays alone")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(
            f"it refers to itself, or is nested over {MAX_DEPTH} deep; save the arrays alone"
        )


def opened(value: Any) -> Any:
    """A torch module, an optimiser or parsed arguments as a mapping. Anything else is as it was."""
    if hasattr(value, "named_modules") and isinstance(value._parameters, Mapping):
        return {CLASS_KEY: type(value).__name__, **vars(value)}
    if hasattr(value, "state_dict"):
        return value.state_dict()
    return vars(value) if isinstance(value, Namespace | SimpleNamespace) else value


def dotted(name: Any) -> str:
    """The key for a name or an HDF5 path. Keras ends its names with ":0"."""
    return str(name).strip("/").replace("/", ".").removesuffix(":0")


def group_of(key: str) -> str:
    """All of a key but its last part, with the dot."""
    return key[: key.rfind(".") + 1]


def leaf_of(key: str) -> str:
    return key.rpartition(".")[2]


def _items(mapping: Mapping[Any, Any]) -> Any:
    """A torch module's parameters and parts have the keys that its state dict gives them."""
    if not all(isinstance(mapping.get(part), Mapping) for part in _MODULE_PARTS):
        return mapping.items()
    merged = {key: item for key, item in mapping.items() if key not in _MODULE_PARTS}
    merged.update(item for part in _MODULE_PARTS for item in mapping[part].items())
    # torch's pruning keeps a copy of the masked weights, which may be out of date.
    return [(key, item) for key, item in merged.items() if f"{key}_orig" not in merged]


def _as_string(value: Any) -> str | None:
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    if kind in ("S", "U", "O") and getattr(value, "size", 0) == 1:
        value = np.asarray(value).item()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # An enum, such as dimod's vartype, is known by its name.
    return value if isinstance(value, str) else getattr(value, "_name_", None)


class Keys(NamedTuple):
    weights: str
    visible_bias: str
    hidden_bias: str


def choose_keys(contents: Contents, given: Sequence[str | None]) -> Keys:
    """The three keys. One that is given may be whole, or leave out a group that all three share."""
    for role, name in zip(Keys._fields, given, strict=True):
        if not isinstance(name, str | None):
            raise InputError(
                f"{role}= takes the key of an array, not a value of type {type(name).__name__}; "
                "for arrays at hand, use rp.RBM(weights, visible_bias, hidden_bias)"
            )
    models = _models(contents, given)
    models = [keys for keys in models if not _OPTIMISER.search(group_of(keys.weights))] or models
    # Descriptive names of biases, such as v_bias, are preferred to single letters.
    fewest = min(map(_vagueness, models), default=0)
    if len({group_of(keys.weights) for keys in models}) == 1:
        models = [keys for keys in models if _vagueness(keys) == fewest]
    if len(models) != 1:
        problem = "several models" if models else "no arrays with known names"
        raise InputError(
            f"{problem}: name the three to use, with {_naming('…', '…', '…')}. Found: {contents}"
        )
    return models[0]


def groups_with_models(contents: Contents) -> set[str]:
    """The groups that hold three arrays with known names."""
    return {group_of(keys.weights) for keys in _models(contents, (None, None, None))}


def check_letters(contents: Contents, keys: Keys, orientation: str | None) -> None:
    """Some code calls the visible bias `a`, and some the hidden one. Only shapes can vouch."""
    matrix, a, b = contents.matrix_shape(keys.weights), *map(contents.shape, keys[1:])
    m, n = math.prod(a), math.prod(b)
    if {leaf_of(key).lower() for key in keys[1:]} != {"a", "b"} or matrix not in ((m, n), (n, m)):
        return
    is_learnergy = (matrix, a, b) == ((m, n), (m,), (n,)) and orientation != "hidden-visible"
    if not is_learnergy and (orientation is None or m == n):
        raise InputError(
            f"either of {contents.described(keys[1:])} could be the visible bias; if it is the "
            f"first pass {_naming(*keys)}, and else {_naming(keys[0], keys[2], keys[1])}"
        )


def lies_transposed(key: str, matrices: Sequence[Any], m: int, n: int, given: str | None) -> bool:
    """Whether the weights, and any mask that follows them in `matrices`, have hidden rows."""
    shape, fits = matrices[0].shape, dict(zip(ORIENTATIONS, [(m, n), (n, m)], strict=True))
    possible = [name for name in ORIENTATIONS if shape == fits[name] and given in (None, name)]
    if not possible:
        raise InputError(
            f"{key!r} has shape {shape}, which does not fit {m} visible and {n} hidden "
            f"biases{f' as {given}' if given else ''}"
        )
    if len(possible) > 1 and any((matrix != matrix.T).sum() for matrix in matrices):
        raise InputError(
            f"{key!r} is square, of shape {shape}, so either layer could be its rows; pass "
            'orientation="visible-hidden" if they are the visible units, and else '
            'orientation="hidden-visible"'
        )
    return possible[0] == "hidden-visible"


def _models(contents: Contents, given: Sequence[str | None]) -> list[Keys]:
    arrays = contents.arrays
    members: dict[str, list[str]] = {}
    for key in arrays:
        members.setdefault(group_of(key), []).append(key)
    names = [name and dotted(name) for name in given]
    for name in names:
        if name and not any(group + name in arrays for group in ("", *members)):
            contents.key_for(name)

    def choices(group: str, name: str | None, known: re.Pattern[str]) -> list[str]:
        if name:
            return [key for key in (name, group + name) if key in arrays][:1]
        return [k for k in members[group] if known.fullmatch(leaf_of(k).replace("_", "").lower())]

    found = {
        Keys(*keys)
        for group in {group_of(name) for name in names if name and name in arrays} or members
        for keys in product(
            *(choices(group, *pair)[:8] for pair in zip(names, _KNOWN_NAMES, strict=True))
        )
    }
    return sorted(keys for keys in found if len(set(keys)) == 3)


def _vagueness(keys: Keys) -> int:
    """How little the biases' names say: most for "A", less for "a", and nothing for a word."""
    return sum(1 + leaf.isupper() for leaf in map(leaf_of, keys[1:]) if len(leaf) == 1)


def _naming(weights: str, visible: str, hidden: str) -> str:
    return f'weights="{weights}", visible_bias="{visible}", hidden_bias="{hidden}"'
