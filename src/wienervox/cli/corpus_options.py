"""The options of every command that reads a corpus."""

from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter


@Parameter(name="*", group="Corpus")
@dataclass(frozen=True, kw_only=True)
class CorpusOptions:
    """How to read a corpus.

    Parameters
    ----------
    speakers
        A file of 'cut speaker' or 'old-label speaker' lines, which overrides the corpus's own speaker labels.
    allow_commands
        Run the commands in a Kaldi wav.scp that are not plain conversions. Use it only for files that you trust.
    """

    speakers: Path | None = None
    allow_commands: bool = False


DEFAULT_CORPUS_OPTIONS = CorpusOptions()
