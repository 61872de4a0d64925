"""`motewatch analyze`, from its flags to its output file."""

import json
import math
import random
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from motewatch.errors import Refusal
from motewatch_services.cli.on_files.analyze import app
from tests.sources.traffic import T0, antenna, chirpstack, gateway, tts
from tests.support.processes import run


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    """Files are given as text, by the name of their flag; the result is all text."""
    monkeypatch.chdir(tmp_path)

    def analyze(job, content, *flags, **files):
        for name, text in {"input": content, **files}.items():
            (tmp_path / name).write_text(text)
        words = [job, "input", "-o", "out.csv", *flags, *(f"--{name}={name}" for name in files)]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        analyze.said = result.stderr
        return pl.read_csv("out.csv", infer_schema=False)

    return analyze


def totals(result, *keys):
    last = result.unique(keys, keep="last").select(*keys, pl.col("received", "lost").cast(int))
    return sorted(last.rows())


def recording(*messages):
    return "\n".join(json.dumps({"topic": topic, "payload": body}) for topic, body in messages)


def test_links_end_with_their_totals(analyze):
    log = "".join(f"007,g,{n},{n},-70\n" for n in range(200) if n % 10 != 5)
    result = analyze("links", f"src,dst,seq,time,rssi\n{log}007,g,oops,1,1\n")
    assert totals(result, "src") == [("007", 180, 20)]
    assert float(result["prr_counted"][-1]) == 0.9
    assert "line 182: seq" in analyze.said
    assert "Rows read: 180" in analyze.said


def test_a_log_of_counters_alone_survives_a_restart(analyze):
    counters = [*range(30), *range(40, 60), *range(25)]
    result = analyze("links", "fCnt\n" + "\n".join(map(str, counters)), "--column", "seq=fCnt")
    assert totals(result, "src") == [("sender", 75, 10)]


def test_experiments_are_kept_apart(analyze):
    log = "".join(f"{run},11,{n},{n}\n" for n in range(21) for run in (1, 2) if n % run == 0)
    result = analyze("links", f"Run,channel,seq,time\n{log}", "--by", "run,channel")
    assert result.columns[:3] == ["run", "channel", "src"]
    assert totals(result, "run") == [("1", 21, 0), ("2", 11, 10)]
    assert f"written: {result.height} to out.csv; links: 2" in analyze.said


def test_a_chirpstack_recording_through_a_gap_a_repeat_and_a_rejoin(analyze):
    both = [gateway(), gateway("g2")]
    traffic = recording(
        chirpstack(at=0, fCnt=40),
        chirpstack(at=60, fCnt=41, rxInfo=both),
        chirpstack(at=64, fCnt=41),
        (chirpstack()[0], "garbage"),
        chirpstack(at=180, fCnt=43),
        chirpstack("join", at=200, devAddr="bb"),
        chirpstack(at=240, devAddr="bb", rxInfo=both),
    )
    for flags in (["--source", "chirpstack"], []):
        assert totals(analyze("links", traffic, *flags), "dst") == [("g1", 4, 1), ("g2", 2, 2)]
        assert "line 4: not JSON" in analyze.said


def test_a_missed_join_shows_in_the_session(analyze):
    frames = [(0, 1, "a"), (60, 2, "a"), (120, 9, "b")]
    traffic = recording(*(tts(at, f_cnt=n, session_key_id=key) for at, n, key in frames))
    assert totals(analyze("links", traffic, "--source", "tts"), "dst") == [("pier", 3, 0)]


def test_a_recordings_readings_become_rows(analyze):
    frames = [tts(0, decoded_payload={"t": 1}), tts(60, f_cnt=1, decoded_payload={"rh": 2})]
    result = analyze("outliers", recording(frames[0], *frames, tts(90, rx_metadata=[antenna()])))
    assert result["node", "t", "rh"].rows() == [("buoy", "1.0", None), ("buoy", None, "2.0")]


