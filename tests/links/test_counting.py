import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.links import naive
from tests.links.site import START, Site, frame, run_of


def totals(packets, **options):
    return Site(**options).send(packets).totals()


def test_a_gap_is_loss():
    assert totals([frame(seq) for seq in (5, 6, 9, 10)]) == (4, 2)


def test_duplicates_count_once_however_old():
    packets = [frame(seq) for seq in range(9000)]
    assert Site().send(packets).send(packets[:50] + packets[-50:]).totals() == (9000, 0)


def test_a_late_frame_fills_its_gap_in_the_totals_and_the_window():
    site = Site().send([frame(seq) for seq in range(50) if seq != 20])
    assert site.totals() == (49, 1)
    assert site.send([frame(20), frame(20)]).totals() == (50, 0)
    assert site.link().prr_counted == 1


@pytest.mark.parametrize("late", [[1], [95], [40], [95, 96]])
def test_late_frames_stamped_on_arrival_fill_their_gaps(late):
    early = [frame(seq) for seq in range(100) if seq not in late]
    stamped = [frame(seq, 99.5 + seq / 1000) for seq in late]
    assert totals([*early, *stamped, frame(100), frame(101)]) == (102, 0)


def test_frames_out_of_order_at_the_start_all_count():
    assert totals([frame(seq) for seq in (3, 0, 1, 4)]) == (4, 1)


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_loss_across_a_wrap_is_counted_exactly(bits):
    sent = run_of(seq % 2**bits for seq in range(2**bits - 20, 2**bits + 20))
    site = Site().send(sent[:17] + sent[22:])
    assert site.totals() == (35, 5)
    assert site.send([sent[18], sent[21]]).totals() == (37, 3)


