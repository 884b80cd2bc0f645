"""Enrolling and identifying a whole corpus. This module loads the table readers, which short commands never need."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap

import numpy as np

from wienervox.arrays import Array
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.result_table import write_table
from wienervox.corpus.text import PathLike
from wienervox.errors import InputError
from wienervox.gallery.admission import INSIST, admit
from wienervox.gallery.directory import Speaker, as_name
from wienervox.gallery.hearing import hear_corpus
from wienervox.gallery.identification import Identification, Judge
from wienervox.gallery.ranking import Lineup
from wienervox.gallery.roster import BATCH_NUMBERS, Roster
from wienervox.gallery.transactions import write_or_create
from wienervox.model.groups import Groups
from wienervox.model.model import Model
from wienervox.progress import log, stage, track
from wienervox.recognizer.corpus_jobs import usable_rows, with_short_tests
from wienervox.recognizer.voiceprint import counted, voiceprint_encoders
from wienervox.runtime.parallel import map_threads, slices
from wienervox.storage.outputs import check_output
from wienervox.storage.work import Work

COLUMNS = ("id", "decision", "speaker", "llr")
_MOST_CUTS = 2048  # in one transaction, so that other writers do not wait long


@dataclass(frozen=True, repr=False)
class Enrollments:
    """What enrolling a corpus did.

    Attributes
    ----------
    speakers
        All that the gallery now has of each of the corpus's speakers.
    added, repeated
        How many cuts were added, and how many their speaker had already.
    skipped
        For the id of each cut that was unusable or refused, the cause.
    """

    speakers: list[Speaker]
    added: int
    repeated: int
    skipped: dict[str, str]

    def __repr__(self) -> str:
        return (
            f"{counted(len(self.speakers), 'speaker')}: {counted(self.added, 'cut')} added, "
            f"{self.repeated:,} already there, {len(self.skipped):,} skipped"
        )


def enroll_corpus(roster: Roster, corpus: Corpus, work: Work, force: bool, check_all: bool) -> Enrollments:
    """Enroll each labelled cut of ``corpus`` under its label. Each speaker's cuts are added together or not at all."""
    model, names = roster.recognizer.model, {cut.speaker: as_name(cut.speaker) for cut in corpus.cuts if cut.speaker}
    if not names:
        raise InputError(f"{corpus.name} names no speakers. Give a folder for each speaker, or a 'speaker' column.")
    skipped = {cut.id: "It has no speaker's name." for cut in corpus.cuts if not cut.speaker}
    corpus = corpus.select(np.array([bool(cut.speaker) for cut in corpus.cuts]))
    cuts, problems, notes = hear_corpus(model, voiceprint_encoders(model), corpus, work, check_all)
    for row, note in notes.items():
        log.warning("%s: %s", corpus.cuts[row].id, note)
    skipped |= {corpus.cuts[row].id: str(cause) for row, cause in problems.items()}
    rows, speakers, added, unusable = defaultdict(list), [], 0, len(skipped)
    for row, cut in enumerate(corpus.cuts):
        if row not in problems:
            rows[names[cut.speaker or ""]].append(row)
    size, remaining = min(BATCH_NUMBERS // sum(each.numbers for each in model.encoders), _MOST_CUTS), iter(rows)
    batches = Groups.of_sizes(list(map(len, rows.values()))).batches(size) if rows else []
    with stage("enrolling"):
        for batch in track(batches, "Enrolling", len(batches)):
            offers = {name: cuts.select(np.array(rows[name])) for _, name in zip(batch.sizes, remaining, strict=False)}
            change = partial(admit, roster=roster, lineup=None if force else roster.current_if_any(), offers=offers)
            for name, outcome in write_or_create(roster.path, roster.recognizer, change).items():
                skipped |= {corpus.cuts[rows[name][number]].id: cause for number, cause in outcome.refused.items()}
                speakers += [outcome.speaker] if outcome.speaker else []
                added += outcome.added
                outcome.warn()
    for cut_id, cause in skipped.items():
        log.warning("Skipped %s: %s", cut_id, cause)
    if not speakers:
        raise InputError(f"No cut of {corpus.name} could be enrolled. The first cause: {next(iter(skipped.values()))}")
    if (refused := len(skipped) - unusable) and not force:
        log.warning("%s refused. %s", counted(refused, "cut"), INSIST)
    return Enrollments(speakers, added, sum(map(len, rows.values())) - added - refused, skipped)


class Identifications(Mapping[str, Identification]):
    """The ``Identification`` of every cut of a corpus, by its id and in its order."""

    def __init__(self, corpus: Corpus, answers: Mapping[int, Identification], judge: Judge) -> None:
        self._corpus, self._judge = corpus, judge
        self._answers = {cut.id: answers[row] for row, cut in enumerate(corpus.cuts)}

    def __getitem__(self, cut_id: str) -> Identification:
        return self._answers[cut_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._answers)

    def __len__(self) -> int:
        return len(self._answers)

    def __repr__(self) -> str:
        decisions = Counter(answer.decision for answer in self.values()).most_common()
        return f"{counted(len(self), 'recording')}: " + ", ".join(f"{count:,} {name}" for name, count in decisions)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a table that only its owner can read: CSV, or TSV if the name ends in ``.tsv``.

        Parameters
        ----------
        path
            The file to write.
        force
            Replace a file of another kind too. The recordings are never replaced.

        Raises
        ------
        InputError
            If a file that must be kept is in the way.
        """
        check_output(path, "table", self._corpus, force=force, header=COLUMNS)
        places, kind = min(self._judge.top, self._judge.size), "llr" if self._judge.calibration else "score"
        ranks = [f"{column}_{rank + 1}" for rank in range(places) for column in ("candidate", kind)]

        def row(cut_id: str, answer: Identification) -> list[str | float]:
            cells: list[str | float] = []
            for own in answer.candidates:
                cells += [own.speaker, round(own.score, 3)]
            llr = cells[1] if cells and self._judge.calibration else ""
            cells += [""] * (len(ranks) - len(cells))
            named = cut_id, answer.decision, answer.speaker or "", llr
            return [*named, *cells, answer.test_seconds, " ".join(answer.notes).replace("\n", "")]

        write_table(path, [*COLUMNS, *ranks, "seconds", "notes"], starmap(row, self.items()))


def identify_corpus(
    model: Model, lineup: Lineup, judge: Judge, corpus: Corpus, work: Work, check_all: bool
) -> Identifications:
    """Identify every cut of ``corpus`` among the ``lineup``."""
    cuts, problems, notes = hear_corpus(model, model.test_encoders, corpus, work, check_all)
    seconds, problems = cuts.seconds.round(2), with_short_tests(corpus, cuts, problems)
    answers = {row: judge.unscored(cause, float(seconds[row])) for row, cause in problems.items()}
    usable = usable_rows(corpus, problems)
    parts = [usable[part] for part in slices(len(usable), min(branch.tests.batch for branch in model.branches))]

    def identify_part(rows: Array) -> list[Identification]:
        tests = model.prepare(cuts.select(rows), np.arange(len(rows)))
        return judge.identify(model, lineup, tests, seconds[rows].tolist())

    with stage("scoring"):
        for rows, found in zip(parts, track(map_threads(identify_part, parts), "Identifying", len(parts)), strict=True):
            answers.update(zip(rows.tolist(), found, strict=True))
    for row, note in notes.items():
        answers[row] = replace(answers[row], notes=(*answers[row].notes, note))
    return Identifications(corpus, answers, judge)
