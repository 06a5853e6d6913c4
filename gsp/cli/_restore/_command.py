"""The flags of ``gsp restore``, and the order of its work."""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gsp._util.checks import check_count, check_number
from gsp._util.errors import OptionError
from gsp._util.files import replacing
from gsp.cli._console import tell
from gsp.cli._outputs import check_files, check_named_as_text
from gsp.cli._reading import GRAPH, SIGNAL
from gsp.cli._restore._dates import ORDERS
from gsp.cli._restore._marks import note_likely_marks
from gsp.cli._restore._record import Record, TimeOptions, record_of
from gsp.cli._restore._report import report
from gsp.cli._restore._tables import anomalies_table, deviations_table, restored_table
from gsp.io import blaming, packed, read_graph, read_signal_and_layout, write_table
from gsp.restoration import Restoration, restore

TABLE = replace(SIGNAL, title="reading the table", prefix="table_")

_STDOUT = 1
_EXAMPLES = """
# Fill the gaps, and keep every known reading as it is
gsp restore roads.csv speeds.csv --out restored.csv

# Replace spikes too, and list them
gsp restore roads.csv speeds.csv --out restored.csv --robust --anomalies odd.csv

# See how sure each value is
gsp restore roads.csv speeds.csv --out restored.csv --std sd.csv --figure a.png
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "restore",
        help="fill the gaps in a table of sensors by times",
        description="Fill the gaps in a table of sensors by times, from each sensor's other "
        "readings and its neighbours on the graph. Write the table back in its own layout.",
        examples=_EXAMPLES,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("graph", type=Path, metavar="GRAPH", help="a graph file, whose nodes are the sensors")
    add("table", type=Path, metavar="TABLE", help="a column or a row for each sensor")
    add("--out", type=Path, metavar="CSV", required=True, help="the restored table")
    add("--std", "--deviations", type=Path, metavar="CSV", help="each value's standard deviation")
    add("--anomalies", type=Path, metavar="CSV", help="a list of the readings that are spikes")
    add("--figure", type=Path, metavar="PNG", help="the sensors with the most anomalies and gaps")
    add("--robust", action="store_true", help="replace spikes too")
    add("--noise", type=float, metavar="STD", help="remove noise of this standard deviation too")
    add("--seed", type=int, default=0, help="default: 0")

    add = parser.add_argument_group("time stamps (an error says when one is needed)").add_argument
    add("--time-column", nargs="+", metavar="COLUMN", help="where they are, in one or in parts")
    add("--date-order", choices=ORDERS, help="of day, month and year in a date like 01/02/03")
    add("--timezone", type=_timezone, metavar="NAME", help="of local times, such as Europe/Paris")
    add("--in-order", action="store_true", help="ignore them: the times are even and in order")
    GRAPH.add_to(parser)
    TABLE.add_to(parser)


def run(args: argparse.Namespace) -> None:
    check_count("--seed", args.seed)
    if args.noise is not None:
        check_number("--noise", args.noise, least=0)
    outputs = _checked_outputs(args)
    record = _read(args)
    note_likely_marks(record.x)

    graph, x = record.graph, record.x
    restoration = restore(graph, x, noise=args.noise, robust=args.robust, rng=args.seed)
    robust = restoration if args.robust else None
    if args.anomalies and not args.robust:
        # A spike makes the readings round it look odd too, until it is taken out of the model.
        robust = restore(graph, x, robust=True, rng=args.seed)

    stream = sys.stderr if any(map(_is_stdout, outputs)) else sys.stdout
    _save(args, record, restoration, robust)
    print(report(args.table.name, record, restoration, robust), file=stream)
    tell(f"Wrote {', '.join(map(str, outputs))}.")


def _timezone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise argparse.ArgumentTypeError(
            f"{name!r} is no time zone, as Europe/Paris and America/New_York are"
        ) from None


def _checked_outputs(args: argparse.Namespace) -> list[Path]:
    """The files to write: each can be written, and none is an input or one of the others."""
    flags = {f"--{name}": getattr(args, name) for name in ("out", "std", "anomalies", "figure")}
    outputs = {flag: path for flag, path in flags.items() if path is not None}
    if args.figure:
        from gsp.cli._restore._figure import figure_format  # imports Matplotlib

        figure_format(args.figure)
    for flag, path in outputs.items():
        check_named_as_text(flag, path)
    check_files(outputs, [args.graph, args.table, getattr(args, "nodes", None)])
    return list(outputs.values())


def _is_stdout(path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(_STDOUT))
    return False


def _read(args: argparse.Namespace) -> Record:
    graph = GRAPH.read(read_graph, args, args.graph)
    signal, layout = TABLE.read(read_signal_and_layout, args, args.table, graph)
    options = TimeOptions(args.time_column, args.date_order, args.timezone, args.in_order)
    try:
        with blaming(args.table):
            return record_of(graph, signal.to_numpy(), layout, options)
    except OptionError as error:
        raise ValueError(error.spelled(TABLE.spell)) from None


def _save(
    args: argparse.Namespace, record: Record, restoration: Restoration, robust: Restoration | None
) -> None:
    """Make every file's contents before any is written."""
    contents = {args.out: packed(restored_table(record, restoration), args.out)}
    if args.std:
        contents[args.std] = packed(deviations_table(record, restoration), args.std)
    if args.figure:
        from gsp.cli._restore._figure import figure_format, picture

        anomalies = (robust or restoration).outliers
        contents[args.figure] = picture(record, restoration, anomalies, figure_format(args.figure))
    anomalies_list = anomalies_table(record, robust) if robust and args.anomalies else None

    for path, data in contents.items():
        with replacing(path) as draft:
            draft.write_bytes(data)
    if anomalies_list is not None:
        write_table(anomalies_list, args.anomalies)
