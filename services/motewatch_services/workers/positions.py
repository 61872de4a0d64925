"""`worker positions`: where each node is."""

import logging
from collections.abc import Iterator

from motewatch.messages.rollups import PositionRollup
from motewatch.positions.messages import Area, Coverage, Position, SurveyPoint
from motewatch_services.runtime.job import Job
from motewatch_services.settings import Settings

log = logging.getLogger(__name__)


def _files(settings: Settings) -> Iterator[tuple[str, str, bytes]]:
    """Each site's files of anchors and surveyed scans, as the messages that would say the same."""
    for site in settings.sites:
        own = settings.site(site)
        for kind, path in (("anchors", own.anchors), ("survey", own.survey)):
            if path:
                from motewatch.messages.columns.wire import payloads
                from motewatch_services.files.dialect import Dialect
                from motewatch_services.files.reader import Reader

                reader = Reader(path, kind, Dialect())
                for frame in reader.frames():
                    if kind == "survey":
                        frame = frame.with_columns(once=True)
                    yield from ((site, kind, payload) for payload in payloads(kind, frame, 1000))
                for remark in reader.report.remarks():
                    log.warning("%s", remark)


JOB = Job(
    "positions",
    "motewatch.positions.processor:PositionProcessor",
    inputs=("ranges", "scans", "anchors", "survey", "rooms"),
    borrowed=("packets", "devices"),
    outputs=(Position, PositionRollup, Area, SurveyPoint, Coverage),
    also_takes=("alerts",),
    preload=_files,
)
