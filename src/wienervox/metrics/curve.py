"""The trade-off between misses and false alarms, and every measure that depends only on the order of the scores.

T trials give a curve of P points. A trial is accepted when its score is at or above the threshold, so tied scores are
never split.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wienervox.arrays import Array
from wienervox.errors import InputError
from wienervox.metrics.costs import Cost, as_cost, normalized_cost


@dataclass(frozen=True, eq=False)
class Curve:
    """Error rates (P,) at rising ``thresholds`` (P,), from accepting every trial to rejecting every trial.

    Thresholds lie at each target score and just above it. Between those only false alarms change, along a straight
    line, so the curve is exact at any threshold that matters.
    """

    thresholds: Array
    miss: Array
    false_alarm: Array

    @classmethod
    def from_scores(cls, scores: Array, targets: Array, weights: Array | None = None) -> "Curve":
        """The curve of ``scores`` (T,), Boolean ``targets`` (T,) and optional ``weights`` (T,)."""
        target, nontarget = (_Ranked(*part) for part in split_classes(scores, targets, weights))
        distinct = target.scores[np.append(True, target.scores[1:] > target.scores[:-1])]
        around = np.column_stack([distinct, np.nextafter(distinct, np.inf)]).ravel()
        thresholds = np.concatenate([[-np.inf], around, [np.inf]])
        miss, rejected = target.share_below(thresholds), nontarget.share_below(thresholds)
        moved = np.append(True, (miss[1:] > miss[:-1]) | (rejected[1:] > rejected[:-1]))
        return cls(thresholds[moved], miss[moved], 1 - rejected[moved])

    @cached_property
    def hull(self) -> "Curve":
        """The convex hull. Its edges are the blocks of the isotonic fit of the labels to the scores."""
        from scipy.optimize import isotonic_regression

        targets, nontargets = np.diff(self.miss), -np.diff(self.false_alarm)
        mass = np.maximum(targets + nontargets, np.finfo(float).tiny)  # rounding can leave a step with no mass
        return self._at(isotonic_regression(targets / mass, weights=mass).blocks)

    @property
    def eer(self) -> float:
        """The equal error rate in percent, interpolated along the curve. ``hull.eer`` is the ROCCH-EER."""
        return float(equal_error(self.miss, self.false_alarm))

    def min_dcf(self, cost: Cost | str | float) -> float:
        """The normalized detection cost at the best threshold."""
        return float(lowest_cost(self.miss, self.false_alarm, as_cost(cost)))

    def best_point(self, ratio: float) -> tuple[float, float]:
        """The miss and false alarm rates that cost least at β = ``ratio``."""
        best = normalized_cost(self.miss, self.false_alarm, ratio).argmin()
        return float(self.miss[best]), float(self.false_alarm[best])

    @property
    def min_cllr(self) -> float:
        """Cllr in bits after the best monotonic calibration, which gives each edge of the hull its slope as ratio."""
        targets, nontargets = np.diff(self.hull.miss), -np.diff(self.hull.false_alarm)
        mixed = (targets > 0) & (nontargets > 0)
        targets, nontargets = targets[mixed], nontargets[mixed]
        return float(
            np.sum(targets * np.log2(1 + nontargets / targets) + nontargets * np.log2(1 + targets / nontargets)) / 2
        )

    def thinned(self, points: int) -> "Curve":
        """The hull's corners and about ``points`` others, evenly spaced along the curve on probit axes."""
        if len(self.miss) <= points:
            return self
        distance = probit(self.miss) - probit(self.false_alarm)
        picked = np.searchsorted(distance, np.linspace(distance[1], distance[-2], points)).clip(max=len(distance) - 1)
        return self._at(np.union1d(picked, np.searchsorted(self.thresholds, self.hull.thresholds)))

    def _at(self, points: Array) -> "Curve":
        return Curve(self.thresholds[points], self.miss[points], self.false_alarm[points])


class _Ranked:
    """One class's scores in rising order."""

    def __init__(self, scores: Array, weights: Array | None) -> None:
        if weights is None:
            self.scores, self.cumulative = np.sort(scores), None
        else:
            order = np.argsort(scores)
            self.scores, self.cumulative = scores[order], np.append(0.0, np.cumsum(weights[order]))

    def share_below(self, thresholds: Array) -> Array:
        below = np.searchsorted(self.scores, thresholds)
        return below / len(self.scores) if self.cumulative is None else self.cumulative[below] / self.cumulative[-1]


def split_classes(scores: Array, targets: Array, weights: Array | None) -> list[tuple[Array, Array | None]]:
    """Check the arrays (T,), and return the float64 scores and weights of the targets, then of the non-targets."""
    scores, targets = np.asarray(scores, np.float64), np.asarray(targets)
    weights = None if weights is None else np.asarray(weights, np.float64)
    if scores.ndim != 1 or targets.shape != scores.shape or (weights is not None and weights.shape != scores.shape):
        raise InputError(
            f"Scores of shape {scores.shape} need labels, and any weights, of that shape. Give one of each a trial."
        )
    if targets.dtype != bool and not (targets.dtype.kind in "iuf" and np.isin(targets, (0, 1)).all()):
        raise InputError("Labels must be true or 1 for a target, and false or 0 for a non-target.")
    if not (finite := np.isfinite(scores)).all():
        raise InputError(f"The score at index {finite.argmin()} is {scores[finite.argmin()]}. Scores must be finite.")
    if weights is not None and not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Weights must be finite and not negative.")
    classes = []
    for name, members in (("target", targets.astype(bool, copy=False)), ("non-target", np.logical_not(targets))):
        own = None if weights is None else weights[members]
        if not (members if own is None else own).any():
            raise InputError(f"There are no {name} trials. Error rates need both targets and non-targets.")
        classes.append((scores[members], own))
    return classes


def equal_error(miss: Array, false_alarm: Array) -> Array:
    """Where curves (P, ...) cross the diagonal, in percent: (...)."""
    gap = miss - false_alarm
    after = np.argmax(gap >= 0, axis=0)[None]
    gap_0, gap_1, miss_0, miss_1 = (np.take_along_axis(v, at, 0)[0] for v in (gap, miss) for at in (after - 1, after))
    return np.asarray(100 * (miss_0 + (miss_1 - miss_0) * gap_0 / (gap_0 - gap_1)))


def lowest_cost(miss: Array, false_alarm: Array, cost: Cost) -> Array:
    """The normalized minDCF of curves (P, ...): (...). Each prior takes its own best threshold."""
    return np.asarray(np.mean([normalized_cost(miss, false_alarm, ratio).min(axis=0) for ratio in cost.ratios], axis=0))


def probit(rates: Array | float) -> Array:
    """The normal deviate of each rate, which is a DET plot's scale. Rates of 0 and 1 are kept finite."""
    from scipy.special import ndtri

    return np.asarray(ndtri(np.clip(rates, 1e-9, 1 - 1e-9)))
