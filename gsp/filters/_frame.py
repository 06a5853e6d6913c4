"""A bank as a frame: how much of each frequency it keeps, and the responses that undo it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from gsp._util.checks import check_number, ignoring_underflow
from gsp._util.typing import Array
from gsp.filters._banks import Bank
from gsp.filters._responses import derived, jumps_of, needs_bound, with_bound, without_bound
from gsp.filters._series import SAMPLES, sample_points
from gsp.spectral import Response, gains

_MISSED = 1e-12  # where Σ g² is below this share of its peak, a frequency counts as missed
_HEADROOM = 0.1  # share of the range of Σ g² added to its peak, so that a complement has no kink
_TIGHT = 1e-12  # a relative range of Σ g² that is only rounding
_ZOOMS, _ZOOM_SAMPLES = 2, 500  # enough to locate an extreme to 1e-8


@ignoring_underflow
def tight_frame(
    bank: Iterable[Response], *, bound: float | None = None, energy: float | None = None
) -> Bank:
    """Complete a bank to a tight frame, by adding the response √(energy - Σ g²).

    The bands of any signal x then have the squared norm energy · ‖x‖² in all, and no frequency is
    missed. A bank that already has that energy everywhere comes back as it is.

    Parameters
    ----------
    bank : sequence of callable
    bound : float, optional
        The end of the spectrum. By default `gsp.spectral_bound` of the graph that it is applied on.
    energy : float, optional
        Both frame bounds of the result: at least the greatest Σ g². By default that, plus a tenth
        of the range of Σ g². The new response is then smooth, and so cheap to apply.

    Examples
    --------
    >>> bank = gsp.filters.tight_frame(gsp.filters.mexican_hat(4), bound=2, energy=1)
    >>> len(bank), sum(g([0, 0.7, 2]) ** 2 for g in bank)
    (5, array([1., 1., 1.]))
    """
    bank = check_bank(bank)
    if energy is not None:
        energy = check_number("energy", energy, above=0)
    if bound is None:
        # A bank that stretches with the spectrum is tight for every bound if it is for one.
        stretches = all(map(needs_bound, bank))
        if stretches and len(tight_frame(bank, bound=1, energy=energy)) == len(bank):
            return bank
        return Bank([*bank, complement(bank, None, energy)])
    bound = check_number("bound", bound, above=0)
    bank = Bank(with_bound(g, bound) for g in bank)
    frame = Frame.of(bank, bound)
    energy = frame.tight_energy(energy)
    if frame.lower >= (1 - _TIGHT) * energy:
        return bank
    return Bank([*bank, complement(bank, bound, energy)])


def complement(bank: Sequence[Response], bound: float | None, energy: float | None) -> Response:
    """The response that `tight_frame` adds. Pickles call this."""
    recipe = complement, (bank, bound, energy)
    if bound is None:
        return without_bound("complement", partial(complement, bank, energy=energy), recipe, bank)
    bank = [with_bound(g, bound) for g in bank]
    total = Frame.of(bank, bound).tight_energy(energy)

    def remainder(*bands: Array) -> Array:
        return np.sqrt(np.maximum(total - np.square(bands).sum(axis=0), 0))

    return replace(derived("complement", remainder, bank, recipe), bound=bound)


def check_bank(bank: Iterable[Response]) -> Bank:
    """Return one or more responses."""
    if not isinstance(bank, Iterable):
        raise TypeError(f"bank must be a sequence of responses, got {bank!r}. Put one in a list.")
    if not (responses := Bank(bank)):
        raise ValueError("bank must hold at least one response.")
    return responses


@dataclass(frozen=True)
class Frame:
    """A bank, with the extremes of its Σ g² over the spectrum."""

    bank: Sequence[Response]
    lower: float
    upper: float
    weakest: float  # the λ at which Σ g² is lowest

    @classmethod
    def of(cls, bank: Sequence[Response], bound: float) -> Self:
        """Sample Σ g² on [0, bound], and again around its extremes."""
        edges = sorted(jump for g in bank for jump in jumps_of(g) if jump < bound)
        between = [(low + high) / 2 for low, high in pairwise(edges)]
        values = np.sort(np.r_[sample_points(bound, SAMPLES), edges, between])
        energy = _energy(bank, values)
        weakest, lower = _extreme(np.argmin, bank, values, energy)
        _, upper = _extreme(np.argmax, bank, values, energy)
        return cls(bank, lower, upper, weakest)

    @property
    def condition(self) -> float:
        """How much the inverse can magnify a relative error. Infinite if there is no inverse."""
        return math.sqrt(self.upper / self.lower) if self.lower > _MISSED * self.upper else math.inf

    @property
    def margin(self) -> float:
        """Relative errors of margin · ε in all bands, or all duals, move x by at most ε ‖x‖ / 2."""
        return 1 / (2 * math.sqrt(len(self.bank)) * self.condition)

    def tight_energy(self, energy: float | None) -> float:
        """The constant Σ g² of a tight frame that holds this one: a given one, or the default."""
        if energy is None:
            return self.upper + _HEADROOM * (self.upper - self.lower)
        if energy < (1 - _TIGHT) * self.upper:
            raise ValueError(
                f"energy must be at least the bank's greatest Σ g², {self.upper:.12g}; "
                f"got {energy}."
            )
        return energy

    def duals(self) -> list[Response]:
        """The responses g / Σ g²."""
        if self.condition == math.inf:
            raise ValueError(
                f"bank cannot be inverted: it misses the frequencies near λ = {self.weakest:.4g}. "
                "Add a response there, as gsp.filters.tight_frame does."
            )
        return [derived(f"dual of {g!r}", _dual, [g, *self.bank]) for g in self.bank]


def _dual(band: Array, *bands: Array) -> Array:
    return band / np.square(bands).sum(axis=0)


def _extreme(
    pick: Callable[[Array], np.intp], bank: Sequence[Response], values: Array, energy: Array
) -> tuple[float, float]:
    """Where Σ g² is lowest or highest, and its value there, by zooming in on the best sample."""
    best = int(pick(energy))
    for _ in range(_ZOOMS):
        before = values[max(best - 1, 0)]
        after = values[min(best + 1, len(values) - 1)]
        values = np.sort(np.r_[np.linspace(before, after, _ZOOM_SAMPLES), values[best]])
        energy = _energy(bank, values)
        best = int(pick(energy))
    return float(values[best]), float(energy[best])


def _energy(bank: Sequence[Response], values: Array) -> Array:
    return sum((gains(response, values) ** 2 for response in bank), np.zeros(values.shape))
