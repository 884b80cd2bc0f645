"""The quality measures of calibrated models of format 1, which are applied but no longer fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wienervox.arrays import Array, Batch, Rows, join, unit_length
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.ubm_statistics import UbmStatistics
from wienervox.gmm import Statistics
from wienervox.model.branch import AnyBranch, Normalized
from wienervox.model.groups import Groups
from wienervox.model.quality import TrialScores
from wienervox.runtime.parallel import map_threads
from wienervox.scoring.gated import Conditions, shortness
from wienervox.scoring.pairs import paired_dots
from wienervox.subspace import Covariance, posterior


@dataclass(frozen=True, eq=False)
class ChannelMeasure:
    """Measures a cut's channel offset ĉ (Eq. 11) under one encoder, and how degraded that says the cut is.

    ``metric`` (R, R) maps channel factors to coordinates whose length is ĉ's, with Gaussians weighted as in the UBM.
    ``detector`` (2R + 3,) is a logistic regression on ``describe``, fitted to tell augmented cuts from plain ones.
    """

    encoder: UbmStatistics
    channel: Covariance
    metric: Array
    detector: Array
    half_short_frames: float

    def describe(self, statistics: Statistics) -> Array:
        """[1, log ‖ĉ‖², shortness, ĉ, ĉ / ‖ĉ‖], (B, 2R + 3)."""
        offsets = posterior(self.channel, statistics).factors @ self.metric
        strength = np.log(np.vecdot(offsets, offsets) + 1e-9)
        short = shortness(statistics.frames, self.half_short_frames)
        return np.column_stack([np.ones_like(strength), strength, short, offsets, unit_length(offsets)])


@dataclass(frozen=True, eq=False)
class ChannelQuality(Rows):
    """For B models or tests: ``frames`` of speech, ``cuts``, and the log odds of being ``degraded``, each (B,).

    The dot product of two rows of ``channel`` (B, K) is the mean cosine between their channel offsets.
    """

    frames: Array
    cuts: Array
    degraded: Array
    channel: Array


@dataclass(frozen=True, eq=False)
class ChannelMeasures:
    """The ``Quality`` of a model of format 1: one of ``measures`` for each front end, or none without augmentation."""

    measures: tuple[ChannelMeasure, ...]
    encoders = ()

    def of_side(
        self, branches: Sequence[AnyBranch], cuts: Encoded, groups: Groups, rows: Sequence[Normalized[Batch]]
    ) -> ChannelQuality:
        def measure_batch(batch: Groups) -> ChannelQuality:
            degraded, directions = np.zeros(len(batch), np.float32), [np.empty((len(batch), 0), np.float32)]
            for measure in self.measures:
                described = measure.describe(cuts[measure.encoder][batch.members].summed(batch.sizes))
                degraded += described @ measure.detector / len(self.measures)
                directions.append(described[:, -measure.channel.rank :] / len(self.measures) ** 0.5)
            return ChannelQuality(
                batch.sums(cuts.frames).astype(np.float32), batch.sizes, degraded, np.hstack(directions)
            )

        return join(list(map_threads(measure_batch, groups.batches(128) if self.measures else [groups])))

    def of_trials(
        self, scored: TrialScores, models: ChannelQuality, tests: ChannelQuality, model_rows: Array, test_rows: Array
    ) -> Conditions:
        degraded = models.degraded[model_rows], tests.degraded[test_rows]
        return Conditions(
            scored.scores,
            models.frames[model_rows],
            tests.frames[test_rows],
            (1 - 1 / models.cuts.astype(np.float32))[model_rows],
            np.minimum(*degraded),
            np.maximum(*degraded),
            paired_dots(models.channel, tests.channel, model_rows, test_rows),
        )
