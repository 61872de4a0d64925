"""Searching nodes and links by the text that the dashboard shows, which spans several messages."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

NODE_FIELDS = ("node", "name", "group", "profile", "state", "cause")
SENSOR_FIELDS = ("state", "attribute", "kind")
LINK_FIELDS = ("src", "dst", "state", "cause")

Row = Mapping[str, Any]


def nodes(bodies: Iterable[str], words: str) -> list[str]:
    """The nodes, each with its `sensor` inside, whose own or whose sensor's text has the words."""

    def texts(node: Row) -> Iterator[str | None]:
        yield from map(node.get, NODE_FIELDS)
        yield from map((node["sensor"] or {}).get, SENSOR_FIELDS)

    return [body for body in bodies if _holds(texts(json.loads(body)), words)]


def links(bodies: Iterable[str], node_bodies: Iterable[str], words: str) -> list[str]:
    """The links whose own text, with the names of their two ends, has the words."""
    names = {node["node"]: node["name"] for node in map(json.loads, node_bodies)}

    def texts(link: Row) -> Iterator[str | None]:
        yield from map(link.get, LINK_FIELDS)
        yield from map(names.get, (link["src"], link["dst"]))

    return [body for body in bodies if _holds(texts(json.loads(body)), words)]


def _holds(texts: Iterable[str | None], words: str) -> bool:
    whole = " ".join(filter(None, texts)).lower()
    return all(word in whole for word in words.lower().split())
