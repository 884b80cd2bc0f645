"""``score``, ``verify``, a gallery and calibration give one pair one score, under every system and preset."""

import numpy as np
import pytest

import wienervox
from wienervox.encoders.passes import encode_corpus
from wienervox.errors import InputError, ModelError
from wienervox.metrics import cllr
from wienervox.model.groups import Groups
from wienervox.model.trial_blocks import TrialPlan
from wienervox.storage.work import open_work
from wienervox.systems.recipes import RECIPES
from wienervox.training.calibrating import score_labelled, with_quality
from wienervox.training.folds import TrialLabels
from wienervox.training.settings import PRESETS

SMALL = {"gaussians": 8, "speaker_rank": 3, "channel_rank": 3, "total_rank": 6}


class LongTermSpectrum:
    name, rate, dimension = "long-term-spectrum", 8000, 63

    def embed(self, samples):
        frames = samples[: len(samples) // 128 * 128].reshape(-1, 128) * np.hanning(128)
        spectrum = np.log(np.abs(np.fft.rfft(frames))[:, 1:-1] + 1e-5).mean(axis=0)
        return spectrum - spectrum.mean()


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.mark.parametrize("preset", [None, *PRESETS])
@pytest.mark.parametrize("system", ["default", *RECIPES, "jfa-full+exact+as", LongTermSpectrum()])
def test_every_way_to_a_score_agrees(voices, work, tmp_path, system, preset):
    recognizer = wienervox.train(voices[0], system=system, preset=preset, work=work, **SMALL)
    corpus = wienervox.read_corpus(voices[1]).select([0, 1, 2, 4])  # its genders are labelled, and a file's are not
    ids, files = [cut.id for cut in corpus.cuts], [cut.source.path for cut in corpus.cuts]
    listed = recognizer.score(corpus, [("both", ids[2]), (ids[3], ids[2])], {"both": ids[:2]}).scores
    model, plan = recognizer.model, TrialPlan(Groups(np.r_[0, 1, 3], np.r_[2, 1]), np.r_[0, 1], np.r_[2, 2])
    with open_work(None) as folder:
        measuring = model if model.calibration else with_quality(model, None)
        cuts, _ = encode_corpus(corpus, measuring.test_encoders, folder)
        held = score_labelled(measuring, cuts, plan, TrialLabels(*np.zeros((3, 2, 2), int)), folder).pairs
    ways = {
        "verify": [recognizer.verify(files[2], audio).score for audio in (files[:2], files[3])],
        "calibration": model.calibration(model.quality.measures(held))
        if model.calibration
        else held.scored.scores[:, 0],
    }
    if isinstance(system, str):  # a gallery needs a model that can be saved
        gallery = wienervox.Gallery(tmp_path / "gallery", recognizer)
        for name, audio in (("a", files[:2]), ("b", files[3:])):
            gallery.enroll(name, audio)
        ways["gallery"] = [gallery.verify(files[2], name).score for name in "ab"]
        ways["identify"] = [
            own.score for own in sorted(gallery.identify(files[2]).candidates, key=lambda own: own.speaker)
        ]
    for way, scores in ways.items():
        np.testing.assert_allclose(scores, listed, atol=2e-3, rtol=1e-3, err_msg=way)


def test_an_encoder_of_ones_own_goes_through_compare_and_is_calibrated(voices):
    training, evaluation, trials, enroll = voices
    result = wienervox.compare(training, evaluation, trials=trials, enroll=enroll, systems=[LongTermSpectrum()])
    [scored] = result.lists.values()
    assert scored.calibrated == {"long-term-spectrum"}
    assert cllr(scored.scores["long-term-spectrum"], scored.trials.targets) < 0.95


def test_a_faulty_encoder_is_named_and_a_model_with_one_is_not_saved(voices, tmp_path):
    class Wrong(LongTermSpectrum):
        dimension = 5

    with pytest.raises(InputError, match=r"long-term-spectrum.embed gave shape \(63,\)"):
        wienervox.train(voices[0], system=Wrong())
    with pytest.raises(ModelError, match="of your own"):
        wienervox.train(voices[0], system=LongTermSpectrum(), config={"copies": False}).save(tmp_path / "model")


def test_a_system_that_fits_in_place_keeps_each_gender_s_fit(voices):
    class Centred:
        takes, normalization = "vectors", "none"

        def fit(self, training):
            self.mean = training.vectors.mean(axis=0)

        def enroll(self, cuts, sizes):
            return cuts - self.mean

        def score(self, models, tests):
            return models @ (tests - self.mean).T

    vectors = np.random.default_rng(0).standard_normal((8, 3)) + np.repeat([[5], [-5]], 4, axis=0)
    corpus = wienervox.Corpus.from_arrays(vectors, np.arange(8) // 2, genders=list("mmmmffff"))
    found = wienervox.train(corpus, system=Centred(), by="gender").score(corpus, [(0, 1), (4, 5)]).scores
    centred = vectors - np.repeat(vectors.reshape(2, 4, 3).mean(axis=1), 4, axis=0)
    np.testing.assert_allclose(found, [centred[0] @ centred[1], centred[4] @ centred[5]], atol=1e-4)
