"""What ``gsp restore`` prints."""

import numpy as np

from gsp._util.typing import Array
from gsp.cli._restore._record import Record
from gsp.graphs import counted
from gsp.restoration import Restoration


def report(name: str, record: Record, restoration: Restoration, robust: Restoration | None) -> str:
    """How the table was read, what was changed, and how far that can be trusted."""
    gaps = np.isnan(record.in_table(record.x))
    rows = {
        "sensors": _sensors(record),
        "times": _times(record),
        "gaps": f"{gaps.sum():,} filled ({gaps.mean():.1%} of the cells)" if gaps.any() else "none",
    }
    if robust is not None:
        fate = "replaced" if robust is restoration else "found, and kept; --robust replaces them"
        rows["anomalies"] = f"{robust.outliers.sum():,} {fate}"
    error = _error_to_expect(record, restoration)
    if error is not None:
        rows["error"] = f"about {error:.3g} in a gap (root mean square, from held-out readings)"
    if restoration.periods:
        rows["season"] = f"{restoration.periods[0]:.4g} steps"
    return "\n".join([name, *(f"  {key:11}{value}" for key, value in rows.items())])


def _sensors(record: Record) -> str:
    text = f"{len(record.sensors):,}, in {record.layout.nodes_in}"
    if record.unknown:
        text += f"; {counted(len(record.unknown), 'other')} that the graph lacks, left unchanged"
    return text


def _times(record: Record) -> str:
    steps = record.timeline.steps
    if not record.is_dated:
        return f"{len(steps):,}, taken as evenly spaced in the order of the file"
    first = record.time_name(int(steps.argmin()))
    last = record.time_name(int(steps.argmax()))
    spacing = f", in steps of {record.timeline.spacing}" if record.timeline.spacing else ""
    order = "" if (np.diff(steps) > 0).all() else "; the file has them in another order"
    return f"{len(steps):,}, from {first} to {last}{spacing}{order}"


def _error_to_expect(record: Record, restoration: Restoration) -> float | None:
    """The held-out error, for the gaps that were written. None if all gaps lie elsewhere.

    Times that the table lacks are harder to estimate, and would inflate the figure.
    """
    gaps = np.isnan(record.x) | restoration.outliers
    written = record.in_table(gaps)
    if written.sum() == gaps.sum() or not restoration.std.any():
        return restoration.held_out_error
    if not written.any():
        return None
    deviations = restoration.std / restoration.std.max()
    share = _root_mean_square(record.in_table(deviations)[written]) / _root_mean_square(
        deviations[gaps]
    )
    return restoration.held_out_error * share


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
