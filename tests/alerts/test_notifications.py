"""Notifications through Apprise, to stand-ins on loopback that hold to each service's rules."""

import json
import logging
import socketserver
import ssl
import threading
import time
from email import message_from_bytes, policy

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from motewatch.errors import Refusal
from motewatch_services.settings import load
from motewatch_services.workers.outlets import Outlets, reports
from tests.alerts.site import NOW, begins, device, ends
from tests.brokers.guarded import certificates
from tests.runtime.rig import Worker
from tests.support.processes import free_port, run, until

NAME = "@everyone <!channel> <b>" + " long" * 20


def flush(outlets, results):
    marks = [outlet._mark for outlet in outlets._outlets]
    until(
        lambda: (
            outlets.turn([]) or min(map(results.marks.__getitem__, marks)) > results.newest_event
        )
    )


def outlets_to(results, *recipients):
    return Outlets(load(alerts={"notify": list(recipients)}), results)


def ntfy(receiver, topic="s3cret"):
    return f"ntfy://127.0.0.1:{receiver.server_port}/{topic}?mode=private"


def discord_takes(body):
    """It needs content or embeds, of at most 2,000 characters."""
    return 0 < len(body.get("content", "")) <= 2000 or bool(body.get("embeds"))


def slack_takes(body):
    return any(body.get(name) for name in ("text", "attachments", "blocks"))


def telegram_takes(body):
    """It refuses over 4,096 characters, and HTML with a tag left open."""
    text = body["text"]
    return bool(body["chat_id"]) and len(text) <= 4096 and text.count("<b>") == text.count("</b>")


@pytest.mark.parametrize(
    ("url", "rule"),
    [
        (f"discord://{'1' * 18}/{'t' * 64}", discord_takes),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", slack_takes),
        ("tgram://123456789:abcdefg_hijklmnop/100?detect=no", telegram_takes),
        (None, lambda body: body["topic"] and len(body["message"].encode()) <= 4096),
    ],
    ids=["discord", "slack", "telegram", "ntfy"],
)
def test_a_storm_is_one_message_that_the_service_takes_and_that_pings_nobody(
    url, rule, receiver, results, tell, monkeypatch
):
    monkeypatch.setenv("https_proxy", receiver.url)  # should one miss, it still stays on loopback
    monkeypatch.setattr(NotifyDiscord, "notify_url", receiver.url)
    monkeypatch.setattr(NotifySlack, "webhook_url", receiver.url)
    monkeypatch.setattr(NotifyTelegram, "notify_url", f"{receiver.url}/bot")
    receiver.rule = rule
    outlets = outlets_to(results, {"url": url or ntfy(receiver)})
    nodes = [f"n{n}" for n in range(60)]
    tell("town", *(device(node, name=NAME) for node in nodes))
    tell("town", *(begins(node, NOW) for node in nodes), begins("gw", NOW, "receiver_down"))
    flush(outlets, results)
    ((_, answer, body, _),) = receiver.requests
    text = json.dumps(body)
    assert answer == 200 and "61 raised" in text and "And 53 more" in text
    assert text.index("gw has stopped") < text.index("is silent")
    assert "@everyone" not in text and "<!channel" not in text


def teams_takes(body):
    """A workflow takes a message of at most 28 KB whose attachments are all Adaptive Cards."""
    attachments = body.get("attachments") or [{}]
    are_cards = all(
        attachment.get("contentType") == "application/vnd.microsoft.card.adaptive"
        and attachment["content"]["type"] == "AdaptiveCard"
        and float(attachment["content"]["version"]) <= 1.5
        for attachment in attachments
    )
    return body.get("type") == "message" and are_cards and len(json.dumps(body)) <= 28_000


