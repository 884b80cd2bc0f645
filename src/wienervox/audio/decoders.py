"""Opening audio by its content: libsndfile first, desphere for shorten, and PyAV for the rest."""

import io
import mmap
import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO

import numpy as np
import soundfile

from wienervox.arrays import Array
from wienervox.audio.containers import open_container
from wienervox.audio.joined import find_files, has_header
from wienervox.audio.parts import Data, Part, find_parts, is_plain_wav
from wienervox.audio.recording import BLOCK_SAMPLES, Recording, damaged, no_room
from wienervox.audio.source import HEADERLESS, Samples, Source
from wienervox.audio.sphere import read_sphere
from wienervox.audio.streams import end_to_end
from wienervox.errors import AudioError, InsufficientSpeechError
from wienervox.progress import log

_EXACT_SEEKING = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
_FLAC_TAIL_BYTES = 4096  # room for a tag; more, left unread, may be audio behind damage or a stale count
_UNKNOWN_FRAMES = 2**63 - 1
# On Windows libsndfile closes a descriptor's handle but not the descriptor, so we keep ours and close it ourselves.
# Older versions close it regardless when they fail to open a file, and so they get a duplicate.
_KEEPS_DESCRIPTOR = soundfile.__libsndfile_version__ >= "1.2.2"


