"""Who is blamed for what, on a small LoRaWAN network that is written out frame by frame."""

import numpy as np
import polars as pl
import pytest

from motewatch.messages.inputs import INPUTS
from tests.alerts.pipeline import Workers

START, MINUTE, HOUR, DAY = 1_772_409_600.0, 60.0, 3600.0, 86_400.0


def frames(node, period, days=3, dst="gw", when=lambda age: True, **signal):
    """A receiver's packets from one sender, at the ages `when` it hears it."""
    ages = np.arange(sum(map(ord, node)) * 37 % period, days * DAY, period)
    packet = {"src": node, "dst": dst, "rssi": -90.0, "snr": 8.0, "sf": 7.0} | signal
    return [packet | {"seq": seq, "time": START + age} for seq, age in enumerate(ages) if when(age)]


def crowd(period=20 * MINUTE, **options):
    return [packet for n in range(8) for packet in frames(f"n{n}", period, **options)]


def table(kind, rows):
    frame = pl.DataFrame(rows, infer_schema_length=None).sort("time", maintain_order=True)
    frame = frame.with_columns(row=pl.int_range(pl.len()))
    return frame.match_to_schema(INPUTS[kind].schema, missing_columns="insert")


def incidents(*batches):
    workers = Workers(["links"])
    for kind, rows in batches:
        workers.take(kind, table(kind, rows))
    return list(workers.site.incidents.values())


def blamed(found):
    return [(incident["rule"], incident["subject"]) for incident in found]


def profiles(packets, **others):
    nodes = sorted({packet["src"] for packet in packets})
    return [{"node": n, "time": START, "profile": others.get(n, "meter")} for n in nodes]


@pytest.mark.parametrize("readings_first", [False, True])
def test_a_sender_that_was_always_too_fast_is_found_by_its_peers(readings_first):
    packets = crowd() + frames("fast", MINUTE)
    early = [("readings", [{"node": "fast", "time": START, "name": "t", "value": 1.0}])]
    batches = *early * readings_first, ("devices", profiles(packets)), ("packets", packets)
    (found,) = incidents(*batches)
    assert "fast sends too often: about every minute instead of every 20" in found["message"]
    assert found["since"] - START < MINUTE and found["detected"] - START < 6 * HOUR


@pytest.mark.parametrize(
    ("period", "how_many", "profile"),
    [(MINUTE, 1, "tracker"), (MINUTE, 4, "meter"), (5 * MINUTE, 1, "meter")],
    ids=["another make", "one of many", "an ordinary pace"],
)
def test_a_sender_may_be_meant_to_be_fast(period, how_many, profile):
    packets = crowd(HOUR) + [p for n in range(how_many) for p in frames(f"f{n}", period)]
    assert incidents(("devices", profiles(packets, f0=profile)), ("packets", packets)) == []


@pytest.mark.parametrize(
    ("hours", "joins", "loops"), [(3, 12, True), (0.1, 4, False), (24, 9, False)]
)
def test_a_slow_rejoin_loop_is_told_from_an_installation_and_a_daily_join(hours, joins, loops):
    rows = [{"node": "a", "time": START + n * hours * HOUR, "joined": True} for n in range(joins)]
    assert blamed(incidents(("devices", rows))) == [("rejoin_loop", "a")] * loops


def test_a_rejoin_loop_is_one_incident_from_uplinks_alone_and_across_an_outage():
    def works(age):
        return not DAY < age < DAY + 3 * HOUR

    looping = frames("a", 2 * MINUTE, when=works)
    for packet in looping:
        if packet["time"] < START + 2 * DAY:
            session, packet["seq"] = divmod(packet["seq"], 2)
            packet["session"] = str(session)
        else:
            packet["seq"] -= 1440
            packet["session"] = "last"
    loop, outage = incidents(("packets", crowd(when=works) + looping))
    assert blamed([loop, outage]) == [("rejoin_loop", "a"), ("receiver_down", "gw")]
    assert loop["duration"] == pytest.approx(2 * DAY, abs=HOUR)


def test_an_hourly_sender_at_sf12_is_found_within_a_day_though_it_fades():
    stuck = frames("a", HOUR, sf=12.0)
    for packet in stuck[::3]:
        packet["snr"] = 0.0
    (found,) = incidents(("packets", crowd() + stuck))
    assert found["rule"] == "high_spreading_factor" and found["detected"] - START < DAY


def test_one_lucky_frame_at_a_far_gateway_does_not_put_an_outage_on_the_device():
    def works(age):
        return not DAY < age < 2 * DAY

    packets = crowd(when=works) + crowd(dst="far") + frames("a", HOUR, when=works)
    packets += frames("a", HOUR, dst="far", when=lambda age: DAY - HOUR < age < DAY)
    assert blamed(incidents(("packets", packets))) == [("receiver_down", "gw")]


def test_a_gateway_s_outage_does_not_make_a_later_death_take_longer_to_notice():
    def works(age):
        return not DAY < age < 1.6 * DAY

    packets = crowd(when=works) + crowd(dst="far")
    packets += frames("a", HOUR, when=lambda age: works(age) and age < 2 * DAY)
    outage, death = incidents(("packets", packets))
    assert blamed([outage, death]) == [("receiver_down", "gw"), ("node_silent", "a")]
    assert death["detected"] - death["since"] < 9 * HOUR


def test_a_bad_antenna_answers_for_a_sender_that_it_leaves_fading_in_and_out():
    faint = frames("a", 20 * MINUTE, when=lambda age: not 2 * DAY < age < 2.2 * DAY, snr=5.0)
    packets = crowd() + faint
    for packet in packets:
        if packet["time"] > START + DAY:
            packet["rssi"] -= 12
            packet["snr"] -= 12 * (packet["src"] == "a")
    assert blamed(incidents(("packets", packets))) == [("receiver_degraded", "gw")]
