"""Reading results: pages of a site's messages, filtered and sorted."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from motewatch.messages.outputs import Message
from motewatch.messages.topics import encode
from motewatch_services.runtime.store.base import Sql


@dataclass(frozen=True, slots=True)
class Query:
    """Every field name in it must be one of the message's own."""

    equal: Mapping[str, str | bool] = field(default_factory=dict)
    search: str | None = None
    """Words that must all occur, each in any text of the message."""
    since: float | None = None
    until: float | None = None
    sort: str | None = None
    """A field, after `-` for descending. By default, events newest first and states by rank."""
    limit: int = 100
    offset: int = 0


def page(db: Sql, site: str, kind: type[Message], query: Query) -> tuple[list[str], int]:
    """The messages asked for, as JSON, and how many match in all."""
    rows, values = _rows(db, site, kind, query)
    if len(values) > 2 or query.equal or kind.nature == "event":
        total = db.value(f"SELECT count(*) FROM {rows}", *values)
    else:
        total = db.value("SELECT total FROM tallies WHERE site = ? AND topic = ?", *values)
    if (order := _order(db, kind, query)) == "rank, key":
        rows += " AND rank IS NOT NULL"  # always so, and PostgreSQL's index on it asks for this
    select = f"SELECT body FROM {rows} ORDER BY {order} LIMIT ? OFFSET ?"
    return [body for (body,) in db.rows(select, *values, query.limit, query.offset)], total or 0


def one(db: Sql, site: str, kind: type[Message], key: str) -> str | None:
    query = "SELECT body FROM latest WHERE site = ? AND topic = ? AND key = ?"
    body: str | None = db.value(query, site, kind.topic, key)
    return body


def keys(db: Sql, site: str, kind: type[Message], query: Query) -> list[str]:
    """Of all that match, whatever the query's page and order."""
    rows, values = _rows(db, site, kind, query)
    return [key for (key,) in db.rows(f"SELECT key FROM {rows} ORDER BY key", *values)]


def retired(
    db: Sql, site: str, kind: type[Message], limit: int, offset: int
) -> tuple[list[str], int]:
    """The last messages of what has since been forgotten, newest first."""
    rows = "FROM retired WHERE site = ? AND topic = ?"
    select = f"SELECT body {rows} ORDER BY time DESC, key LIMIT ? OFFSET ?"
    found = db.rows(select, site, kind.topic, limit, offset)
    return [body for (body,) in found], db.value(f"SELECT count(*) {rows}", site, kind.topic)


def tallies(db: Sql) -> list[tuple[str, str, int]]:
    """`site, topic, total` of every kind of state."""
    return db.rows("SELECT site, topic, total FROM tallies")


def sites_with_events(db: Sql) -> Iterator[str]:
    """Hops along the index, since DISTINCT would read all of it."""
    site = ""
    while (site := db.value("SELECT min(site) FROM events WHERE site > ?", site)) is not None:
        yield site


def states(db: Sql, site: str, kind: type[Message]) -> dict[str, int]:
    """How many of a site's messages are in each state."""
    query = """SELECT state, count(*) FROM latest WHERE site = ? AND topic = ?
               AND state IS NOT NULL GROUP BY state"""
    return dict(db.rows(query, site, kind.topic))


def _rows(db: Sql, site: str, kind: type[Message], query: Query) -> tuple[str, list[Any]]:
    """SQL to follow FROM, and its values."""
    tests = [f"{'events' if kind.nature == 'event' else 'latest'} WHERE site = ? AND topic = ?"]
    values: list[Any] = [site, kind.topic]

    def need(test: str, *given: Any) -> None:
        tests.append(test)
        values.extend(given)

    for name, value in query.equal.items():
        if isinstance(value, bool):
            need(f"{'' if value else 'NOT '}{db.field(name, bool)}")
        elif kind.keys == (name,):
            need("key = ?", encode(value))
        elif kind.keys[:1] == (name,):
            need("key > ? AND key < ?", encode(value) + "/", encode(value) + "0")  # "/" + 1
        elif kind.keys[1:] == (name,):
            need("other = ?", encode(value))
        elif name == "group" and "groups" in kind.model_fields:
            # An incident is in every group that it affects. The list is searched as JSON text.
            groups = db.field("groups")
            need(f"replace({groups}, ?, '') <> {groups}", json.dumps(value, ensure_ascii=False))
        else:
            indexed = name == "state" and kind.nature == "state"
            need(f"{name if indexed else db.field(name)} = ?", value)
    for word in (query.search or "").split():
        literal = "".join(f"!{c}" if c in "!%_" else c for c in word)
        literal = literal.encode().lower().decode()  # ASCII only, like `lower` on a field
        names = _text_fields(kind)
        anywhere = " OR ".join(f"lower({db.field(n)}) LIKE ? ESCAPE '!'" for n in names)
        need(f"({anywhere})", *[f"%{literal}%"] * len(names))
    time = "time" if kind.nature == "event" else db.field("time", float)
    if query.since is not None:
        need(f"{time} >= ?", query.since)
    if query.until is not None:
        need(f"{time} <= ?", query.until)
    return " AND ".join(tests), values


def _order(db: Sql, kind: type[Message], query: Query) -> str:
    event = kind.nature == "event"
    sort = query.sort or ("-time" if event else kind.rank)
    name, way = sort.removeprefix("-"), "DESC" if sort.startswith("-") else "ASC"
    value = db.field(name, _type(kind, name))
    if event:
        order = f"time {way}" if name == "time" else f"{value} {way} NULLS LAST"
        return f"{order}, position {way}"
    if sort == kind.rank:
        # With a filter, its own index finds few rows; the rank's would walk the whole site.
        return "rank + 0, key" if query.equal.keys() & set(kind.keys) else "rank, key"
    return f"{value} {way} NULLS LAST, key"


def _text_fields(kind: type[Message]) -> list[str]:
    """Those that hold text, a choice or a list of texts, but for the hashes that name an event."""

    def holds_text(annotation: Any) -> bool:
        if annotation is str or get_origin(annotation) is Literal:
            return True
        return get_origin(annotation) is not dict and any(map(holds_text, get_args(annotation)))

    fields = {field.alias or name: field for name, field in kind.model_fields.items()}
    return [n for n, f in fields.items() if holds_text(f.annotation) and n not in ("id", "alert")]


def _type(kind: type[Message], name: str) -> type:
    """What a field is compared as."""
    annotation = kind.model_fields[name].annotation if name in kind.model_fields else str
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return bool if bool in choices else float if int in choices or float in choices else str
