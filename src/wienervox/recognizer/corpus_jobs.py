"""Scoring a trial list and embedding a corpus. This module loads the table readers, which short commands never need."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from wienervox.arrays import Array
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.embeddings import write_embeddings
from wienervox.corpus.enrollment import read_enrollment
from wienervox.corpus.scores import write_scores
from wienervox.corpus.text import PathLike
from wienervox.corpus.trials import Trials, read_trials
from wienervox.errors import InputError, ModelError
from wienervox.pipeline.branch import TrialPlan
from wienervox.pipeline.lists import check_usable, needed_cuts, plan_trials, usable_trials
from wienervox.pipeline.loading import load_inputs
from wienervox.pipeline.model import AllInputs, Model
from wienervox.storage.work import Work

TrialsLike: TypeAlias = PathLike | Trials | Sequence[Sequence[object]]
EnrollmentLike: TypeAlias = PathLike | Sequence[PathLike] | Mapping[str, Sequence[str]] | None


def as_trials(trials: TrialsLike) -> Trials:
    """A list from a file, or from rows of (model, test) or (model, test, target)."""
    if isinstance(trials, str | os.PathLike):
        return read_trials(trials, compact=True)
    if isinstance(trials, Trials):
        return trials
    if {0 if isinstance(row, str) else len(row) for row in trials} not in ({2}, {3}):
        raise InputError("Give trials as a file, or as rows that are all (model, test) or all (model, test, target).")
    models, tests, *labels = zip(*trials, strict=True)
    return Trials.from_pairs(list(map(str, models)), list(map(str, tests)), np.array(labels[0]) if labels else None)


def as_enrollment(enroll: EnrollmentLike) -> Mapping[str, Sequence[str]]:
    """Each model's cut ids, from lists or from a mapping."""
    if isinstance(enroll, Mapping):
        return {
            str(name): [cuts] if isinstance(cuts, str) else list(dict.fromkeys(map(str, cuts)))
            for name, cuts in enroll.items()
        }
    return read_enrollment(enroll) if enroll else {}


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

    def save(self, path: PathLike) -> None:
        """Write ``model test score`` lines."""
        write_scores(path, self.trials, self.scores)


@dataclass(frozen=True, eq=False)
class PlannedLists:
    """Trial ``lists`` with their ``plans`` on a ``corpus`` of the cuts that they need, and the cuts ``skipped``."""

    corpus: Corpus
    lists: Sequence[Trials]
    plans: Sequence[TrialPlan]
    skipped: dict[str, str]

    @classmethod
    def of(cls, corpus: Corpus, lists: Sequence[Trials], enrollment: Mapping[str, Sequence[str]]) -> Self:
        """Check every id. No audio is read."""
        needed, plans = needed_cuts(corpus, [plan_trials(corpus, trials, enrollment) for trials in lists])
        return cls(needed, lists, plans, {})

    def without(self, problems: Mapping[int, str], skip_bad: bool) -> Self:
        """Unusable cuts are an error, or with ``skip_bad`` their trials are left out."""
        if not (skipped := check_usable(self.corpus, problems, skip_bad)):
            return self
        lists, plans = [], []
        for trials, plan in zip(self.lists, self.plans, strict=True):
            lists.append(trials.select(usable := usable_trials(trials, plan, problems)))
            plans.append(plan.select(usable))
        return type(self)(self.corpus, lists, plans, skipped)

    def score(self, model: Model, inputs: AllInputs) -> list[Scores]:
        """The scores of each list. A model or a test that is in several is prepared once."""
        scores = model.score_trials(inputs, self.plans[0].joined(self.plans[1:]))
        by_list = zip(self.lists, np.split(scores, np.cumsum([len(trials) for trials in self.lists])[:-1]), strict=True)
        return [Scores(trials, own, model.calibration is not None, self.skipped) for trials, own in by_list]


def score_list(
    model: Model, corpus: Corpus, trials: Trials, enrollment: Mapping[str, Sequence[str]], work: Work, skip_bad: bool
) -> Scores:
    """The scores of one list, from the audio."""
    planned = PlannedLists.of(corpus, [trials], enrollment)
    inputs, problems = load_inputs(model, planned.corpus, work)
    return planned.without(problems, skip_bad).score(model, inputs)[0]


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """The i-vectors ``vectors`` (N, R) of the cuts of ``corpus``, and the cause for each cut that was ``skipped``."""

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
        return f"{len(self.vectors):,} i-vectors of {self.vectors.shape[1]} dimensions, from {self.corpus.name}"

    def save(self, path: PathLike) -> None:
        """Write an ``.npz`` that every command takes as a corpus."""
        labels = ([getattr(cut, name) for cut in self.corpus.cuts] for name in ("speaker", "session", "gender"))
        write_embeddings(path, self.ids, self.vectors, *labels)


def embed_corpus(model: Model, corpus: Corpus, work: Work, skip_bad: bool) -> Embeddings:
    """The i-vectors of the model's first branch that has them."""
    branch = next((branch for branch in model.branches if branch.extractor is not None), None)
    if branch is None:
        raise ModelError(
            f"The system {model.description['system']} has no i-vector. Train one that has: --system ivec-plda."
        )
    if branch.gender:
        raise ModelError(
            "A model by gender has an i-vector space for each gender. Train one without --by gender to embed."
        )
    inputs, problems = load_inputs(Model((branch,)), corpus, work)
    skipped, usable = check_usable(corpus, problems, skip_bad), np.setdiff1d(np.arange(len(corpus)), list(problems))
    return Embeddings(corpus.select(usable), inputs[branch.aligner].get("vectors", branch.extractor)[usable], skipped)
