"""The time columns of a table. Ignoring one would score the wrong stretch, so one that is in doubt is an error."""

import re
from collections.abc import Callable, Collection
from itertools import pairwise
from string import ascii_lowercase

import polars as pl

from wienervox.audio.recording import MAX_HOURS
from wienervox.audio.source import parse_time
from wienervox.corpus.tables import refuse_rows, to_numbers
from wienervox.corpus.text import PathLike
from wienervox.errors import InputError

# Each unit's spellings, and how many of it make a second. ELAN's "Begin Time - ss.msec" is in seconds.
_PER_SECOND = {
    r"s|secs?|seconds?|(?:hh)?(?:mm)?ss(?:ms|msec)?": 1,
    r"ms|msecs?|millis|millisecs?|milliseconds?": 1e3,
    r"[uµμ]s|usecs?|micros|microseconds?": 1e6,
    r"ns|nsecs?|nanos|nanoseconds?": 1e9,
    r"mins?|minutes": 1 / 60,
}
# A column's name in lower case, with letters and digits only.
_NAME = re.compile(
    r"(?:seg|segment|turn|utt|utterance|clip|cut|audio|speech)?(?:t|time|(?P<leading>sample))?"
    r"(?:(?P<start>start|begin|beg|onset|offset|[tx]min)|(?P<end>end|stop|finish|[tx]max)"
    r"|(?P<duration>duration|dur|length))"
    rf"(?:time|timestamp)?(?:in)?(?:(?P<unit>{'|'.join(_PER_SECOND)})|(?P<samples>samples?))?"
)
_NO_TIME = ("na", "n/a", "#n/a", "nan", "none", "null")  # how R, spreadsheets and Python write an empty cell
# The short words count only as the first or last of a name, so that 'signal_to_noise' is not taken for a time.
_SHORT_WORDS = r"(from|to|until|till|in|out|st|et|t[\dse]?|pos|position|span|range|interval|von|bis|d[eé]but|fin)"
_MAY_BE_A_TIME = re.compile(
    r"start|begin|onset|offset|stop|(?<!sen)time|(?<![a-z])end|^([se]|ms|secs?|seconds|anfang|inicio)$"
    rf"|^{_SHORT_WORDS}(?![a-z])|(?<![a-z]){_SHORT_WORDS}$"
)
# One time, or a range of two. Ten digits or more are a date or a telephone number.
_LIKE_A_TIME = r"^[\[(]?(\d{1,9}([:;.,]\d+){0,3}\s*(s|ms)?(\s*[-–>,]+\s*|[\])]?$)){1,2}$"
_LIKE_A_RANGE = r"\d[.:]\d+\s*[-–>]+\s*\d+[.:]\d"  # with fractions or colons, unlike a band of ages
_SAME_SECONDS = 0.002  # columns that give one time in several units are each rounded to the millisecond
_WRONG_UNIT = 100  # a cut this many times as long as its stated duration is in milliseconds or samples
_UNITS = (
    "If the times are not in seconds, put their unit in the names: start_ms and end_ms, or start_sample and end_sample."
)


def read_times(
    table: pl.DataFrame, name: PathLike, known: Collection[str], rates: Callable[[], pl.Series] | None = None
) -> tuple[pl.Series, pl.Series]:
    """Each row's start and end in seconds, null where it has none.

    Parameters
    ----------
    table
        Text columns and ``line``. ``path`` names each row's recording.
    name
        What messages call the table.
    known
        The names of the columns that have another meaning.
    rates
        Gives each row's sample rate. It is called only for times in samples, which are refused without it.

    Raises
    ------
    InputError
        If a time is wrong, two columns disagree, or a column that is not understood may hold times.
    """
    columns = [column for column in table.columns if column != "line" and table[column].count()]
    matches = {column: match for column in columns if (match := _NAME.fullmatch(re.sub(r"[\W_]", "", column)))}
    starts, ends, durations = ([c for c in matches if matches[c][role]] for role in ("start", "end", "duration"))
    if {"start", "end"} <= set(table.columns) and ({"start", "end"} & set(columns) or not starts + ends):
        starts, ends = ["start"], ["end"]
    elif any("onset" in column for column in starts):  # in phonetics, an offset is where a sound ends
        starts, ends = [c for c in starts if "offset" not in c], ends + [c for c in starts if "offset" in c]
    if not (starts and (ends or durations)):
        unknown = [column for column in columns if column not in known and column not in matches]
        _refuse_doubtful(table, name, unknown, lacks_end=any(table[column].count() for column in starts))

    def seconds(own: list[str]) -> pl.Series:
        values = [_seconds(table, column, matches.get(column), name, rates) for column in own]
        for column, other in zip(own[1:], values[1:], strict=True):
            differ = ((other - values[0]).abs() > _SAME_SECONDS) | (other.is_null() != values[0].is_null())
            refuse_rows(table, differ, column, name, f"disagrees with the column '{own[0]}'. Keep one of the two.")
        return values[0] if values else pl.repeat(None, table.height, dtype=pl.Float64, eager=True)

    start, end = seconds(starts), seconds(ends)
    if starts:
        refuse_rows(table, start < 0, starts[0], name, "is negative. Give seconds from the start of the recording.")
    if starts and durations and (end.is_null() & start.is_not_null()).any():
        end = end.fill_null(start + seconds(durations[:1]))
    elif ends and "duration" in durations:  # SpeechBrain's tables have a duration in seconds and times in samples
        too_long = end - start > _WRONG_UNIT * table["duration"].cast(pl.Float64, strict=False).replace(0, None)
        refuse_rows(
            table, too_long, ends[0], name, f"is far past the row's duration, so it may count samples. {_UNITS}"
        )
    for last in (ends + durations)[:1]:
        refuse_rows(table, end <= start.fill_null(0), last, name, "does not come after the start. Correct the times.")
        refuse_rows(table, end > 3600 * MAX_HOURS, last, name, f"is past {MAX_HOURS} hours. {_UNITS}")
    return start, end


