"""LoRa across a town: which gateways hear a frame, at what data rate, and what they report."""

from typing import NamedTuple

import numpy as np

from motewatch_simulator import lora
from motewatch_simulator.deployments.deployment import Deployment
from motewatch_simulator.deployments.dice import Dice
from motewatch_simulator.deployments.town.devices import PARKING, TRACKER, Make, bay_is_taken
from motewatch_simulator.deployments.weather import DAY, HOUR
from motewatch_simulator.randomness import Flags, Floats, Ints, RandomField, Seed

POWER, NOISE_FLOOR = 14.0, -117.0
"""dBm: the European limit, and thermal noise in 125 kHz with a noise figure of 6 dB."""
LOSS_AT_1KM, EXPONENT = 120.0, 3.5
"""About what Okumura and Hata give for a suburb at 868 MHz and a mast of 30 m."""
NEAREST = 30.0
"""Metres. No device is nearer to an antenna than the height of its mast."""

# σ in dB of each effect on a link.
DISTRICT_SHADOWING, DISTRICT_METRES = 5.0, 200.0
OWN_SHADOWING, GATEWAY_GAIN, GATEWAY_NOISE = 4.0, 2.5, 1.5
SLOW_FADING, SLOW_FADING_SECONDS = 2.0, 8 * HOUR
CHANNEL_FADING, FRAME_FADING = 1.5, 2.0

RAIN_LOSS, PARKED_CAR_LOSS = 2.5, 7.0
"""dB lost to wet walls and leaves, and by a parking sensor with a car on top."""
COLLISIONS, LOCAL_INTERFERENCE = 0.015, 0.005
"""The shares of frames that are lost at one gateway, and at all of them, whatever the signal."""
WEAKEST_INSTALLED = -17.0
"""dB of SNR. An installer moves the antenna until the best gateway hears at least this."""
HIGHEST_SNR = 11.0
"""About where a gateway's estimate of SNR levels off."""

ADR_MARGIN = 7.0
"""dB. The server keeps 10 dB on the best of recent frames, which is about 3 dB above the mean."""
ADR_FRAMES = 20
"""How many frames a loss must last before the data rate follows it."""
POWER_STEP, MOST_POWER_STEPS = 2.0, 3
"""A device with margin to spare at SF7 is turned down by steps of this many dB."""
TRACKER_FACTOR = 10
"""Moving devices do not use ADR."""

FREQUENCIES = (867_100_000 + 200_000 * np.arange(8)).tolist()
HEADER_BYTES = 13
"""What LoRaWAN adds to a payload: its header, port and MIC."""


class Reception(NamedTuple):
    """A row for each frame. All but `sf` have a column for each gateway."""

    sf: Floats
    heard: Flags
    rssi: Floats
    snr: Floats


