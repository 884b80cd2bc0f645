"""Taking a list of T trials through ``Model.enroll``, ``prepare`` and ``score``, in blocks that fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from wienervox.arrays import Array, join
from wienervox.encoders.encoded import UNKNOWN, Encoded
from wienervox.errors import InputError
from wienervox.model.groups import Groups, compact
from wienervox.model.model import Model, Side
from wienervox.progress import stage, track
from wienervox.runtime.device import resident
from wienervox.runtime.parallel import map_threads, slices

Result = TypeVar("Result")

MODEL_NUMBERS = 2**26  # held at once, which is 256 MB; more models are scored in several rounds


@dataclass(frozen=True, eq=False)
class TrialPlan:
    """Trial t scores group ``model_rows[t]`` of ``models`` on cut ``test_rows[t]``."""

    models: Groups
    model_rows: Array
    test_rows: Array

    def __len__(self) -> int:
        return len(self.model_rows)

    def select(self, trials: slice | Array) -> Self:
        """Those trials."""
        return type(self)(self.models, self.model_rows[trials], self.test_rows[trials])

    def compacted(self) -> Self:
        """The same trials, without the models that none of them uses."""
        needed, model_rows = compact(self.model_rows, len(self.models))
        return type(self)(self.models[needed], model_rows, self.test_rows)

    def renumbered(self, rows: Array) -> Self:
        """The same trials, for when cut b has become cut ``rows[b]``."""
        return type(self)(Groups(rows[self.models.members], self.models.sizes), self.model_rows, rows[self.test_rows])

    @classmethod
    def joined(cls, plans: Sequence[Self]) -> Self:
        """The trials of all ``plans`` on the same cuts, in order."""
        firsts = np.cumsum([0] + [len(plan.models) for plan in plans]).tolist()
        models = Groups(join([plan.models.members for plan in plans]), join([plan.models.sizes for plan in plans]))
        model_rows = join([plan.model_rows + first for plan, first in zip(plans, firsts, strict=False)])
        return cls(models, model_rows, join([plan.test_rows for plan in plans]))


def _by_block(rows: Array, count: int, size: int) -> list[tuple[slice, Array]]:
    """Blocks of at most ``size`` of ``range(count)``, each with the places of the ``rows`` that fall in it."""
    parts = slices(count, size)
    numbers = np.arange(len(parts), dtype=np.min_scalar_type(len(parts)))
    blocks = np.repeat(numbers, [part.stop - part.start for part in parts])[rows]
    ends = np.cumsum(np.bincount(blocks, minlength=len(parts)))
    return list(zip(parts, np.split(np.argsort(blocks, kind="stable"), ends[:-1]), strict=True))


def map_trials(
    function: Callable[[Model, Side, Side, Array, Array], Result], model: Model, cuts: Encoded, plan: TrialPlan
) -> Iterator[tuple[Array, Result]]:
    """Apply ``function``, such as ``Model.score``, to every trial of ``plan`` on ``cuts``.

    Yields the numbers of a block of trials with the function's result for them. In a model by gender, each trial goes
    to the branches of its model's gender, and ``InputError`` is raised if that is not known.
    """
    if not model.branches[0].gender:
        yield from _map_models(function, model, cuts, plan)
        return
    genders = plan.models.agreed(cuts.genders)[plan.model_rows]
    for gender in np.unique(genders).tolist():
        if gender == UNKNOWN or not (own := model.for_gender(gender)).branches:
            raise InputError(
                "This model was trained by gender, and some enrollment cuts have no gender, or one that it lacks. "
                "Give a corpus with a 'gender' column, or train without --by gender."
            )
        trials = np.flatnonzero(genders == gender)
        yield from ((trials[block], result) for block, result in _map_models(function, own, cuts, plan.select(trials)))


def _map_models(
    function: Callable[[Model, Side, Side, Array, Array], Result], model: Model, cuts: Encoded, plan: TrialPlan
) -> Iterator[tuple[Array, Result]]:
    for branch in model.branches:
        branch.tests.of(cuts)  # i-vectors are extracted before threads ask for them
    plan, numbers = plan.compacted(), sum(branch.enrolls.numbers for branch in model.branches)
    for part, trials in _by_block(plan.model_rows, len(plan.models), MODEL_NUMBERS // numbers):
        own = TrialPlan(plan.models[part], plan.model_rows[trials] - part.start, plan.test_rows[trials])
        yield from ((trials[block], result) for block, result in _map_tests(function, model, cuts, own))


def _map_tests(
    function: Callable[[Model, Side, Side, Array, Array], Result], model: Model, cuts: Encoded, plan: TrialPlan
) -> Iterator[tuple[Array, Result]]:
    models, (tested, test_rows) = model.enroll(cuts, plan.models), compact(plan.test_rows, len(cuts))
    alone, singles = np.full(len(cuts), -1), np.flatnonzero(plan.models.sizes == 1)
    alone[plan.models.members[plan.models.starts[singles]]] = singles  # the model, if any, that is just that cut
    reusable = all(branch.system.symmetric for branch in model.branches)

    def run(block: tuple[slice, Array]) -> tuple[Array, Result]:
        rows, trials = tested[block[0]], block[1]
        tests = model.prepare(cuts, rows, models[alone[rows]] if reusable and alone[rows].min() >= 0 else None)
        return trials, function(model, models, tests, plan.model_rows[trials], test_rows[trials] - block[0].start)

    blocks = _by_block(test_rows, len(tested), min(branch.tests.batch for branch in model.branches))
    with resident(models, tuple(branch.cohort and branch.cohort.models for branch in model.branches)):
        yield from track(map_threads(run, blocks), "Scoring", len(blocks))


def score_trials(model: Model, cuts: Encoded, plan: TrialPlan) -> Array:
    """``Model.score`` (T,) for every trial of ``plan`` on ``cuts``, in its order."""
    scores = np.empty(len(plan), np.float32)
    with stage("scoring"):
        for trials, own in map_trials(Model.score, model, cuts, plan):
            scores[trials] = own
    return scores
