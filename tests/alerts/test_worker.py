"""The worker as a process, on Mosquitto, with a webhook receiver on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from motewatch.alerts.messages import Alert
from motewatch.messages.topics import Topics
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.results import Results
from motewatch_services.settings import load
from motewatch_services.workers import webhook
from motewatch_services.workers.alerts import JOB
from tests.alerts.results import NOW, Site, node, silent, status
from tests.support.processes import free_port, until


class Receiver(BaseHTTPRequestHandler):
    """Answers with the server's `answers[path]`, 200 by default, once its `awake` is set."""

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = server.answers.get(self.path, 200)
        server.requests.append((self.path, answer, json.loads(body or "{}"), self.headers))
        server.awake.wait(90)
        self.send_response(answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    server = ThreadingHTTPServer(("127.0.0.1", free_port()), Receiver)
    server.requests, server.answers, server.awake = [], {}, threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.taken = lambda: [body for _, answer, body, _ in server.requests if answer == 200]
    server.awake.set()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.awake.set()
    server.shutdown()
    server.server_close()


def publish(client, kind, body):
    topics = Topics()
    if kind == "status":
        client.send(topics.status(body["service"]), body, retain=True)
    else:
        client.send(topics.of("farm", kind, body["node"]), body, retain=True)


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
    publish(client, *silent(name, time.time()))
    until(lambda: len(receiver.requests) >= 2 and client.latest.get(shown))
    receiver.awake.clear()
    tried = len(receiver.requests)
    until(lambda: len(receiver.requests) > tried)
    publish(client, *silent("second", time.time()))
    until(lambda: len(client.on("motewatch/farm/alerts")) == 2)

    worker.kill()
    client.wait_for("alerts", "offline")
    receiver.answers.clear()
    receiver.awake.set()
    worker.start()
    client.wait_for("alerts")
    publish(client, *node(name, time.time()))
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
    publish(client, *silent("a", time.time()))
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


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_BACK_OFF", 0.01)
    with writing(tmp_path, "alerts") as db:
        yield Results(db, "alerts/0", JOB.messages, 1e6)


def store(results, site, *names):
    payloads = [json.dumps(silent(name, NOW)[1]).encode() for name in names]
    rows = JOB.load()("nodes", payloads, [NOW] * len(names)).rows
    results.store([(site, Site().processor.process("nodes", rows))])


@pytest.mark.parametrize("answer", [302, 307, 404])
def test_a_redirect_is_not_followed_and_a_refused_alert_is_passed_over(receiver, results, answer):
    receiver.answers["/"] = answer
    hooks = webhook.Webhooks(load(alerts={"webhook": receiver.url}), results)
    store(results, "farm", "a", "b")
    until(lambda: hooks.turn() or results.marks["webhook"] == 3)
    tried = [(path, body["subject"]) for path, _, body, _ in receiver.requests]
    assert tried == [("/", "a")] * webhook.REFUSALS + [("/", "b")] * webhook.REFUSALS


def test_each_site_may_have_its_own_webhook_and_a_new_one_gets_no_old_alerts(receiver, results):
    store(results, "farm", "old")
    receiver.answers["/common"] = 500
    login = receiver.url.replace("//", "//me:p%40ss@")
    sites = {"farm": {"alerts": {"webhook": f"{login}/farm"}}, "quiet": {"alerts": {"webhook": ""}}}
    settings = load(alerts={"webhook": f"{receiver.url}/common"}, sites=sites)
    hooks, many = webhook.Webhooks(settings, results), [f"n{n}" for n in range(webhook.PAGE + 5)]
    for site, names in ("quiet", "q"), ("office", "o"), ("farm", many):
        store(results, site, *names)
    until(lambda: hooks.turn() or len(receiver.taken()) == len(many))
    receiver.answers.clear()
    until(lambda: hooks.turn() or len(receiver.taken()) > len(many))
    assert [body["subject"] for body in receiver.taken()] == [*many, "o"]
    logins = {path: headers["Authorization"] for path, _, _, headers in receiver.requests}
    assert logins == {"/farm": "Basic bWU6cEBzcw==", "/common": None}


def test_a_receiver_that_is_away_is_waited_for(results, caplog):
    port = free_port()
    hooks = webhook.Webhooks(load(alerts={"webhook": f"http://127.0.0.1:{port}/s3cret"}), results)
    store(results, "farm", "a")
    until(lambda: hooks.turn() or "ConnectionRefusedError" in caplog.text)
    assert results.marks["webhook"] == 1
    with ThreadingHTTPServer(("127.0.0.1", port), Receiver) as server:
        server.requests, server.answers, server.awake = [], {}, threading.Event()
        server.awake.set()
        server.timeout = 90
        server.handle_request()
        until(lambda: hooks.turn() or results.marks["webhook"] == 2)
    assert "s3cret" not in caplog.text
