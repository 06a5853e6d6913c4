"""``gsp restore``: its flags are in `_command`, and its work is in the other modules."""

from gsp.cli._restore._command import add_parser

__all__ = ["add_parser"]
