"""``gsp predict``: its flags are in `_command`, and its work is in `_predicting`."""

from gsp.cli._predict._command import add_parser

__all__ = ["add_parser"]
