"""The memory budget follows whichever limit is the tightest."""

import mmap
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gsp._util import limits
from gsp._util.limits import check_memory, memory_budget

resource = pytest.importorskip("resource")

MIB = 2**20
PHYSICAL = mmap.PAGESIZE * os.sysconf("SC_PHYS_PAGES")
V1_UNLIMITED = 2**63 - 4096


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Call it to stand in a container with that limit."""
    monkeypatch.setattr(limits, "_CONTAINER_LIMITS", [tmp_path / "absent", tmp_path / "limit"])
    limits.total_memory.cache_clear()
    yield lambda limit: (tmp_path / "limit").write_text(f"{limit}\n")
    limits.total_memory.cache_clear()


@pytest.mark.parametrize(
    ("limit", "memory"), [("max", PHYSICAL), (V1_UNLIMITED, PHYSICAL), (200 * MIB, 200 * MIB)]
)
def test_the_budget_is_half_of_the_container_or_of_the_machine(container, limit, memory):
    container(limit)
    assert memory_budget() == memory // 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce ulimit")
@pytest.mark.parametrize(
    ("kind", "limit", "budget"),
    [("AS", 800, 400), ("AS", 400, 100), ("AS", 200, 0), ("DATA", 400, 200), ("DATA", 150, 50)],
)
def test_under_a_ulimit_it_is_also_no_more_than_what_is_left(monkeypatch, kind, limit, budget):
    ulimits = {getattr(resource, f"RLIMIT_{kind}"): limit * MIB}
    none = resource.RLIM_INFINITY
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (ulimits.get(kind, none), none))
    used = SimpleNamespace(vms=300 * MIB, data=100 * MIB)
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: used)
    assert memory_budget() == budget * MIB


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce ulimit -v")
def test_under_a_real_ulimit_the_budget_can_be_had_and_more_is_refused():
    script = """
import resource, numpy as np, gsp, gsp.datasets
from gsp._util.limits import memory_budget
mapped = resource.getpagesize() * int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**27, resource.RLIM_INFINITY))
np.empty(int(0.9 * memory_budget()), np.uint8)
gsp.datasets.csbm(0, n_nodes=20_000)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "MemoryError: This data set would need" in run.stderr


@pytest.mark.parametrize(
    ("need", "shown"), [(3 * 2**29, "1.5 GiB"), (10**400, "e+299 GiB")], ids=["plain", "absurd"]
)
def test_a_refusal_gives_the_need_the_limit_and_the_advice(container, need, shown):
    container(64 * MIB)
    check_memory(32 * MIB, "It", "Ask for less.")
    with pytest.raises(MemoryError, match=r"limit of 0\.031 GiB .* Ask for less\.") as error:
        check_memory(need, "It", "Ask for less.")
    assert shown in str(error.value)
