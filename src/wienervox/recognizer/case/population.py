"""Cutting a reference population to be like the two sides of a case, and pairing the cuts into T trials."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.reader import read_pieces
from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus, Cut
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.encoded import GENDERS, UNKNOWN, Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, Problems, check_speech, encode_sources
from wienervox.encoders.piece import AudioPiece
from wienervox.encoders.signatures import Signatures, recognized
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.errors import AudioError, InputError
from wienervox.model.groups import Groups
from wienervox.model.trial_blocks import TrialPlan
from wienervox.recognizer.case.sound import Band

MAX_SPEAKERS = 200  # trials grow with the square of the speakers, so a larger population is sampled
MAX_SECONDS = 120.0  # of speech in a side's stand-in, which bounds the time that a speaker takes
_MAX_PARTS = 8  # of a stand-in for the known recordings; more cuts than this hardly change how a model scores
_STARTS = 3  # sessions of each speaker at which stand-ins start. More speakers narrow an interval, more cuts hardly
_ENOUGH = 0.75  # of the speech that is wanted. A session with less is joined to the speaker's next one
_BAND_SPEAKERS = 15  # whose first cuts show the population's band

Sessions = list[list[tuple[int, Cut]]]  # one speaker's cuts in each session, with their numbers in the corpus


def sessions_by_speaker(corpus: Corpus) -> dict[str, Sessions]:
    """At most ``MAX_SPEAKERS`` speakers, drawn with a fixed seed. Without a label, a file is a session."""
    found: dict[str, dict[object, list[tuple[int, Cut]]]] = {}
    for number, cut in enumerate(corpus.cuts):
        if cut.speaker is None:
            raise InputError(f"{cut.id} of {corpus.name} has no speaker. Label every cut of the population.")
        session = cut.session or (cut.source.path if isinstance(cut.source, Source) else number)
        found.setdefault(cut.speaker, {}).setdefault(session, []).append((number, cut))
    names = sorted(found)
    chosen = np.sort(np.random.default_rng(0).permutation(len(names))[:MAX_SPEAKERS])
    return {names[index]: list(found[names[index]].values()) for index in chosen}


def population_band(speakers: Sequence[Sessions], front_end: FrontEnd) -> Band:
    """The typical band of the population's recordings."""
    bands = []
    for sessions in speakers[:: len(speakers) // _BAND_SPEAKERS + 1]:
        with suppress(AudioError):  # such a cut is reported when it is needed for a trial
            source = cast(Source | Samples, sessions[0][0][1].source)
            piece = AudioPiece(next(read_pieces(source, front_end.rate, 20)), front_end.rate)
            bands += [Band.of(piece, speech)] if (speech := piece.speech(front_end)).any() else []
    return Band.typical(bands or [Band(0, front_end.rate // 2)])


class Part(NamedTuple):
    """The ``seconds`` of speech and the ``band`` of one recording of the case."""

    seconds: float
    band: Band


def affordable(parts: Sequence[Part]) -> list[Part]:
    """The longest few of a side's ``parts``, with its speech in all, or ``MAX_SECONDS`` if that is less."""
    kept = sorted(parts, key=lambda part: -part.seconds)[:_MAX_PARTS]
    scale = min(sum(part.seconds for part in parts), MAX_SECONDS) / sum(part.seconds for part in kept)
    return [Part(part.seconds * scale, part.band) for part in kept]


@dataclass(frozen=True, eq=False)
class Pattern:
    """What each speaker is cut to: the ``known`` recordings and the ``questioned`` one.

    ``signatures`` are those of the model's training recordings, if it has them.
    """

    known: list[Part]
    questioned: Part
    front_end: FrontEnd
    encoders: list[AnyEncoder]
    signatures: Array | None


@dataclass(frozen=True, eq=False)
class StandIn:
    """One speaker's ``cuts`` in the place of the ``known`` side or the questioned one, from those ``sessions``."""

    known: bool
    sessions: frozenset[int]
    cuts: Encoded


@dataclass(eq=False)
class Speaker:
    """What one speaker gave: the corpus's cuts that were ``read``, and whether the model was ``trained_on`` any."""

    name: str
    gender: int
    stand_ins: list[StandIn] = field(default_factory=list)
    read: list[int] = field(default_factory=list)
    problems: Problems = field(default_factory=dict)
    trained_on: bool = False


class _Cutter:
    """Takes speech from one speaker's sessions. Only the cuts that are needed are decoded, each once."""

    def __init__(self, speaker: Speaker, sessions: Sessions, pattern: Pattern) -> None:
        self.speaker, self.sessions, self.pattern = speaker, sessions, pattern
        self._decoded: dict[int, list[tuple[Array, Array]]] = {}

    def _decode(self, number: int, cut: Cut) -> list[tuple[Array, Array]]:
        """The pieces at the start of a cut, as samples (T, hop) whose speech has unit power, and their masks (T,)."""
        front_end, known, pieces = self.pattern.front_end, self.pattern.signatures, []
        frames, signature = 0, np.zeros(1, np.float32)
        try:
            for samples in read_pieces(cast(Source | Samples, cut.source), front_end.rate):
                piece = AudioPiece(samples, front_end.rate)
                speech, signature = piece.speech(front_end), signature + Signatures(front_end).encode(piece)
                if speech.any():
                    rows = samples[: len(speech) * (hop := front_end.rate // FRAME_RATE)].reshape(-1, hop)
                    pieces.append((rows / (rows[speech].std() + np.float32(1e-20)), speech))
                if (frames := frames + int(speech.sum())) >= 2 * MAX_SECONDS * FRAME_RATE:
                    break
            check_speech(cut.source, frames)
        except AudioError as error:
            self.speaker.problems[number] = error
            return []
        self.speaker.read.append(number)
        if known is not None and recognized(Signatures.rows([signature[None]], np.ones(1)), known)[0]:
            self.speaker.trained_on = True
        return pieces

    def _pieces(self, session: int) -> Iterator[tuple[Array, Array]]:
        for number, cut in self.sessions[session]:
            if number not in self._decoded:
                self._decoded[number] = self._decode(number, cut)
            yield from self._decoded[number]

    def take(self, start: int, parts: Sequence[Part], copies: int) -> Iterator[tuple[frozenset[int], list[Samples]]]:
        """Up to that many ``copies`` of ``parts`` from session ``start`` on, each with the sessions that it drew on.

        At most half of the speaker's sessions are drawn on, so that the rest can be compared with them. If those have
        too little speech, there is one copy, whose parts are all shorter.
        """
        lengths = np.array([part.seconds for part in parts]) * FRAME_RATE
        pieces, used, frames = [], set(), 0
        for step in range(max(len(self.sessions) // 2, 1)):
            if frames >= _ENOUGH * lengths.sum():
                break
            used.add(session := (start + step) % len(self.sessions))
            for piece in self._pieces(session):
                pieces.append(piece)
                if (frames := frames + int(piece[1].sum())) >= copies * lengths.sum():
                    break
        if not frames:
            return
        rows, speech = (np.concatenate(column) for column in zip(*pieces, strict=True))
        lengths = np.tile(lengths * min(frames / lengths.sum(), 1), np.clip(int(frames / lengths.sum()), 1, copies))
        cuts = np.split(rows, np.searchsorted(speech.cumsum(), lengths.cumsum().round()) + 1)[:-1]
        rate = self.pattern.front_end.rate
        for first in range(0, len(cuts), len(parts)):
            paired = zip(parts, cuts[first:], strict=False)
            yield frozenset(used), [Samples(part.band.limit(cut.ravel(), rate), rate) for part, cut in paired]


def cut_speaker(cuts: list[tuple[int, int, Cut]], pattern: Pattern) -> Speaker:
    """Encode one speaker's stand-ins. ``cuts`` are all of theirs, each after its session and its number."""
    sessions: Sessions = [[] for _ in range(cuts[-1][0] + 1)]
    for session, number, cut in cuts:
        sessions[session].append((number, cut))
    genders = {cut.gender for *_, cut in cuts} - {None}
    speaker = Speaker(str(cuts[0][2].speaker), GENDERS[genders.pop()] if len(genders) == 1 else UNKNOWN)
    cutter, starts = _Cutter(speaker, sessions, pattern), min(len(sessions), _STARTS)
    for start in range(starts):
        for known, parts, copies in (True, pattern.known, 1), (False, [pattern.questioned], 2):
            for used, sources in cutter.take(start * len(sessions) // starts, parts, copies):
                encoded, problems = encode_sources(sources, pattern.encoders)
                encoded = encoded.select(np.setdiff1d(np.arange(len(sources)), list(problems)))
                if encoded.seconds.sum() >= SHORTEST_SIDE:
                    speaker.stand_ins.append(StandIn(known, used, encoded))
    return speaker


@dataclass(frozen=True, eq=False)
class Trials:
    """The population's trials: ``plan`` on ``cuts``.

    Attributes
    ----------
    names
        Of the speakers, by their numbers.
    model_speakers, test_speakers
        Of the M stand-ins for the known side, (M,), and of the B for the questioned one, (B,).
    tests
        The rows (B,) of the latter in ``cuts``.
    """

    cuts: Encoded
    plan: TrialPlan
    names: list[str]
    model_speakers: Array
    test_speakers: Array
    tests: Array

    @property
    def speakers(self) -> Array:
        """The two speakers of each trial, (2, T)."""
        tests = np.searchsorted(self.tests, self.plan.test_rows)
        return np.stack([self.model_speakers[self.plan.model_rows], self.test_speakers[tests]])


def pair_up(speakers: Sequence[Speaker]) -> Trials | None:
    """Every stand-in for the known side against every one for the questioned side, or None if a side has none.

    Left out are stand-ins with under half of the usual speech, pairs of one speaker that share a session, and pairs of
    different genders. All three would make the case look stronger, or weaker, than its like.
    """
    sides = []
    for known in True, False:
        found = [(who, each) for who, own in enumerate(speakers) for each in own.stand_ins if each.known == known]
        if not found:
            return None
        usual = np.median([each.cuts.frames.sum() for _, each in found])
        sides.append([(who, each) for who, each in found if each.cuts.frames.sum() >= usual / 2])
    models, tests = ([each for _, each in side] for side in sides)
    first, second = (np.array([who for who, _ in side]) for side in sides)
    genders = np.array([speaker.gender for speaker in speakers])
    own, other = genders[first][:, None], genders[second]
    wanted = (own == other) | (own == UNKNOWN) | (other == UNKNOWN)
    for model, test in np.argwhere(first[:, None] == second):
        wanted[model, test] = not models[model].sessions & tests[test].sessions
    groups = Groups.of_sizes([len(each.cuts) for each in models])
    rows, (model_rows, places) = len(groups.members) + np.arange(len(tests)), np.nonzero(wanted)
    cuts, plan = Encoded.joined([each.cuts for each in models + tests]), TrialPlan(groups, model_rows, rows[places])
    return Trials(cuts, plan, [speaker.name for speaker in speakers], first, second, rows)
