"""Records: the rows of state that kernels update in place, declared so that mypy can check them."""

from inspect import get_annotations
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray


class Record:
    """Describes one row of a structured array. Kernels read a row's fields as attributes.

    A field is an `int`, a `float`, a `bool` or another record. Any other is `Annotated` with its
    numpy type and, for an array, its shape. A field with no default starts at zero.

    >>> from typing import Annotated
    >>> class Window(Record):
    ...     frames: int
    ...     mean: float = np.nan
    ...     levels: Annotated[NDArray[np.int16], "i2", 3]
    >>> Window.blank(2)["mean"].tolist(), Window.dtype["levels"].shape
    ([nan, nan], (3,))
    """

    dtype: ClassVar[np.dtype[np.void]]
    _blank: ClassVar[NDArray[Any]]

    def __init_subclass__(cls) -> None:
        fields = get_annotations(cls, eval_str=True)
        cls.dtype = np.dtype([(name, *_layout(kind)) for name, kind in fields.items()], align=True)
        cls._blank = np.zeros(1, cls.dtype)
        for name, kind in fields.items():
            cls._blank[name] = vars(cls).get(name, getattr(kind, "_blank", cls._blank[name]))

    @classmethod
    def blank(cls, count: int = 1) -> "Records[Self]":
        """An array of new rows."""
        return cast("Records[Self]", cls._blank.repeat(count))


def _layout(kind: Any) -> tuple[Any, ...]:
    """A field's numpy type, followed by its shape if it has one."""
    element, *shape = getattr(kind, "__metadata__", [kind])
    nested = isinstance(element, type) and issubclass(element, Record)
    return element.dtype if nested else element, *shape


Row = TypeVar("Row", bound=Record)


class Records(np.ndarray[Any, np.dtype[Any]], Generic[Row]):
    """The type of a structured array of one kind of record. At run time it is a plain array."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def __getitem__(self, key: int | np.integer[Any]) -> Row: ...
        @overload
        def __getitem__(self, key: str) -> NDArray[Any]: ...
        @overload
        def __getitem__(self, key: slice | NDArray[Any] | list[int]) -> Self: ...
        def __getitem__(self, key: Any) -> Any: ...
