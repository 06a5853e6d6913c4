"""The graph that `restore` is given, which may be a table of the sensors' places."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._util.typing import Array
from gsp.graphs import Graph, check_graph, is_table, name_nodes
from gsp.restoration._layout import node_rows
from gsp.restoration._network import NEIGHBOURS
from gsp.restoration._stamps import as_numbers, as_text

if TYPE_CHECKING:
    import pandas as pd

_AXES = [(r"lat(?:itude)?", r"lon(?:g|gitude)?|lng"), (r"x|easting", r"y|northing")]
_DEGREES = r"^([-+]?[\d.]+)\s*°?\s*(?:([\d.]+)[\s'′]*)?([\d.]+)?[\s\"″']*([NSEW]?)$"  # 48°51'18N


def as_graph(graph: Any, labels: Sequence[Any] = ()) -> Graph | None:
    """A graph as it is, or that of some places. The labels are those of the table of readings."""
    if is_table(graph) and graph.ndim == 2:
        return _graph_of_places(graph, labels)
    if isinstance(graph, np.ndarray) and graph.shape[1:] in [(1,), (2,), (3,)]:
        return _graph_of_points(graph, range(len(graph)))
    return None if graph is None else check_graph(graph)


def labels_in(frame: pd.DataFrame) -> list[Any]:
    """What might name sensors: the header, and the first columns, unless they are floats."""
    columns = [frame.iloc[:, k] for k in range(min(frame.shape[1], 5))]
    named = [c for c in columns if c.dtype.kind != "f" and (c.name != "" or c.dtype.kind != "i")]
    return [*frame.columns, *(label for column in named for label in column.unique()[:1000])]


def coordinate_columns(names: Sequence[Any]) -> tuple[list[int], bool] | None:
    """The two columns of a table of places, and whether they are a latitude and a longitude."""
    for is_planar, axes in enumerate(_AXES):
        patterns = [re.compile(rf"(?i)(?:.*[\W_])?(?:{axis})(?:[\W_].*)?") for axis in axes]
        found = [[k for k, name in enumerate(names) if p.fullmatch(str(name))] for p in patterns]
        if all(len(columns) == 1 for columns in found):
            return [found[0][0], found[1][0]], not is_planar
    return None


def _graph_of_places(places: pd.DataFrame, labels: Sequence[Any]) -> Graph:
    """Join each place to its nearest. Their ids are in whichever column has most of the labels."""
    import pandas as pd

    found = coordinate_columns(list(places.columns))
    if found is None:
        raise ValueError(
            "A table of places needs the columns latitude and longitude, or x and y. It has "
            f"{name_nodes(list(places.columns))}. For a list of edges, use gsp.Graph.from_edges."
        )
    axes, is_on_earth = found
    others = [places.iloc[:, k] for k in range(places.shape[1]) if k not in axes]
    index = places.index.to_series()
    candidates = [*others, index] if isinstance(places.index, pd.RangeIndex) else [index, *others]
    ids = max(candidates, key=lambda ids: np.sum(node_rows(labels, ids.unique().tolist()) >= 0))
    if not labels:
        ids = index
    if not ids.is_unique:
        raise ValueError(f"The table of places lists {ids[ids.duplicated()].iloc[0]!r} twice.")

    points = np.column_stack([_coordinates(places.iloc[:, k], ids) for k in axes])
    if is_on_earth:
        if (is_off := (np.abs(points) > [90, 360]).any(axis=1)).any():
            raise ValueError(
                f"The place {ids.tolist()[is_off.argmax()]!r} has the latitude and longitude "
                f"{points[is_off][0].tolist()}, which are out of range. Are the columns swapped?"
            )
        latitudes, longitudes = np.radians(points).T
        around = np.cos(latitudes) * [np.cos(longitudes), np.sin(longitudes)]
        points = np.vstack([around, np.sin(latitudes)]).T
    return _graph_of_points(points, ids.tolist())


def _coordinates(column: pd.Series, ids: pd.Series) -> Array:
    """From numbers, or from text such as 48,85 and 48°51'18N."""
    texts = as_text(column).str.replace(",", ".")
    parts = texts.str.extract(_DEGREES)
    degrees, minutes, seconds = parts[[0, 1, 2]].astype(float).to_numpy().T
    sizes = np.abs(degrees) + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600
    is_negative = np.signbit(degrees) | parts[3].isin(["S", "W"]).to_numpy()
    values = as_numbers(texts).to_numpy()
    values = np.where(np.isnan(values), np.where(is_negative, -sizes, sizes), values)
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise ValueError(
            f"The {column.name} of the place {ids.tolist()[row]!r} is {texts.iloc[row]!r}, "
            "which is not a number."
        )
    return values


def _graph_of_points(points: Array, ids: Sequence[Any]) -> Graph:
    """The graph that joins each place to its nearest."""
    if len(points) < 2:
        return Graph(np.zeros((len(points), len(points))), nodes=ids, coords=points)
    nearest = Graph.from_points(points, k=min(NEIGHBOURS, len(points) - 1))
    return Graph(nearest.adjacency, nodes=ids, coords=points)
