"""Where a cut's audio is: in a file, in a command's output, or in memory."""

import math
import os
import re
from dataclasses import dataclass
from typing import TypeAlias

from wienervox.arrays import Array
from wienervox.errors import AudioError

Span: TypeAlias = tuple[float, float]

_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}
_CHANNEL = re.compile(r"(.+):([A-Za-z]|left|right|\d{1,3})", re.IGNORECASE)
_SECONDS = r"\s*(\d+\.?\d*|\.\d+)\s*"
_SPAN = re.compile(f"{_SECONDS}-(?:{_SECONDS})?")
_LIKE_SPANS = re.compile(r"[\d\s.,:-]*-[\d\s.,:-]*")


@dataclass(frozen=True, slots=True)
class Source:
    """Audio in a file.

    ``channel`` counts from 0; None lets the reader choose. ``spans`` are (start, end) in seconds and are joined into
    one cut; an end of ``math.inf`` is the recording's end. ``via_rate`` is a rate that the audio passes through, and
    so loses the band above it. With ``is_command``, ``path`` is a shell command that prints the audio.
    """

    path: str
    channel: int | None = None
    spans: tuple[Span, ...] = ()
    via_rate: int | None = None
    is_command: bool = False

    def __str__(self) -> str:
        """The form that ``parse_audio`` reads."""
        channel = (
            "" if self.channel is None else ":" + ("AB"[self.channel] if self.channel < 2 else str(self.channel + 1))
        )
        spans = ",".join(f"{start:.10g}-{end:.10g}".removesuffix("inf") for start, end in self.spans)
        return self.path + channel + (spans and f"@{spans}")


@dataclass(frozen=True, eq=False)
class Samples:
    """Audio in memory: integers or floats, of shape (samples,), (samples, channels) or (channels, samples)."""

    samples: Array
    rate: int

    def __str__(self) -> str:
        return "The audio array"


def parse_channel(text: str) -> int:
    """The index from 0 of a channel written as A or B, left or right, or a number from 1. Raises ``ValueError``."""
    name = text.strip().lower()
    if name in _SIDES:
        return _SIDES[name]
    if number := re.fullmatch(r"0*([1-9]\d{0,2})(?:[.,]0+)?", name):
        return int(number[1]) - 1
    raise ValueError(f"'{text}' is not a channel. Write A or B, or a number that counts from 1 (A is 1, B is 2).")


def parse_audio(text: str | os.PathLike[str], folder: str = "") -> Source:
    """Read ``path[:CHANNEL][@START-END,...]``, relative to ``folder``. A file that exists under the whole name wins."""
    text = os.fspath(text)
    path = os.path.join(folder, text)  # noqa: PTH118 (a Path costs ten times as much, for each of a million cuts)
    if not (":" in text or "@" in text) or os.path.lexists(path):
        return Source(path)
    spans: tuple[Span, ...] = ()
    head, at, tail = path.rpartition("@")
    if at and _LIKE_SPANS.fullmatch(tail):
        path, spans = head, _parse_spans(text, tail)
    side = _CHANNEL.fullmatch(path)
    if side is None or os.path.lexists(path):
        return Source(path, spans=spans)
    try:
        return Source(side[1], parse_channel(side[2]), spans)
    except ValueError as error:
        raise AudioError(f"{text}: {error}") from None


def _parse_spans(name: str, text: str) -> tuple[Span, ...]:
    spans: list[Span] = []
    for item in text.split(","):
        times = _SPAN.fullmatch(item)
        if times is None:
            raise AudioError(f"{name}: '{item}' is not a span. Write START-END in seconds, such as @1.5-20,31-45.")
        start, end = float(times[1]), float(times[2] or math.inf)
        if end <= start:
            raise AudioError(f"{name}: the span {item} does not end after it starts. Write START-END in seconds.")
        if any(start < other_end and other_start < end for other_start, other_end in spans):
            raise AudioError(f"{name}: the span {item} overlaps another, so its speech would count twice. Join them.")
        spans.append((start, end))
    return tuple(spans)
