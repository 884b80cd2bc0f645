"""Notes, progress and stage times. The library is silent unless the caller asks to see them.

Notes and warnings go to the ``wienervox`` logger. ``show_progress()`` prints them, with bars, to standard error.
"""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

log = logging.getLogger("wienervox")
log.addHandler(logging.NullHandler())

_bars_wanted: ContextVar[bool] = ContextVar("bars_wanted", default=False)
_stage_times: ContextVar[dict[str, float] | None] = ContextVar("stage_times", default=None)


class _StandardError(logging.Handler):
    """Looks ``sys.stderr`` up for each line, so that a live bar can redirect it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def show_progress() -> Iterator[None]:
    """Print notes and warnings to standard error inside the block, with bars if it is a terminal."""
    handler, level = _StandardError(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    token = _bars_wanted.set(sys.stderr.isatty())
    try:
        yield
    finally:
        _bars_wanted.reset(token)
        log.setLevel(level)
        log.removeHandler(handler)


def track(items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """Yield ``items`` under a progress bar. Only the outermost loop draws one."""
    if not (_bars_wanted.get() and label and total > 1):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    _bars_wanted.set(False)
    try:
        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            yield from bars.track(items, total=total, description=escape(label))
    finally:
        _bars_wanted.set(True)


@contextmanager
def record_stages() -> Iterator[dict[str, float]]:
    """Collect the seconds of every ``stage`` inside the block, by name."""
    times: dict[str, float] = {}
    token = _stage_times.set(times)
    try:
        yield times
    finally:
        _stage_times.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Time a stage of a job. The time of a stage inside another is counted once, for the inner one."""
    times = _stage_times.get()
    if times is None:
        yield
        return
    start, counted = time.perf_counter(), sum(times.values())
    try:
        yield
    finally:
        inner = sum(times.values()) - counted
        times[name] = times.get(name, 0.0) + time.perf_counter() - start - inner
