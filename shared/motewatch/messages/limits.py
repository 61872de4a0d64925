"""The stated limits. Past one, input is refused with a reason that names it."""

PAYLOAD_BYTES = 2**20
PAYLOAD_ROWS = 10_000
ID_CHARACTERS = 128
ATTRIBUTES = 64
ACCESS_POINTS = 1_000
ROOM_CORNERS = 100
LINKS = 100_000
POSITIONED_NODES = 10_000
SITES = 1_000
SERVICES = 1_000

FORGET_SECONDS = 30 * 86_400.0
"""A node that nobody has heard for this long leaves memory."""

LARGEST_VALUE = 1e18
"""Squares of larger readings would overflow the models' single-precision sums."""
UNSET_DEGREES = 0.01
"""A place this near to 0°, 0° (a kilometre of open sea) is a default, or a GPS with no fix."""
