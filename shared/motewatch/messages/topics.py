"""Topic names: `{prefix}/{site}/{kind}/{ids…}`, with the site and ids percent-encoded."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

from motewatch.errors import Refusal
from motewatch.messages import limits

DEMO_SITE = "demo"
"""The one site that a message on `reset` erases."""
NOWHERE = "unknown"
"""The site at which a message is rejected if its own cannot be named."""


@lru_cache(2**16)
def encode(name: str) -> str:
    """`name` as one topic level, with no separator or wildcard left in it."""
    return quote(name, safe="")


def key_of(*ids: str | None) -> str:
    """The levels that name a message below its kind. An id that is null has none."""
    return "/".join([encode(name) for name in ids if name is not None])


def ids_of(key: str) -> list[str]:
    return [unquote(level) for level in key.split("/")]


def check_site(site: str) -> str:
    """`site`, if it can name one."""
    if site == "status":
        raise Refusal("'status' is not a site name")
    if not 0 < len(site) <= limits.ID_CHARACTERS or "\0" in site:
        raise Refusal(f"a site name has 1 to {limits.ID_CHARACTERS} characters, none of them NUL")
    return site


def is_site(name: str) -> bool:
    try:
        return bool(check_site(name))
    except Refusal:
        return False


@dataclass(frozen=True, slots=True)
class Topics:
    """Builds and reads the topics under one prefix.

    >>> Topics().of("farm", "links", "a/b", "gw")
    'motewatch/farm/links/a%2Fb/gw'
    """

    prefix: str = "motewatch"

    def of(self, site: str, kind: str, *ids: str) -> str:
        return "/".join((self.prefix, encode(site), kind, *map(encode, ids)))

    def every(self, kind: str) -> str:
        """The filter for `kind` at every site, on the topic and below it."""
        if kind == "status":
            return f"{self.prefix}/status/#"
        return f"{self.prefix}/+/{kind}/#"

    def status(self, service: str) -> str:
        return f"{self.prefix}/status/{encode(service)}"

    def split(self, topic: str) -> tuple[str, str]:
        """The site and kind of a topic; for a service's status, `"status"` and the service."""
        site, _, rest = topic[len(self.prefix) + 1 :].partition("/")
        return unquote(site), unquote(rest.partition("/")[0])
