"""What keeps users' pickles opening, wherever the code moves.

A pickle names each class and function by the module that it claims. `publish` makes them claim a
public one. Pickles of format 1 name private modules, and `_MOVED` says where those names are now.
"""

import inspect
import sys
from collections.abc import Iterable
from typing import Any

# Private modules that are gone, under the public module that offers their pickled names.
_MOVED = {
    "gsp": """
        io._graphs io._signals nonlinear._bounds nonlinear._cuts nonlinear._entropy
        nonlinear._labels nonlinear._message_passing nonlinear._p_eigenpairs nonlinear._p_spectrum
        nonlinear nonlinear._regimes nonlinear._regularize nonlinear._verification
    """,
    "gsp.torch": """
        torch._adalanczosnet torch._graph torch._graph_training torch._lanczosnet
        torch._node_training torch._pgnn torch._regressor torch._ritz
    """,
    "gsp.torch.functional": "torch._lanczos torch._operators",
}


def publish(public: str, names: Iterable[str]) -> None:
    """Make a public module the home of these names, and of those that moved out from under it."""
    module = sys.modules[public]
    for name in names:
        _claim(getattr(module, name), public)
    for former in _MOVED.get(public, "").split():
        sys.modules.setdefault(f"gsp.{former}", module)


def _claim(value: Any, public: str) -> None:
    if inspect.isclass(value):
        # doctest finds the examples of a method only if it claims the module of its class.
        for member in vars(value).values():
            method = getattr(member, "__func__", member)
            if inspect.isfunction(method) and method.__module__ == value.__module__:
                method.__module__ = public
    if inspect.isclass(value) or inspect.isfunction(value):
        value.__module__ = public
