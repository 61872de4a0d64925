import gc
import random
import signal
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.errors import Refusal
from motewatch_services.runtime.mqtt import Again, Connection
from motewatch_services.settings.address import Address
from tests.brokers.guarded import ENCODED, PASSWORD, TELLTALE
from tests.support.processes import until


def connect(url, *more, **options):
    return Connection(Address.parse(url), *more, **options)


def gather(broker, count):
    got = []

    def enough():
        got.extend(broker.receive(0.1))
        broker.acknowledge()
        return len(got) >= count

    until(enough, 60, every=0)
    return got


def refusal(url, *more):
    with pytest.raises(Refusal) as caught, connect(url, *more):
        pass
    assert TELLTALE not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("version", ["3.1.1", "5"])
@pytest.mark.parametrize("scheme", ["mqtt", "mqtts", "ws", "wss"])
def test_every_transport_carries_small_and_large_messages_in_order(guarded, scheme, version):
    url = guarded.at(scheme, version=version)
    payloads = [b"%d" % n for n in range(300)]
    payloads[100:100] = [random.Random(1).randbytes(70_000)]
    with connect(url, {"echo": 1}) as reader, connect(url) as writer:
        for payload in payloads:
            writer.publish("echo", payload)
        assert writer.flush(60)
        assert [delivery.payload for delivery in gather(reader, len(payloads))] == payloads
        assert (writer.connections, reader.connections, writer.denied) == (1, 1, None)


@pytest.mark.parametrize("scheme", ["mqtts", "ws"])
def test_a_full_socket_loses_no_message(guarded, scheme):
    payloads = [bytes([n]) * 200_000 for n in range(30)]
    with connect(guarded.url, {"full": 1}) as reader, connect(guarded.at(scheme)) as writer:
        guarded.popen.send_signal(signal.SIGSTOP)
        try:
            for payload in payloads:
                writer.publish("full", payload)
            assert writer.congested
        finally:
            guarded.popen.send_signal(signal.SIGCONT)
        assert writer.flush(30)
        assert [delivery.payload for delivery in gather(reader, len(payloads))] == payloads


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_a_session_keeps_what_was_not_acknowledged(guarded, listen, version):
    url, name = guarded.at("wss", version=version), f"kept-{version}"
    sender = listen(guarded.port)
    with connect(url, {name: 1}, name) as broker:
        sender.send(name, b"done")
        gather(broker, 1)
        sender.send(name, b"held")
        (held,) = until(lambda: broker.receive(0.1))
    sender.send(name, b"missed")
    with connect(url, {name: 1}, name) as broker:
        got = until(lambda: broker.receive(0.1))
        assert broker.resumed and got[0].id == held.id
        got += gather(broker, 2 - len(got))
    assert [delivery.payload for delivery in got] == [b"held", b"missed"]
    assert [delivery.again for delivery in got] == [Again.SAME_ID] * 2


def test_receiving_leaves_nothing_for_the_garbage_collector(guarded):
    with connect(guarded.at("mqtts"), {"tidy": 1}) as broker:
        gc.collect()
        gc.disable()
        try:
            for _ in range(500):
                broker.publish("tidy", b"x")
            gather(broker, 500)
            assert gc.collect() < 500
        finally:
            gc.enable()


def test_a_password_comes_from_a_file_or_a_variable(guarded, tmp_path, monkeypatch):
    (tmp_path / "secret").write_text(f"{PASSWORD}\r\n")
    monkeypatch.setenv("THE_SECRET", PASSWORD)
    for option in {"password_file": tmp_path / "secret"}, {"password_env": "THE_SECRET"}:
        with connect(guarded.at("mqtts", "writer", **option)) as broker:
            assert broker.ready
    assert "refused the login" in refusal(guarded.at("mqtts", "writer"))


@pytest.mark.parametrize("version", ["3.1.1", "5"])
@pytest.mark.parametrize("scheme", ["mqtt", "wss"])
def test_a_wrong_password_is_a_refused_login(guarded, scheme, version):
    url = guarded.at(scheme, f"writer:{ENCODED}x", version=version)
    assert "refused the login: Not authorized" in refusal(url)


def test_a_client_certificate_logs_in(guarded):
    with connect(guarded.mutual("device.pem", "device.key"), {"mine": 1}) as broker:
        broker.publish("mine", b"1")
        assert gather(broker, 1)[0].payload == b"1"


def test_certificate_troubles_are_named(guarded):
    assert "cannot trust" in refusal(guarded.at("mqtts", ca=None))
    assert "cannot trust" in refusal(guarded.at("wss", ca=guarded.folder / "stranger.pem"))
    assert "mismatch" in refusal(guarded.at("mqtts").replace("127.0.0.1", "localhost"))
    assert "certificate" in refusal(guarded.mutual())
    assert "certificate" in refusal(guarded.mutual("stranger.pem", "stranger.key"))
    assert "encrypted" in refusal(guarded.mutual("device.pem", "locked.key"))
    assert "No such file" in refusal(guarded.mutual("absent.pem", "device.key"))


@pytest.mark.parametrize(("scheme", "port"), [("mqtt", "mqtts"), ("mqtts", "mqtt"), ("ws", "mqtt")])
def test_the_wrong_protocol_for_a_port_is_refused(guarded, scheme, port):
    where = f"127.0.0.1:{guarded.ports[port]}"
    assert where in refusal(f"{scheme}://writer:{ENCODED}@{where}")


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_a_refused_subscription_is_named(picky, version):
    said = refusal(f"{picky.url}?version={version}", {"application/#": 1, "other/#": 1})
    assert said.endswith("refused the subscription to other/#")


def test_mqtt_5_tells_of_a_message_that_the_access_list_throws_away(guarded):
    with connect(guarded.at("mqtt", f"reader:{ENCODED}", version="5")) as broker:
        broker.publish("motewatch/a/packets", b"{}")
        assert broker.flush(30)
        assert broker.denied.endswith("refused a message of ours: Not authorized")


@pytest.mark.parametrize(
    "url",
    [
        f"mqtt://ann:{PASSWORD}@host",
        f"mqtt://ann:{TELLTALE}",
        f"mqtt://ann:1/{TELLTALE}",
        f"{TELLTALE}://host",
        f"mqtt://ann@host?password={TELLTALE}",
        f"mqtt://ann@host?password_env={TELLTALE}",
        f"mqtt://ann@host?password_file={TELLTALE}",
        f"mqtt://ann:{TELLTALE}@a..b",
        f"mqtt://:{TELLTALE}@host",
        f"mqtt://ann:{TELLTALE}@host?ca=ca.pem",
        f"mqtt://ann:{TELLTALE}@host?version=4",
    ],
)
def test_a_mistyped_url_is_refused_without_being_quoted(url):
    with pytest.raises(Refusal) as caught:
        Address.parse(url)
    assert TELLTALE not in "".join(traceback.format_exception(caught.value))


@settings(derandomize=True, deadline=None)
@given(st.text(":/@?#&=%[]a1 "), st.sampled_from(["mqtt", "wss"]))
def test_no_form_of_an_address_shows_its_password(rest, scheme):
    try:
        address = Address.parse(f"{scheme}://ann:{TELLTALE}{rest}@host")
        shown = f"{address} {address!r} {address.url}"
    except Refusal as error:
        shown = str(error)
    assert TELLTALE not in shown
