"""One module per worker: which inputs its processor takes, and which messages it gives."""

from dataclasses import replace
from importlib import import_module

from motewatch_services.runtime.job import Job, kinds_of

NAMES = ("links", "outliers", "positions", "fusion", "alerts")
REJECTS_STRAYS = "alerts"
"""One worker tells of messages that none takes. It must read them all, and this has least to do."""


def job(name: str) -> Job:
    if name == REJECTS_STRAYS:
        return replace(_declared(name), known_kinds=kinds_of(map(_declared, NAMES)))
    return _declared(name)


def jobs() -> list[Job]:
    return [job(name) for name in NAMES]


def _declared(name: str) -> Job:
    found: Job = import_module(f"{__name__}.{name}").JOB
    return found
