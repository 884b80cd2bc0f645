"""Score normalization against a cohort of K cuts. M models, B tests.

Z-norm standardizes a model's scores by its scores on the cohort's cuts, and T-norm a test's by the cohort's models'
scores on it. ZT-norm applies T-norm to Z-normalized scores. S-norm is the mean of Z and T, and adaptive S-norm takes
each side's mean and deviation from its highest cohort scores alone.
"""

from typing import Literal, TypeAlias

import numpy as np

from wienervox.arrays import Array

Method: TypeAlias = Literal["none", "z", "t", "zt", "s", "as"]


def cohort_moments(scores: Array, speakers: Array, usable: Array, top: int | None = None) -> Array:
    """The mean and deviation, (B, 2), of each row of ``scores`` (B, K), over the columns that are ``usable`` (B, K).

    The cohort speaker who scores highest in a row is left out of it. So nobody who is in the cohort is normalized
    against their own cuts, and no label is needed to see to that. ``speakers`` (K,) are the cohort's, as integers.
    """
    masked = np.where(usable, scores, -np.inf)
    others = usable & (speakers != speakers[masked.argmax(axis=1)][:, None])
    others = np.where((others.sum(axis=1) > 1)[:, None], others, usable)
    if top is not None and top < scores.shape[1]:
        others &= scores >= np.partition(np.where(others, scores, -np.inf), -top, axis=1)[:, -top, None]
    weights = others / np.maximum(others.sum(axis=1, keepdims=True), 1).astype(np.float32)
    means = np.vecdot(weights, scores)
    deviations = np.sqrt(np.vecdot(weights, (scores - means[:, None]) ** 2))
    return np.column_stack([means, np.where(deviations > 1e-6 * np.abs(means), deviations, 1)]).astype(np.float32)


def standardize(scores: Array, moments: Array) -> Array:
    """``scores`` less the means and over the deviations in ``moments`` (..., 2)."""
    return np.asarray((scores - moments[..., 0]) / moments[..., 1])


def normalize(method: Method, scores: Array, model_moments: Array, test_moments: Array) -> Array:
    """Normalized ``scores``. The moments broadcast against them, and a side that ``method`` lacks has (0, 1)."""
    if method in ("s", "as"):
        return np.asarray(0.5 * (standardize(scores, model_moments) + standardize(scores, test_moments)))
    return scores if method == "none" else standardize(standardize(scores, model_moments), test_moments)
