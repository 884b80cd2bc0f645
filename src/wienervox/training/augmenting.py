"""Which cuts are augmented, and how: through simulated channels for training, and shortened for calibration."""

import numpy as np

from wienervox.arrays import Array, join
from wienervox.audio.augmentation import channel_kind, choose_channels
from wienervox.audio.nuisances import WITH_SPEECH
from wienervox.training.data import NONE, Augmentation, Labels, in_turns
from wienervox.training.folds import HeldOut

_FEWEST, _USUAL = 400, 1100  # cuts through a channel of their own. A large corpus gets a quarter of its size
_FEWEST_SHARED, _MOST_SHARED = 96, 240  # channels that several held-out speakers share: a few of each kind at least
_SPEAKERS_IN_CHANNEL = 3
_OTHERS = 7  # cuts whose speech one channel can add, which is as many as babble has
_ALONE_SECONDS, _SHARED_SECONDS = (2.5, 16.0), (2.5, 20.0)  # the ranges of lengths through a channel
_SHORTEST, _LONGEST_SHORT = 1.0, 8.0  # and of the shortened cuts, from which calibration learns what duration does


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


def plan_augmentation(labels: Labels, held: HeldOut | None, *, channels: bool, seed: int) -> Augmentation:
    """Shortened versions of the cuts that are ``held`` out and, if ``channels``, cuts through simulated channels."""
    rng, labelled = np.random.default_rng([seed, 3]), np.flatnonzero(labels.speakers != NONE)
    short = np.empty(0, int) if held is None else np.flatnonzero(held.used)
    seconds = np.exp(rng.uniform(np.log(_SHORTEST), np.log(_LONGEST_SHORT), len(short)))
    shortened = Augmentation(short, seconds, np.full(len(short), NONE), np.full((len(short), _OTHERS), NONE))
    if not (channels and len(labelled)):
        return shortened
    alone = int(np.clip(len(labelled), _FEWEST, max(_USUAL, len(labelled) // 4)))
    shared = 0 if held is None else int(np.clip(len(labelled) // 5, _FEWEST_SHARED, _MOST_SHARED))
    groups = list(np.resize(labelled[in_turns(labels.speakers[labelled], rng)], (alone, 1)))  # one for each channel
    groups += [] if held is None else _shared_channels(labels, held, shared, rng)
    numbers = np.concatenate(choose_channels(alone, shared, seed))
    seconds = np.append(rng.uniform(*_ALONE_SECONDS, alone), rng.uniform(*_SHARED_SECONDS, shared))
    # The added voices are of people who are in no trial, if there are any.
    bystanders = (
        labelled if held is None or (held.folds[labelled] != NONE).all() else labelled[held.folds[labelled] == NONE]
    )
    speaks = np.array([channel_kind(number) in WITH_SPEECH for number in numbers.tolist()])
    others = np.where(speaks[:, None], rng.choice(bystanders, (len(groups), _OTHERS)), NONE)
    each = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return join([Augmentation(np.concatenate(groups), seconds[each], numbers[each], others[each]), shortened])
