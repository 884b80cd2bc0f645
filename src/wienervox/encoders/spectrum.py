"""Short-time power spectra. Frame t is centred on the middle of hop t, whatever the window's length."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from wienervox.arrays import Array

FRAME_RATE = 100  # frames a second
_PRE_EMPHASIS = np.float32(0.97)
_BLOCK = 2**19  # numbers transformed at once; smaller blocks make threads wait for the GIL


def emphasize(samples: Array) -> Array:
    """``samples`` (N,) with the high frequencies raised, no constant part and unit power, so that level is lost."""
    emphasized = np.empty(len(samples), np.float32)
    np.multiply(samples[:-1], -_PRE_EMPHASIS, out=emphasized[1:])
    emphasized[1:] += samples[1:]
    emphasized[:1] = emphasized[1:2]
    emphasized -= np.float32(np.einsum("n->", emphasized) / len(samples))
    emphasized *= np.float32((float(emphasized @ emphasized) / len(samples) + 1e-36) ** -0.5)
    return emphasized


def transform_size(rate: int, window: float) -> int:
    """The power of two that holds a ``window`` of that many seconds."""
    return 1 << (round(window * rate) - 1).bit_length()


@cache
def cosine_basis(filters: int, cepstra: int) -> Array:
    """The cosines (filters, cepstra) that turn log powers into cepstra, each with an amplitude of 1."""
    return np.asarray(np.cos(np.outer(np.arange(filters) + 0.5, np.arange(cepstra)) * np.pi / filters))


@cache
def _taper(length: int, size: int) -> Array:
    taper = np.hanning(length + 2)[1:-1] ** 0.85
    return np.pad(taper / np.linalg.norm(taper), (0, size - length)).astype(np.float32)


def power_spectrum(samples: Array, rate: int, window: float, every: int = 1) -> Array:
    """The power of ``every`` so many frames, (T, size / 2 + 1). White noise of unit power gives 1 in each bin."""
    from scipy.fft import rfft

    hop, length, size = rate // FRAME_RATE, round(window * rate), transform_size(rate, window)
    before = max(length - hop, 0) // 2
    padded = np.zeros(len(samples) + before + size, np.float32)
    padded[before : before + len(samples)] = samples
    frames = as_strided(padded, (len(samples) // hop, size), (4 * hop, 4), writeable=False)[::every]
    power, step = np.empty((len(frames), size // 2 + 1), np.float32), _BLOCK // size
    for start in range(0, len(frames), step):
        parts = rfft(frames[start : start + step] * _taper(length, size)).view(np.float32).ravel()
        np.square(parts, out=parts)
        np.add(parts[::2], parts[1::2], out=power[start : start + step].ravel())
    return power
