import numpy as np
import pytest

from wienervox.scoring.agreement import gaussian_agreement

GAUSSIANS, FEATURES = 32, 10


def unit(vectors):
    return np.float32(vectors / np.sqrt((vectors**2).sum(axis=(1, 2), keepdims=True)))


def by_definition(model, test, deviation):
    terms = np.array([own @ other for own, other in zip(model, test, strict=True)], np.float64)
    overlap = sum((own @ own) * (other @ other) for own, other in zip(model, test, strict=True))
    total, size = terms.sum(), np.linalg.norm(terms)
    return (
        np.arcsinh(total / deviation),
        np.arcsinh(total / size),
        np.log(size / deviation),
        np.log(GAUSSIANS * overlap),
    )


@pytest.mark.parametrize("trials", [1, 20, 2000])  # the last fills the matrix of pairs
def test_a_list_of_any_density_gets_the_measures_of_their_definition(rng, trials):
    models, tests = (unit(rng.standard_normal((count, GAUSSIANS, FEATURES))) for count in (70, 30))
    rows = rng.integers(70, size=trials), rng.integers(30, size=trials)
    expected = [by_definition(models[model], tests[test], 0.05) for model, test in zip(*rows, strict=True)]
    np.testing.assert_allclose(gaussian_agreement(models, tests, *rows, 0.05), expected, atol=1e-4)


def test_a_match_in_a_few_gaussians_is_told_from_an_equal_one_in_all(rng):
    voice, dog = rng.standard_normal((2, GAUSSIANS, FEATURES))
    dog *= (np.arange(GAUSSIANS) < 2)[:, None] * np.linalg.norm(voice) / np.linalg.norm(dog[:2])
    rows = np.arange(100)
    everywhere, in_two = (
        gaussian_agreement(*(unit(shared + rng.standard_normal((100, *shared.shape))) for _ in "ab"), rows, rows, 0.05)
        for shared in (voice, dog)
    )
    assert everywhere[:, 0].mean() == pytest.approx(in_two[:, 0].mean(), abs=0.1)
    assert everywhere[:, 1].min() > in_two[:, 1].max() and everywhere[:, 3].max() < in_two[:, 3].min()


def test_a_supervector_of_zeros_gives_finite_measures():
    zeros, rows = np.zeros((1, GAUSSIANS, FEATURES), np.float32), np.zeros(1, int)
    assert np.isfinite(gaussian_agreement(zeros, zeros, rows, rows, 0.05)).all()
