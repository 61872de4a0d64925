"""Stopping where a column looks like the time or an id, and was not read as one.

To go on would take rows as a second apart, or mix several nodes into one, without a word.
"""

from collections.abc import Collection, Iterator

import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files.columns import header
from motewatch_services.files.values.cells import holds_text, ids

SAMPLED_ROWS = 2000
"""Enough for each node of a large network to have several."""
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "elapsed", "seconds", "millis", "clock"}
_TIME_WORDS |= {"ms", "uptime"}
_DATE_OR_CLOCK = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{2,4}( |,|$)"
    r"|\d\d?:\d\d(:\d\d)?([.,]\d+)? ?([ap]m)?$)"
)
_UNIX_TIME = r"^1\d{9}(\d{3}){0,3}([.,]\d+)?$"
_ID_WORDS = {"id", "eui", "deveui", "mac", "addr", "address", "serial", "imei", "uuid", "uid"}
_NAME_WORDS = {"name", "node", "device", "sensor", "station", "room", "location", "site", "host"}
_RECEIVER_WORDS = {"gateway", "gw", "receiver", "rx", "anchor", "scanner", "base"}
# A status changes now and then. The id in a shared log changes from nearly each row to the next.
_TAKING_TURNS = 0.75
_MOSTLY = 0.9
"""The share of rows that must fit a pattern. The rest may be late, repeated or garbled."""


def check(
    cells: pl.DataFrame, lacking: Collection[str], unused: Collection[str], denied: Collection[str]
) -> None:
    """Refuse if an `unused` column seems to be a `lacking` one that the user has not `denied`."""
    for ours, name in _suspects(cells.head(SAMPLED_ROWS), lacking, unused):
        if ours in denied:
            continue
        what = {"time": "the time", "name": "the name of each value"}.get(ours, "an id")
        raise Refusal(
            f"the column {name} looks like {what}: add --column '{ours}={name}', "
            f"or --column {ours}= if the file has none"
        )


def _suspects(
    cells: pl.DataFrame, lacking: Collection[str], unused: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each of our `lacking` columns that an `unused` one seems to be, with the latter's name."""
    for name in unused if lacking else ():
        column, words = ids(cells[name]).drop_nulls(), header.words(name)
        if column.n_unique() < 2:
            continue
        if _like_times(column, words):
            if "time" in lacking:
                yield "time", name
        elif _like_ids(cells, column, words):
            roles = ("dst", "src") if words & _RECEIVER_WORDS else ("src", "dst", "node")
            if role := next((role for role in roles if role in lacking), None):
                yield role, name
            elif "name" in lacking and _tells_apart(cells, name):
                yield "name", name


def _like_times(column: pl.Series, words: set[str]) -> bool:
    """Dates or times of day; or numbers that run one way, and are named or sized like a time."""
    if _share(column.str.contains(_DATE_OR_CLOCK)) > _MOSTLY:
        return True
    steps = column.str.replace(",", ".").cast(pl.Float64, strict=False).diff().drop_nulls()
    one_way = max(_share(steps >= 0), _share(steps <= 0)) > _MOSTLY
    return one_way and (bool(words & _TIME_WORDS) or column.str.contains(_UNIX_TIME).all())


def _like_ids(cells: pl.DataFrame, column: pl.Series, words: set[str]) -> bool:
    """Whether the column seems to say which node or receiver each row is about."""
    if column.n_unique() > len(column) / 2:  # A column `id` that seldom repeats numbers the rows.
        return False
    known_ids = [name for name in ("src", "dst", "node") if name in cells]
    if known_ids and cells.n_unique([*known_ids, column.name]) == cells.n_unique(known_ids):
        return False  # It adds nothing, as a device's name adds nothing to its id.
    is_text, tells_apart = holds_text(column), _tells_apart(cells, column.name)
    if "src" in cells or "node" in cells:  # Then a column that changes may be a mere status.
        return tells_apart or (is_text and bool(words & _RECEIVER_WORDS))
    if is_text:
        named = bool(words & (_ID_WORDS | _NAME_WORDS | _RECEIVER_WORDS))
        return named or tells_apart or _share(column != column.shift()) > _TAKING_TURNS
    named = bool(words & _ID_WORDS) or (tells_apart and bool(words & _NAME_WORDS))
    return named and column.str.contains(r"^\d+$").all()


def _tells_apart(cells: pl.DataFrame, name: str) -> bool:
    """Whether many rows share their time and counter, and this column makes nearly all differ."""
    keys = [key for key in ("time", "seq", "src", "dst", "node") if key in cells]
    if not {"time", "seq"} & {*keys}:
        return False
    return cells.n_unique(keys) < _MOSTLY * cells.height < cells.n_unique([*keys, name])


def _share(tests: pl.Series) -> float:
    return int(tests.sum()) / max(tests.count(), 1)
