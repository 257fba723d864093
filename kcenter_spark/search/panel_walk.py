"""One row against panels of centers, until the next panel is too far from the row to matter."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kcenter_spark.search.vector_code import F32, I32, I64, call, load, spread

PANEL = 16
"""Centers. A panel is d + 1 vectors of so many words: each coordinate in float32, and then their int32 numbers."""
_FLOATS, _NUMBERS = ir.VectorType(F32, PANEL), ir.VectorType(I32, PANEL)


@intrinsic
def walk(_: Any, row: Any, d: Any, panels: Any, edges: Any, to_pivot: Any, limit: Any, barred: Any) -> Any:
    """The least squared distance, the second least, and the number of the nearest center that is not `barred`.

    `row`, `panels` and `edges` are addresses. No center from panel j on is nearer to the pivot than edges[j], and the
    last edge is infinite. The walk stops where that leaves only centers beyond the best so far, or beyond `limit`.
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        row, d, panels, edges, to_pivot, limit, barred = arguments
        far = _FLOATS([float("inf")] * PANEL)
        best, second, leaders, at = (
            cgutils.alloca_once_value(code, first) for first in (far, far, _NUMBERS([-1] * PANEL), I64(0))
        )
        test, step, end = (code.append_basic_block() for _ in range(3))
        code.branch(test)

        code.position_at_end(test)
        gap = code.fsub(load(code, edges, panel := code.load(at), F32), to_pivot)
        gap = code.select(code.fcmp_ordered(">", gap, F32(0)), gap, F32(0))
        beaten = _bits(code, code.fcmp_ordered("<", code.load(best), spread(code, code.fmul(gap, gap), PANEL)))
        code.cbranch(
            code.and_(code.icmp_unsigned("==", beaten, beaten.type(0)), code.fcmp_ordered("<", gap, limit)), step, end
        )

        code.position_at_end(step)
        first = code.mul(panel, code.mul(code.add(d, I64(1)), I64(PANEL)))
        total = cgutils.alloca_once_value(code, _FLOATS([0] * PANEL))
        with cgutils.for_range(code, d) as axis:
            own = load(code, panels, code.add(first, code.mul(axis.index, I64(PANEL))), _FLOATS)
            apart = code.fsub(spread(code, load(code, row, axis.index, F32), PANEL), own)
            code.store(call(code, f"llvm.fmuladd.v{PANEL}f32", _FLOATS, apart, apart, code.load(total)), total)
        numbers = load(code, panels, code.add(first, code.mul(d, I64(PANEL))), _NUMBERS)
        squared = code.select(code.icmp_signed("==", numbers, spread(code, barred, PANEL)), far, code.load(total))
        wins = code.fcmp_ordered("<", squared, held := code.load(best))
        code.store(_least(code, code.select(wins, held, squared), code.load(second)), second)
        code.store(code.select(wins, numbers, code.load(leaders)), leaders)
        code.store(_least(code, squared, held), best)
        code.store(code.add(panel, I64(1)), at)
        code.branch(test)

        code.position_at_end(end)
        least = _least_lane(code, held := code.load(best))
        lane = code.cttz(_bits(code, code.fcmp_ordered("==", held, spread(code, least, PANEL))), ir.IntType(1)(0))
        is_leader = code.icmp_signed("==", _NUMBERS(list(range(PANEL))), spread(code, code.zext(lane, I32), PANEL))
        runner_up = _least_lane(code, code.select(is_leader, code.load(second), held))
        leader = code.extract_element(code.load(leaders), lane)
        return context.make_tuple(code, signature.return_type, [least, runner_up, leader])

    found = types.Tuple([types.float32, types.float32, types.int32])
    return found(*[types.int64] * 4, types.float32, types.float32, types.int32), generate


def _bits(code: Any, mask: Any) -> Any:
    return code.bitcast(mask, ir.IntType(PANEL))


def _least(code: Any, a: Any, b: Any) -> Any:
    return code.select(code.fcmp_ordered("<", a, b), a, b)


def _least_lane(code: Any, values: Any) -> Any:
    return call(code, f"llvm.vector.reduce.fmin.v{PANEL}f32", F32, values, fastmath=("nnan",))
