"""A row of a table."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Model:
    """A model of your own, to run beside the papers' on equal terms.

    Attributes
    ----------
    name : str
        Letters, digits and ``._+-``.
    build : callable
        ``build(in_channels, hidden_channels, out_channels, *, dropout, **settings)`` returns a
        torch module that `gsp.torch.fit` can train. On QM8 it also gets ``n_layers`` and
        ``n_edge_types``, and returns the backbone of a `gsp.torch.GraphRegressor`.
    settings : dict
        More keywords for `build`, as numbers, text or lists. ``hidden``, ``normalize`` and the
        options of `gsp.torch.fit` replace those that all models share.
    grid : dict of lists
        The values that `search` tries, as well as the shared ones. Put the most telling first.

    Examples
    --------
    >>> from gsp.experiments import Model
    >>> from gsp.torch import LanczosNet
    >>> Model("algorithm-1", LanczosNet, {"ritz": "lanczos"}, grid={"n_ritz": [10, 20]}).name
    'algorithm-1'
    """

    name: str
    build: Callable[..., Any]
    settings: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The name goes into tables, figures and spreadsheets, where it must be mere text.
        if not (isinstance(self.name, str) and re.fullmatch(r"[^\W_][\w.+-]*", self.name)):
            raise ValueError(
                "name must start with a letter or digit, and hold only those and ._+-; "
                f"got {self.name!r}."
            )
        if not callable(self.build) or hasattr(type(self.build), "state_dict"):
            raise TypeError(
                "build must be a class or function that makes a new module for each run, "
                f"got an instance of {type(self.build).__name__}."
            )
        object.__setattr__(self, "settings", _as_stored("settings", self.settings))
        object.__setattr__(self, "grid", _as_stored("grid", self.grid))
        for key, values in self.grid.items():
            if not (isinstance(values, list) and values and all(map(_is_plain, values))):
                raise ValueError(f"grid[{key!r}] must list numbers, text or lists; got {values!r}.")


def _as_stored(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as they come back from a run's file, where a tuple has become a list."""
    try:
        return json.loads(json.dumps(dict(values), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} is stored with each run, so it must be a dict of numbers, text and lists: "
            f"{error}."
        ) from None


def _is_plain(value: Any) -> bool:
    """Whether a file of settings can hold it."""
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)
