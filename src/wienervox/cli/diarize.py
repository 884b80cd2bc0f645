"""``wienervox diarize``, ``wienervox find`` and ``wienervox group``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import wienervox
from wienervox.cli.corpus_options import DEFAULT_CORPUS_OPTIONS, CorpusOptions
from wienervox.cli.options import DEFAULT_RUN_OPTIONS, RunOptions
from wienervox.cli.verify import check_person


def diarize(
    model: Path,
    audio: list[str],
    /,
    *,
    out: Path,
    speakers: int | None = None,
    gallery: Path | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> None:
    """Say who spoke when.

    Example:
      wienervox diarize pretrained meeting.wav --out turns

    Parameters
    ----------
    model
        A trained model, or the word pretrained.
    audio
        The recordings, each as path[:CHANNEL][@START-END,...]. The two sides of a call are diarized apart.
    out
        The folder in which to write STEM.rttm for each recording, and report.html.
    speakers
        How many people speak in each recording, if you know.
    gallery
        Enrolled speakers, whose names the voices get if they pass.
    force
        Overwrite files in the folder even if they are not earlier results.
    jobs
        Cores to use. By default, all that this process may.
    """
    with RunOptions(jobs=jobs).start():
        from wienervox.gallery.database import check_exists

        recognizer = wienervox.load(model)
        if gallery:
            check_exists(gallery)
        known = wienervox.Gallery(gallery, recognizer) if gallery else None
        print(recognizer.diarize(audio, speakers=speakers, gallery=known, out=out, force=force))
    print(f"Wrote the turns as RTTM, and the page {out / 'report.html'}.")


def find(
    model: Path,
    corpus: Path,
    /,
    *,
    out: Path,
    against: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    gallery: Path | None = None,
    speaker: str | None = None,
    prior: float | None = None,
    false_accept_rate: float | None = None,
    skip_bad: bool = False,
    force: bool = False,
    jobs: int | None = None,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
) -> None:
    """Find where one person speaks in long recordings.

    Example:
      wienervox find pretrained calls --against anna.wav --out found.csv

    Parameters
    ----------
    model
        A calibrated model, or the word pretrained.
    corpus
        The recordings to search. They need no labels.
    out
        The table to write, with a row for each of the person's turns, best first.
    against
        One or more recordings of the person alone.
    gallery
        A gallery in which the person is enrolled, instead of --against.
    speaker
        The person's name in the gallery.
    prior
        The chance, before listening, that the person is in the corpus. By default 0.1.
    false_accept_rate
        Instead of a prior, the share of searches that may find a stranger, such as 0.01 for 1%.
    skip_bad
        Leave out and list the recordings that cannot be read. By default nothing is written then.
    force
        Overwrite the output even if it is another kind of file.
    jobs
        Cores to use. By default, all that this process may.
    """
    check_person(against, gallery, speaker)
    with RunOptions(jobs=jobs).start():
        from wienervox.storage.outputs import refuse_inputs

        recognizer = wienervox.load(model)
        refuse_inputs([out], gallery)
        enrolled = None if gallery is None else wienervox.Gallery(gallery, recognizer).voiceprint(str(speaker))
        matches = recognizer.find(
            options.read(corpus, need_speakers=False),
            enrolled or against,
            prior=prior,
            false_accept_rate=false_accept_rate,
            skip_bad=skip_bad,
            out=out,
            force=force,
        )
    print(f"{matches}\nWrote {len(matches):,} of their turns to {out}.")


def group(
    model: Path,
    corpus: Path,
    /,
    *,
    out: Path,
    skip_bad: bool = False,
    force: bool = False,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Sort unlabelled recordings by voice.

    Example:
      wienervox group pretrained unsorted --out voices.csv

    Parameters
    ----------
    model
        A calibrated model, or the word pretrained.
    corpus
        Recordings of one speaker each.
    out
        The corpus table to write, with the columns id, path and speaker. 'train' takes it.
    skip_bad
        Leave out and list unusable recordings. By default nothing is written then.
    force
        Overwrite the output even if it is another kind of file.
    """
    with run.start():
        cuts = options.read(corpus, need_speakers=False)
        grouping = wienervox.load(model).group(cuts, skip_bad=skip_bad, out=out, force=force, work=run.work)
    print(f"Wrote {grouping} to {out}.")
