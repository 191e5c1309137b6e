"""What else a checkpoint holds: a mask, the types of its units, or parts of another kind of model.

A floating-point entry beside the three arrays, or in a group below theirs, is taken to be part of
the model, unless its name or its group's ends in one of the `TRAINING_WORDS`, or it is named as the
update of one of the three. An integer counts only if it has the weights' shape, or is named as a
variance or a temperature. What lies outside their group is passed over.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.text import listing
from rbm_pgm.adapters.contents import (
    CLASS_KEY,
    Contents,
    Keys,
    dotted,
    group_of,
    groups_with_models,
    leaf_of,
)

_SETTINGS = "lr rate momentum decay eps epsilon tol size seed version config arg option hparam"
_PROGRESS = "epoch iter step time history"
_SCORES = "loss error err cost likelihood ll nll mse acc accuracy score"
_STATE = "optimizer optimiser optim opt scheduler state grad velocity chain sample particle data"
TRAINING_WORDS = frozenset(f"{_SETTINGS} {_PROGRESS} {_SCORES} {_STATE}".split())
_VARIANCES = ("sig", "sigma", "std", "var", "variance")
_TEMPERATURES = ("t", "temperature", "beta")
_MASK = re.compile(r"((w|weights?|vishid)_?)?mask(_?(w|weights?))?|adjacency|connectivity", re.I)
_MOST_ADVISED = 12

# The names of types of unit: those that are read, and the others that are recognised.
_IS_SPIN = {
    **dict.fromkeys(("binary", "bin", "bernoulli", "sigmoid", "logistic"), False),
    **dict.fromkeys(("bbrbm", "binaryrbm", "bernoullirbm"), False),
    **dict.fromkeys(("spin", "spins", "ising", "iirbm"), True),
}
_OTHER_UNITS = re.compile(
    "gauss|[rs]elu|softmax|potts|multinomial|poisson|categorical|^gb?rbm|^gb$"
)
_LAYERS = {"visible": "v|vis|visible", "hidden": "h|hid|hidden"}
# A key that states a type by being true, such as spins=1.
_FLAG = re.compile(r"(?:is_|use_)?(spins?|gauss(?:ian)?)(_(vis|visible|hid|hidden|units))*", re.I)
# Whatever these keys hold is a type, so a word that is not known is an error.
_TYPE_KEY = re.compile(
    r"""(^|[._])(
        (v|vis|visible|h|hid|hidden)([._]?(units?|layer|type|kind|dist|distribution|activation))+
        | (units?|model|rbm)_?(type|kind) | vartype
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
# These have other uses too, so they count only if they hold the name of a type.
_LAYER_KEY = re.compile(r"(^|\.)(visible|hidden|units)$", re.I)
# These may describe the data: an RBM of 0 and 1 is often trained on an Ising model.
_VAGUE_KEY = re.compile(
    r"(^|\.)(types?|kind|_*class_*|model|arch|activation|domain)(\.\d+)?$", re.I
)


def other_parts(
    contents: Contents, keys: Keys, ignore: list[str], spins: bool
) -> tuple[list[bool], Array | None, float]:
    """Whether each layer is of spins, the mask, lying as the weights do, and `log_constant`.

    Any other entry that may be part of the model is an error, unless it is in `ignore`.
    """
    named = {*map(dotted, ignore), *keys}
    others = tuple(
        g for g in groups_with_models(contents) if not any(k.startswith(g) for k in keys)
    )

    def matters(key: str) -> bool:
        is_other_class = leaf_of(key) == CLASS_KEY and not keys.weights.startswith(group_of(key))
        return not (key in named or key.startswith(others) or is_other_class)

    def ignore_advice(more: list[str]) -> str:
        return f"ignore={[*ignore, *(more if len(more) <= _MOST_ADVISED else ['*'])]}"

    words = {key: word for key, word in contents.strings.items() if matters(key)}
    shape, masks, constant = contents.matrix_shape(keys.weights), {}, 0.0
    rest = list(filter(matters, contents.unread))
    for key in filter(matters, contents.arrays):
        if (flag := _FLAG.fullmatch(leaf_of(key))) and contents.number(key) in (0, 1):
            words |= {key: flag[1]} if contents.number(key) else {}
        elif _MASK.fullmatch(leaf_of(key)) and contents.matrix_shape(key) in (shape, shape[::-1]):
            masks[key] = mask if (mask := contents.read(key)).shape == shape else mask.T
        elif key == group_of(keys.weights) + "log_constant":
            if math.isnan(constant := contents.number(key)):
                raise InputError(f"{contents.described([key])} must be one number")
        else:
            rest.append(key)
    spin_layers = _spin_layers(words, spins, ignore_advice)
    first = next(iter(masks.values()), None)
    if first is not None and not all(np.array_equal(first, mask) for mask in masks.values()):
        raise InputError(
            f"the masks {contents.described(masks)} differ; set aside all but one, "
            f"as with {ignore_advice(list(masks)[1:])}"
        )
    # Patterns are matched only here, so that none can switch off a mask unnoticed.
    rest = [key for key in rest if not any(fnmatchcase(key, pattern) for pattern in ignore)]
    if parts := [key for key in rest if _is_part(contents, keys, key)]:
        raise InputError(
            f"{contents.described(parts)} would be ignored, but may make this another kind of "
            f"model, such as a deep, conditional or Gaussian one; to take {listing(keys)} alone "
            f"as a binary RBM, pass {ignore_advice(parts)}"
        )
    return spin_layers, first, constant


def _is_part(contents: Contents, keys: Keys, key: str) -> bool:
    """The rule at the top of this module."""
    group = group_of(keys.weights)
    while not all(other.startswith(group) for other in keys):
        group = group_of(group[:-1])
    if not key.startswith(group):
        return False
    name, own = key.removeprefix(group), "|".join(re.escape(leaf_of(k)) for k in keys)
    words = list(map(_last_word, name.split(".")))
    if words[-1] in _VARIANCES:
        return True
    singulars = {word.removesuffix(ending) for word in words for ending in ("", "s", "es")}
    if singulars & TRAINING_WORDS or re.fullmatch(f"(d|delta)_?({own})|({own})_?inc", name):
        return False
    if (array := contents.arrays.get(key)) is None:  # Numbers that could not be read.
        return True
    if words[-1] in _TEMPERATURES:
        return contents.number(key) != 1
    shape = contents.matrix_shape(keys.weights)
    may_be_mask = _MASK.fullmatch(leaf_of(key)) or contents.matrix_shape(key) in (
        shape,
        shape[::-1],
    )
    is_whole = re.search("int|bool|object|[<>|][SU]", str(getattr(array, "dtype", "")))
    return math.prod(array.shape) > 0 and bool(may_be_mask or not is_whole)


def _last_word(name: str) -> str:
    """That of a name such as weight_decay, learningRate or sigma2, in lower case."""
    return ["", *re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)][-1].lower()


