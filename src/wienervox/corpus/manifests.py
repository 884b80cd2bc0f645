"""NeMo's and Lhotse's manifests as tables of cuts. Their commands are never run, and their addresses never opened."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from wienervox.audio.source import Source
from wienervox.corpus.cut_table import COLUMNS
from wienervox.corpus.pipes import parse_pipe
from wienervox.corpus.tables import column_names, read_fields, text_table
from wienervox.corpus.text import TextFile
from wienervox.corpus.times import may_name_a_time
from wienervox.errors import InputError

_Record: TypeAlias = dict[str, Any]  # an object of JSON

_LHOTSE_COLUMNS = ["id", "path", "via_rate", "channel", "start", "end", "speaker", "session", "gender"]
_FORMS = "A manifest has an object a line, with NeMo's 'audio_filepath', or Lhotse's cuts, supervisions or recordings."


def read_manifest(file: TextFile) -> tuple[pl.DataFrame, list[str]]:
    """A manifest's table of cuts, and the paths of the other manifests that it needed."""
    records, path = _read_records(file), Path(str(file.path))
    first = next(iter(records.values()), {})
    if not {"recording_id", "sources", "supervisions", "tracks"} & first.keys() or "audio_filepath" in first:
        return _nemo_table(records, path), []
    # Lhotse's recipes write the recordings and their supervisions as two files, which either name stands for.
    own, other = ("recordings", "supervisions") if "sources" in first else ("supervisions", "recordings")
    twin = path.with_name(path.name.replace(own, other))
    recordings: dict[int, _Record] = {}
    if has_twin := bool({"recording_id", "sources"} & first.keys()) and twin != path and twin.is_file():
        more = _read_records(TextFile(twin))
        recordings, records, path = (records, more, twin) if own == "recordings" else (more, records, path)
    by_id = {str(recording.get("id")): recording for recording in recordings.values()}
    rows = []
    for line, record in records.items():
        try:
            rows += [(line, *cells) for cells in _lhotse_rows(record, by_id)]
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path}, line {line}: a field is missing or wrong ({error}). {_FORMS}") from None
    return text_table(rows, _LHOTSE_COLUMNS), [str(twin.absolute())] * has_twin


def _read_records(file: TextFile) -> dict[int, _Record]:
    """The objects by their line or, if the file is one list, by their place in it."""
    line = 0
    try:
        if "".join(file.head).lstrip().startswith("["):
            records = dict(enumerate(json.loads(file.text()), 1))
        else:
            records = {}
            for line, text in read_fields(file).select("line", "text").iter_rows():
                records[line] = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.path}{f', line {line}' if line else ''} is not JSON ({error}). {_FORMS}") from None
    if not all(isinstance(record, dict) for record in records.values()):
        raise InputError(f"{file.path} holds values that are not objects. {_FORMS}")
    return records


def _nemo_table(records: dict[int, _Record], path: Path) -> pl.DataFrame:
    for line, record in records.items():
        if "audio_filepath" not in record:
            continue  # the keys are then read as the columns of any table are
        if not isinstance(record["audio_filepath"], str):
            raise InputError(f"{path}, line {line}: 'audio_filepath' is not one file. Give each cut one.")
        record["duration"] = record.get("duration") or None  # 0 means to the end
        has_times = any(str(value)[:1].isdigit() and may_name_a_time(key) for key, value in record.items())
        if record["duration"] and record.get("offset") is None and not has_times:
            record.update({"offset": 0} if "id" in record else {"offset": 0, "id": record["audio_filepath"]})
        if record.get("label") not in (None, "infer", "UNK") and not {"speaker", "speaker_id"} & record.keys():
            record["speaker"] = record["label"]
        if (selected := record.pop("channel_selector", "average")) not in (None, "average"):
            record["channel"] = selected + 1 if isinstance(selected, int) else selected  # NeMo counts from 0
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    names = column_names(keys, COLUMNS, str(path))
    if "path" not in names:
        raise InputError(f"{path} names no audio files; its keys are: {', '.join(keys[:8]) or 'none'}. {_FORMS}")
    return text_table([(line, *map(record.get, keys)) for line, record in records.items()], names)


def _lhotse_rows(record: _Record, recordings: dict[str, _Record]) -> Iterator[tuple[object, ...]]:
    """A row for each supervision of a cut, or one for a supervision, a recording or a cut that has none."""
    window: _Record = {}  # the cut, from whose start its supervisions count
    if "sources" in record:
        recording, turns = record, []
    elif "recording_id" in record:
        if str(record["recording_id"]) not in recordings:
            raise ValueError(
                f"the recording '{record['recording_id']}' is not in a manifest beside this one, "
                "with 'recordings' for 'supervisions' in its name. Put it there, or give a manifest of cuts."
            )
        recording, turns = recordings[str(record["recording_id"])], [record]
    elif "recording" in record:
        recording, window, turns = record["recording"], record, record.get("supervisions") or []
    else:
        raise ValueError(f"the {record.get('type', 'cut')} is not a stretch of one recording. Save its audio first.")
    first, length = window.get("start", 0), window.get("duration", math.inf)
    for turn in turns or [{"start": 0, "duration": length}]:
        start, end = first + max(turn["start"], 0), first + min(turn["start"] + turn["duration"], length)
        source = _lhotse_source(recording, turn.get("channel", window.get("channel")))
        yield (
            f"{record['id']}/{turn['id']}" if len(turns) > 1 else record["id"],
            *(source.path, source.via_rate, None if source.channel is None else source.channel + 1),
            *((None, None) if end == math.inf else (round(start, 9), round(end, 9))),
            *(turn.get("speaker"), recording["id"], turn.get("gender")),
        )


def _lhotse_source(recording: _Record, channel: int | list[int] | None) -> Source:
    """The file that holds a recording's ``channel``, which Lhotse counts from 0 across all of the recording's files."""
    wanted = {channel} if isinstance(channel, int) else set(channel or ())
    held = [source for source in recording["sources"] if wanted <= set(source["channels"])]
    if len(held) != 1:
        raise ValueError(f"no single file of '{recording['id']}' holds this cut's channels. Give it one channel.")
    kind, place, channels = held[0]["type"], held[0]["source"], held[0]["channels"]
    source = Source(place) if kind == "file" else parse_pipe(place.rstrip("| ")) if kind == "command" else None
    if source is None or source.spans:
        raise ValueError(
            f"the audio of '{recording['id']}' is a {kind}, {str(place)[:80]!r}, and a manifest's commands and "
            "addresses are never run or opened. Save the audio as files, and list those."
        )
    rates = [source.via_rate]
    for transform in recording.get("transforms") or ():
        if transform["name"] != "Resample":
            raise ValueError(f"'{recording['id']}' is changed by {transform['name']}. Give cuts of the plain audio.")
        rates.append(transform["kwargs"]["target_sampling_rate"])
    side = channels.index(*wanted) if len(wanted) == 1 < len(channels) else source.channel
    return replace(source, channel=side, via_rate=min(filter(None, rates), default=None))
