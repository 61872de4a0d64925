"""The same table, saved in every way that people do, reads the same."""

import gzip
import json
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.errors import Refusal
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats import text
from motewatch_services.files.reader import Reader

T0 = datetime(2026, 3, 9, 14, 30, tzinfo=UTC).timestamp()
COLUMNS = ["src", "dst", "seq", "time", "snr"]
ROWS = [("007", "Küche", 1, T0, -6.5), ("007", "Küche", 2, T0 + 60, 7.0)]
PLAIN = f"src,dst,seq,time,snr\n007,Küche,1,{T0:.0f},-6.5\n007,Küche,2,{T0 + 60:.0f},7\n"
OBJECTS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]


@pytest.fixture
def read(tmp_path):
    """Returns the frame and the remarks."""

    def read(content, kind="packets", **dialect):
        path = tmp_path / "log"
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        reader = Reader(path, kind, Dialect(**dialect))
        return pl.concat(reader.frames()), "\n".join(reader.report.remarks())

    return read


def workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Field trial")
        sheet, date = book.add_worksheet("Log"), book.add_format({"num_format": "d/m/yy h:mm"})
        sheet.write(1, 1, "Receiver log")
        sheet.write_row(3, 1, COLUMNS)
        for at, row in enumerate(ROWS, 4):
            sheet.write_row(at, 1, row)
            sheet.write_datetime(
                at, 4, datetime.fromtimestamp(row[3], UTC).replace(tzinfo=None), date
            )


def parquet(path):
    pl.DataFrame(OBJECTS).with_columns(pl.from_epoch("time"), pl.col("seq") * 1.0).write_parquet(
        path
    )


SAVED = {
    "plain": PLAIN,
    "no last newline": PLAIN.strip(),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": PLAIN.replace("-6.5", '"-6,5"'),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "aligned with spaces": PLAIN.replace(",", "   "),
    "aligned under a title": "Trial 4, north field\n" + PLAIN.replace(",", "   "),
    "commas in a title and in names": "Trial 4, north, east\n"
    + PLAIN.replace(",", ";").replace(".", ",").replace("time", "Time, UTC"),
    "spaces around cells": PLAIN.replace(",", " , "),
    "spaces before quotes": PLAIN.replace("Küche", ' "Küche"'),
    "BOM and CRLF": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR alone": PLAIN.replace("\n", "\r"),
    "UTF-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "letter case and units": PLAIN.replace(
        "src,dst,seq,time,snr", "SRC,Dst,Seq,Timestamp,SNR (dB)"
    ),
    "titles and empty rows": f"Trial 4, north field\n,,,,\n\n{PLAIN},,,,\n\n".replace(
        "-6.5\n", "-6.5\n\n"
    ),
    "a saved index": "".join(
        f"{n},{line}\n" for n, line in zip(["", 0, 1], PLAIN.split(), strict=True)
    ),
    "typographic minus and units": PLAIN.replace("-6.5", "−6.5 dB"),
    "a serial monitor's copy": "".join(f"14:30:00.125 -> {line}\n" for line in PLAIN.split()),
    "gzip": gzip.compress(PLAIN.encode()),
    "JSON Lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "a JSON array": json.dumps(OBJECTS, indent=2),
    "Parquet": parquet,
    "a workbook": workbook,
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_the_same(read, way):
    frame, remarks = read(SAVED[way])
    assert frame[COLUMNS].rows() == ROWS
    assert "bad row" not in remarks


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-09T14:30:00Z",
        "2026-03-09T16:30:00.000000000+02:00",
        "2026-03-09 14:30:00 UTC",
        "2026-03-09 14:30",
        "2026/03/09 14:30:00",
        "09.03.2026 14:30:00,0",
        "9/3/26 14:30",
        "3/9/2026 2:30:00 PM",
        "09-Mar-2026 14:30:00",
        "March 9, 2026 14:30",
        "46090.6041666667",
        "20260309143000",
        "202603091430",
        "Mon Mar 09 2026 15:30:00 GMT+0100 (Central European Standard Time)",
        "2026-03-09 15:30:00 +0100 CET",
        *(str(int(T0) * scale) for scale in (1000, 10**6, 10**9)),
    ],
)
def test_every_way_of_writing_a_time(read, written):
    assert read(f"seq;time\n1;{written}\n")[0]["time"].to_list() == [T0]


