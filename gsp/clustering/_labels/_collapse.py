"""Tell when the harmonic method has collapsed onto one class.

With few labels each score is nearly constant, and the class with the largest constant wins almost
everywhere. But a class may also be common. The two differ in what
happens once each score's mean is subtracted: a class that is really there keeps its nodes.
"""

import numpy as np

from gsp._util.typing import Array

_FEWEST = 20  # open nodes: a smaller graph has no room for a plateau
_DOMINANT = 0.6  # of the open nodes
_SURE = 0.9  # a score this high is no mere constant, unless no other class wins anything
_MANY_LOST = 0.35  # of the class's nodes. In right answers on very uneven classes, up to 0.27
_SOME_LOST = 0.05
_STARVED = 0.1  # what the other classes win, over what they would gain


def collapsed_class(scores: Array, degrees: Array, is_open: Array, p: float) -> int | None:
    """The column that has won by its constant, in one component's scores, if there is one."""
    if is_open.sum() < _FEWEST:
        return None
    totals = scores.sum(axis=1, keepdims=True)
    scores = scores / np.where(totals > 0, totals, 1)
    means = np.average(scores, axis=0, weights=degrees / degrees.max())
    scores = scores[is_open]
    winners = scores.argmax(axis=1)
    top = int(np.bincount(winners).argmax())
    won = winners == top
    if won.mean() < _DOMINANT:
        return None
    lost = np.mean((scores[won] - means).argmax(axis=1) != top)
    by_a_constant = lost >= _MANY_LOST and np.median(scores[won, top]) < _SURE
    starves_the_rest = lost >= _SOME_LOST and 1 - won.mean() <= _STARVED * lost
    cuts_off_the_labels = p < 2 and won.all()  # near p = 1 the scores are exactly flat
    return top if by_a_constant or starves_the_rest or cuts_off_the_labels else None
