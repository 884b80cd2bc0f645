"""Reading every cut of a corpus once, to learn what it holds before a long job does."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from wienervox.arrays import Array
from wienervox.audio.reader import plan_shards, read_described
from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus, Cut
from wienervox.corpus.features import FeatureSource, read_features
from wienervox.corpus.reader import CorpusLike, read_corpus
from wienervox.corpus.text import TableLike
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.passes import check_speech
from wienervox.encoders.piece import AudioPiece
from wienervox.errors import AudioError
from wienervox.runtime.processes import map_audio

_RATE = 8000  # audio is compared at one rate
_SHARD_CUTS = 32


@dataclass(frozen=True)
class CheckReport:
    """What a corpus holds. Every count but ``cuts`` is of the usable cuts.

    ``hours`` is None unless the corpus is audio, and ``dimension`` is None if it is. ``rates`` and ``channels`` count
    cuts, and ``genders`` speakers. ``duplicates`` are groups of ids with identical content. ``unusable`` gives the
    cause for each id.
    """

    name: str
    kind: str
    cuts: int
    speakers: int
    speakers_with_one_cut: int
    speakers_with_several_sessions: int
    genders: dict[str, int]
    sessions: int
    unlabelled: int
    hours: float | None
    dimension: int | None
    rates: dict[int, int]
    channels: dict[int, int]
    duplicates: tuple[tuple[str, ...], ...]
    unusable: dict[str, str]


@dataclass(frozen=True, slots=True)
class _Finding:
    problem: str | None = None
    digest: bytes = b""
    length: int = 0  # samples at _RATE, or frames
    width: int = 0  # channels, or the dimension
    rate: int = 0


def check(
    corpus: CorpusLike,
    *,
    speakers: TableLike | None = None,
    pattern: str | None = None,
    allow_commands: bool = False,
) -> CheckReport:
    """Decode every cut, and report the corpus's size, its duplicates, and each unusable cut with its cause.

    Audio is unusable too if the default speech detection finds too little in it.

    Parameters
    ----------
    corpus
        Anything that ``read_corpus`` takes.
    speakers
        A file or DataFrame of 'cut speaker' or 'old-label speaker' rows, which overrides the labels.
    pattern
        Takes the labels from the files' names, as ``"{digit}_{speaker}_{take}.wav"`` does.
    allow_commands
        Let the commands in a Kaldi ``wav.scp`` run.

    Raises
    ------
    InputError
        If the corpus cannot be read. An unusable cut is no error.

    Examples
    --------
    >>> check("recordings", pattern="{digit}_{speaker}_{take}.wav").unusable  # doctest: +SKIP
    {}
    """
    corpus = read_corpus(corpus, speakers=speakers, pattern=pattern, allow_commands=allow_commands)
    if corpus.vectors is not None:
        return _summarize(corpus, [_measure([vector[None]]) for vector in corpus.vectors])
    plan = plan_shards(corpus.sources, _SHARD_CUTS)
    shards = [[corpus.cuts[index] for index in shard] for shard in plan]
    findings = [_Finding()] * len(corpus)
    for shard, results in zip(plan, map_audio(_check_shard, shards, FrontEnd(rate=_RATE), "Checking"), strict=True):
        for position, finding in results:
            findings[shard[position]] = finding
    return _summarize(corpus, _with_one_width(corpus, findings) if corpus.kind == "features" else findings)


def _check_shard(cuts: list[Cut], front_end: FrontEnd) -> list[tuple[int, _Finding]]:
    audio = [cut.source for cut in cuts if isinstance(cut.source, Source | Samples)]
    readings = read_described(audio, _RATE) if audio else ((i, None, _features(cut)) for i, cut in enumerate(cuts))
    results = []
    for position, recording, pieces in readings:
        try:
            finding = _measure(_with_speech(cuts[position], pieces, front_end) if audio else pieces)
        except AudioError as error:
            finding = _Finding(str(error))
        if recording is not None:
            finding = replace(finding, rate=recording.rate, width=recording.channels)
        results.append((position, finding))
    return results


def _with_speech(cut: Cut, pieces: Iterable[Array], front_end: FrontEnd) -> Iterator[Array]:
    frames = 0
    for samples in pieces:
        frames += int(AudioPiece(samples, _RATE).speech(front_end).sum())
        yield samples
    check_speech(cut.source, frames)


def _features(cut: Cut) -> Iterator[Array]:
    assert isinstance(cut.source, FeatureSource)
    yield read_features(cut.source)


def _measure(pieces: Iterable[Array]) -> _Finding:
    digest, length, width = hashlib.sha256(), 0, 0
    for piece in pieces:
        digest.update(piece.tobytes())
        length, width = length + len(piece), piece.shape[-1]
    return _Finding(None, digest.digest(), length, width)


def _with_one_width(corpus: Corpus, findings: list[_Finding]) -> list[_Finding]:
    widths = Counter(finding.width for finding in findings if not finding.problem)
    usual = max(widths, key=widths.__getitem__, default=0)
    return [
        finding
        if finding.problem or finding.width == usual
        else _Finding(f"{cut.source} has {finding.width} features a frame, but most have {usual}. Compute all alike.")
        for cut, finding in zip(corpus.cuts, findings, strict=True)
    ]


def _summarize(corpus: Corpus, findings: list[_Finding]) -> CheckReport:
    usable = [(cut, finding) for cut, finding in zip(corpus.cuts, findings, strict=True) if not finding.problem]
    labelled = [cut for cut, _ in usable if cut.speaker is not None]
    cut_counts = Counter(cut.speaker for cut in labelled)
    sessions = {(cut.speaker, cut.session) for cut in labelled if cut.session is not None}
    genders = {cut.speaker: cut.gender for cut in labelled if cut.gender}
    copies: defaultdict[bytes, list[str]] = defaultdict(list)
    for cut, finding in usable:
        copies[finding.digest].append(cut.id)
    is_audio = corpus.kind == "audio"
    audio = [finding for _, finding in usable if is_audio]
    return CheckReport(
        name=corpus.name,
        kind=corpus.kind,
        cuts=len(corpus),
        speakers=len(cut_counts),
        speakers_with_one_cut=sum(count == 1 for count in cut_counts.values()),
        speakers_with_several_sessions=sum(count > 1 for count in Counter(who for who, _ in sessions).values()),
        genders=dict(sorted(Counter(genders.values()).items())),
        sessions=len(sessions),
        unlabelled=len(usable) - len(labelled),
        hours=sum(finding.length for finding in audio) / _RATE / 3600 if is_audio else None,
        dimension=usable[0][1].width if usable and not is_audio else None,
        rates=dict(sorted(Counter(finding.rate for finding in audio).items())),
        channels=dict(sorted(Counter(finding.width for finding in audio).items())),
        duplicates=tuple(tuple(ids) for ids in copies.values() if len(ids) > 1),
        unusable={cut.id: found.problem for cut, found in zip(corpus.cuts, findings, strict=True) if found.problem},
    )
