"""URLs, routes and bundles. These need no server."""

from collections import Counter

import pytest

from motewatch.errors import Refusal
from motewatch_services import workers
from motewatch_services.runtime.cluster.layout import Layout, bundles, priority, unbundle
from motewatch_services.runtime.cluster.routes import Routes
from motewatch_services.runtime.mqtt import Again, Delivery
from motewatch_services.settings import load
from motewatch_services.settings.rabbit import Rabbit

pytestmark = pytest.mark.cluster

LAYOUT = Layout("m", 16)
ROUTES = Routes(LAYOUT, [workers.job(name) for name in workers.NAMES])


def test_one_url_names_both_protocols():
    rabbit = Rabbit.parse("amqps://ann:a%40b@host/?heartbeat=5&version=5")
    assert (str(rabbit), str(rabbit.mqtt)) == ("amqps://host:5671", "mqtts://host:8883")
    assert (rabbit.virtual_host, rabbit.heartbeat, rabbit.mqtt.password) == ("/", 5, "a@b")
    assert "a@b" not in repr(rabbit)


@pytest.mark.parametrize(
    "url", ["amqp://a:s3cret/x@host", "amqp://a:s3cret", "amqp://a:s3cret@h?mqtt_port=0", "amqp://"]
)
def test_a_malformed_url_is_not_quoted(url):
    with pytest.raises(Refusal, match="RabbitMQ's URL is") as refusal:
        Rabbit.parse(url)
    assert "s3cret" not in str(refusal.value)


def test_a_prefix_that_the_plugin_would_change_is_refused():
    with pytest.raises(Refusal, match="prefix"):
        load(broker="amqp://host", prefix="a.b")


def test_every_spelling_and_subtopic_of_a_site_takes_one_queue():
    spellings = "m/a/b/packets", "m/a%2Eb/packets/n7", "m/%61%2eb/packets"
    number = LAYOUT.number("a.b")
    expected = LAYOUT.queue("links", number), LAYOUT.queue("positions", number)
    assert {ROUTES.of(topic).queues for topic in spellings} == {expected}


@pytest.mark.parametrize("topic", ["m/farm/links/packets/gw", "m/farm/truth/anchors", "m/farm"])
def test_an_output_is_not_mistaken_for_the_input_of_a_dotted_site(topic):
    assert ROUTES.of(topic).queues == ()


def test_a_status_reaches_every_queue_of_the_alerts():
    assert ROUTES.of("m/status/links").queues == tuple(f"m.alerts.{n}" for n in range(16))


def test_priorities_spread_the_queues_evenly():
    owners = Counter(max("abcd", key=lambda w: priority(w, f"m.links.{n}")) for n in range(1000))
    assert all(200 < owners[worker] < 300 for worker in "abcd")


def test_bundles_are_bounded_and_keep_the_order():
    deliveries = [
        Delivery(f"m/{n}", bytes([n]) * 50_000, again=Again(n % 3), id=n) for n in range(40)
    ]
    packed = list(bundles(deliveries, "m"))
    assert max(map(len, packed)) < 400_000
    assert [delivery for body in packed for delivery in unbundle(body)[0]] == deliveries
