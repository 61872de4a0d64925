"""A worker as a real process on Mosquitto."""

import json
import os
import signal
import threading

import polars as pl
import pytest

from motewatch.messages import limits
from motewatch_services.runtime.mqtt import RESENT, SMALLEST_WINDOW, Connection
from motewatch_services.settings.address import Address
from tests.support import traffic
from tests.support.processes import run, until

PACKETS = "motewatch/farm/packets"


def test_a_replayed_file_ends_with_the_totals_of_analyze(worker, client, mosquitto, tmp_path):
    worker()
    rows = traffic.packets(8, 3, 600)
    pl.DataFrame(rows + rows[-50:]).write_csv(trace := tmp_path / "farm.csv")
    assert run("replay", trace, "--broker", mosquitto.url).returncode == 0
    assert run("analyze", "links", trace, "-o", tmp_path / "out.csv").returncode == 0
    last = pl.read_csv(tmp_path / "out.csv").select("src", "dst", "received", "lost").rows()
    analysed = {(src, dst): (received, lost) for src, dst, received, lost in last}
    assert analysed == traffic.totals(rows)
    until(lambda: traffic.published(client, "farm") == analysed)
    assert 0 <= client.latest["motewatch/farm/links/n0/gw0"]["prr_estimated"] <= 1


def test_a_malformed_message_is_rejected_with_its_reason_and_costs_nothing_else(worker, client):
    worker()
    good = [{"src": "a/b+#", "dst": "温度 1", "seq": seq} for seq in range(4)]
    mixed = [good[1], {"src": "a/b+#", "seq": 9}, good[2]]
    client.send(f"{PACKETS}/below", good[0], b"\xff{", mixed, b" " * 2**21, good[3])
    until(lambda: traffic.published(client, "farm") == {("a/b+#", "温度 1"): (4, 0)})
    assert "motewatch/farm/links/a%2Fb%2B%23/%E6%B8%A9%E5%BA%A6%201" in client.latest
    until(lambda: client.latest["motewatch/status/links"]["rejected"] == 3)
    rejected = until(lambda: len(found := client.on("motewatch/farm/rejected")) == 3 and found)
    assert {each["topic"] for each in rejected} == {f"{PACKETS}/below"}
    assert sorted(each["reason"][:14] for each in rejected) == [
        "a payload is a",
        "not JSON: expe",
        "row 2: dst: mi",
    ]


def test_a_message_that_no_worker_takes_is_rejected_once(worker, client):
    worker(), worker("alerts")
    strays = "motewatch/farm/packet", "motewatch/farm/barn/packets", "motewatch/packets"
    client.send(PACKETS, {"src": "a", "dst": "b"})
    until(lambda: traffic.published(client, "farm"))
    for topic in *strays, "motewatch/last/x":
        client.send(topic, {"src": "a", "dst": "b"})
    until(lambda: client.on("motewatch/last/rejected"))
    told = client.on("motewatch/farm/rejected") + client.on("motewatch/unknown/rejected")
    assert tuple(each["topic"] for each in told) == strays
    assert told[0]["reason"].endswith("'packet' is no kind; did you mean 'packets'?")
    assert told[0]["payload"] == '{"src": "a", "dst": "b"}'


def test_every_row_of_an_array_counts_and_only_a_resent_copy_does_not(worker, client):
    worker()
    rows, other = [{"src": "a", "dst": "b", "rssi": -70}] * 100, {"src": "c", "dst": "b"}
    client.send(PACKETS, rows, rows)
    client.send(PACKETS + RESENT, rows, other)
    wanted = {("a", "b"): (200, None), ("c", "b"): (1, None)}
    until(lambda: traffic.published(client, "farm") == wanted)


def test_a_flood_of_bad_messages_is_all_counted_but_not_all_published(worker, client):
    worker()
    client.send(PACKETS, *(b"bad %d" % number for number in range(3000)))
    until(lambda: client.latest["motewatch/status/links"]["rejected"] == 3000)
    until(lambda: len(client.on("motewatch/farm/rejected")) >= 100)
    assert len(client.on("motewatch/farm/rejected")) < 1000


