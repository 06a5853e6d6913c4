import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import gsp
from tests.support import assert_close, graphs


@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        ("cartesian", nx.cartesian_product),
        ("kronecker", nx.tensor_product),
        ("strong", nx.strong_product),
    ],
)
def test_products_agree_with_networkx(kind, theirs):
    a, b = nx.star_graph("hxyz"), nx.cycle_graph(5)
    ours = gsp.graphs.product(*map(gsp.Graph.from_networkx, (a, b)), kind=kind)
    assert_close(ours.adjacency.toarray(), nx.to_numpy_array(theirs(a, b), ours.nodes))


@given(graphs, graphs)
def test_the_cartesian_laplacian_acts_on_each_axis_of_a_table(a, b):
    table = np.random.default_rng(0).normal(size=(a.n_nodes, b.n_nodes))
    of_a, of_b, joint = (
        gsp.laplacian(g, normalization="none") for g in (a, b, gsp.graphs.product(a, b))
    )
    assert_close(joint @ table.ravel(), (of_a @ table + table @ of_b).ravel())


def test_a_product_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="smaller graph"):
        gsp.graphs.product(gsp.graphs.path(200_000), gsp.graphs.path(200_000))
