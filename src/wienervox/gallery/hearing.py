"""Encoding a corpus for a gallery, and looking for second voices in it as ``listen`` does in one recording.

That check takes nearly as long as the encoding. So a large corpus is checked whole only if a sample of it shows that it
holds conversations, or if the user asks.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import Problems
from wienervox.errors import AudioError
from wienervox.model.model import Model
from wienervox.progress import log, stage, track
from wienervox.recognizer.corpus_jobs import encode_for, usable_rows
from wienervox.recognizer.voiceprint import OneVoice, one_voice
from wienervox.runtime.parallel import map_threads
from wienervox.storage.work import Work

_FEWEST_SAMPLED, _SAMPLED_SHARE = 32, 1 / 16
_FALSE_ALARMS = 0.05  # of a sample. About one cut of one speaker in a hundred seems to hold two


def _check(model: Model, corpus: Corpus, seconds: Array, rows: Array) -> dict[int, OneVoice | AudioError]:
    """What was found in each of those ``rows`` that holds more than one voice, or that can no longer be read."""

    def check(row: int) -> OneVoice | AudioError:
        source = corpus.cuts[row].source
        assert isinstance(source, Source | Samples)
        try:
            return one_voice(model, source, seconds[row])
        except AudioError as error:
            return error

    with stage("second voices"):
        results = track(map_threads(check, rows.tolist()), "Looking for second voices", len(rows))
        found = zip(rows.tolist(), results, strict=True)
        return {row: own for row, own in found if isinstance(own, AudioError) or own.note or own.error}


def hear_corpus(
    model: Model, encoders: Sequence[AnyEncoder], corpus: Corpus, work: Work, check_all: bool
) -> tuple[Encoded, Problems, dict[int, str]]:
    """``corpus`` under those ``encoders``, why each unusable cut is so, and the note on each with a second voice.

    With ``check_all``, every cut is checked for a second voice, whatever a sample shows.
    """
    cuts, problems = encode_for(model, encoders, corpus, work)
    # A regular step could fall in with the corpus's own order.
    order = np.random.default_rng(0).permutation(usable_rows(corpus, problems))
    size = len(order) if check_all else max(_FEWEST_SAMPLED, round(_SAMPLED_SHARE * len(order)))
    found = _check(model, corpus, cuts.seconds, order[:size])
    if len(found) > _FALSE_ALARMS * size:
        found |= _check(model, corpus, cuts.seconds, np.sort(order[size:]))
    elif size < len(order):
        message = "A sample of %s recordings shows single voices, so the rest are not checked. --check-all checks them."
        log.info(message, f"{size:,}")
    notes, trimmed = {}, {}
    for row, own in found.items():
        if isinstance(own, AudioError):
            problems[row] = own
        elif own.error:
            problems[row] = own.error
        else:
            notes[row] = own.note
            if own.source is not corpus.cuts[row].source:
                trimmed[row] = replace(corpus.cuts[row], source=own.source)
    if trimmed:
        again, failed = encode_for(model, encoders, replace(corpus, cuts=tuple(trimmed.values())), work)
        rows, numbers = np.arange(len(corpus)), list(trimmed)
        rows[numbers] = len(corpus) + np.arange(len(numbers))
        cuts = Encoded.joined([cuts, again]).select(rows)
        problems |= {numbers[number]: cause for number, cause in failed.items()}
    return cuts, dict(sorted(problems.items())), notes