def test_sites_past_the_limit_are_refused_by_name(worker, client):
    worker()
    for site in range(limits.SITES + 1):
        client.client.publish(f"motewatch/s{site}/packets", '{"src": "a", "dst": "b", "seq": 1}', 1)
    (refused,) = until(lambda: client.on("motewatch/unknown/rejected"))
    assert refused["reason"] == "a worker holds at most 1,000 sites"
    assert refused["topic"] == "motewatch/s1000/packets"
    until(lambda: "motewatch/s999/links/a/b" in client.latest)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_it_goes_offline_and_gets_what_was_sent_meanwhile(worker, client, how):
    process, rows = worker(), traffic.packets(3, 2, 200)
    client.send(PACKETS, rows[:400])
    until(lambda: traffic.published(client, "farm"))
    assert process.stop(how) == (-how if how == signal.SIGKILL else 0)
    client.wait_for("links", "offline")
    client.send(PACKETS, *rows[400:])
    process.start()
    until(lambda: traffic.published(client, "farm") == traffic.totals(rows))
    assert process.output == ""


def test_a_retained_packet_is_not_taken_again_at_each_start(worker, client):
    process = worker()
    client.send(PACKETS, {"src": "a", "dst": "b"}, retain=True)
    until(lambda: traffic.published(client, "farm"))
    process.stop()
    worker()
    client.send(PACKETS, {"src": "c", "dst": "b"})
    until(lambda: len(traffic.published(client, "farm")) == 2)
    assert traffic.published(client, "farm")["a", "b"] == (1, None)


def test_another_window_keeps_the_totals(worker, client, tmp_path):
    process, rows = worker(), traffic.packets(3, 2, 400)
    client.send(PACKETS, rows[:1000])
    until(lambda: traffic.published(client, "farm"))
    process.kill()
    (config := tmp_path / "motewatch.toml").write_text("[links]\nwindow = 30\nstep = 5\n")
    worker("links", "--config", config).stop()
    worker()
    client.send(PACKETS, rows[1000:])
    until(lambda: traffic.published(client, "farm") == traffic.totals(rows))


def test_only_the_demo_site_can_be_reset(worker, client):
    worker()
    for site in "farm", "demo":
        client.send(f"motewatch/{site}/packets", {"src": "a", "dst": "b", "seq": 1})
        until(lambda site=site: traffic.published(client, site))
        client.send(f"motewatch/{site}/reset", {})
    until(lambda: not traffic.published(client, "demo"))
    for site in "farm", "demo":
        client.send(f"motewatch/{site}/packets", {"src": "a", "dst": "b", "seq": 2})
    until(lambda: traffic.published(client, "farm") == {("a", "b"): (2, 0)})
    until(lambda: traffic.published(client, "demo") == {("a", "b"): (1, 0)})


def test_anchors_come_from_a_file(worker, client, tmp_path):
    (anchors := tmp_path / "anchors.csv").write_text("node;x;y\na;0;0\nb;8;0\nc;0;6\nd;8;6\n")
    config = tmp_path / "motewatch.toml"
    config.write_text(f"[sites.hall]\nanchors = {json.dumps(str(anchors))}\n")
    worker("positions", "--config", config)
    client.send("motewatch/hall/ranges", [{"src": "t", "dst": a, "range": 5} for a in "abcd"])
    until(lambda: client.latest.get("motewatch/hall/positions/t", {}).get("x") is not None)
    found = client.latest["motewatch/hall/positions/t"]
    assert (found["x"], found["y"]) == pytest.approx((4, 3), abs=0.1)


def test_a_new_site_learns_of_a_worker_that_was_offline_before_it(
    worker, client, listen, mosquitto
):
    alerts = listen(mosquitto.port, "motewatch/+/alerts")
    client.send("motewatch/status/fusion", {"service": "fusion", "state": "offline"}, retain=True)
    worker("alerts", env=os.environ | {"MOTEWATCH_ALERTS__OFFLINE": "1"})
    client.send("motewatch/farm/devices", {"node": "a", "name": "Attic"})
    (alert,) = until(lambda: alerts.on("motewatch/farm/alerts"))
    assert (alert["rule"], alert["subject"]) == ("worker_offline", "fusion")


def test_a_brisk_stream_that_it_keeps_up_with_is_no_backlog(mosquitto, client):
    with Connection(Address.parse(mosquitto.url), {"brisk": 1}) as broker:
        client.send("brisk", 0)
        more = threading.Timer(1.0, client.send, ["brisk", *range(SMALLEST_WINDOW)])
        more.start()
        assert len(broker.receive(30, linger=30)) >= SMALLEST_WINDOW
        assert broker.drained
        more.join()
