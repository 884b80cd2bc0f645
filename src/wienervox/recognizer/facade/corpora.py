"""``Recognizer``'s jobs on a corpus of cuts with one speaker each. Their code is imported on first use."""

from typing import TYPE_CHECKING

from wienervox.progress import steps
from wienervox.recognizer.facade.trained import PathLike, Trained
from wienervox.runtime.parallel import workers
from wienervox.storage.outputs import check_output
from wienervox.storage.work import open_work

if TYPE_CHECKING:
    from wienervox.corpus.enrollment import EnrollmentLike
    from wienervox.corpus.reader import CorpusLike
    from wienervox.corpus.trials import TrialsLike
    from wienervox.recognizer.corpus_jobs import Embeddings, Scores
    from wienervox.recognizer.grouping import Grouping


class CorpusJobs(Trained):
    """Scoring, embedding and grouping a corpus."""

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
