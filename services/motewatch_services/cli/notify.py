"""`motewatch notify`, which tries out the recipients of notifications."""

from typer import Exit, echo

from motewatch_services.cli import options


def notify(config: options.Config = None) -> None:
    """Send a test notification to each recipient in alerts.notify. It fails if any does."""
    from motewatch.errors import Refusal
    from motewatch_services.settings import load
    from motewatch_services.workers.outlets.notifications import Channel, Notification

    settings = load(config)
    tables = [settings.alerts, *(settings.site(site).alerts for site in settings.sites)]
    recipients = dict.fromkeys(recipient for table in tables for recipient in table.notify)
    if not recipients:
        raise Refusal("there is nobody to notify: add a url under [[alerts.notify]]")
    test, failed = Notification("motewatch test", "Notifications reach you here."), False
    for number, channel in enumerate(map(Channel, recipients), 1):
        taken = channel.send(test)
        failed |= not taken
        outcome = "sent" if taken else "not sent; check its URL, and that it can be reached"
        echo(f"Recipient {number} ({channel.service}): {outcome}")
    raise Exit(int(failed))
