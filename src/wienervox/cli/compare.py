"""``wienervox compare`` and ``wienervox demo``."""

from dataclasses import asdict
from pathlib import Path

import wienervox
from wienervox.cli.corpus_options import DEFAULT_CORPUS_OPTIONS, CorpusOptions
from wienervox.cli.options import DEFAULT_MODEL_OPTIONS, DEFAULT_RUN_OPTIONS, ModelOptions, RunOptions


def compare(
    train: Path,
    eval: Path | None = None,
    /,
    *,
    out: Path,
    trials: tuple[Path, ...] = (),
    enroll: tuple[Path, ...] = (),
    system: tuple[str, ...] = (),
    scores: tuple[str, ...] = (),
    also_train: tuple[Path, ...] = (),
    unlabelled: tuple[Path, ...] = (),
    where: tuple[str, ...] = (),
    format: tuple[str, ...] = (),
    plot: tuple[str, ...] = (),
    title: str | None = None,
    force: bool = False,
    skip_bad: bool = False,
    settings: ModelOptions = DEFAULT_MODEL_OPTIONS,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Train and score many systems, print their tables, and write a report.

    Examples:
      wienervox compare recordings --out results
      wienervox compare train.tsv eval.tsv --trials trials.txt \\
          --system default --system ivec-plda --out results

    Parameters
    ----------
    train
        The training corpus. Given alone, its speakers are split into training and evaluation.
    eval
        The evaluation corpus.
    out
        The folder for report.html, results.json and the scores.
    trials
        A trial list; repeat it for several. By default trials are made from the labels.
    enroll
        Lines of 'model cut cut ...'; repeat it for several lists.
    system
        One of the systems below; repeat it for several. By default all, or the paper's thirteen with --preset paper.
    scores
        NAME=FILE adds another program's scores as a row.
    also_train
        A further training corpus; repeat it for several.
    unlabelled
        More audio, without speakers, for the UBM and the total subspace.
    where
        COLUMN=VALUE keeps only those trials of a key.
    format
        Also save the plots as svg, pdf or png, or the tables as csv, markdown or latex.
    plot
        A system to draw in the saved plots; repeat it for several. By default the DET plot has the best few.
    title
        The line above the saved DET and Tippett plots.
    force
        Replace edited lists in the folder, and files of another kind that are in the way. An input is never replaced.
    skip_bad
        Leave out and list the trials that need an unusable cut. By default nothing is written then.
    """
    with run.start():
        comparison = wienervox.compare(
            options.read(train, *also_train),
            None if eval is None else options.read(eval),
            trials=trials,
            enroll=enroll,
            systems=system,
            scores=scores,
            unlabelled=options.read(*unlabelled, labelled=False) if unlabelled else None,
            where=where,
            formats=format,
            plot=plot,
            title=title,
            force=force,
            skip_bad=skip_bad,
            out=out,
            work=run.work,
            **asdict(settings),
        )
    print(f"{comparison}\n\nThe report is {out / 'report.html'}.")


def demo(*, out: Path = Path("demo"), force: bool = False) -> None:
    """Compare every system on synthetic voices. It needs no data and no network.

    Example:
      wienervox demo --out demo

    Parameters
    ----------
    out
        The folder for the voices, the report and the scores.
    force
        Replace files in the folder that an earlier demo did not write.
    """
    from wienervox.experiment.demo import run_demo

    print(run_demo(out, force=force))
    print(
        f"\nThe report is {out / 'report.html'}.\n"
        "The voices are synthetic, so these figures say nothing about real speech.\n"
        "For your own audio, with a folder of recordings for each speaker:\n\n"
        "    wienervox compare RECORDINGS --out results\n"
        "    wienervox train RECORDINGS --out voices.model"
    )
