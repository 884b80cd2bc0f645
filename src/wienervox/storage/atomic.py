"""Writing a file so that it is either whole or as it was."""

import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wienervox.errors import ResourceError


def _mark(target: Path) -> str:
    """How the names of ``target``'s unfinished copies start. Its own name may be too long to add to."""
    return f".{zlib.crc32(os.fsencode(target.name)):08x}"


@contextmanager
def atomic_path(
    path: str | os.PathLike[str], *, durable: bool = True, make_folders: bool = True, private: bool = False
) -> Iterator[Path]:
    """Yield a temporary path near ``path``, which replaces ``path`` once the block has finished.

    Parameters
    ----------
    path
        The file to write. If it is a link, the file that it points to is replaced.
    durable
        Flush the file to the disk before it takes its place, and write it in a folder of its own, because some
        libraries put temporary files of theirs beside it. Caches skip both.
    make_folders
        Make the folders above ``path`` if they are missing.
    private
        Let only the owner read the file (mode 600). Until then it lies in a folder that only the owner can enter, so
        this holds from the first byte, even if the library that writes it makes the file anew.

    Raises
    ------
    ResourceError
        If the file cannot be written. An earlier file is then unchanged.
    """
    target = Path(os.path.realpath(path))
    partial = target.with_name(f"{_mark(target)}{secrets.token_hex(6)}.partial{target.suffix}")
    in_own_folder = durable or private
    temporary = partial / target.name if in_own_folder else partial
    try:
        if target.exists() and not target.is_file():
            raise ResourceError(f"{path} is a folder or a device. Give the name of a file to write.")
        if make_folders:
            target.parent.mkdir(parents=True, exist_ok=True)
        if in_own_folder:
            partial.mkdir(mode=0o700)
        try:
            if private:
                temporary.touch(mode=0o600)
            yield temporary
            if private and temporary.stat().st_mode & 0o077:
                with suppress(PermissionError):  # FAT and some network shares have no modes to set
                    temporary.chmod(0o600)
            if durable:
                with temporary.open("rb+") as written:
                    os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            _remove(partial)
    except OSError as error:
        raise ResourceError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place; "
            "earlier files are unchanged."
        ) from error


def write_bytes(path: str | os.PathLike[str], content: bytes, *, private: bool = False) -> None:
    """Write a whole file, or leave it as it was. ``private`` and the errors are those of ``atomic_path``."""
    with atomic_path(path, private=private) as temporary:
        temporary.write_bytes(content)


def _remove(partial: Path) -> None:
    if partial.is_dir():
        shutil.rmtree(partial, ignore_errors=True)
    else:
        partial.unlink(missing_ok=True)


def remove_unfinished(folder: Path, name: str | None = None) -> None:
    """Remove what killed runs left half-written in ``folder``: of the file ``name``, or of every file."""
    digit = "[0-9a-f]"
    for partial in folder.glob(f"{'.' + digit * 8 if name is None else _mark(Path(name))}{digit * 12}.partial*"):
        _remove(partial)
