"""What every job of a ``Recognizer`` stands on: the model, its identity and its file."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from wienervox.model.file_format import fingerprint, save_model
from wienervox.model.migrations import FORMAT_VERSION
from wienervox.model.model import Model
from wienervox.recognizer.info import ModelInfo
from wienervox.storage.outputs import check_output

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """A ``model``, with the ``path`` and ``format_version`` of the file that it was loaded from, if any."""

    model: Model
    path: Path | None = None
    format_version: int = FORMAT_VERSION

    @property
    def calibrated(self) -> bool:
        """Whether scores are natural-log likelihood ratios."""
        return self.model.calibration is not None

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the whole model."""
        return fingerprint(self.model)

    @cached_property
    def front_fingerprint(self) -> str:
        """Identifies the encoders, which are all that voiceprints and galleries depend on."""
        return self.model.front_fingerprint

    @property
    def summary(self) -> str:
        """The system, its calibration and its training data, in a line."""
        described, state = self.model.description, "calibrated" if self.calibrated else "not calibrated"
        return "{system}, {state}, trained on {cuts:,} cuts of {speakers:,} speakers".format(**described, state=state)

    def __repr__(self) -> str:
        return f"<Recognizer {self.summary}>"

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the model as one file, which only its owner can read.

        Parameters
        ----------
        path
            The file to write.
        force
            Replace one that is there.

        Raises
        ------
        InputError
            If ``path`` exists and ``force`` is not given.
        ModelError
            If the model has a system or an encoder of your own.
        """
        check_output(path, "model", force=force)
        save_model(path, self.model)

    def info(self) -> ModelInfo:
        """What training chose, and what the calibration supports."""
        return ModelInfo.of(self.model, self.format_version, self.fingerprint)