@pytest.mark.parametrize(
    "spell",
    [
        str,
        "{}000".format,
        "{}000000".format,
        lambda ms: datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds"),
    ],
)
def test_a_fraction_of_a_second_is_the_same_number_in_any_spelling(read, spell):
    stamps = [int(T0) * 1000 + 37 * step for step in range(100)]
    frame, _ = read("seq,time\n" + "".join(f"1,{spell(ms)}\n" for ms in stamps))
    assert frame["time"].to_list() == [ms / 1000 for ms in stamps]


def test_a_date_and_a_time_of_day_in_two_columns(read):
    assert read("Date,Time,seq\n2026-03-09,14:30:00,1\n")[0]["time"].to_list() == [T0]


@pytest.mark.parametrize(
    "table",
    [
        "Date (Europe/Berlin),Time,seq\n2026-03-09,15:30,1\n",
        "Time(DD/MM/YYYY h:mm A),seq\n09/03/2026 2:30 PM,1\n",
        "Date (mm/dd/yy),Time,seq\n03/09/26,14:30,1\n",
    ],
)
def test_a_header_settles_the_zone_and_the_order_of_day_and_month(read, table):
    frame, remarks = read(table)
    assert (frame["time"].to_list(), remarks) == ([T0], "")


@pytest.mark.parametrize("block", [2**22, 20])
def test_times_of_day_go_on_past_midnight(read, monkeypatch, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    frame, remarks = read("seq,time\n1,08:00\n2,23:00\n3,\n4,01:00\n5,00:30\n6,23:30\n7,00:00\n")
    assert (frame["time"] / 3600).round(6).to_list() == [8, 23, 23, 25, 24.5, 47.5, 48]
    assert "past midnight" in remarks


def test_a_date_in_digits_alone_is_a_date_far_into_a_file(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    frame, _ = read("seq,time,snr\n" + "".join(f"{n},202603091430{n:02},1.5\n" for n in range(40)))
    assert frame["time"].to_list() == [T0 + n for n in range(40)]


def test_a_unit_that_is_not_known_must_follow_a_space(read):
    frame, remarks = read("wind,sun\n3.5 mph,7 w/m²\n4x,8 w/m²\n", "readings")
    assert frame["name", "value"].rows() == [("wind", 3.5), ("sun", 7), ("sun", 8)]
    assert "line 3: wind: not a number" in remarks


def test_a_spreading_factor_may_be_written_as_a_data_rate(read):
    assert read("seq,sf\n1,SF9\n2,SF12BW125\n3,7\n")[0]["sf"].to_list() == [9, 12, 7]


def test_a_date_against_the_order_that_was_named_is_no_date(read):
    frame, remarks = read("seq,time\n1,03/09/2026 14:30\n2,13/09/2026 14:30\n", dates="mdy")
    assert frame["time"].to_list() == [T0]
    assert "line 3: time" in remarks


def test_the_order_of_day_and_month_is_worked_out_and_a_guess_is_told(read):
    frame, remarks = read("seq,time\n1,03/09/2026 14:30\n2,03/13/2026 14:30\n")
    assert (frame["time"][0], remarks) == (T0, "")
    frame, remarks = read("seq,time\n1,03/09/2026 14:30\n2,03/10/2026 14:30\n")
    assert frame["time"][0] == T0
    assert "--dates dmy" in remarks
    assert "--dates mdy" in read("seq,time\n1,03/09/2026 14:30\n")[1]
    assert read("seq,time\n1,03/09/2026 14:30\n", dates="mdy")[0]["time"][0] == T0


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("a;b\n1.234;0,5\n", [1234, 0.5]),
        ("a;b\n1.234;0.5\n", [1.234, 0.5]),
        ("a;b\n1,234;5\n", [1.234, 5]),
        ('a,b\n"1,234",0.5\n', [1234, 0.5]),
        ("a\tb\n1.234,5\t1 000\n", [1234.5, 1000]),
    ],
)
def test_the_other_numbers_tell_thousands_from_decimals(read, table, values):
    assert read(table, "readings")[0]["value"].to_list() == values


