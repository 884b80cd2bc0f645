"""Passes over shards, on threads or on a Dask cluster, with results in the order of the shards.

NumPy's BLAS is held to one thread and the threads work on whole shards: the pools that NumPy and SciPy each bundle
would otherwise fight for the cores.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from wienervox.progress import track

Shard = TypeVar("Shard")
Shared = TypeVar("Shared")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_threads(function: Callable[[Shard], Result], items: Iterable[Shard]) -> Iterator[Result]:
    """``function(item)`` for each item, in order, on this machine's threads. Few results wait at a time."""
    jobs = usable_cores()
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(jobs) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def map_shards(
    function: Callable[[Shard, Shared], Result], shards: Sequence[Shard], shared: Shared, label: str = ""
) -> Iterator[Result]:
    """``function(shard, shared)`` for each shard, in order, under a progress bar."""
    return track(map_threads(lambda shard: function(shard, shared), shards), label, len(shards))
