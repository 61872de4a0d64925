from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.messages import limits
from motewatch_services.bridge.journal import REMINDED_MESSAGES, Native, SourceJournal
from motewatch_services.runtime.batch import Batch
from motewatch_services.runtime.mqtt import Again, Delivery
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.journal import Journal

SERIAL = count()


def deliveries(numbered, again=Again.NO):
    return [Delivery("t", payload, again=again, id=number) for number, payload in numbered]


class Bridge:
    """A journal just after a start. Its adapter never gives the same bytes twice."""

    def __init__(self, db):
        self.seen = []
        self.journal = SourceJournal(db, "one", self.translate)
        self.resent = self.journal.recover()

    def translate(self, arrivals):
        self.seen += arrivals
        return [Native("native", b"%d" % next(SERIAL))]

    def take(self, numbered, again=Again.NO):
        return self.journal.take(deliveries(numbered, again))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from([b"", b"a", b"b"]), min_size=2, max_size=30), st.data())
def test_each_message_is_taken_once_wherever_a_crash_falls(tmp_path_factory, payloads, data):
    stream = list(enumerate(payloads, 1))
    journalled = data.draw(st.integers(1, len(stream)))
    acknowledged = data.draw(st.integers(0, journalled))
    with writing(tmp_path_factory.mktemp("data"), "bridge") as db:
        before, natives = Bridge(db).take(stream[:journalled])
        restarted = Bridge(db)
        assert (restarted.seen, restarted.resent) == (before, natives)
        after, _ = restarted.take(stream[acknowledged:], Again.SAME_ID)
    assert [arrival.payload for arrival in before + after] == payloads
    times = [arrival.time for arrival in before + after]
    assert times == sorted(set(times))


def test_a_payload_past_our_own_limit_is_kept_whole_and_known_again(tmp_path):
    large = [(7, b"x" * 2 * limits.PAYLOAD_BYTES)]
    with writing(tmp_path, "bridge") as db:
        Bridge(db).take(large)
        restarted = Bridge(db)
        assert restarted.take(large, Again.SAME_ID) == ([], [])
    assert [arrival.payload for arrival in restarted.seen] == [large[0][1]]


def test_the_journal_stays_short_and_still_knows_what_may_come_again(tmp_path, monkeypatch):
    monkeypatch.setattr("motewatch_services.runtime.store.journal.KEPT_ROWS", 40)
    monkeypatch.setattr("motewatch_services.bridge.journal.TRIM_EVERY", 10)
    stream = [(number, b"x") for number in range(1, 101)]
    with writing(tmp_path, "bridge") as db:
        for message in stream[:-1]:
            Bridge(db).take([message])
        assert db.value("SELECT count(*) FROM journal") <= 50
        assert len(Bridge(db).take(stream[-20:], Again.SAME_ID)[0]) == 1


def test_an_adapter_is_reminded_of_the_latest_and_only_what_is_unsettled_is_resent(tmp_path):
    with writing(tmp_path, "bridge") as db:
        bridge = Bridge(db)
        for _ in range(20):
            bridge.take((n, b"x") for n in range(REMINDED_MESSAGES // 2))
        bridge.journal.settle()
        _, natives = bridge.take([(1, b"last")])
        restarted = Bridge(db)
    assert (len(restarted.seen), restarted.resent) == (REMINDED_MESSAGES + 1, natives)


def test_a_batch_that_a_store_of_format_1_had_yet_to_deliver_is_translated_again(tmp_path):
    with writing(tmp_path, "bridge") as db:
        batch = Batch.of(deliveries([(1, b"x")]), [5.0], prefix="")
        Journal(db, "one").append(batch.pack() | {"retained": [False]}, durable=True)
        assert len(Bridge(db).resent) == 1
