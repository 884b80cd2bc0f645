"""All the settings of training, and how they are read. A size that is left out is chosen from the data."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import Field, NonNegativeFloat, ValidationError

from wienervox.errors import InputError
from wienervox.gmm.mixture import BEAM
from wienervox.settings_base import Settings
from wienervox.systems.recipes import SystemSettings

DEFAULT = "default"


def is_default(system: object) -> bool:
    """Whether ``system`` names the default system."""
    return isinstance(system, str) and system.strip().lower() == DEFAULT


class StageSettings(Settings):
    """``corpora`` names the training corpora that a stage uses, as they were given; by default it uses all."""

    corpora: tuple[str, ...] | None = None


class UbmSettings(StageSettings):
    """The settings of the universal background model.

    Attributes
    ----------
    gaussians
        Its size.
    passes, frames_per_gaussian
        The passes of EM once it has that size, and how many frames are sampled for each Gaussian.
    variance_floor
        No Gaussian's variance falls below this share of the feature's variance over all speech.
    beam
        A frame ignores the Gaussians whose natural-log probability is more than this below that of its best one.
    """

    gaussians: int | None = Field(default=None, ge=1, le=8192)
    passes: int = Field(default=4, ge=0, le=1000)
    frames_per_gaussian: int = Field(default=1500, ge=10)
    variance_floor: float = Field(default=0.01, gt=0, lt=1)
    beam: float = Field(default=BEAM, gt=0, le=80)


class SubspaceSettings(StageSettings):
    """The settings of the speaker, channel or total subspace.

    Attributes
    ----------
    rank
        The number of its directions.
    passes
        It starts from a principal component analysis, and this many passes of EM refine it.
    diagonal
        The variance that is allowed in every direction besides (s in Eq. 6), or ``"ppca"`` to estimate it. By default
        it is 1 / relevance for the speaker covariance, and 0 for the others.
    """

    rank: int | None = Field(default=None, ge=1, le=2000)
    passes: int | None = Field(default=None, ge=0, le=1000)
    diagonal: NonNegativeFloat | Literal["ppca"] | None = None


class CohortSettings(StageSettings):
    """The cohort has at most ``size`` cuts, and adaptive S-norm uses the ``top`` highest of their scores.

    With ``by_gender``, a cut is measured against those of the gender that it resembles.
    """

    size: int = Field(default=500, ge=2, le=20000)
    top: int = Field(default=200, ge=2)
    by_gender: bool = False


class TrainingSettings(Settings):
    """``front_end`` changes the front ends that are chosen from the data, and ``front_ends`` replaces them.

    ``copies`` (augmentation with simulated channels) and ``calibrate`` are on for the default system and for a
    network, and off for the others.
    """

    seed: int = Field(default=0, ge=0)
    by: Literal["gender"] | None = None
    front_end: dict[str, Any] = Field(default_factory=dict)
    front_ends: tuple[dict[str, Any], ...] | None = Field(default=None, min_length=1, max_length=16)
    ubm: UbmSettings = UbmSettings()
    speaker: SubspaceSettings = SubspaceSettings()
    channel: SubspaceSettings = SubspaceSettings()
    total: SubspaceSettings = SubspaceSettings()
    systems: SystemSettings = SystemSettings()
    cohort: CohortSettings = CohortSettings()
    copies: bool | None = None
    calibrate: bool | None = None


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "front_ends": [
            {
                "rate": 8000,
                "low": 100,
                "high": 3800,
                "cepstra": 20,
                "keep_c0": False,
                "normalization": "mean-variance",
                "speech": "energy",
                "below_peak": 45,
            }
        ],
        "ubm": {"gaussians": 512},
        "speaker": {"rank": 300},
        "channel": {"rank": 100},
        "total": {"rank": 400},
        "systems": {"relevance": 16},
        "cohort": {"by_gender": True},
    }
}

Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        if isinstance(value, Mapping):
            old = merged.get(name, {})
            merged[name] = _merged(old, value) if isinstance(old, Mapping) else old  # validation refuses that
        elif value is not None:
            merged[name] = value
    return merged


def explain(error: ValidationError, section: str = "") -> InputError:
    """Pydantic's complaints, each with the setting's full name."""
    problems = (
        ".".join(map(str, filter(None, [section, *problem["loc"]])))
        + (" is not a setting" if problem["type"] == "extra_forbidden" else f": {problem['msg']}")
        for problem in error.errors()
    )
    return InputError(f"The settings are wrong: {'; '.join(problems)}. docs/training.md lists them.")


def read_settings(preset: str | None = None, config: Config = None, **options: Any) -> TrainingSettings:
    """The ``preset``, changed by a TOML file or a mapping, and then by the main ``options``, such as ``gaussians``."""
    if preset is not None and preset.lower() not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
    if isinstance(config, str | os.PathLike):
        try:
            config = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the settings in {config}: {error}. Give a TOML file in UTF-8.") from error
    changes = {
        "ubm": {"gaussians": options.pop("gaussians", None)},
        **{name: {"rank": options.pop(f"{name}_rank", None)} for name in ("speaker", "channel", "total")},
        "front_end": {"rate": options.pop("rate", None)},
        "systems": {"relevance": options.pop("relevance", None)},
    }
    merged = _merged(_merged(_merged(PRESETS[preset.lower()] if preset else {}, config or {}), changes), options)
    try:
        return TrainingSettings.model_validate(merged)
    except ValidationError as error:
        raise explain(error) from None
