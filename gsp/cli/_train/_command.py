"""The flags of ``gsp train``, and what it prints."""

import argparse
import json
from pathlib import Path
from typing import Any

from gsp._checks import check_count
from gsp.cli._console import tell
from gsp.cli._outputs import check_file
from gsp.cli._reading import GRAPH, LABELS, SIGNAL
from gsp.cli._train._inputs import dataset_name, read_problem
from gsp.cli._train._summary import as_text
from gsp.cli._train._training import Regression, Request
from gsp.datasets import PROTOCOLS
from gsp.experiments import MODELS
from gsp.io import write_table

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
        help="resume from here and save each epoch; for molecules: "
        f"{Regression.default_checkpoints}",
    )
    add = parser.add_argument_group("your own graph").add_argument
    add("--labels", type=Path, metavar="FILE", help="the classes of some nodes")
    add("--features", type=Path, metavar="FILE", help="default: each node is its own feature")
    GRAPH.add_to(parser)
    SIGNAL.add_to(parser)
    LABELS.add_to(parser)
    parser.set_defaults(label_column=None)

    group = parser.add_argument_group("settings", "Defaults depend on the model and data.")
    for name, options in _SETTINGS.items():
        flags = ["-p", "--p"] if name == "p" else [f"--{name.replace('_', '-')}"]
        group.add_argument(*flags, **options)


def run(args: argparse.Namespace) -> None:
    name = dataset_name(args.dataset)
    if not args.labels and (args.features or GRAPH.given(args) or SIGNAL.given(args)):
        raise ValueError("The flags for reading a graph and its features go with --labels.")
    title = name or Path(args.dataset).name.partition(".")[0]
    first_seed = check_count("seed", args.seed)
    seeds = range(first_seed, first_seed + check_count("runs", args.runs, least=1))
    out = _predictions_file(args, title)

    problem = read_problem(args, name)
    settings = {key: getattr(args, key) for key in _SETTINGS}
    request = Request(
        title=title,
        model=args.model or problem.default_model,
        protocol=args.protocol,
        changes={key: value for key, value in settings.items() if value is not None},
        seeds=seeds,
        device=args.device,
        checkpoints=args.checkpoints or problem.default_checkpoints,
    )
    outcome = problem.train(request)
    print(json.dumps(outcome.report) if args.json else as_text(outcome.report))
    if out:
        write_table(outcome.predictions, out)
        tell(f"Predictions are in {out}.")


def _predictions_file(args: argparse.Namespace, title: str) -> Path | None:
    """Predictions are the point of training on one's own labels, so then they are always saved."""
    if not (args.out or args.labels):
        return None
    out: Path = args.out or Path(f"{title}-predictions.csv")
    check_file(out, [Path(args.dataset), args.labels, args.features, getattr(args, "nodes", None)])
    return out
