"""From two sides to the answer of ``verify``."""

from functools import partial
from typing import Literal, cast

import numpy as np

from wienervox.arrays import Array
from wienervox.errors import AudioError, SeveralVoicesError
from wienervox.model.groups import Groups
from wienervox.model.model import Model, Side
from wienervox.model.quality import SideQuality
from wienervox.recognizer.answers import UNCALIBRATED, Verification
from wienervox.recognizer.decisions import DIFFERENT_BELOW, Rule
from wienervox.recognizer.voiceprint import Heard
from wienervox.scoring.guarded import GuardedCalibration, TrialMeasures

_FORMAT_1 = (
    "This model is of format 1, which has no defence against strangers who share a prompt, a background or unfamiliar "
    "audio. Training it again makes it safer."
)
_REASONS = {
    "narrow_band": "The ratio was held back: a recording has only the telephone band, and this model knows wideband "
    "audio. Give wideband recordings, or run 'wienervox calibrate' on audio like these.",
    "unfamiliar_audio": "The ratio was held back: both recordings are unlike the audio that this model knows, in the "
    "same way, and that can make strangers match. Give plainer recordings, or run 'wienervox calibrate' on audio like "
    "these, which needs no labels.",
    "parts_disagree": "The ratio was held back: the parts of the recording disagree, so the match may rest on a prompt "
    "or a second voice. Choose one person's speech with path@START-END.",
    "shared_sound": "The ratio was held back: a background, room or line that the two recordings share could explain "
    "some of the match. Longer or cleaner speech would help, or a recording from another occasion.",
}
_SAME_RECORDING = (
    "The same recording is on both sides, so this says nothing of how the voice matches on another occasion, and it "
    "may be a replay. Give two different recordings."
)


def obstacle_decision(obstacle: AudioError) -> Literal["insufficient_speech", "several_voices"]:
    """The decision for a side that cannot be scored."""
    return "several_voices" if isinstance(obstacle, SeveralVoicesError) else "insufficient_speech"


def explained_scores(model: Model, speakers: Side, tests: Side) -> tuple[Array, list[tuple[str, ...]]]:
    """The scores (B,) of B ``speakers``, each on its own of B ``tests``, and the notes on what held each back."""
    rows = np.arange(len(tests))
    if not isinstance(calibration := model.calibration, GuardedCalibration):
        return model.score(speakers, tests, rows, rows), [() if calibration is None else (_FORMAT_1,)] * len(rows)
    branches = model.branch_scores(speakers, tests, rows, rows)
    measures = cast(TrialMeasures, model.measures(speakers, tests, rows, rows, branches))
    narrow = np.logical_or(*(cast(SideQuality, side.quality).described.narrow for side in (speakers, tests)))
    reasons = calibration.reasons(measures, narrow).tolist()
    return calibration(measures), [(_REASONS[reason],) if reason else () for reason in reasons]


def decide_pair(model: Model, rule: Rule, test: Heard, enrolled: Heard) -> Verification:
    """Score ``test`` against ``enrolled``, which is a list of one trial, and decide by ``rule``."""
    calibration, known = model.calibration, enrolled.voiceprint
    threshold = None if calibration is None else rule.threshold(calibration)
    answer = partial(
        Verification,
        threshold=threshold,
        rule=str(rule),
        test_seconds=test.voiceprint.seconds,
        enrolled_seconds=known.seconds,
        enrolled_cuts=len(known),
    )
    if obstacles := [side.obstacle for side in (test, enrolled) if side.obstacle]:
        return answer(decision=obstacle_decision(obstacles[0]), notes=tuple(map(str, obstacles)))
    speaker = model.enroll(known.cuts, Groups.of_sizes([len(known)]))
    scores, [reasons] = explained_scores(model, speaker, model.prepare(test.voiceprint.cuts, np.zeros(1, int)))
    score, notes = float(scores[0]), [*test.notes, *enrolled.notes]
    notes += [_SAME_RECORDING] * (not known.joined([test.voiceprint]).distinct(len(known)))
    if calibration is None or threshold is None:
        return answer(decision="uncalibrated", score=score, notes=(UNCALIBRATED, *notes))
    lowest, highest = calibration.bounds
    if not lowest < threshold < highest:
        notes.append(
            f"This model's log ratios lie between {lowest:+.2f} and {highest:+.2f}, so at this threshold "
            f"{'no' if threshold >= highest else 'every'} recording gets 'same'. Change the prior or the costs, or "
            "calibrate on more speakers."
        )
    if score <= threshold or not isinstance(calibration, GuardedCalibration):  # an accepted pair needs no reason
        notes += reasons
    return answer(
        decision="same" if score > threshold else "different" if score < DIFFERENT_BELOW else "inconclusive",
        score=score,
        llr=score,
        notes=tuple(notes),
    )
