"""What the names of columns and attributes usually mean."""

import re
from collections.abc import Iterable, Sequence

ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "destination"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("parent", "child"),
]
WEIGHTS = ["weight", "weights", "edgeweight", "w", "value", "strength", "similarity", "count"]
IDS = ["id", "node", "vertex", "name", "label", "station", "sensor", "site"]
TIMES = ["time", "timestamp", "date", "datetime", "step", "t"]
TIMES += ["year", "month", "day", "hour", "minute"]
_AXES = [("x", "y", "z"), ("x", "y"), ("longitude", "latitude"), ("lon", "lat"), ("lng", "lat")]


def key(name: object) -> str:
    """The gist of a name: ``from`` for ``FromNodeId``, and ``weight`` for ``Weight (kg)``."""
    word = re.sub(r"\([^()]*\)|[\W_]", "", str(name)).casefold()
    return re.sub(r"(?<=.)(?:node)?(?:id|name)?$", "", word, count=1)


def find(names: Sequence[object], wanted: Iterable[str]) -> int | None:
    """The position of the first wanted name that is present."""
    keys = [key(name) for name in names]
    return next((keys.index(word) for word in wanted if word in keys), None)


def find_group(names: Sequence[object], groups: Iterable[Sequence[str]]) -> list[int]:
    """The positions of the first group of names that is present in full, or none."""
    keys = [key(name) for name in names]
    return next(([*map(keys.index, group)] for group in groups if set(group) <= set(keys)), [])


def find_axes(names: Sequence[object]) -> list[int]:
    """The positions of the coordinates, or none."""
    return find_group(names, _AXES)
