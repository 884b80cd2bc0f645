import numpy as np
import pytest
from scipy.stats import norm

from wienervox import metrics
from wienervox.metrics.resampling import SpeakerResampling
from wienervox.metrics.summary import measure


def population(seed, speakers=30, spread=0.8):
    """Synthetic trials in which each speaker's target scores have an offset of their own."""
    random = np.random.default_rng(seed)
    model, test = np.indices((speakers, speakers)).reshape(2, -1)
    model, test = (side.repeat(np.where(model == test, 40, 3)) for side in (model, test))
    targets = model == test
    return random.normal(targets * random.normal(2.5, spread, speakers)[model]), targets, model, test


def test_a_replicate_equals_the_trials_of_the_drawn_speakers():
    scores, targets, model, test = population(0, speakers=8)
    test[(test == 7) & ~targets] = -1
    resampling = SpeakerResampling(3 * model, np.where(test < 0, -1, 3 * test), targets, replicates=6)
    found = resampling.measure(scores, metrics.Curve.from_scores(scores, targets), metrics.COSTS)
    for replicate, drawn in enumerate(resampling.draws.T):
        rows = []
        for row, (first, second) in enumerate(zip(model, test, strict=True)):
            rows += [row] * (drawn[first] * (1 if targets[row] or second < 0 else drawn[second]))
        assert found["eer"][replicate] == pytest.approx(metrics.eer(scores[rows], targets[rows]))
        assert found["sre16"][replicate] == pytest.approx(metrics.min_dcf(scores[rows], targets[rows], "sre16"))


def test_intervals_cover_the_true_eer():
    true_eer = 100 * norm.cdf(-2.5 / (1 + np.hypot(1, 0.8)))
    covered, widths, estimates = 0, [], []
    for seed in range(60):
        scores, targets, model, test = population(seed)
        found = measure(scores, targets, {}, resampling=SpeakerResampling(model, test, targets, replicates=200))
        low, high = found.interval("eer")
        covered += low <= true_eer <= high
        widths.append(high - low)
        estimates.append(found.eer)
    assert covered >= 52
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.std(estimates), rel=0.3)


def test_differences_are_paired():
    scores, targets, model, test = population(1)
    resampling = SpeakerResampling(model, test, targets, replicates=200)
    first, second = (measure(scores + gain * targets, targets, {}, resampling=resampling) for gain in (0, 0.15))
    assert second.interval("eer")[1] > first.eer
    assert first.difference(second, "eer")[1][0] > 0


def test_too_few_errors_are_counted_at_the_operating_point():
    scores, targets, *_ = population(2)
    found = measure(scores, targets, metrics.COSTS)
    assert (found.too_few_errors("eer"), found.too_few_errors("sre10")) == (False, True)
