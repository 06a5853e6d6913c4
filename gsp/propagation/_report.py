"""A `Verification` in words: the verdict, the counts, and what they do and do not show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gsp._util.typing import Array
from gsp.filters import FrequencyResponse

if TYPE_CHECKING:
    from gsp.propagation._verification import Verification

TOLERANCE = 1e-8  # of the misfit, and of a cut-off against its prediction

_FLAT = 1.25  # gains that differ by less than this factor are called alike
_NAMED_NODES = 3


def title(check: Verification) -> str:
    """The verdict."""
    where = f"at p = {check.regimes.p:g} on {len(check.applies):,} nodes"
    if not check.holds:
        return f"Proposition 1 FAILS {where}."
    if not check.applies.any():
        return f"Proposition 1 holds {where}, but covers none: each is isolated or has a self-loop."
    if not check.is_empty:
        return f"Proposition 1 holds {where}."
    regime = "low-pass" if check.predicted[check.applies].all() else "low-high-pass"
    return f"Proposition 1 holds {where}. It predicts {regime} for every node."


def table(check: Verification) -> list[list[str]]:
    """The counts of nodes, by predicted and measured regime."""
    lines = [["", "measured low-pass", "measured low-high-pass", "total"]]
    for name, rows in [
        ("predicted low-pass", check.predicted),
        ("predicted low-high-pass", ~check.predicted),
        ("total", np.ones(len(check.applies), bool)),
    ]:
        low = (rows & check.measured).sum()
        total = rows.sum()
        lines.append([name, f"{low:,}", f"{total - low:,}", f"{total:,}"])
    return lines


def notes(check: Verification) -> list[str]:
    """First what the model or the step does, and then how the check went."""
    lines = responses(check)
    if check.applies.any():
        lines += [_smoothing(check), _regimes(check)]
    if check.homophily is not None:
        lines.append(_homophily(check))
    lines.append(
        f"Guaranteed: {_guarantee(check.regimes.p)} Nodes against that: "
        f"{check.violations.sum():,}. Misfit of the step to the predicted form: "
        f"{check.misfit:.1e} (limit {TOLERANCE:.0e})."
    )
    if outside := (~check.applies).sum():
        lines.append(f"Outside the guarantee (a self-loop, or no neighbour): {outside:,} nodes.")
    return lines


def responses(check: Verification) -> list[str]:
    """The measured response of a model, and that of its untrained twin."""
    lines = []
    if check.response is not None:
        lines.append(f"Measured response: {_response(check.response)}")
    if check.untrained is not None and check.untrained.response is not None:
        lines.append(f"The untrained model: {_response(check.untrained.response)}")
    return lines


def _response(response: FrequencyResponse) -> str:
    """Name the shape of a response, and give the gains that show it."""
    is_filled = ~np.isnan(response.gain)
    gains, frequencies = response.gain[is_filled], response.frequencies[is_filled]

    def at(band: int | np.intp) -> str:
        return f"{gains[band]:.2g} at λ = {frequencies[band]:.2f}"

    least, most = gains.argmin(), gains.argmax()
    if gains[most] <= _FLAT * gains[least]:
        return (
            f"nearly flat, with gains from {gains[least]:.2g} to {gains[most]:.2g}. All "
            "frequencies pass alike, so the graph is hardly used."
        )
    if gains[0] <= _FLAT * gains[least]:
        return f"it sharpens. The gain rises from {at(0)} to {at(most)}."
    falls = f"The gain falls from {at(0)} to {at(least)}"
    if gains[-1] <= _FLAT * gains[least]:
        return f"it smooths. {falls}."
    verdict = "it smooths" if gains[0] > _FLAT * gains[-1] else "it passes both ends"
    return f"{verdict}. {falls}, and rises again to {at(-1)}."


def _smoothing(check: Verification) -> str:
    """Which nodes take more from their neighbours, and which less."""
    rows = np.flatnonzero(check.applies)
    shares = check.neighbour_share[rows]
    low, median, high = (_percent(share) for share in np.quantile(shares, [0.05, 0.5, 0.95]))
    if np.ptp(shares) < TOLERANCE:
        return f"All nodes smooth alike: in a step, each takes {median} from its neighbours."
    ranked = rows[np.argsort(shares, kind="stable")]
    count = min(_NAMED_NODES, len(ranked) // 2)
    return (
        f"In a step, the median node takes {median} from its neighbours and the rest from its own "
        f"input. Nine nodes in ten take {low} to {high}. Those that smooth most: "
        f"{_listed(check, ranked[::-1][:count])}. Least: {_listed(check, ranked[:count])}."
    )


def _regimes(check: Verification) -> str:
    """How far the cut-offs are from the band on which "low-pass" is judged."""
    if check.parting_scale is None:
        return "At p = 2 every cut-off is 1, whatever the signal: the step is one linear filter."
    return (
        f"A node is low-pass if its cut-off reaches {check.regimes.band:.4g}. The median cut-off "
        f"is {check.cutoff_spread[2]:.3g} times that. The regimes depend on units: with the signal "
        f"and eps multiplied by {check.parting_scale:.3g}, half of the nodes would be low-pass."
    )


def _homophily(check: Verification) -> str:
    """Whether nodes among their own class smooth more, beside the controls."""
    correlation = check.homophily_correlation
    if correlation is None:
        return "Local homophily: no correlation is defined, as it or the cut-off does not vary."
    controls = {"for noise": check.noise_correlation or 0.0}
    for name, control in [("untrained", check.untrained), ("before propagation", check.before)]:
        if control is not None:
            controls[name] = control.homophily_correlation or 0.0
    listed = ", ".join(f"{value:+.2f} {name}" for name, value in controls.items())
    return (
        "Do nodes among their own class smooth more? The rank correlation of cut-off with local "
        f"homophily is {correlation:+.2f}. The controls give {listed}. Only what exceeds a "
        "control is evidence."
    )


def _listed(check: Verification, rows: Array) -> str:
    nodes = check.nodes or range(len(check.applies))
    shares = check.neighbour_share
    return ", ".join(f"{nodes[row]!r} ({_percent(shares[row])})" for row in rows.tolist())


def _percent(share: float) -> str:
    return f"{100 * share:.3g} %"


def _guarantee(p: float) -> str:
    if p == 2:
        return "every node is low-high-pass."
    sure = "low-pass" if p < 2 else "low-high-pass"
    return f"a node predicted {sure} is {sure}. The other prediction may be wrong."
