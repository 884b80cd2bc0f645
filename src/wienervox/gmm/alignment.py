"""Aligning frames to a mixture, and summing them by their posteriors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wienervox.arrays import Array
from wienervox.device import block_size, namespace, on_numpy, to_device, to_host
from wienervox.gmm.mixture import Mixture
from wienervox.parallel import slices

_FLOAT32_RUN = 16384  # frames summed in float32 before the sum moves to float64


@dataclass
class Moments:
    """``sums`` (C, 1 + D) or (C, 1 + 2D) of [1, x, x²], with x centred on ``Mixture.centre``."""

    sums: Array
    log_likelihood: float

    @classmethod
    def zero(cls, mixture: Mixture, *, squares: bool = True) -> Self:
        """The moments of no frames."""
        gaussians, features = mixture.means.shape
        return cls(np.zeros((gaussians, 1 + features * (1 + squares))), 0.0)

    def __iadd__(self, other: Self) -> Self:
        self.sums += other.sums
        self.log_likelihood += other.log_likelihood
        return self


def accumulate(mixture: Mixture, frames: Array, *, squares: bool = True, fused: bool = False) -> Moments:
    """The posterior-weighted moments of ``frames`` (T, D).

    ``fused`` takes a compiled loop that is about twice as fast and costs half a second once a process.
    """
    width = 1 + frames.shape[1] * (1 + squares)
    if fused and on_numpy() and len(frames) <= _FLOAT32_RUN:
        from wienervox.gmm.fused import fused_moments

        return Moments(*fused_moments(mixture, frames, width))
    total = Moments.zero(mixture, squares=squares)
    if fused and on_numpy():
        for run in slices(len(frames), _FLOAT32_RUN):
            total += accumulate(mixture, frames[run], squares=squares, fused=True)
        return total
    xp, coefficients = namespace(), to_device(mixture.coefficients)
    for block in slices(len(frames), block_size(512)):
        expanded = mixture.expand(frames[block])
        posteriors = expanded @ coefficients
        best = xp.max(posteriors, axis=1, keepdims=True)
        posteriors -= best
        kept = posteriors > -mixture.beam
        xp.exp(posteriors, out=posteriors)
        posteriors *= kept
        mass = xp.sum(posteriors, axis=1, keepdims=True)
        sums = posteriors.T @ (expanded[:, :width] / mass)
        total += Moments(to_host(sums), float(to_host(best + xp.log(mass)).sum(dtype=np.float64)))
    return total
