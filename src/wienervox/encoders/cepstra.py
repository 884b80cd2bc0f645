"""The front end's settings, and the features that they describe."""

from functools import cache
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from wienervox.arrays import Array
from wienervox.encoders.sliding import deltas, sliding_mean
from wienervox.encoders.spectrum import cosine_basis, transform_size
from wienervox.encoders.speech import SpeechDetector
from wienervox.settings_base import Settings


class FrontEnd(Settings):
    """Cepstra every 10 ms. The features are c0 if it is kept, c1 onward, and the deltas of c0 onward.

    With ``masking``, each filter gets a floor that many dB below its neighbours, falling with distance. What codecs,
    hum and band limits change lies mostly under such a floor; so does some detail of the voice.
    docs/training.md describes every field.
    """

    rate: int = Field(default=8000, ge=4000, le=48000, multiple_of=100)
    window: float = Field(default=0.025, ge=0.01, le=0.128)
    low: float = Field(default=60, ge=0)
    high: float = 3800
    scale: Literal["mel", "linear"] = "mel"
    filters: int = Field(default=30, ge=2, le=256)
    cepstra: int = Field(default=20, ge=2)
    keep_c0: bool = True
    deltas: int = Field(default=1, ge=0, le=2)
    delta_reach: int = Field(default=1, ge=1, le=10)
    masking: float | None = Field(default=None, gt=0, le=100)
    normalization: Literal["none", "mean", "mean-variance", "sliding"] = "mean-variance"
    sliding_frames: int = Field(default=300, ge=10)
    speech: Literal["voice", "voice-or-music", "energy", "all"] = "voice"
    below_peak: float = Field(default=60, gt=0, le=200)
    detector: SpeechDetector = Field(default_factory=SpeechDetector)
    masking_slope: float = Field(default=2.0, ge=0)  # dB by which the masking floor falls from filter to filter
    power_floor: float = Field(default=1e-8, gt=0)  # of the speech's mean power; keeps the log of silence finite

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.low < self.high <= self.rate / 2:
            raise ValueError("the band must satisfy low < high <= rate / 2")
        if self.cepstra > self.filters:
            raise ValueError("there cannot be more cepstra than filters")
        return self

    @property
    def dimension(self) -> int:
        """The number of features, D."""
        return self.cepstra * (1 + self.deltas) - (not self.keep_c0)


@cache
def _matrices(front_end: FrontEnd) -> tuple[Array, Array]:
    """Triangular filters of unit area, (bins, filters), and the cosine transform, (filters, cepstra)."""
    size = transform_size(front_end.rate, front_end.window)
    hertz = np.append(np.arange(size // 2 + 1) * front_end.rate / size, [front_end.low, front_end.high])
    warped = np.log1p(hertz / 700) if front_end.scale == "mel" else hertz
    places = (warped[:-2] - warped[-2]) / (warped[-1] - warped[-2]) * (front_end.filters + 1) - 1
    filters = np.maximum(1 - np.abs(places[:, None] - np.arange(front_end.filters)), 0)
    cosines = cosine_basis(front_end.filters, front_end.cepstra) * np.sqrt(2 / front_end.filters)
    filters /= np.maximum(filters.sum(axis=0), 1e-9)
    if front_end.masking is not None:
        distances = np.abs(np.subtract.outer(*[np.arange(front_end.filters)] * 2))
        filters += filters @ 10 ** (-(front_end.masking + front_end.masking_slope * distances) / 10)
    return filters.astype(np.float32), cosines.astype(np.float32)


def normalize(frames: Array, front_end: FrontEnd) -> Array:
    """Normalize ``frames`` (T, D) in place, as the front end says."""
    if front_end.normalization == "sliding":
        frames -= sliding_mean(frames, front_end.sliding_frames)
    elif front_end.normalization != "none":
        frames -= np.full(len(frames), 1 / len(frames), np.float32) @ frames
        if front_end.normalization == "mean-variance":
            frames *= (np.einsum("td,td->d", frames, frames) / len(frames) + 1e-10) ** -0.5
    return frames


def band_powers(power: Array, front_end: FrontEnd) -> Array:
    """The power under each filter, (T, filters), from a ``power`` spectrum (T, bins) of the front end's window."""
    return np.asarray(power @ _matrices(front_end)[0])


def mean_power(bands: Array) -> Array:
    """Each frame's mean over the filters: (T, filters) to (T,)."""
    return np.asarray(bands @ np.full(bands.shape[1], 1 / bands.shape[1], np.float32))


def cepstra(bands: Array, speech: Array, front_end: FrontEnd) -> Array:
    """The normalized features (S, D) of the frames that the mask ``speech`` (T,) keeps of ``bands`` (T, filters)."""
    if not speech.any():
        return np.empty((0, front_end.dimension), np.float32)
    # Both the scale and the floor come from the speech alone, so a loud sound elsewhere in the cut changes nothing.
    bands = bands * (1 / (mean_power(bands)[speech].mean() + 1e-20))
    bands += np.float32(front_end.power_floor)
    parts = [np.log(bands, out=bands) @ _matrices(front_end)[1]]
    for _ in range(front_end.deltas):
        parts.append(deltas(parts[-1], front_end.delta_reach))
    parts[0] = parts[0][:, not front_end.keep_c0 :]
    frames = np.concatenate(parts, axis=1)
    return normalize(frames if speech.all() else frames.compress(speech, axis=0), front_end)
