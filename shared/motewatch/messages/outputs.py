"""What every output message has in common. Each job's messages are in its package."""

from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field


class Message(BaseModel):
    """The schema of one kind of output, and how it is published and stored.

    Processors return these as columns of the same names. A column `gone`, where true, retires a
    retained message: the broker forgets it, and if it is charted the store keeps its last value.
    """

    model_config = ConfigDict(use_attribute_docstrings=True)

    topic: ClassVar[str]
    """The level below the site; also the name of its list in the REST API."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The fields that follow in the topic, in order."""
    nature: ClassVar[Literal["state", "event", "sample"]] = "state"
    """A state is retained and replaces the last with its keys. An event is published once and
    stored by its `id`. A sample only goes to the history."""
    rank: ClassVar[str] = "time"
    """The numeric field that lists are sorted by unless asked otherwise; the store indexes it."""
    charted: ClassVar[tuple[str, ...]] = ()
    """The fields that the history keeps, beside `time`."""


class Rejected(Message):
    """A message, or a row of one, that a worker could not use."""

    topic = "rejected"
    nature = "event"

    id: str
    time: float
    """When it arrived, in Unix seconds."""
    source: str = Field(alias="topic")
    reason: str
    payload: str
    """The start of the payload."""


class Status(Message):
    """A service's own report, retained on `status/{service}`."""

    topic = "status"
    keys = ("service",)

    service: str
    state: Literal["online", "offline"]
    time: float | None = None
    messages: int | None = None
    """Taken in since the service started."""
    rows: int | None = None
    rejected: int | None = None
    lag: float | None = None
    """Seconds for which input has been waiting without a break."""
    trouble: str | None = None
    """What keeps it from doing all of its work, such as a source that cannot be reached."""
