"""The tour's first row: a simulated table of sensors with gaps, and a signal on a surface."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gsp import plot
from gsp._util.typing import Array
from gsp.calculus import Operator
from gsp.graphs import Graph
from gsp.restoration import restore
from gsp.spectral import eigenpairs

_N_SENSORS, _N_HOURS = 120, 168
_N_FRONTS = 12
_NOISE = 0.15  # °C
_OUTAGE = slice(60, 100)  # of every fifth sensor


def restoration(map_ax: Any, series_ax: Any) -> Iterator[str]:
    """Fill the gaps in a week of temperatures, beside interpolation in time."""
    rng = np.random.default_rng(0)
    places = rng.random((_N_SENSORS, 2))
    truth = _temperatures(places, rng)
    readings = truth + _NOISE * rng.standard_normal(truth.shape)
    readings[rng.random(truth.shape) < 0.05] = np.nan
    readings[::5, _OUTAGE] = np.nan
    gaps = np.isnan(readings)

    graph = Graph.from_points(places, k=6)
    restored = restore(graph, readings)
    errors = [
        np.sqrt(np.mean((filled - truth)[gaps] ** 2))
        for filled in (restored.signal, _interpolated(readings))
    ]
    yield f"A week of simulated temperatures on {graph}, with {gaps.mean():.0%} missing."
    yield "  Filled to within {:.2f} °C, where interpolation in time gets {:.2f}.\n".format(*errors)

    hour = (_OUTAGE.start + _OUTAGE.stop) // 2
    plot.signal(graph, readings[:, hour], ax=map_ax, label="°C", highlight=[0])
    map_ax.set_title(f"Simulated sensors at hour {hour}, with gaps")
    plot.series(graph, readings, restored, 0, ax=series_ax, label="°C")
    series_ax.set_title("The ringed sensor, restored", loc="left", size="large")
    series_ax.set_xlabel("hour")


def surface(ax: Any) -> Iterator[str]:
    """One of the ways in which a torus can vibrate."""
    torus = _torus(80, 32)
    spectrum = eigenpairs(torus, 16)
    yield f"A torus, {torus}."
    yield (
        "  Its first eigenvalues: " + ", ".join(f"{abs(v):.3f}" for v in spectrum.values[:6]) + "\n"
    )
    plot.signal(torus, spectrum.vectors[:, -1], ax=ax, label="entry")
    ax.set_box_aspect(ax.get_box_aspect(), zoom=1.35)
    ax.set_title(f"A mesh: the eigenvector for λ = {spectrum.values[-1]:.2f}")


def _temperatures(places: Array, rng: np.random.Generator) -> Array:
    """A daily cycle, and weather that crosses the map as a sum of plane waves."""
    hours = np.arange(_N_HOURS)
    table = 12 - 4 * places[:, 1:] + 3 * np.sin(2 * np.pi * hours / 24)
    for _ in range(_N_FRONTS):
        phases = places @ rng.normal(0, 2.5, 2) + rng.uniform(0, 2 * np.pi)
        table += 0.8 * np.sin(phases[:, None] - rng.uniform(0.02, 0.3) * hours)
    return table


def _interpolated(readings: Array) -> Array:
    hours = np.arange(readings.shape[1])
    rows = zip(readings, ~np.isnan(readings), strict=True)
    return np.array([np.interp(hours, hours[known], row[known]) for row, known in rows])


def _torus(n_around: int, n_across: int) -> Operator:
    i, j = np.divmod(np.arange(n_around * n_across), n_across)
    around, across = 2 * np.pi * i / n_around, 2 * np.pi * j / n_across
    radius = 1 + 0.4 * np.cos(across)
    vertices = [radius * np.cos(around), radius * np.sin(around), 0.4 * np.sin(across)]

    def corner(di: int, dj: int) -> Array:
        return (i + di) % n_around * n_across + (j + dj) % n_across

    lower = [corner(0, 0), corner(1, 0), corner(1, 1)]
    upper = [corner(0, 0), corner(1, 1), corner(0, 1)]
    return Operator.from_mesh(np.transpose(vertices), np.hstack([lower, upper]).T)
