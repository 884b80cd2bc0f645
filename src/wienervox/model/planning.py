"""From a corpus and its trial lists to the rows that a model scores. Every id is checked before any audio is read."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from wienervox.arrays import Array
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.trials import Trials, distinct
from wienervox.encoders.encoded import Encoded
from wienervox.encoders.passes import SHORTEST_SIDE, Problems, too_little_speech
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.errors import InputError
from wienervox.model.groups import Groups
from wienervox.model.trial_blocks import TrialPlan
from wienervox.progress import log

_SHOWN = 10  # causes in one message


def _refuse_missing(
    trials: Trials, missing: Array, names: Sequence[str], trial_rows: Array, what: str, remedy: str
) -> None:
    if len(missing):
        line = trials.frame["line"][int(np.argmax(trial_rows == missing[0]))]
        others = f" ({len(missing) - 1:,} more are missing too)" if len(missing) > 1 else ""
        raise InputError(f"{trials.source}, line {line}: the {what.format(repr(names[missing[0]]))}{others}. {remedy}")


def plan_trials(corpus: Corpus, trials: Trials, enrollment: Mapping[str, Sequence[str]]) -> TrialPlan:
    """The rows of ``corpus`` that each trial needs. A model is a name in ``enrollment``, or else a cut's id."""
    if not trials.has_ids:
        raise InputError(f"{trials.source} has no model and test ids. Write lines of 'model test'.")
    (models, model_rows), (tests, test_rows) = distinct(trials.frame["model"]), distinct(trials.frame["test"])
    example = f"Its ids look like {corpus.cuts[0].id!r}; a shortened id must fit only one."
    found = corpus.find(tests)
    _refuse_missing(trials, np.flatnonzero(found < 0), tests, test_rows, "test {} is not in the corpus", example)
    cuts = [enrollment.get(model, (model,)) for model in models]
    names, sizes = [cut for own in cuts for cut in own], np.array([len(own) for own in cuts])
    if not sizes.all():
        raise InputError(f"The model {models[sizes.argmin()]!r} has no enrollment cuts. Give it at least one.")
    members = corpus.find(names)
    if len(lost := np.flatnonzero(members < 0)):
        owners = np.repeat(np.arange(len(models)), sizes)[lost]
        remedy = (
            f"Its cut {names[lost[0]]!r} is not there."
            if models[owners[0]] in enrollment
            else "Give its cuts with --enroll."
        )
        _refuse_missing(
            trials, np.unique(owners), models, model_rows, "model {} is not in the corpus", f"{remedy} {example}"
        )
    return TrialPlan(Groups(members, sizes), model_rows, found[test_rows])


def check_usable(corpus: Corpus, problems: Problems, skip_bad: bool) -> dict[str, str]:
    """The cause for each unusable id. They are an ``InputError``, or with ``skip_bad`` each a warning."""
    causes = {corpus.cuts[row].id: str(cause) for row, cause in problems.items()}
    if causes and not skip_bad:
        shown = "".join(f"\n  {cut}: {cause}" for cut, cause in list(causes.items())[:_SHOWN])
        more = f"\n  and {len(causes) - _SHOWN:,} more, which 'wienervox check' lists." if len(causes) > _SHOWN else ""
        raise InputError(
            f"{len(causes):,} of the cuts needed are unusable, so nothing was written. "
            f"Correct them, or leave them out with --skip-bad.{shown}{more}"
        )
    for cut, cause in causes.items():
        log.warning("Skipped %s: %s", cut, cause)
    return causes


def _usable_trials(corpus: Corpus, plan: TrialPlan, cuts: Encoded, problems: Problems) -> tuple[Array, Problems]:
    """A mask (T,) of the trials that can be scored, and the cuts that stand in the way of the others.

    An enrollment's cuts count their speech together, so a cut can be too short as a test and still serve in a model.
    """
    bad, fewest = np.zeros(len(cuts), bool), SHORTEST_SIDE * FRAME_RATE * bool(corpus.sources)
    bad[list(problems)] = True
    short_tests, short_models = cuts.frames < fewest, plan.models.sums(cuts.frames) < fewest
    short = np.union1d(plan.test_rows[short_tests[plan.test_rows]], plan.models[short_models].members).tolist()
    causes = {row: too_little_speech(corpus.cuts[row].source, cuts.frames[row], SHORTEST_SIDE) for row in short}
    bad_models = plan.models.sums(bad).astype(bool) | short_models
    return ~(bad_models[plan.model_rows] | (bad | short_tests)[plan.test_rows]), causes | problems


@dataclass(frozen=True, eq=False)
class PlannedLists:
    """Trial ``lists`` with their ``plans`` on the cuts of ``corpus``, and why any id was ``skipped``."""

    corpus: Corpus
    lists: Sequence[Trials]
    plans: Sequence[TrialPlan]
    skipped: dict[str, str]

    @classmethod
    def of(cls, corpus: Corpus, lists: Sequence[Trials], enrollment: Mapping[str, Sequence[str]]) -> Self:
        """Plan ``lists`` on those cuts of ``corpus`` that they need. Raises ``InputError`` for an id that it lacks."""
        plans, used = [plan_trials(corpus, trials, enrollment) for trials in lists], np.zeros(len(corpus), bool)
        for plan in plans:
            used[plan.models.members] = used[plan.test_rows] = True
        rows = np.cumsum(used, dtype=np.int32) - 1
        return cls(corpus.select(used), lists, [plan.renumbered(rows) for plan in plans], {})

    def usable(self, cuts: Encoded, problems: Problems, skip_bad: bool) -> Self:
        """The lists, now that their ``cuts`` were encoded with those ``problems``.

        An unusable cut is an ``InputError``. With ``skip_bad`` its trials are left out, and named in a warning.
        """
        masks, causes = zip(*(_usable_trials(self.corpus, plan, cuts, problems) for plan in self.plans), strict=True)
        if not (skipped := check_usable(self.corpus, dict(sorted(ChainMap(*causes).items())), skip_bad)):
            return self
        for trials, usable in zip(self.lists, masks, strict=True):
            if not usable.any():
                raise InputError(f"Every trial of {trials.source} needs an unusable cut, so none can be scored.")
            if not usable.all():
                left = trials.select(~usable).frame.select("line", "model", "test")
                lines = "".join(f"\n  line {line}: {model} {test}" for line, model, test in left.iter_rows())
                log.warning("%s trials of %s are left out:%s", f"{len(left):,}", trials.source, lines)
        lists = [trials.select(usable) for trials, usable in zip(self.lists, masks, strict=True)]
        plans = [plan.select(usable) for plan, usable in zip(self.plans, masks, strict=True)]
        return type(self)(self.corpus, lists, plans, skipped)
