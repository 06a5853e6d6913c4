"""One table in the many ways that people save it, and graphs that are awkward to save."""

import csv
import io
import re

import numpy as np

import gsp


def edges_of(graph):
    """The weight of each edge, under its ends in row order."""
    return {(u, v): weight for u, v, weight in graph.to_networkx().edges(data="weight")}


def delimited(rows, sep=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def with_commas(rows):
    return [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", str(cell)) for cell in row] for row in rows]


def padded(row, rows):
    return [*row, *[""] * (len(rows[0]) - len(row))]


SAVINGS = {
    "plain": delimited,
    "semicolons": lambda rows: delimited(rows, ";"),
    "tabs": lambda rows: delimited(rows, "\t"),
    "bars": lambda rows: delimited(rows, "|"),
    "blanks": lambda rows: delimited(rows, " ", quoting=csv.QUOTE_ALL),
    "decimal commas": lambda rows: delimited(with_commas(rows), ";"),
    "quoted decimal commas": lambda rows: delimited(with_commas(rows)),
    "tabs and decimal commas": lambda rows: delimited(with_commas(rows), "\t"),
    "space after commas": lambda rows: delimited(rows).replace(",", ", "),
    "tab after commas": lambda rows: delimited(rows).replace(",", ",\t"),
    "CRLF": lambda rows: delimited(rows).replace("\n", "\r\n"),
    "CR": lambda rows: delimited(rows).replace("\n", "\r"),
    "byte-order mark": lambda rows: "\ufeff" + delimited(rows),
    "empty rows": lambda rows: delimited([[], *rows[:2], padded([], rows), [" "], *rows[2:], []]),
    "trailing separators": lambda rows: delimited([[*row, ""] for row in rows]),
    "margin": lambda rows: delimited([["", *row] for row in rows]),
    "title": lambda rows: "Survey of 2024\n\n" + delimited(rows),
    "padded title": lambda rows: delimited([padded(["Survey, final"], rows), *rows]),
    "comments": lambda rows: "# made by hand, today\n% twice\n" + delimited(rows) + "# end\n",
    "Excel's hint": lambda rows: "sep=;\n" + delimited(rows, ";"),
    "decomposed accents": lambda rows: delimited(rows).replace("ë", "e\u0308"),
}


WORDS = ["a", "Bob", "007", "NA", "nan", "x-1", "1e5x", "source", "graph", "A.B", "e", "_", "c"]
AWKWARD = [
    *["New York", "Zoë", "東京", "😀", 'say "hi"', "it's", "a,b", "a;b", "a|b", "back\\slash"],
    *["R&D", "&amp;", "<b>", "[x]", "{}", "# c", "%d", "*Edges", "=1+1", "-y", "@z", "1,5"],
]
WEIGHTS = [1.0, 2.0, 0.1 + 0.2, 1 / 3, 1e-5, 1e-300, 5e-324, 1e20, 1e300, 1.234, 2.0**53 + 2]


def awkward_graph(seed, ids=None, *, weights=WEIGHTS, loops=True, coords=False):
    """A small graph with an edge, and often with loops and isolated nodes."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(5, 9))
    upper = np.triu(rng.choice(weights, (n, n)) * (rng.random((n, n)) < 0.3), 0 if loops else 1)
    upper[1, 3] = rng.choice(weights)
    nodes = None if ids is None else [ids[k] for k in rng.permutation(len(ids))[:n]]
    places = rng.normal(size=(n, 2)) * 10.0 ** rng.integers(-9, 9) if coords else None
    return gsp.Graph(upper, nodes=nodes, coords=places, symmetrize="max")


def weights_by_pair(graph):
    """The weight of each edge, whatever the order of the nodes."""
    return {frozenset(ends): weight for ends, weight in edges_of(graph).items()}
