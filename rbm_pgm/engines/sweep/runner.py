"""Runs a job's blocks on threads or on an executor, and folds their parts in order."""

import os
import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from typing import Any

from rbm_pgm._support.arrays import Array
from rbm_pgm._support.parallel import in_order, ordered_map
from rbm_pgm._support.progress import tracked
from rbm_pgm.engines.base import Settings
from rbm_pgm.engines.sweep.jobs import Job

_IN_FLIGHT_PER_WORKER = 4
_JOBS_KEPT_PER_WORKER = 4
_SECONDS_BETWEEN_COUNTS = 0.5

Parts = Generator[Array, None, None]


def worker_count(settings: Settings) -> int:
    """How many blocks can run at once."""
    if _is_dask(settings.executor):
        return max(1, sum(settings.executor.nthreads().values()))
    # The standard library's pools publish their size under no other name.
    return getattr(settings.executor, "_max_workers", None) or settings.local_threads()


def run_job(job: Job, settings: Settings, expected_seconds: float) -> Array:
    """The job's total, resumed from and saved to the checkpoint if there is one."""
    checkpoint = settings.checkpoint if job.identity else None
    done, total = checkpoint.resume(job) if checkpoint else (0, job.empty())
    blocks = range(done, job.partition.blocks)
    if job.partition.blocks == 1 and settings.executor is None and not checkpoint:
        job.fold(total, 0, job.run(0))
        return total
    with closing(_parts(job, blocks, settings)) as parts:
        for block, part in enumerate(tracked(parts, "sweep", len(blocks), expected_seconds), done):
            job.fold(total, block, part)
            if checkpoint:
                checkpoint.record(job, block + 1, total)
    return total


def _parts(job: Job, blocks: range, settings: Settings) -> Parts:
    if not blocks:
        return
    workers = worker_count(settings)
    if _is_dask(settings.executor):
        yield from _on_dask(job, blocks, settings)
    elif settings.executor is not None:
        yield from _on_executor(job, blocks, settings.executor, workers)
    else:
        yield from ordered_map(job.run, blocks, workers, job.cancel)


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "nthreads") and hasattr(executor, "scatter")


def _on_dask(job: Job, blocks: range, settings: Settings) -> Parts:
    client = settings.executor
    # As a task's result the job goes once to each worker, and, unlike scattered data, is made
    # again if the workers that hold it die.
    held = client.submit(_unchanged, job, pure=False)
    unsent, pending = iter(blocks), deque[Any]()
    window, recount_at = 0, 0.0
    try:
        while True:
            # Workers may join at any time, also while the first block is still waited for.
            if time.monotonic() >= recount_at:
                window = _IN_FLIGHT_PER_WORKER * worker_count(settings)
                recount_at = time.monotonic() + _SECONDS_BETWEEN_COUNTS
            for block in islice(unsent, max(window - len(pending), 0)):
                pending.append(client.submit(_run_block, held, block, pure=False))
            if not pending:
                return
            try:
                part = pending[0].result(_SECONDS_BETWEEN_COUNTS)
            except TimeoutError:
                if pending[0].status == "error":
                    raise
                continue
            pending.popleft()
            yield part
    finally:
        for future in pending:
            future.cancel()


def _unchanged(job: Job) -> Job:
    return job


def _run_block(job: Job, block: int) -> Array:
    return job.run(block)


def _on_executor(job: Job, blocks: range, executor: Any, workers: int) -> Parts:
    """An executor has no broadcast, so the job goes with the first tasks and then on request."""
    token = os.urandom(16)

    def submit(block: int) -> Any:
        return executor.submit(_run_kept, token, block, job if block in blocks[:workers] else None)

    with closing(in_order(map(submit, blocks), _IN_FLIGHT_PER_WORKER * workers)) as parts:
        for block, part in zip(blocks, parts, strict=True):
            yield executor.submit(_run_kept, token, block, job).result() if part is None else part


_kept: deque[tuple[bytes, Job]] = deque(maxlen=_JOBS_KEPT_PER_WORKER)


def _run_kept(token: bytes, block: int, job: Job | None) -> Array | None:
    """On a worker: run the block, or return None if the job has not arrived here."""
    known = dict(_kept.copy()).get(token)
    if known is None and job is not None:
        _kept.append((token, known := job))
    return None if known is None else known.run(block)
