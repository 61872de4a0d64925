"""Where alerts go beside the broker: the webhook, and notifications through Apprise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from motewatch_services.settings import Settings
from motewatch_services.workers.outlets.notifications import Notifier
from motewatch_services.workers.outlets.outlet import Outlet
from motewatch_services.workers.outlets.webhook import Webhook

if TYPE_CHECKING:  # it loads polars, and the gateway imports this module
    from motewatch_services.runtime.store.results import Results


class Outlets:
    """Every outlet that the settings name. None waits for another."""

    def __init__(self, settings: Settings, results: Results) -> None:
        self._outlets = list(_outlets(settings, results))

    def turn(self) -> None:
        for outlet in self._outlets:
            outlet.turn()


def _outlets(settings: Settings, results: Results) -> Iterator[Outlet]:
    """A site's own webhook or recipients take the place of the common ones."""
    common, sites = settings.alerts, {name: settings.site(name).alerts for name in settings.sites}
    own_hook = {name for name, alerts in sites.items() if alerts.webhook != common.webhook}
    hooks = {"webhook": (common.webhook, lambda site: site not in own_hook)}
    hooks |= {f"webhook/{name}": (sites[name].webhook, name.__eq__) for name in own_hook}
    for mark, (url, serves) in hooks.items():
        if url:
            yield Webhook(url, mark, serves, results)
        else:
            results.mark(mark, 0)  # so that a webhook that is set later gets no old alerts
    own_recipients = {name for name, alerts in sites.items() if alerts.notify != common.notify}
    for recipient in common.notify:
        yield Notifier(recipient, "", lambda site: site not in own_recipients, results)
    for name in own_recipients:
        for recipient in sites[name].notify:
            yield Notifier(recipient, name, name.__eq__, results)
