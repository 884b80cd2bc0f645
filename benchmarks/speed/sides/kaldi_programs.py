"""Running Kaldi's programs, one process a core, and the settings that its stage rows and its recipe share."""

import os

from timing import pipeline, spread

MFCC = "compute-mfcc-feats --dither=0 --sample-frequency=8000 --high-freq=-300 --snip-edges=false --num-ceps=20"
POSTERIORS = "gmm-global-get-post --n=20 --min-post=0.025"
SELECTION = "gmm-gselect --n=30"
E_STEP = "ivector-extractor-acc-stats --compute-auxf=false"
EXTRACTION = "ivector-extract --compute-objf-change=false"


def run(*lines):
    """Run lines of 'program arguments | program arguments' in turn, and return the peak memory.

    No shell reads them, and they hold only names that the benchmark chose.
    """
    os.environ.update(OPENBLAS_NUM_THREADS="1", LC_ALL="C")
    return max(pipeline(*map(str.split, line.split("|"))) for line in lines)


def on_each(job, *lines, count=None):
    """``run`` for each core at once, or ``count`` times, with its number in place of #."""
    return sum(
        spread(job, lambda part: run(*(line.replace("#", str(part)) for line in lines)), range(count or job.cores))
    )


def parts(job, stem):
    """The names of all the cores' parts of a file."""
    return " ".join(f"{stem}.{part}" for part in range(job.cores))


def ubm_pass(job, ubm, frames, selected, updated):
    """One pass of EM on the ``selected`` Gaussians, or on all if that is None. Returns the peak memory."""
    option = f"--gselect=ark,s,cs:{selected}.#" if selected else ""
    return max(
        on_each(job, f"gmm-global-acc-stats {option} {ubm} ark:{frames}.# {updated}.sums.#"),
        run(
            f"gmm-global-sum-accs - {parts(job, f'{updated}.sums')} "
            f"| gmm-global-est --remove-low-count-gaussians=false {ubm} - {updated}"
        ),
    )
