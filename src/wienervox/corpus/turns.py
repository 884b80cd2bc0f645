"""RTTM files, Audacity's labels and Praat's TextGrids: the speakers' turns in the recordings that lie beside them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from wienervox.audio.source import AUDIO_EXTENSIONS
from wienervox.corpus.cut_table import COLUMNS
from wienervox.corpus.tables import find_header, read_fields, refuse_rows, text_table
from wienervox.corpus.text import TextFile
from wienervox.errors import InputError
from wienervox.progress import log

_Turn = tuple[int, str, str, str | None]  # its line, start, end and speaker

_RTTM_LINE = re.compile(r"\s*SPEAKER\s+\S.*\s\S+\s+-?[\d.,]+\s+-?[\d.,]+\s+\S+\s+\S+\s+\S", re.IGNORECASE)
_OTHER_RTTM_LINES = (
    r"^([;#]|(SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P)$)"
)
_LABEL_LINE = re.compile(r"\s*({0})\s+({0})(?:\s+(.*?))?\s*".format(r"\d[\d.,:]*(?:[eE][-+]?\d\d?)?"))
_NUMBERED_SPEAKER = r"(?i)^(speaker|spkr?)[ _-]?(\d{1,2}|[a-z])$"  # diarizers number them anew in every recording

# Praat's files are a series of texts in quotes and numbers; all else, such as "xmin =" or "! note", is a comment.
_PRAAT_VALUE = re.compile(r'"((?:[^"]|"")*+)"|(?<![^\s=])(-?\d[\d.eE+-]*)|!.*')
_TIER_OF_SPEAKERS = re.compile(r"(speaker|spkr?|talker|turn)s?([ _-]?(ids?|labels?|names?|turns?))?|who|diari[sz]ation")
_TIER_OF_DETAILS = re.compile(r"\b(word|phone|phoneme|syllable|comment|note|translation|noise|event|tone)s?\b")
_TIER_OF_TEXT = re.compile(r"(transcript|transcription|text|utterance|sentence|phrase|ortho|orthography|silence)s?")
_LIKE_A_NAME = re.compile(r"[\w#'-]+(\.? [A-Z\d][\w'-]*){0,2}")
_PAUSES = frozenset({"", "sil", "<sil>", "silent", "silence", "pause"})


def read_turns(file: TextFile) -> pl.DataFrame | None:
    """The turns as a table of cuts, in which each recording is a session; None if ``file`` is of another kind."""
    path = Path(str(file.path))
    stem = Path(path.name.removesuffix(".gz")).stem
    if any(map(_RTTM_LINE.match, file.head)):
        table = _read_rttm(file)
    else:
        if any("ooTextFile" in line or "TextGrid text file" in line for line in file.head[:3]):
            turns = _read_textgrid(file)
        elif first := _first_label(file):
            turns = list(_read_labels(file, first))
        else:
            return None
        table = text_table(turns, ["start", "end", "speaker"]).with_columns(session=pl.lit(stem))
        table = table.filter(pl.col("start") != pl.col("end"))  # a label of a point in time holds no audio
    files = _recordings_beside(path, stem, table["session"].unique().sort().to_list())
    table = table.with_columns(path=table["session"].replace(files))
    session = pl.col("path").str.replace(r"\.\w+$", "")
    numbered = pl.col("speaker").str.contains(_NUMBERED_SPEAKER)
    return table.with_columns(
        session=session,
        speaker=pl.when(numbered).then(session + "/" + pl.col("speaker")).otherwise("speaker"),
    )


def _recordings_beside(path: Path, stem: str, names: list[str]) -> dict[str, str]:
    """The file of each recording. The only recording of an RTTM file may also have the name of that file."""
    files = defaultdict(list)
    for file in sorted(path.parent.iterdir()):
        if file.suffix.lower()[1:] in AUDIO_EXTENSIONS:
            files[file.stem].append(file.name)
            files[file.name].append(file.name)
    found = {name: files[name] or (files[stem] if len(names) == 1 else []) for name in names}
    for name, candidates in found.items():
        if len(candidates) != 1:
            there = f"both {candidates[0]} and {candidates[1]} are" if candidates else "no audio file of that name is"
            raise InputError(
                f"{path} has the turns of the recording '{name}', but {there} beside it. "
                f"Keep one recording in its folder, named like {name}.wav."
            )
    return {name: candidates[0] for name, candidates in found.items()}


def _read_rttm(file: TextFile) -> pl.DataFrame:
    kind = pl.col("fields").list.first().str.to_uppercase()
    is_title = (pl.col("fields").list.len() < 8) & (kind != "SPEAKER")
    rows = read_fields(file).filter(~(is_title | kind.str.contains(_OTHER_RTTM_LINES)))
    reason = (
        "should be 'SPEAKER recording channel start duration <NA> <NA> speaker <NA> <NA>', with no space in a name."
    )
    shifted = rows["fields"].list.get(8, null_on_oob=True).str.contains(r"(?i)^(<NA>|[\d.,]+)$").not_()
    whole = rows.select(pl.col("fields").list.len().is_between(8, 10) & (kind == "SPEAKER")).to_series()
    refuse_rows(rows, ~whole | shifted, "text", file.path, reason)
    places = {"session": 1, "channel": 2, "start": 3, "duration": 4, "speaker": 7}
    table = rows.select(
        "line", **{name: pl.col("fields").list.get(at).replace("<NA>", None) for name, at in places.items()}
    )
    # Tools write channel 1 for a mix of all channels too, so it names a side only beside another channel.
    has_sides = (~pl.col("channel").is_in(["0", "1"])).any().over("session")
    has_audio = pl.col("duration").cast(pl.Float64, strict=False).ne_missing(0)
    refuse_rows(table, table["start"].is_null() | table["duration"].is_null(), "session", file.path, "lacks a time.")
    return table.with_columns(pl.when(has_sides).then("channel")).filter(has_audio)


def _first_label(file: TextFile) -> int | None:
    """The line of the first of Audacity's labels; None if there is none, or if a table's header comes before it."""
    first = next((number for number, line in enumerate(file.head, 1) if _LABEL_LINE.fullmatch(line)), None)
    header = find_header(file, COLUMNS, ["path"]) if first else None
    return None if first and header and header.skip < first else first


def _read_labels(file: TextFile, first: int) -> Iterator[_Turn]:
    for line, text in read_fields(file).select("line", "text").iter_rows():
        if label := _LABEL_LINE.fullmatch(text):
            yield line, label[1], label[2], label[3]
        elif line < first and not re.search(r"(^|\t)[\d-]", text):
            continue  # a title
        elif not text.startswith("\\"):  # such a line gives the frequencies of the label above it
            raise InputError(f"{file.path}, line {line}: {text[:80]!r} is not a label. Write 'start end speaker'.")


def _read_textgrid(file: TextFile) -> list[_Turn]:
    """One tier's texts name the speakers, or else each tier is the speaker whom its name gives."""
    tiers = [(name, turns) for name, turns in _interval_tiers(file) if turns]
    of_speakers = [tier for tier in tiers if _TIER_OF_SPEAKERS.fullmatch(tier[0].lower())]
    chosen = of_speakers or [tier for tier in tiers if not _TIER_OF_DETAILS.search(tier[0].lower().replace("_", " "))]
    named = [tier for tier in chosen if not _TIER_OF_TEXT.fullmatch(tier[0].lower())]
    if not named or len(of_speakers) > 1:
        raise InputError(
            f"Cannot tell who speaks in {file.path}, whose tiers with text are: "
            f"{', '.join(name for name, _ in tiers) or 'none'}. Give each speaker a tier of that name, or name one "
            "tier 'speaker' and write the names in its intervals."
        )
    if of_speakers or (len(named) == 1 and all(_LIKE_A_NAME.fullmatch(str(turn[3])) for turn in named[0][1])):
        log.info(f"Taking the texts of the tier '{named[0][0]}' in {file.path} as speakers.")
        return named[0][1]
    log.info(f"Taking the tiers of {file.path} as speakers: {', '.join(name for name, _ in named)}.")
    return [(line, start, end, name) for name, turns in named for line, start, end, _ in turns]


