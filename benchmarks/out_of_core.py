"""Filter a zarr store that is four times the memory of a local Dask cluster, and kill a worker.

``python -m benchmarks.out_of_core [FOLDER]`` needs 10 GB of disk there, and a few minutes.
"""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import gsp

WORKERS = 2
LIMIT = 600 * 10**6  # bytes for each worker, of which Python and its libraries take 250 MB


class Outcome(NamedTuple):
    n_bytes: int
    chunks_before_the_kill: int
    largest_error: float


def filter_a_store(folder, side, n_chunks, width, memory_limit):
    """Filter noise on a grid from one store to another, and compare with the filter in memory."""
    import dask.array as da
    import zarr
    from distributed import Client

    graph, response = gsp.graphs.grid(side), gsp.filters.heat(1)
    n, rng = graph.n_nodes, np.random.default_rng(0)
    layout = {"shape": (n, n_chunks * width), "chunks": (n, width), "dtype": "f8"}
    source, target = (
        zarr.create_array(Path(folder, name), compressors=None, **layout) for name in ("in", "out")
    )
    for chunk in range(n_chunks):
        source.blocks[0, chunk] = rng.random((n, width))

    options = {
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": "CRITICAL",
    }
    with Client(n_workers=WORKERS, memory_limit=memory_limit, **options) as client:
        victim = next(iter(client.run(os.getpid).values()))
        filtered = gsp.apply_filter(graph, da.from_zarr(source), response, method="chebyshev")
        writing = client.compute(da.store(filtered, target, lock=False, compute=False))
        while (written := target.nchunks_initialized) < n_chunks // 8 and not writing.done():
            time.sleep(0.01)
        os.kill(victim, signal.SIGKILL)
        writing.result()

    errors = []
    for chunk in range(n_chunks):
        in_memory = gsp.apply_filter(graph, source.blocks[0, chunk], response, method="chebyshev")
        errors.append(abs(target.blocks[0, chunk] - in_memory).max())
    return Outcome(source.nbytes, written, max(errors))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as folder:
        outcome = filter_a_store(folder, side=250, n_chunks=300, width=32, memory_limit=LIMIT)
    print(f"A store of {outcome.n_bytes / 1e9:.1f} GB, on {WORKERS} workers of {LIMIT / 1e9} GB.")
    print(f"One was killed after {outcome.chunks_before_the_kill} chunks of 300.")
    print(f"The largest difference from the filter in memory is {outcome.largest_error:g}.")
