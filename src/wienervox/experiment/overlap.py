"""Whether training and evaluation share speakers or recordings, which would flatter every result."""

import filecmp
import hashlib
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from wienervox.audio.source import Samples, Source
from wienervox.corpus.corpus import Corpus

_SAMPLE_BYTES = 4096


def describe_overlap(training: Corpus, evaluation: Corpus) -> list[str]:
    """A warning for shared speakers and one for shared recordings, copies included; none if the corpora are apart."""
    warnings = []
    speakers = {cut.speaker for cut in evaluation.cuts if cut.speaker}
    if shared := sorted(speakers.intersection(cut.speaker for cut in training.cuts)):
        warnings.append(
            f"{len(shared):,} of the {len(speakers):,} speakers of {evaluation.name}, such as {shared[0]!r}, are also "
            f"in {training.name}, so results are optimistic. Remove them from one, or rename them if they are "
            "different people."
        )
    known, wanted = set(_recordings(training)), _recordings(evaluation)
    copies = _copies(*({key for key in keys if isinstance(key, Path)} for keys in (known, wanted)))
    if cuts := [cut.id for cut, key in zip(evaluation.cuts, wanted, strict=True) if key in known or key in copies]:
        warnings.append(
            f"{len(cuts):,} of the {len(evaluation):,} cuts of {evaluation.name}, such as {cuts[0]!r}, come from "
            f"recordings that are also in {training.name}, so results are optimistic. Remove them from one."
        )
    return warnings


def _recordings(corpus: Corpus) -> list[Hashable]:
    """For each cut, a value that is equal for cuts of one recording: its file, or a digest of its numbers."""
    if corpus.vectors is not None:
        return [hashlib.blake2b(vector.tobytes()).digest() for vector in corpus.vectors]
    return [
        Path(source.path)
        if isinstance(source, Source) and not source.is_command
        else hashlib.blake2b(source.samples.tobytes()).digest()
        if isinstance(source, Samples)
        else source
        for source in corpus.sources
    ]


def _copies(known: set[Path], wanted: set[Path]) -> set[Path]:
    """The wanted files that have the bytes of a known one. Only files of equal size are opened, and first in part."""
    sizes: dict[int, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((known, wanted - known)):
        for path in paths:
            with suppress(OSError):  # a missing file is reported when its cut is read
                sizes[path.stat().st_size][side].append(path)
    copies = set()
    for size, (originals, candidates) in sizes.items():
        if originals and candidates:
            alike = defaultdict(list)
            for path in originals:
                alike[_middle(path, size)].append(path)
            for path in candidates:
                with suppress(OSError):
                    if any(filecmp.cmp(path, other, shallow=False) for other in alike[_middle(path, size)]):
                        copies.add(path)
    return copies


def _middle(path: Path, size: int) -> int | None:
    with suppress(OSError), path.open("rb") as file:
        file.seek(size // 2)
        return hash(file.read(_SAMPLE_BYTES))
    return None
