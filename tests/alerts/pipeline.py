"""The real workers' processors and the alerts job, joined by JSON as on a broker."""

from pydantic_core import to_json

from motewatch.alerts.parsing import parse
from motewatch_services import workers
from motewatch_services.settings import SiteSettings
from motewatch_simulator.simulator import Simulator
from tests.alerts.site import Site

JOBS = ("links", "outliers", "positions")


class Workers:
    """The processors of some jobs, whose transitions go to the alerts job of `site`."""

    def __init__(self, jobs=JOBS):
        jobs = map(workers.job, jobs)
        self.processors = [(job.build(SiteSettings()), job.inputs + job.borrowed) for job in jobs]
        self.site = Site()

    def take(self, kind, rows):
        if kind == "devices":
            self.site.keep(self.site.processor.process(kind, rows))
        for processor, kinds in self.processors:
            if kind in kinds:
                self._pass_on(processor.process(kind, rows))

    def tick(self, idle):
        for processor, _ in self.processors:
            self._pass_on(processor.tick(idle))
            if task := processor.task():
                self._pass_on(processor.finish(task()))

    def _pass_on(self, outputs):
        if "transitions" in outputs:
            payloads = list(map(to_json, outputs["transitions"].to_dicts()))
            parsed = parse("transitions", payloads, [self.site.now] * len(payloads))
            assert not parsed.rejected
            self.site.keep(self.site.processor.process("transitions", parsed.rows))


class Pipeline(Workers):
    """Runs a scenario at `speed` simulated seconds a second, `age` seconds after its date."""

    def __init__(self, scenario, seed, jobs=JOBS, speed=1.0, age=0.0):
        super().__init__(jobs)
        self.simulator, self.speed = Simulator(scenario, seed), speed
        self.site.now = self.simulator.start + age

    @property
    def told(self):
        return [(alert["state"], alert["rule"], alert["subject"]) for alert in self.site.alerts]

    def run(self, seconds, step):
        for _ in range(round(seconds / step)):
            self.site.wait(step / self.speed)
            for kind, rows in self.simulator.advance(step).items():
                self.take(kind, rows)
            self.tick(0.0)
        return self

    def wait(self, seconds, step):
        """The input has ended."""
        for _ in range(round(seconds / step)):
            self.site.wait(step)
            self.tick(step)
        return self
