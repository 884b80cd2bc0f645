"""``Recognizer``: the task-level face of a model. Each module here holds the methods for one kind of job."""

import os
from dataclasses import dataclass
from pathlib import Path

from wienervox.encoders.download import PRETRAINED
from wienervox.model.file_format import load_model
from wienervox.recognizer.facade.cases import CaseJobs
from wienervox.recognizer.facade.conversations import ConversationJobs
from wienervox.recognizer.facade.corpora import CorpusJobs
from wienervox.recognizer.facade.trained import PathLike
from wienervox.recognizer.starter import load_starter


@dataclass(frozen=True, eq=False, repr=False)
class Recognizer(ConversationJobs, CorpusJobs, CaseJobs):
    """A trained model, from ``wienervox.train`` or ``wienervox.load``. It never changes, so threads can share it.

    Its jobs are ``enroll`` and ``verify``; ``score``, ``embed`` and ``group``; ``diarize`` and ``find``; and ``case``.

    Attributes
    ----------
    model
        Its parts.
    path, format_version
        The file that it was loaded from, if any, and the format of that file.
    """


def load(path: PathLike) -> Recognizer:
    """Open a model file of any released format, or the starter model.

    Parameters
    ----------
    path
        The file, or the word ``pretrained`` for the starter, whose network is downloaded on first use. A file of that
        very name wins.

    Raises
    ------
    ModelError
        If the file is missing, damaged, another program's, or from a newer wienervox.
    ResourceError
        If the starter's extra is missing, or its network cannot be downloaded.

    Examples
    --------
    >>> model = wienervox.load("pretrained")
    """
    if os.fspath(path).lower() == PRETRAINED and not Path(path).is_file():
        model, version = load_starter()
    else:
        model, version = load_model(path)
    return Recognizer(model, Path(path), version)
