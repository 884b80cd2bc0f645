"""The best of a gallery's M speakers for each of B tests. K speakers are kept for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wienervox.arrays import Array, join
from wienervox.encoders.encoded import Encoded
from wienervox.model.model import Model, Side
from wienervox.runtime.parallel import map_threads, slices

# Calibration costs several times as much as an embedding's score, and reorders only speakers whose scores are close.
# So of each block, only this many with the highest scores get a ratio.
_CALIBRATED = 512
_TRIALS = 2**20  # that a thread holds at once


@dataclass(frozen=True, eq=False)
class Prepared:
    """Some speakers' ``names``, and the same ``speakers`` ready to score."""

    names: Sequence[str]
    speakers: Side


def stored_cuts_can_be_tests(model: Model) -> bool:
    """Whether a voiceprint can be scored as a test. It cannot if a system scores frame by frame."""
    return {branch.tests.encoder.key for branch in model.branches} <= {encoder.key for encoder in model.encoders}


def prepare_tests(model: Model, cuts: Encoded, rows: Array) -> Side:
    """``Model.prepare`` of those ``rows`` (B,) of ``cuts``, shared out among the threads."""
    for branch in model.branches:
        branch.tests.of(cuts)  # i-vectors are extracted before threads ask for them
    parts = slices(len(rows), min(branch.tests.batch for branch in model.branches))
    return join(list(map_threads(lambda part: model.prepare(cuts, rows[part]), parts)))


def _best(scores: Array, raw: Array, numbers: Array, top: int) -> tuple[Array, Array, Array]:
    """The first ``top`` columns of all three (B, K), by ``scores`` and, among ratios tied at a bound, by ``raw``."""
    order = np.lexsort((-raw, -scores))[:, :top]
    return (
        np.take_along_axis(scores, order, 1),
        np.take_along_axis(raw, order, 1),
        np.take_along_axis(numbers, order, 1),
    )


def _ratios(
    model: Model, speakers: Side, tests: Side, trials: tuple[Array, Array, Array], floor: float | None
) -> Array:
    """``Model.score`` of the ``trials``, or a cheaper upper bound for those that cannot reach a ``floor``."""
    if floor is None or model.branches[0].parts is None:
        return model.score(speakers, tests, *trials)
    scores = model.upper_bounds(speakers, tests, *trials)
    if (near := scores > floor).any():
        scores[near] = model.score(speakers, tests, *(own[near] for own in trials))
    return scores


def _rank_block(model: Model, speakers: Side, tests: Side, top: int, floor: float | None) -> tuple[Array, Array, Array]:
    """The scores, the branches' mean scores and the rows, each (B, K), of the best ``speakers``."""
    count, rows = len(speakers), np.arange(len(tests))
    branches = model.branch_scores(speakers, tests, np.tile(np.arange(count), len(tests)), rows.repeat(count))
    raw = (branches @ np.full(branches.shape[1], 1 / branches.shape[1], branches.dtype)).reshape(len(tests), count)
    kept = min(max(top, _CALIBRATED), count)
    chosen = np.argpartition(raw, count - kept, axis=1)[:, count - kept :]
    trials = (chosen + count * rows[:, None]).ravel()
    scores = _ratios(model, speakers, tests, (chosen.ravel(), rows.repeat(kept), branches[trials]), floor)
    return _best(scores.reshape(chosen.shape), np.take_along_axis(raw, chosen, 1), chosen, top)


@dataclass(frozen=True, eq=False)
class Lineup:
    """Speakers in some ``blocks``, numbered from 0 in that order."""

    blocks: Sequence[Prepared]

    @cached_property
    def _firsts(self) -> Array:
        return np.cumsum([0] + [len(block.names) for block in self.blocks])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def _locate(self, number: int) -> tuple[Prepared, int]:
        block = int(self._firsts.searchsorted(number, "right")) - 1
        return self.blocks[block], number - int(self._firsts[block])

    def name(self, number: int) -> str:
        """The name of the speaker with that ``number``."""
        block, row = self._locate(number)
        return block.names[row]

    def speakers(self, numbers: Array) -> Side:
        """The speakers with those ``numbers`` (B,), ready to score."""
        return join([block.speakers[row : row + 1] for block, row in map(self._locate, numbers.tolist())])

    def rank(self, model: Model, tests: Side, top: int, floor: float | None = None) -> tuple[Array, Array]:
        """The scores (B, K) and numbers (B, K) of each test's best speakers, best first. K is at most ``top``.

        A caller who needs only the log ratios above a ``floor`` gets them sooner. The others may be too high.
        """
        if not self.blocks:
            return np.empty((len(tests), 0)), np.empty((len(tests), 0), int)

        def rank_block(number: int) -> tuple[Array, Array, Array]:
            speakers = self.blocks[number].speakers
            parts = slices(len(tests), _TRIALS // len(speakers))
            scores, raw, rows = join(
                list(map_threads(lambda part: _rank_block(model, speakers, tests[part], top, floor), parts))
            )
            return scores, raw, rows + self._firsts[number]

        scores, raw, numbers = map(np.hstack, zip(*map_threads(rank_block, range(len(self.blocks))), strict=True))
        scores, _, numbers = _best(scores, raw, numbers, top)
        return scores, numbers
