"""Learning from features and targets in any units, such as incomes of 40,000 or 285 K.

Initial weights and learning rates suit numbers of about 1, so a model is trained on standardised
data. Afterwards it takes features, and gives predictions, in the data's own units: the mean and
scale of the targets go into its last layer, and one of gsp's models keeps those of the features.
"""

import math
from collections import deque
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
from gsp.torch.storage import is_ours
from gsp.torch.training._feature_tables import check_no_marker, numbers_the_rows
from gsp.torch.training._objectives import Objective
from gsp.torch.training._task import Task

_SPARSE_SIZES = (1e-3, 3)  # of word counts and TF-IDF, which are best left as they are
_OFFSET_RATIO = 1e3  # mean / deviation of a target, at which float32 leaves four digits for it
_LOST_RATIO = 1e5  # likewise, at which the rounding is 1 % of the deviation
_FAR = 20  # a mean or scale that takes a whole run of Adam to reach
_PROBE = 256  # nodes whose outputs show what units a model is in


def units_for(task: Task, objective: Objective) -> tuple[Tensor | None, Tensor | None]:
    """The feature units and the target offset of `StandardizingModel` to train with."""
    model, is_regression = task.model, objective.predicts == "numbers"
    features = task.features(objective.split) if objective.options.standardize else None
    if not _keeps_units(model):
        _warn_of_row_numbers(features)
        return None, None
    if not (objective.options.standardize and _is_new(model)):
        return model.feature_units, model.target_offset if is_regression else None

    offset = None
    if is_regression and (is_far := _exceeds(objective, _OFFSET_RATIO)).any():
        offset = torch.from_numpy(objective.mean * is_far)
    if features is None or isinstance(model, Scaled):
        return None, offset
    return _feature_units(features), offset


@contextmanager
def standard_features(task: Task, units: Tensor | None) -> Iterator[None]:
    """The task standardises the features within the block, once, and the model does after it.

    A model stays new until it is given its best weights, so a refused run leaves it without units.
    """
    task.feature_units = units
    _give(task.model, feature_units=None)
    try:
        yield
    finally:
        _give(task.model, feature_units=None if _is_new(task.model) else units)


@contextmanager
def standard_targets(task: Task, objective: Objective, offset: Tensor | None) -> Iterator[None]:
    """Within the block, a model of numbers returns mean + scale × what its layers give.

    The offset is the part of the mean that the model adds itself, in float64.
    """
    model, layer = task.model, None
    _give(model, target_offset=None)
    if objective.predicts == "numbers":
        mean, scale = torch.from_numpy(objective.mean), objective.scale
        mean = (mean if offset is None else mean - offset).to(scale)
        if (
            offset is None
            and mean.dtype != torch.float64
            and _exceeds(objective, _LOST_RATIO).any()
        ):
            warn(
                f"The labels vary too little around their mean for a model in {mean.dtype} to "
                "tell them apart. Subtract the mean, or call model.double().",
                UserWarning,
            )
        if isinstance(model, GraphRegressor):
            model.target_mean.copy_(mean)
            model.target_scale.copy_(scale)
        else:
            layer = _standardized_last_layer(task, objective, mean, scale)
    elif isinstance(model, GraphRegressor):  # logits have no units
        model.target_mean.zero_()
        model.target_scale.fill_(1)
    _give(model, target_offset=offset)

    with ExitStack() as afterwards:
        if layer is not None:
            afterwards.callback(_follow_with, layer, mean, scale)
            hook = layer.register_forward_hook(lambda _, __, output: mean + scale * output)
            afterwards.callback(hook.remove)
        yield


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
    return isinstance(model, StandardizingModel) and is_ours(model)


def _is_new(model: nn.Module) -> bool:
    return all(part.is_new for part in model.modules() if isinstance(part, StandardizingModel))


def _give(model: nn.Module, **attributes: Any) -> None:
    if _keeps_units(model):
        vars(model).update(attributes)


