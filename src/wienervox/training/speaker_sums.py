"""The statistics that the speaker and channel subspaces are fitted on. Indexing reads only the rows asked for."""

import math
from dataclasses import dataclass

import numpy as np

from wienervox.arrays import Array, Indexed
from wienervox.encoders.encoded import EncodedRows
from wienervox.encoders.store import FileShard, Store, writing_shard
from wienervox.encoders.ubm_statistics import cuts_in_memory
from wienervox.gmm import Statistics
from wienervox.model.groups import Groups
from wienervox.runtime.parallel import for_slices, map_shards, on_cluster, slices
from wienervox.storage.work import Work, make_key

_SPEAKERS_IN_SHARD = 32
HELD_RESIDUALS = 3 * 2**24  # numbers, which is 200 MB


def _sum_shard(groups: Groups, shared: tuple[EncodedRows[Statistics], Work, str]) -> Store:
    source, work, key = shared
    layout = source.store.layout[:2]
    shard = FileShard(work, make_key("sums", key, groups.members, groups.sizes), work.coarse)
    if not shard.holds(len(groups), layout):
        total, owners = Statistics.zeros(len(groups), *layout[1]), np.repeat(np.arange(len(groups)), groups.sizes)
        for part in slices(len(owners), cuts_in_memory(layout[1])):
            own, sizes = np.unique(owners[part], return_counts=True)
            summed = source[groups.members[part]].summed(sizes)
            total.counts[own] += summed.counts
            total.sums[own] += summed.sums
        with writing_shard(layout, 1, shard) as writer:
            writer.write(0, [total.counts, total.sums])
    return Store.of_shard(layout, shard, len(groups))


def store_sums(source: EncodedRows[Statistics], groups: Groups, work: Work) -> EncodedRows[Statistics]:
    """The sum of each group of cuts, kept in ``work`` so that a speaker's cuts are added up only once."""
    shards = [groups[part] for part in slices(len(groups), _SPEAKERS_IN_SHARD)]
    return EncodedRows(
        Store.joined(list(map_shards(_sum_shard, shards, (source, work, source.store.key)))), source.make
    )


@dataclass(frozen=True, eq=False)
class Residuals:
    """Cuts less their speakers' models, f − N d. Cut b is row ``rows[b]`` of ``source``, by ``owners[b]``.

    d is the MAP offset of ``speakers`` with a small ``relevance``. A larger one would shrink d, leave some of the
    voice in the residual, and teach the channel subspace to remove voices.
    """

    source: Indexed[Statistics]
    rows: Array
    speakers: Indexed[Statistics]
    owners: Array
    relevance: float

    def __len__(self) -> int:
        return len(self.rows)

    def held_if_small(self) -> Indexed[Statistics]:
        """These in memory, if they take little of it. Every pass then finds them ready."""
        small = len(self) * math.prod(self.source[:0].sums.shape[1:]) <= HELD_RESIDUALS
        return self[:] if small and not on_cluster() else self

    def __getitem__(self, rows: slice | Array) -> Statistics:
        cuts, owners = self.source[self.rows[rows]], self.owners[rows]

        def subtract(part: slice) -> None:
            speakers, places = np.unique(owners[part], return_inverse=True)
            whole = self.speakers[speakers]
            cuts.sums[part] = cuts[part].less((whole.sums / (whole.counts[:, :, None] + self.relevance))[places]).sums

        for_slices(subtract, len(cuts), 128)
        return cuts
