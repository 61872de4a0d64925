"""The output of the fusion job."""

from pydantic import BaseModel, ConfigDict

from motewatch.messages.outputs import Message


class FusedValue(BaseModel):
    """One attribute, as a group's healthy sensors measure it."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    value: float
    """A robust mean, in the attribute's own unit."""
    spread: float | None
    """A robust standard deviation between the sensors; null with only one."""
    nodes: int
    """How many healthy sensors went into it."""
    offsets: dict[str, float] | None = None
    """By each of their nodes, how much higher it reads than the group; null above 1,000 nodes."""


class Fused(Message):
    """What a group of redundant sensors says together."""

    topic = "fused"
    keys = ("group",)

    group: str
    time: float
    """Of the group's latest reading, in Unix seconds, as most of its nodes' clocks have it."""
    values: dict[str, FusedValue]
    """By attribute. One is absent if no healthy sensors measure it redundantly."""
    members: list[str] | None = None
    """The nodes that went into any value; null above 1,000."""
    label: str | None = None
    """The group's state; null until it has labelled examples of two states."""
