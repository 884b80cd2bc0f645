"""What the Python peers share: their import, their threads and the inputs of PLDA."""

import importlib
import importlib.util
import sys

import numpy as np
from child import need
from threadpoolctl import threadpool_limits
from timing import in_process, load


def import_part(name, **settings):
    """A module without its package's ``__init__``, which wants torch; ``settings`` are what that would define."""
    for alias in (bool, int, float, complex, object, str):  # NumPy 1.24 removed these
        setattr(np, alias.__name__, alias)
    package = name.partition(".")[0]
    if package not in sys.modules:
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    vars(sys.modules[package]).update(settings)
    return importlib.import_module(name)


def own_threads(work, count, results):
    """``in_process`` for work that makes its own threads, or must have one: BLAS starts none."""
    with threadpool_limits(1):
        return in_process(work, count, results)


def inputs(job, *names):
    """Those arrays of the cuts and their models."""
    need(job, "cuts")
    return load(*names)


def plda_inputs(job):
    """Models and tests (N, R), with the mean (R,), the speakers' loading (R, R) and the within-speaker precision."""
    need(job, "vectors")
    vectors, mean, matrix, between = load("reduced", "plda_mean", "plda_matrix", "between")
    loading = np.linalg.inv(matrix).T * np.sqrt(between)
    return vectors[: job.vectors], vectors[job.vectors : 2 * job.vectors], mean, loading, matrix @ matrix.T
