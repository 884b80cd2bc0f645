"""Small random problems."""

import numpy as np

from wienervox.gmm import Mixture, Statistics
from wienervox.subspace import Covariance

GAUSSIANS, FEATURES = 6, 3


def covariance(rng, rank, diagonal=False):
    loading = rng.normal(0, 0.3, (GAUSSIANS, FEATURES, rank))
    return Covariance.of(loading, rng.uniform(0.02, 0.2, GAUSSIANS) if diagonal else 0.0)


def sample(rng, offsets, counts):
    """Statistics of cuts whose frames are N(offsets, I)."""
    counts = counts[:, :, None]
    sums = counts * offsets + np.sqrt(counts) * rng.standard_normal(offsets.shape)
    return Statistics(counts[:, :, 0].astype(np.float32), sums.astype(np.float32))


def awkward_statistics(rng):
    """Two ordinary cuts, one with empty Gaussians, one of a single frame and one of an hour."""
    counts = rng.uniform(1, 40, (5, GAUSSIANS))
    counts[2, ::2] = 0
    counts[3] = np.eye(GAUSSIANS)[1]
    counts[4] *= 360_000 / counts[4].sum()
    return sample(rng, rng.normal(0, 0.5, (5, GAUSSIANS, FEATURES)), counts)


def mixture(rng, gaussians=GAUSSIANS, features=FEATURES, beam=8.0):
    shape = gaussians, features
    return Mixture(rng.dirichlet(np.full(gaussians, 5)), rng.normal(30, 2, shape), rng.uniform(0.5, 2, shape), beam)


def frames(rng, model, count):
    chosen = rng.choice(len(model.weights), count, p=model.weights)
    return rng.normal(model.means[chosen], np.sqrt(model.variances[chosen])).astype(np.float32)


def assert_close(found, expected, tolerance=1e-4):
    """Each row within ``tolerance`` of its largest expected value."""
    expected = np.asarray(expected)
    expected = expected.reshape(len(expected), -1)
    scale = np.abs(expected).max(axis=1, keepdims=True, initial=0) + 1e-3
    np.testing.assert_allclose(np.reshape(found, expected.shape) / scale, expected / scale, rtol=0, atol=tolerance)
