"""What a gallery holds, in any format. B cuts of N numbers.

Each speaker has a numbered *place*. A *block* of consecutive places is listed in one piece of the directory, and is
scored as one matrix. A *shelf* is a shorter run of places, whose cuts are stored together.
"""

import math
import sqlite3
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from wienervox.arrays import Array
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.errors import GalleryError, InputError
from wienervox.gallery.packing import Packing
from wienervox.gallery.sketches import restore, sketch, sketch_dtype
from wienervox.model.model import Model

# A place's number of cuts, their frames of speech, and the CRC-32 of their bytes. A free place has zeros.
ENTRY = np.dtype([("cuts", "<u4"), ("frames", "<u8"), ("checksum", "<u4")])

# Any change rewrites a shelf and makes readers load a block again, while every piece costs two pages of the file.
_SHELF_BYTES, _LONGEST_SHELF = 2**20, 2**7
_BLOCK_BYTES, _LONGEST_BLOCK = 2**26, 2**15


@dataclass(frozen=True)
class Speaker:
    """An enrolled speaker's ``name``, and how many ``cuts`` and ``seconds`` of speech the gallery has of them."""

    name: str
    cuts: int
    seconds: float


def as_name(speaker: object) -> str:
    """The name under which ``speaker`` is kept: accents are composed and outer spaces dropped, as they do not show.

    Raises ``InputError`` for anything but one line of text or a whole number.
    """
    if not isinstance(speaker, str | int | np.integer):
        raise InputError(f"A speaker's name cannot be of type {type(speaker).__name__}. Give text.")
    name = unicodedata.normalize("NFC", str(speaker).strip())
    if not name or any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise InputError(f"{speaker!r} cannot be a speaker's name. Give one line of text, without control characters.")
    return name


@dataclass(frozen=True)
class Header:
    """What is fixed when a gallery is made.

    Attributes
    ----------
    front_fingerprint, model_name
        Those of the model that made it.
    packing
        How a cut's numbers are stored.
    shelf, block
        The number of places in each. The first divides the second.
    parts
        The shape of the parts of which each cut has a sketch, or nothing.
    """

    front_fingerprint: str
    model_name: str
    packing: Packing
    shelf: int
    block: int
    parts: tuple[int, ...] = ()

    @classmethod
    def of(cls, front_fingerprint: str, model_name: str, packing: Packing, parts: tuple[int, ...] = ()) -> Self:
        """With shelves and blocks that suit the size of a cut."""

        def places(room: int, each: int) -> int:
            return 1 << max(int(math.log2(room / max(each, 1))), 0)

        block = min(places(_BLOCK_BYTES, 4 * packing.numbers), _LONGEST_BLOCK)
        shelf = min(places(_SHELF_BYTES, packing.dtype.itemsize), _LONGEST_SHELF, block)
        return cls(front_fingerprint, model_name, packing, shelf, block, parts)

    @cached_property
    def cut(self) -> np.dtype[np.void]:
        """A stored cut: its frames of speech, its packed rows as ``Encoded.to_bytes`` orders them, and any sketch."""
        sketched = [("sketch", sketch_dtype(self.parts))] if self.parts else []
        return np.dtype([("frames", "<u4"), ("numbers", self.packing.dtype), *sketched])

    def pack(self, model: Model, cuts: Encoded) -> bytes:
        """``cuts`` as they are stored."""
        stored, rows = np.zeros(len(cuts), self.cut), np.frombuffer(b"".join(cuts.to_bytes(model.encoders)), "<f4")
        stored["frames"], stored["numbers"] = cuts.frames, self.packing.pack(rows.reshape(len(cuts), -1))
        if self.parts and (parts := model.branches[0].parts) and parts.key in cuts.stores:
            stored["sketch"] = sketch(parts, cuts)
        return stored.tobytes()

    def unpack(self, model: Model, content: bytes, *, as_tests: bool = False) -> Encoded:
        """The inverse of ``pack``, but for rounding. Only cuts that serve ``as_tests`` get their parts back."""
        stored = np.frombuffer(content, self.cut)
        rows = self.packing.unpack(stored["numbers"]).astype("<f4", copy=False)
        cuts = Encoded.from_bytes(model.encoders, [row.tobytes() for row in rows], stored["frames"].astype(int))
        if not (as_tests and self.parts and (parts := model.branches[0].parts)):
            return cuts
        whole = cuts.stores[model.branches[0].tests.encoder.key]
        return replace(cuts, stores={**cuts.stores, parts.key: restore(stored["sketch"], whole)})


