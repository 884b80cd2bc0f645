"""Audio through a real pipe into the command. The oracle is the same command on the file."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from data.make_format1 import MODEL, voice

from wienervox.cli import main


@pytest.fixture
def call(tmp_path):
    path = tmp_path / "call.flac"
    soundfile.write(path, np.stack([voice(0)[0], voice(1)[0]], 1), 8000)
    return path


def piped(path, *words):
    command = [sys.executable, "-m", "wienervox", *map(str, words)]
    done = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_may_be_named_twice_with_channels_and_spans(call, capsys):
    result = json.loads(piped(call, "verify", MODEL, "-:B@0-4", "--against", "-:B@4-", "--json"))
    assert main(["verify", str(MODEL), f"{call}:B@0-4", "--against", f"{call}:B@4-", "--json"]) == 0
    assert result["llr"] == pytest.approx(json.loads(capsys.readouterr().out)["llr"], abs=1e-3)


def test_enroll_and_identify(tmp_path, capsys):
    first, second, gallery = tmp_path / "first.wav", tmp_path / "second.ogg", tmp_path / "voices.gallery"
    soundfile.write(first, *voice(1, 0))
    soundfile.write(second, *voice(1, 1))
    assert b"ada has 1 cut" in piped(first, "enroll", MODEL, "-", "--gallery", gallery, "--speaker", "ada")
    result = json.loads(piped(second, "identify", MODEL, "-", "--gallery", gallery, "--json"))
    assert main(["identify", str(MODEL), str(second), "--gallery", str(gallery), "--json"]) == 0
    expected = json.loads(capsys.readouterr().out)
    assert result["candidates"] == [pytest.approx(each, abs=1e-3) for each in expected["candidates"]]
