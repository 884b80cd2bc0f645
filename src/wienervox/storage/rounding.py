"""Rounding numbers to whole multiples of a step, so that files can hold them in fewer bits.

Unlike float16, this has no range to overflow, and it spends no bits on an exponent for each number.
"""

import numpy as np

from wienervox.arrays import Array

_SMALLEST = np.float32(1e-33)  # stands for the size of a row of zeros, whose step must be a normal float32


def quantize(array: Array, bits: int, *, exact_steps: bool = False) -> tuple[Array, Array]:
    """Signed codes whose products with one step for each row are nearest to ``array``.

    Parameters
    ----------
    array
        float32 of shape (..., N).
    bits
        The width of a code, at most 16.
    exact_steps
        Make each step a power of two. That wastes up to a bit, but the products are exact, and rounding them again
        changes nothing.

    Returns
    -------
    codes, steps
        int8 or int16 of shape (..., N), and float32 of shape (..., 1).
    """
    steps = np.abs(array).max(axis=-1, keepdims=True, initial=_SMALLEST).astype(np.float64) / (2 ** (bits - 1) - 1)
    steps = (np.exp2(np.ceil(np.log2(steps))) if exact_steps else steps).astype(np.float32)
    return np.rint(array / steps).astype(np.int8 if bits <= 8 else np.int16), steps


def rounded(array: Array) -> Array:
    """``array`` (..., N) in float32, with each row rounded so that ``in_bytes`` can hold it."""
    return np.asarray(np.multiply(*quantize(array, 8, exact_steps=True)))


def in_bytes(array: Array) -> tuple[Array, Array] | None:
    """The int8 codes (..., N) and steps (..., 1) whose product is exactly ``array`` (..., N), if there are any."""
    codes, steps = quantize(array, 8, exact_steps=True)
    return (codes, steps) if np.array_equal(codes * steps, array) else None