def _interval_tiers(file: TextFile) -> Iterator[tuple[str, list[_Turn]]]:
    """Each interval tier's name, and those of its intervals that are not pauses."""
    values = _praat_values(file.text())

    def take(count: int) -> list[tuple[int, str]]:
        return [next(values) for _ in range(count)]

    try:
        _, (_, kind), _, _, (_, tiers) = take(5)
        if kind != "TextGrid":
            raise ValueError
        for _ in range(int(tiers)):
            (_, kind), (_, name), _, _, (_, count) = take(5)
            items = [take(3 if kind == "IntervalTier" else 2) for _ in range(int(count))]
            if kind == "IntervalTier":
                turns = ((line, start, end, text) for (line, start), (_, end), (_, text) in items)
                yield name, [turn for turn in turns if turn[3].lower() not in _PAUSES]
        if next(values, None):
            raise ValueError
    except (StopIteration, ValueError):
        raise InputError(f"{file.path} is not a whole TextGrid. In Praat, save it with 'Save as text file'.") from None


def _praat_values(text: str) -> Iterator[tuple[int, str]]:
    """The line and the content of each text and number."""
    line, position = 1, 0
    for value in _PRAAT_VALUE.finditer(text):
        line, position = line + text.count("\n", position, value.start()), value.start()
        if value.lastindex:
            yield line, value[value.lastindex].replace('""', '"').strip()
