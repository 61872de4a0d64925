"""The town's traffic as ChirpStack v4's MQTT integration publishes it."""

from base64 import b64encode
from functools import lru_cache
from uuid import NAMESPACE_OID, uuid5

import polars as pl
from pydantic_core import to_json

from motewatch_simulator.deployments.deployment import Deployment, Node
from motewatch_simulator.deployments.json_text import (
    an_object,
    by_report,
    in_order,
    iso_time,
    members,
    quoted,
)
from motewatch_simulator.deployments.town.devices import Make
from motewatch_simulator.deployments.town.radio import FREQUENCIES, channels
from motewatch_simulator.frames import Frames

_TIME = iso_time("+00:00")
_MILLISECONDS = (pl.col("time") * 1000).round().cast(pl.Int64)


def messages(town: Deployment, frames: Frames) -> pl.DataFrame:
    if "packets" not in frames:
        return in_order([])
    devices, readings = _devices(town), frames["readings"]
    is_status = pl.col("name") == "battery_level"
    uplinks = _uplinks(town, frames["packets"]).join(
        by_report(readings.filter(~is_status), pl.col("value")),
        on=("node", "time"),
        maintain_order="left",
    )
    status = members(
        margin="10",
        externalPowerSource="false",
        batteryLevelUnavailable="false",
        batteryLevel=pl.col("value"),
    )
    events = [("up", uplinks, _up()), ("status", readings.filter(is_status), status)]
    if "devices" in frames:
        joins = frames["devices"].filter("joined").select("node", "time")
        sessions = uplinks.select("node", "time", "session")
        joins = joins.join_asof(
            sessions, on="time", by="node", strategy="forward", check_sortedness=False
        )
        events.append(("join", joins, members(devAddr=quoted(pl.col("session")))))
    unique = pl.format('"00000000-0000-4000-8000-{}"', _MILLISECONDS.cast(pl.String).str.tail(12))
    common = members(deduplicationId=unique, time=_TIME, deviceInfo=pl.col("info"))
    return in_order(
        [
            rows.join(devices, on="node", maintain_order="left").select(
                pl.col("topic") + event, "time", payload=an_object(common, fields)
            )
            for event, rows, fields in events
        ]
    )


def _uplinks(town: Deployment, packets: pl.DataFrame) -> pl.DataFrame:
    """A row per frame, with the JSON of its receptions in `heard`."""
    places = pl.DataFrame(town.coordinates(town.places[town.gateways]))
    location = an_object(members(latitude=pl.col("latitude"), longitude=pl.col("longitude")))
    gateways = places.select(dst=town.ids.gather(town.gateways), location=location)
    reception = members(
        gatewayId=quoted(pl.col("dst")),
        uplinkId=_MILLISECONDS % 2**16,
        nsTime=_TIME,
        rssi=pl.col("rssi").cast(pl.Int64),
        snr=pl.when(pl.col("snr") != 0).then("snr"),
        location=pl.col("location"),
        context='"AAAAAA=="',
        crcStatus='"CRC_OK"',
    )
    uplinks = (
        packets.join(gateways, on="dst", maintain_order="left")
        .with_columns(heard=an_object(reception), node="src")
        .group_by("node", "time", maintain_order=True)
        .agg("heard", pl.col("session", "seq", "sf", "latitude", "longitude").first())
    )
    frequencies = pl.Series(FREQUENCIES).gather(channels(town.dice, uplinks["time"].to_numpy()))
    return uplinks.with_columns(frequency=frequencies)


def _up() -> pl.Expr:
    sf = pl.col("sf").cast(pl.Int64)
    lora = an_object(members(bandwidth="125000", spreadingFactor=sf, codeRate='"CR_4_5"'))
    modulation = an_object(members(lora=lora))
    fix = members(latitude=pl.col("latitude"), longitude=pl.col("longitude"))
    return members(
        devAddr=quoted(pl.col("session")),
        adr=pl.col("adr"),
        dr=12 - sf,
        fCnt=pl.col("seq"),
        fPort="2",
        confirmed="false",
        data=quoted(pl.col("data")),
        object=an_object(pl.col("values"), pl.when(pl.col("latitude").is_not_null()).then(fix)),
        rxInfo=pl.format("[{}]", pl.col("heard").list.join(",")),
        txInfo=an_object(members(frequency=pl.col("frequency"), modulation=modulation)),
        regionConfigId='"eu868"',
    )


@lru_cache(1)
def _devices(town: Deployment) -> pl.DataFrame:
    """What is the same in each of a device's messages."""
    makes = [(node, node.profile) for node in town.nodes if isinstance(node.profile, Make)]
    return pl.DataFrame([_device(node, make) for node, make in makes])


def _device(node: Node, make: Make) -> dict[str, object]:
    application = uuid5(NAMESPACE_OID, make.group)
    info = {
        "tenantId": uuid5(NAMESPACE_OID, "Town"),
        "tenantName": "Town",
        "applicationId": application,
        "applicationName": make.group,
        "deviceProfileId": uuid5(NAMESPACE_OID, make.name),
        "deviceProfileName": make.name,
        "deviceName": node.name,
        "devEui": node.id,
        "deviceClassEnabled": "CLASS_A",
        "tags": {},
    }
    return {
        "node": node.id,
        "topic": f"application/{application}/device/{node.id}/event/",
        "info": to_json(info).decode(),
        "adr": node.role != "tag",
        # Only the payload's length is true. The values are in `object`.
        "data": b64encode(bytes(make.payload_bytes)).decode(),
    }
