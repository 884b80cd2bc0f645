"""``Gallery``: named speakers to verify against and to identify among."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from wienervox.audio.given import Audio, as_source, as_sources
from wienervox.errors import GalleryError, InputError
from wienervox.gallery.admission import INSIST, Outcome, admit
from wienervox.gallery.database import remove_drafts
from wienervox.gallery.directory import Speaker, as_name
from wienervox.gallery.duplicates import Duplicate, compare_voiceprints, find_duplicates
from wienervox.gallery.format2 import Store
from wienervox.gallery.identification import Identification, Judge
from wienervox.gallery.roster import Roster
from wienervox.gallery.transactions import reading, write_or_create, writing
from wienervox.progress import log
from wienervox.recognizer import Recognizer, Verification, Voiceprint, load
from wienervox.recognizer.decisions import Rule, RuleOptions
from wienervox.recognizer.facade.trained import PathLike
from wienervox.recognizer.voiceprint import check_takes_audio, counted, listen
from wienervox.runtime.parallel import workers
from wienervox.storage.outputs import check_output
from wienervox.storage.work import open_work

if TYPE_CHECKING:
    from wienervox.corpus.reader import CorpusLike
    from wienervox.gallery.corpus_jobs import Enrollments, Identifications


class Gallery:
    """Speakers enrolled in one SQLite file, which holds no audio and which only its owner can read.

    Threads and processes can use it at once, every call sees all that finished before it, and there is nothing to
    close. Every call raises ``GalleryError`` if the file is damaged or another model's, or lacks a speaker it needs.

    Parameters
    ----------
    path
        The file. The first enrollment makes it.
    model
        A ``Recognizer``, or what ``load`` takes: the model that made the gallery, or a calibrated copy of it. Listing,
        renaming, merging and removing need none.

    Examples
    --------
    >>> gallery = wienervox.Gallery("callers.gallery", "voices.model")
    >>> gallery.enroll("Ada", ["monday.wav", "friday.wav"])
    >>> gallery.identify("new.wav").speaker
    """

    def __init__(self, path: PathLike, model: Recognizer | PathLike | None = None) -> None:
        self.path = Path(os.path.realpath(path))
        self._model = model if model is None or isinstance(model, Recognizer) else load(model)
        self._kept = None if self._model is None else Roster(self.path, self._model)
        if self._model is not None:
            check_takes_audio(self._model.model)
        if self._model is None or self.path.exists():
            with reading(self.path, self._model):  # a wrong file is refused before any audio is read
                pass

    @property
    def _roster(self) -> Roster:
        if self._kept is None:
            raise GalleryError(f"{self.path} was opened without a model. Open it as Gallery(path, model) to use audio.")
        return self._kept

    def speakers(self) -> list[Speaker]:
        """Everyone who is enrolled, in the order of their names."""
        if not self.path.exists():
            return []
        with reading(self.path, self._model) as contents:
            return sorted(map(contents.speaker, contents.places()), key=lambda speaker: speaker.name)

    def __len__(self) -> int:
        if not self.path.exists():
            return 0
        with reading(self.path, self._model) as contents:
            return len(contents.places())

    def __contains__(self, speaker: str) -> bool:
        if not self.path.exists():
            return False
        with reading(self.path, self._model) as contents:
            return contents.find(as_name(speaker)) is not None

    def __repr__(self) -> str:
        return f"<Gallery {self.path.name!r} of {counted(len(self), 'speaker')}>"

    def enroll(
        self, speaker: str, audio: Voiceprint | Audio | Sequence[Audio], *, rate: int | None = None, force: bool = False
    ) -> Speaker:
        """Add recordings to a new or a known ``speaker``, and return all that the gallery then has of them.

        A recording that the speaker already has is not added again. If any is unusable or refused, none is added.

        Parameters
        ----------
        speaker
            One line of text.
        audio, rate
            A voiceprint, or what ``Recognizer.enroll`` takes.
        force
            Add the recordings whoever they seem to be of.

        Raises
        ------
        InputError
            If a recording is unusable, does not match the speaker's others, or is enrolled under another name.
        """
        name, roster = as_name(speaker), self._roster
        sources = [] if isinstance(audio, Voiceprint) else as_sources(audio, rate)
        with workers():
            cuts = roster.recognizer.enroll(sources or audio).cuts
            lineup = None if force else roster.current_if_any()

            def change(store: Store) -> Outcome:
                outcome = admit(store, roster, lineup, {name: cuts})[name]
                for number, cause in outcome.refused.items():
                    label = sources[number] if len(sources) == len(cuts) else f"cut {number + 1}"
                    raise InputError(f"Nothing was enrolled, because of {label}. {cause} {INSIST}")
                return outcome

            outcome = write_or_create(self.path, roster.recognizer, change)
        if repeated := len(cuts) - outcome.added:
            log.info("%s of %s was enrolled before, and counts once.", counted(repeated, "cut"), name)
        outcome.warn()
        assert outcome.speaker is not None
        return outcome.speaker

    def enroll_corpus(
        self, corpus: "CorpusLike", *, force: bool = False, check_all: bool = False, work: PathLike | None = None
    ) -> "Enrollments":
        """Enroll every cut of a corpus under its speaker's label. An interrupted call can simply be made again.

        A cut that ``enroll`` would refuse is skipped, with a warning, and the others are enrolled.

        Parameters
        ----------
        corpus
            What ``read_corpus`` takes.
        force
            Add the cuts whoever they seem to be of.
        check_all
            Check every cut for a second voice. By default a large corpus is checked whole only if a sample has some.
        work
            A folder in which the encoded cuts are kept for later calls.

        Raises
        ------
        InputError
            If the corpus cannot be read or has no labels, or if none of its cuts can be enrolled.
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.gallery.corpus_jobs import enroll_corpus

        roster, cuts = self._roster, read_corpus(corpus)
        with workers(), open_work(work, self.path) as folder:
            return enroll_corpus(roster, cuts, folder, force, check_all)

    def rename(self, speaker: str, new_name: str) -> None:
        """Give a speaker another name, and erase the old one from the file.

        Parameters
        ----------
        speaker
            An enrolled name.
        new_name
            One line of text.

        Raises
        ------
        GalleryError
            If someone else has the new name.
        """
        name, new = as_name(speaker), as_name(new_name)
        with writing(self.path, self._model) as store:
            if store.find(new) not in (None, place := store.require(name)):
                raise GalleryError(f"{self.path} already has {new!r}. To join the two, use 'wienervox gallery merge'.")
            store.set_name(place, new)
        self._forget(name)

    def merge(self, speaker: str, into: str) -> Speaker:
        """Join two names that are one person. This cannot be undone.

        Parameters
        ----------
        speaker
            The name that is erased from the file.
        into
            The name that gets all their cuts.

        Returns
        -------
        Speaker
            All that the gallery then has under ``into``.

        Raises
        ------
        InputError
            If the two names are the same.
        """
        if (name := as_name(speaker)) == as_name(into):
            raise InputError(f"{name!r} cannot be merged into itself. Give two different names.")
        with writing(self.path, self._model) as store:
            source, target, size = store.require(name), store.require(as_name(into)), store.header.cut.itemsize
            content = store.stored_cuts(target) + store.stored_cuts(source)
            cuts = dict.fromkeys(content[start : start + size] for start in range(0, len(content), size))
            store.put(source, "", b"")
            store.put(target, as_name(into), b"".join(cuts))
            merged = store.speaker(target)
        self._forget(name)
        return merged

    def remove(self, speaker: str) -> None:
        """Erase a ``speaker``'s name and cuts from the file, and all that was computed from them."""
        with writing(self.path, self._model) as store:
            store.put(store.require(name := as_name(speaker)), "", b"")
        self._forget(name)

    def _forget(self, name: str) -> None:
        remove_drafts(self.path)
        if self._kept is not None:
            self._kept.forget(name)

    def voiceprint(self, speaker: str) -> Voiceprint:
        """All the cuts of an enrolled ``speaker``, in the order of their enrollment."""
        recognizer = self._roster.recognizer
        with reading(self.path, recognizer) as contents:
            cuts = contents.cuts(recognizer.model, [contents.require(as_name(speaker))], as_tests=True)
        return Voiceprint(cuts, recognizer.front_fingerprint)

    def verify(
        self, audio: Audio, speaker: str, *, rate: int | None = None, **options: Unpack[RuleOptions]
    ) -> Verification:
        """Whether a recording is of an enrolled speaker.

        Parameters
        ----------
        audio, rate, **options
            As for ``Recognizer.verify``.
        speaker
            An enrolled name.

        Raises
        ------
        InputError
            If the recording cannot be read, or the options cannot be met.
        """
        return self._roster.recognizer.verify(audio, self.voiceprint(speaker), rate=rate, **options)

    def compare(
        self, first: str | Voiceprint, second: str | Voiceprint, **options: Unpack[RuleOptions]
    ) -> Verification:
        """Whether two speakers are one person.

        The longest cut of the one with less speech is tested against all the cuts of the other.

        Parameters
        ----------
        first, second
            Each is a voiceprint, or an enrolled name.
        **options
            As for ``Recognizer.verify``.

        Raises
        ------
        ModelError
            If a voiceprint is another model's, or the model scores frame by frame.
        """
        recognizer, rule = self._roster.recognizer, Rule.of(options)
        both = [
            recognizer.enroll(own) if isinstance(own, Voiceprint) else self.voiceprint(own) for own in (first, second)
        ]
        with workers():
            return compare_voiceprints(recognizer.model, rule, *both)

    def duplicates(self, **options: Unpack[RuleOptions]) -> list[Duplicate]:
        """The pairs of names that ``compare`` calls the same, the likeliest first.

        Parameters
        ----------
        **options
            As for ``Recognizer.verify``.

        Raises
        ------
        ModelError
            If the model is not calibrated, or scores frame by frame.
        """
        with workers():
            return find_duplicates(self._roster, Rule.of(options))

    def identify(
        self, audio: Audio, *, rate: int | None = None, top: int = 5, **options: Unpack[RuleOptions]
    ) -> Identification:
        """Rank the candidates for one recording, and name one if any fits. The speakers stay in memory afterwards.

        Parameters
        ----------
        audio, rate
            One recording, as for ``Recognizer.verify``.
        top
            How many candidates to give.
        **options
            Those of ``verify``, for the whole gallery: ``prior`` is the chance that the speaker is anyone in it, and
            ``false_accept_rate`` the share of strangers who get any name.

        Raises
        ------
        InputError
            If the recording cannot be read, or the options cannot be met.
        """
        rule, source, model = Rule.of(options), as_source(audio, rate), self._roster.recognizer.model
        with workers():
            heard, lineup = listen(model, [source], model.test_encoders), self._roster.current()
            judge, seconds = Judge(model.calibration, rule, len(lineup), top), heard.voiceprint.seconds
            if heard.obstacle:
                return judge.unscored(heard.obstacle, seconds)
            [answer] = judge.identify(model, lineup, model.prepare(heard.voiceprint.cuts, np.zeros(1, int)), [seconds])
        return replace(answer, notes=(*answer.notes, *heard.notes))

    def identify_corpus(
        self,
        corpus: "CorpusLike",
        *,
        top: int = 5,
        out: PathLike | None = None,
        force: bool = False,
        check_all: bool = False,
        work: PathLike | None = None,
        **options: Unpack[RuleOptions],
    ) -> "Identifications":
        """``identify`` every cut of a corpus. The result maps each id to its answer, which for a bad cut has the cause.

        Parameters
        ----------
        corpus
            What ``read_corpus`` takes. It needs no speaker labels.
        top, **options
            As for ``identify``.
        out
            Where to write the answers too, as a table. With it, an interrupted call goes on where it stopped.
        force
            Replace ``out`` even if it is another kind of file. An input of the job is never replaced.
        check_all
            Check every cut for a second voice. By default a large corpus is checked whole only if a sample has some.
        work
            A folder in which the encoded cuts are kept for later calls.

        Raises
        ------
        InputError
            If the corpus cannot be read, the options cannot be met, or ``out`` would destroy something.
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.gallery.corpus_jobs import COLUMNS, identify_corpus

        rule, model, cuts = Rule.of(options), self._roster.recognizer.model, read_corpus(corpus, need_speakers=False)
        if out is not None:
            check_output(out, "table", [self.path, self._model, cuts], force=force, header=COLUMNS)
        with workers():
            lineup = self._roster.current()
            judge = Judge(model.calibration, rule, len(lineup), top)
            with open_work(work, out) as folder:
                answers = identify_corpus(model, lineup, judge, cuts, folder, check_all)
                if out is not None:
                    answers.save(out, force=force)
        return answers
