import json

import numpy as np
import pytest
import soundfile

from wienervox.cli import main
from wienervox.corpus.corpus import Corpus
from wienervox.experiment.check import check
from wienervox.experiment.voices import synthesize_corpus, synthesize_cut


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """36 one-second cuts of three speakers, and a fourth speaker with a copy, a stereo file and two bad ones."""
    root = tmp_path_factory.mktemp("corpus")
    synthesize_corpus(root, speakers=3, sessions=2, cuts=6, seconds=1)
    (root / "extra").mkdir()
    first = root / "voice0-000/session0/cut0.wav"
    soundfile.write(root / "extra/copy.flac", soundfile.read(first, dtype="int16")[0], 8000)
    soundfile.write(root / "extra/wide.wav", np.stack([synthesize_cut(9, seconds=8, rate=16000)] * 2, 1), 16000)
    soundfile.write(root / "extra/quiet.wav", np.zeros(8000), 8000)
    (root / "extra/short.wav").write_bytes(first.read_bytes()[:30])
    return root


def test_the_report(folder):
    report = check(folder)
    assert (report.cuts, report.speakers, report.sessions, report.speakers_with_several_sessions) == (40, 4, 6, 3)
    assert report.hours * 3600 == pytest.approx(45)
    assert (report.rates, report.channels) == ({8000: 37, 16000: 1}, {1: 37, 2: 1})
    assert report.duplicates == (("extra/copy.flac", "voice0-000/session0/cut0.wav"),)
    assert list(report.unusable) == ["extra/quiet.wav", "extra/short.wav"]
    assert "silence" in report.unusable["extra/quiet.wav"] and "truncated" in report.unusable["extra/short.wav"]


def test_labels_from_a_pattern(folder):
    report = check(folder / "voice0-000", pattern="{session}/{speaker}.wav")
    assert (report.cuts, report.speakers, report.sessions) == (12, 6, 12)


def test_embeddings():
    report = check(Corpus.from_arrays(np.array([[1, 2, 3], [4, 5, 6], [1, 2, 3]]), ["p", "q", None]))
    assert (report.dimension, report.hours, report.unlabelled, report.duplicates) == (3, None, 1, (("0", "2"),))


def test_the_command(folder, tmp_path, capsys):
    assert main(["check", str(folder)]) == 0
    output = capsys.readouterr()
    assert "40 of audio, 38 usable" in output.out and "extra/short.wav: " in output.out
    assert "4 speakers" in output.err
    (tmp_path / "who").write_text("extra p\nvoice0-000 p\nvoice0-001 q\nvoice0-002 q\n")
    assert main(["check", str(folder), "--speakers", str(tmp_path / "who"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["speakers"] == 2
    assert main(["check", str(tmp_path / "gone")]) == 1
    assert "gone does not exist" in capsys.readouterr().err


def test_many_unusable_cuts_are_grouped_by_cause(tmp_path, capsys):
    for number in range(30):
        soundfile.write(tmp_path / f"my take {number}.wav", np.zeros(8000 + number), 8000)
    names = [f"my take {number}.wav" for number in range(50)]
    (tmp_path / "cuts.csv").write_text("\n".join(["path", *names]))
    assert main(["check", str(tmp_path / "cuts.csv"), "--pattern", "my {speaker} {take}"]) == 0
    output = capsys.readouterr().out
    assert (
        len(output.splitlines()) <= 24 and "29 more with this cause" in output and "19 more with this cause" in output
    )
