"""``gsp search``, whose work is `gsp.experiments.search`."""

import argparse

from gsp.cli._console import show_note, taking_notes, tell
from gsp.cli._reproduce import add_sweep_flags, experiments_of, options_of
from gsp.experiments import EXPERIMENTS, FailedRunWarning, search

HELP = """
Choose each model's settings on validation data, and write them to
DIR/settings.toml, where gsp reproduce finds them.

examples:
  # Choose pGNN's settings on one graph, and then run its rows of the table
  gsp search heterophilic --datasets texas --models pgnn
  gsp reproduce heterophilic --datasets texas --models pgnn
"""


def add_flags(parser: argparse.ArgumentParser) -> None:
    searchable = [name for name, experiment in EXPERIMENTS.items() if experiment.searched]
    runs_help = "for each trial; default: 1, or 2 on a noisy validation set"
    add_sweep_flags(parser, searchable, runs_help=runs_help)


def run(args: argparse.Namespace) -> int:
    failures = []

    def take(warning: Warning) -> None:
        show_note(warning)
        if isinstance(warning, FailedRunWarning):
            failures.append(warning)

    for name in experiments_of(args):
        with taking_notes(take):
            chosen = search(name, **options_of(args))
        for label, rows in chosen.items():
            print(label)
            for model, settings in rows.items():
                print(f"  {model:14}", *(f"{key}={value}" for key, value in settings.items()))
    if not args.quick:
        tell(f"The choices are in {args.out / 'settings.toml'}.")
    return 1 if failures else 0
