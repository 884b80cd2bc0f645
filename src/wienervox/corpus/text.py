"""A user's text file, gzipped or not, or a DataFrame, as blocks of whole lines. It is read once, so pipes work."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias, TypeGuard, runtime_checkable

import numpy as np
import polars as pl

from wienervox.audio.source import AUDIO_EXTENSIONS
from wienervox.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 8 << 30
MAX_LINES = 100_000_000
MAX_LINE_LENGTH = 16 << 20
MAX_GZIP_RATIO = 200  # checked once GZIP_ALLOWANCE has been unpacked
GZIP_ALLOWANCE = 32 << 20
BLOCK_LENGTH = 2 << 20
HEAD_LINES = 300

# What a file that is not text is, by its extension, and what to do instead.
_NOT_TEXT = {
    **dict.fromkeys(AUDIO_EXTENSIONS, "is one recording, not a corpus or a list. Give its folder, or a table."),
    **dict.fromkeys(("xlsx", "xls", "ods"), "is a workbook. Save the sheet as 'CSV UTF-8', and give that file."),
    **dict.fromkeys(("zip", "tar", "tgz", "7z", "bz2", "xz", "zst"), "is an archive. Unpack it first."),
    **dict.fromkeys(("parquet", "feather", "arrow"), "is a binary table. Save it as CSV, or give it as a DataFrame."),
    **dict.fromkeys(("pkl", "pickle", "pt", "pth"), "holds Python objects, which are not safe to load."),
    "npy": "is a NumPy array without ids. Save embeddings with np.savez(path, ids=ids, vectors=vectors).",
    "npz": "holds NumPy arrays. It can be a corpus of embeddings, but not a list.",
    "ark": "is a Kaldi archive. Give the .scp file that lists its entries.",
    "safetensors": "is a model, not a corpus or a list. Check the order of the arguments.",
}


@runtime_checkable
class _PandasFrame(Protocol):
    """What is used of a pandas DataFrame. That package is never imported here."""

    def iterrows(self) -> object: ...
    def to_csv(self, *, sep: str, index: bool, header: bool, float_format: str, lineterminator: str) -> str: ...


DataFrame: TypeAlias = pl.DataFrame | _PandasFrame
TableLike: TypeAlias = PathLike | DataFrame


def is_table(value: object) -> TypeGuard[TableLike]:
    """Whether ``value`` is a path or a DataFrame of pandas or polars."""
    return isinstance(value, str | os.PathLike | pl.DataFrame | _PandasFrame)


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
    """An open file. ``head`` has its first lines, from which a reader tells the layout before it reads ``blocks``.

    A DataFrame is read as the text file that it would be saved as, so that every reader takes both.
    ``has_header`` is true if its columns have names, and ``path`` is then only what messages call it.
    """

    def __init__(self, source: TableLike) -> None:
        self.path: PathLike = "The DataFrame"
        self.has_header = False
        if isinstance(source, str | os.PathLike):
            self.path, self._rest = source, _read_blocks(Path(source))
        else:
            names = [str(name) for name in getattr(source, "columns", ())]
            self.has_header = not all(name.removeprefix("column_").isdigit() for name in names)
            text = io.StringIO(_as_text(source, self.has_header), newline=None)
            self._rest = _cut_into_blocks(text, Path(self.path), lambda: MAX_BYTES)
        self._first = next(self._rest, Block(1, 0, b""))
        self.head = [line.decode() for line in self._first.data.split(b"\n", HEAD_LINES)[:-1]]

    def text(self) -> str:
        """The whole file."""
        return b"".join(block.data for block in self.blocks()).decode()

    def blocks(self, skip: int = 0) -> Iterator[Block]:
        """The file after its first ``skip`` lines, which must be part of ``head``."""
        return (
            block for block in chain([self._first.after(skip)], self._rest) if block.lines and not block.data.isspace()
        )


def _as_text(frame: DataFrame, header: bool) -> str:
    separator = "," if header else "\t"  # with commas any text can be quoted; with tabs a list's layout is plainest
    if isinstance(frame, pl.DataFrame):
        frame = frame.with_columns(
            pl.col(pl.Duration).dt.total_seconds(fractional=True),
            # The start of a list is enough to tell that it may be a pair of times.
            pl.selectors.list(pl.selectors.numeric()).list.head(3).cast(pl.List(pl.String)).list.join(" - "),
            pl.col(pl.Object).map_elements(str, pl.String),
            pl.col(pl.Float32, pl.Float64).fill_nan(None).cast(pl.String).str.strip_suffix(".0"),
        )
        return frame.select(~(pl.selectors.nested() | pl.selectors.binary())).write_csv(
            None, separator=separator, include_header=header
        )
    # pandas turns whole numbers into floats beside a missing value, and the speaker 7 must not become 7.0.
    index = any(getattr(frame, "index").names)  # noqa: B009
    return frame.to_csv(sep=separator, index=index, header=header, float_format="%.16g", lineterminator="\n")


def _read_blocks(path: Path) -> Iterator[Block]:
    try:
        with path.open("rb") as raw:
            size = os.fstat(raw.fileno()).st_size
            if size > MAX_BYTES:
                raise _too_large(path)
            start = raw.peek(2)[:2]
            zipped = start == b"\x1f\x8b"
            encoding = (
                "utf-16" if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
            )  # as Praat saves
            with io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if zipped else raw, encoding=encoding) as text:
                yield from _cut_into_blocks(text, path, raw.tell if zipped and size else lambda: MAX_BYTES)
    except UnicodeError as error:
        raise _not_text(path, b"\0" in getattr(error, "object", b"")) from error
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
            raise _not_text(path, binary=True)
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


def _not_text(path: Path, binary: bool) -> InputError:
    extension = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if binary and extension not in ("txt", "csv", "tsv"):
        cause = "is a binary file, not a table or a list. Check the file's name and the order of the arguments."
    else:
        cause = "is not UTF-8 text. Save it as UTF-8; in a spreadsheet, choose 'CSV UTF-8'."
    return InputError(f"{path} {_NOT_TEXT.get(extension, cause)}")


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} is past the limit of {MAX_BYTES >> 30} GB or {MAX_LINES:,} lines. Split it.")
