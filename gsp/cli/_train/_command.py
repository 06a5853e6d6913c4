"""The flags of ``gsp train``, and what it prints."""

import argparse
import json
from pathlib import Path
from typing import Any

from gsp._util.checks import check_count
from gsp.cli._console import tell
from gsp.cli._outputs import check_files
from gsp.cli._reading import GRAPH, LABELS, SIGNAL, SPLIT, dataset_name
from gsp.cli._train._inputs import read_problem
from gsp.cli._train._molecules import Molecules
from gsp.cli._train._request import Request
from gsp.cli._train._summary import METRICS, as_text
from gsp.datasets import PROTOCOLS
from gsp.experiments import BASELINES, MODELS
from gsp.io import write_table

_EXAMPLES = """
# Predict the classes that y.csv lacks, and keep the model for gsp predict
gsp train edges.csv --features x.csv --labels y.csv --save model.pt

# Rare classes, a deep model and your own split
gsp train edges.csv --features x.csv --labels y.csv --split sets.csv \\
    --model deep-pgnn --metric roc_auc --class-weight balanced

# Numbers in place of classes, on a graph too large for one pass
gsp train edges.csv --features x.csv --labels y.csv --metric mae --batch-size 4096

# A graph of the papers, and a table of SMILES
gsp train cora -p 2 --runs 10
gsp train molecules.csv --out predicted.csv
"""
_TRAINING: dict[str, dict[str, Any]] = {
    "epochs": {"type": int, "metavar": "N", "help": "the most to run"},
    "patience": {"type": int, "metavar": "N", "help": "epochs without a gain before stopping"},
    "lr": {"type": float, "help": "Adam's learning rate"},
    "weight_decay": {"type": float, "metavar": "W"},
    "normalize": {"action": argparse.BooleanOptionalAction, "help": "scale rows to sum to 1"},
}
_MODEL: dict[str, dict[str, Any]] = {
    "p": {"type": float, "help": "pGNN's exponent"},
    "mu": {"type": float, "help": "pGNN's weight of the input"},
    "steps": {"type": int, "metavar": "N", "help": "of message passing, or a filter's order"},
    "hidden": {"type": int, "metavar": "N", "help": "hidden channels"},
    "n_layers": {"type": int, "metavar": "N"},
    "dropout": {"type": float, "metavar": "RATE"},
    "n_ritz": {"type": int, "metavar": "N", "help": "Ritz pairs, or Lanczos steps"},
    "short_scales": {"type": int, "nargs": "*", "metavar": "T"},
    "long_scales": {"type": int, "nargs": "*", "metavar": "T"},
}
_BASELINE: dict[str, dict[str, Any]] = {
    "alpha": {"type": float, "help": "APPNP's and GPRGNN's weight of the input"},
    "max_degree": {"type": int, "metavar": "N", "help": "GCN-FP's last with weights of its own"},
    "input_dropout": {"type": float, "metavar": "RATE", "help": "of features"},
    "attention_dropout": {"type": float, "metavar": "RATE", "help": "of GAT's edges"},
}
_SAVABLE = [model for model in MODELS if model not in BASELINES]


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "train",
        help="train a model",
        description="Train a model, and report how well it does beside the simplest guess.",
        examples=_EXAMPLES,
    )
    parser.set_defaults(run=run)
    _add_common_flags(parser)

    group = parser.add_argument_group("training (defaults depend on the model and data)")
    add = group.add_argument
    add("--loss", type=str.lower, choices=("cross_entropy", "absolute", "squared"))
    add("--batch-size", type=int, metavar="N", help="nodes or molecules in a step")
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="give each of the --features a mean of 0 and a deviation of 1",
    )
    _add_settings(group, _TRAINING)

    add = parser.add_argument_group("runs").add_argument
    add("--protocol", choices=PROTOCOLS, help="default: the published splits, or else random")
    add("--runs", type=int, default=1, metavar="N")
    add("--seed", type=int, default=0, help="of the first run")
    add("--device", metavar="D", help="such as cuda; default: cpu")
    add(
        "--checkpoints",
        type=Path,
        metavar="DIR",
        help=f"resume from here and save each epoch; for molecules: {Molecules.checkpoints}",
    )
    add("--verify", action="store_true", help="print a pGNN's whole report on Proposition 1")
    add("--json", action="store_true", help="print the figures of every run as JSON")

    _add_settings(parser.add_argument_group("the model"), _MODEL)
    baselines = ", ".join(model for model in MODELS if model in BASELINES)
    _add_settings(parser.add_argument_group("the baselines", baselines), _BASELINE)
    GRAPH.add_to(parser)
    SIGNAL.add_to(parser)
    LABELS.add_to(parser).add_argument(
        "--label-columns",
        nargs="+",
        metavar="COLUMN",
        help="several to predict: numbers, or labels of 0 and 1",
    )
    SPLIT.add_to(parser)
    parser.set_defaults(label_column=None)


