"""Writing a file so that it is either whole or as it was."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wienervox.errors import InputError, ResourceError


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, which replaces ``path`` once the block has finished.

    Missing folders are made. ``durable`` also flushes the file to the disk first; caches skip that.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(6)}.partial{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise ResourceError(f"{path} is a folder or a device. Give the name of a file to write.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            if durable:
                with temporary.open("rb+") as written:
                    os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise ResourceError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another place; "
            "earlier files are unchanged."
        ) from error


def check_output(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, an output that is a folder or one of the job's own ``inputs``."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    for given in inputs if target.exists() else ():
        if isinstance(given, list | tuple):
            check_output(path, given)
        elif isinstance(given, str | os.PathLike) and Path(given).exists() and target.samefile(given):
            raise InputError(f"{path} is also an input, and writing would destroy it. Choose another output.")