def _feature_units(features: Any) -> Tensor | None:
    """A row of shifts and a row of factors, or None if no column needs either."""
    n_rows, n_columns = features.shape
    shift, factor = np.zeros(n_columns), np.ones(n_columns)
    columns = features.tocsc() if sp.issparse(features) else features
    n_nonzeros = (features != 0).sum(axis=0)
    is_binary = n_nonzeros == (features == 1).sum(axis=0)
    # Columns of 0 and 1, such as encoded words, say nothing about the kind of the others.
    are_mostly_zero = 2 * n_nonzeros[~is_binary].sum() < n_rows * np.sum(~is_binary)
    for k in np.flatnonzero(~is_binary).tolist():
        if sp.issparse(columns):
            values = columns.data[columns.indptr[k] : columns.indptr[k + 1]]
        else:
            values = columns[:, k]
        values = values.astype(float)  # which also makes it contiguous
        nonzeros = values[values != 0]
        check_no_marker(nonzeros, n_rows, k)
        size = math.sqrt((nonzeros**2).sum() / len(nonzeros))
        is_sparse = 2 * len(nonzeros) < n_rows
        is_common_word = are_mostly_zero and len(nonzeros) < n_rows
        if (is_sparse or is_common_word) and _SPARSE_SIZES[0] <= size <= _SPARSE_SIZES[1]:
            continue
        if is_sparse:  # standardising would magnify its few entries, and fill in the rest
            factor[k] = 1 / size
            continue
        values = np.append(nonzeros, np.zeros(n_rows - len(nonzeros)))
        if numbers_the_rows(values):
            warn(f"Feature {k} only numbers the rows, so it is ignored.", UserWarning)
            factor[k] = 0
        else:
            shift[k] = values.mean()
            factor[k] = 1 / values.std() if np.ptp(values) > 0 else 1
    if (shift == 0).all() and (factor == 1).all():
        return None
    return torch.from_numpy(np.array([shift, factor]))


def _warn_of_row_numbers(features: Any) -> None:
    """A user's module gets its features unchanged, so such a column cannot be left out for it."""
    for k, column in enumerate(features.T if isinstance(features, np.ndarray) else ()):
        if numbers_the_rows(column):
            warn(
                f"Feature {k} only numbers the rows. If they are sorted by their labels, it gives "
                "those away, and the scores mean nothing. Remove it.",
                UserWarning,
            )


def _exceeds(objective: Objective, ratio: float) -> Array:
    """Whether each target varies, and has a mean of more than so many deviations."""
    return (abs(objective.mean) > ratio * objective.deviation) & (objective.deviation > 0)


def _standardized_last_layer(
    task: Task, objective: Objective, mean: Tensor, scale: Tensor
) -> nn.Module | None:
    """The learned affine layer whose output the model returns, made to give standard units."""
    model = task.model
    rows = np.random.default_rng(0).permutation(np.flatnonzero(objective.split.train))[:_PROBE]
    calls: deque[tuple[nn.Module, Tensor]] = deque(maxlen=2)  # the last layer's, and the model's

    def note(module: nn.Module, _: object, output: Tensor) -> None:
        calls.append((module, output.clone()))  # the model may go on to change it in place

    layers = [each for each in model.modules() if isinstance(each, nn.Linear | MultiScale)]
    with ExitStack() as hooks, evaluating(model):
        for module in [*layers, model]:
            hooks.enter_context(module.register_forward_hook(note))
        outputs = objective.checked(task.outputs(np.sort(rows)))
    (layer, given), (_, returned) = calls[0], calls[-1]
    learned = {name for name, weight in layer.named_parameters() if weight.requires_grad}
    is_last = layer in layers and torch.equal(given.flatten(), returned.flatten())
    if is_last and learned >= {"weight", "bias"}:
        # A model that was trained before is in the targets' units already, and goes on from there.
        if ((outputs - mean) / scale).abs().mean() < outputs.abs().mean():
            _follow_with(layer, -mean / scale, 1 / scale)
        return layer
    if (mean.abs() > _FAR).any() or (scale.log().abs() > math.log(_FAR)).any():
        warn(
            "The labels are far from a mean of 0 and a deviation of 1, and the model ends in no "
            "linear layer that could take up their units. Standardise them first.",
            UserWarning,
        )
    return None


@torch.no_grad()
def _follow_with(layer: nn.Module, shift: Tensor, scale: Tensor) -> None:
    """Make an affine layer return shift + scale × what it did."""
    weight, bias = layer.get_parameter("weight"), layer.get_parameter("bias")
    weight.mul_(scale[:, None] if isinstance(layer, nn.Linear) else scale)
    bias.mul_(scale).add_(shift)
