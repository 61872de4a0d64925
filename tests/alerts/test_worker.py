"""The worker as a process, on Mosquitto, with a webhook receiver on loopback."""

import threading
import time
from http.server import ThreadingHTTPServer

import pytest

from motewatch.alerts.messages import Alert
from motewatch.messages.topics import Topics
from motewatch_services.settings import load
from motewatch_services.workers.outlets import Outlets, webhook
from tests.alerts.receiver import Receiver
from tests.alerts.site import NOW, begins, ends, status
from tests.runtime.rig import Worker
from tests.support.processes import free_port, until


def publish(client, kind, body):
    topics = Topics()
    if kind == "status":
        client.send(topics.status(body["service"]), body, retain=True)
    else:
        client.send(topics.of("farm", kind), body)


@pytest.fixture
def serve(mosquitto, listen, start, tmp_path):
    def serve(table):
        (config := tmp_path / "settings.toml").write_text(f"[alerts]\n{table}")
        client = listen(mosquitto.port, "motewatch/#")
        flags = "--broker", mosquitto.url, "--data", tmp_path / "data", "--config", config
        worker = start("worker", "alerts", *flags)
        client.wait_for("alerts")
        return worker, client

    return serve


def test_alerts_reach_mqtt_and_the_webhook_through_a_stall_and_a_kill(serve, receiver):
    worker, client = serve(f'webhook = "{receiver.url}/s3cret"')
    receiver.answers["/s3cret"] = 503
    name, shown = "a/b+# 温度", Topics().of("farm", "open-alerts", "a/b+# 温度", "node_silent")
    publish(client, *begins(name, time.time()))
    until(lambda: len(receiver.requests) >= 2 and client.latest.get(shown))
    receiver.awake.clear()
    tried = len(receiver.requests)
    until(lambda: len(receiver.requests) > tried)
    publish(client, *begins("second", time.time()))
    until(lambda: len(client.on("motewatch/farm/alerts")) == 2)

    worker.kill()
    client.wait_for("alerts", "offline")
    receiver.answers.clear()
    receiver.awake.set()
    worker.start()
    client.wait_for("alerts")
    publish(client, *ends(name, time.time()))
    until(lambda: len(receiver.taken()) == 3 and client.latest[shown] is None)

    told = [(body["site"], body["subject"], body["state"]) for body in receiver.taken()]
    assert told == [
        ("farm", name, "raised"),
        ("farm", "second", "raised"),
        ("farm", name, "cleared"),
    ]
    ids = {body["id"] for body in receiver.taken()}
    until(lambda: {Alert(**body).id for body in client.on("motewatch/farm/alerts")} == ids)
    assert "it answered 503" in worker.output
    assert "s3cret" not in worker.output + repr(client.messages)


def test_a_worker_that_stays_away_is_alerted_and_one_that_restarts_with_us_is_not(serve):
    worker, client = serve("offline = 5")
    publish(client, *begins("a", time.time()))
    until(lambda: client.on("motewatch/farm/alerts"))
    assert worker.stop() == 0
    publish(client, *status("links", "offline"))
    publish(client, *status("fusion", "offline"))
    client.wait_for("alerts", "offline")
    worker.start()
    client.wait_for("alerts")
    publish(client, *status("links", "online"))
    until(lambda: client.latest.get("motewatch/farm/open-alerts/fusion/worker_offline"))
    until(lambda: len(client.on("motewatch/farm/alerts")) > 1)
    assert [body["subject"] for body in client.on("motewatch/farm/alerts")] == ["a", "fusion"]


@pytest.mark.parametrize("answer", [302, 307, 404])
def test_a_redirect_is_not_followed_and_a_refused_alert_is_passed_over(
    receiver, results, tell, answer
):
    receiver.answers["/"] = answer
    hooks = Outlets(load(alerts={"webhook": receiver.url}), results)
    tell("farm", begins("a", NOW), begins("b", NOW))
    until(lambda: hooks.turn([]) or results.marks["webhook"] > results.newest_event)
    tried = [(path, body["subject"]) for path, _, body, _ in receiver.requests]
    assert tried == [("/", "a")] * webhook.REFUSALS + [("/", "b")] * webhook.REFUSALS


def test_each_site_may_have_its_own_webhook_and_a_new_one_gets_no_old_alerts(
    receiver, results, tell
):
    tell("farm", begins("old", NOW))
    receiver.answers["/common"] = 500
    login = receiver.url.replace("//", "//me:p%40ss@")
    sites = {"farm": {"alerts": {"webhook": f"{login}/farm"}}, "quiet": {"alerts": {"webhook": ""}}}
    settings = load(alerts={"webhook": f"{receiver.url}/common"}, sites=sites)
    hooks, many = Outlets(settings, results), [f"n{n}" for n in range(webhook.Webhook.page + 5)]
    for site, names in ("quiet", "q"), ("office", "o"), ("farm", many):
        tell(site, *(begins(name, NOW) for name in names))
    until(lambda: hooks.turn([]) or len(receiver.taken()) == len(many))
    receiver.answers.clear()
    until(lambda: hooks.turn([]) or len(receiver.taken()) > len(many))
    assert [body["subject"] for body in receiver.taken()] == [*many, "o"]
    logins = {path: headers["Authorization"] for path, _, _, headers in receiver.requests}
    assert logins == {"/farm": "Basic bWU6cEBzcw==", "/common": None}


def test_a_receiver_that_is_away_is_waited_for(results, tell, caplog):
    port = free_port()
    hooks = Outlets(load(alerts={"webhook": f"http://127.0.0.1:{port}/s3cret"}), results)
    tell("farm", begins("a", NOW))
    until(lambda: hooks.turn([]) or "ConnectionRefusedError" in caplog.text)
    assert results.marks["webhook"] == 1
    with ThreadingHTTPServer(("127.0.0.1", port), Receiver) as server:
        server.requests, server.answers, server.awake = [], {}, threading.Event()
        server.awake.set()
        server.timeout, server.rule = 90, bool
        server.handle_request()
        until(lambda: hooks.turn([]) or results.marks["webhook"] > results.newest_event)
    assert "s3cret" not in caplog.text


def test_a_group_s_incidents_include_those_of_the_gateway_that_it_needs(tmp_path):
    worker = Worker("alerts", tmp_path)
    groups = {"a": 'Eau "potable" é', "b": "Eau"}
    worker.send("town", "devices", *({"node": n, "group": group} for n, group in groups.items()))
    told = begins("gw", NOW, "receiver_down", nodes=["a"]), begins("b", NOW)
    worker.send("town", "transitions", *(body for _, body in told))
    worker.until(lambda: worker.get("town/incidents"))
    listed = {n: worker.get("town/incidents", group=group) for n, group in groups.items()}
    assert {n: [x["subject"] for x in some] for n, some in listed.items()} == {
        "a": ["gw"],
        "b": ["b"],
    }
    worker.stop()
