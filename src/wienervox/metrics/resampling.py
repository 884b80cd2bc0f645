"""Confidence intervals by resampling speakers.

Trials that share a speaker are not independent, so resampling trials gives intervals that are far too narrow. A
replicate draws S speakers with replacement. A speaker drawn m times gives weight m to their target trials, and a
non-target trial gets the product of its two speakers' counts. With T trials, Q pairs of speakers, P thresholds and R
replicates, every curve comes from one sparse product: counts (2P, Q) times weights (Q, R).
"""

from collections.abc import Mapping

import numpy as np

from wienervox.arrays import Array
from wienervox.metrics.costs import Cost
from wienervox.metrics.curve import Curve, equal_error, lowest_cost

MIN_SPEAKERS = 5  # with fewer, the replicates take too few values for a 95% interval
_PAIRS_AT_ONCE = 4096


class SpeakerResampling:
    """One set of draws for a list of trials. Systems share it, so that their differences are paired.

    ``model_speakers`` and ``test_speakers`` (T,) are whole numbers. A test speaker may be -1, for unknown.
    """

    def __init__(
        self,
        model_speakers: Array,
        test_speakers: Array,
        targets: Array,
        weights: Array | None = None,
        replicates: int = 1000,
        seed: int = 0,
    ) -> None:
        others = np.where(targets, -1, test_speakers)
        present = np.union1d(model_speakers, others[others >= 0])
        self.speakers = len(present)
        index = np.full(present[-1] + 2, self.speakers)  # -1 finds the last row, which always has weight 1
        index[present] = np.arange(self.speakers)
        first, second = index[model_speakers], index[others]
        keys = np.minimum(first, second) * (self.speakers + 1) + np.maximum(first, second)
        pairs, self._pair_of_trial = np.unique(keys, return_inverse=True)
        self._pairs = np.divmod(pairs, self.speakers + 1)
        chances = np.full(self.speakers, 1 / self.speakers)
        self.draws = np.random.default_rng(seed).multinomial(self.speakers, chances, replicates).T
        self._draws = np.vstack([self.draws, np.ones(replicates)]).astype(np.float32, order="C")
        self._targets = targets
        self._weights = np.ones(len(targets), np.float32) if weights is None else weights / weights.max()

    def measure(self, scores: Array, curve: Curve, costs: Mapping[str, Cost]) -> dict[str, Array]:
        """``eer`` and each cost's minDCF in every replicate (R,), at the thresholds of the scores' ``curve``.

        Replicates that hold no target or no non-target are left out; they are the same for every system.
        """
        from scipy.sparse import csc_array

        points, (first, second) = len(curve.thresholds), self._pairs
        rows = np.searchsorted(curve.thresholds, scores, side="right") + points * self._targets
        counts = csc_array((self._weights, (rows, self._pair_of_trial)), (2 * points, len(first)), np.float32)
        mass = np.zeros((2 * points, self._draws.shape[1]))
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            mass += counts[:, part] @ (self._draws[first[part]] * self._draws[second[part]])
        below = mass.reshape(2, points, -1).cumsum(axis=1)
        below = below.compress((below[:, -1] > 0).all(axis=0), axis=2)
        rejected, miss = below / below[:, -1:]
        false_alarm = 1 - rejected
        lowest = {name: lowest_cost(miss, false_alarm, cost) for name, cost in costs.items()}
        return {"eer": equal_error(miss, false_alarm), **lowest}


def interval(replicates: Array) -> tuple[float, float]:
    """The central 95% of a measure's replicates (R,)."""
    low, high = np.quantile(replicates, [0.025, 0.975])
    return float(low), float(high)
