"""SIDEKIT's side, in float32, with its inputs in memory in place of its feature and statistics files."""

import copy
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import outputs
from rows import FRAMES
from timing import spread

from sides.old_packages import import_part, inputs, own_threads, plda_inputs

mixture = import_part("sidekit.mixture", PARALLEL_MODULE="multiprocessing", PARAM_TYPE=np.float32, STAT_TYPE=np.float32)
factor_analyser = import_part("sidekit.factor_analyser")
sys.modules["torch"] = ModuleType("torch")  # iv_scoring imports it, and its PLDA does not use it
iv_scoring = import_part("sidekit.iv_scoring")
del sys.modules["torch"]


def _ubm(weights, means, variances):
    ubm = mixture.Mixture()
    ubm.w, ubm.mu, ubm.invcov, ubm.cov_var_ctl = weights, means, 1 / variances, np.ones_like(variances)
    ubm._compute_all()  # in float64, which its determinants need
    ubm.mu, ubm.invcov, ubm.A = (array.astype(np.float32) for array in (ubm.mu, ubm.invcov, ubm.A))
    return ubm


def _server(counts, sums):
    server = factor_analyser.StatServer()
    server.modelset = server.segset = np.arange(len(sums)).astype(str).astype(object)
    server.start = server.stop = np.full(len(sums), None)
    server.stat0, server.stat1 = counts, sums.reshape(len(sums), -1).copy()
    return server


def ubm_em(job):
    frames, *parameters = inputs(job, "frames", "weights", "means", "variances")
    ubm = _ubm(*parameters)

    def expect(cuts):
        sums = copy.deepcopy(ubm)
        sums._reset()
        for cut in cuts:
            ubm._expectation(sums, cut)
        return sums

    def one_pass():
        first, *others = spread(job, expect, np.array_split(frames, job.cores))
        updated = copy.deepcopy(ubm)
        updated._maximization(sum(others, first))
        return updated

    return own_threads(one_pass, job.cuts * FRAMES, lambda updated: outputs.ubm_step(updated.mu))


def statistics(job):
    """The arithmetic of ``StatServer.accumulate_stat``."""
    frames, *parameters = inputs(job, "frames", "weights", "means", "variances")
    ubm = _ubm(*parameters)

    def collect(cut):
        posteriors, _ = mixture.sum_log_probabilities(ubm.compute_log_posterior_probabilities(cut))
        return posteriors.sum(axis=0), (cut.T @ posteriors).T

    return own_threads(
        lambda: spread(job, collect, frames),
        job.cuts * FRAMES,
        lambda cuts: outputs.centred_statistics(*zip(*cuts[: job.few], strict=True)),
    )


def _subspace(job):
    """A standard UBM, since our statistics are centred and scaled; the loading; and a few cuts for each core."""
    weights, counts, sums, loading = inputs(job, "weights", "counts", "sums", "total")
    shares = [_server(counts[rows], sums[rows]) for rows in np.array_split(np.arange(job.few), job.cores)]
    return _ubm(weights, np.zeros(sums.shape[1:]), np.ones(sums.shape[1:])), loading.reshape(-1, job.rank), shares


def e_step(job):
    """The products of ``e_gather`` are left out: on so few cuts they would cost more a cut than in a real run."""
    ubm, loading, shares = _subspace(job)

    def moment(parts):
        upper = np.zeros((job.rank, job.rank))
        upper[np.triu_indices(job.rank)] = sum(moments.sum(axis=0) for _, moments in parts)
        return outputs.second_moment(upper + np.triu(upper, 1).T, job.few)

    return own_threads(
        lambda: spread(job, lambda share: factor_analyser.e_on_batch(share.stat0, share.stat1, ubm, loading), shares),
        job.few,
        moment,
    )


def ivectors_from_statistics(job):
    ubm, loading, shares = _subspace(job)
    analyser = factor_analyser.FactorAnalyser(F=loading)
    return own_threads(
        lambda: spread(job, lambda share: analyser.extract_ivectors_single(ubm, share), shares),
        job.few,
        lambda parts: {"i-vectors": np.concatenate([part.stat1 for part in parts])},
    )


def plda_dense(job):
    *sides, mean, loading, precision = plda_inputs(job)
    models, tests = (_server(np.ones((job.vectors, 1), np.float32), side) for side in sides)
    index, within = SimpleNamespace(modelset=None, segset=None, trialmask=None), np.linalg.inv(precision)
    return own_threads(
        lambda: iv_scoring.fast_PLDA_scoring(models, tests, index, mean, loading, within, check_missing=False),
        job.vectors**2,
        lambda scores: {"scores": scores.scoremat[: job.few]},
    )
