"""The Dockerfile and the compose file, as far as they can be tried with no Docker engine."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.processes import Process, accepts, free_port, until

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def instructions(name):
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith(f"{name} ")]


@pytest.mark.parametrize("file", ["docker-compose.yml", "docker-compose.cluster.yml"])
def test_compose_accepts_the_file_and_what_it_mounts_exists(file):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    passwords = os.environ | {"RABBITMQ_PASSWORD": "a", "POSTGRES_PASSWORD": "b"}
    subprocess.run([*command, "-f", file, "config", "-q"], cwd=ROOT, env=passwords, check=True)
    for service in yaml.safe_load((ROOT / file).read_text())["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        mounted = [volume.partition(":")[0] for volume in service["volumes"]]
        assert all((ROOT / path).is_file() for path in mounted if path.startswith("."))


@pytest.fixture
def image():
    """The package installed from only what the Dockerfile copies. Its dependencies are ours."""
    with tempfile.TemporaryDirectory() as scratch:
        (image := Path(scratch)).chmod(0o755)
        (source := image / "src").mkdir()
        for *paths, target in instructions("COPY"):
            for path in (ROOT / path for path in paths):
                if path.is_dir():
                    shutil.copytree(path, source / target, ignore=lambda *_: ["__pycache__"])
                else:
                    shutil.copy(path, source / target)
        (pip,) = (words for words in instructions("RUN") if words[0] == "pip")
        alone = "--quiet", "--no-deps", "--target", image / "install"
        subprocess.run([sys.executable, "-m", *pip, *alone], cwd=source, check=True)
        shutil.rmtree(source)
        (image / "data").mkdir()
        (image / "data").chmod(0o777)
        yield image


def test_each_service_works_with_its_own_command_and_environment(image, mosquitto, tmp_path):
    port, ((user,),), (variables,) = free_port(), instructions("USER"), instructions("ENV")
    ours = {name: service for name, service in SERVICES.items() if "build" in service}
    become = []
    if os.geteuid() == 0:
        # It may read, since Python itself can be under root's home, but it may not write.
        uid, gid = user.split(":")
        reader = "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"
        become = ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", *reader]

    def environment(service):
        given = dict(pair.split("=") for pair in variables) | service["environment"]
        given = {name: "" if value.endswith(":-}") else value for name, value in given.items()}
        local = {"mosquitto:1883": f"127.0.0.1:{mosquitto.port}", "0.0.0.0": "127.0.0.1"}
        for theirs, here in (local | {"/data": str(image / "data")}).items():
            given = {name: value.replace(theirs, here) for name, value in given.items()}
        path = f"{image}/install/bin:{os.environ['PATH']}"
        return given | {"PATH": path, "PYTHONPATH": f"{image}/install", "MOTEWATCH_PORT": str(port)}

    def healthy(service):
        check = [*become, *service["healthcheck"]["test"][1:]]
        return not subprocess.run(check, env=environment(service), capture_output=True).returncode

    def first(kind, field):
        items = httpx.get(f"http://127.0.0.1:{port}/api/sites/demo/{kind}", timeout=60).json()
        return any(item[field] for item in items["items"])

    probe = [
        word.replace("1883", str(mosquitto.port))
        for word in SERVICES["mosquitto"]["healthcheck"]["test"][1:]
    ]
    subprocess.run(probe, check=True)
    assert not healthy(ours["links"])
    (compile_all,) = (words for words in instructions("RUN") if words[0] == "python")
    build = [*become, sys.executable, *compile_all[1:]]
    subprocess.run(build, env=environment(ours["links"]), cwd=image / "data", check=True)
    assert len(list((image / "data/numba").rglob("links-*.compiled"))) == 1
    with ExitStack() as cleanup:
        processes = []
        for name, service in ours.items():
            command = [*become, "motewatch", *service["command"]]
            options = {"env": environment(service), "cwd": image / "data"}
            processes.append(Process(command, tmp_path / f"{name}.log", **options))
            cleanup.callback(processes[-1].stop)
            until(lambda service=service: healthy(service))
        until(lambda: accepts(port))
        shown = {"links": "prr_forecast", "positions": "error_m", "fused": "values"}
        for kind, field in (shown | {"outliers": "kind", "alerts": "rule"}).items():
            until(lambda kind=kind, field=field: first(kind, field), 300, every=1)
        assert httpx.get(f"http://127.0.0.1:{port}/").status_code == 200
    assert [process.popen.returncode for process in processes] == [0] * len(ours)
    assert not any("Traceback" in process.output for process in processes)
    assert any((image / "data/numba").rglob("*.nbc"))
    assert not any((image / "install").rglob("*.nbc"))