class Radio:
    def __init__(self, town: Deployment, makes: list[Make], seed: Seed) -> None:
        self._town, self._dice, self._gateways = town, town.dice, town.gateways
        self._districts = [
            RandomField((DISTRICT_METRES,) * 2, seed(f"districts {number}"))
            for number in range(len(town.gateways))
        ]
        self._periods = np.array([make.period for make in makes])
        self._trackers, self._bays = town.having(TRACKER), town.having(PARKING)
        self._floors = NOISE_FLOOR + GATEWAY_NOISE * self._dice.normal("floor", self._gateways)
        devices = np.arange(len(makes))
        least, most = np.transpose([make.wall_loss for make in makes])
        self._power = POWER - least - (most - least) * self._dice.uniform("walls", devices)
        best = self._mean_snr(devices, town.places[devices]).max(axis=1)
        # ADR turns a strong device down, and the installer finds a better spot for a weak one.
        spare = np.clip((best - lora.SF7_FLOOR - 2 * ADR_MARGIN) // POWER_STEP, 0, MOST_POWER_STEPS)
        spare[self._trackers] = 0
        self._power += np.maximum(WEAKEST_INSTALLED - best, 0) - POWER_STEP * spare
        self.survey()

    def survey(self) -> None:
        """Work out each link's mean SNR for the nodes' present places."""
        devices = np.arange(len(self._power))
        self.mean_snr = self._mean_snr(devices, self._town.places[devices])

    def receive(self, nodes: Ints, times: Floats, places: Floats) -> Reception:
        dice, incidents = self._dice, self._town.incidents
        link, when = (nodes[:, None], self._gateways), times[:, None]
        moving, parked = np.isin(nodes, self._trackers), np.isin(nodes, self._bays)
        snr = self.mean_snr[nodes]
        snr[moving] = self._mean_snr(nodes[moving], places[moving])
        snr += SLOW_FADING * dice.smooth("slow fading", when / SLOW_FADING_SECONDS, *link)
        sf = np.where(moving, TRACKER_FACTOR, self._adapt(nodes, times, snr))

        parked[parked] = bay_is_taken(dice, nodes[parked], times[parked])
        rain = self._town.sensors.weather.rain(times)
        snr -= (PARKED_CAR_LOSS * parked + RAIN_LOSS * rain)[:, None] + self._antenna_loss(when)
        snr += CHANNEL_FADING * dice.normal("multipath", *link, channels(dice, times)[:, None])
        snr += FRAME_FADING * dice.normal("frame fading", *link, when)
        needed = lora.snr_floor(sf[:, None])
        # The chance of reception rises from 12 % to 88 % within 1 dB either side of the floor.
        chance = (1 - COLLISIONS) * (0.5 + 0.5 * np.tanh(np.clip(snr - needed, -20, 20)))
        lost = dice.uniform("interference", nodes, times) < LOCAL_INTERFERENCE
        lost |= incidents.during(nodes, times, "unheard", "server_outage")
        heard = (dice.uniform("reception", *link, when) < chance) & ~lost[:, None]
        heard &= ~incidents.during(self._gateways, when, "gateway_outage")

        # RSSI is all the power in the channel, so it never falls below the noise floor.
        rssi = self._floors + 10 * np.log10(1 + 10 ** (snr / 10))
        # The reported SNR levels off below a ceiling, and is in quarters of a dB, with no -0.0.
        ceiling = HIGHEST_SNR + dice.normal("snr ceiling", *link, when)
        reported = -10 * np.log10(10 ** (-snr / 10) + 10 ** (-ceiling / 10))
        return Reception(sf, heard, np.rint(rssi), np.rint(4 * reported) / 4 + 0.0)

    def _adapt(self, nodes: Ints, times: Floats, snr: Floats) -> Floats:
        """The lowest spreading factor that leaves the margin at the best gateway."""
        incidents, when = self._town.incidents, times[:, None]
        # The server reacts only to a loss or an outage that was already there some frames ago.
        earlier = when - np.minimum(ADR_FRAMES * self._periods[nodes, None], DAY)
        snr = snr - np.minimum(self._antenna_loss(when), self._antenna_loss(earlier))
        down = [incidents.during(self._gateways, at, "gateway_outage") for at in (when, earlier)]
        sf = lora.lowest_factor(np.where(down[0] & down[1], -np.inf, snr).max(axis=1), ADR_MARGIN)
        return np.where(incidents.during(nodes, times, "stuck_at_sf12"), 12.0, sf)

    def _antenna_loss(self, when: Floats) -> Floats:
        loss = np.zeros((len(when), len(self._gateways)))
        for incident, links in self._town.incidents.affecting(self._gateways, when, "antenna_loss"):
            loss[links] += incident.size
        return loss

    def _mean_snr(self, nodes: Ints, places: Floats) -> Floats:
        masts = self._town.places[self._gateways]
        metres = np.hypot(np.linalg.norm(places[:, None] - masts, axis=2), NEAREST)
        loss = LOSS_AT_1KM + 10 * EXPONENT * np.log10(metres / 1000)
        gain = DISTRICT_SHADOWING * np.column_stack([each.at(places) for each in self._districts])
        gain += OWN_SHADOWING * self._dice.normal("shadowing", nodes[:, None], self._gateways)
        gain += GATEWAY_GAIN * self._dice.normal("gateway gain", self._gateways)
        return np.asarray(self._power[nodes, None] - loss + gain - self._floors)


def channels(dice: Dice, times: Floats) -> Ints:
    """Which of `FREQUENCIES` the frame at each time is sent on."""
    return (len(FREQUENCIES) * dice.uniform("channel", times * 1000)).astype(np.int64)


def airtime(sf: Floats, payload_bytes: Ints) -> Floats:
    """Seconds on air at 125 kHz with a coding rate of 4/5, by Semtech's formula."""
    bits = 8 * (HEADER_BYTES + payload_bytes) - 4 * sf + 44
    symbols = 20.25 + 5 * np.ceil(bits / (4 * (sf - 2 * (sf >= 11))))
    return np.asarray(symbols * 2**sf / 125_000).round(6)
