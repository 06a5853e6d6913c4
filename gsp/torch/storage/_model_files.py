"""`save` and `load`.

A model file is torch's archive of one dict, which holds only tensors and Python's plain types:

    gsp_model_format   2
    model              {"class": name, "arguments": {...}}; an argument may be such a dict too
    weights            the ``state_dict``
    class_names        a list, or None; likewise feature_names
    usage              the fields of `Usage`

Format 1 is the same, without units among the weights and without categories in the usage.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gsp._util.checks import check_choice
from gsp.torch import models
from gsp.torch.storage._archives import read_archive, write_archive

_FORMAT = 2
_FORMAT_KEY = "gsp_model_format"
_PLAIN = (bool, int, float, str)
_USAGE = "_usage"  # the attribute of a model; a dict, so that its pickles name no private class
# The classes that a file can name. Each has a method `arguments`, which describes an instance.
_CLASSES = {
    name: cls
    for name, cls in vars(models).items()
    if hasattr(cls, "arguments") and cls is not models.MultiScale
}


@dataclass(frozen=True)
class Usage:
    """What `predict` must know about a model's training, beside its weights and its names."""

    predicts: str | None = None  # None if `fit` has not seen the model
    batched: bool = False  # whether it was trained on neighbourhoods, and so can predict from them
    nodes: list[Any] | None = None  # the id of each feature, if each node is its own feature
    categories: dict[Any, list[str]] | None = None  # the words of each column that was encoded

    def __post_init__(self) -> None:
        check_choice("predicts", self.predicts, (None, "classes", "labels", "numbers"))


def save(
    model: nn.Module,
    path: str | os.PathLike[str],
    *,
    class_names: Iterable[Any] | None = None,
    feature_names: Iterable[Any] | None = None,
    predicts: str | None = None,
) -> None:
    """Write one of gsp's models to a file, with its arguments, for `load` and `predict`.

    Parameters
    ----------
    model : torch.nn.Module
        Any of gsp's models or layers. The units of its features and targets are kept with it.
    path : str or path
        It is written whole or not at all.
    class_names : list, optional
        The name of each output: a class, a label or a target. By default a loaded model's own.
    feature_names : list, optional
        Likewise for the inputs. `predict` finds a table's columns by them.
    predicts : {"classes", "labels", "numbers"}, optional
        What the outputs are, for a model that `fit` has not trained.

    Examples
    --------
    >>> from gsp.torch import PGNN, load, save
    >>> path = getfixture("tmp_path") / "model.pt"
    >>> save(PGNN(3, 8, 2, p=1.5, mu=0.1, steps=4), path, class_names=["honest", "fraud"])
    >>> model = load(path)
    >>> model.propagation, model.class_names
    (PLaplacianPropagation(p=1.5, mu=0.1, steps=4, eps=0.0001), ['honest', 'fraud'])
    """
    call = call_of(model)
    usage: dict[str, Any] = dict(vars(usage_of(model)))
    if predicts is not None:
        usage["predicts"] = predicts
    weights = model.state_dict()  # updated in place, which keeps its metadata
    weights.update({name: value.cpu().clone() for name, value in weights.items()})
    contents = {
        _FORMAT_KEY: _FORMAT,
        "model": call,
        "weights": weights,
        "class_names": _own_if_none(class_names, model, "class_names"),
        "feature_names": _own_if_none(feature_names, model, "feature_names"),
        "usage": vars(Usage(**usage)),
    }
    _check_same(model, contents)
    write_archive(contents, Path(path))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``gsp train --save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    torch.nn.Module
        On the CPU, in evaluation mode, and in the precision that it had. Its ``class_names`` and
        ``feature_names`` are lists, or None.

    Examples
    --------
    >>> from gsp.torch import LanczosNet, load, save
    >>> path = getfixture("tmp_path") / "model.pt"
    >>> save(LanczosNet(34, 8, 2), path)
    >>> load(path)(np.eye(34), gsp.datasets.load("karate").graph).shape
    torch.Size([34, 2])
    """
    contents = read_archive(Path(path))
    if contents is None or type(contents.get(_FORMAT_KEY)) is not int:
        raise ValueError(
            f"{path} is damaged, or is not a model that gsp.torch.save or gsp train --save wrote. "
            "Nor is a checkpoint, a state_dict or a pickled model."
        )
    if not 1 <= contents[_FORMAT_KEY] <= _FORMAT:
        raise ValueError(
            f"{path} has format {contents[_FORMAT_KEY]}, and this version of gsp reads up to "
            f"{_FORMAT}. Upgrade gsp."
        )
    try:
        return _model_of(contents)
    except (ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        raise ValueError(
            f"{path} holds no model that this version of gsp can build. {error}"
        ) from None


def is_ours(model: object) -> bool:
    """Whether it is of one of gsp's classes, and not of a user's subclass."""
    return type(model).__module__.startswith("gsp.")


def usage_of(model: nn.Module) -> Usage:
    """That of the model, or of the one inside it that was trained."""
    noted = (vars(module)[_USAGE] for module in model.modules() if _USAGE in vars(module))
    return Usage(**next(noted, {}))


def note_usage(model: nn.Module, **facts: Any) -> None:
    """Keep facts with one of gsp's models. A user's own module is not touched."""
    if is_ours(model):
        setattr(model, _USAGE, dict(vars(replace(usage_of(model), **facts))))


def call_of(model: Any) -> dict[str, Any]:
    """The name of a model's class and its arguments, as plain values."""
    name = type(model).__name__
    if type(model) not in _CLASSES.values():
        raise TypeError(
            f"Only gsp's own models can be saved ({', '.join(_CLASSES)}), since loading runs no "
            f"code; got a {name}. Keep its state_dict with torch.save."
        )
    arguments = {}
    for key, value in model.arguments().items():
        if isinstance(value, nn.Module):
            value = call_of(value)
        arguments[key] = value.item() if isinstance(value, np.generic) else value
    return {"class": name, "arguments": arguments}


