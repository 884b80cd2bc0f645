"""A table of cuts as a corpus, read and written."""

import math
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl

from wienervox.audio.reader import probe
from wienervox.audio.source import Source, parse_audio, parse_channel
from wienervox.corpus.corpus import Corpus, Cut, check_size, parse_gender
from wienervox.corpus.result_table import FORMULA, write_table
from wienervox.corpus.tables import refuse_rows, to_numbers
from wienervox.corpus.text import PathLike
from wienervox.corpus.times import read_times
from wienervox.errors import AudioError, InputError

COLUMNS = {
    "path": ("file", "filename", "filepath", "audio", "audio_path", "audio_file", "audio_filepath", "wav", "wav_path"),
    "id": ("cut", "cut_id", "utt", "utt_id", "utterance_id", "segment_id"),
    "speaker": ("speaker_id", "spk", "spk_id", "speaker_name", "client_id", "subject", "subject_id", "person"),
    "session": ("session_id", "chapter", "chapter_id"),
    "gender": ("sex",),
    "channel": ("side",),
    "start": ("begin", "start_time"),  # read_times knows the other spellings
    "end": ("stop", "end_time"),
    "duration": (),
    "via_rate": (),
}
_TEXTS = ("path", "id", "speaker", "session", "gender", "channel")


def corpus_from_table(table: pl.DataFrame, name: str, folders: Sequence[Path]) -> Corpus:
    """The cuts of a table, whatever file it came from.

    Parameters
    ----------
    table
        ``line``, and as text ``path``, optionally the other ``COLUMNS``, and any further ones.
    name
        What messages call the table.
    folders
        Relative paths start at the first of these that has the table's first files, or else at the first of all.
    """
    check_size(name, table.height)
    refuse_rows(table, table["path"].is_null(), "path", name, "is empty. Fill it in, or remove the row.")
    reason = "is an address, and those are never opened. Download the audio, and list its files."
    refuse_rows(table, table["path"].str.contains(r"^[a-zA-Z]\w+://"), "path", name, reason)
    reason = "holds samples or an object. List files, or give the arrays to Corpus.from_arrays."
    refuse_rows(table, table["path"].str.contains(r"(?s)^(\[.*\]|\{'.*\})$"), "path", name, reason)
    absent = [column for column in (*_TEXTS, "via_rate") if column not in table.columns]
    table = table.with_columns(pl.lit(None, pl.String).alias(column) for column in absent)
    table = table.with_columns(pl.col(_TEXTS).str.replace(f"^'({FORMULA})", "$1"))
    if "sentence" in table.columns and Path(folders[0], "clips").is_dir():
        # A clip of Common Voice has the gender of its speaker's profile on that day. Two mean that none is known.
        stated = pl.col("gender").str.extract("^(male|female)").drop_nulls()
        table = table.with_columns(pl.when(stated.n_unique().over("speaker") < 2).then("gender"))
    places = [str(folder.absolute()) for folder in folders]
    folder = next((place for place in places if any(_exists(p, place) for p in table["path"].head(20))), places[0])
    rate_of = cache(lambda path: probe(Source(parse_audio(_as_on_disk(path, folder), folder).path)).rate)
    start, end = read_times(table, name, COLUMNS, lambda: pl.Series([rate_of(path) for path in table["path"]]))
    rates = to_numbers(table, "via_rate", name)
    rows = table.select("line", *_TEXTS, start.alias("start"), end.alias("end"), rates).iter_rows()
    cuts = []
    lines: dict[str, int] = {}
    for line, path, cut, speaker, session, gender, channel, first, stop, via_rate in rows:
        try:
            path = _as_on_disk(path, folder)
            source = parse_audio(path, folder)
            if channel or first is not None or stop is not None or via_rate:
                source = _narrow(source, channel, first, stop, via_rate)
                path = cut or str(source).removeprefix(folder + os.sep)
            cuts.append(Cut(cut or path, source, speaker, session, gender and parse_gender(gender), name))
        except (AudioError, ValueError) as error:
            raise InputError(f"{name}, line {line}: {error}") from None
        if lines.setdefault(cuts[-1].id, line) != line:
            raise InputError(
                f"{name}, line {line}: the cut '{cuts[-1].id}' is also on line {lines[cuts[-1].id]}. "
                "Remove one, or give each its own 'id'."
            )
    return Corpus(tuple(cuts), "audio", None, name)


def _exists(path: str, folder: str) -> bool:
    return os.path.lexists(Path(folder, re.sub(r"(:\w)?(@[\d.,:-]+)?$", "", path)))


def _as_on_disk(path: str, folder: str) -> str:
    """A table from Windows has backslashes, and one from macOS may compose its accents in another way."""
    if path.isascii() and "\\" not in path:
        return path
    slashed = path.replace("\\", "/")
    spellings = (path, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    return next((text for text in spellings if os.path.lexists(parse_audio(text, folder).path)), slashed)


def _narrow(source: Source, channel: str | None, start: float | None, end: float | None, rate: float | None) -> Source:
    side, spans = parse_channel(channel) if channel else source.channel, source.spans
    if source.channel not in (None, side):
        raise ValueError("the path names one channel and the 'channel' column another. Keep one.")
    if start is not None or end is not None:
        if spans:
            raise ValueError("times are given both in the path and in the 'start' or 'end' column. Keep one.")
        spans = ((start or 0.0, end or math.inf),)
    return Source(source.path, side, spans, round(rate) if rate else None)


def write_corpus(path: PathLike, corpus: Corpus) -> None:
    """Write a corpus of audio files as a table that reads back the same: TSV if its name ends so, otherwise CSV."""
    folder = Path(path).absolute().parent
    rows = []
    for cut in corpus.cuts:
        if not isinstance(cut.source, Source) or cut.source.is_command:
            raise InputError(f"Cannot write {path}: a table lists audio files, and the cut '{cut.id}' is not one.")
        audio = Path(cut.source.path).absolute()
        place = replace(cut.source, path=str(audio.relative_to(folder) if audio.is_relative_to(folder) else audio))
        cells = (cut.id, place, cut.speaker, cut.session, cut.gender, cut.source.via_rate)
        rows.append([str(cell or "") for cell in cells])
    columns = ["id", "path", "speaker", "session", "gender", *["via_rate"] * any(row[-1] for row in rows)]
    write_table(path, columns, (row[: len(columns)] for row in rows), private=False)
