"""The memory budget follows whichever limit is the tightest."""

import mmap
import os
import subprocess
import sys

import pytest

from gsp._util import limits as _limits
from gsp._util.limits import check_memory, memory_budget

resource = pytest.importorskip("resource")

MIB = 2**20
PHYSICAL = mmap.PAGESIZE * os.sysconf("SC_PHYS_PAGES")
V1_UNLIMITED = 2**63 - 4096


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Call it with the kernel's files, and with ulimits, to stand in for this machine's."""

    def system(files, ulimits=None):
        for name, contents in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{contents}\n")
        none = resource.RLIM_INFINITY
        monkeypatch.setattr(resource, "getrlimit", lambda k: ((ulimits or {}).get(k, none), none))

    monkeypatch.setattr(_limits, "_PROCESS", tmp_path / "self")
    monkeypatch.setattr(_limits, "_CGROUPS", tmp_path)
    _limits.total_memory.cache_clear()
    yield system
    _limits.total_memory.cache_clear()


SYSTEMS = {
    "no cgroups": ({}, PHYSICAL),
    "v2 unlimited": ({"self/cgroup": "0::/a", "a/memory.max": "max"}, PHYSICAL),
    "v2 container": ({"self/cgroup": "0::/", "memory.max": 200 * MIB}, 200 * MIB),
    "v2 job above its step": (
        {
            "self/cgroup": "0::/job:7/step",
            "job:7/memory.max": 300 * MIB,
            "job:7/step/memory.max": 400 * MIB,
            "other/memory.max": MIB,
        },
        300 * MIB,
    ),
    "v1 unlimited": (
        {"self/cgroup": "4:memory:/", "memory/memory.limit_in_bytes": V1_UNLIMITED},
        PHYSICAL,
    ),
    "v1 container that sees its group as the root": (
        {"self/cgroup": "4:memory:/docker/ab", "memory/memory.limit_in_bytes": 200 * MIB},
        200 * MIB,
    ),
    "v1 beside v2": (
        {
            "self/cgroup": "5:cpu,cpuacct:/other\n4:hugetlb,memory:/job\n0::/",
            "memory/memory.limit_in_bytes": V1_UNLIMITED,
            "memory/job/memory.limit_in_bytes": 100 * MIB,
            "memory/other/memory.limit_in_bytes": MIB,
        },
        100 * MIB,
    ),
}


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_budget_is_half_of_the_tightest_cgroup_or_of_the_machine(system, name):
    files, limit = SYSTEMS[name]
    system(files)
    assert memory_budget() == limit // 2


@pytest.mark.parametrize(
    ("kind", "limit", "budget"),
    [("AS", 800, 400), ("AS", 400, 100), ("AS", 200, 0), ("DATA", 400, 200), ("DATA", 150, 50)],
)
def test_under_a_ulimit_it_is_also_no_more_than_what_is_left(system, kind, limit, budget):
    mapped, data = (size * MIB // mmap.PAGESIZE for size in (300, 100))
    statm = f"{mapped} 1 1 1 0 {data} 0"
    system({"self/statm": statm}, {getattr(resource, f"RLIMIT_{kind}"): limit * MIB})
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
def test_a_refusal_gives_the_need_the_limit_and_the_advice(system, need, shown):
    system({"self/cgroup": "0::/", "memory.max": 64 * MIB})
    check_memory(32 * MIB, "It", "Ask for less.")
    with pytest.raises(MemoryError, match=r"limit of 0\.031 GiB .* Ask for less\.") as error:
        check_memory(need, "It", "Ask for less.")
    assert shown in str(error.value)
