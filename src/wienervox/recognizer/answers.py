"""What verification answers, and how that reads in a terminal or a notebook."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from html import escape
from typing import Any, Literal

from wienervox.recognizer.voiceprint import counted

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

    Attributes
    ----------
    decision
        ``same`` if the log ratio exceeds the threshold, ``different`` if the ratio is under 1/10, and ``inconclusive``
        in between. The others say why there is no ratio.
    score
        What ``Recognizer.score`` gives, or None if a side could not be scored.
    llr
        The same number if it is a natural-log likelihood ratio, and otherwise None.
    threshold, rule
        The log ratio that ``same`` needs under that rule; None if the model is not calibrated.
    test_seconds, enrolled_seconds, enrolled_cuts
        The speech on each side, without pauses, and the number of different recordings that were enrolled.
    notes
        What held the ratio back, and what would help.
    """

    decision: Literal["same", "inconclusive", "different", "uncalibrated", "insufficient_speech", "several_voices"]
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
