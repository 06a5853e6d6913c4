"""``gsp reproduce`` and ``gsp search``."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gsp import experiments
from gsp.experiments import EXPERIMENTS, FailedRunWarning

_OPTIONS = ("runs", "models", "datasets", "out", "jobs", "scheduler", "device", "quick")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "reproduce",
        help="rerun a table or figure of the papers",
        description="Rerun a table or figure of the pGNN or LanczosNet paper. Each run is stored "
        "when it ends, so the same command resumes.",
    )
    parser.set_defaults(run=reproduce)
    _add_options(parser, list(EXPERIMENTS), "for each cell; default: 10, and 1 on qm8")
    parser.add_argument(
        "--no-train", dest="train", action="store_false", help="only report the stored runs"
    )

    parser = commands.add_parser(
        "search",
        help="choose the settings of an experiment",
        description="Choose each model's settings on validation data, and write them to "
        "DIR/settings.toml, where gsp reproduce finds them.",
    )
    parser.set_defaults(run=search)
    searchable = [name for name, experiment in EXPERIMENTS.items() if experiment.searched]
    _add_options(parser, searchable, "for each trial; default: 1, or 2 on a noisy validation set")


def reproduce(args: argparse.Namespace) -> int:
    failures: list[str] = []
    for name in _names(args):
        with _notes():
            result = experiments.reproduce(name, train=args.train, **_options(args))
        print(result, end="\n\n", flush=True)
        failures += result.failures
    for failure in failures:
        print(f"gsp: A run failed. {failure}", file=sys.stderr)
    if (own := args.out / "settings.toml").is_file():
        print(f"The settings in {own} took the place of gsp's.", file=sys.stderr)
    print(f"The results are in {args.out}.", file=sys.stderr)
    return int(bool(failures))


def search(args: argparse.Namespace) -> int:
    failed = False
    for name in _names(args):
        with _notes() as notes:
            chosen = experiments.search(name, **_options(args))
        failed |= any(note.category is FailedRunWarning for note in notes)
        for label, rows in chosen.items():
            print(label)
            for model, settings in rows.items():
                print(f"  {model:14}", *(f"{key}={value}" for key, value in settings.items()))
    if not args.quick:
        print(f"The choices are in {args.out / 'settings.toml'}.", file=sys.stderr)
    return int(failed)


def _add_options(parser: Any, names: list[str], runs: str) -> None:
    parser.set_defaults(names=names)
    add = parser.add_argument
    add(
        "experiment",
        metavar="EXPERIMENT",
        type=lambda name: name.lower().replace("_", "-"),
        choices=[*names, "all"],
        help=f"{', '.join(names)}, or all",
    )
    add("--runs", type=int, metavar="N", help=runs)
    add("--models", nargs="+", metavar="NAME", help="only these rows, such as gcn or pgnn-1.5")
    add("--datasets", nargs="+", metavar="NAME", help="only these, or tasks such as 'cora public'")
    add("--jobs", type=int, metavar="N", help="processes; default: one for each core")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    add("--device", metavar="D", help="such as cuda; default: cpu")
    add("--out", type=Path, default=Path("gsp-results"), metavar="DIR", help="default: gsp-results")
    add("--quick", action="store_true", help="a few epochs on one data set, to check that it works")


def _names(args: argparse.Namespace) -> list[str]:
    if args.experiment != "all":
        return [args.experiment]
    if args.models or args.datasets:
        raise ValueError("--models and --datasets go with one experiment, not with all.")
    return args.names


def _options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _OPTIONS}


@contextmanager
def _notes() -> Iterator[list[warnings.WarningMessage]]:
    """Print warnings as plain lines."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("default", UserWarning)
        yield notes
    for note in notes:
        print(f"gsp: {note.message}", file=sys.stderr)
