"""A LoRaWAN town: signal strength over kilometres, wrong anchors, and GPS."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

from motewatch.positions.analysis import analyze
from motewatch.positions.geodesy import Origin
from motewatch.positions.messages import Coverage, Position
from motewatch.positions.network import Links
from motewatch.positions.settings import PositionSettings
from motewatch.positions.signal.evidence import corrected
from motewatch_simulator.trace import simulate
from tests.positions.site import Site, anchors, frame

CENTRE = Origin(48.1, 11.5)
GATEWAYS = {f"g{n}": (1500.0 * (n % 3), 1500.0 * (n // 3)) for n in range(9)}


@cache
def town(seed=5, days=1):
    return simulate("town", seed=seed, days=days)


def solved(trace, given=None, packets=None, devices=None):
    """The answers for the still devices, with each one's `miss`; and the remarks."""
    remarks, frames = [], trace.frames
    given = frames["anchors"] if given is None else given
    packets = frames["packets"] if packets is None else packets
    found = analyze(packets, given, PositionSettings(), devices, remarks.append)
    return with_misses(found, trace), remarks


def with_misses(found, trace):
    both = found.join(trace.nodes.filter(role="sensor"), "node", suffix="_true")
    off = (pl.col("x") - pl.col("x_true")) ** 2 + (pl.col("y") - pl.col("y_true")) ** 2
    return both.with_columns(miss=off.sqrt())


def centroid(trace):
    links = trace.frames["packets"].group_by("src", "dst").agg(w=10 ** (pl.median("rssi") / 10))
    links = links.join(trace.frames["anchors"], left_on="dst", right_on="node")
    mean = (pl.col("x", "y") * pl.col("w")).sum() / pl.sum("w")
    return with_misses(links.group_by(node="src").agg(mean), trace)


def degrees(x, y):
    latitude, longitude = CENTRE.degrees(np.array([x], float), np.array([y], float))
    return {"latitude": latitude[0], "longitude": longitude[0]}


def gateways(**wrong):
    rows = [{"node": node, **degrees(*at)} for node, at in GATEWAYS.items()]
    return frame("anchors", [row | wrong.get(row["node"], {}) for row in rows])


def uplink(src, place, time, gps=False, loss=0):
    """Buildings shadow each gateway by up to 8 dB, in a pattern that only a survey can learn."""
    rows = []
    for number, (dst, at) in enumerate(GATEWAYS.items()):
        shadow = 8 * np.sin(place[0] / 170 + number) * np.cos(place[1] / 230 + 2 * number)
        rssi = -20 - loss - 31 * np.log10(np.hypot(*np.subtract(place, at)) + 30) + shadow
        if rssi > -124:
            rows.append({"src": src, "dst": dst, "time": time, "rssi": rssi})
    return [row | degrees(*place) for row in rows] if gps else rows


def places(count, seed):
    return np.random.default_rng(seed).uniform(0, 3000, (count, 2))


def test_a_town_is_placed_better_than_by_the_centroid_with_honest_radii():
    found, remarks = solved(town(days=7))
    assert remarks == []
    assert found["miss"].null_count() == 0
    assert found["miss"].median() < 0.8 * centroid(town(days=7))["miss"].median()
    assert 0.83 <= (found["miss"] <= found["error_m"]).mean() <= 0.97


def test_a_link_that_is_heard_only_on_its_lucky_frames_is_given_its_usual_strength():
    usual = np.array([-100.0, -120, -124, -127])
    frames = np.random.default_rng(0).logistic(usual, 1.3, (2000, 4))
    heard = np.where(frames > -121, frames, np.nan)
    medians, counts = np.nanmedian(heard, axis=0), (frames > -121).sum(axis=0)
    signals = Links(5, np.zeros(4, int), np.arange(1, 5), medians, frames=counts)
    assert medians[-1] > usual[-1] + 6
    assert corrected(signals).value == pytest.approx(usual, abs=0.7)
    # A strong link that hears few frames has lost the others for some other reason.
    rarely = replace(signals, frames=np.array([20, 2000, 2000, 2000]))
    assert corrected(rarely).value[0] == medians[0]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_gateways_give_positions_with_radii_to_match(count):
    given = town().frames["anchors"].head(count)
    packets = town().frames["packets"].join(given, left_on="dst", right_on="node", how="semi")
    found, _ = solved(town(), given, packets.filter(pl.col("latitude").is_null()))
    assert found["miss"].null_count() == 0
    assert (found["miss"] <= found["error_m"]).mean() > 0.75
    assert found["error_m"].median() < 4 * found["miss"].median()


