"""A pretrained speaker network: filter bank features in, an embedding out."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wienervox.arrays import Array
from wienervox.encoders.session import Session
from wienervox.encoders.spectrum import FRAME_RATE
from wienervox.errors import InsufficientSpeechError, ModelError
from wienervox.runtime.device import device_name
from wienervox.runtime.parallel import map_threads, slices

FEWEST_FRAMES = 18  # those of 0.2 s. The networks thin frames out up to eightfold, and then need a variance over time
CHUNK_FRAMES = 2000  # the most in one run, which bounds its memory. Longer chunks are no faster
_BATCH_FRAMES = 1200  # of short windows in one run. Larger batches are no faster
_LARGEST_FILE = 2**31  # bytes; protobuf, and so ONNX, can hold no more
# Rounding moves a signature by about a millionth of its length, and other weights by about its whole length.
_SIGNATURE_TOLERANCE = 0.01

_loading = Lock()
# A helper process is sent the same network anew with each task, and should load it only once.
_shared_session = lru_cache(maxsize=2)(Session)


@dataclass(frozen=True, eq=False)
class Network:
    """A 3D-Speaker or WeSpeaker network. It can be pickled, and used by several threads at once.

    The graph is loaded on first use, so any member may raise ``ModelError`` if it is not such a network, or
    ``ResourceError`` if the ``pretrained`` extra is missing.

    Parameters
    ----------
    graph
        The bytes of the ONNX file, as uint8 of shape (size,).

    Examples
    --------
    >>> network = Network.from_file("campplus.onnx")
    >>> network.embed(network.features(samples)).shape
    (192,)
    """

    graph: Array

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Read a network, and check that it runs.

        Parameters
        ----------
        path
            An ONNX export by 3D-Speaker or WeSpeaker, or sherpa-onnx's of one of their networks.

        Raises
        ------
        ModelError
            If the file cannot be read, or is anything else.
        ResourceError
            If the ``pretrained`` extra is missing.
        """
        try:
            if not Path(path).is_file() or Path(path).stat().st_size >= _LARGEST_FILE:
                raise ModelError("There is no such file, or it is larger than the 2 GB that ONNX allows.")
            network = cls(np.fromfile(path, np.uint8))
            _ = network.signature
        except (OSError, ModelError) as error:
            raise ModelError(f"{path}: {error} Give the .onnx file of a 3D-Speaker or WeSpeaker network.") from error
        return network

    def __reduce__(self) -> tuple[type[Self], tuple[Array]]:
        return type(self), (self.graph,)

    @cached_property
    def _sessions(self) -> dict[str, Session]:
        return {}

    @property
    def _session(self) -> Session:
        device = device_name()
        with _loading:
            if device not in self._sessions:
                self._sessions[device] = _shared_session(self.graph.tobytes(), device)
            return self._sessions[device]

    @property
    def rate(self) -> int:
        """The rate, in hertz, of the samples that ``features`` takes."""
        return self._session.filter_bank.rate

    @property
    def dimension(self) -> int:
        """The length of an embedding."""
        return len(self.signature)

    @cached_property
    def signature(self) -> Array:
        """The embedding (dimension,) of a fixed synthetic signal, for ``same_network`` to compare."""
        return self.embed(self.features(_synthetic_signal(self.rate)))

    def features(self, samples: Array) -> Array:
        """The features that the network was trained on, with their mean left in so that any of them can be chosen.

        ``samples`` (N,) at ``rate`` give frames (T, 80), as ``FilterBank.features`` describes. A speech mask over the
        frames of ``encoders.spectrum`` applies as ``features[mask[1 : 1 + len(features)]]``.
        """
        return self._session.filter_bank.features(samples)

    def embed(self, features: Array) -> Array:
        """The embedding of some frames, in bounded memory and in time proportional to their number.

        More than ``CHUNK_FRAMES`` are split into the fewest equal chunks that are no longer, and the chunks' embeddings
        are averaged. Each chunk loses its own mean.

        Parameters
        ----------
        features
            Frames that ``features`` gave, of shape (T, 80).

        Returns
        -------
        Array
            float32 of shape (dimension,), not scaled to unit length.

        Raises
        ------
        InsufficientSpeechError
            If there are fewer than ``FEWEST_FRAMES``.
        """
        _require_frames(len(features))
        chunks = np.array_split(features, -(-len(features) // CHUNK_FRAMES))
        return np.asarray(sum(self._session.run(chunk[None])[0] for chunk in chunks) / len(chunks))

    def embed_windows(self, features: Array, starts: Array, length: int) -> Array:
        """What ``embed`` gives for each of many windows. Short windows are run in batches, which is faster.

        Parameters
        ----------
        features
            Frames that ``features`` gave, of shape (T, 80).
        starts
            The first frame of each window, of shape (W,).
        length
            The number of frames in every window.

        Returns
        -------
        Array
            float32 of shape (W, dimension).

        Raises
        ------
        InsufficientSpeechError
            If ``length`` is less than ``FEWEST_FRAMES``.
        ValueError
            If a window does not lie within the frames.
        """
        if not len(starts):
            return np.empty((0, self.dimension), np.float32)
        _require_frames(length)
        if np.min(starts) < 0 or np.max(starts) + length > len(features):
            raise ValueError(f"Every window of {length} frames must lie within the {len(features)} that were given.")
        windows = sliding_window_view(features, length, axis=0).swapaxes(1, 2)
        size = _BATCH_FRAMES // length if self._session.takes_batches else 1
        if size <= 1:
            return np.stack([self.embed(windows[start]) for start in starts])
        batches = (windows[starts[first : first + size]] for first in range(0, len(starts), size))
        return np.concatenate([self._session.run(batch) for batch in batches])


@dataclass(frozen=True, eq=False)
class NetworkEmbedder:
    """A ``network`` as the ``Embedder`` of that ``name``.

    Its ``rate`` and ``dimension`` are known without loading it.
    """

    name: str
    network: Network
    rate: int
    dimension: int

    @classmethod
    def of(cls, name: str, network: Network) -> Self:
        """The embedder of a network that can be loaded."""
        return cls(name, network, network.rate, network.dimension)

    @cached_property
    def key(self) -> str:
        """Changes with the network's file."""
        return hashlib.sha256(self.network.graph.data).hexdigest()

    def embed(self, samples: Array) -> Array:
        """The embedding of ``samples`` (N,). A word too short for the network is repeated."""
        features = self.network.features(samples)
        enough = np.resize(features, (max(len(features), FEWEST_FRAMES), features.shape[1]))
        return self.network.embed(enough)

    def embed_spans(self, samples: Array, spans: Array) -> Array:
        """The embeddings (W, R) of W ``spans`` (W, 2) of ``samples`` (N,), in 10 ms frames, ``FEWEST_FRAMES`` or more.

        Spans of one length run in batches, which the threads share.
        """
        hop, lengths = self.rate // FRAME_RATE, spans[:, 1] - spans[:, 0]
        features = self.network.features(np.pad(samples, (hop, 3 * hop)))  # so that frame t is that of the spans
        alike = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        batches = [rows[part] for rows in alike for part in slices(len(rows), _BATCH_FRAMES // lengths[rows[0]] or 1)]
        found = map_threads(
            lambda rows: self.network.embed_windows(features, spans[rows, 0], lengths[rows[0]]), batches
        )
        return np.asarray(np.concatenate(list(found))[np.argsort(np.concatenate(batches))])


def same_network(signature: Array, other: Array) -> bool:
    """Whether two networks compute the same, whatever their files' bytes and the machines that ran them.

    Parameters
    ----------
    signature, other
        The ``Network.signature`` of each.
    """
    return signature.shape == other.shape and bool(
        np.linalg.norm(signature - other) <= _SIGNATURE_TOLERANCE * np.linalg.norm(signature + other) / 2
    )


def _require_frames(count: int) -> None:
    if count < FEWEST_FRAMES:
        raise InsufficientSpeechError(f"There are {count} frames of speech, and the network needs {FEWEST_FRAMES}.")


def _synthetic_signal(rate: int) -> Array:
    """2.5 s of a buzz whose pitch, resonance and loudness move, over a hiss that keeps every filter above rounding.

    Saved models hold signatures, so this must never change. That is also why it uses no random generator.
    """
    ticks = np.arange(5 * rate // 2)
    seconds = ticks / rate
    phase = 2 * np.pi * (130 * seconds + 4 * np.sin(5 * seconds))
    resonance = 9 + 6 * np.sin(11 * seconds)  # the number of the loudest harmonic
    buzz = sum(np.sin(harmonic * phase) / (4 + (harmonic - resonance) ** 2) for harmonic in range(1, 21))
    hiss = ticks**3 % 65521 / 65521 - 0.5
    return np.asarray(0.3 * buzz * np.sin(7 * seconds) ** 2 + 0.01 * hiss, np.float32)
