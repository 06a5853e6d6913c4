"""From time stamps to the evenly spaced steps that `gsp.restore` needs."""

import re
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from gsp._util.errors import remedy
from gsp._util.limits import warn
from gsp._util.typing import Array
from gsp.cli._restore._dates import DAY, HOUR, MINUTE, ORDERS, look_like_dates, read_dates
from gsp.cli._restore._stamps import IN_ORDER, Stamps
from gsp.io import is_number, to_numbers

# Guesses at the step, as quantiles of the intervals, each with how far an interval may be from a
# whole number of steps. A close fit comes first, even if most intervals then skip a step.
_GUESSES = [(0.5, 0.1), (0.25, 0.1), (0.1, 0.1), (0.5, 0.45)]
_SHORT = 3  # steps. Only intervals up to this must fit: in a longer one, half a step is little
_MOST_GROWTH = 4  # steps for each time in the table, so that the work stays in proportion to it
_FEW_STEPS = 100  # cost nothing, however few times the table has
# An order of day and month is taken unasked if it fills this share of its steps, and no other
# order fills that share.
_FULL, _SPARSE = 0.8, 0.5
_YEAR = 365.25 * DAY
_UNITS = {
    "year": _YEAR,
    "month": _YEAR / 12,
    "day": DAY,
    "hour": HOUR,
    "minute": MINUTE,
    "second": 1,
}
_COUNTER = re.compile(r"(\D*)(\d+)(\D*)")


class Timeline(NamedTuple):
    """The step at which each time of the table falls, from 0, and its length in words if known."""

    steps: Array
    spacing: str = ""

    @property
    def n_steps(self) -> int:
        """From the first time to the last, with those that the table lacks."""
        return int(self.steps.max()) + 1

    @property
    def share_present(self) -> float:
        """The share of the steps that the table has."""
        return len(self.steps) / self.n_steps


def timeline_of(
    stamps: Stamps, decimal: str | None, order: str | None, timezone: ZoneInfo | None
) -> Timeline:
    """Read the stamps as numbers or as dates, and find their step."""
    numbers = None if look_like_dates(stamps.texts) else _as_numbers(stamps, decimal)
    if numbers is not None:
        steps, length = _on_grid(stamps, numbers, "")
        return Timeline(steps, f"{length:.4g}")

    hint = "" if timezone else " If the clocks went back, pass --timezone, such as Europe/Paris."
    readings = read_dates(stamps, order, timezone)
    timelines = {}
    errors = []
    for name, seconds in readings.items():
        try:
            steps, length = _on_grid(stamps, seconds, hint)
            timelines[name] = Timeline(steps, _in_words(length))
        except ValueError as error:
            errors.append(error)
    if not timelines:
        raise errors[0]
    return _undoubted(stamps, readings, timelines)


def _as_numbers(stamps: Stamps, decimal: str | None) -> Array | None:
    """Stamps such as Unix seconds, years, or t1, t2 and t3. None if they are something else."""
    if sum(map(is_number, stamps.texts)) > len(stamps.texts) / 2:
        for time, text in enumerate(stamps.texts):
            if not is_number(text):
                raise ValueError(
                    f"The time stamp {stamps.cite(time)} is not a number, as the others are. "
                    f"Mend it, or {IN_ORDER}."
                )
        return to_numbers(
            np.array(stamps.texts, object),
            lambda time: f"The time stamp in {stamps.side} {stamps.places[time]}",
            decimal=decimal if decimal == "," else None,
            advice=remedy(f"Mend it, or {IN_ORDER}."),
        ).values
    counters = [match for match in map(_COUNTER.fullmatch, stamps.texts) if match]
    if len(counters) == len(stamps.texts) and len({match.group(1, 3) for match in counters}) == 1:
        return np.array([float(match[2]) for match in counters])
    return None


def _undoubted(
    stamps: Stamps, readings: dict[str, Array], timelines: dict[str, Timeline]
) -> Timeline:
    """The timeline of the only order of day and month, or of the only one that makes sense."""
    name = max(timelines, key=lambda name: timelines[name].share_present)
    best = timelines[name]
    others = [other for other in readings if (readings[other] != readings[name]).any()]
    if not others:
        return best
    rivals = [timelines[other] for other in others if other in timelines]
    differing = [rival for rival in rivals if (rival.steps != best.steps).any()]
    if len(rivals) > len(differing):
        best = best._replace(spacing="")  # it may be a day or a month, to the same effect
    if len(rivals) == len(others) and not differing:
        return best

    example = stamps.cite(int(np.argmax(readings[others[0]] != readings[name])))
    if best.share_present >= _FULL and all(rival.share_present < _SPARSE for rival in differing):
        warn(
            f"Dates such as {example} are read with the {ORDERS[name]}, which spaces them evenly. "
            "If that is wrong, pass --date-order.",
            UserWarning,
        )
        return best
    flags = " or ".join(f"--date-order {order} ({ORDERS[order]})" for order in readings)
    raise ValueError(f"The date {example} can be read in more than one way. Pass {flags}.")


def _on_grid(stamps: Stamps, times: Array, hint: str) -> tuple[Array, float]:
    """The step of each time, and the length of a step. `hint` is more advice on repeats.

    Each interval is rounded to whole steps, so a clock may jitter or drift, and months may differ.
    """
    order = np.argsort(times, kind="stable")
    intervals = np.diff(times[order])

    def ends(interval: int) -> str:
        return f"{stamps.cite(order[interval])} and {stamps.cite(order[interval + 1])}"

    if not intervals.all():
        raise ValueError(
            f"The time stamps {ends(int(intervals.argmin()))} are the same time. "
            f"Give each time once, or {IN_ORDER}.{hint}"
        )
    for quantile, tolerance in _GUESSES:
        length = _step_near(np.quantile(intervals, quantile, method="lower"), intervals)
        lengths = intervals / length
        counts = np.maximum(np.round(lengths), 1)
        misfits = np.where(counts <= _SHORT, np.abs(lengths - counts), 0)
        if misfits.max() <= tolerance:
            break
    else:
        worst = int(misfits.argmax())
        raise ValueError(
            f"The times are not evenly spaced: {ends(worst)} are {lengths[worst]:.2g} usual steps "
            f"apart. Mend the stamps or resample the table, or {IN_ORDER}."
        )
    if counts.sum() > max(_MOST_GROWTH * len(times), _FEW_STEPS):
        longest = int(counts.argmax())
        raise ValueError(
            f"The time stamps {ends(longest)} are {counts.max():,.0f} steps apart, with "
            f"none between, and the table has only {len(times):,} of the {counts.sum() + 1:,.0f} "
            f"times that it spans. Mend a wrong stamp, restore each period by itself, "
            f"or {IN_ORDER}."
        )
    steps = np.empty(len(times), int)
    steps[order] = np.r_[0, counts.cumsum()]
    return steps, length


def _step_near(guess: float, intervals: Array) -> float:
    """The mean of the intervals that are about one guess long, which averages out their jitter."""
    return float(intervals[np.abs(intervals - guess) < guess / 2].mean())


def _in_words(seconds: float) -> str:
    # A mean month may fall a little short of a twelfth of a year.
    unit = next((unit for unit, size in _UNITS.items() if seconds > 0.96 * size), "second")
    number = f"{seconds / _UNITS[unit]:.2g}"
    return f"1 {unit}" if abs(float(number) - 1) < 0.05 else f"{number} {unit}s"
