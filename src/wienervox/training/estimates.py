"""The memory and disk that a training takes. ``model.needs`` has the terms, and refuses what cannot fit."""

from collections.abc import Sequence

import numpy as np

from wienervox.arrays import Array
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.measured import PARTS
from wienervox.encoders.ubm_statistics import cuts_in_memory
from wienervox.model.needs import Needs, check_memory, posterior_numbers, total_frames
from wienervox.runtime.parallel import job_count
from wienervox.subspace.posterior import cuts_per_block
from wienervox.training.data import NONE, Labels, is_coarse
from wienervox.training.plan import Plan
from wienervox.training.settings import TrainingSettings
from wienervox.training.sizes import choose_gaussians, choose_ranks
from wienervox.training.speaker_sums import HELD_RESIDUALS


def _subspace_numbers(shape: tuple[int, int], rank: int, cuts: int) -> int:
    """The more of PCA's sketches and EM's loading, sums and posteriors."""
    supervector = shape[0] * shape[1]
    pca = supervector * (4 * rank + 2 * min(cuts_per_block(rank), cuts))
    return max(pca, 2 * supervector * rank + shape[0] * rank**2 // 2 + posterior_numbers(shape, rank, cuts))


def estimate_needs(
    plan: Plan,
    encoders: Sequence[AnyEncoder],
    labels: Labels,
    settings: TrainingSettings,
    lengths: Array,
    scored_cuts: int = 0,
) -> Needs:
    """What following ``plan`` takes, on cuts like the sampled ``lengths`` in frames, with that many to score after."""
    seconds, channels = plan.augmentation.seconds, plan.augmentation.channels
    cuts, frames = len(labels) + len(seconds), total_frames(lengths, len(labels), seconds)
    stored = sum(each.stored_numbers(cuts + scored_cuts, frames + scored_cuts * lengths.mean()) for each in encoders)
    if not (dimensions := [encoder.numbers for encoder in encoders if encoder.gives == "frames"]):
        return Needs.of(cuts, 2 * stored, stored)

    gaussians = settings.ubm.gaussians or choose_gaussians(max(int(lengths.mean() * len(labels)), 1), len(dimensions))
    sizes = np.bincount(labels.speakers[labels.speakers != NONE])
    within = int(sizes.sum() - len(sizes) + (channels != NONE).sum())
    chosen, most = choose_ranks(len(sizes), len(labels), within), {"speaker": len(sizes), "channel": within}
    ranks = {
        name: min(getattr(settings, name).rank or getattr(chosen, name), most.get(name, cuts))
        for recipe, _ in plan.layout
        for name in recipe.subspaces
    }
    genders, all_ranks = 2 if settings.by else 1, sum(ranks.values())
    ubms = genders * (1 if plan.held is None or plan.held.shares_ubm else plan.fits) + (plan.foreign is not None)
    sample = min(frames / genders, gaussians * settings.ubm.frames_per_gaussian)
    shape, supervectors = (gaussians, max(dimensions)), gaussians * sum(dimensions)

    on_disk = stored + (ubms * cuts + scored_cuts) * (supervectors + gaussians * len(dimensions))
    on_disk += plan.calibrated * len(seconds) * PARTS / 2 * gaussians * dimensions[0]  # of one fold
    on_disk = on_disk / 2 if is_coarse(encoders) else on_disk + ubms * sample * sum(dimensions)
    on_disk += (genders * plan.fits + 1) * supervectors * all_ranks

    normalized = any(recipe.normalization != "none" and not recipe.on_vectors for recipe, _ in plan.layout)
    symmetric = all(recipe.name.startswith("supervector-cosine") or recipe.on_vectors for recipe, _ in plan.layout)
    sides = 1 if symmetric else 2  # most systems hold a cohort as models, and again as tests
    cohort = min(settings.cohort.size, cuts) * sides * normalized
    kept = genders * (supervectors * (cohort + all_ranks) + gaussians * sum(rank**2 for rank in ranks.values()) // 2)
    kept *= min(plan.fits, 2)  # a fold's model is still there while the next is fitted
    residuals = min(cuts * shape[0] * shape[1], HELD_RESIDUALS)
    in_memory = max(
        sample * shape[1],
        kept + shape[0] * shape[1] * cohort + 2 * job_count() * min(cuts_in_memory(shape), cuts) * shape[0] * shape[1],
        *(_subspace_numbers(shape, rank, cuts) + residuals * (name == "channel") for name, rank in ranks.items()),
    )
    vectors = 2 * cuts * ranks.get("total", 0)  # all of them, and again those with labels
    return Needs.of(cuts, in_memory + vectors, on_disk)


def check_subspace_memory(name: str, shape: tuple[int, int], rank: int) -> None:
    """Refuse a subspace of that ``rank``, for statistics of ``shape`` (C, D), that memory cannot hold."""
    check_memory(
        f"A {name} subspace of rank {rank} with {shape[0]:,} Gaussians",
        Needs.of(0, _subspace_numbers(shape, rank, rank), 0).memory,
        f"Lower --{name}-rank or --gaussians.",
    )
