"""Asking the processor for memory that a kernel will need a few rows on.

A large site's records are far apart, and waiting for each in turn would double a kernel's time.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from motewatch.compiled import inner

AHEAD = 8
"""Rows whose work takes about as long as a fetch."""
FEW = 512
"""So many records stay in the cache, and asking for them would only cost time."""
_LINE = 64


def offset(record: np.dtype[np.void], field: str) -> int:
    fields: Any = record.fields
    return int(fields[field][1])


@inner
def prefetch(rows: NDArray[Any], row: int, start: int = 0, length: int = 1) -> None:
    """`length` bytes of a row, from its byte `start`. It changes no result, wherever it points."""
    address = np.intp(rows.ctypes.data) + row * rows.strides[0] + start
    for line in range(address - address % _LINE, address + length, _LINE):
        _line(line)


def _instruction(_: Any, address: Any) -> Any:
    """LLVM's own, for which numba has no name."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = [cgutils.int32_t(flag) for flag in (1, 3, 1)]  # to write; keep near; data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), *flags])
        return context.get_dummy_value()

    return types.void(types.intp), emit


_line: Any = intrinsic(_instruction)
