"""The doctor's report: what was heard, what can be made of it, and the command to run."""

import json
import shlex
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import polars as pl

from motewatch.messages.inputs import INPUTS
from motewatch_services.bridge.journal import Arrival
from motewatch_services.doctor.counters import Advice, advise
from motewatch_services.doctor.findings import NATIVE, Findings, Network, find
from motewatch_services.doctor.listening import Say, known_filters, listen
from motewatch_services.settings import Settings
from motewatch_services.settings.address import PASSWORD_VARIABLE, Address
from motewatch_services.settings.bridge import Feed
from motewatch_services.sources import registry

ENOUGH_MESSAGES, ENOUGH_BYTES = 50_000, 2**26
"""All that is heard is held in memory, so a busy broker ends the listening early."""
SHOWN = 5
"""Of any list in the report."""
_LOOPBACK = "localhost", "127.0.0.1", "::1"
_LORAWAN = Advice("sender", "a LoRaWAN device has one counter")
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
            lines += *_describe(network, site, settings), ""
            if network.rows:
                found.append(Feed(network.kind, site, address))
        lines += _strays(findings)
        if not any(network.rows for network in findings.networks):
            lines += f"{address}: {_SILENCE}", ""
    if given or found:
        # Native messages reach the workers only if theirs is the same broker.
        native = next((feed.address for feed in found if feed.kind == NATIVE), None)
        private = settings.model_copy(update={"broker": None}).address
        lines += _command(given or found, settings.address if given else native or private, config)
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


def _describe(network: Network, site: str, settings: Settings) -> Iterator[str]:
    title = f"{NATIVE}, site {site}" if network.kind == NATIVE else network.kind
    counts = [_many(rows["row"].n_unique(), kind[:-1]) for kind, rows in _measured(network)]
    yield f"{title}: {_many(network.messages, 'message')}, with {', '.join(counts) or 'no rows'}"
    for subject, verdict in _abilities(network.rows):
        yield f"  {subject:<10} {verdict}"
    if (packets := network.rows.get("packets")) is not None and packets["seq"].count():
        counter, why = _LORAWAN if network.kind in ("chirpstack", "tts") else advise(packets)
        yield f"  {'counter':<10} {f'{counter}: ' if counter else ''}{why}"
        if counter not in (None, settings.site(site).links.counter):
            setting = f'sites.{json.dumps(site)}.links.counter = "{counter}"'
            yield f"  {'':<10} at the top of the --config file, write: {setting}"
    for reason, times in network.rejected.most_common(SHOWN):
        yield f"  {'rejected':<10} {times:,} × {reason:.200}"
    if len(network.rejected) > SHOWN:
        yield f"  {'rejected':<10} {network.rejected.total():,} in all"


def _measured(network: Network) -> list[tuple[str, pl.DataFrame]]:
    kinds = "packets", "readings", "ranges", "scans", "anchors"
    return [(kind, network.rows[kind]) for kind in kinds if kind in network.rows]


def _abilities(rows: dict[str, pl.DataFrame]) -> Iterator[tuple[str, str]]:
    ranged = "ranges" in rows
    if (packets := rows.get("packets")) is not None:
        ranged |= packets["rssi"].count() > 0
        links = _many(packets.n_unique(["src", "dst"]), "link")
        signals = ", ".join(
            name.upper() for name in ("rssi", "snr", "lqi") if packets[name].count()
        )
        if packets["seq"].count():
            yield "links", f"{links}: PRR and its forecast; {signals or 'no signal figures'}"
        else:
            yield "links", f"{links}: {signals or 'silence'} only. No frame counter, so no PRR"
    if (readings := rows.get("readings")) is not None:
        names = readings["name"].drop_nulls().unique(maintain_order=True)
        listed = ", ".join(names[:SHOWN]) + ", …" * (len(names) > SHOWN)
        yield "outliers", f"{_many(readings['node'].n_unique(), 'node')}: {listed}"
    if ranged:
        anchors = rows["anchors"]["node"].n_unique() if "anchors" in rows else 0
        need = "" if anchors >= 3 else "; give the places of at least 3 receivers"
        yield "positions", f"{_many(anchors, 'anchor')} heard of{need}"
    if "scans" in rows:
        yield "positions", "from scans, given a survey"


def _strays(findings: Findings) -> list[str]:
    lines = []
    if findings.unknown:
        roots = ", ".join(f"{root:.40}/…" for root, _ in findings.unknown.most_common(SHOWN))
        lines.append(f"Not recognised: {_many(findings.unknown.total(), 'message')} on {roots}")
        lines.append("  The source json reads any JSON, given its fields in [adapters.json].")
    for kind, base in findings.bases.items():
        setting = f"adapters.base.{kind} = {json.dumps(base)}"
        lines.append(f"  Some look like {kind}. At the top of the --config file, write: {setting}")
    return lines and [*lines, ""]


def _command(feeds: list[Feed], ours: Address, config: Path | None) -> Iterator[str]:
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


def _many(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
