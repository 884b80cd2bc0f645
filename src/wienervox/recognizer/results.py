"""What verification and identification answer, and how that reads in a terminal or a notebook."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from html import escape
from typing import Any, Literal

from wienervox.recognizer.voiceprint import counted

ONE_SPEAKER = "Each side is taken to be one speaker. If a file holds more, choose with path:CHANNEL@START-END."
UNCALIBRATED = "This model is not calibrated, so its scores only rank. 'wienervox calibrate' lets it decide."


class Shown:
    """A dataclass that prints as labelled lines, and shows as a table in a notebook."""

    def _lines(self) -> Iterator[tuple[str, str]]:
        raise NotImplementedError

    def as_dict(self: Any) -> dict[str, Any]:
        """The fields, as ``--json`` prints them."""
        return asdict(self)

    def __repr__(self) -> str:
        lines = list(self._lines())
        width = max(len(label) for label, _ in lines)
        return "\n".join(f"{label:<{width}}  {text}" for label, text in lines)

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align: left">{1}</{0}>'.format
        rows = (f"<tr>{cell('th', escape(label))}{cell('td', escape(text))}</tr>" for label, text in self._lines())
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


def _in_words(llr: float) -> str:
    times = float(f"{math.exp(abs(llr)):.2g}")
    favoured, other = ("one speaker", "two") if llr > 0 else ("two speakers", "one")
    return f"{llr:+.2f} (natural log): about {times:,.10g} times as likely from {favoured} as from {other}"


@dataclass(frozen=True, repr=False, kw_only=True)
class Verification(Shown):
    """Whether a test and an enrollment are of one speaker. It is true only if the ``decision`` is ``same``.

    ``score`` is what ``Recognizer.score`` gives, and None if there was too little speech. ``llr`` is the same number
    if it is a natural-log likelihood ratio. The decision is ``same`` when that exceeds the ``threshold`` of the
    ``rule``. Seconds count speech alone.
    """

    decision: Literal["same", "different", "uncalibrated", "insufficient_speech"]
    score: float | None = None
    llr: float | None = None
    threshold: float | None
    rule: str
    test_seconds: float
    enrolled_seconds: float
    enrolled_cuts: int
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.decision == "same"

    def _lines(self) -> Iterator[tuple[str, str]]:
        yield "Decision", self.decision
        if self.llr is not None:
            yield "Log ratio", _in_words(self.llr)
        elif self.score is not None:
            yield "Score", f"{self.score:.4f}"
        if self.threshold is not None:
            yield "Threshold", f"{self.threshold:+.2f} ({self.rule})"
        enrolled = f"{self.enrolled_seconds:.1f} s enrolled in {counted(self.enrolled_cuts, 'cut')}"
        yield "Speech", f"{self.test_seconds:.1f} s in the test, {enrolled}"
        yield from (("Note", note) for note in self.notes)


@dataclass(frozen=True)
class Candidate:
    """An enrolled ``speaker``, with the ``score`` and ``llr`` that verifying against them would give."""

    speaker: str
    score: float
    llr: float | None


@dataclass(frozen=True, repr=False, kw_only=True)
class Identification(Shown):
    """Who of a gallery's speakers is in a test. It is true only if a ``speaker`` is named.

    ``candidates`` are the best few, best first, whether or not anyone is named. ``threshold`` allows for
    ``gallery_size``, and is None where the model can give none.
    """

    speaker: str | None = None
    decision: Literal["identified", "unknown", "gallery_too_large", "uncalibrated", "insufficient_speech"]
    candidates: tuple[Candidate, ...] = ()
    threshold: float | None
    rule: str
    gallery_size: int
    test_seconds: float
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.speaker is not None

    def _lines(self) -> Iterator[tuple[str, str]]:
        yield "Decision", self.decision
        if self.speaker is not None:
            yield "Speaker", self.speaker
        for rank, candidate in enumerate(self.candidates):
            label = "Scores" if candidate.llr is None else "Log ratios"
            yield "" if rank else label, f"{candidate.score:+6.2f}  {candidate.speaker}"
        if self.threshold is not None:
            yield "Threshold", f"{self.threshold:+6.2f}  ({self.rule}; {counted(self.gallery_size, 'speaker')})"
        yield "Speech", f"{self.test_seconds:.1f} s in the test"
        yield from (("Note", note) for note in self.notes)
