"""``find``: diarize each recording of a corpus, and score every voice against one person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.result_table import write_table
from wienervox.corpus.text import PathLike
from wienervox.diarization.spoken import Voice, find_voices
from wienervox.encoders.passes import SHORTEST_SIDE, check_corpus, encode_sources
from wienervox.errors import AudioError, ModelError
from wienervox.model.groups import Groups
from wienervox.model.model import Model, Side
from wienervox.model.planning import check_usable
from wienervox.progress import log, stage, track
from wienervox.recognizer.answers import UNCALIBRATED
from wienervox.recognizer.decisions import Rule, RuleOptions
from wienervox.recognizer.diarizing import SCORED_SECONDS
from wienervox.recognizer.voiceprint import Voiceprint, counted, window_encoder
from wienervox.runtime.parallel import map_threads
from wienervox.storage.outputs import check_output

COLUMNS = ("id", "path", "start", "end", "llr")
# Whoever searches has some reason to. With this prior, at most one search in nine finds a stranger, if ratios are true.
_SEARCH_PRIOR = 0.1
_SHOWN = 10  # voices in a summary
_NEAR_BOUND = 0.5  # a log ratio this near to the highest that a calibration gives is as good as that


class Match(NamedTuple):
    """One turn, from ``start`` to ``end`` in seconds of the file at ``path``, with the ``llr`` of its whole voice."""

    id: str
    path: str
    start: float
    end: float
    llr: float


class ScoredVoice(NamedTuple):
    """A ``voice`` of the recording with that ``id``, and its natural-log likelihood ratio for being the person's."""

    id: str
    voice: Voice
    llr: float

    @property
    def path(self) -> str:
        """The file, with its channel if it has several."""
        source = self.voice.source
        return str(replace(source, spans=())) if isinstance(source, Source) else ""

    def __str__(self) -> str:
        return f"  {self.llr:+6.2f}  {self.id}: {self.voice.seconds:.1f} s, from {self.voice.turns[0, 0]} s on"


@dataclass(frozen=True, eq=False, repr=False)
class Matches:
    """What a search of a ``corpus`` found. It is a sequence of each ``Match``, best first.

    Attributes
    ----------
    voices
        Every voice that was scored, best first, whether it passed or not.
    threshold
        What a voice had to reach. It allows for the number of voices.
    skipped
        The cause for each recording that ``skip_bad`` left out.
    """

    corpus: Corpus
    voices: Sequence[ScoredVoice]
    threshold: float
    skipped: dict[str, str]

    @property
    def passed(self) -> list[ScoredVoice]:
        """The voices that are taken for the person's."""
        return [each for each in self.voices if each.llr >= self.threshold]

    def __iter__(self) -> Iterator[Match]:
        for each in self.passed:
            yield from (Match(each.id, each.path, start, end, each.llr) for start, end in each.voice.turns.tolist())

    def __len__(self) -> int:
        return sum(len(each.voice.turns) for each in self.passed)

    def __getitem__(self, number: int) -> Match:
        return list(self)[number]

    def __repr__(self) -> str:
        passed, searched = self.passed, counted(len(self.corpus) - len(self.skipped), "recording")
        lines = [f"{len(passed):,} of {counted(len(self.voices), 'voice')} in {searched} reach {self.threshold:+.2f}."]
        lines += map(str, passed[:_SHOWN])
        lines += [f"  and {len(passed) - _SHOWN:,} more"] * (len(passed) > _SHOWN)
        if near := [each for each in self.voices[len(passed) :][:_SHOWN] if each.llr > 0]:
            lines += ["These fall short, but are more like the person than like a stranger:", *map(str, near)]
        return "\n".join(lines)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a row for each ``Match``, in a CSV or TSV table that only its owner can read.

        Parameters
        ----------
        path
            The file to write.
        force
            Replace a file of another kind too. The recordings are never replaced.

        Raises
        ------
        InputError
            If a file that must be kept is in the way.
        """
        check_output(path, "table", self.corpus, force=force, header=COLUMNS)
        write_table(path, COLUMNS, (match._replace(llr=round(match.llr, 3)) for match in self))


def search_rule(options: RuleOptions) -> Rule:
    """The rule that ``options`` describe, with the prior of a search unless they give one or a false-accept rate."""
    given = options.get("prior") is not None or options.get("false_accept_rate") is not None
    return Rule.of(options if given else options | RuleOptions(prior=_SEARCH_PRIOR))


def _search(model: Model, person: Side, source: Source | Samples) -> list[tuple[Voice, float]] | AudioError:
    """The voices of one recording that have enough speech for a score, with their scores; or why it is unusable."""
    encoder = window_encoder(model)
    try:
        voices = [voice for _, voice in find_voices(encoder, source)]
    except AudioError as error:
        return error
    if not voices:
        return []
    cuts, _ = encode_sources([voice.audio(encoder, SCORED_SECONDS) for voice in voices], model.test_encoders)
    if not len(rows := np.flatnonzero(cuts.seconds >= SHORTEST_SIDE)):
        return []
    scores = model.score(person, model.prepare(cuts, rows), np.zeros_like(rows), np.arange(len(rows)))
    return [(voices[row], score) for row, score in zip(rows.tolist(), scores.tolist(), strict=True)]


def find(model: Model, rule: Rule, person: Voiceprint, corpus: Corpus, skip_bad: bool) -> Matches:
    """What ``Recognizer.find`` returns."""
    check_corpus(corpus, window_encoder(model))
    if (calibration := model.calibration) is None:
        raise ModelError(UNCALIBRATED)
    alone = rule.threshold(calibration)  # a rule that cannot be met is refused before the work
    search = partial(_search, model, model.enroll(person.cuts, Groups.of_sizes([len(person)])))
    sources, voices, problems = cast(Sequence[Source | Samples], corpus.sources), [], {}
    with stage("searching"):
        for row, found in enumerate(track(map_threads(search, sources), "Searching", len(sources))):
            if not isinstance(found, AudioError):
                voices += [ScoredVoice(corpus.cuts[row].id, *each) for each in found]
            elif skip_bad:
                problems[row] = found
            else:
                check_usable(corpus, {row: found}, skip_bad)
    threshold, highest = rule.threshold(calibration, max(len(voices), 1)), float(calibration.bounds[1])
    if threshold > highest - _NEAR_BOUND:
        log.warning(
            "Among %s, this rule asks for more than the model's highest log ratio, %+.2f. The voices near that are "
            "listed, and some may be strangers. Listen to them, or calibrate on more speakers.",
            counted(len(voices), "voice"),
            highest,
        )
        threshold = max(alone, highest - _NEAR_BOUND)
    voices.sort(key=lambda each: -each.llr)
    return Matches(corpus, voices, threshold, check_usable(corpus, problems, skip_bad))
