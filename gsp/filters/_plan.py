"""The choice of a method and an order for some responses, and the check of the error reached."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy.linalg import norm

from gsp._linalg import sum_of_series
from gsp._util.checks import check_choice, check_number
from gsp._util.limits import warn
from gsp._util.typing import Array, Normalization
from gsp.calculus import Operator, n_entries
from gsp.filters import _exact, _lanczos_filter
from gsp.filters._recurrence import Recurrence
from gsp.filters._series import Series, check_order, fitted, truncated
from gsp.graphs import Graph
from gsp.spectral import Response, largest_eigenvalue

Method: TypeAlias = Literal["auto", "chebyshev", "lanczos", "exact"]

LEAVE_OUT_ORDER = "Leave out order to have it chosen, or pass rtol=None to accept this one."
_CHANNELS_AT_ONCE = 4  # so many cost as much as one, in the vector kernels


@dataclass(frozen=True)
class Request:
    """The accuracy that a user asks for, and where to report a miss."""

    rtol: float
    method: Method = "auto"
    order: int | None = None
    report: Callable[[str], None] = warn


def check_request(rtol: float | None, method: Method = "auto", order: int | None = None) -> Request:
    """Check the options that all filtering functions share."""
    check_choice("method", method, get_args(Method))
    if order is not None and method == "exact":
        raise ValueError('method="exact" uses no polynomial. Leave out order or method.')
    if rtol is None and order is None:
        raise ValueError("Give rtol, or fix the order.")
    rtol = np.inf if rtol is None else check_number("rtol", rtol, least=1e-14, most=1)
    return Request(rtol, method, None if order is None else check_order(order))


class Plan:
    """How to apply responses to the symmetric form of the Laplacian, for so many channels.

    The plan aims at `margin` times the tolerance. Its methods return float64 results, with a bound
    on their error relative to max|response| · ‖x‖.
    """

    def __init__(
        self,
        graph: Graph | Operator,
        form: Normalization,
        bank: Sequence[Response],
        request: Request,
        channels: int,
        margin: float = 1,
    ) -> None:
        self.graph = graph
        self.form = form
        self.bank = bank
        self.request = request
        self.aim = margin * request.rtol
        self.series: list[Series] = []
        self.bound = 0.0 if request.method == "exact" else largest_eigenvalue(graph, form).upper
        self.method = request.method if self.bound else "exact"  # no edges, nothing to expand
        if self.method != "exact":
            self.series = [self._series(response) for response in bank]
        if self.method == "auto":
            self.method = "exact" if self._exact_is_better(channels) else "chebyshev"

    def _series(self, response: Response) -> Series:
        if self.request.order is None:
            return fitted(response, self.bound, self.aim)
        return truncated(response, self.bound, self.request.order)

    def _exact_is_better(self, channels: int) -> bool:
        if self.request.order is not None or not _exact.is_small(self.graph):
            return False
        if self._error > self.aim:
            return True
        # Rough nanoseconds: 1 for each entry of a product, 2 for each node of a sum, 3,000 a call.
        orders = [series.order for series in self.series]
        per_channel = max(orders) * n_entries(self.graph) + 2 * sum(orders) * self.graph.n_nodes
        by_polynomial = per_channel * max(1, channels / _CHANNELS_AT_ONCE) + 3000 * max(orders)
        return _exact.cost(self.graph, len(self.bank), channels) < by_polynomial

    @property
    def _error(self) -> float:
        return max(series.error for series in self.series)

    @property
    def recurrence(self) -> Recurrence:
        """That of the symmetric form."""
        return Recurrence.of(self.graph, self.form)

    def analyse(self, x: Array, part: slice = slice(None)) -> tuple[Array, float]:
        """Apply each response, or some of them, to one (n, channels) signal."""
        bank, series = self.bank[part], self.series[part]
        if self.method == "chebyshev":
            return self.recurrence.each([each.coefficients for each in series], x), self._error
        if self.method == "exact":
            return _exact.analyse(self.graph, self.form, bank, x)
        aim = self.aim if self.request.order is None else 0
        return _lanczos_filter.analyse(*self.recurrence, bank, series, x, aim)

    def synthesise(self, xs: Array) -> tuple[Array, float]:
        """Apply each response to a signal of its own, and add."""
        if self.method == "chebyshev" and self.recurrence.is_fused:
            coefficients = [series.coefficients for series in self.series]
            return sum_of_series(*self.recurrence, coefficients, xs), self._error
        total, worst = np.zeros(xs.shape[1:]), 0.0
        for f, x in enumerate(xs):
            [band], error = self.analyse(x, slice(f, f + 1))
            total += band
            worst = max(worst, error)
        return total, worst

    def check_error(
        self, error: float, dtype: np.dtype, x: Array | None = None, condition: float = 1
    ) -> bool:
        """Whether an error, plus rounding magnified by `condition`, meets rtol. If not, report."""
        rtol = self.request.rtol
        rounding = condition * float(np.finfo(dtype).eps) / 2
        if error + rounding <= rtol:
            return True
        reached = f"up to {error + rounding:.1e}"
        if error <= rounding:
            cause = f"The precision of {dtype} allows no less. Raise rtol."
        elif self.method == "exact":
            cause = (
                "The response changes within the rounding of the eigenvalues. Smooth it, move its "
                "edge, narrow the range of the weights, or raise rtol."
            )
        elif self.request.order is not None:
            cause = LEAVE_OUT_ORDER
        else:
            cause = (
                "No polynomial follows the response closely enough. Smooth it, as filters.jackson "
                "does, or raise rtol."
            )
            if x is not None and self.method == "chebyshev" and x.any():
                reached = f"about {self._estimate(x):.1e} on this signal ({reached} on any)"
        self.request.report(f"The filter's relative error is {reached}, not rtol={rtol:g}. {cause}")
        return False

    def _estimate(self, x: Array) -> float:
        """What the later half of the worst series adds. At a jump, the rest would add as much."""
        series = max(self.series, key=lambda series: series.error)
        later = series.coefficients.copy()
        later[: series.order // 2 + 1] = 0
        added = self.recurrence.each([later], x)
        return float(norm(added.ravel()) / norm(x.ravel())) / series.peak
