"""``wienervox enroll`` and ``wienervox gallery``."""

from dataclasses import asdict
from json import dumps
from pathlib import Path

from cyclopts import App

gallery_app = App(name="gallery", help="List or remove a gallery's speakers.")


def enroll(model: Path, audio: list[str], /, *, gallery: Path, speaker: str) -> None:
    """Add recordings of one speaker to a gallery.

    Parameters
    ----------
    model
        A trained model.
    audio
        The recordings, each as path[:CHANNEL][@START-END,...] with times in seconds.
    gallery
        The gallery's file. It is made if it does not exist.
    speaker
        The speaker's name. Recordings are added to those that the speaker already has.
    """
    from wienervox.gallery import Gallery
    from wienervox.recognizer.voiceprint import counted

    found = Gallery(gallery, model).enroll(speaker, audio)
    print(f"{found.name} has {counted(found.cuts, 'cut')} and {found.seconds:.1f} s of speech in {gallery}.")


@gallery_app.command(name="list")
def list_speakers(*, gallery: Path, json: bool = False) -> None:
    """Print each speaker's name, cuts and seconds of speech, with tabs between.

    Parameters
    ----------
    gallery
        The gallery's file.
    json
        Print JSON.
    """
    from wienervox.gallery import Gallery

    speakers = Gallery(gallery).speakers()
    lines = ["speaker\tcuts\tseconds", *(f"{each.name}\t{each.cuts}\t{each.seconds:.1f}" for each in speakers)]
    print(dumps(list(map(asdict, speakers)), indent=2) if json else "\n".join(lines))


@gallery_app.command
def remove(name: str, /, *, gallery: Path) -> None:
    """Erase a speaker from the file.

    Parameters
    ----------
    name
        The speaker's name.
    gallery
        The gallery's file.
    """
    from wienervox.gallery import Gallery

    Gallery(gallery).remove(name)
    print(f"Erased {name} from {gallery}.")
