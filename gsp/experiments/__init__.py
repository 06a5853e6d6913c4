"""The papers' tables and figures, to rerun and to extend. They need the ``experiments`` extra."""

from gsp._util.pickles import publish as _publish
from gsp.experiments._catalogue import EXPERIMENTS as EXPERIMENTS
from gsp.experiments._catalogue import names
from gsp.experiments._model import Model
from gsp.experiments._report import Reproduction
from gsp.experiments._reproduce import FailedRunWarning as FailedRunWarning
from gsp.experiments._reproduce import reproduce, search
from gsp.experiments._settings import BASELINES as BASELINES
from gsp.experiments._settings import MODELS as MODELS
from gsp.experiments._task import SCORES as SCORES
from gsp.experiments._train import train
from gsp.experiments._train_data import are_numbers as are_numbers
from gsp.experiments._train_report import Training

__all__ = ["Model", "Reproduction", "Training", "names", "reproduce", "search", "train"]
_publish(__name__, [*__all__, "FailedRunWarning"])
