"""Error rates and costs of detection scores. Arrays in, numbers out."""

from wienervox.metrics.costs import COSTS, Cost, as_cost
from wienervox.metrics.curve import Curve
from wienervox.metrics.measures import act_dcf, cllr, eer, eer_rocch, equalizing_weights, min_cllr, min_dcf

__all__ = [
    "COSTS",
    "Cost",
    "Curve",
    "act_dcf",
    "as_cost",
    "cllr",
    "eer",
    "eer_rocch",
    "equalizing_weights",
    "min_cllr",
    "min_dcf",
]
