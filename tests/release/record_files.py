"""Pin the files and values that 12198cb added: ``python -m tests.release.record_files COMMIT``.

These are model files, graph files, and pickles of the kinds that 9562eeb lacked. Run it with that
release imported. The files are never written again.
"""

import contextlib
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import torch

import gsp
from gsp.cli import main
from gsp.torch import PGNN, DeepPGNN, Scaled, fit, save
from tests.release import record_models as pinned
from tests.release.values import FREQUENCIES, X, contents, values

FILES = Path(__file__).parent / "files"

MODELS = pinned.MODELS | {
    "DeepPGNN": lambda: DeepPGNN(3, 4, 2, n_layers=2),
    "PGNN, learned": lambda: PGNN(3, 4, 2, p=1.5, mu=0.2, steps=3, learn=("p", "mu")),
    "Scaled": lambda: Scaled(pinned.MODELS["PGNN"](), mean=[1, 0, 0.5], scale=[2, 1, 3]),
    "Scaled, rows": lambda: Scaled(pinned.MODELS["LanczosNet"](), normalize=True),
}

# What `gsp train` was given, and what `gsp predict` is given after the model file.
FEATURES = "edges.csv --features x.csv"
COMMANDS = {
    "pgnn": (f"{FEATURES} --labels classes.csv", FEATURES),
    "standardized": (f"{FEATURES} --labels classes.csv --standardize --model deep-pgnn", FEATURES),
    "numbers": (f"{FEATURES} --labels prices.csv --metric mae --model lanczosnet", FEATURES),
    "featureless": ("edges.csv --labels classes.csv", "edges.csv"),
    "molecules": ("chains.csv --n-layers 1 --n-ritz 3 --checkpoints unused", "chains.csv"),
}

# The options of `fit` for runs that are stopped half way. The features have very different scales.
RUNS = {
    "classes": {},
    "balanced": {"class_weight": "balanced", "metric": "balanced_accuracy"},
    "batches": {"batch_size": 2},
    "numbers": {},
}

USES = {
    "Operator, signed": lambda operator: gsp.eigenpairs(operator).values,
    "Operator, directed": lambda operator: gsp.eigenpairs(operator).values,
    "Operator, mesh": lambda operator: gsp.eigenpairs(operator).values,
    "Coarsening": lambda coarsening: coarsening.lift(coarsening.restrict(X)),
    "Pyramid": lambda pyramid: pyramid.reconstruct(),
    "responses": lambda responses: [response(FREQUENCIES) for response in responses],
}


