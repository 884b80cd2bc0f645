"""A simulated lossy codec. It does to a spectrum what real ones do, in a tenth of the time that their encoders take.

Real codecs keep each frame's spectral envelope and spend their few bits on the detail under it. Those for music round
the detail, which leaves holes. Those for speech replace much of it with noise, and round and sharpen the envelope.
"""

import numpy as np
from numpy.random import Generator

from wienervox.arrays import Array
from wienervox.audio.nuisances import log_uniform

_HOP_SECONDS = (0.008, 0.016, 0.032)
_LOWEST_EDGE = 2800  # Hz. The poorest codecs keep no more than this
_FOR_SPEECH = 0.5  # the share of the codecs that are of the second kind


def _swap_overlaps(blocks: Array, direction: int) -> Array:
    """Rotate the samples on both sides of each boundary between ``blocks`` (T, hop), or with -1 rotate them back.

    With a cosine transform of each block, this is the orthogonal lapped transform (MDCT) that codecs use.
    """
    half = blocks.shape[1] // 2
    angles = np.pi / 4 * (1 - (np.arange(half, dtype=np.float32) + 0.5) / half)
    keep, swap = np.cos(angles), direction * np.sin(angles)
    after, before = blocks[1:, :half], blocks[:-1, : half - 1 : -1]
    after[:], before[:] = keep * after + swap * before, keep * before - swap * after
    return blocks


def _rounded(values: Array, steps: Array | float) -> Array:
    return np.asarray(np.round(values / steps) * steps)


def through_codec(samples: Array, rate: int, rng: Generator, own: Generator) -> Array:
    """``samples`` (N,) at ``rate`` Hz after a codec that ``rng`` draws. ``own`` draws the noise that it adds."""
    from scipy import fft, ndimage

    for_speech = rng.random() < _FOR_SPEECH
    hop = 2 * round(rate * rng.choice(_HOP_SECONDS[: 2 if for_speech else 3]) / 2)
    blocks = np.pad(samples, (0, -len(samples) % hop)).reshape(-1, hop)
    spectra = fft.dct(_swap_overlaps(blocks, 1), 4, norm="ortho")
    edge = rng.uniform(3400, 4000) if rng.random() < 0.4 else rng.uniform(_LOWEST_EDGE, 1.2 * max(rate / 2, 4000))
    bins = min(round(hop * edge / (rate / 2)), hop)
    kept, spectra[:, bins:] = spectra[:, :bins], 0
    width = max(round(hop * log_uniform(rng, 150, 600) / (rate / 2)), 2)
    envelopes = np.sqrt(np.abs(ndimage.uniform_filter(kept**2, (2, width))) + np.float32(1e-10))
    if for_speech:
        cepstra = fft.dct(np.log(envelopes), norm="ortho")
        changes, order = np.zeros_like(cepstra), min(int(rng.integers(8, 20)), bins)
        changes[:, 1:order] = _rounded(cepstra[:, 1:order], bins**0.5 * rng.uniform(0.05, 0.35)) - cepstra[:, 1:order]
        changes[:, 3:order] += rng.uniform(-0.1, 0.4) * cepstra[:, 3:order]  # the filter that sharpens formants
        changes[:, order:] = -rng.random() * cepstra[:, order:]
        noisy = np.linspace(rng.uniform(0.1, 0.5), rng.uniform(0.4, 1), bins, dtype=np.float32)
        kept[:] = np.sqrt(1 - noisy**2) * kept + noisy * envelopes * own.standard_normal(kept.shape, np.float32)
        kept *= np.exp(fft.idct(changes, norm="ortho"))
    else:
        loudness, follows = np.sqrt(np.mean(kept**2, axis=1, keepdims=True) + 1e-10), np.float32(rng.uniform(0.3, 1))
        steps = envelopes**follows * loudness ** (1 - follows)
        kept[:] = _rounded(kept, steps * np.float32(log_uniform(rng, 0.4, 3) * follows**2))
    return np.asarray(_swap_overlaps(fft.dct(spectra, 4, norm="ortho"), -1).ravel()[: len(samples)], np.float32)