@dataclass(frozen=True)
class Block:
    """The ``names`` and ``entries`` (of type ``ENTRY``) of one block's places. A free place's name is empty."""

    names: list[str]
    entries: Array

    @classmethod
    def empty(cls, places: int) -> Self:
        """That many free places."""
        return cls([""] * places, np.zeros(places, ENTRY))

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each name."""
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def set_name(self, row: int, name: str) -> None:
        """Put that ``name`` in a ``row``."""
        self.rows.pop(self.names[row], None)
        self.names[row], self.rows[name] = name, row

    @property
    def taken(self) -> Array:
        """The rows that hold a speaker."""
        return np.flatnonzero(self.entries["cuts"])


@dataclass
class Contents:
    """A gallery as one transaction reads it. Whatever is found damaged raises ``GalleryError``.

    Attributes
    ----------
    database, path
        The connection, and the gallery's file for messages.
    header
        Its fixed properties.
    stamps
        For the number of each block that holds anyone, a number that changes with the block.
    """

    database: sqlite3.Connection
    path: Path
    header: Header
    stamps: dict[int, int]
    _blocks: dict[int, Block] = field(default_factory=dict, init=False)

    def _read_block(self, number: int) -> Block:
        raise NotImplementedError

    def stored_cuts(self, place: int) -> bytes:
        """The cuts of the speaker in that ``place``, as ``Header.pack`` made them, in the order of enrollment."""
        raise NotImplementedError

    def prepared(self, shelf: int, key: str) -> memoryview | None:
        """A shelf's speakers, ready to score, if they are cached whole and were made under ``key``."""
        return None

    def block(self, number: int) -> Block:
        """The block with that ``number``, which may be empty."""
        if number not in self._blocks:
            self._blocks[number] = self._read_block(number) if number in self.stamps else Block.empty(self.header.block)
        return self._blocks[number]

    def find(self, name: str) -> int | None:
        """The place of the speaker of that ``name``, if there is one."""
        for number in self.stamps:
            if (row := self.block(number).rows.get(name)) is not None:
                return number * self.header.block + row
        return None

    def require(self, name: str) -> int:
        """The place of the speaker of that ``name``. Raises ``GalleryError`` if there is none."""
        if (place := self.find(name)) is None:
            raise GalleryError(f"{self.path} has no speaker {name!r}. 'wienervox gallery list' shows who is enrolled.")
        return place

    def speaker(self, place: int) -> Speaker:
        """Who is in that ``place``."""
        block, row = self.block(place // self.header.block), place % self.header.block
        cuts, frames, _ = block.entries[row].item()
        return Speaker(block.names[row], cuts, frames / FRAME_RATE)

    def places(self) -> list[int]:
        """The places that hold a speaker, in order."""
        firsts = ((number * self.header.block, self.block(number)) for number in sorted(self.stamps))
        return [place for first, block in firsts for place in (first + block.taken).tolist()]

    def cuts(self, model: Model, places: Sequence[int], *, as_tests: bool = False) -> Encoded:
        """The cuts of the speakers in those ``places``, one speaker after another, as ``Header.unpack`` gives them."""
        return self.header.unpack(model, b"".join(map(self.stored_cuts, places)), as_tests=as_tests)
