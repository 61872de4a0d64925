"""A worker's shard in this process, on a real store and with no broker."""

import asyncio
import json
from contextlib import ExitStack

import httpx
from fastapi import FastAPI

from motewatch_services import workers
from motewatch_services.gateway.stored import histories, lists, sites
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.runtime.batch import Batch, stamps
from motewatch_services.runtime.mqtt import Connection, Delivery
from motewatch_services.runtime.shard.shard import Shard
from motewatch_services.runtime.store.database import writing
from motewatch_services.settings import load
from tests.support.processes import until


class Worker:
    """`open_store` gives a context manager for the job's store; by default, its file in `data`."""

    def __init__(self, job, data, open_store=None, **settings):
        self.job = workers.job(job) if isinstance(job, str) else job
        self.settings = load(data=data, **settings)
        self._open_store = open_store or (lambda: writing(data, self.job.name))
        self.start()
        self.get = reader(self.settings)

    def start(self):
        self._opened = ExitStack()
        self.db = self._opened.enter_context(self._open_store())
        broker = Connection(self.settings.address)  # never connected
        self._opened.callback(broker.close)
        name = f"{self.job.name}/0"
        self.shard = Shard(name, self.job, self.settings, self.db, broker, alone=True)

    def send(self, site, kind, *bodies):
        """One batch, with a message for each body."""
        topic = self.settings.topics.of(site, kind)
        deliveries = [Delivery(topic, json.dumps(body).encode()) for body in bodies]
        self.shard.take(Batch.of(deliveries, stamps(len(bodies)), "motewatch"), lambda: None)

    def turn(self):
        """No time passes for the sites."""
        self.shard.turn(listening=False, backlog=False)

    def until(self, condition):
        return until(lambda: self.turn() or condition(), 240)

    def kill(self):
        self._opened.close()

    def stop(self):
        self.shard.close()
        self.kill()


def reader(settings):
    """`get(path, **query)` asks the gateway's routes: a list's items, one item, or {} for a 404."""
    app = FastAPI()
    catalog = Catalog(settings)
    for router in sites.router(settings, catalog), lists.router(catalog), histories.router(catalog):
        app.include_router(router)

    async def ask(path, query):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as web:
            return await web.get(f"http://localhost/api/sites/{path}", params=query)

    def get(path, **query):
        if (reply := asyncio.run(ask(path, query))).status_code == 404:
            return {}
        body = reply.raise_for_status().json()
        return body.get("items", body)

    return get
