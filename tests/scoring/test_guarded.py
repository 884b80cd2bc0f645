from dataclasses import replace

import numpy as np
import pytest

from wienervox.arrays import join
from wienervox.errors import InputError
from wienervox.metrics import cllr, eer
from wienervox.scoring.familiarity import Familiarity
from wienervox.scoring.guarded import GuardedCalibration, TrialMeasures

ORDINARY, STEADY, INSERTED = range(3)
COUNT = 1500
TARGETS = np.arange(COUNT) % 3 == 0


def draw(situation, seed, leads=(4.0, 4.0)):
    """Trials in which a steady nuisance lifts every part's score, and a prompt lifts only the first part's."""
    rng, ones = np.random.default_rng(seed), np.ones(COUNT)
    scores = rng.standard_normal((COUNT, len(leads))) + np.outer(TARGETS, leads)
    parts = scores[:, :1] / 2 + rng.normal(0, 0.4, (COUNT, 4))
    scores += 6 * (situation != ORDINARY)
    parts += {ORDINARY: 0, STEADY: 3, INSERTED: np.array([12, 0, 0, 0])}[situation]
    alignment = rng.normal(2 * (situation == STEADY), 0.2, COUNT)
    own = rng.normal(0.1, 0.02, (COUNT, 2))
    seconds, distance, zeros = 12 * ones, abs(alignment) ** 0.5, 0 * ones
    return TrialMeasures(scores, parts, scores[:, :0], seconds, seconds, ones, distance, alignment, zeros, zeros, own)


def fit(situations, **options):
    trials, labels = join([draw(each, each, **options) for each in situations]), np.repeat(situations, COUNT)
    targets, support = np.tile(TARGETS, len(situations)), np.array([500.0, 1000.0])
    return GuardedCalibration.fit(
        trials, targets, labels != ORDINARY, np.ones(len(labels)), labels == ORDINARY, support
    )


@pytest.fixture(scope="module")
def calibration():
    return fit([ORDINARY, STEADY, INSERTED])


# A prompt leaves the audio familiar, so its strangers get a ratio of 1. That alone costs a Cllr of 0.5.
@pytest.mark.parametrize(
    ("situation", "reason", "most_cllr"), [(STEADY, "unfamiliar_audio", 0.4), (INSERTED, "parts_disagree", 0.55)]
)
def test_strangers_who_share_a_nuisance_are_not_accepted(calibration, situation, reason, most_cllr):
    trials = draw(situation, 10)
    assert np.mean(calibration.unguarded(trials)[~TARGETS] > 4.6) > 0.5
    assert np.mean(calibration(trials)[~TARGETS] > 4.6) < 0.005
    assert cllr(calibration(trials), TARGETS) < most_cllr
    assert np.mean(calibration.reasons(trials)[~TARGETS] == reason) > 0.95


def test_ordinary_true_pairs_are_accepted_within_the_bounds(calibration):
    trials = draw(ORDINARY, 11)
    ratios = calibration(trials)
    assert np.mean(ratios[TARGETS] > 4.6) > 0.6
    assert -np.log(501) - 1e-3 < ratios.min() < ratios.max() < np.log(1001) + 1e-3
    assert np.mean(calibration.reasons(trials)[~TARGETS] == "") > 0.99


def test_a_match_that_the_gaussians_do_not_agree_on_is_held_back():
    rng, shared = np.random.default_rng(5), np.arange(2 * COUNT) >= COUNT
    trials, targets = join([draw(ORDINARY, 0), draw(ORDINARY, 1)]), np.tile(TARGETS, 2)
    lifted = 4.0 * (shared & ~targets)[:, None]  # these strangers look like true pairs, but for their agreement
    agreement = rng.normal(targets[:, None], 0.1)
    trials = replace(trials, scores=trials.scores + lifted, part_scores=trials.part_scores + lifted / 2)
    accepted = []
    for own in (trials, replace(trials, agreement=agreement)):
        fitted = GuardedCalibration.fit(own, targets, shared, np.ones(len(own)), ~shared, np.r_[500.0, 1000])
        accepted.append(np.mean(fitted(own)[targets] > 4.6))
        assert np.mean(fitted(own)[~targets] > 4.6) < 0.005
    assert accepted[0] < 0.1 and accepted[1] > 0.6
    assert np.abs(np.median(fitted(own)[shared & ~targets])) < 0.3  # a sign makes a high score say nothing, not 'no'


