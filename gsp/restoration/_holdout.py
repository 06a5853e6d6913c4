"""Choosing known values to hide, in the shapes of the real gaps."""

import numpy as np

from gsp._util.typing import Array

_SHARE = 0.12  # of the known values: enough to judge by, and few enough to leave the task as it is
_MOST_COPIES = 30
_UNUSUAL = 2.5  # times the median number of gaps that start at one time


def held_out(gaps: Array, rng: np.random.Generator) -> Array:
    """A mask of known values that looks like the gaps, moved to other times.

    An outage stays an outage of that sensor, and sensors that failed together are hidden together.
    Where such copies cannot reach the share wanted, single values make up the rest.
    """
    hidden = np.zeros(gaps.shape, bool)
    available = gaps.size - np.count_nonzero(gaps)
    wanted = int(np.ceil(_SHARE * available))
    if gaps.any():
        for _ in range(_MOST_COPIES):
            copy = _moved(gaps, rng) & ~hidden
            hidden |= _some_runs(copy, ~gaps, wanted - int(hidden.sum()), rng)
            if np.count_nonzero(hidden) >= wanted:
                break
    if hidden.any() and 2 * np.count_nonzero(hidden) <= available:
        return hidden
    hidden[:] = False
    hidden.put(rng.choice(np.flatnonzero(~gaps), wanted, replace=False), True)
    return hidden


def count_runs(mask: Array) -> int:
    """The number of stretches in time. The errors within one are far from independent."""
    return int(_run_starts(mask).sum())


def _run_starts(mask: Array) -> Array:
    starts = mask.copy()
    starts[:, 1:] &= ~mask[:, :-1]
    return starts


def _moved(gaps: Array, rng: np.random.Generator) -> Array:
    """The gaps, shifted in time. Those of a sensor with little to hide go to another sensor."""
    moved = np.roll(gaps, rng.integers(gaps.shape[1]), axis=1)
    shares = gaps.mean(axis=1)
    is_sparse = shares > (1 + shares.min()) / 2
    donors = rng.permutation(np.flatnonzero(is_sparse))
    takers = rng.permutation(np.flatnonzero(~is_sparse))
    count = min(len(donors), len(takers))
    moved[takers[:count]] |= moved[donors[:count]]
    moved[donors] = False
    return moved


def _some_runs(pattern: Array, known: Array, wanted: int, rng: np.random.Generator) -> Array:
    """The known values under whole runs of a pattern, drawn until there are as many as wanted."""
    begins = _run_starts(pattern)
    run_of_value = np.cumsum(begins[pattern]) - 1
    start_times = np.nonzero(begins)[1]
    sizes = np.bincount(run_of_value, known[pattern], len(start_times))
    # Far more runs than usual at one time have one cause, and so are drawn together.
    starts_at = begins.sum(axis=0)
    is_shared = starts_at > _UNUSUAL * (np.median(starts_at) + 1)
    own_turns = rng.random(len(start_times))
    shared_turns = rng.random(len(starts_at))[start_times]
    order = np.lexsort((own_turns, np.where(is_shared[start_times], shared_turns, own_turns)))
    is_drawn = np.empty(len(order), bool)
    is_drawn[order] = np.cumsum(sizes[order]) - sizes[order] < wanted
    drawn = np.zeros(pattern.shape, bool)
    drawn[pattern] = is_drawn[run_of_value]
    return drawn & known
