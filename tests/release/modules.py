"""The modules that a new pickle may name."""

MODULES = [
    "gsp",
    "gsp.analysis",
    "gsp.calculus",
    "gsp.cli",
    "gsp.clustering",
    "gsp.datasets",
    "gsp.estimators",
    "gsp.experiments",
    "gsp.filters",
    "gsp.graphs",
    "gsp.io",
    "gsp.plot",
    "gsp.spectral",
    "gsp.timevertex",
    "gsp.torch",
    "gsp.torch.functional",
]
