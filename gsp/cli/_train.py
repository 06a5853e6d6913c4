"""``gsp train``: its flags, the files that they name, and what it prints."""

import argparse
import json
import math
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

import scipy.sparse as sp

from gsp import datasets, experiments
from gsp._util.errors import OptionError
from gsp._util.files import replacing
from gsp._util.limits import warn
from gsp.cli._console import tell
from gsp.cli._outputs import check_files, stem
from gsp.cli._reading import GRAPH, LABELS, MOLECULES, SIGNAL, SPLIT, dataset_name, read_features
from gsp.experiments import BASELINES, MODELS, SCORES, Training, are_numbers
from gsp.graphs import Graph
from gsp.io import read_graph, read_labels, read_signal, write_table

HELP = """
Train a model, and report how well it does beside the simplest guess.

examples:
  # Predict the classes or numbers that y.csv lacks, and keep the model for gsp predict
  gsp train edges.csv --features x.csv --labels y.csv --save model.pt

  # Your own split and metric, on a graph too large for one pass
  gsp train edges.csv --features x.csv --labels y.csv --split sets.csv \\
      --metric roc_auc --batch-size 4096

  # A graph of the papers, and a table of SMILES
  gsp train cora -p 2 --runs 10
  gsp train molecules.csv
"""
_MOLECULE_CHECKPOINTS = Path("gsp-checkpoints")  # their runs are long
_FIGURE_MARK = "gsp train --verify"  # stored in the PNG
_MOST_VERIFIED = 100_000  # edges; on more, Proposition 1 is checked only on request
_LINE_WIDTH = 100
_TRAINING: dict[str, dict[str, Any]] = {
    "loss": {"type": str.lower, "choices": ("cross_entropy", "absolute", "squared")},
    "batch_size": {"type": int, "metavar": "N", "help": "nodes or molecules in a step"},
    "standardize": {"action": argparse.BooleanOptionalAction, "help": "the features; default: yes"},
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


def add_flags(parser: argparse.ArgumentParser) -> None:
    _add_common_flags(parser)

    group = parser.add_argument_group("training (defaults depend on the model and data)")
    _add_settings(group, _TRAINING)

    add = parser.add_argument_group("runs").add_argument
    add(
        "--protocol",
        choices=datasets.PROTOCOLS,
        help="default: the published splits, or else random",
    )
    add("--runs", type=int, default=1, metavar="N")
    add("--seed", type=int, default=0, help="of the first run")
    add("--device", metavar="D", help="such as cuda; default: cpu")
    add(
        "--checkpoints",
        type=Path,
        metavar="DIR",
        help=f"resume from here and save each epoch; for molecules: {_MOLECULE_CHECKPOINTS}",
    )
    add(
        "--verify",
        action="store_true",
        help="report where a pGNN smooths; save a figure",
    )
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


def run(args: argparse.Namespace) -> None:
    name = dataset_name(args.dataset)
    _check_flags(args, name)
    title = name or stem(Path(args.dataset))
    is_own = args.labels or name is None  # then the predictions are the point of training
    out = args.out or (Path(f"{title}-predictions.csv") if is_own else None)
    inputs = [Path(args.dataset), args.labels, args.features, args.split]
    figure = _figure_file(out or args.save, title) if args.verify else None
    outputs = {"--out": out, "--save": args.save, "--verify": figure}
    check_files(outputs, [*inputs, getattr(args, "nodes", None)])

    settings = {key: getattr(args, key) for key in ["metric", *_TRAINING, *_MODEL, *_BASELINE]}
    settings["class_weight"] = args.class_weight and _class_weight(args.class_weight)
    data, labels, features = _read_data(args, name, settings)
    is_of_molecules = isinstance(data, datasets.GraphDataset)
    training = experiments.train(
        data,
        labels,
        features,
        model=args.model or ("pgnn" if args.verify and not is_of_molecules else None),
        split=_read_split(args, data) if args.split else None,
        protocol=args.protocol,
        runs=args.runs,
        seed=args.seed,
        name=title.partition(".")[0],  # as in the names of stored checkpoints
        device=args.device,
        checkpoints=args.checkpoints or (_MOLECULE_CHECKPOINTS if is_of_molecules else None),
        **settings,
    )
    if args.save:  # first, so that nothing after it can lose the work
        from gsp.torch import save

        save(training.model, args.save)
    _print_report(args, training, figure)
    if out:
        write_table(training.predictions, out)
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
        help=f"{', '.join(_SAVABLE)}, or a baseline; default: the better of pgnn and deep-pgnn, "
        "or lanczosnet for molecules",
    )
    add(
        "--metric",
        type=lambda name: name.lower().replace("-", "_"),
        choices=SCORES,
        metavar="NAME",
        help=f"what picks the best epoch: {', '.join(SCORES)}",
    )
    add(
        "--class-weight",
        nargs="+",
        metavar="WEIGHT",
        help="balanced, or such as fraud=10; default: balanced if a class is neglected",
    )
    add("--save", type=Path, metavar="FILE", help="write the model here, for gsp predict")
    add("--out", type=Path, metavar="FILE", help="default: NAME-predictions.csv for your files")


def _add_settings(group: Any, settings: dict[str, dict[str, Any]]) -> None:
    for name, options in settings.items():
        flags = ["-p", "--p"] if name == "p" else [f"--{name.replace('_', '-')}"]
        group.add_argument(*flags, **options)


