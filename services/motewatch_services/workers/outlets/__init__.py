"""Where alerts go beside the broker: the webhook, and notifications through Apprise."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from motewatch.alerts.settings import AlertSettings
from motewatch_services.runtime.store.readers import readers
from motewatch_services.settings import Settings
from motewatch_services.workers.outlets.notifications import Notifier
from motewatch_services.workers.outlets.outlet import Outlet
from motewatch_services.workers.outlets.reports import ReportSender
from motewatch_services.workers.outlets.webhook import Webhook

if TYPE_CHECKING:  # it loads polars, and the gateway imports this module
    from motewatch_services.runtime.store.results import Results


Serves = Callable[[str], bool]
"""Whether a site's alerts go there."""


class Outlets:
    """Every outlet that the settings name. None waits for another."""

    def __init__(self, settings: Settings, results: Results) -> None:
        self._outlets: list[Outlet] = []
        self._reports: list[ReportSender] = []
        for site, alerts, serves in _scopes(settings, "webhook"):
            mark = f"webhook/{site}" if site else "webhook"
            if alerts.webhook:
                self._outlets.append(Webhook(alerts.webhook, mark, serves, results))
            else:
                results.mark(mark, 0)  # so that a webhook that is set later gets no old alerts
        for site, alerts, serves in _scopes(settings, "notify"):
            for recipient in alerts.notify:
                self._outlets.append(Notifier(recipient, site, serves, results))
                if recipient.report:
                    sender = ReportSender(recipient, site, serves, results, readers(settings))
                    self._reports.append(sender)

    def turn(self, sites: Collection[str]) -> None:
        for outlet in self._outlets:
            outlet.turn()
        for sender in self._reports:
            sender.turn(sites)


def _scopes(settings: Settings, setting: str) -> Iterator[tuple[str, AlertSettings, Serves]]:
    """The common `[alerts]` table, under the site "", and that of each site that overrides it."""
    tables = {site: settings.site(site).alerts for site in settings.sites}
    common = getattr(settings.alerts, setting)
    own = {site for site, alerts in tables.items() if getattr(alerts, setting) != common}
    yield "", settings.alerts, lambda site: site not in own
    for site in own:
        yield site, tables[site], {site}.__contains__
