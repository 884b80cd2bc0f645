"""The one compiled loop: log-likelihoods, pruning, softmax and sums, a cache-sized block of frames at a time.

Only a dozen or so Gaussians survive the beam, so the work after the matrix product is finding them. Numba does not
vectorize a search, so three helpers spell it in LLVM's portable vector types.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from wienervox.arrays import Array
from wienervox.gmm.mixture import Mixture

_SCAN, _ADD = 64, 16  # lanes in one step of the search and of the sums
_BLOCK = 192  # frames
_NEVER = -1e30  # the log-likelihood of the Gaussians that pad C to a multiple of _SCAN

# Numba's decorators carry no types.
_intrinsic: Callable[[Any], Any] = intrinsic
_compiled: Callable[[Any], Any] = njit(nogil=True, cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")


def _lanes_at(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(start, ir.VectorType(ir.FloatType(), lanes).as_pointer())


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(ir.FloatType(), lanes)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes)(None))


@_intrinsic
def _largest(_: Any, array: Any, offset: Any, length: Any) -> Any:
    """max(array.flat[offset : offset + length])"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        best = cgutils.alloca_once_value(builder, _repeat(builder, ir.FloatType()(_NEVER), _SCAN))
        end = builder.add(values[1], values[2])
        with cgutils.for_range_slice(builder, values[1], end, end.type(_SCAN)) as (start, _):
            new, old = (
                builder.load(_lanes_at(context, builder, array, values[0], start, _SCAN), align=4),
                builder.load(best),
            )
            builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), best)
        kind = ir.FunctionType(ir.FloatType(), [best.allocated_type])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fmax.v{_SCAN}f32")
        return builder.call(reduce, [builder.load(best)], fastmath=("nnan",))

    return types.float32(array, types.intp, types.intp), generate


@_intrinsic
def _above(_: Any, array: Any, offset: Any, threshold: Any) -> Any:
    """A bit for each of array.flat[offset : offset + _SCAN] that exceeds the threshold."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.load(_lanes_at(context, builder, array, values[0], values[1], _SCAN), align=4)
        return builder.bitcast(builder.fcmp_ordered(">=", lanes, _repeat(builder, values[2], _SCAN)), ir.IntType(64))

    return types.uint64(array, types.intp, types.float32), generate


@_intrinsic
def _add_scaled(_: Any, target: Any, at: Any, source: Any, start: Any, weight: Any) -> Any:
    """target.flat[at : at + _ADD] += weight * source.flat[start : start + _ADD]"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _lanes_at(context, builder, target, values[0], values[1], _ADD)
        lanes = builder.load(_lanes_at(context, builder, source, values[2], values[3], _ADD), align=4)
        scaled = builder.fmul(lanes, _repeat(builder, values[4], _ADD), flags=("contract",))
        builder.store(builder.fadd(builder.load(place, align=4), scaled, flags=("contract",)), place, align=4)

    return types.void(target, types.intp, source, types.intp, types.float32), generate


@_compiled
def _sum_frames(frames: Array, centre: Array, coefficients: Array, beam: float, sums: Array) -> float:
    features, (padded, gaussians), width = frames.shape[1], coefficients.shape, sums.shape[1]
    expanded, logits = np.zeros((_BLOCK, padded), np.float32), np.empty((_BLOCK, gaussians), np.float32)
    kept, weights = np.empty(gaussians, np.intp), np.empty(gaussians, np.float32)
    log_likelihood = 0.0
    for first in range(0, len(frames), _BLOCK):
        count = min(_BLOCK, len(frames) - first)
        for row in range(count):
            frame, linear, square = frames[first + row], expanded[row, 1:], expanded[row, 1 + features :]
            expanded[row, 0] = 1
            for feature in range(features):
                value = frame[feature] - centre[feature]
                linear[feature], square[feature] = value, value * value
        np.dot(expanded[:count], coefficients, logits[:count])
        for row in range(count):
            best, survivors, mass = _largest(logits, row * gaussians, gaussians), 0, np.float32(0)
            for start in range(0, gaussians, _SCAN):
                bits = _above(logits, row * gaussians + start, best - np.float32(beam))
                while bits:
                    kept[survivors] = start + np.intp(trailing_zeros(bits))
                    survivors += 1
                    bits &= bits - np.uint64(1)
            for index in range(survivors):
                weights[index] = math.exp(logits[row, np.uint64(kept[index])] - best)
                mass += weights[index]
            log_likelihood += best + math.log(mass)
            share = np.float32(1) / mass
            for index in range(survivors):
                for lane in range(0, width, _ADD):
                    _add_scaled(sums, kept[index] * width + lane, expanded, row * padded + lane, weights[index] * share)
    return log_likelihood


def _round_up(length: int, step: int) -> int:
    return -(-length // step) * step


def fused_moments(mixture: Mixture, frames: Array, width: int) -> tuple[Array, float]:
    """The first ``width`` columns of the sums of [1, x, x²] over ``frames`` (T, D), and their log-likelihood."""
    terms, gaussians = mixture.coefficients.shape
    coefficients = mixture.coefficients
    if terms % _ADD or gaussians % _SCAN:
        coefficients = np.zeros((_round_up(terms, _ADD), _round_up(gaussians, _SCAN)), np.float32)
        coefficients[0] = _NEVER
        coefficients[:terms, :gaussians] = mixture.coefficients
    if frames.shape[1] != len(mixture.centre):  # the loop checks no bounds
        raise ValueError(f"The frames have {frames.shape[1]} features and the mixture has {len(mixture.centre)}.")
    sums = np.zeros((coefficients.shape[1], _round_up(width, _ADD)), np.float32)
    frames = np.require(frames, np.float32, ["C", "W"])  # one signature, so one compilation
    log_likelihood = _sum_frames(frames, mixture.centre, coefficients, float(mixture.beam), sums)
    return sums[:gaussians, :width], log_likelihood
