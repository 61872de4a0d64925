"""A private Mosquitto, with its configuration and its saved state in a folder of ours."""

import ctypes
import hashlib
import logging
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from motewatch.errors import Refusal
from motewatch.messages.outputs import Status
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.service import HEARTBEAT, stop_signal
from motewatch_services.settings import Settings
from motewatch_services.stack.brokers.probe import round_trip
from motewatch_services.stack.brokers.sessions import RESTARTED, ServiceSession, subscribe

log = logging.getLogger(__name__)

SYSTEM_FOLDERS = "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"
"""Packages install Mosquitto here, which is seldom on a user's PATH."""
CHECK_EVERY = 2.0
"""Seconds between looks at whether a service has input waiting in the broker."""
BEHIND_SECONDS = 5.0
"""A service whose input or status is later than this is behind. A shorter delay is just a burst."""
ROUTINE_SAVE_SECONDS = 6 * 3600
"""Between saves while no input waits. These keep the user's own sessions and retained messages."""
LOG = "mosquitto.log"
_PR_SET_PDEATHSIG = 1


def find() -> str | None:
    return shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), *SYSTEM_FOLDERS]))


def serve(
    program: str, settings: Settings, folder: Path, sessions: Sequence[ServiceSession]
) -> None:
    """Serve until SIGINT or SIGTERM, or until Mosquitto ends."""
    stop = stop_signal()
    folder.mkdir(mode=0o700, exist_ok=True)
    # This file exists while the last save is one that was made with every service caught up.
    # The few messages that such a save holds were taken a moment later, and must not come again.
    spent = folder / "saved-queues-are-spent"
    _prepare(program, settings, folder, sessions, discard_queues=spent.exists())
    spent.unlink(missing_ok=True)
    services, saves = {session.service for session in sessions}, SavePolicy(time.monotonic())
    with _running(program, settings, folder, settings.broker_hosts, settings.broker_port) as broker:
        while not stop.wait(CHECK_EVERY) and broker.poll() is None:
            if (statuses := round_trip(settings)) is None:
                continue
            behind = any(_is_behind(statuses, service) for service in services)
            if saves.is_due(time.monotonic(), behind):
                if behind:
                    spent.unlink(missing_ok=True)
                else:
                    spent.touch()
                broker.send_signal(signal.SIGUSR1)
    if broker.returncode:
        raise Refusal(f"Mosquitto ended with code {broker.returncode}; see {folder / LOG}")
    spent.unlink(missing_ok=True)  # it saves as it stops


class SavePolicy:
    """When Mosquitto should save. Each save rewrites all of its state, which wears an SD card.

    A service puts its input on its own disk at once. So the broker has something to keep only
    while a service is behind, and one more save afterwards clears that from the broker's file.
    """

    def __init__(self, now: float) -> None:
        self._saved = now
        self._behind_since: float | None = now

    def is_due(self, now: float, behind: bool) -> bool:
        if behind:
            self._behind_since = now if self._behind_since is None else self._behind_since
            # A service that stays away for days must not cause a save every few seconds.
            due = now - self._saved >= (now - self._behind_since) / 4
        else:
            due = self._behind_since is not None or now - self._saved >= ROUTINE_SAVE_SECONDS
            self._behind_since = None
        if due:
            self._saved = now
        return due


def _is_behind(statuses: Mapping[str, Status], service: str) -> bool:
    status = statuses.get(service)
    if status is None or status.state != "online":
        return True
    overdue = time.time() - (status.time or 0) - HEARTBEAT
    return max(status.lag or 0, overdue) > BEHIND_SECONDS


def _prepare(
    program: str,
    settings: Settings,
    folder: Path,
    sessions: Sequence[ServiceSession],
    discard_queues: bool,
) -> None:
    """Make the services' sessions, in a short run of Mosquitto on a port that no device knows."""
    with listen("127.0.0.1", 0, "--broker-port") as spare:
        address = replace(settings.address, port=spare.getsockname()[1])
    with (
        _running(program, settings, folder, [address.host], address.port) as broker,
        closing(Connection(address)) as publisher,
    ):
        while not publisher.ready and broker.poll() is None:
            publisher.receive(0.02)
        if publisher.ready:
            for session in sessions:
                subscribe(address, session, discard_queues)
            publisher.publish(RESTARTED.topic, RESTARTED.payload)
            return
    complaint, saved = _last_complaint(folder), folder / "mosquitto.db"
    if "database" not in complaint or not saved.exists():
        raise Refusal(f"Mosquitto does not start ({complaint}); try the broker_program amqtt")
    aside = saved.replace(saved.with_suffix(".unreadable"))
    log.warning("Mosquitto cannot read its saved state, which is now in %s", aside)
    _prepare(program, settings, folder, sessions, discard_queues)


def _last_complaint(folder: Path) -> str:
    return (folder / LOG).read_text(errors="replace").strip().rpartition("\n")[2]


@contextmanager
def _running(
    program: str, settings: Settings, folder: Path, hosts: Sequence[str], port: int
) -> Iterator[subprocess.Popen[bytes]]:
    address = settings.address
    if address.user and address.password:
        (passwords := folder / "passwords").touch(mode=0o600)
        passwords.write_text(f"{address.user}:{_hashed(address.password)}\n")
    (folder / "mosquitto.conf").write_text(configuration(hosts, port, bool(address.password)))
    # Linux can stop Mosquitto when we are killed. Otherwise it would keep the port for ever.
    die_with_us = None
    if sys.platform == "linux":
        die_with_us = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGTERM)
    command = [program, "-c", "mosquitto.conf"]
    with (
        (folder / LOG).open("wb") as errors,
        subprocess.Popen(command, cwd=folder, stderr=errors, preexec_fn=die_with_us) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def configuration(hosts: Sequence[str], port: int, has_password: bool) -> str:
    """The shipped configuration, adapted to a private broker that runs in its own folder."""
    own = [
        *(f"listener {port} {host}".strip() for host in hosts),
        f"allow_anonymous {str(not has_password).lower()}",
        "persistence_location ./",
        "autosave_interval 0",  # `SavePolicy` decides
        "log_type error",
        "user root",  # when started by root, it would otherwise lose access to the folder
    ]
    if has_password:
        own.append("password_file passwords")
    replaced = ("#", *(line.split()[0] for line in own))
    shipped = (files("motewatch_config") / "mosquitto.conf").read_text().splitlines()
    return "\n".join(
        [*(line for line in shipped if line and not line.startswith(replaced)), *own, ""]
    )


def _hashed(password: str) -> str:
    """As `mosquitto_passwd` writes it: salted PBKDF2 with SHA-512."""
    salt, rounds = secrets.token_bytes(12), 1000
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds)
    return f"$7${rounds}${b64encode(salt).decode()}${b64encode(digest).decode()}"
