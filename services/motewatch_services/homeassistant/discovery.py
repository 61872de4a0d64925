"""Which sensors Home Assistant has been told of, and what to tell it next."""

import logging
from collections.abc import Iterator
from urllib.parse import unquote

from pydantic_core import from_json, to_json

from motewatch.messages import limits
from motewatch.messages.topics import DEMO_SITE, Topics, encode
from motewatch_services.homeassistant.entities import SENSORS, Sensor, config
from motewatch_services.settings.homeassistant import HomeAssistantSettings

log = logging.getLogger(__name__)

Announcement = tuple[str, bytes]
Key = tuple[str, str, tuple[str, ...]]
"""A retained message's site, subject and ids."""


class Discovery:
    """Configs are not retained, so none outlives us: they are sent again at each birth message."""

    def __init__(self, settings: HomeAssistantSettings, topics: Topics) -> None:
        self._settings, self._topics = settings, topics
        self._birth = f"{settings.prefix}/status"
        self._sensors: dict[Key, list[Sensor]] = {}
        self._names: dict[tuple[str, str], str] = {}
        self.entities = 0
        self.full = False
        sites = [encode(site) for site in settings.sites] or ["+"]
        states = [f"{topics.prefix}/{s}/{kind}/#" for s in sites for kind in settings.subjects]
        self.filters = dict.fromkeys([self._birth, *states], 0)

    def take(self, topic: str, payload: bytes) -> list[Announcement]:
        if topic == self._birth:
            return self.everything() if payload == b"online" else []
        site, subject, *ids = map(unquote, topic[len(self._topics.prefix) + 1 :].split("/"))
        wanted = site in self._settings.sites or site not in (DEMO_SITE, "status")
        if not wanted or len(ids) != (2 if subject == "links" else 1):
            return []
        key = site, subject, tuple(ids)
        return self._update(key, payload) if payload else self._remove(key)

    def everything(self) -> list[Announcement]:
        return [said for key, known in self._sensors.items() for said in self._configs(key, known)]

    def _update(self, key: Key, payload: bytes) -> list[Announcement]:
        site, subject, ids = key
        known = self._sensors.get(key, [])
        if self.full and not known:
            return []
        try:
            state = from_json(payload)
        except ValueError:
            return []
        if not isinstance(state, dict) or state.get("anchor"):
            return []
        # Only what the network supports: with no counter, no PRR sensor.
        new = [s for s in SENSORS[subject] if s not in known and state.get(s.field) is not None]
        room = self._settings.max_entities - self.entities
        if len(new) > room and not self.full:
            self.full = True
            log.warning("Home Assistant gets no more sensors: see homeassistant.max_entities")
        if new := new[:room]:
            self._sensors[key] = known + new
            self.entities += len(new)
        name = state.get("name")
        if subject == "nodes" and isinstance(name, str):
            renamed = self._rename(site, ids[0], name[: limits.ID_CHARACTERS])
            return renamed or [*self._configs(key, new)]
        return [*self._configs(key, new)]

    def _rename(self, site: str, node: str, name: str) -> list[Announcement]:
        """The node's configs, if its name is new."""
        if self._names.get((site, node)) == name:
            return []
        if len(self._names) >= self._settings.max_entities:
            announced = {(site, ids[0]) for site, _, ids in self._sensors}
            self._names = {key: self._names[key] for key in announced & self._names.keys()}
        self._names[site, node] = name
        own = [key for key in self._sensors if key[0] == site and key[2][0] == node]
        return [said for key in own for said in self._configs(key, self._sensors[key])]

    def _remove(self, key: Key) -> list[Announcement]:
        gone = self._sensors.pop(key, [])
        self.entities -= len(gone)
        self.full &= not gone
        return [(topic, b"") for topic, _ in self._configs(key, gone)]

    def _configs(self, key: Key, sensors: list[Sensor]) -> Iterator[Announcement]:
        site, _, ids = key
        for sensor in sensors:
            fields = config(self._topics, *key, sensor, self._names.get((site, ids[0])))
            yield f"{self._settings.prefix}/sensor/{fields['unique_id']}/config", to_json(fields)
