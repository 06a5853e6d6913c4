"""The kernels, models and solvers on a GPU, or on what can stand in for one."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from gsp.torch import TensorGraph, functional
from tests.support import random_graph
from tests.torch import device_checks

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


@pytest.mark.slow
@pytest.mark.parametrize("substitute", ["interpreter", "compiler", "simulated"])
def test_without_a_gpu(substitute):
    if substitute != "simulated" and sys.platform != "linux":
        pytest.skip("Triton runs only on Linux.")
    command = [sys.executable, "-m", device_checks.__name__, substitute]
    root = Path(__file__).parents[2]
    finished = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize(
    "check",
    [
        device_checks.check_kernels,
        device_checks.check_a_faulty_kernel_is_not_used,
        device_checks.check_models,
        device_checks.check_solvers,
        device_checks.check_fit,
    ],
)
def test_on_a_gpu(check):
    check("cuda")


@pytest.mark.cuda
@needs_cuda
@pytest.mark.parametrize(
    ("operator", "options"),
    [(functional.message_passing, device_checks.STEPS), (functional.p_laplacian, {})],
)
def test_a_gpu_holds_no_array_of_edges_by_channels(operator, options):
    graph = TensorGraph(random_graph(1000, density=0.3)).to("cuda")
    x = torch.randn(1000, 128, device="cuda", requires_grad=True)
    weights = graph.edge_weight.clone().requires_grad_()
    for _ in range(2):  # the first pass prepares the graph
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        operator(graph, x, p=1.5, edge_weight=weights, **options).sum().backward()
    assert torch.cuda.max_memory_allocated() - before < len(weights) * x[0].nbytes / 2
