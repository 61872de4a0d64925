"""Several workers under load, and what can happen to them. Totals must end as if nothing had."""

import json
import os
import random
import signal
import time
from itertools import cycle, islice

import pytest

from motewatch.messages.rollups import ReadingRollup
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.runtime.cluster.layout import Kind, bundles
from motewatch_services.runtime.mqtt import Again, Delivery
from motewatch_services.settings import load
from tests.support import traffic
from tests.support.processes import until

pytestmark = pytest.mark.cluster

KILLS = int(os.environ.get("KILLS", 4))
ROWS = traffic.packets(5, 2, 1200)


def progress(rig):
    """Wait until every site has moved on."""
    before = {site: rig.totals(site) for site in rig.sites()}
    for site, totals in before.items():
        until(lambda site=site, totals=totals: rig.totals(site) != totals, 240, 0.25)


def test_workers_share_the_sites_and_take_over_from_one_that_is_killed_or_paused(rig, listen):
    rig.router()
    workers = rig.pair()
    first, second = workers
    client = listen(rig.rabbit.mqtt_port, f"{rig.prefix}/+/links/+/+")
    with rig.load(ROWS, pause=0.5):
        progress(rig)
        workers[first].kill()
        rig.settle(second)
        until(lambda: rig.status("links").get("state") == "online")
        progress(rig)
        workers[first].start()
        rig.settle(first, second)
        progress(rig)
        workers[second].popen.send_signal(signal.SIGSTOP)
        rig.settle(first)
        progress(rig)
        workers[second].popen.send_signal(signal.SIGCONT)
        rig.settle(first, second)
    rig.exact(ROWS)
    for site in rig.sites():
        until(lambda site=site: traffic.published(client, site) == traffic.totals(ROWS))
    # With no input to tell it, a worker still finds out that a queue has become its own.
    assert workers[second].stop() == 0
    rig.settle(first)


def test_random_kills_of_workers_and_routers_lose_and_double_nothing(rig):
    routers = [rig.router(), rig.start("worker", "router")]
    workers = rig.pair()
    rows, chance = traffic.packets(5, 2, 300 * KILLS), random.Random(0)
    said = dict.fromkeys([*workers.values(), *routers], "")
    with rig.load(rows):
        for victim in islice(cycle(said), KILLS):
            # Each says something once it has joined, so that the kill finds it at work.
            until(lambda victim=victim: victim.output != said[victim], 240)
            time.sleep(chance.uniform(0.2, 2))
            victim.kill()
            said[victim] = victim.output
            victim.start()
    rig.exact(rows)


def test_a_standby_router_takes_over_and_readings_with_no_time_count_once(rig):
    active, standby = rig.router(), rig.start("worker", "router")
    rig.workers("a", job="outliers")
    until(lambda: "standing by" in standby.output)
    rows = [{"node": f"n{n}", "level": n} for n in range(300)]
    with rig.load(rows, "readings", per_message=1, pause=0.05):
        until(lambda: rig.status("router").get("messages"))
        active.popen.send_signal(signal.SIGSTOP)
        until(lambda: "routing" in standby.output)
        active.popen.send_signal(signal.SIGCONT)
    # And for certain: what a successor sends when a router dies just before it acknowledges.
    queue = rig.layout.queue("outliers", rig.layout.number("farm"))
    with rig.amqp() as amqp:
        for node, again in ("twice", Again.NO), ("twice", Again.NEW_ID), ("last", Again.NO):
            payload = json.dumps({"node": node, "level": 1}).encode()
            reading = Delivery(f"{rig.prefix}/farm/readings", payload, again=again, id=1)
            amqp.publish(queue, Kind.BUNDLE, *bundles([reading], rig.prefix))
        amqp.confirm()
    catalog = Catalog(load(broker=rig.rabbit.url, store=rig.store))

    def counts(site):
        return catalog.sums(site, ReadingRollup)["count"].to_list()

    each_once = [1] * (len(rows) * len(rig.sites()) + 2)
    until(lambda: [n for site in {"farm", *rig.sites()} for n in counts(site)] == each_once, 240, 1)


def test_killing_postgresql_and_then_rabbitmq_loses_nothing_acknowledged(rig, listen):
    rig.router()
    workers, gateway = rig.pair(), rig.gateway()
    links = f"/api/sites/{rig.sites()[0]}/links"
    with rig.load(ROWS, pause=0.5):
        progress(rig)
        assert gateway.get(links).json()["total"] > 0
        rig.postgres.kill()
        until(lambda: "links is offline" in gateway.get("/health").json()["problems"])
        assert gateway.get(links).status_code == 503
        rig.postgres.start()
        progress(rig)
        rig.rabbit.kill()
        assert gateway.get(links).json()["total"] > 0
        rig.rabbit.start()
        rig.settle(*workers)
    rig.exact(ROWS)
    until(lambda: gateway.get("/health").status_code == 200)
    for site in rig.sites():

        def retained(site=site):
            with rig.mqtt(f"{rig.prefix}/{site}/links/n0/gw0") as broker:
                return [json.loads(heard.payload)["received"] for heard in broker.receive(0.5)]

        until(lambda: retained() == [traffic.totals(ROWS)["n0", "gw0"][0]])
    assert all(process.popen.poll() is None for process in rig.processes)
