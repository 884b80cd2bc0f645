"""Kaldi from audio to scores: first deltas, a diagonal UBM, five passes of the extractor, LDA and PLDA.

It has no dither and no full-covariance UBM, and it selects Gaussians: these are Kaldi's fastest settings. Each step
yields its peak memory.
"""

import tempfile
from contextlib import chdir
from pathlib import Path

import outputs
from child import need
from timing import outcome, timed

from sides.kaldi_programs import E_STEP, EXTRACTION, MFCC, POSTERIORS, SELECTION, on_each, parts, run, ubm_pass


def _features(job, name):
    return on_each(
        job,
        f"{MFCC} scp:../{name}.scp.# ark:cepstra.#",
        "compute-vad --vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5 ark:cepstra.# ark:voiced.#",
        "add-deltas --delta-order=1 --delta-window=3 ark:cepstra.# ark:- "
        "| apply-cmvn-sliding --center=true --cmn-window=300 --norm-vars=false ark:- ark:- "
        f"| select-voiced-frames ark:- ark,s,cs:voiced.# ark:{name}.#",
    )


def _ubm(job):
    yield run(
        f"cat {parts(job, 'train')} | gmm-global-init-from-feats --num-threads={job.cores} --num-frames=200000 "
        f"--num-iters=20 --num-gauss-init={job.gaussians // 2} --num-gauss={job.gaussians} ark:- ubm"
    )
    yield on_each(job, "subsample-feats --n=2 ark:train.# ark:half.#", f"{SELECTION} ubm ark:half.# ark:selected.#")
    for _ in range(4):
        yield ubm_pass(job, "ubm", "half", "selected", "ubm")


def _align(job, name):
    return on_each(job, f"{POSTERIORS} ubm ark:{name}.# ark:posteriors.#")


def _extractor(job):
    yield run(
        f"gmm-global-to-fgmm ubm - | ivector-extractor-init --use-weights=false --ivector-dim={job.rank} - extractor"
    )
    for _ in range(5):
        yield on_each(job, f"{E_STEP} extractor ark:train.# ark,s,cs:posteriors.# expected.#")
        yield run(
            f"ivector-extractor-sum-accs {parts(job, 'expected')} expected",
            f"ivector-extractor-est --num-threads={job.cores} extractor expected extractor",
        )


def _ivectors(job, name):
    yield on_each(job, f"{EXTRACTION} extractor ark:{name}.# ark,s,cs:posteriors.# ark:raw.#")
    yield run(f"cat {parts(job, 'raw')} | ivector-normalize-length ark:- ark:{name}.ivectors")


def _reduce(name):
    return (
        f"ivector-subtract-global-mean mean ark:{name}.ivectors ark:- | transform-vec lda ark:- ark:- "
        f"| ivector-normalize-length ark:- ark:{name}.reduced"
    )


def _back_end(job):
    yield run(
        "ivector-mean ark:train.ivectors mean",
        "ivector-subtract-global-mean mean ark:train.ivectors ark:- "
        f"| ivector-compute-lda --total-covariance-factor=0 --dim={min(150, job.rank)} ark:- ark:../utt2spk lda",
        _reduce("train"),
        "ivector-compute-plda ark:../spk2utt ark:train.reduced plda",
        "ivector-mean ark:../models ark:eval.ivectors ark:models.ivectors ark:sizes",
        _reduce("eval"),
        _reduce("models"),
    )
    line = (
        "ivector-plda-scoring --num-utts=ark:sizes plda ark:models.reduced ark:eval.reduced ../trials#.txt scores#.txt"
    )
    yield on_each(job, line, count=len(job.trials))


def _steps(job):
    yield _features(job, "train")
    yield from _ubm(job)
    yield _align(job, "train")
    yield from _extractor(job)
    yield from _ivectors(job, "train")
    yield _features(job, "eval")
    yield _align(job, "eval")
    yield from _ivectors(job, "eval")
    yield from _back_end(job)


def audio_to_scores(job):
    need(job, "audio", module="sides.kaldi_files")
    with tempfile.TemporaryDirectory(dir=job.folder) as folder:
        with chdir(folder):
            Path("audio").symlink_to("../audio")
            seconds, memory = timed(max, _steps(job))
        return outcome(seconds, 1, memory, **outputs.list_scores(job, folder))
