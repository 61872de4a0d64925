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


class Fused(Message):
    """What a group of redundant sensors says together."""

    topic = "fused"
    keys = ("group",)

    group: str
    time: float
    """Of the group's latest reading, in Unix seconds, as most of its nodes' clocks have it."""
    values: dict[str, FusedValue]
    """By attribute. One that no healthy sensor reports now is absent."""
    label: str | None = None
    """The group's state; null until it has labelled examples of two states."""
