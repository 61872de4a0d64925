"""The bridge: a thread for each source, so that one broker's trouble holds up no other."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from motewatch.errors import Refusal
from motewatch_services.bridge.relay import Relay
from motewatch_services.runtime.service import Service, stop_signal
from motewatch_services.runtime.single import session
from motewatch_services.runtime.store.database import writing
from motewatch_services.settings import Settings

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    """Relay every source until SIGINT or SIGTERM."""
    feeds = settings.bridge.feeds(settings.address)
    if not feeds:
        raise Refusal("the bridge needs a source, such as --source chirpstack=mqtt://host")
    with writing(settings.data, "bridge") as db:
        service = Service("bridge", settings)
        stop = stop_signal(service.broker.wake)
        relays = [Relay(feed, settings, session(db, "bridge"), stop) for feed in feeds]
        with service.broker, ThreadPoolExecutor(len(relays)) as pool:
            running = [pool.submit(relay.run, Path(db.name)) for relay in relays]
            try:
                said: dict[Relay, str] = {}
                while not stop.is_set() and not any(thread.done() for thread in running):
                    _report(service, relays, said)
                    service.broker.receive(0.25)
            finally:
                stop.set()
                for relay in relays:
                    relay.theirs.wake()
        for thread in running:
            thread.result()


def _report(service: Service, relays: list[Relay], said: dict[Relay, str]) -> None:
    """`said` holds what the log last said of each source's first connection."""
    for relay in relays:
        feed, theirs = relay.feed, relay.theirs
        if theirs.connections:  # from here on, the connection logs its own troubles
            level, news = logging.INFO, f"reading {theirs.address} into the site {feed.site}"
        elif theirs.trouble and not theirs.refused:
            level, news = logging.WARNING, f"{theirs.trouble}; trying again"
        else:
            continue
        if said.get(relay) != news:
            said[relay] = news
            log.log(level, "%s: %s", feed.kind, news)
    if len(said) == len(relays):
        troubles = [f"{r.feed.kind}: {r.theirs.trouble}" for r in relays if r.theirs.trouble]
        service.report(
            messages=sum(relay.messages for relay in relays),
            rows=sum(relay.translator.rows for relay in relays),
            rejected=sum(relay.translator.rejections.count for relay in relays),
            lag=max(relay.lag for relay in relays),
            trouble="; ".join(troubles) or None,
        )
