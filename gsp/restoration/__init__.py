"""The Gaussian process behind `restore`: its parts, their estimation, and its predictions."""

from gsp.restoration._restore import Restoration, restore
from gsp.restoration._selection import select_nodes

__all__ = ["Restoration", "restore", "select_nodes"]