def _spin_layers(
    words: Mapping[str, str], spins: bool, ignore_advice: Callable[[list[str]], str]
) -> list[bool]:
    """Whether each layer is of ±1 units, as the file's `words` state or else as `spins` says."""
    stated: dict[str, dict[bool, str]] = {layer: {} for layer in _LAYERS}
    for key, is_spin in _stated_types(words):
        if is_spin is None:
            raise InputError(
                f"{key!r} says {words[key]!r}, so the units may not be 0 and 1; if they are, pass "
                f"{ignore_advice([key])}, and if they are ±1 add spins=True. No others are read"
            )
        pattern = r"(?i)(^|[._])({})([._]|type|units?|$)"
        about = [layer for layer, names in _LAYERS.items() if re.search(pattern.format(names), key)]
        for layer in about or stated:
            stated[layer][is_spin] = key
    for layer, kinds in stated.items():
        if False in kinds and (spins or True in kinds):
            other = repr(kinds[True]) if True in kinds else "spins=True"
            raise InputError(
                f"{kinds[False]!r} says that the {layer} units are 0 and 1, and {other} that "
                f"they are ±1; if they are ±1, pass {ignore_advice([kinds[False]])}"
            )
        if not (kinds or spins) and any(True in other for other in stated.values()):
            raise InputError(
                f"one layer is of ±1 units, and the type of the {layer} units is not stated; "
                "if they are ±1 too, pass spins=True"
            )
    return [spins or True in kinds for kinds in stated.values()]


def _stated_types(words: Mapping[str, str]) -> Iterator[tuple[str, bool | None]]:
    """Each key that states a type, and whether that is spins. It is None if in doubt, or other."""
    for key, word in words.items():
        kind = re.sub(r"[\W_]|(units?|layer)$", "", word.lower())
        is_other = _OTHER_UNITS.search(kind)
        says_nothing = kind.isdigit() or kind in ("rbm", "restrictedboltzmannmachine")
        may_state = _LAYER_KEY.search(key) or _FLAG.fullmatch(leaf_of(key))
        must_state = _TYPE_KEY.search(key) and not says_nothing
        if must_state or (may_state and (is_other or kind in _IS_SPIN)):
            yield key, _IS_SPIN.get(kind)
        elif _VAGUE_KEY.search(key) and (is_other or _IS_SPIN.get(kind)):
            yield key, None
