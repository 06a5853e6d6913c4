"""A tour of the toolkit. Each part draws on its axes, and yields lines to print."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gsp import datasets, plot
from gsp._util.files import replacing
from gsp._util.typing import Array
from gsp.calculus import laplacian, variation
from gsp.cli._demo._measurements import restoration, surface
from gsp.datasets import NodeDataset
from gsp.experiments import run_on_nodes, settings_for
from gsp.graphs import path
from gsp.p_spectrum import cheeger_cut, p_eigenpairs
from gsp.propagation import verify_proposition1
from gsp.regularization import denoise
from gsp.spectral import lanczos

_NAMES = {"mlp": "MLP", "pgnn": "pGNN", "lanczosnet": "LanczosNet"}
_COLOURS = {"mlp": "0.7", "pgnn": "C0", "lanczosnet": "C1"}
_PANELS: list[Any] = [
    ["map", "series", "series", "mesh"],
    ["ritz", "regimes", "check", "cut"],
    ["steps", "scores", "filters", "profile"],
]


def tour(file: Path) -> Iterator[str]:
    """Yield a summary as the work goes on, and save the figure at the end."""
    figure = Figure(figsize=(17, 11.5), layout="constrained")
    panels = figure.subplot_mosaic(
        _PANELS, per_subplot_kw={"mesh": {"projection": "3d"}}, gridspec_kw={"hspace": 0.06}
    )
    for ax in panels.values():
        ax.spines[["top", "right"]].set_visible(False)
    yield from restoration(panels["map"], panels["series"])
    yield from surface(panels["mesh"])
    yield from _analysis(panels["ritz"], panels["regimes"], panels["check"])
    yield from _cuts(panels["cut"], panels["profile"])
    yield from _denoising(panels["steps"])
    yield from _learning(panels["scores"], panels["filters"])
    with replacing(file) as draft:
        figure.savefig(draft, dpi=90)


def _analysis(ritz_ax: Any, map_ax: Any, check_ax: Any) -> Iterator[str]:
    graph = datasets.load("les_miserables").graph
    x = graph.degrees / graph.degrees.max()
    ritz = lanczos(laplacian(graph), x, 20).ritz()
    check = verify_proposition1(graph, x, p=1.5, mu=0.1)
    yield f"Les Misérables, {graph}. The signal is each character's encounters, over Valjean's."
    lowest, highest = ritz.values[1], ritz.values[-1]
    yield f"  Ritz values after 20 Lanczos steps: 0, {lowest:.4f}, ..., {highest:.4f}"
    yield "  " + ", ".join(f"S_{p:g} = {variation(graph, x, p=p):.3g}" for p in (1, 1.5, 2))
    yield from (f"  {line}" for line in str(check).splitlines())
    plot.spectrum(ritz, ax=ritz_ax).set_title("Les Misérables: 20 Ritz values")
    plot.regimes(graph, check, ax=map_ax).set_title("The filter at each character, p = 1.5")
    plot.verification(check, ax=check_ax).set_title("Proposition 1: predicted and measured")


def _cuts(sharp_ax: Any, profile_ax: Any) -> Iterator[str]:
    club = datasets.load("karate")
    graph = club.graph
    spectra = {
        p: p_eigenpairs(graph, 2, p=p, normalization="random_walk") for p in (2, 1.5, 1.25, 1.1)
    }
    fiedler = spectra[2].vectors[:, 1]
    vectors = {p: _scaled(spectrum.vectors[:, 1], fiedler) for p, spectrum in spectra.items()}
    plot.signal(graph, vectors[1.1], ax=sharp_ax, label="entry, scaled")
    sharp_ax.set_title("Karate club: second eigenvector, p = 1.1")
    for p, u in vectors.items():
        profile_ax.plot(np.sort(u), marker=".", label=f"p = {p}")
    profile_ax.set(
        title="As p falls, it sharpens into a cut", xlabel="rank", ylabel="entry, scaled"
    )
    profile_ax.legend(frameon=False)

    cut = cheeger_cut(graph)
    agree = (cut.mask == club.labels).sum()
    yield f"\nThe karate club, {graph}."
    values = ", ".join(f"{s.values[1]:.4f} at p = {p}" for p, s in spectra.items())
    worst = max(spectrum.residuals.max() for spectrum in spectra.values())
    yield f"  Second p-eigenvalue: {values} (residuals up to {worst:.0e})"
    yield (
        f"  The Cheeger cut has conductance {cut.ratio:.4f}, and puts "
        f"{max(agree, graph.n_nodes - agree)} members on the side that they chose."
    )


def _scaled(vector: Array, reference: Array) -> Array:
    """With a peak of 1, and the sign that agrees with the reference."""
    return vector / (abs(vector).max() * np.sign(vector @ reference))


def _denoising(ax: Any) -> Iterator[str]:
    clean = np.repeat([0.0, 2.0, 0.5, 1.5], 50)
    noise = 0.3
    noisy = clean + np.random.default_rng(0).normal(scale=noise, size=len(clean))
    ax.plot(noisy, ".", color="0.7", label="noisy")
    yield f"\nSteps on a path, with noise of deviation {noise}."
    for p, colour in [(2, "C1"), (1, "C0")]:
        solution = denoise(path(len(clean)), noisy, p=p, mu="auto", noise=noise)
        error = np.sqrt(np.mean((solution.signal - clean) ** 2))
        ax.plot(solution.signal, color=colour, label=f"p = {p}")
        yield f"  Denoised at p = {p}: error {error:.3f}, duality gap {solution.gap:.0e}"
    ax.set(title="Denoising: p = 1 keeps the steps", xlabel="node of a path", ylabel="signal")
    ax.set_ylim(top=3.6)  # room for the legend
    ax.legend(frameon=False, ncols=3, loc="upper center")


def _learning(bars_ax: Any, filters_ax: Any) -> Iterator[str]:
    yield "\nTest accuracy of one run."
    digit_models, digit_scores = _train_each(datasets.load("digits"), share=0.02)
    yield _score_line("digits, 2 % labelled", digit_scores)
    _, block_scores = _train_each(datasets.csbm(0.5, n_nodes=1500, n_features=200), share=0.1)
    yield _score_line("cSBM, 10 % labelled", block_scores)
    _bars(bars_ax, {"digits, 2 % labelled": digit_scores, "cSBM, 10 % labelled": block_scores})

    responses = digit_models["lanczosnet"].layers[0].response().values()
    plot.response({repr(each): each for each in responses}, ax=filters_ax, interval=(0, 0.3))
    filters_ax.set_title("LanczosNet's learned filters, on digits")


def _train_each(data: NodeDataset, share: float) -> tuple[dict[str, Any], dict[str, float]]:
    """Each model, trained on a share of the nodes, and its test accuracy in per cent."""
    split = datasets.split(data, "random", train=share, validation=0.1)
    models = {}
    scores = {}
    for name in _NAMES:
        settings = settings_for(name, {"epochs": 150, "hidden": 16})
        models[name], result = run_on_nodes(name, settings, data, split, seed=0)
        scores[name] = 100 * result.test_accuracy
    return models, scores


def _score_line(task: str, scores: dict[str, float]) -> str:
    listed = ", ".join(f"{_NAMES[name]} {score:.1f} %" for name, score in scores.items())
    return f"  {task + ':':22}{listed}"


def _bars(ax: Any, scores_by_task: dict[str, dict[str, float]]) -> None:
    places = np.arange(len(scores_by_task))
    for name, shift in zip(_NAMES, (-0.25, 0, 0.25), strict=True):
        heights = [scores[name] for scores in scores_by_task.values()]
        bars = ax.bar(places + shift, heights, 0.23, color=_COLOURS[name], label=_NAMES[name])
        ax.bar_label(bars, fmt="%.1f")
    ax.set_xticks(places, scores_by_task)
    ax.set(title="Classifying nodes", ylabel="test accuracy (%)", ylim=(0, 115))
    ax.legend(
        frameon=False, ncols=len(_NAMES), loc="upper center", fontsize="small", columnspacing=1
    )
