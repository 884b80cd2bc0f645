"""Estimates of memory and disk, so that a job that cannot fit is refused before it starts.

They count the large float32 arrays and files of each stage. C Gaussians, D features, rank R, P = R (R + 1) / 2.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import psutil

from wienervox.arrays import Array
from wienervox.audio.reader import probe
from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.features import FeatureSource, read_features
from wienervox.errors import AudioError, ResourceError
from wienervox.frontend.cepstra import FrontEnd
from wienervox.frontend.spectrum import FRAME_RATE
from wienervox.parallel import job_count, map_threads
from wienervox.pipeline.features import Copy, read_frames
from wienervox.pipeline.stored_statistics import cuts_in_memory
from wienervox.progress import log
from wienervox.storage.work import Work
from wienervox.subspace.posterior import cuts_per_block
from wienervox.systems.base import System
from wienervox.systems.recipes import RECIPES, Recipe, find_recipe
from wienervox.training.data import NONE, label_cuts
from wienervox.training.held_out import hold_out, plan_copies
from wienervox.training.settings import TrainingSettings, is_default
from wienervox.training.sizes import MANY_SPEAKERS, choose_gaussians, choose_ranks

_FLOAT = 4
_PROGRAM, _PER_CUT = 400e6, 1500  # bytes: Python, its libraries and small arrays; a cut's names, labels and places
_SAMPLED, _DECODED = 32, 60  # cuts, and seconds of each
_WORTH_TELLING = 1e9  # bytes


@dataclass(frozen=True)
class Needs:
    """The peak ``memory``, and the ``disk`` space of the work folder, in bytes."""

    memory: float
    disk: float


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _sample(corpus: Corpus, front_ends: Sequence[FrontEnd], decode: bool) -> tuple[Array, list[int]]:
    """The frames in each of a few cuts, and D for each front end. Unless we ``decode``, all audio counts as speech."""

    def measure(source: Source | Samples | FeatureSource) -> tuple[float, int]:
        try:
            if isinstance(source, FeatureSource):
                return len(features := read_features(source)), features.shape[1]
            seconds = probe(source).seconds
            if not decode:
                return seconds * FRAME_RATE, 0
            start = read_frames([Copy(source, _DECODED)], front_ends[:1])
            return sum(len(piece[0]) for _, pieces in start for piece in pieces) * max(seconds / _DECODED, 1), 0
        except AudioError:
            return 0, 0

    rows = np.random.default_rng(0).permutation(len(corpus))[:_SAMPLED]
    sources = [source for row in rows if (source := corpus.cuts[row].source) is not None]
    lengths, widths = np.array(list(map_threads(measure, sources))).T
    return lengths, [front_end.dimension for front_end in front_ends] or [max(int(np.median(widths)), 1)]


def _subspace_memory(shape: tuple[int, int], rank: int, cuts: int) -> int:
    """The more of PCA's sketches and EM's Gram matrices, loading and sums, each with a block of cuts."""
    supervector, packed, block = shape[0] * shape[1], rank * (rank + 1) // 2, min(cuts_per_block(rank), cuts)
    pca = supervector * (4 * rank + 2 * block)
    em = 2 * (shape[0] * packed + supervector * rank) + block * (packed + 2 * supervector)
    return _FLOAT * max(pca, em)


def _subspaces(recipe: Recipe) -> set[str]:
    """What a recipe asks of training. A researcher's system may ask for more, which is checked when it does."""
    if recipe.on_vectors:
        return {"total"}
    if recipe.name.startswith(("jfa", "ivec-sd")):
        return {"speaker", "channel"}
    return {"channel"} if recipe.name.startswith(("fa-", "supervector")) else set()


