"""``wienervox score`` and ``wienervox embed``."""

from pathlib import Path

import wienervox
from wienervox.cli.corpus_options import DEFAULT_CORPUS_OPTIONS, CorpusOptions
from wienervox.cli.options import DEFAULT_RUN_OPTIONS, RunOptions


def score(
    model: Path,
    corpus: list[Path],
    /,
    *,
    trials: Path,
    out: Path,
    enroll: tuple[Path, ...] = (),
    skip_bad: bool = False,
    force: bool = False,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Score a trial list.

    Example:
      wienervox score voices.model eval.tsv --trials trials.txt --out scores.txt

    Parameters
    ----------
    model
        A trained model, or the word pretrained.
    corpus
        The corpora that hold the trials' cuts.
    trials
        Lines of 'model test', or VoxCeleb's or NIST's form.
    out
        The file of 'model test score' lines to write.
    enroll
        Lines of 'model cut cut ...'. A model that is not listed is a cut's id.
    skip_bad
        Leave out and list the trials that need an unusable cut. By default nothing is written then.
    force
        Overwrite the output even if it is another kind of file.
    """
    with run.start():
        scores = wienervox.load(model).score(
            options.read(*corpus, need_speakers=False),
            trials,
            enroll,
            skip_bad=skip_bad,
            out=out,
            force=force,
            work=run.work,
        )
    print(f"Wrote {scores.summary} to {out}.")


def embed(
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
    """Write the embedding or i-vector of every cut.

    Example:
      wienervox embed pretrained recordings --out vectors.npz

    Parameters
    ----------
    model
        The word pretrained, or a model with a network or an i-vector system such as ivec-plda.
    corpus
        The cuts.
    out
        The .npz file to write, with ids, vectors and any labels.
    skip_bad
        Leave out and list unusable cuts. By default nothing is written then.
    force
        Overwrite the output even if it is another kind of file.
    """
    with run.start():
        embeddings = wienervox.load(model).embed(
            options.read(corpus, need_speakers=False), skip_bad=skip_bad, out=out, force=force, work=run.work
        )
    print(f"Wrote {embeddings} to {out}.")
