"""Normalized scores of trial lists, against loops over single trials."""

from dataclasses import replace

import numpy as np
import pytest

from wienervox.encoders.encoded import Encoded
from wienervox.encoders.store import Store
from wienervox.encoders.vectors import GivenVectors
from wienervox.model import trial_blocks
from wienervox.model.branch import Branch
from wienervox.model.groups import Groups
from wienervox.model.model import Model
from wienervox.model.trial_blocks import TrialPlan, score_trials
from wienervox.runtime.parallel import workers
from wienervox.scoring.vectors import Projection
from wienervox.systems.cohort import Cohort
from wienervox.systems.vectors import VectorGaussian

SYSTEM = VectorGaussian(Projection(np.zeros(6, np.float32), np.eye(6, dtype=np.float32)))
SPEAKERS = np.repeat(np.arange(12), 2)
TOP = 7


def raw(model, test):
    return model @ test - 0.5 * model @ model


def encoded(vectors, gender=0):
    return Encoded({"vectors": Store.of_arrays([vectors])}, np.ones(len(vectors)), np.full(len(vectors), gender))


def make_model(cohort, method, genders, by_label=True):
    models, tests = SYSTEM.enroll(cohort, np.ones(len(cohort), int)), SYSTEM.prepare(cohort)
    cohort = Cohort.of(SYSTEM, method, TOP, models, tests, SPEAKERS, genders)
    cohort = replace(cohort, discriminants=None) if by_label else cohort
    return Model((Branch("test", GivenVectors(6), GivenVectors(6), SYSTEM, cohort),))


def slow_score(model, test, cohort, method, genders, gender):
    allowed = np.flatnonzero((genders == gender) | (gender == 0))

    def standardize(score, others, without=None):
        others = {row: others(row) for row in allowed}
        without = SPEAKERS[max(others, key=others.get)] if without is None else without
        kept = sorted(value for row, value in others.items() if SPEAKERS[row] != without)[
            -TOP if method == "as" else 0 :
        ]
        return (score - np.mean(kept)) / np.std(kept)

    def z_norm(model, test, without=None):
        return standardize(raw(model, test), lambda row: raw(model, cohort[row]), without)

    if method == "zt":
        return standardize(z_norm(model, test), lambda row: z_norm(cohort[row], test, SPEAKERS[row]))
    z, t = z_norm(model, test), standardize(raw(model, test), lambda row: raw(cohort[row], test))
    return {"z": z, "t": t}.get(method, (z + t) / 2)


@pytest.mark.parametrize("method", ["z", "t", "zt", "s", "as"])
@pytest.mark.parametrize("gender", [0, 1, 2])
def test_normalizations_match_their_definitions(rng, method, gender):
    cohort, cuts, genders = (
        rng.standard_normal((24, 6), np.float32),
        rng.standard_normal((5, 6), np.float32),
        1 + SPEAKERS % 2,
    )
    plan = TrialPlan(Groups(np.arange(3), np.array([1, 2])), np.array([0, 1, 1]), np.array([3, 3, 4]))
    models = [cuts[0], cuts[1:3].mean(axis=0)]
    expected = [
        slow_score(models[model], cuts[test], cohort, method, genders, gender)
        for model, test in zip(plan.model_rows, plan.test_rows, strict=True)
    ]
    found = score_trials(make_model(cohort, method, genders), encoded(cuts, gender), plan)
    np.testing.assert_allclose(found, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("method", ["z", "t", "zt", "s"])
def test_a_cut_is_matched_to_the_gender_that_it_sounds_like_whatever_its_label(rng, method):
    genders = 1 + SPEAKERS % 2
    cohort, cuts = (rng.standard_normal((count, 6), np.float32) for count in (24, 4))
    cohort[:, 0] += 8 * (genders == 2)
    cuts[:, 0] += 8
    plan, model = (
        TrialPlan(Groups.singles(np.arange(2)), np.r_[0, 1], np.r_[2, 3]),
        make_model(cohort, method, genders, False),
    )
    expected = [slow_score(cuts[row], cuts[row + 2], cohort, method, genders, 2) for row in (0, 1)]
    for label in (0, 1, 2):
        np.testing.assert_allclose(score_trials(model, encoded(cuts, label), plan), expected, atol=2e-4, rtol=1e-4)


def test_a_cohort_speaker_is_not_normalized_against_their_own_cuts(rng):
    cohort = (3 * rng.standard_normal((12, 6))[SPEAKERS] + rng.normal(0, 0.05, (24, 6))).astype(np.float32)
    [branch] = make_model(cohort, "t", 0 * SPEAKERS).branches
    others = [raw(model, cohort[0]) for model in cohort[2:]]
    moments = branch.prepare(encoded(cohort), np.array([0])).moments
    np.testing.assert_allclose(moments, [[np.mean(others), np.std(others)]], rtol=1e-4)


@pytest.mark.parametrize("trials", [1, 300, 200_000])
def test_a_score_depends_on_neither_other_trials_nor_their_order_nor_the_workers(rng, monkeypatch, trials):
    cuts, sizes = rng.standard_normal((2500, 6), np.float32), rng.integers(1, 4, 1500)
    models, model = Groups(rng.integers(2500, size=sizes.sum()), sizes), make_model(cuts[:24], "zt", 0 * SPEAKERS)
    plan = TrialPlan(models, rng.integers(1500, size=trials), rng.integers(2500, size=trials))
    inputs, order = encoded(cuts), rng.permutation(trials)
    with workers(1):
        scores = score_trials(model, inputs, plan)
    with workers(3):
        np.testing.assert_array_equal(score_trials(model, inputs, plan), scores)
        monkeypatch.setattr(trial_blocks, "MODEL_NUMBERS", 400 * 6)
        np.testing.assert_allclose(score_trials(model, inputs, plan.select(order)), scores[order], atol=1e-4)
    alone = [score_trials(model, inputs, plan.select(np.array([trial])))[0] for trial in order[:5]]
    np.testing.assert_allclose(alone, scores[order[:5]], atol=1e-4)
