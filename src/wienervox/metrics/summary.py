"""Everything that is reported of one system on one set of trials, small enough to keep for many."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from wienervox.arrays import Array
from wienervox.metrics.costs import Cost
from wienervox.metrics.curve import Curve
from wienervox.metrics.measures import LikelihoodRatios
from wienervox.metrics.resampling import SpeakerResampling, interval

MIN_ERRORS = 30  # Doddington's rule: 30 errors put a rate within 30% of its true value, at 90% confidence
CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class Measures:
    """One system's measures. EERs are in percent, costs are normalized and keyed by name, and Cllr is in bits.

    ``act_dcf`` and ``cllr`` read the scores as natural-log likelihood ratios, calibrated or not. ``errors`` has the
    misses and false alarms behind ``eer`` and each minDCF; ``replicates`` has their values (R,) on resampled speakers.
    """

    targets: int
    nontargets: int
    eer: float
    eer_rocch: float
    min_dcf: dict[str, float]
    act_dcf: dict[str, float]
    cllr: float
    min_cllr: float
    errors: dict[str, tuple[int, int]]
    replicates: dict[str, Array]
    curve: Curve
    actual_points: dict[str, list[tuple[float, float]]]

    def value(self, measure: str) -> float:
        """``eer``, or the minDCF of the cost of that name."""
        return self.eer if measure == "eer" else self.min_dcf[measure]

    def interval(self, measure: str) -> tuple[float, float] | None:
        """The 95% interval of ``value(measure)``, or None where speakers were not resampled."""
        return interval(self.replicates[measure]) if self.replicates else None

    def difference(self, other: "Measures", measure: str) -> tuple[float, tuple[float, float] | None]:
        """This system's value less another's on the same trials, with the paired 95% interval."""
        paired = interval(self.replicates[measure] - other.replicates[measure]) if self.replicates else None
        return self.value(measure) - other.value(measure), paired

    def differences(self, other: "Measures") -> dict[str, dict[str, Any]]:
        """``difference`` for the EER and every cost, as JSON holds it."""
        found = {name: self.difference(other, name) for name in ("eer", *self.min_dcf)}
        return {name: {"value": value, "interval": ends} for name, (value, ends) in found.items()}

    def too_few_errors(self, measure: str) -> bool:
        """Whether ``value(measure)`` rests on too few misses or false alarms to be trusted."""
        return min(self.errors[measure]) < MIN_ERRORS

    def as_dict(self) -> dict[str, Any]:
        """The numbers, as JSON holds them."""
        plain = ("targets", "nontargets", "eer", "eer_rocch", "min_dcf", "act_dcf", "cllr", "min_cllr")
        return {
            **{name: getattr(self, name) for name in plain},
            "eer_interval": self.interval("eer"),
            "min_dcf_interval": {name: self.interval(name) for name in self.min_dcf},
            "too_few_errors": [name for name in self.errors if self.too_few_errors(name)],
        }


def measure(
    scores: Array,
    targets: Array,
    costs: Mapping[str, Cost],
    weights: Array | None = None,
    resampling: SpeakerResampling | None = None,
) -> Measures:
    """Measure ``scores`` (T,) against Boolean ``targets`` (T,)."""
    curve = Curve.from_scores(scores, targets, weights)
    thinned, ratios = curve.thinned(CURVE_POINTS), LikelihoodRatios(scores, targets, weights)
    counted = targets if weights is None else targets[weights > 0]
    sizes = np.count_nonzero(counted), np.count_nonzero(~counted)
    rates = {"eer": np.full(2, curve.eer / 100)} | {
        name: np.min([curve.hull.best_point(ratio) for ratio in cost.ratios], axis=0) for name, cost in costs.items()
    }
    return Measures(
        targets=int(sizes[0]),
        nontargets=int(sizes[1]),
        eer=curve.eer,
        eer_rocch=curve.hull.eer,
        min_dcf={name: curve.hull.min_dcf(cost) for name, cost in costs.items()},
        act_dcf={name: ratios.act_dcf(cost) for name, cost in costs.items()},
        cllr=ratios.cllr(),
        min_cllr=curve.min_cllr,
        errors={name: (round(miss * sizes[0]), round(alarm * sizes[1])) for name, (miss, alarm) in rates.items()},
        replicates=resampling.measure(scores, thinned, costs) if resampling else {},
        curve=thinned,
        actual_points={name: [ratios.error_rates(ratio) for ratio in cost.ratios] for name, cost in costs.items()},
    )


@dataclass(frozen=True, eq=False)
class Distribution:
    """The share of the ``target`` and of the ``nontarget`` scores (B,) in each of the bins between ``edges`` (B + 1,).

    The outer bins also hold the few scores beyond them, so that one outlier does not flatten the picture.
    """

    edges: Array
    target: Array
    nontarget: Array

    @classmethod
    def from_scores(
        cls, scores: Array, targets: Array, weights: Array | None = None, bins: int = 240
    ) -> "Distribution":
        """The distribution of ``scores`` (T,)."""
        classes = [(scores[members], None if weights is None else weights[members]) for members in (targets, ~targets)]
        ends = [np.quantile(values[:: len(values) // 20_000 + 1], [0.001, 0.999]) for values, _ in classes]
        low, high = float(np.min(ends)), float(np.max(ends))
        margin = max(0.02 * (high - low), 1e-6 * abs(high)) or 1.0
        span = low - margin, high + margin
        target, nontarget = (
            np.histogram(values.astype(float, copy=False).clip(*span), bins, span, weights=own)[0]
            for values, own in classes
        )
        return cls(np.linspace(*span, bins + 1), target / target.sum(), nontarget / nontarget.sum())
