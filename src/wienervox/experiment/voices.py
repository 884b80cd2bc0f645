"""Synthetic voices for the demo and the tests: a buzz and a hiss through moving formants, over simulated channels.

They are not speech, and figures measured on them say nothing about real voices.
"""

import os
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from wienervox.arrays import Array
from wienervox.runtime.parallel import map_threads
from wienervox.storage.atomic import atomic_path
from wienervox.storage.outputs import SIGNATURE, check_output

_HEADER = "path\tspeaker\tsession\tgender\n"
# A table of real recordings may well have the same columns, so an earlier table of ours is known by every row.
_OWN_TABLE = re.compile(_HEADER + r"((voice\d+-\d+)/(session\d+)/cut\d+\.wav\t\2\t\3\t[mf]\n)*")
_HOP_SECONDS = 0.008
# The first four formants in Hz of seven vowels, for a vocal tract of average male length.
_VOWELS = np.array(
    [
        [280, 2250, 2950, 3500],
        [400, 1950, 2550, 3450],
        [550, 1800, 2500, 3450],
        [720, 1150, 2450, 3400],
        [560, 860, 2420, 3350],
        [310, 880, 2250, 3300],
        [500, 1400, 2350, 3400],
    ],
    dtype=float,
)
_BANDWIDTHS = np.array([80.0, 110.0, 150.0, 200.0])
_FRICATIVES = np.array([1700.0, 2600.0, 3500.0])  # the centres of their noise, in Hz


@dataclass(frozen=True)
class _Voice:
    pitch: float
    vowels: Array  # (vowels, 4) formants
    fricatives: Array  # (fricatives,)
    bandwidths: Array  # (4,)
    tilt: float  # the slope of the source's spectrum, as a power of frequency
    breath: float


def synthetic_gender(speaker: int) -> str:
    """'m' for even speakers, who have longer vocal tracts and lower pitch, and 'f' for odd ones."""
    return "mf"[speaker % 2]


def synthesize_cut(
    speaker: int, session: int = 0, cut: int = 0, *, seconds: float = 6.0, seed: int = 0, rate: int = 8000
) -> Array:
    """One cut of a synthetic voice.

    Parameters
    ----------
    speaker, seed
        Together they fix the voice.
    session
        Fixes the simulated channel and noise.
    cut
        Fixes the sounds that are spoken.
    seconds, rate
        The length, and the sample rate in Hz.

    Returns
    -------
    Array
        float32 of shape (seconds × rate,).
    """
    voice = _draw_voice(np.random.default_rng([seed, 0, speaker]), synthetic_gender(speaker))
    setting = np.random.default_rng([seed, 1, speaker, session])
    random = np.random.default_rng([seed, 2, speaker, session, cut])
    hop, length = round(_HOP_SECONDS * rate), round(seconds * rate)
    steps = length // hop + 4
    formants, centres, voicing, hissing, melody = _plan_sounds(random, voice, steps)
    formants *= np.exp(setting.normal(0, 0.008, 4)).astype(np.float32)  # a voice differs a little from day to day
    pitch = voice.pitch * np.exp(melody + setting.normal(0, 0.05))

    # Each frame of the two sources is filtered in the frequency domain, and the frames are added up again.
    hertz = np.fft.rfftfreq(4 * hop, 1 / rate).astype(np.float32)
    cycles = np.cumsum(np.repeat(pitch / rate, hop))
    buzz = _frames((0.5 - cycles % 1).astype(np.float32), hop) * (hertz / 100)  # a sawtooth, made flat
    hiss = _frames(random.standard_normal(steps * hop, np.float32), hop)
    count = len(buzz)
    tract = np.zeros((count, len(hertz)), np.float32)
    for formant, width in zip(formants[:count].T, voice.bandwidths.tolist(), strict=True):
        tract += 1 / (1 + ((hertz - formant[:, None]) / width) ** 2)
    tract *= voicing[:count, None] * (1 + hertz / 500) ** -voice.tilt
    friction = hissing[:count, None] / (1 + ((hertz - centres[:count, None]) / 500) ** 2)
    spectra = buzz * tract + hiss * (voice.breath * tract + 0.04 * friction)
    quarters = np.fft.irfft(spectra * _draw_channel(setting, hertz)).reshape(count, 4, hop)
    quarters *= _window(hop).reshape(4, hop)
    signal = np.zeros((steps, hop), np.float32)
    for quarter in range(4):
        signal[quarter : quarter + count] += quarters[:, quarter]

    samples = signal.ravel()[:length]
    samples += samples.std() * 10 ** (-setting.uniform(22, 35) / 20) * random.standard_normal(length, np.float32)
    return np.asarray(samples * (setting.uniform(0.2, 0.8) / np.abs(samples).max()), np.float32)