def test_a_single_column_may_have_decimal_commas(read):
    assert read("SNR (dB)\n-6,5\n7,25\n")[0]["snr"].to_list() == [-6.5, 7.25]


def test_a_comma_that_could_be_either_is_not_guessed(read):
    with pytest.raises(Refusal, match=r"1,234.*--decimal"):
        read("a\tb\n1,234\t5\n", "readings")
    assert read("a\tb\n1,234\t5\n", "readings", decimal="point")[0]["value"][0] == 1234


def test_a_single_links_log_needs_only_its_counter(read):
    frame, _ = read("fCnt\n4\n6\n", columns={"seq": "FCNT"})
    assert frame[COLUMNS[:4]].rows() == [("sender", "receiver", 4, 1), ("sender", "receiver", 6, 2)]


def test_a_named_column_beats_one_with_our_name(read):
    assert read("seq,fCnt\n1,9\n", columns={"seq": "fCnt"})[0]["seq"][0] == 9


@pytest.mark.parametrize("block", [2**22, 48])
def test_bad_rows_are_reported_by_line_and_cost_no_others(read, monkeypatch, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    lines = ["Title", "src,seq,time,rssi", "a,1,1,-70", "", "a,x,2,-70", ",3,3,-70", "a,4,noon,-70"]
    lines += ["a,5,5,-70,5", 'a,"6,6,-70', "a,7,7,ERR", "a,8.5,8,-70", "a,9,,-70"]
    frame, remarks = read("\n".join(lines))
    assert frame["row", "seq", "rssi"].rows() == [(3, 1, -70), (10, 7, None), (12, 9, -70)]
    assert "skipped 6 bad rows" in remarks
    for told in [
        "lines 5, 11: seq",
        "line 6: src",
        "line 7: time",
        "line 8: more cells",
        "line 9: a quot",
        "line 10: rssi",
    ]:
        assert told in remarks


def test_lines_are_counted_past_a_line_break_in_quotes(read):
    assert "line 4: seq" in read('seq,note\n1,"two\nlines"\nx,\n')[1]


def test_bad_json_lines_are_reported(read):
    frame, remarks = read('{"seq": 1}\n{"seq": \n[2]\n{"seq": "3", "rssi": true}\n')
    assert frame["seq", "rssi"].rows() == [(1, None), (3, None)]
    assert "line 2: not JSON" in remarks
    assert "line 3: not a JSON object" in remarks


def test_another_encoding_is_pointed_out_and_can_be_named(read):
    assert "line 2: not UTF-8" in read(PLAIN.encode("cp1252"))[1]
    assert read(PLAIN.encode("cp1252"), encoding="cp1252")[0][COLUMNS].rows() == ROWS


def test_an_export_with_the_newest_row_first_is_turned_round(read):
    frame, remarks = read("seq,time\n3,30\n2,20\n1,10\n")
    assert frame["seq"].to_list() == [1, 2, 3]
    assert "time order" in remarks


@pytest.mark.parametrize(
    ("table", "column", "values"),
    [
        ("seq,time\n3,30\n2,20\n1,10", "seq", [1, 2, 3]),
        ("seq,time\n1,03/09/2026 14:30\n2,03/13/2026 14:30", "time", [T0, T0 + 4 * 86_400]),
        ("seq\tsnr\n1\t1,250\n2\t1,5", "snr", [1.25, 1.5]),
    ],
)
def test_a_last_line_with_no_newline_helps_to_settle_the_rest(read, table, column, values):
    assert read(table)[0][column].to_list() == values


def test_one_receivers_log_after_anothers_is_merged(read):
    logs = "".join(f"{dst},{n},{n}\n" for dst in "ab" for n in range(20))
    assert read(f"dst,seq,time\n{logs}")[0]["seq"].is_sorted()
    assert not read(f"dst,seq,time\n{logs}", sort=False)[0]["seq"].is_sorted()


def test_a_log_whose_clock_was_reset_keeps_its_order(read):
    log = "".join(f"{n},{n % 20}\n" for n in range(40))
    assert read(f"seq,time\n{log}")[0]["seq"].is_sorted()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("seq,rssi\n1,-70\n", "packets"),
        ("src,dst,range\na,b,2\n", "ranges"),
        ("time,node,temperature,rssi\n1,a,20,-70\n", "readings"),
        ("time,node,ap1,ap2,ap3\n1,a,-70,100,-80\n", "scans"),
        ('{"node": "a", "rssi": {"ap": -70}}', "scans"),
        ("x,y,ap1,ap2,ap3\n1,1,-70,,-80\n", "survey"),
        ("node,lat,lon\na,46,7\n", "anchors"),
        ("node,time,label\na,1,faulty\n", "labels"),
    ],
)
def test_the_columns_tell_the_kind(read, content, kind):
    assert read(content, None)[0].equals(read(content, kind)[0])


