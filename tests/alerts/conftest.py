import threading
from http.server import ThreadingHTTPServer

import pytest

from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.results import Results
from motewatch_services.workers.alerts import JOB
from motewatch_services.workers.outlets import notifications, webhook
from tests.alerts.receiver import Receiver
from tests.alerts.site import Site
from tests.support.processes import free_port


@pytest.fixture
def receiver():
    server = ThreadingHTTPServer(("127.0.0.1", free_port()), Receiver)
    server.requests, server.answers, server.awake = [], {}, threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.taken = lambda: [body for _, answer, body, _ in server.requests if answer == 200]
    server.rule = lambda body: True
    server.awake.set()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.awake.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def results(tmp_path, monkeypatch):
    """An alerts worker's store, whose outlets hardly wait."""
    monkeypatch.setattr(webhook, "FIRST_BACK_OFF", 0.01)
    monkeypatch.setattr(notifications, "GATHERING", 0.01)
    monkeypatch.setattr(notifications, "PAUSE", 0.01)
    with writing(tmp_path, "alerts") as db:
        yield Results(db, "alerts/0", JOB.messages, 1e6)


@pytest.fixture
def tell(results):
    """`tell(site, *messages)` has the alerts job take them, and stores what it gives."""
    sites = {}

    def tell(name, *messages):
        site = sites.setdefault(name, Site())
        site.keep = lambda outputs: results.store([(name, outputs)]) and []
        site.send(*messages)

    return tell
