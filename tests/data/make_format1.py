"""Write the tiny model and gallery of synthetic voices that tests open, and the scores that they gave.

    python tests/data/make_format1.py

Released files of format 1 must keep opening and scoring alike. If a test of these fails, mend the code, or raise the
format version and save another pair beside this one.
"""

import json
from itertools import product
from pathlib import Path

import wienervox
from wienervox.experiment.voices import synthesize_cut
from wienervox.gallery.store import transaction
from wienervox.recognizer.matching import match, prepare_speakers, prepare_test

HERE = Path(__file__).parent
MODEL, GALLERY, RECORDED = (HERE / f"format1.{ending}" for ending in ("model", "gallery", "json"))
NAMES = ["voice-0", "voice-1", "voice-2"]


def voice(speaker, session=0, seconds=8.0):
    """A cut of a synthetic voice that the model was not trained on, as (samples, rate)."""
    return synthesize_cut(speaker, session, seconds=seconds, seed=7), 8000


def training_corpus(speakers=24, seed=6):
    """Synthetic speakers with four sessions each."""
    cuts = list(product(range(speakers), range(4)))
    arrays = [synthesize_cut(*cut, seconds=8.0, seed=seed) for cut in cuts]
    voices, sessions = zip(*cuts, strict=True)
    return wienervox.Corpus.from_arrays(arrays, voices, rate=8000, sessions=sessions)


def stored_scores(recognizer, gallery):
    """Each speaker's first cut on everyone's second, from the gallery's statistics alone: no front end runs."""
    with transaction(gallery, recognizer) as store:
        prints = [store.voiceprint(store.require(name), recognizer) for name in NAMES]
    model = recognizer.model
    speakers = prepare_speakers(model, [each[:1] for each in prints] + prints)
    return [match(model, speakers, prepare_test(model, each[1:], None)).tolist() for each in prints]


def main():
    settings = {"gaussians": 16, "channel_rank": 4, "config": {"cohort": {"size": 14}}}
    wienervox.train(training_corpus(), **settings).save(MODEL, force=True)
    recognizer = wienervox.load(MODEL)
    GALLERY.unlink(missing_ok=True)
    for speaker, name in enumerate(NAMES):
        wienervox.Gallery(GALLERY, recognizer).enroll(name, [voice(speaker, 0), voice(speaker, 1)])
    recorded = {
        "branches": len(recognizer.model.branches),
        "front_fingerprint": recognizer.front_fingerprint,
        "scores": stored_scores(recognizer, GALLERY),
    }
    RECORDED.write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main()
