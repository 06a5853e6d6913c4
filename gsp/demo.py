"""The tour of ``gsp demo``, on built-in data. It needs the ``torch`` extra.

Each part draws on its axes, and yields lines to print.
"""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gsp import datasets, plot
from gsp._util.files import replacing
from gsp._util.typing import Array
from gsp.calculus import Operator, laplacian, variation
from gsp.cuts import cheeger_cut
from gsp.datasets import NodeDataset
from gsp.experiments import train
from gsp.graphs import Graph, path
from gsp.p_spectrum import p_eigenpairs
from gsp.propagation import verify_proposition1
from gsp.regularization import denoise
from gsp.restoration import restore
from gsp.spectral import eigenpairs, lanczos

__all__ = ["tour"]

_NAMES = {"mlp": "MLP", "pgnn": "pGNN", "lanczosnet": "LanczosNet"}
_COLOURS = {"mlp": "0.7", "pgnn": "C0", "lanczosnet": "C1"}
_PANELS: list[Any] = [
    ["map", "series", "series", "mesh"],
    ["ritz", "regimes", "check", "cut"],
    ["steps", "scores", "filters", "profile"],
]
_N_SENSORS, _N_HOURS = 120, 168
_N_FRONTS = 12  # waves of weather that cross the map
_NOISE = 0.15  # °C
_OUTAGE = slice(60, 100)  # the hours in which every fifth sensor is off


def tour(file: str | os.PathLike[str]) -> Iterator[str]:
    """Yield the lines of a summary as the work goes on, and save a figure at the end."""
    figure = Figure(figsize=(17, 11.5), layout="constrained")
    panels = figure.subplot_mosaic(
        _PANELS, per_subplot_kw={"mesh": {"projection": "3d"}}, gridspec_kw={"hspace": 0.06}
    )
    for ax in panels.values():
        ax.spines[["top", "right"]].set_visible(False)
    yield from _restoration(panels["map"], panels["series"])
    yield from _surface(panels["mesh"])
    yield from _analysis(panels["ritz"], panels["regimes"], panels["check"])
    yield from _cuts(panels["cut"], panels["profile"])
    yield from _denoising(panels["steps"])
    yield from _learning(panels["scores"], panels["filters"])
    with replacing(file) as draft:
        figure.savefig(draft, dpi=90)


def _restoration(map_ax: Any, series_ax: Any) -> Iterator[str]:
    """Fill the gaps in a week of temperatures, beside interpolation in time."""
    rng = np.random.default_rng(0)
    places = rng.random((_N_SENSORS, 2))
    truth = _temperatures(places, rng)
    readings = truth + _NOISE * rng.standard_normal(truth.shape)
    readings[rng.random(truth.shape) < 0.05] = np.nan
    readings[::5, _OUTAGE] = np.nan
    gaps = np.isnan(readings)

    graph = Graph.from_points(places, k=6)
    restored = restore(graph, readings)
    errors = [
        np.sqrt(np.mean((filled - truth)[gaps] ** 2))
        for filled in (restored.signal, _interpolated(readings))
    ]
    yield f"A week of simulated temperatures on {graph}, with {gaps.mean():.0%} missing."
    yield "  Filled to within {:.2f} °C, where interpolation in time gets {:.2f}.\n".format(*errors)

    hour = (_OUTAGE.start + _OUTAGE.stop) // 2
    plot.signal(graph, readings[:, hour], ax=map_ax, label="°C", highlight=[0])
    map_ax.set_title(f"Simulated sensors at hour {hour}, with gaps")
    plot.series(graph, readings, restored, 0, ax=series_ax, label="°C")
    series_ax.set_title("The ringed sensor, restored", loc="left", size="large")
    series_ax.set_xlabel("hour")


