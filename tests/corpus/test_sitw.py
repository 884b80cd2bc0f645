"""SITW's layout from its lists to its measures, with synthetic voices for its recordings."""

import numpy as np
import pytest
import soundfile
from data.make_format1 import MODEL, voice

import wienervox
from wienervox.cli import main
from wienervox.corpus.scores import read_scores

ENROLL = "10001 audio/aaaaa.flac 0.250 1.750\n10002 audio/bbbbb.flac 0.500 1.900\n"
KEY = "10001 audio/ccccc.flac tgt\n10002 audio/ccccc.flac imp\n"


@pytest.mark.parametrize("lists", ["written here", "reported"])
def test_only_the_marked_stretch_is_enrolled(tmp_path, request, capsys, lists):
    folder = tmp_path
    if lists == "reported":
        folder = request.getfixturevalue("test_data") / "formats/reported/nist/sitw"
    (tmp_path / "enroll-assist.lst").write_text(ENROLL)
    (tmp_path / "assist-core.lst").write_text(KEY)
    (tmp_path / "audio").mkdir()
    samples = {}
    for name, marked, other in ("aaaaa", 0, 1), ("bbbbb", 1, 0), ("ccccc", 0, 0):
        path = tmp_path / f"audio/{name}.flac"
        soundfile.write(path, np.r_[voice(marked, len(samples))[0][:16000], voice(other, 3)[0]], 8000)
        samples[name] = soundfile.read(path)[0]
    key, enroll, out = (
        str(path) for path in (folder / "assist-core.lst", folder / "enroll-assist.lst", tmp_path / "s")
    )
    assert main(["score", str(MODEL), str(tmp_path), "--trials", key, "--enroll", enroll, "--out", out]) == 0
    stretches, recognizer = (samples["aaaaa"][2000:14000], samples["bbbbb"][4000:15200]), wienervox.load(MODEL)
    expected = [recognizer.verify(samples["ccccc"], each, rate=8000).score for each in stretches]
    np.testing.assert_allclose(read_scores(out).scores, expected, atol=2e-3)
    assert main(["evaluate", out, "--trials", key]) == 0
    assert "EER" in capsys.readouterr().out
