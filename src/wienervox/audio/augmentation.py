"""Augmentation: simulated channels and nuisances, made from synthetic sound and the training cuts themselves.

Training passes its cuts through them, to learn what they do to a voice and how far to trust a score under them.
A channel number decides everything that two recordings can have in common, so strangers who are given one number
share a room, a tune or a recorded prompt, as the callers of one call centre do.

Each channel has one kind of nuisance. Every kind is drawn from wide ranges, so that no setting can be memorized.
"""

import io
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import soundfile
import soxr

from wienervox.arrays import Array
from wienervox.audio import nuisances
from wienervox.audio.distortions import DISTORTIONS, distort
from wienervox.audio.simulated_codec import through_codec

OtherSpeech: TypeAlias = Callable[[int], Array]

# Channel number n has kind n modulo the length of this list, so consecutive numbers cover the kinds evenly.
# A "line" is a small room, steady noise, a microphone, a band limit and a codec. It is what most recordings differ by.
# A "codec" is a line that surely has one, and a "disguise" changes the voice itself.
_KINDS = (
    *("line", "music", "prompt", "codec", "babble", "echo", "line", "talker", "gating", "codec", "disguise", "line"),
    *("clipping", "turns", "codec", "events", "music", "line", "babble", "echo", "codec", "gating", "disguise", "line"),
)
_OTHER_VOICE = ("prompt", "turns", "talker", "disguise")
_CHANNELS_PER_SEED = 10**7
_ALSO_A_LINE = 0.25  # the share of the other kinds that pass through a line as well
_REAL_MP3 = 0.2  # the share of the codecs. The simulated ones stand in well for all real codecs but this
_MP3_RATES = (8000, 11025, 12000, 16000, 22050)


