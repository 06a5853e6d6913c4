"""Overlapping bands of temporal frequency. Sensors move together in one way within each band."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple, Protocol, Self

import numpy as np

from gsp._util.typing import Array
from gsp.timevertex import hats

_FIRST_CENTRE = 4  # slower cosines are too few for a band of their own
_CENTRE_RATIO = 2.2
_STEPS = 2  # from the centre of one band to the next. Sharp edges cost 1 % in accuracy
_PRIOR_COUNT = 10  # a sensor counts as typical until about so many coefficients say otherwise
_BORROWING = 0.3  # the weight of a coefficient in the next band, beside one in the band itself


@dataclass(frozen=True)
class Bands:
    """The share of each cosine in each band. A cosine's shares sum to 1, or to 0 if it has none."""

    shares: Array  # (times, bands)

    @classmethod
    @lru_cache(maxsize=4)
    def geometric(cls, n_times: int, *, with_level: bool) -> Self:
        """Bands that widen with frequency. The constant cosine has a band to itself, or none."""
        changes = np.arange(1, n_times)
        columns = []
        if with_level:
            columns.append(np.eye(n_times, 1))
        if changes.size:
            first = min(_FIRST_CENTRE, n_times - 1)
            count = 1 + round(np.log((n_times - 1) / first) / np.log(_CENTRE_RATIO))
            centres = np.geomspace(first, n_times - 1, count)
            # Shares change in steps, so that a run of frequencies can use one matrix.
            positions = np.interp(np.log(changes), np.log(centres), np.arange(count))
            stepped = np.round(_STEPS * positions) / _STEPS
            columns.append(np.pad(hats(stepped, np.arange(count)), [(1, 0), (0, 0)]))
        return cls(np.hstack(columns).astype(np.float32))

    @cached_property
    def counts(self) -> Array:
        """How many cosines each band holds."""
        return self.shares.sum(axis=0, dtype=float)

    @property
    def borrowing(self) -> Array:
        """The (bands, bands) weights with which each band draws on the data of the others."""
        index = np.arange(self.shares.shape[1])
        return _BORROWING ** np.abs(index[:, None] - index)

    @cached_property
    def windows(self) -> list[tuple[slice, Array]]:
        """The columns of each band, and their shares."""
        spans = [slice(held[0], held[-1] + 1) for held in map(np.flatnonzero, self.shares.T)]
        return [(span, shares[span]) for span, shares in zip(spans, self.shares.T, strict=True)]

    @cached_property
    def runs(self) -> list[slice]:
        """The runs of columns that have the same shares."""
        changes = 1 + np.flatnonzero(np.diff(self.shares, axis=0).any(axis=1))
        return [slice(*ends) for ends in pairwise([0, *changes, len(self.shares)])]

    def sensor_variances(self, sums_of_squares: Array, trust: Array) -> Array:
        """The (sensors, bands) variances of whitened coefficients, drawn towards 1."""
        sums = trust[:, None] * (sums_of_squares @ self.borrowing)
        counts = trust[:, None] * (self.counts @ self.borrowing)
        return (sums + _PRIOR_COUNT) / (counts + _PRIOR_COUNT)


class Coupling(Protocol):
    """The precision Q(ω) between sensors, at each frequency. Tables are in the cosine basis."""

    def times(self, coefficients: Array) -> Array:
        """Q(ω) times each column."""

    def draw(self, rng: np.random.Generator) -> Array:
        """A normal table whose columns have the covariances Q(ω)."""

    def diagonal(self) -> Array:
        """The diagonal of each Q(ω), as a column."""


class Blend(NamedTuple):
    """How much of a coupling comes from the graph, and how much is learned from the data."""

    graph_weight: float = np.inf  # the graph's model counts as so many coefficients for each sensor
    learns_basis: bool = False  # whether principal components replace the graph's eigenvectors


class Family(Protocol):
    """The couplings that one graph allows."""

    @property
    def learns_covariance(self) -> bool:
        """Whether `fit` heeds its `blend`."""

    def fit(self, coefficients: Array, bands: Bands, trust: Array, blend: Blend) -> Coupling:
        """Estimate a coupling. `trust` is 0 for a sensor whose values are made up, and up to 1."""
