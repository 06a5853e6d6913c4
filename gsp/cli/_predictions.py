"""A model's outputs as a table, for ``gsp train`` and ``gsp predict``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from gsp._util.typing import Array
from gsp.graphs import Graph


def predictions_table(
    outputs: Array, predicts: str, names: Sequence[Any], index: pd.Index
) -> pd.DataFrame:
    """Numbers under their names. For classes and labels, the decision and every probability."""
    if not np.isfinite(outputs).all():
        raise OverflowError(
            "The model's outputs are not finite. Are the features in the units that it learned?"
        )
    if predicts == "numbers":
        return pd.DataFrame(outputs, index, list(names))
    logits = outputs.astype(np.float64)
    if predicts == "labels":
        decided = pd.DataFrame((logits > 0).astype(int), index, list(names))
        probabilities = expit(logits)
    else:
        decided = pd.DataFrame({"predicted": np.array(names, object)[logits.argmax(1)]}, index)
        probabilities = softmax(logits, axis=1)
    columns = [f"probability_{name}" for name in names]
    return pd.concat([decided, pd.DataFrame(probabilities, index, columns)], axis=1)


def node_ids(graph: Graph) -> pd.Index:
    """The index of a table by node."""
    return graph.label(graph.degrees).index


def row_numbers(count: int) -> pd.Index:
    """The index of a table of molecules."""
    return pd.RangeIndex(1, count + 1, name="row")
