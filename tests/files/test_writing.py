import gzip

import polars as pl
import pytest

from motewatch.errors import Refusal
from motewatch_services.files.writing import write

FRAME = pl.DataFrame({"node": ["007", "a,b"], "score": [1.5, float("nan")]})
READERS = {
    "out.csv": lambda path: pl.read_csv(path, schema=FRAME.schema),
    "out.tsv": lambda path: pl.read_csv(path, schema=FRAME.schema, separator="\t"),
    "out.csv.gz": lambda path: pl.read_csv(gzip.decompress(path.read_bytes()), schema=FRAME.schema),
    "out.jsonl": pl.read_ndjson,
    "OUT.JSONL.GZ": lambda path: pl.read_ndjson(gzip.decompress(path.read_bytes())),
    "out.parquet": pl.read_parquet,
}


@pytest.mark.parametrize("name", READERS)
def test_the_name_decides_the_format(tmp_path, name):
    assert write([FRAME, FRAME.clear(), FRAME], tmp_path / name) == 4
    assert READERS[name](tmp_path / name).rows() == [("007", 1.5), ("a,b", None)] * 2


@pytest.mark.parametrize("odd", [0.5, None, 0.12345, 1.0001, -1.5, 1e-9, float("inf")])
def test_a_long_column_of_shares_is_spelt_as_any_other(tmp_path, odd):
    shares = [round(step / 10_000, 4) for step in range(-10_000, 10_001)]
    frame = pl.DataFrame({"early": [odd, *shares], "late": [*shares, odd]})
    write([frame], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == frame.write_csv()


def test_text_cannot_become_a_formula(tmp_path):
    cells = ["=1+1", "+A1", "-1+A1", "@SUM(1)", " =1", "\t1x", "-2.5", "a=b"]
    write([pl.DataFrame({"=head": cells})], tmp_path / "out.csv")
    safe = [f"'{cell}" for cell in cells[:6]] + cells[6:]
    assert pl.read_csv(tmp_path / "out.csv").to_dict(as_series=False) == {"'=head": safe}


def test_a_failure_leaves_an_earlier_result_as_it_was(tmp_path):
    def failing():
        yield FRAME
        raise Refusal("midway")

    (path := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(Refusal):
        write(failing(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("out.pdf", "use .csv"), ("out.parquet.gz", "leave out .gz"), ("no/out.csv", "cannot write")],
)
def test_an_output_that_cannot_be_written_says_why(tmp_path, name, cause):
    with pytest.raises(Refusal, match=cause):
        write([FRAME], tmp_path / name)
