"""Measures of ``scores`` (T,), given Boolean ``targets`` (T,) and optional ``weights`` (T,)."""

import numpy as np

from wienervox.arrays import Array
from wienervox.metrics.costs import Cost, as_cost, normalized_cost
from wienervox.metrics.curve import Curve, split_classes


def eer(scores: Array, targets: Array, weights: Array | None = None) -> float:
    """The equal error rate in percent, on the interpolated curve."""
    return Curve.from_scores(scores, targets, weights).eer


def eer_rocch(scores: Array, targets: Array, weights: Array | None = None) -> float:
    """The equal error rate in percent, on the curve's convex hull."""
    return Curve.from_scores(scores, targets, weights).hull.eer


def min_dcf(scores: Array, targets: Array, cost: Cost | str | float = "sre10", weights: Array | None = None) -> float:
    """The normalized detection cost at the best threshold. ``cost`` may be a preset's name or a target's prior."""
    return Curve.from_scores(scores, targets, weights).min_dcf(cost)


def min_cllr(scores: Array, targets: Array, weights: Array | None = None) -> float:
    """Cllr in bits after the best monotonic calibration."""
    return Curve.from_scores(scores, targets, weights).min_cllr


def act_dcf(scores: Array, targets: Array, cost: Cost | str | float = "sre10", weights: Array | None = None) -> float:
    """The normalized detection cost at the Bayes threshold, for scores that are natural-log likelihood ratios."""
    return LikelihoodRatios(scores, targets, weights).act_dcf(as_cost(cost))


def cllr(scores: Array, targets: Array, weights: Array | None = None) -> float:
    """The cost in bits of scores that are natural-log likelihood ratios: 1 for ratios that say nothing."""
    return LikelihoodRatios(scores, targets, weights).cllr()


class LikelihoodRatios:
    """Scores read as natural-log likelihood ratios, split once by class for several measures."""

    def __init__(self, scores: Array, targets: Array, weights: Array | None = None) -> None:
        self._target, self._nontarget = split_classes(scores, targets, weights)
        self._rates: dict[float, tuple[float, float]] = {}

    def error_rates(self, ratio: float) -> tuple[float, float]:
        """The miss and false alarm rates at the threshold log β, with β = ``ratio``."""
        if ratio not in self._rates:
            miss, rejected = (_share(scores < np.log(ratio), own) for scores, own in (self._target, self._nontarget))
            self._rates[ratio] = miss, 1 - rejected
        return self._rates[ratio]

    def act_dcf(self, cost: Cost) -> float:
        """See ``act_dcf``."""
        miss, false_alarm = np.transpose([self.error_rates(ratio) for ratio in cost.ratios])
        return float(np.mean([normalized_cost(miss[i], false_alarm[i], ratio) for i, ratio in enumerate(cost.ratios)]))

    def cllr(self) -> float:
        """See ``cllr``."""
        losses = (
            np.average(_softplus(sign * scores), weights=weights)
            for sign, (scores, weights) in ((-1, self._target), (1, self._nontarget))
        )
        return float(sum(losses) / (2 * np.log(2)))


def _share(chosen: Array, weights: Array | None) -> float:
    return float(np.count_nonzero(chosen) / len(chosen) if weights is None else weights[chosen].sum() / weights.sum())


def _softplus(values: Array) -> Array:
    """log(1 + eˣ), in place. It is several times quicker than ``logaddexp``; above 40 it equals x in float64."""
    small = values < 40
    np.exp(values, out=values, where=small)
    return np.asarray(np.log1p(values, out=values, where=small))


def equalizing_weights(partitions: Array, targets: Array) -> Array:
    """(T,) weights that give each partition's targets, and its non-targets, the same total, as NIST's primary cost.

    ``partitions`` (T,) are small whole numbers.
    """
    cells = 2 * np.asarray(partitions, np.int64) + np.asarray(targets, bool)
    return np.asarray(1 / np.bincount(cells)[cells])
