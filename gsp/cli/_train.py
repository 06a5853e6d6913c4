"""``gsp train``."""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from gsp import datasets
from gsp.cli._reading import GRAPH, SIGNAL
from gsp.datasets import PROTOCOLS
from gsp.experiments import MODELS
from gsp.graphs import Graph
from gsp.io import read_graph, read_labels, read_signal, write_table

_SETTINGS: dict[str, dict[str, Any]] = {
    "p": {"type": float, "help": "pGNN's exponent"},
    "mu": {"type": float, "help": "pGNN's weight of the input"},
    "steps": {"type": int, "help": "steps of message passing, or the order of a filter"},
    "alpha": {"type": float, "help": "APPNP's and GPRGNN's weight of the input"},
    "hidden": {"type": int, "help": "hidden channels"},
    "n_layers": {"type": int},
    "max_degree": {"type": int, "help": "the last degree with weights of its own in GCN-FP"},
    "n_ritz": {"type": int, "help": "Ritz pairs, or Lanczos steps"},
    "short_scales": {"type": int, "nargs": "*", "metavar": "T"},
    "long_scales": {"type": int, "nargs": "*", "metavar": "T"},
    "dropout": {"type": float},
    "input_dropout": {"type": float, "help": "a baseline's dropout of features"},
    "attention_dropout": {"type": float, "help": "GAT's dropout of edges"},
    "normalize": {"action": argparse.BooleanOptionalAction, "help": "scale rows to sum to 1"},
    "epochs": {"type": int},
    "patience": {"type": int, "help": "epochs without a gain before stopping"},
    "batch_size": {"type": int},
    "lr": {"type": float},
    "weight_decay": {"type": float},
}
_MOLECULE_CHECKPOINTS = Path("gsp-checkpoints")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "train", help="train a model", description="Train a model, and report how well it does."
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "dataset",
        metavar="DATASET",
        help="a name such as cora or qm8, a graph file, or a table of SMILES",
    )
    add(
        "--model", type=str.lower, choices=MODELS, help="default: pgnn, or lanczosnet for molecules"
    )
    add("--protocol", choices=PROTOCOLS, help="default: the published splits, or else random")
    add("--runs", type=int, default=1, metavar="N")
    add("--seed", type=int, default=0, help="of the first run")
    add("--device", metavar="D", help="such as cuda; default: cpu")
    add("--json", action="store_true", help="print the figures of every run as JSON")
    add("--out", type=Path, metavar="CSV", help="write predictions here")
    add(
        "--checkpoints",
        type=Path,
        metavar="DIR",
        help=f"resume from here and save each epoch; for molecules: {_MOLECULE_CHECKPOINTS}",
    )
    add = parser.add_argument_group("your own graph").add_argument
    add("--labels", type=Path, metavar="FILE", help="the classes of some nodes")
    add("--features", type=Path, metavar="FILE", help="default: each node is its own feature")
    add("--label-column", metavar="COLUMN", help="where the labels file has several")
    GRAPH.add_to(parser)
    SIGNAL.add_to(parser)
    add = parser.add_argument_group(
        "settings", "Defaults depend on the model and data."
    ).add_argument
    for name, options in _SETTINGS.items():
        add(*["-p"] * (name == "p"), f"--{name.replace('_', '-')}", **options)


def run(args: argparse.Namespace) -> None:
    from gsp.experiments import _training  # imports torch

    name, path, out = args.dataset.lower().replace("-", "_"), Path(args.dataset), args.out
    named = name in (*datasets.names(), "qm8")
    if not (named or path.is_file()):
        known = ", ".join((*datasets.names(), "qm8"))
        raise ValueError(f"{args.dataset!r} is neither a file nor a data set ({known}).")
    if not args.labels and (args.features or GRAPH.given(args) or SIGNAL.given(args)):
        raise ValueError("The flags for reading a graph and its features go with --labels.")
    molecules = name == "qm8" or not (named or args.labels)
    request = _training.Request(
        title=name if named else path.name.partition(".")[0],
        model=args.model or ("lanczosnet" if molecules else "pgnn"),
        protocol=args.protocol,
        changes={key: value for key in _SETTINGS if (value := getattr(args, key)) is not None},
        runs=args.runs,
        seed=args.seed,
        device=args.device,
        checkpoints=args.checkpoints or (_MOLECULE_CHECKPOINTS if molecules else None),
    )
    if args.labels and not out:
        out = Path(f"{request.title}-predictions.csv")
    if out and (
        out.is_dir()
        or any(f and out.resolve() == f.resolve() for f in (path, args.labels, args.features))
    ):
        raise ValueError(
            f"--out must be a new CSV file, but {out} is a folder or one of the inputs."
        )

    if molecules:
        outcome = _training.regress(
            datasets.load_qm8() if named else _read_molecules(path), request
        )
    elif args.labels:
        graph = datasets.load(name).graph if named else GRAPH.read(read_graph, args, path)
        features = args.features and SIGNAL.read(read_signal, args, args.features, graph)
        dataset, classes = _training.labelled(graph, features, _read_labels(args, graph))
        outcome = _training.classify(dataset, request, classes)
    else:
        outcome = _training.classify(datasets.load(name), request)
    print(json.dumps(outcome.report) if args.json else _summary(outcome.report))
    if out:
        write_table(outcome.predictions, out)
        print(f"Predictions are in {out}.", file=sys.stderr)


def _read_labels(args: argparse.Namespace, graph: Graph) -> Any:
    options = {"ignore_unknown": "ignore_unknown" in args, "column": args.label_column}
    try:
        return read_labels(args.labels, graph, **options)
    except ValueError as error:
        message = str(error).replace("Pass column=", "Pass --label-column")
        raise ValueError(message.replace("ignore_unknown=True", "--ignore-unknown")) from None


def _read_molecules(path: Path) -> datasets.GraphDataset:
    try:
        return datasets.read_smiles(path)
    except ValueError as error:
        raise ValueError(f"{error} (If the file is a graph, give --labels.)") from None


def _summary(report: dict[str, Any]) -> str:
    runs = len(report["seeds"])
    lines = [
        f"{report['model']} on {report['dataset']}, {report['protocol']} split, "
        f"{runs} run{'s' * (runs > 1)} of {statistics.mean(report['epochs_run']):.0f} epochs",
        "  "
        + " ".join(f"{key}={value}".replace(" ", "") for key, value in report["settings"].items()),
    ]
    for key in (
        "validation_accuracy",
        "test_accuracy",
        "largest_class_share",
        "validation_mae",
        "test_mae",
    ):
        if key in report:
            lines.append(
                f"  {key.replace('_', ' ').replace('mae', 'MAE'):21}{_spread(key, report[key])}"
            )
    if dropped := report.get("dropped_classes"):
        lines.append(f"  This protocol leaves out the classes {', '.join(map(str, dropped))}.")
    return "\n".join(lines)


def _spread(key: str, figures: list[Any]) -> str:
    if None in figures:
        return "none: the test set is empty"
    form, scale, unit = (".4g", 1, "") if key.endswith("mae") else (".1f", 100, " %")
    deviation = f" ± {scale * statistics.stdev(figures):{form}}" if len(set(figures)) > 1 else ""
    return f"{scale * statistics.mean(figures):{form}}{deviation}{unit}"
