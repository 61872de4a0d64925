from contextlib import ExitStack

import httpx
import pytest

from tests.support.processes import MOTEWATCH, Process, free_port, until


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """`motewatch run` on its embedded broker."""
    folder, port, broker_port = tmp_path_factory.mktemp("run"), free_port(), free_port()
    (folder / "plan.png").write_bytes(b"a plan")
    (config := folder / "motewatch.toml").write_text(
        f"metrics_limit = 5\n[sites.hall]\nfloor_plan = '{folder}/plan.png'\n"
        "floor_plan_box = [0, 0, 4, 3]\nlinks.window = 20\n"
    )
    flags = "--data", folder, "--port", port, "--broker-port", broker_port, "--config", config
    with ExitStack() as cleanup:
        process = Process([*MOTEWATCH, "run", *flags], folder / "run.log")
        cleanup.callback(process.stop)
        until(lambda: "Dashboard" in process.output or process.popen.poll() is not None)
        process.port, process.broker_port, process.data = port, broker_port, folder
        process.web = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)
        cleanup.enter_context(process.web)
        yield process
        print(process.output)


@pytest.fixture(scope="module")
def web(stack):
    return stack.web