def _check_flags(args: argparse.Namespace, name: str | None) -> None:
    if name in MOLECULES and args.labels:
        warn(f"{name} has its own targets, so --labels is not used.", UserWarning)
    if not args.labels:
        if args.features:
            raise ValueError("--features goes with --labels.")
        for flags in (GRAPH, SIGNAL, LABELS):
            flags.refuse(args, needed="--labels")
    if args.label_columns and ("label_column" in args or not args.labels):
        raise ValueError("--label-columns goes with --labels, and in place of --label-column.")
    if not args.split:
        SPLIT.refuse(args, needed="--split")
    if args.split and args.protocol:
        raise ValueError("--split takes the place of --protocol. Give one of them.")
    if args.save and args.model in BASELINES:
        raise ValueError(
            f"{args.model} is a baseline to compare with, and cannot be saved: its weights are "
            f"laid out by PyTorch Geometric's version. --save takes {', '.join(_SAVABLE)}."
        )


def _class_weight(words: list[str]) -> str | dict[str, float]:
    """The word "balanced", or weights from words such as ``fraud=10``."""
    if [word.lower() for word in words] == ["balanced"]:
        return "balanced"
    pairs = [word.rpartition("=") for word in words]
    with suppress(ValueError):
        weights = {name: float(number) for name, _, number in pairs}
        if all(0 < weight < math.inf for weight in weights.values()):
            return weights
    raise ValueError(
        f"--class-weight takes balanced, or CLASS=WEIGHT with a weight above 0; got {words}."
    )


def _read_data(
    args: argparse.Namespace, name: str | None, settings: dict[str, Any]
) -> tuple[Any, Any, Any]:
    """The data, labels and features. A file is a graph if it has labels, and else molecules."""
    if name in MOLECULES:
        return MOLECULES[name](), None, None
    if args.labels:
        graph = datasets.load(name).graph if name else GRAPH.read(read_graph, args, args.dataset)
        return graph, _read_labels(args, graph, settings), read_features(args, graph)
    if name:
        return datasets.load(name), None, None
    try:
        return datasets.read_smiles(args.dataset), None, None
    except ValueError as error:
        error.add_note("(If the file is a graph, give --labels.)")
        raise


def _read_labels(args: argparse.Namespace, graph: Graph, settings: dict[str, Any]) -> Any:
    """A series of classes, or a table of numbers or of several labels."""
    options, columns = LABELS.given(args), args.label_columns
    column = options.pop("column", None)
    try:
        if not columns:
            labels = read_labels(args.labels, graph, column=column, **options)
            if not are_numbers(labels, graph, settings):
                return labels
            column = labels.name or column
            columns = None if column is None else [column]
        return read_signal(args.labels, graph, columns=columns, nodes_in="rows", **options)
    except OptionError as error:
        asks_which = any(option.name == "column" for option in error.options)
        others = " To predict several, name them with --label-columns." if asks_which else ""
        raise ValueError(error.spelled(LABELS.spell) + others) from None


def _read_split(args: argparse.Namespace, data: Any) -> datasets.Split:
    if isinstance(data, datasets.GraphDataset):  # named by their row from 1, as in the predictions
        graph = Graph(sp.csr_array((len(data), len(data))), nodes=range(1, len(data) + 1))
    else:
        graph = data if isinstance(data, Graph) else data.graph
    return SPLIT.read(datasets.read_split, args, args.split, graph)


def _print_report(args: argparse.Namespace, training: Training, figure: Path | None) -> None:
    verdict = _proposition(training, figure) if args.verify or not args.json else None
    if args.json:
        print(json.dumps(training.report | ({"proposition_1": verdict} if verdict else {})))
        return
    print(training)
    if verdict:
        text = f"\n{verdict}" if args.verify else textwrap.fill(verdict, _LINE_WIDTH)
        print(textwrap.indent(text, "  "))


def _figure_file(beside: Path | None, title: str) -> Path:
    """Where --verify draws: beside the other outputs, and never over another program's picture."""
    file = (beside.parent if beside else Path()) / f"{title}-verify.png"
    if file.is_file() and _FIGURE_MARK.encode() not in file.read_bytes():
        raise ValueError(f"--verify would overwrite {file}, which gsp did not draw. Move it.")
    return file


def _proposition(training: Training, figure: Path | None) -> str | None:
    """What a pGNN's propagation does: a verdict, or with a file for the figure the whole report."""
    from gsp.torch import PGNN, DeepPGNN, Scaled

    model, dataset = training.model, training.dataset
    pgnn = model.model if isinstance(model, Scaled) else model
    has_steps = isinstance(pgnn, PGNN) and pgnn.propagation.steps != 0
    if not (has_steps or isinstance(pgnn, DeepPGNN)):
        if figure:
            warn("--verify is not used: it is about the steps of pgnn and deep-pgnn.", UserWarning)
        return None
    if not figure and dataset.graph.n_edges > _MOST_VERIFIED:
        return None
    x = dataset.features if model is pgnn else model.features(dataset.features)
    labels = dataset.labels if figure and dataset.n_classes else None
    check = pgnn.verify(x, dataset.graph, labels=labels)
    if not figure:
        return f"{check.verdict} For the report and a figure, add --verify."
    from matplotlib.figure import Figure

    from gsp import plot

    drawing = Figure((15, 4.4), layout="constrained")
    plot.smoothing(dataset.graph, check, ax=drawing.add_subplot())
    with replacing(figure) as draft:
        drawing.savefig(draft, dpi=110, metadata={"Software": _FIGURE_MARK})
    tell(f"The figure is {figure}.")
    return str(check)
