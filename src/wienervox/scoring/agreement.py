"""Whether the cosine of two supervectors comes from every Gaussian, or from a few. T trials, C Gaussians, D features.

A voice shapes every sound that a person makes. A dog, a tune or a prompt fills only the Gaussians that are near it, and
can still give two strangers a high cosine. The cosine of supervectors a and b is a sum of terms g = a_c · b_c, one for
each Gaussian c, and the measures here describe those terms.
"""

import numpy as np

from wienervox.arrays import Array
from wienervox.runtime.parallel import slices
from wienervox.scoring.pairs import paired_dots

_SPARSE_COST = 25  # entries of a dense matrix of terms that cost as much as one trial by itself, by measurement
_NUMBERS = 2**17  # that are held at once, so that they stay in the cache
_TINY = 1e-12


def _sums_of_terms(models: Array, tests: Array, model_rows: Array, test_rows: Array) -> Array:
    """Σ g and Σ g², (2, T)."""
    sums = np.zeros((2, len(model_rows)), np.float32)
    if len(model_rows) * _SPARSE_COST < len(models) * len(tests):
        for part in slices(len(model_rows), _NUMBERS // models[0].size):
            terms = np.einsum("tcd,tcd->tc", models[model_rows[part]], tests[test_rows[part]])
            sums[:, part] = terms.sum(axis=1), np.vecdot(terms, terms)
        return sums
    places = model_rows.astype(np.intp) * len(tests) + test_rows
    for gaussians in slices(models.shape[1], _NUMBERS // (len(models) * len(tests))):
        matrices = models[:, gaussians].swapaxes(0, 1) @ tests[:, gaussians].transpose(1, 2, 0)
        terms = matrices.reshape(len(matrices), -1).take(places, axis=1)
        sums += terms.sum(axis=0), np.einsum("ct,ct->t", terms, terms)
    return sums


def gaussian_agreement(models: Array, tests: Array, model_rows: Array, test_rows: Array, deviation: float) -> Array:
    """Measure how the cosines of some pairs of supervectors are spread over the Gaussians.

    Parameters
    ----------
    models, tests
        (M, C, D) and (B, C, D), each of unit length.
    model_rows, test_rows
        (T,): the two sides of each trial.
    deviation
        That of the cosines of strangers, which makes the measures alike for models of any size.

    Returns
    -------
    array
        (T, 4): the cosine Σ g, which no cohort has normalized; that over the terms' size √Σ g², which is high if they
        agree; that size; and Σ |a_c|² |b_c|², which is high if the same few Gaussians stand out on both sides.
        The first two are given as their arcsinh, and the others as their logarithm.
    """
    total, squares = _sums_of_terms(models, tests, model_rows, test_rows)
    size = np.sqrt(squares) + _TINY
    own, other = (np.einsum("mcd,mcd->mc", side, side) for side in (models, tests))
    overlap = models.shape[1] * paired_dots(own, other, model_rows, test_rows) + _TINY
    return np.column_stack(
        [np.arcsinh(total / deviation), np.arcsinh(total / size), np.log(size / deviation), np.log(overlap)]
    )
