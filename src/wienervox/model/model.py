"""A model, and the one way to its scores: ``enroll``, ``prepare`` and ``score``. M models, B tests, T trials."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from wienervox.arrays import Array, Batch, Rows
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import Encoded
from wienervox.errors import ModelError
from wienervox.model.branch import AnyBranch, Normalized
from wienervox.model.groups import Groups
from wienervox.model.quality import Quality, TrialScores
from wienervox.runtime.parallel import map_threads
from wienervox.scoring.calibration import Calibration


@dataclass(frozen=True, eq=False)
class Side(Rows):
    """M models or B tests, ready to score: their form in each of the model's ``branches``, and their ``quality``.

    The last is empty for a model that measures none.
    """

    branches: tuple[Normalized[Batch], ...]
    quality: Rows | tuple[()]


@dataclass(frozen=True, eq=False)
class Model:
    """Branches, their fusion and an optional calibration.

    Attributes
    ----------
    branches
        J systems whose scores are fused. A model by gender has J for each gender.
    quality
        Measures what the calibration allows for besides the scores.
    calibration
        Turns the branches' scores into log-likelihood ratios. Without one, the score is their mean.
    signatures
        Those of the training recordings (N, 32), by which ``calibrate`` knows them again. None in format 1.
    description
        What training chose, as JSON, for people to read.
    """

    branches: tuple[AnyBranch, ...]
    quality: Quality | None = None
    calibration: Calibration | None = None
    signatures: Array | None = None
    description: dict[str, Any] = field(default_factory=dict)

    @property
    def encoders(self) -> list[AnyEncoder]:
        """The encoders of enrollment cuts, in order. Their rows are what a voiceprint and a gallery hold."""
        encoders = [
            *(branch.enrolls.encoder for branch in self.branches),
            *(self.quality.encoders if self.quality else ()),
        ]
        return list({encoder.key: encoder for encoder in encoders}.values())

    @property
    def test_encoders(self) -> list[AnyEncoder]:
        """``encoders``, and then any that only tests need."""
        encoders = [*self.encoders, *(branch.tests.encoder for branch in self.branches)]
        encoders += [branch.parts for branch in self.branches if branch.parts]
        return list({encoder.key: encoder for encoder in encoders}.values())

    @property
    def front_fingerprint(self) -> str:
        """Identifies ``encoders``, which are all that voiceprints and galleries depend on."""
        return hashlib.sha256(" ".join(encoder.key for encoder in self.encoders).encode()).hexdigest()[:24]

    def for_gender(self, gender: int) -> Self:
        """The part of a model by gender that scores the speakers of one ``gender``."""
        return replace(self, branches=tuple(branch for branch in self.branches if branch.gender == gender))

    @property
    def of_one_gender(self) -> Self:
        """A model by gender for the first of them, which has the same systems as the other; any other model whole."""
        return self.for_gender(self.branches[0].gender)

    def enroll(self, cuts: Encoded, groups: Groups) -> Side:
        """A model for each of the M ``groups`` of ``cuts``."""
        branches = self._each_branch(len(groups.members), lambda number: self.branches[number].enroll(cuts, groups))
        return Side(branches, self._quality(cuts, groups, branches))

    def prepare(self, cuts: Encoded, rows: Array, enrolled: Side | None = None) -> Side:
        """Those ``rows`` (B,) of ``cuts`` as tests.

        ``enrolled`` is the same as models of one cut, if they are at hand.
        """
        known = [None] * len(self.branches) if enrolled is None else enrolled.branches
        branches = self._each_branch(len(rows), lambda number: self.branches[number].prepare(cuts, rows, known[number]))
        return Side(
            branches, self._quality(cuts, Groups.singles(rows), branches) if enrolled is None else enrolled.quality
        )

    def _quality(self, cuts: Encoded, groups: Groups, rows: Sequence[Normalized[Batch]]) -> Rows | tuple[()]:
        return () if self.quality is None else self.quality.of_side(self.branches, cuts, groups, rows)

    def _each_branch(self, cuts: int, make: Callable[[int], Normalized[Batch]]) -> tuple[Normalized[Batch], ...]:
        """The threads share out the branches if the cuts are one batch, and otherwise each branch's batches."""
        few = all(cuts <= branch.enrolls.batch for branch in self.branches)
        return tuple((map_threads if few else map)(make, range(len(self.branches))))

    def branch_scores(self, models: Side, tests: Side, model_rows: Array, test_rows: Array) -> Array:
        """Each branch's normalized score, (T, J), for the trials that pair ``model_rows`` and ``test_rows`` (T,)."""
        sides = zip(self.branches, models.branches, tests.branches, strict=True)
        scores = np.column_stack([branch.score(own, test, model_rows, test_rows) for branch, own, test in sides])
        if not np.isfinite(scores).all():
            raise ModelError(f"{self.branches[0].name} gave scores that are NaN or infinite. Train it on more speech.")
        return scores

    def trial_scores(
        self, models: Side, tests: Side, model_rows: Array, test_rows: Array, branches: Array
    ) -> TrialScores:
        """Those trials' ``branch_scores``, which are ``branches``, and what shows whether a voice matches throughout.

        Only a model whose first branch splits tests in parts measures that.
        """
        whole, first = TrialScores.of_wholes(branches), self.branches[0]
        if first.parts is None:
            return whole
        parts = first.part_scores(models.branches[0], tests.branches[0], model_rows, test_rows)
        sides = zip(self.branches, models.branches, tests.branches, strict=True)
        each = [branch.agreement(own, test, model_rows, test_rows) for branch, own, test in sides]
        agreement = np.mean([own for own in each if own.size] or each, axis=0)
        return TrialScores(branches, np.column_stack(parts) if parts else whole.part_scores, agreement)

    def measures(self, models: Side, tests: Side, model_rows: Array, test_rows: Array, branches: Array) -> Rows:
        """All that the calibration takes of those trials, whose ``branch_scores`` are ``branches``."""
        assert self.quality is not None
        scored = self.trial_scores(models, tests, model_rows, test_rows, branches)
        return self.quality.of_trials(scored, models.quality, tests.quality, model_rows, test_rows)

    def upper_bounds(self, models: Side, tests: Side, model_rows: Array, test_rows: Array, branches: Array) -> Array:
        """Log ratios (T,) that ``score`` does not exceed for those trials. They cost little beyond the ``branches``."""
        assert self.quality is not None and self.calibration is not None
        whole = TrialScores.of_wholes(branches)
        measures = self.quality.of_trials(whole, models.quality, tests.quality, model_rows, test_rows)
        return self.calibration.upper_bound()(measures)

    def score(
        self, models: Side, tests: Side, model_rows: Array, test_rows: Array, branches: Array | None = None
    ) -> Array:
        """The scores (T,) of those trials: natural-log likelihood ratios if the model is calibrated.

        ``branches`` is their ``branch_scores``, for a caller who has them already.
        """
        scores = self.branch_scores(models, tests, model_rows, test_rows) if branches is None else branches
        if self.calibration is None:
            return np.asarray(scores.mean(axis=1))
        return self.calibration(self.measures(models, tests, model_rows, test_rows, scores))
