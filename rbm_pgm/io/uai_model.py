"""The text of a UAI model, read as a pairwise network. Line ends are like any other white space."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.checks import MAX_UNITS
from rbm_pgm._support.errors import InputError, TooLargeError
from rbm_pgm._support.files import PathLike, open_text
from rbm_pgm._support.text import listing
from rbm_pgm.adapters.pairwise import PairwiseModel, Visible

_LARGEST_SCOPE = 2
# Below this a float64 is about to lose digits.
_SMALLEST_PLAIN_VALUE = 1e-300
# How far from 1 a conditional distribution may sum, as its values are often rounded.
_ROUNDING = 0.011
MAX_CHARACTERS = 300_000_000

# A token takes 60 bytes as a string and 8 as a number, so only this much text is split at a time.
_BATCH_CHARACTERS = 1 << 18
_LONGEST_SHOWN = 30
_LARGEST_INTEGER = 2**53
_COMMENT = re.compile(r"#.*|^[ \t]*[cC](?:[ \t].*)?$", re.MULTILINE)
_SPACE = re.compile(r"\s|\Z")


def read_text(path: PathLike) -> str:
    """A file without its comments."""
    with open_text(path) as file:
        pieces, length = [], 0
        while piece := file.read(_BATCH_CHARACTERS):
            pieces.append(piece)
            if (length := length + len(piece)) > MAX_CHARACTERS:
                raise TooLargeError(f"it is past the limit of {MAX_CHARACTERS:,} characters")
    text = "".join(pieces)
    return _COMMENT.sub("", text) if any(sign in text for sign in "#cC") else text


class Tokens:
    """A text's tokens as numbers, to be taken in turn.

    Attributes
    ----------
    numbers
        One for each token; NaN if it is no number.
    at
        The place of the next token.
    """

    def __init__(self, text: str) -> None:
        self._text, self._spans = text, list(_spans(text))
        batches = [_as_numbers(text[span].split()) for span in self._spans]
        self._firsts = np.cumsum([0, *map(len, batches)])
        self.numbers, self.at = np.concatenate([np.empty(0), *batches]), 0

    @property
    def left(self) -> int:
        return len(self.numbers) - self.at

    def written(self, places: Array) -> Iterator[str]:
        """The tokens at some increasing places, as the file has them."""
        current, tokens = -1, []
        for place, batch in zip(
            places, self._firsts.searchsorted(places, "right") - 1, strict=True
        ):
            if batch != current:
                current, tokens = batch, self._text[self._spans[batch]].split()
            yield tokens[place - self._firsts[batch]]

    def shown(self, place: int) -> str:
        """One token, for a message."""
        return next(self.written(np.array([place])))[:_LONGEST_SHOWN]

    def take(self, count: int, what: str) -> Array:
        if count > self.left:
            raise InputError(f"the file is truncated: it ends within {what}")
        self.at += count
        return self.numbers[self.at - count : self.at]

    def integers(self, count: int, what: str) -> list[int]:
        taken = self.take(count, what)
        whole = (taken >= 0) & (taken <= _LARGEST_INTEGER) & (taken == np.floor(taken))
        if not whole.all():
            token = self.shown(self.at - count + int(whole.argmin()))
            raise InputError(f"{what}: {token!r} is not a whole number that could stand there")
        return taken.astype(np.int64).tolist()

    def count(self, things: str) -> int:
        (claimed,) = self.integers(1, f"the number of {things}")
        if claimed > self.left:
            raise InputError(
                f"the header claims {claimed:,} {things}, but only {self.left:,} numbers follow; "
                "the file is truncated or the header is wrong"
            )
        return claimed


def _spans(text: str) -> Iterator[slice]:
    start = 0
    while start < len(text):
        space = _SPACE.search(text, min(start + _BATCH_CHARACTERS, len(text)))
        assert space is not None, "the end of the text matches"
        yield slice(start, space.start())
        start = space.start()


def _as_numbers(tokens: list[str]) -> Array:
    try:
        return np.array(tokens, dtype=np.float64)
    except ValueError:
        return np.array(list(map(_as_number, tokens)))


def _as_number(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        return math.nan


def parse_model(text: str, visible: Visible) -> PairwiseModel:
    """Its variables are named x0, x1, … in the file's order."""
    kind, *rest = text.split(maxsplit=1) or [""]
    if not kind:
        raise InputError("the file is truncated: it is empty")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise InputError(f"a UAI model starts with MARKOV or BAYES, not {kind[:30]!r}")
    tokens = Tokens("".join(rest))
    size = _count_variables(tokens)
    arities, scope_starts = _find_scopes(tokens, tokens.count("factors"))
    table_starts = _find_tables(tokens, 1 << arities)

    network = PairwiseModel((f"x{variable}" for variable in range(size)), visible)
    for arity in range(_LARGEST_SCOPE + 1):
        factors = np.flatnonzero(arities == arity)
        scopes = _scopes(tokens, scope_starts[factors, None] + 1 + np.arange(arity), factors, size)
        places = table_starts[factors, None] + 1 + np.arange(1 << arity)
        logs = _logs(tokens, places, factors)
        if kind.upper() == "BAYES" and arity and len(factors):
            logs = _with_child_fastest(logs, factors)
        network.add_tables(scopes, logs, arity)
    return network


