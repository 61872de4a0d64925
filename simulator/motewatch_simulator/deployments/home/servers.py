"""The home's traffic as Zigbee2MQTT and ESPresense publish it."""

import polars as pl

from motewatch_simulator.deployments.home.devices import SWITCHES
from motewatch_simulator.deployments.home.presence import REPORT_SECONDS, RSSI_AT_1M
from motewatch_simulator.deployments.json_text import (
    an_object,
    by_report,
    in_order,
    iso_time,
    members,
    quoted,
)
from motewatch_simulator.frames import Frames


def messages(frames: Frames) -> pl.DataFrame:
    zigbee = [_zigbee2mqtt(frames)] if "packets" in frames else []
    ranges = [_espresense(frames["ranges"])] if "ranges" in frames else []
    statuses = [_statuses(frames["devices"])] if "devices" in frames else []
    return in_order(zigbee + ranges + statuses)


def _zigbee2mqtt(frames: Frames) -> pl.DataFrame:
    """With its option `last_seen` set to ISO_8601."""
    numbers = by_report(frames["readings"], pl.col("value").cast(pl.String).str.strip_suffix(".0"))
    others = members(
        **{name: pl.col(name) == 1 for name in SWITCHES},
        last_seen=iso_time("Z"),
        linkquality=pl.col("lqi").cast(pl.Int64),
    )
    # Each of these has one row for each report, in the same order.
    reports = numbers.hstack(frames["truth/switches"][list(SWITCHES)]).hstack(
        frames["packets"][["lqi"]]
    )
    return reports.select(
        topic="zigbee2mqtt/" + pl.col("node"),
        time="time",
        payload=an_object(pl.col("values"), others),
    )


def _espresense(ranges: pl.DataFrame) -> pl.DataFrame:
    fields: dict[str, pl.Expr | str] = {
        "id": quoted(pl.col("src")),
        "rssi@1m": f"{RSSI_AT_1M:g}",
        "rssi": pl.col("rssi"),
        "distance": pl.col("range"),
        "int": f"{REPORT_SECONDS * 1000:g}",
    }
    return ranges.select(
        topic=pl.format("espresense/devices/{}/{}", "src", "dst"),
        time="time",
        payload=an_object(members(**fields)),
    )


def _statuses(devices: pl.DataFrame) -> pl.DataFrame:
    return devices.drop_nulls("online").select(
        topic=pl.format("espresense/rooms/{}/status", "node"),
        time="time",
        payload=pl.when("online").then(pl.lit("online")).otherwise(pl.lit("offline")),
    )
