"""A model: branches, their fusion and an optional calibration."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from wienervox.arrays import Array
from wienervox.errors import InputError, ModelError
from wienervox.pipeline.alignment import Aligner
from wienervox.pipeline.branch import Branch, TrialPlan, compact
from wienervox.pipeline.circumstances import ChannelMeter, Evidence, circumstances, measure
from wienervox.pipeline.inputs import Groups, Inputs
from wienervox.progress import stage
from wienervox.scoring.calibration import Calibration, Circumstances
from wienervox.systems.cohort import UNKNOWN

AllInputs: TypeAlias = Mapping[Aligner | None, Inputs]


@dataclass(frozen=True, eq=False)
class Model:
    """``meters`` tell the calibration how degraded a cut is. ``description`` says what training chose, for people."""

    branches: tuple[Branch, ...]
    meters: tuple[ChannelMeter, ...] = ()
    calibration: Calibration | None = None
    description: dict[str, Any] = field(default_factory=dict)

    @property
    def aligners(self) -> list[Aligner]:
        """The distinct front ends with their UBMs, in order."""
        return list(dict.fromkeys(branch.aligner for branch in self.branches if branch.aligner is not None))

    @property
    def kind(self) -> str:
        """What the model scores: ``audio``, ``features`` or ``embeddings``."""
        return "embeddings" if not self.aligners else "features" if self.aligners[0].front_end is None else "audio"

    @property
    def front_fingerprint(self) -> str:
        """Identifies the front ends and UBMs, which are all that statistics depend on."""
        return hashlib.sha256(" ".join(aligner.key for aligner in self.aligners).encode()).hexdigest()[:24]

    def evidence(self, inputs: AllInputs, groups: Groups) -> Evidence:
        """How much speech each group of cuts holds, and through what channel."""
        return measure(
            inputs[self.branches[0].aligner], [(meter, inputs[meter.aligner]) for meter in self.meters], groups
        )

    def branch_scores(self, inputs: AllInputs, plan: TrialPlan) -> Array:
        """(T, J). In a model by gender, each trial goes to the branches of its model's gender."""
        by_gender = self.branches[0].gender
        scores = np.empty(
            (len(plan.model_rows), sum(branch.gender == by_gender for branch in self.branches)), np.float32
        )
        genders = plan.models.agreed(plan.genders)[plan.model_rows] if by_gender else np.array(UNKNOWN)
        if not np.isin(genders, [branch.gender for branch in self.branches]).all():
            raise InputError(
                "This model was trained by gender, and some enrollment cuts have no gender, or one that it lacks. "
                "Give a corpus with a 'gender' column, or train without --by gender."
            )
        for number, branch in enumerate(self.branches):
            trials = np.flatnonzero(genders == branch.gender) if by_gender else slice(None)
            if len((own := plan.select(trials)).model_rows):
                scores[trials, number % scores.shape[1]] = branch.score_trials(inputs[branch.aligner], own)
        return scores

    def trial_circumstances(self, inputs: AllInputs, plan: TrialPlan) -> Circumstances:
        """What calibration allows for in each trial."""
        (models, model_rows), (tests, test_rows) = (
            compact(plan.model_rows, len(plan.models)),
            compact(plan.test_rows, len(plan.genders)),
        )
        sides = self.evidence(inputs, plan.models[models]), self.evidence(inputs, Groups.singles(tests))
        return circumstances(*sides, model_rows, test_rows)

    def combine(self, scores: Array, known: Circumstances | None) -> Array:
        """The model's scores (T,) from its branches' (T, J): their mean or, if calibrated, log-likelihood ratios."""
        if not np.isfinite(scores).all():
            raise ModelError(f"{self.branches[0].name} gave scores that are NaN or infinite. Train it on more speech.")
        if self.calibration is None or known is None:
            return np.asarray(scores.mean(axis=1))
        return self.calibration(scores, known)

    def score_trials(self, inputs: AllInputs, plan: TrialPlan) -> Array:
        """The scores (T,) of a list of trials."""
        with stage("scoring"):
            known = None if self.calibration is None else self.trial_circumstances(inputs, plan)
            return self.combine(self.branch_scores(inputs, plan), known)
