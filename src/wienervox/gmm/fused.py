"""The one compiled loop: log-likelihoods, pruning, softmax and sums, a cache-sized block of frames at a time.

Few Gaussians survive the beam, so the work after the matrix product is finding them. Numba does not
vectorize a search or an exponential, so some helpers spell them in LLVM's portable vector types.
"""

import math
from collections.abc import Callable
from functools import lru_cache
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
_BLOCK = 384  # frames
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


@_intrinsic
def _exponentiate(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Replace each x <= 0 of array[offset : offset + _ADD] by exp(x), and return the sum of the first ``count``.

    It is exp(x / 16)¹⁶ by seven terms of the series, which is within 2e-6.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def constant(value: float) -> Any:
            return ir.VectorType(ir.FloatType(), _ADD)([value] * _ADD)

        place = _lanes_at(context, builder, array, values[0], values[1], _ADD)
        used = builder.fcmp_ordered(
            "<", constant(0).type(list(range(_ADD))), _repeat(builder, builder.sitofp(values[2], ir.FloatType()), _ADD)
        )
        x = builder.fmul(builder.load(place, align=4), constant(1 / 16))
        x = builder.select(builder.and_(used, builder.fcmp_ordered(">", x, constant(-2))), x, constant(-2))
        power = constant(1 / math.factorial(6))
        for order in range(5, -1, -1):
            scaled = builder.fmul(power, x, flags=("contract",))
            power = builder.fadd(scaled, constant(1 / math.factorial(order)), flags=("contract",))
        for _ in range(4):
            power = builder.fmul(power, power)
        builder.store(power, place, align=4)
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), power.type])
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{_ADD}f32")
        return builder.call(add, [ir.FloatType()(0), power], fastmath=("reassoc",))

    return types.float32(array, types.intp, types.intp), generate


@_intrinsic
def _count(_: Any, bits: Any) -> Any:
    """The number of bits that are set."""
    return types.intp(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@_compiled
def _sum_frames(
    frames: Array,
    centre: Array,
    coefficients: Array,
    beam: float,
    sums: Array,
    expanded: Array,
    logits: Array,
    kept: Array,
    weights: Array,
) -> float:
    """Indices are unsigned where that spares Numba's test for negative ones."""
    features, (padded, gaussians), width = frames.shape[1], coefficients.shape, sums.shape[1]
    log_likelihood = 0.0
    for first in range(0, len(frames), _BLOCK):
        count = min(_BLOCK, len(frames) - first)
        for row in range(count):
            expanded[row, 0] = 1
            for feature in range(features):
                value = frames[first + row, feature] - centre[feature]
                expanded[row, np.uint64(1 + feature)] = value
                expanded[row, np.uint64(1 + features + feature)] = value * value
        np.dot(expanded[:count], coefficients, logits[:count])
        for row in range(count):
            best, survivors, mass = _largest(logits, row * gaussians, gaussians), 0, np.float32(0)
            for start in range(0, gaussians, _SCAN):
                bits = _above(logits, row * gaussians + start, best - np.float32(beam))
                place, survivors = survivors, survivors + _count(bits)
                while (
                    bits
                ):  # eight at a time, since a loop of unknown length is mispredicted; the excess is overwritten
                    for step in range(8):
                        kept[np.uint64(place + step)] = start + np.intp(trailing_zeros(bits))
                        bits &= bits - np.uint64(1)
                    place += 8
            for index in range(survivors):
                weights[index] = logits[row, np.uint64(kept[index])] - best
            for lane in range(0, survivors, _ADD):
                mass += _exponentiate(weights, lane, survivors - lane)
            log_likelihood += best + math.log(mass)
            share = np.float32(1) / mass
            for lane in range(0, width, _ADD):
                for index in range(survivors):
                    _add_scaled(sums, kept[index] * width + lane, expanded, row * padded + lane, weights[index] * share)
    return log_likelihood


def _aligned(*shape: int, make: Any = np.zeros) -> Array:
    """A float32 array that start on a cache line, so that no vector straddles two."""
    spare: Array = make(math.prod(shape) + _ADD, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def _round_up(length: int, step: int) -> int:
    return -(-length // step) * step


@lru_cache(maxsize=16)
def _padded_coefficients(mixture: Mixture) -> Array:
    terms, gaussians = mixture.coefficients.shape
    coefficients = _aligned(_round_up(terms, _ADD), _round_up(gaussians, _SCAN))
    coefficients[0] = _NEVER
    coefficients[:terms, :gaussians] = mixture.coefficients
    return coefficients


def fused_moments(mixture: Mixture, frames: Array, width: int) -> tuple[Array, float]:
    """The first ``width`` columns of the sums of [1, x, x²] over ``frames`` (T, D), and their log-likelihood."""
    coefficients, gaussians = _padded_coefficients(mixture), len(mixture.weights)
    if frames.shape[1] != len(mixture.centre):  # the loop checks no bounds
        raise ValueError(f"The frames have {frames.shape[1]} features and the mixture has {len(mixture.centre)}.")
    sums = _aligned(coefficients.shape[1], _round_up(width, _ADD))
    spare = coefficients.shape[1] + _ADD
    expanded, logits = _aligned(_BLOCK, len(coefficients)), _aligned(_BLOCK, len(sums), make=np.empty)
    scratch = expanded, logits, np.empty(spare, np.intp), _aligned(spare)
    frames = np.require(frames, np.float32, ["C", "W"])  # one signature, so one compilation
    log_likelihood = _sum_frames(frames, mixture.centre, coefficients, float(mixture.beam), sums, *scratch)
    return sums[:gaussians, :width], log_likelihood
