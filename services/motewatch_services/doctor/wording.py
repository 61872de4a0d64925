"""The doctor's findings as lines of text."""

import json
from collections.abc import Iterator

import polars as pl

from motewatch.reports.summary import counted
from motewatch_services.doctor.counters import Advice, advise
from motewatch_services.doctor.findings import NATIVE, Findings, Network
from motewatch_services.settings import Settings

SHOWN = 5
"""The most items that any list shows."""
_LORAWAN = Advice("sender", "a LoRaWAN device has one counter")


def describe(network: Network, site: str, settings: Settings) -> Iterator[str]:
    """What the network sent, what each job could make of it, and what was rejected."""
    title = f"{NATIVE}, site {site}" if network.kind == NATIVE else network.kind
    counts = [counted(rows["row"].n_unique(), kind[:-1]) for kind, rows in _measured(network)]
    yield f"{title}: {counted(network.messages, 'message')}, with {', '.join(counts) or 'no rows'}"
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
        links = counted(packets.n_unique(["src", "dst"]), "link")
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
        yield "outliers", f"{counted(readings['node'].n_unique(), 'node')}: {listed}"
    if ranged:
        anchors = rows["anchors"]["node"].n_unique() if "anchors" in rows else 0
        need = "" if anchors >= 3 else "; give the places of at least 3 receivers"
        yield "positions", f"{counted(anchors, 'anchor')} heard of{need}"
    if "scans" in rows:
        yield "positions", "from scans, given a survey"


def unrecognised(findings: Findings) -> list[str]:
    lines = []
    if findings.unknown:
        roots = ", ".join(f"{root:.40}/…" for root, _ in findings.unknown.most_common(SHOWN))
        lines.append(f"Not recognised: {counted(findings.unknown.total(), 'message')} on {roots}")
        lines.append("  The source json reads any JSON, given its fields in [adapters.json].")
    for kind, base in findings.bases.items():
        setting = f"adapters.base.{kind} = {json.dumps(base)}"
        lines.append(f"  Some look like {kind}. At the top of the --config file, write: {setting}")
    return [*lines, ""] if lines else []
