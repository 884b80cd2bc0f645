"""What every calibration has: bounds on its ratios, and thresholds for false-accept rates. T trials."""

from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from wienervox.arrays import Array
from wienervox.errors import InputError

Measures = TypeVar("Measures")

_FEWEST_ERRORS = 3  # a rate is known only from this many on
_RATES = 24  # in a table of false accepts, between which thresholds are interpolated
_QUANTILES = 0.1587, 0.75, 0.8413  # a deviation below a Gaussian's mean, its upper quartile, and a deviation above


class Calibrator(Generic[Measures]):
    """Turns the scores and quality ``Measures`` of trials into natural-log likelihood ratios.

    Attributes
    ----------
    bounds
        (2,): the lowest and highest log ratio that its trials can support.
    false_accepts
        (2, Q): rates in rising order, and the thresholds that gave them on its non-targets.
    """

    bounds: Array
    false_accepts: Array

    def __call__(self, trials: Measures, /) -> Array:
        """The log ratios, (T,) in float32."""
        raise NotImplementedError

    def recentred(self, strangers: Measures, anchored: Array) -> Self:
        """This calibration for audio on which pairs of ``strangers`` score so. A few may be targets after all.

        ``anchored`` (J,) masks the branches, such as networks, whose true pairs score much the same on any audio. Their
        scale stays, and their centre only rises.
        """
        raise NotImplementedError

    def upper_bound(self) -> Self:
        """A calibration that needs only the scores of whole tests, and whose ratios are never below this one's."""
        return self

    def threshold(self, false_accept_rate: float) -> float:
        """The log-likelihood ratio that this share of the calibration's non-target trials exceeded."""
        rates, thresholds = self.false_accepts
        if not rates[0] <= false_accept_rate <= rates[-1]:
            raise InputError(
                f"This model's calibration trials support false-accept rates from {rates[0]:.2g} to {rates[-1]:.2g}, "
                f"not {false_accept_rate:g}. Give a fraction in that range, or calibrate on more speakers."
            )
        return float(np.interp(np.log(false_accept_rate), np.log(rates), thresholds))


Calibration: TypeAlias = Calibrator[Any]  # for code that does not care what it measures


def false_accept_table(ratios: Array, support: float) -> Array:
    """``Calibration.false_accepts`` from the ``ratios`` (T,) of non-targets that are worth ``support`` independent
    ones.
    """
    rates = np.geomspace(min(_FEWEST_ERRORS / support, 0.5), 0.5, _RATES)
    return np.stack([rates, np.quantile(ratios, 1 - rates, method="higher")])


def robust_moments(scores: Array) -> Array:
    """Where strangers of one gender score, as a centre and a deviation (2, ...), from ``scores`` (T, ...) of any two.

    About half of those pairs differ in gender and score low, so the centre is the upper quartile. Quantiles are used
    so that a few true pairs among them change little.
    """
    low, middle, high = np.quantile(scores, _QUANTILES, axis=0)
    return np.stack([middle, (high - low) / 2 + 1e-9]).astype(np.float64)