def _with_child_fastest(logs: Array, factors: Array) -> Array:
    """Conditional tables as the format has them. pgmpy's writer makes the child slowest."""
    standard = logs.reshape(len(logs), -1, 2)
    layouts = standard, logs.reshape(len(logs), 2, -1).swapaxes(1, 2)
    errors = [
        np.abs(np.expm1(np.logaddexp(t[..., 0], t[..., 1]).clip(max=1))).max(axis=1)
        for t in layouts
    ]
    best = int(errors[1].max() < errors[0].max())
    if errors[best].max() > _ROUNDING:
        raise InputError(
            f"the table of factor {factors[errors[best].argmax()]} does not sum to 1 over its "
            "child, as in a BAYES file it must; to take the tables as they stand, with the last "
            "variable fastest, change the first word to MARKOV"
        )
    return layouts[best].reshape(logs.shape)


def _count_variables(tokens: Tokens) -> int:
    size = tokens.count("variables")
    if size > MAX_UNITS:
        raise TooLargeError(f"{size:,} variables are past the limit of {MAX_UNITS:,}")
    for variable, states in enumerate(tokens.integers(size, "the cardinalities")):
        if states != 2:
            raise InputError(
                f"not an RBM: variable x{variable} is not binary: it has {states} states"
            )
    return size


def _find_scopes(tokens: Tokens, factors: int) -> tuple[Array, Array]:
    """The arity of each factor, and the place of the token that gives it."""
    ahead = tokens.numbers[tokens.at :][: (_LARGEST_SCOPE + 1) * factors]
    # For each token, the length of the scope that it would begin, or 0 if it could begin none.
    lengths = np.where(np.isin(ahead, range(_LARGEST_SCOPE + 1)), ahead + 1, 0).astype(np.uint8)
    steps, starts, at = lengths.tobytes(), [], 0
    for factor in range(factors):
        if at >= len(steps) or not steps[at]:
            what = f"the scope of factor {factor}"
            tokens.take(at, "the scopes")
            scope = tokens.integers(tokens.integers(1, what)[0], what)
            raise InputError(
                f"not an RBM: factor {factor} spans {len(scope)} variables, "
                f"{listing(f'x{variable}' for variable in scope)}, and at most two are allowed"
            )
        starts.append(at)
        at += steps[at]
    places = tokens.at + np.array([*starts, at])
    tokens.take(at, "the scopes")
    return np.diff(places) - 1, places[:-1]


def _find_tables(tokens: Tokens, sizes: Array) -> Array:
    """The place of the token that gives each table's size."""
    bounds = tokens.at + np.append(0, (sizes + 1).cumsum())
    starts = bounds[:-1][bounds[:-1] < len(tokens.numbers)]
    if (is_wrong := tokens.numbers[starts] != sizes[: len(starts)]).any():
        factor = is_wrong.argmax()
        found = tokens.shown(starts[factor])
        raise InputError(f"the table of factor {factor} has size {found}, not {sizes[factor]}")
    tokens.take(int(bounds[-1]) - tokens.at, "the tables")
    if tokens.left:
        raise InputError(f"{tokens.shown(tokens.at)!r} follows the last table")
    return starts


def _scopes(tokens: Tokens, places: Array, factors: Array, size: int) -> Array:
    scopes = tokens.numbers[places]
    known = (scopes >= 0) & (scopes < size) & (scopes == np.floor(scopes))
    if not known.all():
        row, axis = np.argwhere(~known)[0]
        raise InputError(
            f"factor {factors[row]} has the variable {tokens.shown(places[row, axis])}, "
            f"but they are numbered 0 to {size - 1}"
        )
    if (repeats := np.diff(scopes, axis=1) == 0).any():
        row = repeats.argmax()
        raise InputError(f"factor {factors[row]} has the variable {scopes[row, 0]:.0f} twice")
    return scopes


def _logs(tokens: Tokens, places: Array, factors: Array) -> Array:
    values = tokens.numbers[places]
    if np.isnan(values).any():
        row, entry = np.argwhere(np.isnan(values))[0]
        token = tokens.shown(places[row, entry])
        raise InputError(f"{token!r}, in the table of factor {factors[row]}, is not a number")
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(values)
    # As a float, 1e-400 would be a zero and pin its unit.
    beyond = ((values >= 0) & (values < _SMALLEST_PLAIN_VALUE)) | np.isposinf(values)
    exact = map(Decimal, tokens.written(places[beyond]))
    logs[beyond] = [float(value.ln()) if value >= 0 else math.nan for value in exact]
    return logs
