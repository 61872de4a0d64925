"""The paper's method, its baselines, and the user's own."""

import numpy as np
import pytest

from motewatch.errors import Refusal
from motewatch.positions.manifold.kisomap import BASIS, PlsKisomap, mercer_shift
from motewatch.positions.manifold.scaling import centred
from motewatch.positions.network import Links, without_short_circuits
from motewatch.positions.processor import PositionProcessor
from motewatch.positions.settings import PositionSettings
from motewatch.positions.solving.solver import PAPER
from tests.positions.networks import Mesh, plane


def with_false_links():
    mesh = Mesh.within(plane(200, 10), 10, 2, 0.05)
    src, dst = np.arange(10, 50), np.arange(110, 150)
    far = np.linalg.norm(mesh.places[src] - mesh.places[dst], axis=1) > 4
    mesh.src, mesh.dst = np.append(mesh.src, src[far]), np.append(mesh.dst, dst[far])
    mesh.value = np.append(mesh.value, np.ones(far.sum()))
    return mesh


@pytest.mark.parametrize(
    "method", [*PAPER, "sklearn.linear_model:Ridge", "sklearn.manifold:Isomap"]
)
def test_each_method_maps_a_plane(method):
    errors, radii = Mesh.within(plane(200, 10), 12, 2, 0.05).solve(method=method)
    assert errors.mean() < 0.5
    assert (errors <= radii).mean() > 0.6


@pytest.mark.parametrize("method", PAPER)
def test_each_method_maps_a_volume(method):
    places = np.random.default_rng(0).uniform(0, 10, (200, 3))
    assert Mesh.within(places, 12, 4, 0.05).solve(method=method)[0].mean() < 1


def test_the_shift_is_the_least_that_makes_the_kernel_positive():
    distances = Mesh.within(plane(60, 5), 4, 2, 0.1).links.shortest_paths(np.arange(60))
    shift = mercer_shift(distances)

    def least_eigenvalue(constant):
        return np.linalg.eigvalsh(centred((distances + constant * (1 - np.eye(60))) ** 2))[0]

    assert least_eigenvalue(shift) > -1e-4
    assert least_eigenvalue(0.95 * shift) < -1e-2


@pytest.mark.parametrize("method", PAPER)
def test_links_whose_ends_share_no_neighbours_are_pruned(method):
    mesh = with_false_links()
    kept = without_short_circuits(mesh.links.merged())
    assert 1.0 not in kept.value
    assert len(kept) > 0.97 * len(mesh.value)
    pruned, unpruned = (
        mesh.solve(method=method, pruning=pruning)[0].mean()
        for pruning in ("shared-neighbours", "none")
    )
    assert pruned < (0.4 if method == "pls-kisomap" else 0.5) < 1 < unpruned


def test_tags_that_hear_only_anchors_lose_no_links():
    src, dst = np.mgrid[:4, 4:20].reshape(2, -1)
    assert len(without_short_circuits(Links(20, src, dst, np.ones(64)))) == 64


def test_the_papers_f_test_cuts_links_of_outlying_nodes():
    mesh = Mesh.within(plane(200, 10), 10, 2, 0.05)
    tested, plain = (mesh.solve(method="pls-kisomap", pruning=p)[0] for p in ("f-test", "none"))
    assert not np.array_equal(tested, plain)
    assert tested.mean() < 0.4


def test_a_new_node_is_placed_as_well_as_the_old_without_a_solve():
    mesh = Mesh.within(plane(200, 10), 10, 2, 0.05)
    model = PlsKisomap(PositionSettings()).fit(mesh.links, mesh.known)
    misses = []
    for place in plane(40, 10, seed=1)[4:]:
        far = np.linalg.norm(mesh.places - place, axis=1)
        misses.append(np.linalg.norm(model.place(np.flatnonzero(far < 2), far[far < 2]) - place))
    assert np.mean(misses) < 1.3 * np.linalg.norm(model.places - mesh.places, axis=1)[10:].mean()


def test_nodes_beyond_the_kernels_size_are_placed_as_new_ones():
    mesh = Mesh.within(plane(BASIS + 300, 20), 15, 2, 0.05)
    assert mesh.solve(method="pls-kisomap")[0].mean() < 0.5


@pytest.mark.parametrize(
    ("method", "why"),
    [
        ("isomop", "use default, pls-kisomap"),
        ("no_such_module:Class", "cannot load"),
        ("collections:Counter", "not a scikit-learn"),
        ("datetime:date", "cannot make"),
    ],
)
def test_an_unusable_method_is_refused_at_the_start(method, why):
    with pytest.raises(Refusal, match=why):
        PositionProcessor(PositionSettings(method=method))
