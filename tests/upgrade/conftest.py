import signal
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from motewatch_services import workers
from motewatch_services.runtime.store import schema
from tests.runtime.rig import Worker

collect_ignore = ["make_format_1.py"]  # it imports the release, not today's code

TABLES = "marks", "journal", "snapshots", "latest", "tallies", "retired", "events", "history"


@pytest.fixture
def released(tmp_path):
    """The data folder that 39d2161 wrote, and its `answers.json`."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture(scope="session")
def postgres():
    from tests.cluster.servers import PostgreSQL

    with tempfile.TemporaryDirectory(prefix="motewatch-upgrade-") as folder:
        Path(folder).chmod(0o711)
        server = PostgreSQL(Path(folder, "postgres"))
        yield server
        server.stop(signal.SIGQUIT)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)])
def upgraded(request, released, monkeypatch):
    """`upgraded(job)` starts today's worker on the released store."""
    started = []

    def in_sqlite(job):
        return Worker(job, released)

    def in_postgresql(job):
        from motewatch_services.runtime.cluster.postgres import Postgres

        url = request.getfixturevalue("postgres").url()

        def open_store():
            db = Postgres(url, "test")
            db.open(job)
            return closing(db)

        with closing(Postgres(url, "test")) as db:
            for name in () if started else workers.NAMES:
                db.script(f"DROP SCHEMA IF EXISTS motewatch_{name} CASCADE")
        with monkeypatch.context() as then:
            then.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
            with open_store() as db:
                copy_rows(released / f"{job}.db", db)
        return Worker(job, released, open_store, broker="amqp://localhost", store=url)

    def upgraded(job):
        started.append((in_sqlite if request.param == "sqlite" else in_postgresql)(job))
        return started[-1]

    yield upgraded
    for worker in started:
        worker.kill()


def copy_rows(path, db):
    """Format 1 has the same tables, with the same rows, in both databases."""
    with closing(sqlite3.connect(path)) as source, db.transaction():
        for table in TABLES:
            if rows := source.execute(f"SELECT * FROM {table}").fetchall():
                db.change(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
