"""Restoring a table of sensors by times."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._kernels.threads import one_blas_thread
from gsp._util.checks import check_number, ignoring_underflow
from gsp._util.errors import OptionError
from gsp._util.limits import check_memory
from gsp._util.markers import find_markers
from gsp._util.typing import Array, Rng, Signal
from gsp.graphs import NodeIndex, counted
from gsp.restoration._faults import KINDS, SPIKE, STUCK, find_faults, misleading, stretches_in
from gsp.restoration._record import Record, read_record
from gsp.restoration._scales import NORMAL_QUANTILE
from gsp.restoration._table import Restored
from gsp.spectral import in_dtype

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_BYTES_PER_VALUE = 250  # at the peak
_FAR = 20  # times the range of the readings


@dataclass(frozen=True, eq=False, repr=False)
class Restoration:
    """A restored table. Each of its tables has the form of x: an array, a DataFrame or an xarray.

    Attributes
    ----------
    signal
        Without gaps. Unless `noise` was given, readings that are not outliers are unchanged.
    lower, upper
        The ends of a 95 % interval, which need not be symmetric. For angles it runs upwards from
        `lower` to `upper`, perhaps through a full turn.
    std
        The interval's length over 2 · 1.96. It is zero where a reading was kept.
    scores
        Each reading less what all the others predict, in deviations. NaN in the gaps.
    outliers
        True for the readings that were replaced. There are none unless `robust` was set.
    faults : DataFrame
        A row for each fault: its ``sensor``, its first and last time as ``start`` and ``end``, and
        its ``kind``, which is spike, stuck, offset or drift.
    held_out_error : float
        The root-mean-square error to expect in the gaps, from readings that were hidden in their
        shapes. In a table without gaps, that of a single missing value.
    choices : tuple of str
        How the table was read, and what held-out readings chose. ``print`` shows them.
    graph_share : float
        1 if the graph alone links the sensors. The nearer to 0, the more the held-out readings
        preferred a covariance learned from the data.
    periods : tuple of float
        The periods of the seasonal mean, in steps, the clearest first. Empty if there is none.
    """

    signal: Any
    std: Any
    scores: Any
    outliers: Any
    held_out_error: float
    graph_share: float
    periods: tuple[float, ...]
    lower: Any
    upper: Any
    choices: tuple[str, ...]
    # Arrays of sensors by steps, and their labels. They are plain values, since they are pickled.
    by_step: dict[str, Any] = field(repr=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles from before 0.2 have arrays with symmetric intervals, and only spikes."""
        if "by_step" not in state:
            signal, margin = state["signal"], NORMAL_QUANTILE * state["std"]
            state |= {"lower": signal - margin, "upper": signal + margin, "choices": ()}
            arrays = {name: state[name] for name in ("signal", "lower", "upper", "outliers")}
            arrays["gaps"] = np.isnan(state["scores"])
            arrays["readings"] = np.where(arrays["gaps"] | state["outliers"], np.nan, signal)
            arrays["kinds"] = SPIKE * state["outliers"]
            tables = {name: array.reshape(len(signal), -1) for name, array in arrays.items()}
            sensors, times = map(range, tables["signal"].shape)
            labels = {"sensors": sensors, "times": times, "dates": None, "turn": None}
            state["by_step"] = tables | labels
        self.__dict__.update(state)

    @property
    def stretches(self) -> tuple[Array, Array, Array]:
        """The faults as positions: the row, and the first and last step, of each."""
        return stretches_in(self.by_step["kinds"], ~self.by_step["gaps"])

    @property
    def faults(self) -> pd.DataFrame:
        """The faulty stretches, by sensor and then by time."""
        import pandas as pd

        tables = self.by_step
        rows, firsts, lasts = self.stretches
        return pd.DataFrame(
            {
                "sensor": [tables["sensors"][row] for row in rows],
                "start": [tables["times"][step] for step in firsts],
                "end": [tables["times"][step] for step in lasts],
                "kind": [KINDS[kind] for kind in tables["kinds"][rows, firsts]],
            }
        )

    def plot(self, sensors: Any = None) -> Figure:
        """Draw the readings, the restored curve, its interval and the faults of a few sensors.

        Parameters
        ----------
        sensors : list of sensor ids, optional
            By default the four with the most faults and gaps, each over its busiest 400 steps.
        """
        from gsp.plot import restoration_figure

        return restoration_figure(self, sensors)

    def __repr__(self) -> str:
        tables = self.by_step
        return (
            f"Restoration({' × '.join(f'{size:,}' for size in self.signal.shape)}, "
            f"{counted(int(tables['gaps'].sum()), 'gap')}, "
            f"{counted(int(tables['outliers'].sum()), 'outlier')}, "
            f"held-out error {self.held_out_error:.3g})"
        )

    def __str__(self) -> str:
        return "\n  ".join([repr(self), *self.choices])