def new_values():
    graph, filters = values()["Graph"], gsp.filters
    table = np.sin(np.arange(6)[:, None] + np.arange(40) / 3)
    table += np.random.default_rng(0).normal(0, 0.1, table.shape)
    power = gsp.power_spectrum(graph, table)
    table[2, 10:14] = np.nan
    tetrahedron = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]
    return {
        "Operator, signed": gsp.Operator.from_signed(np.array([[0, 1, -2], [1, 0, 1], [-2, 1, 0]])),
        "Operator, directed": gsp.Operator.from_directed(np.roll(np.diag([1, 2, 3]), 1, axis=1)),
        "Operator, mesh": gsp.Operator.from_mesh(np.eye(4, 3), tetrahedron),
        "Coarsening": gsp.coarsen(graph, 0.5, k=2),
        "Pyramid": gsp.pyramid(graph, X, 1),
        "Restoration": gsp.restore(graph, table),
        "Spectrogram": filters.windowed_fourier(graph, X, filters.heat(1)),
        "Solution": gsp.denoise(graph, X, p=2, mu="auto", noise=0.5),
        "Verification": gsp.verify_proposition1(graph, X, p=1.5, mu=0.1, labels=np.arange(6) // 3),
        "NodeDataset, numbers": gsp.datasets.NodeDataset(graph, np.eye(6), X),
        "responses": [
            power,
            filters.wiener(power, 0.1),
            filters.jackson(filters.lowpass(1), 8, bound=2),
            *filters.tight_frame(filters.mexican_hat(3, bound=2), bound=2),
        ],
    }


def run(name, checkpoint=None, stop_in_call=None):
    """Six epochs of a DeepPGNN. Returns the result, and what the model then predicts."""
    x = pinned.features().numpy() * [1, 50, 1000]
    labels = 100 + np.arange(9) ** 0.5 if name == "numbers" else np.arange(9) % 2
    data = gsp.datasets.NodeDataset(pinned.graph(), x, labels)
    part = np.digitize(np.arange(9), [5, 7])
    split = gsp.datasets.Split(part == 0, part == 1, part == 2)
    model = DeepPGNN(3, 4, 1 if name == "numbers" else 2, n_layers=1)
    if stop_in_call:
        pinned.stop_in_call(model, stop_in_call)
    result = fit(model, data, split, epochs=6, checkpoint=checkpoint, **RUNS[name])
    return result, model(x, data.graph).detach()


def write_inputs():
    """The files that COMMANDS read, in the current folder."""
    rows = range(30)
    tables = {
        "edges": ["source,target", *(f"n{i},n{(i + hop) % 30}" for i in rows for hop in (1, 4))],
        "x": ["node,age,income", *(f"n{i},{i % 7 / 7:.3f},{1000 * (i % 5) + i}" for i in rows)],
        "classes": ["node,class", *(f"n{i},{'ab'[i % 7 < 3]}" for i in rows)],
        "prices": ["node,price", *(f"n{i},{100.5 + i % 7}" for i in rows)],
        "chains": ["smiles,length", *(f"{'C' * n},{n + 0.5}" for n in range(1, 13))],
    }
    for name, lines in tables.items():
        Path(f"{name}.csv").write_text("\n".join(lines) + "\n")


def record_models(folder):
    torch.manual_seed(0)
    answers = {}
    for name, build in MODELS.items():
        model = build()
        for parameter in model.parameters():  # biases start at zero, which would hide their place
            parameter.data += 0.1 * torch.randn_like(parameter)
        answers[name] = {"output": pinned.output(name, model, pinned.graph()), "model": model}
        answers[name]["state"] = model.state_dict()
        save(model, folder / f"{name.replace(', ', '-')}.pt")
    torch.save(answers, folder / "whole_models.pt")

    answers = {}
    for name in RUNS:
        torch.manual_seed(0)
        result, output = run(name)
        answers[name] = {"history": result.history, "score": result.test_score, "output": output}
        torch.manual_seed(0)
        with contextlib.suppress(InterruptedError):
            run(name, folder / f"checkpoint_{name}.pt", 10 if name == "batches" else 7)
    torch.save(answers, folder / "runs.pt")


def record_commands(folder):
    with contextlib.chdir(folder):
        write_inputs()
        for name, (training, predicting) in COMMANDS.items():
            assert not main(f"train {training} --epochs 5 --hidden 4 --save {name}.pt".split())
            assert not main(f"predict {name}.pt {predicting} --out {name}-predicted.csv".split())


def record_values(folder):
    made = new_values()
    (folder / "values.pkl").write_bytes(pickle.dumps(made))
    uses = {name: contents(USES[name](made[name])) for name in USES}
    (folder / "answers.json").write_text(json.dumps({"contents": contents(made), "uses": uses}))
    for suffix in ("npz", "mat"):
        gsp.write_graph(values()["Graph"], folder / f"named.{suffix}")
        gsp.write_graph(
            gsp.Graph(pinned.graph().adjacency, nodes=range(12, 3, -1)),
            folder / f"numbered.{suffix}",
        )


if __name__ == "__main__":
    for record in (record_models, record_commands, record_values):
        target = FILES.resolve() / sys.argv[1] / record.__name__.removeprefix("record_")
        target.mkdir(parents=True)
        record(target)
