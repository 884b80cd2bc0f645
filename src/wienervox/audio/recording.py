"""An opened recording, and the limits that every one must keep."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wienervox.arrays import Array
from wienervox.errors import AudioError

MIN_RATE = 4_000
MAX_RATE = 384_000
MAX_CHANNELS = 64
MAX_HOURS = 24
BLOCK_SAMPLES = 1 << 20  # of all channels together, decoded at a time


@dataclass(frozen=True)
class Recording:
    """What a decoder knows from the header, and its way to the samples.

    ``read(start, stop)`` yields float32 blocks of shape (frames, channels), where a frame is one sample of each
    channel, and ends early at the recording's end. Unless ``seekable``, it ignores its arguments, may be called once,
    and yields everything; ``frames`` is then an estimate, or None.
    """

    name: str
    rate: int
    channels: int
    frames: int | None
    read: Callable[[int, int], Iterator[Array]]
    seekable: bool

    def __post_init__(self) -> None:
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise AudioError(
                f"{self.name} has a sample rate of {self.rate} Hz, outside the limits of {MIN_RATE} to {MAX_RATE} Hz. "
                "Correct the rate if it is wrong, or resample the audio."
            )
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise AudioError(
                f"{self.name} has {self.channels} channels, and the limit is {MAX_CHANNELS}. "
                "Save the speaker's channel on its own."
            )
        self.check_length(self.frames or 0)

    @property
    def frame_limit(self) -> int:
        """The most frames that a recording at this rate may have."""
        return MAX_HOURS * 3600 * self.rate

    def check_length(self, frames: int) -> None:
        """Refuse a length past the limit, whether the header claims it or the decoder reaches it."""
        if frames > self.frame_limit:
            raise AudioError(
                f"{self.name} is longer than the limit of {MAX_HOURS} hours, or its header is damaged. "
                "Split it or convert it again."
            )


def truncated(name: str, held: float, promised: float) -> AudioError:
    """The error for a file that holds less than its header promises; both amounts are in one unit."""
    return AudioError(
        f"{name} is truncated: it holds {held * 100 // promised:.0f}% of the audio that its header promises. "
        "Copy it again, or convert it to keep the part that is there."
    )


def damaged(name: str, cause: object) -> AudioError:
    """The error for a file that its decoder gave up on."""
    return AudioError(f"{name} is damaged or truncated ({str(cause).rstrip('.')}). Copy or convert it again.")
