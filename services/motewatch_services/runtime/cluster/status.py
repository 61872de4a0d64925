"""One status for a service that several processes provide."""

from motewatch_services.runtime.service import Service, is_online, offline
from motewatch_services.settings import Settings


class SharedService(Service):
    """Each process's last will says `offline`, and any that still works contradicts it at once."""

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings, {settings.topics.status(name): 0})

    def wait(self, timeout: float) -> None:
        """Tend the connection for at most `timeout`, or until it is woken."""
        if not all(is_online(heard.payload) for heard in self.broker.receive(timeout)):
            self._reported = 0.0, 0, None

    def resign(self) -> None:
        """Say `offline`, until we or another process report again."""
        self.broker.publish(self._topic, offline(self.name), qos=0, retain=True)
        self._reported = 0.0, 0, None
