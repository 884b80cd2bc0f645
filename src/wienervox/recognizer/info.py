"""What a model is and what training chose for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from json import dumps
from typing import Any, Self

from wienervox.encoders.encoded import GENDERS
from wienervox.model.model import Model
from wienervox.recognizer.answers import Shown
from wienervox.recognizer.decisions import Rule
from wienervox.recognizer.voiceprint import counted
from wienervox.scoring.calibration import Calibration

_GENDER_NAMES = {number: name for name, number in GENDERS.items()}


def _limits(calibration: Calibration) -> dict[str, Any]:
    rule = Rule.of({})
    return {
        "bounds": calibration.bounds.tolist(),
        "false_accept_rates": calibration.false_accepts[0, [0, -1]].tolist(),
        "default_threshold": rule.threshold(calibration),
        "largest_gallery": rule.capacity(calibration),
    }


def _listed(values: dict[str, Any]) -> str:
    shown = {name: f"{value:.6g}" if isinstance(value, float) else value for name, value in values.items()}
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shown.items() if value is not None)


@dataclass(frozen=True, repr=False)
class ModelInfo(Shown):
    """A model's description, as ``wienervox info`` prints it.

    Attributes
    ----------
    system, takes
        The system's name, and whether it takes audio, features or embeddings.
    training
        The size of the training corpus, the settings that were given, and the sizes that were chosen.
    front_ends, branches
        The settings of each encoder, and of each system whose scores are fused.
    calibration
        What it was fitted on, and the ratios and rates that it supports. None if the model has none.
    format_version
        That of the model's file.
    fingerprint, front_fingerprint
        The first changes with anything that could change a score. Galleries depend only on the second.
    """

    system: str
    takes: str
    training: dict[str, Any]
    front_ends: list[dict[str, Any]]
    branches: list[dict[str, Any]]
    calibration: dict[str, Any] | None
    format_version: int
    fingerprint: str
    front_fingerprint: str

    @classmethod
    def of(cls, model: Model, format_version: int, fingerprint: str) -> Self:
        """The description of ``model``."""
        training = dict(model.description)
        system, calibrated_on = training.pop("system"), training.pop("calibration", {})
        front_ends, keys = [each.describe() for each in model.encoders], [each.key for each in model.encoders]
        branches = [
            {
                "system": branch.name,
                "front_end": keys.index(branch.enrolls.encoder.key) + 1,
                "normalization": "none" if branch.cohort is None else branch.cohort.method,
                "cohort": None if branch.cohort is None else len(branch.cohort.speakers),
                "gender": _GENDER_NAMES[branch.gender],
            }
            for branch in model.branches
        ]
        calibration = None if model.calibration is None else calibrated_on | _limits(model.calibration)
        fingerprints = fingerprint, model.front_fingerprint
        return cls(
            system, model.encoders[0].takes, training, front_ends, branches, calibration, format_version, *fingerprints
        )

    def _lines(self) -> Iterator[tuple[str, str]]:
        training = dict(self.training)
        settings, sizes = training.pop("settings", None), training.pop("sizes", [])
        yield "System", f"{self.system}, on {self.takes}"
        yield "Training", _listed(training)
        yield "Settings", dumps(settings, ensure_ascii=False) if settings else "all chosen from the data"
        for label, entries in (("Front end", self.front_ends), ("Sizes", sizes), ("Branch", self.branches)):
            yield from ((f"{label} {number}", _listed(entry)) for number, entry in enumerate(entries, 1) if entry)
        yield from self._calibration_lines()
        yield "Format", str(self.format_version)
        yield "Fingerprint", f"{self.fingerprint} (whole), {self.front_fingerprint} (front ends, which galleries need)"

    def _calibration_lines(self) -> Iterator[tuple[str, str]]:
        if (found := self.calibration) is None:
            yield "Calibration", "none, so scores only rank"
            return
        trials = "{speakers:,} speakers, {targets:,} targets and {nontargets:,} non-targets".format(**found)
        yield "Calibration", trials + (", across sessions" if found["cross_session"] else ", without known sessions")
        if found["cllr"] is not None:
            yield "", "cross-validated Cllr {cllr:.3f} (minCllr {min_cllr:.3f})".format(**found)
        yield "Log ratios", "from {:+.2f} to {:+.2f}".format(*found["bounds"])
        yield "False accepts", "rates from {:.2g} to {:.2g} can be asked for".format(*found["false_accept_rates"])
        largest = counted(found["largest_gallery"], "speaker")
        yield (
            "By default",
            f"the threshold is {found['default_threshold']:+.2f}, and identify can name one of {largest}",
        )
