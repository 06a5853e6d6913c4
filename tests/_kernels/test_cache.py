"""The kernels on disk, in a copy of the package that the tests may upgrade and damage."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gsp

CALLER = """
from gsp._kernels.callee import constant
from gsp._kernels.jit import kernel

@kernel
def answer():
    return constant()
"""
CALLEE = """
from gsp._kernels.jit import inlined

@inlined
def constant():
    return {}
"""
ASK = "from gsp._kernels.caller import answer; print(answer(), len(answer.stats.cache_hits))"


@pytest.mark.slow
def test_a_kernel_is_compiled_again_after_an_upgrade_or_damage(tmp_path):
    kernels = tmp_path / "gsp/_kernels"
    source = Path(gsp.__file__).parent / "_kernels"
    shutil.copytree(source, kernels, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "gsp/__init__.py").touch()
    (kernels / "caller.py").write_text(CALLER)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}

    def answer_and_hits():
        command = [sys.executable, "-B", "-c", ASK]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    (kernels / "callee.py").write_text(CALLEE.format(1))
    assert answer_and_hits() == ["1", "0"]
    assert answer_and_hits() == ["1", "1"]
    (kernels / "unrelated.py").write_text(CALLEE.format(3))
    assert answer_and_hits() == ["1", "1"]
    (kernels / "callee.py").write_text(CALLEE.format(2))
    assert answer_and_hits() == ["2", "0"]

    for suffix, damaged in [
        ("nbi", lambda whole: whole[: len(whole) // 2]),
        ("nbc", lambda whole: whole[: len(whole) // 2]),
        ("nbc", lambda whole: whole[:500] + bytes(256) + whole[756:]),
    ]:
        [file] = tmp_path.glob(f"cache/*/*.{suffix}")
        file.write_bytes(damaged(file.read_bytes()))
        assert answer_and_hits() == ["2", "0"]
    assert answer_and_hits() == ["2", "1"]


def test_kernels_import_one_another_in_the_one_form_that_the_cache_follows():
    for path in (Path(gsp.__file__).parent / "_kernels").glob("*.py"):
        for line in path.read_text(encoding="utf-8").splitlines():
            if "import " in line and ("_kernels" in line or line.lstrip().startswith("from .")):
                assert line.startswith("from gsp._kernels."), f"{path.name}: {line}"
