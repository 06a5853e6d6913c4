"""``gsp reproduce``, and the flags of a sweep, which ``gsp search`` shares."""

import argparse
from pathlib import Path
from typing import Any

from gsp.cli._console import tell
from gsp.experiments import EXPERIMENTS, reproduce

_OPTIONS = ("runs", "models", "datasets", "out", "jobs", "scheduler", "device", "quick")
HELP = """
Rerun a table or figure of the pGNN or LanczosNet paper. Each run is stored
when it ends, so the same command resumes.

examples:
  gsp reproduce all --quick        # does everything work?
  gsp reproduce heterophilic       # one table, on every core
  gsp reproduce citation --datasets cora --models gcn lanczosnet --runs 3
"""


def add_flags(parser: argparse.ArgumentParser) -> None:
    runs_help = "for each cell; default: 10, and 1 on qm8"
    add_sweep_flags(parser, list(EXPERIMENTS), runs_help=runs_help)
    parser.add_argument(
        "--no-train", dest="train", action="store_false", help="only report the stored runs"
    )


def run(args: argparse.Namespace) -> int:
    failures: list[str] = []
    for name in experiments_of(args):
        result = reproduce(name, train=args.train, **options_of(args))
        print(result, end="\n\n", flush=True)
        failures += result.failures
    for failure in failures:
        tell(f"gsp: A run failed. {failure}")
    own_settings = args.out / "settings.toml"
    if own_settings.is_file():
        tell(f"The settings in {own_settings} took the place of gsp's.")
    tell(f"The results are in {args.out}.")
    return 1 if failures else 0


def add_sweep_flags(parser: argparse.ArgumentParser, names: list[str], *, runs_help: str) -> None:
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
