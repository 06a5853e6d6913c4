"""Learning targets such as 285 K or 400,000 €, which steps of 0.01 would never reach.

The model learns the standardised targets. Their mean and scale then go into its last layer, so it
ends as a plain model that predicts in the targets' own units.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from gsp._util.limits import warn
from gsp.torch.models import MultiScale, evaluating

_FAR = 20  # a mean or scale that takes a usual run of Adam to reach


@contextmanager
def in_standard_units(
    model: nn.Module, mean: Tensor, scale: Tensor, run: Callable[[], Tensor]
) -> Iterator[None]:
    """Within the block, the model returns mean + scale × what its layers give.

    `run` returns its outputs for some nodes. A model that ends in no affine layer is left alone.
    """
    layer, outputs = _last_layer(model, run)
    if layer is None:
        if (mean.abs() > _FAR).any() or (scale.log().abs() > math.log(_FAR)).any():
            warn(
                "The labels are far from a mean of 0 and a deviation of 1, and the model ends in "
                "no linear layer that could take up their units. Standardise them first.",
                UserWarning,
            )
        yield
        return
    # A model that was trained before is in the targets' units already, and goes on from there.
    as_they_are = ((outputs - mean) / scale).abs().mean()
    if as_they_are < outputs.abs().mean():
        _follow_with(layer, -mean / scale, 1 / scale)
    try:
        with layer.register_forward_hook(lambda _, __, output: mean + scale * output):
            yield
    finally:
        _follow_with(layer, mean, scale)


def _last_layer(model: nn.Module, run: Callable[[], Tensor]) -> tuple[nn.Module | None, Tensor]:
    """The affine layer whose output the model returns as it is, if any, and a run's outputs."""
    called: list[nn.Module] = []
    latest: dict[str, Tensor] = {}

    def note_layer(layer: nn.Module, _: object, output: Tensor) -> None:
        called.append(layer)
        latest["of a layer"] = output.clone()  # the model may go on to change it in place

    def note_model(_: nn.Module, __: object, output: Tensor) -> None:
        latest["of the model"] = output

    with ExitStack() as hooks, evaluating(model):
        for layer in model.modules():
            if isinstance(layer, nn.Linear | MultiScale):
                hooks.enter_context(layer.register_forward_hook(note_layer))
        hooks.enter_context(model.register_forward_hook(note_model))
        outputs = run()
    if not called:
        return None, outputs
    last = called[-1]
    is_returned = torch.equal(latest["of a layer"].flatten(), latest["of the model"].flatten())
    is_free = all(_is_learned(getattr(last, name)) for name in ("weight", "bias"))
    return last if is_returned and is_free else None, outputs


def _is_learned(weight: object) -> bool:
    return isinstance(weight, nn.Parameter) and weight.requires_grad


@torch.no_grad()
def _follow_with(layer: nn.Module, shift: Tensor, scale: Tensor) -> None:
    """Make an affine layer return shift + scale × what it did."""
    weight, bias = layer.get_parameter("weight"), layer.get_parameter("bias")
    weight.mul_(scale[:, None] if isinstance(layer, nn.Linear) else scale)
    bias.mul_(scale).add_(shift)