def test_a_wrap_within_one_timestamp_is_followed():
    packets = [frame(number % 256, number // 100) for number in range(1000)]
    assert totals(packets) == (1000, 0)


def test_a_32_bit_counter_passes_65536():
    assert totals(run_of(range(65_530, 65_540))) == (10, 0)


@pytest.mark.parametrize(("before", "first"), [(8, 0), (200, 0), (200, 3), (5000, 0), (5000, 900)])
def test_a_restart_loses_nothing(before, first):
    packets = run_of(range(before)) + run_of(range(first, first + 20), start=before + 10)
    assert totals(packets) == (before + 20, 0)


def test_a_restart_shows_in_the_totals_before_its_second_frame():
    assert totals([*run_of(range(50)), frame(0, 60)]) == (51, 0)


@pytest.mark.parametrize("corrupt", [0, 1020, 1100, 40_000, 2**40])
def test_a_lone_corrupt_counter_is_neither_received_nor_lost(corrupt):
    packets = [*run_of(range(1000, 1010)), frame(corrupt, 9.5), *run_of(range(1010, 1200), 10)]
    assert totals(packets + packets) == (200, 0)


def test_a_long_outage_is_real_loss():
    site = Site().send([frame(seq) for seq in (*range(10), 10**9, 10**9 + 1)])
    assert site.totals() == (12, 10**9 - 10)
    assert site.link().prr_counted == 0.02


def test_a_jump_of_years_in_a_second_is_a_restart():
    assert totals(run_of([*range(10), *range(10**9, 10**9 + 10)])) == (20, 0)


def test_a_link_goes_silent_while_another_receiver_hears_the_sender():
    packets = [frame(n, dst=dst) for n in range(200) for dst in ("gw", "b") if n < 50 or dst == "b"]
    site = Site().send(packets)
    assert site.totals() == (50, 150)
    link = site.link()
    assert (link.state, link.prr_counted, link.seq, link.time) == ("silent", 0, 199, START + 199)
    assert link.rssi is None


def test_a_link_starts_at_its_own_first_frame_even_if_that_is_late():
    site = Site().send([*run_of(range(30), dst="b"), frame(25)])
    assert site.totals() == (1, 4)


def test_a_frame_stays_open_for_a_second():
    site = Site().send([frame(0), frame(0, dst="b"), frame(1, dst="b")])
    assert site.wait(0.5).link().lost == 0
    assert site.wait(0.5).link().lost == 1


def test_a_new_session_restarts_the_counter_even_upwards():
    packets = run_of(range(5), session="x") + run_of(range(40, 45), 40, session="y")
    assert totals(packets + packets) == (10, 0)


def test_a_join_restarts_the_counter_once():
    join = [{"node": "a", "joined": True, "time": START + 20}]
    site = Site().send(run_of(range(3))).send(join, "devices").send([frame(21), frame(22)])
    assert site.send(join, "devices").send([frame(25)]).totals() == (6, 2)


def test_counters_per_link_do_not_blame_other_destinations():
    packets = [frame(n // 2, n, dst="gw" if n % 2 else "b") for n in range(100) if n != 41]
    site = Site(counter="link").send(packets + run_of(range(50, 60), 100, dst="b"))
    assert site.all_totals() == {("a", "gw"): (49, 1), ("a", "b"): (60, 0)}


@pytest.mark.parametrize("counter", ["sender", "none"])
def test_no_counter_gives_signal_figures_and_no_prr(counter):
    packets = [frame(None if counter == "sender" else 7 * n, 30 * n, lqi=140) for n in range(20)]
    site = Site(counter=counter).send(packets)
    link, node = site.link(), site.node("a")
    assert (link.received, link.lqi, link.time) == (20, 140, START + 570)
    assert {link.lost, link.prr_counted, link.prr_estimated, link.prr_forecast, link.state} == {
        None
    }
    assert (node.delivery, node.pace, node.receivers) == (None, 30, 1)


def test_an_impossible_signal_value_still_counts_as_a_frame():
    link = Site().send([frame(0), frame(1, rssi=255), frame(2)]).wait(1).link()
    assert (link.received, link.rssi, link.snr) == (3, -70, None)


def test_a_wrong_clock_on_one_frame_costs_nothing():
    packets = run_of(range(20)) + run_of(range(30), 30)
    for at in (19, 20, 35):
        wrong = [*packets[:at], {**packets[at], "time": 4e9}, *packets[at + 1 :]]
        assert totals(wrong) == (50, 0), at


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    runs=st.lists(st.integers(30, 600), min_size=1, max_size=3),
    bits=st.sampled_from([8, 16]),
    prr=st.floats(0.6, 1),
    seed=st.integers(0, 1000),
)
def test_totals_and_window_match_what_was_sent(runs, bits, prr, seed):
    random, packets, heard, time = np.random.default_rng(seed), [], {"gw": [], "b": []}, 0
    for length in runs:
        # Long enough that no counter could be taken to have wrapped meanwhile.
        time += 1000
        for number in range(length):
            time += 1
            for dst, history in heard.items():
                history.append(number in (0, length - 1) or random.random() < prr)
                packets += [frame(number % 2**bits, time, dst=dst)] * int(history[-1])
            if random.random() < 0.05:
                packets.append(packets[random.integers(len(packets))])
    site = Site().send(packets)
    for dst, history in heard.items():
        assert site.totals(dst=dst) == (sum(history), len(history) - sum(history))
        assert site.link(dst=dst).prr_counted == pytest.approx(np.mean(history[-100:]), abs=1e-4)
    anyone = np.logical_or(*heard.values())[-100:].mean()
    assert site.node("a").delivery == pytest.approx(anyone, abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "src": st.sampled_from("ab"),
                "dst": st.sampled_from("ab"),
                "seq": st.none() | st.integers(0, 300) | st.integers(0, 2**63 - 1),
                "time": st.floats(0, 50) | st.floats(-9e10, 9e10),
                "snr": st.none() | st.floats(-64, 126),
                "session": st.sampled_from([None, None, "x", "y"]),
            }
        ),
        max_size=60,
    )
)
def test_any_counters_and_times_give_possible_figures(packets):
    site = Site(window=10).away().send(packets)
    for link in site.wait(1).publish()["links"].values():
        assert 0 <= link.received <= len(packets)
        assert link.lost is None or link.lost >= 0
        for share in (link.prr_counted, link.prr_estimated, link.prr_forecast):
            assert share is None or 0 <= share <= 1


@pytest.mark.parametrize("seed", range(30))
def test_it_counts_as_a_twin_that_is_given_the_order_and_the_restarts(seed):
    random, sent, time = np.random.default_rng(seed), [], 0.0
    modulus, period = int(random.choice([2**8, 2**16])), random.choice([0.1, 1, 600])
    for session in range(3):
        first = int(random.integers(modulus)) if session == 0 else 0
        time += 1000 * period
        for number in range(length := random.integers(40, 400)):
            time += period * random.uniform(0.9, 1.1)
            sure = number < 5 or number > length - 9
            counter = (first + number) % modulus
            sent += [(time, session, counter, dst) for dst in "xy" if sure or random.random() < 0.6]
    sent += [sent[at] for at in random.integers(len(sent), size=20)]
    arrived = sorted(
        sent, key=lambda p: p[0] + period * random.uniform(0, 3) * (random.random() < 0.05)
    )
    site = Site().send([frame(seq, at, dst=dst) for at, _, seq, dst in arrived])
    assert {dst: site.totals(dst=dst) for dst in "xy"} == naive.count(sent)
