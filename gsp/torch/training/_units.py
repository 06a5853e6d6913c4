"""Learning from features and targets in any units, such as incomes of 40,000 or 285 K.

Initial weights and learning rates suit numbers of about 1, so a model is trained on standardised
data. Afterwards it takes features, and gives predictions, in the data's own units: the mean and
scale of the targets go into its last layer, and one of gsp's models keeps those of the features.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.torch.models import GraphRegressor, MultiScale, Scaled, StandardizingModel, evaluating
from gsp.torch.storage import is_savable
from gsp.torch.training._checkpoint import Plan
from gsp.torch.training._feature_tables import check_no_marker, numbers_the_rows
from gsp.torch.training._objectives import Numbers, Objective
from gsp.torch.training._setup import Task

_SPARSE_SIZES = (1e-3, 3)  # of word counts and TF-IDF, which are best left as they are
_OFFSET_RATIO = 1e3  # mean / deviation of a target, at which float32 leaves four digits for it
_LOST_RATIO = 1e5  # likewise, at which the rounding is 1 % of the deviation
_FAR = 20  # a mean or scale that takes a whole run of Adam to reach
_PROBE = 256  # nodes whose outputs show what units a model is in


def units_for(task: Task, objective: Objective) -> tuple[Tensor | None, Tensor | None]:
    """The feature units and the target offset of `StandardizingModel` to train with."""
    model = task.model
    if not _keeps_units(model):
        if objective.options.standardize:
            _warn_of_row_numbers(task.features())
        return None, None
    parts = [part for part in model.modules() if isinstance(part, StandardizingModel)]
    if not (objective.options.standardize and all(part.is_new for part in parts)):
        return parts[0].feature_units, parts[0].target_offset if isinstance(
            objective, Numbers
        ) else None

    features = None if isinstance(model, Scaled) else task.features()
    offset = _target_offset(objective) if isinstance(objective, Numbers) else None
    if features is None or features.shape[1] != getattr(model, "in_channels", features.shape[1]):
        return None, offset  # a wrong width is left for the model to refuse
    return _feature_units(features), offset


@contextmanager
def in_data_units(task: Task, objective: Objective, plan: Plan) -> Iterator[None]:
    """Give the model the units of a plan after the block.

    Within it, the task and the objective apply them, which spares each forward pass that work.
    """
    task.feature_units, objective.offset = plan.feature_units, plan.target_offset
    if not _keeps_units(task.model):
        yield
        return
    model: Any = task.model
    model.feature_units = model.target_offset = None
    model.is_new = False
    try:
        yield
    finally:
        model.feature_units, model.target_offset = plan.feature_units, plan.target_offset


@contextmanager
def in_standard_units(task: Task, objective: Objective) -> Iterator[None]:
    """Within the block, a model of numbers returns mean + scale × what its layers give."""
    model = task.model
    if not isinstance(objective, Numbers):
        if isinstance(model, GraphRegressor):  # logits have no units
            model.target_mean.zero_()
            model.target_scale.fill_(1)
        yield
        return

    mean, scale = objective.mean, objective.scale
    mean = (mean if objective.offset is None else mean - objective.offset).to(scale)
    _warn_of_rounding(mean, objective.deviation)
    if isinstance(model, GraphRegressor):
        model.target_mean.copy_(mean)
        model.target_scale.copy_(scale)
        yield
        return

    layer, outputs = _last_layer(task)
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
    outputs = objective.checked(outputs)
    if ((outputs - mean) / scale).abs().mean() < outputs.abs().mean():
        _follow_with(layer, -mean / scale, 1 / scale)
    try:
        with layer.register_forward_hook(lambda _, __, output: mean + scale * output):
            yield
    finally:
        _follow_with(layer, mean, scale)


def standardized_features(features: Any) -> Any:
    """An array or a sparse matrix as a new model of gsp's would standardise it."""
    units = _feature_units(features)
    if units is None:
        return features
    shift, factor = units.numpy()
    if not sp.issparse(features):
        return (features - shift) * factor
    shifts = sp.csr_array(np.ones((features.shape[0], 1))) @ sp.csr_array(shift[None])
    return (features - shifts) @ sp.diags_array(factor)


def _keeps_units(model: nn.Module) -> bool:
    """Whether it is one of gsp's models. A subclass may have a `forward` that ignores them."""
    return isinstance(model, StandardizingModel) and is_savable(model)


def _feature_units(features: Any) -> Tensor | None:
    """A row of shifts and a row of factors, or None if no column needs either."""
    n_rows, n_columns = features.shape
    shift, factor = np.zeros(n_columns), np.ones(n_columns)
    columns = features.tocsc() if sp.issparse(features) else features
    n_nonzeros = (features != 0).sum(axis=0)
    is_mostly_zero = 2 * n_nonzeros.sum() < n_rows * n_columns
    is_binary = n_nonzeros == (features == 1).sum(axis=0)
    for k in np.flatnonzero(~is_binary).tolist():
        if sp.issparse(columns):
            values = columns.data[columns.indptr[k] : columns.indptr[k + 1]]
        else:
            values = columns[:, k]
        nonzeros = values[values != 0].astype(float)
        check_no_marker(nonzeros, n_rows, k)
        size = math.sqrt(np.mean(nonzeros**2))
        is_sparse = 2 * len(nonzeros) < n_rows
        if (is_sparse or is_mostly_zero) and _SPARSE_SIZES[0] <= size <= _SPARSE_SIZES[1]:
            continue
        if is_sparse:  # standardising would magnify its few entries, and fill in the rest
            factor[k] = 1 / size
        else:
            shift[k], factor[k] = _standardizing(np.pad(nonzeros, (0, n_rows - len(nonzeros))), k)
    if (shift == 0).all() and (factor == 1).all():
        return None
    return torch.from_numpy(np.array([shift, factor]))


def _standardizing(values: Array, position: int) -> tuple[float, float]:
    """The shift and the factor of a dense feature."""
    if numbers_the_rows(values):
        warn(f"Feature {position} only numbers the rows, so it is ignored.", UserWarning)
        return 0, 0
    return values.mean(), 1 / values.std() if np.ptp(values) > 0 else 1


def _warn_of_row_numbers(features: Any) -> None:
    """A user's module gets its features unchanged, so such a column cannot be left out for it."""
    for k, column in enumerate(features.T if isinstance(features, np.ndarray) else ()):
        if numbers_the_rows(column):
            warn(
                f"Feature {k} only numbers the rows. If they are sorted by their labels, it gives "
                "those away, and the scores mean nothing. Remove it.",
                UserWarning,
            )


def _target_offset(objective: Numbers) -> Tensor | None:
    """The means of the targets that are too far from zero for float32, if there are any."""
    is_far = (objective.mean.abs() > _OFFSET_RATIO * objective.deviation) & (
        objective.deviation > 0
    )
    return objective.mean * is_far if is_far.any() else None


def _warn_of_rounding(mean: Tensor, deviation: Tensor) -> None:
    is_lost = (mean.cpu().abs() > _LOST_RATIO * deviation) & (deviation > 0)
    if mean.dtype != torch.float64 and is_lost.any():
        warn(
            f"The labels vary too little around their mean for a model in {mean.dtype} to tell "
            "them apart. Subtract the mean, or call model.double().",
            UserWarning,
        )


def _last_layer(task: Task) -> tuple[nn.Module | None, Tensor]:
    """The affine layer whose output the model returns as it is, if any, and some outputs."""
    model = task.model
    rows = np.random.default_rng(0).permutation(np.flatnonzero(task.split.train))[:_PROBE]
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
        outputs = task.outputs(np.sort(rows))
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
