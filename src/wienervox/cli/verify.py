"""``wienervox verify`` and ``wienervox identify``."""

from dataclasses import asdict, dataclass
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import CycloptsError, Parameter

import wienervox
from wienervox.cli.corpus_options import DEFAULT_CORPUS_OPTIONS, CorpusOptions
from wienervox.cli.options import DEFAULT_RUN_OPTIONS, RunOptions


@Parameter(name="*", group="Threshold")
@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    """How to decide.

    Parameters
    ----------
    prior
        The chance, before listening, that the speaker is the enrolled one (for identify, any of them). By default 0.01.
    cost_miss
        The cost of turning the right speaker away. By default 1.
    cost_false_accept
        The cost of accepting a wrong speaker. By default 1.
    false_accept_rate
        Instead of a prior and costs, the share of strangers to accept, such as 0.01 for 1%.
    """

    prior: float | None = None
    cost_miss: float | None = None
    cost_false_accept: float | None = None
    false_accept_rate: float | None = None


DEFAULT_DECISION = DecisionOptions()


def check_person(against: tuple[str, ...], gallery: Path | None, speaker: str | None) -> None:
    """Refuse a command that names the known speaker in neither way, or in both."""
    if not bool(against) == (gallery is None) == (speaker is None):
        raise CycloptsError(msg="Give either --against AUDIO..., or --gallery FILE with --speaker NAME.")


def verify(
    model: Path,
    audio: str,
    /,
    *,
    against: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    gallery: Path | None = None,
    speaker: str | None = None,
    json: bool = False,
    decision: DecisionOptions = DEFAULT_DECISION,
) -> None:
    """Say whether a recording is of a given speaker.

    Examples:
      wienervox verify pretrained new.wav --against first.wav second.wav
      wienervox verify voices.model new.wav \\
          --gallery callers.gallery --speaker caller-17

    Parameters
    ----------
    model
        A trained model, or the word pretrained.
    audio
        The recording, as path[:CHANNEL][@START-END,...] with times in seconds.
    against
        One or more recordings of the speaker.
    gallery
        A gallery in which the speaker is enrolled, instead of --against.
    speaker
        The speaker's name in the gallery.
    json
        Print JSON.
    """
    check_person(against, gallery, speaker)
    if gallery is None or speaker is None:
        result = wienervox.load(model).verify(audio, against, **asdict(decision))
    else:
        result = wienervox.Gallery(gallery, model).verify(audio, speaker, **asdict(decision))
    print(dumps(result.as_dict(), indent=2) if json else result)


def identify(
    model: Path,
    audio: str | None = None,
    /,
    *,
    gallery: Path,
    corpus: Path | None = None,
    out: Path | None = None,
    force: bool = False,
    check_all: bool = False,
    top: int = 5,
    json: bool = False,
    decision: DecisionOptions = DEFAULT_DECISION,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Say who of a gallery's speakers is in a recording, or in each of a corpus.

    Examples:
      wienervox identify voices.model new.wav --gallery callers.gallery
      wienervox identify voices.model --corpus calls \\
          --gallery callers.gallery --out calls.csv

    Parameters
    ----------
    model
        The gallery's model, or a calibrated copy of it.
    audio
        The recording, as path[:CHANNEL][@START-END,...] with times in seconds.
    gallery
        The enrolled speakers.
    corpus
        A folder or table of recordings, instead of one. It needs no speaker labels.
    out
        With --corpus, the CSV file to write. Every recording gets a row, and an unusable one its cause.
    force
        Overwrite the output even if it is another kind of file.
    check_all
        With --corpus, check every recording for a second voice. By default all are checked only if a sample has some.
    top
        How many candidates to show.
    json
        Print JSON, for one recording.
    """
    if not (audio is not None) == (corpus is None) == (out is None) or (json and audio is None):
        raise CycloptsError(msg="Give either AUDIO, with or without --json, or --corpus CORPUS with --out FILE.csv.")
    with run.start():
        enrolled, rule = wienervox.Gallery(gallery, model), asdict(decision)
        if corpus is None:
            result = enrolled.identify(str(audio), top=top, **rule)
            print(dumps(result.as_dict(), indent=2) if json else result)
        else:
            cuts = options.read(corpus, need_speakers=False)
            answers = enrolled.identify_corpus(
                cuts, top=top, out=out, force=force, check_all=check_all, work=run.work, **rule
            )
            print(f"Wrote {out}, with {answers}.")
