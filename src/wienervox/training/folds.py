"""The experiment that calibration is fitted on: which speakers are held out, and their trials."""

from dataclasses import dataclass, replace

import numpy as np

from wienervox.arrays import Array, Rows
from wienervox.audio.augmentation import channel_kind
from wienervox.metrics.balance import balanced_trials
from wienervox.model.groups import Groups
from wienervox.model.trial_blocks import TrialPlan
from wienervox.training.data import NONE, Labels, in_turns

FEWEST_SPEAKERS = 6  # with two cuts or more
_MOST_SPEAKERS, _MOST_CUTS = 120, 1200  # held out. More would slow training, and hardly move the calibration
_CUTS_A_SPEAKER = 30
_SHARE_FOR_UBM = 0.6  # of the cuts. If that many are never held out, one UBM of them serves every fold
_MOST_FOREIGN = 0.5  # of the cuts. A model without a larger corpus would be too unlike the one that is kept
_MODELS_OF_SEVERAL, _MOST_ENROLLED = 150, 8  # in one fold, and the cuts of each
_MOST_TRIALS = 3000  # targets, and non-targets, of one kind in one fold

# The kinds of trial, each with its share of the calibration. In the last four both sides share something: a simulated
# channel that is steady, adds another person's words, or comes and goes; or a corpus that the model never met.
PLAIN, SHORT, SEVERAL, ONE_DEGRADED, BOTH_DEGRADED = range(5)
SHARED_STEADY, SHARED_INSERTED, SHARED_INTERMITTENT, FOREIGN = range(5, 9)
SHARES = np.array([0.4, 0.1, 0.08, 0.06, 0.03, 0.24, 0.05, 0.05, 0.05])
_SHARED_KINDS = dict.fromkeys(("prompt", "turns"), SHARED_INSERTED) | dict.fromkeys(
    ("events", "talker"), SHARED_INTERMITTENT
)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """For each original cut: its speaker's fold or NONE, whether it is ``used`` in trials, and its ``occasions``.

    A target's two sides never share an occasion. That is a session if ``cross_session``, and otherwise a cut.
    """

    folds: Array
    used: Array
    occasions: Array
    cross_session: bool

    @property
    def fold_count(self) -> int:
        """How many folds there are."""
        return int(self.folds.max()) + 1

    @property
    def shares_ubm(self) -> bool:
        """Whether other speakers suffice for the UBM. Then one UBM and one pass of statistics serve every fold."""
        return self.fold_count == 1 or bool((self.folds == NONE).mean() >= _SHARE_FOR_UBM)

    def speaker_folds(self, labels: Labels) -> Array:
        """One of two folds for each speaker: the one that they were held out in, where there are two."""
        folds, held = np.arange(labels.speakers.max() + 1) % 2, np.flatnonzero(self.folds != NONE)
        if self.fold_count == 2:
            folds[labels.speakers[held]] = self.folds[held]
        return folds


def _with_several(speakers: Array, occasions: Array) -> Array:
    known = (speakers != NONE) & (occasions != NONE)
    found, counts = np.unique(speakers[known][np.unique(occasions[known], return_index=True)[1]], return_counts=True)
    return np.asarray(found[counts > 1])


