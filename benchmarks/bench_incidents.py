"""How well the town's and the home's incidents are found, on seeds kept from tuning."""

from collections import defaultdict

from benchmarks.harness import Figure
from motewatch.alerts.wording import duration
from tests.alerts.planted import score

SEEDS = range(100, 105)


def measure():
    runs = [(score("town", seed, 30), score("home", seed, 7)) for seed in SEEDS]
    for place, outcomes in zip(("town", "home"), zip(*runs, strict=True), strict=True):
        kinds = defaultdict(list)
        for outcome in outcomes:
            for kind, delay, in_time in outcome.delays:
                kinds[kind].append((delay, in_time))
            for planted in outcome.missed + outcome.repeated:
                kinds[planted["kind"]].append((None, False))
        for kind, results in sorted(kinds.items()):
            delays = [max(delay, 0) for delay, _ in results if delay is not None]
            detail = f"{len(delays)} of {len(results)} once, within {duration(max(delays or [0]))}"
            share = 100 * sum(in_time for _, in_time in results) / len(results)
            yield Figure(f"{place}: {kind}, once and in time", share, "%", 100, detail=detail)
    false = [len(town.false) + len(home.false) for town, home in runs]
    name = "False incidents above info in a town's month and a home's week, worst seed"
    yield Figure(name, max(false), "", at_most=5, detail=f"By seed: {false}")
