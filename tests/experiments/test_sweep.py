"""Runs give one result wherever they land, and none is lost, repeated or mistaken for another."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dask
import pandas as pd
import psutil
import pytest
import torch
from distributed import LocalCluster

from gsp.experiments import Model, reproduce
from gsp.torch import fit
from tests.experiments import models

quick = partial(reproduce, "csbm", quick=True, models=["pgnn-1.5"])


def stored(folder):
    """Each run's figures, to the last bit, by its description."""
    records = (json.loads(path.read_text()) for path in folder.glob("runs/[!.]*.jsonl"))
    return {json.dumps(record["run"], sort_keys=True): record["figures"] for record in records}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def trained(monkeypatch):
    """The models that this process trains."""
    runs = []

    def noting(model, *data, **options):
        runs.append(model)
        return fit(model, *data, **options)

    monkeypatch.setattr("gsp.experiments._runs.fit", noting)
    return runs


@pytest.mark.slow
def test_two_processes_give_the_results_of_one(tmp_path):
    for jobs in (1, 2):
        quick(jobs=jobs, out=tmp_path / str(jobs))
    assert len(stored(tmp_path / "1")) == 4
    assert stored(tmp_path / "2") == stored(tmp_path / "1")


@pytest.mark.slow
def test_only_the_run_that_kills_its_process_is_lost(tmp_path):
    dying = Model("dying", models.dying, {"spared": os.getpid()})
    result = quick(datasets="csbm random phi=1", add=[dying], runs=1, jobs=2, out=tmp_path)
    assert result.runs.model.tolist() == ["pgnn-1.5"]
    [failure] = result.failures
    assert failure.endswith("seed 0: its process died, perhaps for lack of memory")


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_though_a_worker_is_killed_midway(tmp_path):
    options = {"runs": 3, "add": [Model("slow", models.stalling, {"folder": str(tmp_path)})]}
    quick(jobs=1, out=tmp_path / "here", **options)
    (tmp_path / "armed").write_text(str(os.getpid()))
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    # Two threads share each worker's one generator of random numbers.
    with LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster:
        with ThreadPoolExecutor(1) as background:
            address = cluster.scheduler_address
            sweep = background.submit(quick, scheduler=address, out=tmp_path / "there", **options)
            wait_for(lambda: (tmp_path / "stalled").is_symlink() or sweep.done())
            assert not sweep.done(), sweep.result().failures
            os.kill(int((tmp_path / "stalled").readlink().name), signal.SIGKILL)
        assert sweep.result().failures == ()
    assert len(stored(tmp_path / "there")) == 12
    assert stored(tmp_path / "there") == stored(tmp_path / "here")


@pytest.mark.slow
def test_a_scheduler_without_workers_is_reported(tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=0, **local) as cluster,
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        pytest.warns(UserWarning, match="has no workers. Waiting 2 s"),
        pytest.raises(TimeoutError, match=f"dask worker {cluster.scheduler_address}"),
    ):
        quick(scheduler=cluster.scheduler_address, out=tmp_path)


@pytest.mark.slow
def test_workers_end_when_their_sweep_is_killed(tmp_path):
    script = """
import os, pathlib, sys
from gsp.experiments import Model, reproduce
from tests.experiments.models import stalling
pathlib.Path(sys.argv[1], "armed").write_text(str(os.getpid()))
slow = Model("slow", stalling, {"folder": sys.argv[1], "turn": 1})
reproduce("csbm", models=[], add=[slow], quick=True, runs=1, jobs=2, out=sys.argv[1])
"""
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=root) as sweep:
        wait_for(lambda: (tmp_path / "stalled").is_symlink() or sweep.poll() is not None)
        helpers = psutil.Process(sweep.pid).children(recursive=True)
        sweep.kill()
    try:
        assert len(helpers) >= 2
        wait_for(lambda: not any(map(is_alive, helpers)), seconds=60)
    finally:
        for process in filter(is_alive, helpers):
            process.kill()


def test_there_are_no_more_workers_than_runs_or_memory(monkeypatch, tmp_path):
    def pool(workers, **_):
        raise InterruptedError(f"{workers} workers")

    monkeypatch.setattr("gsp.experiments._pools.total_memory", lambda: 2**30)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr("joblib.Parallel", pool)
    for jobs, runs, message in [(None, 50, "4 workers"), (10**6, 1, "2 workers")]:
        with pytest.raises(InterruptedError, match=message):
            quick(jobs=jobs, runs=runs, out=tmp_path)
    with pytest.raises(MemoryError, match="at most 4 jobs"):
        quick(jobs=50, runs=50, out=tmp_path)


