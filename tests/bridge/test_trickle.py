"""A slow LoRaWAN network's uplinks wait for each other, and none is lost meanwhile."""

import signal

import pytest

from motewatch_services.bridge.journal import Native
from motewatch_services.bridge.trickle import BURST, FULL_BATCH, LORAWAN_SECONDS, Trickle
from motewatch_services.runtime.mqtt import RESEND_SECONDS
from tests.bridge.rig import uplink
from tests.support.processes import until


def batches(trickle, arrivals, seconds):
    """By the second at which each batch leaves, the seconds at which its messages came."""
    found = {}
    for now in range(seconds):
        trickle.add([Native("topic", now)] * (now in arrivals), now in arrivals)
        if due := trickle.due(now):
            found[now] = [native.payload for native in due]
    return found


def test_a_town_is_gathered_after_a_burst_and_nothing_waits_long():
    arrivals = range(0, 3600, 6)
    found = batches(Trickle(LORAWAN_SECONDS), arrivals, 3700)
    assert [time for batch in found.values() for time in batch] == list(arrivals)
    assert list(found)[:BURST] == list(arrivals[:BURST])
    assert len(found) == pytest.approx(BURST + 3600 / LORAWAN_SECONDS, abs=2)
    assert max(left - batch[0] for left, batch in found.items()) <= LORAWAN_SECONDS
    assert LORAWAN_SECONDS < RESEND_SECONDS / 2


@pytest.mark.parametrize(("every", "pace"), [(LORAWAN_SECONDS, 20), (0, 1)])
def test_a_few_devices_or_another_kind_of_network_never_wait(every, pace):
    arrivals = range(0, 3600, pace)
    assert batches(Trickle(every), arrivals, 3600) == {time: [time] for time in arrivals}


def test_a_full_batch_never_waits():
    batches(trickle := Trickle(LORAWAN_SECONDS), range(100), 100)
    trickle.add([last := Native("topic", b"")], FULL_BATCH)
    assert trickle.due(100)[-1] == last


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_what_is_held_back_survives_a_stop_and_a_kill(rig, theirs, listen, how):
    bridge, network = rig.bridge(f"chirpstack@site={theirs.url}"), listen(theirs.port)

    def passed():
        return {row["n"] for row in rig.rows("site", "readings")}

    for n in range(BURST + 1):
        network.send(*uplink(n, object={"n": n}))
        until(lambda n=n: n in passed(), every=0.005)
    network.send(*uplink(last := BURST + 1, object={"n": last}))
    until(lambda: rig.status()["messages"] == last + 1)
    bridge.stop(how)
    bridge.start()
    until(lambda: passed() == set(range(last + 1)))
