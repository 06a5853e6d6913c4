"""Run each case in a process of its own, on one thread, and print Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
from importlib.util import find_spec

from benchmarks import (
    building,
    clustering,
    differentiable,
    eigenpairs,
    estimators,
    files,
    filters,
    growth,
    learning,
    machine,
    multiscale,
    nonlinear,
    restoration,
    systems,
)
from benchmarks.harness import measure

TABLES = {
    "Laplacian systems": systems.CASES,
    "Spectra and filters": [*eigenpairs.CASES, *filters.CASES, *multiscale.CASES],
    "Denoising and restoration": [*nonlinear.CASES, *differentiable.CASES, *restoration.CASES],
    "Graphs, cuts and labels": [*building.CASES, *clustering.CASES],
    "Estimators": estimators.CASES,
    "Files": files.CASES,
    "Networks": learning.CASES,
    "Growth and start-up": [*growth.CASES, *machine.CASES],
}
CASES = [case for cases in TABLES.values() for case in cases]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}  # as the installed peers have
HEADER = "| Case | Peer | gsp's time | Time ratio | Memory ratio |\n|---|---|--:|--:|--:|"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only cases whose title or peer has one")
    parser.add_argument("--case", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case is not None:
        print(json.dumps(measure(CASES[args.case])))
        return 0

    failures = 0
    for title, cases in TABLES.items():
        chosen = [case for case in cases if _is_named(case, args.words)]
        if chosen:
            print(f"\n### {title}\n\n{HEADER}")
        failures += sum(not _report(case) for case in chosen)
    return 1 if failures else 0


def _is_named(case, words):
    return not words or any(word.lower() in f"{case.title} {case.peer}".lower() for word in words)


def _report(case):
    """Print a case's row, or why it has none. Return whether it did not fail."""
    if missing := [name for name in case.needs if not find_spec(name)]:
        print(f"{case.title} is skipped: {', '.join(missing)} is not installed.", file=sys.stderr)
        return True
    command = [sys.executable, "-m", "benchmarks", "--case", str(CASES.index(case))]
    environment = os.environ | ONE_THREAD | WITH_BYTECODE | case.environment
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    if run.returncode:
        print(f"{case.title} failed: {''.join(run.stderr.splitlines()[-1:])}", file=sys.stderr)
        return False
    cells = _cells(case, **json.loads(run.stdout.splitlines()[-1]))
    print(f"| {' | '.join(cells)} |", flush=True)
    return True


def _cells(case, ours, peer, winner):
    memory = _ratio(ours["peak"] / peer["peak"]) if ours["peak"] else ""
    time = _ratio(ours["least"] / peer["least"])
    return case.title, winner or case.peer, _seconds(ours["least"]), time, memory


def _ratio(ratio):
    """Two digits, and as a fraction where that is easier to read."""
    if ratio < 0.2:
        return f"1/{float(f'{1 / ratio:.2g}'):,g}"
    return f"{ratio:.2f}" if ratio < 2 else f"{float(f'{ratio:.2g}'):,g}"


def _seconds(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


if __name__ == "__main__":
    sys.exit(main())
