import numpy as np
from scipy import optimize, special, stats

from wienervox.scoring.multinomial import fit_multinomial
from wienervox.scoring.perceptron import Perceptron


def test_multinomial_regression_finds_the_minimum_that_a_general_optimizer_finds():
    rng = np.random.default_rng(0)
    classes, weights = rng.integers(3, size=200), rng.random(200)
    design = np.column_stack([np.ones(200), rng.standard_normal(200) + classes])
    shares = np.bincount(classes, weights) / weights.sum()

    def cost(free):
        logits = design @ np.append([0, 0], free).reshape(3, 2).T + np.log(shares)
        return 0.005 * free @ free - np.average(special.log_softmax(logits, 1)[range(200), classes], weights=weights)

    theta = fit_multinomial(design, classes, weights, np.array([[np.inf] * 2, [0.01] * 2, [0.01] * 2]))
    np.testing.assert_allclose(theta.ravel(), [0, 0, *optimize.minimize(cost, np.zeros(4)).x], atol=1e-3)


def test_a_perceptron_without_units_finds_the_ratio_of_two_gaussians():
    rng, targets = np.random.default_rng(0), np.arange(40_000) % 4 == 0
    scores = 7 + 3 * (rng.standard_normal(len(targets)) + 2 * targets)
    fitted = Perceptron.fit(scores[:, None], targets, np.ones(len(targets)), units=0, decay=1e-4)
    tested = np.linspace(4, 16, 7)
    exact = stats.norm.logpdf(tested, 13, 3) - stats.norm.logpdf(tested, 7, 3)
    np.testing.assert_allclose(fitted(tested[:, None]), exact, atol=0.12)


def test_a_perceptron_finds_a_ratio_that_depends_on_a_condition_and_ignores_a_constant():
    rng, targets = np.random.default_rng(1), np.arange(30_000) % 3 == 0
    lifts = rng.uniform(0, 2, len(targets))  # a condition raises the strangers, and so halves what a score tells
    scores = rng.standard_normal(len(targets)) + np.where(targets, 3, lifts)
    inputs = np.column_stack([scores, lifts, np.full(len(targets), 5.0)])
    fitted = Perceptron.fit(inputs, targets, np.ones(len(targets)), units=8, decay=1e-5, starts=2)
    exact = stats.norm.logpdf(scores, 3) - stats.norm.logpdf(scores, lifts)
    assert np.abs(fitted(inputs) - exact)[np.abs(exact) < 3].mean() < 0.1
    np.testing.assert_allclose(fitted(inputs + np.r_[0, 0, 100]), fitted(inputs), atol=1e-6)
