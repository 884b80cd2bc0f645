"""Refitting a trained model's cohort and calibration on a user's own labelled cuts."""

from dataclasses import replace

import numpy as np

from wienervox.arrays import Array, join
from wienervox.corpus.corpus import Corpus
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import encode_further
from wienervox.encoders.signatures import recognized
from wienervox.errors import AudioError, InputError, TrainingError
from wienervox.model.branch import AnyBranch
from wienervox.model.model import Model
from wienervox.model.needs import check_use
from wienervox.model.planning import PlannedLists
from wienervox.model.quality import AudioQuality
from wienervox.model.trial_blocks import TrialPlan
from wienervox.progress import log, step, steps
from wienervox.storage.work import Work
from wienervox.training.augmenting import plan_augmentation
from wienervox.training.calibrating import score_folds, score_labelled, with_calibration, with_quality
from wienervox.training.cohorts import choose_cohort, compacted, with_cohort
from wienervox.training.data import NONE, Augmentation, Labels, TrainingData, label_cuts
from wienervox.training.folds import FEWEST_SPEAKERS, PLAIN, SEVERAL, HeldOut, TrialLabels, hold_out
from wienervox.training.schedule import recalibration_steps
from wienervox.training.settings import CohortSettings

_CUTS_A_SPEAKER = 12  # more would let a few voices rule the cohort
_AUGMENTATION_SEED = 1  # not training's, so that the simulated channels are new to the model


def _with_new_cohort(branch: AnyBranch, cuts: Encoded, labels: Labels, allowed: Array) -> AnyBranch:
    """Nothing of the old cohort stays, so that calibrating again without a person erases them."""
    if (old := branch.cohort) is None:
        return branch
    allowed = allowed & (labels.genders == branch.gender) if branch.gender else allowed
    speakers = len(np.unique(labels.speakers[allowed & (labels.speakers != NONE)]))
    size = min(max(len(old.speakers), CohortSettings().size), _CUTS_A_SPEAKER * speakers)
    settings = CohortSettings(top=old.top or 2, by_gender=bool(old.genders.any()))
    return with_cohort(branch, old.method, cuts, labels.speakers, choose_cohort(labels, allowed, size, 0), settings)


def with_new_cohorts(model: Model, cuts: Encoded, labels: Labels, allowed: Array) -> Model:
    """``model`` with cohorts that are chosen from the ``cuts`` that ``allowed`` masks."""
    branches = tuple(_with_new_cohort(each, cuts, labels, allowed) for each in model.branches)
    return compacted(replace(model, branches=branches))


def _without_training_cuts(model: Model, data: TrainingData) -> TrainingData:
    """``data`` less the model's training recordings, and less the other cuts of their speakers."""
    if model.signatures is None:
        log.warning(
            "This model is of format 1, so it cannot know its training recordings. If any is in %s, the ratios will be "
            "far too confident. A model that is trained again leaves them out by itself.",
            data.corpus.name,
        )
        return data
    known, speakers = recognized(data.signatures, model.signatures), data.labels.speakers
    if not (left_out := known | np.isin(speakers, speakers[known & (speakers != NONE)])).any():
        return data
    found = (
        f"The model was trained on {known.sum():,} of the {len(known):,} cuts of {data.corpus.name}, such as "
        f"{data.corpus.cuts[known.argmax()].id!r}, and it tells their speakers apart far better than anyone else."
    )
    if left_out.all():
        raise TrainingError(f"{found} Calibrate on other speakers.")
    log.warning("%s The %s cuts of those speakers are left out.", found, f"{left_out.sum():,}")
    return data.select(np.flatnonzero(~left_out))


def audio_encoders(model: Model) -> list[AnyEncoder]:
    """The encoders from whose rows all of the model's are computed."""
    return list({encoder.base.key: encoder.base for encoder in model.test_encoders}.values())


def load_for(model: Model, corpus: Corpus, work: Work, augmented: Array) -> TrainingData:
    """The cuts of ``corpus`` that ``model`` was not trained on, if there is room for ``augmented`` ones of those
    seconds.
    """
    encoders = audio_encoders(model)
    check_use(model, [*dict.fromkeys([*encoders, *model.encoders])], corpus, work, augmented)
    return _without_training_cuts(model, TrainingData.load(corpus, encoders, work))


