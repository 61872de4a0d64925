from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.messages import limits
from motewatch_services.bridge.intake import REMINDED_MESSAGES, Intake
from motewatch_services.runtime.mqtt import Again, Delivery
from motewatch_services.runtime.store.database import writing


def deliveries(numbered, again=Again.NO):
    return [Delivery("t", payload, again=again, id=number) for number, payload in numbered]


def restarted(db):
    intake = Intake(db, "one")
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


def test_a_payload_past_our_own_limit_is_kept_whole_and_known_again(tmp_path):
    large = [(7, b"x" * 2 * limits.PAYLOAD_BYTES)]
    with writing(tmp_path, "bridge") as db:
        restarted(db)[0].take(deliveries(large))
        intake, [([arrival], _)] = restarted(db)
        assert intake.take(deliveries(large, Again.SAME_ID)) == []
    assert arrival.payload == large[0][1]


def test_the_journal_stays_short_and_still_knows_what_may_come_again(tmp_path, monkeypatch):
    monkeypatch.setattr("motewatch_services.runtime.store.journal.KEPT_ROWS", 40)
    monkeypatch.setattr("motewatch_services.bridge.intake.TRIM_EVERY", 10)
    stream = [(number, b"x") for number in range(1, 101)]
    with writing(tmp_path, "bridge") as db:
        for message in stream[:-1]:
            intake, _ = restarted(db)
            intake.take(deliveries([message]))
            intake.confirm()
        assert db.value("SELECT count(*) FROM journal") <= 50
        assert len(intake.take(deliveries(stream[-20:], Again.SAME_ID))) == 1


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
