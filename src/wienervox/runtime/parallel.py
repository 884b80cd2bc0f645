"""Passes over shards, on threads or on a Dask cluster, with results in the order of the shards.

BLAS is held to one thread and our threads work on whole blocks: the pools that NumPy and SciPy each bundle would
otherwise fight for the cores. Blocks never depend on the number of threads, so neither do results.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from typing import Any, Protocol, TypeVar, cast

from wienervox.errors import InputError
from wienervox.progress import track
from wienervox.runtime.device import on_numpy, use_device
from wienervox.runtime.machine import usable_cores

Shard = TypeVar("Shard")
Shared = TypeVar("Shared")
Result = TypeVar("Result")
Total = TypeVar("Total")

_FEEDERS = 3  # wide shards at once on a GPU, so that it works on one while the others are read
_AHEAD = 2  # items in hand for each thread, so that none waits for the slowest and few results are held
_WAKE = 0.2  # seconds between looks for Ctrl-C while waiting
_LARGE_BLOCK = 31 * 2**20  # bytes; just under the 32 MB up to which glibc raises its threshold for mapping memory


class Cluster(Protocol):
    """Runs passes on other machines. ``wienervox.runtime.cluster`` implements it with Dask."""

    def require_shared(self, paths: Iterable[str], remedy: str) -> None: ...
    def map_shards(
        self, function: Callable[[Shard, Shared], Result], shards: Sequence[Shard], shared: Shared
    ) -> Iterator[Result]: ...
    def map_reduce(
        self,
        function: Callable[[Shard, Shared], object],
        shards: Sequence[Shard],
        shared: Shared,
        zero: Callable[[Shared], Total],
        label: str,
        wide: bool,
    ) -> Total: ...


_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_pass_jobs: ContextVar[int | None] = ContextVar("pass_jobs", default=None)  # inside a thread, those of its pass
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def job_count() -> int:
    """The number of threads that work started here will use."""
    return _jobs.get() or usable_cores()


def on_cluster() -> bool:
    """Whether passes that start here run on a cluster."""
    return _cluster.get() is not None


@cache
def _blas_pools() -> Any:
    # Only libraries that are already loaded can be limited. The command line starts SciPy's own OpenBLAS with one
    # thread, and so saves the tenth of a second that importing it takes.
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    # Freeing one large block teaches glibc to keep such blocks, and not to fault in fresh pages for each temporary.
    bytes(_LARGE_BLOCK)
    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """Holds BLAS to one thread inside a ``with`` block.

    The limit is the whole process's, so it lasts from the first thread in to the last one out.
    threadpoolctl lets only the thread that set a limit lift it, so a thread of our own does both.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._keeper, self._limit = ThreadPoolExecutor(1), ExitStack()
                pools = _blas_pools()
                self._keeper.submit(lambda: self._limit.enter_context(pools.limit(limits=1))).result()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                with suppress(RuntimeError):  # an interrupted generator may leave only as Python ends
                    self._keeper.submit(self._limit.close)
                self._keeper.shutdown()


one_blas_thread = _OneBlasThread()


@contextmanager
def workers(jobs: int | None = None, *, cluster: Cluster | None = None, device: str | None = None) -> Iterator[None]:
    """Choose where the passes inside the block run. What is not given stays as it is. Users call ``cluster.compute``.

    Parameters
    ----------
    jobs
        The number of threads.
    cluster
        Where ``map_shards`` and ``map_reduce`` run in place of those threads.
    device
        As for ``device.use_device``.

    Raises
    ------
    InputError
        If ``jobs`` is less than 1.
    ResourceError
        If the device cannot be used.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs is {jobs}. Give 1 or more.")
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread)
        stack.callback(_jobs.reset, _jobs.set(jobs or _jobs.get()))
        stack.callback(_cluster.reset, _cluster.set(cluster or _cluster.get()))
        if device is not None:
            stack.enter_context(use_device(device))
        yield


def while_others_wait() -> AbstractContextManager[None]:
    """Let one thread of a pass use the whole pass's cores, for work that the other threads are waiting for."""
    return workers(_pass_jobs.get())


def require_shared(paths: Iterable[str], remedy: str) -> None:
    """On a cluster, make later passes fail on a worker that does not see some files as this process does.

    Parameters
    ----------
    paths
        The files. They replace those that were last given with the same remedy.
    remedy
        The sentence that ends the error, and tells the user what to do.
    """
    if cluster := _cluster.get():
        cluster.require_shared(paths, remedy)


