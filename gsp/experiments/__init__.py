"""The papers' tables and figures, to rerun and to extend. They need the ``experiments`` extra."""

import importlib
from typing import TYPE_CHECKING

from gsp._util.pickles import publish as _publish
from gsp.experiments._catalogue import EXPERIMENTS as EXPERIMENTS
from gsp.experiments._catalogue import names
from gsp.experiments._model import Model
from gsp.experiments._report import Reproduction
from gsp.experiments._reproduce import FailedRunWarning as FailedRunWarning
from gsp.experiments._reproduce import reproduce, search
from gsp.experiments._settings import BASELINES as BASELINES
from gsp.experiments._settings import MODELS as MODELS
from gsp.experiments._settings import Settings as Settings
from gsp.experiments._settings import settings_for as settings_for
from gsp.experiments._task import dropped_classes as dropped_classes
from gsp.experiments._task import largest_class_share as largest_class_share
from gsp.experiments._task import split_for as split_for

__all__ = ["Model", "Reproduction", "names", "reproduce", "search"]
_publish(__name__, [*__all__, "FailedRunWarning"])

# These import torch, which neither a table of stored runs nor the parsing of a command needs.
if TYPE_CHECKING:
    from gsp.experiments._runs import prepared as prepared
    from gsp.experiments._runs import run_on_graphs as run_on_graphs
    from gsp.experiments._runs import run_on_nodes as run_on_nodes
else:

    def __getattr__(name):
        if name in ("prepared", "run_on_graphs", "run_on_nodes"):
            return getattr(importlib.import_module("gsp.experiments._runs"), name)
        raise AttributeError(f"module 'gsp.experiments' has no attribute {name!r}")
