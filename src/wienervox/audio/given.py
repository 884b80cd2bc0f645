"""From the audio that a caller gives, in any of the forms that we take, to a source that the reader can open."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import IO, Any, TypeAlias

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.source import Samples, Source, parse_audio
from wienervox.errors import InputError

Audio: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Array | tuple[Array, int] | Source | Samples

MAX_STREAM_BYTES = 2 << 30  # a stream is held in memory, and may have no end; this is 18 hours of WAV at 16 kHz


def as_source(audio: object, rate: int | None) -> Source | Samples:
    """One cut, in the form that the reader takes.

    Parameters
    ----------
    audio
        ``path[:CHANNEL][@START-END,...]``, where ``-`` and ``/dev/stdin`` are standard input; the bytes of an audio
        file; a file that is open in binary mode, which is read from its start; an array or tensor; or (array, rate).
    rate
        The sample rate in Hz of an array that comes without one.

    Raises
    ------
    InputError
        If ``audio`` has none of these forms, or an array has no rate.
    """
    if isinstance(audio, Source | Samples):
        return audio
    if isinstance(audio, str | os.PathLike):
        source = parse_audio(audio)
        is_piped = source.path == "/dev/stdin" or (source.path == "-" and isinstance(audio, str))
        return replace(source, path="Standard input", data=_standard_input(sys.stdin)) if is_piped else source
    if isinstance(audio, bytes | bytearray | memoryview):
        return Source("The audio given as bytes", data=bytes(audio))
    if hasattr(audio, "read"):
        name = name if isinstance(name := getattr(audio, "name", None), str) else "The open file"
        return Source(name, data=_read_stream(name, audio))
    if isinstance(audio, tuple | list) and _is_pair(audio):
        audio, rate = audio
        if _is_number(audio):
            raise InputError("The audio was given as (rate, array). Give the pair in the other order: (array, rate).")
    if not hasattr(audio, "__array__") or not np.ndim(samples := as_array(audio)):
        raise InputError(
            f"Audio cannot be of type {type(audio).__name__}. "
            "Give a path, bytes, an open binary file, a NumPy array with rate=..., or (array, rate)."
        )
    if samples.dtype.kind in "OSU":
        raise InputError(
            f"The {type(audio).__name__} holds text or objects, not samples. Give several paths as a list."
        )
    if rate is None or not _is_number(rate) or not np.isfinite(float(rate)):
        raise InputError(
            f"An audio array needs its sample rate as a number of Hz, not {rate!r}. Give rate=..., or (array, rate)."
        )
    return Samples(samples, round(float(rate)))


def as_sources(audio: Audio | Sequence[Audio], rate: int | None) -> list[Source | Samples]:
    """The cuts of one recording or of a list of them. See ``as_source`` for the parameters and errors."""
    several = audio if isinstance(audio, list | tuple) and not _is_pair(audio) else [audio]
    if not several:
        raise InputError("No recording was given. Give at least one.")
    return [as_source(each, rate) for each in several]


def as_array(values: Any) -> Array:
    """A NumPy array of ``values``, which may be a tensor that needs a gradient, lies on a GPU or is bfloat16.

    Raises
    ------
    InputError
        If NumPy cannot make an array of them, as when rows differ in length.
    """
    try:
        if hasattr(values, "detach"):  # a tensor of PyTorch, known without importing it
            values = values.detach().cpu()
            values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"The {type(values).__name__} cannot be read as an array of numbers: {error}") from error
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _is_number(value: object) -> bool:
    return isinstance(value, Real) or getattr(value, "ndim", None) == 0


def _is_pair(items: Sequence[object]) -> bool:
    return len(items) == 2 and _is_number(items[0]) != _is_number(items[1])


@cache
def _standard_input(stream: Any) -> bytes:
    """Remembered, since a command may name it twice, as in ``-:A`` and ``-:B``."""
    if stream is None or stream.isatty():
        raise InputError("The audio '-' means standard input, but nothing is piped into it. Pipe a file, or name one.")
    return _read_stream("Standard input", getattr(stream, "buffer", stream))


def _read_stream(name: str, file: Any) -> bytes:
    data = bytearray()
    try:
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)
        while len(data) <= MAX_STREAM_BYTES and (chunk := file.read(1 << 20)):
            data += chunk
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be read as bytes ({error}). Give a file that is open in mode 'rb'.") from error
    if len(data) > MAX_STREAM_BYTES:
        raise InputError(f"{name} is past the limit for a stream, {MAX_STREAM_BYTES >> 30} GiB. Give a file's path.")
    return bytes(data)
