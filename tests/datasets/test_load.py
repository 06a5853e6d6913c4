import gzip
import hashlib
import http.server
import os
import pickle
import stat
import threading
from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp

import gsp
from gsp.datasets import _download, homophily
from gsp.datasets._published import unpickle
from tests.support import public_dataset

# nodes, edges, features, classes, edge homophily, node homophily
FACTS = {
    "cora": (2708, 5278, 1433, 7, 0.810, 0.825),
    "citeseer": (3327, 4552, 3703, 6, 0.736, 0.717),
    "pubmed": (19717, 44324, 500, 3, 0.802, 0.792),
    "computers": (13752, 245861, 767, 10, 0.777, 0.802),
    "photo": (7650, 119081, 745, 8, 0.827, 0.849),
    "cs": (18333, 81894, 6805, 15, 0.808, 0.832),
    "physics": (34493, 247962, 8415, 5, 0.931, 0.915),
    "chameleon": (2277, 31371, 2325, 5, 0.230, 0.247),
    "squirrel": (5201, 198353, 2089, 5, 0.222, 0.217),
    "actor": (7600, 26659, 932, 5, 0.217, 0.220),
    "wisconsin": (251, 450, 1703, 5, 0.178, 0.155),
    "texas": (183, 279, 1703, 5, 0.061, 0.057),
    "cornell": (183, 277, 1703, 5, 0.123, 0.111),
    "cornell_old": (183, 277, 1703, 5, 0.296, 0.301),
    "chameleon_filtered": (890, 8854, 2325, 5, 0.236, 0.244),
    "squirrel_filtered": (2223, 46998, 2089, 5, 0.207, 0.190),
}


@pytest.mark.parametrize("name", FACTS)
@pytest.mark.slow
def test_public_data_sets_have_their_known_statistics(name):
    data = public_dataset(name)
    shares = [round(homophily(data.graph, data.labels, kind=kind), 3) for kind in ("edge", "node")]
    sizes = data.graph.n_nodes, data.graph.n_edges, data.n_features, data.n_classes
    assert (*sizes, *shares) == FACTS[name]
    assert isinstance(data.features, sp.csr_array)


def test_planetoids_shuffled_test_rows_get_their_own_features():
    cora = public_dataset("cora")
    [public] = cora.splits
    centres = np.eye(7)[cora.labels[~public.test]].T @ cora.features[~public.test]
    guesses = (cora.features[public.test] @ (centres.T / np.linalg.norm(centres, axis=1))).argmax(1)
    assert (guesses == cora.labels[public.test]).mean() > 0.6  # shuffled rows would score 0.2


@pytest.mark.slow
def test_built_in_data_sets(monkeypatch, tmp_path):
    monkeypatch.setenv("GSP_DATA", str(tmp_path))
    assert set(gsp.datasets.load("Karate").graph.adjacency.data) == {1}
    assert "Valjean" in gsp.datasets.load("les_miserables").graph.nodes
    digits = gsp.datasets.load("digits")
    assert (digits.features.shape, digits.n_classes) == ((1797, 64), 10)
    assert homophily(digits.graph, digits.labels) > 0.9
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match=r"'cora'.*got 'korra'"):
        gsp.datasets.load("korra")


def test_a_pickle_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    with pytest.raises(pickle.UnpicklingError, match="not plain data"):
        unpickle(pickle.dumps(Payload(), protocol=2))
    assert not list(tmp_path.iterdir())


CONTENTS = b"0123456789" * 100


REQUESTS = Counter()


class Replies(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.path[1:]
        REQUESTS[file] += 1
        if file == "silent":
            self.rfile.read(1)  # until the client hangs up
            return
        if file == "flaky":
            file = ["busy", "truncated", "whole"][REQUESTS[file] - 1]
        self.send_response({"missing": 404, "forbidden": 403, "busy": 503}.get(file, 200))
        self.send_header("Content-Length", str(len(CONTENTS)))
        self.end_headers()
        bodies = {"corrupt": CONTENTS[::-1], "truncated": CONTENTS[:500]}
        self.wfile.write(bodies.get(file, CONTENTS))

    def log_message(self, *args):
        pass


@pytest.fixture
def folder(monkeypatch, tmp_path):
    """The empty folder of a data set that a local server publishes."""
    with http.server.HTTPServer(("127.0.0.1", 0), Replies) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        files = ["whole", "corrupt", "truncated", "missing", "forbidden", "busy", "flaky", "silent"]
        source = {
            "url": f"http://127.0.0.1:{server.server_port}/",
            "sha256": dict.fromkeys(files, hashlib.sha256(CONTENTS).hexdigest()),
        }
        monkeypatch.setattr(_download, "_sources", lambda: {"set": source})
        monkeypatch.setenv("GSP_DATA", str(tmp_path))
        monkeypatch.setattr("time.sleep", lambda _: None)  # between attempts
        REQUESTS.clear()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        (tmp_path / "set").mkdir()
        yield tmp_path / "set"
        server.shutdown()


@pytest.mark.parametrize("file", ["whole", "flaky"])
def test_a_download_is_kept(folder, file):
    assert _download.fetch("set", file) == (folder / file).read_bytes() == CONTENTS


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o002, 0o664), (0o077, 0o600)])
def test_a_download_obeys_the_umask(folder, umask, mode):
    former = os.umask(umask)
    try:
        _download.fetch("set", "whole")
    finally:
        os.umask(former)
    assert stat.S_IMODE((folder / "whole").stat().st_mode) == mode


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("corrupt", "its checksum is wrong"),
        ("truncated", "ChunkedEncodingError"),
        ("busy", "HTTP 503 Service Unavailable"),
        ("missing", "HTTP 404 Not Found"),
        ("forbidden", "HTTP 403 Forbidden"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_why(folder, file, cause):
    message = rf"Could not download http.*{file} \({cause}\)\. Save that file as"
    with pytest.raises(OSError, match=message) as error:
        _download.fetch("set", file)
    assert str(folder / file) in str(error.value)
    assert (list(folder.iterdir()), REQUESTS[file]) == ([], 3)


def test_a_silent_server_is_given_up_on(folder, monkeypatch):
    monkeypatch.setattr(_download, "_TIMEOUT", 0.05)
    with pytest.raises(OSError, match="Timeout"):
        _download.fetch("set", "silent")


def test_nothing_is_downloaded_that_could_not_be_kept(folder):
    folder.rmdir()
    folder.touch()
    with pytest.raises(OSError, match=r"(?s)Cannot write.*Set GSP_DATA"):
        _download.fetch("set", "whole")
    assert not REQUESTS


def test_a_gzipped_copy_is_only_read(folder):
    (folder / "missing.gz").write_bytes(gzip.compress(CONTENTS))
    assert _download.fetch("set", "missing") == CONTENTS
    assert [file.name for file in folder.iterdir()] == ["missing.gz"]


@pytest.mark.parametrize("name", ["whole", "whole.gz"])
def test_a_damaged_copy_is_named_and_left_alone(folder, name):
    (folder / name).write_bytes(b"other")
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        _download.fetch("set", "whole")
    assert (folder / name).read_bytes() == b"other"
