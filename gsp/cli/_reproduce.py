"""``gsp reproduce``, whose work is `gsp.experiments.reproduce`."""

import argparse
from typing import Any

from gsp.cli import _sweeps
from gsp.cli._console import tell
from gsp.experiments import EXPERIMENTS, reproduce

_EXAMPLES = """
gsp reproduce all --quick        # does everything work?
gsp reproduce heterophilic       # one table, on every core
gsp reproduce citation --datasets cora --models gcn lanczosnet --runs 3
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "reproduce",
        help="rerun a table or figure of the papers",
        description="Rerun a table or figure of the pGNN or LanczosNet paper. Each run is stored "
        "when it ends, so the same command resumes.",
        examples=_EXAMPLES,
    )
    parser.set_defaults(run=run)
    runs_help = "for each cell; default: 10, and 1 on qm8"
    _sweeps.add_flags(parser, list(EXPERIMENTS), runs_help=runs_help)
    parser.add_argument(
        "--no-train", dest="train", action="store_false", help="only report the stored runs"
    )


def run(args: argparse.Namespace) -> int:
    failures: list[str] = []
    for name in _sweeps.experiments_of(args):
        result = reproduce(name, train=args.train, **_sweeps.options_of(args))
        print(result, end="\n\n", flush=True)
        failures += result.failures
    for failure in failures:
        tell(f"gsp: A run failed. {failure}")
    own_settings = args.out / "settings.toml"
    if own_settings.is_file():
        tell(f"The settings in {own_settings} took the place of gsp's.")
    tell(f"The results are in {args.out}.")
    return 1 if failures else 0
