"""A private Mosquitto, with its configuration and its saved state in a folder of ours."""

import hashlib
import logging
import os
import secrets
import shutil
import subprocess
from base64 import b64encode
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from motewatch.errors import Refusal
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.runtime.ports import listen
from motewatch_services.settings import Settings
from motewatch_services.stack.brokers.saving import SavedState
from motewatch_services.stack.brokers.sessions import RESTARTED, ServiceSession, subscribe
from motewatch_services.stack.supervisor import become, tethered

log = logging.getLogger(__name__)

SYSTEM_FOLDERS = "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"
"""Packages install Mosquitto here, which is seldom on a user's PATH."""
CONFIGURATION, LOG = "mosquitto.conf", "mosquitto.log"


def find() -> str | None:
    return shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), *SYSTEM_FOLDERS]))


def serve(
    program: str, settings: Settings, folder: Path, sessions: Sequence[ServiceSession]
) -> None:
    """Make the sessions, and then turn this child process into Mosquitto."""
    folder.mkdir(mode=0o700, exist_ok=True)
    _prepare(program, settings, folder, sessions)
    _configure(settings, folder, settings.broker_hosts, settings.broker_port)
    become([program, "-c", CONFIGURATION], folder, folder / LOG)


def _prepare(
    program: str, settings: Settings, folder: Path, sessions: Sequence[ServiceSession]
) -> None:
    """Make the services' sessions, in a short run of Mosquitto on a port that no device knows."""
    saved = SavedState(folder)
    discard_queues = saved.spent
    with listen("127.0.0.1", 0, "--broker-port") as spare:
        address = replace(settings.address, port=spare.getsockname()[1])
    _configure(settings, folder, [address.host], address.port)
    command = tethered([program, "-c", CONFIGURATION])
    with (
        (folder / LOG).open("wb") as errors,
        subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stderr=errors) as broker,
        closing(Connection(address)) as publisher,
    ):
        while not publisher.ready and broker.poll() is None:
            publisher.receive(0.02)
        if publisher.ready:
            for session in sessions:
                subscribe(address, session, discard_queues)
            publisher.publish(RESTARTED.topic, RESTARTED.payload)
            return
    complaint = (folder / LOG).read_text(errors="replace").strip().rpartition("\n")[2]
    if "database" not in complaint or not saved.file.exists():
        raise Refusal(f"Mosquitto does not start ({complaint}); try the broker_program amqtt")
    aside = saved.file.replace(saved.file.with_suffix(".unreadable"))
    log.warning("Mosquitto cannot read its saved state, which is now in %s", aside)
    _prepare(program, settings, folder, sessions)


def _configure(settings: Settings, folder: Path, hosts: Sequence[str], port: int) -> None:
    address = settings.address
    if address.user and address.password:
        (passwords := folder / "passwords").touch(mode=0o600)
        passwords.write_text(f"{address.user}:{_hashed(address.password)}\n")
    (folder / CONFIGURATION).write_text(configuration(hosts, port, bool(address.password)))


def configuration(hosts: Sequence[str], port: int, has_password: bool) -> str:
    """The shipped configuration, adapted to a private broker that runs in its own folder."""
    own = [
        *(f"listener {port} {host}".strip() for host in hosts),
        f"allow_anonymous {str(not has_password).lower()}",
        "persistence_location ./",
        "autosave_interval 0",  # `saving` decides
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
