"""The papers' tables and figures, to rerun and to extend. They need the ``experiments`` extra."""

from gsp.experiments._catalogue import names
from gsp.experiments._model import Model
from gsp.experiments._report import Reproduction
from gsp.experiments._reproduce import reproduce, search

__all__ = ["Model", "Reproduction", "names", "reproduce", "search"]
