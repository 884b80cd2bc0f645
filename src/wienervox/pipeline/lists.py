"""From a corpus and its trial lists to what models score. Every id is checked before any audio is read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wienervox.arrays import Array
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.trials import Trials, distinct
from wienervox.errors import InputError
from wienervox.pipeline.branch import TrialPlan
from wienervox.pipeline.inputs import Groups
from wienervox.progress import log
from wienervox.systems.cohort import GENDERS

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
    genders = np.array([GENDERS[cut.gender] for cut in corpus.cuts], np.int8)
    return TrialPlan(Groups(members, sizes), model_rows, found[test_rows], genders)


def needed_cuts(corpus: Corpus, plans: Sequence[TrialPlan]) -> tuple[Corpus, list[TrialPlan]]:
    """The cuts that ``plans`` use, and the plans over those alone."""
    used = np.zeros(len(corpus), bool)
    for plan in plans:
        used[plan.models.members] = used[plan.test_rows] = True
    rows = np.cumsum(used, dtype=np.int32) - 1
    return corpus.select(used), [
        TrialPlan(
            replace(plan.models, members=rows[plan.models.members]),
            plan.model_rows,
            rows[plan.test_rows],
            plan.genders[used],
        )
        for plan in plans
    ]


def check_usable(corpus: Corpus, problems: Mapping[int, str], skip_bad: bool) -> dict[str, str]:
    """The cause for each unusable id. They are an error, or with ``skip_bad`` each a warning."""
    causes = {corpus.cuts[row].id: cause for row, cause in problems.items()}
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


def usable_trials(trials: Trials, plan: TrialPlan, problems: Mapping[int, str]) -> Array:
    """A mask (T,) of the trials that need no unusable cut. Each of the others is named in a warning."""
    bad = np.zeros(len(plan.genders), bool)
    bad[list(problems)] = True
    usable = ~(
        np.logical_or.reduceat(bad[plan.models.members], plan.models.starts)[plan.model_rows] | bad[plan.test_rows]
    )
    if not usable.any():
        raise InputError(f"Every trial of {trials.source} needs an unusable cut, so none can be scored.")
    if not usable.all():
        left = trials.select(~usable).frame.select("line", "model", "test")
        lines = "".join(f"\n  line {line}: {model} {test}" for line, model, test in left.iter_rows())
        log.warning("%s trials of %s are left out:%s", f"{len(left):,}", trials.source, lines)
    return np.asarray(usable)