def stop_if_abandoned() -> None:
    """Raise ``CancelledError`` if the pass that this thread works for has failed or was interrupted.

    Ctrl-C reaches only the main thread, so a long loop inside a shard calls this now and then.
    """
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def _alone(function: Callable[[Shard], Result], item: Shard, abandoned: threading.Event) -> Result:
    _abandoned.set(abandoned)
    _pass_jobs.set(job_count())
    _jobs.set(1)
    _cluster.set(None)
    return function(item)


def outcome(future: Future[Result]) -> Result:
    """Wait for ``future``, and return its result or raise its error.

    It waits in short steps: once polars has installed its signal handler, Ctrl-C no longer ends an unlimited wait.
    """
    while not wait([future], timeout=_WAKE).done:
        stop_if_abandoned()
    return future.result()


def map_threads(function: Callable[[Shard], Result], items: Iterable[Shard]) -> Iterator[Result]:
    """Yield ``function(item)`` for each of ``items``, in order, computed on this machine's threads.

    Only a few items are taken ahead of the caller. Passes that start inside ``function`` stay on its thread, so nothing
    is oversubscribed. An error is raised at its item's turn, and the items that have not begun are dropped.
    """
    jobs, remaining = job_count(), iter(items)
    first = list(islice(remaining, 2))
    with one_blas_thread:
        if jobs == 1 or len(first) < 2:
            for item in chain(first, remaining):
                stop_if_abandoned()
                yield function(item)
            return
        pending: deque[Future[Result]] = deque()
        pool, abandoned = ThreadPoolExecutor(jobs), threading.Event()
        try:
            for item in chain(first, remaining):
                pending.append(pool.submit(copy_context().run, _alone, function, item, abandoned))
                if len(pending) > _AHEAD * jobs:
                    yield outcome(pending.popleft())
            while pending:
                yield outcome(pending.popleft())
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def side_by_side(*tasks: Callable[[], Result]) -> list[Result]:
    """The results of a few ``tasks``, which run at once. Each may use all the threads, since one may be far longer."""
    jobs = job_count()

    def run(task: Callable[[], Result]) -> Result:
        with workers(jobs):
            return task()

    return list(map_threads(run, tasks))


def slices(length: int, size: int) -> list[slice]:
    """``range(length)`` in the fewest equal slices of at most ``size``."""
    count = -(-length // max(size, 1))
    return [slice(index * length // count, (index + 1) * length // count) for index in range(count)]


def for_slices(function: Callable[[slice], object], length: int, size: int) -> None:
    """Call ``function`` on each of ``slices(length, size)``, on threads. It writes its own part of a shared array."""
    deque(map_threads(function, slices(length, size)), maxlen=0)


def map_shards(
    function: Callable[[Shard, Shared], Result], shards: Sequence[Shard], shared: Shared, label: str = ""
) -> Iterator[Result]:
    """Run a function on each shard, on threads or on the cluster in use.

    Parameters
    ----------
    function
        Called as ``function(shard, shared)``. For a cluster, it and its arguments and results must be picklable.
    shards
        The parts of the work.
    shared
        What every call needs. Each worker of a cluster gets one copy.
    label
        The words on the progress bar. Without them there is no bar.

    Yields
    ------
    Each shard's result, in the order of the shards.

    Raises
    ------
    ResourceError
        If the cluster fails. What ``function`` raises passes through.
    """
    if cluster := _cluster.get():
        return track(cluster.map_shards(function, shards, shared), label, len(shards))
    return track(map_threads(lambda shard: function(shard, shared), shards), label, len(shards))


def map_reduce(
    function: Callable[[Shard, Shared], object],
    shards: Sequence[Shard],
    shared: Shared,
    zero: Callable[[Shared], Total],
    label: str = "",
    *,
    wide: bool = False,
) -> Total:
    """Add up a function's results over the shards, in their order, so that rounding does not depend on the threads.

    Parameters
    ----------
    function, shards, shared, label
        As for ``map_shards``.
    zero
        ``zero(shared)`` makes an empty total, to which each result is added by ``+=``. On a cluster, totals are also
        added to each other.
    wide
        Whether ``function`` spreads its own work over the threads. Its shards then run one at a time, and memory does
        not grow with the number of threads.

    Raises
    ------
    ResourceError
        If the cluster fails. What ``function`` raises passes through.
    """
    if cluster := _cluster.get():
        return cluster.map_reduce(function, shards, shared, zero, label, wide)
    total: Any = zero(shared)  # its type says which parts ``+=`` takes
    run: Callable[[Callable[[Shard], object], Sequence[Shard]], Iterator[object]] = (
        map if wide and on_numpy() else map_threads
    )
    with workers(min(job_count(), _FEEDERS) if wide and not on_numpy() else None):
        for part in track(run(lambda shard: function(shard, shared), shards), label, len(shards)):
            total += part
            del part  # frees a large result before the next one is made
    return cast(Total, total)
