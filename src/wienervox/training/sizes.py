"""The rules that choose front ends and sizes from the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from wienervox.audio.reader import probe, read_pieces
from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.measured import NARROW_BAND, high_band_share
from wienervox.encoders.spectrum import FRAME_RATE, emphasize, power_spectrum
from wienervox.encoders.speech import WINDOW, SpeechDetector
from wienervox.errors import AudioError
from wienervox.progress import log
from wienervox.runtime.parallel import map_threads
from wienervox.training.settings import TrainingSettings, explain

_WIDE: dict[str, Any] = {"rate": 16000, "low": 20, "high": 7600, "filters": 40, "cepstra": 30, "window": 0.02}
_NARROW: dict[str, Any] = {"rate": 8000}

# Changes to the first front end that make the others of the default system. They err on different trials.
_VARIANTS: dict[int, tuple[dict[str, Any], ...]] = {
    16000: (
        {"scale": "linear", "normalization": "mean", "masking": 35},
        {"low": 60, "high": 4000, "filters": 30, "cepstra": 20, "masking": 17},
    ),
    8000: (
        {"cepstra": 14, "normalization": "mean", "window": 0.02},
        {"scale": "linear", "window": 0.032, "filters": 40, "cepstra": 24, "delta_reach": 2},
    ),
}


def _listen(source: Source | Samples) -> tuple[bool, bool] | None:
    """Whether a cut has sound above the telephone band, whatever its file's rate, and whether it passes for music."""
    try:
        rate = 16000 if probe(source).rate >= 11025 else 8000
        samples = emphasize(next(read_pieces(source, rate, 10)))
    except AudioError:
        return None
    power = power_spectrum(samples, rate, WINDOW)
    voice, sound = (
        SpeechDetector(likeness=None).voice_frames(samples, power, rate, keep_music=keep).sum()
        for keep in (False, True)
    )
    return high_band_share(power.mean(axis=0)) > NARROW_BAND, bool(voice < 0.5 * sound)


def _first_front_end(corpus: Corpus, settings: TrainingSettings) -> dict[str, Any]:
    rows = np.unique(np.linspace(0, len(corpus) - 1, 40).astype(int))
    sources = [source for row in rows if isinstance(source := corpus.cuts[row].source, Source | Samples)]
    wide, musical = np.mean([found for found in map_threads(_listen, sources) if found] or [(False, False)], axis=0)
    rate = settings.front_end.get("rate") or (16000 if wide >= 0.7 else 8000)
    first = _WIDE if isinstance(rate, int) and rate >= 16000 else _NARROW
    if musical < 0.3 or "speech" in settings.front_end:
        return first
    log.warning(
        "The voices of %s hold their pitch, as in song or synthesis, so this model will not drop music.", corpus.name
    )
    return first | {"speech": "voice-or-music"}


def choose_front_ends(corpus: Corpus, settings: TrainingSettings, *, several: bool) -> list[FrontEnd]:
    """The front ends of an audio corpus: those in the settings, or else one or ``several`` that suit its band."""
    listed = settings.front_ends
    if listed is None:
        first = _first_front_end(corpus, settings)
        listed = (first, *(first | variant for variant in _VARIANTS[first["rate"]] if several))
    rate = settings.front_end.get("rate", listed[0].get("rate", 8000))  # one model reads its audio at one rate
    try:
        return list(
            dict.fromkeys(FrontEnd.model_validate(each | settings.front_end | {"rate": rate}) for each in listed)
        )
    except ValidationError as error:
        raise explain(error, "front_end") from None


def choose_gaussians(frames: int, front_ends: int) -> int:
    """A power of two: 64 for 20 minutes of speech, 256 for 6 hours, 1,024 for 100, and at most 2,048."""
    wanted = 128 * (frames / FRAME_RATE / 3600) ** 0.4
    return int(min(2 ** max(round(np.log2(wanted)), 1), 2048 if front_ends == 1 else 1024))


@dataclass(frozen=True)
class Ranks:
    """The ranks that the data supports well."""

    speaker: int
    channel: int
    total: int


def choose_ranks(speakers: int, cuts: int, within: int) -> Ranks:
    """From the numbers of ``speakers``, of ``cuts``, and of cuts beyond each speaker's first (``within``)."""
    return Ranks(
        speaker=int(np.clip(speakers // 10, 1, 300)),
        channel=int(np.clip(2 * within**0.5, 1, 200)),
        total=int(np.clip(3.4 * cuts**0.5, 2, 600)),
    )


def choose_passes(subspace: str, cuts: int, rank: int) -> int:
    """The passes of EM after PCA for the "speaker", "channel" or "total" ``subspace`` of that ``rank``.

    With few ``cuts`` for each factor, later passes of the total subspace only fit those cuts better, and others no
    better. So it gets a pass for every four cuts a factor, up to the five that are usual.
    """
    return int(np.clip(cuts // (4 * rank), 1, 5)) if subspace == "total" else {"speaker": 0, "channel": 2}[subspace]
