"""Gallery format 2: reading and writing its four tables, inside a transaction.

Every table maps a number to some bytes.

    header     one row: a CRC-32, then JSON with the ``Header`` and the CRC-32 of each row of the directory
    directory  for each block: how many places it lists, their entries, and their names on separate lines
    shelves    for each shelf: the cuts of its speakers, in the order of their places
    ready      for each shelf of a large gallery: a CRC-32, then a cache of its speakers in the form that is scored

The header vouches for the directory, and that for each speaker's cuts, so no row can be changed, moved or lost unseen.

Erasing leaves no trace, and needs no rewriting of the file. SQLite's ``secure_delete`` zeroes the pages that it frees,
but not the stale copies that it leaves when it moves rows within a tree. It moves only the start of a row, which is
less than a page; the rest lies in overflow pages, which belong to that row alone. So every row starts with a page of
zeros, and no name is in an index.
"""

import json
import sqlite3
import zlib
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from wienervox.arrays import Array
from wienervox.gallery.database import damaged, mark_format
from wienervox.gallery.directory import ENTRY, Block, Contents, Header
from wienervox.gallery.packing import Packing

_Table: TypeAlias = Literal["header", "directory", "shelves", "ready"]


def _read(database: sqlite3.Connection, table: _Table, number: int) -> bytes:
    """A row's bytes, or none if it is missing."""
    row = database.execute(f"SELECT content FROM {table} WHERE number = ?", (number,)).fetchone()
    return row[0] if row and isinstance(row[0], bytes) else b""


def _write(database: sqlite3.Connection, table: _Table, number: int, content: bytes) -> None:
    """Replace a row, or delete it if there is no ``content``."""
    database.execute(f"DELETE FROM {table} WHERE number = ?", (number,))
    if content:
        database.execute(
            f"INSERT INTO {table} SELECT ?, zeroblob(page_size), ? FROM pragma_page_size", (number, content)
        )


def _sealed(content: bytes, seed: int = 0) -> bytes:
    return zlib.crc32(content, seed).to_bytes(4, "little") + content


def _unsealed(sealed: bytes, seed: int = 0) -> memoryview | None:
    content = memoryview(sealed)[4:]
    return content if content and zlib.crc32(content, seed).to_bytes(4, "little") == sealed[:4] else None


