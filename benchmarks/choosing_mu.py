"""How near mu="auto" comes to the best μ in hindsight: ``python -m benchmarks.choosing_mu``."""

import numpy as np
from scipy.optimize import minimize_scalar

import gsp

DRAWS = 4
EXPONENTS = (1, 1.5, 2)
HEADER = '| Signal | Noise | p | Best μ | `"auto"` | Worst draw | σ estimated | `noise` alone |'


def signals():
    """A name, a graph, a true signal, and the deviation of the noise to add."""
    sensors = gsp.graphs.sensor(2000, rng=2026)
    east, north = sensors.coords.T
    yield "Steps, 2,000 nodes", sensors, 1.0 * (east > 0.5) + (north > 0.3), 0.3
    yield "Waves, 2,000 nodes", sensors, np.sin(6 * east) * np.cos(4 * north), 0.3
    for name, title, noise in [("molene", "Molene", 1.0), ("us_weather", "US weather", 0.5)]:
        table = gsp.datasets.load(name)
        times = np.linspace(0, table.n_features - 1, 24).astype(int)
        yield f"{title}, 24 times", table.graph, table.features[:, times].astype(float), noise


def errors(graph, truth, x, noise, p):
    """Those of the best μ, of "auto" with the noise and without, and of matching the noise."""

    def error(solution):
        return np.sqrt(np.mean((solution.signal - truth) ** 2))

    auto = gsp.denoise(graph, x, p=p, mu="auto", noise=noise)
    best = minimize_scalar(
        lambda log_mu: error(gsp.denoise(graph, x, p=p, mu=np.exp(log_mu))),
        bounds=np.log(auto.mu) + np.array([-2, 2]),
        options={"xatol": 0.05},
    )
    blind = gsp.denoise(graph, x, p=p, mu="auto")
    matched = gsp.denoise(graph, x, p=p, noise=noise)
    return min(best.fun, error(auto)), error(auto), error(blind), error(matched)


def main():
    print(HEADER)
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, graph, truth, noise in signals():
        rng = np.random.default_rng(2026)
        draws = [truth + rng.normal(0, noise, truth.shape) for _ in range(DRAWS)]
        for p in EXPONENTS:
            table = np.array([errors(graph, truth, x, noise, p) for x in draws])
            best, auto, blind, matched = table.mean(axis=0)
            worst = np.max(table[:, 1] / table[:, 0]) - 1
            cells = f"{best:.3f} | {auto:.3f} | +{100 * worst:.1f} % | {blind:.3f} | {matched:.3f}"
            print(f"| {name} | {noise:g} | {p:g} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
