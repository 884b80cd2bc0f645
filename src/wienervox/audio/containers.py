"""m4a, WebM, AMR and the other formats that need the ``av`` extra."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import IO

import numpy as np

from wienervox.arrays import Array
from wienervox.audio.recording import Recording, damaged, truncated
from wienervox.errors import AudioError, needs_extra

# FFmpeg also knows playlists and scripts, which name other files and addresses. It gets no such format and no protocol.
_OPTIONS = {
    "format_whitelist": "mov,matroska,amr,wav,w64,aac,ogg,mp3,flac,asf,caf,aiff,au,avi,mpegts,wv,ac3,eac3,nistsphere",
    "protocol_whitelist": "none",
}
_BLOCK_FRAMES = 1 << 15


def open_container(name: str, file: IO[bytes], stack: ExitStack) -> Recording:
    """Open the first audio stream of ``file`` with PyAV."""
    try:
        import av
    except ImportError:
        raise AudioError(
            f"{name} is not readable as WAV, FLAC, MP3, Ogg or SPHERE. If it is m4a, AMR, WebM or G.722, it "
            f"{needs_extra('av')} Otherwise it is damaged or is not audio."
        ) from None
    try:
        container = stack.enter_context(av.open(file, "r", options=_OPTIONS, metadata_errors="replace"))
    except (av.FFmpegError, OSError) as error:
        raise AudioError(
            f"{name} is not audio in a known format, or is damaged or truncated. Convert it to WAV or FLAC."
        ) from error
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        raise AudioError(f"{name} has no audio track that can be decoded. Convert it to WAV or FLAC.")
    stream = container.streams.audio[0]
    rate, channels = stream.rate, stream.channels
    if stream.duration and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
    else:
        seconds = (container.duration or 0) / av.time_base
    # Elsewhere the length is guessed from the bit rate, or is that of the video.
    kind = container.format.name.partition(",")[0]
    length_is_stated = kind == "mov" or (kind == "matroska" and len(container.streams) == 1)

    def read(start: int, stop: int) -> Iterator[Array]:
        converter = av.AudioResampler("flt", stream.layout, rate, _BLOCK_FRAMES)
        frames = 0
        try:
            for decoded in chain(container.decode(stream), [None]):
                for converted in converter.resample(decoded):
                    frames += converted.samples
                    yield np.asarray(converted.to_ndarray(), np.float32).reshape(-1, channels)
        except (av.FFmpegError, ValueError) as error:
            raise damaged(name, getattr(error, "strerror", error)) from error
        if length_is_stated and frames / rate < 0.98 * seconds - 0.25:  # codecs pad and trim a little
            raise truncated(name, frames / rate, seconds)

    return Recording(name, rate, channels, round(seconds * rate) or None, read, seekable=False)
