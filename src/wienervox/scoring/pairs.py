"""Dot products for a list of T trials. M models, B tests."""

import numpy as np

from wienervox.arrays import Array
from wienervox.runtime.parallel import slices


def paired_dots(models: Array, tests: Array, model_rows: Array, test_rows: Array) -> Array:
    """The dot products (T,) of those rows of ``models`` (M, K) and ``tests`` (B, K)."""
    if len(models) * len(tests) <= 4 * len(model_rows):
        return np.asarray((models @ tests.T)[model_rows, test_rows])
    parts = slices(len(model_rows), 256)
    return np.concatenate([np.vecdot(models[model_rows[part]], tests[test_rows[part]]) for part in parts])