def synthesize_corpus(
    folder: str | os.PathLike[str],
    *,
    speakers: int = 40,
    sessions: int = 3,
    cuts: int = 2,
    seconds: float = 6.0,
    seed: int = 0,
    rate: int = 8000,
    force: bool = False,
) -> Path:
    """Write a labelled corpus of synthetic voices.

    Parameters
    ----------
    folder
        Files are ``folder/speaker/session/cut.wav``, and ids are those relative paths.
    speakers, sessions, cuts
        How many speakers there are, how many sessions each has, and how many cuts are in a session.
    seconds, rate
        The length of each cut, and its sample rate in Hz.
    seed
        Each seed has its own voices and names, so two seeds make corpora with no speaker in common.
    force
        Also replace files that an earlier call did not write.

    Returns
    -------
    Path
        The corpus's table, ``folder/corpus.tsv``.

    Raises
    ------
    InputError
        If another file has one of these names. Nothing is written then.
    """
    paths = {
        (speaker, session, cut): f"voice{seed}-{speaker:03d}/session{session}/cut{cut}.wav"
        for speaker, session, cut in product(range(speakers), range(sessions), range(cuts))
    }
    table = Path(folder, "corpus.tsv")
    if not (table.is_file() and _OWN_TABLE.fullmatch(table.read_text(encoding="utf-8", errors="replace"))):
        check_output(table, "table", force=force)
    for path in paths.values():
        check_output(Path(folder, path), "synthetic voice", force=force)

    def write(numbers: tuple[int, int, int]) -> str:
        samples = synthesize_cut(*numbers, seconds=seconds, seed=seed, rate=rate)
        with (
            atomic_path(Path(folder, paths[numbers]), durable=False) as temporary,
            soundfile.SoundFile(temporary, "w", rate, 1, "PCM_16") as file,
        ):
            file.write(samples)
            file.comment = f"{SIGNATURE}. This is a synthetic voice."
        name, session, _ = paths[numbers].split("/")
        return f"{paths[numbers]}\t{name}\t{session}\t{synthetic_gender(numbers[0])}\n"

    rows = list(map_threads(write, paths))
    with atomic_path(table, durable=False) as temporary:
        temporary.write_text(_HEADER + "".join(rows), encoding="utf-8")
    return table


def _draw_voice(random: np.random.Generator, gender: str) -> _Voice:
    pitch, shortness = (115.0, 0.98) if gender == "m" else (200.0, 1.1)
    tract = shortness * np.exp(random.normal(0, 0.04) + random.normal(0, 0.03, 4))
    return _Voice(
        pitch=pitch * float(np.exp(random.normal(0, 0.12))),
        vowels=_VOWELS * tract * np.exp(random.normal(0, 0.04, _VOWELS.shape)),
        fricatives=_FRICATIVES * np.exp(random.normal(0, 0.08, len(_FRICATIVES))),
        bandwidths=_BANDWIDTHS * np.exp(random.normal(0, 0.2, 4)),
        tilt=random.uniform(0.6, 1.2),
        breath=random.uniform(0.02, 0.1),
    )


def _plan_sounds(random: np.random.Generator, voice: _Voice, steps: int) -> tuple[Array, Array, Array, Array, Array]:
    """Formants (steps, 4), and fricative centres, voicing, hissing and log pitch (steps,), at 4 syllables a second.

    A syllable is a consonant (a fricative or a closure), a vowel, and sometimes a pause.
    """
    count = steps // 15 + 2
    pauses = random.uniform(0.15, 0.45, count) * (random.random(count) < 0.18)
    lengths = np.stack([random.uniform(0.04, 0.1, count), random.uniform(0.09, 0.2, count), pauses], axis=1)
    sounds = np.searchsorted(np.cumsum(lengths), np.arange(steps) * _HOP_SECONDS)
    syllable, phase = np.divmod(sounds, 3)
    vowels = voice.vowels[random.integers(len(_VOWELS), size=count)] * np.exp(random.normal(0, 0.03, (count, 4)))
    stress = np.exp(random.normal(0, 0.3, count))[syllable]
    is_fricative = (random.random(count) < 0.6)[syllable]
    return (
        np.stack([_smooth(track, 11) for track in vowels[syllable].T], axis=1),
        random.choice(voice.fricatives, count)[syllable].astype(np.float32),
        _smooth(stress * np.where(phase == 1, 1.0, 0.06 * ((phase == 0) & ~is_fricative)), 7),
        _smooth(stress * ((phase == 0) & is_fricative), 5),
        _smooth(random.normal(0, 0.1, count)[syllable], 25),
    )


def _draw_channel(random: np.random.Generator, hertz: Array) -> Array:
    """Gains (frequencies,) of a simulated handset: a smooth ripple of a few decibels, and a loss of bass."""
    ripple = random.normal(0, 2.0, 6) @ np.cos(np.outer(np.arange(1, 7), np.pi * hertz / 4000))
    return np.asarray(10 ** (ripple / 20) * hertz**2 / (hertz**2 + random.uniform(100, 300) ** 2), np.float32)


def _smooth(track: Array, width: int) -> Array:
    kernel = np.hanning(width + 2)[1:-1]
    return np.convolve(np.pad(track, width // 2, mode="edge"), kernel / kernel.sum(), "valid").astype(np.float32)


def _window(hop: int) -> Array:
    return np.hanning(4 * hop + 1)[:-1].astype(np.float32)


def _frames(signal: Array, hop: int) -> Array:
    """Spectra (frames, frequencies) of windows four hops long."""
    return np.fft.rfft(np.lib.stride_tricks.sliding_window_view(signal, 4 * hop)[::hop] * _window(hop))
