"""How near the chosen μ comes to the best in hindsight: ``python -m benchmarks.choosing_mu``."""

import numpy as np
from scipy.optimize import minimize_scalar

import gsp

DRAWS = 3
EXPONENTS = (1, 2)
SPIKE_SHARE, SPIKE_SIZES = 0.02, (10, 50)  # in deviations of the noise
HEADER = '| Signal | σ | p | Best μ | `noise=σ` | `"estimate"` | With spikes | And `"huber"` |'


def signals():
    """A name, a graph, a true signal, and the deviation of the noise to add."""
    sensors = gsp.graphs.sensor(2000, rng=2026)
    east, north = sensors.coords.T
    yield "Steps, 2,000 nodes", sensors, 1.0 * (east > 0.5) + (north > 0.3), 0.3
    yield "Waves, 2,000 nodes", sensors, np.sin(6 * east) * np.cos(4 * north), 0.3
    molene = gsp.datasets.load("molene")
    times = np.linspace(0, molene.n_features - 1, 24).astype(int)
    yield "Molene, 24 times", molene.graph, molene.features[:, times].astype(float), 1.0


def errors(graph, truth, noise, p, rng):
    """Those of the columns of the table, for one draw of the noise and of the spikes."""
    x = truth + rng.normal(0, noise, truth.shape)
    spikes = noise * rng.uniform(*SPIKE_SIZES, x.shape) * rng.choice([-1, 1], x.shape)
    spiky = x + spikes * (rng.random(x.shape) < SPIKE_SHARE)

    def error(solution):
        return np.sqrt(np.mean((solution.signal - truth) ** 2))

    chosen = gsp.denoise(graph, x, p=p, noise=noise)
    best = minimize_scalar(
        lambda log_mu: error(gsp.denoise(graph, x, p=p, mu=np.exp(log_mu))),
        bounds=np.log(np.median(chosen.mu)) + np.array([-2, 2]),
        options={"xatol": 0.05},
    )
    others = [
        gsp.denoise(graph, x, p=p, noise="estimate"),
        gsp.denoise(graph, spiky, p=p, noise=noise),
        gsp.denoise(graph, spiky, p=p, noise=noise, loss="huber"),
    ]
    return best.fun, error(chosen), *map(error, others)


def main():
    print(HEADER)
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, graph, truth, noise in signals():
        for p in EXPONENTS:
            rng = np.random.default_rng(2026)
            means = np.mean([errors(graph, truth, noise, p, rng) for _ in range(DRAWS)], axis=0)
            cells = " | ".join(f"{mean:.3f}" for mean in means)
            print(f"| {name} | {noise:g} | {p:g} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
