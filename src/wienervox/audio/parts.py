"""Finding all the audio in a file, whatever its header says.

Decoders trust a header. So the functions here walk a file's own structure, and describe it as parts, each of which is
one well-formed file that a decoder reads rightly.
"""

import mmap
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

Data: TypeAlias = bytes | mmap.mmap


@dataclass
class Part:
    """One well-formed file, made by joining ``pieces``: new bytes, and slices of the user's file.

    ``share`` is how much of the stated audio is there. ``lead_in`` counts frames that we put in front, which the
    decoder must drop. ``needs_ffmpeg`` marks audio that libsndfile would open and misread, and ``is_damaged``
    audio of which decoders would pass over some without a word.
    """

    pieces: list[bytes | slice]
    share: float = 1.0
    lead_in: int = 0
    needs_ffmpeg: bool = False
    is_damaged: bool = False


class Chunks(NamedTuple):
    """A WAV's or AIFF's samples start at ``body`` and state ``size`` bytes. The chunks after them end at ``rest``.

    ``form`` is the start of a WAV's format chunk, and ``order`` is the byte order of sizes.
    """

    body: int
    size: int
    rest: int
    form: bytes
    order: Literal["little", "big"]


SLACK_BYTES = 4096  # writers pad a file to a whole block of the disk, so this much after the samples is not audio

