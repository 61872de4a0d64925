import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.messages import limits
from motewatch_services.bridge.intake import REMINDED_MESSAGES, Intake
from motewatch_services.runtime.mqtt import Again, Delivery
from motewatch_services.runtime.repeats import REACH
from motewatch_services.runtime.store.database import writing


def deliveries(numbered, again=Again.NO):
    return [Delivery("t", payload, again=again, id=number) for number, payload in numbered]


def lettered(text, again=Again.NO):
    """Capitals come by one filter, and small letters by another."""
    return [Delivery(f"{c.isupper()}/x", c.encode(), again=again, id=9) for c in text]


def restarted(db):
    intake = Intake(db, "one", ["True/#", "False/#"])
    return intake, intake.history()


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from([b"", b"a", b"b"]), min_size=2, max_size=30), st.data())
def test_each_message_is_taken_once_wherever_a_crash_falls(tmp_path_factory, payloads, data):
    stream = list(enumerate(payloads, 1))
    journalled = data.draw(st.integers(1, len(stream)))
    acknowledged = data.draw(st.integers(0, journalled))
    with writing(tmp_path_factory.mktemp("data"), "bridge") as db:
        before = restarted(db)[0].take(deliveries(stream[:journalled]))
        intake, history = restarted(db)
        after = intake.take(deliveries(stream[acknowledged:], Again.SAME_ID))
    assert history == [(before, False)]
    assert [arrival.payload for arrival in before + after] == payloads
    times = [arrival.time for arrival in before + after]
    assert times == sorted(set(times))


@pytest.mark.parametrize(
    ("had", "delivered", "again", "new"),
    [
        ("abcd", "cd", Again.PERHAPS, ""),
        ("abcd", "cdc", Again.PERHAPS, "c"),
        ("abcd", "b", Again.PERHAPS, "b"),
        ("abcd", "bx", Again.PERHAPS, "bx"),
        ("aAbBcC", "bcxBCB", Again.PERHAPS, "xB"),
        ("abcdefghijklmnopqrstuvwxyz", "bcdefghijklmnopqrstuv", Again.PERHAPS, ""),
        ("abcd", "cdx", Again.NEW_ID, "x"),
        ("abcd", "cdx", Again.NO, "cdx"),
    ],
)
def test_without_ids_a_repeat_is_told_by_content_and_order(tmp_path, had, delivered, again, new):
    with writing(tmp_path, "bridge") as db:
        restarted(db)[0].take(lettered(had))
        taken = restarted(db)[0].take([d._replace(id=1) for d in lettered(delivered, again)])
    assert b"".join(arrival.payload for arrival in taken).decode() == new


@pytest.mark.parametrize("again", [Again.SAME_ID, Again.NEW_ID, Again.PERHAPS])
def test_a_batch_may_hold_a_message_and_its_repeat(tmp_path, again):
    with writing(tmp_path, "bridge") as db:
        taken = restarted(db)[0].take(lettered("ab") + lettered("abc", again))
    assert [arrival.payload for arrival in taken] == [b"a", b"b", b"c"]


def test_a_payload_past_our_own_limit_is_kept_whole_and_known_again(tmp_path):
    large = [(7, b"x" * 2 * limits.PAYLOAD_BYTES)]
    with writing(tmp_path, "bridge") as db:
        restarted(db)[0].take(deliveries(large))
        intake, [([arrival], _)] = restarted(db)
        assert intake.take(deliveries(large, Again.SAME_ID)) == []
    assert arrival.payload == large[0][1]


def test_the_journal_stays_short_and_still_knows_all_that_may_come_again(tmp_path):
    stream = [(1 + at % 65_535, b"x") for at in range(3 * REACH + 5000)]
    with writing(tmp_path, "bridge") as db:
        for start in range(0, len(stream), 5000):
            intake, _ = restarted(db)
            intake.take(deliveries(stream[start : start + 5000]))
            intake.confirm()
        assert db.value("SELECT count(*) FROM journal") <= 2 * 2 * REACH / 5000
        new = (stream[-1][0] + 1, b"x")
        assert len(intake.take(deliveries([*stream[-REACH:], new], Again.SAME_ID))) == 1


def test_an_adapter_is_reminded_of_the_latest_messages_and_of_what_was_confirmed(tmp_path):
    with writing(tmp_path, "bridge") as db:
        intake, _ = restarted(db)
        for _ in range(20):
            intake.take(deliveries((n, b"x") for n in range(REMINDED_MESSAGES // 2)))
            intake.confirm()
        intake.take(deliveries([(1, b"last")]))
        _, history = restarted(db)
    assert [(len(batch), confirmed) for batch, confirmed in history] == [
        *[(REMINDED_MESSAGES // 2, True)] * 2,
        (1, False),
    ]
