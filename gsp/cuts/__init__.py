"""Cuts of a graph: the Cheeger cut, and the refinement of clusters. One search serves both.

`_multilevel` is that search. `_cheeger` gives it starts, and finishes with maximum flows.
`_quotient` holds the Rayleigh quotient of Δ_p, whose least value at p = 1 is the Cheeger cut's.
"""

from gsp._util.pickles import publish as _publish
from gsp.cuts._cheeger import (
    Cut,
    balanced_signs,
    best_cut,
    cheeger_cut,
    side_sums,
    sweep,
    with_light_nodes_placed,
)
from gsp.cuts._multilevel import Level, refined
from gsp.cuts._quotient import LIGHT, WEAK, Quotient, WeakPart, count_starts

__all__ = [
    "LIGHT",
    "WEAK",
    "Cut",
    "Level",
    "Quotient",
    "WeakPart",
    "balanced_signs",
    "best_cut",
    "cheeger_cut",
    "count_starts",
    "refined",
    "side_sums",
    "sweep",
    "with_light_nodes_placed",
]
_publish(__name__)
