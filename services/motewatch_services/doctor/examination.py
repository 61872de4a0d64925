"""The doctor's examination: listen to each broker, and advise the command that would watch it."""

import shlex
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

from motewatch.messages.inputs import INPUTS
from motewatch_services.bridge.journal import Arrival
from motewatch_services.doctor.findings import NATIVE, find
from motewatch_services.doctor.listening import Say, known_filters, listen
from motewatch_services.doctor.wording import describe, unrecognised
from motewatch_services.settings import Settings
from motewatch_services.settings.address import PASSWORD_VARIABLE, Address
from motewatch_services.settings.bridge import Feed
from motewatch_services.sources import registry

ENOUGH_MESSAGES, ENOUGH_BYTES = 50_000, 2**26
"""All that is heard is held in memory, so a busy broker ends the listening early."""
_LOOPBACK = "localhost", "127.0.0.1", "::1"
_SILENCE = (
    "Nothing to estimate from was heard. Devices may send seldom: try --seconds 600. "
    "An access list can also hide topics without refusing the subscription."
)


def examine(settings: Settings, seconds: float, config: Path | None, say: Say) -> str:
    """Listen, and return the report."""
    given = settings.bridge.feeds(settings.address)
    lines: list[str] = []
    found: list[Feed] = []
    for address, arrivals in _hear(settings, seconds, say).items():
        sites = {feed.kind: feed.site for feed in given if feed.address == address}
        sources = registry.every(settings.adapters)
        findings = find(arrivals, {k: sources[k] for k in sites} or sources, settings.topics)
        for network in findings.networks:
            site = network.site or sites.get(network.kind) or settings.bridge.site or network.kind
            lines += *describe(network, site, settings), ""
            if network.rows:
                found.append(Feed(network.kind, site, address))
        lines += unrecognised(findings)
        if not any(network.rows for network in findings.networks):
            lines += f"{address}: {_SILENCE}", ""
    if given or found:
        # Native messages reach the workers only if theirs is the same broker.
        native = next((feed.address for feed in found if feed.kind == NATIVE), None)
        private = settings.model_copy(update={"broker": None}).address
        ours = settings.address if given else native or private
        lines += _command(given or found, ours, config)
    # Topics and payloads are other people's text, which must not drive the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines).strip()


def _hear(settings: Settings, seconds: float, say: Say) -> dict[Address, list[Arrival]]:
    """Each broker's messages, without our own outputs."""
    everything = [] if settings.bridge.sources else [["#"]]
    wishes = {address: [*everything, known] for address, known in known_filters(settings).items()}
    heard: dict[Address, list[Arrival]] = {address: [] for address in wishes}
    own, messages, size = f"{settings.prefix}/", 0, 0
    running = False
    with closing(listen(wishes, seconds, say)) as batches:
        for address, arrivals in batches:
            for arrival in arrivals:
                topic = arrival.topic
                running |= topic.startswith(f"{own}status/")
                if not topic.startswith(own) or settings.topics.split(topic)[1] in INPUTS:
                    heard[address].append(arrival)
                    messages, size = messages + 1, size + len(topic) + len(arrival.payload)
            if messages >= ENOUGH_MESSAGES or size >= ENOUGH_BYTES:
                break
    if running or not everything:
        return heard
    # With no service of ours on it, a broker on the private one's port is somebody else's.
    return {replace(address, private=False): arrivals for address, arrivals in heard.items()}


def _command(feeds: list[Feed], ours: Address, config: Path | None) -> Iterator[str]:
    """The `motewatch run` that reads the feeds. A private broker avoids their ports."""
    words = ["motewatch", "run"]
    if config:
        words += "--config", str(config)
    if not ours.private:
        words += "--broker", ours.url
    else:
        others = (feed.address for feed in feeds if feed.address != ours)
        taken = {address.port for address in others if address.host in _LOOPBACK}
        port = next(port for port in count(ours.port) if port not in taken)
        if port != Settings.model_fields["broker_port"].default:
            words += "--broker-port", str(port)
    for feed in feeds:
        if feed.kind != NATIVE:
            name = feed.kind if feed.site == feed.kind else f"{feed.kind}@{feed.site}"
            words += "--source", name if feed.address == ours else f"{name}={feed.address.url}"
    command = shlex.join(words)
    yield (
        f"Run, with the password in {PASSWORD_VARIABLE}:"
        if PASSWORD_VARIABLE in command
        else "Run:"
    )
    yield f"  {command}"
