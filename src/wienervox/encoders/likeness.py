"""The test of likeness to speech, which drops barks, cries, engines, crackling and other sounds that rise and fall.

Speech has a pitch between about 80 and 400 Hz that glides, formants that move from sound to sound, and a level that
follows its syllables. These *cues* are measured over two seconds, and a small network turns them into the log odds of
speech. ``benchmarks/likeness/fit.py`` fits its weights, on training speech against synthetic sounds.

A *step* is two frames (20 ms), and a *block* is five steps (0.1 s).
"""

from functools import lru_cache
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from wienervox.arrays import Array
from wienervox.encoders import likeness_weights
from wienervox.encoders.fields import Count, Factor, Hertz, Share
from wienervox.encoders.sliding import TINY, sliding_max, sliding_mean, sustained, weighted_mean
from wienervox.encoders.spectrum import FRAME_RATE, cosine_basis
from wienervox.settings_base import Settings

_BLOCK_STEPS = 5
BLOCK_FRAMES = 2 * _BLOCK_STEPS
_OTHER_CUES = 18  # beside one for each register and two for each cepstrum
_MEL_CORNER = 700  # Hz, by the definition of the mel scale


def _earlier(values: Array, steps: int) -> Array:
    """``values`` (..., S) as they were that many ``steps`` before, and as at the start before that."""
    return np.concatenate([values[..., :1].repeat(steps, axis=-1), values], axis=-1)[..., : values.shape[-1]]


