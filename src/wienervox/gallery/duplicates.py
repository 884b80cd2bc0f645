"""Comparing voiceprints with each other, and finding the names in a gallery that may be one person.

A model scores any number of cuts against one test. So the voiceprint with more speech is the model, and the other's
longest cut is the test.
"""

from dataclasses import dataclass

import numpy as np

from wienervox.errors import ModelError
from wienervox.gallery.ranking import prepare_tests, stored_cuts_can_be_tests
from wienervox.gallery.roster import BATCH_NUMBERS, Roster
from wienervox.gallery.transactions import reading
from wienervox.model.groups import Groups
from wienervox.model.model import Model
from wienervox.progress import log, track
from wienervox.recognizer import Verification, Voiceprint
from wienervox.recognizer.answers import UNCALIBRATED
from wienervox.recognizer.decisions import Rule
from wienervox.recognizer.verification import decide_pair
from wienervox.recognizer.voiceprint import Heard

_NEIGHBOURS = 10  # that are looked at for each name, so that the list cannot grow with the square of the gallery
_MOST_TESTS = 4096  # in one step of the progress bar


@dataclass(frozen=True)
class Duplicate:
    """Two names that may be one person, and the log ratio for that. ``first`` has more speech than ``second``."""

    first: str
    second: str
    llr: float


def _check_comparable(model: Model) -> None:
    if not stored_cuts_can_be_tests(model):
        raise ModelError(
            "This model scores a test frame by frame, and a voiceprint holds no frames. Use 'verify' on a recording."
        )


def compare_voiceprints(model: Model, rule: Rule, first: Voiceprint, second: Voiceprint) -> Verification:
    """Whether two voiceprints are of one speaker. Raises ``ModelError`` if the model needs a test's frames."""
    _check_comparable(model)
    test, enrolled = sorted((first, second), key=lambda voiceprint: voiceprint.seconds)
    return decide_pair(model, rule, Heard(test[np.array([test.cuts.frames.argmax()])]), Heard(enrolled))


def find_duplicates(roster: Roster, rule: Rule) -> list[Duplicate]:
    """The pairs of speakers whom ``compare_voiceprints`` calls the same, the likeliest first."""
    model, found = roster.recognizer.model, []
    _check_comparable(model)
    if model.calibration is None:
        raise ModelError(UNCALIBRATED)
    if (threshold := rule.threshold(model.calibration)) >= model.calibration.bounds[1]:
        log.warning("This model's log ratios never reach %+.2f, so no pair can be listed. Raise the prior.", threshold)
    lineup = roster.current()
    with reading(roster.path, roster.recognizer) as contents:
        speakers = list(map(contents.speaker, places := contents.places()))
    if not speakers:
        return []
    order = {each.name: (each.seconds, each.name) for each in speakers}
    everyone = Groups(np.repeat(places, sizes := [each.cuts for each in speakers]), np.array(sizes))
    batches = everyone.batches(min(BATCH_NUMBERS // contents.header.packing.numbers, _MOST_TESTS))
    for batch in track(batches, "Comparing", len(batches)):
        with reading(roster.path, roster.recognizer) as contents:  # writers get their turn between batches
            places = [place for place in batch.members[batch.starts].tolist() if contents.speaker(place).cuts]
            if not (speakers := list(map(contents.speaker, places))):
                continue
            cuts = contents.cuts(model, places, as_tests=True)
        starts = np.cumsum([0] + [each.cuts for each in speakers[:-1]])
        longest = starts + [frames.argmax() for frames in np.split(cuts.frames, starts[1:])]
        scores, numbers = lineup.rank(model, prepare_tests(model, cuts, longest), _NEIGHBOURS + 1, threshold)
        for row, rank in np.argwhere(scores > threshold).tolist():
            tested, other = speakers[row], lineup.name(numbers[row, rank])
            if other in order and order[other] > (tested.seconds, tested.name):
                found.append(Duplicate(other, tested.name, float(scores[row, rank])))
    return sorted(found, key=lambda pair: (-pair.llr, pair.first, pair.second))
