"""``wienervox enroll`` and ``wienervox gallery``."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App, CycloptsError

import wienervox
from wienervox.cli.corpus_options import DEFAULT_CORPUS_OPTIONS, CorpusOptions
from wienervox.cli.options import DEFAULT_RUN_OPTIONS, RunOptions
from wienervox.cli.verify import DEFAULT_DECISION, DecisionOptions

if TYPE_CHECKING:
    from wienervox.gallery import Speaker

gallery_app = App(name="gallery", help="List, rename, merge or remove a gallery's speakers, or find duplicates.")


def enroll(
    model: Path,
    /,
    *audio: str,
    gallery: Path,
    speaker: str | None = None,
    corpus: Path | None = None,
    force: bool = False,
    check_all: bool = False,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Add recordings of one speaker, or a whole labelled corpus, to a gallery.

    Examples:
      wienervox enroll voices.model first.wav second.wav \\
          --gallery callers.gallery --speaker caller-17
      wienervox enroll voices.model --corpus recordings --gallery callers.gallery

    Parameters
    ----------
    model
        A trained model, or the word pretrained.
    audio
        The recordings, each as path[:CHANNEL][@START-END,...] with times in seconds.
    gallery
        The gallery's file. It is made if it does not exist.
    speaker
        The speaker's name. Recordings are added to those that the speaker already has.
    corpus
        A folder or table of labelled recordings, instead of AUDIO and --speaker.
    force
        Add a recording even if it seems to be of someone else, or is enrolled under another name.
    check_all
        With --corpus, check every recording for a second voice. By default all are checked only if a sample has some.
    """
    if not bool(audio) == (speaker is not None) == (corpus is None):
        raise CycloptsError(msg="Give either AUDIO... with --speaker NAME, or --corpus CORPUS.")
    with run.start():
        enrolled = wienervox.Gallery(gallery, model)
        if corpus is None:
            _print_holding(enrolled.enroll(str(speaker), audio, force=force), gallery)
        else:
            done = enrolled.enroll_corpus(options.read(corpus), force=force, check_all=check_all, work=run.work)
            print(f"Enrolled {done}.")


def _print_holding(speaker: "Speaker", gallery: Path) -> None:
    from wienervox.recognizer.voiceprint import counted

    print(f"{speaker.name} has {counted(speaker.cuts, 'cut')} and {speaker.seconds:.1f} s of speech in {gallery}.")


@gallery_app.command(name="list")
def list_speakers(*, gallery: Path, json: bool = False) -> None:
    """Print each speaker's name, cuts and seconds of speech, with tabs between.

    Example:
      wienervox gallery list --gallery callers.gallery

    Parameters
    ----------
    gallery
        The gallery's file.
    json
        Print JSON.
    """
    speakers = wienervox.Gallery(gallery).speakers()
    lines = ["speaker\tcuts\tseconds", *(f"{each.name}\t{each.cuts}\t{each.seconds:.1f}" for each in speakers)]
    print(dumps(list(map(asdict, speakers)), indent=2) if json else "\n".join(lines))


@gallery_app.command
def remove(name: str, /, *, gallery: Path) -> None:
    """Erase a speaker from the file.

    Example:
      wienervox gallery remove caller-17 --gallery callers.gallery

    Parameters
    ----------
    name
        The speaker's name.
    gallery
        The gallery's file.
    """
    wienervox.Gallery(gallery).remove(name)
    print(f"Erased {name} from {gallery}.")


@gallery_app.command
def rename(old: str, new: str, /, *, gallery: Path) -> None:
    """Give a speaker another name.

    Example:
      wienervox gallery rename caller-17 ada --gallery callers.gallery

    Parameters
    ----------
    old
        The speaker's name.
    new
        A name that nobody in the gallery has.
    gallery
        The gallery's file.
    """
    wienervox.Gallery(gallery).rename(old, new)
    print(f"Renamed {old} to {new} in {gallery}.")


@gallery_app.command
def merge(name: str, into: str, /, *, gallery: Path) -> None:
    """Join two names that are one person. This cannot be undone.

    Example:
      wienervox gallery merge a.lovelace ada --gallery callers.gallery

    Parameters
    ----------
    name
        The name that goes.
    into
        The name that stays, and gets all the recordings.
    gallery
        The gallery's file.
    """
    _print_holding(wienervox.Gallery(gallery).merge(name, into), gallery)


@gallery_app.command
def duplicates(
    model: Path, /, *, gallery: Path, json: bool = False, decision: DecisionOptions = DEFAULT_DECISION
) -> None:
    """Print the pairs of names that may be one person, with their log ratio and with tabs between.

    Example:
      wienervox gallery duplicates voices.model --gallery callers.gallery

    Parameters
    ----------
    model
        The gallery's model, or a calibrated copy of it.
    gallery
        The gallery's file.
    json
        Print JSON.
    """
    pairs = wienervox.Gallery(gallery, model).duplicates(**asdict(decision))
    lines = ["first\tsecond\tllr", *(f"{pair.first}\t{pair.second}\t{pair.llr:.2f}" for pair in pairs)]
    print(dumps(list(map(asdict, pairs)), indent=2) if json else "\n".join(lines))
