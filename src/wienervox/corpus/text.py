"""A user's text file, gzipped or not, as blocks of whole lines. It is read once, so pipes work."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from wienervox.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 8 << 30
MAX_LINES = 100_000_000
MAX_LINE_LENGTH = 16 << 20
MAX_GZIP_RATIO = 200  # checked once GZIP_ALLOWANCE has been unpacked
GZIP_ALLOWANCE = 32 << 20
BLOCK_LENGTH = 2 << 20
HEAD_LINES = 300


class Block(NamedTuple):
    """Whole lines in UTF-8, each ending in a line feed, with the number of the first."""

    first_line: int
    lines: int
    data: bytes

    def after(self, line: int) -> "Block":
        """This block without the lines up to and including ``line``."""
        dropped = min(max(line - self.first_line + 1, 0), self.lines)
        data = self.data.split(b"\n", dropped)[-1] if dropped else self.data
        return Block(self.first_line + dropped, self.lines - dropped, data)


class TextFile:
    """An open file. ``head`` has its first lines, from which a reader tells the layout before it reads ``blocks``."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._rest = _read_blocks(Path(path))
        self._first = next(self._rest, Block(1, 0, b""))
        self.head = [line.decode() for line in self._first.data.split(b"\n", HEAD_LINES)[:-1]]

    def blocks(self, skip: int = 0) -> Iterator[Block]:
        """The file after its first ``skip`` lines, which must be part of ``head``."""
        return (
            block for block in chain([self._first.after(skip)], self._rest) if block.lines and not block.data.isspace()
        )


def _read_blocks(path: Path) -> Iterator[Block]:
    try:
        with path.open("rb") as raw:
            size = os.fstat(raw.fileno()).st_size
            if size > MAX_BYTES:
                raise _too_large(path)
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            with io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if zipped else raw, encoding="utf-8-sig") as text:
                yield from _cut_into_blocks(text, path, raw.tell if zipped and size else lambda: MAX_BYTES)
    except UnicodeDecodeError as error:
        raise _not_text(path) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or unfinished gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the file's name.") from error


def _cut_into_blocks(text: io.TextIOBase, path: Path, packed_bytes: Callable[[], int]) -> Iterator[Block]:
    line, total = 1, 0
    while start := text.read(BLOCK_LENGTH):
        end = text.readline(MAX_LINE_LENGTH)
        if len(end) == MAX_LINE_LENGTH:
            raise InputError(f"{path} has a line of over {MAX_LINE_LENGTH >> 20} MB. Give a list with a row a line.")
        block = start + end
        if '"' in block:  # a quoted cell may hold line breaks, and must stay in one block
            open_quote = block.count('"') % 2
            more: list[str] = []
            while open_quote and len(more) < HEAD_LINES and (end := text.readline(BLOCK_LENGTH)):
                more.append(end)
                open_quote ^= end.count('"') % 2
            block += "".join(more)
        data = (block if block.endswith("\n") else block + "\n").encode()
        if b"\0" in data:
            raise _not_text(path)
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        total += len(data)
        if total > MAX_BYTES or line + lines > MAX_LINES:
            raise _too_large(path)
        if total > max(GZIP_ALLOWANCE, MAX_GZIP_RATIO * packed_bytes()):
            raise InputError(
                f"{path} unpacks to over {MAX_GZIP_RATIO} times its size. If it really is a list, unpack it first."
            )
        yield Block(line, lines, data)
        line += lines


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not UTF-8 text. Save it as UTF-8; in a spreadsheet, choose 'CSV UTF-8'.")


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is past the limit of {MAX_BYTES >> 30} GB or {MAX_LINES:,} lines. Split it.")
