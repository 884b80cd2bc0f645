import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from wienervox.audio import decoders
from wienervox.audio.reader import AudioInfo, plan_shards, probe, read_many, read_pieces, stamp
from wienervox.audio.source import Samples, Source
from wienervox.errors import AudioError, InsufficientSpeechError
from wienervox.experiment.voices import synthesize_cut

VOICE, OTHER = synthesize_cut(0), synthesize_cut(1)


def read(source, rate=8000):
    return np.concatenate(list(read_pieces(source, rate)))


def tone(hertz, rate, seconds=1):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)


def saved(path, samples, rate=8000, subtype="FLOAT"):
    soundfile.write(path, samples, rate, subtype)
    return str(path)


@pytest.mark.parametrize("rate", [6000, 11025, 44100, 96000])
def test_resampling_keeps_the_band_and_does_not_alias(rate):
    above = tone(5000, rate) if rate > 10000 else 0
    samples = read(Samples(tone(1000, rate) + above, rate))
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples[400:-400], tone(1000, 8000)[400:-400], atol=1e-3)


def test_a_rate_passed_through_removes_the_band_above_it(tmp_path):
    path = saved(tmp_path / "x.wav", tone(1000, 16000) + tone(6000, 16000), 16000)
    samples = read(Source(path, via_rate=8000), 16000)
    np.testing.assert_allclose(samples[800:-800], tone(1000, 16000)[800:-800], atol=1e-3)


@given(st.integers(800, 48000), st.sampled_from([0.25, 1.0, 2.5]))
def test_pieces_make_up_the_cut_and_none_is_tiny(length, seconds):
    pieces = list(read_pieces(Samples(VOICE[:length], 8000), 8000, seconds))
    np.testing.assert_array_equal(np.concatenate(pieces), VOICE[:length])
    assert all(len(piece) == seconds * 8000 for piece in pieces[:-1])
    assert min(length, seconds * 4000) <= len(pieces[-1]) < seconds * 12000


def test_memory_does_not_grow_with_the_recording(tmp_path):
    path = saved(tmp_path / "long.wav", np.tile(VOICE, 300), subtype="ULAW")  # 58 MB as float32
    tracemalloc.start()
    length = sum(map(len, read_pieces(Source(path), 8000, 30)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 300 * len(VOICE)
    assert peak < 25e6


@pytest.mark.parametrize("form", ["int16", "int32", "list", "uint16", "rows"])
def test_arrays_of_any_type_give_the_same_samples(form):
    whole = np.round(VOICE * 32768).astype(np.int64)
    array = {
        "int16": whole.astype(np.int16),
        "int32": (whole << 16).astype(np.int32),
        "list": whole.tolist(),
        "uint16": (whole + 32768).astype(np.uint16),
        "rows": np.stack([whole, whole]) / 32768,
    }[form]
    np.testing.assert_array_equal(read(Samples(array, 8000)), whole / 32768)


def test_spans_are_joined_and_a_small_overshoot_is_cut_off(tmp_path):
    source = Source(saved(tmp_path / "x.wav", np.stack([OTHER, VOICE], 1)), 1, ((0.5, 1), (5, 7)))
    np.testing.assert_array_equal(read(source), np.r_[VOICE[4000:8000], VOICE[40000:]])
    assert probe(source) == AudioInfo(8000, 2, 1.5)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [({"spans": ((7, 8),)}, "starts after the end"), ({"spans": ((0, 3000),)}, "6.00 s"), ({"channel": 1}, "only 1")],
)
def test_a_part_that_is_not_there_is_refused(tmp_path, choice, cause):
    with pytest.raises(AudioError, match=cause):
        read(Source(saved(tmp_path / "x.wav", VOICE), **choice))


HISS = np.random.default_rng(0).normal(0, 0.003, len(VOICE))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (VOICE, 0.5 * VOICE, 0.75 * VOICE),
        (VOICE, -VOICE, VOICE),
        (VOICE, np.roll(VOICE, 13), (VOICE + np.roll(VOICE, 13)) / 2),
        (0 * VOICE, VOICE, VOICE),
        (VOICE, HISS, VOICE),
    ],
    ids=["panned", "inverted", "spaced", "silent", "hiss"],
)
def test_one_voice_on_two_channels(left, right, expected):
    np.testing.assert_allclose(read(Samples(np.stack([left, right], 1), 8000)), expected, atol=1e-6)