def run(args: argparse.Namespace) -> None:
    name = dataset_name(args.dataset)
    _check_flags(args)
    title = name or Path(args.dataset).name.partition(".")[0]
    first_seed = check_count("seed", args.seed)
    seeds = range(first_seed, first_seed + check_count("runs", args.runs, least=1))
    out = _checked_out(args, title)

    problem = read_problem(args, name)
    settings = {key: getattr(args, key) for key in _TRAINING | _MODEL | _BASELINE}
    request = Request(
        title=title,
        model=args.model or problem.default_model,
        protocol=args.protocol,
        changes={key: value for key, value in settings.items() if value is not None},
        seeds=seeds,
        device=args.device,
        checkpoints=args.checkpoints or problem.checkpoints,
        metric=args.metric,
        loss=args.loss,
        class_weight=args.class_weight,
        batch_size=args.batch_size,
        standardize=args.standardize,
    )
    outcome = problem.train(request)
    if args.save:  # first, so that nothing after it can lose the work
        outcome.save(args.save)
    verdict = outcome.proposition(args.verify) if args.verify or not args.json else None
    if args.json:
        print(json.dumps(outcome.report | ({"proposition_1": verdict} if verdict else {})))
    else:
        print(as_text(outcome.report, verdict))
    if out:
        write_table(outcome.predictions(), out)
        tell(f"Predictions are in {out}.")
    if args.save:
        tell(f"The model is in {args.save}.")


def _add_common_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", metavar="DATASET", help="a graph file, a table of SMILES, or a name like cora")
    add("--labels", type=Path, metavar="FILE", help="the classes or numbers of some nodes")
    add("--features", type=Path, metavar="FILE", help="default: each node is its own feature")
    add("--split", type=Path, metavar="FILE", help="train, validation or test for each node")
    add(
        "--model",
        type=str.lower,
        choices=MODELS,
        metavar="NAME",
        help=f"{', '.join(_SAVABLE)}, or a baseline; default: pgnn, or lanczosnet for molecules",
    )
    add(
        "--metric",
        type=lambda name: name.lower().replace("-", "_"),
        choices=METRICS,
        metavar="NAME",
        help=f"what picks the best epoch: {', '.join(METRICS)}",
    )
    add(
        "--class-weight",
        nargs="+",
        metavar="WEIGHT",
        help="for rare classes: balanced, or such as fraud=10",
    )
    add("--save", type=Path, metavar="FILE", help="write the model here, for gsp predict")
    add("--out", type=Path, metavar="CSV", help="write predictions here")


def _add_settings(group: Any, settings: dict[str, dict[str, Any]]) -> None:
    for name, options in settings.items():
        flags = ["-p", "--p"] if name == "p" else [f"--{name.replace('_', '-')}"]
        group.add_argument(*flags, **options)


def _check_flags(args: argparse.Namespace) -> None:
    if not args.labels and (args.features or GRAPH.given(args) or SIGNAL.given(args)):
        raise ValueError("The flags for reading a graph and its features go with --labels.")
    if args.label_columns and (args.label_column or not args.labels):
        raise ValueError("--label-columns goes with --labels, and in place of --label-column.")
    if args.standardize and not args.features:
        raise ValueError("--standardize goes with --features.")
    if not args.split and SPLIT.given(args).keys() - set(SPLIT.borrowed):
        raise ValueError("The flags for reading a split go with --split.")
    if args.split and args.protocol:
        raise ValueError("--split takes the place of --protocol. Give one of them.")
    if args.save and args.model in BASELINES:
        raise ValueError(
            f"{args.model} is a baseline to compare with, and cannot be saved: its weights are "
            f"laid out by PyTorch Geometric's version. --save takes {', '.join(_SAVABLE)}."
        )


def _checked_out(args: argparse.Namespace, title: str) -> Path | None:
    """Predictions are the point of training on one's own labels, so then they are always saved."""
    out = args.out or (Path(f"{title}-predictions.csv") if args.labels else None)
    inputs = [Path(args.dataset), args.labels, args.features, args.split]
    check_files({"--out": out, "--save": args.save}, [*inputs, getattr(args, "nodes", None)])
    return out
