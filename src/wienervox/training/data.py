"""The training cuts: their labels and their rows, and the augmented cuts that are made of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from wienervox.arrays import Array, Rows, join, parts_of
from wienervox.audio.augmentation import has_other_voice
from wienervox.corpus.corpus import Corpus
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import GENDERS, Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, Problems, encode_corpus, encode_sources
from wienervox.encoders.signatures import Signatures, signatures_of
from wienervox.encoders.sources import Augmented
from wienervox.errors import InputError, TrainingError
from wienervox.progress import log
from wienervox.storage.work import Work

NONE = -1
_MOST_UNUSABLE = 0.25  # of the cuts; past this, a model of the rest would mislead


@dataclass(frozen=True, eq=False)
class Labels(Rows):
    """Integers for each of N cuts. ``speakers`` and ``sessions`` are NONE where unknown.

    ``parts`` numbers the corpora that were given. An augmented cut has the row of the cut that it was made of in
    ``origins``, where an original has its own. ``channels`` is its simulated channel, or NONE if it was only shortened.
    """

    speakers: Array
    sessions: Array
    genders: Array
    parts: Array
    origins: Array
    channels: Array

    @property
    def trainable(self) -> Array:
        """A mask of the cuts to train on. Shortened cuts, and those with another voice, are only for calibration."""
        alone = [channel != NONE and not has_other_voice(channel) for channel in self.channels.tolist()]
        return np.asarray(self.original | alone)

    @property
    def original(self) -> Array:
        """A mask of the cuts that are not augmented."""
        return np.asarray(self.origins == np.arange(len(self)))


def in_turns(groups: Array, rng: np.random.Generator) -> Array:
    """A random order of the rows that takes one of each of ``groups`` (N,) before a second of any."""
    shuffled = rng.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    turns = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return np.asarray(order[np.lexsort((rng.random(len(order)), turns))])


def _numbered(labels: Sequence[Hashable | None]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([NONE if label is None else numbers.setdefault(label, len(numbers)) for label in labels], np.int64)


def label_cuts(corpus: Corpus) -> Labels:
    """The labels of a corpus."""
    cuts = corpus.cuts
    return Labels(
        _numbered([cut.speaker for cut in cuts]),
        _numbered([None if cut.session is None else (cut.speaker, cut.session) for cut in cuts]),
        np.array([GENDERS[cut.gender] for cut in cuts], np.int8),
        _numbered([cut.part for cut in cuts]),
        np.arange(len(cuts)),
        np.full(len(cuts), NONE),
    )


@dataclass(frozen=True, eq=False)
class Augmentation(Rows):
    """A cuts to make: the first ``seconds`` of the cuts at ``origins``, through simulated ``channels`` or NONE.

    ``others`` (A, K) are the cuts whose speech a channel adds, or NONE if it adds none.
    """

    origins: Array
    seconds: Array
    channels: Array
    others: Array


def is_coarse(encoders: Sequence[AnyEncoder]) -> bool:
    """Whether training keeps its frames and statistics in half precision.

    It does for a fusion of front ends, which has several times as many. A system by itself stays exact, as a baseline.
    """
    return sum(encoder.gives == "frames" for encoder in encoders) > 1


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The usable cuts of ``corpus``, followed by any augmented ones.

    Attributes
    ----------
    labels, cuts
        Their labels, and their rows under ``encoders``.
    signatures
        Those of the corpus's own cuts, (cuts, 32).
    skipped
        The cause for each id that was left out.
    """

    corpus: Corpus
    labels: Labels
    encoders: Sequence[AnyEncoder]
    cuts: Encoded
    signatures: Array
    work: Work
    skipped: dict[str, str]

    @classmethod
    def load(cls, corpus: Corpus, encoders: Sequence[AnyEncoder], work: Work) -> Self:
        """Encode ``corpus``. Unusable cuts are listed and left out, and too many of them are a ``TrainingError``."""
        work = replace(work, coarse=is_coarse(encoders))
        signing = [Signatures(encoders[0].front_end)] * bool(corpus.sources)
        cuts, problems = encode_corpus(corpus, [*encoders, *signing], work, "Features")
        data = cls(corpus, label_cuts(corpus), encoders, cuts, signatures_of(cuts, encoders[0]), work, {})
        return replace(data, skipped=_skipped(corpus, problems)).select(
            np.setdiff1d(range(len(corpus)), list(problems))
        )

    def select(self, rows: Array) -> Self:
        """Those cuts of data that is not augmented yet, with their labels numbered anew."""
        corpus, cuts = self.corpus.select(rows), self.cuts.select(rows)
        return replace(self, corpus=corpus, labels=label_cuts(corpus), cuts=cuts, signatures=self.signatures[rows])

    def in_corpora(self, names: Sequence[str] | None) -> Array:
        """A mask of the cuts that come from the corpora of those ``names``; of all cuts for None."""
        if names is None:
            return np.ones(len(self.labels), bool)
        parts = list(dict.fromkeys(cut.part for cut in self.corpus.cuts))
        chosen = []
        for name in names:
            found = [number for number, part in enumerate(parts) if Path(name) in (Path(part), Path(Path(part).name))]
            if not found:
                raise InputError(f"The settings name the corpus {name!r}, which is not one of: {', '.join(parts)}.")
            chosen += found
        return np.isin(self.labels.parts, chosen)

    def augmented(self, plan: Augmentation) -> Self:
        """This data and the cuts of ``plan``, less those in which no speech is left. Embeddings cannot be augmented."""
        if not (len(plan) and (sources := self.corpus.sources)):
            return self
        made = [
            Augmented(
                sources[row],
                seconds,
                None if channel == NONE else channel,
                tuple(sources[other] for other in others if other != NONE),
            )
            for row, seconds, channel, others in zip(*(column.tolist() for column in parts_of(plan)), strict=True)
        ]
        cuts, _ = encode_sources(made, self.encoders, self.work, "Augmentation")
        kept = np.flatnonzero(cuts.seconds >= SHORTEST_SIDE)
        labels = replace(self.labels[plan.origins[kept]], channels=plan.channels[kept])
        cuts = replace(cuts.select(kept), genders=labels.genders)
        return replace(self, labels=join([self.labels, labels]), cuts=Encoded.joined([self.cuts, cuts]))


def _skipped(corpus: Corpus, problems: Problems) -> dict[str, str]:
    skipped = {corpus.cuts[row].id: str(cause) for row, cause in problems.items()}
    if len(skipped) > max(_MOST_UNUSABLE * len(corpus), len(corpus) > 1):
        raise TrainingError(
            f"{len(skipped):,} of the {len(corpus):,} cuts of {corpus.name} are unusable, and a model of the "
            "rest would mislead. 'wienervox check' lists them all; correct or remove them. "
            f"The first: {next(iter(skipped.values()))}"
        )
    for cut, cause in skipped.items():
        log.warning("Skipped %s: %s", cut, cause)
    return skipped
