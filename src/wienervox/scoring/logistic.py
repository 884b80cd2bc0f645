"""Prior-weighted logistic regression."""

import numpy as np

from wienervox.arrays import Array

_PRIOR = 0.2  # of targets; low, since most decisions are made at ratios above 1


def fit_logistic(design: Array, targets: Array, weights: Array, ridge: Array) -> Array:
    """The θ (P,) for which ``design`` (T, P) θ is the best log-likelihood ratio, by Newton's method.

    ``weights`` (T,) count within each class, and ``ridge`` (P,) pulls θ toward 0, so that it exists for separable data.
    """
    weights = weights * np.where(targets, _PRIOR / weights[targets].sum(), (1 - _PRIOR) / weights[~targets].sum())
    signs, offset, theta = np.where(targets, 1.0, -1.0), np.log(_PRIOR / (1 - _PRIOR)), np.zeros(design.shape[1])

    def cost(theta: Array) -> float:
        return float(weights @ np.logaddexp(0, -signs * (design @ theta + offset)) + 0.5 * ridge @ theta**2)

    for _ in range(60):
        wrong = np.exp(-np.logaddexp(0, signs * (design @ theta + offset)))
        gradient = ridge * theta - (weights * signs * wrong) @ design
        step = np.linalg.solve(design.T * (weights * wrong * (1 - wrong)) @ design + np.diag(ridge), gradient)
        before = cost(theta)
        while cost(theta - step) > before and np.abs(step).max() > 1e-9:
            step /= 2
        theta = theta - step
        if gradient @ step < 1e-10:
            break
    return theta
