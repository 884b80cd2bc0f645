"""``diarize``: the voices of some recordings, their names, and the files that show them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import NamedTuple, Protocol

from wienervox.audio.reader import probe
from wienervox.audio.source import Samples, Source
from wienervox.diarization.spoken import Voice, find_voices, whole_file
from wienervox.encoders.base import AnyEncoder
from wienervox.errors import InputError
from wienervox.model.model import Model
from wienervox.progress import log, stage, track
from wienervox.recognizer.facade.trained import PathLike
from wienervox.recognizer.voiceprint import counted, window_encoder
from wienervox.report.timeline import Lane, Timeline, clock, render_timelines
from wienervox.runtime.parallel import map_threads
from wienervox.storage.atomic import write_bytes
from wienervox.storage.outputs import check_output, check_output_folder

MOST_SPEAKERS = 100  # that can be asked for; a block of a few minutes has too few windows to tell more apart
SCORED_SECONDS = 120  # of a voice are scored, from its longest turns. They are the purest, and more adds nothing
_PAGE = "report.html"


class _Candidate(Protocol):
    @property
    def llr(self) -> float | None: ...


class _Identified(Protocol):
    @property
    def speaker(self) -> str | None: ...
    @property
    def candidates(self) -> Sequence[_Candidate]: ...


class Namer(Protocol):
    """What diarization needs of a ``Gallery``."""

    def identify(self, audio: Source | Samples) -> _Identified:
        """Who of its speakers the voice is, if anyone."""


class Turn(NamedTuple):
    """One ``speaker`` talks from ``start`` to ``end``, in seconds of the file, on a ``channel`` that counts from 1."""

    start: float
    end: float
    speaker: str
    channel: int


@dataclass(frozen=True, eq=False)
class Speaker:
    """One voice of a recording.

    Attributes
    ----------
    name
        ``speaker1`` and so on in the order of first speaking, which means nothing in another recording; or a gallery's.
    llr
        The natural-log likelihood ratio for a gallery's name, and otherwise None.
    channel
        It counts from 1, and is 1 for a mix.
    voice
        Has the ``turns`` (P, 2), their ``seconds``, and their ``spans`` as ``path@START-END,...``.
    """

    name: str
    llr: float | None
    channel: int
    voice: Voice


def _one_word(name: str) -> str:
    """RTTM's fields are separated by spaces."""
    return re.sub(r"\s", "_", name)


def _stem(source: Source | Samples) -> str:
    if not isinstance(source, Source) or (source.data is not None and not Path(source.path).suffix):
        return "audio"
    return Path(source.path).stem


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """The ``speakers`` of one ``source``, whose file lasts that many ``seconds``."""

    source: Source | Samples
    seconds: float
    speakers: tuple[Speaker, ...]

    @property
    def turns(self) -> list[Turn]:
        """Every turn, in the order of their starts."""
        return sorted(
            Turn(start, end, each.name, each.channel)
            for each in self.speakers
            for start, end in each.voice.turns.tolist()
        )

    @property
    def rttm(self) -> str:
        """The turns as the lines of an RTTM file. A space in a name becomes an underscore."""
        name = _one_word(_stem(self.source))
        return "".join(
            f"SPEAKER {name} {channel} {start:.3f} {end - start:.3f} <NA> <NA> {_one_word(speaker)} <NA> <NA>\n"
            for start, end, speaker, channel in self.turns
        )

    @property
    def timeline(self) -> Timeline:
        """What the page shows of it."""
        lanes = [Lane(each.name, each.llr, each.channel, each.voice.turns, each.voice.spans) for each in self.speakers]
        return Timeline(str(self.source), self.seconds, lanes)

    def __repr__(self) -> str:
        timeline, width = self.timeline, max((len(each.name) for each in self.speakers), default=0)
        lines = [f"{self.source}: {counted(len(self.speakers), 'speaker')} in {clock(self.seconds)}"]
        for lane in timeline.lanes:
            line = f"  {lane.name:<{width}} {clock(lane.seconds):>8} {lane.seconds / timeline.speech:>5.0%}"
            lines.append(f"{line}  {timeline.remarks(lane)}".rstrip())
        return "\n".join(lines)


def _paths(folder: PathLike, sources: Sequence[Source | Samples]) -> list[Path]:
    """Each recording's RTTM file. Some file systems take names that differ in case for one."""
    seen: dict[str, Source | Samples] = {}
    for source in sources:
        if (stem := _stem(source).casefold()) in seen:
            raise InputError(
                f"{seen[stem]} and {source} would both be written to {_stem(source)}.rttm. Diarize them into different "
                "folders. For both sides of a call, give the file once, without a channel."
            )
        seen[stem] = source
    return [Path(folder, f"{_stem(source)}.rttm") for source in sources]


