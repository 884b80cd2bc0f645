"""The default system and its calibration, on synthetic voices."""

from dataclasses import replace

import numpy as np
import pytest
import soxr

import wienervox
from wienervox.cli import main
from wienervox.encoders.passes import encode_corpus
from wienervox.errors import InputError
from wienervox.experiment.voices import synthesize_cut
from wienervox.gallery.ranking import Lineup, Prepared
from wienervox.metrics import cllr
from wienervox.model.groups import Groups
from wienervox.storage.work import open_work
from wienervox.training import calibrating, plan, trainer
from wienervox.training.data import NONE, label_cuts
from wienervox.training.folds import FOREIGN, fold_trials, hold_out, hold_out_corpus
from wienervox.training.settings import read_settings
from wienervox.training.sizes import choose_front_ends, choose_gaussians, choose_passes, choose_ranks

QUICK = {"copies": False, "front_ends": [{}, {"masking": 15}]}


@pytest.fixture(scope="module")
def default(voices):
    return wienervox.train(voices[0])


def test_the_default_gives_useful_bounded_ratios(default, voices):
    result, (lowest, highest) = default.score(*voices[1:]), default.model.calibration.bounds
    assert result.calibrated and len(default.model.branches) == 3
    assert cllr(result.scores, result.trials.targets) < 0.5
    assert lowest <= result.scores.min() and result.scores.max() <= highest < np.log(10_000)


def test_strangers_who_share_a_noise_or_a_tone_do_not_match(default):
    rng, time = np.random.default_rng(0), np.arange(4 * 8000) / 8000
    cuts = [synthesize_cut(2 * speaker, seconds=4, seed=3) for speaker in range(8)]
    hum = sum(np.sin(2 * np.pi * 50 * harmonic * time) / harmonic for harmonic in range(1, 20))
    for degrade in (
        lambda cut: cut + 0.3 * cut.std() * rng.standard_normal(len(cut)),
        lambda cut: cut + 0.3 * cut.std() * hum,
        lambda cut: np.concatenate([0.3 * np.sin(2 * np.pi * 1000 * time), cut]),
    ):
        corpus = wienervox.Corpus.from_arrays([degrade(cut) for cut in cuts], rate=8000)
        assert default.score(corpus, [(a, b) for a in range(8) for b in range(a)]).scores.max() < np.log(100)


def test_a_gallery_that_skips_hopeless_pairs_misses_none_above_its_floor(default, voices, tmp_path):
    model, corpus = default.model, wienervox.read_corpus(voices[1])
    with open_work(tmp_path) as work:
        cuts, _ = encode_corpus(corpus, model.test_encoders, work)
        rows = np.arange(len(cuts))
        lineup = Lineup([Prepared([cut.id for cut in corpus.cuts], model.enroll(cuts, Groups.singles(rows)))])
        tests = model.prepare(cuts, rows)
    (exact, numbers), (quick, found) = (lineup.rank(model, tests, len(rows), floor) for floor in (None, 1.0))
    exact, quick = np.take_along_axis(exact, numbers.argsort(), 1), np.take_along_axis(quick, found.argsort(), 1)
    assert 0 < (exact > 1).mean() < 0.5 and (quick >= exact - 1e-3).all()
    np.testing.assert_allclose(quick[quick > 1], exact[quick > 1], atol=1e-3)


def test_a_ratio_that_is_held_back_says_why(default):
    first, second = (np.sign(synthesize_cut(speaker, seconds=4, seed=3)) for speaker in (0, 2))
    answer = default.verify(first, against=second, rate=8000)
    assert answer.decision != "same" and "unlike the audio that this model knows" in answer.notes[-1]


def test_the_file_holds_a_byte_for_each_number_of_the_cohorts_and_loses_nothing(default, tmp_path):
    default.save(tmp_path / "model")
    numbers = sum(
        each.cohort.models.size + each.system.enroller.channel.loading.size for each in default.model.branches
    )
    assert (tmp_path / "model").stat().st_size < 1.3 * numbers
    assert wienervox.load(tmp_path / "model").fingerprint == default.fingerprint


