"""The description of a simulated network. An effect is switched off by setting it to 0 or `[]`."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from motewatch.settings import Section
from motewatch_simulator.messages import (
    FARTHEST,
    LONGEST,
    Amount,
    Attribute,
    Control,
    Coordinate,
    Dbm,
    Length,
    Role,
    Share,
)

MOST_NODES = 2_000
"""Every pair of nodes has state, so memory and time grow with the square of this."""
SHORTEST_ROUND_DAYS = 7
"""The outages of a deployment's script do not fit into a shorter round."""

Seconds = Annotated[float, Field(ge=0, le=LONGEST)]
Period = Annotated[float, Field(ge=0.01, le=LONGEST)]
Metres = Annotated[float, Field(ge=0, le=FARTHEST)]
Spread = Annotated[float, Field(ge=0, le=50)]
Name = Annotated[str, Field(pattern=r"^[^\x00]{1,100}$")]


class Area(Section):
    width: Length = 40
    depth: Length = 40
    saddle: Metres = 0
    """The height of a saddle-shaped ground; 0 is flat."""


class Group(Section):
    """Nodes of one role. Several are numbered after `name`: n01, n02 and so on."""

    name: Name = "n"
    role: Role = "mote"
    """A `mote` sends, listens and senses; a `router` sends and listens; a `sensor` sends and
    senses; a `gateway` listens; a `tag` walks and sends; a `phone` walks and scans."""
    count: int = Field(1, ge=1, le=MOST_NODES)
    at: list[Annotated[list[Coordinate], Field(min_length=2, max_length=3)]] = Field([])
    """A place for each node, as `[x, y]` or `[x, y, z]`, instead of `count` and `layout`."""
    layout: Literal["random", "grid"] = "random"
    """Anywhere in the area, or each near the middle of its own cell."""
    anchor: bool = False
    """Whether their places are published."""
    speed: float = Field(1, ge=0.001, le=100)
    """Metres a second, for those that walk."""

    @property
    def names(self) -> list[str]:
        count = len(self.at) or self.count
        if count == 1:
            return [self.name]
        return [f"{self.name}{number:0{len(str(count))}}" for number in range(1, count + 1)]

    @model_validator(mode="after")
    def _anchors_stand_still(self) -> Self:
        if self.anchor and self.role in ("tag", "phone"):
            raise ValueError(f"a {self.role} walks, so it cannot be an anchor")
        return self


class Wifi(Section):
    """A source of interference that comes in bursts."""

    x: Coordinate = 20
    y: Coordinate = 20
    radius: Length = 20
    """The receivers this near hear it."""
    power: Dbm = -82
    """At those receivers."""
    share: Share = 0.6
    """Of the frames, how many it hits during a burst."""
    on: Period = 5
    """The mean seconds of a burst."""
    off: Period = 45
    """The mean seconds between bursts."""


class Radio(Section):
    """Frames and their channel. The defaults are a CC2420 indoors."""

    enabled: bool = True
    kind: Literal["802.15.4", "lora"] = "802.15.4"
    period: Period = 1
    """Seconds between a node's frames."""
    frame_bytes: int = Field(40, ge=1, le=255)
    power: Dbm = 0
    loss_at_1m: float = Field(52.1, ge=0, le=200)
    exponent: float = Field(3.3, ge=0, le=10)
    noise_floor: Dbm = -98
    shadowing: Spread = 5.5
    """σ in dB."""
    shadowing_distance: Length = 6
    """Over which its correlation falls to 1/e."""
    hardware: Literal["mica2", "mild", "none"] = "mica2"
    """How much nodes differ in power and noise floor, which makes links asymmetric."""
    fading: Spread = 2
    """σ in dB."""
    fading_time: Period = 30
    frame_noise: Spread = 1
    """σ in dB, drawn anew for each frame."""
    wifi: list[Wifi] = Field([Wifi()], max_length=100)
    counter_bits: Literal[8, 16, 32] = 16
    duplicates: Share = 0.001
    reboot_every: Seconds = 86_400
    """The mean time between a sender's reboots."""
    reboot_time: Period = 10
    spreading_factor: int | None = Field(None, ge=7, le=12)
    """LoRa's. If absent, the network adapts each sender's to its best link."""
    margin: Spread = 10
    """The dB that it aims to keep above the floor of the spreading factor."""
    truth_frames: int = Field(10, ge=1, le=1_000_000)
    """The length of an interval of `truth/links`, in periods."""


class RoomState(Section):
    """A state of the whole site, and what it adds to each attribute."""

    label: Name
    adds: dict[Attribute, Amount] = Field({})


