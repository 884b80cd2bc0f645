"""From a test's scores against a gallery's speakers to the answer of ``identify``."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

from wienervox.errors import AudioError, InputError, InsufficientSpeechError, SeveralVoicesError
from wienervox.gallery.ranking import Lineup
from wienervox.model.model import Model, Side
from wienervox.recognizer.answers import UNCALIBRATED, Shown
from wienervox.recognizer.decisions import DIFFERENT_BELOW, Rule
from wienervox.recognizer.verification import explained_scores, obstacle_decision
from wienervox.recognizer.voiceprint import counted
from wienervox.scoring.calibration import Calibration


@dataclass(frozen=True)
class Candidate:
    """An enrolled ``speaker``, with the ``score`` and ``llr`` that verifying against them would give."""

    speaker: str
    score: float
    llr: float | None


@dataclass(frozen=True, repr=False, kw_only=True)
class Identification(Shown):
    """Who of a gallery's speakers is in a test. It is true only if a ``speaker`` is named.

    Attributes
    ----------
    speaker
        The best candidate, if the ``decision`` is ``identified``.
    decision
        ``unusable`` occurs only for a recording of a corpus. ``notes`` then give the cause.
    candidates
        The best few, best first, whether or not anyone is named.
    threshold, rule, gallery_size
        The log ratio that a name needs under that rule among that many speakers; None if the model can give none.
    prior_needed
        If nobody is named though the evidence favours the best candidate, the ``prior`` that would name them.
    test_seconds
        The speech in the test, without pauses.
    notes
        What held the answer back, and what would help.
    """

    speaker: str | None = None
    decision: Literal[
        "identified",
        "inconclusive",
        "unknown",
        "gallery_too_large",
        "uncalibrated",
        "insufficient_speech",
        "several_voices",
        "unusable",
    ]
    candidates: tuple[Candidate, ...] = ()
    threshold: float | None
    rule: str
    gallery_size: int
    prior_needed: float | None = None
    test_seconds: float
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.speaker is not None

    def _lines(self) -> Iterator[tuple[str, str]]:
        yield "Decision", self.decision
        if self.speaker is not None:
            yield "Speaker", self.speaker
        label = {"uncalibrated": "Scores", "gallery_too_large": "Shortlist"}.get(self.decision, "Log ratios")
        for rank, candidate in enumerate(self.candidates):
            yield "" if rank else label, f"{candidate.score:+6.2f}  {candidate.speaker}"
        if self.threshold is not None:
            yield "Threshold", f"{self.threshold:+6.2f}  ({self.rule}; {counted(self.gallery_size, 'speaker')})"
        yield "Speech", f"{self.test_seconds:.1f} s in the test"
        yield from (("Note", note) for note in self.notes)


def _prior_needed(rule: Rule, llr: float, size: int) -> float:
    """The lowest prior at which that ratio names one of ``size`` speakers at the rule's costs, rounded up."""
    odds = size * rule.cost.false_alarm / (rule.cost.miss * math.exp(llr))
    scale = 10 ** (1 - math.floor(math.log10(min(odds, 1) / (1 + odds))))  # two digits of the prior, or of 1 less it
    return float((math.floor(scale * odds / (1 + odds)) + 1) / scale)


@dataclass(frozen=True)
class Judge:
    """Decides by one ``rule`` among ``size`` speakers, and shows the ``top`` candidates.

    Raises ``InputError`` if ``top`` is under 1, or if the ``calibration`` cannot support the rule at all.
    """

    calibration: Calibration | None
    rule: Rule
    size: int
    top: int

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError(f"The number of candidates to show is {self.top}. Give 1 or more.")
        _ = self.threshold

    @cached_property
    def threshold(self) -> float:
        """What the best log ratio must exceed. It is infinite if nothing can."""
        return self.rule.threshold(self.calibration, self.size) if self.calibration and self.size else math.inf

    def _answer(self, seconds: float) -> "partial[Identification]":
        threshold = self.threshold if math.isfinite(self.threshold) else None
        return partial(
            Identification, threshold=threshold, rule=str(self.rule), gallery_size=self.size, test_seconds=seconds
        )

    def unscored(self, cause: AudioError, seconds: float) -> Identification:
        """The answer for a test with that many ``seconds`` of speech, which cannot be scored."""
        heard = isinstance(cause, InsufficientSpeechError | SeveralVoicesError)
        return self._answer(seconds)(decision=obstacle_decision(cause) if heard else "unusable", notes=(str(cause),))

    def decide(self, names: Sequence[str], scores: Sequence[float], seconds: float) -> Identification:
        """The answer for a test with that many ``seconds``, from its best speakers' ``names`` and ``scores``."""
        candidates = [
            Candidate(name, score, score if self.calibration else None)
            for name, score in zip(names, scores, strict=True)
        ]
        answer = partial(self._answer(seconds), candidates=tuple(candidates[: self.top]))
        if not candidates:
            return answer(decision="unknown", notes=("Nobody is enrolled in this gallery.",))
        if self.calibration is None:
            return answer(decision="uncalibrated", notes=(UNCALIBRATED,))
        if scores[0] > self.threshold:
            several = ("More than one speaker passes, and the best is named. See 'wienervox gallery duplicates'.",)
            passed = sum(score > self.threshold for score in scores)
            return answer(speaker=names[0], decision="identified", notes=several if passed > 1 else ())
        prior = _prior_needed(self.rule, scores[0], self.size) if scores[0] > 0 else None
        hint = [f"A prior of {prior:.12g} or more that the speaker is enrolled would name {names[0]}."] if prior else []
        if self.size > (capacity := self.rule.capacity(self.calibration)):
            note = (
                f"Under this rule the model can name one among {counted(capacity, 'speaker')} at most, so the answer "
                "is the shortlist, with its log ratios."
            )
            return answer(decision="gallery_too_large", prior_needed=prior, notes=(note, *hint))
        decision: Literal["unknown", "inconclusive"] = "unknown" if scores[0] < DIFFERENT_BELOW else "inconclusive"
        return answer(decision=decision, prior_needed=prior, notes=tuple(hint))

    def identify(self, model: Model, lineup: Lineup, tests: Side, seconds: Sequence[float]) -> list[Identification]:
        """The answer for each of the ``tests``, which have those ``seconds`` of speech."""
        answers, (scores, numbers) = [], lineup.rank(model, tests, max(self.top, 2))
        notes = explained_scores(model, lineup.speakers(numbers[:, 0]), tests)[1] if self.size else [()] * len(tests)
        for row, (own, best) in enumerate(zip(scores.tolist(), numbers.tolist(), strict=True)):
            answer = self.decide(list(map(lineup.name, best)), own, seconds[row])
            answers.append(replace(answer, notes=(*answer.notes, *notes[row])))
        return answers
