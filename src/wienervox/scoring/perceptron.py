"""A small neural network that gives a log-likelihood ratio. T trials, P inputs, H hidden units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wienervox.arrays import Array
from wienervox.runtime.parallel import map_threads

_TARGET_WEIGHT = 0.15  # below a half, since most decisions are made at ratios above 1
_STEPS = 150  # of L-BFGS. Later ones change the cost by less than another start does
_LEAST_DEVIATION = 0.01  # an input that varies less is not magnified, since other trials may lie far from these
_START = 0.2  # the deviation of the first weights, which keeps the units off their flat ends


@dataclass(frozen=True, eq=False)
class Perceptron:
    """``tanh(x @ hidden) @ output + x @ direct``, where x is a trial's inputs with a 1 in front.

    Attributes
    ----------
    hidden, output, direct
        (P + 1, H), (H,) and (P + 1,). With no hidden units this is logistic regression.
    """

    hidden: Array
    output: Array
    direct: Array

    def __call__(self, inputs: Array) -> Array:
        """The natural-log likelihood ratios (T,) of ``inputs`` (T, P)."""
        units = np.tanh(inputs @ self.hidden[1:] + self.hidden[0])
        return np.asarray(units @ self.output + inputs @ self.direct[1:] + self.direct[0])

    @classmethod
    def fit(cls, inputs: Array, targets: Array, weights: Array, *, units: int, decay: float, starts: int = 1) -> Self:
        """Minimize the cross-entropy.

        Parameters
        ----------
        inputs
            (T, P), of about unit size. The first is a score, whose direct weight is free. A constant is ignored.
        targets
            A mask (T,) with both values.
        weights
            (T,). They count within the targets and within the non-targets.
        units
            The hidden units of each start.
        decay
            How hard the weights of the standardized inputs are pulled toward 0.
        starts
            The result is the mean of that many networks from different random starts, which err differently.
        """
        means, deviations = inputs.mean(axis=0, dtype=np.float64), inputs.std(axis=0, dtype=np.float64)
        scales = deviations / (deviations**2 + _LEAST_DEVIATION**2)
        standardize = np.diag(np.append(1, scales))
        standardize[0, 1:] = -means * scales
        design = (np.insert(inputs, 0, 1, axis=1) @ standardize).astype(np.float32)
        shares = np.array([1 - _TARGET_WEIGHT, _TARGET_WEIGHT]) / np.bincount(targets, weights)
        weights = (weights * shares[targets.astype(int)]).astype(np.float32)
        found = map_threads(lambda seed: _descend(design, targets, weights, units, decay, seed), range(starts))
        hidden, output, direct = zip(*found, strict=True)
        return cls(standardize @ np.hstack(hidden), np.hstack(output) / starts, standardize @ np.mean(direct, axis=0))


def _descend(
    design: Array, targets: Array, weights: Array, units: int, decay: float, seed: int
) -> tuple[Array, Array, Array]:
    """The three arrays of one network on the standardized ``design`` (T, P + 1)."""
    from scipy import optimize, special

    terms, signs = design.shape[1], np.where(targets, 1, -1).astype(np.float32)
    prior, columns = np.float32(special.logit(_TARGET_WEIGHT)), np.ascontiguousarray(design.T)

    def split(flat: Array) -> tuple[Array, Array, Array]:
        return flat[: terms * units].reshape(terms, units), flat[terms * units : -terms], flat[-terms:]

    decays = np.full((terms + 1) * units + terms, decay)
    of_hidden, _, of_direct = split(decays)
    of_hidden[0], of_direct[:2] = 0, [0, decay / 100]  # a little on the score keeps it finite if it is never wrong

    def cost(flat: Array) -> tuple[float, Array]:
        hidden, output, direct = split(flat.astype(np.float32))
        active = np.tanh(hidden.T @ columns)
        errors = -signs * (output @ active + direct @ columns + prior)
        slopes = -signs * weights * special.expit(errors)
        by_output = active @ slopes
        active *= active
        by_hidden = ((1 - active) * slopes @ design).T * output
        losses = np.maximum(errors, 0) + np.log1p(np.exp(-np.abs(errors)))
        gradient = np.concatenate([by_hidden.ravel(), by_output, slopes @ design]) + decays * flat
        return float(np.sum(weights * losses, dtype=np.float64) + decays @ flat**2 / 2), gradient

    start = np.random.default_rng(seed).normal(0, _START, len(decays))
    return split(optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x)
