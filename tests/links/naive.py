"""Slow and obvious twins: the paper's tree, whose nodes keep their samples, and the counter."""

import numpy as np

from motewatch.links.efdtr.bins import BINS


class Grid:
    """The thresholds that a node may split a feature at."""

    def __init__(self):
        self.values, self.start, self.width = [], 0.0, 0.0

    def add(self, value):
        if not self.width and self.values and value != self.values[0]:
            self.width = abs(value - self.values[0]) / (BINS - 1)
            self.start = self.values[0] - self.width / 2
        while self.width and not self.start <= value < self.start + BINS * self.width:
            if value < self.start:
                free = max(self.values) < self.start + (BINS - 1) * self.width
                self.start -= self.width * (1 if free else BINS)
            else:
                free = min(self.values) >= self.start + self.width
                self.start += self.width * free
            self.width *= 1 if free else 2
        self.values.append(value)

    def thresholds(self):
        return [self.start + edge * self.width for edge in range(1, BINS)]


class Tree:
    def __init__(self, grace, delta, tau, scaled, guess=()):
        self.rules = self.grace, self.delta, self.tau, self.scaled = grace, delta, tau, scaled
        self.guess, self.x, self.y = list(guess), [], []
        self.grids, self.split, self.children = {}, None, None

    def predict(self, x):
        return self._child(x).predict(x) if self.split else np.mean(self.guess + self.y or [0])

    def learn(self, x, y):
        self.x.append(x)
        self.y.append(y)
        for feature, value in x.items():
            self.grids.setdefault(feature, Grid()).add(value)
        if not (len(self.y) % self.grace == 0 and self._resplit()) and self.split:
            self._child(x).learn(x, y)

    def _child(self, x):
        return self.children[int(x[self.split[0]] >= self.split[1])]

    def _sides(self, split):
        right = np.array([x[split[0]] >= split[1] for x in self.x])
        return np.array(self.y)[~right], np.array(self.y)[right]

    def _mse(self, split):
        sides = self._sides(split) if split else [np.array(self.y)]
        return sum(side.var() * len(side) for side in sides if len(side)) / len(self.y)

    def _resplit(self):
        splits = [(name, cut) for name, grid in self.grids.items() for cut in grid.thresholds()]
        best = min(splits, key=self._mse)
        lead = (self._mse(self.split) - self._mse(best)) / (np.var(self.y) if self.scaled else 1)
        spread = 1 if self.scaled else np.ptp(self.y)
        bound = np.sqrt(spread**2 * np.log(1 / self.delta) / (2 * len(self.y)))
        if not (lead > bound or (bound < self.tau and not self.split)):
            return False
        self.split = best
        self.children = [Tree(*self.rules, guess=[side.mean()]) for side in self._sides(best)]
        return True


def count(packets):
    """Each receiver's `received` and `lost` of one sender, from packets in their order of sending.

    A packet is `time, session, counter, receiver`. Counters have 8 or 16 bits. This twin needs no
    guesses, since each packet has its true time and a session that changes at every restart.
    """
    heard, frame, previous = {}, 0, None
    for _, session, counter, receiver in sorted(packets):
        if previous and session != previous[0]:
            frame += 1
        elif previous:
            step = counter - previous[1]
            frame += step if step >= 0 else step + (2**8 if previous[1] < 2**8 else 2**16)
        previous = session, counter
        heard.setdefault(receiver, set()).add(frame)
    return {name: (len(own), frame - min(own) + 1 - len(own)) for name, own in heard.items()}
