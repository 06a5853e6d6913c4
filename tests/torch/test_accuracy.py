"""A short run of each model on Cora's public split, so that one that gets worse fails a test."""

import pytest
import torch

from gsp.datasets import split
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
