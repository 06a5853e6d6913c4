"""Draw the figures of primer.md, from the variables that its own examples define."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import gsp

DOCS = Path(__file__).parent


def variables():
    names = {}
    page = (DOCS / "primer.md").read_text("utf-8")
    for example in re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        exec(example, names)
    return names


def waves(graph, spectrum, **_):
    figure, (top, bottom) = plt.subplots(2, 4, figsize=(9, 3.9), height_ratios=[1, 2.4])
    chain = gsp.eigenpairs(gsp.graphs.path(60), normalization="none")
    for above, below, k in zip(top, bottom, [1, 3, 8, 25], strict=True):
        above.plot(chain.vectors[:, k], ".-", markersize=3, linewidth=0.8)
        above.set_title(f"wave {k}", size="medium")
        above.set_axis_off()
        wave = spectrum.vectors[:, k]
        reach = np.quantile(abs(wave), 0.97)
        gsp.plot.signal(graph, wave, ax=below, colorbar=False, limits=(-reach, reach))
        below.set_title(f"λ = {spectrum.values[k]:.2g}", size="medium")
    return figure


def filtering(graph, spectrum, x, blurred, **_):
    coefficients = spectrum.transform(np.sqrt(graph.degrees) * x)  # those that a filter scales
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(9.5, 2.9))
    left.semilogy(spectrum.values[1:], abs(coefficients[1:]), ".", markersize=4)
    left.set(xlabel="eigenvalue λ", ylabel="size of the coefficient", ylim=(0.01, 50))
    left.spines[["top", "right"]].set_visible(False)
    gsp.plot.response(gsp.filters.heat(2), spectrum=spectrum, ax=middle)
    gsp.plot.signal(graph, blurred, ax=right, label="K")
    return figure


def exponents(graph, places, truth, x, soft, sharp, **_):
    figure, (*maps, section) = plt.subplots(1, 3, figsize=(9.5, 3))
    slope = 2 * places[:, 0]
    section.plot(places[:, 1], x - slope, ".", color="0.8", markersize=3, label="noisy")
    for ax, (p, f) in zip(maps, {2: soft, 1: sharp}.items(), strict=True):
        gsp.plot.signal(graph, f, ax=ax, limits=(280, 285), colorbar=p == 1, label="K")
        ax.set_title(f"p = {p}: error {np.sqrt(np.mean((f - truth) ** 2)):.2f} K", size="medium")
        section.plot(places[:, 1], f - slope, ".", markersize=3, label=f"p = {p}")
    section.set(xlabel="south to north", ylabel="K, less the slope")
    section.spines[["top", "right"]].set_visible(False)
    section.legend(frameon=False, markerscale=3, loc="upper left", fontsize="small")
    return figure


if __name__ == "__main__":
    plt.rcParams["figure.constrained_layout.use"] = True
    names = variables()
    figures = {
        "signal": plt.gcf(),
        "waves": waves(**names),
        "filter": filtering(**names),
        "p": exponents(**names),
    }
    for name, figure in figures.items():
        figure.savefig(DOCS / "figures" / f"primer-{name}.png", dpi=90)
