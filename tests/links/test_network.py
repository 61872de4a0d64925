import numpy as np
import polars as pl

from motewatch.links.network import Network
from motewatch.links.settings import LinkSettings
from motewatch.messages import limits
from motewatch.stream.table import SEPARATOR


def test_each_link_of_a_full_site_is_found_in_its_own_row_every_time():
    network, random = Network(LinkSettings(), limits.LINKS), np.random.default_rng(0)
    # Alike in all but a digit, and each the reverse of another.
    names = pl.Series([f"70b3d57ed00{at:05x}" for at in range(316)])
    for size in 10, 1000, 200_000, 50, 200_000:
        src, dst = (names[random.integers(0, len(names), size)] for _ in range(2))
        rows = network.find(src, dst)
        assert network.links.names(rows) == (src + SEPARATOR + dst).to_list()


def test_a_forgotten_link_does_not_lead_to_the_row_of_its_successor():
    network = Network(LinkSettings(), 1)

    def find(src):
        return network.find(pl.Series([src]), pl.Series(["gw"])).item()

    assert [find("old"), find("old"), find("new")] == [0, 0, -1]
    network.forget(np.array([network.nodes.index["old"]]), np.array([0]))
    assert [find("new"), find("old")] == [0, -1]
