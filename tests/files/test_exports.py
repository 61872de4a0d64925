"""Other tools' tables are read with no flags, or refused with the flag to add."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from motewatch.errors import Refusal
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats import text
from motewatch_services.files.reader import Reader

T0 = datetime(2026, 3, 9, 14, 30, tzinfo=UTC).timestamp()
FIRST, SECOND = "2026-03-09T14:30:00Z", "2026-03-09T14:31:00Z"


@pytest.fixture
def read(tmp_path):
    """Returns the frame, and keeps the reader."""

    def read(content, kind=None, anchors=None, **dialect):
        (path := tmp_path / "export").write_text(content)
        read.reader = Reader(path, kind, Dialect(**dialect))
        read.reader.anchors = anchors
        return pl.concat(read.reader.frames())

    return read


def values(frame):
    rows = frame.drop_nulls("value").select("node", pl.col("time") - T0, "name", "value")
    return rows.rows()


INFLUX_HEAD = (
    "#group,false,false,true,true,false,false,true,true,true\n"
    "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n"
    "#default,_result,,,,,,,,\n"
    ",result,table,_start,_stop,_time,_value,_field,_measurement,{}\n"
)
SPAN = f"{FIRST},{SECOND}"
READINGS = {
    "Home Assistant": (
        f"entity_id,state,last_changed\nsensor.a,1,{FIRST}\nsensor.a,unavailable,{SECOND}\n"
        f"sensor.a,3,{SECOND}\nsensor.b,2,{FIRST}\n",
        [("sensor.a", 0, "state", 1), ("sensor.b", 0, "state", 2), ("sensor.a", 60, "state", 3)],
    ),
    "InfluxDB, with a second header": (
        INFLUX_HEAD.format("room")
        + f",,0,{SPAN},{SECOND},1,t,air,hall\n\n"
        + INFLUX_HEAD.format("floor,room")
        + f",,1,{SPAN},{FIRST},2,rh,air,2,attic\n",
        [("attic/2", 0, "rh", 2), ("hall", 60, "t", 1)],
    ),
    "InfluxDB, with a measurement for each quantity": (
        INFLUX_HEAD.format("room")
        + f",,0,{SPAN},{FIRST},1,value,t,a\n,,1,{SPAN},{FIRST},2,value,rh,a\n",
        [("a", 0, "t", 1), ("a", 0, "rh", 2)],
    ),
    "InfluxDB, with a tag beside the id": (
        INFLUX_HEAD.format("depth,device")
        + f",,0,{SPAN},{FIRST},1,t,soil,top,d\n,,1,{SPAN},{FIRST},2,t,soil,deep,d\n",
        [("d/top", 0, "t", 1), ("d/deep", 0, "t", 2)],
    ),
    "InfluxDB, with one field in two measurements": (
        INFLUX_HEAD.format("room")
        + f",,0,{SPAN},{FIRST},1,t,air,a\n,,1,{SPAN},{FIRST},2,t,soil,a\n",
        [("a", 0, "t", 1), ("a", 0, "soil.t", 2)],
    ),
    "InfluxDB 1": (
        f"name,tags,time,mean\nair,room=a,{T0:.0f}000000000,1\n",
        [("room=a", 0, "mean", 1)],
    ),
    "Home Assistant's database": (
        f"entity_id,state,last_updated_ts\nsensor.a,1,{T0}\n",
        [("sensor.a", 0, "state", 1)],
    ),
    "Home Assistant's minimal REST history": (
        json.dumps(
            [
                [
                    {"entity_id": node, "state": "1", "last_changed": FIRST},
                    {"state": "2", "last_changed": SECOND},
                ]
                for node in "ab"
            ]
        ),
        [(node, at, "state", value) for at, value in ((0, 1), (60, 2)) for node in "ab"],
    ),
    "InfluxDB 1, not grouped by tags": (
        f"name,tags,time,device,t\nair,,{T0:.0f}000000000,a,1\n",
        [("a", 0, "t", 1)],
    ),
    "HOBOlink": (
        "Line#,Date,t\n8,03/09/26 14:30:00,4\n9,03/09/26 14:31:00,5\n",
        [("sensor", 0, "t", 4), ("sensor", 60, "t", 5)],
    ),
    "HOBO, with the year first": (
        "#,Date Time,t\n1,26/03/09 14:30:00,4\n2,26/03/10 14:30:00,5\n",
        [("sensor", 0, "t", 4), ("sensor", 86_400, "t", 5)],
    ),
    "Campbell, with midnight as 24:00": (
        "TIMESTAMP,RECORD,t\n2026-03-09 24:00:00,0,4\n",
        [("sensor", 34_200, "t", 4)],
    ),
    "numbered rows, beside nitric oxide": (
        f"Row,time,NO\n1,{FIRST},4\n2,{SECOND},7\n",
        [("sensor", 0, "NO", 4), ("sensor", 60, "NO", 7)],
    ),
    "a time in parts": (
        "Year,Month,Day,Hour,Minute,t\n2026,3,9,14,30,4\n",
        [("sensor", 0, "t", 4)],
    ),
    "HOBOconnect, in a zone with two seasons": (
        "#,Date-Time (PDT/PST),t\n1,2026-03-09 07:30:00,4\n",
        [("sensor", 0, "t", 4)],
    ),
    "Campbell, with no record numbers": (
        '"TOA5","Mast"\n"TIMESTAMP","Wind"\n"TS","knots"\n"","Avg"\n"2026-03-09 14:30:00",3\n',
        [("sensor", 0, "Wind", 3)],
    ),
    "Campbell's older TOACI1": (
        '"TOACI1","Mast","Hourly"\n"TMSTAMP","RECNBR","Wind"\n"2026-03-09 14:30:00",7,3\n',
        [("sensor", 0, "Wind", 3)],
    ),
    "freezers, which are as cold as signals are weak": (
        f"Time,one,two,three\n{FIRST},-20 °C,-18 °C,-22 °C\n",
        [("sensor", 0, "one", -20), ("sensor", 0, "two", -18), ("sensor", 0, "three", -22)],
    ),
    "an Arduino's pins": (
        f"time,A0,A1,A2\n{FIRST},1,2,512\n",
        [("sensor", 0, "A0", 1), ("sensor", 0, "A1", 2), ("sensor", 0, "A2", 512)],
    ),
    "ThingSpeak, in local time": (
        "created_at,entry_id,field1,latitude,status\n2026-03-09 15:30:00 CET,7,1.5,48,\n",
        [("sensor", 0, "field1", 1.5)],
    ),
    "ThingSpeak's JSON": (
        json.dumps(
            {"channel": {"id": 9}, "feeds": [{"created_at": FIRST, "entry_id": 7, "field1": "2"}]}
        ),
        [("sensor", 0, "field1", 2)],
    ),
    "Home Assistant's REST history": (
        json.dumps([[{"entity_id": "sensor.a", "state": "2", "last_changed": FIRST}]]),
        [("sensor.a", 0, "state", 2)],
    ),
    "Grafana, with scaled units": (
        f'sep=,\n"Time","cell","air"\n{FIRST},960 mV,1013 hPa\n{SECOND},1.15 V,undefined\n',
        [("sensor", 0, "cell", 0.96), ("sensor", 0, "air", 1013), ("sensor", 60, "cell", 1.15)],
    ),
    "Grafana, with a row per series": (
        f"Series;Time;Value\nhall;{FIRST};1\nattic;{FIRST};2\n",
        [("hall", 0, "Value", 1), ("attic", 0, "Value", 2)],
    ),
    "HOBO": (
        '"Plot Title: Pond"\n"#","Date Time, GMT+01:00","Temp, °C (LGR S/N: 1)",'
        '"End Of File (LGR S/N: 1)"\n1,03/09/26 15:30:00,4.5,\n2,03/09/26 15:31:00,,Logged\n',
        [("sensor", 0, "Temp, °C (LGR S/N: 1)", 4.5)],
    ),
    "Campbell": (
        '"TOA5","Mast","CR300"\n"TIMESTAMP","RECORD","Wind"\n"TS","RN","m/s"\n"","","Avg"\n'
        '"2026-03-09 14:30:00",0,3.5\n"2026-03-09 14:31:00",1,"NAN"\n',
        [("sensor", 0, "Wind", 3.5)],
    ),
    "a long table": (
        f"created_at,deviceId,metric,value\n{FIRST},a,rssi,-70\n{FIRST},a,t,2\n",
        [("a", 0, "rssi", -70), ("a", 0, "t", 2)],
    ),
    "a sensor's own numbers": (
        f"time,sensor,distance\n{FIRST},512,3\n",
        [("sensor", 0, "sensor", 512), ("sensor", 0, "distance", 3)],
    ),
    "two files joined": (
        f"time,node,t\n{FIRST},a,1\ntime,node,t\n{SECOND},a,2\n",
        [("a", 0, "t", 1), ("a", 60, "t", 2)],
    ),
}


@pytest.mark.parametrize("kind", ["readings", None])
@pytest.mark.parametrize("tool", READINGS)
def test_exported_readings(read, tool, kind):
    content, expected = READINGS[tool]
    assert values(read(content, kind)) == expected
    assert all("first; if not" in remark for remark in read.reader.report.remarks())


PACKETS = {
    "LoRaWAN": f"received_at,device_id,gateway_id,f_cnt,gateway_snr\n{FIRST},7,g,4,5\n",
    "camel case": f"Timestamp (ms),devEUI,gatewayId,fCnt,SNR [dB]\n{T0:.0f}000,7,g,4,5\n",
    "a zone by name": "Time (Europe/Berlin),src,dst,seq,snr\n2026-03-09 15:30,7,g,4,5\n",
    "Meshtastic": "date,time,from,dst,rx snr,distance,payload\n"
    "2026-03-09,14:30:00,7,g,5,90,seq 4\n",
    "InfluxDB": INFLUX_HEAD.format("dev_eui,gateway_id")
    + f",,0,{SPAN},{FIRST},4,f_cnt,up,7,g\n,,1,{SPAN},{FIRST},5,snr,up,7,g\n",
}


@pytest.mark.parametrize("tool", PACKETS)
def test_exported_packets(read, tool):
    frame = read(PACKETS[tool], "packets" if tool == "InfluxDB" else None)
    assert frame["src", "dst", "seq", "time", "snr"].rows() == [("7", "g", 4, T0, 5)]


@pytest.mark.parametrize(
    ("time", "gateways", "gateway", "snr"),
    [("publishedAt", "rxInfo", "gatewayID", "loRaSNR"), ("reported_at", "hotspots", "name", "snr")],
)
def test_a_frames_list_of_gateways_gives_a_packet_for_each(read, time, gateways, gateway, snr):
    heard = [{gateway: f"g{n}", "rssi": -90 - n, snr: n, "time": SECOND} for n in (1, 2)]
    frame = {"devEUI": "7", "name": "Shed", "fCnt": 4, time: FIRST, gateways: heard}
    packets = read(json.dumps(frame))["src", "dst", "seq", "time", "rssi", "snr"]
    assert packets.rows() == [("7", "g1", 4, T0, -91, 1), ("7", "g2", 4, T0, -92, 2)]
    best = read(json.dumps(frame | {"gateway": "g1", "rssi": -91}), "packets")
    assert best["dst", "rssi"].rows() == [("g1", -91)]


@pytest.mark.parametrize(
    ("content", "anchors"),
    [
        ("time,A,B,C,quality\n1,2.5,-1,4,99\n", {"a", "b", "c"}),
        ("time,a (mm),b (mm),c (mm)\n1,2500,,4000\n", {"a", "b", "c"}),
        ("time,dist_a,dist_b,dist_c\n1,250 cm,,4 m\n", {"a", "b", "c"}),
        ("time,range_a,range_b,range_c\n1,2.5,,4\n", None),
        ("time,a,b,c\n1,2.5,-1,4\n", None),
        ("time,d_a_cm,d_b_cm,d_c_cm\n1,250,,400\n", None),
        ("time,Distance to a [m],Distance to b [m],Distance to c [m]\n1,2.5,,4\n", None),
        ("time,a_range,a_rssi,b_range,b_rssi,c_range,c_rssi\n1,2.5,-70,,-90,4,-80\n", None),
        ("time,a,b,c\nms,mm,mm,mm\n1,2500,,4000\n", {"a", "b", "c"}),
        ("time,anchor,distance_cm\n1,a,250\n1,c,400\n", None),
    ],
)
def test_ranging_logs_give_metres_to_each_anchor(read, content, anchors):
    frame = read(content, "ranges" if anchors else None, anchors)
    assert frame["src", "dst", "range"].rows() == [("tag", "a", 2.5), ("tag", "c", 4)]


def test_a_range_tests_rssi_is_taken_from_the_start_of_the_next_line(read):
    rows = "".join(f'??:??:??,7,5,"seq {n}"\n-9{n},' for n in (1, 2))
    frame = read(f"time,from,rx snr,payload,rx rssi\n{rows}")
    assert frame["src", "seq", "rssi"].rows() == [("7", 1, -91), ("7", 2, -92)]


def test_chirpstack_3s_table_gives_a_packet_for_each_gateway(read):
    heard = '"[{""gatewayID"": ""g"", ""rssi"": -91}]"'
    frame = read(f"received_at,dev_eui,f_cnt,rx_info\n{FIRST},7,4,{heard}\n")
    assert frame["src", "dst", "seq", "rssi"].rows() == [("7", "g", 4, -91)]


@pytest.mark.parametrize(
    "content",
    [
        "Type,FCnt,RSSI\nUplink,7,-90\nDownlink,2,\nUplink,8,-90\n",
        "mType,fCnt\nConfirmedDataUp,7\nUnconfirmedDataDown,2\nConfirmedDataUp,8\n",
        "from,rx snr,payload\n1,5,seq 7\n1,5,2\n1,5,seq 8\n",
    ],
)
def test_downlinks_and_chat_are_not_the_senders_frames(read, content):
    assert read(content, "packets")["seq"].to_list() == [7, 8]
    assert "line 3: a downlink or another" in "".join(read.reader.report.remarks())


@pytest.mark.parametrize("dashes", ["-,-,-,-", "[-],[-],[-],[-]", "---,:--,--:,---", "----+----"])
def test_a_row_of_dashes_is_no_link(read, dashes):
    frame = read(f"src,dst,seq,rssi\n{dashes}\na,g,1,-90\n{dashes}\na,g,2,-\n")
    assert frame["src", "seq"].rows() == [("a", 1), ("a", 2)]
    assert not list(read.reader.report.remarks())


def test_one_series_of_text_does_not_condemn_a_long_tables_values(read):
    series = (f",,0,{SPAN},{FIRST},{cells},air,a\n" for cells in ("1,t", "Hall,name"))
    read("".join(INFLUX_HEAD.format("room") + row for row in series))
    assert "line 10: value: not a number" in "".join(read.reader.report.remarks())


def test_readings_with_no_header_are_refused(read):
    with pytest.raises(Refusal, match="add a line that names the columns"):
        read("101,2026,68,1400,20.5\n101,2026,68,1410,20.6\n")


def test_a_data_rate_gives_the_spreading_factor_only_if_it_names_one(read):
    assert read("f_cnt,rssi,datarate\n1,-90,SF9BW125\n")["sf"][0] == 9
    assert read("f_cnt,rssi,datarate\n1,-90,5\n")["sf"][0] is None


def test_the_hour_in_which_the_clocks_go_back_is_pointed_out(read):
    read("Time (Europe/Berlin),t\n2026-10-25 02:30,1\n")
    assert "clocks changed at 2026-10-25 02:00" in "".join(read.reader.report.remarks())


def test_a_headers_unit_holds_far_into_a_file(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    rows = "".join(f"{n}00.0,a,b,{n}.0\n" for n in range(1, 40))
    frame = read(f"Time(ms),src,dst,range (mm)\n{rows}")
    assert frame["time", "range"].rows() == [(n / 10, n / 1000) for n in range(1, 40)]


def table(header, row):
    return header + "\n" + "".join(row(n) + "\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "kind", "flag"),
    [
        (table("Zeit,t", lambda n: f"09.03.2026 14:{n:02},1"), "readings", "time=Zeit"),
        (table("entity_id,state,at", lambda n: f"a,1,{T0 + n}"), "readings", "time=at"),
        (table("when,t", lambda n: f"{T0 + n:.0f},1"), "readings", "time=when"),
        (table("time,Raum,t", lambda n: f"{n},{'ab'[n % 2]},1"), "readings", "node=Raum"),
        (table("time,room,t", lambda n: f"{n},{'ab'[n // 10]},1"), "readings", "node=room"),
        (table("date,line,t", lambda n: f"{n},{'ab'[n % 2]},1"), "readings", "node=line"),
        (table("time,id,seq", lambda n: f"{n},{n % 2},{n // 2}"), "packets", "src=id"),
        (table("time,rx mac,seq", lambda n: f"{n},a{n % 2}b,{n // 2}"), "packets", "dst=rx mac"),
        (table("time,node,Art,value", lambda n: f"{n // 2},a,{'th'[n % 2]},1"), None, "name=Art"),
        (table("time,id,ED RSSI,GW RSSI", lambda n: f"{n},{n},-9,-8"), None, "rssi=GW RSSI"),
    ],
)
def test_a_doubt_stops_with_the_flag_that_settles_it(read, content, kind, flag):
    with pytest.raises(Refusal, match=f"--column '{flag}'"):
        read(content, kind)
    ours, theirs = flag.split("=")
    assert read(content, kind, columns={ours: theirs}).height
    assert flag in read.reader.report.read_as
    if ours != "rssi":  # That table would then hold nothing to read.
        assert read(content, kind, columns={ours: ""}).height


def test_a_devices_name_beside_its_id_raises_no_doubt(read):
    content = table("dev_eui,device_name,f_cnt", lambda n: f"{n % 2},{'ab'[n % 2]},{n // 2}")
    assert read(content, "packets")["src"].unique().sort().to_list() == ["0", "1"]


def test_a_status_and_a_row_number_raise_no_doubt(read):
    content = table("id,time,status,uptime", lambda n: f"{n},{n},{'ok' if n % 7 else 'low'},{n}")
    assert read(content, "readings")["node"].unique().to_list() == ["sensor"]


@pytest.mark.parametrize(
    ("content", "nodes"),
    [
        ("node,x,y\na,0,0\nb,1,1\nTotal,1,1\n,,\n", ["a", "b"]),
        (f"time,node,t\n{FIRST},a,1\nGrand total,,1\n", ["a"]),
        (f"node,time,t\na,{FIRST},1\nSum:,,1\nChecked by Kim,,\n", ["a"]),
        (f"node,time,t\na,{FIRST},1\ntotal,{FIRST},1\n", ["a", "total"]),
    ],
)
def test_a_row_of_totals_is_no_node(read, content, nodes):
    assert read(content)["node"].to_list() == nodes
    assert ("totals" in "".join(read.reader.report.remarks())) == ("total" not in nodes)


def test_ids_that_look_alike_are_one(read):
    spellings = ["Küche 2", "Küche\u00a02", "Ku\u0308che 2\u200b"]
    frame = read("src,seq\n" + "".join(f"{src},1\n" for src in spellings))
    assert frame["src"].to_list() == ["Küche 2"] * 3
