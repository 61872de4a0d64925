"""What every output message has in common. Each job's messages are in its package."""

from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from xxhash import xxh3_64_hexdigest

ARCHIVED = ("links", "nodes", "positions")
"""The topics whose last message is kept once its subject has been forgotten."""


class Message(BaseModel):
    """The schema of one kind of output, and how it is published and stored.

    Processors return these as columns of the same names. A column `gone`, where true, retires a
    retained message: the broker forgets it, and the store keeps it aside if its topic is
    `ARCHIVED`, unless a column `passer_by` is true too.
    """

    model_config = ConfigDict(use_attribute_docstrings=True)

    topic: ClassVar[str]
    """The level below the site; also the name of its list in the REST API."""
    keys: ClassVar[tuple[str, ...]] = ()
    """The fields that follow in the topic, in order."""
    nature: ClassVar[Literal["state", "event", "rollup"]] = "state"
    """A state is retained and replaces the last with its keys. An event is published once and
    stored by its `id`. A rollup is merged into its period."""
    revised: ClassVar[bool] = False
    """Whether an event with a known `id` replaces the stored one, and is published again."""
    rank: ClassVar[str] = "time"
    """The numeric field that lists are sorted by unless asked otherwise; the store indexes it."""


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


class Transition(Message):
    """A condition began, changed or ended. Any worker may tell of one, and alerts follow them."""

    topic = "transitions"
    nature = "event"

    id: str = ""
    """Derived from the content, so it is the same if the transition is sent again."""
    time: float
    """The event time at which it was decided, in Unix seconds."""
    since: float
    """When the condition began, or if it is no longer `active`, when it ended."""
    subject: str
    """A node's id, or `network`."""
    condition: str
    """The name of the alert rule, such as `node_silent`."""
    detail: str | None = None
    """The attribute or the limit, where one subject can have the condition several times."""
    active: bool
    """True at the start and in an update, false at the end."""
    cause: str | None = None
    nodes: list[str] | None = None
    """The nodes affected."""
    figures: dict[str, float | None] = {}
    """The numbers that describe it, by name."""

    @model_validator(mode="after")
    def _derive_id(self) -> Self:
        self.id = self.id or xxh3_64_hexdigest(self.model_dump_json().encode())
        return self


class Progress(Message):
    """How far a worker has got in a site's input, which tells a backlog from live traffic."""

    topic = "progress"
    keys = ("job",)

    job: str
    time: float
    """The median event time of a recent batch of packets or readings, in Unix seconds."""
    arrival: float
    """When that batch arrived."""


class Status(Message):
    """A service's own report, retained on `status/{service}`."""

    topic = "status"
    keys = ("service",)

    service: str
    state: Literal["starting", "online", "offline"]
    """`starting` while it loads or compiles its code; its input waits at the broker."""
    time: float | None = None
    messages: int | None = None
    """Taken in since the service started."""
    rows: int | None = None
    rejected: int | None = None
    lag: float | None = None
    """Seconds for which input has been waiting without a break."""
    trouble: str | None = None
    """What keeps it from doing all of its work, such as a source that cannot be reached."""
