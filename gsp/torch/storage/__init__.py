"""Trained models as files: their arguments, their weights, and what their columns mean."""

from gsp.torch.storage._archives import read_archive, write_archive
from gsp.torch.storage._model_files import call_of, is_savable, load, note_usage, save, usage_of

__all__ = [
    "call_of",
    "is_savable",
    "load",
    "note_usage",
    "read_archive",
    "save",
    "usage_of",
    "write_archive",
]
