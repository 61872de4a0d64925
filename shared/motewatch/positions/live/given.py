"""The places that are given to a running site: anchors, and devices' places in the registry."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.positions.fixes import OWN_PLACE_ERROR, Floats, Ints, Reason
from motewatch.positions.live.pairs import FULL, NODES_FULL
from motewatch.positions.site.anchors import UNSET, Anchors, is_unset
from motewatch.positions.site.coordinates import Coordinates
from motewatch.positions.tracking.nodes import Nodes, Source
from motewatch.stream.processor import State


class GivenPlaces:
    """Keeps the rows of `nodes` in step with what is given."""

    def __init__(self, nodes: Nodes, coordinates: Coordinates) -> None:
        self._nodes, self._coordinates = nodes, coordinates
        self.anchors = Anchors(coordinates)
        self.layout = 0
        """Counts the changes of anchors, which can move any node."""
        self._registry: dict[str, list[float]] = {}
        self._names: dict[str, str] = {}
        """By node."""
        self._unmeasured: set[str] | None = None
        """The anchors that were in no measurement when they were last looked at."""

    def __bool__(self) -> bool:
        """Whether there is any place to solve from."""
        return bool(self.anchors.given or (self._registry and self._coordinates.mapped))

    def take_anchors(self, rows: pl.DataFrame) -> tuple[list[tuple[int, str]], Ints]:
        """Returns the refused rows with their reasons, and the rows of former anchors."""
        nodes, refused, changed = self._nodes, [], set()
        for row in rows.iter_rows(named=True):
            node = self.anchors.node(row["node"])
            if is_unset(row):
                refused.append((row["row"], f"{node}: {UNSET}"))
            elif not row["remove"] and nodes.row(node) < 0:
                refused.append((row["row"], FULL[NODES_FULL]))
            elif self.anchors.update(row):
                changed.add(node)
                self.layout += 1
        if changed:
            self.anchors.centre_origin()
            nodes.rows["left_out"][nodes.lookup(list(changed))] = False
            self._unmeasured = None
        return refused, self._release(sorted(changed - self.anchors.given.keys()))

    def take_devices(self, rows: pl.DataFrame, elapsed: float) -> None:
        """A device that does not fit is left to be refused when it is measured."""
        nodes = self._nodes
        told = rows.filter(pl.any_horizontal(pl.col("name", "latitude").is_not_null()))
        for node, name, *degrees in told["node", "name", "latitude", "longitude"].iter_rows():
            if (row := nodes.row(node)) < 0:
                continue
            nodes.rows["resident"][row], nodes.rows["heard"]["seen"][row] = True, elapsed
            if name:
                self._names[node] = name
            if any(degrees) and degrees != self._registry.get(node):
                self._registry[node], nodes.rows["left_out"][row] = degrees, False
                self._coordinates.take_report(*degrees)
            elif degrees == [0, 0] and node in self._registry:
                del self._registry[node]
                if node not in self.anchors.given:
                    nodes.reset(np.array([row]), Source.SOLVER, Reason.NO_PATH)
        self.pin()

    def match_anchors(self) -> Ints:
        """Move anchors to the nodes that their names mean. Returns the rows that they have left."""
        nodes = self._nodes
        suspects = self.anchors.given.keys() if self._unmeasured is None else self._unmeasured
        unheard = np.isnan(nodes.rows["heard"]["time"])
        self._unmeasured = {node for node in suspects if unheard[nodes.index[node]]}
        nodes.changes.mark(nodes.lookup(list(suspects - self._unmeasured)))
        moved: dict[str, str] = {}
        if self._unmeasured:
            measured = {str(node) for node in nodes.names(np.flatnonzero(~unheard))}
            moved = self.anchors.match(measured, {name: node for node, name in self._names.items()})
            self._unmeasured -= moved.keys()
        self.layout += len(moved)
        return self._release(list(moved))

    def known(self) -> Floats:
        """x, y, z of each node for the solver; NaN for those to be found."""
        known = self._places()[0]
        if not self._coordinates.mapped:
            known[self._nodes.lookup(list(self._registry.keys() - self.anchors.given))] = math.nan
        return known

    def pin(self) -> None:
        """Put each node that has a given place there, unless that was left out."""
        nodes, (places, source) = self._nodes.rows, self._places()
        same = np.isclose(nodes["track"]["place"], places, rtol=0, equal_nan=True).all(axis=1)
        same &= nodes["source"] == source
        stale = (source != Source.NOTHING) & ~nodes["left_out"] & ~same
        for kind, error in (Source.ANCHOR, 0), (Source.REGISTRY, OWN_PLACE_ERROR):
            rows = np.flatnonzero(stale & (source == kind))
            self._nodes.reset(rows, kind)
            nodes["track"]["place"][rows], nodes["track"]["error"][rows] = places[rows], error
            nodes["home"]["fixes"][rows] = 0
        for row in np.flatnonzero(stale & (source == Source.REGISTRY)):
            degrees = self._registry[str(self._nodes.ids[row])]
            nodes["latitude"][row], nodes["longitude"][row] = degrees

    def leave_out(self, rows: Ints, left_out: NDArray[np.bool_]) -> bool:
        """Take the solver's verdicts on these given places. Returns whether any has changed."""
        changed = self._nodes.rows["left_out"][rows] != left_out
        if changed.any():
            self._nodes.rows["left_out"][rows] = left_out
            self._nodes.reset(rows[changed], Source.SOLVER, Reason.NO_PATH)
            self.pin()
        return bool(changed.any())

    def forget(self, nodes: list[str | None]) -> None:
        for node in filter(None, nodes):
            self._registry.pop(node, None)
            self._names.pop(node, None)

    def snapshot(self) -> State:
        devices = {"registry": dict(self._registry), "names": dict(self._names)}
        return devices | {"anchors": self.anchors.snapshot(), "layout": self.layout}

    def restore(self, state: State) -> None:
        self.anchors.restore(state["anchors"])
        self._registry, self._names = dict(state["registry"]), dict(state["names"])
        self.layout, self._unmeasured = state["layout"], None

    def _places(self) -> tuple[Floats, Ints]:
        """Each node's given place and its `Source`. An anchor comes before GPS and the registry."""
        nodes = self._nodes
        places, source = np.full((len(nodes.ids), 3), math.nan), np.zeros(len(nodes.ids), np.int64)
        rows, degrees = nodes.lookup(list(self._registry)), np.array([*self._registry.values()])
        fixed = nodes.rows["source"][rows] != Source.GPS
        places[rows[fixed], :2] = self._coordinates.metres(degrees.reshape(-1, 2)[fixed])
        source[rows[fixed]] = Source.REGISTRY
        rows = nodes.lookup(list(self.anchors.given))
        places[rows], source[rows] = self.anchors.places(), Source.ANCHOR
        return places, source

    def _release(self, former: list[str]) -> Ints:
        rows = self._nodes.lookup(former)
        self._nodes.reset(rows, Source.SOLVER, Reason.NO_PATH)
        return rows
