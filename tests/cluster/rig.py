"""One installation on the shared servers: its own prefix, queues and database."""

import json
import os
import secrets
import signal
import threading
from contextlib import closing, contextmanager

import httpx

from motewatch_services import workers
from motewatch_services.runtime.cluster.layout import Layout, priority
from motewatch_services.runtime.mqtt import Connection
from motewatch_services.settings.rabbit import Rabbit
from tests.support import traffic
from tests.support.processes import MOTEWATCH, Process, accepts, free_port, until


class Rig:
    def __init__(self, rabbit, postgres, folder, queues=4):
        self.rabbit, self.postgres, self.folder = rabbit, postgres, folder
        self.prefix = f"net{secrets.token_hex(4)}"
        self.layout, self.processes = Layout(self.prefix, queues), []
        postgres.sql(f"CREATE DATABASE {self.prefix}")
        self.store = postgres.url(self.prefix)
        self.environment = os.environ | {
            "MOTEWATCH_BROKER": rabbit.url,
            "MOTEWATCH_STORE": self.store,
            "MOTEWATCH_PREFIX": self.prefix,
            "MOTEWATCH_DATA": str(folder / "data"),
            "MOTEWATCH_CLUSTER__QUEUES": str(queues),
        }

    def start(self, *words, **variables):
        own = {f"MOTEWATCH_{name.upper()}": str(value) for name, value in variables.items()}
        log = self.folder / f"{self.prefix}-{len(self.processes)}.log"
        self.processes.append(Process([*MOTEWATCH, *words], log, env=self.environment | own))
        return self.processes[-1]

    def router(self):
        router = self.start("worker", "router")
        until(lambda: self.status("router").get("state") == "online")
        return router

    def workers(self, *names, job="links"):
        """Start them, and wait until each queue is with the one that ranks it first."""
        started = {name: self.start("worker", job, cluster__name=name) for name in names}
        self.settle(*names, job=job)
        return started

    def pair(self):
        """Two link workers that each rank some of the queues first."""
        pairs = (("a", f"b{n}") for n in range(99))
        return self.workers(*next(two for two in pairs if len(set(self.favourites(*two))) == 2))

    def favourites(self, *names, job="links"):
        queues = [self.layout.queue(job, number) for number in range(self.layout.queues)]
        return [max(names, key=lambda name: priority(name, queue)) for queue in queues]

    def settle(self, *names, job="links"):
        settled = dict(enumerate(self.favourites(*names, job=job)))
        until(lambda: self.owners(job) == settled, 240, 0.2)

    def gateway(self):
        self.start("gateway", port=(port := free_port()))
        until(lambda: accepts(port))
        return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)

    def sql(self, statement, *values):
        return self.postgres.sql(statement, *values, database=self.prefix)

    def owners(self, job="links"):
        if not self.sql("SELECT to_regclass(%s)", f"motewatch_{job}.epochs")[0][0]:
            return {}
        rows = self.sql(f"SELECT shard, owner FROM motewatch_{job}.epochs")
        return {int(shard.partition("/")[2]): owner for shard, owner in rows}

    def sites(self):
        """A site for each queue."""
        found = {self.layout.number(f"site{n}"): f"site{n}" for n in range(50 * self.layout.queues)}
        return [found[number] for number in range(self.layout.queues)]

    def totals(self, site):
        """`received, lost` by link, as stored."""
        query = "SELECT body::json FROM motewatch_links.latest WHERE site = %s AND topic = 'links'"
        links = (link for (link,) in self.sql(query, site))
        return {(link["src"], link["dst"]): (link["received"], link["lost"]) for link in links}

    def exact(self, rows):
        right = traffic.totals(rows)
        for site in self.sites():
            until(lambda site=site: self.totals(site) == right, 240, 0.25)

    def mqtt(self, *filters):
        return Connection(Rabbit.parse(self.rabbit.url).mqtt, dict.fromkeys(filters, 0))

    def status(self, service):
        """As retained."""
        with self.mqtt(f"{self.prefix}/status/{service}") as broker:
            return next((json.loads(heard.payload) for heard in broker.receive(0.3)), {})

    def send(self, path, *payloads):
        with self.mqtt() as broker:
            for payload in payloads:
                broker.publish(f"{self.prefix}/{path}", payload)
            assert broker.flush(120)

    @contextmanager
    def load(self, rows, kind="packets", per_message=10, pause=0.1):
        """Sends `rows` to every site: steadily while the block runs, and the rest after it."""
        done, sites, sent = threading.Event(), self.sites(), []

        def send(broker):
            with broker:
                for payload in traffic.payloads(rows, per_message):
                    for site in sites:
                        broker.publish(f"{self.prefix}/{site}/{kind}", payload)
                    assert broker.flush(240, leave=50 * done.is_set())
                    done.wait(pause)
                sent.append(broker.flush(240))

        sender = threading.Thread(target=send, args=[self.mqtt()])
        sender.start()
        try:
            yield
        finally:
            done.set()
            sender.join()
        assert sent == [True]

    def amqp(self):
        from motewatch_services.runtime.cluster.amqp import Amqp

        return closing(Amqp(Rabbit.parse(f"{self.rabbit.url}&heartbeat=60"), "test"))

    def close(self):
        for process in self.processes:
            process.popen.send_signal(signal.SIGCONT)
            process.popen.terminate()
        for process in self.processes:
            process.stop()
        self.rabbit.revive()
        self.postgres.revive()
        numbers = range(self.layout.queues)
        queues = [self.layout.queue(job, number) for job in workers.NAMES for number in numbers]
        with self.amqp() as amqp:
            for queue in self.layout.inbox, self.layout.election, *queues:
                amqp._channel.queue_delete(queue, timeout=60)
