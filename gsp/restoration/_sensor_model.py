"""A Gaussian process that was fitted to one table, and fills the gaps of later ones."""

from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from gsp._kernels.threads import one_blas_thread
from gsp._util.checks import ignoring_underflow
from gsp._util.typing import Array, Rng
from gsp.graphs import name_nodes
from gsp.restoration._couplings import Bands, DenseCoupling, PolynomialCoupling
from gsp.restoration._estimation import Units
from gsp.restoration._faults import find_faults, misleading
from gsp.restoration._layout import node_rows
from gsp.restoration._network import Network, links
from gsp.restoration._places import as_graph
from gsp.restoration._posterior import Posterior
from gsp.restoration._process import Process, Season
from gsp.restoration._record import read_record, subgraph
from gsp.restoration._restore import checked_readings, restore_record
from gsp.restoration._scales import Angles, Power, Scale, Totals, possible_scales, unit_of
from gsp.restoration._series import varying_rows
from gsp.restoration._validation import Choice

_SCALES = {kind.__name__: kind for kind in (Scale, Power, Angles, Totals)}


@dataclass(frozen=True, eq=False, repr=False)
class SensorModel:
    """The scale, the spectrum in time and the covariance between sensors of one table.

    `SensorImputer` pickles it, so it holds only plain values and arrays.
    """

    order: Array  # sorts the given sensors into the graph's order, which the other arrays have
    levels: Array  # of each sensor, for those that are not modelled
    rows: Array  # the mask of the modelled sensors
    unit: float
    parameters: dict[str, Any]

    @classmethod
    @ignoring_underflow
    def fit(cls, graph: Any, x: Array, ids: list[Any] | None, rng: Rng) -> Self:
        """Fit to sensors by times. `graph` is as for `restore`. Without ids, x has its order."""
        graph, order = as_graph(graph, ids or ()), np.arange(len(x))
        if graph is not None and ids is not None:
            positions = node_rows(ids, graph.nodes)
            if unknown := list(compress(ids, positions < 0)):
                raise ValueError(f"X has the columns {name_nodes(unknown)}, which the graph lacks.")
            order = np.argsort(positions)
            graph = subgraph(graph, positions[order])
        record = read_record(graph, x[order])
        checked_readings(record)
        rng = np.random.default_rng(rng)
        unit = unit_of(record.x)
        table = np.multiply(record.x, unit, dtype=float)
        table[misleading(table, find_faults(record.graph, table / unit)[0])] = np.nan
        if (is_empty := np.isnan(table).all(axis=1)).any():
            filled = restore_record(record, None, robust=False, quick=True, rng=rng)
            table[is_empty] = unit * filled.by_step["signal"][is_empty]

        rows = varying_rows(table)
        parameters = {}
        if rows.any():
            parameters = _fitted(links(record.graph, rows, table[rows]), table[rows], unit, rng)
        return cls(order, np.nanmean(table, axis=1), rows, unit, parameters)

    @ignoring_underflow
    def fill(self, x: Array) -> Array:
        """New times of the same sensors, in the same order, without their gaps."""
        gaps, unsorted = np.isnan(x), np.argsort(self.order)
        # A few rows alone cannot tell a marker from the usual level of a sensor.
        checked_readings(read_record(None, np.c_[x, self.levels[unsorted] / self.unit]))
        table = np.multiply(x[self.order], self.unit, dtype=float)
        filled = np.tile(self.levels[:, None], x.shape[1])
        if gaps[self.order][self.rows].any():
            filled[self.rows] = _conditional_mean(table[self.rows], self.parameters)
        return np.where(gaps, filled[unsorted] / self.unit, x).astype(x.dtype)


@one_blas_thread()
def _fitted(adjacency: Any, x: Array, unit: float, rng: np.random.Generator) -> dict[str, Any]:
    """The parameters of the best process. It has no season, as new rows have an unknown phase."""
    choice = Choice.of(adjacency, x, possible_scales(x, unit), rng, seasonal=False)
    estimate = choice.refitted(rng)
    coupling = estimate.process.coupling
    parameters = {
        "scale": type(choice.scale).__name__,
        "scale_fields": asdict(choice.scale),
        "highest": np.nanmax(x, axis=1),
        "centres": estimate.units.centres,
        "scales": estimate.units.scales,
        "whitening": estimate.process.whitening,
        "shares": coupling.bands.shares,
    }
    if isinstance(coupling, DenseCoupling):
        return parameters | {"whiteners": coupling.whiteners}
    precisions = coupling.sensor_precisions
    return parameters | {"adjacency": adjacency, "taps": coupling.taps, "precisions": precisions}


def _conditional_mean(x: Array, parameters: dict[str, Any]) -> Array:
    """The readings to expect in the gaps of x, which may be overwritten."""
    scale = _SCALES[parameters["scale"]](**parameters["scale_fields"])
    if not isinstance(scale, Angles):  # drop a bound that the new readings exceed
        low = -np.inf if (x < scale.low).any() else scale.low
        scale = replace(scale, low=low, high=np.inf if (x > scale.high).any() else scale.high)
    if isinstance(scale, Totals):  # a meter without readings goes on from where it was
        is_empty = np.isnan(x).all(axis=1)
        x[is_empty, 0] = parameters["highest"][is_empty]
        if x.shape[1] == 1:
            return x
    units = Units(parameters["centres"], parameters["scales"], None)
    z = units.standardise(scale.forward(x))
    posterior = Posterior(_process_over(z.shape[1], parameters), np.isnan(z))
    mean = units.restore(posterior.mean(np.nan_to_num(z)))
    std = units.scales * np.sqrt(posterior.rough_variances())
    return scale.reading(scale.estimate(mean, std, x)[0], x)


def _process_over(n_times: int, parameters: dict[str, Any]) -> Process:
    """The same process, in the cosine basis of another number of times.

    Each new cosine stands for an interval of the fitted frequencies. It gets their mean power, and
    the coupling of the frequency that splits that power in half.
    """
    whitening = parameters["whitening"].astype(float)
    n, n_fitted = len(parameters["centres"]), len(whitening)
    first = int(whitening[0] == 0)  # the sensors' levels were free, and are now known
    power = whitening[np.arange(n_fitted).clip(first)] ** -2
    edges = np.r_[0, np.arange(n_times) + 0.5] * n_fitted / (n_times - 0.5)
    below = np.interp(edges, np.arange(n_fitted + 1), np.r_[0, np.cumsum(power)])
    halves = np.searchsorted(np.cumsum(power), (below[1:] + below[:-1]) / 2)
    shares = parameters["shares"][halves.clip(first, n_fitted - 1)]
    used = np.flatnonzero(shares.any(axis=0))
    bands = Bands(shares[:, used])

    coupling: DenseCoupling | PolynomialCoupling
    if "whiteners" in parameters:
        coupling = DenseCoupling.of(bands, [parameters["whiteners"][band] for band in used])
    else:
        family: Any = Network.of(parameters["adjacency"], (n, n_fitted)).family
        taps, precisions = parameters["taps"][:, used], parameters["precisions"][:, used]
        coupling = PolynomialCoupling(family, bands, taps, precisions)
    whitening = ((np.diff(below) / np.diff(edges)) ** -0.5).astype(np.float32)
    return Process(Season.of((), n_times), whitening, coupling, np.zeros(n, np.float32))
