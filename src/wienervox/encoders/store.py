"""One encoder's records for B cuts, in memory or in shards of the work folder."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import BinaryIO, Self

import numpy as np

from wienervox.arrays import Array, spans
from wienervox.encoders.base import Layout
from wienervox.runtime.device import staging
from wienervox.runtime.parallel import for_slices, stop_if_abandoned
from wienervox.storage.work import Work, make_key

_PIECE = 16384  # records read at once from a cut that has many, such as the frames of an hour
_FEWEST_COARSE = 16  # numbers in an array of a record. Smaller ones are measures, which need all their digits


@dataclass(frozen=True, eq=False)
class MemoryShard:
    """Records as an array (records, ...) for each shape of the layout."""

    arrays: Sequence[Array]

    def copy(self, records: Array, targets: Mapping[int, Array], places: Array) -> None:
        """Copy those ``records`` to those ``places`` of the ``targets``, keyed by their number in the layout."""
        for number, target in targets.items():
            target[places] = self.arrays[number][records]


@dataclass(frozen=True)
class FileShard:
    """Records in the work folder, as a file of bare numbers for each shape of the layout.

    They are float32. If the shard is ``coarse``, large arrays keep only the upper half of each number (bfloat16), which
    is within 0.4 % of it, and unlike float16 cannot overflow.
    """

    work: Work
    key: str
    coarse: bool = False

    def _is_halved(self, shape: tuple[int, ...]) -> bool:
        return self.coarse and math.prod(shape) >= _FEWEST_COARSE

    def packed(self, records: Array) -> Array:
        """Contiguous float32 ``records`` as their file holds them."""
        if not self._is_halved(records.shape[1:]):
            return records
        return np.asarray((records.view(np.uint32) + (1 << 15)) >> 16, np.uint16)

    def copy(self, records: Array, targets: Mapping[int, Array], places: Array) -> None:
        """As for a ``MemoryShard``. Records that are consecutive on both sides are read together."""
        stop_if_abandoned()
        breaks = (np.flatnonzero((np.diff(records) != 1) | (np.diff(places) != 1)) + 1).tolist()
        for number, target in targets.items():
            halved = self._is_halved(target.shape[1:])
            with self.work.reading(self.key, f"f{number}") as file:
                for first, stop in pairwise([0, *breaks, len(records)]):
                    run = target[places[first] :][: stop - first]
                    stored = np.empty(run.shape, np.uint16) if halved else run
                    file.seek(int(records[first]) * stored[0].nbytes)
                    if file.readinto(stored.data) != stored.nbytes:
                        raise EOFError
                    if halved:
                        np.left_shift(stored, 16, out=run.view(np.uint32), dtype=np.uint32)

    def holds(self, records: int, layout: Layout) -> bool:
        """Whether the files are there, with that many ``records``. A power cut can leave them short."""
        sizes = [self.work.bytes_in(self.key, f"f{number}") for number in range(len(layout))]
        return sizes == [(2 if self._is_halved(shape) else 4) * records * math.prod(shape) for shape in layout]


class ShardWriter:
    """Takes the records of one shard's ``cuts``, in any order of cuts, but with each cut's together.

    ``places`` (cuts, 2) gets each cut's first record and number of records.
    """

    def __init__(self, layout: Layout, cuts: int, shard: FileShard | None, files: Sequence[BinaryIO]) -> None:
        self.places, self._written, self._shard, self._files = np.zeros((cuts, 2), np.int64), 0, shard, files
        self._held = [[np.empty((0, *shape), np.float32)] for shape in layout]

    def write(self, cut: int, records: Sequence[Array]) -> None:
        """Append ``records``, an array (records, ...) for each shape of the layout, to those of ``cut``."""
        if not self.places[cut, 1]:
            self.places[cut, 0] = self._written
        self.places[cut, 1] += len(records[0])
        self._written += len(records[0])
        for number, array in enumerate(np.ascontiguousarray(each, np.float32) for each in records):
            if self._shard is None:
                self._held[number].append(array)
            else:
                self._files[number].write(self._shard.packed(array).data)

    def in_memory(self) -> MemoryShard:
        """What was written, if it went to no file."""
        return MemoryShard([np.concatenate(arrays) for arrays in self._held])


@contextmanager
def writing_shard(layout: Layout, cuts: int, shard: FileShard | None) -> Iterator[ShardWriter]:
    """A writer to the files of ``shard``, which appear when the block has finished, or without one to memory."""
    with ExitStack() as stack:
        writing = [] if shard is None else [shard.work.writing(shard.key, f"f{n}") for n in range(len(layout))]
        files = list(map(stack.enter_context, writing))
        yield ShardWriter(layout, cuts, shard, files)


@dataclass(frozen=True, eq=False)
class Store:
    """The records of B cuts. ``places`` (B, 3) holds each cut's shard, its first record there, and how many it has."""

    layout: Layout
    shards: tuple[MemoryShard | FileShard, ...]
    places: Array

    @classmethod
    def of_shard(cls, layout: Layout, shard: MemoryShard | FileShard, cuts: int) -> Self:
        """The ``cuts`` of one ``shard`` that has one record for each."""
        return cls(layout, (shard,), np.column_stack([np.zeros(cuts, int), np.arange(cuts), np.ones(cuts, int)]))

    @classmethod
    def of_arrays(cls, arrays: Sequence[Array]) -> Self:
        """One record for each cut, in memory, from an array (B, ...) for each shape of the layout."""
        return cls.of_shard(tuple(array.shape[1:] for array in arrays), MemoryShard(arrays), len(arrays[0]))

    @classmethod
    def joined(cls, stores: Sequence[Self]) -> Self:
        """The cuts of all ``stores``, in order, still unread."""
        firsts = np.cumsum([0] + [len(store.shards) for store in stores])
        places = [store.places + np.array([first, 0, 0]) for store, first in zip(stores, firsts, strict=False)]
        return cls(stores[0].layout, tuple(shard for each in stores for shard in each.shards), np.concatenate(places))

    def __len__(self) -> int:
        return len(self.places)

    @property
    def lengths(self) -> Array:
        """The number of records of each cut, (B,)."""
        return self.places[:, 2]

    @property
    def key(self) -> str:
        """For a store in the work folder: changes with the audio, the encoder and the choice of cuts."""
        return make_key("store", [shard.key for shard in self.shards if isinstance(shard, FileShard)], self.places)

    def select(self, rows: slice | Array) -> Self:
        """Those cuts, still unread."""
        places = self.places[rows].copy()
        used, places[:, 0] = np.unique(places[:, 0], return_inverse=True)
        return replace(self, shards=tuple(self.shards[shard] for shard in used), places=places)

    def discard(self) -> None:
        """Remove its files from the work folder. A pass that asks for them again makes them anew."""
        for shard in self.shards:
            if isinstance(shard, FileShard):
                shard.work.discard(shard.key, [f"f{number}" for number in range(len(self.layout))])

    def read(self, rows: slice | Array) -> list[Array]:
        """The records of those cuts, one after another: an array (records, ...) for each shape of the layout."""
        return self._read(self.places[rows])

    def read_one(self, rows: slice | Array, number: int) -> Array:
        """``read`` for just the array with that ``number`` in the layout."""
        return self._read(self.places[rows], [number])[0]

    def pieces(self) -> Iterator[tuple[int, Array]]:
        """Each cut's number and records, in order and in pieces of bounded size. The layout must have one shape."""
        counts = -(-self.lengths // _PIECE)
        owners, offsets = np.repeat(np.arange(len(self)), counts), spans(0 * counts, counts) * _PIECE
        places = self.places[owners]
        places[:, 1] += offsets
        places[:, 2] = np.minimum(places[:, 2] - offsets, _PIECE)
        batches = np.flatnonzero(np.diff(np.cumsum(places[:, 2]) // _PIECE)) + 1  # neighbours are read together
        for cuts, own in zip(np.split(owners, batches), np.split(places, batches), strict=True):
            yield from zip(cuts.tolist(), np.split(self._read(own)[0], np.cumsum(own[:-1, 2])), strict=False)

    def _read(self, places: Array, numbers: Sequence[int] = ()) -> list[Array]:
        records, shards = spans(places[:, 1], places[:, 2]), np.repeat(places[:, 0], places[:, 2])
        arrays = {number: staging(len(records), *self.layout[number]) for number in numbers or range(len(self.layout))}
        order = np.argsort(shards, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(shards[order])) + 1) if len(order) else []

        def copy(part: slice) -> None:
            for group in groups[part]:
                self.shards[shards[group[0]]].copy(records[group], arrays, group)

        for_slices(copy, len(groups), max(len(groups) // 16, 2))
        return list(arrays.values())
