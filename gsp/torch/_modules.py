"""What all models need."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from gsp._checks import check_number


def check_dropout(rate: float) -> float:
    """Return a rate that keeps something."""
    if check_number("dropout", rate, least=0) >= 1:
        raise ValueError(f"dropout must be below 1, got {rate}.")
    return float(rate)


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and gradients for a block."""
    was_training = model.training
    try:
        with torch.no_grad():
            model.eval()
            yield
    finally:
        model.train(was_training)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Make a block repeatable, and leave torch's global state as it was."""
    if device is None or device.type == "cpu":
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
        return
    # On an accelerator, scattered sums are atomic and so in no fixed order, unless torch is asked.
    strict = torch.are_deterministic_algorithms_enabled()
    lenient = torch.is_deterministic_algorithms_warn_only_enabled()
    with torch.random.fork_rng([device], device_type=device.type):
        try:
            torch.manual_seed(seed)
            torch.use_deterministic_algorithms(True, warn_only=lenient or not strict)
            yield
        finally:
            torch.use_deterministic_algorithms(strict, warn_only=lenient)


def place(model: nn.Module, device: torch.device | str | None) -> torch.Tensor:
    """Move a model to a device, if one is given, and return one of its parameters."""
    if not isinstance(model, nn.Module) or not list(model.parameters()):
        raise TypeError(f"model must be a torch module with parameters, got {model!r}.")
    if device is not None:
        check_device(device)
        model.to(device)
    return next(model.parameters())


def check_device(device: torch.device | str) -> None:
    """Demand a device that can hold a tensor."""
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"The device {str(device)!r} is not available: {cause}") from None
