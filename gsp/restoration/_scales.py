"""The scales on which a quantity may be nearly Gaussian, and the way back to its readings.

The readings decide which scales are possible, and held-out readings choose among those. Each scale
turns a table x of readings into a table z for the Gaussian model. From a filled z it then makes a
centre and a width for each reading, in units in which errors are about symmetric.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from gsp._util.typing import Array
from gsp.restoration._series import nearest_known, running_sums

NORMAL_QUANTILE = 1.96  # of 97.5 %

_PILE_SHARE = 0.01  # if so many readings equal the least or the greatest one, that is a bound,
_PILE_COUNT = 10  # provided that they are at least so many
_WHOLES = (1, 100)  # the greatest value of a fraction, and of a percentage
_NEAR = 0.9  # readings that come this near to a whole or to a full turn suggest it
_TURNS = (360, 2 * np.pi)
_SHIFT = 0.05  # of the median reading. It keeps the logarithm of 0 finite
_LEAST_SPAN = 0.5  # of the greatest reading. Over a shorter range every power is nearly linear
_MOST_FALLS = 0.01  # of the changes of a running total, since a meter may be reset
_LEAST_RISES = 10
_POWERS = {0.5: "the square roots of the readings", 0: "the logarithms of the readings"}


@dataclass(frozen=True)
class Scale:
    """The readings as they are. No fill lies below `low` or above `high`."""

    low: float = -np.inf
    high: float = np.inf
    name: str = "the readings as they are"  # what the Gaussian model sees

    @classmethod
    def of(cls, x: Array, unit: float) -> Self:
        """With the bounds that the readings show. x is the user's table times `unit`."""
        known = x[~np.isnan(x)]
        least, greatest = float(known.min()), float(known.max())
        low = 0 if least >= 0 else -np.inf
        high = 0 if greatest <= 0 else np.inf
        for whole in _WHOLES:
            if least >= 0 and _NEAR * whole * unit < greatest <= whole * unit:
                high = whole * unit
        pile = max(_PILE_SHARE * len(known), _PILE_COUNT)
        if np.count_nonzero(known == least) >= pile:
            low = least
        if np.count_nonzero(known == greatest) >= pile:
            high = greatest
        return cls(low, high)

    def forward(self, x: Array) -> Array:
        """The table z, with NaN wherever x does not determine it."""
        return x

    def slope(self, x: Array) -> Array | float:
        """The derivative of `forward`."""
        return 1

    def estimate(self, z: Array, std: Array, x: Array) -> tuple[Array, Array]:
        """The centre and the width of each reading, from a filled z and its deviations."""
        return z, std

    def error(self, x: Array, centre: Array) -> Array:
        """How far readings lie from their centres, in the units of the widths."""
        return x - centre

    def reading(self, centre: Array, x: Array) -> Array:
        """The possible reading that is nearest to each centre, given the known readings x."""
        return np.clip(centre, self.low, self.high)

    def interval(self, lower: Array, upper: Array, x: Array) -> tuple[Array, Array, Array]:
        """The readings at both ends of 95 % intervals, and the deviation that these imply."""
        lower, upper = self.reading(lower, x), self.reading(upper, x)
        return lower, upper, (upper - lower) / (2 * NORMAL_QUANTILE)

    def difference(self, x: Array, other: Array) -> Array:
        """The difference of two readings, in their own unit."""
        return x - other

    def per_reading(self, scores: Array) -> Array:
        """Scores or flags in the shape of x, from those in the shape of z."""
        return scores


@dataclass(frozen=True)
class Power(Scale):
    """Box and Cox's transformation of x + shift, for skewed quantities that are never negative."""

    exponent: float = 1
    shift: float = 1
    ceiling: float = np.inf  # an exponential would turn a wide interval into an absurd one

    def forward(self, x: Array) -> Array:
        # New rows may have negative readings after all. The tangent at 0 serves for those.
        ratios = x / self.shift
        return scipy.special.boxcox1p(np.maximum(ratios, 0), self.exponent) + np.minimum(ratios, 0)

    def slope(self, x: Array) -> Array:
        return (1 + x / self.shift) ** (self.exponent - 1) / self.shift

    def error(self, x: Array, centre: Array) -> Array:
        return self.forward(x) - centre

    def reading(self, centre: Array, x: Array) -> Array:
        highest = self.forward(np.array(max(self.ceiling, np.nanmax(x))))
        ratios = scipy.special.inv_boxcox1p(np.clip(centre, 0, highest), self.exponent)
        return np.clip(self.shift * (ratios + np.minimum(centre, 0)), self.low, self.high)


