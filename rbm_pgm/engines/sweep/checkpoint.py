"""The file from which a killed sweep resumes. docs/formats.md describes it."""

import copy
import hashlib
import math
import os
import threading
import time
import zipfile
from typing import Any

import numpy as np

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.errors import InputError
from rbm_pgm._support.files import PathLike, check_writable, read_npz, reading, writing
from rbm_pgm.engines.sweep.jobs import Job
from rbm_pgm.model.rbm import RBM, derive

_FORMAT = "rbm_pgm checkpoint"
_VERSION = 1
_SECONDS_BETWEEN_SAVES = 1.0
_MOST_SHARE_OF_TIME_FOR_SAVES = 0.02
# Part of the format: a model with more pairs than this is identified by its edges.
_MOST_DIGESTED_PAIRS = 1 << 28


class Checkpoint:
    """The progress of every pass made for one model and its evidence."""

    def __init__(self, path: PathLike, rbm: RBM, observed: Array) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"checkpoint must be a path, not {path!r}")
        self._path = os.path.abspath(path)
        self._subject = _subject(rbm, observed)
        self._entries = self._read() if os.path.exists(self._path) else {}
        self._saving = threading.Lock()
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
        check_writable(path)

    def resume(self, job: Job) -> tuple[int, Array]:
        """The number of blocks done, and their total."""
        key = _key(job)
        if f"done_{key}" not in self._entries:
            return 0, job.empty()
        return int(self._entries[f"done_{key}"]), self._entries[f"total_{key}"].copy()

    def record(self, job: Job, done: int, total: Array) -> None:
        """Save if the pass is complete or the last save is old enough."""
        began = time.monotonic()
        # A model can have thousands of components of one quick block each.
        trivial = job.partition.blocks == 1 and self._entries
        unfinished = done < job.partition.blocks
        if trivial or (unfinished and began < self._next_save):
            return
        key = _key(job)
        with self._saving, writing(self._path) as file:
            self._entries |= {f"done_{key}": np.array(done), f"total_{key}": total.copy()}
            header = {"format": _FORMAT, "version": _VERSION, "subject": self._subject}
            contents: dict[str, Any] = {**header, **self._entries}
            np.savez(file, **contents, digest=_checksum(self._entries))
        took = time.monotonic() - began
        self._next_save = began + max(_SECONDS_BETWEEN_SAVES, took / _MOST_SHARE_OF_TIME_FOR_SAVES)

    def _read(self) -> dict[str, Array]:
        with reading(self._path):
            entries = read_npz(self._path) if zipfile.is_zipfile(self._path) else {}
            if str(entries.pop("format", "")) != _FORMAT:
                raise InputError("not a checkpoint, or one cut short; it was left as it is")
            if int(entries.pop("version")) != _VERSION:
                raise InputError("a checkpoint from a newer release of rbm_pgm")
            if str(entries.pop("subject")) != self._subject:
                raise InputError("a checkpoint of another model or other evidence")
            if str(entries.pop("digest")) != _checksum(entries):
                raise InputError("a damaged checkpoint; delete it to start again")
        return entries


def _subject(rbm: RBM, observed: Array) -> str:
    if math.prod(rbm.shape) > _MOST_DIGESTED_PAIRS:
        return _digest(rbm.edge_units, rbm.edge_weights, rbm.biases, rbm.log_constant, observed)
    # A fresh copy, so that a sparse model does not keep the dense arrays made for the digest.
    model = derive(rbm, couplings=copy.copy(rbm.couplings))
    return _digest(*_parameters(model), model.mask, rbm.log_constant, observed)


def _parameters(rbm: RBM) -> tuple[Array, Array, Array]:
    return rbm.weights, rbm.visible_bias, rbm.hidden_bias


def _key(job: Job) -> str:
    """Passes are told apart by all that decides what a block's part is."""
    cut = job.partition.blocks, job.partition.top
    return _digest(job.identity, *cut, *_parameters(job.rbm))[:32]


def _checksum(entries: dict[str, Array]) -> str:
    return _digest(*(item for name in sorted(entries) for item in (name, entries[name])))


def _digest(*items: Any) -> str:
    digest = hashlib.sha256()
    for array in map(np.asarray, items):
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