def test_a_storm_is_one_card_that_teams_takes_and_that_mentions_nobody(
    receiver, results, tell, tmp_path, monkeypatch
):
    certificates(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    accept = receiver.get_request
    receiver.get_request = lambda: (tls.wrap_socket(accept()[0], server_side=True), ("", 0))
    receiver.rule = teams_takes
    outlets = outlets_to(results, {"url": f"workflows://127.0.0.1:{receiver.server_port}/flow/sig"})
    nodes = [f"n{n}" for n in range(60)]
    tell("town", *(device(node, name=f"<at>mayor</at> {NAME}"[:128]) for node in nodes))
    tell("town", *(begins(node, NOW) for node in nodes))
    flush(outlets, results)
    ((path, answer, body, _),) = receiver.requests
    card = body["attachments"][0]["content"]
    assert answer == 200 and "sig=sig" in path
    assert "60 raised" in json.dumps(card) and "And 52 more" in json.dumps(card)
    assert not card["msteams"].get("entities")
    assert not teams_takes({"text": "a is silent"})


@pytest.mark.parametrize("rule", [discord_takes, slack_takes])
def test_the_plain_webhook_s_body_suits_chats_too(rule, receiver, results, tell):
    receiver.rule = rule
    outlets = Outlets(load(alerts={"webhook": receiver.url}), results)
    tell("town", begins("a", NOW))
    flush(outlets, results)
    assert [body["text"] for body in receiver.taken()] == ["a is silent"]


def test_alerts_are_routed_by_severity_and_group(receiver, results, tell):
    routes = {"all": {"severity": "info"}, "usual": {}, "night": {"severity": "critical"}}
    routes["water"] = {"groups": ["Water"]}
    recipients = ({"url": ntfy(receiver, topic), **route} for topic, route in routes.items())
    outlets = outlets_to(results, *recipients)
    tell("town", device("meter", group="Water"), begins("bin", NOW))
    tell("town", begins("gw", NOW, "receiver_degraded", nodes=["meter"]))
    tell("town", begins("room", NOW, "shared_event"), begins("network", NOW, "network_silent"))
    flush(outlets, results)
    assert {body["topic"]: body["title"] for body in receiver.taken()} == {
        "all": "motewatch alerts: 4 raised (town)",
        "usual": "motewatch alerts: 3 raised (town)",
        "water": "motewatch alerts: 2 raised (town)",
        "night": "motewatch critical (town)",
    }


def test_an_end_is_told_but_muting_and_old_incidents_are_not(receiver, results, tell):
    outlets = outlets_to(results, {"url": ntfy(receiver)})
    for message in begins("a", NOW), device("a", muted=True), begins("old", NOW - 86_400):
        tell("town", message)
        flush(outlets, results)
    tell("town", begins("b", NOW), ends("b", NOW + 1))
    flush(outlets, results)
    assert [body["message"].splitlines() for body in receiver.taken()] == [
        ["a is silent", "Check its battery, and that it is still in place."],
        ["b is heard again"],
    ]


def test_a_notification_outlasts_a_dead_service_and_a_restart(receiver, results, tell, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.answers["/"] = 503
    outlets = outlets_to(results, {"url": ntfy(receiver)})
    tell("town", begins("a", NOW))
    until(lambda: outlets.turn([]) or "could not notify through ntfy" in caplog.text)
    until(lambda: not outlets._outlets[0]._sender.is_alive())
    receiver.answers.clear()
    tell("town", begins("b", NOW))
    flush(outlets_to(results, {"url": ntfy(receiver)}), results)
    assert [body["title"] for body in receiver.taken()] == ["motewatch alerts: 2 raised (town)"]
    assert "s3cret" not in caplog.text


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                content = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(message_from_bytes(content, policy=policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@pytest.fixture
def mailbox():
    with socketserver.TCPServer(("127.0.0.1", port := free_port()), Smtp) as server:
        server.url = f"mailto://127.0.0.1:{port}?from=watch@town.example&to=ops@town.example"
        server.mails = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_week_s_report_is_mailed_once_when_the_week_has_ended(mailbox, tmp_path, monkeypatch):
    since, _ = reports.last_span("weekly", time.time())
    frames = [{"src": "pump", "dst": "gw", "seq": n, "time": since + 3600 * n} for n in range(168)]
    links = Worker("links", tmp_path)
    links.send("town", "packets", [frame for frame in frames if frame["seq"] % 4 != 1])
    links.stop()
    with monkeypatch.context() as a_week_ago:
        a_week_ago.setattr(reports, "GRACE", reports.GRACE + 7 * 86_400)
        notify = [{"url": mailbox.url, "report": "weekly"}]
        alerts = Worker("alerts", tmp_path, alerts={"notify": notify})
        alerts.send("town", "devices", {"node": "pump", "name": "Pump"})
        alerts.stop()
    marked = "SELECT value FROM marks WHERE name LIKE 'report/%'"
    for _ in range(2):
        alerts.start()
        alerts.until(lambda: alerts.db.value(marked) > since)
        alerts.stop()
    (mail,) = mailbox.mails
    assert mail["Subject"] == "motewatch weekly report (town)"
    assert "75" in mail.get_body().get_content()
    assert "pump" in next(mail.iter_attachments()).get_content()


def test_a_name_cannot_add_a_header_to_a_mail(mailbox, results, tell):
    outlets = outlets_to(results, {"url": mailbox.url})
    tell("town\r\nBcc: x", begins("a", NOW))
    flush(outlets, results)
    (mail,) = mailbox.mails
    assert mail["Subject"] == "motewatch warning (town Bcc: x)" and mail["Bcc"] is None


def test_a_url_that_apprise_cannot_use_is_refused_without_quoting_it(results):
    with pytest.raises(Refusal, match="cannot use") as refusal:
        outlets_to(results, {"url": "nothing://s3cret"})
    assert "s3cret" not in str(refusal.value)


def test_the_command_sends_a_test_to_each_recipient(receiver, tmp_path):
    urls = ntfy(receiver), f"ntfy://127.0.0.1:{free_port()}/s3cret?mode=private"
    (config := tmp_path / "c.toml").write_text(
        "".join(f'[[alerts.notify]]\nurl = "{u}"\n' for u in urls)
    )
    done = run("notify", "--config", config)
    assert done.returncode == 1
    assert "1 (ntfy): sent" in done.stdout and "2 (ntfy): not sent" in done.stdout
    assert [body["title"] for body in receiver.taken()] == ["motewatch test"]
    assert "s3cret" not in done.stdout + done.stderr
