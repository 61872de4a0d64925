"""The private brokers, under the clients that people really have."""

import json
import socket
import struct
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import psutil
import pytest
from paho.mqtt import client as paho
from paho.mqtt import publish

from motewatch.errors import Refusal
from motewatch_services.runtime.mqtt import GAP, RESENT, Again, Connection
from motewatch_services.settings import load
from motewatch_services.stack import brokers
from motewatch_services.stack.brokers import mosquitto, queues, saving
from motewatch_services.stack.brokers.probe import round_trip
from motewatch_services.stack.brokers.sessions import ServiceSession
from motewatch_services.stack.demo import on_free_broker_port
from motewatch_services.stack.supervisor import Supervisor, stop
from tests.support.processes import accepts, free_port, until

WORKER = ServiceSession("links", "a-worker", {"in/#": 1, GAP: 1})


class Private:
    """The private broker, started as `run` starts it."""

    def __init__(self, folder, program, **more):
        folder.mkdir(exist_ok=True)
        settings = load(data=folder, broker_port=free_port(), broker_program=program, **more)
        self.settings, self.port = settings.with_supervised_broker(), settings.broker_port
        self.start()

    def start(self):
        self.watchdog = brokers.start(Supervisor(), self.settings, "broker", [WORKER])
        self.child = self.watchdog.broker
        until(lambda: accepts(self.port), every=0.001)

    def kill(self):
        self.child.wait_or_kill(0)
        until(lambda: not accepts(self.port))

    def wait_until_saved(self, payload):
        def saved():
            self.watchdog.check()
            return payload in (self.settings.data / "broker/mosquitto.db").read_bytes()

        until(saved)

    def connect(self, *more, **options):
        return Connection(self.settings.address, *more, **options)

    def worker(self):
        return self.connect({"in/#": 1}, WORKER.client_id, report_gaps=True)

    def send(self, *payloads, topic="in/x", qos=1, **options):
        messages = [(topic, payload, qos, False) for payload in payloads]
        publish.multiple(messages, "127.0.0.1", self.port, **options)


@contextmanager
def running(folder, program, **more):
    broker = Private(folder, program, **more)
    try:
        yield broker
    finally:
        stop([broker.child])


@pytest.fixture(params=["mosquitto", "amqtt"])
def private(request, tmp_path):
    with running(tmp_path / "a folder", request.param) as broker:
        yield broker


def through(connection, last, acknowledge=True):
    """Everything up to the message `last`, with each notice of a gap as `b"gap"`."""
    got = []

    def arrived():
        got.extend(connection.receive(0.05))
        if acknowledge:
            connection.acknowledge()
        return got and got[-1].payload == last

    until(arrived, 30, every=0)
    assert all(json.loads(each.payload)["exact"] for each in got if each.topic == GAP)
    return [b"gap" if each.topic == GAP else each.payload for each in got]


def login_packet(name, keepalive=0):
    body = b"\0\4MQTT\4\2" + struct.pack("!HH", keepalive, len(name)) + name
    return bytes([0x10, len(body)]) + body


def test_the_first_message_that_is_acknowledged_is_kept_for_a_worker_yet_to_start(private):
    private.send(b"early")
    private.send(b"at QoS 0", qos=0)
    private.send(b"at QoS 2", qos=2)
    with private.worker() as worker:
        assert through(worker, b"at QoS 2") == [b"gap", b"early", b"at QoS 0", b"at QoS 2"]


def test_awkward_clients_harm_nobody(private):
    for name in b"home/esp1", b"a#", b"+":
        with (
            socket.create_connection(("127.0.0.1", private.port)) as first,
            socket.create_connection(("127.0.0.1", private.port)) as second,
        ):
            for each in first, second:
                each.sendall(login_packet(name))
                assert each.recv(4) == b"\x20\2\0\0"
            second.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    for nonsense in b"GET / HTTP/1.1\r\n\r\n", login_packet(b"x")[:9], b"\xff" * 9:
        with socket.create_connection(("127.0.0.1", private.port)) as each:
            each.sendall(nonsense)
    with private.connect({"état/#": 1}) as reader:
        private.send(b"cool", topic="état/cave", client_id="home/esp1")
        private.send(b"old", topic="état/cave", protocol=paho.MQTTv31, client_id="old")
        assert through(reader, b"old") == [b"cool", b"old"]
    assert round_trip(private.settings) == {}