@pytest.mark.parametrize("shift", [5_000, 47_000, 9_000_000])
def test_a_gateway_in_the_wrong_place_is_left_out_and_named(shift):
    given = town().frames["anchors"]
    found, remarks = solved(town(), given.with_columns(pl.col("x") + shift * (pl.col("row") == 1)))
    assert [remark.partition(":")[0] for remark in remarks] == [given["node"][1]]
    assert found["miss"].median() < 1.2 * solved(town())[0]["miss"].median()


def test_devices_of_known_place_are_put_there_and_calibrate_the_rest():
    known = town().nodes.filter(role="sensor").gather_every(5)
    devices = frame("devices", known["node", "latitude", "longitude"].to_dicts())
    found, remarks = solved(town(), devices=devices)
    given = pl.col("node").is_in(known["node"].implode())
    assert (remarks, found.filter(given)["miss"].max() < 5) == ([], True)
    assert (
        0.83
        <= found.filter(~given).select(pl.col("miss") <= pl.col("error_m")).mean().item()
        <= 0.97
    )


@pytest.mark.parametrize(
    ("place", "why"), [((1.3e-6, 2.7e-6), "nearly 0°, 0°"), ((22.5, 114.1), "contradicts")]
)
def test_a_default_place_of_the_first_gateway_does_not_skew_the_map(place, why):
    wrong, remarks = dict(zip(("latitude", "longitude"), place, strict=True)), []
    packets = frame("packets", uplink("meter", (900, 700), 0))
    found = analyze(packets, gateways(g0=wrong), PositionSettings(), remark=remarks.append)
    meter = found.filter(node="meter")
    x, y = CENTRE.metres(meter["latitude"].to_numpy(), meter["longitude"].to_numpy())
    assert np.hypot(x - 900, y - 700) < meter["error_m"][0] < 2500
    (remark,) = (remark for remark in remarks if "in no measurement" not in remark)
    assert remark.startswith("g0")
    assert why in remark


def test_an_anchor_that_matches_no_measurement_is_remarked_on():
    packets, remarks = frame("packets", uplink("meter", (900, 700), 0)), []
    given = anchors({node: GATEWAYS[node] for node in ("g0", "g1", "g3")} | {"typo": (0, 0)})
    analyze(packets, given, PositionSettings(), remark=remarks.append)
    assert remarks == ["typo: this anchor is in no measurement; check its id"]


def test_live_a_wrong_gateway_is_named_until_it_is_corrected():
    site, rows = Site(), [uplink(f"d{n}", at, 0) for n, at in enumerate(places(30, 0))]
    packets = frame("packets", [row for heard in rows for row in heard])
    site.step(anchors=gateways(g0={"latitude": 22.5, "longitude": 114.1}), packets=packets)
    assert "contradicts" in site.latest["g0"]["warning"]
    assert not site.latest["g0"]["anchor"]
    assert np.linalg.norm(site.place("g1") - site.place("g2")) == pytest.approx(1500, abs=1)
    site.step(idle=5, anchors=gateways())
    assert (site.latest["g0"]["warning"], site.latest["g0"]["anchor"]) == (None, True)
    unset = site.processor.process("anchors", gateways(g0={"latitude": 1e-6, "longitude": 0}))
    assert "nearly 0°, 0°" in unset["rejected"]["reason"][0]


