"""Fitting a model's calibration on scored trials of held-out speakers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from wienervox.arrays import Array, Rows, join, parts_of
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.measured import Levels, PartStatistics
from wienervox.encoders.passes import encode_further
from wienervox.encoders.ubm_statistics import UbmStatistics
from wienervox.encoders.vectors import Embeddings
from wienervox.metrics import cllr, min_cllr
from wienervox.model.groups import Groups
from wienervox.model.model import Model, Side
from wienervox.model.quality import AudioQuality, Described, Pairs, SideQuality
from wienervox.model.trial_blocks import TrialPlan, map_trials
from wienervox.progress import log, stage, step
from wienervox.recognizer.decisions import Rule
from wienervox.runtime.parallel import slices
from wienervox.scoring.guarded import GuardedCalibration
from wienervox.storage.work import Work
from wienervox.training.data import TrainingData
from wienervox.training.folds import (
    FOREIGN,
    PLAIN,
    SEVERAL,
    SHARED_STEADY,
    SHARES,
    SHORT,
    HeldOut,
    TrialLabels,
    fold_trials,
)
from wienervox.training.schedule import fold_name

# On read speech, a target's lead over strangers in another session is 0.7 to 0.9 of that in one, by each measure.
_SAME_SESSION = 0.8
_FEW_ACCEPTED = 0.05  # of the targets. If fewer pass the default threshold, the model will hardly ever say 'same'
_TRIALS_A_SPEAKER, _TRIALS_A_PAIR = 20, 100  # more targets of one speaker, or non-targets of two, tell nothing new
_FAMILIAR_CUTS = 1000  # enough for the mean and covariance of a dozen descriptors


def with_quality(model: Model, levels: Levels | None) -> Model:
    """``model`` without a calibration, ready to measure trials for a new one.

    Its first branch splits tests in parts if it can. A network beside UBM systems becomes their fallback.
    """
    branches, own = list(model.branches), model.of_one_gender.branches
    for number in range(0, len(branches), len(own)):  # the first of each gender
        if isinstance(encoder := branches[number].tests, UbmStatistics):
            branches[number] = replace(branches[number], parts=PartStatistics(encoder))
    embedding = [number for number, branch in enumerate(own) if isinstance(branch.tests, Embeddings)]
    fallback = embedding[0] if 0 < len(embedding) < len(own) else None
    return replace(model, branches=tuple(branches), quality=AudioQuality(levels, fallback), calibration=None)


def describe_cuts(model: Model, cuts: Encoded, rows: Array) -> Described:
    """The audio of those ``rows`` of ``cuts``, or of a sample of them, under a model from ``with_quality``."""
    rows, described = rows[:: -(-len(rows) // _FAMILIAR_CUTS)], []
    for gender in dict.fromkeys(branch.gender for branch in model.branches):
        own = rows[cuts.genders[rows] == gender] if gender else rows
        bare = replace(model, branches=tuple(replace(each, cohort=None) for each in model.for_gender(gender).branches))
        described += [
            cast(SideQuality, bare.enroll(cuts, Groups.singles(own[part])).quality).described
            for part in slices(len(own), 256)
        ]
    return join(described)


@dataclass(frozen=True, eq=False)
class ScoredTrials(Rows):
    """T trials: all that was measured of the ``pairs``, their ``labels``, and the rows (T,) of their ``tests``."""

    pairs: Pairs
    labels: TrialLabels
    tests: Array

    @property
    def ordinary(self) -> Array:
        """A mask (T,) of the trials between whole cuts as they were recorded."""
        return np.isin(self.labels.kinds, [PLAIN, SEVERAL])

    def plain_cuts(self) -> Described:
        """The audio of each test that went through no simulated channel, once."""
        plain = np.flatnonzero(np.isin(self.labels.kinds, [PLAIN, SHORT]))
        return self.pairs.tests[plain[np.unique(self.tests[plain], return_index=True)[1]]]


def score_labelled(model: Model, cuts: Encoded, plan: TrialPlan, labels: TrialLabels, work: Work) -> ScoredTrials:
    """Score the trials of ``plan`` on ``cuts`` with a model from ``with_quality``, as far as its calibration."""

    def measure(model: Model, models: Side, tests: Side, model_rows: Array, test_rows: Array) -> Pairs:
        scores = model.branch_scores(models, tests, model_rows, test_rows)
        scored = model.trial_scores(models, tests, model_rows, test_rows, scores)
        sides = cast(SideQuality, models.quality), cast(SideQuality, tests.quality)
        return AudioQuality.pairs(scored, *sides, model_rows, test_rows)

    needed = np.union1d(plan.models.members, plan.test_rows)  # only these are split in parts
    own = plan.renumbered(np.searchsorted(needed, np.arange(len(cuts))))
    tested = encode_further(cuts.select(needed), model.test_encoders, work)
    with stage("calibration"):
        blocks, pairs = zip(*map_trials(measure, model, tested, own), strict=True)
    for key in tested.stores.keys() - cuts.stores.keys():  # the parts, which are large and serve only here
        tested.stores[key].discard()
    return ScoredTrials(join(pairs), labels[join(blocks)], plan.test_rows[join(blocks)])


def score_folds(
    without: Callable[[Array], tuple[Model, Encoded]], data: TrainingData, held: HeldOut, seed: int
) -> tuple[ScoredTrials, tuple[Model, Encoded]]:
    """The trials of every fold, each scored by a model that never met its speakers, and the last of those models.

    ``without`` takes a mask of a fold's cuts, and gives a model that was fitted on the others with the encoded cuts.
    """
    scored = []
    for fold in range(held.fold_count):
        with step(fold_name(fold, held.fold_count)):
            fitted = without(held.folds[data.labels.origins] == fold)
            scored.append(score_labelled(*fitted, *fold_trials(data.labels, held, fold, seed), data.work))
    return join(scored), fitted


def score_foreign(model: Model, cuts: Encoded, data: TrainingData, held: HeldOut, seed: int) -> ScoredTrials:
    """Trials between the cuts of the corpus that is ``held`` out, as they were recorded, by a model that lacks it."""
    plan, labels = fold_trials(data.labels, held, 0, seed)
    plain = np.flatnonzero(labels.kinds == PLAIN)
    labels = replace(labels[plain], kinds=np.full(len(plain), FOREIGN))
    return score_labelled(model, cuts, plan.select(plain).compacted(), labels, data.work)


def _as_if_cross_session(trials: ScoredTrials) -> ScoredTrials:
    """Targets that may share a session, moved toward the non-targets of their kind, since a session flatters them."""
    labels = trials.labels
    pairs = trials.pairs[np.arange(len(trials))]  # a copy
    for kind in np.unique(labels.kinds[~labels.targets]):
        own = labels.kinds == kind
        for scores in (*parts_of(pairs.scored), *pairs.channel_likeness):
            centre, moved = scores[own & ~labels.targets].mean(axis=0), own & labels.targets & ~labels.cross_session
            scores[moved] = centre + _SAME_SESSION * (scores[moved] - centre)
    return replace(trials, pairs=pairs)


def _fit(quality: AudioQuality, trials: ScoredTrials, network: bool) -> GuardedCalibration:
    labels, ordinary = trials.labels, trials.ordinary
    pairs, cells = np.sort(labels.speakers, axis=1) @ [labels.speakers.max() + 1, 1], 2 * labels.kinds + labels.targets
    support = [
        np.minimum(np.unique(pairs[ordinary & own], return_counts=True)[1], most).sum()
        for own, most in ((labels.targets, _TRIALS_A_SPEAKER), (~labels.targets, _TRIALS_A_PAIR))
    ]
    weights, shared = SHARES[labels.kinds] / np.bincount(cells)[cells], labels.kinds >= SHARED_STEADY
    measures, worth = quality.measures(trials.pairs), np.array(support, np.float64)
    return GuardedCalibration.fit(measures, labels.targets, shared, weights, ordinary, worth, network)


def _has_both(trials: ScoredTrials) -> bool:
    return len(np.unique(trials.labels.targets[trials.ordinary])) == 2


def _cross_validate(
    quality: AudioQuality, trials: ScoredTrials, folds: Array, network: bool
) -> dict[str, float | None]:
    """Cllr on each fold's ordinary trials, under a calibration fitted on the trials of the other speakers."""
    ratios, targets = [], []
    for fold in np.unique(folds[trials.labels.speakers]):
        inside = folds[trials.labels.speakers] == fold
        tested, rest = trials[inside.all(axis=1) & trials.ordinary], trials[~inside.any(axis=1)]
        if not (_has_both(tested) and _has_both(rest)):
            return {"cllr": None, "min_cllr": None}
        ratios.append(_fit(quality, rest, network)(quality.measures(tested.pairs)))
        targets.append(tested.labels.targets)
    return {"cllr": cllr(join(ratios), join(targets)), "min_cllr": min_cllr(join(ratios), join(targets))}


