"""Statistics in the work folder, and views of them. Indexing any of these reads only the rows that are asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from wienervox.arrays import Array, spans
from wienervox.gmm import Statistics
from wienervox.parallel import for_slices, map_shards, slices
from wienervox.storage.work import Work, make_key
from wienervox.systems.base import StatisticsSource


def save_statistics(work: Work, key: str, statistics: Statistics) -> None:
    """Keep a shard as one array: a row for each cut, of its counts and then its sums."""
    work.save_array(key, np.concatenate([statistics.counts, statistics.sums.reshape(len(statistics), -1)], axis=1))


@dataclass(frozen=True, eq=False)
class StoredStatistics:
    """The statistics of B cuts. ``places`` (B, 2) holds each one's shard and row, and ``shape`` is (C, D)."""

    work: Work
    keys: tuple[str, ...]
    places: Array
    shape: tuple[int, int]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice | Array) -> Statistics:
        places, gaussians = self.places[rows], self.shape[0]
        counts, sums = np.empty((len(places), gaussians), np.float32), np.empty((len(places), *self.shape), np.float32)
        order = np.argsort(places[:, 0], kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(places[order, 0])) + 1) if len(order) else []

        def read(part: slice) -> None:
            for group in groups[part]:
                shard, stored = self.work.require_array(self.keys[places[group[0], 0]]), places[group, 1]
                breaks = np.flatnonzero((np.diff(group) != 1) | (np.diff(stored) != 1)) + 1
                for first, stop in pairwise([0, *breaks.tolist(), len(group)]):
                    run, target = shard[stored[first] :][: stop - first], slice(group[first], group[stop - 1] + 1)
                    counts[target], sums[target] = run[:, :gaussians], run[:, gaussians:].reshape(-1, *self.shape)

        for_slices(read, len(groups), max(len(groups) // 16, 2))
        return Statistics(counts, sums)

    @property
    def key(self) -> str:
        """Changes with the frames, the UBM and the choice of cuts."""
        return make_key("statistics", self.keys, self.places)

    def select(self, rows: slice | Array) -> Self:
        """Those cuts, still unread."""
        return replace(self, places=self.places[rows])


def cuts_in_memory(shape: tuple[int, ...]) -> int:
    """How many cuts' statistics of ``shape`` (C, D) a thread should hold at once."""
    return max(16, min(256, 2**23 // (shape[0] * shape[1])))


@dataclass(frozen=True, eq=False)
class Summed:
    """Sums over groups of cuts, such as speakers. Group g is the next ``sizes[g]`` of ``members``."""

    source: StatisticsSource
    members: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: slice | Array) -> Statistics:
        sizes = self.sizes[rows]
        members = self.members[spans((np.cumsum(self.sizes) - self.sizes)[rows], sizes)]
        owners, shape = np.repeat(np.arange(len(sizes)), sizes), self.source[:0].sums.shape[1:]
        total = Statistics.zeros(len(sizes), *shape)
        for part in slices(len(members), cuts_in_memory(shape)):
            groups, counts = np.unique(owners[part], return_counts=True)
            summed, place = self.source[members[part]].summed(counts), slice(groups[0], groups[-1] + 1)
            total.counts[place] += summed.counts
            total.sums[place] += summed.sums
        return total


def _store_block(rows: slice, shared: tuple[StatisticsSource, Work, str]) -> str:
    source, work, key = shared
    if work.load_array(key := make_key("statistics", key, rows)) is None:
        save_statistics(work, key, source[rows])
    return key


def in_shards(work: Work, keys: Iterable[str], parts: Sequence[slice], shape: tuple[int, int]) -> StoredStatistics:
    """The statistics whose consecutive ``parts`` lie in the shards with those ``keys``."""
    places = [(number, row) for number, part in enumerate(parts) for row in range(part.stop - part.start)]
    return StoredStatistics(work, tuple(keys), np.array(places, np.int64).reshape(-1, 2), shape)


def store_sums(source: StoredStatistics, members: Array, sizes: Array) -> StoredStatistics:
    """``Summed`` in the work folder, so that a speaker's cuts are added up once and not for each of them."""
    parts, key = slices(len(sizes), 32), make_key("sums", source.key, members, sizes)
    keys = map_shards(_store_block, parts, (Summed(source, members, sizes), source.work, key))
    return in_shards(source.work, keys, parts, source.shape)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Cuts less their speakers' models, f − N d. Cut b is row ``rows[b]`` of ``source``, by ``owners[b]``.

    d is the MAP offset of ``speakers`` with a small ``relevance``. A larger one would shrink d, leave some of the
    voice in the residual, and teach the channel subspace to remove voices.
    """

    source: StatisticsSource
    rows: Array
    speakers: StatisticsSource
    owners: Array
    relevance: float

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | Array) -> Statistics:
        cuts, owners = self.source[self.rows[rows]], self.owners[rows]

        def subtract(part: slice) -> None:
            speakers, places = np.unique(owners[part], return_inverse=True)
            whole = self.speakers[speakers]
            cuts.sums[part] = cuts[part].less((whole.sums / (whole.counts[:, :, None] + self.relevance))[places]).sums

        for_slices(subtract, len(cuts), 128)
        return cuts
