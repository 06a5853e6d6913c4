"""Run each case in a process of its own, on one thread, and print a Markdown table."""

import argparse
import json
import os
import subprocess
import sys

from benchmarks import learning, linear, machine, nonlinear, restoration
from benchmarks.harness import measure

CASES = [*learning.CASES, *linear.CASES, *nonlinear.CASES, *restoration.CASES, *machine.CASES]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
HEADER = "Case", "Peer", "gsp", "Peer's time", "Time", "Memory", "First call", "Target"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only cases whose title or peer has one")
    parser.add_argument("--case", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case is not None:
        print(json.dumps(measure(CASES[args.case])))
        return 0

    print(_line(HEADER), _line(["---"] * 2 + ["--:"] * 5 + ["---"]), sep="\n")
    failures = 0
    for index, case in enumerate(CASES):
        if any(word.lower() in f"{case.title} {case.peer}".lower() for word in args.words or [""]):
            command = [sys.executable, "-m", "benchmarks", "--case", str(index)]
            run = subprocess.run(
                command, env=os.environ | ONE_THREAD, capture_output=True, text=True
            )
            if run.returncode:
                failures += 1
                cause = "".join(run.stderr.splitlines()[-1:])
                print(f"{case.title} failed: {cause}", file=sys.stderr)
            else:
                print(_line(_cells(case, **json.loads(run.stdout.splitlines()[-1]))), flush=True)
    return 1 if failures else 0


def _cells(case, ours, peer):
    speed = peer["least"] / ours["least"]
    thrift = ours["peak"] and peer["peak"] / ours["peak"]
    targets = [
        f"{_ratio(target, word)}: {'met' if reached >= target else '**missed**'}"
        for target, reached, word in [(case.speed, speed, "faster"), (case.thrift, thrift, "less")]
        if target and reached
    ]
    times = _seconds(ours["least"]), _seconds(peer["least"])
    ratios = _ratio(speed, "faster"), _ratio(thrift, "less") if thrift else ""
    return case.title, case.peer, *times, *ratios, _seconds(ours["first"]), "; ".join(targets)


def _ratio(gain, word):
    figure = max(gain, 1 / gain)
    return f"{float(f'{figure:.3g}'):,g}× {word if gain >= 1 else 'as much'}"


def _seconds(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def _line(cells):
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
