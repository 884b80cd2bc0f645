"""Scoring a trial list and embedding a corpus. This module loads the table readers, which short commands never need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wienervox.arrays import Array
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.embeddings import write_embeddings
from wienervox.corpus.scores import write_scores
from wienervox.corpus.text import PathLike
from wienervox.corpus.trials import Trials
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, Problems, encode_corpus, first_pass, too_little_speech
from wienervox.errors import ModelError
from wienervox.model.model import Model
from wienervox.model.needs import check_use
from wienervox.model.planning import PlannedLists, check_usable
from wienervox.model.trial_blocks import TrialPlan, score_trials
from wienervox.progress import Step
from wienervox.storage.outputs import check_output
from wienervox.storage.work import Work

# Rough times of scoring, as shares of the time to encode one cut. Only the estimate of the time left depends on them.
_CUT_SCORING, _TRIAL_SCORING = 0.15, 2e-5


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """``scores`` (T,) for ``trials``, in their order. They are natural-log likelihood ratios if ``calibrated``.

    ``skipped`` gives the cause for each cut that ``skip_bad`` left out; its trials are not among these.
    """

    trials: Trials
    scores: Array
    calibrated: bool
    skipped: dict[str, str]

    def __len__(self) -> int:
        return len(self.scores)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Array:
        return np.array(self.scores, dtype, copy=copy)

    @property
    def summary(self) -> str:
        """How many scores there are, and of what kind."""
        return f"{len(self):,} {'natural-log likelihood ratios' if self.calibrated else 'uncalibrated scores'}"

    def __repr__(self) -> str:
        shown = self.trials.frame.head(5).select("model", "test").iter_rows()
        lines = [f"{model} {test} {score:.4f}" for (model, test), score in zip(shown, self.scores, strict=False)]
        return "\n".join([self.summary, *lines, *["..."] * (len(self) > len(lines))])

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write ``model test score`` lines.

        Parameters
        ----------
        path
            The file to write.
        force
            Replace a file of another kind too. The trial list is never replaced.

        Raises
        ------
        InputError
            If a file that must be kept is in the way.
        """
        check_output(path, "scores", self.trials, force=force)
        write_scores(path, self.trials, self.scores, calibrated=self.calibrated)


def encode_for(model: Model, encoders: Sequence[AnyEncoder], corpus: Corpus, work: Work) -> tuple[Encoded, Problems]:
    """``corpus`` under those ``encoders`` of ``model``, after a check that the job fits in memory and on the disk."""
    check_use(model, list(dict.fromkeys([*first_pass(encoders), *encoders])), corpus, work, np.empty(0))
    return encode_corpus(corpus, encoders, work)


def with_short_tests(corpus: Corpus, cuts: Encoded, problems: Problems) -> Problems:
    """The ``problems`` of the ``cuts`` of ``corpus``, and one for each that has too little speech to be a test."""
    short = np.flatnonzero(cuts.seconds < SHORTEST_SIDE).tolist() if corpus.sources else []  # embeddings have no length
    causes = {row: too_little_speech(corpus.cuts[row].source, cuts.frames[row], SHORTEST_SIDE) for row in short}
    return causes | problems


def usable_rows(corpus: Corpus, problems: Problems) -> Array:
    """The numbers (N,) of the cuts of ``corpus`` that have none of the ``problems``."""
    return np.delete(np.arange(len(corpus)), list(problems))


def scoring_steps(planned: PlannedLists) -> list[Step]:
    """The steps of ``encode_for`` and then ``score_lists``. A corpus of embeddings needs no encoding."""
    cuts, trials = len(planned.corpus), sum(map(len, planned.plans))
    encoding = [("encoding", float(cuts))] * bool(planned.corpus.sources)
    return [*encoding, ("scoring", cuts * _CUT_SCORING + trials * _TRIAL_SCORING)]


def score_lists(model: Model, cuts: Encoded, planned: PlannedLists) -> list[Scores]:
    """The scores of each of the ``planned`` lists on its ``cuts``. A test that is in several is prepared once."""
    scores, ends = score_trials(model, cuts, TrialPlan.joined(planned.plans)), np.cumsum(list(map(len, planned.plans)))
    by_list = zip(planned.lists, np.split(scores, ends[:-1]), strict=True)
    return [Scores(trials, own, model.calibration is not None, planned.skipped) for trials, own in by_list]


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """The ``vectors`` (N, R) of the cuts of ``corpus``, and the cause for each cut that was ``skipped``."""

    corpus: Corpus
    vectors: Array
    skipped: dict[str, str]

    @property
    def ids(self) -> list[str]:
        """The id of each row."""
        return [cut.id for cut in self.corpus.cuts]

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Array:
        return np.array(self.vectors, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"{len(self.vectors):,} vectors of {self.vectors.shape[1]} dimensions, from {self.corpus.name}"

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write an ``.npz`` that every command takes as a corpus, and that only its owner can read.

        Parameters
        ----------
        path
            The file to write.
        force
            Replace a file of another kind too. The corpus's files are never replaced.

        Raises
        ------
        InputError
            If a file that must be kept is in the way.
        """
        check_output(path, "embeddings", self.corpus, force=force)
        labels = ([getattr(cut, name) for cut in self.corpus.cuts] for name in ("speaker", "session", "gender"))
        write_embeddings(path, self.ids, self.vectors, *labels)


def embed_corpus(model: Model, corpus: Corpus, work: Work, skip_bad: bool) -> Embeddings:
    """The vectors of the model's first branch that makes any."""
    branch = next(
        (
            each
            for each in model.branches
            if each.system.takes == "vectors" and each.tests.encoder.takes != "embeddings"
        ),
        None,
    )
    if branch is None:
        raise ModelError(
            f"The system {model.description['system']} makes no vector of a cut. Use the model 'pretrained', or train "
            "one with --pretrained or --system ivec-plda."
        )
    if branch.gender:
        raise ModelError(
            "A model by gender has an i-vector space for each gender. Train one without --by gender to embed."
        )
    cuts, problems = encode_for(Model((branch,)), [branch.tests.encoder], corpus, work)
    skipped, usable = check_usable(corpus, problems, skip_bad), usable_rows(corpus, problems)
    return Embeddings(corpus.select(usable), branch.tests.of(cuts)[usable], skipped)
