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
IncidentKind = (
    Literal["server_outage", "gateway_outage", "antenna_loss", "dead", "unheard"]
    | Literal["rejoin_loop", "stuck_at_sf12", "sends_too_often"]
    | FaultKind
)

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
    """Metres: a jammer's reach (by default a fifth of the area), or the width (σ) of an event."""
    power: Dbm | None = None
    """dBm: what a node sends with, or what receivers hear of a jammer."""
    share: Share | None = None
    """Of the frames, how many a jammer hits."""
    kind: FaultKind | None = None
    attribute: Attribute | None = None
    """The one that is faulty; temperature if absent."""
    size: Amount | None = None
    """In the attribute's unit: a spike's or bias's offset, noise's σ, drift per hour, or the
    change of temperature at an event's centre. The usual sizes are in `mesh/sensors/faults.py`."""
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


class TrueIncident(Message):
    """Something that went wrong in the town or the home, as it begins and again as it ends."""

    topic = "truth/incidents"
    keys = ("subject", "kind")

    subject: str
    """A node, or `network`."""
    kind: IncidentKind
    time: float
    since: float
    until: float | None
    rule: str
    """The alert that it deserves."""
    attribute: str | None
    size: float | None
    """dB for an antenna, the seconds until a battery is flat, or a sensor's error in its unit."""


class TrueFrame(Message):
    """A frame that a device in the town or the home sent."""

    topic = "truth/frames"
    keys = ("node",)

    node: str
    time: float
    seq: int | None
    receivers: int
    """How many passed it on. At 0 it was lost."""


class TrueSwitches(Message):
    """The part of a Zigbee report that is true (1) or false (0), and so is no reading."""

    topic = "truth/switches"
    keys = ("node",)

    node: str
    time: float
    contact: float | None
    occupancy: float | None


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
    actions: list[Action]
    """The controls that the scenario obeys."""


TRUTHS: tuple[type[Message], ...] = (
    TrueWorld,
    TrueNode,
    TrueLink,
    TrueReading,
    TrueFault,
    TrueEvent,
    TrueIncident,
    TrueFrame,
    TrueSwitches,
)
