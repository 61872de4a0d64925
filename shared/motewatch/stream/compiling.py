"""Compiling kernels with numba, and keeping the compiled code for the next start."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, TypeVar, cast

import numba
from numba.extending import models, register_jitable, register_model, typeof_impl
from platformdirs import user_cache_path
from xxhash import xxh3_64_hexdigest

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Tuple = TypeVar("_Tuple", bound=type[tuple[Any, ...]])
_LIBRARY = Path(__file__).parents[1]
_NUMBA: Any = numba.config
_SETTING_CACHE_DIR = Lock()
"""Workers that share a process may import their kernels at the same time."""


def jit(
    *, inline: bool = False, allocates: bool = False, nogil: bool = False
) -> Callable[[_Function], _Function]:
    """Compile a function on its first call.

    `inline` is for a step that only other kernels call. It is compiled into each of them, because
    a call could cost as much as the step. `allocates` is for a function that makes arrays; the
    others do without numba's reference counts, which would make a packet six times as dear.
    `nogil` lets other threads run during a long call.
    """
    options: dict[str, Any] = {"nogil": nogil}
    if not allocates:
        # `_nrt` is documented only in `register_jitable`, so pyproject.toml bounds the version.
        options |= {"_nrt": False, "error_model": "numpy"}

    def decorate(function: _Function) -> _Function:
        if inline:
            return register_jitable(forceinline=True, **options)(function)
        # numba reads this setting when a function is decorated. The user's own keep theirs.
        with _SETTING_CACHE_DIR:
            folder, theirs = cache_folder(), _NUMBA.CACHE_DIR
            _NUMBA.CACHE_DIR = str(folder or "")
            try:
                return cast(_Function, numba.njit(cache=folder is not None, **options)(function))
            finally:
                _NUMBA.CACHE_DIR = theirs

    return decorate


def briefly_named(named_tuple: _Tuple) -> _Tuple:
    """For a named tuple of many records, which kernels pass on to each other.

    numba's own name for its type lists every field of every record. That name is part of each
    symbol in the compiled code, which would then take several times the memory.
    """

    def type_of(value: tuple[Any, ...], context: Any) -> _BriefTuple:
        return _BriefTuple([typeof_impl(member, context) for member in value], named_tuple)

    typeof_impl.register(named_tuple, type_of)
    return named_tuple


class _BriefTuple(numba.types.NamedTuple):
    def __init__(self, members: list[Any], named_tuple: type) -> None:
        super().__init__(members, named_tuple)  # type: ignore[no-untyped-call]
        self.name = f"{named_tuple.__name__}_{xxh3_64_hexdigest(self.name.encode())}"


register_model(_BriefTuple)(models.TupleModel)


@cache
def cache_folder() -> Path | None:
    """The folder for this version's compiled code, or None if none can be written.

    numba notices a change only in a kernel's own file, so after an upgrade it would run the old
    code of all that the kernel calls. Each version of the sources therefore has its own folder,
    and the folders of this installation's other versions are removed.
    """
    sources = b"".join(map(Path.read_bytes, sorted(_LIBRARY.rglob("*.py"))))
    version = xxh3_64_hexdigest(sources + numba.__version__.encode())
    installation = f"kernels-{xxh3_64_hexdigest(bytes(_LIBRARY))}"
    homes = [_NUMBA.CACHE_DIR or _LIBRARY / "__pycache__"]
    with suppress(RuntimeError):  # a container's user may have no home
        homes.append(user_cache_path("motewatch"))
    for home in homes:
        folder = Path(home, installation, version, "checked" if _NUMBA.BOUNDSCHECK else "plain")
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            for other in Path(home, installation).iterdir():
                if other.name != version:
                    shutil.rmtree(other, ignore_errors=True)
            return folder
    return None
