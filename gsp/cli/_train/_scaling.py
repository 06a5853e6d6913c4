"""Whether to standardise a user's features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.cli._train._request import Request
from gsp.datasets import NodeDataset

# Initial weights and learning rates suit features of about 1. Beyond this factor, they do not.
_FAR = 30


@dataclass(frozen=True)
class Scaling:
    """Features become (x - mean) / scale, or without those stay as they are."""

    mean: Array | None = None
    scale: Array | None = None

    def applied(self, dataset: NodeDataset) -> NodeDataset:
        if self.mean is None:
            return dataset
        return replace(dataset, features=(dataset.features - self.mean) / self.scale)


def chosen_scaling(dataset: NodeDataset, names: Sequence[Any] | None, request: Request) -> Scaling:
    """As the flag says. Without it, features that are far from 1 are standardised, or warned of."""
    if names is None or request.standardize is False:
        return Scaling()
    x = dataset.features
    varies = np.ptp(x, axis=0) > 0  # the deviation of a constant is its rounding
    scaling = Scaling(x.mean(axis=0), np.where(varies, x.std(axis=0), 1))
    if request.standardize:
        return scaling
    trouble = _trouble(x, names)
    if trouble is None or request.changes.get("normalize"):
        return Scaling()
    # Commands that gsp 0.1.0 took keep their results.
    if dataset.n_classes and request.model != "deep-pgnn":
        warn(f"{trouble} Training will do better with --standardize.", UserWarning)
        return Scaling()
    warn(f"{trouble} So all are standardised, unless you pass --no-standardize.", UserWarning)
    return scaling


def _trouble(x: Array, names: Sequence[Any]) -> str | None:
    sizes = np.sqrt(np.mean(np.square(x), axis=0))
    if sizes.max() > _FAR:
        return f"The feature {names[sizes.argmax()]!r} has values of about {sizes.max():.3g}."
    largest = abs(x).max()
    if 0 < largest < 1 / _FAR:
        return f"No feature is larger than {largest:.3g}."
    return None
