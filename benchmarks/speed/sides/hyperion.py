"""hyperion's side, in float32. Its ``JFATotal`` cannot run, so it is not in the subspace rows."""

import numpy as np
import outputs
from rows import FEATURES, FRAMES
from timing import spread

from sides.old_packages import import_part, inputs, own_threads, plda_inputs

import_part("hyperion.hyp_defs").set_float_cpu("float32")
pdfs = import_part("hyperion.pdfs")


def _ubm(job):
    weights, means, variances = (each.astype(np.float32) for each in inputs(job, "weights", "means", "variances"))
    return pdfs.GMMDiagCov(pi=weights, mu=means, Lambda=1 / variances, x_dim=FEATURES)


def ubm_em(job):
    ubm, updated, [frames] = _ubm(job), _ubm(job), inputs(job, "frames")
    shares = np.array_split(frames.reshape(-1, FEATURES), job.cores)

    def one_pass():
        parts = spread(job, lambda share: ubm.accum_suff_stats(share, batch_size=FRAMES), shares)
        updated.Mstep(*map(sum, zip(*parts, strict=True)))

    return own_threads(one_pass, job.cuts * FRAMES, lambda _: outputs.ubm_step(updated.mu))


def statistics(job):
    ubm, [frames] = _ubm(job), inputs(job, "frames")

    def first_cuts(cuts):
        counts, sums = map(np.array, zip(*cuts[: job.few], strict=True))
        return outputs.centred_statistics(counts, sums[:, :, :FEATURES])

    return own_threads(lambda: spread(job, ubm.accum_suff_stats, frames), job.cuts * FRAMES, first_cuts)


def plda_dense(job):
    models, tests, mean, loading, precision = plda_inputs(job)
    plda = pdfs.SPLDA(mu=mean, V=loading.T, W=precision)
    return own_threads(
        lambda: plda.llr_1vs1(models, tests), job.vectors**2, lambda scores: {"scores": scores[: job.few]}
    )
