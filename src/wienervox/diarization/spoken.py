"""A recording's voices, each with the times at which it speaks. P turns, T frames of 10 ms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.reader import probe, read_pieces
from wienervox.audio.source import Samples, Source
from wienervox.diarization.clustering import CAUTION, label_windows
from wienervox.diarization.windows import Block, read_blocks
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.sliding import sliding_max, sliding_mean
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.errors import AudioError, InsufficientSpeechError

_LONGEST_PAUSE = 60  # frames within one turn. People mark turns through longer ones, but those also hide other sounds

# Each side of a call holds an echo of the other, which would pass for one more voice.
_LEVEL_RATE = 8000  # hertz, at which the channels' levels are compared
_LEVEL_FRAMES = 11  # a level is the mean over about a syllable
_ECHO_SHARE = 10 ** (-15 / 10)  # a channel with less than this share of another's power holds only its echo
_ECHO_DELAY = 25  # frames by which an echo may come late


def whole_file(source: Source | Samples) -> Source | Samples:
    """``source`` without any spans."""
    return replace(source, spans=()) if isinstance(source, Source) else source


@dataclass(frozen=True, eq=False)
class Voice:
    """One speaker in a ``source``, which names a channel if the channels were taken apart.

    ``turns`` (P, 2) are starts and ends in seconds, in order and on the timeline of the whole file.
    """

    source: Source | Samples
    turns: Array

    @property
    def seconds(self) -> float:
        """The length of all the turns."""
        return round(float(np.diff(self.turns).sum()), 2)

    @property
    def spans(self) -> str:
        """The turns as ``path@START-END,...``, which every command takes. An array has only the times."""
        path = self.source if isinstance(self.source, Source) else Source("")
        return str(replace(path, spans=tuple(map(tuple, self.turns.tolist())))).removeprefix("@")

    def audio(self, encoder: AnyEncoder, seconds: float = math.inf) -> Source | Samples:
        """The voice alone, for that ``encoder`` to read: its longest turns, until they make that many ``seconds``."""
        lengths = np.diff(self.turns)[:, 0]
        order = np.argsort(-lengths, kind="stable")
        before = np.cumsum(lengths[order]) - lengths[order]
        turns = self.turns[order[before < seconds]]
        turns[-1, 1] = min(turns[-1, 1], turns[-1, 0] + max(seconds - before[len(turns) - 1], 1))
        turns = turns[np.argsort(turns[:, 0])]
        if isinstance(self.source, Source):
            return replace(self.source, spans=tuple(map(tuple, turns.tolist())))
        rate = cast(int, encoder.rate)
        samples = np.concatenate(list(read_pieces(self.source, rate)))
        return Samples(np.concatenate([samples[start:end] for start, end in (turns * rate).round().astype(int)]), rate)


def _turns(blocks: Sequence[Block], labels: Sequence[Array]) -> Array:
    """(P, 3): the first frame, the frame after the last and the voice. Voices change half way between two windows."""
    turns: list[list[int]] = []
    for block, own in zip(blocks, labels, strict=True):
        centres = block.spans.sum(axis=1) // 2
        starts, ends = block.phrases[np.searchsorted(block.phrases[:, 1], centres, "right")].T
        inner, middles = starts[1:] == starts[:-1], (centres[1:] + centres[:-1]) // 2
        starts[1:][inner] = ends[:-1][inner] = middles[inner]
        for start, end, voice in zip(starts.tolist(), ends.tolist(), own.tolist(), strict=True):
            if turns and turns[-1][2] == voice and start - turns[-1][1] <= _LONGEST_PAUSE:
                turns[-1][1] = end
            else:
                turns.append([start, end, voice])
    return np.array(turns, int).reshape(-1, 3)


def _on_timeline(turns: Array, source: Source | Samples) -> Array:
    """``turns`` (P, 2), in seconds of the source's joined spans, as times in its file. A turn is cut at each join."""
    found, joined = [], 0.0
    for start, end in (isinstance(source, Source) and source.spans) or ((0.0, math.inf),):
        found.append(np.clip(turns - joined, 0, end - start) + start)
        if math.isinf(end) and isinstance(source, Source) and len(source.spans) > 1:
            end = probe(replace(source, spans=())).seconds
        joined += end - start
    times = np.concatenate(found).round(3)
    times = times[times[:, 1] > times[:, 0]]
    return np.asarray(times[np.argsort(times[:, 0])])


