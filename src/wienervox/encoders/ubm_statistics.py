"""The encoder of the paper's systems, and the i-vectors that follow from its rows. C Gaussians, D features."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wienervox.arrays import Array, Indexed, join, parts_of
from wienervox.encoders.base import Add, Encoder, Layout, Write
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.feature_frames import FeatureFrames
from wienervox.encoders.piece import AudioPiece, Piece
from wienervox.encoders.ubm_windows import window_offsets
from wienervox.gmm import Collector, Mixture, Statistics
from wienervox.progress import stage
from wienervox.runtime.parallel import map_reduce, slices
from wienervox.storage.work import make_key
from wienervox.subspace import Covariance, posterior
from wienervox.subspace.posterior import cuts_per_block

_WORTH_COMPILING = 1.5e8  # frames times Gaussians, from which the kernel repays the third of a second that it loads in


def worth_compiling(frames: float, gaussians: int) -> bool:
    """Whether aligning that many ``frames`` is a long enough job for the compiled kernel."""
    return frames * gaussians > _WORTH_COMPILING


def cuts_in_memory(shape: tuple[int, ...]) -> int:
    """How many cuts' statistics of ``shape`` (C, D) a thread should hold at once: about 32 MB of them."""
    return max(16, min(256, 2**23 // (shape[0] * shape[1])))


@dataclass(frozen=True, eq=False)
class UbmStatistics(Encoder[Statistics]):
    """A cut's counts (C,) and centred sums (C, D) under a UBM.

    Parameters
    ----------
    front_end
        Computes the features. None takes them as they are from a corpus of features.
    ubm
        The universal background model.
    key
        Made from the other two if it is empty. It is saved with the model, since galleries depend on it.
    """

    front_end: FrontEnd | None
    ubm: Mixture
    key: str = ""
    gives = "statistics"
    window_merit = 1
    quick_windows = 160  # all of them, since aligning frames to one UBM costs less than finding the speech

    def __post_init__(self) -> None:
        if not self.key:
            settings, ubm = self.front_end and self.front_end.model_dump(), self.ubm
            key = make_key("statistics", settings, ubm.weights, ubm.means, ubm.variances, ubm.beam, *parts_of(self)[3:])
            object.__setattr__(self, "key", key)

    @property
    def shape(self) -> tuple[int, int]:
        """(C, D)."""
        return self.ubm.means.shape[0], self.ubm.means.shape[1]

    @cached_property
    def base(self) -> FeatureFrames:
        return FeatureFrames(self.front_end, self.shape[1])

    @property
    def layout(self) -> Layout:
        return (self.shape[:1], self.shape)

    @property
    def batch(self) -> int:
        return cuts_in_memory(self.shape) // 2  # a system holds its own form of each cut beside the statistics

    def encode(self, piece: Piece) -> Array:
        return self.base.encode(piece)

    def windows(self, pieces: Iterable[tuple[AudioPiece, Array]]) -> Iterator[Array]:
        assert self.front_end is not None
        return window_offsets(self.front_end, self.ubm, pieces)

    @contextmanager
    def collecting(self, write: Write, cuts: int, job_frames: float) -> Iterator[Add]:
        collector = Collector(self.ubm, cuts, compiled=worth_compiling(job_frames, self.shape[0]))
        yield collector.add
        total = collector.statistics()
        for cut in range(cuts):
            write(cut, [total.counts[cut : cut + 1], total.sums[cut : cut + 1]])

    @staticmethod
    def rows(records: Sequence[Array], lengths: Array) -> Statistics:
        return Statistics(*records[:2])

    def measure(self, cuts: Encoded, rows: Array) -> Array:
        """The log of the divergence of the counts from the UBM's weights."""
        counts = cuts.stores[self.key].read_one(rows, 0)
        shares = counts / (counts.sum(axis=1, keepdims=True) + 1e-9)
        divergences = np.vecdot(shares, np.log(shares / self.ubm.weights + 1e-9))
        return np.asarray(np.log(np.maximum(divergences, 1e-3))[:, None], np.float32)

    def describe(self) -> dict[str, object]:
        return {"gaussians": self.shape[0], "features": self.shape[1]} | super().describe()


def _extract_block(rows: slice, shared: tuple[Covariance, Indexed[Statistics]]) -> list[Array]:
    return [posterior(shared[0], shared[1][rows]).factors]


def _no_blocks(_: object) -> list[Array]:
    return []


def extract_ivectors(extractor: Covariance, statistics: Indexed[Statistics]) -> Array:
    """The i-vectors (B, R) of Eq. 25 for the ``statistics`` of B cuts, with ``extractor`` as Σtot."""
    blocks = slices(len(statistics), cuts_per_block(extractor.rank))
    with stage("i-vectors"):
        found = map_reduce(_extract_block, blocks, (extractor, statistics), _no_blocks, "i-vectors", wide=True)
    return np.asarray(join(found))


@dataclass(frozen=True, eq=False)
class IVectors:
    """Cuts as i-vectors: the ``Representation`` that ``extractor`` (Σtot) makes of the statistics of ``encoder``."""

    encoder: UbmStatistics
    extractor: Covariance
    batch = 1024

    @property
    def numbers(self) -> int:
        return self.extractor.rank

    def of(self, cuts: Encoded) -> Array:
        """All the i-vectors (B, R). They are extracted once for all the systems that use them."""
        if self.extractor not in cuts.derived:
            cuts.derived[self.extractor] = extract_ivectors(self.extractor, cuts[self.encoder])
        return cuts.derived[self.extractor]