@pytest.mark.parametrize("given", [gateways(), anchors(GATEWAYS), anchors({})])
def test_a_tracker_is_where_its_gps_says(given):
    site = Site()
    site.step(anchors=given)
    for time, x in enumerate((500, 900, 1400)):
        site.step(packets=frame("packets", uplink("van", (x, 200), 600 * time, gps=True)))
    # Neither a fix that was stored and sent late nor an uplink without GPS moves it.
    site.step(packets=frame("packets", uplink("van", (0, 0), 300, gps=True)))
    site.step(idle=5, packets=frame("packets", uplink("van", (1400, 200), 1800)))
    van = Position(**site.latest["van"])
    assert {"latitude": van.latitude, "longitude": van.longitude} == degrees(1400, 200)
    assert (van.method, van.moving, van.time, van.error_m) == ("gps", True, 1200, 15)
    # Anchors in metres alone say nothing about where their site is on the Earth.
    assert (van.x is None) == (given["x"].count() > 0)
    track = [point["time"] for point in site.told["position-rollups"] if point["node"] == "van"]
    assert track == [0, 600, 1200]


def test_a_place_in_the_registry_is_the_position_until_it_is_taken_back():
    site = Site()
    site.step(anchors=gateways(), devices=frame("devices", [{"node": "bin", **degrees(700, 900)}]))
    site.step(idle=5, packets=frame("packets", uplink("bin", (700, 900), 0)))
    assert site.latest["bin"]["method"] == "registry"
    assert site.place("bin") == pytest.approx((700, 900), abs=0.01)
    site.step(devices=frame("devices", [{"node": "bin", "latitude": 0, "longitude": 0}]))
    site.step(idle=2 * 3600, packets=frame("packets", uplink("bin", (700, 900), 3600)))
    assert site.latest["bin"]["method"] == "default"


def test_coverage_is_measured_by_square():
    site, drive = Site(), [uplink("van", (10, 10), 60 * n, gps=True) for n in range(3)]
    drive[2] = [row | {"rssi": row["rssi"] - 6} for row in drive[2]]
    site.step(anchors=gateways())
    for row in (row for heard in drive for row in heard):
        site.processor.process("packets", frame("packets", [row]))
    site = site.restarted()
    site.step()
    (square,) = (Coverage(**square) for square in site.told["coverage"])
    assert (square.frames, square.receiver, square.receivers) == (3, "g0", len(drive[0]))
    assert square.rssi == pytest.approx(drive[0][0]["rssi"] - 2, abs=0.1)
    assert max(abs(square.x - 10), abs(square.y - 10)) <= square.size / 2


@pytest.mark.parametrize(
    ("loss", "method", "within"), [(0, "fingerprints", 120), (12, "default", 600)]
)
def test_a_tracker_teaches_the_matcher_for_devices_that_are_heard_like_it(loss, method, within):
    drive = [uplink("van", at, 60 * n, gps=True) for n, at in enumerate(places(1500, 1))]
    truth = places(60, 2)
    heard = [uplink(f"d{n:02}", at, 90_000, loss=loss) for n, at in enumerate(truth)]
    packets, site = frame("packets", [row for rows in drive + heard for row in rows]), Site()
    site.step(anchors=gateways(), packets=packets)
    site.step(idle=5)
    live = pl.DataFrame(list(site.latest.values()), infer_schema_length=None).sort("node").head(60)
    assert (live["method"] == method).mean() > 0.9
    for found in live, analyze(packets, gateways(), PositionSettings()).head(60):
        misses = np.linalg.norm(found["x", "y"].to_numpy() - truth, axis=1)
        assert np.median(misses) < within
        assert (misses <= found["error_m"].to_numpy()).mean() > 0.75


def test_a_live_town_takes_few_solves_and_writes_and_nothing_moves_but_its_trackers():
    site, trace = Site(), town(seed=6)
    for kind, rows in trace.batches(seconds=1800):
        site.step(**{kind: rows})
    found = with_misses(pl.DataFrame(list(site.latest.values()), infer_schema_length=None), trace)
    assert found["miss"].median() < 0.95 * centroid(trace)["miss"].median()
    assert 0.83 <= (found["miss"] <= found["error_m"]).mean() <= 0.97
    assert site.told["transitions"] == []
    moving = {told["node"] for told in site.told["positions"] if told["moving"]}
    assert moving == set(trace.nodes.filter(role="tag")["node"])
    assert site.tasks < 100
    assert len(site.told["positions"]) < 15 * len(trace.nodes)
