"""Files whose headers mislead. The oracle is always the well-formed file that each was made from."""

import io
import re
import struct
import sys
from fractions import Fraction
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
import soundfile

from wienervox.audio import parts
from wienervox.audio.reader import probe, read_pieces
from wienervox.audio.source import Source
from wienervox.errors import AudioError
from wienervox.experiment.voices import synthesize_cut

VOICE, OTHER = synthesize_cut(0, seconds=4), synthesize_cut(1, seconds=3)
ID3 = b"ID3\3\0\0\0\0\1\0" + bytes(128)
KINDS = ["WAV", "WAV ULAW", "WAV IMA_ADPCM", "WAVEX PCM_24", "RF64", "AIFF", "FLAC", "OGG VORBIS", "OGG OPUS", "MP3"]


def encoded(samples, kind, rate=8000, **options):
    file, (container, _, coding) = io.BytesIO(), kind.partition(" ")
    soundfile.write(file, samples, rate, coding or None, format=container, **options)
    return file.getvalue()


def decoded(data):
    return soundfile.read(io.BytesIO(data), dtype="float32")[0]


def read(data, channel=None, spans=(), name="x"):
    return np.concatenate(list(read_pieces(Source(name, channel, spans, data=data), 8000)))


def assert_same(samples, expected):
    np.testing.assert_allclose(samples, expected, atol=1e-6)


def assert_alike(samples, expected):
    """For lossy codecs, which also shift the sound by a few milliseconds: the loudness of each 0.2 s agrees."""
    assert abs(len(samples) - len(expected)) < 1600
    count = min(len(samples), len(expected)) // 1600
    first, second = (each[: count * 1600].reshape(count, -1).std(axis=1) for each in (samples, expected))
    assert np.corrcoef(first, second)[0, 1] > 0.9


def muxed(container, codec, *tracks):
    """A file from FFmpeg. Each track is a list of (the time at which it starts, samples)."""
    av, file = pytest.importorskip("av"), io.BytesIO()
    with av.open(file, "w", container) as output:
        streams = [output.add_stream(codec, 8000, layout="mono") for _ in tracks]
        for stream, track in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.concatenate([each for _, each in track])[None], "flt", "mono")
            frame.rate, frame.pts, frame.time_base = 8000, 0, Fraction(1, 8000)
            begins = np.cumsum([0] + [len(each) / 8000 for _, each in track])[:-1]
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                at = max(np.searchsorted(begins, float(packet.pts * packet.time_base), "right") - 1, 0)
                packet.pts = packet.dts = packet.pts + round((track[at][0] - begins[at]) / packet.time_base)
                output.mux(packet)
    return file.getvalue()


@pytest.fixture
def base_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)


@pytest.mark.parametrize("kind", KINDS)
def test_joined_files_are_read_whole(base_install, caplog, kind):
    files = [encoded(VOICE[:8001], kind), encoded(OTHER, kind), encoded(VOICE, kind)]
    expected = np.concatenate([decoded(each) for each in files])
    assert_same(read(b"".join(files)), expected)
    assert_same(read(b"".join(files), spans=((3, 5),)), expected[24000:40000])
    assert probe(Source("x", data=b"".join(files))).seconds == len(expected) / 8000
    assert not caplog.text


ID3_V1 = b"TAG" + b"a title".ljust(125, b"\0")
APE = 2 * (b"APETAGEX" + struct.pack("<4I8x", 2000, 32, 0, 0))
PLAIN_KINDS = [*KINDS, "AU", "W64", "NIST", "NIST ULAW", "CAF", "CAF ALAC_16"]
MUXED_KINDS = [
    *["webm libopus", "matroska flac", "matroska libmp3lame", "mp4 aac", "mov libmp3lame", "adts aac", "ogg flac"],
    *["asf pcm_s16le", "wv wavpack", "amr"],
]


