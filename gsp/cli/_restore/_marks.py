"""Numbers such as -999 and 0, which loggers write where they have no reading."""

import re

import numpy as np

from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.graphs import counted

_USUAL_MARK = re.compile(r"-?(?:0|9{2,}(?:\.9+)?|8{3,}|3276[78]|65535)|-1")
_LARGE_CHANGE = 0.9  # the quantile of the changes from one reading to the next
_LEAP = 5  # large changes


def note_likely_marks(x: Array) -> None:
    """Point out a usual mark that sensors leap to. A true reading of 0 is reached by degrees."""
    known = x[~np.isnan(x)]
    # A mark lies outside the readings, except that 0 may lie among them.
    ends = {0.0, known.min(), known.max()}
    marks = [value for value in sorted(ends) if _USUAL_MARK.fullmatch(f"{value:.15g}")]
    readings = np.where(np.isin(x, marks), np.nan, x)
    changes = np.abs(np.diff(readings))
    changes = changes[changes > 0]
    if not changes.size:
        return
    large_change = np.quantile(changes, _LARGE_CHANGE)
    for mark in marks:
        is_mark = x == mark
        beside = np.r_[readings[:, 1:][is_mark[:, :-1]], readings[:, :-1][is_mark[:, 1:]]]
        if np.isnan(beside).all():
            beside = readings  # a sensor has nothing but the mark
        if is_mark.any() and np.nanmedian(np.abs(beside - mark)) > _LEAP * large_change:
            warn(
                f"The value {mark:.15g}, in {counted(int(is_mark.sum()), 'cell')}, is far from "
                f"the readings round it, but is taken as a reading. If it marks a gap, pass "
                f"--missing {mark:.15g}.",
                UserWarning,
            )