@pytest.mark.parametrize(
    ("content", "dialect", "cause"),
    [
        ("\n", {}, "is empty"),
        ("src,dst,seq\n", {}, "no usable rows"),
        ("seq\nx\n", {}, "no usable rows; line 2: seq"),
        ("a,b\n1,2\n", {}, "no column seq or rssi"),
        ("seq,seq\n1,2\n", {}, "two columns"),
        ("seq\n1\n", {"columns": {"src": "mote"}}, "no column mote"),
        ("seq\n1\n", {"by": ("run",)}, "no column run"),
        ("seq\n1\n", {"encoding": "hex"}, "--encoding"),
        (gzip.compress(PLAIN.encode())[:-9], {}, "cannot read"),
        (b"PAR1 cut short", {}, "cannot read"),
        (b"PK\x03\x04 cut short", {}, "cannot read"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", {}, "is not CSV"),
        (workbook, {"sheet": "Nope"}, "About, Log"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, dialect, cause):
    with pytest.raises(Refusal, match=cause):
        read(content, **dialect)


PIECES = [*',,,;\t\n\n\n"{}[]: \0é', "1", "-2.5", "1,234", "1e999", "seq", "time", "node", "x", "y"]
PIECES += ["1/2/03", "9" * 30, "^a$", "*", "date", "rssi.", "row", "name"]


@pytest.mark.parametrize("kind", ["packets", "readings", "scans", None])
@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    start=st.sampled_from(["", "seq,time,rssi\n", "node;t;", '{"seq":1}\n']),
    rest=st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode) | st.binary(),
)
def test_any_file_gives_checked_rows_or_one_line(tmp_path_factory, kind, start, rest):
    path = tmp_path_factory.getbasetemp() / "anything"
    path.write_bytes(start.encode() + rest)
    try:
        reader = Reader(path, kind, Dialect())
        frame = pl.concat(reader.frames())
    except Refusal as refusal:
        assert "\n" not in str(refusal)
    else:
        assert frame["row"].n_unique() == reader.report.rows > 0


@pytest.mark.parametrize(
    "odd",
    ["a,7,7.5,ERR", "a,x,7.5,-70", "a,7.0,7.5, -70 dBm", 'a,7,7.5,"-70,5"', "", "a,7,7.5,-70,5"],
)
def test_an_odd_row_far_into_a_file_reads_as_it_would_at_the_top(read, monkeypatch, odd):
    lines = [f"a,{n},{n}.5,-70" for n in range(30)]
    content = "\n".join(["src,seq,time,rssi", *lines[:20], odd, *lines[20:]])
    whole, remarks = read(content)
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    in_blocks, told = read(content)
    assert (in_blocks.rows(), told) == (whole.rows(), remarks)