class SpeechLikeness(Settings):
    """The test of likeness to speech, with every constant and weight that shapes its result.

    The weights are fitted to the cues, so a change to any field above them calls for fitting them again.
    """

    low_hertz: Hertz = 90  # above mains hum
    high_hertz: Hertz = 3600  # so that 8 kHz audio has the same cues as wider audio

    # Pitch, which is the best of a bank of combs over the log spectrum.
    lowest_pitch: Hertz = 80  # a window of 25 ms resolves no lower harmonics
    highest_pitch: Hertz = 1200  # far above speech, so that a cry is not taken for a voice an octave below it
    pitches: int = Field(default=64, ge=2, le=256)  # 4 % apart, which is about the most that a voice glides in a step
    harmonics: Count = 14  # a comb fades out here, since higher harmonics fall between its teeth
    valley_floor: Share = 1e-2  # of the step's mean power, so that an empty band does not look like a valley
    registers: tuple[Hertz, ...] = (100, 170, 260, 350, 480, 800)  # two for adults, two for children, two for cries

    # Formants, which are the first few cepstra of broad mel bands.
    bands: int = Field(default=12, ge=2, le=64)  # too broad to show the harmonics of speech
    cepstra: int = Field(default=6, ge=2, le=32)  # enough for three formants
    tilt_cepstra: Count = 2  # these change with the effort of any source, and the others with the shape of a mouth
    band_floor: Share = 3e-3  # of the step's mean power; what is weaker depends on the channel
    least_variance: Factor = 3e-3  # of a cepstrum, and
    least_change: Factor = 0.05  # of the cepstra between steps: noise alone gives as much

    # Loudness, by which each step is weighted.
    background_steps: Count = 36  # a level that lasts 0.7 s is no syllable
    background_scale: Factor = 2.0  # times that level is removed, since noise varies above it
    background_floor: Share = 1e-2  # of the step's mean power; a quieter background tells no more
    loudness_reach: Count = 25  # a step is set against the loudest within 0.5 s, so a bang hides no speech further off
    least_loudness: Factor = 0.05  # of that loudest amplitude; pauses all count as this deep

    glide_steps: Count = 3  # the pitch of speech seldom moves two combs in this time, and that of a bark does
    phone_steps: Count = 4  # the length of a speech sound, over which its pitch, level and formants change
    cue_blocks: Count = 21  # several syllables; shorter windows confuse more, and longer ones blur the edges

    hidden: tuple[tuple[float, ...], ...] = Field(default=likeness_weights.HIDDEN, repr=False)  # (units, cues + 1)
    output: tuple[float, ...] = Field(default=likeness_weights.OUTPUT, repr=False)  # (units + 1,); biases come last

    # The decision, in log odds. It leans towards speech, since losing a speaker is worse than keeping a dog.
    sure_odds: float = 5.0  # one block above this shows speech, whatever surrounds it
    context_blocks: Count = 61  # otherwise the mean over six seconds must show it,
    needed_odds: tuple[float, float] = (-3.0, -0.25)  # by passing a bar that rises from the first to the second
    needed_seconds: tuple[Factor, Factor] = (0.5, 1.2)  # as the sound there grows from one word to a few
    short_cut_blocks: Count = 15  # a cut this short has no second chance, so its bar stays low
    speech_reach: Count = 50  # within 5 s of where speech was shown, a block is kept
    least_odds: float = -3.0  # unless its own odds are below this

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        cues = _OTHER_CUES + len(self.registers) + 2 * self.cepstra
        if {len(row) for row in self.hidden} != {cues + 1} or len(self.output) != len(self.hidden) + 1:
            raise ValueError(f"each hidden unit needs {cues + 1} weights, and the output one for each unit and a bias")
        return self

    def __hash__(self) -> int:
        return hash(self.output)  # every cut asks, and all the weights are slow

    def speech_frames(self, power: Array, sound: Array, bin_hertz: float) -> Array:
        """Keep the frames of ``sound`` that are like speech.

        Parameters
        ----------
        power : (T, bins)
            The power spectrum of a pre-emphasized cut, with a window of 25 ms.
        sound : (T,) of bool
            The frames that the detector's other tests kept.
        bin_hertz
            The spacing of the spectrum's bins.

        Returns
        -------
        (T,) of bool
        """
        cues, weights = self.cues(power, sound, bin_hertz)
        hidden, output = _layers(self)
        odds = np.tanh(cues @ hidden[:-1] + hidden[-1]) @ output[:-1] + output[-1]
        width = self.context_blocks
        seconds = sliding_mean(sound[::BLOCK_FRAMES], width) * min(width, len(odds)) * BLOCK_FRAMES / FRAME_RATE
        bar = np.interp(seconds, self.needed_seconds, self.needed_odds)
        if len(odds) <= self.short_cut_blocks:
            bar[:] = self.needed_odds[0]
        shown = ((weighted_mean(odds, weights, width) > bar) | (odds > self.sure_odds)) & (weights > 0)
        kept = sliding_max(shown, self.speech_reach) & (odds > self.least_odds)
        return np.asarray(sound & kept.repeat(BLOCK_FRAMES)[: len(sound)])

    def cues(self, power: Array, sound: Array, bin_hertz: float) -> tuple[Array, Array]:
        """Measure the cues around each block. The parameters are those of `speech_frames`.

        Returns
        -------
        cues : (blocks, cues)
            What the network is given.
        weights : (blocks,)
            How much loud sound each block holds, from 0 to 5.
        """
        first = round(self.low_hertz / bin_hertz)
        band = power[:, first : round(self.high_hertz / bin_hertz)]
        combs, registers, filters, cosines = _banks(self, first, band.shape[1], bin_hertz)
        steps = band[::2].copy()
        steps[: len(band) // 2] += band[1::2]

        levels = filters @ steps.T
        level = levels.mean(axis=0) + TINY
        background = sustained(levels.T, self.background_steps).T
        loudness = np.sqrt(np.maximum(levels - self.background_scale * background, 0)).sum(axis=0) + TINY
        loudness /= sliding_max(loudness, self.loudness_reach)
        prominence = np.log(level / (background.mean(axis=0) + self.background_floor * level))
        formants = cosines @ np.log(levels + self.band_floor * level)
        steps += self.valley_floor * level[:, None]
        voicing, glides, pitch_cues = self._pitch(np.log(steps, out=steps) @ combs, registers)

        weights = loudness * sound[::2]
        plain = [voicing, voicing**2, glides, formants[:2] * glides, self._syllables(loudness), prominence]
        means, total = self._pool(weights, [formants, formants**2, pitch_cues, *plain])
        centres, squares, shares, others = np.split(means, np.cumsum([self.cepstra] * 2 + [len(pitch_cues)]), axis=1)
        variety = np.log(np.maximum(squares - centres**2, 0) + self.least_variance)
        columns = [np.log1p(total), centres, variety, np.sqrt(np.maximum(shares, 0)), others]
        for lag in (1, self.phone_steps):
            change = (formants - _earlier(formants, lag)) ** 2
            parts = np.sqrt([change[: self.tilt_cepstra].sum(axis=0), change[self.tilt_cepstra :].sum(axis=0)])
            movement, both_loud = self._pool(np.minimum(weights, _earlier(weights, lag)), [parts])
            columns += [np.log(movement + self.least_change), both_loud / total]
        return np.hstack(columns), np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK_STEPS))

    def _pitch(self, responses: Array, registers: Array) -> tuple[Array, Array, Array]:
        """From the combs' ``responses`` (S, pitches): the voicing (S,), the part of it that glides on from the step
        before (S,), and how much of that lies in each register, holds still and sweeps (registers + 2, S)."""
        pitch = responses.argmax(axis=1)
        voicing = responses[np.arange(len(pitch)), pitch]
        glides = np.minimum(voicing, _earlier(voicing, 1)) * (np.abs(pitch - _earlier(pitch, 1)) <= 1)
        lasting = np.minimum(glides, _earlier(glides, self.glide_steps - 1))
        still = lasting * (pitch == _earlier(pitch, self.phone_steps))
        sweeping = lasting * (np.abs(pitch - _earlier(pitch, self.glide_steps)) > 1)
        return voicing, glides, np.vstack([registers[:, pitch] * glides**2, still, sweeping])

    def _syllables(self, loudness: Array) -> Array:
        """How the log loudness changes in a step, changes in a phone, and flutters: (3, S)."""
        level = np.log(loudness + self.least_loudness)
        slope = level - _earlier(level, 1)
        return np.abs([slope, level - _earlier(level, self.phone_steps), slope - _earlier(slope, 1)])

    def _pool(self, weights: Array, rows: list[Array]) -> tuple[Array, Array]:
        """The weighted means of ``rows`` (..., S) around each block, (blocks, rows), and the weights' sums."""
        weighted = np.vstack([np.ones_like(weights), *rows]) * weights
        blocks = np.add.reduceat(weighted.T, np.arange(0, len(weights), _BLOCK_STEPS))
        sums = sliding_mean(blocks, self.cue_blocks) * min(self.cue_blocks, len(blocks))
        total = sums[:, :1] + TINY
        return sums[:, 1:] / total, total