def test_the_guard_takes_no_familiar_pair_below_a_ratio_of_one(calibration):
    trials = replace(draw(INSERTED, 15), alignment=np.zeros(COUNT))
    trials = replace(trials, scores=trials.scores - 4)  # the guard would take many of these for strangers
    assert (calibration(trials) >= np.minimum(calibration.upper_bound()(trials), 0) - 0.01).all()
    assert calibration(replace(trials, alignment=np.full(COUNT, 2.0)))[calibration(trials) > -0.01].min() < -0.3


def test_sides_that_are_far_away_in_the_same_direction_get_a_ratio_near_one(calibration):
    trials = replace(draw(STEADY, 12), alignment=np.full(COUNT, 300.0))
    assert np.abs(calibration(trials)).max() < 0.3 and eer(calibration(trials), TARGETS) < 5  # they still rank
    assert set(calibration.reasons(trials, narrow_band=True)) == {"narrow_band"}


@pytest.mark.parametrize("situation", [ORDINARY, STEADY, INSERTED])
def test_the_upper_bound_holds_whatever_the_parts_score(calibration, situation):
    trials = draw(situation, 14)
    bound = calibration.upper_bound()(replace(trials, part_scores=trials.scores[:, :1]))
    for parts in (trials.part_scores, np.random.default_rng(0).normal(0, 10, (COUNT, 4))):
        assert (calibration(replace(trials, part_scores=parts)) <= bound + 1e-5).all()
    assert situation != ORDINARY or np.mean(bound[~TARGETS] > 4.6) < 0.01


def test_a_weak_branch_does_not_spoil_a_strong_one():
    leads = (0.5, 0.5, 0.5, 0.5, 4.0)
    trials = draw(ORDINARY, 13, leads)
    assert eer(fit([ORDINARY], leads=leads)(trials), TARGETS) < 1.3 * eer(trials.scores[:, -1], TARGETS)


def test_positions_are_free_of_duration_and_scale_and_show_a_shared_shift():
    rng = np.random.default_rng(0)
    seconds = rng.uniform(1, 20, 2000)
    descriptors = rng.standard_normal((2000, 3)) * [1, 100, 0] + np.outer(np.log(seconds), [5, 0, 0]) + 7
    familiarity = Familiarity.fit(descriptors, seconds)
    positions = familiarity.positions(descriptors, seconds)
    assert np.mean(positions**2) * 3 == pytest.approx(2 / 3, abs=0.02)  # the constant descriptor adds nothing
    up, down = (familiarity.positions(descriptors + np.array([shift, 0, 0]), seconds) for shift in (6, -6))
    assert np.vecdot(up[1:], up[:-1]).mean() == pytest.approx(36 / 3, rel=0.1)
    assert np.vecdot(up[1:], down[:-1]).mean() == pytest.approx(-36 / 3, rel=0.1)


def test_a_false_accept_rate_gives_its_threshold_or_is_refused(calibration):
    strangers = np.concatenate([calibration(draw(ORDINARY, seed))[~TARGETS] for seed in range(20, 30)])
    assert (strangers > calibration.threshold(0.05)).mean() == pytest.approx(0.05, rel=0.3)
    with pytest.raises(InputError, match="support false-accept rates"):
        calibration.threshold(1e-7)


def test_an_unfamiliar_pair_gets_the_ratio_of_the_fallback():
    both, ones = draw(ORDINARY, 0), np.ones(COUNT)
    alone = replace(both, scores=both.scores[:, 1:])
    fitted = GuardedCalibration.fit(
        replace(both, fallback=(alone,)), TARGETS, ones < 0, ones, ones > 0, np.r_[500.0, 1000]
    )
    far = replace(both, scores=both.scores + np.r_[20, 0], alignment=1e4 * ones, fallback=(alone,))
    np.testing.assert_allclose(fitted(far), fitted.fallback(alone), atol=1e-5)
    assert cllr(fitted(far), TARGETS) < 0.2
    misled = replace(both, fallback=(replace(alone, alignment=1e4 * ones),))  # only the fallback notices
    assert np.abs(fitted(misled)).max() < 0.3 and set(fitted.reasons(misled)) == {"unfamiliar_audio"}


def test_recentring_undoes_a_shift_and_a_scale_of_every_score(calibration):
    trials = draw(ORDINARY, 11)
    moved = replace(trials, scores=3 * trials.scores + 5, part_scores=3 * trials.part_scores + 5)
    adapted = calibration.recentred(moved[~TARGETS], np.zeros(moved.scores.shape[1], bool))
    assert cllr(calibration(moved), TARGETS) > 1 and cllr(adapted(moved), TARGETS) < 0.2
