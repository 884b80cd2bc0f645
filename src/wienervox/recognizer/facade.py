"""``Recognizer``: the task-level face of a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Unpack

from wienervox.audio.given import Audio, as_source, as_sources
from wienervox.encoders.download import PRETRAINED
from wienervox.errors import ModelError
from wienervox.model.file_format import fingerprint, load_model, save_model
from wienervox.model.migrations import FORMAT_VERSION
from wienervox.model.model import Model
from wienervox.progress import log, steps
from wienervox.recognizer.answers import Verification
from wienervox.recognizer.decisions import Rule, RuleOptions
from wienervox.recognizer.info import ModelInfo
from wienervox.recognizer.starter import load_starter
from wienervox.recognizer.verification import decide_pair
from wienervox.recognizer.voiceprint import Heard, Voiceprint, listen
from wienervox.runtime.parallel import workers
from wienervox.storage.outputs import check_output
from wienervox.storage.work import open_work

if TYPE_CHECKING:
    from wienervox.corpus.enrollment import EnrollmentLike
    from wienervox.corpus.reader import CorpusLike
    from wienervox.corpus.trials import TrialsLike
    from wienervox.recognizer.case.result import Case
    from wienervox.recognizer.corpus_jobs import Embeddings, Scores
    from wienervox.recognizer.diarizing import Diarization, Namer
    from wienervox.recognizer.finding import Matches
    from wienervox.recognizer.grouping import Grouping

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Recognizer:
    """A trained model, from ``wienervox.train`` or ``wienervox.load``. It never changes, so threads can share it.

    Attributes
    ----------
    model
        Its parts.
    path, format_version
        The file that it was loaded from, if any, and the format of that file.
    """

    model: Model
    path: Path | None = None
    format_version: int = FORMAT_VERSION

    @property
    def calibrated(self) -> bool:
        """Whether scores are natural-log likelihood ratios."""
        return self.model.calibration is not None

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the whole model."""
        return fingerprint(self.model)

    @cached_property
    def front_fingerprint(self) -> str:
        """Identifies the encoders, which are all that voiceprints and galleries depend on."""
        return self.model.front_fingerprint

    @property
    def summary(self) -> str:
        """The system, its calibration and its training data, in a line."""
        described, state = self.model.description, "calibrated" if self.calibrated else "not calibrated"
        return "{system}, {state}, trained on {cuts:,} cuts of {speakers:,} speakers".format(**described, state=state)

    def __repr__(self) -> str:
        return f"<Recognizer {self.summary}>"

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the model as one file, which only its owner can read.

        Raises
        ------
        InputError
            If ``path`` exists and ``force`` is not given.
        ModelError
            If the model has a system or an encoder of your own.
        """
        check_output(path, "model", force=force)
        save_model(path, self.model)

    def info(self) -> ModelInfo:
        """What training chose, and what the calibration supports."""
        return ModelInfo.of(self.model, self.format_version, self.fingerprint)

    def enroll(self, audio: Voiceprint | Audio | Sequence[Audio], *, rate: int | None = None) -> Voiceprint:
        """One speaker's voiceprint. A recording that is given twice counts once.

        Parameters
        ----------
        audio
            A recording or a list of them. Each is ``path[:CHANNEL][@START-END,...]``, the bytes of a file, an open
            binary file, an array (samples,) or (samples, channels), or an (array, rate) pair.
        rate
            The sample rate in Hz of arrays that come without one.

        Raises
        ------
        InsufficientSpeechError
            If one recording holds no speech, or all together hold under 0.4 s.
        AudioError
            If one cannot be read.
        ModelError
            If the model does not take audio, or ``audio`` is another model's voiceprint.
        """
        with workers():
            heard = self._listen(audio, rate)
        if heard.obstacle:
            raise heard.obstacle
        for note in heard.notes:
            log.warning("%s", note)
        return heard.voiceprint

    def _listen(self, audio: Voiceprint | Audio | Sequence[Audio], rate: int | None) -> Heard:
        if not isinstance(audio, Voiceprint):
            return listen(self.model, as_sources(audio, rate), self.model.encoders)
        if audio.front_fingerprint != self.front_fingerprint:
            raise ModelError("This voiceprint was made by another model. Enroll its recordings with this one.")
        return Heard(audio)

    def verify(
        self,
        audio: Audio,
        against: Voiceprint | Audio | Sequence[Audio],
        *,
        rate: int | None = None,
        **options: Unpack[RuleOptions],
    ) -> Verification:
        """Whether the speaker in one recording is the one in others. Too little speech is a decision, not an error.

        Parameters
        ----------
        audio
            One recording, in any form that ``enroll`` takes.
        against
            A voiceprint, or what ``enroll`` takes.
        rate
            The sample rate in Hz of arrays that come without one.
        **options
            The threshold follows from ``prior`` (0.01), ``cost_miss`` and ``cost_false_accept`` (1 each), or else from
            ``false_accept_rate``.

        Raises
        ------
        InputError
            If a recording cannot be read, or the options cannot be met.
        ModelError
            As for ``enroll``.

        Examples
        --------
        >>> result = model.verify("new.wav", against=["first.wav", "second.wav"])
        >>> result.decision, result.llr
        """
        rule, source = Rule.of(options), as_source(audio, rate)
        with workers():
            enrolled = self._listen(against, rate)
            return decide_pair(self.model, rule, listen(self.model, [source], self.model.test_encoders), enrolled)

    def score(
        self,
        corpus: "CorpusLike",
        trials: "TrialsLike",
        enroll: "EnrollmentLike" = None,
        *,
        skip_bad: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        work: PathLike | None = None,
    ) -> "Scores":
        """Score a list of T trials.

        Parameters
        ----------
        corpus
            Holds the trials' cuts. It needs no speaker labels.
        trials
            A file, a DataFrame, or rows of (model, test).
        enroll
            A file, a DataFrame, or a mapping from models to the ids of their cuts. Any other model is a cut's id.
        skip_bad
            Leave out the trials that need an unusable cut, and name them in a warning.
        out
            Where to write the scores too. With it, an interrupted call goes on where it stopped.
        force
            Replace ``out`` even if it is not a score file. An input of the job is never replaced.
        work
            A folder in which the encoded cuts are kept for later calls.

        Returns
        -------
        Scores
            Its ``scores`` has shape (T,).

        Raises
        ------
        InputError
            If an id is not in the corpus, a cut is unusable, or ``out`` would destroy something.
        ModelError
            If the corpus is not of the kind that the model was trained on.

        Examples
        --------
        >>> model.score("recordings", [("a/1.wav", "a/2.wav"), ("a/1.wav", "b/1.wav")]).scores
        """
        from wienervox.corpus.enrollment import as_enrollment
        from wienervox.corpus.reader import read_corpus
        from wienervox.corpus.trials import as_trials
        from wienervox.model.planning import PlannedLists
        from wienervox.recognizer.corpus_jobs import encode_for, score_lists, scoring_steps

        listed, corpus = as_trials(trials), read_corpus(corpus, need_speakers=False)
        if out is not None:
            check_output(out, "scores", [self, corpus, listed, enroll], force=force)
        enrollment = as_enrollment(enroll)
        corpus = corpus.with_excerpts(cut for cuts in enrollment.values() for cut in cuts)
        planned = PlannedLists.of(corpus, [listed], enrollment)
        with workers(), open_work(work, out) as folder, steps(scoring_steps(planned)):
            cuts, problems = encode_for(self.model, self.model.test_encoders, planned.corpus, folder)
            [scores] = score_lists(self.model, cuts, planned.usable(cuts, problems, skip_bad))
            if out is not None:
                scores.save(out, force=force)
        return scores

    def embed(
        self,
        corpus: "CorpusLike",
        *,
        skip_bad: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        work: PathLike | None = None,
    ) -> "Embeddings":
        """The i-vectors or embeddings of N cuts.

        Parameters
        ----------
        corpus, skip_bad, force, work
            As for ``score``.
        out
            Where to write them too, as an ``.npz`` that only its owner can read.

        Returns
        -------
        Embeddings
            Its ``vectors`` has shape (N, R).

        Raises
        ------
        ModelError
            If no system of the model makes vectors. The other errors are those of ``score``.
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.corpus_jobs import embed_corpus

        cuts = read_corpus(corpus, need_speakers=False)
        if out is not None:
            check_output(out, "embeddings", [self, cuts], force=force)
        with workers(), open_work(work, out) as folder:
            embeddings = embed_corpus(self.model, cuts, folder, skip_bad)
            if out is not None:
                embeddings.save(out, force=force)
        return embeddings

    def diarize(
        self,
        audio: Audio | Sequence[Audio],
        *,
        speakers: int | None = None,
        gallery: "Namer | None" = None,
        rate: int | None = None,
        out: PathLike | None = None,
        force: bool = False,
    ) -> "Diarization":
        """Who speaks when. Where people speak at once, one of them gets the time.

        Parameters
        ----------
        audio, rate
            A recording or a list of them, as for ``enroll``. Channels that hold different sound are diarized apart.
        speakers
            How many people speak in each recording, if that is known.
        gallery
            A ``Gallery``. A voice that it identifies gets its name and log ratio.
        out
            A folder in which to write ``STEM.rttm`` for each recording, and ``report.html``.
        force
            Replace files there even if they are of another kind. An input of the job is never replaced.

        Raises
        ------
        InputError
            If a recording cannot be read, or ``out`` would destroy something.
        ModelError
            If the model does not take audio.

        Examples
        --------
        >>> for start, end, speaker, channel in model.diarize("meeting.wav")[0].turns:
        ...     print(start, end, speaker)
        """
        from wienervox.recognizer.diarizing import check_outputs, diarize

        sources = as_sources(audio, rate)
        if out is not None:
            check_outputs(out, sources, [self, gallery], force)
        with workers():
            found = diarize(self.model, sources, speakers, gallery)
        if out is not None:
            found.save(out, force=force)
        return found

    def find(
        self,
        corpus: "CorpusLike",
        against: Voiceprint | Audio | Sequence[Audio],
        *,
        rate: int | None = None,
        skip_bad: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        **options: Unpack[RuleOptions],
    ) -> "Matches":
        """Where one person speaks in a corpus of long recordings, which may hold any number of voices.

        Parameters
        ----------
        corpus
            It needs no speaker labels.
        against, rate
            The person, as for ``verify``. ``Gallery.voiceprint`` gives an enrolled one.
        skip_bad
            Leave out the recordings that cannot be read, and name them in a warning.
        out, force
            As for ``score``, for a table that only its owner can read.
        **options
            Those of ``verify``, for the whole search: ``prior`` is the chance that the person is in the corpus
            (0.1 here), and ``false_accept_rate`` the share of searches that find a stranger.

        Raises
        ------
        InputError
            If a recording is unusable, the options cannot be met, or ``out`` would destroy something.
        ModelError
            If the model is not calibrated, or does not take audio.

        Examples
        --------
        >>> model.find("calls", against="anna.wav")[0]
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.finding import COLUMNS, find, search_rule

        rule, recordings = search_rule(options), read_corpus(corpus, need_speakers=False)
        person = against if isinstance(against, Voiceprint) else as_sources(against, rate)
        if out is not None:
            check_output(out, "table", [self, recordings, person], force=force, header=COLUMNS)
        with workers():
            matches = find(self.model, rule, self.enroll(person), recordings, skip_bad)
        if out is not None:
            matches.save(out, force=force)
        return matches

    def group(
        self,
        corpus: "CorpusLike",
        *,
        skip_bad: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        work: PathLike | None = None,
    ) -> "Grouping":
        """Sort recordings of one speaker each by voice. Any labels that they have are not looked at.

        Parameters
        ----------
        corpus, skip_bad, force, work
            As for ``score``.
        out
            Where to write a corpus table too, which only its owner can read.

        Returns
        -------
        Grouping
            Its ``corpus`` has the new labels, and ``wienervox.train`` takes it.

        Raises
        ------
        InputError
            If a recording is unusable, or ``out`` would destroy something.
        ModelError
            If the model is not calibrated, or the corpus is not of the kind that it was trained on.

        Examples
        --------
        >>> model.group("unsorted", out="sorted.csv").speakers
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.grouping import check_table, group_corpus

        cuts = read_corpus(corpus, need_speakers=False)
        if out is not None:
            check_table(out, cuts, self, force)
        with workers(), open_work(work, out) as folder:
            grouping = group_corpus(self.model, cuts, folder, skip_bad)
            if out is not None:
                grouping.save(out, force=force)
        return grouping

    def case(
        self,
        questioned: Audio,
        known: Audio | Sequence[Audio],
        population: "CorpusLike",
        *,
        rate: int | None = None,
        skip_bad: bool = False,
        out: PathLike | None = None,
        force: bool = False,
        command: str | None = None,
    ) -> "Case":
        """A forensic case's likelihood ratio, calibrated and validated on a population, or why there is none.

        Parameters
        ----------
        questioned, known, rate
            One recording, and the known speaker's recordings from other occasions, as for ``enroll``.
        population
            Labelled audio of at least 20 other people who could be the speaker, with several sessions for most.
        skip_bad
            Leave out the population's unusable cuts, and list them.
        out, force
            As for ``diarize``, for a folder in which to write ``report.html`` and ``case.json``.
        command
            What the report gives as the way to run it again. By default, this call.

        Raises
        ------
        InputError
            If a recording is unusable, one of the case's is in the population, or ``out`` would destroy something.
        ModelError
            If the model does not take audio, or the population is not audio.

        Examples
        --------
        >>> model.case("call.wav:B", ["interview.wav@30-95"], "population.tsv", out="case").log10_lr
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.case.job import run_case
        from wienervox.recognizer.case.result import check_outputs

        test, enrolled, corpus = as_source(questioned, rate), as_sources(known, rate), read_corpus(population)
        if out is not None:
            check_outputs(out, [self, test, enrolled, corpus], force)
        with workers():
            found = run_case(self, test, enrolled, corpus, skip_bad, command)
        if out is not None:
            found.save(out, force=force)
        return found


def load(path: PathLike) -> Recognizer:
    """Open a model file of any released format, or the starter model.

    Parameters
    ----------
    path
        The file, or the word ``pretrained`` for the starter, whose network is downloaded on first use. A file of that
        very name wins.

    Raises
    ------
    ModelError
        If the file is missing, damaged, another program's, or from a newer wienervox.
    ResourceError
        If the starter's extra is missing, or its network cannot be downloaded.

    Examples
    --------
    >>> model = wienervox.load("pretrained")
    """
    if os.fspath(path).lower() == PRETRAINED and not Path(path).is_file():
        model, version = load_starter()
    else:
        model, version = load_model(path)
    return Recognizer(model, Path(path), version)