@lru_cache(8)
def _layers(test: SpeechLikeness) -> tuple[Array, Array]:
    return np.array(test.hidden, np.float32).T, np.array(test.output, np.float32)


def _combs(hertz: Array, pitches: Array, harmonics: int) -> Array:
    """Combs (pitches, bins) of unit length, with a tooth at each harmonic and no response to a smooth spectrum."""
    harmonic = hertz / pitches[:, None]
    taper = np.clip(1 - harmonic / harmonics, 0, 1) * np.clip(2 * harmonic - 0.5, 0, 1) / np.maximum(harmonic, 1) ** 0.5
    root = np.sqrt(taper)[..., None]
    smooth = np.linalg.qr(root * harmonic[..., None] ** np.arange(3)).Q
    teeth = root * np.cos(2 * np.pi * harmonic)[..., None]
    combs = (root * (teeth - smooth @ (smooth.mT @ teeth)))[..., 0]
    return np.asarray(combs / (np.linalg.norm(combs, axis=1, keepdims=True) + TINY))


@lru_cache(8)
def _banks(test: SpeechLikeness, first: int, bins: int, bin_hertz: float) -> list[Array]:
    """Combs (bins, pitches), registers (registers, pitches), mel filters (bands, bins), cosines (cepstra, bands)."""
    hertz = (first + np.arange(bins)) * bin_hertz
    pitches = np.geomspace(test.lowest_pitch, test.highest_pitch, test.pitches)
    combs = _combs(hertz, pitches, test.harmonics).T * np.sqrt(bin_hertz / (test.high_hertz - test.low_hertz))
    registers = [np.interp(np.log(pitches), np.log(test.registers), row) for row in np.eye(len(test.registers))]
    mels = np.log1p(hertz / _MEL_CORNER)
    places = np.interp(mels, mels[[0, -1]], [-1, test.bands])
    filters = np.maximum(1 - np.abs(places - np.arange(test.bands)[:, None]), 0)
    filters /= filters.sum(axis=1, keepdims=True) + TINY
    cosines = cosine_basis(test.bands, test.cepstra + 1).T[1:]
    return [np.array(bank, np.float32, order="C") for bank in (combs, registers, filters, 2 * cosines / test.bands)]
