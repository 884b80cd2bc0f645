from collections import Counter

import numpy as np
import pytest
from scipy import signal

from wienervox.audio import nuisances
from wienervox.audio.augmentation import channel_kind, choose_channels, has_other_voice, simulate_channel
from wienervox.audio.simulated_codec import through_codec

RATE = 8000
ONE_OF_EACH = {channel_kind(channel): channel for channel in range(24)}


def bursts(seed, seconds=2.0):
    """Noise that comes and goes four times a second, as syllables do."""
    times = np.arange(int(seconds * RATE)) / RATE
    noise = np.random.default_rng(seed).standard_normal(len(times))
    return nuisances.unit_power(noise * (0.02 + np.sin(4 * np.pi * times) ** 4))


def generators(shared, own):
    return np.random.default_rng(shared), np.random.default_rng(own)


def likeness(first, second):
    """The highest correlation of two sounds at any lag."""
    return signal.correlate(first, second).max() / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_a_channel_is_repeatable_and_changes_the_cut(kind):
    cut, channel = bursts(0), ONE_OF_EACH[kind]
    changed = simulate_channel(cut, RATE, channel, bursts)
    np.testing.assert_array_equal(changed, simulate_channel(cut, RATE, channel, bursts))
    np.testing.assert_array_equal(cut, bursts(0))
    assert changed.dtype == np.float32
    assert len(changed) != len(cut) or 0.05 < likeness(changed, cut) < 0.999


@pytest.mark.parametrize("kind", ONE_OF_EACH)
@pytest.mark.parametrize("rate", [4000, 44100])
def test_silence_and_a_moment_of_sound_come_through_finite(kind, rate):
    for cut in (np.zeros(rate // 2, np.float32), bursts(0)[:100]):
        assert np.isfinite(simulate_channel(cut, rate, ONE_OF_EACH[kind], lambda _: np.zeros(50, np.float32))).all()


@pytest.mark.parametrize("kind", ["music", "events"])
def test_cuts_of_one_channel_share_its_background_at_different_places(kind):
    silence = np.zeros(8 * RATE, np.float32)
    first, same, other = (
        nuisances.SYNTHETIC[kind](silence, RATE, *generators(*seeds)) for seeds in [(0, 1), (0, 2), (3, 2)]
    )
    assert not np.allclose(first, same)
    assert likeness(np.tile(first, 2), same) > 0.7 > 3 * likeness(np.tile(first, 2), other)


def test_a_prompt_is_the_same_words_for_every_cut_of_a_channel():
    first, second = (
        nuisances.WITH_SPEECH["prompt"](np.zeros(length, np.float32), RATE, *generators(0, length), lambda: bursts(9))
        for length in (100, 200)
    )
    np.testing.assert_array_equal(np.trim_zeros(first), np.trim_zeros(second))
    assert RATE <= len(np.trim_zeros(first)) <= 5 * RATE


def test_gating_leaves_a_larger_share_of_the_power_in_the_loud_stretches():
    cut = bursts(0)
    quiet = np.sin(4 * np.pi * np.arange(len(cut)) / RATE) ** 4 < 0.02
    for seed in range(5):
        gated = nuisances.unit_power(nuisances.SYNTHETIC["gating"](cut, RATE, *generators(seed, 0)))
        assert gated[quiet].std() < 0.7 * cut[quiet].std()
        assert gated @ cut / len(cut) > 0.7


def test_without_other_speech_no_voice_is_added():
    for kind in nuisances.WITH_SPEECH:
        assert abs(len(simulate_channel(bursts(0), RATE, ONE_OF_EACH[kind])) - 2 * RATE) < RATE / 4


def test_chosen_channels_are_distinct_and_only_shared_ones_have_another_voice():
    alone, shared = choose_channels(170, 48, seed=3)
    assert len({*alone, *shared, *np.concatenate(choose_channels(170, 48, seed=4))}) == 436
    assert not any(map(has_other_voice, alone))
    assert Counter(map(channel_kind, shared))["prompt"] == 2
    assert set(map(channel_kind, shared)) == {"line", "codec", "disguise", *nuisances.SYNTHETIC, *nuisances.WITH_SPEECH}


@pytest.mark.parametrize("seed", range(12))
def test_a_simulated_codec_keeps_the_level_of_each_syllable_and_loses_detail(seed):
    cut = nuisances.unit_power(signal.sosfilt(signal.butter(8, 2500, fs=RATE, output="sos"), bursts(0)))
    coded = through_codec(cut, RATE, *generators(seed, 0))
    levels = [each.reshape(-1, RATE // 20).std(axis=1) for each in (cut, coded)]
    assert np.corrcoef(*levels)[0, 1] > 0.95
    assert 0.3 < likeness(coded, cut) < 0.999