_MP3_SYNC = re.compile(rb"\xff[\xe2-\xfd]|ID3")
_WHOLE_TAG = re.compile(rb"ID3[\2-\4]\0(.)([\0-\x7f]{4})|APETAGEX....(....)|TAG", re.DOTALL)
_CAF_CHUNK = re.compile(rb"(?!caff)([a-z]{4})(\0\0\0.....|\xff{8})", re.DOTALL)
_TAG = re.compile(rb"\0?(?:ID3[\2-\4]|id3 |TAG|APETAGEX|LIST....(?:INFO|adtl))", re.DOTALL)
_CHUNK = re.compile(rb"\0?(?!RIF[FX]|RF64|FORM|data|wvpk)[ -~]{4}(....)", re.DOTALL)
_MP3_IN_WAV = b"\x55\0"  # the format's tag
_MAX_CHUNK_BYTES = 1 << 31  # a longer run of samples is divided, since a chunk's size must fit 32 bits
_MAX_DRIFT = 0.25  # seconds between Ogg's clock and its packets; an encoder trims at most 0.12 s from the last one
FEWEST_MP3_FRAMES = 3  # fewer in a row can be chance, in a picture or a tag
_KILOBITS = {  # by MPEG audio's bit rate index from 1: MPEG-1 layers II and III, and both layers of MPEG-2 and 2.5
    2: (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    3: (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    0: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_OPUS_MILLISECONDS = (10, 20, 40, 60) * 3 + (10, 20) * 2 + (2.5, 5, 10, 20) * 4  # of a frame; RFC 6716, table 2
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def is_plain_wav(head: bytes, size: int) -> bool:
    """Whether a file of ``size`` bytes that begins with ``head`` is a WAV whose samples end exactly with it.

    Most files are, and mapping one to look further would add a fifth to the time of reading a short one.
    """
    body = head.find(b"data") + 8
    is_wav = head[8:16] == b"WAVEfmt " and head[20:22] != _MP3_IN_WAV
    return is_wav and body + int.from_bytes(head[body - 4 : body], "little") == size


def find_parts(data: Data, is_named_mp3: bool) -> list[Part]:
    """The parts of the file whose bytes are ``data``, in order. Most files are one part, as they stand.

    MP3 has no signature. Its frames must therefore come first, unless ``is_named_mp3``.
    """
    whole = Part([slice(0, len(data))])
    parts = [whole]
    if data[:4] in (b"RIFF", b"RIFX", b"RF64", b"FORM"):
        parts = list(_chunked(data))
    elif data[:4] == b"caff":
        parts = _caf(data)
    elif data[:4] == b"OggS":
        parts = list(_ogg(data))
    elif data[:4] == b".snd":  # nothing follows the samples in AU, so its size can always say 'unknown'
        held, stated = len(data) - int.from_bytes(data[4:8]), int.from_bytes(data[8:12])
        parts = [Part([data[:8] + b"\xff" * 4, slice(12, len(data))]) if stated < held else whole]
        whole.share = _share(held, stated)
    elif data[:4] == b"riff":  # Wave64, which libsndfile reads to the end
        whole.share = _share(len(data), int.from_bytes(data[16:24], "little"))
    else:
        parts = _mp3(data, 0, len(data), is_named_mp3)
    return parts or [whole]


def _share(held: int, stated: int) -> float:
    """Programs that write to a pipe put about 2³¹, 2³² or 2⁶³ where the size belongs, and so state nothing."""
    is_unknown = 0x7F000000 <= stated <= 0x80001000 or 0xFFFFF000 <= stated <= 0xFFFFFFFF or stated >> 62
    return 1.0 if is_unknown or not 0 < held < stated else held / stated


def tag_length(data: Data, at: int) -> int:
    """The bytes of the ID3 or APE tag that begins at ``at``; 0 if none does."""
    tag = _WHOLE_TAG.match(data, min(at, len(data)))
    if tag and tag[2]:  # ID3v2 has a size of seven bits a byte, and may have a footer
        return 10 + 10 * (tag[1][0] >> 4 & 1) + sum(byte << 7 * (3 - place) for place, byte in enumerate(tag[2]))
    return 0 if not tag else 32 + int.from_bytes(tag[3], "little") if tag[3] else 128


def read_chunks(data: Data, start: int) -> Chunks | None:
    """The layout of the WAV, RF64 or AIFF file that begins at ``start``; None if it has no chunk of samples."""
    order: Literal["little", "big"] = "little" if data[start : start + 4] in (b"RIFF", b"RF64") else "big"
    at, heads = start + 12, {}
    while (name := data[at : at + 4]) not in (b"data", b"SSND"):
        if not name.strip(b"\0"):
            return None
        heads[name], size = data[at + 8 : at + 24], int.from_bytes(data[at + 4 : at + 8], order)
        at += 8 + size + size % 2
    size = int.from_bytes(heads[b"ds64"][8:] if b"ds64" in heads else data[at + 4 : at + 8], order)
    rest = at + 8 + size
    while chunk := _CHUNK.match(data, min(rest, len(data))):
        if (after := chunk.end() + int.from_bytes(chunk[1], order)) > len(data):
            break
        rest = after
    return Chunks(at + 8, size, rest, heads.get(b"fmt ", b"")[:14], order)


def _chunked(data: Data) -> Iterator[Part]:
    """WAV, RF64 and AIFF. The samples end where their chunk says only if more chunks or a tag follow."""
    if not (chunks := read_chunks(data, 0)):
        return  # the decoder will say that there are no samples
    body, size, rest, form, order = chunks
    end, share = min(body + size, len(data)), _share(len(data) - body, size)
    is_stale = len(data) - rest > min(SLACK_BYTES, size // 16) and not _TAG.match(data, rest)
    if is_stale:
        tag = _TAG.search(data, max(end, len(data) - SLACK_BYTES))
        end = tag.start() + (data[tag.start()] == 0) if tag else len(data)
    if form[:2] == _MP3_IN_WAV and (frames := _mp3(data, body, end, True)):
        frames[-1].share = share
        yield from frames
    elif not is_stale and (end - body < 1 << 32 or data[:4] == b"RF64"):
        yield Part([slice(0, len(data))], share)
    else:
        step = _MAX_CHUNK_BYTES - _MAX_CHUNK_BYTES % (int.from_bytes(form[12:], order) or 1)
        for first in range(body, end, step):
            size = min(step, end - first)
            opening = data[:4].replace(b"RF64", b"RIFF") + (body - 8 + size).to_bytes(4, order)
            yield Part([opening, slice(8, body - 4), size.to_bytes(4, order), slice(first, first + size)], share)


def caf_extent(data: Data, start: int) -> tuple[int, int]:
    """Where the samples of the CAF file at ``start`` begin, and where its last chunk states that it ends."""
    body = at = start + 8
    while at < len(data) and (chunk := _CAF_CHUNK.match(data, at)):
        body, at = chunk.end() if chunk[1] == b"data" else body, chunk.end() + int.from_bytes(chunk[2])
    return body, at


def _caf(data: Data) -> list[Part]:
    """Unless whole chunks reach the end of the file, its samples do. A recorder that died leaves their size at -1."""
    body, end = caf_extent(data, 0)
    held, stated = len(data) - body, int.from_bytes(data[body - 8 : body])
    if data[body - 12 : body - 8] != b"data" or 0 <= len(data) - end <= min(SLACK_BYTES, stated // 16):
        return []
    if end != body + stated:  # other chunks follow the samples, which are therefore whole
        return []
    return [Part([slice(0, body - 8), held.to_bytes(8), slice(body, len(data))], _share(held, stated))]


def _ogg(data: Data) -> Iterator[Part]:
    """Each stream of a chain. Several streams at once, and a clock that jumps, are left to FFmpeg."""
    part, begun, previous, at, clock, drift, head = None, 0, 0, 0, 0, 0.0, b""
    while 0 <= (at := data.find(b"OggS\0", at)) < len(data) - 27:
        body = at + 27 + data[at + 26]
        sizes = data[at + 27 : body]
        end = body + sum(sizes)
        if _sealed(page := data[at:end]) != page:
            if part:
                part.is_damaged = True
            at += 1
            continue
        if part is None or (data[at + 5] & 2 and not data[previous + 5] & 2):  # the flag of a stream's first page
            if part:
                yield part
            part, begun, clock, drift, head = Part([slice(at, at)]), at, 0, 0.0, data[body:end].ljust(30, b"\0")
        elif data[at + 14 : at + 18] != data[begun + 14 : begun + 18]:  # the stream's serial number
            part.needs_ffmpeg = True
        elif data[previous + 5] & 4:  # the flag of its last page, which was not the last
            last = part.pieces.pop()
            assert isinstance(last, slice)
            page = data[previous : previous + 5] + bytes([data[previous + 5] & ~4]) + data[previous + 6 : last.stop]
            part.pieces += [slice(last.start, previous), _sealed(page), slice(at, at)]
        last = part.pieces[-1]
        assert isinstance(last, slice)
        part.pieces[-1] = slice(last.start, end)
        position = int.from_bytes(data[at + 6 : at + 14], "little", signed=True)
        if clock and head.startswith(b"OpusHead"):
            drift += max(position - clock, 0) / 48000 - _opus_seconds(data[body:end], sizes, data[at + 5] & 1)
        elif clock and head.startswith(b"\1vorbis"):  # a packet gives at most half of the longer block
            most = sum(size < 255 for size in sizes) << (head[28] >> 4) >> 1
            drift = max(position - clock - most, 0) / (int.from_bytes(head[12:16], "little") or 1)
        part.needs_ffmpeg |= position > 0 and abs(drift) > _MAX_DRIFT
        clock, previous, at = max(position, 0) or clock, at, end
    if part:
        yield part


def _opus_seconds(body: bytes, sizes: bytes, is_continued: int) -> float:
    """The length of the packets that begin on a page, from the first bytes of each."""
    total, at = 0.0, 0
    for size in sizes:
        if size and not is_continued:
            total += _OPUS_MILLISECONDS[body[at] >> 3] * (1, 2, 2, body[at + (size > 1)] & 63)[body[at] & 3]
        at, is_continued = at + size, size == 255
    return total / 1000


def _sealed(page: bytes) -> bytes:
    """An Ogg page with its right checksum: zlib's, with the bits of each byte mirrored and without the inversions."""
    page = page[:22] + bytes(4) + page[26:]
    checksum = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return page[:22] + checksum.to_bytes(4).translate(_MIRRORED) + page[26:]


@lru_cache(1024)
def mp3_frame(header: bytes) -> tuple[tuple[int, int, bool], int]:
    """A frame's (rate, samples, whether it is mono) and its size in bytes, which is 0 if ``header`` begins none."""
    bits = int.from_bytes(header)
    version, layer, speed, clock = bits >> 19 & 3, 4 - (bits >> 17 & 3), bits >> 12 & 15, bits >> 10 & 3
    if bits >> 21 != 0x7FF or version == 1 or layer not in (2, 3) or speed in (0, 15) or clock == 3:
        return (0, 0, False), 0
    rate = (44100, 48000, 32000)[clock] >> (2, 0, 1, 0)[version]
    samples = 1152 if version == 3 or layer == 2 else 576
    size = 125 * samples * _KILOBITS[layer * (version == 3)][speed - 1] // rate + (bits >> 9 & 1)
    return (rate, samples, bits >> 6 & 3 == 3), size


def _mp3(data: Data, at: int, end: int, is_known: bool) -> list[Part]:
    """Runs of frames, without the tags and rubbish between them. ``is_known`` allows rubbish before the first too."""
    parts: list[Part] = []
    kind, room = None, 0  # of the last part; room is the frames that its decoder will still take
    while found := (_MP3_SYNC.search if parts or is_known else _MP3_SYNC.match)(data, at, end):
        start = at = found.start()
        if found[0] == b"ID3":
            at += tag_length(data, at) or 1
            continue
        header = data[at : at + 4]
        tag = re.match(rb"(?:.{9}|.{17}|.{32})(?:Xing|Info)\0\0\0.(....)", data[at + 4 : at + 48], re.DOTALL)
        stated = int.from_bytes(tag[1]) if tag and tag[0][-5] & 1 else 0  # frames after the tag's own
        own, count = mp3_frame(header)[0], 0
        is_new = bool(tag) or own != kind or not room
        limit = room if not is_new else stated + 1 if stated else end
        while count < limit and (frame := mp3_frame(data[at : at + 4]))[0] == own and at < at + frame[1] <= end:
            at, count = at + frame[1], count + 1
        if count < min(limit, FEWEST_MP3_FRAMES):
            at = start + 1
            continue
        if is_new and stated:
            parts.append(Part([]))
        elif is_new:
            # libsndfile guesses the length from the first frame's size, and stops there. After silent frames of the
            # lowest bit rate its guess is never too short. Eight turn the decoder's ring buffer fully, so that it
            # rounds as it would without them.
            header = bytes([255, header[1] | 1, header[2] & 0x0C | 0x10, header[3]])
            parts.append(Part([8 * header.ljust(mp3_frame(header)[1], b"\0")], lead_in=8 * own[1]))
        parts[-1].pieces.append(slice(start, at))
        kind, room = own, limit - count
    return parts
