"""A model as the call that built it: the name of its class, and its arguments as plain values.

The constructors of gsp's models are wrapped here to remember their arguments. So a new model, or a
new option of one, can be saved without any code of its own.
"""

import inspect
from collections.abc import Iterable, Iterator
from functools import wraps
from typing import Any, TypeVar

from torch import nn

from gsp.torch import models

_Class = TypeVar("_Class", bound=type[nn.Module])

_ARGUMENTS = "_arguments"  # the attribute in which a model remembers them
_CLASSES: dict[str, type[nn.Module]] = {}  # all that a file can have built


def savable(cls: _Class) -> _Class:
    """Let `call_of` describe the instances of a class, and `built` make them."""
    construct = cls.__init__
    signature = inspect.signature(construct)

    @wraps(construct)
    def remembering(self: nn.Module, *args: Any, **options: Any) -> None:
        args = tuple(map(_lasting, args))
        options = {name: _lasting(value) for name, value in options.items()}
        construct(self, *args, **options)
        call = signature.bind(self, *args, **options)
        call.apply_defaults()  # so that a file means the same if a default changes
        _, *named = call.arguments.items()
        setattr(self, _ARGUMENTS, {name: _plain(value) for name, value in named})

    cls.__init__ = remembering  # type: ignore[method-assign]
    _CLASSES[cls.__name__] = cls
    return cls


def is_savable(model: object) -> bool:
    """Whether it is of one of gsp's classes, and not of a subclass."""
    return type(model) in _CLASSES.values()


def call_of(model: nn.Module) -> dict[str, Any]:
    """What `built` needs to make a model like this one."""
    name = type(model).__name__
    if not is_savable(model):
        raise TypeError(
            f"Only gsp's own models can be saved ({', '.join(_CLASSES)}), since loading runs no "
            f"code; got a {name}. Keep its state_dict with torch.save."
        )
    if not hasattr(model, _ARGUMENTS):
        raise ValueError(
            f"This {name} is from a pickle of gsp 0.1.0, and does not know its arguments. Build a "
            "new one, give it this one's state_dict, and save that."
        )
    arguments = {
        key: call_of(value) if isinstance(value, nn.Module) else value
        for key, value in getattr(model, _ARGUMENTS).items()
    }
    return {"class": name, "arguments": arguments}


def built(call: dict[str, Any]) -> nn.Module:
    """A model with new weights. Its constructor checks the arguments, and their size."""
    if call["class"] not in _CLASSES:
        raise ValueError(f"This version of gsp has no model {call['class']!r}.")
    arguments = {
        key: built(value) if isinstance(value, dict) else value
        for key, value in call["arguments"].items()
    }
    return _CLASSES[call["class"]](**arguments)


def _lasting(value: Any) -> Any:
    """The constructor would use a generator up."""
    return tuple(value) if isinstance(value, Iterator) else value


def _plain(value: Any) -> Any:
    """A copy in Python's own types, where NumPy's or torch's were given."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | nn.Module):
        return [_plain(item) for item in value]
    return value


def _is_public_model(value: object) -> bool:
    is_module = inspect.isclass(value) and issubclass(value, nn.Module)
    return is_module and value is not models.MultiScale  # which is only a base


for _, _cls in inspect.getmembers(models, _is_public_model):
    savable(_cls)
