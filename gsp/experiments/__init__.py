"""The papers' tables and figures, to rerun and to extend. They need the ``experiments`` extra."""

from gsp._pickles import publish as _publish
from gsp.experiments._catalogue import EXPERIMENTS as EXPERIMENTS
from gsp.experiments._catalogue import names
from gsp.experiments._demo import demo as demo
from gsp.experiments._model import Model
from gsp.experiments._report import Reproduction
from gsp.experiments._reproduce import FailedRunWarning as FailedRunWarning
from gsp.experiments._reproduce import reproduce, search
from gsp.experiments._settings import MODELS as MODELS

__all__ = ["Model", "Reproduction", "names", "reproduce", "search"]
_publish(__name__, __all__)