@dataclass(frozen=True)
class Angles(Scale):
    """Directions from `low` to `high`, a full turn later. z has the cosines, and then the sines."""

    name: str = "the cosines and sines of the readings, which are angles"

    @property
    def turn(self) -> float:
        """A full turn, in the unit of the readings."""
        return self.high - self.low

    def forward(self, x: Array) -> Array:
        radius = self.turn / (2 * np.pi)  # so that a short arc has the unit of the readings
        return radius * np.vstack([np.cos(x / radius), np.sin(x / radius)])

    def estimate(self, z: Array, std: Array, x: Array) -> tuple[Array, Array]:
        cosines, sines = np.split(z, 2)
        cosine_std, sine_std = np.split(std, 2)
        angles = np.arctan2(sines, cosines)
        across = np.hypot(cosine_std * np.sin(angles), sine_std * np.cos(angles))
        widths = np.arctan2(across, np.hypot(cosines, sines))
        radius = self.turn / (2 * np.pi)
        return radius * angles, radius * widths

    def error(self, x: Array, centre: Array) -> Array:
        return self.difference(x, centre)

    def reading(self, centre: Array, x: Array) -> Array:
        return self.low + (centre - self.low) % self.turn

    def interval(self, lower: Array, upper: Array, x: Array) -> tuple[Array, Array, Array]:
        is_whole = upper - lower >= self.turn
        return (
            np.where(is_whole, self.low, self.reading(lower, x)),
            np.where(is_whole, self.high, self.reading(upper, x)),
            np.minimum(upper - lower, self.turn) / (2 * NORMAL_QUANTILE),
        )

    def difference(self, x: Array, other: Array) -> Array:
        return (x - other + self.turn / 2) % self.turn - self.turn / 2

    def per_reading(self, scores: Array) -> Array:
        of_cosines, of_sines = np.split(scores, 2)
        return np.where(abs(of_cosines) > abs(of_sines), of_cosines, of_sines)


@dataclass(frozen=True)
class Totals(Scale):
    """Meters that only rise. z has the increments, and so one column less."""

    name: str = "the increments of the readings, which are running totals"

    def forward(self, x: Array) -> Array:
        increments = np.diff(x)
        return np.where(increments < 0, np.nan, increments)

    def estimate(self, z: Array, std: Array, x: Array) -> tuple[Array, Array]:
        """The rise across a gap is known, so the increments only say how to share it out."""
        first, last, before, after = self._ends(x)
        rises = _sums_to_ends(np.maximum(z, std / 100), before, after)
        doubts = _sums_to_ends(std, before, after)
        with np.errstate(invalid="ignore"):  # 0 / 0 at the known readings
            between = first + (last - first) * rises[0] / (rises[0] + rises[1])
            width_between = doubts[0] * doubts[1] / (doubts[0] + doubts[1])
        cases = [~np.isnan(x), np.isnan(last), np.isnan(first)]
        centre = np.select(cases, [x, first + rises[0], last - rises[1]], between)
        width = np.select(cases, [np.c_[std[:, :1], std], *doubts], width_between)
        return centre, width

    def reading(self, centre: Array, x: Array) -> Array:
        first, last, _, _ = self._ends(x)
        return np.fmin(np.fmax(np.maximum(centre, self.low), first), last)

    def per_reading(self, scores: Array) -> Array:
        return np.pad(scores, [(0, 0), (1, 0)])

    def _ends(self, x: Array) -> tuple[Array, Array, Array, Array]:
        """The readings at both ends of each gap, and their columns. A reset makes the last NaN."""
        before, after = nearest_known(~np.isnan(x))
        first = np.take_along_axis(x, before, axis=1)
        last = np.take_along_axis(x, after, axis=1)
        return first, np.where(last < first, np.nan, last), before, after


def _sums_to_ends(increments: Array, before: Array, after: Array) -> tuple[Array, Array]:
    sums = running_sums(increments)
    since = sums - np.take_along_axis(sums, before, axis=1)
    until = np.take_along_axis(sums, after, axis=1) - sums
    return since, until


def unit_of(x: Array) -> float:
    """A power of two, which scales without rounding and keeps the squares of x in range."""
    return float(np.ldexp(1.0, min(-np.frexp(np.nanmax(np.abs(x)))[1], 1023)))


def possible_scales(x: Array, unit: float) -> list[Scale]:
    """The scales that could suit these readings, the plainest first."""
    plain = Scale.of(x, unit)
    changes = np.diff(x)
    changes = changes[~np.isnan(changes)]
    n_rises = np.count_nonzero(changes > 0)
    if n_rises >= _LEAST_RISES and np.count_nonzero(changes < 0) <= _MOST_FALLS * n_rises:
        return [Totals(plain.low)]

    least, greatest = float(np.nanmin(x)), float(np.nanmax(x))
    for turn in (unit * turn for turn in _TURNS):
        low = 0 if least >= 0 else -turn / 2
        fits = low <= least and greatest <= low + turn and greatest - least > _NEAR * turn
        # Changes of nearly a full turn are common only if the readings wrap around.
        _, large, largest = np.histogram(abs(changes) / turn, [0, 0.5, 0.75, 1])[0]
        if fits and largest > 2 * large + 1:
            return [Angles(low, low + turn)]

    is_skewed = np.nanmean((x - np.nanmean(x)) ** 3) > 0
    if not is_skewed or least < 0 or greatest - least <= _LEAST_SPAN * greatest:
        return [plain]
    shift = _SHIFT * float(np.median(x[x > 0]))
    return [plain] + [
        Power(plain.low, plain.high, name, exponent, shift, ceiling=2 * greatest)
        for exponent, name in _POWERS.items()
    ]
