"""The conditions that a node can be in. Kernels set them, and `transitions` tells of changes."""

from motewatch.links.records.nodes import NodeRecord
from motewatch.links.records.tables import Tables
from motewatch.stream.compiling import jit

NAMES = (
    "node_silent",
    "receiver_down",
    "delivery_degraded",
    "receiver_degraded",
    "area_degraded",
    "rejoin_loop",
    "sends_too_often",
    "high_spreading_factor",
)
SILENT, DOWN, LOSSY, WEAKENED, JAMMED, REJOINING, TOO_OFTEN, HIGH_SF = range(len(NAMES))


@jit(inline=True)
def holds(node: NodeRecord, condition: int) -> bool:
    return bool(node.conditions.found >> condition & 1)


@jit(inline=True)
def put(tables: Tables, row: int, condition: int, active: bool, since: float) -> None:
    """Start or end a condition at the time `since`, unless that has been done."""
    node = tables.nodes[row]
    if holds(node, condition) != (active and not node.retired):
        node.conditions.found ^= 1 << condition
        node.conditions.since[condition] = since
        _report(tables, row)


@jit(inline=True)
def retell(tables: Tables, row: int, condition: int) -> None:
    """Have a condition that holds told again, with its present figures."""
    tables.nodes[row].conditions.told &= ~(1 << condition)
    _report(tables, row)


@jit(inline=True)
def _report(tables: Tables, row: int) -> None:
    site, own = tables.site[0], tables.nodes[row].conditions
    if not own.listed:
        own.listed, own.next_changed, site.first_changed = True, site.first_changed, row
    site.has_news = tables.changed_nodes[row] = True
