"""Adding cuts to speakers, unless they are someone else's. One recording and a corpus take the same path."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from wienervox.arrays import Array, join
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, too_little_speech
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.gallery.directory import Speaker
from wienervox.gallery.format2 import Store
from wienervox.gallery.ranking import Lineup, Prepared, prepare_tests, stored_cuts_can_be_tests
from wienervox.gallery.roster import Roster
from wienervox.model.groups import Groups
from wienervox.model.model import Model, Side
from wienervox.progress import log
from wienervox.recognizer import Voiceprint
from wienervox.recognizer.decisions import Rule

INSIST = "If that is wrong, insist with --force (force=True in Python)."
# A refusal is seen and can be overruled, while two people under one name go unseen. So it takes less evidence than the
# decision 'different', which would let one stranger in nine through on a single recording of each.
_SOMEONE_ELSE_BELOW = math.log(1 / 3)
_SAME_LENGTH = 0.03  # the share by which the speech that is found in two copies of a recording can differ
_ANCHORS = 3  # of a new speaker's cuts are tried as the one that is most like the rest
_RIVALS = 4  # best speakers for a cut, among whom one who has that very recording is all but sure to be


@dataclass
class Outcome:
    """What became of the cuts that were offered for one name.

    Attributes
    ----------
    speaker
        All that the gallery then has under the name, if anything.
    added
        How many of the cuts were added. Those that were neither added nor refused repeat one that the speaker has.
    refused
        Why a cut was refused, by its number among those offered.
    resembles
        Another speaker as whom a cut of this new one would be identified.
    """

    speaker: Speaker | None = None
    added: int = 0
    refused: dict[int, str] = field(default_factory=dict)
    resembles: str | None = None

    def warn(self) -> None:
        """Tell the user if the speaker seems to be enrolled under another name too."""
        if self.speaker and self.resembles:
            message = "%r sounds like %r. If they are one person, join them with 'wienervox gallery merge'."
            log.warning(message, self.speaker.name, self.resembles)


@dataclass(frozen=True)
class _Applicant:
    """A ``name``, and rows of a batch's cuts: those ``known`` under it, those ``offered``, and of these the ``new``."""

    name: str
    known: Array
    offered: Array
    new: Array


def _unrepeated(model: Model, known: Encoded, offered: Encoded) -> Array:
    """A mask of the ``offered`` cuts that repeat neither a ``known`` recording nor one that was offered before."""
    cuts = Voiceprint(Encoded.joined([known, offered]), model.front_fingerprint)
    if (count := len(cuts.distinct(len(known)))) in (0, len(offered)):
        return np.full(len(offered), count > 0)
    return np.array([len(cuts[: row + 1].distinct(row)) > 0 for row in range(len(known), len(cuts))])


def _groups(members: Sequence[Array]) -> Groups:
    return Groups(join(members), np.array(list(map(len, members))))


def _ratios(model: Model, cuts: Encoded, tests: Side, models: Sequence[Array], tested: Sequence[Array]) -> list[Array]:
    """For each of the ``models``, which list rows of ``cuts``, its ratios on those rows of ``tests``."""
    if not models:
        return []
    trials = _groups(tested)
    model_rows = np.repeat(np.arange(len(models)), trials.sizes)
    return np.split(
        model.score(model.enroll(cuts, _groups(models)), tests, model_rows, trials.members), trials.starts[1:]
    )


def _own_ratios(model: Model, cuts: Encoded, applicants: Sequence[_Applicant], tests: Side, rows: list[Array]) -> Array:
    """Each test's log ratio against the name that it is offered for. ``rows`` gives each applicant's tests.

    A known speaker is their known cuts. A new one is the most typical of their cuts together with those that it
    favours, and these get an infinite ratio.
    """
    cores = {number: each.known for number, each in enumerate(applicants) if len(each.known)}
    tried = [
        (number, anchor)
        for number, each in enumerate(applicants)
        if number not in cores and len(each.new) > 1
        for anchor in np.unique(np.linspace(0, len(each.new) - 1, _ANCHORS).astype(int))
    ]
    anchors = [applicants[number].new[[anchor]] for number, anchor in tried]
    found, ratios = defaultdict(list), np.full(len(tests), np.inf)
    for (number, anchor), own in zip(
        tried, _ratios(model, cuts, tests, anchors, [rows[number] for number, _ in tried]), strict=True
    ):
        found[number].append((np.delete(own, anchor).mean(), (own > 0) | (np.arange(len(own)) == anchor)))
    doubted = {number: rows[number] for number in cores}
    for number, choices in found.items():
        if not (favoured := max(choices, key=lambda choice: choice[0])[1]).all():
            cores[number], doubted[number] = applicants[number].new[favoured], rows[number][~favoured]
    for tested, own in zip(
        doubted.values(), _ratios(model, cuts, tests, list(cores.values()), list(doubted.values())), strict=True
    ):
        ratios[tested] = own
    return ratios


@dataclass(frozen=True)
class _Evidence:
    """For one new cut: its log ratio on its ``own`` name, and the best other names with their scores, best first."""

    own: float
    rivals: Sequence[tuple[str, float]]


