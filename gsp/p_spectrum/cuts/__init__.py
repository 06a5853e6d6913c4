"""The eigenproblem at p = 1, where eigenvectors are indicators of sets, and eigenvalues ratios.

`_search` looks for the set of least ratio, from `_thresholds` and by `_improvement`, on the levels
of a `_network`. `_indicators` certifies it as an eigenvector.
"""

from gsp.p_spectrum.cuts._bisection import bisect
from gsp.p_spectrum.cuts._cheeger import Cut, cheeger_cut
from gsp.p_spectrum.cuts._indicators import cut_pair, node_pairs
from gsp.p_spectrum.cuts._search import best_side

__all__ = ["Cut", "best_side", "bisect", "cheeger_cut", "cut_pair", "node_pairs"]
