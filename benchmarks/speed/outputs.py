"""The forms in which different sides' results can be compared."""

import numpy as np


def cepstral_shapes(job, cuts):
    """c1 onward of the first few ``cuts``, less their means, in which the scale of the filters shows."""
    lengths = np.load("train-samples.npy")[: job.few] // 80
    cepstra = [frames[:length, 1:] for frames, length in zip(cuts, lengths, strict=False)]
    return {"cepstra": np.concatenate([each - each.mean(axis=0) for each in cepstra])}


def ubm_step(means):
    """How far EM moved the means (C, D). The means themselves would be nearly equal even without it."""
    return {"step of the means": means - np.load("means.npy")}


def centred_statistics(counts, sums):
    """Counts (B, C), and raw sums (B, C, D) centred and scaled by the UBM."""
    centred = np.array(sums) - np.array(counts)[:, :, None] * np.load("means.npy")
    return {"counts": counts, "sums": centred / np.sqrt(np.load("variances.npy"))}


def second_moment(total, cuts):
    """The mean of E[z zᵀ] over that many cuts, less the prior's I. The name keeps different sets of cuts apart."""
    return {f"E[zzᵀ] − I of {cuts} cuts": total / cuts - np.eye(len(total))}


def subspace_step(loading):
    """The change in each Gaussian's W Wᵀ, which no rotation of the factors alters."""
    before = np.load("total.npy")
    return {"step of W Wᵀ": loading @ loading.swapaxes(1, 2) - before @ before.swapaxes(1, 2)}


def read_scores(*paths):
    """The third column of those files, joined."""
    return np.concatenate([np.loadtxt(path, usecols=2, ndmin=1) for path in paths])


def list_scores(job, folder):
    """The scores of each of the corpus's trial lists."""
    return {f"list {number + 1}": read_scores(f"{folder}/scores{number}.txt") for number in range(len(job.trials))}
