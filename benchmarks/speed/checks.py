"""Whether the sides found the same. Each check returns a sentence and a verdict for one side, or None."""

from pathlib import Path

import numpy as np
from rows import ON_CPU, OURS, RELEVANCE

from wienervox.metrics import eer


def _inputs(job, *names):
    return [np.load(Path(job.folder, f"{name}.npy"), mmap_mode="r") for name in names]


def _within(pairs, limit):
    """Each named array is compared by its norm with the one that it should equal."""
    gaps = {name: np.linalg.norm(found - wanted) / np.linalg.norm(wanted) for name, (found, wanted) in pairs.items()}
    sentence = ", ".join(f"{name} {gap:.1e}" for name, gap in gaps.items())
    return f"differs by: {sentence} (limit {limit:g})", all(gap <= limit for gap in gaps.values())


def equal(job, row, side, found, ours):
    """A side's arrays against ours."""
    if side == OURS:
        return None
    return _within({name: (found[name], ours[name]) for name in found}, row.limit(side))


def _likelihood_ratios(job, offsets, cut):
    """log p(cut | offset) − log p(cut | 0) with the channel integrated out, for ``offsets`` (M, C, D), in float64."""
    counts, sums, channel = _inputs(job, "counts", "sums", "channel")
    weights, sums = np.repeat(counts[cut], sums.shape[2]), sums[cut].ravel().astype(float)
    loading, offsets = channel.reshape(len(sums), -1).astype(float), offsets.reshape(len(offsets), -1).astype(float)
    precision = np.eye(loading.shape[1]) + loading.T * weights @ loading
    left = np.vstack([sums, sums - weights * offsets]) @ loading
    explained = 0.5 * np.vecdot(left, np.linalg.solve(precision, left.T).T)
    return offsets @ sums - 0.5 * offsets**2 @ weights + explained[1:] - explained[0]


def full_likelihood(job, row, side, found, ours):
    """No peer has this score, so it is held to its formula."""
    offsets, counts = _inputs(job, "offsets", "counts")
    wanted = [_likelihood_ratios(job, offsets[: job.few], cut) / counts[cut].sum() for cut in range(job.few)]
    return _within({"scores from the formula in float64": (found["scores"][:, : job.few], np.transpose(wanted))}, 1e-3)


def _log_posterior(job, offsets):
    """The mean over the cuts of log p(offset | cut) − log p(0 | cut), under the prior V Vᵀ + I / relevance."""
    flat = offsets.reshape(len(offsets), -1).astype(float)
    voices = _inputs(job, "speaker")[0].reshape(flat.shape[1], -1).astype(float)
    along, gram = flat @ voices, voices.T @ voices + np.eye(voices.shape[1]) / RELEVANCE
    priors = -0.5 * RELEVANCE * (np.vecdot(flat, flat) - np.vecdot(along, np.linalg.solve(gram, along.T).T))
    return np.mean([prior + _likelihood_ratios(job, offsets[[cut]], cut)[0] for cut, prior in enumerate(priors)])


def most_probable(job, row, side, found, ours):
    """bob takes one step toward the most probable offset, so ours must be at least as probable."""
    value = _log_posterior(job, found["offsets"])
    return f"log posterior {value:.1f} a model", 0 < value <= _log_posterior(job, ours["offsets"]) + 1e-3


def no_more_errors(job, row, side, found, ours):
    """Each side trains its own model, and our EER must be no higher than a peer's on any list."""
    targets = _inputs(job, *(f"targets{number}" for number in range(len(job.trials))))
    theirs, own = (np.array(list(map(eer, each.values(), targets))) for each in (found, ours))
    return "EER " + ", ".join(f"{value:.2f} %" for value in theirs), side == ON_CPU or bool((own <= theirs).all())
