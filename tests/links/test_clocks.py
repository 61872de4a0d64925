"""The counting rules, by hand-made cases, under each way that networks stamp their packets."""

import pytest

from motewatch.links.analysis import analyze
from motewatch.links.settings import LinkSettings
from tests.links.site import START, Site, checked

TIMED = {
    "dated": lambda slot, _: START + slot,
    "from 0": lambda slot, _: slot,
    "slow": lambda slot, _: START + 900 * slot,
    "whole seconds": lambda slot, _: START + slot // 10,
}
QUEUED = {**TIMED, "from a queue": lambda _, place: START + place / 5000}
ANY = {**QUEUED, "at one moment": lambda *_: START}


def sent(counters, start=0, dst="gw"):
    """A frame in each slot from `start`; None is one that was not heard."""
    return [(slot, seq, dst) for slot, seq in enumerate(counters, start) if seq is not None]


def check(frames, clocks, *expected):
    """Each link's totals, from a file and from a live site alike."""
    _, seq, dst = zip(*frames, strict=True)
    for name, stamp in clocks.items():
        times = [float(stamp(slot, place)) for place, (slot, *_) in enumerate(frames)]
        packets = checked({"src": "a", "dst": dst, "seq": seq, "time": times})
        *_, last = analyze([("packets", packets)], LinkSettings())
        assert last.select("received", "lost").rows() == list(expected), name
        site = Site()
        for batch in packets.iter_slices(len(frames) // 3 + 1):
            site.send(batch).wait(0.0)
        assert list(site.all_totals().values()) == list(expected), name


def test_a_second_receiver_is_credited_with_the_very_first_frame():
    check(
        sorted(sent(range(7)) + sent([0, None, 2, None, 4, None, 6], dst="h")), ANY, (7, 0), (4, 3)
    )


def test_a_gap_counts_although_no_frame_follows_it():
    check(sent([1]) + sent([1000], 999), ANY, (2, 998))
    check(sent(range(20)) + sent([520], 520), ANY, (21, 500))


def test_a_gap_of_a_million_is_loss_if_the_time_holds_it_or_says_nothing():
    check(sent(range(10)) + sent(range(10**6 + 10, 10**6 + 20), 10**6 + 10), ANY, (20, 10**6))
    untimed = {name: ANY[name] for name in ("from a queue", "at one moment")}
    check(sent(range(10)) + sent(range(10**6 + 10, 10**6 + 20), 10), untimed, (20, 10**6))


@pytest.mark.parametrize("to", [64, 256, 10**6])
@pytest.mark.parametrize("after", [2, 20])
def test_a_counter_that_skips_further_than_the_time_can_hold_loses_nothing(to, after):
    clocks = {name: TIMED[name] for name in ("dated", "from 0", "slow")}
    check(sent([*range(26), *range(to, to + after)]), clocks, (26 + after, 0))


def test_a_restart_among_rows_with_one_time_counts_every_row():
    check(sent([*range(200), *range(100)]), ANY, (300, 0))


def test_two_receivers_lists_with_one_time_are_no_restart():
    at_once = {"at one moment": ANY["at one moment"]}
    check(sent(range(200)) + sent(range(200), dst="h"), at_once, (200, 0), (200, 0))


@pytest.mark.parametrize("turn", [2**8, 2**16, 2**32])
@pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 5), (20, 1), (20, 5)])
def test_loss_across_a_wrap_counts_even_in_the_first_frames(turn, before, after):
    counters = [*range(turn - before - 2, turn - 2), *[None] * 5, *range(3, 3 + after)]
    check(sent(counters), ANY, (before + after, 5))


@pytest.mark.parametrize(("turn", "clocks"), [(2**8, TIMED), (2**16, ANY), (2**32, ANY)])
def test_an_outage_across_a_wrap_is_loss(turn, clocks):
    check(sent([*range(turn - 50, turn - 30), *[None] * 70, *range(40, 60)]), clocks, (40, 70))


@pytest.mark.parametrize("turn", [2**8, 2**16, 2**32])
def test_a_frame_from_before_a_wrap_may_come_after_it(turn):
    frames = sent([*range(turn - 20, turn), *range(20)])
    check([*frames[:19], *frames[20:23], frames[19], *frames[23:]], ANY, (40, 0))
    check([frames[20], frames[19], *frames[21:]], TIMED, (21, 0))


