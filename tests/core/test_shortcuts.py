import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.stream.shortcuts import Shortcuts
from motewatch.stream.table import Table

ids = st.integers(0, 12).map(str)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.tuples(ids, ids), max_size=60), max_size=8), st.integers(0, 200))
def test_it_answers_as_the_table_does_and_asks_nothing_twice_running(batches, limit):
    shortcuts, table, asked = Shortcuts(), Table(np.dtype([("x", "i8")]), limit), []

    def look_up(first, second):
        asked.extend(rows := table.lookup((first + "/" + second).to_list()))
        return rows

    for pairs in batches:
        first, second = pl.DataFrame(pairs, {"a": pl.String, "b": pl.String}, orient="row")
        found = shortcuts.find(first, second, look_up).tolist()
        assert found == [table.index.get("/".join(pair), -1) for pair in pairs]
        shortcuts.find(first, second, look_up)  # after growing, it learns some rows again
        asked.clear()
        assert shortcuts.find(first, second, look_up).tolist() == found
        assert set(asked) <= {-1}


def test_a_long_batch_is_looked_up_only_where_it_is_new():
    numbers, asked = np.arange(100_000) % 7 + 7 * (np.arange(100_000) > 90_000), []

    def look_up(first, _):
        asked.extend(first)
        return first.cast(pl.Int64).to_numpy()

    names = pl.Series(numbers).cast(pl.String)
    assert (Shortcuts().find(names, names, look_up) == numbers).all()
    assert len(asked) < len(numbers) / 3
