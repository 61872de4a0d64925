"""How kernels are compiled, and kept for the next start."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, typeof
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

Record = Any
"""One row of a record array. Kernels take it by reference, and read its fields as attributes."""
Records = NDArray[Any]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Counting references to arrays would double the cost of each call.
_PER_ROW: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = xxh3_64_hexdigest(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("[a-z]*.py"))))
)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and that allocates nothing."""
    return _cached(function, **_PER_ROW)


def inner(function: _Function) -> _Function:
    """Compile a function into the kernels that call it: as a call, it could cost twice as much."""
    return register_jitable(forceinline=True, **_PER_ROW)(function)


def routine(function: _Function) -> _Function:
    """Compile a function that may make arrays."""
    return _cached(function)


def lengthy(function: _Function) -> _Function:
    """As `routine`, for one that runs long enough to let other threads work meanwhile."""
    return _cached(function, nogil=True)


def bound(function: Any, *examples: Any) -> Callable[..., Any]:
    """A compiled function for arguments like these, without numba's look at their types.

    That look can cost more than one sample's work. Other types would corrupt memory.
    """
    return cast(Callable[..., Any], function.compile(tuple(map(typeof, examples))))


def record(**fields: Any) -> np.dtype[np.void]:
    """An aligned record type. A field is a dtype, or a dtype and a shape."""
    return np.dtype(list(fields.items()), align=True)


def _cached(function: _Function, **options: Any) -> _Function:
    # numba watches only a kernel's own file, so after an upgrade it would run the old code of all
    # that the kernel calls. It names its cache's files after this.
    function.__qualname__ += f"_{_SOURCES}"
    compiled: Any = njit(cache=True, **options)(function)
    compiled._cache = _LeanCache(function)  # type: ignore[no-untyped-call]
    return cast(_Function, compiled)


class _LeanCache(FunctionCache):
    """numba's own readies the whole compiler before it loads anything: 0.15 s and 20 MB."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
