import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.cllr import cllr as oracle_cllr
from llreval.cllr import min_cllr as oracle_min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from wienervox import metrics
from wienervox.errors import InputError
from wienervox.metrics import COSTS, Cost, Curve

MEASURES = (metrics.eer, metrics.eer_rocch, metrics.min_dcf, metrics.act_dcf, metrics.cllr, metrics.min_cllr)
seeds = st.integers(0, 10_000)


def trials(seed):
    """Synthetic scores, rounded so that some sets are full of ties."""
    random = np.random.default_rng(seed)
    targets = np.append([True, False], random.random(random.integers(0, 300)) < random.uniform(0.05, 0.95))
    return random.normal(targets * random.uniform(-1, 8) - 2, 2).round(random.integers(-1, 4)), targets


def plain_cost(scores, targets, threshold, prior, cost):
    miss, false_alarm = np.mean(scores[targets] < threshold), np.mean(scores[~targets] >= threshold)
    weights = cost.miss * prior, cost.false_alarm * (1 - prior)
    return (weights[0] * miss + weights[1] * false_alarm) / min(weights)


@given(seeds)
def test_eer_is_where_scikit_learns_curve_crosses_the_diagonal(seed):
    scores, targets = trials(seed)
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(scores))
    false_alarm, hit, _ = roc_curve(targets, scores, sample_weight=weights)
    steps = np.arange(len(hit))
    crossing = brentq(lambda at: np.interp(at, steps, false_alarm + hit - 1), 0, steps[-1])
    assert metrics.eer(scores, targets, weights) == pytest.approx(
        100 * np.interp(crossing, steps, false_alarm), abs=1e-8
    )


@given(seeds)
def test_hull_and_cllr_agree_with_llreval(seed):
    scores, targets = trials(seed)
    fit = PAV(scores, targets.astype(int))
    assert metrics.eer_rocch(scores, targets) == pytest.approx(100 * ROCCH(fit).EER(), abs=1e-3)
    assert metrics.min_cllr(scores, targets) == pytest.approx(oracle_min_cllr(fit), abs=1e-9)
    assert metrics.cllr(scores * 20, targets) == pytest.approx(oracle_cllr(20 * scores[targets], 20 * scores[~targets]))


@given(seeds, st.sampled_from([*COSTS.values(), Cost((0.5,)), Cost((0.9,), 3, 2)]))
def test_costs_agree_with_trying_every_threshold(seed, cost):
    scores, targets = trials(seed)
    lowest = [min(plain_cost(scores, targets, at, prior, cost) for at in {*scores, np.inf}) for prior in cost.priors]
    bayes = [np.log(cost.false_alarm * (1 - prior) / cost.miss / prior) for prior in cost.priors]
    actual = [plain_cost(scores, targets, at, prior, cost) for at, prior in zip(bayes, cost.priors, strict=True)]
    assert metrics.min_dcf(scores, targets, cost) == pytest.approx(np.mean(lowest))
    assert Curve.from_scores(scores, targets).thinned(5).min_dcf(cost) == pytest.approx(np.mean(lowest))
    assert metrics.act_dcf(scores, targets, cost) == pytest.approx(np.mean(actual))


@given(seeds)
def test_a_weight_counts_like_repeating_the_trial_in_any_order(seed):
    scores, targets = trials(seed)
    random = np.random.default_rng(seed)
    weights = np.append([1, 1], random.integers(0, 4, len(scores) - 2))
    repeated = random.permutation(np.arange(len(scores)).repeat(weights))
    for measure in MEASURES:
        assert measure(scores, targets, weights=weights) == pytest.approx(measure(scores[repeated], targets[repeated]))


@pytest.mark.parametrize("targets", [[1, 1, 0, 0, 0], [0, 0, 0, 1, 1]])
def test_constant_scores_are_worthless(targets):
    assert [measure(np.zeros(5), targets) for measure in MEASURES] == pytest.approx([50, 50, 1, 1, 1, 1])


def test_separated_scores_are_perfect():
    assert [measure([-900, -800, 800.0], [0, 0, 1]) for measure in MEASURES] == [0] * 6


@pytest.mark.parametrize(
    ("scores", "targets", "message"),
    [
        ([1, np.nan], [1, 0], "index 1 is nan"),
        ([1, 2], [1, 1], "no non-target"),
        ([1, 2], [1, 0, 0], "shape"),
        ([1, 2], [1, 2], "Labels must"),
    ],
)
def test_unusable_arrays_are_refused(scores, targets, message):
    with pytest.raises(InputError, match=message):
        metrics.eer(scores, targets)


def test_costs_from_text():
    assert metrics.as_cost("0.01, 10, 1") == metrics.as_cost("SRE08")
    for text in ("sre99", "0,01", "1.5", "0.1,0,1"):
        with pytest.raises(InputError, match="cost"):
            metrics.as_cost(text)
