"""The benchmarks' peers compute what gsp does. Nothing here is timed."""

import pytest
import torch

import gsp
from benchmarks import learning
from benchmarks.harness import agree
from gsp.datasets import NodeDataset


@pytest.fixture(autouse=True)
def _small_data(monkeypatch, karate):
    data = NodeDataset(karate, karate.adjacency.astype("float32"), (karate.degrees > 3).astype(int))
    monkeypatch.setattr(gsp.datasets, "load", lambda _: data)
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "build",
    [
        lambda: learning.against_torch("any"),
        learning.general_p,
        lambda: learning.against_geometric("any"),
        lambda: learning.against_gcn("any"),
        learning.learned_settings,
        learning.lanczosnet_epoch,
    ],
)
def test_the_torch_peers_agree_with_gsp(build):
    contest = build()
    contest.check(contest.ours(), contest.peer())


@pytest.mark.parametrize("wrong", [1.01, float("nan")])
def test_a_disagreement_is_noticed(wrong):
    with pytest.raises(AssertionError, match="differ"):
        agree(1e-3)(wrong, 1.0)