def _weigh(model: Model, cuts: Encoded, applicants: Sequence[_Applicant], lineup: Lineup) -> dict[int, _Evidence]:
    """The evidence on each new row of ``cuts``. The applicants are each other's rivals too."""
    new = _groups([each.new for each in applicants])
    if not stored_cuts_can_be_tests(model):  # all that can be done is to look for the recording under every name
        names = [*(name for block in lineup.blocks for name in block.names), *(each.name for each in applicants)]
        rivals = [(name, 0.0) for name in dict.fromkeys(names)]
        return dict.fromkeys(new.members.tolist(), _Evidence(np.inf, rivals))
    tests, rows = prepare_tests(model, cuts, new.members), np.split(np.arange(len(new.members)), new.starts[1:])
    if len(applicants) > 1:
        lineup = Lineup([*lineup.blocks, Prepared([each.name for each in applicants], model.enroll(cuts, new))])
    own = _own_ratios(model, cuts, applicants, tests, rows) if model.calibration else np.full(len(tests), np.inf)
    same = None if model.calibration is None else Rule.of({}).threshold(model.calibration)
    scores, numbers = lineup.rank(model, tests, _RIVALS, same)
    return {
        row: _Evidence(ratio, list(zip(map(lineup.name, best), own_scores, strict=True)))
        for row, ratio, best, own_scores in zip(
            new.members.tolist(), own.tolist(), numbers.tolist(), scores.tolist(), strict=True
        )
    }


def _held(model: Model, store: Store, place: int, cuts: Encoded, rows: Array) -> Array:
    """Those ``rows`` of ``cuts`` that are recordings which the speaker in that ``place`` has."""
    stored = np.frombuffer(store.stored_cuts(place), store.header.cut)
    alike = np.isclose(stored["frames"][:, None], cuts.frames[rows], _SAME_LENGTH, atol=2)
    if not alike.any():
        return rows[:0]
    known, rows = store.header.unpack(model, stored[alike.any(axis=1)].tobytes()), rows[alike.any(axis=0)]
    return np.asarray(rows[~_unrepeated(model, known, cuts.select(rows))])


def _review(
    model: Model, store: Store, cuts: Encoded, applicant: _Applicant, evidence: dict[int, _Evidence], size: int
) -> Outcome:
    """Which of an applicant's new cuts to refuse, in a gallery of about that ``size``."""
    outcome, name, rule, calibration = Outcome(), applicant.name, Rule.of({}), model.calibration
    same, named = (rule.threshold(calibration, count) if calibration else np.inf for count in (1, max(size, 1)))
    causes, suspects = {}, defaultdict(list)
    for row in applicant.new.tolist():
        own, rivals = evidence[row].own, [rival for rival in evidence[row].rivals if rival[0] != name]
        other = rivals[0][0] if rivals and rivals[0][1] > named else None
        if own < _SOMEONE_ELSE_BELOW or (other and len(applicant.known) and own < same):
            others = "the recordings enrolled as" if len(applicant.known) else "the other recordings given for"
            causes[row] = f"Its voice does not match {others} {name!r} (log ratio {own:+.1f})"
            causes[row] += f", and is identified as {other!r}." if other else "."
        elif other and not len(applicant.known) and store.find(other) is not None:
            outcome.resembles = other
        for rival, score in rivals:
            if score > _SOMEONE_ELSE_BELOW or not calibration:
                suspects[rival].append(row)
    for rival, rows in suspects.items():
        if (place := store.find(rival)) is not None:
            repeated = _held(model, store, place, cuts, np.array(rows))
            causes |= dict.fromkeys(repeated.tolist(), f"This recording is already enrolled as {rival!r}.")
    outcome.refused = {row - int(applicant.offered[0]): cause for row, cause in sorted(causes.items())}
    return outcome


def admit(store: Store, roster: Roster, lineup: Lineup | None, offers: dict[str, Encoded]) -> dict[str, Outcome]:
    """Add the cuts that are offered for each name, but for those that repeat a recording or are refused.

    A cut is refused if its voice is not that of the name's other cuts, or if the recording is under another name.

    Parameters
    ----------
    store, roster
        The gallery, and what keeps its cache.
    lineup
        Everyone who is enrolled. If it is None, the user has insisted, and nothing is refused.
    offers
        The cuts for each name, which must fit in memory together.
    """
    model, header, parts = roster.recognizer.model, store.header, []
    for name, offered in offers.items():
        parts += [b"" if (place := store.find(name)) is None else store.stored_cuts(place), header.pack(model, offered)]
    stored = np.frombuffer(content := b"".join(parts), header.cut)
    cuts, applicants = header.unpack(model, content, as_tests=lineup is not None), []
    spans = np.split(np.arange(len(cuts)), np.cumsum([len(part) // header.cut.itemsize for part in parts[:-1]]))
    for name, known, rows in zip(offers, spans[::2], spans[1::2], strict=True):
        applicants.append(
            _Applicant(name, known, rows, rows[_unrepeated(model, cuts.select(known), cuts.select(rows))])
        )
    changing = [each for each in applicants if len(each.new)]
    evidence = _weigh(model, cuts, changing, lineup) if lineup is not None and changing else {}
    outcomes, changed, size = {}, [], len(lineup or ()) + len(applicants) - 1
    for each in applicants:
        outcome = outcomes[each.name] = _review(model, store, cuts, each, evidence, size) if evidence else Outcome()
        added = np.setdiff1d(each.new, each.offered[list(outcome.refused)])
        rows, place = np.concatenate([each.known, added]), store.find(each.name)
        if (frames := cuts.frames[rows].sum()) < SHORTEST_SIDE * FRAME_RATE and place is None:
            cause = str(too_little_speech(f"The speaker {each.name!r}", frames, SHORTEST_SIDE))
            outcome.refused |= dict.fromkeys((added - each.offered[0]).tolist(), cause)
        elif len(added):
            changed.append(place := store.free_place() if place is None else place)
            store.put(place, each.name, stored[rows].tobytes())
            outcome.added = len(added)
        outcome.speaker = None if place is None else store.speaker(place)
    roster.cache(store, changed)
    return outcomes
