"""The model behind `restore`, fitted once and applied to new rows of a sensor table."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from gsp._util.checks import check_count, is_dask, real_array
from gsp._util.typing import Array
from gsp.estimators._base import StoredEstimator
from gsp.graphs import is_table, name_nodes, shared_task
from gsp.restoration import Record, SensorModel, read_record

_STAMPS = pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex


class SensorImputer(OneToOneFeatureMixin, TransformerMixin, StoredEstimator):
    """Fill the gaps of a table with a row for each time and a column for each sensor.

    `fit` learns how the sensors vary in time and with each other. `transform` gives each gap its
    expected value, given the readings around it in the rows that it is passed. Unless they have
    stamps, those rows must be consecutive times. For one table, `gsp.restore` is more accurate.

    Parameters
    ----------
    graph : Graph or table of places, optional
        As for `restore`. A DataFrame's columns are matched to it by id, and an array's by position.
        Nodes without a column are left out.
    overlap : int
        For a Dask array, how many rows each chunk sees of the chunks before and after it. It should
        exceed the longest gap.
    random_state : int, RandomState or None

    Examples
    --------
    >>> waves = np.sin(np.arange(200)[:, None] / 8 + [0, 0.2, 0.4])
    >>> new = waves[:20].copy()
    >>> new[10, 1] = np.nan
    >>> filled = SensorImputer().fit(waves).transform(new)
    >>> np.allclose(filled, waves[:20], atol=0.05)
    True
    """

    def __init__(self, graph: Any = None, *, overlap: int = 256, random_state: Any = 0) -> None:
        self.graph = graph
        self.overlap = overlap
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from (times, sensors) readings with NaN for gaps, in memory. `y` is ignored."""
        self._sensors = _sensors_of(X)
        seed = check_random_state(self.random_state).randint(2**31)
        x = self._on_steps(X, reset=True).x
        self.model_ = SensorModel.fit(self.graph, x, self._sensors, seed)
        return self

    def transform(self, X: Any) -> Any:
        """Return new (times, sensors) readings without gaps. On Dask the result is lazy."""
        check_is_fitted(self)
        sensors = _sensors_of(X)
        if None not in (sensors, self._sensors) and sensors != self._sensors:
            raise ValueError(
                f"X must have the columns that fit saw, in order: {name_nodes(self._sensors)}; "
                f"got {name_nodes(sensors)}."
            )
        if not (hasattr(X, "dims") and is_dask(X.data)):
            return self._on_chunks(X) if is_dask(X) else self._filled(X)
        # Chunks have no stamps, so the rows are sorted first, with NaN at the times that they skip.
        time = X.dims[0]
        stamps = X.indexes[time] if isinstance(X.indexes.get(time), _STAMPS) else range(len(X))
        steps: Any = read_record(None, pd.Series(0.0, stamps)).steps
        even = X.assign_coords({time: steps}).reindex({time: range(steps.max() + 1)})
        return X.copy(data=self._on_chunks(even.data)[steps].rechunk(X.chunks))

    def _filled(self, X: Any) -> Array:
        record = self._on_steps(X, reset=False)
        return np.array(record.like(self.model_.fill(record.x))).T

    def _on_steps(self, X: Any, *, reset: bool) -> Record:
        """Checked readings, as sensors by evenly spaced steps. The sensors keep their order."""
        if hasattr(X, "dims"):
            X = X.compute().to_pandas()
        elif is_dask(X) or np.ma.isMaskedArray(X):
            X = real_array("X", X)  # scikit-learn would drop a mask
        values = validate_data(
            self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan"
        )
        is_stamped = is_table(X) and isinstance(X.index, _STAMPS) and len(X) > 1
        table = pd.DataFrame(values.T, columns=X.index) if is_stamped else values.T
        return read_record(None, table)

    def _on_chunks(self, X: Any) -> Any:
        """Fill each chunk of times together with the nearest rows of its neighbours."""
        import dask.array as da

        if X.shape[1:] != (self.n_features_in_,):
            raise ValueError(
                f"X must have the shape (times, {self.n_features_in_}), got {X.shape}."
            )
        depth = {0: min(check_count("overlap", self.overlap), len(X)), 1: 0}
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        padded = da.overlap.overlap(X.rechunk({1: -1}), depth, "none")
        filled = da.blockwise(
            SensorImputer._filled_chunk,
            "ij",
            shared_task(copy(self)),
            None,
            padded,
            "ij",
            meta=np.empty((0, 0), dtype),
        )
        return da.overlap.trim_overlap(filled, depth, "none").rechunk(X.chunks)

    def _filled_chunk(self, chunk: Array) -> Array:
        return self._filled(pd.DataFrame(real_array("X", chunk), columns=self._sensors))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _sensors_of(X: Any) -> Any:
    """The labels of the columns, or None if they are only numbered."""
    if hasattr(X, "dims"):
        labels = X.indexes.get(X.dims[-1])
    else:
        labels = X.columns if is_table(X) and X.ndim == 2 else None
    return None if labels is None or labels.equals(pd.RangeIndex(len(labels))) else list(labels)