def test_a_native_recording_is_read_one_site_at_a_time(analyze):
    packet = {"dst": "g", "seq": 1, "time": T0}
    traffic = recording(
        ("motewatch/status/links", {"state": "online"}),
        ("motewatch/north/packets/n1", packet | {"src": "n1"}),
        ("motewatch/south/packets", [packet | {"src": "s1"}, {"src": "lacks dst"}]),
    )
    assert analyze("links", traffic)["src"].to_list() == ["n1"]
    assert "--site" in analyze.said
    assert analyze("links", traffic, "--site", "south")["src"].to_list() == ["s1"]


def test_outliers_keep_every_row_and_column_in_order(analyze):
    noise = random.Random(0)
    lines = [f"{n * 30};01;{20 + noise.gauss(0, 0.1):.2f};ok;{n % 2 * 900}" for n in range(300)]
    lines[250] = "7500;01;85,5;ok;0"
    lines += [lines[-1], "9100;;20;no node;0"]
    result = analyze("outliers", "Time;Node;temp;kind;label\n" + "\n".join(lines).replace(".", ","))
    assert result.columns == [
        *("time", "node", "temp", "kind_input", "label"),
        *("score", "outlier", "attribute", "kind"),
    ]
    assert result["time"].to_list() == [line.split(";")[0] for line in lines]
    assert result["node", "temp", "outlier", "attribute"].row(250) == ("01", "85.5", "true", "temp")
    assert result["outlier"].null_count() == 0
    assert "label" not in result["attribute"]


def test_positions_from_ranges_and_anchors(analyze):
    anchors = {"a": (0, 0), "b": (10, 0), "c": (0, 10), "d": (10, 10)}
    ranges = "".join(f"tag,{name},{math.dist(at, (3, 4))}\n" for name, at in anchors.items())
    placed = "".join(f"{name};{x};{y}\n" for name, (x, y) in anchors.items())
    result = analyze("positions", f"src,dst,range\n{ranges}", anchors=f"Node;X;Y\n{placed}")
    tag = result.filter(node="tag").select(pl.col("x", "y").cast(float)).row(0)
    assert tag == pytest.approx((3, 4), abs=0.5)


def test_ranges_far_beyond_the_anchors_need_their_unit(analyze):
    anchors, row = "node,x,y\na,0,0\nb,6,0\nc,0,8\n", "\n500,500,500\n"
    with pytest.raises(Refusal, match=r"about 500 do not fit anchors within 10\.0 m"):
        analyze("positions", f"a,b,c{row}", anchors=anchors)
    result = analyze("positions", f"a (cm),b (cm),c (cm){row}", anchors=anchors)
    assert result.filter(node="tag")["x", "y"].row(0) == ("3.0", "4.0")
    assert analyze("positions", f"a (m),b (m),c (m){row}", anchors=anchors).height == 4


def test_anchors_in_degrees_give_degrees(analyze):
    # At 60° north, a thousandth of a degree is 111.4 m to the north and 55.8 m to the east.
    anchors = {"a": (0, 0), "b": (1, 0), "c": (0, 2), "d": (1, 2)}
    metres = (math.hypot(111.4 * (n - 0.25), 55.8 * (e - 0.5)) for n, e in anchors.values())
    placed = "".join(f"{name},{60 + n / 1000},{e / 1000}\n" for name, (n, e) in anchors.items())
    ranges = f"time,a,b,c,d\n1,{','.join(map(str, metres))}\n"
    result = analyze("positions", ranges, anchors=f"anchor,lat,lon\n{placed}")
    tag = result.filter(node="tag").select(pl.col("latitude", "longitude").cast(float)).row(0)
    assert tag == pytest.approx((60.00025, 0.0005), abs=2e-5)


