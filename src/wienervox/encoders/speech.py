"""Speech detection. Two strangers match if both cuts keep the same tone or noise, so such sounds must go.

Four tests find what is not speech, all below 3.7 kHz so that they act alike at every rate:

- *steady*: nothing rises above the level that lasts 0.7 s. That is noise, hum, long tones and long pauses.
- *tones*: most loud frames nearby have nearly all their power in two peaks. That is DTMF and call progress tones.
- *music*: the fine structure of the spectrum is still there 120 ms later. A voice's harmonics never hold that still.
- *unlike speech*: what is left lacks the pitch, formants and syllables of speech. That is barks, cries and engines.
"""

import numpy as np
from pydantic import Field

from wienervox.arrays import Array
from wienervox.encoders.fields import Count, Factor, Share
from wienervox.encoders.likeness import SpeechLikeness
from wienervox.encoders.sliding import TINY, sliding_max, sliding_mean, sustained, weighted_mean
from wienervox.encoders.spectrum import power_spectrum, transform_size
from wienervox.settings_base import Settings

WINDOW = 0.025  # seconds; the spectrum that the detector is given


def loud_frames(energy: Array, below_peak: float, among: Array | None = None) -> Array:
    """Find the frames that are nearly as loud as the loudest.

    Parameters
    ----------
    energy : (T,)
        The power of each frame.
    below_peak
        How many dB below the loudest frame a frame may lie.
    among : (T,) of bool, optional
        The only frames to consider, both as the loudest and as results.

    Returns
    -------
    (T,) of bool
    """
    loud = energy > (energy if among is None else energy[among]).max(initial=0) * 10 ** (-below_peak / 10)
    return np.asarray(loud if among is None else loud & among)


