"""Where a cut's audio is: in a file, in a command's output, or in memory."""

import math
import os
import re
from dataclasses import dataclass, field
from typing import TypeAlias

from wienervox.arrays import Array
from wienervox.errors import AudioError

Span: TypeAlias = tuple[float, float]

# Telephone systems write these with no header, so only the extension tells the coding (by libsndfile's name) and rate.
HEADERLESS = {
    **dict.fromkeys(("ulaw", "ul", "mulaw", "mu", "ulw", "pcmu"), ("ULAW", 8000)),
    **dict.fromkeys(("alaw", "al", "alw", "pcma"), ("ALAW", 8000)),
    **dict.fromkeys(("sln", "slin"), ("PCM_16", 8000)),
    **{f"sln{rate // 1000}": ("PCM_16", rate) for rate in (12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000)},
    **{"gsm": ("GSM610", 8000), "vox": ("VOX_ADPCM", 8000), "g722": ("G722", 16000)},
}
# In lower case and without the dot.
AUDIO_EXTENSIONS = frozenset(HEADERLESS).union(
    "3gp aac aif aifc aiff amr au caf flac m4a m4b mka mkv mov mp3 mp4 nist oga ogg opus rf64 sph w64 wav wave webm "  # noqa: SIM905
    "wma wv wv1 wv2".split()
)

_SIDES = {"a": 0, "b": 1, "l": 0, "r": 1, "left": 0, "right": 1}
_CHANNEL = re.compile(r"(.+):([A-Za-z]|left|right|\d{1,3})", re.IGNORECASE)
_TIME = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d*)?)|((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?)")
_LIKE_SPANS = re.compile(r"[\d\s.,:s]*[-–][\d\s.,:s–-]*")


@dataclass(frozen=True, slots=True)
class Source:
    """Audio in a file.

    ``channel`` counts from 0; None lets the reader choose. ``spans`` are (start, end) in seconds and are joined into
    one cut; an end of ``math.inf`` is the recording's end. ``via_rate`` is a rate that the audio passes through, and
    so loses the band above it. With ``is_command``, ``path`` is a shell command that prints the audio. With
    ``data``, the file's bytes are in memory, and ``path`` only names them.
    """

    path: str
    channel: int | None = None
    spans: tuple[Span, ...] = ()
    via_rate: int | None = None
    is_command: bool = False
    data: bytes | None = field(default=None, repr=False)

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


def parse_time(text: str) -> float:
    """Read a time such as ``12.5``, ``0:12.5`` (minutes and seconds) or ``1:02:03.250`` (with hours).

    After a colon the decimal mark may be a comma, as in subtitles. In a plain number it may not, because ``1,500``
    has two readings.

    Returns
    -------
    float
        The time in seconds, which is never negative.

    Raises
    ------
    ValueError
        If ``text`` is no such time.
    """
    time = _TIME.fullmatch(text.strip())
    if time is None:
        raise ValueError(f"'{text}' is not a time. Write seconds, such as 12.5, or 0:12.5 or 1:02:03.250.")
    hours, minutes, seconds, plain = (float(part.replace(",", ".")) for part in time.groups("0"))
    return plain or round(3600 * hours + 60 * minutes + seconds, 9)  # rounded, so that 1:02.1 equals 62.1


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
        try:
            first, last = (time.strip().removesuffix("s") for time in re.split("[-–]", item))
            start, end = parse_time(first), parse_time(last) if last else math.inf
        except ValueError:
            raise AudioError(
                f"{name}: '{item}' is not a span. Write START-END in seconds or minutes, such as @1.5-20,0:31-1:45."
            ) from None
        if end <= start:
            raise AudioError(f"{name}: the span {item} does not end after it starts. Write START-END in seconds.")
        if any(start < other_end and other_start < end for other_start, other_end in spans):
            raise AudioError(f"{name}: the span {item} overlaps another, so its speech would count twice. Join them.")
        spans.append((start, end))
    return tuple(spans)
