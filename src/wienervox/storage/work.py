"""The work folder, where long jobs keep shards and checkpoints under keys of what made them."""

import hashlib
import json
import math
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from wienervox.arrays import Array
from wienervox.errors import InputError, ModelError, ResourceError, TrainingError
from wienervox.progress import log
from wienervox.runtime.parallel import map_threads, require_shared
from wienervox.storage.atomic import atomic_path, remove_unfinished

if TYPE_CHECKING:
    from filelock import BaseFileLock

_FOLDER, _LOCK = "wienervox-work", "lock"
_OURS = re.compile(r"[a-z]+-[0-9a-f]{24}\.\w+")
_TRIES = 20  # to make and lock the folder, which a run that is ending may remove in between
_LOCK_WAIT = 0.2  # seconds; enough for a run that is ending to let go
_REVISION = 2  # raise it when the same inputs and settings come to give other features or models


def make_key(kind: str, *causes: object) -> str:
    """A file stem that changes with any of ``causes``: arrays by their content, and the rest by their repr."""
    digest = hashlib.sha256(str(_REVISION).encode())
    for cause in causes:
        digest.update(np.ascontiguousarray(cause).data if isinstance(cause, np.ndarray) else ascii(cause).encode())
        digest.update(b"\0")
    return f"{kind}-{digest.hexdigest()[:24]}"


@dataclass(frozen=True)
class Work:
    """A folder of files that are each whole or absent. Workers on other machines are sent this, not arrays.

    Nothing that it returns keeps a file open or mapped, since Windows could not then remove that file.
    If it is ``coarse``, frames and statistics are kept there in half precision.
    """

    folder: Path
    coarse: bool = False

    def path(self, key: str, suffix: str) -> Path:
        """Where the file with that key lies."""
        return self.folder / f"{key}.{suffix}"

    @contextmanager
    def writing(self, key: str, suffix: str) -> Iterator[BinaryIO]:
        """A file that gets its name once it is whole. A worker that outlives its job cannot bring the folder back."""
        with atomic_path(self.path(key, suffix), durable=False, make_folders=False) as path, path.open("wb") as file:
            yield file

    @contextmanager
    def reading(self, key: str, suffix: str) -> Iterator[BufferedReader]:
        """A file that this job has made. Raise ``EOFError`` inside the block if it is short."""
        try:
            with self.path(key, suffix).open("rb") as file:
                yield file
        except (FileNotFoundError, EOFError) as error:
            raise self._gone() from error

    def bytes_in(self, key: str, suffix: str) -> int | None:
        """The size of a file, or None if it is missing."""
        with suppress(FileNotFoundError):
            return self.path(key, suffix).stat().st_size
        return None

    def save_array(self, key: str, array: Array) -> None:
        """Keep ``array`` under ``key``."""
        array = np.asarray(array, order="C")
        with self.writing(key, "npy") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
            file.write(array.data)  # np.save does not say why a write failed

    def load_array(self, key: str) -> Array | None:
        """The whole array under ``key``, or None if it is missing or a power cut left it short."""
        with suppress(FileNotFoundError, ValueError, EOFError):
            return np.asarray(np.load(self.path(key, "npy")))
        return None

    def require_array(self, key: str) -> "StoredRows":
        """An array that this job has saved, to be read a slice of rows at a time.

        Raises
        ------
        ResourceError
            If its file has gone.
        """
        with self.reading(key, "npy") as file:
            try:
                np.lib.format.read_magic(file)
                shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            except ValueError as error:
                raise EOFError from error
            return StoredRows(self, key, shape, dtype, file.tell())

    def _gone(self) -> ResourceError:
        return ResourceError(f"Files have gone from {self.folder} during the run. Run it again.")

    def save_json(self, key: str, value: Any) -> None:
        """Keep ``value`` under ``key``."""
        with self.writing(key, "json") as file:
            file.write(json.dumps(value).encode())

    def load_json(self, key: str) -> Any:
        """The value under ``key``, or None."""
        with suppress(FileNotFoundError, ValueError):
            return json.loads(self.path(key, "json").read_text())
        return None

    def discard(self, key: str, suffixes: Sequence[str] = ("npy", "json")) -> None:
        """Remove the files under ``key``, which by default are an array and a value."""
        for suffix in suffixes:
            _remove(self.path(key, suffix))

    def size(self) -> int:
        """The bytes of the finished files."""
        return sum(path.stat().st_size for path in _finished(self.folder))


