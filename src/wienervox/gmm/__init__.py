"""Diagonal Gaussian mixtures: alignment, sufficient statistics, EM steps and frame-by-frame scores."""

from wienervox.gmm.alignment import Moments, accumulate
from wienervox.gmm.em import single_gaussian, split, update
from wienervox.gmm.frames import TopGaussians, frame_scores, top_gaussians
from wienervox.gmm.mixture import Mixture
from wienervox.gmm.statistics import Collector, Statistics, collect_statistics

__all__ = [
    "Collector",
    "Mixture",
    "Moments",
    "Statistics",
    "TopGaussians",
    "accumulate",
    "collect_statistics",
    "frame_scores",
    "single_gaussian",
    "split",
    "top_gaussians",
    "update",
]
