"""From the audio that a caller gives to its rows under a model's encoders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.source import Samples, Source
from wienervox.diarization.second_voice import several_voices
from wienervox.diarization.spoken import whole_file
from wienervox.diarization.windows import best_encoder
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, encode_sources, too_little_speech
from wienervox.errors import InsufficientSpeechError, ModelError, SeveralVoicesError
from wienervox.model.model import Model
from wienervox.runtime.parallel import map_threads

# Rows that differ by less than this share of their length are one recording's, whatever its name or container.
_SAME_RECORDING = 0.05

_SHORTEST_CHECKED = 3.0  # seconds of speech; less has too few windows to tell two voices from one
# Other voices are left out if they are as short as a prompt and the main one has twice their time, or a tiny share.
_PROMPT_SECONDS, _PROMPT_SHARE, _SLIGHT_SHARE = 5.0, 1 / 3, 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Voiceprint:
    """One speaker's B cuts, as a model's encoders made them. It holds no audio.

    Attributes
    ----------
    cuts
        The rows.
    front_fingerprint
        That of the model. The voiceprint serves any model that has the same.
    """

    cuts: Encoded
    front_fingerprint: str

    def __len__(self) -> int:
        return len(self.cuts)

    def __getitem__(self, cuts: slice | Array) -> Self:
        return type(self)(self.cuts.select(cuts), self.front_fingerprint)

    @property
    def seconds(self) -> float:
        """The speech in all its cuts, without pauses."""
        return round(float(self.cuts.seconds.sum()), 2)

    def __repr__(self) -> str:
        return f"<Voiceprint of {counted(len(self), 'cut')}, {self.seconds:.1f} s of speech>"

    def joined(self, others: Sequence[Self]) -> Self:
        """These cuts, and then those of ``others``."""
        return type(self)(Encoded.joined([self.cuts, *(other.cuts for other in others)]), self.front_fingerprint)

    def distinct(self, known: int = 0) -> Self:
        """The cuts after the first ``known``, less any that repeats an earlier recording."""
        rows = next(iter(self.cuts.stores.values())).read(slice(None))[:2][-1].reshape(len(self), -1)
        kept = [*range(known)]
        for row in range(known, len(rows)):
            distances = np.linalg.norm(rows[kept] - rows[row], axis=1)
            if (distances > _SAME_RECORDING * np.linalg.norm(rows[row])).all():
                kept.append(row)
        return self[np.array(kept[known:], int)]


def counted(count: int, noun: str) -> str:
    """Such as '1 cut' or '1,200 cuts'."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def voiceprint_encoders(model: Model) -> list[AnyEncoder]:
    """The model's ``encoders``, and any that splits a cut in parts, so that a voiceprint can serve as a test too."""
    return [*model.encoders, *filter(None, [model.branches[0].parts])]


def window_encoder(model: Model) -> AnyEncoder:
    """The encoder with which ``model`` tells a recording's voices apart. Raises ``ModelError`` if it takes no audio."""
    if (encoder := best_encoder(model.encoders)).rate is None:
        raise ModelError(
            f"This model was trained on {encoder.takes}, so it cannot take audio. Use 'score' on a corpus of "
            f"{encoder.takes}, or train a model on audio."
        )
    return encoder


def check_takes_audio(model: Model) -> None:
    """Raise ``ModelError`` for a model that cannot score a bare recording."""
    window_encoder(model)
    if any(branch.gender for branch in model.branches):
        raise ModelError(
            "This model was trained by gender, and a bare recording has none. Use 'score' on a corpus with a "
            "'gender' column, or train without --by gender."
        )


@dataclass(frozen=True)
class Heard:
    """One side of a trial.

    Attributes
    ----------
    voiceprint
        Its cuts.
    obstacle
        Why it cannot be scored, if it cannot. That is a decision in ``verify`` and an error in ``enroll``.
    notes
        What the answer should say about it.
    """

    voiceprint: Voiceprint
    obstacle: InsufficientSpeechError | SeveralVoicesError | None = None
    notes: tuple[str, ...] = ()


class OneVoice(NamedTuple):
    """The ``source`` to score for a recording, and the ``note`` or ``error`` that a second voice in it calls for."""

    source: Source | Samples
    note: str = ""
    error: SeveralVoicesError | None = None


def one_voice(model: Model, source: Source | Samples, seconds: float) -> OneVoice:
    """Check a recording with that many ``seconds`` of speech for a second voice. Threads may call this at once."""
    encoder = window_encoder(model)
    if seconds < _SHORTEST_CHECKED or not (voices := several_voices(encoder, source)):
        return OneVoice(source)
    name = whole_file(source)
    listed = "".join(f"\n  voice {number}, {each.seconds:.1f} s: {each.spans}" for number, each in enumerate(voices, 1))
    if model.signatures is None:  # a model of format 1 gives the ratios that it always gave
        note = f"{name} seems to hold {len(voices)} voices, and was taken whole. Give one voice's spans:{listed}"
        return OneVoice(source, note)
    others = sum(voice.seconds for voice in voices[1:])
    if others / (others + voices[0].seconds) > (_PROMPT_SHARE if others <= _PROMPT_SECONDS else _SLIGHT_SHARE):
        remedy = "Give the spans of the one that you mean, or see them with 'wienervox diarize'"
        return OneVoice(source, error=SeveralVoicesError(f"{name} holds {len(voices)} voices. {remedy}:{listed}"))
    left_out = " and ".join(voice.spans for voice in voices[1:])
    note = f"Another voice speaks for {others:.1f} s, and was left out: {left_out}"
    return OneVoice(voices[0].audio(encoder), note)


def listen(model: Model, sources: Sequence[Source | Samples], encoders: Sequence[AnyEncoder]) -> Heard:
    """One speaker's recordings under those ``encoders`` of ``model``.

    Each is checked for a second voice. A short one is left out, with a note, and a longer one is an obstacle.

    Raises
    ------
    AudioError
        If a recording cannot be read.
    """
    check_takes_audio(model)
    cuts, problems = encode_sources(sources, encoders)
    timed = zip(sources, cuts.seconds, strict=True)
    checked = [] if problems else list(map_threads(lambda pair: one_voice(model, *pair), timed))
    if crowded := [str(each.error) for each in checked if each.error]:
        return Heard(Voiceprint(cuts, model.front_fingerprint), SeveralVoicesError("\n".join(crowded)))
    if any(each.source is not source for each, source in zip(checked, sources, strict=False)):
        cuts, problems = encode_sources([each.source for each in checked], encoders)
    voiceprint, scant = Voiceprint(cuts, model.front_fingerprint), None
    for problem in problems.values():
        if not isinstance(problem, InsufficientSpeechError):
            raise problem
        scant = scant or problem
    if not scant and (voiceprint := voiceprint.distinct()).seconds < SHORTEST_SIDE:
        name = sources[0] if len(sources) == 1 else f"The enrollment of {len(sources)} recordings"
        scant = too_little_speech(name, voiceprint.cuts.frames.sum(), SHORTEST_SIDE)
    return Heard(voiceprint, scant, tuple(each.note for each in checked if each.note))