def check_outputs(folder: PathLike, sources: Sequence[Source | Samples], inputs: object, force: bool) -> None:
    """Raise ``InputError`` if the files for ``sources`` in ``folder`` would destroy ``inputs`` or anything else."""
    check_output_folder(folder)
    check_output(Path(folder, _PAGE), "report", [sources, inputs], force=force, landmark="Who spoke when")
    marks = _earlier_marks(folder)
    for path in _paths(folder, sources):
        check_output(path, "rttm", [sources, inputs], force=force)
        # RTTM has no room for a signature, and people keep their reference turns under the same names.
        if not force and path.exists() and path.stat().st_size and _mark(path.read_bytes()) not in marks:
            raise InputError(
                f"{path} exists, and is not as diarize wrote it: it may hold reference or corrected turns. Choose "
                "another folder, or overwrite it with --force (force=True in Python)."
            )


def _mark(rttm: bytes) -> str:
    """What the page records of each RTTM file that diarize has written in its folder."""
    return hashlib.sha256(rttm).hexdigest()[:16]


def _earlier_marks(folder: PathLike) -> set[str]:
    page = Path(folder, _PAGE)
    found = page.is_file() and re.search(r'data-rttm="([^"]*)"', page.read_text("utf-8", "replace"))
    return set(found[1].split()) if found else set()


class Diarization(tuple[Recording, ...]):
    """The ``Recording`` of each source, in the order in which they were given."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write ``STEM.rttm`` for each recording, and ``report.html``. With a gallery's names they are private.

        Parameters
        ----------
        folder
            Where to write. It is made if it is missing.
        force
            Replace files there even if they are of another kind. A recording is never replaced.

        Raises
        ------
        InputError
            If two recordings have one stem or, without ``force``, a file there is not an earlier result.
        """
        sources = [each.source for each in self]
        check_outputs(folder, sources, (), force)
        contents = [each.rttm.encode(errors="backslashreplace") for each in self]
        page = render_timelines(
            [each.timeline for each in self], sorted({*_earlier_marks(folder), *map(_mark, contents)})
        )
        named = any(speaker.llr is not None for each in self for speaker in each.speakers)
        paths = [*_paths(folder, sources), Path(folder, _PAGE)]
        for path, content in zip(paths, [*contents, page.encode(errors="backslashreplace")], strict=True):
            write_bytes(path, content, private=named)


def _diarize_one(encoder: AnyEncoder, source: Source | Samples, count: int | None, gallery: Namer | None) -> Recording:
    speakers = []
    for number, (channel, voice) in enumerate(find_voices(encoder, source, count), 1):
        found = None if gallery is None else gallery.identify(voice.audio(encoder, SCORED_SECONDS))
        if found is not None and found.speaker is not None:
            speakers.append(Speaker(found.speaker, found.candidates[0].llr, channel + 1, voice))
        else:
            speakers.append(Speaker(f"speaker{number}", None, channel + 1, voice))
    return Recording(source, probe(whole_file(source)).seconds, tuple(speakers))


def diarize(
    model: Model, sources: Sequence[Source | Samples], speakers: int | None, gallery: Namer | None
) -> Diarization:
    """What ``Recognizer.diarize`` returns."""
    if speakers is not None and not (isinstance(speakers, Integral) and 1 <= speakers <= MOST_SPEAKERS):
        raise InputError(f"The number of speakers is {speakers!r}. Give 1 to {MOST_SPEAKERS}, or leave it out.")
    if gallery is not None and not hasattr(gallery, "identify"):
        raise InputError(f"The gallery cannot be of type {type(gallery).__name__}. Give Gallery(path, model).")
    encoder = window_encoder(model)
    for source in sources[1:]:
        probe(source)  # a missing file is refused before hours of work
    with stage("diarizing"):
        results = map_threads(lambda source: _diarize_one(encoder, source, speakers, gallery), sources)
        found = Diarization(track(results, "Diarizing", len(sources)))
    for each in found:
        if not each.speakers:
            log.warning("%s holds no speech.", each.source)
        elif speakers and len(each.speakers) != speakers:
            cause = "each channel with speech has one" if len(each.speakers) > speakers else "it has too little speech"
            log.warning("%s got %s, since %s.", each.source, counted(len(each.speakers), "speaker"), cause)
    return found
