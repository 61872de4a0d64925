"""Which sensors Home Assistant has been told of, and what to tell it next."""

import logging
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from motewatch.messages import limits
from motewatch.messages.topics import Topics
from motewatch_services.homeassistant.entities import SENSORS, Sensor, config
from motewatch_services.homeassistant.states import State
from motewatch_services.settings.homeassistant import HomeAssistantSettings

log = logging.getLogger(__name__)

Announcement = tuple[str, bytes]
Key = tuple[str, str, tuple[str, ...]]
"""A retained message's site, subject and ids."""
_ID_COUNTS = {"links": (2,), "problems": (0, 1)}
"""How many ids a subject's topics have, where that is not one."""


class Discovery:
    """Configs are not retained, so none outlives us: they are sent again at each birth message."""

    def __init__(self, settings: HomeAssistantSettings, topics: Topics) -> None:
        self._settings, self._topics = settings, topics
        self._sensors: dict[Key, list[Sensor]] = {}
        self._names: dict[tuple[str, ...], str] = {}
        self.entities = 0
        self._warned = False

    def take(self, state: State) -> list[Announcement]:
        site, subject, ids, fields = state
        if subject not in self._settings.subjects or len(ids) not in _ID_COUNTS.get(subject, (1,)):
            return []
        key = site, subject, ids
        return self._remove(key) if fields is None else self._update(key, fields)

    def everything(self) -> list[Announcement]:
        return [each for key, known in self._sensors.items() for each in self._configs(key, known)]

    def _update(self, key: Key, fields: dict[str, Any]) -> list[Announcement]:
        site, subject, ids = key
        if fields.get("anchor"):
            return []
        known = self._sensors.get(key, [])
        # A sensor waits for its first value, so a network with no counter gets none for the PRR.
        new = [s for s in SENSORS[subject] if s not in known and fields.get(s.field) is not None]
        # A site's own sensor is announced even when there is no room for its devices'.
        room = max(self._settings.max_entities - self.entities, 0 if ids else 1)
        if len(new) > room and not self._warned:
            self._warned = True
            log.warning("Home Assistant gets no more sensors: see homeassistant.max_entities")
        if new := new[:room]:
            self._sensors[key] = known + new
            self.entities += len(new)
        name = fields.get("name")
        if subject in ("nodes", "problems") and key in self._sensors and isinstance(name, str):
            renamed = self._rename((site, *ids), name[: limits.ID_CHARACTERS])
            return renamed or [*self._configs(key, new)]
        return [*self._configs(key, new)]

    def _rename(self, device: tuple[str, ...], name: str) -> list[Announcement]:
        """All the device's configs, if its name is new."""
        if self._names.get(device) == name:
            return []
        self._names[device] = name
        own = [key for key in self._sensors if _device(key) == device]
        return [each for key in own for each in self._configs(key, self._sensors[key])]

    def _remove(self, key: Key) -> list[Announcement]:
        gone = self._sensors.pop(key, [])
        self.entities -= len(gone)
        if gone and _device(key) not in map(_device, self._sensors):
            self._names.pop(_device(key), None)
        return [(topic, b"") for topic, _ in self._configs(key, gone)]

    def _configs(self, key: Key, sensors: list[Sensor]) -> Iterator[Announcement]:
        for sensor in sensors:
            fields = config(self._topics, *key, sensor, self._names.get(_device(key)))
            topic = f"{self._settings.prefix}/{sensor.component}/{fields['unique_id']}/config"
            yield topic, to_json(fields)


def _device(key: Key) -> tuple[str, ...]:
    site, _, ids = key
    return site, *ids[:1]
