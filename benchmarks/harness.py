"""How a case is described and measured."""

import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

_SECONDS = 3  # for the repeats of a case, once it has had the least number
_LEAST, _MOST = 3, 50
_QUICK = 1  # a call of fewer seconds than this is made twice in each turn
_IN_THE_RUNNING = 2  # times the least time, within which a peer gets a second try
_SLOW = 4  # a call of more seconds than this is not repeated


@dataclass(frozen=True)
class Contest:
    """Two ways to do one job. `check` gets both results, and raises if they disagree."""

    ours: Callable
    peer: Callable
    check: Callable
    winner: str | None = None  # the peer's name, if it was the quickest of several


@dataclass(frozen=True)
class Case:
    """A row of the table. It is skipped unless the modules that it `needs` are installed."""

    title: str
    peer: str
    build: Callable[[], Contest]
    memory: bool = True
    needs: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)


def agree(rtol):
    """A check that two arrays, or lists of them, are close in norm."""

    def check(ours, peers):
        pairs = zip(ours, peers, strict=True) if isinstance(ours, list) else [(ours, peers)]
        for mine, theirs in pairs:
            mine, theirs = np.asarray(mine), np.asarray(theirs)
            error = np.linalg.norm(mine - theirs) / np.linalg.norm(theirs)
            if not error <= rtol:
                raise AssertionError(f"The answers differ by {error:.1e}, more than {rtol:g}.")

    return check


def against_quickest(ours, peers, check):
    """A contest with the quickest of some named peers. Any that is far behind gets one try."""
    seconds = {name: _timed(peer)[1] for name, peer in peers.items()}
    for name, peer in peers.items():
        if seconds[name] < _IN_THE_RUNNING * min(seconds.values()):
            seconds[name] = min(seconds[name], _timed(peer)[1])
    winner = min(seconds, key=seconds.get)
    return Contest(ours, peers[winner], check, winner)


def measure(case):
    """The least seconds of each side, and its peak bytes. The sides take turns."""
    contest = case.build()
    sides = {"ours": contest.ours, "peer": contest.peer}
    firsts = {name: _timed(side) for name, side in sides.items()}
    contest.check(*(result for result, _ in firsts.values()))
    times = {name: [seconds] for name, (_, seconds) in firsts.items()}
    del firsts

    peaks = {}
    for name, side in sides.items():
        if case.memory and sys.platform == "linux":
            peaks[name], seconds = _peak(side)
            times[name].append(seconds)
    deadline = time.perf_counter() + _SECONDS
    for turn in range(_MOST):
        if turn >= _LEAST and time.perf_counter() > deadline:
            break
        for name, side in sides.items():
            if len(times[name]) < 2 or min(times[name]) < _SLOW:
                times[name].append(_timed(side)[1])
            # The first call of a turn pays to give back, or take back, the other side's memory.
            if min(times[name]) < _QUICK:
                times[name].append(_timed(side)[1])
    figures = {
        name: {"least": min(seconds), "peak": peaks.get(name)} for name, seconds in times.items()
    }
    return figures | {"winner": contest.winner}


def _timed(side):
    start = time.perf_counter()
    return side(), time.perf_counter() - start


def _peak(side):
    """How far one call raises the resident memory, which sees torch's and SuperLU's too."""

    def resident(name):
        return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before, (_, seconds) = resident("VmRSS"), _timed(side)
    return max(resident("VmHWM") - before, 2**18), seconds  # the kernel counts in batches
