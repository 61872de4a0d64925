"""The settings of Home Assistant discovery."""

from typing import Literal

from pydantic import Field

from motewatch.settings import Section

Subject = Literal["links", "nodes", "sensors", "positions", "problems"]


class HomeAssistantSettings(Section):
    """The `[homeassistant]` table."""

    enabled: bool = False
    """Whether `run` announces sensors to a Home Assistant that uses the same broker."""
    prefix: str = Field(default="homeassistant", pattern=r"^[^+#$\x00]*[^+#$/\x00]$")
    """Home Assistant's discovery prefix."""
    sites: tuple[str, ...] = ()
    """The sites to announce. With none given, all but the demo's."""
    subjects: tuple[Subject, ...] = Field(
        default=("links", "nodes", "sensors", "positions", "problems"), min_length=1
    )
    """The outputs that become sensors."""
    max_entities: int = Field(default=500, ge=1, le=100_000)
    """The most sensors to announce. Home Assistant records every change of each."""
