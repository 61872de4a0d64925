"""What some traffic holds: the networks in it, their rows, and what cannot be used."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl
from pydantic_core import to_json

from motewatch import parsing
from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch.messages.topics import Topics, check_site
from motewatch_services.bridge.journal import Arrival
from motewatch_services.bridge.translator import censored, read
from motewatch_services.sources.source import Source

NATIVE = "native"
# By source, a pattern that only its topics match, whatever their base. The group is that base.
_TELLTALES = {
    "chirpstack": r"(.+)/[^/]+/device/[0-9a-fA-F]{16}/event/up",
    "tts": r"(.+)/[^/]+/devices/[^/]+/up",
    "zigbee2mqtt": r"(.+)/bridge/devices",
    "meshtastic": r"([^/]+)/(?:.+/)?2/(?:json|e)/[^/]+/![0-9a-f]{8}",
    "openmqttgateway": r"(.+)/[^/]+/BTtoMQTT/[^/]+",
    "espresense": r"(.+)/rooms/[^/]+/status",
}


@dataclass(slots=True)
class Network:
    """What one source sent, or one site in our own format."""

    kind: str
    site: str | None = None
    messages: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    """By reason."""
    payloads: dict[str, list[tuple[bytes, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By kind of input, each native payload with its time of arrival."""
    rows: dict[str, pl.DataFrame] = field(default_factory=dict)
    """By kind of input, what `check` accepted of them."""

    def check(self) -> None:
        """Put the payloads through the workers' own rules."""
        for kind, stamped in self.payloads.items():
            parsed = parsing.parse(kind, *zip(*stamped, strict=True))
            self.rejected.update(censored(reason) for _, reason in parsed.rejected)
            if parsed.rows.height:
                self.rows[kind] = parsed.rows


@dataclass(slots=True)
class Findings:
    networks: list[Network]
    unknown: Counter[str]
    """Messages that nothing recognised, by the first level of their topic."""
    bases: dict[str, str]
    """By source, the base that its topics seem to have been moved to."""


def find(arrivals: Iterable[Arrival], sources: Mapping[str, Source], topics: Topics) -> Findings:
    networks: dict[tuple[str, str | None], Network] = {}
    findings = Findings([], Counter(), {})
    for arrival in arrivals:
        topic, site = arrival.topic, None
        if topic.startswith(f"{topics.prefix}/"):
            kind, (site, input_kind) = NATIVE, topics.split(topic)
        elif not (kind := next((k for k, one in sources.items() if one.matches(topic)), "")):
            _note_unknown(findings, topic)
            continue
        network = networks.setdefault((kind, site), Network(kind, site))
        network.messages += 1
        try:
            if site is None:
                found = {name: to_json(rows) for name, rows in read(sources[kind], arrival).items()}
                network.rejected.update(map(censored, sources[kind].remarks))
            else:
                check_site(site)
                found = {input_kind: arrival.payload}
        except Refusal as refusal:
            network.rejected[censored(str(refusal))] += 1
            continue
        for name in found.keys() & INPUTS.keys():
            network.payloads[name].append((found[name], arrival.time))
    for network in networks.values():
        network.check()
        findings.networks.append(network)
        findings.bases.pop(network.kind, None)
        if network.site is None:  # a known network's other topics, such as its logs
            findings.unknown.pop(sources[network.kind].filters[0].partition("/")[0], None)
    return findings


def _note_unknown(findings: Findings, topic: str) -> None:
    findings.unknown[topic.partition("/")[0]] += 1
    for kind, telltale in _TELLTALES.items():
        if match := re.fullmatch(telltale, topic[:500]):
            findings.bases.setdefault(kind, match[1])
