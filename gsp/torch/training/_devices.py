"""The device that a run is on, its random numbers and its casts."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Make a block repeatable, and leave torch's global state as it was."""
    if device is None or device.type == "cpu":
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            yield
        return
    # On an accelerator, scattered sums are atomic and so in no fixed order, unless torch is asked.
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    with torch.random.fork_rng([device], device_type=device.type):
        try:
            torch.manual_seed(seed)
            torch.use_deterministic_algorithms(True, warn_only=only_warned or not was_on)
            yield
        finally:
            torch.use_deterministic_algorithms(was_on, warn_only=only_warned)


@contextmanager
def fresh_casts() -> Iterator[None]:
    """Stop ``torch.autocast`` from reusing its casts of weights that change within this block."""
    was_on = torch.is_autocast_cache_enabled()
    torch.clear_autocast_cache()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(was_on)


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