def _room(rate: int, rng: np.random.Generator) -> Array:
    duration = rng.uniform(0.1, 0.7)
    response = rng.standard_normal(int(duration * rate)) * 1000 ** -np.linspace(0, 1, int(duration * rate))
    response *= 10 ** (-rng.uniform(2, 22) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _noise(hertz: Array, rng: np.random.Generator, own: np.random.Generator) -> Array:
    """The spectrum of hiss, hum or a whine, of unit power."""
    shape = (hertz + 100) ** -rng.uniform(-0.2, 1.6) * nuisances.random_response(hertz, rng, rng.uniform(0, 10))
    shape /= np.linalg.norm(shape)
    spectrum = shape.astype(np.float32) * own.standard_normal(2 * len(hertz), np.float32).view(np.complex64) / 2**0.5
    if rng.random() < 0.35:
        pitch = np.exp(rng.uniform(np.log(45), np.log(130 if rng.random() < 0.85 else 1000)))
        lines = np.arange(1, max(min(int(rng.integers(3, 60)), int(hertz[-1] / pitch)), 2))
        levels = lines ** -rng.uniform(0.3, 1.8) * 10 ** (rng.normal(0, 4, len(lines)) / 20)
        spectrum *= np.float32(10 ** (-rng.uniform(10, 50) / 20))
        phases = np.exp(2j * np.pi * own.random(len(lines)))
        spectrum[np.round(lines * pitch / hertz[1]).astype(int)] += levels / np.linalg.norm(levels) * phases
    return np.asarray(spectrum)


def _band(hertz: Array, rng: np.random.Generator) -> Array:
    low = rng.uniform(20, 450) if rng.random() < 0.6 else 10.0
    high = rng.uniform(2800, 4000) if rng.random() < 0.65 else rng.uniform(3600, max(hertz[-1], 4000))
    with np.errstate(over="ignore"):
        edges = (1 + (low / (hertz + 1)) ** 2 ** rng.uniform(2, 5.5)) * (1 + (hertz / high) ** 2 ** rng.uniform(3, 8))
    return np.asarray(edges**-0.5, np.float32)


def _mp3(samples: Array, rate: int, rng: np.random.Generator) -> Array:
    coded, coded_rate = io.BytesIO(), int(rng.choice([each for each in _MP3_RATES if each <= max(1.4 * rate, 8000)]))
    options = {"format": "MP3", "compression_level": rng.uniform(0.86, 0.999), "bitrate_mode": "CONSTANT"}
    soundfile.write(coded, soxr.resample(samples, rate, coded_rate), coded_rate, **options)
    coded.seek(0)
    return np.asarray(soxr.resample(soundfile.read(coded, dtype="float32")[0], coded_rate, rate))


def _disguise(samples: Array, rate: int, rng: np.random.Generator) -> Array:
    """Mostly a higher or a lower voice, which still sounds natural, and otherwise one of the distortions."""
    if rng.random() < 0.4:
        return distort(samples, rate, int(rng.integers(len(DISTORTIONS))))
    return np.asarray(soxr.resample(samples, rate * rng.uniform(1.08, 1.4) ** rng.choice([-1, 1]), rate))


def _line(samples: Array, rate: int, rng: np.random.Generator, own: np.random.Generator, coded: bool) -> Array:
    """Some of a small room, steady noise, a microphone, a band limit and a codec, in that order."""
    from scipy import fft

    shares = (0.1, 0.15, 0.15, 0.15, 1) if coded else (0.2, 0.45, 0.3, 0.3, 0.15)
    while not (stages := rng.random(5) < shares)[[1, 3, 4]].any():
        pass
    room, noise, microphone, band, codec = stages
    size = fft.next_fast_len(len(samples) + rate, real=True)
    hertz, spectrum = fft.rfftfreq(size, 1 / rate).astype(np.float32), fft.rfft(nuisances.unit_power(samples), size)
    if room:
        spectrum *= fft.rfft(_room(rate, rng), size)
    if noise:
        spectrum += _noise(hertz, rng, own) * np.float32(size / 2**0.5 * 10 ** (-rng.uniform(3, 28) / 20))
    if microphone:
        spectrum *= nuisances.random_response(hertz, rng, 4)
    if band:
        spectrum *= _band(hertz, rng)
    samples = _at_random_level(fft.irfft(spectrum, size)[: len(samples)], rng)
    if not codec:
        return samples
    return _mp3(samples, rate, rng) if rng.random() < _REAL_MP3 else through_codec(samples, rate, rng, own)


def _at_random_level(samples: Array, rng: np.random.Generator) -> Array:
    return np.asarray(samples * (rng.uniform(0.15, 0.9) / (np.abs(samples).max() + 1e-12)), np.float32)


def channel_kind(channel: int) -> str:
    """The name of the nuisance that channel number ``channel`` has, such as ``"line"``, ``"music"`` or ``"prompt"``."""
    return _KINDS[channel % len(_KINDS)]


def has_other_voice(channel: int) -> bool:
    """Whether the channel adds one other person's voice, or changes the speaker's.

    Such audio is for calibration only. A channel subspace that was trained on it would learn to remove voices.
    """
    return channel_kind(channel) in _OTHER_VOICE


def choose_channels(alone: int, shared: int, seed: int) -> tuple[Array, Array]:
    """Distinct channel numbers that cover the kinds of nuisance evenly.

    Parameters
    ----------
    alone
        How many channels will each take one training cut. None of these adds or changes a voice.
    shared
        How many channels will each take the cuts of several calibration speakers.
    seed
        Different seeds give different channels.

    Returns
    -------
    tuple of arrays
        The numbers, (alone,) and (shared,).
    """
    first = seed * _CHANNELS_PER_SEED
    candidates = range(first + shared, first + shared + 2 * alone + len(_KINDS))
    single = [channel for channel in candidates if not has_other_voice(channel)][:alone]
    return np.array(single, np.int64), np.arange(first, first + shared)


def simulate_channel(samples: Array, rate: int, channel: int, others: OtherSpeech | None = None) -> Array:
    """Pass a cut through a simulated channel.

    Parameters
    ----------
    samples
        The cut, (N,).
    rate
        Its sampling rate in Hz.
    channel
        Any number from 0. Cuts that are given the same number share the nuisance: the room, the tune, the noise's
        spectrum and level, the other speakers, the band and the codec.
    others
        A function from any number from 0 to the samples (M,), at ``rate``, of a cut of somebody else. It must always
        give the same cut for the same number. Without it, the kinds that need other people's speech become lines.

    Returns
    -------
    array
        The samples in float32. A prompt or another speaker's turns make them longer, and a codec may pad them.

    Examples
    --------
    >>> tone = np.sin(np.arange(8000, dtype=np.float32))
    >>> channel_kind(5), simulate_channel(tone, 8000, 5).shape
    ('echo', (8000,))
    """
    # What cuts share is drawn from `rng`, and what differs between them, such as the place in a tune, from `own`.
    rng, own = np.random.default_rng([1, channel]), np.random.default_rng([2, channel, len(samples)])
    kind, samples = channel_kind(channel), nuisances.unit_power(samples)
    if kind in nuisances.WITH_SPEECH and others is not None:
        samples = nuisances.WITH_SPEECH[kind](samples, rate, rng, own, lambda: others(int(rng.integers(2**31))))
    elif kind in nuisances.SYNTHETIC:
        samples = nuisances.SYNTHETIC[kind](samples, rate, rng, own)
    elif kind == "disguise":
        samples = _disguise(samples, rate, rng)
    elif kind != "codec":
        kind = "line"
    if kind in ("line", "codec") or rng.random() < _ALSO_A_LINE:
        samples = _line(samples, rate, rng, own, kind == "codec")
    else:
        samples = _at_random_level(samples, rng)
    return samples if rng.random() < 0.3 else np.round(samples * 32768) / 32768
