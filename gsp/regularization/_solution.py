"""The result of a regularisation, put together from its channels."""

from dataclasses import dataclass

import numpy as np

from gsp._util.checks import check_no_overflow
from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.graphs import Graph, node_index
from gsp.regularization._problem import Outcome


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A regularised signal, with the proof of how near it is to the best one.

    Attributes
    ----------
    signal : ndarray of the shape of x
    objective : float
        S_p(F) + μ‖F - X‖², summed over channels if they were treated alone. Like `gap`, it refers
        to the float64 signal, before any rounding to float32.
    gap : float
        The duality gap: no signal has an objective below ``objective - gap``. If every value is
        known, F is also within √(gap / μ) of the minimiser, in the norm of the second term.
    mu : float, (n,) ndarray or None
        The μ that was given or chosen. None if the known values were kept exact.
    n_iter : int
        The Newton steps, or at p = 1 perhaps the sweeps over the edges, of the slowest channel,
        summed over the scales of weight that were solved one after another.
    converged : bool
        Whether every channel met the tolerance, also at nodes too weakly attached for the gap to
        see. If not, there was a `ConvergenceWarning`, which names any node in doubt.
    noise : float or None
        The standard deviation of the noise, as given or estimated. None if it was not needed.
    """

    signal: Array
    objective: float
    gap: float
    mu: float | Array | None
    n_iter: int
    converged: bool
    noise: float | None = None

    def __repr__(self) -> str:
        return (
            f"Solution(shape {self.signal.shape}, objective {self.objective:.6g}, "
            f"gap {self.gap:.1e}{'' if self.converged else ', not converged'})"
        )


def assemble(
    graph: Graph,
    x: Array,
    outcomes: list[Outcome],
    mu: Array | float | None,
    rtol: float,
    noise: float | None,
) -> Solution:
    """Put the channels together again, and own up to any that fell short."""
    failed = [outcome for outcome in outcomes if not outcome.meets(rtol)]
    if failed:
        _warn_of_shortfall(graph, failed, rtol)
    rows = np.reshape([outcome.signal for outcome in outcomes], x.shape[::-1])
    signal = check_no_overflow("The solution", rows.T.astype(x.dtype, order="C"))
    objective = sum((outcome.objective for outcome in outcomes), 0.0)
    check_no_overflow("The objective", np.array(objective))
    gap = sum((outcome.gap for outcome in outcomes), 0.0)
    n_iter = max((outcome.n_iter for outcome in outcomes), default=0)
    return Solution(signal, objective, gap, mu, n_iter, not failed, noise)


def _warn_of_shortfall(graph: Graph, failed: list[Outcome], rtol: float) -> None:
    relative_gap = max(outcome.relative_gap for outcome in failed)
    shortfall = f"The relative duality gap is {relative_gap:.1e}"
    doubtful = [outcome.doubtful for outcome in failed if outcome.doubtful is not None]
    if doubtful:
        nodes = node_index(graph).name(np.any(doubtful, axis=0))
        shortfall += f", and the solution has not settled at {nodes}"
    warn(
        f"{shortfall}, which misses rtol={rtol:g}. Raise rtol, or narrow the range of the weights."
    )
