"""Workers beside the plain script, each draining the same backlog from Mosquitto at QoS 1."""

import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Figure
from tests.bridge.rig import UP, uplink
from tests.support import traffic
from tests.support.client import Listener
from tests.support.processes import MOTEWATCH, Mosquitto, Process, until


def rate(job, kind, rows, per_message, ours=True, first=()):
    """Rows per CPU-second, after the `first` messages and a tenth of the rows have warmed it up."""
    warm = len(rows) // 10
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        broker = Mosquitto(folder / "broker", "autosave_interval 3600")
        client = Listener(broker.port, "motewatch/status/#")
        topic, counted = f"motewatch/bench/{kind}", "rows"
        command = [*MOTEWATCH, "worker", job, "--broker", broker.url, "--data", folder]
        if job == "bridge":
            topic, counted, command = kind, "messages", [*command, "--source", "chirpstack"]
        if not ours:
            command = [sys.executable, "-m", "benchmarks.peer", job, broker.port]
        worker = Process(command, folder / "log")

        def done():
            return client.latest[f"motewatch/status/{job}"][counted]

        def drain(part):
            total = done() + len(part)
            worker.popen.send_signal(signal.SIGSTOP)
            client.send(topic, *traffic.payloads(part, per_message))
            before = sum(psutil.Process(worker.popen.pid).cpu_times()[:2])
            worker.popen.send_signal(signal.SIGCONT)
            until(lambda: done() >= total, 180)
            return sum(psutil.Process(worker.popen.pid).cpu_times()[:2]) - before

        try:
            client.wait_for(job)
            for kind, some in first:
                client.send(f"motewatch/bench/{kind}", some)
                until(done)
            drain(rows[:warm])
            return (len(rows) - warm) / drain(rows[warm:])
        finally:
            client.close()
            worker.kill()
            broker.kill()


def ratio(name, goal, *case, rounds=3):
    """The two take turns, and each is given its best round."""
    ours, peer = np.max([(rate(*case), rate(*case, ours=False)) for _ in range(rounds)], axis=0)
    return Figure(
        name, ours / peer, at_least=goal, detail=f"{ours:,.0f} against {peer:,.0f} a second"
    )


def tracked_tags(tags, seconds):
    """Anchors in the corners of a hall, and each tag's ranges to them once a second."""
    random, corners = np.random.default_rng(7), np.array([(0, 0), (40, 0), (0, 30), (40, 30)])
    places = random.uniform(8, 22, (tags, 2)) + random.normal(0, 0.1, (seconds, tags, 2)).cumsum(0)
    ranges = np.linalg.norm(places[:, :, None] - corners, axis=3)
    ranges += random.normal(0, 0.1, ranges.shape)
    anchors = [{"node": f"a{at}", "x": x, "y": y} for at, (x, y) in enumerate(corners.tolist())]
    return anchors, [
        {"src": f"t{tag}", "dst": f"a{at}", "range": round(far, 2), "time": traffic.START + second}
        for (second, tag, at), far in np.ndenumerate(ranges)
    ]


def measure():
    packets = traffic.packets(senders=50, receivers=4, frames=6000, seed=7)
    yield ratio("Link worker, one packet per message", 3, "links", "packets", packets[:120_000], 1)
    yield ratio("Link worker, arrays of 100", 3.5, "links", "packets", packets, 100)
    readings = traffic.readings(nodes=50, count=4000, seed=7, spikes=0.001)
    case = "outliers", "readings", readings[:50_000]
    yield ratio("Outlier worker, one reading per message", 2, *case, 1, rounds=2)
    yield ratio("Outlier worker, arrays of 100", 4, *case[:2], readings[:100_000], 100, rounds=2)

    anchors, ranges = tracked_tags(tags=100, seconds=500)
    others = ("fusion", "readings", readings, ()), ("positions", "ranges", ranges, anchors)
    for job, kind, rows, known in others:
        first = [("anchors", known)] * bool(known)
        for what, some, size in ("one per message", rows[:50_000], 1), ("arrays of 100", rows, 100):
            speed = rate(job, kind, some, size, first=first)
            yield Figure(f"{job.title()} worker, {what}", speed, f"{kind}/s")
    uplinks = [uplink(count)[1] for count in range(30_000)]
    yield Figure("Bridge, ChirpStack's uplinks", rate("bridge", UP, uplinks, 1), "messages/s")