def estimate_needs(
    corpus: Corpus,
    front_ends: Sequence[FrontEnd],
    settings: TrainingSettings,
    systems: Sequence[str | System],
    *,
    decode: bool = True,
) -> Needs:
    """What training ``systems`` on a corpus of audio or features takes, from a sample of its cuts."""
    (lengths, dimensions), labels = _sample(corpus, front_ends, decode), label_cuts(corpus)
    sizes, default = np.bincount(labels.speakers[labels.speakers != NONE]), any(map(is_default, systems))
    recipes = [RECIPES["supervector-cosine"] if is_default(each) else find_recipe(each) for each in systems]
    recipes += [RECIPES["ivec-plda"]] * (default and int((sizes > 1).sum()) >= MANY_SPEAKERS)
    degraded = bool(front_ends) and (default if settings.copies is None else settings.copies)
    calibrated = default if settings.calibrate is None else settings.calibrate
    held = hold_out(labels, 2, settings.seed) if calibrated else None
    _, seconds, channels = plan_copies(labels, held, degraded=degraded, seed=settings.seed)

    speech, cuts = lengths.mean() * len(corpus), len(corpus) + len(seconds)
    frames = speech + sum(np.minimum(seconds * FRAME_RATE, length).sum() for length in lengths) / len(lengths)
    gaussians = settings.ubm.gaussians or choose_gaussians(max(int(speech), 1), len(dimensions))
    within = int(sizes.sum() - len(sizes) + (channels != NONE).sum())
    chosen, most = choose_ranks(len(sizes), len(corpus), within), {"speaker": len(sizes), "channel": within}
    ranks = {
        name: min(getattr(settings, name).rank or getattr(chosen, name), most.get(name, cuts))
        for name in set().union(*map(_subspaces, recipes))
    }
    genders, fits = 2 if settings.by else 1, 1 if held is None else 1 + held.fold_count
    ubms = genders * (1 if held is None or held.shares_ubm else fits)
    sample = min(frames / genders, gaussians * settings.ubm.frames_per_gaussian)
    shape, supervectors = (gaussians, max(dimensions)), gaussians * sum(dimensions)

    numbers = sum(dimensions) * (frames + ubms * sample) + ubms * cuts * (supervectors + gaussians * len(dimensions))
    numbers += (genders * fits + 1) * supervectors * sum(ranks.values())

    normalized = sum(recipe.normalization != "none" and not recipe.on_vectors for recipe in recipes)
    cohort = min(settings.cohort.size, cuts) * (1 if default else 2) * normalized  # as models, and again as tests
    kept = genders * (supervectors * (cohort + sum(ranks.values())) + gaussians * sum(ranks.values()) ** 2 // 2)
    kept *= min(fits, 2)  # a fold's model is still there while the next is fitted
    batches = 2 * job_count() * min(cuts_in_memory(shape), cuts)
    peak = max(
        _FLOAT * 2 * sample * shape[1],
        _FLOAT * (kept + shape[0] * shape[1] * (cohort + batches)),
        *(_subspace_memory(shape, rank, cuts) for rank in ranks.values()),
    )
    return Needs(_PROGRAM + _PER_CUT * cuts + peak, _FLOAT * numbers)


def _check_memory(what: str, needed: float, remedy: str) -> None:
    if needed > (memory := psutil.virtual_memory().total):
        raise ResourceError(
            f"{what} needs about {_amount(needed)} of memory, and this machine has {_amount(memory)}. {remedy}"
        )


def check_subspace_memory(name: str, shape: tuple[int, int], rank: int) -> None:
    """Refuse a subspace of that ``rank``, for statistics of ``shape`` (C, D), that memory cannot hold."""
    _check_memory(
        f"A {name} subspace of rank {rank} with {shape[0]:,} Gaussians",
        _PROGRAM + _subspace_memory(shape, rank, rank),
        f"Lower --{name}-rank or --gaussians.",
    )


def check_resources(
    corpus: Corpus,
    front_ends: Sequence[FrontEnd],
    settings: TrainingSettings,
    work: Work,
    systems: Sequence[str | System],
) -> None:
    """Refuse a training that memory or the work folder's disk cannot hold. What the folder has already counts."""
    if corpus.kind == "embeddings":
        return
    free, written = shutil.disk_usage(work.folder).free, work.size()
    needs = estimate_needs(corpus, front_ends, settings, systems, decode=False)
    if max(needs.memory, needs.disk) < min(_WORTH_TELLING, free, psutil.virtual_memory().total):
        return  # a small job is spared the decoding
    needs = estimate_needs(corpus, front_ends, settings, systems)
    _check_memory("This training", needs.memory, "Lower --gaussians, the ranks, the cohort's size or --jobs.")
    if needs.disk - written > free:
        raise ResourceError(
            f"This training needs about {_amount(needs.disk - written)} more in {work.folder}, where {_amount(free)} "
            "is free. Free some space, give --work a folder on a larger disk, or lower --gaussians."
        )
    log.info("This should take about %s of memory and %s of disk.", _amount(needs.memory), _amount(needs.disk))
