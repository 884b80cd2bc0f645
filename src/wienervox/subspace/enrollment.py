"""A speaker's offset d = m_i − m0 from one cut or several (§2.4).

In both functions ``sizes`` (M,) says how many consecutive cuts belong to each model, and the result is (M, C, D).
"""

import numpy as np

from wienervox.arrays import Array
from wienervox.gmm.statistics import Statistics, sum_groups
from wienervox.subspace.covariance import Covariance
from wienervox.subspace.posterior import posterior

_TOLERANCE = 1e-5  # of the residual's norm, relative to its first


def enroll_summed(speaker: Covariance, joint: Covariance, statistics: Statistics, sizes: Array) -> Array:
    """The paper's way: Eq. 15 on the summed statistics, with ``joint`` = ``speaker + channel``.

    With ``joint`` = ``speaker`` it is Eq. 14: relevance MAP, eigenvoices or EMAP.
    """
    return posterior(joint, statistics.summed(sizes)).estimate(speaker)


def _dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("mcd,mcd->mc", left, right).sum(axis=1, dtype=np.float64))[:, None, None]


def enroll_exact(speaker: Covariance, channel: Covariance, statistics: Statistics, sizes: Array) -> Array:
    """The posterior mean when each cut h has a channel offset of its own.

    It solves (Σs⁻¹ + Σ_h A_h) d = Σ_h A_h (x̄_h − m0), with A_h = (Σc + Σn_h)⁻¹, by conjugate gradients, in time that
    grows only linearly with the cuts. Applying A_h is the channel's posterior, and the preconditioner
    (Σs⁻¹ + N)⁻¹ is Eq. 14, whose residual is Σs⁻¹ times its estimate; so Σs is never inverted and may be singular.
    """
    counts = sum_groups(statistics.counts, sizes)

    def without_channels(sums: Array) -> Array:
        return sum_groups(posterior(channel, Statistics(statistics.counts, sums)).residual, sizes)

    remainder = without_channels(statistics.sums).copy()
    offsets, direction, prior_part = (np.zeros_like(remainder) for _ in range(3))
    size = first_size = np.ones((len(sizes), 1, 1))
    active = np.ones(size.shape, bool)
    for iteration in range(remainder[0].size):
        filtered = posterior(speaker, Statistics(counts, remainder))
        step = filtered.estimate()
        previous_size, size = size, _dots(remainder, step)
        first_size = first_size if iteration else size
        active &= size > _TOLERANCE**2 * first_size  # each model stops by itself, whatever else is in the batch
        if not active.any():
            break
        kept = np.divide(size, previous_size, out=np.zeros(size.shape, np.float32), where=active)
        direction, prior_part = step + kept * direction, filtered.residual + kept * prior_part
        image = prior_part + without_channels(statistics.counts[:, :, None] * np.repeat(direction, sizes, axis=0))
        length = np.divide(size, _dots(direction, image), out=np.zeros(size.shape, np.float32), where=active)
        offsets += length * direction
        remainder = remainder - length * image
    return offsets
