"""Type aliases that every layer shares."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Node: TypeAlias = Hashable
Signal: TypeAlias = ArrayLike | Mapping[Any, Any]
Normalization: TypeAlias = Literal["symmetric", "none", "random_walk"]
Rng: TypeAlias = int | np.random.Generator | None
