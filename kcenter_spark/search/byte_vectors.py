"""The processor's instructions for products of bytes, which neither BLAS nor numba's vectoriser reaches.

One of them does four times the multiplications of a float32 instruction. Without AVX2, nothing here is compiled.
"""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from kcenter_spark.search.vector_code import F32, I32, I64, call, load, pointer, spread


def _features() -> list[str]:
    given = config.CPU_FEATURES
    return (binding.get_host_cpu_features().flatten() if given is None else given).split(",") * bool(config.ENABLE_AVX)


HAS_BYTE_PRODUCTS, _HAS_VNNI = ("+avx2" in (found := _features())), "+avx512vnni" in found
# The sums of a tile take most of the vector registers: 24 of 32, or 8 of 16.
LANES, VECTORS, TILE_ROWS = (16, 4, 6) if _HAS_VNNI else (8, 2, 4)
PANEL = LANES * VECTORS
"""The centers of a tile."""
ROW_LEVELS, CENTER_LEVELS = 127, 127 if _HAS_VNNI else 63  # AVX2 adds pairs of products in 16 bits.

_I8, _I16 = ir.IntType(8), ir.IntType(16)
_SUMS, _FLOATS = ir.VectorType(I32, LANES), ir.VectorType(F32, LANES)


@intrinsic
def fill_tile(
    _: Any, rows: Any, row_terms: Any, panel: Any, center_terms: Any, words: Any, table: Any, stride: Any
) -> Any:
    """table[i, j] = base[j] + factor[i]·step[j]·(start[i] + rows[i]·panel[j]). All but the counts are addresses.

    A row is `words` words of four signed bytes, and its terms are an int32 start and a float32 factor. The panel holds
    the first word of each center, then the second, in unsigned bytes. Its terms are the steps and then the bases.
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        rows, row_terms, panel, center_terms, words, table, stride = arguments
        sums = [
            [
                cgutils.alloca_once_value(code, spread(code, load(code, row_terms, I64(2 * i), I32), LANES))
                for _ in range(VECTORS)
            ]
            for i in range(TILE_ROWS)
        ]
        with cgutils.for_range(code, words) as loop:
            first = code.mul(loop.index, I64(PANEL))
            centers = [load(code, panel, code.add(first, I64(LANES * v)), _SUMS) for v in range(VECTORS)]
            for i, own in enumerate(sums):
                word = spread(code, load(code, rows, code.add(code.mul(words, I64(i)), loop.index), I32), LANES)
                for total, some in zip(own, centers, strict=True):
                    code.store(_plus_products(code, code.load(total), some, word), total)
        for i, own in enumerate(sums):
            factor = spread(code, load(code, row_terms, I64(2 * i + 1), F32), LANES)
            for v, total in enumerate(own):
                step, base = (load(code, center_terms, I64(at + LANES * v), _FLOATS) for at in (0, PANEL))
                product = code.fmul(code.sitofp(code.load(total), _FLOATS), step)
                bound = call(code, f"llvm.fmuladd.v{LANES}f32", _FLOATS, product, factor, base)
                place = code.add(code.mul(stride, I64(i)), I64(LANES * v))
                code.store(bound, pointer(code, table, place, _FLOATS), align=4)

    return types.none(*[types.int64] * 7), generate


@intrinsic
def least_of_panels(_: Any, values: Any, panels: Any) -> Any:
    """Of the float32 values at this address."""

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        values, panels = arguments
        kind = ir.VectorType(F32, PANEL)
        least = cgutils.alloca_once_value(code, load(code, values, I64(0), kind))
        with cgutils.for_range(code, panels) as loop:
            held, more = code.load(least), load(code, values, code.mul(loop.index, I64(PANEL)), kind)
            code.store(code.select(code.fcmp_ordered("<", more, held), more, held), least)
        return call(code, f"llvm.vector.reduce.fmin.v{PANEL}f32", F32, code.load(least), fastmath=("nnan",))

    return types.float32(types.int64, types.int64), generate


@intrinsic
def bits_at_most(_: Any, values: Any, limit: Any) -> Any:
    """A bit for each of a panel's float32 values that is at most the limit."""

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        values = load(code, arguments[0], I64(0), ir.VectorType(F32, PANEL))
        bits = code.bitcast(code.fcmp_ordered("<=", values, spread(code, arguments[1], PANEL)), ir.IntType(PANEL))
        return code.zext(bits, I64)

    return types.int64(types.int64, types.float32), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, code, signature, given: code.cttz(given[0], ir.IntType(1)(0))


def _plus_products(code: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    if _HAS_VNNI:
        return call(code, "llvm.x86.avx512.vpdpbusd.512", _SUMS, sums, unsigned, signed)
    as_bytes, halves = ir.VectorType(_I8, 4 * LANES), ir.VectorType(_I16, 2 * LANES)
    pairs = call(
        code, "llvm.x86.avx2.pmadd.ub.sw", halves, *(code.bitcast(each, as_bytes) for each in (unsigned, signed))
    )
    return code.add(sums, call(code, "llvm.x86.avx2.pmadd.wd", _SUMS, pairs, halves([1] * 2 * LANES)))