@cache
def made(kind, number):
    """A file of a kind from either list, and its samples when it is read alone."""
    samples = (VOICE[:12001], OTHER[:16000])[number]
    if kind == "amr":  # FFmpeg has no encoder, but any 31 bytes are a frame of 12.2 kbit/s
        pytest.importorskip("av")
        rng = np.random.default_rng(number)
        data = b"#!AMR\n" + b"".join(b"\x3c" + rng.bytes(31) for _ in range(len(samples) // 160))
    else:
        data = encoded(samples, kind) if kind.isupper() else muxed(*kind.split(), [(0, samples)])
    alone = read(data)
    assert abs(len(alone) - len(samples)) < 2400
    return data, alone


@pytest.mark.parametrize("first", PLAIN_KINDS + MUXED_KINDS)
@pytest.mark.parametrize("tags", [(b"", b"", b""), (ID3, ID3_V1 + ID3, APE + ID3_V1)], ids=["bare", "tagged"])
def test_any_format_may_be_joined_to_any(caplog, first, tags):
    for second in PLAIN_KINDS + MUXED_KINDS * (first.islower() or find_spec("av") is not None):
        (one, start), (other, end) = made(first, 0), made(second, 1)
        samples = read(tags[0] + one + tags[1] + other + tags[2])
        expected = np.r_[start, end]
        if first.isupper() and second.isupper():
            np.testing.assert_allclose(samples, expected, atol=1e-6, err_msg=second)
        else:  # Opus passes through 48 kHz, and the decoder of a stream does not start afresh
            assert len(samples) == len(expected) and np.corrcoef(samples, expected)[0, 1] > 0.95, second
        assert not caplog.text, second


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "AU", "W64", "NIST", "CAF", "FLAC", "OGG OPUS", "MP3"])
def test_a_truncated_file_hides_none_that_follows(base_install, caplog, kind):
    data, (other, end) = encoded(np.tile(VOICE, 2), kind), made("FLAC", 1)
    samples = read(data[: len(data) // 4 * 3 // 2 * 2] + other)
    assert_same(samples[-len(end) :], end)
    assert_same(samples[: len(VOICE)], decoded(data)[: len(VOICE)])
    assert "truncated" in caplog.text


@pytest.mark.parametrize("kind", ["WAV", "AU", "CAF"])
def test_a_recording_with_no_samples_hides_none_that_follows(base_install, kind):
    other, end = made("FLAC", 1)
    assert_same(read(encoded(VOICE[:0], kind) + other), end)


def test_a_very_short_mp3_at_the_end(base_install):
    (first, start), last = made("WAV", 0), encoded(OTHER[:1200], "MP3")
    assert_same(read(bytes(9) + last), decoded(last))
    assert_same(read(first + last), np.r_[start, decoded(last)])


@pytest.mark.parametrize("kind", ["FLAC", "matroska libmp3lame"])
def test_another_format_that_is_named_mp3(kind):
    data, alone = made(kind, 0)
    assert_same(read(ID3 + data, name="x.mp3"), alone)


def test_a_size_of_zero_does_not_stall_the_search(base_install):
    data = encoded(VOICE, "W64")
    assert_same(read(data[:16] + bytes(8) + data[24:]), decoded(data))


def test_a_header_that_a_file_only_quotes_begins_no_other(base_install, caplog):
    data, quoted = encoded(VOICE, "FLAC"), b"riff" + encoded(OTHER, "WAV")[:44]  # as flac --keep-foreign-metadata does
    assert_same(read(data[:42] + b"\2" + len(quoted).to_bytes(3) + quoted + data[42:]), decoded(data))
    assert not caplog.text


@pytest.mark.parametrize("size", [-1, 4, 30000])
def test_a_caf_whose_size_is_stale(base_install, caplog, size):
    data = encoded(VOICE, "CAF")
    at = data.index(b"data") + 4
    assert_same(read(data[:at] + struct.pack(">q", size) + data[at + 8 :]), decoded(data))
    assert not caplog.text


def test_bytes_that_an_index_leaves_out_are_counted(caplog):
    data, alone = made("mp4 aac", 0)
    assert_same(read(data + b"\x89\x01" * 5000), alone)
    assert "10000 bytes after the last audio" in caplog.text


@pytest.mark.parametrize(("kind", "kept"), [("WAV", 30), ("OGG OPUS", 60), ("FLAC", 20), ("FLAC", 100)])
def test_a_last_file_that_is_cut_off_in_its_header_spoils_no_other(caplog, kind, kept):
    data = encoded(VOICE, kind)
    assert_same(read(data + data[:kept]), decoded(data))
    assert "The last of several joined recordings cannot be read" in caplog.text


@pytest.mark.parametrize("kind", ["WAV", "OGG OPUS", "MP3"])
def test_joined_files_may_differ_in_rate_and_channels(base_install, kind):
    second = encoded(np.repeat(np.stack([OTHER, OTHER], 1), 2, axis=0), kind, 16000)
    assert_alike(read(encoded(VOICE, kind) + second), np.r_[VOICE, OTHER])


@pytest.mark.parametrize("kind", [*KINDS, "AU", "W64", "NIST", "CAF"])
def test_a_truncated_file_is_used_with_one_warning(base_install, caplog, kind):
    data = encoded(np.stack([np.tile(VOICE, 3)] * 2, 1), kind)
    samples = read(data[: len(data) * 2 // 3])
    assert 6 * 8000 < len(samples) < 9 * 8000
    assert_same(samples[:-2000], decoded(data).mean(axis=1)[: len(samples) - 2000])
    assert len(caplog.records) == 1 and "x is truncated" in caplog.text


@pytest.mark.parametrize("size", ["zero", "half", "all the file", "piped"])
@pytest.mark.parametrize("kind", ["WAV", "WAV ALAW", "WAV FLOAT", "WAV GSM610", "RF64", "AIFF", "AU", "W64"])
def test_the_samples_decide_and_not_the_size(base_install, caplog, kind, size):
    data = encoded(VOICE, kind)
    marker, skip, form = {
        "AIFF": (b"SSND", 4, ">I"),
        "AU": (b".snd", 8, ">I"),
        "RF64": (b"ds64", 16, "<Q"),
        "W64": (b"data", 16, "<Q"),
    }.get(kind, (b"data", 4, "<I"))
    wrong = bytearray(data)
    value = {"zero": 24 * (kind == "W64"), "half": len(data) // 2, "all the file": len(data), "piped": 2**32 - 1}[size]
    struct.pack_into(form, wrong, data.index(marker) + skip, value)
    samples = read(bytes(wrong))
    assert_same(samples[: len(VOICE)], decoded(data)[: len(VOICE)])
    assert len(samples) - len(decoded(data)) in (0, 320 * ("GSM" in kind))  # libsndfile may add a block of GSM
    assert not caplog.text


def test_a_stream_of_wavs_that_state_no_size(base_install):
    files = [encoded(each, "WAV") for each in (VOICE, OTHER)]
    stream = b"".join(each[:4] + b"\xff" * 4 + each[8:40] + b"\xff" * 4 + each[44:] for each in files)
    assert_same(read(stream), np.concatenate([decoded(each) for each in files]))


def test_samples_past_the_largest_chunk_are_read(base_install, monkeypatch):
    monkeypatch.setattr(parts, "_MAX_CHUNK_BYTES", 10_000)
    data = encoded(VOICE, "WAV PCM_24")
    assert_same(read(data[:40] + bytes(4) + data[44:]), decoded(data))


@pytest.mark.parametrize(
    "tail", [ID3 + bytes(9000), b"LIST\x28\x23\0\0INFO" + bytes(8996), b"iXML\x28\x23\0\0" + b"x" * 9000, bytes(500)]
)
def test_what_follows_the_samples_is_not_audio(base_install, tail):
    data = encoded(VOICE, "WAV")
    assert_same(read(data + tail), decoded(data))
    assert_same(read(2 * (data + tail)), np.tile(decoded(data), 2))


def test_a_tag_after_a_stale_size_is_not_audio(base_install):
    data = encoded(VOICE, "WAV")
    assert_same(read(data[:40] + b"\0\x10\0\0" + data[44:] + b"LIST\4\0\0\0INFO"), decoded(data))


def test_mp3_in_any_wrapping(base_install, caplog):
    data = encoded(VOICE, "MP3")
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 0x55, 1, 8000, 1000, 1, 0)
    wav = struct.pack("<4sI4s24s4sI", b"RIFF", 36 + len(data), b"WAVE", form, b"data", len(data)) + data
    for wrapped in (bytes(5000) + data, ID3 + bytes(700) + ID3 + data + b"TAG" + bytes(125), wav):
        assert_same(read(wrapped), decoded(data))
    assert not caplog.text


@pytest.mark.parametrize("rate", [8000, 22050, 44100])
def test_an_mp3_of_variable_bit_rate_that_states_no_length_is_read_to_its_end(base_install, caplog, rate):
    samples = np.r_[np.random.default_rng(0).normal(0, 0.2, 8000), np.zeros(40000), VOICE[:8000]]
    data = encoded(samples[np.arange(7 * rate) * 8000 // rate], "MP3", rate)
    bare = data[data.index(data[:2], data.index(b"Xing") + 150) :]
    whole = read(ID3 + bare)
    assert len(samples) <= len(whole) < len(samples) + 2000
    assert len(read(bare + ID3 + bare[:-5])) > 2 * len(samples) - 600
    assert len(read(data + bare)) == pytest.approx(len(samples) + len(whole), abs=2)
    assert not caplog.text


def test_an_mp3_is_read_on_after_damage(base_install, caplog):
    data = encoded(VOICE, "MP3")
    samples = read(data[:3000] + bytes(2000) + data[5000:])
    assert len(VOICE) * (1 - 3000 / len(data)) < len(samples) < len(VOICE)
    assert "truncated or damaged" in caplog.text


def test_an_mp3_that_begins_inside_a_frame(base_install):
    assert len(read(encoded(VOICE, "MP3")[1001:], name="x.MP3")) > 0.85 * len(VOICE)


def test_a_damaged_ogg_page_is_not_lost_in_silence(caplog):
    data = encoded(VOICE, "OGG OPUS")
    assert len(read(data[:3000] + bytes(50) + data[3050:])) > 0.7 * len(VOICE)
    assert "not whole" in caplog.text


def test_the_start_of_a_flac_is_not_taken_for_all_of_it(caplog):
    data = encoded(np.tile(VOICE, 3), "FLAC")
    for wrong in (data[:22] + (8000).to_bytes(4) + data[26:], data[:9000] + bytes(500) + data[9500:]):
        read(wrong)
        assert "after the last audio that can be read" in caplog.text
        caplog.clear()
    assert_same(read(data + b"TAG" + bytes(125)), decoded(data))
    assert_same(read(data, spans=((11, 13),)), decoded(data)[88000:])
    with pytest.raises(AudioError, match="starts after the end"):
        read(data, spans=((13, 14),))
    assert not caplog.text


def ogg_checksum(page):
    value = 0
    for byte in page:
        value ^= byte << 24
        for _ in range(8):
            value = (value << 1) ^ (0x104C11DB7 if value >> 31 else 0)
    return value.to_bytes(4, "little")


def ogg_pages(data, edit):
    """``data`` after ``edit(number from the end, page)`` on each page of audio."""
    pages = [bytearray(page) for page in re.split(b"(?=OggS)", data)[1:]]
    for number, page in enumerate(pages[:1:-1]):
        edit(number, page)
        page[22:26] = bytes(4)
        page[22:26] = ogg_checksum(page)
    return b"".join(pages)


@pytest.mark.parametrize("kind", ["OGG OPUS", "OGG VORBIS"])
@pytest.mark.parametrize("marked", [(), (0, 1), (0, 1, 2)])
def test_ogg_pages_marked_as_the_last(base_install, caplog, kind, marked):
    def mark(number, page):
        page[5] = page[5] & ~4 | 4 * (number in marked)

    data = encoded(np.tile(VOICE, 2), kind)
    length = 2 * len(VOICE) - 60 * (not marked)  # with no last page, Opus keeps back its delay of 6.5 ms
    assert_same(read(ogg_pages(data, mark))[:length], decoded(data)[:length])
    assert not caplog.text


@pytest.mark.parametrize(("container", "codec"), [("ogg", "libopus"), ("webm", "libopus"), ("matroska", "aac")])
@pytest.mark.parametrize("start", [0, 30])
def test_a_gap_keeps_its_place_on_the_timeline(caplog, container, codec, start):
    data = muxed(container, codec, [(start, VOICE), (start + 7, OTHER)])
    assert abs(len(read(data)) - 80000) < 1600
    assert np.abs(read(data)[36000:54000]).max() < 1e-3
    assert np.abs(read(data, spans=((7, 10),))).max() > 0.5 * np.abs(OTHER).max()
    assert not caplog.text


@pytest.mark.parametrize("kind", ["OGG OPUS", "OGG VORBIS"])
def test_the_base_install_refuses_an_ogg_with_a_gap_even_for_an_early_span(base_install, kind):
    def delay(number, page):
        struct.pack_into("<q", page, 6, struct.unpack_from("<q", page, 6)[0] + 200_000 * (number < 2))

    with pytest.raises(AudioError, match="needs the av extra"):
        read(ogg_pages(encoded(np.tile(VOICE, 3), kind), delay), spans=((0, 1),))


@pytest.mark.parametrize(("container", "codec"), [("matroska", "flac"), ("mp4", "aac"), ("ogg", "libopus")])
def test_tracks_are_channels(container, codec):
    long = np.tile(VOICE, 20 if codec == "flac" else 1)  # more than one block
    data = muxed(container, codec, [(0, long)], [(0, OTHER)])
    assert_alike(read(data, 0), long)
    assert_alike(read(data, 1), np.pad(OTHER, (0, len(long) - len(OTHER))))
    with pytest.raises(AudioError, match="two sides of a call"):
        read(data)


def test_a_track_that_starts_later_keeps_its_place():
    assert_alike(read(muxed("matroska", "flac", [(5, VOICE)], [(7, OTHER)]), 1), np.r_[np.zeros(16000), OTHER])


def test_a_truncated_container_is_used_with_a_warning(caplog):
    data = muxed("webm", "libopus", [(0, VOICE)])
    assert 12000 < len(read(data[: len(data) * 2 // 3])) < 28000
    assert "states 4.0 s" in caplog.text


def test_a_tag_that_is_not_utf8():
    data = muxed("webm", "libopus", [(0, VOICE)])
    assert_same(read(data.replace(b"Lav", b"\xff\xe9v")), read(data))


@pytest.mark.parametrize(
    ("extension", "coding", "rate"),
    [
        *[("ulaw", "ULAW", 8000), ("ALAW", "ALAW", 8000), ("sln", "PCM_16", 8000), ("sln16", "PCM_16", 16000)],
        *[("gsm", "GSM610", 8000), ("vox", "VOX_ADPCM", 8000)],
    ],
)
def test_headerless_files_are_known_by_their_extension(base_install, extension, coding, rate):
    data = encoded(np.r_[np.zeros(320), VOICE], f"RAW {coding}", rate)
    expected = soundfile.read(io.BytesIO(data), samplerate=rate, channels=1, subtype=coding, format="RAW")[0]
    wav = encoded(expected, "WAV FLOAT", rate)
    np.testing.assert_allclose(read(data, name=f"x.{extension}"), read(wav), atol=1e-4)
    assert_same(read(wav, name=f"x.{extension}"), read(wav))  # a header outranks the extension


@pytest.mark.parametrize(("size", "count"), [(1024, 48000), (1024, 100), (512, 24000), (3072, 24000)])
@pytest.mark.parametrize("coding", ["PCM_16", "ULAW"])
def test_sphere_headers(base_install, caplog, size, count, coding):
    data = encoded(np.stack([VOICE[:24000], OTHER], 1), f"NIST {coding}", endian="BIG")
    fields = data[16 : data.index(b"end_head")].replace(b"-i 24000", b"-i %d" % count)
    header = b"NIST_1A\n%7d\ncomment -s%d %s\n%send_head\n" % (size, size // 2, b"x" * (size // 2), fields)
    assert_same(read(header.ljust(size, b"\xfe") + data[1024:], 1), decoded(data)[:, 1])
    assert not caplog.text


NEED_FFMPEG = {"gap.ogg": 16, "gap.webm": 16, "late-start.webm": 8, "two-tracks.mka": 6, "bare.g722": 8}
PLAIN = {
    **{"joined.mp3": 6, "joined.ogg": 6, "four-in-a-row.wav": 4, "size-halved.wav": 4, "size-plus-44.wav": 2},
    **{"size-zero.wav": 2, "zeros-in-front.mp3": 6, "mp3-inside.wav": 6.19, "count-of-both-channels.sph": 2},
    **{"bare.ulaw": 3, "bare.sln": 2.5, "bare.gsm": 6},
}


@pytest.fixture
def reported(test_data):
    return lambda name, *choice: read((test_data / "formats/reported/audio" / name).read_bytes(), *choice, name=name)


@pytest.mark.parametrize("name", [*PLAIN, *NEED_FFMPEG])
def test_reported_lengths(reported, monkeypatch, caplog, name):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "av", None)
        if name in PLAIN:
            assert len(reported(name, 0)) / 8000 == pytest.approx(PLAIN[name], abs=0.02)
        else:
            with pytest.raises(AudioError, match="needs the av extra"):
                reported(name, 0)
    if name in NEED_FFMPEG:
        pytest.importorskip("av")
        assert len(reported(name, 0)) / 8000 == pytest.approx(NEED_FFMPEG[name], abs=0.02)
    assert not caplog.text


def test_reported_files_that_equal_another(base_install, reported):
    np.testing.assert_array_equal(reported("two-end-pages.ogg"), reported("a.ogg"))
    for name in ("shorten-v1.sph", "shorten-padded-header.sph"):
        np.testing.assert_array_equal(reported(name), reported("shorten-v2.sph"))


def test_reported_files_against_ffmpeg(test_data, reported):
    av = pytest.importorskip("av")
    for name in ("long-header-ulaw.sph", "long-header-big-endian.sph"):
        with av.open(str(test_data / "formats/reported/audio" / name)) as file:
            expected = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        np.testing.assert_array_equal(reported(name) * 32768, expected)
    assert_alike(reported("two-tracks.mka", 1), reported("a.ogg"))
    for name in ("gap.ogg", "gap.webm"):
        assert_alike(reported(name), np.r_[reported("a.ogg"), np.zeros(32000), reported("b.ogg")])
