"""Encoders that measure a cut's audio for the calibration. B cuts, P parts, C Gaussians, D features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wienervox.arrays import Array, unit_length
from wienervox.encoders.base import Add, Encoder, Layout, Write
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.feature_frames import FeatureFrames
from wienervox.encoders.piece import AudioPiece, Piece
from wienervox.encoders.spectrum import cosine_basis
from wienervox.encoders.speech import WINDOW
from wienervox.encoders.ubm_statistics import UbmStatistics, worth_compiling
from wienervox.gmm import Collector, Statistics
from wienervox.storage.work import make_key

PARTS = 4  # of a cut. A prompt then fills most of one, and each still has seconds of speech


def _in_parts(encoder: UbmStatistics, parts: int, cuts: int, job_frames: float) -> tuple[Collector, Add]:
    """A collector with a row for each of the consecutive, equal ``parts`` of each cut, and the way to add to it."""
    collector = Collector(encoder.ubm, cuts * parts, compiled=worth_compiling(job_frames, encoder.shape[0]))

    def add(cut: int, frames: Array) -> None:
        for part, own in enumerate(np.array_split(frames, parts)):
            collector.add(cut * parts + part, own)

    return collector, add


@dataclass(frozen=True, eq=False)
class MeasuredStatistics(UbmStatistics):
    """UBM statistics, with the mean log-likelihood of a frame and, if there are several ``parts``, their likeness.

    A part is compared as its MAP offset with that ``relevance``, with no channel taken out.
    """

    parts: int = 1
    relevance: float = 16.0

    @property
    def layout(self) -> Layout:
        return (*super().layout, (3,))

    @contextmanager
    def collecting(self, write: Write, cuts: int, job_frames: float) -> Iterator[Add]:
        collector, add = _in_parts(self, self.parts, cuts, job_frames)
        yield add
        total, scales = collector.statistics(), np.sqrt(self.ubm.weights, dtype=np.float32)
        for cut in range(cuts):
            own = total[(rows := slice(cut * self.parts, (cut + 1) * self.parts))]
            measures = [collector.log_likelihoods[rows].sum() / (own.frames.sum() + 1e-9), 0, 0]
            if self.parts > 1:
                offsets = unit_length(
                    (own.sums * (scales / (own.counts + self.relevance))[:, :, None]).reshape(self.parts, -1)
                )
                cosines = (offsets @ offsets.T)[np.triu_indices(self.parts, 1)]
                measures[1:] = cosines.mean(), cosines.mean() - cosines.min()
            write(cut, [own.counts.sum(axis=0)[None], own.sums.sum(axis=0)[None], np.array([measures])])

    def measure(self, cuts: Encoded, rows: Array) -> Array:
        return np.hstack([super().measure(cuts, rows), cuts.stores[self.key].read_one(rows, 2)[:, :1]])

    def own_likeness(self, cuts: Encoded, rows: Array) -> Array:
        return cuts.stores[self.key].read_one(rows, 2)[:, 1:]


@dataclass(frozen=True, eq=False)
class PartStatistics(Encoder[list[Statistics]]):
    """The statistics under ``whole`` of each of a test's consecutive, equal ``parts``. A gallery does not keep them."""

    whole: UbmStatistics
    parts: int = PARTS
    gives = "statistics"

    def __post_init__(self) -> None:
        object.__setattr__(self, "front_end", self.whole.front_end)
        object.__setattr__(self, "key", make_key("parts", self.whole.key, self.parts))

    @property
    def base(self) -> FeatureFrames:
        return self.whole.base

    @property
    def layout(self) -> Layout:
        return (self.parts, self.whole.shape[0]), (self.parts, *self.whole.shape)

    def encode(self, piece: Piece) -> Array:
        return self.whole.encode(piece)

    @contextmanager
    def collecting(self, write: Write, cuts: int, job_frames: float) -> Iterator[Add]:
        collector, add = _in_parts(self.whole, self.parts, cuts, job_frames)
        yield add
        total = collector.statistics()
        for cut in range(cuts):
            own = total[cut * self.parts : (cut + 1) * self.parts]
            write(cut, [own.counts[None], own.sums[None]])

    @staticmethod
    def rows(records: Sequence[Array], lengths: Array) -> list[Statistics]:
        return [Statistics(*own) for own in zip(*(array.swapaxes(0, 1) for array in records), strict=True)]


def high_band_share(power: Array) -> float:
    """The power near 5 kHz over that from 0.5 to 3.4 kHz, in a mean spectrum (bins,) with bins of 31.25 Hz."""
    return float(power[150:175].sum() / 25 / (power[16:110].mean() + 1e-20))


NARROW_BAND = 1e-3  # a high_band_share below this is what filters and codecs leave above the telephone band


@dataclass(frozen=True)
class Levels(Encoder[Array]):
    """What normalized features do not show of the speech: how its level varies, its band, and its *colour*.

    A row has the variance of the frames' log level, the ``high_band_share``, and the colour. That is the first
    ``cepstra`` of the mean spectrum, which a microphone or a filter shapes, and the skewness and log kurtosis of the
    samples, which an overdriven amplifier changes.
    """

    front_end: FrontEnd
    cepstra: int = 12  # as smooth as a resonance of a small loudspeaker
    gives = "vectors"

    @cached_property
    def key(self) -> str:  # type: ignore[override]
        return f"levels-{self.front_end.rate}-{self.cepstra}"

    @property
    def layout(self) -> Layout:
        return ((self.cepstra + 5,),)  # a row times the frames, and then the frames

    def encode(self, piece: Piece) -> Array:
        assert isinstance(piece, AudioPiece)
        if not (speech := piece.speech(self.front_end)).any():
            return np.zeros(self.layout[0])
        bands = piece.bands(self.front_end)[speech]
        logs = np.log(bands / bands.mean() + np.float32(self.front_end.power_floor))
        colour = logs.mean(axis=0) @ cosine_basis(bands.shape[1], self.cepstra + 1)[:, 1:]
        share = high_band_share(speech.astype(np.float32) @ piece.spectrum(WINDOW))
        samples = piece.speech_samples(self.front_end)[::3]  # a third of them has the same moments
        samples = (samples - samples.mean()) / (samples.std() + np.float32(1e-20))
        squares = samples * samples
        moments = squares @ samples / len(samples), np.log(squares @ squares / len(samples) + 1e-9)
        return np.multiply([logs.mean(axis=1).var(), share, *colour, *moments, 1], len(logs))

    @staticmethod
    def rows(records: Sequence[Array], lengths: Array) -> Array:
        return np.asarray(records[0][:, :-1] / np.maximum(records[0][:, -1:], 1))

    def colours(self, cuts: Encoded, rows: Array) -> Array:
        """The colours (B, cepstra + 2) of those cuts."""
        return np.asarray(cuts[self][rows][:, 2:])

    def measure(self, cuts: Encoded, rows: Array) -> Array:
        return np.asarray(0.5 * np.log(cuts[self][rows][:, :1] + 1e-9))

    def is_narrow(self, cuts: Encoded, rows: Array) -> Array:
        """A mask (B,) of those cuts that have only the telephone band, where the front end hears more."""
        return np.asarray((cuts[self][rows][:, 1] < NARROW_BAND) & (self.front_end.rate >= 16000))
