"""How every kernel is compiled, and kept on disk.

Kernels release the GIL and leave threading to Python's own pools. numba's threading layers are
never started, since none is safe under both forks and concurrent callers on every platform.

numba's own cache notices edits to the file that defines a kernel, and not to the helpers,
constants and record types that it imports. After an upgrade it would run the old machine code on
the new tables. Here each file starts with a digest of its contents and of all that source. A file
that is stale, damaged or absent fails that one comparison, and the kernel is compiled again.
"""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from rbm_pgm._support.files import writing

_PACKAGE = Path(__file__).parents[1]
# The package's modules import each other in this one form, which a test enforces.
_IMPORT = re.compile(r"^ *from rbm_pgm\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_DIGEST_BYTES = hashlib.sha256().digest_size


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and keep the code on disk where some folder allows it."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    # numba raises the first if no folder is writable, and the second means there is no source.
    with suppress(RuntimeError, OSError):
        dispatcher._cache = KernelCache(function)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is merged into the kernels that call it, so vectors stay in registers."""
    return numba.njit(
        function, error_model="numpy", forceinline=True, no_cpython_wrapper=True, _nrt=False
    )


class KernelCache(FunctionCache):
    """Takes the place of a dispatcher's cache. No failure of it is an error."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, f"{function.__module__}.{function.__qualname__}")
        self._cache_file = _Files(stem, _source_digest(Path(function.__code__.co_filename)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


class _Files:
    """One file for each signature and processor, so that processes have no index to race over."""

    def __init__(self, stem: Path, source: bytes) -> None:
        self._stem, self._source = stem, source

    def load(self, key: Any) -> Any:
        stored = self._path(key).read_bytes()
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        return pickle.loads(code) if digest == self._digest(code) else None

    def save(self, key: Any, compiled: Any) -> None:
        code = dumps(compiled)
        with writing(self._path(key)) as file:
            file.write(self._digest(code) + code)

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(self._source + code).digest()

    def _path(self, key: Any) -> Path:
        signature, processor, (_, closure) = key
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        variant = repr(([repr(kind) for kind in signature], processor, closure, versions))
        return Path(f"{self._stem}.{hashlib.sha256(variant.encode()).hexdigest()[:24]}.nbc")


def sources_of(path: Path) -> list[Path]:
    """A module's file, and those of the package that it imports, however indirectly."""
    found, unread = {path}, [path]
    while unread:
        imported = _imported_by(unread.pop()) - found
        found |= imported
        unread += imported
    return sorted(found)


@cache
def _source_digest(path: Path) -> bytes:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sources_of(path))).digest()


@cache
def _imported_by(path: Path) -> frozenset[Path]:
    candidates = []
    for module, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        place = _PACKAGE.joinpath(*module.split("."))
        if place.is_dir():
            candidates += [
                place / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))
            ]
        else:
            candidates.append(place.with_suffix(".py"))
    return frozenset(filter(Path.is_file, candidates))
