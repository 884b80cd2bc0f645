"""``wienervox verify`` and ``wienervox identify``."""

from dataclasses import asdict, dataclass
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import CycloptsError, Parameter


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


_DEFAULT_DECISION = DecisionOptions()


def verify(
    model: Path,
    audio: str,
    /,
    *,
    against: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    gallery: Path | None = None,
    speaker: str | None = None,
    json: bool = False,
    decision: DecisionOptions = _DEFAULT_DECISION,
) -> None:
    """Say whether a recording is of a given speaker.

    Parameters
    ----------
    model
        A trained model.
    audio
        The recording, as path[:CHANNEL][@START-END,...] with times in seconds. It is taken to hold one speaker.
    against
        One or more recordings of the speaker.
    gallery
        A gallery in which the speaker is enrolled, instead of --against.
    speaker
        The speaker's name in the gallery.
    json
        Print JSON.
    """
    if not bool(against) == (gallery is None) == (speaker is None):
        raise CycloptsError(msg="Give either --against AUDIO..., or --gallery FILE with --speaker NAME.")
    from wienervox.gallery import Gallery
    from wienervox.recognizer import load

    if gallery is None or speaker is None:
        result = load(model).verify(audio, against, **asdict(decision))
    else:
        result = Gallery(gallery, model).verify(audio, speaker, **asdict(decision))
    print(dumps(result.as_dict(), indent=2) if json else result)


def identify(
    model: Path,
    audio: str,
    /,
    *,
    gallery: Path,
    top: int = 5,
    json: bool = False,
    decision: DecisionOptions = _DEFAULT_DECISION,
) -> None:
    """Say who of a gallery's speakers is in a recording, if anyone.

    Parameters
    ----------
    model
        The gallery's model, or a calibrated copy of it.
    audio
        The recording, as path[:CHANNEL][@START-END,...] with times in seconds. It is taken to hold one speaker.
    gallery
        The enrolled speakers.
    top
        How many candidates to show.
    json
        Print JSON.
    """
    from wienervox.gallery import Gallery

    result = Gallery(gallery, model).identify(audio, top=top, **asdict(decision))
    print(dumps(result.as_dict(), indent=2) if json else result)