def _given_trials(planned: PlannedLists, data: TrainingData) -> tuple[TrialPlan, TrialLabels]:
    """The user's trials on the rows of ``data``. Those that need a cut which it lacks are left out and named."""
    numbers, labels = {cut.id: row for row, cut in enumerate(data.corpus.cuts)}, data.labels
    rows = np.array([numbers.get(cut.id, NONE) for cut in planned.corpus.cuts])
    lacking = dict.fromkeys(np.flatnonzero(rows == NONE).tolist(), AudioError("It cannot be calibrated on."))
    planned = planned.usable(data.cuts.select(rows), lacking, skip_bad=True)
    [trials], plan = planned.lists, planned.plans[0].renumbered(rows).compacted()
    enrolled = plan.models[plan.model_rows]
    speakers = np.column_stack([enrolled.agreed(labels.speakers + 1) - 1, labels.speakers[plan.test_rows]])
    same = speakers[:, 0] == speakers[:, 1]
    if (speakers == NONE).any() or (trials.labelled and (trials.targets != same).any()):
        raise InputError(
            f"{trials.source} does not agree with the speakers of {data.corpus.name}. Label every cut with its speaker."
        )
    if same.all() or not same.any():
        raise InputError(f"{trials.source} needs both target and non-target trials to calibrate on.")
    tests = np.repeat(plan.test_rows, enrolled.sizes)
    if (enrolled.members == tests).any():
        raise InputError(f"{trials.source} has trials of a cut against itself, which prove nothing. Remove them.")
    sessions = labels.sessions[enrolled.members], labels.sessions[tests]
    crossing = np.logical_and.reduceat((sessions[0] != sessions[1]) & (np.minimum(*sessions) != NONE), enrolled.starts)
    return plan, TrialLabels(np.where(enrolled.sizes > 1, SEVERAL, PLAIN), speakers, crossing)


def _design(model: Model, labels: Labels) -> tuple[HeldOut | None, Augmentation]:
    held = hold_out(labels, folds=2, seed=0)
    return held, plan_augmentation(labels, held, channels=model.encoders[0].rate is not None, seed=_AUGMENTATION_SEED)


def recalibrate(model: Model, corpus: Corpus, planned: PlannedLists | None, work: Work) -> Model:
    """``model`` with new cohorts and a new calibration. Its encoders and subspaces stay as they are.

    The calibration is fitted on the one list that is ``planned``, or without one on trials made from the labels.
    """
    model = with_quality(model, model.quality.levels if isinstance(model.quality, AudioQuality) else None)
    held, augmentation = _design(model, label_cuts(corpus))
    with steps(recalibration_steps(corpus, audio_encoders(model), held, augmentation)):
        return _recalibrate_on(model, load_for(model, corpus, work, augmentation.seconds), planned, corpus.name)


def _recalibrate_on(model: Model, data: TrainingData, planned: PlannedLists | None, name: str) -> Model:
    held, augmentation = _design(model, data.labels)
    if held is None:
        raise TrainingError(
            f"Calibration needs at least {FEWEST_SPEAKERS} labelled speakers with two cuts or more, whom the model was "
            f"not trained on, and {name} has fewer. Add speakers, best with several sessions each, or give "
            "the recordings without labels."
        )
    given, data = planned and _given_trials(planned, data), data.augmented(augmentation)
    with step("statistics"):
        labels, cuts = data.labels, encode_further(data.cuts, model.encoders, data.work)
    trials, _ = score_folds(lambda fold: (with_new_cohorts(model, cuts, labels, ~fold), cuts), data, held, seed=0)
    model, familiar = with_new_cohorts(model, cuts, labels, np.ones(len(labels), bool)), trials.plain_cuts()
    with step("calibration"):
        if given:  # they stand for the ordinary trials. The augmented ones still show what duration and channels do
            trials = join([score_labelled(model, cuts, *given, data.work), trials[~trials.ordinary]])
        return with_calibration(model, trials, familiar, held.speaker_folds(labels))
