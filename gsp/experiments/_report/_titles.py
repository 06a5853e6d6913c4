"""How the papers spell their models, data sets and tasks."""

from gsp import datasets
from gsp.experiments._settings import CHOSEN_PGNN, DEEP_PGNN, LINEAR_DEEP_PGNN, PGNNS
from gsp.experiments._task import Task

_SPELLINGS = {
    title.lower(): title
    for title in (
        *("MLP", "GCN", "SGC", "GAT", "JKNet", "APPNP", "GPRGNN"),
        *("GCN-FP", "GGNN", "DCNN", "ChebyNet", "MPNN", "GraphSAGE", "GPNN"),
        *("LanczosNet", "AdaLanczosNet"),
        *("CiteSeer", "PubMed", "CS", "cSBM", "QM8"),
    )
}


def model_title(name: str) -> str:
    """A row. Users' own names stay."""
    if name == CHOSEN_PGNN:
        return "pGNN, chosen p"
    if name in PGNNS:
        return f"pGNN, p = {PGNNS[name]:g}"
    if name in (DEEP_PGNN, LINEAR_DEEP_PGNN):
        return "DeepPGNN, learned p" if name == DEEP_PGNN else "DeepPGNN, p = 2"
    return _SPELLINGS.get(name, name)


def graph_title(name: str) -> str:
    """A data set, with its version in brackets. Users' own names stay."""
    if name not in (*datasets.names(), *_SPELLINGS):
        return name
    graph, _, version = name.partition("_")
    title = _SPELLINGS.get(graph, graph.title())
    return f"{title} ({version})" if version else title


def task_title(task: Task) -> str:
    """A task among others on the same graph."""
    match task.variant:
        case ("phi", phi):
            return f"φ = {phi:g}"
        case ("noise", share):
            return f"r = {share:g}"
        case ("rate", share):
            return f"{100 * share:g} %"
    return "r = 0" if task.protocol == "pgnn" else task.protocol
