"""What the simulator is told on `control`, and what it reveals under `truth/`."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from motewatch.messages import limits
from motewatch.messages.outputs import Message
from motewatch.settings import Section

Role = Literal["mote", "router", "sensor", "gateway", "tag", "phone"]
Attribute = Literal["temperature", "humidity", "light", "voltage"]
FaultKind = Literal["spike", "noise", "stuck", "bias", "drift", "battery"]
Action = Literal["move", "jam", "unjam", "stop", "start", "power", "fault", "clear", "event"]

FARTHEST = 1e6
"""Metres: more than any radio reaches."""
LONGEST = 1e9
"""Seconds: about thirty years."""

Coordinate = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]
Length = Annotated[float, Field(ge=0.01, le=FARTHEST)]
Share = Annotated[float, Field(ge=0, le=1)]
Dbm = Annotated[float, Field(ge=-200, le=40)]
Amount = Annotated[float, Field(ge=-1e6, le=1e6)]
"""In an attribute's own unit."""

_FIELDS: dict[Action, tuple[str, str]] = {
    "move": ("node x y", "z"),
    "jam": ("x y", "id radius power share duration"),
    "unjam": ("", "id"),
    "stop": ("node", "duration"),
    "start": ("node", ""),
    "power": ("node power", ""),
    "fault": ("node kind", "attribute size duration"),
    "clear": ("node", ""),
    "event": ("x y", "size radius duration"),
}
"""What each action needs, and what else it takes."""


class Control(Section):
    """A change to the simulated world."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    action: Action
    """`move`, `stop` or `start` a node, or set its `power`; `jam` a place or `unjam` it; give a
    sensor a `fault` or `clear` it; or start a real `event`, such as a heater."""
    node: str | None = None
    x: Coordinate | None = None
    y: Coordinate | None = None
    z: Coordinate | None = None
    id: str | None = Field(None, min_length=1, max_length=limits.ID_CHARACTERS)
    """A jammer's name. Jamming with it again moves that jammer; `unjam` without it removes all."""
    radius: Length | None = None
    """Metres: a jammer's reach, or the width (σ) of an event."""
    power: Dbm | None = None
    """dBm: what a node sends with, or what receivers hear of a jammer."""
    share: Share | None = None
    """Of the frames, how many a jammer hits."""
    kind: FaultKind | None = None
    attribute: Attribute | None = None
    """The one that is faulty; temperature if absent."""
    size: Amount | None = None
    """In the attribute's unit: a spike's or bias's offset, noise's σ, drift per hour, or the
    change of temperature at an event's centre."""
    duration: float | None = Field(None, ge=0.001, le=LONGEST)
    """Seconds. Without it a stop or a jammer lasts, and a fault or event has its usual length."""

    def needs(self) -> list[str]:
        return _FIELDS[self.action][0].split()

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        given = [name for name in Control.model_fields if getattr(self, name) is not None]
        taken = " ".join(("action", *_FIELDS[self.action])).split()
        if missing := [name for name in self.needs() if name not in given]:
            raise ValueError(f"{self.action} needs {' and '.join(missing)}")
        if unused := [name for name in given if name not in taken]:
            raise ValueError(f"{self.action} takes no {unused[0]}")
        return self


class TrueLink(Message):
    """A link over the interval that ends at `time`. Pairs that never had a chance are left out."""

    topic = "truth/links"
    keys = ("src", "dst")

    src: str
    dst: str
    time: float
    frames: int
    """How many the sender sent."""
    prr: float | None
    """Their mean chance of being received; null if there were none."""
    prr_clear: float | None
    """The same with no interference and the receiver running."""
    cause: Literal["weak_signal", "interference", "sender_down", "receiver_down"] | None
    """What cost the most frames; null where at least 90 % of those due get through."""


class TrueNode(Message):
    """A node at the start, whenever it changes, and at every step of its walk."""

    topic = "truth/nodes"
    keys = ("node",)

    node: str
    time: float
    x: float
    y: float
    z: float
    role: Role
    anchor: bool
    stopped: bool
    fault: FaultKind | None


class TrueReading(Message):
    """What a perfect sensor would have read: no offset, noise or fault."""

    topic = "truth/readings"
    keys = ("node",)

    node: str
    time: float
    temperature: float
    humidity: float
    light: float
    voltage: float


class TrueFault(Message):
    """One faulty reading."""

    topic = "truth/faults"
    keys = ("node",)

    node: str
    time: float
    kind: FaultKind
    attribute: Attribute
    since: float
    """When the fault began; with `node`, it tells one fault from another."""
    error: float
    """The reported value less a sound sensor's."""


class TrueEvent(Message):
    """A real change of temperature, which rises, holds and fades for a third of its time each."""

    topic = "truth/events"

    time: float
    until: float
    x: float
    y: float
    radius: float
    size: float
    """°C at the centre."""
    nodes: list[str]
    """Those that feel at least a quarter of it."""


class Interferer(BaseModel):
    """A jammer or a WiFi source, which the receivers within `radius` metres hear."""

    id: str
    x: float
    y: float
    radius: float


class TrueWorld(Message):
    """The site as a whole, at the start and whenever it changes."""

    topic = "truth/world"

    time: float
    scenario: str
    width: float
    """Metres along x, from 0."""
    depth: float
    """Metres along y, from 0."""
    jammers: list[Interferer]
    wifi: list[Interferer]
    room: str | None
    """The room's state, where the scenario has any."""


TRUTHS: tuple[type[Message], ...] = (
    TrueWorld,
    TrueNode,
    TrueLink,
    TrueReading,
    TrueFault,
    TrueEvent,
)
