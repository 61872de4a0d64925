"""Each site's state as of one position in the journal, in chunks."""

import lz4.frame
from xxhash import xxh3_64_intdigest

from motewatch.errors import Refusal
from motewatch.stream.processor import State
from motewatch_services.runtime.store import codec
from motewatch_services.runtime.store.base import Sql, damaged

CHUNK_BYTES = 2**18
SNAPSHOT_FORMAT = 1

_OWN = "FROM snapshots WHERE shard = ? AND site = ?"


class Snapshots:
    def __init__(self, db: Sql, shard: str) -> None:
        self._db, self._shard = db, shard

    def sites(self) -> list[str]:
        query = "SELECT DISTINCT site FROM snapshots WHERE shard = ?"
        return [site for (site,) in self._db.rows(query, self._shard)]

    def load(self, site: str) -> State | None:
        try:
            if not (parts := self._parts(site)):
                return None
            saved = codec.join(parts)
        except (ValueError, TypeError, IndexError, RuntimeError) as error:  # the last is lz4's
            raise self.damaged(site) from error
        if saved["format"] > SNAPSHOT_FORMAT:
            raise Refusal(f"{self._db.name} holds a snapshot from a newer motewatch")
        state: State = saved["state"]
        return state

    def save(self, site: str, state: State | None) -> None:
        """Inside a transaction. Only the chunks that changed are written. None removes the site."""
        parts = [] if state is None else codec.split({"format": SNAPSHOT_FORMAT, "state": state})
        stored = self._digests(site)
        for part, content in enumerate(parts):
            for chunk, start in enumerate(range(0, len(content) or 1, CHUNK_BYTES)):
                piece = content[start : start + CHUNK_BYTES].data
                if stored.pop((part, chunk), None) != (digest := _digest(piece)):
                    self._db.change(
                        """INSERT INTO snapshots VALUES (?, ?, ?, ?, ?, ?, 1)
                           ON CONFLICT (shard, site, part, chunk) DO UPDATE
                           SET digest = excluded.digest, bytes = excluded.bytes, compressed = 1""",
                        [(self._shard, site, part, chunk, digest, lz4.frame.compress(piece))],
                    )
        gone = [(self._shard, site, *place) for place in stored]
        self._db.change(f"DELETE {_OWN} AND part = ? AND chunk = ?", gone)

    def damaged(self, site: str) -> Refusal:
        return damaged(self._db, f"the snapshot of site {site!r}")

    def _digests(self, site: str) -> dict[tuple[int, int], int]:
        query = f"SELECT part, chunk, digest {_OWN} ORDER BY part, chunk"
        return {(p, c): digest for p, c, digest in self._db.rows(query, self._shard, site)}

    def _parts(self, site: str) -> list[bytearray]:
        parts: list[bytearray] = []
        query = f"SELECT bytes, compressed {_OWN} AND part = ? AND chunk = ?"
        for (part, chunk), digest in self._digests(site).items():
            if chunk == 0:
                parts.append(bytearray())
            ((stored, compressed),) = self._db.rows(query, self._shard, site, part, chunk)
            piece = lz4.frame.decompress(stored) if compressed else stored
            if _digest(piece) != digest:
                raise ValueError("a chunk does not match its digest")
            parts[part] += piece
        return parts


def _digest(piece: bytes | memoryview) -> int:
    return xxh3_64_intdigest(piece) >> 1  # SQL's integers are signed
