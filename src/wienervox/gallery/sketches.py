"""The statistics of a cut's consecutive parts, in about a bit a number. B cuts, P parts, C Gaussians, D features.

Calibration asks whether a voice matches in every part of a test, so that a prompt which two strangers share does not
make them one person. A stored cut can be a test too, so its parts must be kept, but a rough copy will do. What they
have in common is in the whole cut, which is stored well. Of each part's departure from its share of the whole, a sketch
keeps only the signs, and one size for each Gaussian.
"""

import math

import numpy as np

from wienervox.arrays import Array
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.store import Store
from wienervox.model.model import Model
from wienervox.storage.rounding import quantize

_LEVELS = 255  # of a part's share of a Gaussian's frames, which is kept in a byte
_TINY = np.float32(1e-9)


def sketch_shape(model: Model) -> tuple[int, ...]:
    """(P, C, D), or nothing if ``model`` does not split its tests."""
    return () if (parts := model.branches[0].parts) is None else parts.layout[1]


def sketch_dtype(shape: tuple[int, ...]) -> np.dtype[np.void]:
    """One cut's sketch, for parts of that ``shape``."""
    sizes = [("sizes", "i1", shape[:2]), ("steps", "<f4", (shape[0], 1))]
    return np.dtype([("shares", "u1", shape[:2]), *sizes, ("signs", "u1", (-(-math.prod(shape) // 8),))])


def _shares(weights: Array) -> Array:
    """``weights`` (B, P, C), scaled to add up to 1 over the parts. Where all are 0, the parts are equal."""
    weights = weights + _TINY
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def sketch(parts: AnyEncoder, cuts: Encoded) -> Array:
    """The sketches (B,) of the rows that ``cuts`` has under the encoder ``parts``."""
    counts, sums = cuts.stores[parts.key].read(slice(None))
    sketches = np.zeros(len(cuts), sketch_dtype(sums.shape[1:]))
    sketches["shares"] = np.rint(_LEVELS * _shares(counts))
    departures = sums - _shares(sketches["shares"])[..., None] * sums.sum(axis=1, keepdims=True)
    # With this size the signs have the same dot product with a departure as it has with itself. The nearer mean size
    # would shrink a prompt's score, and let more strangers through.
    sizes = np.vecdot(departures, departures) / (np.abs(departures).sum(axis=3) + _TINY)
    sketches["sizes"], sketches["steps"] = quantize(sizes, 8)
    sketches["signs"] = np.packbits(departures.reshape(len(cuts), -1) > 0, axis=1)
    return sketches


def restore(sketches: Array, whole: Store) -> Store:
    """Rows for the encoder of the parts, from their ``sketches`` (B,) and the statistics of the ``whole`` cuts."""
    counts, sums = (array[:, None] for array in whole.read(slice(None))[:2])
    shares = _shares(sketches["shares"])
    positive = np.unpackbits(sketches["signs"], axis=1, count=shares[0].size * sums.shape[-1])
    departures = positive.reshape(*shares.shape, -1) - np.float32(0.5)
    departures *= (2 * sketches["steps"] * sketches["sizes"])[..., None]
    departures += shares[..., None] * (sums - departures.sum(axis=1, keepdims=True))  # so that they add up to the whole
    return Store.of_arrays([shares * counts, departures])
