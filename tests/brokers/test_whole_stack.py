"""`motewatch run` on each private broker, fed by `replay`. Its totals must be the true ones."""

import json
import os
import subprocess
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.support import traffic
from tests.support.processes import free_port, until


def descendants(process):
    """By each word of their titles, such as `links`. Mosquitto itself is `mosquitto`."""
    found = {}
    for each in psutil.Process(process.popen.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            words = (
                ["mosquitto"] if each.name() == "mosquitto" else " ".join(each.cmdline()).split()
            )
            found |= dict.fromkeys(words, each)
    return found


@pytest.mark.parametrize(
    ("program", "victims"),
    [("mosquitto", ["links", "mosquitto", "gateway"]), ("amqtt", ["links", "broker"])],
)
def test_a_replay_gives_exact_totals_through_kills(start, tmp_path, program, victims):
    port, broker = free_port(), ("--broker-port", free_port())
    chosen = os.environ | {"MOTEWATCH_BROKER_PROGRAM": program}
    stack = start("run", "--data", tmp_path / "data", "--port", port, *broker, env=chosen)
    until(lambda: "Dashboard" in stack.output)
    assert program in stack.output.lower().partition("broker ")[2].partition(",")[0]

    def get(path):
        try:
            return httpx.get(f"http://127.0.0.1:{port}/{path}", timeout=60).json()
        except httpx.TransportError:
            return {}

    def totals():
        links = get("api/sites/farm/links").get("items", [])
        return {(link["src"], link["dst"]): (link["received"], link["lost"]) for link in links}

    until(lambda: get("health").get("services", {}).get("links", {}).get("state") == "online", 300)
    # Near the end nobody is heard for a while. That is real loss, whatever was killed before.
    sent = traffic.packets(5, 2, 300 * len(victims))
    outage = range(sent[-1]["seq"] - 90, sent[-1]["seq"] - 30)
    rows = [row for row in sent if row["seq"] not in outage]
    replay = start("replay", "-", "--site", "farm", *broker, stdin=subprocess.PIPE, text=True)

    def feed(some):
        print(*map(json.dumps, some), sep="\n", file=replay.popen.stdin, flush=True)

    def received():
        return sum(count for count, _ in totals().values())

    share = len(rows) // (len(victims) + 1)
    for turn, victim in enumerate(victims):
        feed(rows[turn * share : (turn + 1) * share])
        until(lambda turn=turn: received() > turn * share)
        descendants(stack)[victim].kill()
    feed(rows[len(victims) * share :])
    until(lambda: received() >= len(rows))
    replay.popen.stdin.close()
    assert replay.popen.wait(60) == 0
    assert totals() == traffic.totals(rows)
    assert get("api/sites/farm/blind")["items"] == []
    assert "Traceback" not in stack.output
