"""Detection cost functions, and the ones that evaluations use."""

import math
from dataclasses import dataclass

from wienervox.arrays import Array
from wienervox.errors import InputError


@dataclass(frozen=True)
class Cost:
    """A detection cost function. With several ``priors`` of a target, it is the mean of their costs, as in SRE16."""

    priors: tuple[float, ...]
    miss: float = 1.0
    false_alarm: float = 1.0

    def __post_init__(self) -> None:
        priors_valid = len(self.priors) > 0 and all(0 < prior < 1 for prior in self.priors)
        if not (priors_valid and 0 < self.miss < math.inf and 0 < self.false_alarm < math.inf):
            raise InputError(f"The cost ({self}) cannot be used. P must lie between 0 and 1, and costs above 0.")

    def __str__(self) -> str:
        return f"P={' and '.join(f'{prior:g}' for prior in self.priors)}, Cmiss={self.miss:g}, Cfa={self.false_alarm:g}"

    @property
    def ratios(self) -> tuple[float, ...]:
        """β = Cfa (1 − P) / (Cmiss P) for each prior. The Bayes threshold of a log-likelihood ratio is log β."""
        return tuple(self.false_alarm * (1 - prior) / (self.miss * prior) for prior in self.priors)


COSTS = {
    "sre08": Cost((0.01,), miss=10.0),
    "sre10": Cost((0.001,)),
    "sre16": Cost((0.01, 0.005)),
    "voxceleb": Cost((0.01,)),
    "voxsrc": Cost((0.05,)),
}


def as_cost(cost: Cost | str | float) -> Cost:
    """A cost from a preset's name, a prior, or the text ``P,CMISS,CFA``."""
    if isinstance(cost, Cost):
        return cost
    text = str(cost).strip().lower()
    if text in COSTS:
        return COSTS[text]
    try:
        prior, *costs = (float(part) for part in text.split(","))
        miss, false_alarm = costs or (1.0, 1.0)
    except ValueError:
        raise InputError(
            f"{cost!r} is not a cost. Give one of {', '.join(COSTS)}, a prior such as 0.02, or P,CMISS,CFA."
        ) from None
    return Cost((prior,), miss, false_alarm)


def normalized_cost(miss: Array, false_alarm: Array, ratio: float) -> Array:
    """The cost of error rates at β = ``ratio``, over that of always accepting or rejecting, whichever is lower."""
    return (miss + ratio * false_alarm) / min(1.0, ratio)
