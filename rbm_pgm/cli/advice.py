"""The package words its advice for Python. This puts it in the terms of the command."""

import ast
import math
import re
import shlex
from argparse import Namespace

from rbm_pgm._support.budget import Budget
from rbm_pgm.cli.outputs import named_paths

# Advice that is more than one argument with its value, and the same advice for the command.
PHRASES = {
    "rp.with_visible(rbm, names)": "--visible, such as --visible x0-x19",
    "rp.log_likelihood(rbm, data, log_z=rp.ais(rbm))": "--approximate",
    'rp.impute(..., method="gibbs")': "impute --approximate",
    "rp.approximate(rbm, evidence), with a row's": "query --approximate, with a row's",
    "rp.approximate, with a row's": "query --approximate, with a row's",
    "rp.ais or rp.approximate": "--approximate",
    "rp.approximate": "--approximate",
    "rp.infer(..., executor=client)": "--scheduler",
    "with rbm.replace(mask=rbm.weights != 0)": "by saving an array named mask beside the weights",
    "with an executor": "with --scheduler",
    "rp.infer and": "rbm-pgm query and",
    "with rp.predict_proba": "without --likeliest",
    "use rp.sampled_cd, which works at any size": "use a smaller model",
    "k = 1 alone": "-k 1 alone",
    "leave out the data": "leave out --data",
    "monitor=True": "--plot",
    "pass data.to_numpy()": "remove the header",
    "transpose it (for a file, transpose=True)": "pass --transpose",
    "units=rbm": "--start MODEL",
    'visible_bias="a.txt", hidden_bias="b.txt"': "--visible-bias FILE --hidden-bias FILE",
    "the budget's seconds": "--max-seconds",
    "the budget's memory": "--max-memory",
}
# Options that are not simply their argument's name after two dashes.
_OPTIONS = {"n_hidden": "--hidden", "k": "-k", "seconds": "--max-seconds", "weights": "--keys"}

_ADVICE = r"""
    budget=rp\.Budget\( (?P<budget>[^)]*) \)
    | weights=(?P<keys> ".*?", \ visible_bias=".*?", \ hidden_bias=".*?" )
    | (?<![-\w.(])(?P<name>[a-z_]+) (?:
        = (?P<value> "[^"]*" | \[ (?:'[^']*'|"[^"]*"|[^]])* \] | [-+\w]+(?:\.[-+\w]+)? | … )?
        | (?=\ must\ be\ )
    )
    | (?<=lower\ )(?P<bare>[a-z]+_[a-z]+)
"""
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""


def for_command(message: str, arguments: Namespace) -> str:
    """`message` with each Python argument, such as `threshold=127`, as the command's option.

    The user's own text is left as it is: the paths given, and anything in quotes.
    """
    if not vars(arguments):  # The command line did not parse, so the message is about that.
        return message
    options = {name: f"--{name.replace('_', '-')}" for name in vars(arguments)} | _OPTIONS
    # `load` and `load_data` have two arguments of the same names.
    if message.startswith(f"{getattr(arguments, 'model', None)}:"):
        options["ignore"] = "--ignore-arrays"
    else:
        options["format"] = "--data-format"

    def translated(found: re.Match[str]) -> str:
        if found["budget"] is not None:
            return _budget_options(found["budget"])
        if found["keys"]:
            return " ".join(["--keys", *map(_word, re.findall('".*?"', found["keys"]))])
        if option := options.get(found["name"] or found["bare"]):
            return _with_value(option, found["value"])
        return PHRASES.get(found[0], found[0])

    paths = sorted(named_paths(arguments), key=len, reverse=True)
    literals = [*(rf"(?<!\S){re.escape(path)}:" for path in paths), *map(re.escape, PHRASES)]
    return re.sub("|".join([*literals, _QUOTED, _ADVICE]), translated, message, flags=re.VERBOSE)


def _with_value(option: str, value: str | None) -> str:
    if value in (None, "True"):
        return option
    return f"--no{option[1:]}" if value == "False" else f"{option} {_word(value)}"


def _word(value: str) -> str:
    """A Python string, number or list as one word for a shell. A placeholder stays as it is."""
    try:
        parsed = ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return value.strip("[]").replace(", ", ",")
    word = ",".join(map(str, parsed)) if isinstance(parsed, list) else value.strip('"')
    return word if word == "…" else shlex.quote(word)


def _budget_options(keywords: str) -> str:
    limits = dict(re.findall(r"(\w+)=(\w+)", keywords)) or vars(Budget())
    scales = {"seconds": 1, "memory": 1e9}
    return " ".join(
        f"--max-{name} {math.ceil(float(v) / scales[name])}" for name, v in limits.items()
    )
