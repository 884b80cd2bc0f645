"""The kinds of nuisance that augmentation adds to a cut, besides an ordinary line.

Each takes ``samples`` (N,) of unit power, their ``rate``, and two generators. ``rng`` draws what all the cuts of one
channel share, and is never asked for an amount that depends on the cut. ``own`` draws what differs between them.
The ranges run from barely audible to about as bad as a recording gets while its words can still be understood.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from wienervox.arrays import Array

DrawCut: TypeAlias = Callable[[], Array]  # gives another training cut at each call

_LOOP_SECONDS = 8  # of a synthetic background, which then repeats
_WAVETABLE = 1024  # samples in one period of an instrument's tone


def unit_power(samples: Array) -> Array:
    """``samples`` (N,) scaled to a deviation of 1, in float32. Silence stays silence."""
    return np.asarray(samples / (samples.std() + 1e-12), np.float32)


def random_response(hertz: Array, rng: Generator, spread: float) -> Array:
    """Smooth random gains at ``hertz`` (F,), with a deviation of ``spread`` dB at points evenly spaced in mel."""
    points = rng.normal(0, spread, rng.integers(4, 14))
    mel = np.log1p(hertz / 700)
    return np.asarray(10 ** (np.interp(mel, np.linspace(0, mel[-1], len(points)), points) / 20), np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A number between ``low`` and ``high`` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _passage(sound: Array, length: int, own: Generator) -> Array:
    """``length`` samples of ``sound`` from a random place, repeated as needed."""
    return np.resize(np.roll(sound, own.integers(len(sound))), length)


def _mixed(samples: Array, sound: Array, decibels_below: float, own: Generator) -> Array:
    return np.asarray(samples + _passage(unit_power(sound), len(samples), own) * 10 ** (-decibels_below / 20))


def _coloured_noise(length: int, rate: int, rng: Generator, spread: float) -> Array:
    from scipy import fft

    size = fft.next_fast_len(length, real=True)
    hertz = fft.rfftfreq(size, 1 / rate).astype(np.float32)
    gains = random_response(hertz, rng, spread) * (hertz + 200) ** -rng.uniform(0, 1)
    return unit_power(fft.irfft(fft.rfft(rng.standard_normal(size, np.float32)) * gains, size)[:length])


def _waveform(rate: int, highest_pitch: float, rng: Generator) -> Array:
    """One period of a random timbre, with no harmonic above half the rate."""
    harmonics = np.arange(1, max(int(rate / 2 / highest_pitch), 2))
    levels = harmonics ** -rng.uniform(0.5, 2) * 10 ** (rng.normal(0, 5, len(harmonics)) / 20)
    return unit_power(np.fft.irfft(np.append(0, levels * np.exp(2j * np.pi * rng.random(len(levels)))), _WAVETABLE))


def _played(waveform: Array, pitches: Array, rate: int) -> Array:
    """``waveform`` at a pitch in Hz for each sample."""
    return np.asarray(waveform[np.cumsum(pitches * (_WAVETABLE / rate)).astype(np.int64) % _WAVETABLE])


def _music(samples: Array, rate: int, rng: Generator, own: Generator) -> Array:
    """A few instruments that play random notes of one scale, and perhaps a drum."""
    length, beat = _LOOP_SECONDS * rate, int(rng.uniform(0.12, 0.4) * rate)
    key, scale, tune = log_uniform(rng, 50, 100), np.array([0, 2, 4, 5, 7, 9, 11, 12]), np.zeros(length, np.float32)
    for _ in range(rng.integers(2, 6)):
        lowest, note = key * 2 ** int(rng.integers(4)), beat * int(rng.choice([1, 1, 2, 4]))
        pitches = lowest * 2 ** (rng.choice(scale, length // note + 1) / 12)
        seconds = np.arange(note, dtype=np.float32) / rate
        vibrato = 1 + rng.uniform(0, 0.01) * np.sin(2 * np.pi * rng.uniform(4, 7) * seconds)
        envelope = np.minimum(seconds / log_uniform(rng, 0.003, 0.08), 1) * np.exp(-seconds * rng.uniform(0, 12))
        tone = _played(_waveform(rate, 2 * lowest, rng), np.outer(pitches, vibrato).ravel(), rate)
        tune += (tone.reshape(-1, note) * envelope).ravel()[:length] * rng.uniform(0.3, 1)
    if rng.random() < 0.6:
        hit = _coloured_noise(2 * beat, rate, rng, 6) * np.exp(-np.arange(2 * beat) / rate * rng.uniform(10, 50))
        tune += np.resize(hit, length) * rng.uniform(0.3, 2)
    return _mixed(samples, tune, rng.uniform(4, 22), own)


def _events(samples: Array, rate: int, rng: Generator, own: Generator) -> Array:
    """One source that sounds again and again: knocks and clatter, or gliding calls and squeaks."""
    length, typical, pitch = _LOOP_SECONDS * rate, log_uniform(rng, 0.04, 0.8), log_uniform(rng, 150, 1200)
    noise, waveform = _coloured_noise(2 * rate, rate, rng, 10), _waveform(rate, 1.5 * pitch, rng)
    pitched, glide, decay = rng.random(), rng.normal(0, 0.3), rng.uniform(0, 6)
    sound = np.zeros(length, np.float32)
    for _ in range(int(_LOOP_SECONDS * rng.uniform(0.3, 1) / typical)):
        progress = np.linspace(0, 1, int(typical * rng.uniform(0.5, 1.5) * rate), dtype=np.float32)
        tone = _played(waveform, pitch * np.exp(rng.normal(0, 0.1) + glide * progress), rate)
        event = pitched * tone + (1 - pitched) * _passage(noise, len(progress), rng)
        event *= np.minimum(20 * progress, 1) * (1 - progress) * np.exp(-decay * progress) * rng.uniform(0.3, 1)
        sound[rng.integers(length - len(event)) :][: len(event)] += event
    return _mixed(samples, sound, rng.uniform(0, 18), own)


def _echo(samples: Array, rate: int, rng: Generator, own: Generator) -> Array:
    """A hall or a far microphone, where the reverberation may be louder than the direct sound."""
    from scipy import fft

    length = int(log_uniform(rng, 0.3, 2.5) * rate)
    response = _coloured_noise(length, rate, rng, 3) * 1000 ** -np.linspace(0, 1, length, dtype=np.float32)
    response *= 10 ** (rng.uniform(-6, 14) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = fft.next_fast_len(len(samples) + length, real=True)
    return np.asarray(fft.irfft(fft.rfft(samples, size) * fft.rfft(response, size), size)[: len(samples)])


def _clipping(samples: Array, rate: int, rng: Generator, own: Generator) -> Array:
    """An overdriven input, which limits softly or hard."""
    driven = samples * log_uniform(rng, 0.4, 5)
    return np.asarray(np.tanh(driven) if rng.random() < 0.4 else np.clip(driven, -1, 1))


def _gating(samples: Array, rate: int, rng: Generator, own: Generator) -> Array:
    """Noise suppression, which turns down whatever is weak for its frequency, or for the whole cut."""
    from scipy import fft, ndimage

    hop = int(rate * rng.choice([0.008, 0.016, 0.032]))
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    blocks = np.pad(samples, (hop, hop + -len(samples) % hop)).reshape(-1, hop)
    spectra = fft.rfft(np.hstack([blocks[:-1], blocks[1:]]) * window)
    levels = np.abs(spectra)
    if rng.random() < 0.25:
        levels = levels.mean(axis=1, keepdims=True)
    usual = ndimage.uniform_filter1d(levels, int(rng.uniform(0.5, 6) * rate / hop), axis=0)
    passed = (levels > log_uniform(rng, 0.2, 2.5) * usual).astype(np.float32)
    passed = ndimage.uniform_filter(passed, (int(rng.integers(1, 6)), int(rng.integers(1, 16))))
    frames = fft.irfft(spectra * (passed + 10 ** (-rng.uniform(12, 50) / 20))) * window
    return np.asarray((frames[1:, :hop] + frames[:-1, hop:]).ravel()[: len(samples)])


def _babble(samples: Array, rate: int, rng: Generator, own: Generator, draw: DrawCut) -> Array:
    """Several people who talk in the background."""
    crowd = np.sum([np.resize(unit_power(draw()), _LOOP_SECONDS * rate) for _ in range(rng.integers(3, 8))], axis=0)
    return _mixed(samples, crowd, rng.uniform(4, 22), own)


def _talker(samples: Array, rate: int, rng: Generator, own: Generator, draw: DrawCut) -> Array:
    """One person who talks in the background."""
    return _mixed(samples, draw(), rng.uniform(4, 20), own)


def _prompt(samples: Array, rate: int, rng: Generator, own: Generator, draw: DrawCut) -> Array:
    """The very same recorded words, before or after the cut."""
    words = _passage(unit_power(draw()), int(rng.uniform(1, 5) * rate), rng) * rng.uniform(0.5, 1.5)
    return np.concatenate([words, samples] if rng.random() < 0.7 else [samples, words])


def _turns(samples: Array, rate: int, rng: Generator, own: Generator, draw: DrawCut) -> Array:
    """One other person who takes turns with the speaker, as an agent or an interviewer does."""
    voice, share = unit_power(draw()), rng.uniform(0.2, 0.9)
    turns = np.array_split(samples, rng.integers(1, 4))
    return np.concatenate([part for turn in turns for part in (_passage(voice, int(share * len(turn)), own), turn)])


SYNTHETIC = {"music": _music, "events": _events, "echo": _echo, "clipping": _clipping, "gating": _gating}
WITH_SPEECH = {"babble": _babble, "talker": _talker, "prompt": _prompt, "turns": _turns}
