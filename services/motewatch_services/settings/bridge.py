"""The settings of the bridge. The formats of its sources are in `[adapters]`."""

import re
from dataclasses import dataclass
from typing import Annotated, Self, get_args

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator

from motewatch.errors import Refusal
from motewatch.messages.topics import check_site
from motewatch.settings import Section
from motewatch_services.settings.adapters import Kind
from motewatch_services.settings.address import Address

_SOURCE = re.compile(rf"({'|'.join(get_args(Kind))})(?:@([\w.-]+))?(?:=(.+))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Feed:
    """One source: its format, where it is read, and the site that it fills."""

    kind: str
    site: str
    address: Address


class BridgeSettings(Section):
    """The `[bridge]` table."""

    sources: Annotated[
        tuple[SecretStr, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
    ] = ()
    """The networks to read, each as `KIND[@SITE][=URL]`. With no URL, it is on our own broker."""
    site: Annotated[str, AfterValidator(check_site)] | None = None
    """The site of every source that names none. By default each is named after its kind."""

    def feeds(self, ours: Address) -> list[Feed]:
        """Reads the URLs' password files and variables, which only the bridge needs to have."""
        feeds = [
            Feed(kind, site, Address.parse(url) if url else ours)
            for kind, site, url in self._split()
        ]
        return list(dict.fromkeys(feeds))

    def _split(self) -> list[tuple[str, str, str | None]]:
        parts = []
        for number, source in enumerate(self.sources, 1):
            if not (match := _SOURCE.fullmatch(source.get_secret_value())):
                # Never quoted: a mistyped source can have its password anywhere.
                raise Refusal(
                    f"source {number} is not KIND[@SITE][=URL], "
                    f"where KIND is one of {', '.join(get_args(Kind))}"
                )
            kind, site, url = match.groups()
            parts.append((kind, check_site(site or self.site or kind), url))
        return parts

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        self._split()
        return self
