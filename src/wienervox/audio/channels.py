"""Making one channel of several, when the user chose none."""

from collections.abc import Iterable

import numpy as np

from wienervox.arrays import Array
from wienervox.errors import AudioError

_FRAME_SECONDS = 0.05
_SILENT = 10 ** (-45 / 20)  # a channel whose loudest frame is this far below the others' holds nothing
_QUIET = 10 ** (-15 / 20)  # so does one this far below, if it is also steady: hiss or hum
_STEADY = 2.0  # the loudest frame over the mean frame; speech is well above it
_ALIKE = 0.85


def mixing_weights(name: str, blocks: Iterable[Array], rate: int, channels: int) -> Array:
    """Weights (channels,) that turn ``blocks`` (frames, channels) into one voice, judged over the whole cut.

    Channels hear the same sound if their waveforms agree or, as with spaced microphones, their loudness rises and falls
    together. The two sides of a call take turns instead, even with an echo of each in the other, and are refused.
    """
    length = round(_FRAME_SECONDS * rate)
    waves, swells = np.zeros((2, channels, channels))
    total, peak = np.zeros((2, channels))
    count = 0
    for block in blocks:
        whole = len(block) // length
        if not whole:
            continue
        frames = block[: whole * length].T.astype(np.float64, order="C").reshape(channels, whole, length)
        frames -= frames.mean(axis=2, keepdims=True)
        loudness = np.sqrt(np.einsum("cft,cft->cf", frames, frames))
        flat = frames.reshape(channels, -1)
        waves += flat @ flat.T
        swells += loudness @ loudness.T
        total += loudness.sum(axis=1)
        peak = np.maximum(peak, loudness.max(axis=1))
        count += whole
    loudest = int(peak.argmax())
    if not peak[loudest]:
        return np.zeros(channels, np.float32)  # silence or a tiny clip, which the reader goes on to name
    level = peak / peak[loudest]
    live = (level > _SILENT) & ((level > _QUIET) | (peak > _STEADY * total / count))
    wave = _correlation(waves)[loudest]
    swell = _correlation(swells - np.outer(total, total) / count)[loudest]
    if (live & (np.abs(wave) < _ALIKE) & (swell < _ALIKE)).any():
        choice = ":A or :B" if channels == 2 else f"a number from :1 to :{channels}"
        raise AudioError(
            f"{name} has {channels} channels that hold different sound, like the two sides of a call. "
            f"Choose one: put {choice} after the file's name, or give the table a 'channel' column."
        )
    polarity = np.where(wave < -0.5, -1.0, 1.0)  # a miswired cable would otherwise cancel the voice
    weights = live * polarity * polarity[live.argmax()] / live.sum()
    return np.asarray(weights, np.float32)


def _correlation(products: Array) -> Array:
    size = np.sqrt(np.maximum(np.diag(products), 1e-100))
    return np.asarray(products / np.outer(size, size))
