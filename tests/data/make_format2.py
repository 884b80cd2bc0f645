"""The tiny model and gallery of synthetic voices in format 2, and the answers that they gave.

    PYTHONPATH=tests python -m data.make_format2

Once the format is released the files stand for those that users have, so they are never made again.
"""

import json

from data.make_format1 import HERE, NAMES, training_corpus, voice

import wienervox

MODEL, GALLERY, RECORDED = (HERE / f"format2.{ending}" for ending in ("model", "gallery", "json"))


def answers(model, gallery):
    """Log ratios from raw audio: of ``verify`` on each of NAMES, and of ``identify`` on the first."""
    recognizer = wienervox.load(model)
    candidates = wienervox.Gallery(gallery, recognizer).identify(voice(0, 2)).candidates
    return {
        "verify": [recognizer.verify(voice(0, 2), against=voice(speaker)).llr for speaker in range(len(NAMES))],
        "identify": [llr for _, llr in sorted((each.speaker, each.llr) for each in candidates)],
    }


if __name__ == "__main__":
    sizes = {"ubm": {"gaussians": 16}, "channel": {"rank": 4}, "cohort": {"size": 14}}
    wienervox.train(training_corpus(), config=sizes, out=MODEL)
    for speaker, name in enumerate(NAMES):
        wienervox.Gallery(GALLERY, MODEL).enroll(name, [voice(speaker, 0), voice(speaker, 1)], force=True)
    RECORDED.write_text(json.dumps(answers(MODEL, GALLERY)) + "\n")
