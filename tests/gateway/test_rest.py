"""The REST API of a running `motewatch run`."""

import csv
import json
import re
import socket
from urllib.parse import quote

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from motewatch.messages.inputs import INPUTS
from tests.support import traffic
from tests.support.processes import until

FARM = "/api/sites/farm"
ROWS = traffic.packets(6, 2, 300)


def items(web, path, **query):
    reply = web.get(path, params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()["items"]


@pytest.fixture(scope="module")
def links(web):
    assert web.post(f"{FARM}/packets", json=ROWS).json()["accepted"] == len(ROWS)

    def settled():
        found = items(web, f"{FARM}/links")
        totals = {(i["src"], i["dst"]): (i["received"], i["lost"]) for i in found}
        return totals == traffic.totals(ROWS) and {i["seq"] for i in found} == {299} and found

    return until(settled)


def ids(found):
    return [(item["src"], item["dst"]) for item in found]


def test_sites_are_listed_with_their_counts(web, links):
    (farm,) = (site for site in items(web, "/api/sites") if site["site"] == "farm")
    assert farm["counts"]["links"] == 12
    assert sum(web.get(FARM).json()["states"]["links"].values()) == 12
    assert web.get("/api/sites/nowhere").status_code == 404


def test_links_are_filtered_sorted_and_paged(web, links):
    path = f"{FARM}/links"
    assert ids(items(web, path, src="n1", sort="dst")) == [("n1", "gw0"), ("n1", "gw1")]
    assert {link["dst"] for link in items(web, path, dst="gw1")} == {"gw1"}
    assert web.get(path, params={"q": "N5"}).json()["total"] == 2
    assert items(web, path, q="%") == items(web, path, src="n") == items(web, path, since=2e9) == []
    by_rssi = sorted(links, key=lambda link: (-link["rssi"], link["src"], link["dst"]))
    page = web.get(path, params={"sort": "-rssi", "limit": 5, "offset": 10}).json()
    assert (ids(page["items"]), page["total"]) == (ids(by_rssi[10:]), 12)
    quality = [link["quality"] for link in items(web, path)]
    assert quality == sorted(quality)


@pytest.mark.parametrize("query", ["sort=x');--", "limit=-1", "stat=good", "state=fine", "since=x"])
def test_a_bad_query_is_refused_by_name(web, query):
    reply = web.get(f"{FARM}/links?{query}")
    assert reply.status_code == 422
    assert reply.json()["detail"][0]["loc"][1] == query.partition("=")[0]


@pytest.mark.parametrize("name", ["a/b+#", "温度 1", "<img src=x>", "100%25", "history", "=1+1"])
def test_any_name_has_its_own_address(web, name):
    site, node = f"/api/sites/{quote(name, safe='')}", quote(name, safe="")
    web.post(f"{site}/packets", json={"src": name, "dst": name + "2", "seq": 1})
    until(lambda: web.get(f"{site}/links/{node}/{node}2").json().get("src") == name)
    (point,) = until(lambda: items(web, f"{site}/links/{node}/{node}2/history"))
    assert (point["received"], point["rssi"]) == (1, None)
    assert len(items(web, f"{site}/links", src=name, dst=name + "2")) == 1
    (row,) = csv.DictReader(web.get(f"{site}/links?format=csv").text.splitlines())
    assert row["src"] == ("'" + name if name.startswith("=") else name)


def test_a_node_has_its_sensor_and_the_history_of_its_readings(web):
    hall, rows = "/api/sites/hall", traffic.readings(3, 200)
    rows[-30]["temperature"] += 15
    web.post(f"{hall}/readings", json=rows)
    web.post(f"{hall}/packets", json={"src": "n1", "dst": "gw", "seq": 1})
    until(lambda: len(items(web, f"{hall}/nodes")) == 4)
    (outlier,) = until(lambda: items(web, f"{hall}/outliers", node="n0", kind="spike"))
    assert outlier["value"] == rows[-30]["temperature"]
    pages = [items(web, f"{hall}/nodes", limit=3, offset=offset) for offset in (0, 3)]
    linked = [(n, n["receivers"] or n["senders"]) for n in pages[0] + pages[1]]
    assert {n["node"]: (bool(n["sensor"]), bool(links)) for n, links in linked} == {
        "gw": (False, True),
        "n0": (True, False),
        "n1": (True, True),
        "n2": (True, False),
    }
    sensor = web.get(f"{hall}/nodes/n2").json()["sensor"]
    assert sensor["values"]["humidity"] == rows[-1]["humidity"]
    span = {"since": "2023-11-14T22:13:50Z", "until": traffic.START + 90}
    found = items(web, f"{hall}/nodes/n0/history", **span)
    assert [point["values"]["light"] for point in found] == [r["light"] for r in rows[3:12:3]]
    merged = items(web, f"{hall}/nodes/n0/history", points=7)
    assert 3 < len(merged) <= 7
    assert sum(point["count"]["light"] for point in merged) == len(rows) // 3
    assert "values.light" in web.get(f"{hall}/nodes/n0/history?format=csv").text
    assert web.get(f"{hall}/floor-plan").content == b"a plan"
    assert [web.get(hall).json()[name] for name in ("window", "floor_plan_box")] == [
        20,
        [0, 0, 4, 3],
    ]
    assert web.get(f"{hall}/nodes/n9").status_code == 404


def test_csv_has_every_row_unless_it_is_limited(web):
    site = "/api/sites/many"
    web.post(f"{site}/packets", json=[{"src": f"n{n}", "dst": "gw", "seq": 1} for n in range(130)])
    until(lambda: web.get(f"{site}/links").json()["total"] == 130)
    assert len(items(web, f"{site}/links")) == 100
    for query, rows in ("", 130), ("&limit=7", 7):
        assert len(web.get(f"{site}/links?format=csv{query}").text.splitlines()) == 1 + rows


def test_a_receivers_history_shows_a_weaker_antenna_though_its_far_sender_drops_out(web):
    def frame(src, n, rssi):
        return {"src": src, "dst": "gw", "seq": n, "time": traffic.START + 600 * n, "rssi": rssi}

    before = [frame(src, n, rssi) for n in range(20) for src, rssi in (("a", -80), ("b", -115))]
    after = [frame("a", n, -92) for n in range(20, 30)]
    web.post("/api/sites/mast/packets", json=before + after)
    path = "/api/sites/mast/nodes/gw/reception/history"
    until(lambda: sum(point["received"] or 0 for point in items(web, path)) >= 48)
    first, *_, last = items(web, path)
    assert [(p["received"], p["rssi_change"]) for p in (first, last)] == [(2, 0), (1, -12)]


def test_a_misspelt_list_is_not_found_and_every_input_can_be_posted(web):
    assert web.get(f"{FARM}/link").status_code == 404
    paths = web.get("/openapi.json").json()["paths"]
    posted = {path.rpartition("/")[2] for path, methods in paths.items() if "post" in methods}
    assert posted == {*INPUTS, "control"}


def test_the_retired_are_asked_for_like_any_list(web):
    assert web.get(f"{FARM}/retired/links?limt=1").status_code == 422
    assert (
        web.get(f"{FARM}/retired/links?format=csv").headers["content-type"].startswith("text/csv")
    )


def test_an_alert_without_a_detail_has_an_address(web):
    site = "/api/sites/shed"
    web.post(f"{site}/packets", json={"src": "a", "dst": "gw", "seq": 1})
    web.post(f"{site}/devices", json={"node": "a", "online": False})
    (alert,) = until(lambda: items(web, f"{site}/open-alerts"))
    assert web.get(f"{site}/open-alerts/a/node_silent").json() == alert


def test_a_post_says_what_it_refused(web):
    path = "/api/sites/posts/packets"
    reply = web.post(path, json=[{"src": "a", "dst": "b"}, {"src": "a"}])
    assert reply.status_code == 202
    reasons = ['row 2: dst: missing, in {"src":"a"}']
    assert reply.json() == {"accepted": 1, "rejected": 1, "reasons": reasons}
    (rejected,) = until(lambda: items(web, "/api/sites/posts/rejected"))
    assert rejected["topic"] == "motewatch/posts/packets"
    assert web.post(path, content=b"{").status_code == 422
    assert web.post(path, content=iter([b" " * 2**19] * 3)).status_code == 413
    assert web.post("/api/sites/status/packets", json={"src": "a", "dst": "b"}).status_code == 422
    assert web.post("/api/sites/posts/links", json={}).status_code == 405
    assert "needs" in web.post("/api/sites/posts/control", json={"action": "move"}).text


def test_events_are_live_and_a_payload_cannot_forge_one(web, stack, listen):
    client = listen(stack.broker_port)
    with web.stream("GET", "/api/sites/live/events?kinds=links,outliers") as reply:
        lines, seen, seq = reply.iter_lines(), [], 0
        assert next(lines) == "retry: 1000"
        while not any("prr_counted" in line for line in seen) or "data: 1event: x" not in seen:
            client.send("motewatch/live/packets", {"src": "a", "dst": "b", "seq": (seq := seq + 1)})
            client.send("motewatch/live/outliers/a", b"1\n\nevent: x")
            seen.append(next(lines))
    assert "event: x" not in seen
    assert json.loads(seen[seen.index("event: links") + 1].removeprefix("data:"))["src"] == "a"


def test_a_client_that_never_reads_neither_grows_the_gateway_nor_holds_it_up(web, stack, listen):
    client, fat = listen(stack.broker_port), json.dumps("x" * 100_000).encode()
    children = psutil.Process(stack.popen.pid).children()
    (gateway,) = (child for child in children if "gateway" in child.cmdline())
    with socket.create_connection(("127.0.0.1", stack.port), timeout=60) as slow:
        slow.sendall(b"GET /api/sites/slow/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        received = slow.recv(1000)
        before = gateway.memory_info().rss
        for _ in range(20):
            client.send("motewatch/slow/blind", *[fat] * 100)
            assert web.get("/health").json()["broker"] == "connected"
        assert gateway.memory_info().rss - before < 80e6  # of the 200 MB that were sent
        while b"event: resync" not in received:
            received = received[-20:] + slow.recv(2**20)


def test_metrics_are_bounded_and_escaped(web, links):
    web.post("/api/sites/!/packets", json={"src": 'a"\\\nb', "dst": "c", "seq": 1})
    until(lambda: items(web, "/api/sites/!/links"))
    reply = web.get("/metrics")
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    found = {family.name: family.samples for family in text_string_to_metric_families(reply.text)}
    received = found["motewatch_link_received"]
    assert (len(received), received[0].labels["src"], received[0].value) == (5, 'a"\\\nb', 1)
    assert found["motewatch_omitted"][0].value >= 8
    assert {up.labels["service"]: up.value for up in found["motewatch_service_up"]}["links"] == 1


def test_the_api_docs_need_no_other_host(web):
    assets = re.findall(r'(?:src|href)="([^"]+)"', web.get("/docs").text)
    assert {(url[0], web.get(url).status_code) for url in assets} == {("/", 200)}
    assert "/api/sites/{site}/links/{src}/{dst}" in web.get("/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "attacker.example"}, 400),
        ({"Host": "localhost.attacker.example:8000"}, 400),
        ({"Host": "[bad"}, 400),
        ({"Origin": "http://attacker.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 202),
        ({"Host": "[::1]:9"}, 202),
    ],
)
def test_another_website_cannot_drive_it(web, headers, status):
    reply = web.post("/api/sites/guard/devices", json={"node": "a"}, headers=headers)
    assert reply.status_code == status


def test_the_same_message_twice_is_two_messages(web):
    for count in 1, 2, 3:
        web.post("/api/sites/same/packets", json={"src": "a", "dst": "b", "rssi": -70})
        until(lambda n=count: [i["received"] for i in items(web, "/api/sites/same/links")] == [n])
