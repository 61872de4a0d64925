"""The `[cluster]` table."""

from pydantic import Field

from motewatch.settings import Section


class ClusterSettings(Section):
    """Used only with an `amqp://` broker."""

    queues: int = Field(default=16, ge=1, le=1024)
    """Queues per job, and so the most workers that can share it. Fixed once it has been used."""
    name: str | None = Field(default=None, pattern=r"^[\w.-]+$", max_length=60)
    """Decides which queues this worker prefers. Default: its host's name and its process id."""
