"""``wienervox case``."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import wienervox
from wienervox.cli.corpus_options import DEFAULT_CORPUS_OPTIONS, CorpusOptions
from wienervox.cli.options import RunOptions


def case(
    model: Path,
    /,
    *,
    questioned: str,
    known: Annotated[tuple[str, ...], Parameter(consume_multiple=True)],
    population: Path,
    out: Path,
    skip_bad: bool = False,
    force: bool = False,
    jobs: int | None = None,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
) -> None:
    """Report a forensic case's likelihood ratio, validated on a population.

    Example:
      wienervox case pretrained --questioned call.wav:B --known interview.wav \\
          --population people.tsv --out case

    Parameters
    ----------
    model
        A trained model, or the word pretrained.
    questioned
        The recording whose speaker is in question, as path[:CHANNEL][@START-END,...].
    known
        One or more recordings of the known speaker, from other occasions.
    population
        Labelled recordings of at least 20 other people who could be the speaker, in several sessions each.
    out
        The folder in which to write report.html and case.json.
    skip_bad
        Leave out and list the population's unusable cuts. By default nothing is written then.
    force
        Overwrite files in the folder even if they are not earlier results.
    jobs
        Cores to use. By default, all that this process may.
    """
    words = ["wienervox", "case", model, "--questioned", questioned, "--known", *known, "--population", population]
    for name, value in {"out": out, "skip_bad": skip_bad, **vars(options)}.items():  # all that shapes the result
        flag = "--" + name.replace("_", "-")
        words += [] if not value else [flag] if value is True else [flag, value]
    with RunOptions(jobs=jobs).start():
        command, recognizer, corpus = shlex.join(map(str, words)), wienervox.load(model), options.read(population)
        print(recognizer.case(questioned, known, corpus, skip_bad=skip_bad, out=out, force=force, command=command))
    print(f"Wrote {out / 'report.html'} and {out / 'case.json'}.")
