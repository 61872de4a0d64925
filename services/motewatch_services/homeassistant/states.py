"""Reading our own retained messages back from the broker."""

from typing import Any, NamedTuple
from urllib.parse import unquote

from pydantic_core import from_json

from motewatch.messages.topics import DEMO_SITE, Topics
from motewatch_services.settings.homeassistant import HomeAssistantSettings


class State(NamedTuple):
    site: str
    subject: str
    ids: tuple[str, ...]
    fields: dict[str, Any] | None
    """None once the message has been removed."""


def read_state(
    settings: HomeAssistantSettings, topics: Topics, topic: str, payload: bytes
) -> State | None:
    """None if the message is not a JSON object, or its site is not to be announced."""
    site, subject, *ids = map(unquote, topic[len(topics.prefix) + 1 :].split("/"))
    if site not in settings.sites and site in (DEMO_SITE, "status"):
        return None
    if not payload:
        return State(site, subject, tuple(ids), None)
    try:
        fields = from_json(payload)
    except ValueError:
        return None
    return State(site, subject, tuple(ids), fields) if isinstance(fields, dict) else None
