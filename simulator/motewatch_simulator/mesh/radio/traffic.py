"""Frames: every sender broadcasts once a period, and each receiver reports those that it gets."""

import numpy as np

from motewatch_simulator.frames import Columns, Tables
from motewatch_simulator.mesh.network import Network
from motewatch_simulator.mesh.radio.channel import Channel
from motewatch_simulator.mesh.radio.interference import Interference
from motewatch_simulator.mesh.radio.link_truth import LinkTruth
from motewatch_simulator.mesh.radio.reception import Cc2420, Lora
from motewatch_simulator.randomness import Flags, Floats, Ints, Schedule, Seed
from motewatch_simulator.scenario import Radio


class Traffic:
    """Its matrices have a row per frame that is due and a column per receiver."""

    def __init__(self, radio: Radio, network: Network, seed: Seed) -> None:
        self._radio, self._network = radio, network
        self.channel = Channel(radio, network, seed)
        self.interference = Interference(radio.wifi, seed)
        senders, receivers = self.channel.senders, self.channel.receivers
        self._on = radio.enabled and len(senders) > 0 and len(receivers) > 0
        self.values_per_second = self._on * len(senders) * len(receivers) / radio.period
        self._chip = (
            Lora(radio, len(senders), seed) if radio.kind == "lora" else Cc2420(radio, seed)
        )
        self._schedule = Schedule(radio.period, seed("frame phases").random(len(senders)))
        self._truth = LinkTruth(radio, network, senders, receivers)
        self._hits, self._receptions = seed("hits"), seed("reception")
        self._duplicates = seed("duplicates")

    def until(self, end: float) -> Tables:
        if not self._on:
            return {}
        times, rounds, senders = self._schedule.until(end)
        packets = self._send(times, rounds, senders) if len(times) else {}
        return packets | self._truth.until(end)

    def _send(self, times: Floats, rounds: Ints, senders: Ints) -> Tables:
        channel, network = self.channel, self._network
        nodes = channel.senders[senders]
        mean = channel.mean(times, rounds, senders)
        others = nodes[:, None] != channel.receivers
        self._chip.tune(np.where(others, mean - channel.noise_floor, -np.inf), rounds, senders)
        power = mean + channel.fading(rounds, senders)
        clear = self._chip.prr(power - channel.noise_floor) * others
        sinr, chance, expected = self._interfere(times, power, clear)

        sent = times >= network.down_until[nodes]
        listening = times[:, None] >= network.down_until[channel.receivers]
        self._truth.add(rounds, senders, sent, listening, clear, expected)
        heard = (self._receptions.random(power.shape) < chance) & listening & sent[:, None]
        frame, receiver = np.nonzero(heard)
        signal = self._chip.report(frame, power[heard], channel.noise_floor[receiver], sinr[heard])
        copies = 1 + (self._duplicates.random(len(frame)) < self._radio.duplicates)
        frame, receiver = np.repeat(frame, copies), np.repeat(receiver, copies)
        packets: Columns = {
            "src": network.named(nodes[frame]),
            "dst": network.named(channel.receivers[receiver]),
            "time": network.stamp(times)[frame],
            "seq": self._count(rounds, senders, sent)[frame],
            **{name: np.repeat(values, copies) for name, values in signal.items()},
        }
        return {"packets": packets}

    def _interfere(
        self, times: Floats, power: Floats, clear: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each frame's SINR and chance given the hits that were drawn, and its expected chance.

        A frame that several sources hit suffers the strongest.
        """
        floor, places = self.channel.noise_floor, self._network.places[self.channel.receivers]
        sinr, chance, expected = power - floor, clear.copy(), clear.copy()
        # Each source takes its share of what stronger ones spared, as a band of one uniform draw.
        draw, spared = self._hits.random(power.shape), np.ones(power.shape)
        for source in self.interference.strongest_first():
            share = spared * source.hits(times, places)
            if not share.any():
                continue
            jammed = power - 10 * np.log10(10 ** (floor / 10) + 10 ** (source.power / 10))
            lowered = np.minimum(self._chip.prr(jammed), clear)
            hit = (draw < spared) & (draw >= spared - share)
            sinr[hit], chance[hit] = jammed[hit], lowered[hit]
            expected -= share * (clear - lowered)
            spared -= share
        return sinr, chance, expected

    def _count(self, rounds: Ints, senders: Ints, sent: Flags) -> Ints:
        """Each frame's counter value."""
        counters, nodes = self._network.counters, self.channel.senders
        turns = np.zeros((rounds[-1] - rounds[0] + 1, len(nodes)), np.int64)
        turns[rounds - rounds[0], senders] = sent
        totals = counters[nodes] + turns.cumsum(axis=0)
        counters[nodes] = totals[-1]
        earlier: Ints = totals[rounds - rounds[0], senders] - 1
        return earlier % (1 << self._radio.counter_bits)
