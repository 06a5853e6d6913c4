"""Whether AdaLanczosNet's kernel learns to weaken false edges. Run it as a module.

Cora gets as many random edges again as it has real ones. The weights are those of
`learned_graph`, and the ROC AUC says how well they tell the real edges from the added ones.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.metrics import roc_auc_score

import gsp
from gsp.torch import AdaLanczosNet, fit

RUNS = 5
SCALES = {"Short alone": {"long_scales": ()}, "The defaults": {}}


def with_false_edges(data, rng):
    n, count = data.graph.n_nodes, data.graph.n_edges
    added = sp.coo_array((np.ones(count), rng.integers(n, size=(2, count))), shape=(n, n))
    added = sp.triu(added + added.T, 1)
    return replace(data, graph=gsp.Graph((data.graph.adjacency + added + added.T).sign()))


def separation(model, noisy, real_graph):
    """The median weight of a false edge over that of a real one, and the ROC AUC."""
    edges = noisy.graph.adjacency.tocoo()
    weights = model.learned_graph(noisy.features, noisy.graph).adjacency[edges.row, edges.col]
    is_real = real_graph.adjacency[edges.row, edges.col] > 0
    ratio = np.median(weights[~is_real]) / np.median(weights[is_real])
    return ratio, roc_auc_score(is_real, weights)


def one_run(data, seed, scales, epochs=200):
    """For the kernel before training, after it, and held flat: `separation` and the accuracy."""
    noisy = with_false_edges(data, np.random.default_rng(seed))
    split = gsp.datasets.split(noisy, "random", rng=seed)
    figures = {}
    for name in ("Learned", "Held flat"):
        torch.manual_seed(seed)
        model = AdaLanczosNet(data.n_features, 32, data.n_classes, n_ritz=5, **scales)
        if name == "Learned":
            figures["Untrained"] = *separation(model, noisy, data.graph), np.nan
        else:
            model.kernel.requires_grad_(False).output.weight.zero_()
        result = fit(model, noisy, split, epochs=epochs, patience=50, seed=seed)
        figures[name] = *separation(model, noisy, data.graph), 100 * result.test_score
    return figures


if __name__ == "__main__":
    cora = gsp.datasets.load("cora")
    print("| Scales | Kernel | False weight / real weight | ROC AUC | Test accuracy |")
    print("|---|---|--:|--:|--:|")
    for title, scales in SCALES.items():
        runs = [one_run(cora, seed, scales) for seed in range(RUNS)]
        for name in runs[0]:
            ratio, auc, accuracy = np.mean([run[name] for run in runs], axis=0)
            score = "" if np.isnan(accuracy) else f"{accuracy:.1f}"
            print(f"| {title} | {name} | {ratio:.2f} | {auc:.2f} | {score} |")
