"""What the pinned store was fed, and what the tests carry on with. It needs only Python."""

import math
import random

START = 1_750_000_000.0
ANCHORS = {"a0": (0, 0), "a1": (30, 0), "a2": (0, 20), "a3": (30, 20)}
ACCESS_POINTS = {"ap0": (0, 0), "ap1": (12, 0), "ap2": (0, 12), "ap3": (12, 12)}
SECONDS_APART = 30
LAST_STEP_OF_FAILED = 60
"""After this step, n3 and n4 send nothing more."""


def at(step):
    return START + SECONDS_APART * step


def packets(steps):
    """Five senders at two gateways. gw0 loses every 10th frame, and gw1 every 4th."""
    return [
        {"src": f"n{n}", "dst": f"gw{g}", "seq": step, "time": at(step)}
        | {"rssi": -70 - 15 * g - n - step % 3, "snr": 9 - 6 * g - step % 3}
        for step in steps
        for n in range(5 if step <= LAST_STEP_OF_FAILED else 3)
        for g, period in enumerate((10, 4))
        if step % period != 2
    ]


def readings(steps, meeting=range(40, 70)):
    """Three sensors in a room that is warmer and louder during a meeting; n1 spikes twice."""
    rows = []
    for step in steps:
        noise, busy = random.Random(step), step in meeting
        for n in range(3):
            spike = 9 * (n == 1 and step in (100, 130))
            temperature = 21 + 0.1 * n + 1.5 * busy + spike + noise.gauss(0, 0.03)
            sound = 35 + 20 * busy + noise.gauss(0, 0.5)
            values = {"temperature": round(temperature, 2), "sound": round(sound, 1)}
            rows.append({"node": f"n{n}", "time": at(step)} | values)
    return rows


def ranges(steps, node="tag", place=(10, 5)):
    return [
        {"src": node, "dst": anchor, "time": at(step), "range": round(math.dist(place, own), 2)}
        for step in steps
        for anchor, own in ANCHORS.items()
    ]


def signal(place, seed=0):
    noise = random.Random(repr((place, seed)))
    return {
        name: round(-35 - 25 * math.log10(1 + math.dist(place, own)) + noise.gauss(0, 0.5))
        for name, own in ACCESS_POINTS.items()
    }


def survey():
    places = [(x, y) for x in range(0, 13, 3) for y in range(0, 13, 3)]
    return [{"x": x, "y": y, "rssi": signal((x, y), n)} for x, y in places for n in range(4)]


def scans(steps, node="phone", place=(3, 9)):
    return [{"node": node, "time": at(step), "rssi": signal(place, step)} for step in steps]


def months():
    """Two senders stay for 40 days. A third stops after two, and so is forgotten."""
    return [
        {"src": src, "dst": "gw", "seq": hour // 3, "time": START + 3600 * hour, "rssi": -90}
        for hour in range(0, 40 * 24, 3)
        for src in ("stays", "remains", "leaves")
        if src != "leaves" or hour < 48
    ]
