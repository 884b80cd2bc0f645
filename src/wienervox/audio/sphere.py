"""NIST SPHERE files. libsndfile reads only the first 1,024 bytes of a header, and knows no shorten compression."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.parts import Data, Part
from wienervox.audio.recording import Recording, damaged
from wienervox.errors import AudioError

MAX_SHORTEN_SAMPLES = 64_000_000  # desphere decodes a whole file in memory; this is a two-sided call of 66 minutes

_NUMBERS = (b"sample_rate", b"channel_count", b"sample_n_bytes", b"sample_count")
_FIELD = re.compile(rb"\n(channel_count|sample_(?:count|rate|n_bytes|coding|byte_format)) +(-\w+) +(\S+)")


def sphere_extent(data: Data, start: int) -> tuple[int, int | None]:
    """Where the samples of the SPHERE file at ``start`` begin, and where they end unless they are compressed."""
    try:
        size, fields, (_, channels, width, count) = _read_header(data, start)
    except ValueError:
        return start + 8, None
    return start + size, None if _is_shorten(fields) else start + size + count * width * channels


def _read_header(data: Data, start: int) -> tuple[int, list[re.Match[bytes]], list[int]]:
    """The header's size, the fields that describe the samples, and the ``_NUMBERS``. Raises ``ValueError``."""
    try:
        size = int(data[start + 8 : start + 32].split()[0])
        fields = list(_FIELD.finditer(data, start, start + size))
        values = {field[1]: field[3] for field in fields}
        return size, fields, [int(float(values.get(key, 1))) for key in _NUMBERS]
    except (IndexError, OverflowError) as error:
        raise ValueError from error


def _is_shorten(fields: list[re.Match[bytes]]) -> bool:
    return any(b"shorten" in field[3] for field in fields)


def read_sphere(name: str, data: Data) -> Part | Recording:
    """The file as a part that libsndfile or FFmpeg reads rightly or, if desphere must decode it, as a recording."""
    try:
        size, fields, (rate, channels, width, count) = _read_header(data, 0)
    except ValueError as error:
        raise damaged(name, "its SPHERE header cannot be read") from error
    if not _is_shorten(fields):
        held, stated = len(data) - size, count * width * channels
        share = held / stated if 0 < held < stated and held != count * width else 1.0  # some count both channels
        header = b"NIST_1A\n   1024" + b"".join(field[0] for field in fields) + b"\nend_head\n"
        return Part([slice(0, len(data))] if size == 1024 else [header.ljust(1024), slice(size, len(data))], share)
    if max(count * channels, len(data) // 3) > MAX_SHORTEN_SAMPLES:
        raise AudioError(
            f"{name} is past the limit for shorten files, {MAX_SHORTEN_SAMPLES:,} samples. Convert it with sph2pipe."
        )
    if not _decodes_as_version_2(data[size : size + 37]):
        return Part([slice(0, len(data))], needs_ffmpeg=True)

    def read(start: int, stop: int) -> Iterator[Array]:
        from desphere import DesphereError, g711, shorten

        try:
            values, coding, width = shorten.decode(b"ajkg\2" + data[size + 5 :])
        except DesphereError as error:
            raise damaged(name, error) from error
        if width != channels:
            raise damaged(name, f"its header states {channels} channels, and it holds {width}")
        samples = np.array(g711.ULAW_TABLE, np.float32)[values] if coding == "ulaw" else np.array(values, np.float32)
        recording.reached_end(len(samples) // channels, 0 if len(samples) == count else count)
        yield samples.reshape(-1, channels) / 2**15

    recording = Recording(name, rate, channels, count, read, seekable=False)
    return recording


def _decodes_as_version_2(head: bytes) -> bool:
    """desphere knows only version 2. Version 1 differs only in rounding its predictors and means, if it uses them."""
    bits = iter(f"{int.from_bytes(head[5:]):0256b}")

    def rice(low_bits: int) -> int:
        return int(f"{len(list(iter(bits.__next__, '1'))):b}" + "".join(islice(bits, min(low_bits, 32))), 2)

    _, _, _, predictors, means = (rice(rice(2)) for _ in range(5))
    return head[:5] == b"ajkg\2" or (head[:5] == b"ajkg\1" and not predictors and not means)
