"""A network in front of the filter: the starter model, and training with a network.

Voices are synthetic unless said.
"""

import numpy as np
import pytest
from tiny_network import write_tiny_network

import wienervox
from wienervox.audio.distortions import DISTORTIONS, distort
from wienervox.audio.reader import read_pieces
from wienervox.cli import main
from wienervox.encoders.download import LOCAL_COPY
from wienervox.errors import ModelError
from wienervox.experiment.voices import synthesize_cut
from wienervox.metrics import eer
from wienervox.recognizer.starter import STARTER_FILE
from wienervox.storage.tensors import read_tensors
from wienervox.systems.whitening import fit_embedding_cosine

QUICK = {"copies": False, "front_ends": [{}]}


@pytest.fixture
def starter(test_data, monkeypatch):
    monkeypatch.setenv(LOCAL_COPY, str(test_data / "models" / "campplus.onnx"))
    return wienervox.load("pretrained")


def test_the_starters_file_is_small_and_holds_no_cohort():
    arrays, parts, _ = read_tensors(STARTER_FILE, 2)
    assert STARTER_FILE.stat().st_size < 300_000 and "cohort" not in {part["tag"] for part in parts}
    assert [array.size for name, array in arrays.items() if name.endswith("graph")] == [0]


def test_the_starter_refuses_a_local_copy_of_another_network(tmp_path, monkeypatch):
    monkeypatch.setenv(LOCAL_COPY, str(write_tiny_network(tmp_path / "other.onnx")))
    with pytest.raises(ModelError, match="--network"):
        wienervox.load("pretrained")


def test_a_model_with_a_network_holds_it_and_is_no_worse_than_its_best_branch(voices, tmp_path):
    training, evaluation, trials, enroll = voices
    network = write_tiny_network(tmp_path / "tiny.onnx", "wespeaker")
    fused = wienervox.train(training, network=network, config=QUICK, out=tmp_path / "fused")
    network.unlink()
    result = wienervox.load(tmp_path / "fused").score(evaluation, trials, enroll)
    alone = wienervox.train(training, config=QUICK).score(evaluation, trials, enroll)
    assert [branch.name for branch in fused.model.branches] == ["supervector-cosine", "pretrained"]
    assert result.calibrated and fused.model.calibration.branch_weights[1] < 0.3  # random weights hear little
    assert (
        eer(result.scores, result.trials.targets) <= eer(alone.scores, alone.trials.targets) + 3
    )  # a target is worth 2


def test_a_file_that_is_no_network_is_refused_before_training(voices, tmp_path, capsys):
    (tmp_path / "notes.onnx").write_text("not a network")
    assert main(["train", str(voices[0]), "--network", str(tmp_path / "notes.onnx"), "--out", str(tmp_path / "m")])
    assert "notes.onnx" in capsys.readouterr().err and not (tmp_path / "m").exists()


def test_whitening_is_strong_where_a_few_directions_vary_within_speakers_and_absent_where_none_do(rng):
    speakers = np.repeat(np.arange(120), 6)
    voices = rng.normal(size=(120, 32))[speakers] + 0.9 * rng.normal(size=(len(speakers), 32))
    lines = 4 * rng.normal(size=(len(speakers), 3)) @ np.eye(32)[:3]
    spreads = [
        np.linalg.cond(fit_embedding_cosine(np.float32(vectors), speakers, []).whiten.matrix)
        for vectors in (voices, voices + lines)
    ]
    assert spreads[0] < 1.1 and spreads[1] > 2


@pytest.mark.parametrize("number", range(len(DISTORTIONS)))
def test_every_distortion_changes_speech_and_leaves_it_finite(number):
    speech = synthesize_cut(0, seconds=1, rate=16000)
    changed = distort(speech, 16000, number)
    shared = min(len(speech), len(changed))
    assert np.abs(changed).max() == pytest.approx(0.5) and np.corrcoef(speech[:shared], changed[:shared])[0, 1] < 0.995


def test_the_starter_tells_real_voices_apart_and_is_not_fooled_by_a_wrong_speed(starter, test_data):
    cuts = wienervox.read_corpus(test_data / "speech" / "eval.tsv").cuts
    first = cuts[0]
    again = next(cut for cut in cuts if cut.speaker == first.speaker and cut.session != first.session)
    other = next(cut for cut in cuts if cut.speaker != first.speaker and cut.gender == first.gender)
    first, again, other = (
        np.concatenate([*read_pieces(cut.source, 16000, 10)])[:160_000] for cut in (first, again, other)
    )
    assert starter.verify(again, against=first, rate=16000).llr > 2
    assert starter.verify(other, against=first, rate=16000).llr < -1.5
    slowed = starter.verify(other, against=first, rate=8000)
    assert slowed.decision == "inconclusive" and abs(slowed.llr) < 1 and "held back" in slowed.notes[-1]
