"""Sufficient statistics, centred on the UBM's means and divided by its standard deviations (§2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wienervox.arrays import Array, Rows, sum_groups
from wienervox.gmm.alignment import accumulate
from wienervox.gmm.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Statistics(Rows):
    """``counts`` n (B, C) and ``sums`` f = N (x̄ − m0) (B, C, D) of B cuts, in float32.

    The paper's x̄ and Σn = N⁻¹ are never formed, since a count can be zero.
    """

    counts: Array
    sums: Array

    @classmethod
    def zeros(cls, cuts: int, gaussians: int, features: int) -> Self:
        """The statistics of cuts with no frames."""
        return cls(np.zeros((cuts, gaussians), np.float32), np.zeros((cuts, gaussians, features), np.float32))

    @property
    def frames(self) -> Array:
        """The number of frames in each cut, (B,)."""
        return np.asarray(self.counts.sum(axis=1))

    def summed(self, sizes: Array) -> Self:
        """The sums over consecutive groups of ``sizes`` (G,) cuts."""
        return type(self)(sum_groups(self.counts, sizes), sum_groups(self.sums, sizes))

    def less(self, offsets: Array) -> Self:
        """f − N d: the statistics with the supervector ``offsets`` (B, C, D) taken out of every frame."""
        sums = self.counts[:, :, None] * offsets
        return type(self)(self.counts, np.subtract(self.sums, sums, out=sums))

    def scaled(self, gains: Array) -> Self:
        """Counts and sums multiplied by ``gains``, (B, C) or (B, 1)."""
        return type(self)(self.counts * gains, self.sums * gains[:, :, None])


def add_frames(total: Statistics, row: int, ubm: Mixture, frames: Array, *, fused: bool = False) -> None:
    """Add ``frames`` (T, D) to one cut of ``total``, in place. ``fused`` is as in ``accumulate``."""
    (means, scales), moments = ubm.standard, accumulate(ubm, frames, squares=False, fused=fused).sums
    total.counts[row] += moments[:, 0]
    total.sums[row] += (moments[:, 1:] - moments[:, :1] * means) * scales


def collect_statistics(ubm: Mixture, cuts: Sequence[Array], *, fused: bool = False) -> Statistics:
    """The statistics of each cut's frames (T, D)."""
    total = Statistics.zeros(len(cuts), *ubm.means.shape)
    for row, frames in enumerate(cuts):
        add_frames(total, row, ubm, frames, fused=fused)
    return total
