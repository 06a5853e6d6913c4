"""Trained models as files: their arguments, their weights, and what their columns mean."""

from gsp.torch.storage._archives import read_archive as read_archive
from gsp.torch.storage._archives import write_archive as write_archive
from gsp.torch.storage._model_files import call_of as call_of
from gsp.torch.storage._model_files import is_ours as is_ours
from gsp.torch.storage._model_files import load as load
from gsp.torch.storage._model_files import note_usage as note_usage
from gsp.torch.storage._model_files import save as save
from gsp.torch.storage._model_files import usage_of as usage_of
