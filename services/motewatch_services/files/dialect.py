"""What the user can say about a file, where the file itself cannot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from motewatch.messages.numbers import Decimal as Decimal

Dates = Literal["dmy", "mdy", "ymd", "serial"]


@dataclass(frozen=True)
class Dialect:
    """Everything left unsaid is worked out from the file."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's names for our columns, by our name. An empty one means that it has none."""
    by: tuple[str, ...] = ()
    """The columns that tell one experiment from another."""
    encoding: str | None = None
    decimal: Decimal | None = None
    dates: Dates | None = None
    sheet: str | None = None
    sort: bool | None = None
    """Whether to put the rows in time order first."""
