"""Refitting a trained model's cohort and calibration on a user's own labelled cuts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wienervox.arrays import Array
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.trials import Trials
from wienervox.errors import InputError, TrainingError
from wienervox.pipeline.branch import Branch
from wienervox.pipeline.inputs import Inputs
from wienervox.pipeline.lists import plan_trials, usable_trials
from wienervox.pipeline.loading import check_kind, inputs_of
from wienervox.pipeline.model import AllInputs, Model
from wienervox.pipeline.resources import check_use
from wienervox.storage.work import Work
from wienervox.training.calibration import score_held_out, with_calibration
from wienervox.training.cohorts import choose_cohort, make_cohort
from wienervox.training.data import NONE, Labels, TrainingData, in_turns, label_cuts, load_data
from wienervox.training.held_out import (
    FEWEST_SPEAKERS,
    PLAIN,
    SEVERAL,
    LabelledTrials,
    add_copies,
    fold_trials,
    hold_out,
    plan_copies,
)
from wienervox.training.settings import CohortSettings

_CUTS_A_SPEAKER = 8  # more would let a few voices rule the cohort


def _refit_cohort(branch: Branch, inputs: Inputs, labels: Labels, allowed: Array) -> Branch:
    """The user's cuts take the old cohort's places, as far as they reach."""
    if (old := branch.cohort) is None:
        return branch
    allowed = allowed & (labels.genders == branch.gender) if branch.gender else allowed
    speakers = len(np.unique(labels.speakers[allowed & (labels.speakers != NONE)]))
    if speakers < 3:
        return branch
    size = max(len(old.speakers), CohortSettings().size)
    rows = choose_cohort(labels, allowed, min(size, _CUTS_A_SPEAKER * speakers), seed=0)
    new = make_cohort(
        branch, old.method, inputs, labels, rows, CohortSettings(top=old.top or 2, by_gender=bool(old.genders.any()))
    )
    kept = in_turns(old.speakers, np.random.default_rng(0))[: size - len(rows)]
    return replace(branch, cohort=new.joined(branch.system, old, kept) if len(kept) else new)


def _with_cohorts(model: Model, inputs: AllInputs, labels: Labels, allowed: Array) -> Model:
    return replace(
        model, branches=tuple(_refit_cohort(each, inputs[each.aligner], labels, allowed) for each in model.branches)
    )


def _given_trials(
    corpus: Corpus, data: TrainingData, trials: Trials, enrollment: Mapping[str, Sequence[str]]
) -> LabelledTrials:
    """The user's trials, on the rows of ``data``, which lacks the unusable cuts of ``corpus``."""
    plan, rows = plan_trials(corpus, trials, enrollment), data.corpus.find([cut.id for cut in corpus.cuts])
    problems = {row: data.skipped[cut.id] for row, cut in enumerate(corpus.cuts) if cut.id in data.skipped}
    usable, labels = usable_trials(trials, plan, problems), data.labels
    plan = plan.select(usable)
    plan = replace(
        plan,
        models=replace(plan.models, members=rows[plan.models.members]),
        test_rows=rows[plan.test_rows],
        genders=labels.genders,
    )
    speakers = np.column_stack(
        [plan.models.agreed(labels.speakers + 1)[plan.model_rows] - 1, labels.speakers[plan.test_rows]]
    )
    same = speakers[:, 0] == speakers[:, 1]
    if (speakers == NONE).any() or (trials.labelled and (trials.targets[usable] != same).any()):
        raise InputError(
            f"{trials.source} does not agree with the speakers of {corpus.name}. Label every cut with its speaker."
        )
    if same.all() or not same.any():
        raise InputError(f"{trials.source} needs both target and non-target trials to calibrate on.")
    return LabelledTrials(plan, same, np.where(plan.models.sizes[plan.model_rows] > 1, SEVERAL, PLAIN), speakers)


def recalibrate(
    model: Model, corpus: Corpus, trials: Trials | None, enrollment: Mapping[str, Sequence[str]], work: Work
) -> Model:
    """``model`` with new cohorts and a new calibration. Its front ends, UBMs and subspaces stay as they are."""
    check_kind(model, corpus)
    if trials is not None:
        plan_trials(corpus, trials, enrollment)  # a wrong id is found before the audio is read
    if model.aligners:
        labels = label_cuts(corpus)
        _, seconds, _ = plan_copies(labels, hold_out(labels, folds=2, seed=0), degraded=bool(model.meters), seed=1)
        check_use(model, corpus, work, copies=seconds)
    front_ends = list(dict.fromkeys(aligner.front_end for aligner in model.aligners))
    dimension = model.aligners[0].shape[1] if model.aligners else None
    data = load_data(corpus, [each for each in front_ends if each is not None], work, dimension)
    if (held := hold_out(data.labels, folds=2, seed=0)) is None:
        raise TrainingError(
            f"Calibration needs at least {FEWEST_SPEAKERS} labelled speakers with two cuts or more, and {corpus.name} "
            "has fewer. Add speakers, best with several sessions each."
        )
    data = add_copies(data, held, degraded=bool(model.meters), seed=1)
    inputs = inputs_of(model, data.corpus, data.by_front_end)
    labels, folds, scored = data.labels, held.folds[data.labels.origins], []
    for fold in range(held.fold_count):
        without = _with_cohorts(model, inputs, labels, folds != fold)
        scored.append(score_held_out(without, inputs, fold_trials(labels, held, fold, seed=0)))
    model = _with_cohorts(model, inputs, labels, np.ones(len(labels), bool))
    if trials is not None:
        given = score_held_out(model, inputs, _given_trials(corpus, data, trials, enrollment))
        scored = [given, *(own[~np.isin(own.kinds, given.kinds)] for own in scored)]
    return with_calibration(model, scored, held.speaker_folds(labels), held.cross_session or trials is not None)