def _surface(ax: Any) -> Iterator[str]:
    """One of the ways in which a torus can vibrate."""
    torus = _torus(80, 32)
    spectrum = eigenpairs(torus, 16)
    yield f"A torus, {torus}."
    first = ", ".join(f"{abs(value):.3f}" for value in spectrum.values[:6])
    yield f"  Its first eigenvalues: {first}\n"
    plot.signal(torus, spectrum.vectors[:, -1], ax=ax, label="entry")
    ax.set_box_aspect(ax.get_box_aspect(), zoom=1.35)
    ax.set_title(f"A mesh: the eigenvector for λ = {spectrum.values[-1]:.2f}")


def _temperatures(places: Array, rng: np.random.Generator) -> Array:
    """A daily cycle, and weather that crosses the map as a sum of plane waves."""
    hours = np.arange(_N_HOURS)
    table = 12 - 4 * places[:, 1:] + 3 * np.sin(2 * np.pi * hours / 24)
    for _ in range(_N_FRONTS):
        phases = places @ rng.normal(0, 2.5, 2) + rng.uniform(0, 2 * np.pi)
        table += 0.8 * np.sin(phases[:, None] - rng.uniform(0.02, 0.3) * hours)
    return table


def _interpolated(readings: Array) -> Array:
    hours = np.arange(readings.shape[1])
    rows = zip(readings, ~np.isnan(readings), strict=True)
    return np.array([np.interp(hours, hours[known], row[known]) for row, known in rows])


def _torus(n_around: int, n_across: int) -> Operator:
    i, j = np.divmod(np.arange(n_around * n_across), n_across)
    around, across = 2 * np.pi * i / n_around, 2 * np.pi * j / n_across
    radius = 1 + 0.4 * np.cos(across)
    vertices = [radius * np.cos(around), radius * np.sin(around), 0.4 * np.sin(across)]

    def corner(di: int, dj: int) -> Array:
        return (i + di) % n_around * n_across + (j + dj) % n_across

    lower = [corner(0, 0), corner(1, 0), corner(1, 1)]
    upper = [corner(0, 0), corner(1, 1), corner(0, 1)]
    return Operator.from_mesh(np.transpose(vertices), np.hstack([lower, upper]).T)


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
        solution = denoise(path(len(clean)), noisy, p=p, noise=noise)
        error = np.sqrt(np.mean((solution.signal - clean) ** 2))
        ax.plot(solution.signal, color=colour, label=f"p = {p}")
        yield f"  Denoised at p = {p}: error {error:.3f}, duality gap {solution.gap:.0e}"
    ax.set(title="Denoising: p = 1 keeps the steps", xlabel="node of a path", ylabel="signal")
    ax.set_ylim(top=3.6)  # room for the legend
    ax.legend(frameon=False, ncols=3, loc="upper center")


def _learning(bars_ax: Any, filters_ax: Any) -> Iterator[str]:
    yield "\nTest accuracy of one run."
    digits = datasets.load("digits")
    digit_models, digit_scores = _train_each(digits, share=0.02)
    yield _score_line("digits, 2 % labelled", digit_scores)
    _, block_scores = _train_each(datasets.csbm(0.5, n_nodes=1500, n_features=200), share=0.1)
    yield _score_line("cSBM, 10 % labelled", block_scores)
    _bars(bars_ax, {"digits, 2 % labelled": digit_scores, "cSBM, 10 % labelled": block_scores})

    responses = digit_models["lanczosnet"].layers[0].response(digits.graph).values()
    plot.response({repr(each): each for each in responses}, ax=filters_ax)
    filters_ax.set_title("LanczosNet's learned filters, on digits")


def _train_each(data: NodeDataset, share: float) -> tuple[dict[str, Any], dict[str, float]]:
    """Each model, trained on a share of the nodes, and its test accuracy in per cent."""
    split = datasets.split(data, "random", train=share, validation=0.1)
    models = {}
    scores = {}
    for name in _NAMES:
        training = train(data, model=name, split=split, epochs=150, hidden=16)
        models[name] = training.model
        scores[name] = 100 * training.report["test_accuracy"][0]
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