def _built(call: dict[str, Any]) -> nn.Module:
    """A model with new weights. Its constructor checks the arguments, and their size."""
    if call["class"] not in _CLASSES:
        raise ValueError(f"This version of gsp has no model {call['class']!r}.")
    arguments = {
        key: _built(value) if isinstance(value, dict) else value
        for key, value in call["arguments"].items()
    }
    return _CLASSES[call["class"]](**arguments)


def _model_of(contents: dict[str, Any]) -> nn.Module:
    # Building draws initial weights, which must not advance the user's random generator.
    with torch.random.fork_rng([]), torch.device("cpu"):
        model = _built(contents["model"])
    if not all(map(_is_dense, contents["weights"].values())):
        raise ValueError("Its weights must be dense tensors that hold numbers.")
    model.load_state_dict(contents["weights"], assign=True)  # which keeps their precision
    n_features, n_outputs = _widths(model)
    vars(model).update(
        class_names=_names("class_names", contents["class_names"], n_outputs),
        feature_names=_names("feature_names", contents["feature_names"], n_features),
    )
    note_usage(model, **contents["usage"])
    return model.eval()


def _check_same(model: nn.Module, contents: dict[str, Any]) -> None:
    """Refuse to write a file that would load as a different model."""
    try:
        is_same = _settings(_model_of(contents)) == _settings(model)
    except RuntimeError:  # the weights do not fit the arguments
        is_same = False
    if not is_same:
        raise ValueError(
            f"This {type(model).__name__} was changed after it was built, so that no arguments "
            "describe it. Keep its state_dict with torch.save."
        )


def _settings(model: nn.Module) -> list[Any]:
    """The class of each part, and the plain attributes in which gsp's own keep their options."""
    settings: list[Any] = []
    for module in model.modules():
        plain = {
            name: value
            for name, value in vars(module).items()
            if isinstance(value, (*_PLAIN, tuple, np.generic))
            and not name.startswith("_")
            and name not in ("training", "is_new")
        }
        settings += [type(module), plain]
    return settings


def _widths(model: Any) -> tuple[int | None, int | None]:
    """The numbers of features and of outputs, where the model fixes them."""
    if hasattr(model, "target_mean"):
        return None, len(model.target_mean)
    return getattr(model, "in_channels", None), getattr(model, "out_channels", None)


def _own_if_none(names: Iterable[Any] | None, model: nn.Module, option: str) -> list[Any] | None:
    names = getattr(model, option, None) if names is None else names
    if isinstance(names, str):
        raise TypeError(f"{option} must be a list of names, got the one text {names!r}.")
    return None if names is None else [_plain_name(name) for name in names]


def _plain_name(name: Any) -> Any:
    name = name.item() if hasattr(name, "item") else name
    return name if type(name) in _PLAIN else str(name)


def _names(option: str, names: list[Any] | None, count: int | None) -> list[Any] | None:
    if names is None:
        return None
    if count not in (None, len(names)):
        raise ValueError(f"{option} has {len(names)} names, but the model needs {count}.")
    return list(map(_plain_name, names))


def _is_dense(weight: object) -> bool:
    return isinstance(weight, Tensor) and weight.layout == torch.strided and weight.is_cpu
