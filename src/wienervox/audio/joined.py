"""Taking apart files of any formats that were joined, as by ``cat``, with or without tags around them.

Every decoder stops at the end of the first, or takes the others for its own samples. A file ends where its structure
says, if another begins there. Failing that, its audio is searched for the beginning of another.
"""

import re
from collections.abc import Callable, Iterator

from wienervox.audio.parts import FEWEST_MP3_FRAMES, SLACK_BYTES, Data, caf_extent, mp3_frame, read_chunks, tag_length
from wienervox.audio.sphere import sphere_extent
from wienervox.progress import log

# Where the search for another file may begin, which is past any header that could quote one, and where the structure
# says that this one ends. That is None if it does not say.
_Extent = tuple[int, int | None]

# Without groups, which would make a search ten times as slow. MP4's signature follows four bytes of size.
_OPENINGS = {
    "chunks": rb"RI(?:FF|FX)....WAVE|RF64....WAVE|FORM....AIF[FC]",
    "au": rb"\.snd\0\0......\0\0\0[\x01-\x1b]",
    "wave64": rb"riff\x2e\x91\xcf\x11",
    "caf": rb"caff\0\x01\0\0",
    "sphere": rb"NIST_1A\s",
    "flac": rb"fLaC.\0\0\x22",
    "ogg": rb"OggS\0\x02",
    "amr": rb"#!AMR(?:-WB)?\n",
    "matroska": rb"\x1aE\xdf\xa3.{1,8}?B\x86",
    "mp4": rb"ftyp(?<=\0\0\0.ftyp)",
    "asf": rb"0&\xb2u\x8ef\xcf\x11",
    "wavpack": rb"wvpk...\0.\x04.{6}\0{4}",  # a block whose first sample is the first of all
}
_OPENING = re.compile(b"|".join(b"(?P<%s>%s)" % (kind.encode(), text) for kind, text in _OPENINGS.items()), re.DOTALL)
_OPENING_OR_TAG = re.compile(b"|".join([*_OPENINGS.values(), rb"ID3[\2-\4]\0|TAG|APETAGEX"]), re.DOTALL)
_ANY_BEGINNING = re.compile(_OPENING_OR_TAG.pattern + rb"|\xff[\xe2-\xe5\xf1-\xf5\xf9-\xfd]", re.DOTALL)
_ZEROS = re.compile(rb"\0*(?=\0\0\0.ftyp)|\0*", re.DOTALL)
_XING_SIZE = re.compile(rb"(?:Xing|Info)\0\0\0[\3\7\x0b\x0f]....(....)", re.DOTALL)  # in an MP3's first frame
_BOX = re.compile(rb"(....)(?!ftyp)[a-z\d ]{4}", re.DOTALL)
_MOST_TAGS = 16  # in a row; with no limit, a file of nothing but tags would take quadratic time
_OGG_HEAD_BYTES = 44  # reach past the signature of FLAC, which a stream's first page may hold
_FEWEST_FRAMES = 8  # MP3 and AAC have no signature, and fewer frames in a row could be chance in other audio
_PLAIN_SAMPLES = ("chunks", "au", "wave64", "caf", "sphere")  # quiet ones look like a frame's header all the time
_STREAMS = ("mp3", "aac", "ogg")  # they go on through further beginnings of their own kind


def has_header(data: Data) -> bool:
    """Whether ``data`` begins with the signature of an audio format, or with an ID3 tag."""
    return bool(_OPENING.match(data, 4 * (data[4:8] == b"ftyp")) or re.match(rb"ID3[\2-\4]\0", data))


def find_files(name: str, data: Data) -> Iterator[slice]:
    """The bytes of each of the files in ``data``, without the tags around it. Most ``data`` is one whole file.

    A warning, which calls the whole ``name``, counts the bytes that belong to no file and that no decoder will read.
    """
    start = _past_tags(data, 0)
    if not (_kind(data, start) or (data[:3] == b"ID3" and start < len(data))):
        start = 0  # what looked like zeros or a tag may be the beginning of another format
    while start < len(data):
        kind = _kind(data, start)
        body, stated = _EXTENTS[kind](data, start) if kind in _EXTENTS else (start + 8, len(data) + 1)
        end = _next_file(data, kind, max(body, start + 1), None if stated is None else max(stated, start + 1))
        is_indexed = kind in ("mp4", "asf") or (kind == "caf" and data.find(b"pakt", start, end) >= 0)
        if is_indexed and stated and end - _past_zeros(data, stated) > SLACK_BYTES:
            log.warning("%s has %d bytes after the last audio that can be read. Convert it again.", name, end - stated)
        yield slice(start, end)
        start = _past_tags(data, end)


def _next_file(data: Data, kind: str | None, body: int, stated: int | None) -> int:
    """Where the file after one of this ``kind`` begins, or the tags in front of it do; else the end of ``data``."""

    def is_beginning(at: int) -> bool:
        after = _past_tags(data, at)
        other = _kind(data, after)
        return after == len(data) or (other is not None and not (other == kind and kind in _STREAMS))

    if stated is not None and stated <= len(data) and is_beginning(end := _past_zeros(data, stated)):
        return end
    # Bare frames count only outside the stated bytes, since a container may hold them as its own audio.
    outside = len(data) if kind in _PLAIN_SAMPLES and stated else min(stated or body, len(data))
    for pattern, first, last in (_OPENING_OR_TAG, body, outside), (_ANY_BEGINNING, outside, len(data)):
        while found := pattern.search(data, first, last):
            if is_beginning(at := found.start() - 4 * (found[0] == b"ftyp")) and at >= body:
                return at
            first = found.start() + (_OGG_HEAD_BYTES if found[0].startswith(b"OggS") else 1)
    return len(data)


