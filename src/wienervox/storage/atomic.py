"""Writing a file so that it is either whole or as it was."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wienervox.errors import ResourceError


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