def test_an_8_bit_counter_is_followed_through_many_turns():
    frames = sent(number % 256 for number in range(1000))
    check(frames, ANY, (1000, 0))
    check(frames + frames, TIMED, (1000, 0))


def test_an_old_duplicate_near_a_power_of_two_is_no_wrap():
    frames = sent(range(300))
    check([*frames[:251], frames[3], *frames[251:]], ANY, (300, 0))


@pytest.mark.parametrize(("length", "first"), [(2, 0), (3, 0), (3, 1), (5, 1), (10, 0), (10, 1)])
@pytest.mark.parametrize("pause", [0, 30])
def test_a_restart_from_a_low_counter_loses_nothing(length, first, pause):
    clocks = QUEUED if length >= 10 else {name: TIMED[name] for name in ("dated", "from 0", "slow")}
    check(
        sent([*range(length), *[None] * pause, *range(first, first + 10)]), clocks, (length + 10, 0)
    )


def test_an_irregular_sender_that_returns_from_a_long_pause_at_0_has_restarted():
    irregular = [(seq + 0.7 * (seq % 2), seq, "gw") for seq in range(240)]
    check(irregular + sent(range(20), 3000), TIMED, (260, 0))


def test_a_counter_below_all_that_were_heard_restarts_even_with_no_later_time():
    check(sent([*range(30_000, 30_020), *range(500, 520)]), ANY, (40, 0))


@pytest.mark.parametrize("late", [29, 30])
def test_a_late_frame_on_either_side_of_a_restart_counts(late):
    frames = sent([*range(30), *range(20)])
    check([*frames[:late], *frames[late + 1 : 35], frames[late], *frames[35:]], TIMED, (50, 0))


def test_a_trace_with_restarts_counts_once_if_sent_twice():
    frames = sent([*range(10), *range(30), *range(20), *range(40)])
    check(frames + frames, TIMED, (100, 0))


def test_a_receiver_whose_clock_is_behind_shares_in_a_restart():
    counters = [*range(20), *range(20)]
    both = zip(sent(counters), sent(counters, -(10**6), "h"), strict=True)
    check([frame for pair in both for frame in pair], TIMED, (40, 0), (40, 0))


@pytest.mark.parametrize("corrupt", [40_000, 10**6])
@pytest.mark.parametrize("place", [0, 1, 10, 20])
def test_a_corrupt_counter_is_nothing_wherever_it_comes(corrupt, place):
    frames = sent(range(1000, 1020), 1)
    frames.insert(place, (place + 0.5, corrupt, "gw"))
    check(frames, ANY, (20, 0))
    check(frames + frames, TIMED, (20, 0))


def test_a_low_corrupt_counter_does_not_move_the_start_of_a_link():
    frames = sent(range(1000, 1020))
    check([*frames[:10], (9.5, 3, "gw"), *frames[10:]], ANY, (20, 0))


@pytest.mark.parametrize(("late", "after"), [([0], 1), ([1], 2), ([2], 99), (range(40, 50), 89)])
def test_late_frames_fill_their_gaps(late, after):
    order = [*(n for n in range(after + 1) if n not in late), *late, *range(after + 1, 100)]
    check([(seq, seq, "gw") for seq in order], ANY, (100, 0))


def test_a_late_frame_does_not_contradict_the_jump_over_it():
    check([(seq, seq, "gw") for seq in (*range(10), 20, 15, 21, 22)], ANY, (14, 9))


def test_frames_that_share_a_second_give_the_true_pace():
    packets = {"src": "a", "dst": "gw", "seq": range(100), "time": [n // 10 for n in range(100)]}
    assert Site().send(checked(packets)).node("a").pace == pytest.approx(0.1)


@pytest.mark.parametrize(("counter", "seq"), [("none", 7), ("sender", None)])
def test_with_no_counter_every_row_counts_although_all_are_alike(counter, seq):
    packets = checked({"src": ["a"] * 100, "dst": "gw", "time": 0.0, "seq": seq, "snr": 5})
    assert Site(counter=counter).send(packets).totals() == (100, None)
