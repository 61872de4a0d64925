"""Frames: every sender broadcasts once a period, and each receiver reports those that it gets."""

import numpy as np

from motewatch_simulator.chance import Beat, Flags, Floats, Ints, Seed
from motewatch_simulator.channel import Channel
from motewatch_simulator.frames import Columns, Piece
from motewatch_simulator.interference import Interference
from motewatch_simulator.link_truth import LinkTruth
from motewatch_simulator.network import Network
from motewatch_simulator.reception import Cc2420, Lora
from motewatch_simulator.scenario import Radio


class Traffic:
    """Its matrices have a row per frame that is due and a column per receiver."""

    def __init__(self, radio: Radio, network: Network, seed: Seed) -> None:
        self._radio, self._network = radio, network
        self.channel = Channel(radio, network, seed)
        self.interference = Interference(radio.wifi, seed)
        senders, receivers = self.channel.senders, self.channel.receivers
        self._on = radio.enabled and len(senders) > 0 and len(receivers) > 0
        self.load = self._on * len(senders) * len(receivers) / radio.period
        """The values per second in each of the matrices."""
        self._chip = (
            Lora(radio, len(senders), seed) if radio.kind == "lora" else Cc2420(radio, seed)
        )
        self._beat = Beat(radio.period, seed("frame phases").random(len(senders)))
        self._truth = LinkTruth(radio, network, senders, receivers)
        self._hits, self._luck, self._echoes = seed("hits"), seed("reception"), seed("duplicates")

    def until(self, end: float) -> Piece:
        if not self._on:
            return {}
        times, rounds, senders = self._beat.until(end)
        piece = self._send(times, rounds, senders) if len(times) else {}
        return piece | self._truth.until(end)

    def _send(self, times: Floats, rounds: Ints, senders: Ints) -> Piece:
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
        heard = (self._luck.random(power.shape) < chance) & listening & sent[:, None]
        frame, receiver = np.nonzero(heard)
        signal = self._chip.report(frame, power[heard], channel.noise_floor[receiver], sinr[heard])
        copies = 1 + (self._echoes.random(len(frame)) < self._radio.duplicates)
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
        """Each frame's SINR and chance as the hits fell, and its chance over all possible hits.

        A frame that several sources hit suffers the strongest.
        """
        floor, places = self.channel.noise_floor, self._network.places[self.channel.receivers]
        sinr, chance, expected = power - floor, clear.copy(), clear.copy()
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
