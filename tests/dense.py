"""The paper's Eq. 1 to 25, transcribed with full float64 matrices. Nothing here uses the package's mathematics."""

from dataclasses import dataclass

import numpy as np
from numpy.linalg import inv
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

EMPTY = 1e-10  # the count that stands for none, so that x̄ and Σn exist


@dataclass
class Cut:
    """x̄ − m0 and Σn, in the space divided by the UBM's standard deviations."""

    mean: np.ndarray
    noise: np.ndarray
    frames: float

    @classmethod
    def of(cls, counts, sums):
        repeated = np.repeat(np.maximum(counts.astype(float), EMPTY), sums.shape[1])
        return cls(sums.astype(float).ravel() / repeated, np.diag(1 / repeated), counts.astype(float).sum())


def cuts(statistics):
    return [Cut.of(counts, sums) for counts, sums in zip(statistics.counts, statistics.sums, strict=True)]


def factor(covariance):
    gaussians, features, rank = covariance.loading.shape
    return covariance.loading.astype(float).reshape(gaussians * features, rank)


def eq6(covariance):
    return factor(covariance) @ factor(covariance).T + np.diag(
        np.repeat(covariance.diagonal, covariance.loading.shape[1])
    )


def eq7(loading, diagonal):
    small = inv(np.eye(loading.shape[1]) + loading.T @ inv(diagonal) @ loading)
    return inv(diagonal) - inv(diagonal) @ loading @ small @ loading.T @ inv(diagonal)


def log_gaussian(point, mean, covariance):
    """Without the constant, which is the same for all models."""
    return -0.5 * (point - mean) @ inv(covariance) @ (point - mean)


def eq2(cut, model, point=None):
    """Eq. 1 and 3 state this model."""
    return log_gaussian(cut.mean if point is None else point, model, cut.noise)


def eq5(cut, model, channel):
    """Eq. 4 states this model."""
    return log_gaussian(cut.mean, model, channel + cut.noise)


def eq8(cut, model, channel):
    return cut.noise @ inv(channel + cut.noise) @ (cut.mean - model) + model


def eq9(cut, model, channel):
    return channel @ inv(channel + cut.noise) @ (cut.mean - model)


def eq10(cut, offset):
    return cut.mean - offset


def eq11(cut, channel):
    return channel @ inv(channel + cut.noise) @ cut.mean


def eq12(cut, model, point):
    """The right side without its constant, times −½."""
    return point @ inv(cut.noise) @ model


def eq13(cut, speaker, channel):
    return channel @ inv(speaker + channel + cut.noise) @ cut.mean


def eq14(cut, speaker):
    return speaker @ inv(speaker + cut.noise) @ cut.mean


def eq15(cut, speaker, channel):
    return speaker @ inv(speaker + channel + cut.noise) @ cut.mean


def eq16(cut, speaker, offset):
    return speaker @ inv(speaker + cut.noise) @ (cut.mean - offset)


def eq17(cut, model, channel):
    return channel @ inv(channel + cut.noise) @ (cut.mean - model) + model


def eq18(cut, model, channel):
    return log_gaussian(eq17(cut, model, channel), model, channel)


def eq19(cut, model, channel):
    return log_gaussian(eq9(cut, model, channel), 0, channel)


def eq21(cut, model, loading, channel):
    return loading.T @ inv(channel + cut.noise) @ (cut.mean - model)


def eq22(cut, model, loading):
    """Eq. 20 makes this the limit of Eq. 19."""
    return log_gaussian(eq21(cut, model, loading, loading @ loading.T), 0, np.eye(loading.shape[1]))


def eq23(cut, total):
    return total @ inv(total + cut.noise) @ cut.mean


def eq24(vector, model, within):
    return log_gaussian(vector, model, within)


def eq25(cut, loading, total):
    return loading.T @ inv(total + cut.noise) @ cut.mean


def several_cuts(some, speaker, channel):
    """The speaker's posterior mean from the joint Gaussian of all the cuts, each with a channel of its own."""
    joint = np.block([[speaker + (one is other) * (channel + one.noise) for other in some] for one in some])
    return np.hstack([speaker] * len(some)) @ inv(joint) @ np.concatenate([cut.mean for cut in some])


def log_likelihood(cut, covariance):
    total = covariance + cut.noise
    return log_gaussian(cut.mean, 0, total) - 0.5 * np.linalg.slogdet(total)[1]


def weighted_log_densities(frames, weights, means, variances):
    return np.log(weights) + norm.logpdf(frames.astype(float)[:, None], means, np.sqrt(variances)).sum(axis=2)


def posteriors(frames, mixture):
    logs = weighted_log_densities(frames, mixture.weights, mixture.means, mixture.variances)
    logs[logs < logs.max(axis=1, keepdims=True) - mixture.beam] = -np.inf
    totals = logsumexp(logs, axis=1, keepdims=True)
    return np.exp(logs - totals), totals.sum()


def frame_score(frames, mixture, offsets, top):
    means = mixture.means + offsets * np.sqrt(mixture.variances)
    background = weighted_log_densities(frames, mixture.weights, mixture.means, mixture.variances)
    adapted = weighted_log_densities(frames, mixture.weights, means, mixture.variances)
    best = np.argsort(-background, axis=1)[:, :top]
    return np.mean(
        logsumexp(np.take_along_axis(adapted, best, 1), axis=1)
        - logsumexp(np.take_along_axis(background, best, 1), axis=1)
    )


def two_covariance_ratio(enrolled, test, within, between):
    def same_speaker(vectors):
        count = len(vectors)
        joint = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
        return multivariate_normal.logpdf(np.concatenate(vectors), cov=joint)

    return same_speaker([*enrolled, test]) - same_speaker(enrolled) - same_speaker([test])
