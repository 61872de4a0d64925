"""A shard's inputs since its last snapshot, and that snapshot."""

from collections.abc import Iterator, Mapping

import lz4.frame
from xxhash import xxh3_64_intdigest

from motewatch.errors import Refusal
from motewatch.stream.processor import State
from motewatch_services.runtime.store import codec
from motewatch_services.runtime.store.base import Sql
from motewatch_services.runtime.store.marks import Marks

CHUNK = 2**18
SNAPSHOT_FORMAT = 1


class Journal:
    """Restoring `snapshots()` and then applying `replay()` gives the state at the last append."""

    def __init__(self, db: Sql, shard: str) -> None:
        self._db, self._shard, self._marks = db, shard, Marks(db, shard)
        last = db.value("SELECT max(position) FROM journal WHERE shard = ?", shard)
        self._position: int = max(last or 0, self._marks["snapshot"])
        self.unsaved_bytes = 0

    def append(self, entry: State, durable: bool) -> None:
        blob = codec.encode(entry)
        # JSON shrinks severalfold, for far less than it costs to write it.
        packed = lz4.frame.compress(blob, block_checksum=True)
        with self._db.transaction(durable):
            row = self._shard, self._position + 1, packed
            self._db.change("INSERT INTO journal VALUES (?, ?, ?)", [row])
        self._position += 1
        self.unsaved_bytes += len(blob)

    def replay(self) -> Iterator[State]:
        """The entries since the snapshot, which so count as unsaved."""
        for position in range(self._marks["snapshot"] + 1, self._position + 1):
            entry, size = self._entry(position)
            self.unsaved_bytes += size
            yield entry

    def newest_first(self) -> Iterator[State]:
        first = self._db.value("SELECT min(position) FROM journal WHERE shard = ?", self._shard)
        for position in range(self._position, (first or self._position + 1) - 1, -1):
            yield self._entry(position)[0]

    def save(self, states: Mapping[str, State | None], last: bool = False) -> None:
        """Snapshot the sites that changed (None removes one), and trim the journal.

        The entries since the previous snapshot stay, to tell a redelivery by, unless this is the
        `last` snapshot before a clean stop.
        """
        with self._db.transaction(durable=True):
            for site, state in states.items():
                wrapped = {"format": SNAPSHOT_FORMAT, "state": state}
                self._save_parts(site, [] if state is None else codec.split(wrapped))
            trimmed = self._position if last else self._marks["snapshot"]
            trim = "DELETE FROM journal WHERE shard = ? AND position <= ?"
            self._db.change(trim, [(self._shard, trimmed)])
            self._marks["snapshot"] = self._position
        self.unsaved_bytes = 0

    def snapshots(self) -> Iterator[tuple[str, State]]:
        for (site,) in self._db.rows(
            "SELECT DISTINCT site FROM snapshots WHERE shard = ?", self._shard
        ):
            try:
                saved = codec.join(self._load_parts(site))
            except (ValueError, TypeError, IndexError) as error:
                raise self.damaged(f"the snapshot of site {site!r}") from error
            if saved["format"] > SNAPSHOT_FORMAT:
                raise Refusal(f"{self._db.name} holds a snapshot from a newer motewatch")
            yield site, saved["state"]

    def damaged(self, what: str) -> Refusal:
        return Refusal(
            f"{what} in {self._db.name} is damaged; nothing was changed. "
            "Restore a backup, or move the store away to start afresh"
        )

    def _entry(self, position: int) -> tuple[State, int]:
        query = "SELECT entry FROM journal WHERE shard = ? AND position = ?"
        packed = self._db.value(query, self._shard, position)
        try:
            blob = lz4.frame.decompress(packed)
            return codec.decode(blob), len(blob)
        except Exception as error:
            raise self.damaged(f"entry {position} of the journal") from error

    def _digests(self, site: str) -> dict[tuple[int, int], int]:
        query = """SELECT part, chunk, digest FROM snapshots WHERE shard = ? AND site = ?
                   ORDER BY part, chunk"""
        return {(p, c): digest for p, c, digest in self._db.rows(query, self._shard, site)}

    def _save_parts(self, site: str, parts: list[codec.Part]) -> None:
        stored = self._digests(site)
        for part, content in enumerate(parts):
            for chunk, start in enumerate(range(0, len(content) or 1, CHUNK)):
                piece = content[start : start + CHUNK].data
                if stored.pop((part, chunk), None) != (digest := _digest(piece)):
                    self._db.change(
                        """INSERT INTO snapshots VALUES (?, ?, ?, ?, ?, ?)
                           ON CONFLICT (shard, site, part, chunk)
                           DO UPDATE SET digest = excluded.digest, bytes = excluded.bytes""",
                        [(self._shard, site, part, chunk, digest, piece)],
                    )
        self._db.change(
            "DELETE FROM snapshots WHERE shard = ? AND site = ? AND part = ? AND chunk = ?",
            [(self._shard, site, *place) for place in stored],
        )

    def _load_parts(self, site: str) -> list[bytearray]:
        parts: list[bytearray] = []
        query = (
            "SELECT bytes FROM snapshots WHERE shard = ? AND site = ? AND part = ? AND chunk = ?"
        )
        for (part, chunk), digest in self._digests(site).items():
            if chunk == 0:
                parts.append(bytearray())
            piece = self._db.value(query, self._shard, site, part, chunk)
            if _digest(piece) != digest:
                raise ValueError("a chunk does not match its digest")
            parts[part] += piece
        return parts


def _digest(piece: bytes | memoryview) -> int:
    return xxh3_64_intdigest(piece) >> 1  # SQL's integers are signed
