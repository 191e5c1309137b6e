"""The errors that the package raises on purpose, and the import of optional dependencies."""

import importlib
from typing import Any


class RBMError(Exception):
    """Base class of every error that the package raises on purpose.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> try:
    ...     rp.infer(rp.RBM([[900]], [0], [0])).z
    ... except rp.RBMError as error:
    ...     print(type(error).__name__)
    RBMError
    """


class InputError(RBMError, ValueError):
    """A model, a file, evidence, data or an argument is not valid.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> try:
    ...     rp.infer(rp.example_model(), {"v0": 2})
    ... except rp.InputError as error:
    ...     print(type(error).__name__)
    InputError
    """


class TooLargeError(RBMError):
    """The work or its memory is beyond the budget or a stated limit.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> try:
    ...     rp.infer(rp.RBM.random(60, 60, rng=0)).log_z
    ... except rp.TooLargeError as error:
    ...     print(type(error).__name__)
    TooLargeError
    """


class ConvergenceError(RBMError):
    """An iterative method ended without an answer that can be trusted.

    Attributes
    ----------
    best
        What the method had reached, for inspection: an `Estimate` from `ais`, else None.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> try:
    ...     rp.ais(rp.example_model(), seconds=0)
    ... except rp.ConvergenceError as error:
    ...     print(type(error).__name__)
    ConvergenceError
    """

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


class MissingExtraError(RBMError, ImportError):
    """An optional dependency is not installed. The message says how to install it.

    Examples
    --------
    >>> import rbm_pgm as rp
    >>> issubclass(rp.MissingExtraError, ImportError)
    True
    """


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"this needs {package}, which could not be imported ({error}). Install it with "
            f'`pip install {package}`, or with `pip install ".[{extra}]"` in a clone of rbm_pgm'
        ) from error