def test_devices_that_publish_and_sleep_take_no_memory(private):
    def memory():
        processes = psutil.Process().children(recursive=True)
        return sum(process.memory_info().rss for process in processes)

    def wake(times):
        for number in range(times):
            with socket.create_connection(("127.0.0.1", private.port)) as device:
                device.sendall(login_packet(b"d%d" % number) + b"\x30\4\0\1t!" + b"\xe0\0")
                device.recv(4)

    wake(3000)  # until Python collects its garbage at a steady level
    before = memory()
    wake(1000)
    assert memory() - before < 1e6


def test_what_a_worker_had_not_acknowledged_comes_again_with_its_ids(private):
    with private.worker() as worker:
        private.send(b"done")
        through(worker, b"done")
        private.send(b"held")
        [held] = until(lambda: worker.receive(0.1))
    with private.worker() as worker:
        assert until(lambda: worker.receive(0.1)) == [held._replace(again=Again.SAME_ID)]


def test_a_subscriber_gets_the_retained_messages_of_its_own_filters_only(private):
    with private.connect({"b/#": 0}) as other:
        for topic, payload in ("a/1", b"1"), ("a/2", b"2"), ("b/1", b"3"), ("a/1", b""):
            other.publish(topic, payload, retain=True)
        assert other.flush(30)
        with private.connect({"a/+": 0}) as reader:
            private.send(b"end", topic="a/3")
            assert through(reader, b"end") == [b"2", b"end"]


def test_a_client_that_stops_answering_has_its_will_published(private):
    address = replace(private.settings.address, keepalive=1)
    with private.connect({"will": 0}) as reader, Connection(address, will=("will", b"gone")):
        assert through(reader, b"gone") == [b"gone"]


@pytest.mark.parametrize("program", ["mosquitto", "amqtt"])
def test_an_overflow_is_reported_exactly_where_it_happened(tmp_path, monkeypatch, program):
    shipped = mosquitto.configuration
    small = "max_queued_bytes 2000\nmax_inflight_messages 1\n"
    monkeypatch.setattr(mosquitto, "configuration", lambda *given: shipped(*given) + small)
    monkeypatch.setattr(queues, "QUEUE_BYTES", 4000)
    sent = [b"%0100d" % number for number in range(100)]
    with running(tmp_path, program) as broker:
        broker.send(*sent)
        with broker.worker() as worker:
            kept = []
            while more := worker.receive(0.5):
                kept += [each.payload for each in more if each.topic != GAP]
                worker.acknowledge()
            broker.send(b"later")
            assert through(worker, b"later") == [b"gap", b"later"]
    assert 0 < len(kept) < len(sent) and kept == sent[: len(kept)]


def test_input_that_a_killed_broker_had_confirmed_is_sent_again(private):
    with private.connect() as publisher:
        publisher.publish_input("in/x", b"confirmed")
        assert publisher.flush(30)
        private.kill()
        private.start()
        until(lambda: publisher.receive(0.05) or publisher.connections == 2)
        assert publisher.flush(30)
    with private.worker() as worker:
        got = until(lambda: [each for each in worker.receive(0.1, 0.1) if RESENT in each.topic])
    assert [each[:2] for each in got] == [("in/x" + RESENT, b"confirmed")]


def test_mosquitto_keeps_a_waiting_workers_input_through_a_stop_and_a_kill(tmp_path):
    with running(tmp_path, "mosquitto") as broker:
        broker.send(b"before a stop")
        stop([broker.child])
        broker.start()
        broker.send(b"before a kill")
        broker.wait_until_saved(b"before a kill")
        broker.kill()
        broker.start()
        broker.send(b"end")
        with broker.worker() as worker:
            got = through(worker, b"end")
    assert got == [b"gap", b"before a stop", b"gap", b"before a kill", b"gap", b"end"]


