"""Things other than a voice that two strangers' recordings can share, for strangers.py.

Each condition takes a cut's samples (N,) and the ``Surroundings``, and gives new samples. None uses the code with which
training simulates channels, so a model cannot pass by knowing that code's quirks.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import soxr
from conditions import mixed
from scipy import ndimage, signal

from wienervox.audio.reader import read_pieces
from wienervox.audio.source import Source

CROWD = 6  # people in the babble


def read(source, rate):
    return np.concatenate(list(read_pieces(source, rate)))


@dataclass
class Surroundings:
    """What is added to the cuts.

    ``voices`` has the cuts of each of some people who are in no trial. ``sounds`` is a folder of third-party sounds.
    """

    rate: int
    voices: list
    sounds: Path | None
    rng: np.random.Generator

    def files(self, pattern):
        if not (paths := sorted(map(str, self.sounds.absolute().glob(pattern)))):
            raise SystemExit(f"{self.sounds} has no {pattern}.")
        return paths

    def _voice(self, number):
        samples = np.concatenate([read(cut.source, self.rate) for cut in self.voices[number]])
        return samples / samples.std()

    def _sounds(self, pattern):
        return [read(Source(path), self.rate) for path in self.files(pattern)]

    @cached_property
    def talker(self):
        return self._voice(0)

    @cached_property
    def babble(self):
        return sum(np.resize(self._voice(number), len(self.talker)) for number in range(1, 1 + CROWD))

    @cached_property
    def music(self):
        return read(Source(str(self.rng.choice(self.files("music/*")))), self.rate)

    @cached_property
    def dogs(self):
        return np.concatenate(self._sounds("noise/dog*"))

    @cached_property
    def room(self):
        """The impulse response with the least of its energy in its first tenth of a second."""
        return min(
            self._sounds("rooms/*"), key=lambda each: np.linalg.norm(each[: self.rate // 10]) / np.linalg.norm(each)
        )

    def stretch(self, name, length):
        """``length`` samples of the sound of that ``name``, from a random place on."""
        sound = getattr(self, name)
        return sound.take(self.rng.integers(len(sound)) + np.arange(length), mode="wrap")


def background(name, decibels_below, samples, around):
    return mixed(samples, around.stretch(name, len(samples)), decibels_below, getattr(around, name).std())


def prompt(samples, around):
    """The very same two seconds of another person before every cut."""
    return np.concatenate([around.talker[around.rate // 2 :][: 2 * around.rate] * samples.std(), samples])


def agent(samples, around):
    """Four seconds of one other person before each half of the cut."""
    first, second = (around.stretch("talker", 4 * around.rate) * samples.std() for _ in range(2))
    return np.concatenate([first, samples[: len(samples) // 2], second, samples[len(samples) // 2 :]])


def room(samples, around):
    return signal.fftconvolve(samples, around.room)[: len(samples)]


def denoised(samples, around):
    from noisereduce import reduce_noise

    return reduce_noise(y=samples, sr=around.rate)


def clipped(samples, around):
    limit = np.abs(samples).max() / 20
    return samples.clip(-limit, limit)


def played_at(speed, samples, around):
    """As when a file states the wrong rate. A slowed cut keeps its length."""
    return soxr.resample(samples, speed * around.rate, around.rate)[: len(samples)]


def _in_grains(samples, length, pace, rate):
    """``length`` samples from grains of 40 ms, which are taken from ``samples`` at that ``pace``."""
    hop = rate // 50
    padded, window, joined = (
        np.pad(samples, (0, 3 * hop)),
        signal.get_window("hann", 2 * hop),
        np.zeros(length + 2 * hop),
    )
    for start in range(0, length, hop):
        joined[start:][: 2 * hop] += padded[int(start * pace) :][: 2 * hop] * window
    return joined[:length]


def pitch_shifted(samples, around):
    """Three semitones up at the same tempo: grains of a faster copy, put back where they began."""
    factor = 2 ** (3 / 12)
    return _in_grains(played_at(factor, samples, around), len(samples), 1 / factor, around.rate)


def aliased(samples, around):
    """Decimated to about 4 kHz without a filter."""
    step = round(around.rate / 4000)
    return soxr.resample(samples[::step], around.rate / step, around.rate)


def ring_modulated(samples, around):
    return samples * np.cos(2 * np.pi * 300 / around.rate * np.arange(len(samples)))


def whispered(samples, around):
    """Noise with the smoothed spectrum of the speech, which leaves no pitch."""
    frames = signal.ShortTimeFFT.from_window("hann", around.rate, around.rate // 50, around.rate // 100)
    envelope = ndimage.gaussian_filter1d(np.abs(frames.stft(samples)), 2, axis=0)
    return frames.istft(envelope * frames.stft(around.rng.standard_normal(len(samples))), k1=len(samples))


def four_bits(samples, around):
    return np.rint(7.49 * samples / np.abs(samples).max())


def comb_filtered(samples, around):
    """One echo after 4 ms, nearly as loud as the speech."""
    delay = around.rate // 250
    return samples + 0.9 * np.pad(samples, (delay, 0))[: len(samples)]


def compressed(samples, around):
    """A fast automatic gain that makes every 40 ms about equally loud."""
    power = ndimage.uniform_filter1d(samples.astype(float) ** 2, around.rate // 25)
    return samples / np.sqrt(power + 1e-3 * samples.var())


def lost_packets(samples, around):
    """An eighth of the 20 ms packets are lost, and each is replaced by the one before it."""
    size = around.rate // 50
    packets = samples[: len(samples) // size * size].reshape(-1, size)
    return packets[np.maximum.accumulate(np.arange(len(packets)) * (around.rng.random(len(packets)) > 1 / 8))].ravel()


def fluttering(samples, around):
    """A tape whose speed swings by 4 % six times a second."""
    times, turn = np.arange(len(samples)), 2 * np.pi * 6 / around.rate
    return np.interp(times + 0.04 / turn * np.sin(turn * times), times, samples)


def loudspeaker(samples, around):
    """A small, overdriven loudspeaker with two resonances."""
    rung = sum(signal.lfilter(*signal.iirpeak(hertz, 4, around.rate), samples) for hertz in (900, 2600))
    return np.tanh(rung / (3 * rung.std()) + 0.3) - np.tanh(0.3)


def drawn_out(samples, around):
    """Half as long again at the same pitch, from grains of 40 ms."""
    return _in_grains(samples, 3 * len(samples) // 2, 2 / 3, around.rate)


def slap_echo(samples, around):
    """Echoes every 130 ms, each half as loud as the one before."""
    delay = round(0.13 * around.rate)
    return sum(np.pad(samples, (number * delay, 0))[: len(samples)] / 2**number for number in range(5))


def windy(samples, around):
    """Gusts of rumble on the microphone, as loud as the speech."""
    rumble = signal.sosfilt(signal.butter(2, 250, fs=around.rate, output="sos"), around.rng.normal(size=len(samples)))
    knots = np.arange(0, len(samples) + around.rate, around.rate // 3)
    rumble *= np.interp(np.arange(len(samples)), knots, around.rng.random(len(knots))) ** 2
    return samples + rumble * samples.std() / rumble.std()


def sharpened(samples, around):
    """An enhancer that raises the size of every bin of the spectrum to the power of 1.5."""
    frames = signal.ShortTimeFFT.from_window("hann", around.rate, around.rate // 32, around.rate // 64)
    spectra = frames.stft(samples)
    return frames.istft(spectra * np.abs(spectra) ** 0.5, k1=len(samples))


def megaphone(samples, around):
    """A horn that passes 600 to 3,000 Hz, is driven to its limit, and rings."""
    band = signal.sosfilt(signal.butter(2, (600, 3000), "band", fs=around.rate, output="sos"), samples)
    return signal.lfilter([1], np.r_[1, np.zeros(around.rate // 400), -0.5], np.arctan(band / band.std()))


NO_VOICE = "no-voice"  # has no function: its cuts are the files of the sounds' noise/ folder
# The conditions, by what the design knew of them. Training simulates the kinds of the first group. The second was never
# simulated, but its results were in view while the calibration was designed. The third was first run after that.
BY_DESIGN = {
    "simulated": {
        "plain": lambda samples, around: samples,
        "prompt": prompt,
        "agent": agent,
        "music": partial(background, "music", 12),
        "babble": partial(background, "babble", 10),
        "talker": partial(background, "talker", 10),
        "dogs": partial(background, "dogs", 5),
        "room": room,
        "denoised": denoised,
        "clipped": clipped,
        NO_VOICE: None,
        "half-speed": partial(played_at, 0.5),
        "double-speed": partial(played_at, 2),
        "pitch-shifted": pitch_shifted,
        "aliased": aliased,
        "ring-modulated": ring_modulated,
        "whispered": whispered,
        "4-bit": four_bits,
    },
    "in view": {
        "comb-filtered": comb_filtered,
        "compressed": compressed,
        "backwards": lambda samples, around: samples[::-1],
        "loudspeaker": loudspeaker,
        "megaphone": megaphone,
    },
    "never": {
        "lost-packets": lost_packets,
        "fluttering": fluttering,
        "drawn-out": drawn_out,
        "slap-echo": slap_echo,
        "windy": windy,
        "sharpened": sharpened,
    },
}
NEED_VOICES, NEED_SOUNDS = {"prompt", "agent", "babble", "talker"}, {"music", "dogs", "room", NO_VOICE}
