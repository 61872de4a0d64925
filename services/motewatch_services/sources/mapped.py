"""The source `json`: any format, by the topic pattern and field paths in the settings."""

from collections.abc import Container
from typing import Any

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch.messages.values import Measurements
from motewatch.parsing import check_count, load, validate
from motewatch_services.settings.adapters import PLACEHOLDER, JsonSourceSettings
from motewatch_services.sources.source import Row, Rows, Source


class Mapped(Source):
    default_base = ""

    def __init__(self, settings: JsonSourceSettings) -> None:
        self.patterns = (PLACEHOLDER.sub("+", settings.topic),)
        super().__init__()
        self._levels = settings.topic.split("/")
        self._each, self._tables = settings.each, settings.tables
        self._paths = {path for table in self._tables.values() for path in table.values()}

    def _read(self, topic: str, payload: bytes, arrival: float) -> Rows:
        if not payload:
            return {}
        levels = dict(zip(self._levels, topic.split("/"), strict=False))
        content = load(payload)
        messages = content if isinstance(content, list) else [content]
        rows: Rows = {}
        for kind, table in self._tables.items():
            scopes = [scope for message in messages for scope in self._scopes(kind, message)]
            check_count(scopes)
            mapped = (self._row(kind, table, levels, scope) for scope in scopes)
            measured = [row for row in mapped if row.keys() - {"src", "dst", "node", "time"}]
            rows[kind], refused = validate(kind, measured)
            self.remarks += refused
            for row in rows[kind]:
                row.setdefault("time", arrival)
        if messages and not any(rows.values()):
            reasons, self.remarks = self.remarks, []
            raise Refusal(
                reasons[0] if reasons else "no measurement at the paths in [adapters.json]"
            )
        return rows

    def _scopes(self, kind: str, message: object) -> list[tuple[object, ...]]:
        """For each row, where to look for its fields: its item of `each`, then the message."""
        if kind == "readings" or self._each is None:
            return [(message,)]
        items = _at(message, self._each)
        return [(item, message) for item in items] if isinstance(items, list) else []

    def _row(
        self, kind: str, table: dict[str, str], levels: dict[str, str], scope: tuple[object, ...]
    ) -> Row:
        row: Row = {}
        for name, path in table.items():
            if path.startswith("="):
                value: object = path[1:]
            elif PLACEHOLDER.fullmatch(path):
                value = levels[path]
            else:
                value = next((v for part in scope if (v := _at(part, path)) is not None), None)
            if name == "*":
                row = self._unmapped(path, value, INPUTS[kind].fields) | row
            elif value is not None:
                row[name] = value
        return row

    def _unmapped(self, path: str, content: object, fields: Container[str]) -> Row:
        """The numbers under `path` that no table uses as something else."""
        found = Measurements(content)
        self.remarks += found.problems
        return {
            name: value
            for name, value in found.values.items()
            if f"{path}.{name}".lstrip(".") not in self._paths and name not in fields
        }


def _at(content: Any, path: str) -> object:
    """What a dotted path leads to; the empty path is the whole."""
    for step in path.split(".") if path else ():
        if isinstance(content, list) and step.isdecimal() and int(step) < len(content):
            content = content[int(step)]
        elif isinstance(content, dict):
            content = content.get(step)
        else:
            return None
    return content
