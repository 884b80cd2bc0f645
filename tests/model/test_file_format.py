"""The model file: its declared parts, and the files of every released format."""

import dataclasses
import json
import os
import shutil
import zipfile

import numpy as np
import pytest
from data import make_format2
from data.make_format1_systems import ARCHIVE, ENROLL, TRIALS, answers, embeddings

import wienervox
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.speech import SpeechDetector
from wienervox.model import file_format
from wienervox.model.migrations import FORMAT_VERSION
from wienervox.settings_base import Settings
from wienervox.storage.tensors import read_tensors

with zipfile.ZipFile(ARCHIVE) as archive:
    RECORDED = json.loads(archive.read("recorded.json"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("format1"))
    return folder


@pytest.mark.parametrize("name", RECORDED)
def test_format_1_gives_the_same_scores_from_raw_audio_and_again_once_saved(saved, tmp_path, name):
    old, gallery = wienervox.load(saved / f"{name}.model"), saved / f"{name}.gallery"
    old.save(tmp_path / "again")
    again = wienervox.load(tmp_path / "again")
    assert (old.format_version, again.format_version, again.fingerprint) == (1, FORMAT_VERSION, old.fingerprint)
    for recognizer in (old, again):
        if name == "embeddings":
            found = {"score": recognizer.score(embeddings(1, 2), TRIALS, ENROLL).scores}
        else:
            found = answers(recognizer, saved, gallery if gallery.exists() else None)
        assert found.keys() == RECORDED[name].keys()
        for way, scores in found.items():
            np.testing.assert_allclose(scores, RECORDED[name][way], atol=2e-3, rtol=1e-3, err_msg=way)


def test_format_2_gives_the_same_ratios_from_raw_audio(tmp_path):
    found = make_format2.answers(make_format2.MODEL, shutil.copy(make_format2.GALLERY, tmp_path))
    for way, ratios in json.loads(make_format2.RECORDED.read_text()).items():
        np.testing.assert_allclose(found[way], ratios, atol=5e-3, err_msg=way)


def test_every_attribute_of_every_part_is_a_declared_field():
    for tag, (kind, _) in file_format.PARTS.items():
        if not issubclass(kind, Settings):
            given = {field.name for field in dataclasses.fields(kind) if field.init}
            assert set(file_format.attributes(tag).values()) == given, tag


def test_a_file_of_format_1_leaves_no_setting_to_a_default(saved):
    """So tuning a default cannot change what it computes."""
    model = wienervox.load(saved / "default.model").model
    front_end, shape = model.encoders[0].front_end, model.calibration.shape
    for settings in (front_end, front_end.detector, shape):
        assert settings.model_fields_set == set(type(settings).model_fields)


def test_the_constants_of_the_speech_detector_are_in_the_file_and_the_fingerprint(saved, tmp_path):
    model = wienervox.load(saved / "gmm-stat.model").model
    [branch], front_end = model.branches, FrontEnd(detector=SpeechDetector(rise=5.0))
    encoder = dataclasses.replace(branch.enrolls, front_end=front_end)
    changed = dataclasses.replace(model, branches=(dataclasses.replace(branch, enrolls=encoder, tests=encoder),))
    wienervox.Recognizer(changed).save(tmp_path / "changed")
    assert wienervox.load(tmp_path / "changed").model.encoders[0].front_end == front_end
    assert file_format.fingerprint(changed) != file_format.fingerprint(model)


def test_a_file_survives_a_renamed_class_and_attribute(saved, tmp_path, monkeypatch):
    @dataclasses.dataclass
    class Renamed:
        centre: np.ndarray
        matrix: np.ndarray

    old = wienervox.load(saved / "cosine.model")
    old.save(tmp_path / "model")
    tags = {part["tag"] for part in read_tensors(tmp_path / "model", FORMAT_VERSION)[1]}
    assert not tags & {kind.__name__ for kind, _ in file_format.PARTS.values()}
    monkeypatch.setitem(file_format.PARTS, "projection", (Renamed, "mean=centre matrix"))
    found = wienervox.load(tmp_path / "model").model.branches[0].system.whiten
    np.testing.assert_array_equal(found.centre, old.model.branches[0].system.whiten.mean)


def test_a_model_is_private_whatever_the_umask(saved, tmp_path):
    mask = os.umask(0)
    try:
        wienervox.load(saved / "cosine.model").save(tmp_path / "model")
    finally:
        os.umask(mask)
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600
