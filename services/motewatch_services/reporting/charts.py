"""A report's drawings, as inline SVG."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from motewatch.alerts.wording import duration
from motewatch.reports.history import MINUTE
from motewatch.reports.model import Interval, Report
from motewatch.reports.summary import percent
from motewatch_services.reporting.markup import Html, tag

_EPOCH = datetime.fromtimestamp(0, UTC)
SCALE_FLOORS = (0.9, 0.8, 0.5, 0.0)
"""The chart of delivery starts at the highest of these that is below all that it shows."""


def moment(time: float, report: Report) -> str:
    """A time in UTC, as exact as the report's span calls for."""
    when = _EPOCH + timedelta(seconds=time)
    clock = f"{when:%H:%M:%S}" if report.period < MINUTE else f"{when:%H:%M}"
    return f"{when.day}\xa0{when:%b}\xa0{when.year}, {clock}"


def timeline(
    report: Report, outages: Sequence[Interval], deliveries: Sequence[float | None] | None = None
) -> Html:
    """The span as a strip, which marks the outages and the periods that missed the target."""
    marks = [_block(report, span, 100, "down") for span in outages]
    if deliveries:
        for span, delivery in zip(_spans(report), deliveries, strict=True):
            if delivery is not None and delivery < report.target:
                marks.insert(0, _block(report, span, 100, "poor" if delivery < 0.5 else "missed"))
    return tag("svg", *marks, class_="timeline", aria_hidden="true")


def overview(report: Report) -> Html:
    """A column for each period: its delivery, or without any counter, its frames."""
    deliveries = [period.delivery for period in report.periods if period.delivery is not None]
    each, shapes = duration(report.period).removeprefix("1 "), []
    if deliveries:
        least = min(*deliveries, report.target)
        low = next((floor for floor in SCALE_FLOORS if floor < least), 0.0)
        title, top, bottom = f"Frames delivered every {each}", percent(1), percent(low)
        for span, period in zip(_spans(report), report.periods, strict=True):
            if period.delivery is not None:
                style = "met" if period.delivery >= report.target else "missed"
                shapes.append(
                    _block(report, span, 100 * (period.delivery - low) / (1 - low), style)
                )
        y = f"{100 * (1 - report.target) / (1 - low):.2f}%"
        shapes.append(tag("line", x1=0, x2="100%", y1=y, y2=y))
        title += f"; the dashed line is the target of {percent(report.target)}"
    elif most := max((period.received for period in report.periods), default=0):
        title, top, bottom = f"Frames received every {each}", f"{most:,}", "0"
        for span, period in zip(_spans(report), report.periods, strict=True):
            shapes.append(_block(report, span, 100 * period.received / most, "met"))
    else:
        return Html()
    ends = (tag("span", moment(time, report)) for time in (report.since, report.until))
    return tag(
        "figure",
        tag("figcaption", title),
        tag("div", tag("span", top), tag("span", bottom), class_="scale"),
        tag("svg", *shapes, class_="columns", role="img", aria_label=title),
        tag("div", *ends, class_="ends"),
    )


def _spans(report: Report) -> Iterator[Interval]:
    starts = [period.start for period in report.periods]
    return zip(starts, [*starts[1:], report.until], strict=True)


def _block(report: Report, span: Interval, height: float, style: str) -> Html:
    """`height` is in per cent. Even a brief span stays wide enough to see."""
    scale = 100 / (report.until - report.since)
    x, width = (span[0] - report.since) * scale, max((span[1] - span[0]) * scale, 0.5)
    sizes = {"x": x, "y": 100 - height, "width": width, "height": height}
    return tag("rect", class_=style, **{name: f"{size:.4g}%" for name, size in sizes.items()})
