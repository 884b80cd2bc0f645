"""The experiment that calibration is fitted on: which speakers are held out, their copies, and their trials."""

from dataclasses import dataclass

import numpy as np

from wienervox.arrays import Array
from wienervox.pipeline.branch import TrialPlan
from wienervox.pipeline.inputs import Groups
from wienervox.training.data import NONE, Labels, TrainingData, in_turns

FEWEST_SPEAKERS = 6  # with two cuts or more
_MOST_SPEAKERS, _MOST_CUTS = 120, 1200
_SPEAKERS_IN_CHANNEL = 5
_MOST_TARGETS, _MOST_NONTARGETS = 3000, 12000  # of one kind in one fold

# The kinds of trial, each with its share of the calibration.
PLAIN, SHORT, SEVERAL, SHARED_CHANNEL, ONE_DEGRADED, BOTH_DEGRADED = range(6)
SHARES = np.array([0.25, 0.15, 0.15, 0.25, 0.15, 0.05])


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
        return self.fold_count == 1 or bool((self.folds == NONE).mean() >= 0.6)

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
        used[own[in_turns(occasions[own], rng)][: min(_MOST_CUTS // len(speakers), 30)]] = True
    return HeldOut(fold_of[labels.speakers], used, occasions, cross_session)


def _shared_channels(labels: Labels, held: HeldOut, count: int, rng: np.random.Generator) -> list[Array]:
    """For each of ``count`` channels, two occasions of each of a few speakers who meet in trials."""
    used, groups = np.flatnonzero(held.used), []
    for anchor in rng.choice(used, count):
        peers = used[held.folds[used] == held.folds[anchor]]
        alike = peers[labels.genders[peers] == labels.genders[anchor]]
        peers = alike if len(np.unique(labels.speakers[alike])) > 1 else peers
        speakers = rng.permutation(np.unique(labels.speakers[peers]))[:_SPEAKERS_IN_CHANNEL]
        owns = [peers[labels.speakers[peers] == speaker] for speaker in speakers]
        groups.append(np.concatenate([own[in_turns(held.occasions[own], rng)[:2]] for own in owns]))
    return groups


def add_copies(data: TrainingData, held: HeldOut | None, *, degraded: bool, seed: int) -> TrainingData:
    """``data`` with short copies of the held-out cuts and, if ``degraded``, copies through simulated channels."""
    return data.with_copies(*plan_copies(data.labels, held, degraded=degraded, seed=seed)) if data.frames else data


def plan_copies(labels: Labels, held: HeldOut | None, *, degraded: bool, seed: int) -> tuple[Array, Array, Array]:
    """The cut, the most seconds and the channel of each of those copies."""
    rng = np.random.default_rng([seed, 3])
    groups: list[Array] = []
    labelled = np.flatnonzero(labels.speakers != NONE)
    if degraded and len(labelled):
        count = int(np.clip(len(labelled), 400, max(1600, len(labelled) // 4)))
        groups += list(np.resize(labelled[in_turns(labels.speakers[labelled], rng)], (count, 1)))
        groups += [] if held is None else _shared_channels(labels, held, int(np.clip(len(labelled) // 8, 50, 150)), rng)
    channels = np.repeat(np.arange(len(groups)) + seed * 10**7, [len(group) for group in groups])
    short = np.empty(0, int) if held is None else np.flatnonzero(held.used)
    seconds = np.concatenate(
        [
            np.repeat(rng.uniform(2.5, 20, len(groups)), [len(group) for group in groups]),
            np.exp(rng.uniform(np.log(1.0), np.log(8), len(short))),
        ]
    )
    return (
        np.concatenate([*groups, short]).astype(int),
        seconds,
        np.concatenate([channels, np.full(len(short), NONE)]).astype(int),
    )


@dataclass(frozen=True, eq=False)
class LabelledTrials:
    """T trials, with ``targets``, ``kinds`` and the two sides' ``speakers`` (T, 2)."""

    plan: TrialPlan
    targets: Array
    kinds: Array
    speakers: Array


def _models_of_several(
    rows: Array, speakers: Array, occasions: Array, cross_session: bool, rng: np.random.Generator
) -> list[Array]:
    """Groups of 2 to 8 cuts, each of which leaves its speaker an occasion to be tested on."""
    groups = []
    for anchor in rng.choice(rows, min(len(rows), 150), replace=False):
        own = rows[occasions[rows] == occasions[anchor]] if cross_session else rows[speakers[rows] == speakers[anchor]]
        if len(group := rng.permutation(own)[: min(rng.integers(2, 9), len(own) - (not cross_session))]) > 1:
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
    return np.select(conditions, [SHARED_CHANNEL, BOTH_DEGRADED, ONE_DEGRADED, SHORT, SEVERAL], PLAIN)


def fold_trials(labels: Labels, held: HeldOut, fold: int, seed: int) -> LabelledTrials:
    """Trials of every kind among one fold's cuts and their copies. Strangers are of one gender where that is known."""
    rng, occasions = np.random.default_rng([seed, 4, fold]), held.occasions[labels.origins]
    rows = np.flatnonzero((held.used & (held.folds == fold))[labels.origins])
    several = _models_of_several(rows[labels.original[rows]], labels.speakers, occasions, held.cross_session, rng)
    models = Groups(np.concatenate([rows, *several]), np.array([1] * len(rows) + [len(group) for group in several]))
    firsts = models.members[models.starts]
    same = labels.speakers[firsts][:, None] == labels.speakers[rows]
    overlap = np.logical_or.reduceat(occasions[models.members][:, None] == occasions[rows], models.starts)
    matched = ~same & (labels.genders[firsts][:, None] == labels.genders[rows])
    kinds, picked = _kinds(labels, firsts, models.sizes > 1, rows), []
    for pairs, most in ((same & ~overlap, _MOST_TARGETS), (matched if matched.any() else ~same, _MOST_NONTARGETS)):
        picked += [rng.permutation(np.flatnonzero(pairs & (kinds == kind)))[:most] for kind in range(len(SHARES))]
    first, second = np.divmod(np.concatenate(picked), len(rows))
    speakers = np.column_stack([labels.speakers[firsts[first]], labels.speakers[rows[second]]])
    return LabelledTrials(
        TrialPlan(models, first, rows[second], labels.genders), same[first, second], kinds[first, second], speakers
    )
