"""Give each class a set number of nodes, at the least loss of score.

This is a transport problem. Its dual has one offset for each class: a node takes the class whose
score plus offset is the largest.
"""

import numpy as np

from gsp._util.typing import Array

_MOST_SWEEPS = 200  # a few dozen are usual


def assign_by_quota(scores: Array, quotas: Array) -> Array:
    """A class for each row of scores, in numbers near the quotas. A score of -inf forbids a class.

    Each class in turn sets its offset so that it wins its quota, which is coordinate descent on
    the dual. Rows with equal scores are never parted. Every row must allow at least two classes.
    """
    offset_scores = np.array(scores.T, order="C")
    k = len(quotas)
    best = scores.argmax(axis=1)
    least_miss = abs(np.bincount(best, minlength=k) - quotas).sum()
    for _ in range(_MOST_SWEEPS):
        if not least_miss:
            break
        # The best of the classes still to come, and of those done, make a sweep linear in k.
        later = np.full(offset_scores.shape, -np.inf)
        later[:-1] = np.maximum.accumulate(offset_scores[:0:-1])[::-1]
        earlier = np.full(len(scores), -np.inf)
        for own, others, quota in zip(offset_scores, later, quotas, strict=True):
            own -= _threshold(own - np.maximum(earlier, others), quota)
            earlier = np.maximum(earlier, own)
        winners = offset_scores.argmax(axis=0)
        miss = abs(np.bincount(winners, minlength=k) - quotas).sum()
        if miss < least_miss:
            best, least_miss = winners, miss
    return best


def whole_quotas(amounts: Array, total: int) -> Array:
    """Whole numbers with a given total, in proportion to the amounts."""
    return np.diff(np.rint(total * np.cumsum(amounts) / amounts.sum()), prepend=0).astype(np.intp)


def _threshold(leads: Array, quota: int) -> float:
    """A value that `quota` of the finite leads exceed, halfway between two of them."""
    leads = leads[np.isfinite(leads)]
    if not leads.size:
        return 0.0
    beyond = abs(leads).max() or 1.0
    leads = np.concatenate([[leads.min() - beyond], leads, [leads.max() + beyond]])
    last_loser = max(len(leads) - 2 - quota, 0)
    around = [last_loser, last_loser + 1]
    return float(np.partition(leads, around)[around].mean())
