"""Passes over shards on a Dask cluster whose machines share a file system."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wienervox.parallel import workers


@contextmanager
def compute(jobs: int | None = None, *, scheduler: Any = None, device: str | None = None) -> Iterator[None]:
    """Run the block on ``jobs`` threads, on a Dask ``scheduler`` (an address or a client), or on a ``device``."""
    with workers(jobs, device=device):
        yield
