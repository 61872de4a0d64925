"""Findings as tables on the terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from motewatch_services.compare.findings import Findings
from motewatch_services.files.report import printable

_WIDEST = 10_000
"""A line may run past the window's edge, but no figure is cut short."""


def show(findings: Findings) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(findings.title, style="bold")
    console.print(printable(findings.about))
    console.width = _WIDEST
    for table in findings.tables:
        first, *others = map(printable, table.header)
        columns = (Column(name, justify="right") for name in others)
        grid = Table(first, *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for row in table.rows:
            grid.add_row(*map(printable, row))
        console.print(f"\n{table.title}", style="bold")
        console.print(grid)
