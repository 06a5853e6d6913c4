"""From a table as users have it, with words and stray columns, to a model's features."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gsp._util.errors import OptionError
from gsp._util.limits import warn
from gsp._util.markers import find_markers
from gsp._util.typing import Array
from gsp.datasets import NodeDataset
from gsp.graphs import counted, name_nodes
from gsp.io import Matcher, clean
from gsp.torch.storage import is_ours

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_NUMBERED = 20  # rows; among fewer, a real feature can look like row numbers by chance
_MOST_CATEGORIES = 100  # of one column; rarer words get no feature
_LEAST_SPARSE_MARKER = 99  # in a column of counts, a smaller outlier may well repeat


def encode_features(
    table: pd.DataFrame, *, check_markers: bool
) -> tuple[pd.DataFrame, dict[Any, list[str]]]:
    """The features to train on, and the categories of each column of words.

    Such a column becomes one column of 0 and 1 for each of its words. Columns that only identify
    the rows are left out: if the rows are sorted by class, they would give the answer away.
    """
    categories = {}
    is_identifier = np.zeros(table.shape[1], bool)
    for k, (name, column) in enumerate(table.infer_objects().items()):
        if _holds_words(column):
            counts = column.dropna().astype(str).value_counts().sort_index()
            is_identifier[k] = 2 * len(counts) > counts.sum()
            if not is_identifier[k]:
                categories[str(name)] = sorted(counts.nlargest(_MOST_CATEGORIES).index)
            continue
        values = column.to_numpy(float, na_value=np.nan)
        values = values[~np.isnan(values)]
        is_identifier[k] = numbers_the_rows(values)
        if check_markers:
            check_no_marker(values[values != 0], len(values), name)
    if is_identifier.all():
        raise ValueError("The table of features has only columns that name or number its rows.")
    if is_identifier.any():
        names = name_nodes(list(table.columns[is_identifier]))
        warn(f"Columns that only name or number the rows are no features: {names}.", UserWarning)
    return _complete(_encoded(table.loc[:, ~is_identifier], categories)), categories


def features_for(
    table: pd.DataFrame,
    names: Sequence[Any] | None,
    categories: Mapping[Any, list[str]],
    n_features: int,
) -> pd.DataFrame:
    """A trained model's features from a new table: by name, or by position if it has no names."""
    table = _encoded(table, categories)
    if names is not None:
        table = table.iloc[:, _positions(names, table.columns)]
    elif table.shape[1] != n_features:
        raise ValueError(
            f"The model needs {counted(n_features, 'feature')}, but the table has "
            f"{table.shape[1]}: {name_nodes(list(table.columns))}. Choose among its columns."
        )
    return _complete(table)


def with_features_of(model: Any, dataset: Any) -> Any:
    """A data set with the model's features in the model's order, if both have names for them."""
    names = getattr(model, "feature_names", None)
    if not (is_ours(model) and names) or dataset.feature_names in (None, names):
        return dataset
    columns = _positions(names, dataset.feature_names)
    if isinstance(dataset, NodeDataset):
        return replace(dataset, features=dataset.features[:, columns])
    return replace(dataset, features=[x[:, columns] for x in dataset.features])


def numbers_the_rows(values: Array) -> bool:
    """Whether these are distinct whole numbers that fill most of their range, as 1 … n do."""
    n = len(values)
    is_compact = n >= _FEWEST_NUMBERED and np.ptp(values) < 2 * n
    return bool(is_compact and (values == values.round()).all() and len(np.unique(values)) == n)


def check_no_marker(nonzeros: Array, n_rows: int, name: Any) -> None:
    """Refuse a feature in which a number such as -9999 stands for a missing value."""
    least = _LEAST_SPARSE_MARKER if 2 * len(nonzeros) < n_rows else 0
    ends = nonzeros.min(initial=0), nonzeros.max(initial=0)
    if not any(abs(end) >= least and np.count_nonzero(nonzeros == end) > 1 for end in ends):
        return  # a marker repeats at one end, so most columns are spared the search
    markers = find_markers(np.append(nonzeros, 0) if len(nonzeros) < n_rows else nonzeros)
    markers = [marker for marker in markers if abs(marker) >= least]
    if markers:
        raise OptionError(
            f"Feature {name!r} holds {markers[0]:.10g} in {np.sum(nonzeros == markers[0]):,} rows, "
            "far from all its other values. If that marks a missing value, fill those in first, "
            "for example with gsp.inpaint.",
            "If it is real, scale the features yourself and pass `standardize=False`.",
        )


def _holds_words(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf"


def _encoded(table: pd.DataFrame, categories: Mapping[Any, list[str]]) -> pd.DataFrame:
    """The columns of numbers, and those of the categories. A blank or a new word is all zeros."""
    import pandas as pd

    names: list[Any] = []
    columns = [np.empty((0, len(table)))]
    for name, column in table.infer_objects().items():
        if str(name) in categories:
            words = categories[str(name)]
            codes = pd.Index(words).get_indexer(column.astype(str).where(column.notna()))
            names += [f"{name}={word}" for word in words]
            columns.append(np.arange(len(words))[:, None] == codes)
        elif not _holds_words(column):
            names.append(name)
            columns.append(column.to_numpy(float, na_value=np.nan))
    return pd.DataFrame(np.vstack(columns).T, table.index, names)


def _complete(table: pd.DataFrame) -> pd.DataFrame:
    gaps = table.isna().any(axis=1)
    if gaps.any():
        raise ValueError(
            f"The table of features lacks a value for {gaps.sum():,} of the nodes, such as "
            f"{gaps.index[gaps].tolist()[0]!r}. Fill the gaps first, for example with gsp.inpaint."
        )
    return table


def _positions(names: Iterable[Any], present: Iterable[Any]) -> Array:
    """Where each of a model's features is among the columns that are present."""
    wanted, found = [clean(str(name)) for name in names], [str(name) for name in present]
    if wanted == found:
        return np.arange(len(found))
    columns = Matcher(found).rows(wanted)
    if (columns < 0).any():
        absent = [name for name, column in zip(wanted, columns, strict=True) if column < 0]
        raise ValueError(
            f"The table lacks {len(absent)} of the model's features: {name_nodes(absent)}. "
            f"Its columns of numbers are {name_nodes(found)}."
        )
    counts = Counter(found)
    if any(counts[found[column]] > 1 for column in columns) or len(set(columns)) < len(columns):
        raise ValueError(
            "Several features have one name, so the table must have the columns of the training "
            f"table, in their order: {name_nodes(wanted)}."
        )
    return columns
