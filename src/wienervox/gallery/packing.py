"""Rows of float32 numbers as fewer bytes. B rows of N numbers.

Every 64 numbers share a scale, and are kept as whole multiples of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wienervox.arrays import Array
from wienervox.model.model import Model
from wienervox.storage.rounding import quantize

_GROUP = 64  # numbers that share a scale
# An array shorter than this stays exact. It takes little room, and may mix numbers of very different sizes.
_SIXTEEN_BITS_FROM = 128
# Supervectors are what makes a gallery large. Eight bits would move a log ratio by up to 0.025, and ten by a quarter
# of that. They are kept as a byte for each number's high bits, and a byte for the low bits of four numbers.
_TEN_BITS_FROM = 4096
_LOW_SHIFTS = np.array([[0], [2], [4], [6]], np.uint8)


def allows_coarse(model: Model) -> bool:
    """Whether ten bits keep the model's ratios within 0.01.

    They do for the cosine of two supervectors, in which rounding errors all but cancel. JFA and i-vectors take away
    most of a supervector first, and their scores move by up to 0.025.
    """
    return all(each.system.symmetric for each in model.branches if each.enrolls.encoder.numbers >= _TEN_BITS_FROM)


@dataclass(frozen=True)
class Packing:
    """How a row is stored: ``runs`` lists (how many numbers, their bits). The bits are 10, 16, or 32 for exact."""

    runs: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, lengths: Iterable[int], coarse: bool) -> Self:
        """For rows that consist of arrays of those ``lengths``. Only if it may be ``coarse`` does any get ten bits."""
        runs = []
        for length in lengths:
            exact = length % _GROUP if length >= _SIXTEEN_BITS_FROM else length
            runs += [(length - exact, 10 if coarse and length >= _TEN_BITS_FROM else 16), (exact, 32)]
        return cls(tuple(run for run in runs if run[0]))

    @property
    def numbers(self) -> int:
        """N."""
        return sum(count for count, _ in self.runs)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        """A packed row."""
        fields: list[tuple[str, str, tuple[int, ...]]] = []
        for run, (count, bits) in enumerate(self.runs):
            if bits == 32:
                fields.append((f"values{run}", "<f4", (count,)))
            else:
                fields.append((f"scales{run}", "<f4", (count // _GROUP, 1)))
                fields.append((f"values{run}", f"<i{bits // 8}", (count // _GROUP, _GROUP)))
            if bits == 10:
                fields.append((f"low{run}", "u1", (1, count // 4)))
        return np.dtype(fields)

    def pack(self, rows: Array) -> Array:
        """``rows`` (B, N) as an array (B,) of ``dtype``."""
        packed, start = np.zeros(len(rows), self.dtype), 0
        for run, (count, bits) in enumerate(self.runs):
            values = rows[:, start : (start := start + count)]
            if bits < 32:
                values, packed[f"scales{run}"] = quantize(values.reshape(len(rows), count // _GROUP, _GROUP), bits)
            if bits == 10:
                low = (values & 3).reshape(len(rows), 4, count // 4) << _LOW_SHIFTS
                packed[f"low{run}"], values = low.sum(axis=1, keepdims=True), values >> 2
            packed[f"values{run}"] = values
        return packed

    def unpack(self, packed: Array) -> Array:
        """An array (B,) of ``dtype`` as float32 rows (B, N)."""
        rows, start = np.empty((len(packed), self.numbers), np.float32), 0
        for run, (count, bits) in enumerate(self.runs):
            values = packed[f"values{run}"]
            target = rows[:, start : (start := start + count)].reshape(values.shape)  # a view of rows
            if bits == 10:
                low = packed[f"low{run}"] >> _LOW_SHIFTS & 3
                values = np.left_shift(values, 2, dtype=np.int16) | low.reshape(values.shape)
            target[...] = values
            if bits < 32:
                target *= packed[f"scales{run}"]
        return rows