@dataclass
class Store(Contents):
    """A gallery of format 2. Changes reach the tables by ``flush``, which the transaction calls before it commits."""

    _changed_blocks: set[int] = field(default_factory=set, init=False)
    # One shelf is held at a time: its number, the cuts in each of its places, and whether they have changed.
    _shelf_number: int = field(default=-1, init=False)
    _shelf: list[bytes] = field(default_factory=list, init=False)
    _shelf_changed: bool = field(default=False, init=False)

    @classmethod
    def create(cls, database: sqlite3.Connection, path: Path, header: Header) -> Self:
        """Lay out a gallery with nobody in it."""
        mark_format(database)
        for table in get_args(_Table):
            database.execute(f"CREATE TABLE {table} (number INTEGER PRIMARY KEY, zeros BLOB, content BLOB)")
        store = cls(database, path, header, {})
        store._write_header()
        return store

    @classmethod
    def open(cls, database: sqlite3.Connection, path: Path) -> Self:
        """Read the header."""
        if (content := _unsealed(_read(database, "header", 0))) is None:
            raise damaged(path, "its header is not as it was written")
        fields = json.loads(bytes(content))
        stamps, packing = dict(fields.pop("stamps")), Packing(tuple(map(tuple, fields.pop("packing")["runs"])))
        parts = tuple(fields.pop("parts"))
        return cls(database, path, Header(**fields, packing=packing, parts=parts), stamps)

    def _write_header(self) -> None:
        fields = asdict(self.header) | {"stamps": sorted(self.stamps.items())}
        _write(self.database, "header", 0, _sealed(json.dumps(fields).encode()))

    def _read_block(self, number: int) -> Block:
        content = _read(self.database, "directory", number)
        if not content or zlib.crc32(content) != self.stamps[number]:
            raise damaged(self.path, "its list of speakers is not as it was written")
        block, listed = Block.empty(self.header.block), int.from_bytes(content[:4], "little")
        block.entries[:listed] = np.frombuffer(content, ENTRY, listed, 4)
        block.names[:listed] = content[4 + listed * ENTRY.itemsize :].decode().split("\n")
        return block

    def _shelf_entries(self, shelf: int) -> Array:
        number, first = divmod(shelf * self.header.shelf, self.header.block)
        return self.block(number).entries[first : first + self.header.shelf]

    def _hold_shelf(self, place: int) -> int:
        """Take out the shelf of that ``place``, and return the place's row on it."""
        number, row = divmod(place, self.header.shelf)
        if number != self._shelf_number:
            self._put_shelf_back()
            content, start, size = _read(self.database, "shelves", number), 0, self.header.cut.itemsize
            counts = self._shelf_entries(number)["cuts"].tolist()
            self._shelf_number, self._shelf = number, [content[start : (start := start + n * size)] for n in counts]
        return row

    def _put_shelf_back(self) -> None:
        if self._shelf_changed:
            # Damage to one speaker's cuts must not shift their neighbours', so a short piece gets its length back.
            sizes = (self._shelf_entries(self._shelf_number)["cuts"].astype(int) * self.header.cut.itemsize).tolist()
            content = b"".join(own.ljust(size, b"\0") for own, size in zip(self._shelf, sizes, strict=True))
            _write(self.database, "shelves", self._shelf_number, content)
            _write(self.database, "ready", self._shelf_number, b"")
            self._shelf_changed = False

    def stored_cuts(self, place: int) -> bytes:
        row = self._hold_shelf(place)
        content, (cuts, _, checksum) = self._shelf[row], self._shelf_entries(self._shelf_number)[row].item()
        if len(content) != cuts * self.header.cut.itemsize or zlib.crc32(content) != checksum:
            raise damaged(self.path, f"the cuts of {self.speaker(place).name!r} are not as they were written")
        return content

    def _cache_seed(self, shelf: int, key: str) -> int:
        return zlib.crc32(key.encode() + self._shelf_entries(shelf).tobytes())

    def prepared(self, shelf: int, key: str) -> memoryview | None:
        return _unsealed(_read(self.database, "ready", shelf), self._cache_seed(shelf, key))

    def keep_prepared(self, shelf: int, key: str, content: bytes) -> None:
        """Cache a ``shelf``'s speakers as they are now, in the form that ``key`` stands for."""
        self._put_shelf_back()
        _write(self.database, "ready", shelf, _sealed(content, self._cache_seed(shelf, key)))

    def free_place(self) -> int:
        """The first place that holds nobody."""
        number = next(number for number in count() if not self.block(number).entries["cuts"].all())
        return number * self.header.block + int(self.block(number).entries["cuts"].argmin())

    def put(self, place: int, name: str, cuts: bytes) -> None:
        """Set the ``name`` and all the stored ``cuts`` of a ``place``. With neither, the place is emptied."""
        row = self._hold_shelf(place)
        self._shelf[row], self._shelf_changed = cuts, True
        frames = np.frombuffer(cuts, self.header.cut)["frames"]
        self._shelf_entries(self._shelf_number)[row] = len(frames), frames.sum(), zlib.crc32(cuts)
        self.set_name(place, name)

    def set_name(self, place: int, name: str) -> None:
        """Give the speaker in that ``place`` another ``name``."""
        number, row = divmod(place, self.header.block)
        self.block(number).set_name(row, name)
        self.stamps.setdefault(number, 0)
        self._changed_blocks.add(number)

    def flush(self) -> None:
        """Write all that has changed."""
        self._put_shelf_back()
        for number in self._changed_blocks:
            block, content = self.block(number), b""
            del self.stamps[number]
            if len(taken := block.taken):
                listed = int(taken[-1]) + 1
                names = "\n".join(block.names[:listed]).encode()
                content = listed.to_bytes(4, "little") + block.entries[:listed].tobytes() + names
                self.stamps[number] = zlib.crc32(content)
            _write(self.database, "directory", number, content)
        if self._changed_blocks:
            self._write_header()
        self._changed_blocks.clear()
