"""The work folder, where long jobs keep shards and checkpoints under keys of what made them."""

import hashlib
import json
import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wienervox.arrays import Array
from wienervox.errors import InputError, ResourceError
from wienervox.progress import log
from wienervox.storage.atomic import atomic_path

_FOLDER, _LOCK = "wienervox-work", "lock"
_OURS = re.compile(r"[a-z]+-[0-9a-f]{24}\.\w+|\.[0-9a-f]{12}\.partial.*")
_REVISION = 1  # raise it when the same inputs and settings come to give other features or models


def make_key(kind: str, *causes: object) -> str:
    """A file stem that changes with any of ``causes``: arrays by their content, and the rest by their repr."""
    digest = hashlib.sha256(str(_REVISION).encode())
    for cause in causes:
        digest.update(np.ascontiguousarray(cause).data if isinstance(cause, np.ndarray) else ascii(cause).encode())
        digest.update(b"\0")
    return f"{kind}-{digest.hexdigest()[:24]}"


@dataclass(frozen=True)
class Work:
    """A folder of files that are each whole or absent. Workers on other machines are sent this, not arrays."""

    folder: Path

    def path(self, key: str, suffix: str) -> Path:
        """Where the file with that key lies."""
        return self.folder / f"{key}.{suffix}"

    def save_array(self, key: str, array: Array) -> None:
        """Keep ``array`` under ``key``."""
        with atomic_path(self.path(key, "npy"), durable=False) as temporary:
            np.save(temporary, array)

    def load_array(self, key: str) -> Array | None:
        """The array under ``key``, mapped and read-only; None if it is missing or a power cut left it short."""
        with suppress(FileNotFoundError, ValueError, EOFError):
            return np.asarray(np.load(self.path(key, "npy"), mmap_mode="r"))
        return None

    def save_json(self, key: str, value: Any) -> None:
        """Keep ``value`` under ``key``."""
        with atomic_path(self.path(key, "json"), durable=False) as temporary:
            temporary.write_text(json.dumps(value))

    def load_json(self, key: str) -> Any:
        """The value under ``key``, or None."""
        with suppress(FileNotFoundError, ValueError):
            return json.loads(self.path(key, "json").read_text())
        return None


def _remove_ours(folder: Path, *, only_partial: bool) -> None:
    for path in folder.iterdir():
        if _OURS.fullmatch(path.name) and (path.name.startswith(".") or not only_partial):
            path.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's lock works on every system, and ends with the process however that ends."""
    with closing(sqlite3.connect(folder / _LOCK, timeout=0)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise ResourceError(
                f"Another run is using {folder}. Wait for it, or give another --work or --out."
            ) from error
        yield


@contextmanager
def open_work(keep_in: str | os.PathLike[str] | None, beside: str | os.PathLike[str] | None = None) -> Iterator[Work]:
    """The work folder of one job.

    In ``keep_in`` it stays. Otherwise it lies ``beside`` the output, stays if the job is interrupted so that the same
    command can resume, and is removed when the job ends. With neither, it is a temporary folder.
    """
    if keep_in is None and beside is None:
        temporary = Path(tempfile.mkdtemp(prefix=f"{_FOLDER}-"))
        try:
            yield Work(temporary)
        finally:
            shutil.rmtree(temporary, ignore_errors=True)
        return
    folder = Path(keep_in, _FOLDER) if keep_in is not None else Path(f"{Path(beside or '').absolute()}.{_FOLDER}")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # features and statistics identify people
    except OSError as error:
        raise ResourceError(
            f"Cannot make the work folder {folder}: {error.strerror}. Choose one with --work."
        ) from error
    ended = False
    try:
        with _locked(folder):
            _remove_ours(folder, only_partial=True)
            if any(_OURS.fullmatch(path.name) for path in folder.iterdir()):
                log.info("Going on from the finished work in %s.", folder)
            try:
                yield Work(folder.absolute())
                ended = True
            except InputError:
                ended = True
                raise
            finally:
                if ended and keep_in is None:
                    _remove_ours(folder, only_partial=False)
    finally:
        if ended and keep_in is None:
            with suppress(OSError):
                (folder / _LOCK).unlink()
                folder.rmdir()
