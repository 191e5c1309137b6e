"""Work on threads, with the results in order so that no sum depends on them.

BLAS is held to one thread meanwhile. On small products a second BLAS thread gains nothing, and when
another process wants the cores its spinning makes both many times slower.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeAlias

OrderedMap: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
_lock = threading.Lock()


def ordered_map(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    threads: int,
    cancel: Callable[[], object] | None = None,
) -> Generator[Any, None, None]:
    """`map`, on a `thread_pool` that lasts for this one call."""
    with thread_pool(threads, cancel) as on_threads:
        yield from on_threads(function, items)


@contextmanager
def thread_pool(threads: int, cancel: Callable[[], object] | None = None) -> Iterator[OrderedMap]:
    """A function like `map`, which shares its work among threads. BLAS has one thread meanwhile.

    An error or Ctrl-C calls `cancel`, so that long work can end, and then waits for the threads.
    They end with the block, which leaves none behind for a fork to lose.
    """

    def on_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        work = single_threaded_blas()(function)
        return in_order((pool.submit(work, item) for item in items), 2 * threads)

    with single_threaded_blas():
        if threads == 1:
            yield map
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield on_threads
        except BaseException:
            if cancel:
                cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Any], window: int) -> Generator[Any, None, None]:
    """The results of lazily submitted futures, at most `window` of them pending at a time.

    `Executor.map` would submit them all at once. Those still pending at an error are cancelled.
    """
    pending: deque[Any] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) == window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS runs on one thread inside. It may be nested, and entered by many threads at once.

    Some libraries keep the setting for each thread and others for the process. So a caller changes
    only what it finds above 1, and of callers that overlap none can restore another's 1.
    """
    with ExitStack() as limits:
        with _lock:
            blas = _libraries(len(sys.modules))
            files = [each.filepath for each in blas.lib_controllers if (each.num_threads or 1) > 1]
            if files:
                limits.enter_context(blas.select(filepath=files).limit(limits=1))
        yield


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> Any:
    """The search takes milliseconds, so it is repeated only when an import may have added one."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock from a thread that it does not have.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