@ignoring_underflow
def restore(
    graph: Any,
    x: Any,
    *,
    noise: float | Signal | None = None,
    robust: bool = False,
    quick: bool = False,
    rng: Rng = 0,
) -> Restoration:
    """Fill the gaps in a table of sensors by times, with intervals, and find its faults.

    The readings, on a suitable scale, are taken as a Gaussian process whose power depends on the
    frequency λ on the graph and ω in time (Perraudin and Vandergheynst, 2017). With its precision
    Q, the gaps g get the mean z_g = -Q_gg⁻¹ Q_gk z_k, given the known values k. A daily cycle, an
    autoregression and boosted trees improve on that. Readings that are hidden in the shapes of the
    real gaps choose among all these, and calibrate the intervals.

    Parameters
    ----------
    graph : Graph, DataFrame or None
        How the sensors are linked. A DataFrame lists their places, with the columns latitude and
        longitude, or x and y. With None, the links are learned from the readings.
    x : DataFrame, xarray, or (sensors, times) array
        With NaN for gaps. A DataFrame has a column or a row for each sensor, or a row for each
        sensor and time. Its time stamps may be in any order, and may skip times.
    noise : float, or one for each sensor, optional
        The standard deviation of the readings' independent errors. With it, the readings are
        denoised too, and the intervals are those of the noiseless signal.
    robust : bool
        Replace the faults: spikes, and stretches in which a sensor is stuck, offset or drifting.
    quick : bool
        Use the Gaussian process alone. That is several times quicker on large tables.
    rng : int or Generator

    Returns
    -------
    Restoration
        In the form of x, and in float32 if x is.

    Raises
    ------
    ValueError
        If a number such as -9999 repeats far outside the readings, and `robust` is not set.

    Warns
    -----
    UserWarning
        If a component of the graph has no reading. It gets the mean and deviation of all readings.
    ConvergenceWarning
        If a solver misses its tolerance, a small fraction of a deviation.

    Examples
    --------
    >>> wave = np.sin(np.arange(20)[:, None] / 5 - np.arange(100) / 7)
    >>> x = wave + np.random.default_rng(0).normal(0, 0.05, wave.shape)
    >>> x[8, 30:60] = np.nan
    >>> x[15, 70] += 1
    >>> restored = gsp.restore(gsp.graphs.path(20), x)
    >>> bool(abs(restored.signal - wave)[8, 30:60].max() < 0.15)
    True
    >>> restored.faults
       sensor  start  end   kind
    0      15     70   70  spike
    """
    for name, flag in [("robust", robust), ("quick", quick)]:
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"{name} must be True or False, got {flag!r}.")
    return restore_record(read_record(graph, x), noise, robust=robust, quick=quick, rng=rng)


