"""Steps for writing kernels in LLVM's vectors, where numba would not keep their values in registers."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

I32, I64, F32 = ir.IntType(32), ir.IntType(64), ir.FloatType()


def call(code: Any, name: str, kind: Any, *arguments: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(kind, [each.type for each in arguments])
    return code.call(cgutils.get_or_insert_function(code.module, signature, name), arguments, **flags)


def pointer(code: Any, address: Any, word: Any, kind: Any) -> Any:
    return code.inttoptr(code.add(address, code.mul(word, I64(4))), kind.as_pointer())


def load(code: Any, address: Any, word: Any, kind: Any) -> Any:
    return code.load(pointer(code, address, word, kind), align=4, typ=kind)


def spread(code: Any, value: Any, lanes: int) -> Any:
    empty = ir.VectorType(value.type, lanes)(ir.Undefined)
    return code.shuffle_vector(code.insert_element(empty, value, I32(0)), empty, ir.VectorType(I32, lanes)([0] * lanes))