def with_calibration(model: Model, trials: ScoredTrials, familiar: Described, folds: Array) -> Model:
    """A model from ``with_quality``, calibrated on ``trials``, and taking audio like the cuts ``familiar`` for that.

    ``folds`` gives each speaker's, for the cross-validated Cllr.
    """
    ordinary = trials.labels[trials.ordinary]
    if not (cross_session := bool(ordinary.cross_session[ordinary.targets].mean() > 0.5)):
        log.warning(
            "Most target trials are not known to cross sessions, so calibration assumes that other sessions will match "
            "less well than these do. Session folders or a 'session' column would let it measure that."
        )
    with stage("calibration"):
        quality = cast(AudioQuality, model.quality).familiar_with(familiar)
        network = all(isinstance(branch.tests, Embeddings) for branch in model.branches)
        calibration = _fit(quality, trials := _as_if_cross_session(trials), network)
        targets = trials[trials.ordinary & trials.labels.targets]
        described = {
            "speakers": len(np.unique(ordinary.speakers)),
            "targets": len(targets),
            "nontargets": len(ordinary) - len(targets),
            "cross_session": cross_session,
            "targets_accepted": float(
                np.mean(calibration(quality.measures(targets.pairs)) > Rule.of({}).threshold(calibration))
            ),
            **_cross_validate(quality, trials, folds, network),
        }
    if (accepted := cast(float, described["targets_accepted"])) < _FEW_ACCEPTED:
        log.warning(
            "With default settings this model will %s say 'same': of the true pairs among its %d calibration speakers, "
            "%.0f%% pass the threshold. Give it more speakers, best 20 or more with several sessions each, or start "
            "from "
            "the pretrained network.",
            "seldom" if accepted else "hardly ever",
            described["speakers"],
            100 * accepted,
        )
    kept = {name: value for name, value in model.description.items() if name != "adapted_to"}
    return replace(model, quality=quality, calibration=calibration, description=kept | {"calibration": described})
