"""bob.learn.em's side, in float64 as it has it. It treats a cut at a time, so a few cuts give its rate.

Our statistics are centred and scaled, so the subspace rows give it a UBM with means of 0 and variances of 1.
"""

import warnings
from types import SimpleNamespace

import numpy as np
import outputs
from child import need
from rows import FEATURES, FRAMES, RELEVANCE
from timing import in_process, load, spread

from sides.old_packages import inputs, own_threads

with warnings.catch_warnings(action="ignore"):  # Dask's, about its data frames
    from bob.learn import em
    from bob.learn.em import ivector


def _ubm(weights, means, variances):
    ubm = em.GMMMachine(len(weights), weights=weights)
    ubm.means, ubm.variances = means, variances
    return ubm


def _cuts(job, count):
    """The standard UBM, and the statistics of the first ``count`` cuts."""
    weights, counts, sums = inputs(job, "weights", "counts", "sums")
    cuts = [em.GMMStats(job.gaussians, FEATURES) for _ in range(count)]
    for row, cut in enumerate(cuts):
        cut.t, cut.n, cut.sum_px = FRAMES, counts[row].astype(float), sums[row].astype(float)
    return _ubm(weights, np.zeros(sums.shape[1:]), np.ones(sums.shape[1:])), cuts


def _extractor(job):
    ubm, cuts = _cuts(job, job.few)
    machine = em.IVectorMachine(ubm, job.rank, update_sigma=False)
    machine.dim_c, machine.dim_d = job.gaussians, FEATURES
    machine.T, machine.sigma = np.load("total.npy").astype(float), ubm.variances
    return machine, cuts


def statistics(job):
    frames, *mixture = inputs(job, "frames", "weights", "means", "variances")
    ubm = _ubm(*mixture)
    return own_threads(
        lambda: spread(job, ubm.acc_stats, frames[: job.few]),
        job.few * FRAMES,
        lambda cuts: outputs.centred_statistics([cut.n for cut in cuts], [cut.sum_px for cut in cuts]),
    )


def e_step(job):
    machine, cuts = _extractor(job)
    return own_threads(
        lambda: spread(job, lambda part: ivector.e_step(machine, cuts[part :: job.cores]), range(job.cores)),
        job.few,
        lambda parts: outputs.second_moment(sum(part.nij_sigma_wij2.sum(axis=0) for part in parts) / FRAMES, job.few),
    )


def m_step(job):
    """Each core takes its share of the Gaussians. bob has no minimum-divergence step, so that is added untimed."""
    need(job, "expectations")
    moments, cross = (array.astype(float) for array in load("moments", "cross"))
    shares = list(zip(np.array_split(moments[:-1], job.cores), np.array_split(cross, job.cores), strict=True))

    def maximize(share):
        sums = SimpleNamespace(nij_sigma_wij2=share[0], fnorm_sigma_wij=share[1])
        return ivector.m_step(em.IVectorMachine(None, job.rank, update_sigma=False), sums).T

    return own_threads(
        lambda: spread(job, maximize, shares),
        1,
        lambda parts: outputs.subspace_step(np.concatenate(parts) @ np.linalg.cholesky(moments[-1] / job.cuts)),
    )


def ivectors_from_statistics(job):
    machine, cuts = _extractor(job)
    return own_threads(lambda: spread(job, machine.project, cuts), job.few, lambda found: {"i-vectors": found})


def enrollment(job):
    """One iteration, which is bob's default and its fastest."""
    ubm, cuts = _cuts(job, job.few)
    machine = em.JFAMachine(job.channel_rank, job.speaker_rank, relevance_factor=RELEVANCE, ubm=ubm)
    machine.U, machine.V = (each.reshape(-1, each.shape[2]).astype(float) for each in load("channel", "speaker"))

    def enroll(cut):
        factors, residual = machine.enroll([cut])
        return machine.V @ factors + machine.D * residual

    return own_threads(lambda: spread(job, enroll, cuts), job.few, lambda offsets: {"offsets": offsets})


def linear_scoring(job):
    """One large product, so here the threads are BLAS's."""
    (ubm, cuts), offsets = _cuts(job, job.cuts), np.load("offsets.npy")
    return in_process(
        lambda: em.linear_scoring(offsets, ubm, cuts, frame_length_normalization=True),
        job.cuts**2,
        lambda scores: {"scores": scores[: job.few]},
    )
