"""Growing a UBM by splitting and EM, on a sample of the frames."""

from typing import cast

import numpy as np

from wienervox import gmm
from wienervox.arrays import Array
from wienervox.encoders.store import Store
from wienervox.encoders.ubm_statistics import worth_compiling
from wienervox.gmm.alignment import run_length
from wienervox.progress import stage, track
from wienervox.runtime.parallel import map_reduce, map_shards, slices
from wienervox.storage.work import Work, make_key
from wienervox.training.settings import UbmSettings

_GROWING_PASSES, _GROWING_FRAMES = 4, 200  # at each size on the way up, and frames a Gaussian then


def _sample_shard(frames: Store, share: float) -> Array:
    """Evenly spaced frames. Neighbours are nearly alike, so this loses far less than its share."""
    taken, seen = [np.empty((0, *frames.layout[0]), np.float32)], 0
    for _, piece in frames.pieces():
        numbers = np.arange(np.ceil(seen * share), np.ceil((seen + len(piece)) * share))
        taken.append(piece[np.minimum((numbers / share).astype(int) - seen, len(piece) - 1).clip(0)])
        seen += len(piece)
    return np.concatenate(taken)


def _store_sample(frames: Store, work: Work, count: int, seed: int) -> str:
    """Keep about ``count`` frames in random order, so that any first part is a fair sample too."""
    key = make_key("sample", frames.key, count, seed)
    if work.load_array(key) is None:
        shards = [frames.select(part) for part in slices(len(frames), 128)]
        share = min(count / frames.lengths.sum(), 1.0)
        ends = np.cumsum([np.ceil(shard.lengths.sum() * share) for shard in shards], dtype=int)
        sample, places = np.empty((ends[-1], *frames.layout[0]), np.float32), np.empty(ends[-1], np.intp)
        places[np.random.default_rng(seed).permutation(len(places))] = np.arange(len(places))
        for taken, own in zip(map_shards(_sample_shard, shards, share), np.split(places, ends[:-1]), strict=True):
            sample[own] = taken
        work.save_array(key, sample)
    return key


_Shared = tuple[gmm.Mixture, Work, str, bool]


def _accumulate(part: slice, shared: _Shared) -> gmm.Moments:
    mixture, work, key, compiled = shared
    return gmm.accumulate(mixture, work.require_array(key)[part], compiled=compiled)


def _zero(shared: _Shared) -> gmm.Moments:
    return gmm.Moments.zero(shared[0])


def _unpacked(kept: Array, beam: float) -> gmm.Mixture:
    means, variances = np.split(kept[:, 1:], 2, axis=1)
    return gmm.Mixture(kept[:, 0].copy(), means.copy(), variances.copy(), beam)


def train_ubm(frames: Store, work: Work, gaussians: int, settings: UbmSettings, seed: int) -> gmm.Mixture:
    """A UBM of that many ``gaussians``. It goes on from the last pass kept in the work folder."""
    finished = make_key("ubm", frames.key, gaussians, settings, seed)
    if (kept := work.load_array(finished)) is not None:
        return _unpacked(kept, settings.beam)
    with stage("UBM"):
        sample_key = _store_sample(frames, work, gaussians * settings.frames_per_gaussian, seed)
        sample = work.require_array(sample_key)
        mixture = gmm.single_gaussian(sample[:20000], settings.beam)
        floor, compiled = mixture.variances[0] * settings.variance_floor, worth_compiling(10 * len(sample), gaussians)
        sizes = sorted({min(2**power, gaussians) for power in range(1, gaussians.bit_length() + 1)})
        schedule = [(size, max(size * _GROWING_FRAMES, 8000)) for size in sizes for _ in range(_GROWING_PASSES)]
        schedule += [(gaussians, len(sample))] * settings.passes
        causes = sample_key, settings.variance_floor, settings.beam
        keys = [make_key("ubm", *causes, schedule[: step + 1]) for step in range(len(schedule))]
        first = max((step for step, key in enumerate(keys) if work.load_array(key) is not None), default=0)
        for step in track(range(first, len(schedule)), "UBM", len(schedule) - first):
            key, (size, count) = keys[step], schedule[step]
            if (kept := work.load_array(key)) is None:
                rng = np.random.default_rng([seed, step])
                mixture, count = gmm.split(mixture, size, rng), min(count, len(sample))
                parts = slices(count, min(run_length(compiled=True), -(-count // 2)))
                moments = map_reduce(_accumulate, parts, (mixture, work, sample_key, compiled), _zero)
                mixture = gmm.update(mixture, moments, floor, rng)
                work.save_array(key, kept := np.column_stack([mixture.weights, mixture.means, mixture.variances]))
            if step:
                work.discard(keys[step - 1])
            mixture = _unpacked(kept, settings.beam)
        work.save_array(finished, cast(Array, kept))
        work.discard(keys[-1])
        if work.coarse:  # a fusion has a sample for each front end, and is short of room
            work.discard(sample_key)
        return mixture