@one_blas_thread()  # the fit uses NumPy's BLAS and SciPy's in turn
def restore_record(
    record: Record, noise: float | Signal | None, *, robust: bool, quick: bool, rng: Rng
) -> Restoration:
    """`restore`, for a table that has been read."""
    graph, readings, rng = record.graph, record.x, np.random.default_rng(rng)
    noise_levels = None if noise is None else _checked_noise(record, noise)
    is_marked = checked_readings(record, allow_markers=robust)
    check_memory(_BYTES_PER_VALUE * readings.size, "Restoring x", "Restore fewer times at once.")

    x = np.where(is_marked, np.nan, readings.astype(float, copy=False))
    kinds, may_be_spike = find_faults(graph, x, rng if robust else None)
    x[(kinds > 0) if robust else misleading(x, kinds)] = np.nan
    kinds[is_marked] = STUCK
    prediction, spikes, settings, choices, turn = Restored.of(
        graph, readings, x, may_be_spike, noise_levels, rng, quick
    )
    if not robust:
        kinds[spikes & (kinds == 0)] = SPIKE
    gaps, outliers = np.isnan(readings), robust & (kinds > 0)
    if noise is None:
        kept = ~gaps & ~outliers
        for part in prediction.signal, prediction.lower, prediction.upper:
            np.copyto(part, readings, where=kept)
        prediction.std[kept] = 0

    signal, lower, upper, std = (
        in_dtype("A restored value", part, readings.dtype) for part in prediction[:4]
    )
    largest = np.finfo(readings.dtype).max  # a wild value, such as 1e37, may score higher
    scores = prediction.scores.clip(-largest, largest).astype(readings.dtype, copy=False)
    tables = {"signal": signal, "lower": lower, "upper": upper, "outliers": outliers}
    extras = {"readings": readings.copy(), "gaps": gaps, "kinds": kinds, "turn": turn}
    labels = {"sensors": record.sensors, "times": record.times, "dates": record.dates}
    return Restoration(
        **{name: record.like(table) for name, table in tables.items()},
        std=record.like(std),
        scores=record.like(scores),
        held_out_error=_error_to_expect(record, prediction.errors, gaps | outliers),
        graph_share=1 / (1 + x.shape[1] / len(x) / settings.graph_weight),
        periods=settings.periods,
        choices=(*record.notes, *choices),
        by_step={**tables, **extras, **labels},
    )


def checked_readings(record: Record, *, allow_markers: bool = False) -> Array:
    """Refuse a table that is empty or infinite, or has markers. Return the mask of allowed ones."""
    x = record.x
    if np.isnan(x).all():
        raise ValueError(f"The table has no known value: every cell is a gap, of {x.size:,}.")

    def first(mask: Array) -> str:
        row, step = np.argwhere(mask)[0]
        return f"sensor {record.sensors[row]!r} at time {record.times[step]}"

    if np.isinf(x).any():
        raise ValueError(f"The readings must be finite, unlike that of {first(np.isinf(x))}.")
    markers = find_markers(x)
    is_marked = np.isin(x, markers)
    if markers:
        # A constant sensor may have an unusual level, but not an absurd one.
        is_constant = (is_marked | np.isnan(x)).all(axis=1, keepdims=True)
        low, high = np.nanmin(x[~is_marked]), np.nanmax(x[~is_marked])
        is_marked &= ~is_constant | (np.abs(x - low) / _FAR > high - low)
    if is_marked.any() and not allow_markers:
        value = x[is_marked][0]
        cause = (
            f"The value {value:.10g} is in {counted(int(np.sum(x == value)), 'cell')}, first of "
            f"{first(x == value)}, and lies far outside the readings ({low:.4g} to {high:.4g})."
        )
        if record.is_file:
            raise OptionError(cause, f"If it marks a gap, pass `missing='{value:.10g}'`.")
        raise ValueError(f"{cause} If it marks a gap, replace it with NaN.")
    return is_marked


def _checked_noise(record: Record, noise: float | Signal) -> Array:
    """The noise of each sensor, as a column."""
    if np.isscalar(noise):
        return np.full((len(record.x), 1), check_number("noise", noise, least=0))
    sensors = NodeIndex(record.sensors)
    if record.layout and record.graph is None and not hasattr(noise, "keys"):
        raise ValueError("noise must be a number, or a Series or a dict by the table's sensors.")
    levels = sensors.align(noise, "noise").astype(float)
    if levels.ndim != 1:
        raise ValueError(f"noise must be a number, or one for each node; got shape {levels.shape}.")
    if (levels < 0).any():
        raise ValueError(f"noise is negative at {sensors.name(levels < 0)}.")
    return levels[:, None]


def _error_to_expect(record: Record, errors: Array, filled: Array) -> float:
    """In the cells that the result has: times that the stamps skip would inflate the figure."""
    steps = slice(None) if record.steps is None else record.steps
    filled = filled[:, steps]
    errors = errors[:, steps][filled if filled.any() else ...]
    largest = errors.max() or 1  # the squares then stay in range
    return float(largest * np.sqrt(np.mean((errors / largest) ** 2)))
