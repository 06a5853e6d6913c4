"""What keeps users' pickles opening, wherever the code moves.

A pickle names each class and function by the module that it claims. `publish` makes them claim a
public one. Pickles of format 1 name private modules, and `_MOVED` says where those names are now.
"""

import inspect
import sys
from collections.abc import Iterable
from typing import Any

from gsp._util.display import shorten_signatures

# The private modules of format 1, under the public module that now offers their pickled names.
_MOVED = {
    "gsp": """
        _limits nonlinear nonlinear._bounds nonlinear._cuts nonlinear._entropy nonlinear._labels
        nonlinear._message_passing nonlinear._p_eigenpairs nonlinear._p_spectrum nonlinear._regimes
        nonlinear._regularize nonlinear._verification
    """,
    "gsp.calculus": "calculus._matrices calculus._operators",
    "gsp.io": "io._graphs io._signals",
    "gsp.spectral": """
        spectral._bound spectral._density spectral._eigenpairs spectral._electrical
        spectral._lanczos spectral._spectrum
    """,
    "gsp.datasets": """
        datasets._catalogue datasets._collections datasets._homophily datasets._molecules
        datasets._noise datasets._splits datasets._synthetic datasets._values
    """,
    "gsp.experiments": """
        experiments._catalogue experiments._model experiments._report experiments._reproduce
    """,
    "gsp.filters": "filters._apply filters._banks filters._frames filters._series",
    "gsp.graphs": "graphs._generators graphs._graph",
    "gsp.plot": """
        plot._layout plot._on_graph plot._p_spectra plot._proposition plot._spectra plot._training
    """,
    "gsp.torch": """
        torch._adalanczosnet torch._graph torch._graph_training torch._lanczosnet
        torch._node_training torch._pgnn torch._regressor torch._ritz
    """,
    "gsp.torch.functional": "torch._lanczos torch._operators",
}


def publish(public: str, names: Iterable[str] = ()) -> None:
    """Make a public module the home of these names, and of those that moved out from under it.

    Whatever the module offers at the top level gets ``gsp`` itself as its home. All of them also
    get the short signatures that ``help()`` shows.
    """
    module, top = sys.modules[public], sys.modules["gsp"]
    for name in names:
        _claim(getattr(module, name), public)
    for name in vars(module).keys() & top.__all__:
        if getattr(top, name) is getattr(module, name):
            _claim(getattr(module, name), "gsp")
            setattr(top, name, getattr(module, name))  # where doctest and help() look for it
    for former in _MOVED.get(public, "").split():
        sys.modules.setdefault(f"gsp.{former}", module)


def _claim(value: Any, public: str) -> None:
    shorten_signatures(value)
    if inspect.isclass(value):
        # doctest finds the examples of a method only if it claims the module of its class.
        for member in vars(value).values():
            method = getattr(member, "__func__", member)
            if inspect.isfunction(method) and method.__module__ == value.__module__:
                method.__module__ = public
    if inspect.isclass(value) or inspect.isfunction(value):
        value.__module__ = public
