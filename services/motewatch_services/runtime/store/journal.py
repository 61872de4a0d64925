"""A shard's inputs in order, from a little before its last snapshot."""

from collections.abc import Iterator

import lz4.frame

from motewatch.stream.processor import State
from motewatch_services.runtime.store import codec
from motewatch_services.runtime.store.base import Sql, damaged
from motewatch_services.runtime.store.marks import Marks

KEPT_ROWS, KEPT_BYTES = 5000, 2**25
"""Up to this much of the journal outlasts a snapshot, to recognise a redelivered message by."""


class Journal:
    """Restoring the snapshots and then applying `replay()` gives the state at the last entry.

    Each row, at its `position`, holds an entry and those that were held back before it.
    """

    def __init__(self, db: Sql, shard: str) -> None:
        self._db, self._shard, self._marks = db, shard, Marks(db, shard)
        last = db.value("SELECT max(position) FROM journal WHERE shard = ?", shard)
        self.position: int = max(last or 0, self._marks["snapshot"])
        self.held: list[State] = []
        self.unsaved_bytes = 0
        """Written since the snapshot, by this process."""

    @property
    def unsaved_rows(self) -> int:
        return self.position - self._marks["snapshot"]

    def append(self, entry: State, durable: bool) -> None:
        self.hold(entry)
        self.flush(durable)

    def hold(self, entry: State) -> None:
        """Add an entry that a crash may lose, for as long as nothing stored follows from it."""
        self.held.append(entry)

    def flush(self, durable: bool = False) -> None:
        if not self.held:
            return
        pieces = codec.pieces(self.held[0] if len(self.held) == 1 else {"entries": self.held})
        # JSON shrinks severalfold, for far less than it costs to write it.
        size, packer = sum(map(len, pieces)), lz4.frame.LZ4FrameCompressor(block_checksum=True)
        packed = b"".join([packer.begin(size), *map(packer.compress, pieces), packer.flush()])
        row = self._shard, self.position + 1, packed
        with self._db.transaction(durable):
            self._db.change("INSERT INTO journal VALUES (?, ?, ?)", [row])
        self.position, self.held = self.position + 1, []
        self.unsaved_bytes += size

    def rows(self) -> Iterator[tuple[int, list[State]]]:
        """The position and the entries of each row since the snapshot."""
        for position in range(self._marks["snapshot"] + 1, self.position + 1):
            yield position, self._entries(position)

    def replay(self) -> Iterator[State]:
        """Every entry since the snapshot."""
        for _, entries in self.rows():
            yield from entries
        yield from self.held

    def newest_first(self) -> Iterator[State]:
        yield from reversed(self.held)
        for position in range(self.position, self._oldest_kept() - 1, -1):
            yield from reversed(self._entries(position))

    def trim(self) -> None:
        """No entry so far will have to be replayed: a snapshot, say, holds what they did."""
        with self._db.transaction():
            self.flush()
            trim = "DELETE FROM journal WHERE shard = ? AND position < ?"
            self._db.change(trim, [(self._shard, self._oldest_kept())])
            self._marks["snapshot"] = self.position
        self.unsaved_bytes = 0

    def _oldest_kept(self) -> int:
        query = """SELECT position, length(entry) FROM journal WHERE shard = ?
                   ORDER BY position DESC LIMIT ?"""
        oldest, size = self.position + 1, 0
        for position, length in self._db.rows(query, self._shard, KEPT_ROWS):
            if size >= KEPT_BYTES:
                break
            oldest, size = position, size + length
        return oldest

    def _entries(self, position: int) -> list[State]:
        query = "SELECT entry FROM journal WHERE shard = ? AND position = ?"
        packed = self._db.value(query, self._shard, position)
        try:
            row = codec.decode(lz4.frame.decompress(packed))
        except Exception as error:
            raise damaged(self._db, f"entry {position} of the journal") from error
        entries: list[State] = row.get("entries", [row])
        return entries
