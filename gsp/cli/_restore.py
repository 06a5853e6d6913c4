"""``gsp restore``: fill the gaps of a table of sensors by times, and write it back as it came."""

import argparse
import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gsp._util.checks import check_count, check_number
from gsp._util.files import replacing
from gsp.cli._console import tell
from gsp.cli._outputs import check_files
from gsp.cli._reading import GRAPH, SIGNAL, Flags
from gsp.graphs import counted
from gsp.io import SensorFile, packed, read_graph, read_places, write_table
from gsp.restoration import Restoration, restore_record

_STDOUT = 1
_FIGURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
_NOT_TEXT = (".xlsx", ".parquet")
_TEXT_OPTIONS = ("sep", "decimal", "skiprows", "skipfooter", "encoding")
HELP = """
Fill the gaps in a table of sensors by times, from each sensor's other readings
and from the other sensors. Write the table back in its own layout.

examples:
  # Fill the gaps, and keep every known reading as it is
  gsp restore speeds.csv --out restored.csv

  # With a graph, or a table of stations with latitudes and longitudes
  gsp restore stations.csv speeds.csv --out restored.csv

  # Replace faults too, list them, and see how sure each value is
  gsp restore speeds.csv --out restored.csv --robust --anomalies faults.csv \\
      --std deviations.csv --figure sensors.png
"""


def _timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise argparse.ArgumentTypeError(
            f"{name!r} is not a time zone, such as Europe/Paris or America/New_York"
        ) from None


TABLE = Flags(
    "reading the table (an error says when one of these is needed)",
    {
        "time_column": {"nargs": "+", "metavar": "COLUMN", "help": "the stamps, whole or in parts"},
        "time_format": {"metavar": "FORMAT", "help": "of the stamps, such as %%d.%%m.%%Y"},
        "date_order": {"choices": ("dmy", "mdy", "ymd"), "help": "of a date like 01/02/03"},
        "timezone": {"type": _timezone, "metavar": "NAME", "help": "such as Europe/Paris"},
        "in_order": {"action": "store_true", "help": "ignore the stamps"},
        **SIGNAL.options,
    },
    prefix="table_",
)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graph", type=Path, nargs="?", metavar="GRAPH", help="a graph, or places; optional")
    add("table", type=Path, metavar="TABLE", help="wide or long, as text, Excel or Parquet")
    add("--out", type=Path, metavar="FILE", required=True, help="the restored table")
    add("--std", "--deviations", type=Path, metavar="FILE", help="each value's standard deviation")
    add("--anomalies", type=Path, metavar="FILE", help="a list of spikes and lasting faults")
    add("--figure", type=Path, metavar="PNG", help="the sensors with the most faults and gaps")
    add("--robust", action="store_true", help="replace the faults too")
    add("--noise", type=float, metavar="STD", help="remove noise of this standard deviation too")
    add("--quick", action="store_true", help="use the Gaussian process alone")
    add("--seed", type=int, default=0, help="default: 0")
    TABLE.add_to(parser)
    GRAPH.add_to(parser)


def run(args: argparse.Namespace) -> None:
    check_count("--seed", args.seed)
    if args.noise is not None:
        check_number("--noise", args.noise, least=0)
    outputs = _checked_outputs(args)
    file = TABLE.read(SensorFile, args, args.table, _graph_or_places(args))

    def restored(*, robust: bool, quick: bool) -> Restoration:
        with TABLE.spelling():
            return restore_record(
                file.record, args.noise, robust=robust, quick=quick, rng=args.seed
            )

    restoration = listed = restored(robust=args.robust, quick=args.quick)
    if args.anomalies and not args.robust:
        listed = restored(robust=True, quick=True)  # which says what to expect in their place

    # Every file's contents are made before any is written.
    contents = {args.out: packed(file.with_signal(restoration), args.out)}
    if args.std:
        contents[args.std] = packed(file.with_deviations(restoration), args.std)
    if args.figure:
        import matplotlib.pyplot as plt

        picture = io.BytesIO()
        figure = restoration.plot()
        figure.savefig(picture, format=args.figure.suffix[1:].lower(), dpi=130)
        plt.close(figure)
        contents[args.figure] = picture.getvalue()
    stream = sys.stderr if any(map(_is_stdout, outputs)) else sys.stdout
    if args.anomalies:
        write_table(file.faults(listed), args.anomalies)
    for path, data in contents.items():
        with replacing(path) as draft:
            draft.write_bytes(data)
    print(_report(args, file, restoration, listed), file=stream)
    tell(f"Wrote {', '.join(map(str, outputs))}.")


def _graph_or_places(args: argparse.Namespace) -> Any:
    if args.graph is None:
        return None
    given = GRAPH.given(args)
    places = read_places(args.graph, **{k: given[k] for k in _TEXT_OPTIONS if k in given})
    return GRAPH.read(read_graph, args, args.graph) if places is None else places


def _checked_outputs(args: argparse.Namespace) -> list[Path]:
    """The files to write: each can be written, and none is an input or one of the others."""
    flags = {f"--{name}": getattr(args, name) for name in ("out", "std", "anomalies", "figure")}
    outputs = {flag: path for flag, path in flags.items() if path is not None}
    if args.figure and args.figure.suffix.lower() not in _FIGURES:
        raise ValueError(f"--figure must end in .png, .pdf, .svg or .jpg, but is {args.figure}.")

    def kind(path: Path) -> str:
        return path.suffix.lower() if path.suffix.lower() in _NOT_TEXT else "text"

    for flag in ("--out", "--std"):
        if flag in outputs and kind(outputs[flag]) != kind(args.table):
            raise ValueError(
                f"{flag} is written as {kind(args.table)}, as the table is, and not as "
                f"{kind(outputs[flag])}. Give it the table's extension."
            )
    check_files(outputs, [args.graph, args.table, getattr(args, "nodes", None)])
    return list(outputs.values())


def _is_stdout(path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(_STDOUT))
    return False


def _report(
    args: argparse.Namespace, file: SensorFile, restoration: Restoration, listed: Restoration
) -> str:
    """How the table was read, what was chosen and changed, and how far that can be trusted."""
    gaps = restoration.by_step["gaps"][:, file.record.steps]
    rows = dict(choice.split(": ", 1) for choice in restoration.choices)
    rows["gaps"] = f"{gaps.sum():,} filled ({gaps.mean():.1%} of the cells)"
    counts = listed.faults["kind"].value_counts()
    rows["faults"] = "none"
    if len(counts):
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
        fate = "replaced" if args.robust else "kept; --robust replaces them"
        rows["faults"] = f"{counted(int(counts.sum()), 'fault')} ({kinds}), {fate}"
    error = restoration.held_out_error
    rows["error"] = f"about {error:.3g} in a gap (root mean square, from held-out readings)"
    return "\n".join([args.table.name, *(f"  {key:9}{value}" for key, value in rows.items())])
