"""Cuts of a graph: the Cheeger cut, and the refinement of clusters. One search serves both.

`_multilevel` is that search. `_cheeger` gives it starts, and finishes with maximum flows.
`_quotient` holds the Rayleigh quotient of Δ_p, whose least value at p = 1 is the Cheeger cut's.
"""

from gsp._util.pickles import publish as _publish
from gsp.cuts._cheeger import Cut, cheeger_cut
from gsp.cuts._cheeger import best_cut as best_cut
from gsp.cuts._cheeger import maximum_flow as maximum_flow
from gsp.cuts._cheeger import side_sums as side_sums
from gsp.cuts._cheeger import sweep as sweep
from gsp.cuts._cheeger import with_tiny_nodes_placed as with_tiny_nodes_placed
from gsp.cuts._multilevel import Level as Level
from gsp.cuts._multilevel import refined as refined
from gsp.cuts._quotient import TINY as TINY
from gsp.cuts._quotient import WEAK as WEAK
from gsp.cuts._quotient import Quotient as Quotient
from gsp.cuts._quotient import WeakPart as WeakPart
from gsp.cuts._quotient import count_starts as count_starts

__all__ = ["Cut", "cheeger_cut"]
_publish(__name__)
