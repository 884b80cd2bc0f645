"""A stored cut keeps enough of its parts to show that a match rests on one of them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from data.make_format1 import voice

import wienervox
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.measured import PartStatistics
from wienervox.encoders.store import Store
from wienervox.gallery.sketches import restore, sketch
from wienervox.scoring.calibration import Calibrator


class WeakestPart(Calibrator):
    """The log ratio is the score of the test's weakest part."""

    bounds = np.array([-100.0, 100.0])

    def __call__(self, part_scores):
        return part_scores.min(axis=1)


def by_weakest_part(recognizer, *, parts):
    first = recognizer.model.branches[0]
    branch = replace(first, parts=PartStatistics(first.tests.encoder) if parts else None)
    quality = SimpleNamespace(encoders=[], of_side=lambda *_: (), of_trials=lambda scored, *_: scored.part_scores)
    return wienervox.Recognizer(
        replace(recognizer.model, branches=(branch,), quality=quality, calibration=WeakestPart())
    )


def test_a_sketch_adds_up_to_the_whole_and_keeps_each_departure_at_its_strength(rng):
    counts = rng.gamma(1, 3, (5, 4, 64)).astype(np.float32)
    counts[0, :, :3] = counts[1, 2] = 0
    sums = np.float32(rng.normal(size=(5, 4, 64, 21)) * np.sqrt(counts)[..., None])
    cuts = Encoded({"parts": Store.of_arrays([counts, sums])}, np.ones(5, int), np.zeros(5, np.int8))
    sketches = sketch(SimpleNamespace(key="parts"), cuts)
    assert sketches.nbytes < sums.nbytes / 16
    own_counts, own_sums = restore(sketches, Store.of_arrays([counts.sum(axis=1), sums.sum(axis=1)])).read(slice(None))
    np.testing.assert_allclose(own_sums.sum(axis=1), sums.sum(axis=1), atol=1e-4)
    np.testing.assert_allclose(own_counts, counts, atol=counts.sum(axis=1).max() / 200)
    common = (counts / (counts.sum(axis=1, keepdims=True) + 1e-9))[..., None] * sums.sum(axis=1, keepdims=True)
    assert np.vdot(own_sums - common, sums - common) / np.vdot(*[sums - common] * 2) == pytest.approx(1, abs=0.05)


def test_strangers_who_share_a_prompt_are_no_duplicates(recognizer, tmp_path):
    prompt = voice(5, seconds=4)[0]
    calls = {
        "first": np.r_[prompt, voice(1, 0, 10)[0]],
        "stranger": np.r_[prompt, voice(0, 1, 8)[0]],
        "other": voice(3, 0, 14)[0],
        "other again": voice(3, 1, 12)[0],
    }
    found = {}
    for parts in (False, True):
        gallery = wienervox.Gallery(tmp_path / str(parts), model := by_weakest_part(recognizer, parts=parts))
        for name, call in calls.items():
            gallery.enroll(name, call, rate=8000, force=True)
        found[parts] = {(each.first, each.second): each.llr for each in gallery.duplicates(prior=0.25)}
    assert found[False].keys() >= {("first", "stranger"), ("other", "other again")}
    assert found[True].keys() == {("other", "other again")}
    assert gallery.compare("other", "other again").llr == pytest.approx(found[True]["other", "other again"], abs=0.01)
    heard = model.verify(calls["stranger"], calls["first"], rate=8000).llr
    assert gallery.compare("first", "stranger").llr == pytest.approx(heard, abs=1)
    voiceprints = (model.enroll(calls[name], rate=8000) for name in ("first", "stranger"))
    assert gallery.compare(*voiceprints).llr == pytest.approx(heard, abs=0.01)


@pytest.mark.parametrize("made_with_parts", [False, True])
def test_a_gallery_serves_its_model_before_and_after_calibration_gives_it_parts(recognizer, tmp_path, made_with_parts):
    for speaker, parts in enumerate((made_with_parts, not made_with_parts)):
        gallery = wienervox.Gallery(tmp_path / "gallery", by_weakest_part(recognizer, parts=parts))
        gallery.enroll(str(speaker), voice(1, speaker), force=True)
    for parts in (False, True):
        gallery = wienervox.Gallery(tmp_path / "gallery", by_weakest_part(recognizer, parts=parts))
        assert len(gallery.duplicates(prior=0.25)) == 1