@pytest.mark.slow
def test_a_killed_sweep_resumes_without_repeating_or_losing_a_run(tmp_path, trained):
    out = tmp_path / "killed"
    command = f"-m gsp reproduce csbm --quick --models pgnn-1.5 --runs 1000 --jobs 1 --out {out}"
    with subprocess.Popen([sys.executable, *command.split()]) as process:
        wait_for(lambda: len(stored(out)) >= 2 or process.poll() is not None)
        process.kill()
    before = len(stored(out))
    assert before >= 2
    runs = before + 2
    quick(runs=runs, jobs=1, out=out)
    assert len(trained) == 2 * runs - before
    quick(runs=runs, jobs=1, out=tmp_path / "unbroken")
    assert stored(out) == stored(tmp_path / "unbroken")


@pytest.mark.slow
def test_a_run_with_other_settings_is_not_reused(tmp_path, trained):
    first = quick(jobs=1, out=tmp_path)
    pd.testing.assert_frame_equal(quick(jobs=1, out=tmp_path).table, first.table)
    assert len(trained) == 4
    (tmp_path / "settings.toml").write_text('["csbm random phi=1"]\n"pgnn-1.5" = { mu = 7.0 }')
    quick(jobs=1, out=tmp_path)
    assert [model.propagation.mu for model in trained[4:]] == [7, 7]


@pytest.mark.slow
def test_a_run_of_a_model_whose_code_has_changed_is_not_reused(tmp_path, trained):
    for gain, total in [(1, 2), (1, 2), (2, 4)]:  # the gain is in neither the settings nor the repr
        mine = Model("mine", partial(models.Linear, gain=gain))
        quick(models=[], add=[mine], runs=1, jobs=1, out=tmp_path)
        assert len(trained) == total


@pytest.mark.slow
def test_a_failed_run_is_reported_and_the_rest_are_stored(tmp_path):
    result = quick(add=[Model("broken", models.raising)], runs=1, jobs=1, out=tmp_path)
    assert result.failures[0] == "broken on csbm random phi=-1, seed 0: RuntimeError: no such layer"
    assert result.table.groupby("model").runs.sum().to_dict() == {"broken": 0, "pgnn-1.5": 2}
    assert len(stored(tmp_path)) == 2
    reason = "2 runs of broken failed: RuntimeError: no such layer"
    assert str(result).endswith(f"\n\n{reason}")
    assert result._repr_markdown_().endswith(f"\n\n    {reason}\n")
    assert "phi = 1" in str(result).encode("cp1252").decode("cp1252")


@pytest.mark.slow
def test_a_sweep_leaves_torch_as_it_found_it(tmp_path):
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    try:
        torch.set_num_threads(2)
        quick(runs=1, jobs=1, out=tmp_path)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.slow
def test_a_run_is_stored_with_its_settings_and_versions(tmp_path):
    quick(runs=1, jobs=1, out=tmp_path)
    record = json.loads(min(tmp_path.glob("runs/*.jsonl")).read_text())
    assert (record["format"], record["run"]["settings"]["p"]) == (1, 1.5)
    assert record["versions"]["torch"] == torch.__version__


@pytest.mark.slow
def test_files_may_be_joined_and_a_damaged_line_costs_only_its_run(tmp_path, trained):
    quick(jobs=1, out=tmp_path)
    files = sorted(tmp_path.glob("runs/*.jsonl"))
    (tmp_path / "runs/all.jsonl").write_text("\r\n".join(map(Path.read_text, files))[:-20])
    (tmp_path / "runs/.draft.jsonl").write_text("{")
    for path in files:
        path.unlink()
    with pytest.warns(UserWarning, match=r"Line 7 of .*all\.jsonl is not a run"):
        assert quick(jobs=1, out=tmp_path).table.runs.tolist() == [2, 2]
    assert len(trained) == 5


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/new.jsonl").write_text('{"format": 2}\n')
    with pytest.raises(ValueError, match="format 2, from a later gsp"):
        quick(out=tmp_path)
