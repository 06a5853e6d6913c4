"""The flags that ``gsp reproduce`` and ``gsp search`` share."""

import argparse
from pathlib import Path
from typing import Any

_OPTIONS = ("runs", "models", "datasets", "out", "jobs", "scheduler", "device", "quick")


def add_flags(parser: argparse.ArgumentParser, names: list[str], *, runs_help: str) -> None:
    """Add the flags of a sweep over one of the named experiments, or over all."""
    parser.set_defaults(names=names)
    add = parser.add_argument
    add(
        "experiment",
        metavar="EXPERIMENT",
        type=lambda name: name.lower().replace("_", "-"),
        choices=[*names, "all"],
        help=f"{', '.join(names)}, or all",
    )
    add("--runs", type=int, metavar="N", help=runs_help)
    add("--models", nargs="+", metavar="NAME", help="only these rows, such as gcn or pgnn-1.5")
    add("--datasets", nargs="+", metavar="NAME", help="only these, or tasks such as 'cora public'")
    add("--jobs", type=int, metavar="N", help="processes; default: one for each core")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    add("--device", metavar="D", help="such as cuda; default: cpu")
    add("--out", type=Path, default=Path("gsp-results"), metavar="DIR", help="default: gsp-results")
    add("--quick", action="store_true", help="a few epochs on one data set, to check that it works")


def experiments_of(args: argparse.Namespace) -> list[str]:
    """The experiments that the command line names."""
    if args.experiment != "all":
        return [args.experiment]
    if args.models or args.datasets:
        raise ValueError("--models and --datasets go with one experiment, not with all.")
    return args.names


def options_of(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `gsp.experiments.reproduce` and `search`."""
    return {name: getattr(args, name) for name in _OPTIONS}
