"""Steps over a stream of sample blocks, each in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np
import soxr

from wienervox.arrays import Array
from wienervox.audio.recording import BLOCK_SAMPLES, Recording
from wienervox.errors import AudioError, ResourceError

_SPOOL_MEMORY = 32 << 20


def resample(blocks: Iterable[Array], rate: int, new_rate: int, channels: int) -> Iterator[Array]:
    """Blocks of shape (frames, channels) at ``new_rate``, with no seam between them."""
    if rate == new_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, new_rate, channels, dtype="float32")
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block))
    yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True)


def regroup(blocks: Iterable[Array], length: int) -> Iterator[Array]:
    """Pieces of ``length`` frames. The last has from half to one and a half times that, unless it is the only one."""
    held: list[Array] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while 2 * count >= 3 * length:
            joined = _join(held)
            held, count = [joined[length:]], count - length
            yield joined[:length]
    if count:
        yield _join(held)


def _join(blocks: list[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def make_seekable(recording: Recording, rate: int, stack: ExitStack) -> Recording:
    """Give a recording that can only be decoded from its start a way to any span, and decode it at most once.

    What has been decoded is kept at ``rate``: in memory at first, then in a nameless temporary file.
    """
    if recording.seekable:
        return recording
    spool = stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_MEMORY))  # noqa: SIM115
    channels, frame_bytes = recording.channels, 4 * recording.channels
    pending = resample(_within_limit(recording), recording.rate, rate, channels)
    failure: AudioError | None = None

    def fill(stop: int) -> None:
        nonlocal failure
        try:
            while spool.seek(0, 2) < stop * frame_bytes:
                if failure:
                    raise failure
                if (block := next(pending, None)) is None:
                    return
                spool.write(block.tobytes())
        except AudioError as error:
            failure = error  # later cuts must meet the same error, and not an early end
            raise
        except OSError as error:
            raise ResourceError(
                f"Cannot keep the decoded audio of {recording.name}: {error.strerror}. "
                "Free some space, or set TMPDIR to a larger disk."
            ) from error

    def read(start: int, stop: int) -> Iterator[Array]:
        while start < stop:
            block = np.empty((min(stop - start, BLOCK_SAMPLES // channels), channels), np.float32)
            fill(start + len(block))
            spool.seek(start * frame_bytes)
            count = spool.readinto(block.data) // frame_bytes
            if not count:
                return
            start += count
            yield block if count == len(block) else block[:count].copy()

    return Recording(recording.name, rate, channels, None, read, seekable=True)


def _within_limit(recording: Recording) -> Iterator[Array]:
    frames = 0
    for block in recording.read(0, recording.frame_limit):
        frames += len(block)
        recording.check_length(frames)
        yield block
