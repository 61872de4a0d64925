"""A report as HTML, JSON or CSV."""

from typing import Literal

import polars as pl

from motewatch.reports.model import Device, Report
from motewatch_services.files.writing import as_text
from motewatch_services.reporting.page import page

Form = Literal["html", "json", "csv"]

_NESTED = ("silences", "delivery_by_period", "delivery_without")


def render(report: Report, form: Form) -> str:
    """The CSV has a row for each device."""
    match form:
        case "html":
            return page(report)
        case "json":
            return report.model_dump_json()
        case "csv":
            names = [name for name in Device.model_fields if name not in _NESTED]
            columns = {name: [getattr(device, name) for device in report.nodes] for name in names}
            return as_text(pl.DataFrame(columns)).write_csv()
