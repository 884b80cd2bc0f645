"""Running encoders over cuts. Every row is made by ``_encode_shard``, whether for one recording or for a corpus."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from wienervox.arrays import Array
from wienervox.encoders.base import Add, AnyEncoder
from wienervox.encoders.encoded import GENDERS, Encoded
from wienervox.encoders.piece import Piece
from wienervox.encoders.sources import AnySource, Cuts, SourceCuts, StoredCuts, shard_sources
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.encoders.store import FileShard, Store, writing_shard
from wienervox.errors import AudioError, InsufficientSpeechError, ModelError
from wienervox.progress import stage
from wienervox.runtime.device import on_numpy
from wienervox.runtime.parallel import map_shards, map_threads, slices, stop_if_abandoned
from wienervox.runtime.processes import map_audio
from wienervox.storage.work import Work, make_key

if TYPE_CHECKING:
    from wienervox.corpus.corpus import Corpus

Problems: TypeAlias = dict[int, AudioError]  # why each unusable cut is so, by its number

SHORTEST_CUT = 0.1  # seconds of speech. The shortest words last this long, and can be trained on and enrolled
SHORTEST_SIDE = 0.4  # seconds of speech that a test, or all the cuts of an enrollment together, need for a score
_TYPICAL_FRAMES = 1500  # in a cut, for judging the size of a job before it is read
_STORED_CUTS = 32  # in a shard of cuts whose frames are stored


def too_little_speech(name: object, frames: float, needed: float) -> InsufficientSpeechError:
    """The error for what has only that many ``frames`` of speech, where ``needed`` seconds are."""
    return InsufficientSpeechError(
        f"{name} has {frames / FRAME_RATE:.2f} s of speech, and at least {needed} s is needed. Silence, noise, tones, "
        "music and sounds with no voice do not count. Give a few seconds of speech."
    )


def check_speech(name: object, frames: int) -> None:
    """Raise ``InsufficientSpeechError`` if a cut with that many ``frames`` of speech is of no use at all."""
    if frames < SHORTEST_CUT * FRAME_RATE:
        raise too_little_speech(name, frames, SHORTEST_CUT)


@dataclass(frozen=True, eq=False)
class _Pass:
    """What all the shards of a pass share. Without ``work`` the rows stay in memory."""

    encoders: tuple[AnyEncoder, ...]
    work: Work | None
    job_frames: float


def _add_cut(cuts: Cuts, cut: int, pieces: Iterator[Piece], job: _Pass, adders: Sequence[Add]) -> int:
    """Encode one cut's pieces, hand them to the ``adders``, and return its frames of speech."""

    def encode(piece: Piece) -> tuple[list[Array], list[int]]:
        try:
            encoded = [encoder.encode(piece) for encoder in job.encoders]
        except AudioError as error:
            raise type(error)(f"{cuts.name(cut)}: {error}") from None
        return encoded, [int(piece.speech(encoder.front_end).sum()) for encoder in job.encoders]

    frames = np.zeros(len(job.encoders), int)
    # A long cut by itself gets all the threads. Closing ends them, where a traceback would keep them.
    with closing(map_threads(encode, pieces)) as results:  # type: ignore[type-var]
        for encoded, counts in results:
            stop_if_abandoned()
            frames += counts
            for add, own in zip(adders, encoded, strict=True):
                add(cut, own)
    check_speech(cuts.name(cut), frames.min())
    return int(frames[0])


def _encode_shard(cuts: Cuts, job: _Pass) -> tuple[list[Store], Array, Problems]:
    """A store for each encoder, the cuts' frames of speech, and their problems. Finished work is not done again."""
    work, encoders = job.work, job.encoders
    key = make_key("index", cuts.stamp(), [encoder.key for encoder in encoders], work.coarse) if work else ""
    files = [
        FileShard(work, make_key(each.gives, key, number), work.coarse and each.gives != "vectors") if work else None
        for number, each in enumerate(encoders)
    ]
    index, writers = work and work.load_json(key), []
    if not index or not all(
        file and file.holds(sum(length for _, length in places), encoder.layout)
        for file, places, encoder in zip(files, index["places"], encoders, strict=True)
    ):
        index, adders = {"frames": [0] * len(cuts), "problems": []}, []
        with ExitStack() as stack:
            for encoder, file in zip(encoders, files, strict=True):
                writers.append(stack.enter_context(writing_shard(encoder.layout, len(cuts), file)))
                adders.append(stack.enter_context(encoder.collecting(writers[-1].write, len(cuts), job.job_frames)))
            for cut, pieces in cuts.pieces(encoders[0].rate):
                try:
                    index["frames"][cut] = _add_cut(cuts, cut, pieces, job, adders)
                except AudioError as error:
                    index["problems"].append((cut, isinstance(error, InsufficientSpeechError), str(error)))
        index["places"] = [writer.places.tolist() for writer in writers]
        if work:
            work.save_json(key, index)
    stores = [
        Store(encoder.layout, (file or writers[number].in_memory(),), np.insert(index["places"][number], 0, 0, axis=1))
        for number, (encoder, file) in enumerate(zip(encoders, files, strict=True))
    ]
    problems = {cut: (InsufficientSpeechError if scant else AudioError)(why) for cut, scant, why in index["problems"]}
    return stores, np.array(index["frames"]), problems