def _kind(data: Data, at: int) -> str | None:
    """The format of the file that begins at ``at``, if one does."""
    if found := _OPENING.match(data, at + 4 * (data[at + 4 : at + 8] == b"ftyp")):
        return found.lastgroup
    count, end = _frames(data, at, _FEWEST_FRAMES)
    if count < (FEWEST_MP3_FRAMES if _past_tags(data, end) == len(data) else _FEWEST_FRAMES):
        return None
    return "mp3" if data[at + 1] & 6 else "aac"


def _past_zeros(data: Data, at: int) -> int:
    found = _ZEROS.match(data, min(at, len(data)))
    return found.end() if found else at


def _past_tags(data: Data, at: int) -> int:
    for _ in range(_MOST_TAGS):
        if not (length := tag_length(data, at := _past_zeros(data, at))):
            break
        at += length
    return at


def _frames(data: Data, at: int, most: int) -> tuple[int, int]:
    """The number of frames of MP3, or of AAC in ADTS, that follow each other from ``at``, and where they end."""
    count, sync = 0, data[at : at + 2]
    is_aac = sync in (b"\xff\xf1", b"\xff\xf9")
    while count < most and (header := data[at : at + 4]).startswith(sync):
        size = _number(data, at + 3, 3) >> 5 & 0x1FFF if is_aac else mp3_frame(header)[1]
        if size < 8:
            break
        count, at = count + 1, at + size
    return count, at


def _run_of_frames(data: Data, start: int) -> _Extent:
    if tag := _XING_SIZE.search(data, start, start + 56):
        return start, start + int.from_bytes(tag[1])
    return start, _frames(data, start, len(data))[1]


def _chunks(data: Data, start: int) -> _Extent:
    chunks = read_chunks(data, start)
    return (chunks.body + 1, chunks.rest) if chunks else (start + 12, len(data) + 1)


def _flac(data: Data, start: int) -> _Extent:
    """FLAC states no size. But its frames are numbered, and finding the last one spares a search of all the others."""
    body, is_last = start + 4, False
    while not is_last and body < len(data):
        body, is_last = body + 4 + _number(data, body + 1, 3), data[body] > 127
    block, samples = _number(data, start + 8, 2), _number(data, start + 21, 5) & 0xFFFFFFFFF
    number = chr(max(samples - 1, 0) // max(block, 1) % 0x110000).encode(errors="surrogatepass")  # written like UTF-8
    limit = following.start() if (following := re.compile(b"fLaC").search(data, start + 4)) else len(data)
    frame = re.compile(rb"\xff\xf8(?=..(.{%d}))" % len(number), re.DOTALL)
    tail = frame.finditer(data, max(body, limit - _number(data, start + 15, 3)), limit)  # the longest frame's size
    return next((each.start() for each in tail if each[1] == number), body if body < len(data) else start + 4), None


def _ogg(data: Data, start: int) -> _Extent:
    at = start
    while data[at : at + 5] == b"OggS\0":
        sizes = data[at + 27 : at + 27 + _number(data, at + 26, 1)]
        at += 27 + len(sizes) + sum(sizes)
    return start + _OGG_HEAD_BYTES, at


def _matroska(data: Data, start: int) -> _Extent:
    at = data.find(b"\x18S\x80g", start, start + 256) + 4  # the segment, whose size follows in 1 to 8 bytes
    width = 9 - _number(data, at, 1).bit_length()
    unknown = (1 << 7 * width) - 1
    size = _number(data, at, width) & unknown
    body = max(data.find(b"\x1fC\xb6u", start), start + 8)  # the first cluster
    return body, None if at < start + 4 or size == unknown else at + width + size


def _mp4(data: Data, start: int) -> _Extent:
    at = start + _number(data, start, 4)
    while at < len(data) and (box := _BOX.match(data, at)):
        size = int.from_bytes(box[1])  # 1 stands for a size of 64 bits, and 0 for all the rest
        at += max(_number(data, at + 8, 8) if size == 1 else size or len(data), 8)
    return start + 8, at


def _wavpack(data: Data, start: int) -> _Extent:
    at, is_begun = start, False
    while data[at : at + 4] == b"wvpk" and not (is_begun and _OPENING.match(data, at)):
        is_begun = bool(_number(data, at + 25, 1) & 0x10)  # the flag of the last channel's block
        at += 8 + int.from_bytes(data[at + 4 : at + 8], "little")
    return min(at, len(data)), at


def _asf(data: Data, start: int) -> _Extent:
    at = data.find(b"\xa1\xdc\xab\x8cG\xa9", start) + 40  # the size among the file's properties
    return start + 8, start + (int.from_bytes(data[at : at + 8], "little") or len(data))


def _number(data: Data, at: int, length: int) -> int:
    return int.from_bytes(data[at : at + length])


_EXTENTS: dict[str | None, Callable[[Data, int], _Extent]] = {
    "chunks": _chunks,
    "au": lambda data, at: (at + 24, at + _number(data, at + 4, 4) + _number(data, at + 8, 4)),
    "wave64": lambda data, at: (at + 24, at + int.from_bytes(data[at + 16 : at + 24], "little")),
    "caf": caf_extent,
    "sphere": sphere_extent,
    "flac": _flac,
    "ogg": _ogg,
    "amr": lambda data, at: (at + 6, None),
    "matroska": _matroska,
    "mp4": _mp4,
    "asf": _asf,
    "wavpack": _wavpack,
    "mp3": _run_of_frames,
    "aac": _run_of_frames,
}
