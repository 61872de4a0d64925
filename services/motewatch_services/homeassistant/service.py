"""The service that keeps Home Assistant told of our sensors."""

from motewatch.messages.topics import encode
from motewatch_services.homeassistant.discovery import Discovery
from motewatch_services.homeassistant.problems import SUMMED_UP, Problems
from motewatch_services.homeassistant.states import read_state
from motewatch_services.runtime.service import Service, stop_signal
from motewatch_services.settings import Settings

DEFAULT_BIRTH_TOPIC = "homeassistant/status"
"""Home Assistant keeps to this one even when its discovery prefix is changed."""


def run(settings: Settings) -> None:
    """Announce sensors until SIGINT or SIGTERM. Home Assistant reads their states by itself."""
    own, topics = settings.homeassistant, settings.topics
    births = DEFAULT_BIRTH_TOPIC, f"{own.prefix}/status"
    service = Service("homeassistant", settings, dict.fromkeys([*births, *_filters(settings)], 0))
    service.broker.optional_filters = births[:1]  # an access list may allow only our prefix
    stop = stop_signal(service.broker.wake)
    discovery, problems, logins = Discovery(own, topics), Problems(topics), 0
    with service.broker as broker:
        while not stop.is_set():
            service.report(rows=discovery.entities)
            deliveries = broker.receive(1.0, linger=0.2)
            # By topic, so that a run of birth messages costs no more than one.
            configs: dict[str, bytes] = {}
            if logins != broker.logins:  # we may have missed a birth message, or an alert's end
                problems, logins = Problems(topics), broker.logins
                configs.update(discovery.everything())
            for topic, payload, *_ in deliveries:
                if topic in births:
                    configs.update(discovery.everything() if payload == b"online" else ())
                elif state := read_state(own, topics, topic, payload):
                    configs.update(discovery.take(state))
                    if "problems" in own.subjects:
                        problems.take(state)
            for topic, payload in problems.changes():
                broker.publish(topic, payload, retain=True)
            for topic, payload in configs.items():
                broker.publish(topic, payload)
            while not (broker.flush(1.0) or stop.is_set()):
                pass


def _filters(settings: Settings) -> list[str]:
    """Retained messages arrive in this order, so alerts are known before any problem is judged."""
    own = settings.homeassistant
    subjects: list[str] = [*own.subjects]
    if "problems" in subjects:
        subjects = [*SUMMED_UP, "problems", *subjects]
    sites = [encode(site) for site in own.sites] or ["+"]
    return [f"{settings.prefix}/{site}/{subject}/#" for subject in subjects for site in sites]
