"""A short run of each model on Cora's public split, so that one that gets worse fails a test."""

import numpy as np
import pytest
import torch

import gsp
from benchmarks.noisy_edges import with_false_edges
from gsp.datasets import NodeDataset, split
from gsp.torch import PGNN, AdaLanczosNet, LanczosNet, fit
from tests.support import public_dataset

# Each floor is 0.02 to 0.03 below the least validation accuracy of three seeds. A model that makes
# no use of the graph reaches 0.56. Long scales alone can learn only through the Ritz pairs.
RUNS = {
    "pgnn": (lambda: PGNN(1433, 16, 7, p=1.5, mu=0.1, steps=4), 40, 0.78),
    "lanczosnet": (lambda: LanczosNet(1433, 16, 7), 15, 0.78),
    "lanczosnet, long scales": (
        lambda: LanczosNet(1433, 16, 7, short_scales=(), learn_filters=False),
        15,
        0.71,
    ),
    "adalanczosnet": (lambda: AdaLanczosNet(1433, 16, 7, n_ritz=10), 15, 0.76),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_short_run_on_cora_reaches_its_floor(name):
    build, epochs, floor = RUNS[name]
    cora = public_dataset("cora")
    torch.manual_seed(0)
    assert fit(build(), cora, split(cora, "public"), epochs=epochs).validation_score > floor


def gain_of_long_scales(data, parts):
    """In AdaLanczosNet's validation accuracy."""
    scores = []
    for scales in ({}, {"long_scales": ()}):
        torch.manual_seed(0)
        model = AdaLanczosNet(data.n_features, 32, data.n_classes, n_ritz=10, **scales)
        scores.append(fit(model, data, parts, epochs=60).validation_score)
    return scores[0] - scores[1]


@pytest.mark.slow
def test_long_scales_do_no_harm_on_a_noisy_graph():
    noisy = with_false_edges(public_dataset("cora"), np.random.default_rng(0))
    assert gain_of_long_scales(noisy, split(noisy, "random")) > -0.035  # two standard errors


@pytest.mark.slow
def test_long_scales_help_where_labels_are_far_apart():
    rows, columns = np.divmod(np.arange(900), 30)
    quadrants = 2 * (rows >= 15) + (columns >= 15)
    x = np.random.default_rng(0).normal(size=(900, 8)) + np.eye(4, 8)[quadrants] / 4
    data = NodeDataset(gsp.graphs.grid(30, 30), x, quadrants)
    assert gain_of_long_scales(data, split(data, "random", train=0.02, validation=0.3)) > 0.1
