"""``Recognizer``: the task-level face of a model."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from wienervox.errors import InputError
from wienervox.parallel import workers
from wienervox.pipeline.model import Model
from wienervox.pipeline.model_file import fingerprint, load_model, save_model
from wienervox.storage.atomic import check_output
from wienervox.storage.work import open_work

if TYPE_CHECKING:
    from wienervox.corpus.reader import CorpusLike
    from wienervox.recognizer.corpus_jobs import Embeddings, EnrollmentLike, Scores, TrialsLike

PathLike: TypeAlias = str | os.PathLike[str]


def check_model_path(path: PathLike, force: bool) -> None:
    """Refuse to replace a file with a model unless ``force`` says so."""
    check_output(path)
    if not force and Path(path).exists():
        raise InputError(
            f"{path} exists, and a gallery may depend on it. Choose another name, or overwrite it with --force "
            "(force=True in Python)."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Recognizer:
    """A trained model, from ``wienervox.train`` or ``wienervox.load``. It never changes, so threads can share it."""

    model: Model

    @property
    def calibrated(self) -> bool:
        """Whether scores are natural-log likelihood ratios."""
        return self.model.calibration is not None

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the whole model."""
        return fingerprint(self.model)

    @property
    def summary(self) -> str:
        """The system, its calibration and its training data, in a line."""
        described, state = self.model.description, "calibrated" if self.calibrated else "not calibrated"
        return "{system}, {state}, trained on {cuts:,} cuts of {speakers:,} speakers".format(**described, state=state)

    def __repr__(self) -> str:
        return f"<Recognizer {self.summary}>"

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the model as one file. An existing file is kept unless ``force`` is given."""
        check_model_path(path, force)
        save_model(path, self.model)

    def score(
        self,
        corpus: "CorpusLike",
        trials: "TrialsLike",
        enroll: "EnrollmentLike" = None,
        *,
        skip_bad: bool = False,
        out: PathLike | None = None,
        work: PathLike | None = None,
    ) -> "Scores":
        """Score T ``trials`` on the cuts of ``corpus``; the result's ``scores`` has shape (T,).

        ``trials`` is a file or rows of (model, test), and ``enroll`` a file or a mapping from models to cut ids.
        An unusable cut is an error, unless ``skip_bad`` leaves its trials out. ``out`` also writes the scores.
        """
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.corpus_jobs import as_enrollment, as_trials, score_lists

        if out is not None:
            check_output(out, [corpus, trials, enroll])
        lists, enrollment, cuts = [as_trials(trials)], as_enrollment(enroll), read_corpus(corpus)
        with workers(), open_work(work, out) as folder:
            [[scores]] = score_lists([self.model], cuts, lists, enrollment, folder, skip_bad)
            if out is not None:
                scores.save(out)
        return scores

    def embed(
        self, corpus: "CorpusLike", *, skip_bad: bool = False, out: PathLike | None = None, work: PathLike | None = None
    ) -> "Embeddings":
        """The i-vectors of N cuts; the result's ``vectors`` has shape (N, R). ``out`` also writes them as ``.npz``."""
        from wienervox.corpus.reader import read_corpus
        from wienervox.recognizer.corpus_jobs import embed_corpus

        if out is not None:
            check_output(out, [corpus])
        cuts = read_corpus(corpus)
        with workers(), open_work(work, out) as folder:
            embeddings = embed_corpus(self.model, cuts, folder, skip_bad)
            if out is not None:
                embeddings.save(out)
        return embeddings


def load(path: PathLike) -> Recognizer:
    """Open a model file. Raises ``ModelError`` if it is damaged, foreign, or from a newer format."""
    return Recognizer(load_model(path))