def may_name_a_time(name: str) -> bool:
    """Whether a column or key of this name may say where a cut starts or ends."""
    return _MAY_BE_A_TIME.search(name.lower()) is not None


def _seconds(
    table: pl.DataFrame, column: str, unit: re.Match[str] | None, name: PathLike, rates: Callable[[], pl.Series] | None
) -> pl.Series:
    """A column of numbers in the unit that its name gives, or of times such as 0:12.5 and 80 ms, in seconds."""
    text, clocks = table[column], None
    if text.cast(pl.Float64, strict=False).fill_nan(None).null_count() > text.null_count():
        text = text.set(text.str.to_lowercase().is_in(_NO_TIME), None).str.strip_prefix("0 days ")  # from pandas
        spelled = {time: _clock(time) for time in text.filter(text.str.contains(r":|\d\s*[^\d\s]+$")).unique()}
        clocks = text.replace_strict(spelled, default=None, return_dtype=pl.Float64) if spelled else None
        text = text if clocks is None else text.set(clocks.is_not_null(), None)
    numbers = to_numbers(table.with_columns(text), column, name)
    is_samples = bool(unit and (unit["samples"] or unit["leading"]))
    count = _per_second(unit["unit"]) if unit and unit["unit"] else 1
    if (is_samples or count > 1) and text.str.contains(r"^(\d{1,3}|[1-9]\d{0,2}\.\d{3})$").all():
        reason = "may have a decimal or a thousands mark. Write it without the mark, or with fewer decimals."
        refuse_rows(table, text.str.contains(".", literal=True), column, name, reason)
    if is_samples:
        if rates is None:
            raise InputError(f"{name}: the column '{column}' counts samples. Give its times in seconds.")
        numbers = numbers / rates()
    elif count != 1:
        numbers = (numbers / count).round(9)
    return numbers if clocks is None else clocks.fill_null(numbers)


def _per_second(unit: str) -> float:
    return next(count for spellings, count in _PER_SECOND.items() if re.fullmatch(spellings, unit))


def _clock(text: str) -> float | None:
    time = text.lower().rstrip(ascii_lowercase + "µμ")
    try:
        return parse_time(time) / _per_second(text[len(time) :].lower() or "s")
    except (ValueError, StopIteration):
        return None


def _refuse_doubtful(table: pl.DataFrame, name: PathLike, unknown: list[str], lacks_end: bool) -> None:
    """Stop at columns that hold what may be times, if their names suggest it, or if two rise as a start and an end do.

    Any two columns of counts may rise, so whole numbers are suspect only where a recording is listed twice.
    If the table ``lacks_end`` for its starts, any number may be the end or the length.
    """
    values = {column: table[column].drop_nulls().head(1000) for column in unknown}
    timelike = [column for column in unknown if values[column].str.contains(_LIKE_A_TIME).all()]
    doubtful = [c for c in timelike if lacks_end or may_name_a_time(c) or values[c].str.contains(_LIKE_A_RANGE).any()]
    for pair in pairwise(timelike):
        low, high = (table[c].str.replace(",", ".").cast(pl.Float64, strict=False) for c in pair)
        clocks, fractions = (all(values[c].str.contains(mark).any() for c in pair) for mark in (":", "[.,]"))
        if clocks or ((low < high).mean() == 1 and (fractions or _repeats_recordings(table))):
            doubtful += pair
    if doubtful:
        listed = ", ".join(f"'{column}'" for column in dict.fromkeys(doubtful))
        raise InputError(
            f"{name} may have times in {listed}. If they say where each cut is, name the columns 'start' and 'end' "
            "(in seconds), 'start_ms' and 'end_ms', or 'start_sample' and 'end_sample'. If not, remove them, or add "
            "empty columns 'start' and 'end'."
        )


def _repeats_recordings(table: pl.DataFrame) -> bool:
    return table.select(column for column in ("path", "channel") if column in table.columns).is_duplicated().any()
