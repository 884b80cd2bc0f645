"""A model as one file. ``PARTS`` declares the format: a tag for each kind of part, and the names of its fields.

The file's document lists parts as ``{"tag": ..., "fields": {...}}``. A field is a number, text, null, or one of
``{"array": name}``, ``{"part": number}``, ``{"tuple": [...]}``, ``{"ragged": [...]}`` and ``{"plain": JSON}``. An array
that comes with another of its name plus ``:steps`` is their product.
Classes and attributes can be renamed freely if ``PARTS`` follows. A change to a tag, a field or its meaning needs a new
``FORMAT_VERSION``, and a step in ``migrations``.
"""

import hashlib
import json
import os
from functools import cache
from typing import Any

import numpy as np

from wienervox.arrays import Array
from wienervox.encoders.cepstra import FrontEnd
from wienervox.encoders.feature_frames import FeatureFrames
from wienervox.encoders.measured import Levels, MeasuredStatistics, PartStatistics
from wienervox.encoders.network import Network, NetworkEmbedder
from wienervox.encoders.ubm_statistics import IVectors, UbmStatistics
from wienervox.encoders.vectors import Embeddings, GivenVectors
from wienervox.errors import ModelError
from wienervox.gmm import Mixture, TopGaussians
from wienervox.model.branch import Branch
from wienervox.model.format1_quality import ChannelMeasure, ChannelMeasures
from wienervox.model.migrations import FORMAT_VERSION, Document, migrate
from wienervox.model.model import Model
from wienervox.model.quality import AudioQuality
from wienervox.scoring.familiarity import Familiarity
from wienervox.scoring.gated import GatedCalibration, GateShape
from wienervox.scoring.guarded import Guard, GuardedCalibration
from wienervox.scoring.perceptron import Perceptron
from wienervox.scoring.supervectors import ChannelModels, ChannelTests
from wienervox.scoring.vectors import Plda, Projection
from wienervox.settings_base import Settings
from wienervox.storage.rounding import in_bytes
from wienervox.storage.tensors import read_tensors, write_tensors
from wienervox.subspace import Covariance
from wienervox.systems.cohort import Cohort
from wienervox.systems.supervectors import Compensated, Enroller, FrameByFrame, SpeakerDependent, SupervectorCosine
from wienervox.systems.vectors import EmbeddingCosine, VectorCosine, VectorGaussian, VectorPlda

# Each tag's class, and its fields. "name=attribute" is a field whose attribute has another name than it has in the
# file. A group of settings lists none, and is written whole. Only these classes can be made from a file.
PARTS: dict[str, tuple[type, str]] = {
    "model": (Model, "branches quality calibration signatures description"),
    "branch": (Branch, "name enrolls tests system cohort gender parts"),
    "cohort": (Cohort, "method top models tests speakers genders moments discriminants deviation"),
    "front-end": (FrontEnd, ""),
    "feature-frames": (FeatureFrames, "front_end dimension"),
    "ubm-statistics": (UbmStatistics, "front_end ubm key"),
    "measured-statistics": (MeasuredStatistics, "front_end ubm key parts relevance"),
    "part-statistics": (PartStatistics, "whole parts"),
    "levels": (Levels, "front_end cepstra"),
    "i-vectors": (IVectors, "encoder extractor"),
    "given-vectors": (GivenVectors, "dimension"),
    "embeddings": (Embeddings, "front_end embedder key short_frames pause_frames"),
    "network-embedder": (NetworkEmbedder, "name network rate dimension"),
    "onnx-network": (Network, "graph"),
    "mixture": (Mixture, "weights means variances beam"),
    "covariance": (Covariance, "loading diagonal"),
    "enroller": (Enroller, "speaker channel exact"),
    "frame-by-frame": (FrameByFrame, "enroller ubm top"),
    "top-gaussians": (TopGaussians, "frames gaussians log_posteriors"),
    "compensated": (Compensated, "enroller speaker_is linear"),
    "speaker-dependent": (SpeakerDependent, "enroller channel full ivector"),
    "channel-models": (ChannelModels, "gaussian projections"),
    "channel-tests": (ChannelTests, "counts sums projected inverse frames"),
    "supervector-cosine": (SupervectorCosine, "enroller weights centre channel_centre"),
    "vector-gaussian": (VectorGaussian, "whiten"),
    "vector-cosine": (VectorCosine, "whiten"),
    "embedding-cosine": (EmbeddingCosine, "whiten channel distortions"),
    "vector-plda": (VectorPlda, "plda"),
    "plda": (Plda, "centre reduce diagonalize between"),
    "projection": (Projection, "mean matrix"),
    "audio-quality": (AudioQuality, "levels fallback familiarities usual_colour"),
    "familiarity": (Familiarity, "trend whitening shortest longest"),
    "guarded-calibration": (
        GuardedCalibration,
        "centre branch_weights usual_likeness bounds false_accepts trusting guard fallback linear_up_to half_reliable "
        "score_growth half_trusted half_trusted_colour trusted_distance untrusted_distance "
        "ranking_credit ranking_centre ranking_scale",
    ),
    "guard": (Guard, "wary by_score agreeing short_seconds misleading credit_from credit_below credit_alignment"),
    "perceptron": (Perceptron, "hidden output direct"),
    "channel-measures": (ChannelMeasures, "measures"),
    "channel-measure": (ChannelMeasure, "encoder channel metric detector half_short_frames"),
    "gated-calibration": (GatedCalibration, "theta centre bounds false_accepts shape"),
    "gate-shape": (GateShape, ""),
}
_STEPS, _SMALL = ":steps", 10_000  # an array of fewer numbers is not worth writing in bytes
_TAGS = {kind: tag for tag, (kind, _) in PARTS.items()}


