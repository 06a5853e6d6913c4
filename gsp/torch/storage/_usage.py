"""What `gsp predict` must know of a model beside its weights and the names of its columns."""

from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from gsp._util.checks import check_choice
from gsp.torch.storage._arguments import is_savable

KINDS = ("classes", "labels", "numbers")

_USAGE = "_usage"  # the attribute of a model; a dict, so that its pickles name no private class


@dataclass(frozen=True)
class Usage:
    """How a model was trained."""

    predicts: str | None = None  # one of KINDS; None if `fit` has not seen the model
    batched: bool = False  # whether it has seen neighbourhoods, and so can predict from them
    nodes: list[Any] | None = None  # the id of each feature, if each node is its own

    def __post_init__(self) -> None:
        check_choice("predicts", self.predicts, (None, *KINDS))


def usage_of(model: nn.Module) -> Usage:
    """That of the model, or of the one inside it that was trained."""
    noted = (vars(module)[_USAGE] for module in model.modules() if _USAGE in vars(module))
    return Usage(**next(noted, {}))


def note_usage(model: nn.Module, **facts: Any) -> None:
    """Keep facts with one of gsp's models. A user's own is not touched."""
    if is_savable(model):
        setattr(model, _USAGE, dict(vars(replace(usage_of(model), **facts))))