class _SoundFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read of a seekable file, which resets MP3's decoder and slows FLAC's."""

    def seekable(self) -> bool:
        return False


def open_recording(source: Source | Samples, stack: ExitStack) -> Recording:
    """Open the whole recording behind ``source``. It stays readable until ``stack`` closes.

    Raises
    ------
    AudioError
        If it is missing, is not audio, is past a limit, or needs the ``av`` extra.
    ResourceError
        If there is no room for a temporary file.
    """
    if isinstance(source, Samples):
        return _open_array(source)
    try:
        if source.data is not None:
            return _open_file(source.path, _copy(source.path, source.data, [slice(0, len(source.data))], stack), stack)
        if source.is_command:
            return _open_file(f"The output of '{source.path}'", _run(source.path, stack), stack)
        if not stat.S_ISREG(os.stat(source.path).st_mode):  # noqa: PTH116
            raise AudioError(f"{source.path} is a folder, a pipe or a device. Give an audio file.")
        return _open_file(source.path, stack.enter_context(io.FileIO(source.path)), stack)
    except FileNotFoundError:
        raise AudioError(f"{source.path} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise AudioError(f"{source.path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _run(command: str, stack: ExitStack) -> IO[bytes]:
    output = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise AudioError(f"The command '{command}' failed with status {done.returncode}: {complaint}")
    output.seek(0)
    return output


def _open_file(name: str, file: IO[bytes], stack: ExitStack) -> Recording:
    if is_plain_wav(file.read(512), file.seek(0, os.SEEK_END)):
        return _open_part(name, file, b"", Part([slice(0, 0)]), stack)
    data = _map(file, stack)
    if not data:
        raise InsufficientSpeechError(f"{name} is empty (0 bytes). Copy or record it again.")
    if data[:6] == b"\x93NUMPY":
        raise AudioError(f"{name} is a NumPy array, which has no sample rate. Save it as WAV, or give (array, rate).")
    extension = name.rpartition(".")[2].lower()
    coding, rate = HEADERLESS.get(extension, ("", 0))
    if coding and not has_header(data):
        if coding == "G722":
            return open_container(name, file, stack, "g722")
        return _open_sound(
            name, file, Part([]), stack, "r", rate, 1, coding, "LITTLE" if "PCM_" in coding else "FILE", "RAW"
        )
    files = find_files(name, data)
    return end_to_end([partial(_open_one, name, file, data, each, extension == "mp3") for each in files], stack)


def _map(file: IO[bytes], stack: ExitStack) -> Data:
    file.seek(0)
    try:
        return stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError):  # an empty file cannot be mapped, nor can any on some network drives
        return file.read()


def _open_one(name: str, file: IO[bytes], data: Data, own: slice, is_named_mp3: bool, stack: ExitStack) -> Recording:
    """Open one of the files that were joined, whose bytes are ``data[own]``."""
    if own != slice(0, len(data)):
        file = _copy(name, data, [own], stack)
        data = _map(file, stack)
    found = read_sphere(name, data) if data[:7] == b"NIST_1A" else None
    if isinstance(found, Recording):
        return found
    parts = [found] if found else find_parts(data, is_named_mp3 and not has_header(data))
    return end_to_end([partial(_open_part, name, file, data, part) for part in parts], stack)


def _open_part(name: str, file: IO[bytes], data: Data, part: Part, stack: ExitStack) -> Recording:
    if part.is_damaged:
        log.warning("%s is truncated or damaged: some of its pages are not whole. The others are used.", name)
    if part.pieces != [slice(0, len(data))]:
        file = _copy(name, data, part.pieces, stack)
    try:
        return open_container(name, file, stack) if part.needs_ffmpeg else _open_sound(name, file, part, stack)
    except soundfile.LibsndfileError:
        return open_container(name, file, stack)


def _copy(name: str, data: Data, pieces: list[bytes | slice], stack: ExitStack) -> IO[bytes]:
    """A nameless, unbuffered file of the ``pieces``.

    libsndfile could read them through calls to Python, but would swallow a Ctrl-C there, and end the audio early.
    """
    try:
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with memoryview(data) as view:
            for piece in pieces:
                file.write(view[piece] if isinstance(piece, slice) else piece)
        file.flush()
    except OSError as error:
        raise no_room(name, error) from error
    return stack.enter_context(io.FileIO(file.fileno(), closefd=False))


def _open_sound(name: str, file: IO[bytes], part: Part, stack: ExitStack, *raw_format: object) -> Recording:
    file.seek(0)
    descriptor = file.fileno() if _KEEPS_DESCRIPTOR else os.dup(file.fileno())  # so that no extension plays a part
    sound = stack.enter_context(_SoundFile(descriptor, *raw_format, closefd=not _KEEPS_DESCRIPTOR))
    frames = None if sound.frames == _UNKNOWN_FRAMES or part.lead_in else sound.frames
    seekable = frames is not None and sound.subtype.startswith(_EXACT_SEEKING)
    kind = "int16" if sound.subtype == "PCM_16" else "float32"  # NumPy converts faster than libsndfile

    def read(start: int, stop: int) -> Iterator[Array]:
        position, last = (min(start, sound.frames), min(stop, sound.frames)) if seekable else (0, sound.frames)
        try:
            if seekable and position < last:
                sound.seek(position)
            elif part.lead_in:
                position = len(sound.read(part.lead_in))
            while position < last:
                block = np.empty((min(last - position, BLOCK_SAMPLES // sound.channels), sound.channels), kind)
                try:
                    block = sound.read(out=block)
                except soundfile.LibsndfileError:  # keep what came before the damage, and try to go on after it
                    block = block[: sound.tell() - position]
                    if not position + len(block):
                        raise
                if not len(block):
                    break
                position += len(block)
                yield block if kind == "float32" else block * np.float32(2**-15)
        except soundfile.LibsndfileError as error:
            raise damaged(name, error.error_string) from error
        if position < stop:
            recording.reached_end(position, max(frames or 0, position / part.share))
            unread = os.fstat(file.fileno()).st_size - file.tell() if start < position and sound.format == "FLAC" else 0
            if unread > _FLAC_TAIL_BYTES:
                log.warning("%s has %d bytes after the last audio that can be read. Convert it again.", name, unread)

    recording = Recording(name, sound.samplerate, sound.channels, frames, read, seekable)
    return recording


def _open_array(source: Samples) -> Recording:
    name, samples = str(source), np.asarray(source.samples)
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise AudioError(
            f"{name} has shape {samples.shape} and type {samples.dtype}. "
            "Give integers or floats of shape (samples,) or (samples, channels)."
        )
    if not samples.size:
        raise InsufficientSpeechError(f"{name} is empty: it has no samples.")
    samples = samples.reshape(len(samples), -1)
    if samples.shape[1] > samples.shape[0]:
        samples = samples.T
    zero, scale = 0.0, 1.0
    if samples.dtype.kind in "iu":
        scale = 2.0 ** (8 * min(samples.dtype.itemsize, 4) - 1)
        if samples.dtype.kind == "u":
            zero = scale
        elif scale > 2**15 and samples.min() >= -(2**15) and samples.max() < 2**15:
            scale = 2.0**15  # 16-bit samples in a wider type, as a list of Python's integers gives

    def read(start: int, stop: int) -> Iterator[Array]:
        wanted, step = samples[start:stop], BLOCK_SAMPLES // samples.shape[1]
        for first in range(0, len(wanted), step):
            with np.errstate(over="ignore"):  # the reader refuses what became infinite
                block = wanted[first : first + step].astype(np.float32, order="C")
            yield block if scale == 1 else (block - zero) / scale

    return Recording(name, round(source.rate), samples.shape[1], len(samples), read, seekable=True)
