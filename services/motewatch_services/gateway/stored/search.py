"""Searching nodes and links by the text that the dashboard shows, which spans several messages."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

from motewatch.alerts.messages import Incident, Muted
from motewatch.links.messages import Node
from motewatch.messages.outputs import Message
from motewatch.outliers.messages import Battery
from motewatch.positions.messages import Position

NODE_FIELDS = ("node", "name", "group", "profile", "state", "cause")
SENSOR_FIELDS = ("state", "attribute", "kind")
LINK_FIELDS = ("src", "dst", "state", "cause")

Row = Mapping[str, Any]


class SiteRows(Protocol):
    def __call__(self, kind: type[Message], **equal: str | bool) -> Iterable[Row]:
        """The site's stored messages of a kind, whose fields have these values."""


def nodes(bodies: Iterable[str], words: str, rows: SiteRows) -> list[str]:
    """The nodes, each with its `sensor` inside, whose row on the dashboard has the words."""
    remarks: defaultdict[str, list[str | None]] = defaultdict(list)
    for node, remark in _remarks(rows):
        remarks[node].append(remark)

    def texts(node: Row) -> Iterator[str | None]:
        yield from map(node.get, NODE_FIELDS)
        yield from map((node["sensor"] or {}).get, SENSOR_FIELDS)
        yield from remarks[node["node"]]
        if node["state"] in ("poor", "unstable"):
            yield "delivery"

    return [body for body in bodies if _holds(texts(json.loads(body)), words)]


def links(bodies: Iterable[str], words: str, rows: SiteRows) -> list[str]:
    """The links whose own text, with the names of their two ends, has the words."""
    names = {node["node"]: node["name"] for node in rows(Node)}

    def texts(link: Row) -> Iterator[str | None]:
        yield from map(link.get, LINK_FIELDS)
        yield from map(names.get, (link["src"], link["dst"]))

    return [body for body in bodies if _holds(texts(json.loads(body)), words)]


def _remarks(rows: SiteRows) -> Iterator[tuple[str, str | None]]:
    """What the other workers' messages add to a node's row, as pairs of its id and a text."""
    yield from ((row["subject"], row["rule"]) for row in rows(Incident, state="open"))
    yield from ((row["node"], "battery low") for row in rows(Battery, state="low"))
    yield from ((row["node"], "retired" if row["retired"] else "muted") for row in rows(Muted))
    yield from ((row["node"], row.get("room")) for row in rows(Position))


def _holds(texts: Iterable[str | None], words: str) -> bool:
    whole = " ".join(filter(None, texts)).lower()
    return all(word in whole for word in words.lower().split())