class SpeechDetector(Settings):
    """The speech detector, with every constant that shapes its mask, so that a model file can hold them.

    The comment on each field gives its reason. A *frame* is 10 ms, and a *reach* counts frames on each side.
    The music test has longer frames of its own, called *steps*, of ``music_step_frames`` each.

    Examples
    --------
    >>> samples = emphasize(audio)  # doctest: +SKIP
    >>> SpeechDetector().voice_frames(samples, power_spectrum(samples, 8000, WINDOW), 8000)  # doctest: +SKIP
    """

    low_hertz: float = Field(default=90, ge=0, le=500)  # above mains hum
    high_hertz: float = Field(default=3600, ge=1500, le=24000)  # below where resampling to 8 kHz starts to cut

    # Steady sounds.
    bands: int = Field(default=14, ge=1, le=64)  # about 250 Hz each, so that one holds a formant
    level_frames: Count = 7  # levels are averaged this long, so that noise does not seem to rise
    silence_floor: Share = 1e-6  # of the cut's mean level; what moves below it is rounding noise
    masking_floor: Share = 1e-3  # of the frame's loudest band; the noise beside a loud tone is no evidence
    steady_frames: Count = 71  # a level that lasts this long is no syllable
    rising_bands: Count = 3  # the rise is measured in the bands that rise most, since noise may cover the others
    rise: Factor = 10**0.5  # 5 dB over the steady level, which is more than noise varies by
    shortest_rise_frames: Count = 5  # anything shorter is a click

    # The background, which is removed before looking for tones and music so that hum under a voice is neither.
    background_frames: Count = 400  # blocks this long nearly always hold a pause, in which to measure it
    background_smoothing: Count = 3  # frames or steps summed first, since single ones dip far below the background
    background_scale: Factor = 1.5  # times the least such sum is removed, since a least value underestimates

    # Tones.
    hiss_quantile: float = Field(default=0.75, ge=0, lt=1)  # a tone fills few bins, so this one of them is hiss
    hiss_scale: Factor = 2.0  # times that bin is removed from each, which clears most of the hiss
    quiet_bins: float = Field(default=0.5, ge=0, lt=1)  # the share of bins, quietest first, that need no summing
    bins_per_tone_bin: Count = 14  # two peaks cover one bin in this many
    tone_purity: Share = 0.985  # of a pure frame's power lies in those bins; few vowels reach it
    tone_loudness: Share = 0.1  # of the loudest frame nearby; quieter frames are a tone's edges, and do not vote
    tone_loudness_reach: Count = 10  # about one key press
    tone_vote_frames: Count = 81  # a few key presses or syllables
    tone_vote: Share = 0.5  # of the loud frames there must be pure, so that one pure vowel is no tone
    tone_reach: Count = 50  # pure frames this near a tone are tones too, though speech beside them outvotes them
    tone_edge_reach: Count = 7  # the clicks at a tone's ends go with it

    # Music.
    music_window: float = Field(default=0.128, ge=0.025, le=0.5)  # seconds; resolves the partials of a chord
    music_step_frames: Count = 4  # so long a window needs no finer steps
    music_background_steps: Count = 100  # as long as background_frames
    music_peak_bins: int = Field(default=2, ge=1, le=8)  # a peak is measured against the bins this far to each side
    music_lag_steps: Count = 3  # 120 ms: a note lasts longer, and a voice has moved on
    perhaps_music: Share = 0.17  # the mean correlation over that lag; speech has about 0.1
    perhaps_music_steps: Count = 25  # one second, which places the ends of the music
    surely_music: Share = 0.34  # a monotone voice reaches 0.25
    surely_music_steps: Count = 51  # two seconds, which no held vowel fills
    sure_share: Share = 0.25  # of a run that is perhaps music must be surely so, for the whole run to go
    music_gap_steps: Count = 12  # with nothing rising within this reach, a run of music carries on
    music_edge_steps: Count = 2  # the long window smears the ends of the music this far
    dip_depth: Share = 0.06  # of the mean power nearby; speech dips so between syllables, and music seldom does
    dip_frames: Count = 3  # the power is averaged this long, which is about the shortest closure of a consonant
    dip_level_frames: Count = 101  # the second over which that mean power is taken
    dip_share_frames: Count = 201  # the share of dips is taken over the same span as surely_music_steps
    dip_weight: Share = 0.6  # times that share is added to surely_music, so that dips ask for more proof
    most_dips: Share = 0.25  # the share counts up to this, since staccato music dips too

    # Joining frames into words.
    hangover_frames: Count = 10  # kept around each rise, for weak consonants
    shortest_word_frames: Count = 28  # with both hangovers; the click at each end of a tone is shorter

    likeness: SpeechLikeness | None = Field(default_factory=SpeechLikeness)  # None keeps what is unlike speech

    def __hash__(self) -> int:
        return hash((self.rise, self.surely_music))  # every cut asks dozens of times, and all the fields are slow

    def voice_frames(self, samples: Array, power: Array, rate: int, *, keep_music: bool = False) -> Array:
        """Find the frames that hold speech.

        Parameters
        ----------
        samples : (N,)
            One cut, after `wienervox.encoders.spectrum.emphasize`.
        power : (T, bins)
            Its power spectrum with a window of ``WINDOW`` seconds. There must be at least one frame.
        rate
            Samples a second.
        keep_music
            Leave out the tests for music and for likeness to speech, both of which drop singing.

        Returns
        -------
        (T,) of bool
            True for the frames of speech.
        """
        band = self._voice_band(power, rate, WINDOW)
        rising = sustained(self._rising(band), self.shortest_rise_frames)
        other = self._tones(band, rising) | (not keep_music and self._music(samples, rate, band, rising))
        voice = sliding_max(rising & ~other, self.hangover_frames) & ~other
        voice = sustained(voice, self.shortest_word_frames)
        if self.likeness is None or keep_music or not voice.any():
            return voice
        return self.likeness.speech_frames(power, voice, rate / transform_size(rate, WINDOW))

    def _voice_band(self, power: Array, rate: int, window: float) -> Array:
        hertz = rate / transform_size(rate, window)
        return power[:, round(self.low_hertz / hertz) : round(self.high_hertz / hertz)]

    def _less_background(self, power: Array, block: int) -> Array:
        """``power`` (T, bins) less what lasts through each ``block`` of rows."""
        left = []
        for part in np.array_split(power, max(len(power) // block, 1)):
            sums = part[self.background_smoothing - 1 :]
            for start in reversed(range(self.background_smoothing - 1)):
                sums = sums + part[start : start + len(sums)]
            left.append(np.maximum(part - self.background_scale * sums.min(axis=0, initial=1e30), TINY))
        return np.concatenate(left)

    def _rising(self, band: Array) -> Array:
        """The frames in which a few bands stand above their steady level."""
        pooling = np.arange(band.shape[1])[:, None] * self.bands // band.shape[1] == np.arange(self.bands)
        levels = band @ pooling.astype(np.float32)
        levels = sliding_mean(levels + levels.mean() * self.silence_floor + TINY, self.level_frames)
        levels += levels.max(axis=1, keepdims=True) * self.masking_floor
        rises = np.sort(levels / sustained(levels, self.steady_frames), axis=1)[:, -self.rising_bands :]
        return np.asarray(rises.prod(axis=1) > self.rise**self.rising_bands)

    def _tones(self, band: Array, rising: Array) -> Array:
        """The frames of signalling tones, with their edges."""
        left, bins = np.sort(self._less_background(band, self.background_frames), axis=1), band.shape[1]
        hiss = self.hiss_scale * left[:, int(self.hiss_quantile * bins), None]
        left = np.maximum(left[:, int(self.quiet_bins * bins) :] - hiss, 0)
        energy = left.sum(axis=1)
        pure = left[:, -max(bins // self.bins_per_tone_bin, 1) :].sum(axis=1) > self.tone_purity * energy
        loud = rising & (energy > self.tone_loudness * sliding_max(energy, self.tone_loudness_reach))
        tones = pure & loud & (weighted_mean(pure, loud, self.tone_vote_frames) > self.tone_vote)
        return sliding_max(pure & sliding_max(tones, self.tone_reach), self.tone_edge_reach)

    def _music(self, samples: Array, rate: int, band: Array, rising: Array) -> Array:
        """The frames of music: runs that are perhaps music, of which enough is surely so."""
        step, lag, side = self.music_step_frames, self.music_lag_steps, self.music_peak_bins
        fine = self._voice_band(power_spectrum(samples, rate, self.music_window, step), rate, self.music_window)
        if len(fine) <= lag:
            return np.zeros_like(rising)
        peaks = np.sqrt(np.sqrt(self._less_background(fine, self.music_background_steps)))
        peaks = peaks[:, side:-side] - 0.5 * (peaks[:, : -2 * side] + peaks[:, 2 * side :])
        peaks /= np.sqrt(np.vecdot(peaks, peaks))[:, None] + TINY
        held = np.vecdot(peaks[lag:], peaks[:-lag])
        held, heard = np.maximum(np.pad(held, (lag, 0)), np.pad(held, (0, lag))), rising[::step]
        perhaps = weighted_mean(held, heard, self.perhaps_music_steps) > self.perhaps_music
        perhaps |= ~sliding_max(heard, self.music_gap_steps)
        energy = sliding_mean(band.sum(axis=1), self.dip_frames)
        dips = energy < self.dip_depth * sliding_mean(energy, self.dip_level_frames)
        dips = np.minimum(sliding_mean(dips, self.dip_share_frames)[::step], self.most_dips)
        surely = weighted_mean(held, heard, self.surely_music_steps) > self.surely_music + self.dip_weight * dips
        runs, voters = np.cumsum(~perhaps), perhaps & heard
        music = perhaps & (np.bincount(runs, voters & surely) > self.sure_share * np.bincount(runs, voters))[runs]
        return np.repeat(sliding_max(music, self.music_edge_steps), step)[: len(rising)]