def test_level_and_rate_hardly_change_a_score(default):
    model, test = (synthesize_cut(0, session, seed=3) for session in (0, 1))
    plain, quiet, loud = default.score(
        wienervox.Corpus.from_arrays([model, test, 1e-3 * test, 30_000 * test], rate=8000), [(0, 1), (0, 2), (0, 3)]
    ).scores
    np.testing.assert_allclose([quiet, loud], plain, atol=1e-3)
    resampled = wienervox.Corpus.from_arrays([soxr.resample(cut, 8000, 44100) for cut in (model, test)], rate=44100)
    assert default.score(resampled, [(0, 1)]).scores[0] == pytest.approx(plain, abs=0.3)


def test_no_calibration_speaker_trains_the_system_that_scores_them(voices, monkeypatch):
    fit, score, seen, checked = trainer.fit_branch, calibrating.score_labelled, set(), []

    def fitting(recipe, stages, **options):
        seen.update(stages.data.labels.speakers[stages.rows | stages.ubm_rows])
        return fit(recipe, stages, **options)

    def scoring(model, cuts, plan, trials, work):
        checked.append(bool(seen) and seen.isdisjoint(trials.speakers.ravel()))
        seen.clear()
        return score(model, cuts, plan, trials, work)

    monkeypatch.setattr(trainer, "fit_branch", fitting)
    monkeypatch.setattr(calibrating, "score_labelled", scoring)
    wienervox.train(voices[0], config=QUICK)
    assert checked == [True, True]


def test_calibration_targets_cross_sessions_and_strangers_share_a_gender(voices):
    labels = label_cuts(wienervox.read_corpus(voices[0]))
    plan, trials = fold_trials(labels, hold_out(labels, 2, seed=0), 0, seed=0)
    for model, test, target in zip(plan.model_rows, plan.test_rows, trials.targets, strict=True):
        cuts = plan.models[np.array([model])].members
        assert (
            labels.sessions[test] not in labels.sessions[cuts] and (labels.genders[cuts] == labels.genders[test]).all()
        )
        assert (labels.speakers[cuts] == labels.speakers[test]).all() == target
    assert not hold_out(replace(labels, sessions=np.full(len(labels), NONE)), 2, seed=0).cross_session


def test_of_several_corpora_one_is_scored_by_a_model_that_never_met_it(voices, monkeypatch):
    fitted, foreign, fit, score = [], [], trainer.fit_branch, calibrating.score_labelled

    def fitting(recipe, stages, **options):
        fitted.append(set(stages.data.labels.parts[stages.rows | stages.ubm_rows]))
        return fit(recipe, stages, **options)

    def scoring(model, cuts, plan, trials, work):
        if (trials.kinds == FOREIGN).all():
            foreign.append((fitted[-1], len(np.unique(trials.speakers)), trials.targets.mean()))
        return score(model, cuts, plan, trials, work)

    monkeypatch.setattr(trainer, "fit_branch", fitting)
    monkeypatch.setattr(calibrating, "score_labelled", scoring)
    assert wienervox.train(voices[:2], config={"front_ends": [{}], "ubm": {"gaussians": 8}}).calibrated
    [(corpora, speakers, targets)] = foreign
    assert corpora == {0} and speakers == 8 and 0 < targets < 1 and fitted[-1] == {0, 1}


def test_no_corpus_is_held_out_if_it_is_the_only_one_with_speakers(voices):
    labels = label_cuts(wienervox.read_corpus(voices[:2]))
    assert hold_out_corpus(replace(labels, speakers=np.where(labels.parts == 1, labels.speakers, NONE)), 0) is None
    assert hold_out_corpus(replace(labels, parts=0 * labels.parts), 0) is None


def test_without_sessions_calibration_expects_true_pairs_to_match_less_well(voices, caplog, monkeypatch):
    corpus = wienervox.read_corpus(voices[0])
    bare = replace(corpus, cuts=tuple(replace(cut, session=None) for cut in corpus.cuts))
    cautious = wienervox.train(bare, config=QUICK).model.description["calibration"]
    assert "will match less well" in caplog.text and not cautious["cross_session"]
    monkeypatch.setattr("wienervox.training.calibrating._SAME_SESSION", 1.0)
    credulous = wienervox.train(bare, config=QUICK).model.description["calibration"]
    assert cautious["targets_accepted"] < credulous["targets_accepted"] and cautious["cllr"] > credulous["cllr"]


