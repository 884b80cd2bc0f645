"""Estimates of memory and disk, so that a job that cannot fit is refused before it starts.

They count the large float32 arrays and files. C Gaussians, D features, rank R, P = R (R + 1) / 2.
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wienervox.arrays import Array, find_all
from wienervox.audio.reader import probe
from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus
from wienervox.corpus.features import FeatureSource, read_features
from wienervox.encoders.base import AnyEncoder
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.feature_frames import FeatureFrames
from wienervox.encoders.passes import check_corpus, encode_sources
from wienervox.encoders.sources import Augmented
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.errors import AudioError, ResourceError
from wienervox.model.model import Model
from wienervox.model.trial_blocks import MODEL_NUMBERS
from wienervox.progress import log
from wienervox.runtime.machine import usable_memory
from wienervox.runtime.parallel import job_count, map_threads
from wienervox.runtime.processes import HELPER_BYTES, helper_count
from wienervox.storage.work import Work
from wienervox.subspace import Covariance
from wienervox.subspace.posterior import cuts_per_block

_FLOAT = 4  # bytes
_PROGRAM = 300e6  # Python, its libraries and small arrays
_PER_CUT = 1500  # its names, labels and places
_SAMPLED, _DECODED = 32, 60  # the cuts that stand for a corpus, and the seconds of each that are listened to
_WORTH_TELLING = 1e9  # bytes; a smaller job is neither announced nor estimated closely


@dataclass(frozen=True)
class Needs:
    """The peak ``memory``, and the ``disk`` space of the work folder, in bytes."""

    memory: float
    disk: float

    @classmethod
    def of(cls, cuts: int, in_memory: float, on_disk: float) -> "Needs":
        """The needs of a job on that many ``cuts``, which holds that many float32 ``in_memory`` and ``on_disk``.

        Its helper processes end before its large arrays are made, so only the larger of the two counts.
        """
        peak = max(_FLOAT * in_memory, HELPER_BYTES * helper_count(cuts))
        return cls(_PROGRAM + _PER_CUT * cuts + peak, _FLOAT * on_disk)


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def check_memory(what: str, needed: float, remedy: str) -> None:
    """Refuse ``what`` if it needs more bytes than this process may use."""
    if needed > (memory := usable_memory()):
        raise ResourceError(f"{what} needs about {_amount(needed)} of memory, and has {_amount(memory)}. {remedy}")


def check_needs(
    what: str, estimate: Callable[[Array], Needs], corpus: Corpus, front_end: FrontEnd | None, work: Work, remedy: str
) -> None:
    """Raise ``ResourceError`` for a job that memory or the work folder's disk cannot hold.

    Parameters
    ----------
    what
        What messages call the job.
    estimate
        The job's needs, given the frames of speech in each of a few cuts of ``corpus``.
    corpus, front_end
        If the job is large, a sample of the cuts is listened to with this front end. Otherwise all their audio is
        taken for speech.
    work
        What this folder holds already counts toward the disk space.
    remedy
        What to do about too little memory.
    """
    if not corpus.sources:
        return
    free, needs = shutil.disk_usage(work.folder).free, estimate(sample_lengths(corpus, None))
    if needs.memory < min(_WORTH_TELLING, usable_memory()) and needs.disk < min(_WORTH_TELLING, free):
        return
    if front_end is not None:
        needs = estimate(sample_lengths(corpus, front_end))
    check_memory(what, needs.memory, remedy)
    if (more := needs.disk - work.size()) > free:
        raise ResourceError(
            f"{what} needs about {_amount(more)} more in {work.folder}, where {_amount(free)} is free. "
            "Free some space, or give --work a folder on a larger disk."
        )
    log.info("%s should take about %s of memory and %s of disk.", what, _amount(needs.memory), _amount(needs.disk))


def sample_lengths(corpus: Corpus, front_end: FrontEnd | None) -> Array:
    """The frames in each of a few cuts: those that ``front_end`` takes for speech, or without one all of them."""

    def measure(source: Source | Samples | FeatureSource) -> float:
        try:
            if isinstance(source, FeatureSource):
                return len(read_features(source))
            seconds = probe(source).seconds
        except AudioError:
            return 0
        if front_end is None:
            return seconds * FRAME_RATE
        start, _ = encode_sources([Augmented(source, _DECODED)], [FeatureFrames(front_end, front_end.dimension)])
        return float(start.frames[0] * max(seconds / _DECODED, 1))

    sources = corpus.select(np.random.default_rng(0).permutation(len(corpus))[:_SAMPLED]).sources
    return np.array(list(map_threads(measure, sources)))


def total_frames(lengths: Array, cuts: int, augmented: Array) -> float:
    """The frames of that many ``cuts`` like the sampled ``lengths``, and of ``augmented`` ones of those seconds."""
    return float(np.mean([length * cuts + np.minimum(augmented * FRAME_RATE, length).sum() for length in lengths]))


def posterior_numbers(shape: tuple[int, ...], rank: int, cuts: int) -> int:
    """What posteriors hold beside the loading: its Gram matrices, and a block of cuts with their precisions."""
    packed = rank * (rank + 1) // 2
    return shape[0] * packed + min(cuts_per_block(rank), cuts) * (packed + shape[0] * shape[1])


def estimate_use(model: Model, encoders: Sequence[AnyEncoder], cuts: int, frames: float) -> Needs:
    """What applying ``model`` takes, if that many ``cuts`` and ``frames`` are stored under ``encoders``."""
    in_memory = sum({id(array): array.size for array in find_all(np.ndarray, model)}.values())
    for subspace in {each for each in find_all(Covariance, model) if each.rank}:
        in_memory += posterior_numbers(subspace.loading.shape, subspace.rank, cuts)
    forms = [branch.enrolls for branch in model.branches]
    in_memory += min(MODEL_NUMBERS, cuts * sum(form.numbers for form in forms))
    in_memory += sum(2 * job_count() * min(form.batch, cuts) * form.numbers for form in forms)  # the threads' tests
    return Needs.of(cuts, in_memory, sum(encoder.stored_numbers(cuts, frames) for encoder in encoders))


def check_use(model: Model, encoders: Sequence[AnyEncoder], corpus: Corpus, work: Work, augmented: Array) -> None:
    """``check_needs`` for ``estimate_use`` on ``corpus``, and on ``augmented`` cuts of at most those seconds."""

    def estimate(lengths: Array) -> Needs:
        return estimate_use(
            model, encoders, len(corpus) + len(augmented), total_frames(lengths, len(corpus), augmented)
        )

    check_corpus(corpus, encoders[0])
    listener = next((encoder.front_end for encoder in encoders if encoder.gives == "frames"), None)
    check_needs("This job", estimate, corpus, listener, work, "Try fewer --jobs.")