def attributes(tag: str) -> dict[str, str]:
    """The attribute that each field of a part with that ``tag`` fills."""
    return {field.partition("=")[0]: field.rpartition("=")[2] for field in PARTS[tag][1].split()}


def _flatten(model: Model) -> tuple[dict[str, Array], Document]:
    """Arrays by name, and the parts, of which the last is the model. What is shared is written once."""
    arrays: dict[str, Array] = {}
    parts: Document = []
    seen: dict[int, dict[str, object]] = {}

    def write(value: object, name: str) -> object:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, dict):
            return {"plain": value}
        if isinstance(value, tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
            items = [write(item, f"{name}.{number}") for number, item in enumerate(value)]
            return {"tuple" if isinstance(value, tuple) else "ragged": items}
        if id(value) in seen:
            return seen[id(value)]
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return seen.setdefault(id(value), {"array": name})
        if (tag := _TAGS.get(type(value))) is None:
            raise ModelError("A model with a system or an encoder of your own cannot be saved. Use it in compare.")
        fields = {field: write(getattr(value, own), f"{name}.{field}") for field, own in attributes(tag).items()}
        parts.append({"tag": tag, "fields": value.model_dump() if isinstance(value, Settings) else fields})
        return seen.setdefault(id(value), {"part": len(parts) - 1})

    write(model, "model")
    return arrays, parts


def _assemble(arrays: dict[str, Array], parts: Document) -> Model:
    @cache
    def make(number: int) -> object:
        tag, fields = parts[number]["tag"], parts[number]["fields"]
        if issubclass(kind := PARTS[tag][0], Settings):
            return kind(**fields)
        return kind(**{own: read(fields[field]) for field, own in attributes(tag).items()})

    def read(value: Any) -> object:
        if not isinstance(value, dict):
            return value
        [(kind, content)] = value.items()
        if kind in ("tuple", "ragged"):
            return tuple(map(read, content)) if kind == "tuple" else np.fromiter(map(read, content), object)
        return content if kind == "plain" else arrays[content] if kind == "array" else make(content)

    if not isinstance(model := make(len(parts) - 1), Model):
        raise TypeError(type(model).__name__)
    return model


def save_model(path: str | os.PathLike[str], model: Model) -> None:
    """Write ``model`` atomically, for its owner alone. Raises ``ModelError`` if it has a researcher's own parts."""
    arrays, parts = _flatten(model)
    for name, array in list(arrays.items()):
        if array.dtype == np.float32 and array.size > _SMALL and (exact := in_bytes(array)):
            arrays[name], arrays[name + _STEPS] = exact
    write_tensors(path, arrays, parts, FORMAT_VERSION)


def load_model(path: str | os.PathLike[str], graph: Array | None = None) -> tuple[Model, int]:
    """A model of any format up to ours, and the file's format version. Nothing in the file is run as code.

    ``graph`` is the network of a file that was saved without it.

    Raises
    ------
    ModelError
        If the file is missing, damaged, another program's, or of a newer format.
    """
    arrays, document, version = read_tensors(path, FORMAT_VERSION)
    if graph is not None:
        arrays |= {name: graph for name in arrays if name.endswith(".graph")}
    try:
        for name in [name for name in arrays if name.endswith(_STEPS)]:
            arrays[name.removesuffix(_STEPS)] = arrays[name.removesuffix(_STEPS)] * arrays.pop(name)
        return _assemble(arrays, migrate(document, arrays, version)), version
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ModelError(f"{path} does not follow model format {version} ({error!r}). Copy it again.") from error


def fingerprint(model: Model) -> str:
    """Identifies the whole model: it changes with anything that could change a score."""
    arrays, parts = _flatten(model)
    digest = hashlib.sha256(json.dumps(parts).encode())
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:24]
