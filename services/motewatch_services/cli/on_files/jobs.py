"""What the commands with a subcommand per job share: `analyze` and `compare`."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from motewatch_services.settings import SiteSettings


def section_of(settings: "SiteSettings", job: str) -> Any:
    """A job's own settings. Those of fingerprints are under the positions worker's."""
    return getattr(settings.positions if job == "fingerprints" else settings, job)


def further_files(job: str, taken: Collection[str], **given: Path | None) -> dict[str, Path | None]:
    """The files that the job takes, by flag. A file for another job is refused."""
    from motewatch.errors import Refusal

    for flag, path in given.items():
        if path and flag not in taken:
            raise Refusal(f"{job} takes no --{flag}")
    return {flag: given[flag] for flag in taken}
