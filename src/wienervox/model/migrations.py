"""The steps that bring the document of an older model file up to the present format.

A step sees only JSON and arrays, and spells out every value that the older format left to the code. So nothing here
changes when a class is renamed or a default is tuned.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from wienervox.arrays import Array
from wienervox.encoders.format1 import SPEECH_DETECTOR

Document: TypeAlias = list[dict[str, Any]]

FORMAT_VERSION = 2

# Format 1 named its parts by the classes of its day.
_TAGS_OF_FORMAT_1 = {
    "Model": "model",
    "Branch": "branch",
    "Cohort": "cohort",
    "FrontEnd": "front-end",
    "Aligner": "ubm-statistics",
    "Mixture": "mixture",
    "Covariance": "covariance",
    "Enroller": "enroller",
    "FrameByFrame": "frame-by-frame",
    "TopGaussians": "top-gaussians",
    "Compensated": "compensated",
    "SpeakerDependent": "speaker-dependent",
    "ChannelModels": "channel-models",
    "ChannelTests": "channel-tests",
    "SupervectorCosine": "supervector-cosine",
    "VectorGaussian": "vector-gaussian",
    "VectorCosine": "vector-cosine",
    "VectorPlda": "vector-plda",
    "Plda": "plda",
    "Projection": "projection",
    "ChannelMeter": "channel-measure",
    "Calibration": "gated-calibration",
}
_GATES_OF_FORMAT_1 = {
    "softness": 3.5,
    "linear_up_to": 7.0,
    "compressed_scale": 2.0,
    "usual_disagreement": 1.0,
    "full_disagreement": 3.5,
    "half_short_frames": 300.0,
    "short_rate": 2.5,
    "short_scale": 3.0,
    "degraded": 0.25,
    "degraded_sharpness": 2.0,
    "alike": 0.35,
    "alike_sharpness": 12.0,
    "least_slope": 0.1,
}


def _with_parts(value: Any) -> Any:
    """A field of format 1, where a reference to a part was called an object."""
    if not isinstance(value, dict) or "plain" in value or "array" in value:
        return value
    [(kind, content)] = value.items()
    return {"part": content} if kind == "object" else {kind: list(map(_with_parts, content))}


def _from_format_1(objects: Document, arrays: Mapping[str, Array]) -> Document:
    parts: Document = [
        {
            "tag": _TAGS_OF_FORMAT_1[each["type"]],
            "fields": {key: _with_parts(own) for key, own in each["fields"].items()},
        }
        for each in objects
    ]
    model = parts.pop()

    def add(tag: str, **fields: object) -> dict[str, int]:
        parts.append({"tag": tag, "fields": fields})
        return {"part": len(parts) - 1}

    def forms(branch: dict[str, Any]) -> dict[str, object]:
        """A branch had an aligner, or none for embeddings, and an extractor if it took i-vectors."""
        enrolls = tests = aligner = branch.pop("aligner")
        if aligner is None:
            enrolls = tests = add("given-vectors", dimension=model["fields"]["description"]["plain"]["dimension"])
        elif branch["extractor"] is not None:
            enrolls = tests = add("i-vectors", encoder=aligner, extractor=branch["extractor"])
        elif parts[branch["system"]["part"]]["tag"] == "frame-by-frame":
            statistics = parts[aligner["part"]]["fields"]
            means = arrays[parts[statistics["ubm"]["part"]]["fields"]["means"]["array"]]
            tests = add("feature-frames", front_end=statistics["front_end"], dimension=means.shape[1])
        return {"enrolls": enrolls, "tests": tests, "parts": None}

    for tag, fields in [(part["tag"], part["fields"]) for part in parts]:
        if tag == "branch":
            fields |= forms(fields)
        elif tag == "front-end":
            fields |= {"detector": SPEECH_DETECTOR, "masking_slope": 2.0, "power_floor": 1e-8}
        elif tag == "supervector-cosine":
            fields |= {"centre": None, "channel_centre": None}
        elif tag == "cohort":
            fields |= {"discriminants": None, "deviation": 1.0}
        elif tag == "channel-measure":
            fields |= {"encoder": fields.pop("aligner"), "half_short_frames": 300.0}
        elif tag == "gated-calibration":
            fields["shape"] = add("gate-shape", **_GATES_OF_FORMAT_1)
    own = model["fields"]
    own |= {"quality": own["calibration"] and add("channel-measures", measures=own["meters"]), "signatures": None}
    return [*parts, model]


# The step from each released format to the next.
MIGRATIONS: dict[int, Callable[[Document, Mapping[str, Array]], Document]] = {1: _from_format_1}


def migrate(document: Document, arrays: Mapping[str, Array], version: int) -> Document:
    """The ``document`` of a file of that format ``version``, which holds ``arrays``, in the present format."""
    for step in range(version, FORMAT_VERSION):
        document = MIGRATIONS[step](document, arrays)
    return document
