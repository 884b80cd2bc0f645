"""Scoring trials for a case, and comparing the case's one trial with the population's T."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from wienervox.arrays import Array, Rows, join
from wienervox.encoders.encoded import Encoded
from wienervox.model.model import Model, Side
from wienervox.model.trial_blocks import TrialPlan, map_trials
from wienervox.recognizer.case.population import MAX_SECONDS, Trials
from wienervox.recognizer.case.result import Check
from wienervox.recognizer.case.sound import Conditions
from wienervox.scoring.familiarity import Familiarity
from wienervox.scoring.guarded import GuardedCalibration, TrialMeasures
from wienervox.scoring.validation import Validation

_SHRINKAGE = 0.2  # of the conditions' correlations, which a few dozen speakers show only roughly
_FURTHER = 1.15  # than the population's most unusual recording, since its own were what "usual" was learnt from
_ALIKE_TRIALS, _ALIKE_TARGETS = 0.995, 0.99  # quantiles. One person's recordings share more, so both must be passed
_NEIGHBOURS = 50  # trials of the population whose scores are nearest to the case's
_CONVINCED = np.log(10)  # a model that gives this ratio despite its guards sees no nuisance behind the score


@dataclass(frozen=True, eq=False)
class Scored(Rows):
    """T trials. Each field is (T,), and all but the first are 0 for a model that has no guards.

    Attributes
    ----------
    scores
        The fused score before any calibration. The model's own ratios are compressed and reordered by its guards.
    guarded
        The model's own log ratio.
    distance, alignment
        How unfamiliar the model finds the two sides, and how far in the same way, as in ``TrialMeasures``.
    """

    scores: Array
    guarded: Array
    distance: Array
    alignment: Array


def _score(model: Model, models: Side, tests: Side, model_rows: Array, test_rows: Array) -> Scored:
    scores = model.branch_scores(models, tests, model_rows, test_rows).astype(np.float64)
    if not isinstance(guards := model.calibration, GuardedCalibration):
        return Scored(scores.mean(axis=1), *np.zeros((3, len(scores))))
    measures = cast(TrialMeasures, model.measures(models, tests, model_rows, test_rows, scores))
    return Scored(guards.fused(scores), guards(measures), measures.distance, measures.alignment)


def score_plan(model: Model, cuts: Encoded, plan: TrialPlan) -> Scored:
    """The trials of ``plan`` on ``cuts``, in its order."""
    numbers, blocks = zip(*map_trials(_score, model, cuts, plan), strict=True)
    return cast(Scored, join(blocks)[np.argsort(np.concatenate(numbers))])


def check_duration(side: str, seconds: float, matched: float) -> Check:
    """Compare a ``side`` that has that many ``seconds`` of speech with stand-ins that typically have ``matched``."""
    finding = f"The {side} side has {seconds:.1f} s of speech, and the population's cuts typically {matched:.1f} s."
    if within := matched >= min(seconds, MAX_SECONDS) / 2:
        return Check(f"{side.capitalize()} speech", within, finding)
    remedy = f" Give a population with longer sessions, or choose about {matched:.0f} s of speech with path@START-END."
    return Check(f"{side.capitalize()} speech", within, finding + remedy)


def _unusualness(familiar: Familiarity, rows: Array, plan: TrialPlan) -> tuple[Array, Array]:
    """The distance and the alignment, each (T,), of trials on cuts whose conditions are ``rows`` (B, K)."""
    positions = familiar.positions(rows, np.ones(len(rows)))
    models = (plan.models.sums(positions) / plan.models.sizes[:, None])[plan.model_rows]
    tests = positions[plan.test_rows]
    return np.linalg.norm([models, tests], axis=2).max(axis=0), np.vecdot(models, tests)


@dataclass(frozen=True, eq=False)
class Compared:
    """The case's one trial (``plan`` on ``cuts``, ``scored``) beside the population's ``trials`` (``usual``)."""

    cuts: Encoded
    plan: TrialPlan
    scored: Scored
    trials: Trials
    usual: Scored
    validation: Validation

    @property
    def llr(self) -> float:
        """The case's natural-log ratio, without bounds."""
        return float(self.validation.line @ [1, self.scored.scores[0]])

    def conditions(self, encoder: Conditions) -> Check:
        """Whether the population has audio as unusual as either side, and pairs as unusual in the same way."""
        rows, targets = self.trials.cuts[encoder][:], self.validation.targets
        familiar = Familiarity.fit(rows, np.ones(len(rows)), _SHRINKAGE)
        views = [  # by what is measured of the sound, and by what the model makes of it
            (_unusualness(familiar, self.cuts[encoder][:], self.plan), _unusualness(familiar, rows, self.trials.plan)),
            ((self.scored.distance, self.scored.alignment), (self.usual.distance, self.usual.alignment)),
        ]
        finding = ""
        for (distance, alignment), (distances, alignments) in views:
            if alignment[0] > max(
                np.quantile(alignments, _ALIKE_TRIALS), np.quantile(alignments[targets], _ALIKE_TARGETS)
            ):
                finding = "Both sides differ from the population in the same way, which can make strangers match."
            elif distance[0] > _FURTHER * distances.max():
                finding = finding or "One side sounds unlike every recording of the population."
        if not finding:
            return Check("Conditions", True, "Backgrounds, echo and processing are like those of the population.")
        cause = "The cause may be a background, a room, a line or processing."
        return Check("Conditions", False, f"{finding} {cause} Give a population that was recorded as the case was.")

    def match(self) -> Check:
        """Whether the model's guards doubt this score more than any like it in the population."""
        nearest = np.argsort(np.abs(self.usual.scores - self.scored.scores[0]))[:_NEIGHBOURS]
        if self.llr > 0 and self.scored.guarded[0] < min(self.usual.guarded[nearest].min(), _CONVINCED):
            finding = (
                "The score may rest on something that the sides share besides a voice, such as a prompt or a "
                "background, more than in any trial of the population with such a score. Choose cleaner speech with "
                "path@START-END, or give a population that was recorded as the case was."
            )
            return Check("Shared sound", False, finding)
        return Check("Shared sound", True, "No sound was found on both sides, such as a prompt, a tune or an excerpt.")

    def score(self) -> Check:
        """Whether the score is at most a deviation of the population's same-speaker scores above the highest."""
        own = self.usual.scores[self.validation.targets]
        if self.scored.scores[0] <= self.usual.scores.max() + own.std():
            return Check("Score", True, "It is not higher than one speaker can reach in the population.")
        finding = (
            "The score is far above that of every speaker of the population against themselves, so the sides probably "
            "share more than a voice, such as a sitting or some processing. Give recordings from different occasions."
        )
        return Check("Score", False, finding)

    def ratio(self) -> Check:
        """Whether the validation supports a ratio as far from 1 as the case's."""
        (low, high), score, scores = self.validation.bounds, self.scored.scores[0], self.usual.scores
        if low <= self.llr <= high:
            return Check("Ratio", True, "It lies between the bounds that the validation supports.")
        finding = (
            f"The score lies beyond what a population of this size can support, so the ratio is given as the "
            f"{'upper' if self.llr > high else 'lower'} bound."
        )
        if score > scores.max():
            finding += (
                " It is also above every validation score: make sure that the sides are from different occasions."
            )
        return Check("Ratio", False, finding)

    def namesakes(self, model: Model) -> list[str]:
        """The population's speakers whose voice is so like the known one's that they are probably that person."""
        trials, cuts = self.trials, Encoded.joined([self.cuts, self.trials.cuts])
        plan = TrialPlan(self.plan.models, np.zeros(len(trials.tests), int), len(self.cuts) + trials.tests)
        speakers, places, counts = np.unique(trials.test_speakers, return_inverse=True, return_counts=True)
        means = np.bincount(places, score_plan(model, cuts, plan).scores) / counts
        offset, slope = self.validation.line
        # At even odds that the known speaker is in the population, this ratio makes one of its speakers likelier.
        alike = offset + slope * means > np.log(len(speakers))
        # A weak model gives such ratios to strangers too, so the score must also pass that of every trial of those.
        alike &= means > self.usual.scores[~self.validation.targets].max()
        return [trials.names[speaker] for speaker in speakers[alike]]
