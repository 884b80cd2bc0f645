"""The colour of a cut, against signals whose spectrum and moments are known."""

import numpy as np
import pytest
from scipy import signal, stats

from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.measured import Levels
from wienervox.encoders.piece import AudioPiece

LEVELS = Levels(FrontEnd(speech="all"))


def colour(samples):
    return LEVELS.rows([LEVELS.encode(AudioPiece(samples.astype(np.float32), 8000))[None]], np.ones(1))[0, 2:]


def test_the_moments_are_the_samples_and_the_level_does_not_count(rng):
    samples = rng.gamma(4, size=240_000)
    expected = stats.skew(samples), np.log(stats.kurtosis(samples, fisher=False))
    assert colour(samples)[-2:] == pytest.approx(expected, abs=0.06)
    np.testing.assert_allclose(colour(samples / 1000), colour(samples), atol=1e-2)


def test_a_filter_adds_the_same_to_the_colour_of_any_sound(rng):
    sounds = rng.standard_normal(80_000), signal.lfilter([1], [1, -0.6], rng.standard_normal(80_000))
    first, second = ((colour(signal.lfilter([1, 0.7], [1], each)) - colour(each))[:-2] for each in sounds)
    assert first[0] > 10  # it lowers the high frequencies
    np.testing.assert_allclose(first, second, atol=0.3)
