"""Kaldi's side of the stage rows, on our models. Its times include reading and writing its files."""

from functools import partial

import numpy as np
import outputs
from child import need
from rows import FRAMES
from timing import fastest, outcome

from sides.kaldi_files import read_field, read_table
from sides.kaldi_programs import E_STEP, EXTRACTION, MFCC, POSTERIORS, SELECTION, on_each, parts, run, ubm_pass

_FILES = "sides.kaldi_files"
_ALIGN = f"{POSTERIORS} ubm ark:frames.# ark:posteriors.#"


def _aligned(job):
    need(job, "cuts", module=_FILES)
    on_each(job, _ALIGN)


def mfcc(job):
    need(job, "audio", module=_FILES)
    line = f"{MFCC} --use-energy=false --cepstral-lifter=0 scp:train.scp.# ark:cepstra.#"
    seconds, memory = fastest(lambda: on_each(job, line))
    cepstra = outputs.cepstral_shapes(job, read_table(job, "FloatMatrix", "cepstra", job.few))
    return outcome(seconds, np.load("train-samples.npy").sum() / 8000, memory, **cepstra)


def ubm_em(job):
    """The faster of all Gaussians and selected ones. Selection is not timed: one serves all of a recipe's passes."""
    need(job, "cuts", module=_FILES)
    on_each(job, f"{SELECTION} ubm ark:frames.# ark:selected.#")
    seconds, memory = min(
        fastest(partial(ubm_pass, job, "ubm", "frames", each, "ubm.next")) for each in (None, "selected")
    )
    means = read_field("ubm.next", "<MEANS_INVVARS>") / read_field("ubm.next", "<INV_VARS>")
    return outcome(seconds, job.cuts * FRAMES, memory, **outputs.ubm_step(means))


def statistics(job):
    need(job, "cuts", module=_FILES)
    seconds, memory = fastest(lambda: on_each(job, _ALIGN))
    pairs = (np.concatenate(cut) for cut in read_table(job, "Posterior", "posteriors", job.few))
    counts = [np.bincount(each[:, 0].astype(int), each[:, 1], job.gaussians) for each in pairs]
    return outcome(seconds, job.cuts * FRAMES, memory, counts=counts)


def e_step(job):
    """Without variances, which we do not update. Adding up the cores' sums is not timed."""
    _aligned(job)
    line = f"{E_STEP} --update-variances=false extractor ark:frames.# ark,s,cs:posteriors.# expected.#"
    seconds, memory = fastest(lambda: on_each(job, line))
    scatter = sum(read_field(part, "<IvectorScatter>") for part in parts(job, "expected").split())
    return outcome(seconds, job.cuts, memory, **outputs.second_moment(scatter[1:, 1:], job.cuts))


def m_step(job):
    need(job, "cuts", "expectations", module=_FILES)
    options = f"--num-threads={job.cores} --diagonalize=false --gaussian-min-count=0"
    seconds, memory = fastest(lambda: run(f"ivector-extractor-est {options} extractor expected extractor.next"))
    loading = read_field("extractor.next", "<M>", job.gaussians) / np.sqrt(np.load("variances.npy"))[:, :, None]
    return outcome(seconds, 1, memory, **outputs.subspace_step(loading))


def ivectors(job):
    """From the frames, as on our side, so the posteriors are timed too."""
    need(job, "cuts", module=_FILES)
    line = f"{EXTRACTION} extractor ark:frames.# ark,s,cs:posteriors.# ark:ivectors.#"
    seconds, memory = fastest(lambda: on_each(job, _ALIGN, line))
    found = np.array(read_table(job, "FloatVector", "ivectors", job.cuts))[:, 1:]
    return outcome(seconds, job.cuts, memory, **{"i-vectors": found})


def plda_list(job):
    need(job, "vectors", module=_FILES)
    line = "ivector-plda-scoring --normalize-length=false plda ark:listed.models ark:listed.tests list.# scores.#"
    seconds, memory = fastest(lambda: on_each(job, line))
    return outcome(seconds, job.list_side**2, memory, scores=outputs.read_scores(*parts(job, "scores").split()))