@pytest.mark.parametrize(("level", "echo"), [(1, 0), (1, 0.2), (0.05, 0)])
def test_two_sides_are_never_mixed_even_if_one_speaks_only_late(level, echo):
    first = np.r_[np.tile(VOICE, 12), 0 * OTHER]
    second = level * np.r_[np.tile(0 * VOICE, 12), OTHER]
    with pytest.raises(AudioError, match="two sides of a call"):
        next(read_pieces(Samples(np.stack([first + echo * second, second + echo * first], 1), 8000), 8000, 5))


@pytest.mark.parametrize(
    ("samples", "rate", "error", "cause"),
    [
        (np.zeros(8000), 8000, InsufficientSpeechError, "digital silence"),
        (np.full((8000, 2), 0.1), 8000, InsufficientSpeechError, "digital silence"),
        (VOICE[:80], 8000, InsufficientSpeechError, "too short"),
        (np.zeros(0), 8000, InsufficientSpeechError, "empty"),
        (np.r_[VOICE, np.nan], 8000, AudioError, "NaN"),
        (np.stack([VOICE, VOICE + np.inf], 1), 8000, AudioError, "infinite"),
        (VOICE, 16, AudioError, "16 Hz"),
        (np.ones((900, 65)), 8000, AudioError, "65 channels"),
        (np.zeros((2, 2, 900)), 8000, AudioError, "shape"),
    ],
)
def test_unusable_audio_gets_its_own_message(samples, rate, error, cause):
    with pytest.raises(error, match=cause):
        read(Samples(samples, rate))


def test_segments_of_a_stream_are_decoded_once_and_a_bad_one_spoils_no_other(tmp_path, monkeypatch):
    path = saved(tmp_path / "x.ogg", VOICE, subtype="VORBIS")
    whole, decoded, original = soundfile.read(path, dtype="float32")[0], [], soundfile.SoundFile.read

    def counting(*arguments, **options):
        decoded.append(original(*arguments, **options))
        return decoded[-1]

    monkeypatch.setattr(decoders._SoundFile, "read", counting)
    sources = [Source(path, None, ((start, start + 1),)) for start in (4, 9, 0, 2)]
    sources.insert(2, Source(str(tmp_path / "gone.wav")))
    results = {}
    for index, pieces in read_many(sources, 8000):
        try:
            results[index] = np.concatenate(list(pieces))
        except AudioError as error:
            results[index] = str(error)
    assert "after the end" in results[1] and "does not exist" in results[2]
    for index, start in ((0, 4), (3, 0), (4, 2)):
        np.testing.assert_array_equal(results[index], whole[8000 * start : 8000 * (start + 1)])
    assert sum(map(len, decoded)) == len(VOICE)
    assert plan_shards(sources, 2) == [[0, 1, 3, 4], [2]]


def test_stamps_follow_the_content(tmp_path):
    path = saved(tmp_path / "x.wav", VOICE)
    stamps = [stamp(Source(path)), stamp(Source(path, 0)), stamp(Source(path, None, ((0, 1),)))]
    assert stamp(Source(path)) == stamps[0]
    saved(path, VOICE[1:])
    stamps += [stamp(Source(path)), stamp(Samples(VOICE, 8000)), stamp(Samples(OTHER, 8000))]
    assert len({*stamps, stamp(Samples(VOICE, 16000))}) == 7
    assert stamp(Samples(VOICE.copy(), 8000)) == stamps[4]


def test_reading_imports_no_heavy_library():
    code = "import sys, wienervox.audio.reader, wienervox.corpus.corpus; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"polars", "scipy", "av", "desphere"} & set(modules)