def test_mosquitto_starts_afresh_from_a_damaged_save(tmp_path):
    (tmp_path / "broker").mkdir()
    (tmp_path / "broker/mosquitto.db").write_bytes(b"cut short by a power failure")
    with running(tmp_path, "mosquitto") as broker:
        assert round_trip(broker.settings) == {}
    assert (tmp_path / "broker/mosquitto.unreadable").exists()


@pytest.mark.parametrize(("ending", "kept"), [("kill", []), ("stop", [b"taken", b"later"])])
def test_a_save_with_every_service_caught_up_is_spent_until_the_next(tmp_path, ending, kept):
    with running(tmp_path, "mosquitto") as broker:
        with broker.connect() as service:
            status = {"service": "links", "state": "online", "time": time.time()}
            service.publish("motewatch/status/links", json.dumps(status).encode(), retain=True)
        broker.send(b"taken")
        broker.wait_until_saved(b"taken")
        broker.send(b"later")
        broker.kill() if ending == "kill" else stop([broker.child])
        broker.start()
        broker.send(b"end")
        with broker.worker() as worker:
            assert [each for each in through(worker, b"end") if each != b"gap"] == [*kept, b"end"]


def test_mosquitto_does_not_outlive_the_process_that_started_it(start, tmp_path):
    command = start("broker", "--broker-port", port := free_port(), "--data", tmp_path)
    until(lambda: accepts(port))
    family = psutil.Process(command.popen.pid).children(recursive=True)
    assert "mosquitto" in [each.name() for each in family]
    command.kill()
    until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family), 20)


def test_mosquitto_saves_only_while_it_has_something_to_keep():
    def saves(behind):
        policy = saving.SavePolicy(0)
        return [now for now in range(2, 86_400, 2) if policy.is_due(now, behind(now))]

    assert len(saves(lambda now: False)) == 4
    assert saves(lambda now: 1000 <= now < 1006)[1:5] == [1000, 1002, 1004, 1006]
    assert len(saves(lambda now: True)) < 50


def test_other_machines_get_in_with_the_password_and_not_before(tmp_path):
    def reaches(broker, *login):
        command = ["mosquitto_pub", "-h", "127.0.0.2", "-p", str(broker.port), "-t", "x", "-n"]
        return subprocess.run([*command, *login], capture_output=True).returncode == 0

    with running(tmp_path, "mosquitto") as broker:
        assert not reaches(broker)
    with pytest.raises(Refusal, match="set broker_password"):
        load(broker_host="127.0.0.2")
    password = "säm: #1"
    with running(
        tmp_path, "mosquitto", broker_password=password, broker_host="127.0.0.2"
    ) as broker:
        assert reaches(broker, "-u", "motewatch", "-P", password)
        assert not reaches(broker) and not reaches(broker, "-u", "motewatch", "-P", "guess")
        assert round_trip(broker.settings) == {}
    assert not any(password.encode() in path.read_bytes() for path in tmp_path.glob("broker/*"))
    assert load(broker_password=password).broker_hosts == [""]
    with pytest.raises(Refusal, match="needs Mosquitto"):
        brokers.check(load(broker_password=password, broker_program="amqtt"))


def test_the_fallback_tells_an_mqtt_5_client_why_it_is_refused(tmp_path):
    with running(tmp_path, "amqtt") as broker:
        five = Connection(replace(broker.settings.address, version="5"))
        with pytest.raises(Refusal, match="Unsupported protocol version"), five:
            pass


def test_the_demo_moves_off_a_default_port_that_is_taken_but_not_off_a_chosen_one():
    with closing(socket.create_server(("127.0.0.1", port := free_port()))):
        settings = load(broker_port=port)
        assert on_free_broker_port(settings).broker_port == port
        settings.model_fields_set.remove("broker_port")
        assert on_free_broker_port(settings).broker_port > port
