"""A long history in a real network's own format, replayed into a running motewatch."""

import json

from motewatch_simulator.trace import simulate
from tests.support.processes import run, until

SEED = 1


class Recording:
    """The site is named after its scenario. `trace` has the truth."""

    def __init__(self, stack, scenario, source, days, **options):
        self.trace = simulate(scenario, SEED, days, **options)
        self.nodes = {node["node"]: node for node in self.trace.nodes.iter_rows(named=True)}
        # No network's messages name its gateways, so their operator does.
        gateways = self.trace.nodes.filter(role="gateway")
        stack.post(scenario, "devices", gateways.select("node", "name").to_dicts())
        path = stack.folder / f"{scenario}.jsonl"
        with path.open("w") as file:
            for message in self.trace.messages().iter_rows(named=True):
                print(json.dumps(message), file=file)
        where = "--site", scenario, "--broker-port", stack.broker_port
        replay = run("replay", path, "--source", source, "--speed", 0, *where)
        assert replay.returncode == 0, replay.stderr
        end = self.trace.frames["readings"]["time"].max()
        for results in "sensors", "nodes":
            until(lambda: stack.get(scenario, results, since=end - 60)["total"], every=0.5)  # noqa: B023

    def planted(self, kind):
        """The longest incident of this kind, with its subject's `name`."""
        found = self.trace.incidents.filter(kind=kind).rows(named=True)
        longest = max(found, key=lambda one: (one["until"] or float("inf")) - one["since"])
        return longest | {"name": self.nodes.get(longest["subject"], {}).get("name")}
