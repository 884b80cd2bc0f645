"""Batches of symmetric R × R matrices, each packed into P = R (R + 1) / 2 numbers.

The layout is LAPACK's rectangular full packed format, which it factors and inverts in place at the speed of matrix
products, so nothing is unpacked on the way. This is also the one place where NumPy and torch need different calls.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from wienervox.arrays import Array
from wienervox.device import namespace, on_numpy, to_device, to_host
from wienervox.errors import TrainingError
from wienervox.parallel import for_slices

_NORMAL, _LOWER = ctypes.c_char_p(b"N"), ctypes.c_char_p(b"L")
_ONE, _ZERO = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))


@cache
def _lapack(name: str, arguments: int) -> Any:
    """A routine from SciPy's table for Cython. Its Python wrappers hold the GIL, and ctypes releases it."""
    from scipy.linalg import cython_lapack

    capsule = cython_lapack.__pyx_capi__[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address_of(capsule, name_of(capsule)))


def _integer(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


def _addresses(batch: Array) -> range:
    if batch.dtype != np.float32 or not batch.flags.c_contiguous:
        raise ValueError("LAPACK takes contiguous float32 arrays here.")
    step = batch[:1].nbytes
    return range(batch.ctypes.data, batch.ctypes.data + len(batch) * step, step)


def _per_task(rank: int) -> int:
    return max(4, min(256, 10**9 // (rank + 50) ** 3))


@cache
def _layout(rank: int) -> tuple[Array, Array]:
    """For each of the P packed places, its flat index in the full matrix; and for each of the R², its packed place."""
    from scipy.linalg.lapack import dtrttf

    flat = dtrttf(np.arange(rank * rank, dtype=np.float64).reshape(rank, rank), transr="N", uplo="L")[0].astype(np.intp)
    places = np.zeros((rank, rank), np.intp)
    places.flat[flat] = np.arange(len(flat))
    return flat, np.maximum(places, places.T)


def diagonal_places(rank: int) -> Any:
    """Where the diagonal lies in a packed matrix, (R,)."""
    return to_device(_layout(rank)[1].diagonal().copy())


def pack(matrices: Any) -> Any:
    """(B, R, R) to (B, P)."""
    return matrices.reshape(len(matrices), -1)[:, to_device(_layout(matrices.shape[1])[0])]


def unpack(packed: Any, rank: int) -> Any:
    """(B, P) to (B, R, R)."""
    return namespace().take(packed, to_device(_layout(rank)[1].ravel()), axis=1).reshape(-1, rank, rank)


def add_grams(packed: Any, factors: Any) -> None:
    """Add AᵀA to each of ``packed`` (B, P), for A in ``factors`` (B, K, R)."""
    count, depth, rank = factors.shape
    if not on_numpy():
        for start in range(0, count, 64):
            packed[start : start + 64] += pack(factors[start : start + 64].mT @ factors[start : start + 64])
        return
    update, size, inner = _lapack("ssfrk", 10), _integer(rank), _integer(depth)

    def run(part: slice) -> None:
        for target, factor in zip(_addresses(packed[part]), _addresses(factors[part]), strict=True):
            update(_NORMAL, _LOWER, _NORMAL, size, inner, _ONE, factor, size, _ONE, target)

    for_slices(run, count, 4 * _per_task(rank))


def solve(packed: Any, sides: Any, *, invert: bool = False) -> Array:
    """Replace ``sides`` (B, K, R) by K⁻¹ times them, for the positive definite K in ``packed`` (B, P).

    ``packed`` is overwritten: with K⁻¹ if ``invert``. Returns log |K|, (B,).
    """
    count, depth, rank = sides.shape
    if not on_numpy():
        import torch

        lower, failed = torch.linalg.cholesky_ex(unpack(packed, rank))
        _check(bool(failed.any()))
        sides[:] = torch.cholesky_solve(sides.mT, lower).mT
        if invert:
            packed[:] = pack(torch.cholesky_inverse(lower))
        return to_host(2 * lower.diagonal(dim1=1, dim2=2).double().log().sum(dim=1))
    factor, substitute, inverse = _lapack("spftrf", 5), _lapack("spftrs", 8), _lapack("spftri", 5)
    size, columns, places = _integer(rank), _integer(depth), diagonal_places(rank)
    pivots = np.empty((count, rank), np.float32)

    def run(part: slice) -> None:
        status = ctypes.c_int(0)
        report, rows = ctypes.byref(status), range(part.start, part.stop)
        for row, matrix, side in zip(rows, _addresses(packed[part]), _addresses(sides[part]), strict=True):
            factor(_NORMAL, _LOWER, size, matrix, report)
            _check(status.value != 0)
            substitute(_NORMAL, _LOWER, size, columns, matrix, side, size, report)
            pivots[row] = packed[row][places]
            if invert:
                inverse(_NORMAL, _LOWER, size, matrix, report)

    for_slices(run, count, _per_task(rank))
    return np.asarray(2 * np.log(pivots).sum(axis=1, dtype=np.float64))


def _check(failed: bool) -> None:
    if failed:
        raise TrainingError("The statistics are too uneven for this subspace. Check the features, or lower its rank.")
