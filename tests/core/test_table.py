import numpy as np
import polars as pl
import pytest

from motewatch.stream.records import Record
from motewatch.stream.table import SEPARATOR, PairIndex, Table


class Row(Record):
    x: int


class Pairs:
    def __init__(self, limit=10**6):
        self.table, self.asked = Table(Row, limit), 0
        self.index = PairIndex(self.table)

    def look_up(self, first, second):
        self.asked += len(first)
        return self.table.lookup((first + SEPARATOR + second).to_list())

    def check(self, first, second):
        found = self.index.find(first, second, self.look_up).tolist()
        assert found == [self.table.index.get(id, -1) for id in first + SEPARATOR + second]


@pytest.mark.parametrize("limit", [0, 50, 10**6])
@pytest.mark.parametrize("all_collide", [False, True])
def test_it_answers_as_the_table_does_while_rows_change_hands(limit, all_collide, monkeypatch):
    if all_collide:
        monkeypatch.setattr(PairIndex, "_slot", lambda _, first, __: np.zeros(len(first), int))
    pairs, random = Pairs(limit), np.random.default_rng(0)
    for size in [3, 500, 500, 20_000, 500] * 2:
        pairs.check(*(pl.Series(random.integers(0, 30, size)).cast(pl.String) for _ in range(2)))
        if size > 500:
            pairs.table.forget(np.array(list(pairs.table.index.values())[::3], int))


def test_a_long_batch_is_looked_up_mostly_where_it_is_new():
    pairs, names = Pairs(), pl.Series(np.arange(200_000) % 700).cast(pl.String)
    pairs.check(names, names)
    assert pairs.asked < len(names) / 5


@pytest.mark.parametrize("asked", [3, 300])
def test_a_column_of_ids_follows_the_table(asked):
    table, random = Table(Row, 1000), np.random.default_rng(0)
    for turn in range(4):
        added = table.lookup([f"{turn}-{at}" for at in range(100)])
        for gone in added[:0], added[:30]:
            table.forget(gone)
            rows = np.append(random.integers(0, len(table.ids), asked), -1)
            assert table.column("node", rows).to_list() == [*table.names(rows[:-1]), None]
