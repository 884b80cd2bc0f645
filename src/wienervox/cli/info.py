"""``wienervox info``."""

from json import dumps
from pathlib import Path

import wienervox


def info(model: Path, /, *, json: bool = False) -> None:
    """Show what training chose for a model, and what its calibration supports.

    Example:
      wienervox info voices.model

    Parameters
    ----------
    model
        A trained model, or the word pretrained.
    json
        Print JSON.
    """
    described = wienervox.load(model).info()
    print(dumps(described.as_dict(), indent=2) if json else described)