def _gather(
    job: _Pass, results: Iterable[tuple[list[Store], Array, Problems]], shards: Sequence[Sequence[int]]
) -> tuple[Encoded, Problems]:
    """The results for ``shards``, which list the numbers of their cuts, in the order of those numbers."""
    stores, frames, problems = zip(*results, strict=True)
    keys, order = [encoder.key for encoder in job.encoders], np.argsort(np.concatenate(shards))
    joined = {key: Store.joined(own) for key, own in zip(keys, zip(*stores, strict=True), strict=True)}
    failed = {shard[cut]: error for shard, own in zip(shards, problems, strict=True) for cut, error in own.items()}
    cuts = Encoded(joined, np.concatenate(frames), np.zeros(len(order), np.int8))
    return cuts.select(order), dict(sorted(failed.items()))


def encode_sources(
    sources: Sequence[AnySource], encoders: Sequence[AnyEncoder], work: Work | None = None, label: str = "Encoding"
) -> tuple[Encoded, Problems]:
    """Read cuts of audio or features once, for all of ``encoders``.

    Parameters
    ----------
    sources
        At least one cut.
    encoders
        They must take the kind of ``sources``, and audio at one rate.
    work
        Where the rows are kept, in shards that helper processes or a cluster make and that a later run finds again.
        Without it they are made in this process, and stay in memory.
    label
        The name of the stage, for the progress bar and the report.

    Returns
    -------
    Encoded
        A row for every source. That of an unusable cut means nothing, and its ``frames`` are 0.
    Problems
        The error of each unusable cut.
    """
    job = _Pass(tuple(encoders), work, len(sources) * _TYPICAL_FRAMES * len(encoders))
    if work is None:
        return _gather(job, [_encode_shard(SourceCuts(sources), job)], [range(len(sources))])
    shards = shard_sources(sources)
    with stage(label.lower()):
        tasks = [SourceCuts([sources[cut] for cut in shard]) for shard in shards]
        return _gather(job, map_audio(_encode_shard, tasks, job, label), shards)


def encode_further(cuts: Encoded, encoders: Sequence[AnyEncoder], work: Work) -> Encoded:
    """``cuts`` under ``encoders`` too. Those that it lacks are computed from its rows under their ``base``."""
    cuts = replace(cuts, derived=dict(cuts.derived))
    for encoder in (each for each in encoders if each.key not in cuts.stores):
        frames, parts = cuts.stores[encoder.base.key], slices(len(cuts), _STORED_CUTS)
        job = _Pass((encoder,), work, int(frames.lengths.sum()))
        with stage("statistics"):
            tasks = [StoredCuts(frames.select(part), encoder.front_end) for part in parts]
            shards = [range(part.start, part.stop) for part in parts]
            cuts |= _gather(job, map_shards(_encode_shard, tasks, job, "Statistics"), shards)[0]
    return cuts


def check_corpus(corpus: "Corpus", encoder: AnyEncoder) -> None:
    """Raise ``ModelError`` unless ``corpus`` holds what a model with that ``encoder`` was trained on."""
    if corpus.kind != (kind := encoder.takes):
        raise ModelError(
            f"This model was trained on {kind} and {corpus.name} holds {corpus.kind}. "
            f"Give it {kind} made the same way, or train a model on {corpus.kind}."
        )
    if corpus.vectors is not None and corpus.vectors.shape[1] != encoder.numbers:
        raise ModelError(
            f"This model takes embeddings of {encoder.numbers} dimensions and those of {corpus.name} "
            f"have {corpus.vectors.shape[1]}. Use the extractor that made its training embeddings."
        )


def first_pass(encoders: Sequence[AnyEncoder]) -> list[AnyEncoder]:
    """The encoders to run on the audio itself for ``encoders``. The processes that decode do not use a GPU."""
    return list({each.key: each for each in (encoders if on_numpy() else [own.base for own in encoders])}.values())


def encode_corpus(
    corpus: "Corpus", encoders: Sequence[AnyEncoder], work: Work, label: str = "Encoding"
) -> tuple[Encoded, Problems]:
    """``encode_sources`` for a corpus of any kind, with its genders. Raises ``ModelError`` for the wrong kind."""
    check_corpus(corpus, encoders[0])
    genders = np.array([GENDERS[cut.gender] for cut in corpus.cuts], np.int8)
    if corpus.vectors is not None:
        empty = np.flatnonzero(~corpus.vectors.any(axis=1)).tolist()
        cuts = Encoded({encoders[0].key: Store.of_arrays([corpus.vectors])}, np.ones(len(corpus), int), genders)
        return cuts, dict.fromkeys(empty, AudioError("Its embedding is all zeros."))
    cuts, problems = encode_sources(corpus.sources, first_pass(encoders), work, label)
    return replace(encode_further(cuts, encoders, work), genders=genders), problems