def voices_of(
    source: Source | Samples, blocks: Sequence[Block], speakers: int | None = None, caution: float = CAUTION
) -> list[Voice]:
    """The voices in the ``blocks`` of ``source``, in the order in which they first speak; see ``label_windows``."""
    turns = _turns(blocks, label_windows(blocks, speakers, caution))
    numbers = dict.fromkeys(turns[:, 2].tolist())
    return [Voice(source, _on_timeline(turns[turns[:, 2] == number, :2] / FRAME_RATE, source)) for number in numbers]


def _channels(source: Source | Samples) -> list[Source | Samples]:
    """``source``, or each of its channels if the reader will not mix them because they hold different sound."""
    if (isinstance(source, Source) and source.channel is not None) or (count := probe(source).channels) == 1:
        return [source]
    try:
        next(read_pieces(source, _LEVEL_RATE, 1))
    except InsufficientSpeechError:
        pass
    except AudioError:  # any other cause is raised again when the channels are read
        if isinstance(source, Source):
            return [replace(source, channel=channel) for channel in range(count)]
        columns = source.samples if len(source.samples) == count else source.samples.T
        return [Samples(column, source.rate) for column in columns]
    return [source]


def _levels(source: Source | Samples) -> Array:
    """The power (T,) around each frame. It is empty for digital silence."""
    hop, pieces = _LEVEL_RATE // FRAME_RATE, read_pieces(source, _LEVEL_RATE)
    try:
        powers = [piece[: len(piece) // hop * hop].reshape(-1, hop).var(axis=1) for piece in pieces]
    except InsufficientSpeechError:
        return np.empty(0)
    return sliding_mean(np.concatenate(powers), _LEVEL_FRAMES)


def _blocks_by_channel(encoder: AnyEncoder, channels: Sequence[Source | Samples]) -> list[list[Block]]:
    if len(channels) == 1:
        try:
            return [list(read_blocks(encoder, channels[0]))]
        except InsufficientSpeechError:
            return [[]]
    levels = [_levels(channel) for channel in channels]
    echo = [_ECHO_SHARE * sliding_max(own, _ECHO_DELAY) if len(own) else own for own in levels]
    found = []
    for channel, own, itself in zip(channels, levels, echo, strict=True):
        others = [each for each in echo if len(each) and each is not itself]
        muted = own < np.max(others, axis=0) if len(own) and others else None
        found.append(list(read_blocks(encoder, channel, muted=muted)) if len(own) else [])
    return found


def _share_out(speakers: int, voices: Sequence[Sequence[Voice]]) -> list[int]:
    """How many of that many ``speakers`` each channel has, given the ``voices`` found when the number was not known."""
    seconds = [sorted((voice.seconds for voice in own), reverse=True) for own in voices]
    counts = [min(len(own), 1) for own in seconds]
    further = sorted(((time, channel) for channel, own in enumerate(seconds) for time in own[1:]), reverse=True)
    for _, channel in further[: max(speakers - sum(counts), 0)]:
        counts[channel] += 1
    counts[int(np.argmax([sum(own) for own in seconds]))] += max(speakers - sum(counts), 0)
    return counts


def find_voices(encoder: AnyEncoder, source: Source | Samples, speakers: int | None = None) -> list[tuple[int, Voice]]:
    """Who speaks when in one recording.

    Parameters
    ----------
    encoder
        One that has ``windows``.
    source
        If it has channels that hold different sound, and names none, each is diarized by itself.
    speakers
        The number of voices in all the channels, if it is known. A channel with speech always has at least one.

    Returns
    -------
    list of (int, Voice)
        Each voice with its channel from 0, in the order in which they first speak. It is empty if nobody does.

    Raises
    ------
    AudioError
        If the recording cannot be read.
    """
    channels = _channels(source)
    sides = list(zip(channels, _blocks_by_channel(encoder, channels), strict=True))
    voices = [voices_of(*side, speakers if len(sides) == 1 else None) for side in sides]
    if speakers and len(sides) > 1:
        voices = [voices_of(*side, count) for side, count in zip(sides, _share_out(speakers, voices), strict=True)]
    first = (source.channel or 0) if isinstance(source, Source) else 0
    found = [(channel, voice) for channel, own in enumerate(voices, first) for voice in own]
    return sorted(found, key=lambda each: each[1].turns[0, 0])
