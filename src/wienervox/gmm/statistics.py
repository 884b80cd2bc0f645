"""Sufficient statistics, centred on the UBM's means and divided by its standard deviations (§2.1)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wienervox.arrays import Array
from wienervox.gmm.alignment import accumulate
from wienervox.gmm.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Statistics:
    """``counts`` n (B, C) and ``sums`` f = N (x̄ − m0) (B, C, D) of B cuts, in float32.

    The paper's x̄ and Σn = N⁻¹ are never formed, since a count can be zero.
    """

    counts: Array
    sums: Array

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.counts[rows], self.sums[rows])

    @property
    def frames(self) -> Array:
        """The number of frames in each cut, (B,)."""
        return np.asarray(self.counts.sum(axis=1))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The cuts of all ``parts``, in order."""
        if len(parts) == 1:
            return parts[0]
        return cls(np.concatenate([part.counts for part in parts]), np.concatenate([part.sums for part in parts]))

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


def sum_groups(values: Array, sizes: Array) -> Array:
    """Sums over consecutive groups of ``sizes`` (G,) rows of ``values``."""
    if len(sizes) == len(values):
        return values
    starts = np.cumsum(sizes) - sizes
    sums = values[starts]
    for group in np.flatnonzero(sizes > 1):  # np.add.reduceat is ten times slower along the first axis
        sums[group] = values[starts[group] : starts[group] + sizes[group]].sum(axis=0)
    return sums


def collect_statistics(ubm: Mixture, cuts: Iterable[Array], *, fused: bool = False) -> Statistics:
    """The statistics of each cut's frames (T, D). ``fused`` is as in ``accumulate``."""
    means, scales = ubm.means - ubm.centre, ubm.variances**-0.5
    cuts = list(cuts)
    counts, sums = np.empty((len(cuts), len(means)), np.float32), np.empty((len(cuts), *means.shape), np.float32)
    for index, frames in enumerate(cuts):
        moments = accumulate(ubm, frames, squares=False, fused=fused).sums
        counts[index] = moments[:, 0]
        sums[index] = (moments[:, 1:] - moments[:, :1] * means) * scales
    return Statistics(counts, sums)
