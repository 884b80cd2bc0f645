"""A table of cuts as a corpus, read and written."""

import csv
import math
import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

import polars as pl

from wienervox.audio.source import Source, parse_audio, parse_channel
from wienervox.corpus.corpus import Corpus, Cut, check_size, parse_gender
from wienervox.corpus.tables import read_table, refuse_rows, to_numbers
from wienervox.corpus.text import PathLike
from wienervox.errors import AudioError, InputError
from wienervox.storage.atomic import atomic_path

_UNITS = ("", "s", "sec", "seconds", "time", "(s)", "(sec)", "(seconds)")
COLUMNS = {
    "path": ("file", "filename", "filepath", "audio", "audio_path", "audio_file", "audio_filepath", "wav", "wav_path"),
    "id": ("cut", "cut_id", "utt", "utt_id", "utterance_id", "segment_id"),
    "speaker": ("speaker_id", "spk", "spk_id", "speaker_name", "client_id", "subject", "subject_id", "person"),
    "session": ("session_id", "chapter", "chapter_id"),
    "gender": ("sex",),
    "channel": ("side",),
    "start": tuple(word + unit for word in ("start", "begin", "offset") for unit in _UNITS),
    "end": tuple(word + unit for word in ("end", "stop") for unit in _UNITS),
    "duration": tuple("duration" + unit for unit in _UNITS),
    "via_rate": (),
}
_OTHER_TIME = re.compile(r"(start|begin|onset|offset|end|stop)_?\(?(ms|msec|millis\w*|samples?|frames?)?\)?")
_FORMULA = r"'*[=+@-]"  # a spreadsheet would run such a cell, so it is written with one more apostrophe


def read_cut_table(name: str) -> Corpus:
    """The cuts of a table that has ``path``, and optionally the other ``COLUMNS``."""
    table = read_table(name, COLUMNS, required=["path"])
    check_size(name, table.height)
    given = set(table.columns)
    unread = [column for column in table.columns if column not in COLUMNS and _OTHER_TIME.fullmatch(column)]
    if unread and not {"start", "end"} <= given:
        raise InputError(f"{name} has a column '{unread[0]}'. Give times in seconds, in columns 'start' and 'end'.")
    table = table.with_columns(pl.lit(None, pl.String).alias(column) for column in COLUMNS if column not in given)
    texts = ("path", "id", "speaker", "session", "gender", "channel")
    table = table.with_columns(pl.col(texts).str.replace(f"^'({_FORMULA})", "$1"))
    refuse_rows(table, table["path"].is_null(), "path", name, "is empty. Fill it in, or remove the row.")
    start, end = to_numbers(table, "start", name), to_numbers(table, "end", name)
    if "start" in given and "end" not in given:
        end = start + to_numbers(table, "duration", name)
    refuse_rows(table, start < 0, "start", name, "is negative. Give seconds from the start of the recording.")
    last = "end" if "end" in given else "duration"
    refuse_rows(table, end <= start.fill_null(0), last, name, "does not come after the start. Correct the times.")

    folder = str(Path(name).absolute().parent)
    rows = table.select("line", *texts, start, end.alias("end"), to_numbers(table, "via_rate", name)).iter_rows()
    cuts = []
    lines: dict[str, int] = {}
    for line, path, cut, speaker, session, gender, channel, first, stop, via_rate in rows:
        try:
            path = _as_on_disk(path, folder)
            source = named = parse_audio(path, folder)
            if channel or first is not None or stop is not None or via_rate:
                source = _narrow(named, channel, first, stop, via_rate)
                path = str(replace(source, path=named.path.removeprefix(folder + os.sep)))
            cuts.append(Cut(cut or path, source, speaker, session, gender and parse_gender(gender), name))
        except (AudioError, ValueError) as error:
            raise InputError(f"{name}, line {line}: {error}") from None
        if lines.setdefault(cuts[-1].id, line) != line:
            raise InputError(
                f"{name}, line {line}: the cut '{cuts[-1].id}' is also on line {lines[cuts[-1].id]}. "
                "Remove one, or give each its own 'id'."
            )
    return Corpus(tuple(cuts), "audio", None, name)


def _as_on_disk(path: str, folder: str) -> str:
    """A table from Windows has backslashes, and one from macOS may compose its accents in another way."""
    if path.isascii() and "\\" not in path:
        return path
    slashed = path.replace("\\", "/")
    spellings = (path, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    return next((text for text in spellings if os.path.lexists(parse_audio(text, folder).path)), slashed)


def _narrow(source: Source, channel: str | None, start: float | None, end: float | None, rate: float | None) -> Source:
    if channel:
        if source.channel not in (None, parse_channel(channel)):
            raise ValueError("the path names one channel and the 'channel' column another. Keep one.")
        source = replace(source, channel=parse_channel(channel))
    if start is not None or end is not None:
        if source.spans:
            raise ValueError("times are given both in the path and in the 'start' or 'end' column. Keep one.")
        source = replace(source, spans=((start or 0.0, end or math.inf),))
    return replace(source, via_rate=round(rate)) if rate else source


def write_corpus(path: PathLike, corpus: Corpus) -> None:
    """Write a corpus of audio files as a table that reads back the same: CSV if its name ends so, otherwise TSV."""
    folder = Path(path).absolute().parent
    rows: list[list[str]] = [["id", "path", "speaker", "session", "gender", "via_rate"]]
    for cut in corpus.cuts:
        if not isinstance(cut.source, Source) or cut.source.is_command:
            raise InputError(f"Cannot write {path}: a table lists audio files, and the cut '{cut.id}' is not one.")
        audio = Path(cut.source.path).absolute()
        place = replace(cut.source, path=str(audio.relative_to(folder) if audio.is_relative_to(folder) else audio))
        cells = (cut.id, place, cut.speaker, cut.session, cut.gender, cut.source.via_rate)
        rows.append([re.sub(f"^(?={_FORMULA})", "'", str(cell or "")) for cell in cells])
    width = 6 if any(row[-1] for row in rows[1:]) else 5
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        separator = "," if Path(path).suffix.lower() == ".csv" else "\t"
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(row[:width] for row in rows)
