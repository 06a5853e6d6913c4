"""A `Verification` in words: the verdict, the counts, and what they do and do not show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gsp._util.typing import Array
from gsp.graphs import counted

if TYPE_CHECKING:
    from gsp.propagation._verification import Verification

TOLERANCE = 1e-8  # of the misfit, and of a cut-off against its prediction

_TAILS = 0.05, 0.95  # the quantiles between which most nodes lie


def title(check: Verification) -> str:
    """The verdict."""
    where = f"at p = {check.regimes.p:g} on {len(check.applies):,} nodes"
    if not check.holds:
        return f"Proposition 1 FAILS {where}."
    return f"Proposition 1 holds {where}{', but the check is empty' if check.is_empty else ''}."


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
    """First what the signal shows, and then how the check went."""
    lines = [_why_empty(check)] if check.is_empty else []
    if check.applies.any():
        lines += _spread(check) + _scales(check)
    if check.homophily is not None:
        lines += _homophily(check, check.homophily)
    lines += [
        f"Guaranteed: {_guarantee(check.regimes.p)}",
        f"Nodes against the guarantee: {check.violations.sum():,}. Misfit of the step to the "
        f"predicted form: {check.misfit:.1e} (limit {TOLERANCE:.0e}).",
        f'"Low-pass" is judged on the band [0, {check.regimes.band:.4g}]; this signal\'s own '
        f"frequencies reach at least {check.largest_frequency:.4g}.",
    ]
    if outside := (~check.applies).sum():
        lines.append(f"Outside the guarantee (a self-loop, or no neighbour): {outside:,} nodes.")
    return lines


def _why_empty(check: Verification) -> str:
    if not check.applies.any():
        return "Empty: the proposition covers no node. It needs a neighbour, and no self-loop."
    if check.regimes.p == 2:
        return "Empty: at p = 2 every cut-off is 1, whatever the signal. Choose another p."
    predicted, measured = check.predicted[check.applies], check.measured[check.applies]
    if predicted.all():
        nodes = f"every node is predicted{' and measured' if measured.all() else ''}"
    else:
        nodes = f"no node is predicted{'' if measured.any() else ' or measured'}"
    return (
        f"Empty: {nodes} low-pass, so the proposition tells no two nodes apart. "
        "Noise would pass as well."
    )


def _spread(check: Verification) -> list[str]:
    least, low, median, high, most = check.cutoff_spread
    return [
        f"Cut-offs, as multiples of the band: median {median:.3g}, the middle 90 % from {low:.3g} "
        f"to {high:.3g}, all from {least:.3g} to {most:.3g}. Low-pass starts at 1."
    ]


def _scales(check: Verification) -> list[str]:
    if check.parting_scale is None:
        return []
    regimes = check.regimes
    low, high = np.quantile(check.switching_scales[check.applies], _TAILS, method="nearest")
    predicted = regimes.threshold / np.median(regimes.gradient_norm[check.applies])
    return [
        f"The regimes part at a scale of {check.parting_scale:.3g}: multiply the signal and eps by "
        f"that, and half the nodes are low-pass. 90 % switch between {low:.3g} and {high:.3g}. "
        f"The prediction parts at {predicted:.3g}."
    ]


def _homophily(check: Verification, homophily: Array) -> list[str]:
    included = check.applies & ~np.isnan(homophily)
    shares, cutoffs = homophily[included], check.measured_cutoff[included] / check.regimes.band
    correlation = check.homophily_correlation
    if correlation is None:
        return [
            f"Local homophily: no correlation is defined, as it or the cut-off does not vary over "
            f"the {len(shares):,} labelled nodes that have a labelled neighbour."
        ]
    of_noise = check.noise_correlation or 0.0
    groups = {
        "under 1/3": shares < 1 / 3,
        "from 1/3 to 2/3": (shares >= 1 / 3) & (shares <= 2 / 3),
        "over 2/3": shares > 2 / 3,
    }
    medians = "; ".join(
        f"{name}, {np.median(cutoffs[nodes]):.3g} ({counted(int(nodes.sum()), 'node')})"
        for name, nodes in groups.items()
        if nodes.any()
    )
    return [
        f"Rank correlation of cut-off with local homophily: {correlation:+.2f}, where noise gives "
        f"{of_noise:+.2f}, on {len(shares):,} nodes. It is positive if nodes among their own class "
        "are nearer to low-pass.",
        f"Median cut-off over the band, by local homophily: {medians}.",
    ]


def _guarantee(p: float) -> str:
    if p == 2:
        return "every node is low-high-pass."
    sure, unsure = ("low-pass", "low-high-pass") if p < 2 else ("low-high-pass", "low-pass")
    return f"a node predicted {sure} is {sure}. A prediction of {unsure} may be wrong."