def test_a_long_tables_values_are_judged_each_by_its_own_name(analyze):
    noise = random.Random(0)
    rows = [
        f"{T0 + 60 * n},a,{name},{85 if (n, name) == (70, 't') else usual + noise.gauss(0, 0.1)}"
        for n in range(80)
        for name, usual in (("rh", 85), ("t", 20))
    ]
    result = analyze("outliers", "time,device,field,value\n" + "\n".join(rows))
    assert result.height == 160
    assert result.filter(outlier="true")["attribute", "value"].rows() == [("t", "85.0")]


def test_fingerprints_give_a_row_per_scan_even_if_it_heard_nothing(analyze):
    survey = "".join(f"{x},0,{-40 - 4 * x},{-80 + 4 * x}\n" for x in range(11))
    result = analyze(
        "fingerprints", "aa,bb\n-44,-76\n,\n1,2,3\n-76,-44\n", survey=f"x,y,AA,BB\n{survey}"
    )
    assert result.columns == ["x", "y", "error_m"]
    assert result["x"].cast(float).to_list() == pytest.approx([1, None, None, 9], abs=1.5)


def test_fusion_gives_labels_as_they_were_written(analyze):
    train = "".join(f"{n % 2 * 10 + n / 100},{n},0{n % 2}\n" for n in range(30))
    result = analyze(
        "fusion", "CO2\n10.1\n0.1\n", "--column=label=state", train=f"co2,time,state\n{train}"
    )
    assert result.to_dict(as_series=False) == {"label": ["01", "00"]}


@pytest.mark.parametrize(
    ("job", "content", "flags", "cause"),
    [
        ("links", "seq\n1\n", ["--method", "magic"], "unknown method"),
        ("links", "seq\n1\n", ["--column", "fCnt=seq"], "our name, then"),
        ("links", "seq\n1\n", ["--source", "tts"], "is a table"),
        ("links", "seq\n1\n", ["-o", "input"], "is an input"),
        ("links", recording(tts()), ["--source", "chirpstack"], "not read .*v3/"),
        ("outliers", recording(tts()), [], "has no readings"),
        ("outliers", "node,note\na,hello\n", [], "no column of numbers"),
        ("outliers", "t\n21 \ufffdC\n", [], "no column of numbers.*--encoding"),
        ("outliers", "node,t\n,\n", [], "no usable rows"),
        ("positions", "src,dst,range\na,b,1\n", [], "--anchors"),
        ("fusion", "a\n1\n", [], "needs --train"),
        ("links", "seq\n1\n", ["--train", "input"], "takes no --train"),
    ],
)
def test_a_mistake_is_named(analyze, job, content, flags, cause):
    with pytest.raises(Refusal, match=cause):
        analyze(job, content, *flags)


def test_it_works_in_a_pipeline_and_fails_in_one_line(tmp_path):
    done = run("analyze", "links", "-", input="seq\n1\n3\n")
    assert pl.read_csv(done.stdout.encode())["received", "lost"].row(-1) == (2, 1)
    done = run("analyze", "links", tmp_path / "absent.csv")
    assert done.returncode == 1
    assert (
        done.stderr == f"motewatch: cannot read {tmp_path}/absent.csv: No such file or directory\n"
    )


def test_a_reader_that_stops_early_causes_no_complaint(tmp_path):
    (path := tmp_path / "log").write_text("seq\n" + "\n".join(map(str, range(50_000))))
    words = [sys.executable, "-m", "motewatch_services", "analyze", "links", path]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"src,dst,")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("by_link", [True, False])
def test_packets_with_no_times_count_alike_by_frame_or_by_link(analyze, by_link):
    heard = [(s, d, n) for n in range(61) for s in "ab" for d in (1, 2, 3) if n % d == 0]
    log = "".join(f"{s},{d},{n}\n" for s, d, n in (sorted(heard) if by_link else heard))
    counts = [("1", 61, 0), ("2", 31, 30), ("3", 21, 40)]
    result = analyze("links", f"src,dst,seq\n{log}")
    assert totals(result, "src", "dst") == [(src, *count) for src in "ab" for count in counts]
