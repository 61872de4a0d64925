"""The MQTT sessions in which a broker keeps our services' input while they are away."""

from typing import NamedTuple

from motewatch_services import workers
from motewatch_services.bridge.relay import client_id
from motewatch_services.runtime import single
from motewatch_services.runtime.mqtt import GAP, Connection, gap
from motewatch_services.runtime.store.database import writing
from motewatch_services.settings import Settings
from motewatch_services.settings.address import Address
from motewatch_services.sources import registry

RESTARTED = gap("the broker was restarted", exact=True)
"""Each start of the broker queues this in every session, ahead of anything from a device."""


class ServiceSession(NamedTuple):
    service: str
    client_id: str
    filters: dict[str, int]


def of_worker(name: str, settings: Settings) -> ServiceSession:
    filters = single.filters(workers.job(name), settings.topics)
    return ServiceSession(name, _stored_id(settings, name), filters)


def of_services(settings: Settings) -> list[ServiceSession]:
    """Those of the workers, and of the bridge's sources on our own broker.

    A client id belongs to the service's store, so this must run before the services start.
    """
    sessions = [of_worker(name, settings) for name in workers.NAMES]
    for feed in settings.bridge.feeds(settings.address):
        if feed.address == settings.address:
            source = registry.create(feed.kind, settings.adapters)
            filters = dict.fromkeys(source.filters + source.optional_filters, 1)
            name = client_id(_stored_id(settings, "bridge"), feed)
            sessions.append(ServiceSession("bridge", name, filters))
    return [session._replace(filters=session.filters | {GAP: 1}) for session in sessions]


def subscribe(address: Address, session: ServiceSession, discard_queue: bool = False) -> None:
    """Have a broker make the session, and leave again."""
    with Connection(address, session.filters, session.client_id) as broker:
        while discard_queue and broker.receive(0.05):
            broker.acknowledge()


def _stored_id(settings: Settings, service: str) -> str:
    with writing(settings.data, service) as db:
        return single.session(db, service)
