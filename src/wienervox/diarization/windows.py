"""From a recording to blocks of short windows of speech, each with a vector. W windows, T frames of 10 ms."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.reader import read_pieces
from wienervox.audio.source import Samples, Source
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.piece import AudioPiece
from wienervox.encoders.sliding import TINY, sliding_max, sliding_mean, sustained
from wienervox.encoders.spectrum import FRAME_RATE, emphasize, power_spectrum, transform_size
from wienervox.encoders.speech import WINDOW
from wienervox.runtime.parallel import stop_if_abandoned

BLOCK_SECONDS = 240  # of audio that are clustered at once. It bounds the memory, and makes the time linear
WINDOW_FRAMES = 150  # shorter windows are noisier, and longer ones hold two voices more often
_HOP_FRAMES = 80  # between windows. With 100, a network is a seventh faster and confuses a fifth more
_LEFT_OVER = 30  # frames by which a phrase may be longer than a window without getting a second one
_SHORTEST_PHRASE = 20  # frames; a network can take no fewer

# Breaths and rustling near speech pass the speech detector, which leans towards keeping them. They have no pitch.
_PITCH_WINDOW, _PITCH_STEP = 0.04, 2  # seconds, which hold three periods of a low voice, and frames
_PITCH_BAND = (70, 1000)  # hertz; the harmonics there stand above noise, also on the telephone
_PITCH_RATE = 4000  # hertz, at which the autocorrelation is taken
_PITCH_LAGS = slice(10, 60)  # at that rate: pitches from 400 Hz down to 67 Hz
_VOICED = 0.26  # noise stays under this autocorrelation, and nearly every word passes it somewhere
_VOICED_REACH = 40  # frames from a voiced sound in which consonants still count as speech

# Voices from another room are nobody's turn. They lie far below the speakers and near the noise. A quiet party on a
# clean line is only the first of these, and stays.
_FAR_BELOW, _LOUD_QUANTILE = 10 ** (-25 / 10), 0.9  # of the voiced frames' power
_NEAR_NOISE, _NOISE_QUANTILE = 10 ** (20 / 10), 0.05  # of all frames' power
_LEVEL_BAND, _LEVEL_FRAMES = (90, 3400), 5  # hertz, and the frames over which that power is averaged


@dataclass(frozen=True, eq=False)
class Block:
    """The windows of a few minutes of a recording.

    Attributes
    ----------
    spans
        Each window's first frame and the frame after its last, (W, 2), in order, counted from the recording's start.
    phrases
        The stretches of speech between pauses, (P, 2), in the same way. No window crosses a pause.
    vectors
        (W, R) at unit length, in float16 so that a day of audio fits in memory.
    """

    spans: Array
    phrases: Array
    vectors: Array


def best_encoder(encoders: Sequence[AnyEncoder]) -> AnyEncoder:
    """The first of ``encoders`` whose windows tell voices apart best."""
    return max(encoders, key=lambda encoder: encoder.window_merit)


def runs(mask: Array) -> Array:
    """The start and the end of each run of true values in ``mask`` (T,), as (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _voiced(piece: AudioPiece) -> Array:
    """A mask of the frames that have a pitch, which may be one frame longer than T."""
    hertz = piece.rate / transform_size(piece.rate, _PITCH_WINDOW)
    low, high = (round(edge / hertz) for edge in _PITCH_BAND)
    # The root of the power flattens the formants, which would otherwise look like a period.
    spectrum = np.sqrt(power_spectrum(emphasize(piece.samples), piece.rate, _PITCH_WINDOW, _PITCH_STEP)[:, :high])
    spectrum[:, :low] = 0
    correlation = np.fft.irfft(spectrum, round(_PITCH_RATE / hertz))
    strength = sliding_mean(correlation[:, _PITCH_LAGS].max(axis=1) / (correlation[:, 0] + TINY), 3)
    return np.repeat(strength > _VOICED, _PITCH_STEP)


def _audible(piece: AudioPiece, voiced: Array) -> Array:
    """Those of the ``voiced`` frames (T,) that are not faint."""
    low, high = (round(edge * transform_size(piece.rate, WINDOW) / piece.rate) for edge in _LEVEL_BAND)
    power = sliding_mean(piece.spectrum(WINDOW)[:, low:high].sum(axis=1), _LEVEL_FRAMES)
    loud, noise = np.quantile(power[voiced], _LOUD_QUANTILE), np.quantile(power, _NOISE_QUANTILE)
    return np.asarray(voiced & (power > min(_FAR_BELOW * loud, _NEAR_NOISE * noise)))


def find_phrases(piece: AudioPiece, front_end: FrontEnd, muted: Array | None = None) -> Array:
    """The stretches of speech in ``piece``, (P, 2) in frames, without those that the mask ``muted`` starts with."""
    speech = piece.speech(front_end).copy()
    if muted is not None:
        speech[: len(muted)] &= ~muted[: len(speech)]
    if not speech.any() or not (voiced := speech & _voiced(piece)[: len(speech)]).any():
        return np.empty((0, 2), int)
    speech &= sliding_max(_audible(piece, voiced), _VOICED_REACH)
    phrases = runs(sustained(speech, _SHORTEST_PHRASE))
    return np.asarray(phrases[phrases[:, 1] - phrases[:, 0] >= _SHORTEST_PHRASE])


def place_windows(phrases: Array, hop: int) -> Array:
    """Windows (W, 2) that cover ``phrases`` (P, 2), about ``hop`` frames apart. A short phrase is one window."""
    spans = []
    for start, end in phrases.tolist():
        length = min(end - start, WINDOW_FRAMES)
        spare = end - start - length
        count = 1 if spare <= _LEFT_OVER else max(2, round(spare / hop) + 1)
        spans += [(first, first + length) for first in np.linspace(start, end - length, count).round().astype(int)]
    return np.array(spans, int).reshape(-1, 2)


def _few_windows(phrases: Array, most: int) -> Array:
    """At most that many windows, spread evenly and hardly overlapping. Long ones are taken first."""
    spans = place_windows(phrases, WINDOW_FRAMES)
    if len(spans) <= most:
        return spans
    lengths = spans[:, 1] - spans[:, 0]
    spans = spans[lengths >= np.sort(lengths)[-most]]
    return np.asarray(spans[np.linspace(0, len(spans) - 1, most).round().astype(int)])


def read_blocks(
    encoder: AnyEncoder, source: Source | Samples, *, quick: bool = False, muted: Array | None = None
) -> Iterator[Block]:
    """The blocks of a recording that hold speech.

    Parameters
    ----------
    encoder
        Finds the speech and makes the vectors.
    source
        If it has spans, frames are counted in the audio that they make when joined.
    quick
        Take only ``encoder.quick_windows`` in each block. They show whether there are several voices, but not when.
    muted
        A mask (T,) of frames to leave out.

    Raises
    ------
    AudioError
        If the recording cannot be read.
    """
    front_end, waiting = encoder.front_end, deque[tuple[Array, Array]]()
    assert front_end is not None

    def with_windows(pieces: Iterable[Array]) -> Iterator[tuple[AudioPiece, Array]]:
        first = 0
        for samples in pieces:
            stop_if_abandoned()
            piece = AudioPiece(samples, front_end.rate)
            if len(phrases := find_phrases(piece, front_end, None if muted is None else muted[first:])):
                few = encoder.quick_windows
                spans = _few_windows(phrases, few) if quick else place_windows(phrases, _HOP_FRAMES)
                waiting.append((spans + first, phrases + first))
                yield piece, spans
            first += len(samples) * FRAME_RATE // front_end.rate

    for vectors in encoder.windows(with_windows(read_pieces(source, front_end.rate, BLOCK_SECONDS))):
        yield Block(*waiting.popleft(), vectors.astype(np.float16))