@dataclass(frozen=True)
class StoredRows:
    """An array in a work folder, whose numbers begin ``offset`` bytes into its file. A slice reads only those rows."""

    work: Work
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, part: slice) -> Array:
        rows = range(len(self))[part]
        if rows.step != 1:
            raise ValueError("Stored rows are read in consecutive slices.")
        array = np.empty((len(rows), *self.shape[1:]), self.dtype)
        with self.work.reading(self.key, "npy") as file:
            file.seek(self.offset + rows.start * math.prod(self.shape[1:]) * self.dtype.itemsize)
            if file.readinto(array.data) < array.nbytes:
                raise EOFError
        return array


def _remove(path: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has the file open. That must not fail a job."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError as error:
        log.warning("Cannot remove the work file %s: %s. Remove it once the job has ended.", path, error.strerror)


def _finished(folder: Path) -> set[Path]:
    return {path for path in folder.iterdir() if _OURS.fullmatch(path.name)}


def _acquire(path: Path, tries: int = _TRIES) -> "BaseFileLock":
    """Lock ``path`` against other processes and threads, until it is released or the process ends in any way."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=_LOCK_WAIT, thread_local=False)
    try:
        lock.acquire()  # which makes the folder
    except Timeout as error:
        raise ResourceError(
            f"Another run is using {path.parent}. Wait for it, or give another --work or --out."
        ) from error
    except OSError as error:
        if tries > 1:
            return _acquire(path, tries - 1)
        raise ResourceError(f"Cannot use the work folder {path.parent}: {error}. Choose one with --work.") from error
    return lock


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make ``folder`` and keep other runs out of it. It is removed afterwards if it is empty."""
    lock = _acquire(folder / _LOCK)
    try:
        with suppress(PermissionError):  # some file systems have no modes
            folder.chmod(0o700)  # features and statistics identify people
        require_shared([str(folder / _LOCK)], "Give --work (work= in Python) a folder that every worker can use.")
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()  # while it is still ours; on Windows this fails, and releasing removes it
        lock.release()
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def open_work(keep_in: str | os.PathLike[str] | None, beside: str | os.PathLike[str] | None = None) -> Iterator[Work]:
    """Make and lock the work folder of one job.

    Parameters
    ----------
    keep_in
        A folder in which the work stays after the job, for later jobs to reuse.
    beside
        The job's output. Without ``keep_in`` the work lies beside it, stays if the job is interrupted so that the same
        command can resume, and is removed when the job ends or fails for good. With neither, the folder is temporary.

    Raises
    ------
    ResourceError
        If another run is using the folder, or it cannot be made.
    """
    if keep_in is None and beside is None:
        temporary = tempfile.TemporaryDirectory(prefix=f"{_FOLDER}-", ignore_cleanup_errors=True)
        with temporary as name, _locked(Path(name)):
            yield Work(Path(name))
        return
    folder = Path(keep_in, _FOLDER) if keep_in is not None else Path(f"{Path(beside or '').absolute()}.{_FOLDER}")
    with _locked(folder := folder.absolute()):
        remove_unfinished(folder)
        if beside is not None:
            output = Path(os.path.realpath(beside))
            remove_unfinished(output.parent, output.name)
        if earlier := _finished(folder):
            log.info("Going on from the finished work in %s.", folder)
        ended = False
        try:
            yield Work(folder)
            ended = True
        except (InputError, TrainingError, ModelError) as error:
            # A slip in the command that was to resume a job must not cost that job's work.
            ended = not (isinstance(error, InputError) and earlier and earlier == _finished(folder))
            raise
        finally:
            remove_unfinished(folder)
            if ended and keep_in is None:
                list(map_threads(_remove, _finished(folder)))
