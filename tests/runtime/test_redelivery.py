import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch_services.runtime.batch import Batch, stamps
from motewatch_services.runtime.mqtt import GAP, RESENT, Again, Delivery
from motewatch_services.runtime.redelivery import REACH, RedeliveryFilter
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.journal import Journal


@pytest.fixture
def db(data):
    with writing(data, "links") as db:
        yield db


def restarted(db):
    """`take(deliveries)` journals those that are new, and returns their payloads joined."""
    journal = Journal(db, "links/0")
    redeliveries = RedeliveryFilter(journal)

    def take(deliveries, arrivals=None):
        fresh = redeliveries.fresh(deliveries, arrivals)
        stamped = zip(deliveries, arrivals or stamps(len(deliveries)), fresh, strict=True)
        if new := [(delivery, arrival) for delivery, arrival, is_new in stamped if is_new]:
            journal.append(Batch.of(*zip(*new, strict=True), "").pack(), durable=False)
            journal.trim()  # as a snapshot or a clean stop does
        return b"".join(delivery.payload for delivery, _ in new).decode()

    return take


def messages(text, first_id=1, topic="t", again=Again.NO):
    return [Delivery(topic, c.encode(), again=again, id=n) for n, c in enumerate(text, first_id)]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.text("ab", min_size=2, max_size=30), st.booleans(), st.data())
def test_each_message_is_taken_once_wherever_a_crash_falls(tmp_path_factory, text, cluster, data):
    journalled = data.draw(st.integers(1, len(text)))
    acknowledged = data.draw(st.integers(0, journalled))
    arrivals = stamps(len(text)) if cluster else []
    flag = Again.NO if cluster else Again.SAME_ID
    with writing(tmp_path_factory.mktemp("data"), "links") as db:
        before = restarted(db)(messages(text[:journalled]), arrivals[:journalled] or None)
        rest = messages(text[acknowledged:], acknowledged + 1, again=flag)
        assert before + restarted(db)(rest, arrivals[acknowledged:] or None) == text


@pytest.mark.parametrize(
    ("how", "new"),
    [({}, "cdx"), ({"again": Again.NEW_ID}, "x"), ({"topic": "t" + RESENT}, "x")],
)
def test_without_its_id_a_suspect_is_told_by_its_content(db, how, new):
    restarted(db)(messages("abcd"))
    assert restarted(db)(messages("cdx", 50, **how)) == new


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.text("ab", min_size=1, max_size=30), st.booleans(), st.data())
def test_equal_messages_all_count_when_a_session_s_first_was_never_acknowledged(
    tmp_path_factory, text, crashes, data
):
    """Each connection then starts at id 1, as it does on a broker that numbers messages anew."""
    ends = [*sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=4))), len(text)]
    with writing(tmp_path_factory.mktemp("data"), "links") as db:
        take, taken, sent = restarted(db), "", 0
        for end in ends:
            take = restarted(db) if crashes else take
            flagged = data.draw(st.integers(sent, max(sent, end)))
            again = messages(text[:flagged], again=Again.NEW_ID)
            deliveries, sent = again + messages(text[flagged:end], flagged + 1), max(flagged, end)
            cut = data.draw(st.integers(0, len(deliveries)))
            taken += take(deliveries[:cut]) + take(deliveries[cut:])
        assert taken == text


def test_what_first_came_as_a_resent_copy_is_known_when_it_is_resent_again(db):
    copies = messages("ab", topic="t" + RESENT)
    assert (restarted(db)(copies), restarted(db)(copies)) == ("ab", "")


def test_a_batch_may_hold_a_message_and_its_repeat(db):
    assert restarted(db)(messages("ab") + messages("abc", again=Again.SAME_ID)) == "abc"


def test_a_notice_of_a_gap_does_not_end_the_search_after_a_takeover(db):
    restarted(db)(messages("ab"), [1.0, 2.0])
    assert restarted(db)([Delivery(GAP, b"!"), *messages("abc")], [9.0, 1.0, 2.0, 3.0]) == "!c"


def test_a_backlog_of_identical_messages_all_counts_though_its_ids_wrap(db):
    take, count = restarted(db), 3 * REACH
    backlog = [Delivery("t", b"x", again=Again.SAME_ID, id=1 + n % 65_535) for n in range(count)]
    assert sum(len(take(backlog[at : at + 9000])) for at in range(0, count, 9000)) == count
    assert restarted(db)(backlog[-REACH + 1 :]) == ""
