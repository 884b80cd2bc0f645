"""``group``: sorting unlabelled recordings by voice into a corpus that can be trained on."""

from dataclasses import dataclass, replace
from pathlib import Path

from wienervox.audio.source import Source
from wienervox.corpus.corpus import Corpus, Cut
from wienervox.corpus.result_table import write_table
from wienervox.corpus.text import PathLike
from wienervox.errors import InputError, ModelError
from wienervox.model.linkage import group_cuts
from wienervox.model.model import Model
from wienervox.model.planning import check_usable
from wienervox.progress import stage
from wienervox.recognizer.answers import UNCALIBRATED
from wienervox.recognizer.corpus_jobs import encode_for, usable_rows, with_short_tests
from wienervox.recognizer.voiceprint import counted
from wienervox.storage.outputs import check_output
from wienervox.storage.work import Work

COLUMNS = ("id", "path", "speaker")
_LABEL = "voice-{:06}".format


def _file_of(cut: Cut) -> Source:
    if not isinstance(cut.source, Source) or cut.source.is_command or cut.source.data is not None:
        raise InputError(
            f"A table lists audio files, and the cut '{cut.id}' is not one. Take the labels from Recognizer.group."
        )
    return cut.source


def check_table(path: PathLike, corpus: Corpus, inputs: object, force: bool) -> None:
    """Raise ``InputError`` if ``corpus`` cannot be written as a table, or ``path`` holds something to be kept."""
    for cut in corpus.cuts:
        _file_of(cut)
    # People's own tables have the same columns, so an earlier result is known by its first label.
    check_output(path, "table", [corpus, inputs], force=force, header=COLUMNS, landmark=_LABEL(1))


@dataclass(frozen=True, eq=False, repr=False)
class Grouping:
    """A ``corpus`` whose speakers are ``voice-000001`` and so on, and the cause for each cut that was ``skipped``."""

    corpus: Corpus
    skipped: dict[str, str]

    @property
    def speakers(self) -> dict[str, str]:
        """The label of each cut, by its id."""
        return {cut.id: str(cut.speaker) for cut in self.corpus.cuts}

    def __repr__(self) -> str:
        return f"{counted(len(self.corpus), 'recording')} of {counted(len(set(self.speakers.values())), 'voice')}"

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a CSV or TSV table of id, path and speaker, which only its owner can read.

        Parameters
        ----------
        path
            The file to write.
        force
            Replace a file of another kind too. The recordings are never replaced.

        Raises
        ------
        InputError
            If a file that must be kept is in the way, or the cuts are not audio files.
        """
        check_table(path, self.corpus, (), force)
        folder = Path(path).absolute().parent

        def row(cut: Cut) -> tuple[str, str, str]:
            audio = Path((source := _file_of(cut)).path).absolute()
            audio = audio.relative_to(folder) if audio.is_relative_to(folder) else audio
            return cut.id, str(replace(source, path=str(audio))), str(cut.speaker)

        write_table(path, COLUMNS, map(row, self.corpus.cuts))


def group_corpus(model: Model, corpus: Corpus, work: Work, skip_bad: bool) -> Grouping:
    """What ``Recognizer.group`` returns. Voices are numbered in the order of their first cuts."""
    if model.calibration is None:
        raise ModelError(UNCALIBRATED)
    cuts, problems = encode_for(model, model.test_encoders, corpus, work)
    problems = with_short_tests(corpus, cuts, problems)
    skipped, usable = check_usable(corpus, problems, skip_bad), usable_rows(corpus, problems)
    if not len(usable):
        raise InputError(f"No recording of {corpus.name} is usable, so there is nothing to group.")
    with stage("grouping"):
        labels = group_cuts(model, cuts.select(usable)).tolist()
    names = {label: _LABEL(number) for number, label in enumerate(dict.fromkeys(labels), 1)}
    kept = corpus.select(usable)
    labelled = tuple(replace(cut, speaker=names[label]) for cut, label in zip(kept.cuts, labels, strict=True))
    return Grouping(replace(kept, cuts=labelled), skipped)
