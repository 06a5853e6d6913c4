"""A Gaussian process that was fitted to one table, and fills the gaps of later ones."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array, Rng
from gsp.graphs import Graph, name_nodes
from gsp.restoration._couplings import Bands, Coupling, DenseCoupling, PolynomialCoupling
from gsp.restoration._estimation import Units
from gsp.restoration._posterior import Posterior
from gsp.restoration._prediction import Choice, network_for, report_shortfall
from gsp.restoration._process import Process, Season
from gsp.restoration._record import read_record
from gsp.restoration._restore import checked_readings, restore_record
from gsp.restoration._scales import Angles, Power, Scale, Totals, possible_scales
from gsp.restoration._table import find_faults, links, misleading, unit_of, varying_rows

_FORMAT = 1
_SCALES = {kind.__name__: kind for kind in (Scale, Power, Angles, Totals)}


@dataclass(frozen=True, eq=False, repr=False)
class SensorModel:
    """The scale, the spectrum in time and the covariance between sensors of one table.

    It holds only plain values and arrays, and none of the readings.
    """

    sensors: list[Any]
    has_ids: bool  # or else sensors go by position
    levels: Array  # of each sensor, for those that are not modelled
    rows: Array  # the mask of the modelled sensors
    unit: float
    parameters: dict[str, Any]
    format: int = _FORMAT

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ValueError("This model was saved by a newer gsp. Upgrade gsp to open it.")
        self.__dict__.update(state)

    def __repr__(self) -> str:
        return f"SensorModel({self.n_sensors:,} sensors)"

    @property
    def n_sensors(self) -> int:
        """The number of sensors that the model was fitted to."""
        return len(self.sensors)

    @classmethod
    @ignoring_underflow
    def fit(cls, graph: Any, x: Any, *, rng: Rng = 0) -> Self:
        """Fit to a table, which is given as for `restore`."""
        record = read_record(graph, x)
        checked_readings(record)
        rng = np.random.default_rng(rng)
        unit = unit_of(record.x)
        table = np.multiply(record.x, unit, dtype=float)
        table[misleading(table, find_faults(record.graph, table / unit).kinds)] = np.nan
        if (is_empty := np.isnan(table).all(axis=1)).any():
            filled = restore_record(record, None, robust=False, quick=True, rng=rng)
            table[is_empty] = unit * filled.by_step["signal"][is_empty]

        rows = varying_rows(table)
        parameters = {}
        if rows.any():
            parameters = _fitted(links(record.graph, rows, table[rows]), table[rows], unit, rng)
        has_ids = record.graph is not None or record.layout is not None
        return cls(list(record.sensors), has_ids, np.nanmean(table, axis=1), rows, unit, parameters)

    @ignoring_underflow
    def fill(self, x: Any) -> Any:
        """New times of the same sensors, without their gaps and in their own form."""
        n = self.n_sensors
        record = read_record(
            Graph(sp.csr_array((n, n)), nodes=self.sensors) if self.has_ids else None, x
        )
        if len(record.x) != n:
            raise ValueError(
                f"The model was fitted to {n:,} sensors ({name_nodes(self.sensors)}), but the "
                f"table has {len(record.x):,}. Give a sensor without readings as NaN."
            )
        gaps = np.isnan(record.x)
        if not gaps.all():
            checked_readings(record)
        table = np.multiply(record.x, self.unit, dtype=float)
        filled = np.tile(self.levels[:, None], table.shape[1])
        if self.parameters and gaps[self.rows].any():
            filled[self.rows] = self._conditional_mean(table[self.rows])
        return record.like(np.where(gaps, filled / self.unit, record.x).astype(record.x.dtype))

    def _conditional_mean(self, x: Array) -> Array:
        parameters = self.parameters
        scale = _SCALES[parameters["scale"]](**parameters["scale_fields"])
        if not isinstance(scale, Angles):  # drop a bound that the new readings exceed
            low = -np.inf if (x < scale.low).any() else scale.low
            scale = replace(scale, low=low, high=np.inf if (x > scale.high).any() else scale.high)
        if isinstance(scale, Totals):  # a meter without readings goes on from where it was
            x = x.copy()
            is_empty = np.isnan(x).all(axis=1)
            x[is_empty, 0] = parameters["highest"][is_empty]
            if x.shape[1] == 1:
                return x
        units = Units(parameters["centres"], parameters["scales"], None)
        z = units.standardise(scale.forward(x))
        posterior = Posterior(_process_over(z.shape[1], parameters), np.isnan(z))
        mean, shortfall = posterior.mean(np.nan_to_num(z))
        report_shortfall(shortfall)
        std = units.scales * np.sqrt(posterior.rough_variances())
        return scale.reading(scale.estimate(units.restore(mean), std, x)[0], x)


def _fitted(adjacency: Any, x: Array, unit: float, rng: np.random.Generator) -> dict[str, Any]:
    """The parameters of the best process. It has no season, as new rows have an unknown phase."""
    choice = Choice.of(adjacency, x, possible_scales(x, unit), rng, seasonal=False)
    estimate = choice.refitted(x, rng)
    process = estimate.posterior.process
    parameters = {
        "scale": type(choice.scale).__name__,
        "scale_fields": asdict(choice.scale),
        "highest": np.nanmax(x, axis=1),
        "centres": estimate.units.centres,
        "scales": estimate.units.scales,
        "whitening": process.whitening,
    }
    coupling = process.coupling
    if isinstance(coupling, DenseCoupling):
        return parameters | {"shares": coupling.bands.shares, "whiteners": coupling.whiteners}
    assert isinstance(coupling, PolynomialCoupling)
    return parameters | {
        "shares": coupling.bands.shares,
        "adjacency": adjacency,
        "taps": coupling.taps,
        "sensor_precisions": coupling.sensor_precisions,
    }


def _process_over(n_times: int, parameters: dict[str, Any]) -> Process:
    """The same process, in the cosine basis of another number of times.

    Each new cosine stands for an interval of the fitted frequencies. It gets their mean power, and
    the coupling of the frequency that splits that power in half.
    """
    whitening = parameters["whitening"].astype(float)
    n_fitted = len(whitening)
    first = int(whitening[0] == 0)  # the sensors' levels were free, and are now known
    power = whitening[np.arange(n_fitted).clip(first)] ** -2
    edges = np.r_[0, np.arange(n_times) + 0.5] * n_fitted / (n_times - 0.5)
    below = np.interp(edges, np.arange(n_fitted + 1), np.r_[0, np.cumsum(power)])
    halves = np.searchsorted(np.cumsum(power), (below[1:] + below[:-1]) / 2)
    shares = parameters["shares"][halves.clip(first, n_fitted - 1)]
    is_used = shares.any(axis=0)
    bands = Bands(shares[:, is_used])

    coupling: Coupling
    if "whiteners" in parameters:
        whiteners = [parameters["whiteners"][band] for band in np.flatnonzero(is_used)]
        coupling = DenseCoupling.of(bands, whiteners)
    else:
        scale = _SCALES[parameters["scale"]](**parameters["scale_fields"])
        family: Any = network_for(scale, parameters["adjacency"], n_fitted).family
        taps, precisions = (parameters[name][:, is_used] for name in ("taps", "sensor_precisions"))
        coupling = PolynomialCoupling(family, bands, taps, precisions)
    new_whitening = (np.diff(below) / np.diff(edges)) ** -0.5
    no_levels = np.zeros(len(parameters["centres"]), np.float32)
    return Process(Season.of((), n_times), new_whitening.astype(np.float32), coupling, no_levels)
