"""Trained models as files: their arguments, their weights, and what their columns mean."""

from gsp.torch.storage._archives import read_archive, write_archive
from gsp.torch.storage._model_files import load, save
from gsp.torch.storage._scaled import Scaled
from gsp.torch.storage._usage import Usage, note_usage, usage_of

__all__ = [
    "Scaled",
    "Usage",
    "load",
    "note_usage",
    "read_archive",
    "save",
    "usage_of",
    "write_archive",
]