def hold_out(labels: Labels, folds: int, seed: int) -> HeldOut | None:
    """Deal the speakers who can give target trials into ``folds``. None if there are too few of them."""
    rng, cross_session = np.random.default_rng([seed, 2]), True
    occasions = labels.sessions
    if len(speakers := _with_several(labels.speakers, occasions)) < FEWEST_SPEAKERS:
        occasions, cross_session = labels.origins, False
        if len(speakers := _with_several(labels.speakers, occasions)) < FEWEST_SPEAKERS:
            return None
    speakers = rng.permutation(speakers)[:_MOST_SPEAKERS]
    gender_of = np.zeros(labels.speakers.max() + 1, int)
    gender_of[labels.speakers[labels.speakers != NONE]] = labels.genders[labels.speakers != NONE]
    fold_of = np.full(len(gender_of) + 1, NONE)  # the last is for NONE
    fold_of[speakers[np.argsort(gender_of[speakers], kind="stable")]] = np.arange(len(speakers)) % folds
    used = np.zeros(len(labels), bool)
    for speaker in speakers:
        own = np.flatnonzero((labels.speakers == speaker) & (occasions != NONE))
        used[own[in_turns(occasions[own], rng)][: min(_MOST_CUTS // len(speakers), _CUTS_A_SPEAKER)]] = True
    return HeldOut(fold_of[labels.speakers], used, occasions, cross_session)


def hold_out_corpus(labels: Labels, seed: int) -> HeldOut | None:
    """One fold with all of the smallest corpus that can give trials, and with its speakers' cuts in the others.

    None unless several corpora were given, and the rest could be trained on and calibrated alone.
    """

    def only(mask: Array) -> HeldOut | None:
        return hold_out(replace(labels, speakers=np.where(mask, labels.speakers, NONE)), 1, seed)

    sizes = np.bincount(labels.parts)
    voices = np.bincount(np.unique([labels.parts, labels.speakers], axis=1)[0])
    candidates = np.flatnonzero((voices >= FEWEST_SPEAKERS) & (sizes <= _MOST_FOREIGN * len(labels)))
    for part in candidates[np.argsort(sizes[candidates], kind="stable")]:
        own = labels.parts == part
        left_out = own | np.isin(labels.speakers, labels.speakers[own & (labels.speakers != NONE)])
        if (held := only(own)) and only(~left_out):
            return replace(held, folds=np.where(left_out, 0, NONE))
    return None


@dataclass(frozen=True, eq=False)
class TrialLabels(Rows):
    """What is known of T trials: their ``kinds``, their two ``speakers`` (T, 2), and whether they ``cross_session``."""

    kinds: Array
    speakers: Array
    cross_session: Array

    @property
    def targets(self) -> Array:
        """A mask (T,) of the trials whose sides are one speaker."""
        return np.asarray(self.speakers[:, 0] == self.speakers[:, 1])


def _models_of_several(
    rows: Array, speakers: Array, occasions: Array, cross_session: bool, rng: np.random.Generator
) -> list[Array]:
    """Groups of cuts, each of which leaves its speaker an occasion to be tested on."""
    groups = []
    for anchor in rng.choice(rows, min(len(rows), _MODELS_OF_SEVERAL), replace=False):
        own = rows[occasions[rows] == occasions[anchor]] if cross_session else rows[speakers[rows] == speakers[anchor]]
        if (
            len(
                group := rng.permutation(own)[
                    : min(rng.integers(2, _MOST_ENROLLED + 1), len(own) - (not cross_session))
                ]
            )
            > 1
        ):
            groups.append(group)
    return groups


def _kinds(labels: Labels, firsts: Array, several: Array, tests: Array) -> Array:
    channels = labels.channels[firsts][:, None], labels.channels[tests]
    degraded = (channels[0] != NONE).astype(np.int8) + (channels[1] != NONE)
    conditions = [
        (degraded == 2) & (channels[0] == channels[1]),
        degraded == 2,
        degraded == 1,
        ~labels.original[firsts][:, None] | ~labels.original[tests],
        several[:, None],
    ]
    shared = [_SHARED_KINDS.get(channel_kind(channel), SHARED_STEADY) for channel in channels[1].tolist()]
    return np.select(conditions, [np.array(shared), BOTH_DEGRADED, ONE_DEGRADED, SHORT, SEVERAL], PLAIN)


def fold_trials(labels: Labels, held: HeldOut, fold: int, seed: int) -> tuple[TrialPlan, TrialLabels]:
    """Trials of every kind among one fold's cuts and augmented cuts.

    Strangers are of one gender where that is known.
    """
    rng, occasions = np.random.default_rng([seed, 4, fold]), held.occasions[labels.origins]
    rows = np.flatnonzero((held.used & (held.folds == fold))[labels.origins])
    several = _models_of_several(rows[labels.original[rows]], labels.speakers, occasions, held.cross_session, rng)
    models = Groups(np.concatenate([rows, *several]), np.array([1] * len(rows) + [len(group) for group in several]))
    firsts = models.members[models.starts]
    same = labels.speakers[firsts][:, None] == labels.speakers[rows]
    overlap = np.logical_or.reduceat(occasions[models.members][:, None] == occasions[rows], models.starts)
    matched = ~same & (labels.genders[firsts][:, None] == labels.genders[rows])
    first, second = np.nonzero(same & ~overlap | (matched if matched.any() else ~same))
    kinds = _kinds(labels, firsts, models.sizes > 1, rows)[first, second]
    speakers = np.column_stack([labels.speakers[firsts[first]], labels.speakers[rows[second]]])
    by_kind = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    picked = np.concatenate(
        [own[balanced_trials(speakers[own, 0], speakers[own, 1], rng, _MOST_TRIALS, _MOST_TRIALS)] for own in by_kind]
    )
    plan = TrialPlan(models, first[picked], rows[second[picked]])
    return plan, TrialLabels(kinds[picked], speakers[picked], np.full(len(picked), held.cross_session))
