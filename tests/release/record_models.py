"""Pin the models of a release: ``python tests/release/record_models.py COMMIT``, with that gsp.

The files of a release are never written again. A later release adds a folder of its own.
"""

import pickle
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch

import gsp
from gsp.torch import (
    PGNN,
    AdaLanczosNet,
    GraphRegressor,
    LanczosConv,
    LanczosNet,
    PLaplacianPropagation,
    TensorGraph,
    fit,
    functional,
)

FILES = Path(__file__).parent / "files"
FREQUENCIES = np.linspace(0, 2, 5)
SCALES = {"short_scales": (0, 2), "long_scales": (4,), "n_ritz": 3}
TYPED = {"n_edge_types": 2, "n_layers": 1}
FIXED = {"learn_filters": False}

MODELS = {
    "PLaplacianPropagation": lambda: PLaplacianPropagation(p=1.5, mu=0.2, steps=3),
    "PGNN": lambda: PGNN(3, 4, 2, p=1.5, mu=0.2, steps=3),
    "LanczosConv": lambda: LanczosConv(3, 2, **SCALES | {"long_scales": (2, 5)}),
    "LanczosNet": lambda: LanczosNet(3, 4, 2, **SCALES),
    "LanczosNet, one run": lambda: LanczosNet(3, 4, 2, ritz="lanczos", **SCALES | FIXED),
    "LanczosNet, typed": lambda: LanczosNet(3, 4, 2, **SCALES | TYPED | FIXED),
    "AdaLanczosNet": lambda: AdaLanczosNet(3, 4, 2, kernel_channels=3, n_layers=1, **SCALES),
    "AdaLanczosNet, embedded": lambda: AdaLanczosNet(3, 4, 2, n_nodes=9, **SCALES | FIXED),
    "AdaLanczosNet, typed": lambda: AdaLanczosNet(3, 4, 2, **SCALES | TYPED | FIXED),
    "GraphRegressor, typed": lambda: GraphRegressor(
        LanczosNet(4, 4, 4, **SCALES | TYPED | FIXED), 2, n_node_types=3
    ),
}
BASELINES = "gcn gat chebynet graphsage gcn-fp dcnn appnp gprgnn jknet sgc ggnn mpnn".split()  # noqa: SIM905
RUNS = {
    "pgnn": MODELS["PGNN"],
    "lanczosnet": lambda: LanczosNet(3, 4, 2, **SCALES | FIXED),
    "adalanczosnet": lambda: AdaLanczosNet(3, 4, 2, n_layers=1, **SCALES | {"n_ritz": 1}),
    "graphs": MODELS["GraphRegressor, typed"],
}


def graph():
    """Two components and a self-loop. No eigenvalue repeats within a component."""
    edges = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 5), (6, 7), (7, 8)]
    return gsp.Graph.from_edges(edges, [1, 2, 3, 0.5, 1, 2, 1, 4, 0.25])


def features():
    return torch.arange(27.0).square().cos().reshape(9, 3).relu()


def output(name, model, graph):
    """What a model of `MODELS` or `BASELINES` makes of the features."""
    x = features()
    options = {}
    if "typed" in name:
        options["edge_type"] = TensorGraph(graph).edge_index.sum(0) % 2
    if "Regressor" in name:
        x = torch.arange(9) % 3
        options["batch"] = torch.arange(9) // 6
    return model.eval()(x, graph, **options).detach()


def baseline(name):
    from gsp.experiments._baselines import baseline as build

    options = {"dropout": 0.5, "input_dropout": 0.1}
    if name in ("chebynet", "dcnn", "sgc", "appnp", "gprgnn"):
        options["steps"] = 2
    if name in ("appnp", "gprgnn"):
        options["alpha"] = 0.1
    elif name != "sgc":
        options["n_layers"] = 2
    if name == "gat":
        options["attention_dropout"] = 0.2
    if name == "gcn-fp":
        options["max_degree"] = 1
    return build(name, 3, 4, 2, **options)


def train(name, model, checkpoint=None):
    """Six epochs of a model of `RUNS`."""
    split = gsp.datasets.Split(*(np.arange(9) % 3 == part for part in range(3)))
    if name != "graphs":
        data = gsp.datasets.NodeDataset(graph(), sp.csr_array(features()), np.arange(9) % 2)
        return fit(model, data, split, epochs=6, checkpoint=checkpoint)
    paths = [gsp.graphs.path(n) for n in range(2, 11)]
    data = gsp.datasets.GraphDataset(
        paths,
        [np.arange(path.n_nodes) % 3 for path in paths],
        np.arange(18.0).reshape(9, 2) ** 0.5,
        edge_types=[np.minimum(*path.adjacency.nonzero()) % 2 for path in paths],
    )
    options = {"lr": 1e-3, "weight_decay": 0, "patience": None}  # the defaults of fit_graphs
    return fit(model, data, split, epochs=6, batch_size=2, checkpoint=checkpoint, **options)


def values():
    """One value of each public kind that is no model."""
    torch.manual_seed(0)
    used = TensorGraph(graph())
    for name in ("PGNN", "LanczosNet", "LanczosNet, one run", "AdaLanczosNet"):
        output(name, MODELS[name](), used)
    operator = torch.tensor(gsp.affinity(graph()).toarray())
    return {
        "TensorGraph": TensorGraph(graph()),
        "TensorGraph, used": used,
        "TensorGraph, batch": TensorGraph.batch([used]),
        "BatchedLanczos": functional.lanczos(operator, features()[:, 0], 3),
        "FitResult": train("pgnn", RUNS["pgnn"]()),
        "GraphFitResult": train("graphs", RUNS["graphs"]()),
        "response": MODELS["LanczosConv"]().response()[5],
    }


def stop_in_call(model, number):
    calls = []

    def count(*_):
        calls.append(None)
        if len(calls) == number:
            raise InterruptedError

    model.register_forward_hook(count)


def record(folder):
    folder.mkdir(parents=True)
    torch.manual_seed(0)
    models = {name: build() for name, build in MODELS.items()}
    baselines = {name: baseline(name) for name in BASELINES}
    pinned = {}
    for name, model in (models | baselines).items():
        for parameter in model.parameters():  # biases start at zero, which would hide their place
            parameter.data += 0.1 * torch.randn_like(parameter)
        logits = output(name, model, graph())
        pinned[name] = {"state": model.state_dict(), "logits": logits, "repr": repr(model)}
    torch.save(pinned, folder / "state_dicts.pt")
    torch.save(models, folder / "whole_models.pt")  # each has made a forward pass

    made = values()
    (folder / "values.pkl").write_bytes(pickle.dumps(made))
    answers = {name: vars(made[name]) for name in ("BatchedLanczos", "FitResult", "GraphFitResult")}
    answers["response"] = made["response"](FREQUENCIES).tolist()

    for name, build in RUNS.items():
        torch.manual_seed(0)
        model = build()
        answers[name] = {"result": vars(train(name, model)), "state": model.state_dict()}
        torch.manual_seed(0)
        model = build()
        stop_in_call(model, 10 if name == "graphs" else 7)  # in the fourth epoch
        with suppress(InterruptedError):
            train(name, model, folder / f"checkpoint_{name}.pt")
    torch.save(answers, folder / "answers.pt")


if __name__ == "__main__":
    record(FILES / sys.argv[1] / "torch")
