"""Damage valid files at random. Reading one must give a result, or a ValueError that names it.

For a long run under caps on time and memory: python -m tests.io.fuzz FIRST_SEED N_SEEDS
"""

import random
import re
import sys
import tempfile
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np

import gsp
from gsp.io import FORMATS, read_graph, read_labels, read_signal

BUDGET = 2**24  # bytes; under it, any size that is accepted is quick
ABC = gsp.Graph.from_edges([("a", "b"), ("b", "c")])
VALID = [
    (
        "csv",
        'Title\nsource,target,weight,Type\n"a",b,1.5,Undirected\nb,c,2,Directed\nc,b,2,Directed',
    ),
    ("csv", ";a;b;c\na;0;1,5;0\nb;1,5;0;2\nc;0;2;0"),
    ("csv", "time,a,b,c\n2024-01-01,1,2.5,\n2024-01-02,NA,3,4"),
    ("csv", "# note\nid\tclass\tx\na\tred\t1\nb\t\t2\nc\tblue\t3"),
    ("txt", "% bip positive\n% 2 2 2\n1 1 0.5 1234567890\n2 1 2 1234567891"),
    ("txt", "0 1 0\n1 0 2\n0 2 0"),
    ("txt", "a b {'weight': np.float64(2.0), 'k': [1, {}]}\nb c {}"),
    ("txt", "#x\n# GMT Tue Dec 1\n# \na b c\nb c\nc"),
    ("adjlist", "a 2\nb {'weight': 2}\nc {}\nb 0\nc 0"),
    ("sif", "a pp b c\nb pd c\nd"),
    ("lgl", "# a\nb 1e-05\nc\n# d"),
    ("mtx", "%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n2 1 1.5\n3 2 2"),
    ("mtx", "%%MatrixMarket matrix array integer symmetric\n2 2\n0\n1\n0"),
    ("mtx", "3 3 2\n2 1\n3 2"),
    (
        "net",
        '*Vertices 3\n1 "a b" 0.1 0.2\n2 c 1 2\n3 "&#34;" 3 4\n*Edges\n1 2 2\n*Edgeslist\n3 1 2',
    ),
    ("net", "*Vertices 3 1\n*Matrix\n1 2\n*Arcs :1\n1: 1 1 c Red"),
    ("gw", "LEDA.GRAPH\nstring\ndouble\n-2\n2\n|{a}|\n|{b}|\n# Edges\n1\n1 2 0 |{0.5}|"),
    ("txt", "c note\np max 3 2\nn 1 s\na 1 2 0.5\na 2 3 2"),
    ("s6", ">>sparse6<<:Fa@x^"),
    (
        "gml",
        'graph [ directed 0 node [ id 0 label "a&amp;" graphics [ x 1 y 2 ] ]\n'
        "node [ id 1 x 0 y 1 ] edge [ source 0 target 1 weight 1e-05 ] ]",
    ),
    (
        "graphml",
        '<graphml><key id="w" for="edge" attr.name="weight"><default>3</default></key><graph>\n'
        '<node id="a"/>\n<edge source="a" target="b"><data key="w">0.5</data></edge>\n'
        "</graph></graphml>",
    ),
    (
        "gexf",
        '<gexf><graph><attributes class="edge"><attribute id="0" title="w" type="float"/>\n'
        '</attributes><nodes><node id="a"><position x="1" y="2"/></node></nodes><edges>\n'
        '<edge source="a" target="a"><attvalues><attvalue for="0" value="2"/></attvalues></edge>\n'
        "</edges></graph></gexf>",
    ),
]
PIECES = [
    *" \t\n,;|\"'#%*[]{}()<>&-+.:=\\\0\r\x0c\x85\xa0",
    *["", "0", "1", "-1", "a", "²", "٣", "1e308", "1e999", "1e-999", "nan", "inf", "NA", "Total"],
    *[
        "30000000",
        "9" * 20,
        "9" * 400,
        "9" * 5000,
        "&#xD800;",
        "&#9999999;",
        "id",
        "weight",
        "sep=\n",
    ],
]
OPTIONS = [
    *[{}] * 10,
    *({"format": format} for format in FORMATS),
    *[{"weight": None}, {"weight": 2}, {"symmetrize": "max"}, {"source": 1, "target": 0}],
    *[{"nodes": ["a", "b", "c"]}, {"id_attribute": "x"}],
]
DIALECTS = [
    *[{}] * 8,
    *[{"header": True}, {"header": False}, {"skiprows": 1}, {"skipfooter": 1}],
    *[{"sep": " "}, {"decimal": ","}],
]
BY_NODE = [{}, {}, {"by_position": True}, {"ignore_unknown": True}, {"id_column": 1}]


def damaged(text, rng):
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(tokens) + 1)
        span = slice(start, start + rng.choice([0, 1, 1, 1, 3, 12]))
        repeated = tokens[span] * rng.choice([2, 2, 2, 300])
        tokens[span] = rng.choice([[], [rng.choice(PIECES)], [rng.choice(PIECES)], repeated])
    return "".join(tokens)


def check(seed, folder):
    """Read one damaged file in each way. Return how many readers gave a result."""
    rng = random.Random(seed)
    suffix, text = rng.choice(VALID)
    path = Path(folder, f"file.{suffix}")
    path.write_bytes(damaged(text, rng).encode())
    dialect = rng.choice(DIALECTS)
    readers = [lambda: read_graph(path, **rng.choice(OPTIONS), **dialect)]
    if suffix == "csv":
        readers.append(lambda: read_signal(path, ABC, **rng.choice(BY_NODE), **dialect))
        readers.append(lambda: read_labels(path, ABC, **rng.choice(BY_NODE), **dialect))
        readers.append(lambda: read_graph(path, nodes=path))
    n_results = 0
    for read in readers:
        with patch("gsp._util.limits.memory_budget", lambda: BUDGET), warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            try:
                result = read()
            except ValueError as error:
                # Ours are whole sentences, and a stray one from NumPy or Python is not.
                message = str(error)
                assert re.match(rf"file\.{suffix}: (?:[A-Z]|nodes|\w+ asks)", message), message
                continue
        n_results += 1
        if isinstance(result, gsp.Graph):
            result.adjacency.copy().check_format(full_check=True)
            assert np.isfinite(result.degrees).all()
            assert (result.adjacency != result.adjacency.T).nnz == 0
    return n_results


if __name__ == "__main__":
    import resource
    import signal

    def give_up(*_):
        raise TimeoutError

    resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    signal.signal(signal.SIGPROF, give_up)
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(first, first + count):
            signal.setitimer(signal.ITIMER_PROF, 2)  # seconds of CPU
            try:
                check(seed, scratch)
            except Exception as error:
                print(seed, repr(error)[:200], flush=True)
        signal.setitimer(signal.ITIMER_PROF, 0)
