"""The system's Chromium, and a running motewatch for it to look at."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import quote

import httpx
import psutil
from playwright.sync_api import sync_playwright

from motewatch_services import workers
from tests.support.processes import MOTEWATCH, Process, free_port, until

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the dashboard's tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


class Stack(Process):
    """`motewatch run` or `motewatch demo`, on free ports."""

    def __init__(self, folder, *words):
        self.folder, self.port, self.broker_port = folder, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        flags = "--data", folder / "data", "--port", self.port, "--broker-port", self.broker_port
        # A process for each service, so that a test can kill one alone.
        variables = os.environ | {"MOTEWATCH_SEPARATE_WORKERS": "true"}
        super().__init__([*MOTEWATCH, *words, *flags], folder / "stack.log", env=variables)

    def __enter__(self):
        try:
            until(lambda: "is running" in self.output or self.popen.poll() is not None, 240)
            assert self.popen.poll() is None, self.output
            until(self._is_online, 400, every=0.5)
        except AssertionError:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def _is_online(self):
        services = httpx.get(f"{self.url}health", timeout=60).json()["services"]
        return all(services.get(name, {}).get("state") == "online" for name in workers.NAMES)

    def address(self, *levels):
        """Of a view of the dashboard."""
        return f"{self.url}#/{_path(levels)}"

    def get(self, *levels, **query):
        """The REST API's answer, or an empty one if there is no such thing yet."""
        reply = httpx.get(f"{self.url}api/sites/{_path(levels)}", params=query, timeout=60)
        return {} if reply.status_code == 404 else reply.raise_for_status().json()

    def post(self, site, kind, body):
        url = f"{self.url}api/sites/{_path([site, kind])}"
        httpx.post(url, json=body, timeout=60).raise_for_status()

    def child(self, name):
        """The supervised process with `name` among its words."""
        children = psutil.Process(self.popen.pid).children()
        return next(child for child in children if name in " ".join(child.cmdline()).split())


def _path(levels):
    return "/".join(quote(level, safe="") for level in levels)
