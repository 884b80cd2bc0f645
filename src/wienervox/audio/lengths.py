"""Noticing that a file is not as long as its header says. libsndfile reads the lesser length and raises no error."""

import os
import re
from typing import IO

from wienervox.audio.recording import damaged, truncated
from wienervox.errors import AudioError

# Lines of libsndfile's notes on WAV, AIFF, AU, Wave64 and RF64 files.
_DATA_CHUNK = re.compile(r"^ *(?:data|SSND|Data Size|riff) *: (\d+)(?: \(should be (\d+)\))?", re.MULTILINE)
_RF64_COUNT = re.compile(r"frame count (\d+) does not match value from 'ds64' chunk of (\d+)")
_SPHERE_COUNT = re.compile(rb"\nsample_count +-i +(\d{1,18})")
_SLACK_BYTES = 4096


def check_whole(name: str, file: IO[bytes], head: bytes, frames: int, notes: str) -> None:
    """Raise ``AudioError`` if audio is missing from a file, or hidden by its header.

    ``head`` is the file's first bytes; ``frames`` and ``notes`` are what libsndfile made of it.
    """
    if head.startswith(b"NIST_1A") and (count := _SPHERE_COUNT.search(head)) and frames < int(count[1]):
        raise truncated(name, frames, int(count[1]))
    if (counts := _RF64_COUNT.search(notes)) and int(counts[1]) < int(counts[2]):
        raise truncated(name, int(counts[1]), int(counts[2]))
    if "lacks an end-of-stream bit" in notes and "Junk after the last page" in notes:
        raise damaged(name, "it ends in the middle of an Ogg page")
    if chunk := _DATA_CHUNK.search(notes):
        promised, held = int(chunk[1]), int(chunk[2] or chunk[1])
        if held + 1 < promised and not _means_unknown(promised):
            raise truncated(name, held, promised)
        if head.startswith(b"RIFF"):
            end = max(int.from_bytes(head[4:8], "little") + 8, promised)
            _check_surplus(name, file, end if frames else head.find(b"data") + 8)


def _means_unknown(length: int) -> bool:
    """Programs that write to a pipe put about 2³¹ or 2³² where the length belongs."""
    return 0x7F000000 <= length <= 0x80001000 or 0xFFFFF000 <= length <= 0xFFFFFFFF


def _check_surplus(name: str, file: IO[bytes], end: int) -> None:
    """A recorder that was cut off, or passed WAV's 4 GiB, leaves audio behind the end that its header states."""
    surplus = os.fstat(file.fileno()).st_size - end
    if surplus <= _SLACK_BYTES:
        return
    position = file.tell()  # libsndfile shares it
    file.seek(end)
    is_tag = re.match(rb"\0?(ID3|id3 |TAG|APETAGEX|LIST)", file.read(16))
    file.seek(position)
    if not is_tag:
        raise AudioError(
            f"{name} has a header that leaves out its last {surplus:,} bytes, as when a recorder is cut off. "
            "Repair it, for example with 'sox --ignore-length IN.wav OUT.flac'."
        )
