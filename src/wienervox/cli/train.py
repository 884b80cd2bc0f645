"""``wienervox train`` and ``wienervox calibrate``."""

from dataclasses import asdict
from pathlib import Path

import wienervox
from wienervox.cli.corpus_options import DEFAULT_CORPUS_OPTIONS, CorpusOptions
from wienervox.cli.options import DEFAULT_MODEL_OPTIONS, DEFAULT_RUN_OPTIONS, ModelOptions, RunOptions


def train(
    corpus: list[Path],
    /,
    *,
    out: Path,
    system: tuple[str, ...] = ("default",),
    unlabelled: tuple[Path, ...] = (),
    force: bool = False,
    settings: ModelOptions = DEFAULT_MODEL_OPTIONS,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Train a model on labelled audio, features or embeddings.

    Examples:
      wienervox train recordings --out voices.model
      wienervox train recordings --pretrained --out voices.model
      wienervox train train.tsv --system ivec-plda --out ivectors.model

    Parameters
    ----------
    corpus
        A folder of speakers, a table, a Kaldi data directory or an .npz of embeddings. Several are used together.
    out
        The model file to write.
    system
        One of the systems below, in place of the default. Repeat it to fuse several.
    unlabelled
        More audio, without speakers, for the UBM and the total subspace.
    force
        Overwrite the model file if it exists.
    """
    with run.start():
        extra = options.read(*unlabelled, labelled=False) if unlabelled else None
        recognizer = wienervox.train(
            options.read(*corpus),
            system=system,
            unlabelled=extra,
            out=out,
            force=force,
            work=run.work,
            **asdict(settings),
        )
    print(f"Wrote {out}: {recognizer.summary}.")


def calibrate(
    model: Path,
    corpus: Path,
    /,
    *,
    out: Path,
    trials: Path | None = None,
    enroll: tuple[Path, ...] = (),
    unlabelled: bool = False,
    force: bool = False,
    options: CorpusOptions = DEFAULT_CORPUS_OPTIONS,
    run: RunOptions = DEFAULT_RUN_OPTIONS,
) -> None:
    """Fit a model's ratios to audio like yours, with speaker labels or without.

    Examples:
      wienervox calibrate voices.model our-callers --out ours.model
      wienervox calibrate pretrained calls --unlabelled --out ours.model

    Parameters
    ----------
    model
        A trained model, or the word pretrained.
    corpus
        Cuts of speakers that the model was not trained on. Labels give better ratios, but are not needed.
    out
        The model file to write. Galleries of the old model work with it.
    trials
        Trials to calibrate on. By default they are made from the labels.
    enroll
        Lines of 'model cut cut ...' for those trials.
    unlabelled
        Ignore the corpus's labels, as when its folders are not speakers.
    force
        Overwrite the model file if it exists.
    """
    with run.start():
        cuts = options.read(corpus, labelled=not unlabelled, need_speakers=False)
        recognizer = wienervox.calibrate(model, cuts, trials, enroll, out=out, force=force, work=run.work)
    if adapted := recognizer.model.description.get("adapted_to"):
        print(
            "Wrote {out}: adapted to {cuts:,} cuts without labels, of about {voices:,} voices.".format(
                out=out, **adapted
            )
        )
        return
    found = recognizer.model.description["calibration"]
    print(
        f"Wrote {out}: calibrated on {found['speakers']:,} speakers, "
        f"{found['targets']:,} targets and {found['nontargets']:,} non-targets."
    )
    if found["cllr"] is not None:
        print(f"Cross-validated Cllr {found['cllr']:.3f} (minCllr {found['min_cllr']:.3f}).")
