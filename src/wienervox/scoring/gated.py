"""The calibration of models of format 1, which is applied but no longer fitted. T trials, J branches.

The ratio is a line in the fused score x, whose slope and offset are linear in the trial's *gates* g:

    llr = Σ_k g_k (offset_k + slope_k x) + Σ_j (shared δ_j + mismatched δ′_j) (x_j − x)

The gates are 1, how short the speech is, whether the model has several cuts, whether both sides share a degradation,
whether they are degraded differently, and how far the branches disagree on a shared one. So a poor pair gets a flatter
line, and a pair that shares a codec or a noise gets a higher threshold. Only on degraded pairs do the branches count
differently: a few dozen speakers can show which branch withstands a channel, but not which knows voices best.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wienervox.arrays import Array, Rows
from wienervox.runtime.parallel import slices
from wienervox.scoring.calibration import Calibrator, robust_moments
from wienervox.settings_base import Settings

_GATES = 6


class GateShape(Settings):
    """Every constant that shapes a ratio besides the fitted weights. Scores count in deviations of a non-target's."""

    softness: float = 3.5  # of the minimum that fuses the branches
    linear_up_to: float = 7.0  # a shared channel can lift a stranger by twenty, so higher scores count for less
    compressed_scale: float = 2.0  # makes the compressed score about as large as the gates, which share its ridge
    usual_disagreement: float = 1.0  # branches differ by this much on any pair
    full_disagreement: float = 3.5  # and by this much more when a channel fools some of them
    half_short_frames: float = 300.0  # with three seconds of speech, about half of a score's variance is chance
    short_rate: float = 2.5  # how fast the two sides' shortness multiplies away the targets' lead
    short_scale: float = 3.0  # with that, the gate is 0 for two cuts of 12 s, and at most 1.1
    degraded: float = 0.25  # log odds; a gate is shut on nearly every plain cut, or it would add noise to them
    degraded_sharpness: float = 2.0
    alike: float = 0.35  # the cosine of two channel offsets from which they are taken for one channel
    alike_sharpness: float = 12.0
    least_slope: float = 0.1  # of the plain one; a flatter line says nothing, and its ratio shrinks to 1


def shortness(frames: Array, half_short_frames: float) -> Array:
    """1 for no speech, ½ for ``half_short_frames``, then toward 0: about the share of a score that is chance."""
    return np.asarray(half_short_frames / (half_short_frames + frames), np.float32)


@dataclass(frozen=True, eq=False)
class Conditions(Rows):
    """The branches' ``scores`` (T, J), and what else is known of the trials, each (T,).

    The frames count speech. ``several`` is 1 − 1 / the model's cuts. ``less_degraded`` and
    ``more_degraded`` are the two sides' log odds of a degraded channel, and ``likeness`` is the channels' cosine.
    """

    scores: Array
    model_frames: Array
    test_frames: Array
    several: Array
    less_degraded: Array
    more_degraded: Array
    likeness: Array


def _sigmoid(values: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(values / 2))


def _design(known: Conditions, centre: Array, shape: GateShape) -> Array:
    """(T, 2 × _GATES + 2J): the gates, the gates times x, and the branches' differences under two of the gates."""
    scores = (known.scores - centre[0]) / centre[1]
    # A voice shows in every branch and a channel often in one, so the fusion leans toward the lowest score.
    lowest = scores.min(axis=1, keepdims=True)
    fused = lowest - shape.softness * np.log(np.exp((lowest - scores) / shape.softness).mean(axis=1, keepdims=True))
    disagreement = np.tanh(
        np.maximum((scores - lowest).mean(axis=1) - shape.usual_disagreement, 0) / shape.full_disagreement
    )
    fused, each = (shape.compressed_scale * np.arcsinh(values / shape.linear_up_to) for values in (fused, scores))
    both = shortness(known.model_frames, shape.half_short_frames) + shortness(
        known.test_frames, shape.half_short_frames
    )
    short = shape.short_scale * (np.exp(-1) - np.exp(-shape.short_rate * both))
    shared = _sigmoid(shape.degraded_sharpness * (known.less_degraded - shape.degraded)) * _sigmoid(
        shape.alike_sharpness * (known.likeness - shape.alike)
    )
    mismatched = _sigmoid(shape.degraded_sharpness * (known.more_degraded - shape.degraded)) * (1 - shared)
    gates = np.column_stack([np.ones(len(scores)), short, known.several, shared, mismatched, shared * disagreement])
    return np.hstack([gates, gates * fused, shared[:, None] * (each - fused), mismatched[:, None] * (each - fused)])


@dataclass(frozen=True, eq=False)
class GatedCalibration(Calibrator[Conditions]):
    """``theta`` weighs the terms above, and ``centre`` is the mean and deviation of an ordinary non-target's score.

    ``bounds`` are the lowest and highest log ratio that the calibration trials can support. ``false_accepts`` (2, Q)
    lists rates in rising order, and the thresholds that gave them.
    """

    theta: Array
    centre: Array
    bounds: Array
    false_accepts: Array
    shape: GateShape

    def recentred(self, strangers: Conditions, anchored: Array) -> Self:
        return replace(self, centre=robust_moments(strangers.scores.mean(axis=1)))

    def __call__(self, known: Conditions) -> Array:
        """The log-likelihood ratios (T,).

        They near the bounds smoothly, as if one trial in that many had the other label, so that none are tied.
        """
        ratios, slopes = np.empty(len(known), np.float32), self.theta[_GATES : 2 * _GATES]
        for part in slices(len(known), 16384):
            design = _design(known[part], self.centre, self.shape)
            # Where the gates leave the line no slope, the score says nothing, and the ratio shrinks to 1.
            trust = np.clip(design[:, :_GATES] @ slopes / max(self.shape.least_slope * slopes[0], 1e-9), 0, 1)
            unbounded = trust * (design @ self.theta)
            ratios[part] = np.logaddexp(unbounded, self.bounds[0]) - np.logaddexp(0, unbounded - self.bounds[1])
        return ratios
