"""What ten times the graph costs, on power-law graphs. Their hubs make any factor dense."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gsp
from benchmarks.harness import Case, Contest, agree
from benchmarks.workloads import power_law, renewed
from gsp.cli import main


def eigenpairs(graph):
    return lambda: gsp.eigenpairs(renewed(graph), 10).values[-1]


def p_eigenpairs(graph):
    return lambda: gsp.p_eigenpairs(renewed(graph), p=1.5).values[-1]


def inpaint(graph):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(graph.n_nodes) < 0.5, np.nan, rng.standard_normal(graph.n_nodes))
    return lambda: gsp.inpaint(renewed(graph), x, p=1).objective / graph.n_nodes


def cheeger_cut(graph):
    return lambda: gsp.cheeger_cut(renewed(graph)).ratio


def analyze(graph):
    folder = tempfile.TemporaryDirectory()
    gsp.write_graph(graph, Path(folder.name, "graph.csv"))

    def run():
        with contextlib.chdir(folder.name), contextlib.redirect_stdout(io.StringIO()):
            return 1 + main(["analyze", "graph.csv"])  # which returns 0 if all went well

    return run


def tenfold(job, n):
    """Both sizes are samples of one kind of graph, so their results must be alike."""
    return Contest(job(power_law(10 * n)), job(power_law(n)), agree(0.15))


CASES = [
    Case(f"{title}, {10 * n:,} nodes", f"gsp on {n:,}", partial(tenfold, job, n), memory=False)
    for title, job, n in [
        ("10 eigenpairs", eigenpairs, 20_000),
        ("p-eigenpairs", p_eigenpairs, 2000),
        ("`inpaint` at p = 1", inpaint, 5000),
        ("A Cheeger cut", cheeger_cut, 2000),
        ("`gsp analyze`", analyze, 1600),
    ]
]