@pytest.mark.parametrize("with_trials", [False, True])
def test_calibrate_turns_scores_into_ratios_and_keeps_the_statistics(voices, tmp_path, capsys, with_trials):
    training, evaluation, trials, enroll = voices
    old = wienervox.train(training, system="fa-si-linear", out=tmp_path / "old")
    lists = ["--trials", str(trials), "--enroll", str(enroll)] * with_trials
    assert main(["calibrate", str(tmp_path / "old"), str(evaluation), "--out", str(tmp_path / "new"), *lists]) == 0
    new = wienervox.load(tmp_path / "new")
    assert new.calibrated and not old.calibrated and "Cross-validated Cllr" in capsys.readouterr().out
    assert new.model.front_fingerprint == old.model.front_fingerprint and new.fingerprint != old.fingerprint
    assert len(np.unique(new.model.branches[0].cohort.speakers)) == 8
    result = new.score(evaluation, trials, enroll)
    assert cllr(result.scores, result.trials.targets) < 0.6


def test_a_large_corpus_adds_i_vectors_and_spares_its_calibration_speakers(voices, monkeypatch):
    monkeypatch.setattr(plan, "MANY_SPEAKERS", 16)
    monkeypatch.setattr("wienervox.training.folds._MOST_SPEAKERS", 6)
    model = wienervox.train(voices[0], config=QUICK).model
    assert [branch.name for branch in model.branches] == ["supervector-cosine"] * 2 + ["ivec-plda"]
    assert len(np.unique(model.branches[0].cohort.speakers)) == 10 and model.calibration is not None


def test_sizes_grow_with_the_corpus():
    assert [choose_gaussians(round(hours * 360_000), 1) for hours in (0.3, 6, 100, 2000)] == [64, 256, 1024, 2048]
    small, large = choose_ranks(10, 100, 90), choose_ranks(6000, 60_000, 54_000)
    assert (small.speaker, small.channel, small.total, large.speaker, large.channel, large.total) == (
        1,
        18,
        34,
        300,
        200,
        600,
    )


def test_em_gets_more_passes_as_the_cuts_for_each_factor_grow():
    assert [choose_passes("total", cuts, 400) for cuts in (500, 2000, 5000, 20_000)] == [1, 1, 3, 5]


def test_the_band_follows_the_sound_and_not_the_files_rate():
    narrow = [soxr.resample(synthesize_cut(speaker), 8000, 16000) for speaker in range(3)]
    wide = [synthesize_cut(speaker, rate=16000) for speaker in range(3)]
    corpora = [wienervox.Corpus.from_arrays(cuts, rate=16000) for cuts in (narrow, wide)]
    assert [choose_front_ends(corpus, read_settings(), several=False)[0].rate for corpus in corpora] == [8000, 16000]


def test_settings_come_from_the_preset_then_the_file_then_the_options(tmp_path):
    (tmp_path / "s.toml").write_bytes(b"\xef\xbb\xbf[ubm]\r\ngaussians = 64\r\npasses = 1\r\n[total]\r\nrank = 50\r\n")
    settings = read_settings("Paper", tmp_path / "s.toml", total_rank=20, seed=None)
    assert (settings.ubm.gaussians, settings.ubm.passes, settings.total.rank, settings.speaker.rank) == (64, 1, 20, 300)
    for config, cause in (
        ({"ubm": {"gausians": 1}}, "ubm.gausians is not a setting"),
        ({"ubm": 3}, "ubm"),
        ({"channel": {"diagonal": -1}}, "channel.diagonal"),
    ):
        with pytest.raises(InputError, match=cause):
            read_settings(config=config)


def test_a_stage_trains_on_the_corpora_that_it_names(voices):
    training, evaluation = voices[:2]
    config = {name: {"corpora": [str(training)]} for name in ("ubm", "channel", "cohort")}
    options = {"system": "fa-si-linear", "gaussians": 8, "channel_rank": 5}
    subset, alone = (
        wienervox.train([training, evaluation], config=config, **options),
        wienervox.train(training, **options),
    )
    np.testing.assert_allclose(subset.score(*voices[1:]).scores, alone.score(*voices[1:]).scores, atol=1e-3)
    with pytest.raises(InputError, match="not one of"):
        wienervox.train(training, config={"ubm": {"corpora": ["other"]}}, **options)
