import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from wienervox.audio import given
from wienervox.audio.given import as_array, as_source, as_sources
from wienervox.audio.reader import read_many, read_pieces, stamp
from wienervox.errors import InputError

SAMPLES = np.random.default_rng(0).integers(-128, 128, 4000) / 256


def read(source):
    return np.concatenate(list(read_pieces(source, 8000)))


def wav(samples):
    file = io.BytesIO()
    soundfile.write(file, samples, 8000, format="WAV")
    return file


def test_bytes_and_open_files_can_be_read_again_and_sent_to_another_process(tmp_path):
    (tmp_path / "x.wav").write_bytes(wav(SAMPLES).getvalue())
    with (tmp_path / "x.wav").open("rb") as file:
        for audio in (file, file, wav(SAMPLES), wav(SAMPLES).getvalue(), bytearray(wav(SAMPLES).getvalue())):
            (source,) = as_sources(audio, None)
            np.testing.assert_array_equal(read(source), SAMPLES)
            np.testing.assert_array_equal(read(pickle.loads(pickle.dumps(source))), SAMPLES)


def test_different_bytes_are_different_recordings():
    sources = as_sources([wav(SAMPLES).getvalue(), wav(-SAMPLES).getvalue()], None)
    first, second = (np.concatenate(list(pieces)) for _, pieces in read_many(sources, 8000))
    np.testing.assert_array_equal(first, -second)
    assert stamp(sources[0]) != stamp(sources[1])


def test_standard_input_may_be_named_twice():
    code = (
        "from wienervox.audio import given, reader\n"
        "print(*(next(reader.read_pieces(each, 8000)).sum() for each in given.as_sources(['-:A', '-:B@0-0.25'], None)))"
    )
    piped = wav(np.stack([SAMPLES, SAMPLES[::-1]], 1)).getvalue()
    printed = subprocess.run([sys.executable, "-c", code], input=piped, capture_output=True, check=True).stdout
    assert list(map(float, printed.split())) == pytest.approx([SAMPLES.sum(), SAMPLES[2000:].sum()])


def test_tensors_that_numpy_refuses():
    torch = pytest.importorskip("torch")
    for tensor in (torch.tensor(SAMPLES, requires_grad=True), torch.tensor(SAMPLES).bfloat16()):
        np.testing.assert_array_equal(as_array(tensor), SAMPLES)
        np.testing.assert_array_equal(read(as_source((tensor[None], 8000), None)), SAMPLES)


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        ((8000, SAMPLES), None, "other order"),
        (SAMPLES, None, "needs its sample rate"),
        (SAMPLES, "8000", "not '8000'"),
        (SAMPLES, float("nan"), "not nan"),
        (io.StringIO("RIFF"), None, "mode 'rb'"),
        (None, None, "of type NoneType"),
        ([], None, "No recording"),
    ],
)
def test_the_real_cause_is_named(audio, rate, cause):
    with pytest.raises(InputError, match=cause):
        as_sources(audio, rate)


def test_a_stream_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(given, "MAX_STREAM_BYTES", 1000)
    with pytest.raises(InputError, match="limit for a stream"):
        as_source(wav(SAMPLES), None)


def test_a_rate_in_an_array_and_paths_in_one():
    assert as_source((np.zeros(8000), np.array(16000)), None).rate == 16000
    with pytest.raises(InputError, match="paths as a list"):
        as_source(np.array(["a.wav", "b.wav"]), None)
