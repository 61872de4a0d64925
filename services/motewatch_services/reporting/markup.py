"""HTML in which whatever is not built here stays text."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Generic, NamedTuple, TypeVar

Row = TypeVar("Row")


class Html(str):
    """Markup, which is not escaped again."""


def tag(name: str, *children: str, **attributes: str | float) -> Html:
    """An attribute is named without its last underscore, and with hyphens for the others.

    >>> tag("p", "a < b", tag("b", "&"), class_='"', aria_label="c")
    '<p class="&quot;" aria-label="c">a &lt; b<b>&amp;</b></p>'
    """
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value != ""
    )
    return Html(f"<{name}{written}>{joined(children)}</{name}>")


def joined(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


class Column(NamedTuple, Generic[Row]):
    heading: str
    cell: Callable[[Row], str]
    style: str = ""
    """The classes of its cells."""


def table(rows: Sequence[Row], *columns: Column[Row]) -> Html:
    """A column with nothing in it is left out."""
    filled = [(column, [column.cell(row) for row in rows]) for column in columns]
    filled = [(column, cells) for column, cells in filled if any(cells)]
    head = tag("tr", *(tag("th", column.heading, class_=column.style) for column, _ in filled))
    body = (
        tag("tr", *(tag("td", cells[at], class_=column.style) for column, cells in filled))
        for at in range(len(rows))
    )
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="table")
