"""Kaldi's log mel filter bank with 80 bins, which the pretrained speaker networks were trained on.

The steps and constants are those of Kaldi's ``compute-fbank-feats`` with no dither. None can be tuned: a network gives
good embeddings only on the features that it learnt from.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wienervox.arrays import Array
from wienervox.encoders.spectrum import FRAME_RATE, transform_size

BINS = 80
_WINDOW = 0.025  # seconds
_LOWEST = 20.0  # hertz; the highest filter ends at half the rate
_PRE_EMPHASIS = np.float32(0.97)
_FLOOR = np.finfo(np.float32).eps  # of each filter's energy, so that digital silence has a logarithm
_BLOCK = 256  # frames transformed at once, which stay in a core's cache


@dataclass(frozen=True)
class FilterBank:
    """The choices in which the toolkits that train speaker networks differ.

    Parameters
    ----------
    scale
        What samples in [-1, 1] are multiplied by. It decides how quiet a sound must be to meet the floor.
    window
        The taper of each frame. ``povey`` is Kaldi's default, a Hann window to the power 0.85.
    rate
        The rate of the samples in hertz, a multiple of 200.
    """

    scale: float
    window: Literal["povey", "hamming"]
    rate: int = 16000

    def features(self, samples: Array) -> Array:
        """The log energy in each filter, every 10 ms.

        Only whole frames are kept, as in Kaldi: frame t covers the 25 ms from 10 t ms on. Its centre is 2.5 ms before
        that of frame t + 1 of ``spectrum.power_spectrum``, which has one or two frames more in all. So a ``mask`` of
        those frames, at whatever rate it was computed, applies here as ``mask[1 : 1 + len(features)]``.

        Parameters
        ----------
        samples
            Mono samples in [-1, 1] at ``rate``, of shape (N,).

        Returns
        -------
        Array
            float32 of shape (T, 80), with the mean left in. T is 0 for less than 25 ms.
        """
        taper, filters = _taper_and_filters(self)
        length = len(taper)
        if len(samples) < length:
            return np.empty((0, BINS), np.float32)
        frames = sliding_window_view(np.asarray(samples, np.float32), length)[:: self.rate // FRAME_RATE]
        energies = np.empty((len(frames), BINS), np.float32)
        padded = np.zeros((min(len(frames), _BLOCK), transform_size(self.rate, _WINDOW)), np.float32)
        for start in range(0, len(frames), _BLOCK):
            block = frames[start : start + _BLOCK]
            centred = block - block.mean(axis=1, keepdims=True)
            emphasized = np.empty_like(centred)
            np.multiply(centred.ravel()[:-1], _PRE_EMPHASIS, out=emphasized.ravel()[1:])
            emphasized[:, 0] = _PRE_EMPHASIS * centred[:, 0]  # a frame's first sample stands in for the one before it
            centred -= emphasized
            np.multiply(centred, taper, out=padded[: len(block), :length])
            # NumPy stays in float32, at five times the speed, only if it divides by the size. The taper undoes that.
            parts = np.fft.rfft(padded[: len(block)], norm="forward").view(np.float32)
            np.square(parts, out=parts)
            np.matmul(parts[:, ::2] + parts[:, 1::2], filters, out=energies[start : start + _BLOCK])
        np.maximum(energies, _FLOOR, out=energies)
        return np.log(energies, out=energies)


@cache
def _taper_and_filters(bank: FilterBank) -> tuple[Array, Array]:
    """The scaled window, (frame length,), and triangles of unit height on the mel scale, (FFT bins, 80)."""
    length, size = round(_WINDOW * bank.rate), transform_size(bank.rate, _WINDOW)
    taper = np.hanning(length) ** 0.85 if bank.window == "povey" else np.hamming(length)
    mels = np.log1p(np.fft.rfftfreq(size, 1 / bank.rate) / 700)
    edges, spacing = np.linspace(np.log1p(_LOWEST / 700), mels[-1], BINS + 2, retstep=True)
    filters = np.maximum(1 - np.abs(mels[:, None] - edges[1:-1]) / spacing, 0)
    return (size * bank.scale * taper).astype(np.float32), filters.astype(np.float32)