class Room(Section):
    states: list[RoomState] = Field([])
    """Each comes once per round, in a random order."""
    dwell: Period = 1800
    """The mean seconds that a state lasts."""
    ramp: Share = 0.1
    """The share of its time that a state takes to set in."""
    labelled: Seconds = 21_600
    """States that begin within this many seconds of the start are published on `labels`."""


class Sensors(Section):
    """Readings. Each number scales an effect whose size at 1 matches the Intel Lab data."""

    enabled: bool = True
    period: Period = 30
    daily: Spread = 1
    """The daily cycle."""
    field: Spread = 1
    """Slow changes that neighbours share."""
    offsets: Spread = 1
    """Each sensor's own calibration."""
    noise: Spread = 1
    discharge: Spread = 1


class Ranges(Section):
    """Distances, measured between all nodes but phones."""

    enabled: bool = True
    period: Period = 1
    radius: Length = 15
    """The farthest that can be measured."""
    noise: Metres = 0.1
    """σ."""
    blocked: Share = 0
    """The share of pairs whose path bends round an obstacle."""
    detour: Metres = 1
    """The mean length that this adds."""
    false_links: Share = 0
    """The share of pairs that report a range within the radius, however far apart they are."""
    anchors_only: bool = False
    """Whether one end must be an anchor."""


class Scans(Section):
    """The WiFi scans of phones, and the survey to match them against."""

    enabled: bool = True
    period: Period = 2
    access_points: int = Field(12, ge=1, le=1_000)
    shadowing: Spread = 6
    """σ in dB of each access point's fixed field."""
    noise: Spread = 3
    """σ in dB, drawn anew for each scan."""
    survey_spacing: Length = 2.5
    survey_scans: int = Field(3, ge=0, le=1_000)
    """At each point of the survey's grid."""

    @property
    def names(self) -> list[str]:
        return [f"ap{number:02}" for number in range(1, self.access_points + 1)]


class Incident(Control):
    """A control that the scenario itself gives. A node or a place left out is drawn at random."""

    at: Seconds = 0
    """Seconds from the start to the first time."""
    every: Period | None = None
    """Seconds between repeats; once only if absent."""
    jitter: Share = 0
    """The share by which each of those gaps may be longer or shorter."""

    def needs(self) -> list[str]:
        return [name for name in super().needs() if name not in ("node", "x", "y")]


class Deployed(Section):
    """One of the two ready-made networks."""

    kind: Literal["town", "home"]
    devices: int = Field(300, ge=8, le=10_000)
    """In the town, which has at least one of each of its eight makes. The home always has 15."""
    incidents: bool = True
    """Whether anything is scripted to go wrong."""
    round_days: float | None = Field(None, ge=SHORTEST_ROUND_DAYS, le=LONGEST / 86_400)
    """Each incident happens once in this many days: 30 in the town and 7 in the home if absent."""


class Scenario(Section):
    """A network, its surroundings, and what happens to it."""

    name: Name = "simulated"
    description: str = ""
    duration: Period = 600
    """Seconds that are written to files unless another length is asked for."""
    past: Seconds = 0
    """Seconds of history that `demo` and `simulate --past` begin with."""
    deployment: Deployed | None = None
    """If present, it is the whole network, and the keys below do not apply."""
    area: Area = Area()
    nodes: list[Group] = Field([Group(count=25)], min_length=1)
    radio: Radio = Radio()
    sensors: Sensors = Sensors()
    room: Room = Room()
    ranges: Ranges = Ranges(enabled=False)
    scans: Scans = Scans(enabled=False)
    script: list[Incident] = Field([])

    def vary(self, **changes: Any) -> Self:
        """A copy with changes. A table is merged into the one it names; all else is replaced.

        >>> Scenario().vary(radio={"fading": 0}, ranges={"enabled": True}).radio.exponent
        3.3
        """
        tables = self.model_dump()
        for name, change in changes.items():
            merge = isinstance(change, Mapping) and isinstance(tables.get(name), dict)
            tables[name] = {**tables[name], **change} if merge else change
        return self.model_validate(tables)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.deployment:
            keys = list(Scenario.model_fields)
            for key in keys[keys.index("area") :]:
                if getattr(self, key) != Scenario.model_fields[key].default:
                    raise ValueError(f"{key} does not apply to a deployment")
        names = Counter(name for group in self.nodes for name in group.names)
        if names.total() > MOST_NODES:
            raise ValueError(f"at most {MOST_NODES:,} nodes (got {names.total():,})")
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two nodes are named {twice[0]!r}")
        points = self.area.width * self.area.depth / self.scans.survey_spacing**2
        if self.scans.enabled and points * self.scans.survey_scans * self.scans.access_points > 1e7:
            raise ValueError("the survey would hold over ten million values: widen survey_spacing")
        return self
